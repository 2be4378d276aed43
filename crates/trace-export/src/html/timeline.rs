//! The timeline of a view, joined from the sketches of its traces.

use std::collections::BTreeMap;
use std::sync::Arc;

use marker_resolver::time::dispatch_length;
use marker_resolver::{Capture, Place, Scope, Trace, Track, Unit};
use rustc_hash::FxHashMap;
use trace_analysis::ShortNames;
use trace_analysis::wording::count;

use super::activity::{state_digits, unit_digits};
use super::budget;
use super::columns::Columns;
use super::data::{self, View};
use super::examples::Examples;
use super::samples::Slice;
use super::scopes::Scopes;
use super::sketch::{COUNTER_SCALE, Sketch, TrackSketch};
use super::trips;
use crate::survey::{Lane, device_name, lane_name, lanes, unit_name};

/// Between two dispatches, as a part of the first one's length.
const GAP_DIVISOR: u64 = 100;

pub(super) struct Drawing<'a> {
    capture: &'a Capture,
    lanes: Vec<Lane>,
    has_one_device: bool,
    /// Numbered as the traces mention them. The view's numbers are known only at the end.
    scopes: Scopes,
    dispatches: Vec<DispatchDrawing>,
    tracks: BTreeMap<(Lane, Track), TrackDrawing>,
    traces: Vec<data::Trace>,
    pub code: CodeDrawing,
    left_out: usize,
    slots: usize,
    is_too_deep: bool,
}

/// What the timeline knows about instructions and loops.
#[derive(Default)]
pub(super) struct CodeDrawing {
    /// The examples of each instruction that ran, and the scopes around it, outermost first.
    pub instructions: FxHashMap<Place, (Examples, Vec<Scope>)>,
    /// The examples of each loop's trips, by its header.
    pub trips: FxHashMap<Place, Examples>,
    /// The headers of each drawn trace's loops.
    pub loops: Vec<Vec<Place>>,
}

struct DispatchDrawing {
    number: usize,
    kernel: Option<Arc<str>>,
    begin: u64,
    /// The dispatch's length, and that of all that is drawn of it.
    length: u64,
    extent: u64,
}

struct TrackDrawing {
    /// In the order in which tracks were met.
    number: usize,
    /// The first that has the track.
    trace: usize,
    has_instructions: bool,
    is_detailed: bool,
    depths: u64,
    trip_time: [u64; trips::LEVELS],
}

