//! One trace's slices, wave states and occupancy, at the resolution that the budget allows.

use std::collections::BTreeMap;
use std::ops::Range;

use marker_resolver::{
    Actor, Context, Ending, Loss, Needs, Point, Scope, ScopeId, Sites, Span, Trace, Track, Unit, Visitor,
};
use rustc_hash::FxHashMap;
use trace_decoder::{Occupancy, State, States, WaveSegment};

use super::budget::{self, Budget};
use super::columns::Columns;
use super::slices::{Slice, Slices};
use crate::survey::{Lane, SlotSet, Survey};

/// Points take the row below all depths.
pub(super) const POINTS: u32 = u32::MAX;
/// A wave ends this soon after the record that says so.
const TAIL: u64 = 16;
/// Leaves room for slots that the survey missed, because no wave starts or ends in them.
const LEAST_SLOTS: usize = 8;

/// What is decided before the pass: where each dispatch goes, and how fine the columns are.
pub(super) struct Plan<'a> {
    pub survey: &'a Survey<'a>,
    pub lanes: &'a [Lane],
    pub budget: Budget,
    /// By dispatch: its time that is shown, and where on the timeline.
    pub placed: BTreeMap<usize, (u64, Range<u64>)>,
    pub length: u64,
    pub state_width: u64,
    bytes: u64,
}

impl<'a> Plan<'a> {
    /// GPU dispatches follow each other, without the time in which no wave ran. CPU processes share one clock.
    pub fn new(survey: &'a Survey<'a>, lanes: &'a [Lane], dispatches: Range<usize>, budget: Budget) -> Plan<'a> {
        let capture = survey.capture;
        let (mut placed, mut length, mut bytes) = (BTreeMap::new(), 0u64, 0);
        let mut traced_slots = FxHashMap::<Lane, usize>::default();
        for index in dispatches {
            let dispatch = &capture.dispatches()[index];
            // A stretch from the middle of a long run may hold no wave's start or end.
            let whole = || 0..dispatch.traces.clone().map(|trace| survey.outlines[trace].end).max().unwrap_or(0);
            let busy = survey.busy(dispatch, |_, time| time).unwrap_or_else(whole);
            let begin = if capture.unit() == Unit::Cycles { length } else { 0 };
            let end = begin.saturating_add(busy.end - busy.start).saturating_add(TAIL);
            placed.insert(index, (busy.start, begin..end));
            length = length.max(end);
            for trace in dispatch.traces.clone() {
                let slots = traced_slots.entry(lanes[trace]).or_default();
                *slots = survey.outlines[trace].traced_slots.max(*slots);
                bytes += capture.traces()[trace].size;
            }
        }
        let columns = budget.state_columns / traced_slots.values().sum::<usize>().max(LEAST_SLOTS);
        Plan {
            survey,
            lanes,
            budget,
            placed,
            length,
            state_width: length.div_ceil(columns.max(1) as u64).max(1),
            bytes,
        }
    }

    pub fn occupancy_width(&self) -> u64 {
        self.length.div_ceil(budget::OCCUPANCY_COLUMNS).max(1)
    }

    pub fn visitor(&self, trace: &Trace) -> Sketcher {
        let (origin, stretch) = self.placed[&trace.dispatch].clone();
        let share = trace.size as f64 / self.bytes.max(1) as f64;
        let sketch = Sketch {
            slices: Slices::new(((self.budget.slices as f64 * share) as usize).max(256)),
            scopes: Vec::new(),
            states: FxHashMap::default(),
            occupancy: Columns::new(self.occupancy_width(), &stretch),
            losses: Vec::new(),
            is_too_deep: false,
        };
        let (waves, resident) = Default::default();
        Sketcher { origin, state_width: self.state_width, waves, resident, counted: stretch.start, stretch, sketch }
    }
}

/// One trace's part of the timeline, in the timeline's time.
pub(super) struct Sketch {
    /// By track and depth.
    pub slices: Slices<(Track, u32)>,
    pub scopes: Vec<Scope>,
    pub states: FxHashMap<Track, Columns<4>>,
    pub occupancy: Columns<1>,
    pub losses: Vec<Loss>,
    pub is_too_deep: bool,
}

pub(super) struct Sketcher {
    origin: u64,
    stretch: Range<u64>,
    state_width: u64,
    /// Each running wave's states, and how far they have come.
    waves: FxHashMap<Track, (States, u64)>,
    resident: SlotSet,
    /// Occupancy is summed up to here.
    counted: u64,
    sketch: Sketch,
}

impl Sketcher {
    #[inline]
    fn time(&self, time: u64) -> u64 {
        time.saturating_sub(self.origin).saturating_add(self.stretch.start).min(self.stretch.end)
    }

