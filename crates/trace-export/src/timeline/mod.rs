//! Timelines for Perfetto's viewer and others that read Chrome's JSON.

mod axis;
mod chrome;
mod format;
mod part;
mod perfetto;
mod perfetto_schema;
mod tracks;
mod wire;

use std::io::Write;
use std::path::Path;

use marker_resolver::{Capture, Trace, Unit, Verdict};

use self::format::Format;
use self::part::Part;
use self::tracks::Tracks;
use crate::ordered::Ordered;
use crate::output::OutputFile;
use crate::pass::run_writing;
use crate::survey::{Survey, lanes};
use crate::{Error, Result};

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

/// Writes a timeline to `path`, in the `wanted` unit if the capture has it, and returns the unit used.
pub fn timeline(
    capture: &Capture,
    path: &Path,
    format: TimelineFormat,
    wanted: TimeUnit,
) -> Result<(TimeUnit, Verdict)> {
    OutputFile::write(path, |file| match format {
        TimelineFormat::Perfetto => write::<perfetto::Perfetto>(capture, path, file, wanted),
        TimelineFormat::Chrome => write::<chrome::Chrome>(capture, path, file, wanted),
    })
}

fn write<F: Format>(
    capture: &Capture,
    path: &Path,
    file: &mut OutputFile,
    wanted: TimeUnit,
) -> Result<(TimeUnit, Verdict)> {
    // Threads are on one clock already.
    let survey = (capture.unit() == Unit::Cycles).then(|| Survey::take(capture)).transpose()?;
    let lanes = lanes(capture);
    let (unit, mappings) = match &survey {
        Some(survey) => axis::choose(survey, &lanes, wanted),
        None => (TimeUnit::Nanoseconds, vec![axis::Mapping::Shifted(0); lanes.len()]),
    };
    let tracks = Tracks::of(capture, &lanes, unit);

    file.write_all(&F::prologue(unit)).map_err(Error::writing(path))?;
    let scratch_folder = file.scratch_folder();
    let parts = Ordered::new(&mut *file, scratch_folder);
    let start = |trace: &Trace| {
        let mut part = Part::<F, _>::new(&parts, trace.index, mappings[trace.index], &tracks[trace.index]);
        let dispatch = &capture.dispatches()[trace.dispatch];
        if let Some(survey) = survey.as_ref().filter(|_| trace.index == dispatch.traces.start)
            && let Some(busy) = survey.busy(dispatch, |trace, time| mappings[trace].apply(time))
        {
            part.add_dispatch(&survey.title(dispatch), busy);
        }
        part
    };
    let verdict = run_writing(capture, 0..capture.traces().len(), path, start, |_, written| written)?;
    file.write_all(F::epilogue()).map_err(Error::writing(path))?;
    Ok((unit, verdict))
}
