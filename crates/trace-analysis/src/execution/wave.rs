//! The work done for each row of a wave.

use trace_decoder::{Category, Cycles, Row, State, States, Wave};

use super::exposure::Exposure;
use super::parts::WaveCycles;
use super::tally::{Link, entry};
use super::trips::{Arrival, Shape, Trips};
use super::{Execution, Id};
use crate::isa::{Class, Effect, Limits};
use crate::pipeline::{Awaited, Barriers, Pending, Stay};

/// What a wave needs to know of an instruction, by [`Id`]. The default stands for unknown code.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Step {
    pub is_known: bool,
    pub class: Class,
    pub effect: Effect,
    pub innermost: Option<u32>,
    pub is_header: bool,
    pub is_top_test: bool,
    /// A gfx9 barrier, which is a row for the arrival and a row for the wait.
    pub takes_two_rows: bool,
    pub branch_target: Option<Id>,
    /// How many instructions just before it may have run without leaving a row, as `s_delay_alu` does.
    pub quiet_before: u32,
    /// It, or one of those, is a loop's header.
    pub meets_header: bool,
    /// A call comes before those.
    pub follows_call: bool,
}

/// What the waves of one trace share.
#[derive(Debug, Default)]
pub(super) struct Tables {
    pub execution: Execution,
    pub steps: Vec<Step>,
    pub shapes: Vec<Shape>,
    pub simds: [Exposure; 4],
    pub barriers: Barriers<Lost>,
    awaited: Vec<Awaited<Id>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lost {
    pub barrier: Id,
    pub cycles: u64,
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
    pub trips: Trips,
    pub cycles: WaveCycles,
}

#[derive(Debug)]
pub(super) struct Follower {
    pub wave: Wave,
    pub kernel: usize,
    pub buffers: Buffers,
    keeps_cycles: bool,
    states: States,
    /// How far `states` has come.
    reached: u64,
    active_since: u64,
    /// How far the SIMD knows the wave.
    pub shown: u64,
    previous: Option<Id>,
    previous_time: Cycles,
    previous_jumped: bool,
    /// The row before ends in a way that [`Follower::follow_path`] must see.
    may_leave_function: bool,
    /// The longest row since the last barrier.
    longest: (u32, Id),
    at_barrier: Option<AtBarrier>,
}

impl Follower {
    pub fn new(wave: Wave, kernel: usize, unknown: Id, keeps_cycles: bool, mut buffers: Buffers) -> Follower {
        buffers.pending.clear();
        buffers.cycles.by_instruction.drain().chain(buffers.cycles.by_loop.drain()).for_each(drop);
        Follower {
            wave,
            kernel,
            buffers,
            keeps_cycles,
            states: States::new(wave.begin),
            reached: wave.begin.0,
            active_since: wave.begin.0,
            shown: wave.begin.0,
            previous: None,
            previous_time: wave.begin,
            previous_jumped: false,
            may_leave_function: false,
            longest: (0, unknown),
            at_barrier: None,
        }
    }

    #[inline]
    pub fn row(&mut self, row: &Row, id: Id, tables: &mut Tables) {
        let (step, is_first) = (&tables.steps[id.index()], self.previous.is_none());
        // A trap or a context switch interrupts the wave, which then goes on where it was.
        if row.category == Category::Context && !step.is_known {
            self.follow_states(row, id, tables);
            return;
        }
        self.charge_previous(row.time, id);
        if self.may_leave_function
            || step.meets_header
            || step.innermost != self.buffers.trips.current
            || !step.is_known
        {
            self.follow_path(id, tables);
        }
        (self.previous, self.previous_jumped) = (Some(id), row.category == Category::Jump);
        let waited = if row.stall != 0 || is_first { self.follow_states(row, id, tables) } else { 0 };

        let step = &tables.steps[id.index()];
        let is_arrival_only = step.takes_two_rows && row.category == Category::Message;
        tables.execution.tallies[id.index()].hits += u64::from(!is_arrival_only);
        match step.effect {
            Effect::Access(access) => self.buffers.pending.issue(access, id, row.issued()),
            Effect::Wait(limits) => self.wait(&limits, row.time, id, waited, tables),
            Effect::Call | Effect::IndirectJump => self.may_leave_function = true,
            Effect::BarrierSignal => return self.arrive(row.time, 0),
            Effect::Barrier if is_arrival_only => return self.arrive(row.time, waited),
            Effect::Barrier | Effect::BarrierWait => return self.leave_barrier(row, id, waited, tables),
            _ => {}
        }
        if row.duration > self.longest.0 {
            self.longest = (row.duration, id);
        }
    }

    /// The time before the first instruction counts for that instruction, so that the cycles add up to the lifetime.
    #[inline]
    fn charge_previous(&mut self, now: Cycles, first: Id) {
        let now = now.max(self.previous_time);
        if self.keeps_cycles {
            self.buffers.cycles.by_instruction.add(self.previous.unwrap_or(first).0, now.since(self.previous_time));
        }
        self.previous_time = now;
    }

