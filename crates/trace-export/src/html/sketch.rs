//! The overview of one trace, at the resolution that the budget allows.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use marker_resolver::loops::{LoopInCode, LoopTable, Trips};
use marker_resolver::time::{Residents, Step, WaveStates};
use marker_resolver::{
    Actor, Context, Ending, Loss, Needs, Origin, Place, Point, Scope, ScopeId, Sites, Span, Trace, Track, Visitor,
};
use rustc_hash::FxHashSet;
use trace_decoder::{CounterSample, Cycles, Occupancy, Pc, Slot, WaveSegment};

use super::activity::LANES;
use super::budget::{self, Budget};
use super::columns::Columns;
use super::data::Occurrence;
use super::examples::Examples;
use super::row_sketch::RowSketcher;
use super::samples::{Samples, Slice};
use super::span_log::{LogWriter, SpanLog};
use super::stretch::RowOrigin;
use super::tiling::Tiling;
use super::trips::{self, OpenTrips};

/// The page draws single instructions where narrower columns would show.
pub(super) const LEAST_COLUMN: u64 = 8;
/// However small a trace's share of the budget is, it gets this many slices, and columns for each track and series.
pub(super) const LEAST: usize = 16;
/// A small trace is soon shown from its tiles, and so needs fewer columns than the budget has.
const BYTES_PER_COLUMN: u64 = 16;
const ENOUGH_COLUMNS: usize = 8192;
/// A tile is about a hundred kilobytes of trace, and can end at the edge of a column of so many bytes.
const BYTES_PER_CUT: u64 = 2048;

/// A counter's rate is summed in whole numbers, as this many times its counts in a cycle.
pub(super) const COUNTER_SCALE: u64 = 1 << 20;

/// One trace's overview, in its own time.
pub(super) struct Sketch {
    pub scopes: Vec<Scope>,
    /// That of its first wave.
    pub kernel: Option<Arc<str>>,
    /// From its first wave to its last.
    pub busy: Option<Range<Cycles>>,
    /// The end of its last span.
    pub end: u64,
    /// By slot index. A thread is slot 0.
    pub tracks: BTreeMap<u16, TrackSketch>,
    /// By the index of the SIMD's first slot.
    pub units: BTreeMap<u16, Columns<LANES>>,
    pub slices: Samples,
    /// The waves of compute units that are not traced have a budget of their own, or they would take all of it.
    pub bare_slices: Samples,
    pub occupancy: Columns<1>,
    /// By counter index, summed over the compute units.
    pub counters: BTreeMap<usize, Columns<1>>,
    pub losses: Vec<Loss>,
    /// By scope index.
    pub scope_examples: Vec<Examples>,
    /// The header of each loop, and the examples of its trips.
    pub loops: Vec<Place>,
    pub trip_examples: Vec<Examples>,
    /// Each instruction that ran, with the scopes around it.
    pub instructions: Vec<(Place, Examples, Vec<Scope>)>,
    pub is_too_deep: bool,
}

pub(super) struct TrackSketch {
    pub track: Track,
    pub states: Option<Columns<4>>,
    /// A bit for each depth that has a slice.
    pub depths: u64,
    /// The time of its trips, by how deep their loops lie.
    pub trip_time: [u64; trips::LEVELS],
    pub is_detailed: bool,
    /// By scope index: its latest call, if later slices may belong to that.
    calls: Vec<Option<OpenCall>>,
}

/// A call that other code can interrupt.
#[derive(Clone, Copy)]
struct OpenCall {
    /// From its first slice's beginning to its latest one's end.
    extent: Slice,
    /// The time in its slices.
    time: u64,
}

#[derive(Default)]
struct RunningWave {
    account: WaveStates,
    trips: Trips,
    open_trips: OpenTrips,
}

