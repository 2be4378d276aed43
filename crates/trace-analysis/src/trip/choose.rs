//! Counts the trips of every loop by length, and keeps the first trip of each length.

use std::collections::BTreeMap;
use std::ops::Range;

use marker_resolver::loops::{LoopEvent, LoopId, LoopInCode, LoopTable, Trips};
use marker_resolver::time::WaveStates;
use marker_resolver::{Actor, Anchor, Capture, Context, Ending, Needs, Sites, Verdict, Visitor};
use rustc_hash::FxHashMap;
use trace_decoder::{Cycles, Slot, WaveSegment};

use super::{ChosenTrip, TripChoice, TripLoop, Which};

/// Lengths that agree in this many leading bits count as one, which bounds the memory.
const LENGTH_BITS: u32 = 13;

/// One whole trip.
#[derive(Clone, Debug)]
struct Sighting {
    trace: usize,
    wave: u64,
    slot: Slot,
    number: u32,
    time: Range<Cycles>,
    tries: Range<Cycles>,
}

impl Sighting {
    fn cycles(&self) -> u64 {
        self.time.end.since(self.time.start)
    }

    /// Decides between equal trips in the same way, whatever the order in which they are delivered. A loop's first
    /// trips come last, since they overlap the prologues of other waves.
    fn order(&self) -> (bool, usize, u64, Cycles) {
        (self.number <= 2, self.trace, self.wave, self.time.start)
    }

    fn keep_earlier(&mut self, other: &Sighting) {
        if other.order() < self.order() {
            *self = other.clone();
        }
    }
}

/// The trips of one loop.
#[derive(Debug, Default)]
struct Tally {
    /// Without the time in its inner loops.
    own_cycles: u64,
    /// By rounded length: how many, and the first.
    by_length: FxHashMap<u64, (u64, Sighting)>,
    slowest: Option<Sighting>,
    /// The first with the number that was asked for.
    numbered: Option<Sighting>,
    highest_number: u32,
}

impl Tally {
    fn add(&mut self, trip: &Sighting, count: u64) {
        let cycles = trip.cycles();
        let dropped = (u64::BITS - cycles.leading_zeros()).saturating_sub(LENGTH_BITS);
        let (total, first) = self.by_length.entry(cycles >> dropped << dropped).or_insert_with(|| (0, trip.clone()));
        *total += count;
        first.keep_earlier(trip);
    }

    fn note_extremes(&mut self, trip: &Sighting, which: Which) {
        match &mut self.slowest {
            Some(slowest) if slowest.cycles() > trip.cycles() => {}
            Some(slowest) if slowest.cycles() == trip.cycles() => slowest.keep_earlier(trip),
            slowest => *slowest = Some(trip.clone()),
        }
        if which == Which::Number(trip.number) {
            self.numbered.get_or_insert_with(|| trip.clone()).keep_earlier(trip);
        }
        self.highest_number = self.highest_number.max(trip.number);
    }

    fn merge(&mut self, other: Tally) {
        self.own_cycles += other.own_cycles;
        other.by_length.values().for_each(|(count, first)| self.add(first, *count));
        other.slowest.iter().for_each(|slowest| self.note_extremes(slowest, Which::Slowest));
        // Traces are merged in order.
        self.numbered = self.numbered.take().or(other.numbered);
        self.highest_number = self.highest_number.max(other.highest_number);
    }

    fn trips(&self) -> u64 {
        self.by_length.values().map(|(count, _)| count).sum()
    }

    fn median(&self) -> Option<&Sighting> {
        let (mut below, half) = (0, self.trips().div_ceil(2));
        let sorted: BTreeMap<_, _> = self.by_length.iter().collect();
        sorted.into_values().find_map(|(count, first)| {
            below += count;
            (below >= half).then_some(first)
        })
    }
}

/// The loops of some traces. Copies of one build count as one.
#[derive(Debug, Default)]
pub(super) struct Census(BTreeMap<Anchor, (LoopInCode, Tally)>);

impl Census {
    pub fn merge(&mut self, other: Census) {
        other.0.into_values().for_each(|(found, tally)| self.add(found, tally));
    }

    fn add(&mut self, found: LoopInCode, tally: Tally) {
        let anchor = Anchor { build: found.code.build, address: found.header().address };
        self.0.entry(anchor).or_insert_with(|| (found, Tally::default())).1.merge(tally);
    }

