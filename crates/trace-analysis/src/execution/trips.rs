//! Follows one wave into, around and out of loops.

use std::ops::Range;

use trace_decoder::Cycles;

use super::LoopTally;
use super::parts::SparseSums;
use super::presence::Presence;
use crate::explain::TimeSplit;

/// Past this many open calls and loops, deeper calls are not followed into their loops.
const MOST_OPEN: usize = 1024;

/// What a wave needs to know of a loop, by the loop's index in the tallies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub parent: Option<u32>,
    pub depth: u32,
}

/// Where a wave's visits to loops are counted.
pub(super) struct Loops<'a> {
    pub tallies: &'a mut [LoopTally],
    pub presence: &'a mut Presence,
    /// The wave's, so far.
    pub delays: &'a TimeSplit,
}

/// An open loop.
#[derive(Clone, Copy, Debug)]
struct Open {
    index: u32,
    /// When this pass began at the header. A wave that is first seen in the middle of a pass has none.
    pass: Option<Cycles>,
}

/// A wave's dealings with one loop.
#[derive(Clone, Copy, Debug, Default)]
struct Visits {
    first_entry: Option<Cycles>,
    latest_entry: Cycles,
    delays_at_entry: TimeSplit,
    last_exit: Cycles,
    inside: u64,
    /// Above 1 under recursion, where only the outermost visit counts as time inside.
    open: u32,
}

/// Where a wave has come to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub innermost: Option<u32>,
    pub at_header: bool,
    /// The instruction before is the top test of the wave's innermost loop.
    pub from_top_test: bool,
    pub time: Cycles,
}

#[derive(Debug, Default)]
pub(super) struct Trips {
    /// Outermost first.
    open: Vec<Open>,
    /// For each open call, how many loops were open before it.
    calls: Vec<usize>,
    calls_past_limit: u64,
    visits: Vec<Visits>,
    visited: Vec<u32>,
    /// The innermost open loop of the current function.
    pub current: Option<u32>,
}

impl Trips {
    fn floor(&self) -> usize {
        self.calls.last().copied().unwrap_or(0)
    }

    pub fn call(&mut self) {
        if self.open.len() + self.calls.len() < MOST_OPEN {
            self.calls.push(self.open.len());
            self.current = None;
        } else {
            self.calls_past_limit += 1;
        }
    }

    pub fn leave_call(&mut self, time: Cycles, loops: &mut Loops) {
        if self.calls_past_limit > 0 {
            self.calls_past_limit -= 1;
        } else {
            self.close_down_to(self.floor(), time, true, loops);
            self.calls.pop();
            self.current = self.open[self.floor()..].last().map(|open| open.index);
        }
    }

    /// To be called at each header, and wherever the innermost loop is not [`Trips::current`].
    pub fn arrive(&mut self, arrival: Arrival, shapes: &[Shape], loops: &mut Loops) {
        if self.calls_past_limit > 0 {
            return;
        }
        let Arrival { innermost, time, .. } = arrival;
        let floor = self.floor();
        let around = || std::iter::successors(innermost, |&index| shapes[index as usize].parent);
        let position = |index: u32| floor + shapes[index as usize].depth as usize;
        let still_open = around().find(|&index| self.open.get(position(index)).is_some_and(|open| open.index == index));
        let kept = still_open.map_or(floor, |index| position(index) + 1);

        if arrival.from_top_test && kept < self.open.len() {
            self.close_down_to(self.open.len() - 1, time, false, loops);
        }
        self.close_down_to(kept, time, true, loops);
        for index in around().take_while(|&index| Some(index) != still_open) {
            self.enter(index, time, loops);
        }
        self.open[kept..].reverse();
        if let (true, Some(open)) = (arrival.at_header, self.open.last_mut()) {
            let tally = &mut loops.tallies[open.index as usize];
            tally.back_edges += u64::from(still_open == innermost);
            count_pass(open.pass.replace(time), time, tally);
        }
        self.current = innermost;
    }

    fn enter(&mut self, index: u32, time: Cycles, loops: &mut Loops) {
        self.visits.resize(loops.tallies.len(), Visits::default());
        let visits = &mut self.visits[index as usize];
        if visits.first_entry.is_none() {
            visits.first_entry = Some(time);
            self.visited.push(index);
        }
        if visits.open == 0 {
            (visits.latest_entry, visits.delays_at_entry) = (time, *loops.delays);
            loops.presence.enter(index, time);
        }
        visits.open += 1;
        loops.tallies[index as usize].entries += 1;
        self.open.push(Open { index, pass: None });
    }

    fn close_down_to(&mut self, kept: usize, time: Cycles, is_iteration: bool, loops: &mut Loops) {
        for open in self.open.drain(kept..) {
            count_pass(open.pass.filter(|_| is_iteration), time, &mut loops.tallies[open.index as usize]);
            let visits = &mut self.visits[open.index as usize];
            visits.open -= 1;
            if visits.open == 0 {
                visits.inside += time.since(visits.latest_entry);
                visits.last_exit = time;
                loops.presence.leave(open.index, time);
                loops.tallies[open.index as usize].delays.add_delays(loops.delays, &visits.delays_at_entry);
            }
        }
    }

    /// Closes everything where the trace loses sight of the wave. The broken passes are no iterations.
    pub fn lose(&mut self, time: Cycles, loops: &mut Loops) {
        self.close_down_to(0, time, false, loops);
        self.calls.clear();
        (self.calls_past_limit, self.current) = (0, None);
    }

    /// Adds the wave's time around each loop to the tallies, and gets ready for the slot's next wave.
    pub fn finish(&mut self, life: Range<Cycles>, loops: &mut Loops, by_loop: &mut SparseSums) {
        let Range { start: begin, end } = life;
        self.lose(end, loops);
        for index in self.visited.drain(..) {
            let (visits, tally) =
                (std::mem::take(&mut self.visits[index as usize]), &mut loops.tallies[index as usize]);
            let first_entry = visits.first_entry.unwrap_or(begin);
            tally.waves += 1;
            tally.before += first_entry.since(begin);
            tally.inside += visits.inside;
            tally.between += visits.last_exit.since(first_entry).saturating_sub(visits.inside);
            tally.after += end.since(visits.last_exit);
            by_loop.add(index, visits.inside);
        }
    }
}

fn count_pass(begin: Option<Cycles>, end: Cycles, tally: &mut LoopTally) {
    if let Some(begin) = begin {
        tally.iterations.add(end.since(begin));
        tally.iteration_cycles += end.since(begin);
    }
}
