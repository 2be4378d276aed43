//! The work done for each row of a wave.

use std::hint::select_unpredictable;
use std::ops::Range;

use marker_resolver::loops::{LoopEvent, LoopTable, Trips};
use marker_resolver::time::{Step, WaveStates};
use marker_resolver::{Context, Sites};
use trace_decoder::{Category, Cycles, Row, SiteId, Wave, WaveEnd, WaveSegment};

use super::parts::WaveCycles;
use super::presence::Presence;
use super::simds::{SIMDS, Simds, Track};
use super::tally::{Link, StandIns, entry};
use super::visits::{Moment, Visits};
use super::{Execution, Id};
use crate::explain::TimeSplit;
use crate::isa::{Effect, Limits};
use crate::pipeline::{Awaited, Barriers, Operation, Pending, SimdUnit, Stay};

/// What a wave needs to know of an instruction, by [`Id`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Facts {
    /// Its code is at hand.
    pub is_known: bool,
    pub operation: Operation,
    pub unit: Option<SimdUnit>,
    /// A gfx9 barrier, which is a row for the arrival and a row for the wait.
    pub takes_two_rows: bool,
}

/// What the waves of one trace share.
#[derive(Debug, Default)]
pub(super) struct Tables {
    pub execution: Execution,
    pub facts: Vec<Facts>,
    /// By [`SiteId::index`]: the kernel that last ran the site, and its instruction. Kernels seldom share code.
    ids: Vec<(u32, Id)>,
    pub loop_table: LoopTable,
    /// By [`LoopId::index`](marker_resolver::loops::LoopId): the kernel that last ran the loop, and its tally.
    loop_tallies: Vec<(usize, u32)>,
    pub simds: Simds,
    pub presence: [Presence; SIMDS],
    pub barriers: Barriers<BarrierVisit>,
    awaited: Vec<Awaited<Id>>,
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
    /// When its last row so far issued, or else when it began.
    pub reached: Cycles,
    stand_ins: StandIns,
    keeps_cycles: bool,
    /// All its time so far, but for the executing.
    delays: TimeSplit,
    previous: Option<Id>,
    /// The longest row since the last barrier.
    longest: (u32, Id),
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
            reached: wave.begin,
            stand_ins,
            keeps_cycles,
            delays: TimeSplit::default(),
            previous: None,
            longest: (0, stand_ins.launch()),
            at_barrier: None,
        }
    }

    /// Takes the wave's next rows. `identify` finds the ID of a site that the kernel has not run before.
    pub fn segment(
        &mut self,
        segment: &WaveSegment<'_>,
        tables: &mut Tables,
        (sites, cx): (&Sites, &Context),
        identify: impl Fn(&mut Tables, SiteId) -> Id,
    ) {
        tables.ids.resize(sites.program().site_count(), (u32::MAX, Id::default()));
        let (mut track, mut states) = (std::mem::take(tables.simds.track(self.wave.slot)), self.states);
        let kernel = self.kernel as u32;
        states.segment(
            segment,
            #[inline(always)]
            |row, step| {
                if tables.ids[row.site.index()].0 != kernel {
                    tables.ids[row.site.index()] = (kernel, identify(tables, row.site));
                }
                self.row(row, step, &mut track, tables, sites, cx);
            },
        );
        (*tables.simds.track(self.wave.slot), self.states) = (track, states);
    }

    /// `track` is the slot's, taken out of `tables`. No call that is not inlined gets `step`, which keeps it in registers.
    #[inline(always)]
    fn row(&mut self, row: &Row, mut step: Step, track: &mut Track, tables: &mut Tables, sites: &Sites, cx: &Context) {
        let mut id = tables.ids[row.site.index()].1;
        if self.previous.is_none() {
            self.launch(step.begin..step.tried, track);
            (step.begin, step.idle_from) = (step.tried, step.tried);
        }
        let Buffers { trips, events, .. } = &mut self.buffers;
        trips.row(row, &mut tables.loop_table, sites, cx, |event| events.push(event));
        if !events.is_empty() {
            self.follow_loops(step.idle_from, tables);
        }
        if !tables.facts[id.index()].is_known {
            id = self.lose_sight(row);
        }
        if self.keeps_cycles {
            self.keep_cycles(&step, id);
        }
        (self.previous, self.reached) = (Some(id), step.issued);

        let (facts, tally) = (&tables.facts[id.index()], &mut tables.execution.tallies[id.index()]);
        track.push(&step, id, facts.unit, facts.operation.cycles(row));
        let (cycles, is_arrival_only) = (step.cycles(), facts.takes_two_rows && row.category == Category::Message);
        tally.hits += u64::from(!is_arrival_only);
        tally.stalled += cycles.stalled;
        self.delays.stalled += cycles.stalled;
        self.delays.idle += cycles.idle;
        if step.is_wait {
            tally.waited += cycles.waiting;
            *self.delays.waits_in(facts.operation.class) += cycles.waiting;
        }
        match facts.operation.effect {
            Effect::None | Effect::End => {}
            Effect::Access(ref access) => self.buffers.pending.issue(access, id, step.issued),
            Effect::Wait(limits) => self.wait(&limits, step.tried, id, cycles.waiting, tables),
            Effect::BarrierSignal => return self.arrive(step.tried, 0),
            Effect::Barrier if is_arrival_only => return self.arrive(step.tried, cycles.waiting),
            Effect::Barrier | Effect::BarrierWait => {
                return self.leave_barrier(step.tried..step.issued, cycles.waiting, id, track.last_row(), tables);
            }
        }
        self.longest = select_unpredictable(row.duration > self.longest.0, (row.duration, id), self.longest);
    }

    /// Takes the time before the first instruction, which is no part of that instruction's.
    #[cold]
    fn launch(&mut self, time: Range<Cycles>, track: &mut Track) {
        let (begin, id) = (time.start, self.stand_ins.launch());
        let step = Step { begin, idle_from: begin, tried: begin, issued: time.end, is_wait: false };
        track.occupy(begin);
        track.push(&step, id, None, 0);
        self.delays.idle += step.held();
        if self.keeps_cycles {
            self.buffers.cycles.by_instruction.add(id.0, step.held());
        }
    }

    #[inline(always)]
    fn keep_cycles(&mut self, step: &Step, id: Id) {
        let cycles = &mut self.buffers.cycles.by_instruction;
        cycles.add(self.previous.unwrap_or(id).0, step.executing());
        cycles.add(id.0, step.idle() + step.held());
    }

    /// Forgets what is under way, and returns the stand-in for a row whose code is missing.
    fn lose_sight(&mut self, row: &Row) -> Id {
        self.buffers.pending.clear();
        self.at_barrier = None;
        self.stand_ins.of_class(Operation::of_category(row.category).class)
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

    /// Shares the wait's cycles evenly among the accesses that may have ended it.
    fn wait(&mut self, limits: &Limits, time: Cycles, id: Id, waited: u64, tables: &mut Tables) {
        self.buffers.pending.wait(limits, &mut tables.awaited);
        let tallies = &mut tables.execution.tallies;
        let suspects = || tables.awaited.iter().filter(|access| access.may_be_last).map(|access| access.instruction);
        let (mut unshared, mut sharers) = (waited, suspects().count() as u64);
        if sharers > 1 && suspects().min() != suspects().max() {
            tallies[id.index()].causes().ambiguous += waited;
        }
        for access in &tables.awaited {
            let mut cycles = 0;
            if access.may_be_last {
                cycles = if sharers == 1 { unshared } else { unshared / sharers };
                (unshared, sharers) = (unshared - cycles, sharers - 1);
            }
            let link = Link { count: 1, cycles, ahead: time.since(access.issued) };
            entry(&mut tallies[access.instruction.index()].causes().awaited_by, id).merge(link);
        }
    }

    fn arrive(&mut self, arrived: Cycles, lost: u64) {
        self.at_barrier = Some(AtBarrier { arrived, delayed_by: self.longest.1, lost });
    }

    fn leave_barrier(&mut self, held: Range<Cycles>, waited: u64, barrier: Id, row: usize, tables: &mut Tables) {
        let here = AtBarrier { arrived: held.start, delayed_by: self.longest.1, lost: 0 };
        let AtBarrier { arrived, delayed_by, lost } = self.at_barrier.take().unwrap_or(here);
        let Wave { slot, launch, .. } = self.wave;
        let about = BarrierVisit { barrier, row, lost: lost + waited, delayed_by };
        tables.barriers.push(Stay { slot, workgroup: launch.workgroup, arrived, left: held.end, about });
        self.longest = (0, barrier);
    }

    pub fn has_rows(&self) -> bool {
        self.previous.is_some()
    }

    /// Ends a wave that has rows.
    pub fn finish(&mut self, end: WaveEnd, tables: &mut Tables) {
        let (step, id) = (self.states.finish(end), self.stand_ins.end());
        let track = tables.simds.track(self.wave.slot);
        track.push(&step, id, None, 0);
        track.vacate();
        if self.keeps_cycles {
            self.keep_cycles(&step, id);
        }
        self.buffers.trips.finish(|event| self.buffers.events.push(event));
        self.follow_loops(step.idle_from, tables);
        self.reached = step.issued;
        self.delays.idle += step.idle();
        self.delays.other_waits += step.held();
        tables.execution.tallies[id.index()].waited += step.held();

        let life = self.wave.begin..self.reached;
        self.buffers.visits.finish(life.clone(), &mut tables.execution.loops, &mut self.buffers.cycles.by_loop);
        let kernel = &mut tables.execution.kernels[self.kernel];
        kernel.waves += 1;
        kernel.cycles += life.end.since(life.start);
        kernel.delays.add_delays(&self.delays, &TimeSplit::default());
    }
}
