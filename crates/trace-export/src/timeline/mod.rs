//! Timelines for Perfetto's viewer and others that read Chrome's JSON.

mod axis;
mod blocks;
mod chrome;
mod format;
mod instructions;
mod part;
mod perfetto;
mod perfetto_schema;
mod tracks;
mod wire;

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use marker_resolver::{Capture, Trace, Unit, Verdict};
use trace_analysis::ShortNames;

use self::blocks::Blocks;
use self::format::{Format, Value};
pub use self::instructions::Excerpt;
use self::part::Part;
use self::tracks::Tracks;
use crate::ordered::Ordered;
use crate::output::OutputFile;
use crate::pass::run_writing;
use crate::survey::{Survey, lanes};
use crate::{Error, Result};

/// Of a kernel in the name of a dispatch.
const KERNEL_WIDTH: usize = 60;

/// The file format of a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimelineFormat {
    /// Perfetto's protobuf.
    Perfetto,
    /// Chrome's trace-event JSON.
    Chrome,
}

/// What a timeline's axis counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// Real time.
    Nanoseconds,
    /// Shader clock cycles, each of which a viewer shows as a nanosecond.
    Cycles,
}

/// What [`timeline`] wrote.
#[derive(Debug)]
pub struct Timeline {
    /// Of its axis.
    pub unit: TimeUnit,
    /// Where on that an [`Excerpt::Trip`] begins.
    pub trip_begin: Option<u64>,
    /// Of the capture.
    pub verdict: Verdict,
}

/// Writes a timeline to `path`, in the `wanted` unit if the capture has it. Single instructions are shown in the
/// `excerpt`.
pub fn timeline(
    capture: &Capture,
    path: &Path,
    format: TimelineFormat,
    wanted: TimeUnit,
    excerpt: Option<&Excerpt>,
) -> Result<Timeline> {
    OutputFile::write(path, |file| match format {
        TimelineFormat::Perfetto => write::<perfetto::Perfetto>(capture, path, file, wanted, excerpt),
        TimelineFormat::Chrome => write::<chrome::Chrome>(capture, path, file, wanted, excerpt),
    })
}

fn write<F: Format>(
    capture: &Capture,
    path: &Path,
    file: &mut OutputFile,
    wanted: TimeUnit,
    excerpt: Option<&Excerpt>,
) -> Result<Timeline> {
    // Threads are on one clock already.
    let survey = (capture.unit() == Unit::Cycles).then(|| Survey::take(capture)).transpose()?;
    let lanes = lanes(capture);
    let (unit, mappings) = match &survey {
        Some(survey) => axis::choose(survey, &lanes, wanted),
        None => (TimeUnit::Nanoseconds, vec![axis::Mapping::default(); lanes.len()]),
    };
    let busy = |dispatch| survey.as_ref()?.busy(dispatch, |trace, time| mappings[trace].apply(time));
    if let Some(Excerpt::Window(window)) = excerpt {
        let distance = |busy: &Range<u64>| {
            busy.start.saturating_add(1).saturating_sub(window.end).max(window.start.saturating_sub(busy.end))
        };
        let nearest = capture.dispatches().iter().filter_map(busy).min_by_key(distance);
        if let Some(nearest) = nearest.filter(|nearest| distance(nearest) > 0) {
            return Err(Error::EmptyWindow { nearest, unit });
        }
    }
    let tracks = Tracks::of(capture, &lanes, unit);
    let kernels = survey.iter().flat_map(|survey| survey.outlines).filter_map(|outline| outline.kernel.as_deref());
    let kernels = ShortNames::new(kernels, KERNEL_WIDTH);

    file.write_all(&F::prologue(unit)).map_err(Error::writing(path))?;
    let scratch_folder = file.scratch_folder();
    let parts = Ordered::new(&mut *file, scratch_folder);
    let start = |trace: &Trace| {
        let blocks = Blocks::new(&parts, trace.index, F::COMPRESS);
        let mut part =
            Part::<F, _>::new(capture, trace.index, blocks, mappings[trace.index], &tracks[trace.index], excerpt);
        let dispatch = &capture.dispatches()[trace.dispatch];
        if let Some(survey) = survey.as_ref().filter(|_| trace.index == dispatch.traces.start)
            && let Some(busy) = busy(dispatch)
        {
            let kernel = survey.kernel(dispatch).unwrap_or_default();
            let name = match dispatch.id {
                Some(id) => format!("Dispatch {id}: {}", kernels.get(kernel)),
                None => kernels.get(kernel).to_owned(),
            };
            let details = [("kernel", Value::Text(kernel)), ("cycles", Value::Number(survey.length(dispatch)))];
            part.add_dispatch(&name, busy, &details);
        }
        part
    };
    let verdict = run_writing(capture, 0..capture.traces().len(), path, start, |_, written| written)?;
    file.write_all(F::epilogue()).map_err(Error::writing(path))?;
    let trip_begin = match excerpt {
        Some(Excerpt::Trip(chosen)) => Some(mappings[chosen.trace].apply(chosen.time)),
        _ => None,
    };
    Ok(Timeline { unit, trip_begin, verdict })
}
