//! Sums up one wave's visits to loops.

use std::ops::Range;

use marker_resolver::loops::LoopEvent;
use trace_decoder::Cycles;

use super::LoopTally;
use super::parts::SparseSums;
use super::presence::Presence;
use crate::explain::TimeSplit;

/// A wave's dealings with one loop.
#[derive(Clone, Copy, Debug, Default)]
struct LoopVisits {
    first_entry: Option<Cycles>,
    latest_entry: Cycles,
    delays_at_entry: TimeSplit,
    last_exit: Cycles,
    inside: u64,
    /// Above 1 under recursion, where only the outermost visit counts as time inside.
    open: u32,
}

/// Where a wave has come to.
pub(super) struct Moment<'a> {
    pub time: Cycles,
    /// All its time so far, but for the executing.
    pub delays: &'a TimeSplit,
}

#[derive(Debug, Default)]
pub(super) struct Visits {
    /// By the loop's index in the tallies.
    loops: Vec<LoopVisits>,
    visited: Vec<u32>,
    /// When each open trip began, outermost first.
    trips: Vec<Cycles>,
}

impl Visits {
    /// `index` is that of the event's loop, whose sums are `tally`.
    pub fn follow(
        &mut self,
        event: LoopEvent,
        index: u32,
        now: Moment,
        tally: &mut LoopTally,
        presence: &mut Presence,
    ) {
        let Moment { time, delays } = now;
        match event {
            LoopEvent::Enter(_) => {
                self.loops.resize(self.loops.len().max(index as usize + 1), LoopVisits::default());
                let visits = &mut self.loops[index as usize];
                if visits.first_entry.is_none() {
                    visits.first_entry = Some(time);
                    self.visited.push(index);
                }
                if visits.open == 0 {
                    (visits.latest_entry, visits.delays_at_entry) = (time, *delays);
                    presence.enter(index, time);
                }
                visits.open += 1;
                tally.entries += 1;
            }
            LoopEvent::BeginTrip(_, number) => {
                tally.went_round |= number > 1;
                self.trips.push(time);
            }
            LoopEvent::EndTrip(_, is_whole) => {
                if let Some(begin) = self.trips.pop().filter(|_| is_whole) {
                    tally.iterations.add(time.since(begin));
                    tally.iteration_cycles += time.since(begin);
                }
            }
            LoopEvent::Leave(_) => {
                let visits = &mut self.loops[index as usize];
                visits.open -= 1;
                if visits.open == 0 {
                    visits.inside += time.since(visits.latest_entry);
                    visits.last_exit = time;
                    tally.delays.add_delays(delays, &visits.delays_at_entry);
                    presence.leave(index, time);
                }
            }
        }
    }

    /// Adds the time around each loop of a wave that has left them all, and gets ready for the slot's next wave.
    pub fn finish(&mut self, life: Range<Cycles>, tallies: &mut [LoopTally], by_loop: &mut SparseSums) {
        for index in self.visited.drain(..) {
            let (visits, tally) = (std::mem::take(&mut self.loops[index as usize]), &mut tallies[index as usize]);
            let first_entry = visits.first_entry.unwrap_or(life.start);
            tally.waves += 1;
            tally.before += first_entry.since(life.start);
            tally.inside += visits.inside;
            tally.between += visits.last_exit.since(first_entry).saturating_sub(visits.inside);
            tally.after += life.end.since(visits.last_exit);
            by_loop.add(index, visits.inside);
        }
    }
}
