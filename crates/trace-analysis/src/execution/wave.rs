//! The work done for each row of a wave.

use std::ops::Range;

use marker_resolver::loops::{LoopEvent, LoopTable, Trips};
use marker_resolver::time::{Step, WaveStates, is_instruction, split_end};
use marker_resolver::{Context, Sites};
use trace_decoder::{Category, Cycles, List, Row, SiteId, Wave, WaveEnd, WaveSegment, prefetch_for_writing};

use super::accesses::{self, CounterRow};
use super::facts::{Approach, Facts};
use super::parts::WaveCycles;
use super::presence::Presence;
use super::simds::{Held, SIMDS, Settler, Track};
use super::tally::StandIns;
use super::visits::{Moment, Visits};
use super::{Execution, Id};
use crate::explain::TimeSplit;
use crate::isa::Effect;
use crate::pipeline::{Awaited, Barriers, Operation, Pending, Stay};

/// A track's memory is seldom in the cache, so it is asked for this far ahead.
const ROWS_AHEAD: usize = 64;

/// What the waves of one trace share.
#[derive(Debug, Default)]
pub(super) struct Tables {
    pub execution: Execution,
    /// By [`SiteId::index`], for the kernel that last ran the site.
    facts: Vec<Facts>,
    /// By category: what stands in for the second and later of several rows without a site.
    siteless: Vec<Facts>,
    pub loop_table: LoopTable,
    /// By [`LoopId::index`](marker_resolver::loops::LoopId): the kernel that last ran the loop, and its tally.
    loop_tallies: Vec<(usize, u32)>,
    pub settler: Settler,
    pub presence: [Presence; SIMDS],
    pub barriers: Barriers<BarrierVisit>,
    /// Those of the current segment, which are replayed at its end.
    counter_rows: List<CounterRow>,
    awaited: Vec<Awaited<Id>>,
}

impl Tables {
    /// The sums, once every wave has ended.
    pub fn take_execution(&mut self) -> Execution {
        self.facts
            .drain(..)
            .chain(self.siteless.drain(..))
            .for_each(|facts| facts.hand_in(&mut self.execution.tallies));
        std::mem::take(&mut self.execution)
    }
}

/// What is kept of a wave's stay at a barrier until its meeting is known.
#[derive(Clone, Copy, Debug)]
pub(super) struct BarrierVisit {
    pub barrier: Id,
    /// The number of its row in the slot's [`Track`].
    pub row: usize,
    pub lost: u64,
    /// The instruction that held the wave longest since the barrier before.
    pub delayed_by: Id,
}

/// A wave between its arrival at a barrier and its release.
#[derive(Clone, Copy, Debug)]
struct AtBarrier {
    arrived: Cycles,
    delayed_by: Id,
    lost: u64,
}

/// A wave's longest row since its last barrier.
#[derive(Clone, Copy, Debug)]
struct Longest {
    cycles: u32,
    id: Id,
}

impl Longest {
    #[inline(always)]
    fn note(&mut self, row: &Row, id: Id) {
        if row.duration > self.cycles {
            *self = Longest { cycles: row.duration, id };
        }
    }
}

/// The buffers of a slot, which its waves use in turn.
#[derive(Debug, Default)]
pub(super) struct Buffers {
    pending: Pending<Id>,
    trips: Trips,
    /// What `trips` has just reported.
    events: Vec<LoopEvent>,
    visits: Visits,
    pub cycles: WaveCycles,
}

#[derive(Debug)]
pub(super) struct Follower {
    pub wave: Wave,
    pub kernel: usize,
    pub buffers: Buffers,
    states: WaveStates,
    stand_ins: StandIns,
    keeps_cycles: bool,
    /// All its time so far, but for the executing.
    delays: TimeSplit,
    has_rows: bool,
    last_site: SiteId,
    /// The last instruction and its issue, if it keeps cycles.
    previous: (Id, Cycles),
    longest: Longest,
    at_barrier: Option<AtBarrier>,
}