pub(super) struct Sketcher<'a> {
    trace: u32,
    sketch: Sketch,
    rows: RowSketcher,
    series_columns: usize,
    waves: BTreeMap<Slot, RunningWave>,
    loops: LoopTable,
    entries: FxHashSet<Pc>,
    residents: Residents,
    /// Occupancy is summed up to here.
    counted: u64,
    /// When each compute unit's bank of counters was last read.
    last_read: BTreeMap<(u8, u8), u64>,
    /// How many spans begin in each column.
    load: Columns<1>,
    log: Option<LogWriter<'a>>,
    /// For a preview, which reads only the first megabyte or so.
    stops_early: bool,
}

impl<'a> Sketcher<'a> {
    /// The trace is one of the view's `traces`, which have `bytes` together. What grows with its instructions is shared by
    /// size, and the rest evenly, since an engine without instructions has as many waves as the others.
    pub fn new(
        trace: &Trace,
        (traces, bytes): (usize, u64),
        budget: &Budget,
        log: Option<&'a SpanLog>,
        stops_early: bool,
    ) -> Self {
        let share = |whole: usize| (whole as f64 * trace.size as f64 / bytes.max(1) as f64) as usize;
        let columns = share(budget.columns).min(ENOUGH_COLUMNS + (trace.size / BYTES_PER_COLUMN) as usize);
        let series_columns = (budget.series_columns / traces).clamp(LEAST, ENOUGH_COLUMNS);
        let slices = share(budget.slices).max(LEAST);
        let sketch = Sketch {
            scopes: Vec::new(),
            kernel: None,
            busy: None,
            end: 0,
            tracks: BTreeMap::new(),
            units: BTreeMap::new(),
            slices: Samples::new(slices),
            bare_slices: Samples::new((budget.slices / traces).max(LEAST)),
            occupancy: Columns::new(1, series_columns),
            counters: BTreeMap::new(),
            losses: Vec::new(),
            scope_examples: Vec::new(),
            loops: Vec::new(),
            trip_examples: Vec::new(),
            instructions: Vec::new(),
            is_too_deep: false,
        };
        let load = Columns::new(1, ENOUGH_COLUMNS + (trace.size / BYTES_PER_CUT) as usize);
        Sketcher {
            trace: trace.index as u32,
            sketch,
            rows: RowSketcher::new(trace.index as u32, columns, load.clone()),
            series_columns,
            waves: BTreeMap::new(),
            loops: LoopTable::default(),
            entries: FxHashSet::default(),
            residents: Residents::default(),
            counted: 0,
            last_read: BTreeMap::new(),
            load,
            log: log.map(SpanLog::writer),
            stops_early,
        }
    }

    #[inline]
    fn add_slice(&mut self, actor: &Actor, slice: Slice) {
        let is_bare = slice.flags & Slice::BARE != 0;
        let track = self.sketch.track(actor.track);
        track.depths |= 1 << slice.depth;
        track.is_detailed |= !is_bare;
        if slice.trip > 0 {
            track.trip_time[usize::from(slice.depth - Slice::TRIPS)] += slice.end - slice.begin;
        }
        self.sketch.end = self.sketch.end.max(slice.end);
        self.load.at(slice.begin)[0] += 1;
        if is_bare { &mut self.sketch.bare_slices } else { &mut self.sketch.slices }.push(slice);
        if let Some(log) = &mut self.log {
            log.push(&slice);
        }
    }

    #[inline]
    fn add_example(&mut self, slice: &Slice) {
        self.add_call(OpenCall { extent: *slice, time: slice.end - slice.begin });
    }

    /// Takes a slice of a call whose `earlier` slices took that long. The call becomes an example once the next begins.
    #[inline]
    fn continue_call(&mut self, actor: &Actor, slice: Slice, earlier: u64) {
        let (calls, scope) = (&mut self.sketch.track(actor.track).calls, slice.scope as usize);
        calls.resize(calls.len().max(scope + 1), None);
        let same = calls[scope].take_if(|call| earlier > 0 && call.time == earlier);
        let extent = same.map_or(slice, |call| Slice { end: slice.end, ..call.extent });
        if let Some(ended) = calls[scope].replace(OpenCall { extent, time: earlier + (slice.end - slice.begin) }) {
            self.add_call(ended);
        }
    }

