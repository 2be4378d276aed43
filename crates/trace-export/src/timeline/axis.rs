//! Puts the traces of a capture on one axis of time.

use marker_resolver::Clock;
use rustc_hash::FxHashMap;

use super::TimeUnit;
use crate::survey::{Lane, Survey};

/// Where the times of one trace go.
#[derive(Clone, Copy, Debug)]
pub(super) enum Mapping<'a> {
    /// Real time, less the first moment of the trace's GPU.
    Real { clock: &'a Clock, origin: u64 },
    /// The trace's own unit, from where its dispatch begins.
    Shifted(u64),
}

impl Mapping<'_> {
    #[inline]
    pub fn apply(self, time: u64) -> u64 {
        match self {
            Mapping::Real { clock, origin } => clock.nanoseconds(time).saturating_sub(origin),
            Mapping::Shifted(begin) => begin.saturating_add(time),
        }
    }
}

/// The unit of the axis, and a mapping for each trace.
pub(super) fn choose<'a>(survey: &'a Survey<'_>, lanes: &[Lane], wanted: TimeUnit) -> (TimeUnit, Vec<Mapping<'a>>) {
    match (wanted == TimeUnit::Nanoseconds).then(|| real_time(survey, lanes)).flatten() {
        Some(mappings) => (TimeUnit::Nanoseconds, mappings),
        None => (TimeUnit::Cycles, end_to_end(survey, lanes)),
    }
}

/// `None` unless every trace with waves has a clock, and the clocks keep each GPU's dispatches apart.
fn real_time<'a>(survey: &'a Survey<'_>, lanes: &[Lane]) -> Option<Vec<Mapping<'a>>> {
    let mut origins = FxHashMap::<usize, u64>::default();
    for (outline, lane) in survey.outlines.iter().zip(lanes) {
        match &outline.clock {
            Some(clock) => {
                let origin = origins.entry(lane.device).or_insert(u64::MAX);
                *origin = clock.nanoseconds(0).min(*origin);
            }
            None if outline.busy.is_some() => return None,
            None => {}
        }
    }
    let mappings: Vec<_> = std::iter::zip(&survey.outlines, lanes)
        .map(|(outline, lane)| match &outline.clock {
            Some(clock) => Mapping::Real { clock, origin: origins[&lane.device] },
            None => Mapping::Shifted(0),
        })
        .collect();

    let mut stretches = Vec::new();
    for dispatch in survey.capture.dispatches() {
        let busy = survey.busy(dispatch, |trace, time| mappings[trace].apply(time));
        stretches.extend(busy.map(|busy| (lanes[dispatch.traces.start].device, busy.start, busy.end)));
    }
    stretches.sort_unstable();
    let overlap = stretches.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[1].1 < pair[0].2);
    (!origins.is_empty() && !overlap).then_some(mappings)
}

/// Each trace counts cycles from its own start, so the dispatches of a GPU follow each other, with a small gap.
fn end_to_end(survey: &Survey<'_>, lanes: &[Lane]) -> Vec<Mapping<'static>> {
    let mut reached = FxHashMap::<usize, u64>::default();
    let mut mappings = Vec::new();
    for dispatch in survey.capture.dispatches() {
        let begin = reached.entry(lanes[dispatch.traces.start].device).or_default();
        mappings.extend(dispatch.traces.clone().map(|_| Mapping::Shifted(*begin)));
        let length = survey.outlines[dispatch.traces.clone()].iter().map(|outline| outline.end).max().unwrap_or(0);
        *begin = begin.saturating_add(length).saturating_add(length / 50 + 100);
    }
    mappings
}
