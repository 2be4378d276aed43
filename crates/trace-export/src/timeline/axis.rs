//! Puts the traces of a capture on one axis of time. The engines of a dispatch are lined up at their first waves.

use marker_resolver::{Clock, Outline};
use rustc_hash::FxHashMap;

use super::TimeUnit;
use crate::survey::{Lane, Survey};

/// Where the times of one trace go.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mapping<'a> {
    /// `None` keeps the trace's own unit.
    pub clock: Option<&'a Clock>,
    /// The trace's first wave, by that clock.
    origin: u64,
    /// Where that goes on the axis.
    begin: u64,
}

impl Mapping<'_> {
    /// A time before the first wave goes where that does.
    #[inline]
    pub fn apply(self, time: u64) -> u64 {
        let time = self.clock.map_or(time, |clock| clock.nanoseconds(time));
        self.begin.saturating_add(time.saturating_sub(self.origin))
    }
}

/// The unit of the axis, and a mapping for each trace.
pub(super) fn choose<'a>(survey: &'a Survey<'_>, lanes: &[Lane], wanted: TimeUnit) -> (TimeUnit, Vec<Mapping<'a>>) {
    match (wanted == TimeUnit::Nanoseconds).then(|| real_time(survey, lanes)).flatten() {
        Some(mappings) => (TimeUnit::Nanoseconds, mappings),
        None => (TimeUnit::Cycles, end_to_end(survey, lanes)),
    }
}

fn first_wave(outline: &Outline) -> u64 {
    outline.busy.as_ref().map_or(0, |busy| busy.start)
}

/// `None` unless every trace with waves has a clock, and the clocks keep each GPU's dispatches apart.
fn real_time<'a>(survey: &'a Survey<'_>, lanes: &[Lane]) -> Option<Vec<Mapping<'a>>> {
    let mut mappings = Vec::new();
    let mut zeros = FxHashMap::<usize, u64>::default();
    for dispatch in survey.capture.dispatches() {
        let outlines = &survey.outlines[dispatch.traces.clone()];
        let origin = |outline: &Outline| Some(outline.clock.as_ref()?.nanoseconds(first_wave(outline)));
        let origins: Vec<_> = outlines.iter().filter(|it| it.busy.is_some()).map(origin).collect::<Option<_>>()?;
        let begin = origins.into_iter().min().or_else(|| outlines.iter().find_map(origin));
        if let Some(begin) = begin {
            let zero = zeros.entry(lanes[dispatch.traces.start].device).or_insert(begin);
            *zero = begin.min(*zero);
        }
        mappings.extend(outlines.iter().map(|outline| Mapping {
            clock: outline.clock.as_ref(),
            origin: origin(outline).unwrap_or(0),
            begin: begin.unwrap_or(0),
        }));
    }
    for (mapping, lane) in mappings.iter_mut().zip(lanes) {
        mapping.begin = mapping.begin.saturating_sub(zeros.get(&lane.device).copied().unwrap_or(0));
    }

    let mut stretches = Vec::new();
    for dispatch in survey.capture.dispatches() {
        let busy = survey.busy(dispatch, |trace, time| mappings[trace].apply(time));
        stretches.extend(busy.map(|busy| (lanes[dispatch.traces.start].device, busy.start, busy.end)));
    }
    stretches.sort_unstable();
    let overlap = stretches.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[1].1 < pair[0].2);
    (!zeros.is_empty() && !overlap).then_some(mappings)
}

/// Cycles say nothing about the time between dispatches, so those of a GPU follow each other, with a small gap.
fn end_to_end(survey: &Survey<'_>, lanes: &[Lane]) -> Vec<Mapping<'static>> {
    let mut reached = FxHashMap::<usize, u64>::default();
    let mut mappings = Vec::new();
    for dispatch in survey.capture.dispatches() {
        let begin = reached.entry(lanes[dispatch.traces.start].device).or_default();
        let outlines = &survey.outlines[dispatch.traces.clone()];
        mappings.extend(outlines.iter().map(|it| Mapping { clock: None, origin: first_wave(it), begin: *begin }));
        let length = outlines.iter().map(|it| it.end.saturating_sub(first_wave(it))).max().unwrap_or(0);
        *begin = begin.saturating_add(length).saturating_add(length / 50 + 100);
    }
    mappings
}