    fn count_until(&mut self, time: u64) {
        let time = self.time(time).max(self.counted);
        self.sketch.occupancy.add(0, self.counted, time, self.resident.count.into());
        self.counted = time;
    }
}

impl Visitor for Sketcher {
    type Output = Sketch;

    fn needs(&self) -> Needs {
        Needs { spans: true, points: true, instructions: true, ..Needs::default() }
    }

    #[inline]
    fn span(&mut self, actor: &Actor, span: &Span<'_>, _: &Context<'_>) {
        if span.depth >= budget::DEPTH {
            self.sketch.is_too_deep = true;
            return;
        }
        let slice = Slice::new(self.time(span.begin), self.time(span.end), span.scope.index() as u32, span.cut_off);
        self.sketch.slices.push((actor.track, span.depth), slice);
    }

    fn point(&mut self, actor: &Actor, point: &Point<'_>, _: &Context<'_>) {
        let time = self.time(point.time);
        self.sketch.slices.push((actor.track, POINTS), Slice::new(time, time, point.scope.index() as u32, false));
    }

    fn wave(&mut self, actor: &Actor, segment: &WaveSegment<'_>, _: &Sites<'_>, _: &Context<'_>) {
        let fresh = (States::new(segment.wave.begin), self.time(segment.wave.begin.0));
        let (mut states, mut reached) = match self.waves.remove(&actor.track) {
            Some(running) => running,
            // Without instructions a wave's states are unknown, not idle.
            None if segment.rows.is_empty() => return,
            None => fresh,
        };
        let columns =
            self.sketch.states.entry(actor.track).or_insert_with(|| Columns::new(self.state_width, &self.stretch));
        let mut add = |state, cycles: u64| {
            let kind = match state {
                State::Executing => 0,
                State::Stalled => 1,
                State::Waiting => 2,
                State::Idle => 3,
            };
            let begin = reached;
            reached = begin.saturating_add(cycles);
            columns.add(kind, begin, reached, 1);
        };
        states.extend(segment.rows, &mut add);
        match segment.end {
            Some(end) => states.finish(end.time, add),
            None => drop(self.waves.insert(actor.track, (states, reached))),
        }
    }

    fn occupancy(&mut self, record: &Occupancy, _: ScopeId, _: &Context<'_>) {
        self.count_until(record.time.0);
        self.resident.follow(record);
    }

    fn lost(&mut self, loss: &Loss) {
        let loss = Loss { begin: self.time(loss.begin), end: self.time(loss.end), ..*loss };
        add_loss(&mut self.sketch.losses, loss);
    }

    fn finish(mut self, ending: &Ending<'_>, cx: &Context<'_>) -> Sketch {
        self.count_until(ending.end);
        Sketch { scopes: cx.scopes().to_vec(), ..self.sketch }
    }
}

/// Past the budget the last loss grows, so that no lost time looks sound.
pub(super) fn add_loss(losses: &mut Vec<Loss>, loss: Loss) {
    match losses.get_mut(budget::LIST - 1) {
        Some(last) => (last.begin, last.end) = (last.begin.min(loss.begin), last.end.max(loss.end)),
        None => losses.push(loss),
    }
}