impl<'a> Drawing<'a> {
    pub fn new(capture: &'a Capture) -> Drawing<'a> {
        let (scopes, dispatches, tracks, traces, code, left_out, slots, is_too_deep) = Default::default();
        let lanes = lanes(capture);
        let has_one_device = lanes.iter().all(|lane| lane.device == 0);
        Drawing {
            capture,
            lanes,
            has_one_device,
            scopes,
            dispatches,
            tracks,
            traces,
            code,
            left_out,
            slots,
            is_too_deep,
        }
    }

    pub fn merge(&mut self, trace: &Trace, mut sketch: Sketch, cuts: &[u64]) {
        let numbers: Vec<_> = sketch.scopes.iter().map(|scope| self.scopes.number(scope)).collect();
        for (&scope, examples) in numbers.iter().zip(&sketch.scope_examples) {
            self.scopes.examples[scope].merge(examples);
        }
        for (place, examples, scopes) in std::mem::take(&mut sketch.instructions) {
            self.code.instructions.entry(place).or_insert((Examples::default(), scopes)).0.merge(&examples);
        }
        for (&header, examples) in sketch.loops.iter().zip(&sketch.trip_examples) {
            self.code.trips.entry(header).or_default().merge(examples);
        }
        self.is_too_deep |= sketch.is_too_deep;

        let is_empty = sketch.tracks.is_empty() && sketch.counters.is_empty();
        if is_empty && self.capture.options().kernel.is_some() {
            return;
        }
        let offset = self.place(trace, &sketch);
        if self.traces.len() >= budget::TRACES {
            self.left_out += 1;
        } else if !is_empty {
            self.code.loops.push(std::mem::take(&mut sketch.loops));
            let drawn = self.draw(trace, sketch);
            self.traces.push(data::Trace { offset, cuts: cuts.to_vec(), scopes: numbers, ..drawn });
        }
    }

    /// Returns the trace's offset. GPU dispatches follow each other, and their engines line up at their first waves.
    /// CPU processes share one clock.
    fn place(&mut self, trace: &Trace, sketch: &Sketch) -> i64 {
        let is_gpu = self.capture.unit() == Unit::Cycles;
        if self.dispatches.last().is_none_or(|last| last.number != trace.dispatch) {
            let before = self.dispatches.last().filter(|_| is_gpu);
            let begin =
                before.map_or(0, |it| it.begin.saturating_add(it.extent).saturating_add(it.extent / GAP_DIVISOR));
            self.dispatches.push(DispatchDrawing { number: trace.dispatch, kernel: None, begin, length: 0, extent: 0 });
        }
        let last = self.dispatches.len() - 1;
        let dispatch = &mut self.dispatches[last];
        let origin = sketch.busy.as_ref().map_or(0, |busy| busy.start.0);
        dispatch.kernel = dispatch.kernel.take().or_else(|| sketch.kernel.clone());
        dispatch.extent = dispatch.extent.max(sketch.end - origin);
        dispatch.length =
            if is_gpu { dispatch.length.max(dispatch_length(sketch.busy.clone())) } else { dispatch.extent };
        dispatch.begin.wrapping_sub(origin) as i64
    }

    fn draw(&mut self, trace: &Trace, sketch: Sketch) -> data::Trace {
        let mut slots = BTreeMap::new();
        self.slots += sketch.tracks.len();
        let has_room = self.slots <= budget::SLOTS;
        for (&slot, own) in sketch.tracks.iter().filter(|(_, own)| has_room || own.is_detailed) {
            let (track, states) =
                (self.add_track(trace, own), own.states.as_ref().map(state_digits).unwrap_or_default());
            slots.insert(slot, data::Slot { slot, track, states, grain: 0, rows: BTreeMap::new() });
        }
        for samples in [sketch.slices, sketch.bare_slices] {
            let grain = samples.grain();
            for (slice, drawn) in samples.finish() {
                let Some(slot) = slots.get_mut(&slice.slot) else { continue };
                let (length, before, after) =
                    (slice.end - slice.begin, slice.begin - drawn.start, drawn.end - slice.end);
                slot.rows.entry(slice.depth).or_default().push((
                    slice.begin,
                    length,
                    slice.scope,
                    slice.flags,
                    slice.trip,
                    before,
                    after,
                ));
                slot.grain = slot.grain.max(grain);
            }
            // A slot of which the sample holds nothing may still have had slices.
            slots.values_mut().filter(|slot| slot.rows.is_empty()).for_each(|slot| slot.grain = grain);
        }
        slots.values_mut().flat_map(|slot| slot.rows.values_mut()).for_each(|row| row.sort());

        let dispatch = &self.capture.dispatches()[trace.dispatch];
        let counter = |(&index, columns)| series(self.capture.counter_name(dispatch, index), columns, COUNTER_SCALE);
        data::Trace {
            number: trace.index,
            dispatch: trace.dispatch,
            engine: self.engine_name(trace),
            column_width: sketch.units.values().next().map_or(1, Columns::width),
            slots: slots.into_values().collect(),
            units: sketch.units.iter().map(|(&simd, columns)| (simd, unit_digits(columns))).collect(),
            used_units: std::array::from_fn(|unit| {
                sketch.units.values().flat_map(Columns::sums).any(|sums| sums[unit] > 0)
            }),
            occupancy: series(String::new(), &sketch.occupancy, 1),
            counters: sketch.counters.iter().map(counter).collect(),
            losses: sketch.losses.iter().map(|loss| (loss.begin, loss.end, loss.cause.to_string())).collect(),
            ..data::Trace::default()
        }
    }

    fn add_track(&mut self, trace: &Trace, sketch: &TrackSketch) -> usize {
        let (number, (has_instructions, is_detailed, depths, trip_time)) = (self.tracks.len(), Default::default());
        let new = TrackDrawing { number, trace: trace.index, has_instructions, is_detailed, depths, trip_time };
        let track = self.tracks.entry((self.lanes[trace.index], sketch.track)).or_insert(new);
        track.has_instructions |= sketch.states.is_some();
        track.is_detailed |= sketch.is_detailed;
        track.depths |= sketch.depths;
        track.trip_time.iter_mut().zip(sketch.trip_time).for_each(|(sum, time)| *sum = sum.saturating_add(time));
        track.number
    }

    pub fn finish(&mut self, scopes: &mut Scopes, view: &mut View) {
        let numbers = scopes.merge(&self.scopes);
        let mut positions = vec![0; self.tracks.len()];
        self.tracks.values().enumerate().for_each(|(position, track)| positions[track.number] = position);
        for trace in &mut self.traces {
            trace.scopes.iter_mut().for_each(|scope| *scope = numbers[*scope]);
            trace.slots.iter_mut().for_each(|slot| slot.track = positions[slot.track]);
        }

        let notes = [
            (
                self.dispatches.len() > 1 && self.capture.unit() == Unit::Cycles,
                "Dispatches are laid end to end.".to_owned(),
            ),
            (
                self.slots > budget::SLOTS,
                "Compute units that were not traced are drawn only for the first traces.".to_owned(),
            ),
            (self.is_too_deep, format!("Scopes below depth {} are left out.", budget::DEPTH)),
            (self.left_out > 0, format!("The last {} traces are not drawn in this view.", count(self.left_out as u64))),
        ];
        view.notes.timeline = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
        let names = ShortNames::new(self.dispatches.iter().filter_map(|it| it.kernel.as_deref()), budget::SHORT_NAME);
        view.timeline = data::Timeline {
            length: self.dispatches.iter().map(|it| it.begin.saturating_add(it.extent)).max().unwrap_or(0),
            dispatches: self.dispatches.iter().map(|it| self.describe_dispatch(it, &names)).collect(),
            tracks: self.tracks.iter().map(|(&(_, track), it)| self.describe_track(track, it)).collect(),
            traces: std::mem::take(&mut self.traces),
        };
    }

    fn describe_dispatch(&self, drawn: &DispatchDrawing, names: &ShortNames) -> data::Dispatch {
        let dispatch = &self.capture.dispatches()[drawn.number];
        let device = device_name(self.capture, dispatch);
        let parts =
            [dispatch.id.map(|id| format!("Dispatch {id}")), drawn.kernel.as_deref().map(|it| names.get(it).into())];
        let label = match parts.into_iter().flatten().collect::<Vec<_>>().join(": ") {
            label if label.is_empty() => device,
            label if self.has_one_device => label,
            label => format!("{label} on {device}"),
        };
        data::Dispatch {
            number: drawn.number,
            label,
            kernel: drawn.kernel.clone(),
            begin: drawn.begin,
            length: drawn.length,
        }
    }

    /// The threads of a CPU process go under one heading, as the slots of an engine do.
    fn engine_name(&self, trace: &Trace) -> String {
        let device = device_name(self.capture, &self.capture.dispatches()[trace.dispatch]);
        match self.capture.unit() {
            Unit::Nanoseconds => device,
            Unit::Cycles if self.has_one_device => lane_name(trace),
            Unit::Cycles => format!("{device} · {}", lane_name(trace)),
        }
    }

    fn describe_track(&self, track: Track, drawn: &TrackDrawing) -> data::Track {
        let trace = &self.capture.traces()[drawn.trace];
        let (unit, simd, name) = match track {
            Track::Thread { thread, .. } => (String::new(), None, format!("{} {thread}", lane_name(trace))),
            Track::Slot(slot) => (unit_name(slot), Some(slot.simd()), format!("slot {}", slot.wave())),
        };
        // The main loop is the innermost that has at least half of the time in loops.
        let main_level = drawn.trip_time.iter().rposition(|&time| time > 0 && time >= drawn.trip_time[0] / 2);
        let main_depth = main_level.map_or(0, |level| Slice::TRIPS + level as u8);
        let depths = (Slice::TRIPS..Slice::TRIPS + trips::LEVELS as u8).chain(0..Slice::TRIPS);
        data::Track {
            engine: self.engine_name(trace),
            unit,
            simd,
            name,
            has_instructions: drawn.has_instructions,
            is_detailed: drawn.is_detailed,
            depths: depths.filter(|depth| drawn.depths >> depth & 1 != 0).collect(),
            main_depth,
        }
    }
}

fn series(name: String, columns: &Columns<1>, scale: u64) -> data::Series {
    // Three decimals, or more until the rate of a rare event has three digits.
    let rounded = |[sum]: [f64; 1]| {
        let mean = sum / scale as f64;
        let unit = [1e3, 1e4, 1e5].into_iter().find(|unit| mean * unit >= 100.0).unwrap_or(1e6);
        (mean * unit).round() / unit
    };
    data::Series { name, width: columns.width(), values: columns.means().map(rounded).collect() }
}