impl Follower {
    pub fn new(wave: Wave, kernel: usize, stand_ins: StandIns, keeps_cycles: bool, mut buffers: Buffers) -> Follower {
        buffers.pending.clear();
        buffers.cycles.by_instruction.drain().chain(buffers.cycles.by_loop.drain()).for_each(drop);
        Follower {
            wave,
            kernel,
            buffers,
            states: WaveStates::new(wave.begin),
            stand_ins,
            keeps_cycles,
            delays: TimeSplit::default(),
            has_rows: false,
            last_site: SiteId::UNKNOWN,
            previous: (stand_ins.launch(), wave.begin),
            longest: Longest { cycles: 0, id: stand_ins.launch() },
            at_barrier: None,
        }
    }

    /// Takes the wave's next rows. `identify` describes a site that the kernel has not run before.
    pub fn segment(
        &mut self,
        segment: &WaveSegment<'_>,
        tables: &mut Tables,
        (sites, cx): (&Sites, &Context),
        identify: impl Fn(&mut Execution, SiteId) -> Facts,
    ) {
        tables.facts.resize(sites.program().site_count(), Facts::unvisited());
        let ((mut rows, ending), limit) = (split_end(segment), segment.end.map_or(Cycles(u64::MAX), |end| end.time));
        let mut track = std::mem::take(tables.settler.track(self.wave.slot));
        let first = track.next_row();
        tables.counter_rows.spare(segment.rows.len());
        while let [row, later @ ..] = self.usual_rows::<true>(rows, limit, &mut track, tables) {
            rows = later;
            if is_instruction(row) {
                let step = self.states.step(row, limit);
                self.any_row(row, step, &mut track, tables, (sites, cx), &identify);
                if row.site == SiteId::UNKNOWN {
                    self.know_category(row.category, tables);
                    rows = self.usual_rows::<false>(rows, limit, &mut track, tables);
                }
            }
        }
        if let Some(row) = ending {
            let step = self.states.ending_step(row, limit);
            self.any_row(row, step, &mut track, tables, (sites, cx), &identify);
        }
        if self.keeps_cycles {
            self.keep_cycles(&track, first);
        }
        *tables.settler.track(self.wave.slot) = track;
        let Tables { counter_rows, facts, awaited, execution, .. } = tables;
        accesses::replay(counter_rows, facts, &mut self.buffers.pending, awaited, &mut execution.tallies);
        counter_rows.clear();
    }