    /// Returns the cycles that the row waited.
    #[inline]
    fn follow_states(&mut self, row: &Row, id: Id, tables: &mut Tables) -> u64 {
        let mut waited = 0;
        self.states.extend(std::slice::from_ref(row), |state, cycles| {
            self.reached += cycles;
            match state {
                State::Idle => {
                    tables.execution.kernels[self.kernel].idle += cycles;
                    self.active_since = self.reached;
                }
                State::Executing => {}
                State::Stalled => {
                    tables.execution.tallies[id.index()].stalled += cycles;
                    self.buffers.trips.delays.stalled += cycles;
                }
                State::Waiting => waited = cycles,
            }
        });
        if waited != 0 {
            let simd = &mut tables.simds[usize::from(self.wave.slot.simd())];
            simd.active(self.active_since..self.reached - waited);
            simd.wait(self.reached - waited..self.reached, id);
            self.active_since = self.reached;
            tables.execution.tallies[id.index()].waited += waited;
            *self.buffers.trips.delays.waits_in(tables.steps[id.index()].class) += waited;
        }
        waited
    }

    fn follow_path(&mut self, id: Id, tables: &mut Tables) {
        let (step, time) = (tables.steps[id.index()], self.previous_time);
        let before = self.previous.map(|id| tables.steps[id.index()]).unwrap_or_default();
        let (trips, loops) = (&mut self.buffers.trips, &mut tables.execution.loops);
        self.may_leave_function = false;
        if !step.is_known {
            trips.lose(time, loops);
            self.buffers.pending.clear();
            self.at_barrier = None;
            return;
        }
        match before.effect {
            Effect::Call => trips.call(),
            Effect::IndirectJump if step.follows_call => trips.leave_call(time, loops),
            _ => {}
        }
        if step.takes_two_rows && self.previous == Some(id) {
            return;
        }
        // The wave also passed the quiet instructions between where it went on and this row.
        let next = if self.previous_jumped { before.branch_target } else { self.previous.map(|it| Id(it.0 + 1)) };
        let quiet = Id(id.0 - step.quiet_before)..=id;
        let first = next.filter(|next| quiet.contains(next)).unwrap_or(*quiet.start());
        for (nth, passed) in tables.steps[first.index()..=id.index()].iter().enumerate() {
            let from_top_test = nth == 0 && before.is_top_test;
            let arrival = Arrival { innermost: passed.innermost, at_header: passed.is_header, from_top_test, time };
            trips.arrive(arrival, &tables.shapes, loops);
        }
    }

    /// Shares the wait's cycles evenly among the accesses that may have ended it.
    fn wait(&mut self, limits: &Limits, time: Cycles, id: Id, waited: u64, tables: &mut Tables) {
        self.buffers.pending.wait(limits, &mut tables.awaited);
        let tallies = &mut tables.execution.tallies;
        let suspects = || tables.awaited.iter().filter(|access| access.may_be_last).map(|access| access.instruction);
        if suspects().min() != suspects().max() {
            tallies[id.index()].causes().ambiguous += waited;
        }
        let (mut unshared, mut sharers) = (waited, suspects().count() as u64);
        for access in &tables.awaited {
            let mut cycles = 0;
            if access.may_be_last {
                cycles = unshared / sharers;
                (unshared, sharers) = (unshared - cycles, sharers - 1);
            }
            let link = Link { count: 1, cycles, ahead: time.since(access.issued) };
            entry(&mut tallies[access.instruction.index()].causes().awaited_by, id).merge(link);
        }
    }

    fn arrive(&mut self, arrived: Cycles, lost: u64) {
        self.at_barrier = Some(AtBarrier { arrived, delayed_by: self.longest.1, lost });
    }

    fn leave_barrier(&mut self, row: &Row, barrier: Id, waited: u64, tables: &mut Tables) {
        let here = AtBarrier { arrived: row.time, delayed_by: self.longest.1, lost: 0 };
        let AtBarrier { arrived, delayed_by, lost } = self.at_barrier.take().unwrap_or(here);
        let Wave { slot, launch, .. } = self.wave;
        let (left, lost) = (row.issued(), lost + waited);
        let about = Lost { barrier, cycles: lost, delayed_by };
        tables.barriers.push(Stay { slot, workgroup: launch.workgroup, arrived, left, about });
        self.longest = (0, barrier);
    }

    pub fn has_rows(&self) -> bool {
        self.previous.is_some()
    }

    /// Tells the SIMD all that is known of the wave so far, or up to its `end`.
    pub fn show(&mut self, end: Option<Cycles>, tables: &mut Tables) {
        if !self.has_rows() {
            return;
        }
        let until = end.unwrap_or_default().max(self.previous_time).0.max(self.reached);
        let simd = &mut tables.simds[usize::from(self.wave.slot.simd())];
        simd.active(self.active_since..until);
        simd.resident(self.shown..until);
        (self.active_since, self.shown) = (self.active_since.max(until), until);
    }

    /// Ends the wave where it was last shown.
    pub fn finish(&mut self, tables: &mut Tables) {
        let (end, kernel) = (Cycles(self.shown), &mut tables.execution.kernels[self.kernel]);
        self.charge_previous(end, kernel.unknown);
        self.buffers.trips.finish(self.wave.begin, end, &mut tables.execution.loops, &mut self.buffers.cycles.by_loop);
        kernel.waves += 1;
        kernel.cycles += end.since(self.wave.begin);
    }
}