    #[inline]
    fn add_call(&mut self, OpenCall { extent: slice, time }: OpenCall) {
        let examples = if slice.trip > 0 { &mut self.sketch.trip_examples } else { &mut self.sketch.scope_examples };
        let scope = slice.scope as usize;
        if scope >= examples.len() {
            examples.resize(scope + 1, Examples::default());
        }
        let (slot, depth, begin, length) = (slice.slot, slice.depth as i8, slice.begin, slice.end - slice.begin);
        examples[scope].add(Occurrence { trace: self.trace, slot, depth, begin, length }, time);
    }

    fn count_until(&mut self, time: u64) {
        self.sketch.occupancy.add(0, self.counted..time.max(self.counted), self.residents.count().into());
        self.counted = time.max(self.counted);
    }
}

impl Sketch {
    #[inline]
    fn track(&mut self, track: Track) -> &mut TrackSketch {
        let new =
            || TrackSketch { track, states: None, depths: 0, trip_time: [0; _], is_detailed: false, calls: Vec::new() };
        self.tracks.entry(slot_index(track)).or_insert_with(new)
    }
}

fn slot_index(track: Track) -> u16 {
    match track {
        Track::Slot(slot) => slot.index() as u16,
        Track::Thread { .. } => 0,
    }
}

impl Visitor for Sketcher<'_> {
    type Output = (Sketch, io::Result<Tiling>);

    fn needs(&self) -> Needs {
        Needs { spans: true, points: true, instructions: true, hardware: true, ..Needs::default() }
    }

    #[inline]
    fn span(&mut self, actor: &Actor, span: &Span<'_>, _: &Context<'_>) {
        if span.depth >= budget::DEPTH {
            self.sketch.is_too_deep = true;
            return;
        }
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        let slice = Slice {
            slot: slot_index(actor.track),
            depth: span.depth as u8,
            begin: span.begin,
            end: span.end,
            scope: span.scope.index() as u32,
            flags: flag(Slice::CUT_OFF, span.cut_off)
                | flag(Slice::GATHERED, span.gathered)
                | flag(Slice::BARE, span.bare),
            trip: 0,
        };
        self.add_slice(actor, slice);
        match span.origin {
            _ if span.bare => {}
            Origin::Inline | Origin::User | Origin::Loop | Origin::Phase => {
                self.continue_call(actor, slice, span.earlier)
            }
            _ => self.add_example(&slice),
        }
    }

    fn point(&mut self, actor: &Actor, point: &Point<'_>, _: &Context<'_>) {
        let (slot, scope, time) = (slot_index(actor.track), point.scope.index() as u32, point.time);
        let slice = Slice { slot, depth: Slice::POINTS, begin: time, end: time, scope, flags: 0, trip: 0 };
        self.add_slice(actor, slice);
        self.add_example(&slice);
    }

    fn wave(&mut self, actor: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, cx: &Context<'_>) {
        let slot = segment.wave.slot;
        let mut wave = match self.waves.remove(&slot) {
            Some(running) => running,
            // Without instructions a wave's states are unknown, not idle.
            None if segment.rows.is_empty() => return,
            None => {
                self.entries.insert(segment.wave.launch.entry);
                RunningWave { account: WaveStates::new(segment.wave.begin), ..RunningWave::default() }
            }
        };
        self.sketch.track(actor.track);
        self.rows.add(segment, sites, cx);

        let mut trips = Vec::new();
        let mut follow =
            |event, step: Step| trips.extend(wave.open_trips.follow(event, slot.index() as u16, step.idle_from.0));
        wave.account.segment(
            segment,
            #[inline(always)]
            |row, step| {
                wave.trips.row(row, &mut self.loops, sites, cx, |event| follow(event, step));
            },
        );
        if let Some(end) = segment.end {
            let step = wave.account.finish(end);
            wave.trips.finish(|event| follow(event, step));
        } else {
            self.waves.insert(slot, wave);
        }
        for trip in trips {
            self.add_slice(actor, trip);
            if trip.flags & Slice::CUT_OFF == 0 {
                self.add_example(&trip);
            }
        }
    }

    fn occupancy(&mut self, record: &Occupancy, kernel: ScopeId, cx: &Context<'_>) {
        self.sketch.kernel.get_or_insert_with(|| cx.scope(kernel).name.clone());
        self.count_until(record.time.0);
        self.residents.record(record);
    }

    /// A sample counts what happened since the one before, so it is spread over that time.
    fn counters(&mut self, sample: &CounterSample) {
        let now = sample.time.0;
        let first_wave = || self.residents.busy(sample.time).map_or(0, |busy| busy.start.0);
        let since =
            self.last_read.insert((sample.cu, sample.bank), now).unwrap_or_else(first_wave).min(now.saturating_sub(1));
        let most = self.series_columns;
        for (index, &count) in (usize::from(sample.bank) * sample.counts.len()..).zip(&sample.counts) {
            let columns = self.sketch.counters.entry(index).or_insert_with(|| Columns::new(LEAST_COLUMN, most));
            columns.add(0, since..now, u64::from(count) * COUNTER_SCALE / (now - since).max(1));
        }
    }

    /// Past the budget the last loss grows, so that no lost time looks sound.
    fn lost(&mut self, loss: &Loss) {
        match self.sketch.losses.get_mut(budget::LIST - 1) {
            Some(last) => (last.begin, last.end) = (last.begin.min(loss.begin), last.end.max(loss.end)),
            None => self.sketch.losses.push(*loss),
        }
    }

    fn wants_more(&self) -> bool {
        !self.stops_early || self.sketch.tracks.is_empty()
    }

    fn finish(mut self, ending: &Ending<'_>, cx: &Context<'_>) -> Self::Output {
        // A trace that is left early has no end of its own.
        let busy = self.residents.busy(Cycles(if self.stops_early { self.sketch.end } else { ending.end }));
        let last_read = self.last_read.values().copied().max().unwrap_or(0);
        let busy_end = busy.as_ref().map_or(last_read, |busy| busy.end.0);
        self.count_until(busy_end);
        let calls = self.sketch.tracks.values_mut().flat_map(|track| std::mem::take(&mut track.calls)).flatten();
        Vec::from_iter(calls).into_iter().for_each(|call| self.add_call(call));
        let (mut sketch, mut rows) = (self.sketch, self.rows.finish());
        sketch.tracks.iter_mut().for_each(|(slot, track)| track.states = rows.states.remove(slot));
        sketch.units = rows.units;

        let examples = ending.sites.program().sites().iter().zip(rows.examples).filter(|(_, it)| !it.is_empty());
        let located = examples.filter_map(|(site, examples)| Some((ending.sites.locate(site.pc)?, examples)));
        sketch.instructions = located.map(|(place, examples)| (place, examples, cx.scopes_at(place))).collect();
        sketch.loops = self.loops.loops().iter().map(LoopInCode::header).collect();
        sketch.end = sketch.losses.iter().map(|loss| loss.end).fold(sketch.end.max(busy_end), u64::max);
        let time = busy.as_ref().map_or(0, |busy| busy.start.0)..sketch.end.saturating_add(1);
        let origin = RowOrigin { architecture: cx.architecture(), entries: self.entries };
        let blocks = self.log.map_or(Ok(Vec::new()), LogWriter::finish);
        let tiling = blocks.map(|blocks| Tiling::new([rows.load, self.load], time, origin, blocks));
        (Sketch { scopes: cx.scopes().to_vec(), busy, ..sketch }, tiling)
    }
}
