//! The page's timeline, joined from the sketches of its traces.

use std::collections::BTreeMap;

use marker_resolver::{Loss, Trace, Track, Unit};

use super::budget;
use super::columns::Columns;
use super::data::{self, View};
use super::scopes::Scopes;
use super::sketch::{POINTS, Plan, Sketch, add_loss};
use super::slices::{Slice, Slices};
use crate::survey::{Lane, device_name, lane_name, unit_name};
use crate::text::grouped;

/// The sketches of a view's traces, joined.
pub(super) struct Drawing<'a> {
    plan: &'a Plan<'a>,
    slices: Slices<(Lane, Track, u32)>,
    scopes: Scopes,
    tracks: BTreeMap<(Lane, Track), TrackDrawing>,
    occupancy: Columns<1>,
    losses: Vec<Loss>,
    grain: u64,
    is_too_deep: bool,
}

struct TrackDrawing {
    /// The first that has the track.
    trace: usize,
    detailed: bool,
    states: Option<Columns<4>>,
}

impl<'a> Drawing<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Drawing<'a> {
        let occupancy = Columns::new(plan.occupancy_width(), &(0..plan.length));
        let (scopes, tracks, losses) = Default::default();
        let slices = Slices::new(plan.budget.slices);
        Drawing { plan, slices, scopes, tracks, occupancy, losses, grain: 0, is_too_deep: false }
    }

    pub fn merge(&mut self, trace: &Trace, sketch: Sketch) {
        let (plan, lane) = (self.plan, self.plan.lanes[trace.index]);
        let numbers: Vec<_> = sketch.scopes.iter().map(|scope| self.scopes.number(scope) as u32).collect();
        for ((track, depth), slices) in sketch.slices.rows.into_iter().collect::<BTreeMap<_, _>>() {
            let new = TrackDrawing { trace: trace.index, detailed: false, states: None };
            let drawing = self.tracks.entry((lane, track)).or_insert(new);
            drawing.detailed |= depth > 0 || matches!(track, Track::Thread { .. });
            for mut slice in slices {
                slice.scope = numbers[slice.scope as usize];
                self.slices.push((lane, track, depth), slice);
            }
        }
        for (track, columns) in sketch.states {
            if let Some(drawing) = self.tracks.get_mut(&(lane, track)) {
                drawing.detailed = true;
                drawing.states.get_or_insert_with(|| Columns::new(plan.state_width, &(0..plan.length))).merge(&columns);
            }
        }
        self.occupancy.merge(&sketch.occupancy);
        sketch.losses.into_iter().for_each(|loss| add_loss(&mut self.losses, loss));
        self.grain = self.grain.max(sketch.slices.grain).max(self.slices.grain);
        self.is_too_deep |= sketch.is_too_deep;
    }

    pub fn finish(self, scopes: &mut Scopes, view: &mut View) {
        let plan = self.plan;
        view.notes.timeline = self.notes();
        let mut shown: Vec<_> = self.tracks.iter().collect();
        shown.sort_by_key(|(_, drawing)| !drawing.detailed);
        shown.truncate(plan.budget.tracks);
        shown.sort_by_key(|&(key, _)| key);

        let mut describe = |slice: &Slice| {
            let scope = scopes.number(&self.scopes.list[slice.scope as usize]);
            (slice.begin, slice.end - slice.begin, scope, slice.count, u8::from(slice.cut_off))
        };
        let tracks = shown.into_iter().map(|(&(lane, track), drawing)| {
            let rows =
                (0..budget::DEPTH).chain([POINTS]).filter_map(|depth| self.slices.rows.get(&(lane, track, depth)));
            let (group, name) = self.names(track, drawing.trace);
            let rows = rows.map(|slices| slices.iter().map(&mut describe).collect()).collect();
            let states = drawing.states.as_ref().map_or_else(String::new, state_digits);
            data::Track { group, name, detailed: drawing.detailed, rows, states }
        });
        view.timeline = data::Timeline {
            length: plan.length,
            tracks: tracks.collect(),
            state_width: plan.state_width,
            occupancy: self.occupancy.means().map(|[waves]| (waves * 10.0).round() / 10.0).collect(),
            occupancy_width: plan.occupancy_width(),
            losses: self.losses.iter().map(|loss| (loss.begin, loss.end, loss.cause.to_string())).collect(),
        };
    }

    fn names(&self, track: Track, trace: usize) -> (String, String) {
        let capture = self.plan.survey.capture;
        let trace = &capture.traces()[trace];
        let (device, lane) = (device_name(capture, &capture.dispatches()[trace.dispatch]), lane_name(trace));
        let has_one_device =
            self.tracks.keys().next().map(|key| key.0.device) == self.tracks.keys().next_back().map(|key| key.0.device);
        match track {
            Track::Thread { thread, .. } => (device, format!("{lane} {thread}")),
            Track::Slot(slot) => {
                let device = if has_one_device { String::new() } else { device + " · " };
                (format!("{device}{lane} · {}", unit_name(slot)), format!("SIMD {} slot {}", slot.simd(), slot.wave()))
            }
        }
    }

    fn notes(&self) -> Vec<String> {
        let (plan, unit) = (self.plan, self.plan.survey.capture.unit());
        let has_states = self.tracks.values().any(|drawing| drawing.states.is_some());
        let notes = [
            (plan.placed.len() > 1 && unit == Unit::Cycles, "Dispatches are laid end to end.".to_owned()),
            (
                self.grain > 0,
                format!("Runs of slices within {} {unit} are merged and drawn thinner.", grouped(self.grain)),
            ),
            (
                has_states && plan.state_width > 1,
                format!("States are averaged over {} {unit}.", grouped(plan.state_width)),
            ),
            (self.is_too_deep, format!("Scopes below depth {} are left out.", budget::DEPTH)),
            (
                self.tracks.len() > plan.budget.tracks,
                format!("Only {} tracks are shown.", grouped(plan.budget.tracks as u64)),
            ),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }
}

/// Four hex digits a column. The running sum is what is rounded, so that a full column is full.
fn state_digits(columns: &Columns<4>) -> String {
    let digits = columns.means().flat_map(|shares| {
        let (mut sum, mut rounded) = (0.0, 0);
        shares.map(|share| {
            sum += share;
            let before = std::mem::replace(&mut rounded, (sum.min(1.0) * 15.0 + 0.5) as u32);
            char::from_digit(rounded - before, 16).unwrap_or('0')
        })
    });
    digits.collect()
}