    /// The error says what there is instead.
    pub fn choose(&self, capture: &Capture, choice: TripChoice, verdict: &Verdict) -> Result<ChosenTrip, String> {
        let mut loops: Vec<_> = self.0.values().filter(|(_, tally)| tally.slowest.is_some()).collect();
        loops.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.own_cycles));
        let holds = |found: &LoopInCode, address| {
            found.code.index_of(address).is_some_and(|at| found.code.nest.innermost[at] == Some(found.index))
        };
        let matching = loops.iter().find(|(found, _)| choice.address.is_none_or(|address| holds(found, address)));
        let Some((found, tally)) = matching else {
            let headers: Vec<_> = loops.iter().take(8).map(|(it, _)| format!("{:#x}", it.header().address)).collect();
            return Err(no_loop(choice, &headers, verdict));
        };
        let (Some(median), Some(slowest)) = (tally.median(), &tally.slowest) else { unreachable!("it has a trip") };
        let address = found.header().address;
        let trip = match choice.which {
            Which::Median => median,
            Which::Slowest => slowest,
            Which::Number(number) => tally.numbered.as_ref().ok_or_else(|| {
                let last = tally.highest_number;
                format!("no wave made a whole trip {number} of the loop at {address:#x}; the last is trip {last}")
            })?,
        };
        let trace = &capture.traces()[trip.trace];
        Ok(ChosenTrip {
            r#loop: TripLoop {
                address,
                function: found.code.name.to_string(),
                source: found.code.loop_source(capture.code(found.object), &found.code.nest.loops[found.index]),
                trips: tally.trips(),
                median: median.cycles(),
                max: slowest.cycles(),
            },
            trip: trip.number,
            wave: trip.wave,
            dispatch: capture.dispatches()[trace.dispatch].id,
            engine: trace.engine,
            cu: trip.slot.cu(),
            simd: trip.slot.simd(),
            time: trip.time.start.0,
            cycles: trip.cycles(),
            trace: trip.trace,
            slot: trip.slot,
            tries: trip.tries.clone(),
        })
    }
}

fn no_loop(choice: TripChoice, headers: &[String], verdict: &Verdict) -> String {
    let on = choice.simd.map(|simd| format!(" on SIMD {simd}")).unwrap_or_default();
    match choice.address {
        _ if verdict.instructions == 0 => "no wave's instructions are traced; `sqtt check` says why".into(),
        _ if verdict.stitched == 0 => {
            "no traced instruction has an address, so no loop is known; `sqtt check` says why".into()
        }
        Some(address) if !headers.is_empty() => {
            format!(
                "no loop that ran{on} has an instruction at {address:#x}; the costliest are at {}",
                headers.join(", ")
            )
        }
        _ => format!(
            "no traced wave{on} made a whole trip of a loop; `sqtt timeline --window` shows any stretch of time"
        ),
    }
}

/// A wave that has yet to end.
struct RunningWave {
    states: WaveStates,
    trips: Trips,
    /// Outermost first: each loop with its current trip, whose ends are still open.
    open: Vec<(LoopId, Option<Sighting>)>,
    /// When it last entered or left a loop.
    changed: Cycles,
}

pub(super) struct CensusVisitor {
    choice: TripChoice,
    table: LoopTable,
    tallies: FxHashMap<LoopId, Tally>,
    running: FxHashMap<Slot, RunningWave>,
}

impl CensusVisitor {
    pub fn new(choice: TripChoice) -> Self {
        CensusVisitor {
            choice,
            table: LoopTable::default(),
            tallies: FxHashMap::default(),
            running: FxHashMap::default(),
        }
    }
}

impl Visitor for CensusVisitor {
    type Output = Census;

    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn wave(&mut self, actor: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, cx: &Context<'_>) {
        let (slot, begin) = (segment.wave.slot, segment.wave.begin);
        if self.choice.simd.is_some_and(|simd| simd != slot.simd()) {
            return;
        }
        let start = || RunningWave {
            states: WaveStates::new(begin),
            trips: Trips::default(),
            open: Vec::new(),
            changed: begin,
        };
        let RunningWave { states, trips, open, changed } = self.running.entry(slot).or_insert_with(start);
        // An event comes before an instruction, whose time begins at `time` and which is first tried at `tried`.
        let mut follow = |event: LoopEvent, time: Cycles, tried: Cycles| {
            if let (LoopEvent::Enter(_) | LoopEvent::Leave(_), innermost) = (event, open.last()) {
                let cycles = time.since(std::mem::replace(changed, time));
                innermost.iter().for_each(|(id, _)| self.tallies.entry(*id).or_default().own_cycles += cycles);
            }
            match (event, open.last_mut()) {
                (LoopEvent::Enter(id), _) => open.push((id, None)),
                (LoopEvent::Leave(_), _) => drop(open.pop()),
                (LoopEvent::BeginTrip(_, number), Some((_, trip))) => {
                    let (trace, wave) = (cx.trace().index, actor.number);
                    *trip = Some(Sighting { trace, wave, slot, number, time: time..time, tries: tried..tried });
                }
                (LoopEvent::EndTrip(id, true), Some((_, Some(trip)))) => {
                    (trip.time.end, trip.tries.end) = (time, tried);
                    let tally = self.tallies.entry(id).or_default();
                    tally.add(trip, 1);
                    tally.note_extremes(trip, self.choice.which);
                }
                (LoopEvent::BeginTrip(..) | LoopEvent::EndTrip(..), _) => {}
            }
        };
        states.segment(segment, |row, step| {
            trips.row(row, &mut self.table, sites, cx, |event| follow(event, step.idle_from, row.time));
        });
        if let Some(end) = segment.end {
            trips.finish(|event| follow(event, end.time, end.time));
            self.running.remove(&slot);
        }
    }

    fn finish(self, _: &Ending<'_>, _: &Context<'_>) -> Census {
        let mut census = Census::default();
        self.tallies.into_iter().for_each(|(id, tally)| census.add(self.table.loops()[id.index()].clone(), tally));
        census
    }
}