    /// Takes rows for as long as they come on their [`Facts::usual_approach`], and returns the others. Its loop makes no
    /// call, so that its state stays in registers. Rows without sites must follow another such row.
    #[inline(never)]
    fn usual_rows<'r, const HAS_SITES: bool>(
        &mut self,
        rows: &'r [Row],
        limit: Cycles,
        track: &mut Track,
        tables: &mut Tables,
    ) -> &'r [Row] {
        let (mut states, mut delays, mut from, mut taken) = (self.states, self.delays, self.last_site, 0);
        let table = if HAS_SITES { &mut tables.facts[..] } else { &mut tables.siteless[..] };
        for (row, place) in rows.iter().zip(track.rows.spare(rows.len())) {
            let index = if HAS_SITES { row.site.index() } else { row.category as usize };
            let Some(facts) = table.get_mut(index).filter(|_| HAS_SITES || row.site == SiteId::UNKNOWN) else { break };
            if facts.usual_approach != Approach::new(self.kernel, from) || row.issued() > limit {
                break;
            }
            let step = states.step(row, Cycles(u64::MAX));
            prefetch_for_writing(std::ptr::from_ref(place).wrapping_add(ROWS_AHEAD));
            *place = Held::new(&step, facts.id, facts.unit_of(row));
            count(row, &step, facts, &mut delays, &mut tables.counter_rows);
            self.longest.note(row, facts.id);
            (taken, from) = (taken + 1, row.site);
        }
        track.rows.commit(taken);
        if let Some(last) = rows[..taken].last() {
            self.buffers.trips.skip_to(last, &tables.loop_table);
            (self.states, self.delays, self.last_site) = (states, delays, from);
        }
        &rows[taken..]
    }

    /// Lets later rows without a site, and of this `category`, be usual.
    fn know_category(&self, category: Category, tables: &mut Tables) {
        let Tables { siteless, execution, .. } = tables;
        siteless.resize(siteless.len().max(category as usize + 1), Facts::unvisited());
        if !siteless[category as usize].is_of(self.kernel) {
            let mut facts = self.stand_in(category);
            // The first of them has ended all that was in flight.
            (facts.usual_approach, facts.affects_counters) = (Approach::new(self.kernel, SiteId::UNKNOWN), false);
            std::mem::replace(&mut siteless[category as usize], facts).hand_in(&mut execution.tallies);
        }
    }

    fn stand_in(&self, category: Category) -> Facts {
        let operation = Operation::of_category(category);
        Facts::stand_in(self.kernel, self.stand_ins.of_class(operation.class), operation)
    }

    /// Also takes a wave's first row, a site's first, a barrier, the first without code, and one at a turn of a loop.
    #[inline(always)]
    fn any_row(
        &mut self,
        row: &Row,
        mut step: Step,
        track: &mut Track,
        tables: &mut Tables,
        (sites, cx): (&Sites, &Context),
        identify: impl Fn(&mut Execution, SiteId) -> Facts,
    ) {
        if !self.has_rows {
            self.launch(step.begin..step.tried, track);
            (step.begin, step.idle_from) = (step.tried, step.tried);
        }
        let Buffers { trips, events, .. } = &mut self.buffers;
        let went_straight = trips.row(row, &mut tables.loop_table, sites, cx, |event| events.push(event));
        let from = std::mem::replace(&mut self.last_site, row.site);
        if !tables.facts[row.site.index()].is_of(self.kernel) {
            let facts = identify(&mut tables.execution, row.site);
            std::mem::replace(&mut tables.facts[row.site.index()], facts).hand_in(&mut tables.execution.tallies);
        }
        if !events.is_empty() {
            self.follow_loops(step.idle_from, tables);
        }
        let (mut facts, mut stand_in) = (&mut tables.facts[row.site.index()], None);
        if !facts.is_known {
            facts = stand_in.insert(self.stand_in(row.category));
            self.at_barrier = None;
        }
        track.push(&step, facts.id, facts.unit_of(row));
        count(row, &step, facts, &mut self.delays, &mut tables.counter_rows);
        let (id, waited) = (facts.id, step.cycles().waiting);
        match facts.effect {
            Effect::BarrierSignal => self.arrive(step.tried, 0),
            Effect::Barrier if facts.takes_two_rows && row.category == Category::Message => {
                facts.hits -= 1;
                self.arrive(step.tried, waited);
            }
            Effect::Barrier | Effect::BarrierWait => {
                self.leave_barrier(step.tried..step.issued, waited, id, track.last_row(), tables);
            }
            _ => {
                self.longest.note(row, id);
                // A wave's first row comes from no site, as does one after code that is missing.
                if went_straight && from != SiteId::UNKNOWN {
                    facts.usual_approach = Approach::new(self.kernel, from);
                }
            }
        }
        if let Some(stand_in) = stand_in {
            stand_in.hand_in(&mut tables.execution.tallies);
        }
    }

    /// Takes the time before the first instruction, which is no part of that instruction's.
    #[cold]
    fn launch(&mut self, time: Range<Cycles>, track: &mut Track) {
        let (begin, id) = (time.start, self.stand_ins.launch());
        let step = Step { begin, idle_from: begin, tried: begin, issued: time.end, is_wait: false };
        self.has_rows = true;
        track.occupy(begin);
        track.push(&step, id, (None, 0));
        self.delays.idle += step.held();
    }

    /// Gives each instruction its time, from row number `first` of the slot's `track` on.
    fn keep_cycles(&mut self, track: &Track, first: usize) {
        let cycles = &mut self.buffers.cycles.by_instruction;
        for (id, time) in track.times_from(first) {
            let (previous, issued) = std::mem::replace(&mut self.previous, (id, time.end));
            cycles.add(previous.0, time.start.since(issued));
            cycles.add(id.0, time.end.since(time.start));
        }
    }

    fn follow_loops(&mut self, time: Cycles, tables: &mut Tables) {
        for event in self.buffers.events.drain(..) {
            let (LoopEvent::Enter(id) | LoopEvent::BeginTrip(id, _) | LoopEvent::EndTrip(id, _) | LoopEvent::Leave(id)) =
                event;
            tables.loop_tallies.resize(tables.loop_table.loops().len(), (usize::MAX, 0));
            let (kernel, index) = &mut tables.loop_tallies[id.index()];
            if *kernel != self.kernel {
                let found = &tables.loop_table.loops()[id.index()];
                let Some(function) = tables.execution.entered(self.kernel, found.code.build) else { continue };
                (*kernel, *index) = (self.kernel, (function.loops().start + found.index) as u32);
            }
            let (tally, now) = (&mut tables.execution.loops[*index as usize], Moment { time, delays: &self.delays });
            let presence = &mut tables.presence[usize::from(self.wave.slot.simd())];
            self.buffers.visits.follow(event, *index, now, tally, presence);
        }
    }

    fn arrive(&mut self, arrived: Cycles, lost: u64) {
        self.at_barrier = Some(AtBarrier { arrived, delayed_by: self.longest.id, lost });
    }

    fn leave_barrier(&mut self, held: Range<Cycles>, waited: u64, barrier: Id, row: usize, tables: &mut Tables) {
        let here = AtBarrier { arrived: held.start, delayed_by: self.longest.id, lost: 0 };
        let AtBarrier { arrived, delayed_by, lost } = self.at_barrier.take().unwrap_or(here);
        let Wave { slot, launch, .. } = self.wave;
        let about = BarrierVisit { barrier, row, lost: lost + waited, delayed_by };
        tables.barriers.push(Stay { slot, workgroup: launch.workgroup, arrived, left: held.end, about });
        self.longest = Longest { cycles: 0, id: barrier };
    }

    pub fn has_rows(&self) -> bool {
        self.has_rows
    }

    /// When its last row so far issued, or else when it began.
    pub fn reached(&self) -> Cycles {
        self.states.reached()
    }

    /// Ends a wave that has rows, and returns its life.
    pub fn finish(&mut self, end: WaveEnd, tables: &mut Tables) -> Range<Cycles> {
        let (step, id) = (self.states.finish(end), self.stand_ins.end());
        let track = tables.settler.track(self.wave.slot);
        track.push(&step, id, (None, 0));
        if self.keeps_cycles {
            self.keep_cycles(track, track.last_row());
        }
        track.vacate();
        self.buffers.trips.finish(|event| self.buffers.events.push(event));
        self.follow_loops(step.idle_from, tables);
        self.delays.idle += step.idle();
        self.delays.other_waits += step.held();
        tables.execution.tallies[id.index()].waited += step.held();

        let life = self.wave.begin..step.issued;
        self.buffers.visits.finish(life.clone(), &mut tables.execution.loops, &mut self.buffers.cycles.by_loop);
        let kernel = &mut tables.execution.kernels[self.kernel];
        kernel.waves += 1;
        kernel.cycles += life.end.since(life.start);
        kernel.delays.add_delays(&self.delays, &TimeSplit::default());
        life
    }
}

/// Does what every row needs. There must be room for it in `counter_rows`.
#[inline(always)]
fn count(row: &Row, step: &Step, facts: &mut Facts, delays: &mut TimeSplit, counter_rows: &mut List<CounterRow>) {
    facts.hits += 1;
    delays.idle += step.idle();
    if step.is_wait {
        facts.waited += step.held();
        *delays.waits_in(facts.class) += step.held();
    } else {
        facts.stalled += step.held();
        delays.stalled += step.held();
    }
    if facts.affects_counters {
        let Step { tried, issued, is_wait, .. } = *step;
        counter_rows.push_in_room(CounterRow { issued, tried, site: row.site, is_wait });
    }
}
