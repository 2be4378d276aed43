//! Accounts for every cycle of each unit of the traced SIMDs.
//!
//! A unit is busy or idle. An idle cycle is charged to what the wave that issues the unit's next operation was doing.
//! If that wave was at a barrier, the cycle goes on to what the last wave to arrive was doing. If it had yet to start,
//! or there is none, the cycle goes to the resident wave in the lowest slot.
//!
//! Waves arrive in segments, out of step with each other, so their rows are held and settled in batches:
//!
//! 1. A [`sweep`] over a SIMD's rows in the order of their issue finds when each operation's unit had fallen idle.
//! 2. A [`walk`] back over each wave charges its rows with the idle time that its later operations ended.
//! 3. What is not the wave's own to answer for goes on to other waves, as [`claims`].

mod claims;
mod order;
mod rows;
mod settler;
mod sweep;
mod track;
mod walk;

use std::ops::Range;

use trace_decoder::{Cycles, Slot};

use crate::pipeline::SimdUnit;
use claims::Claim;
use order::Counts;
pub(super) use settler::{Batch, Blame, Settler};
use sweep::Simd;
pub(super) use track::{Held, Track};
use walk::Walked;

/// A figure for each [`SimdUnit`].
pub(crate) type PerUnit = [u64; SimdUnit::ALL.len()];

pub(super) const SIMDS: usize = 4;
/// Stands for the start of idle time that nothing claims.
const NEVER: u64 = u64::MAX;

/// What one instruction meant to its SIMDs.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Charges {
    /// Cycles for which it kept its unit busy.
    pub busy: u64,
    /// Those of them in which no earlier operation kept any unit busy.
    pub worked: u64,
    /// Cycles of its stalls or waits in which no unit was busy.
    pub exposed: u64,
    /// Each unit's idle cycles while it stalled, waited or executed.
    pub idle: PerUnit,
    /// Each unit's idle cycles in the gap before it.
    pub idle_before: PerUnit,
    /// The part of `idle` that it was charged with as the last wave on the way to a barrier.
    pub via_barrier: PerUnit,
}

impl Charges {
    pub(super) fn merge(&mut self, other: &Charges) {
        self.busy += other.busy;
        self.worked += other.worked;
        self.exposed += other.exposed;
        for unit in 0..self.idle.len() {
            self.idle[unit] += other.idle[unit];
            self.idle_before[unit] += other.idle_before[unit];
            self.via_barrier[unit] += other.via_barrier[unit];
        }
    }
}

/// The SIMDs of the traced compute unit.
#[derive(Debug, Default)]
pub(super) struct Simds {
    simds: [Simd; SIMDS],
    counts: Counts,
    /// By instruction.
    walked: Vec<Walked>,
}

impl Simds {
    pub fn track(&mut self, slot: Slot) -> &mut Track {
        Track::of(&mut self.simds[usize::from(slot.simd())].tracks, slot.wave().into())
    }

    /// For each SIMD that holds over `most` rows: a time that leaves just the last tenth for the waves that still run.
    pub fn overdue(&self, most: usize) -> [Option<u64>; SIMDS] {
        self.simds.each_ref().map(|simd| {
            let latest = simd.tracks.iter().filter_map(|track| Some(track.rows.last()?.issued)).max()?;
            let begin = simd.settled.max(simd.first_issue.unwrap_or(0));
            (simd.unswept() > most).then(|| latest - latest.saturating_sub(begin) / 10)
        })
    }

    /// Settles each SIMD up to its time in `until`, before which none of its waves will issue any more.
    ///
    /// A unit may stay idle for longer than rows can be held. So after a batch of `long_batch` rows or more, a unit
    /// that was idle for its whole second half is taken to have no next operation.
    fn settle(&mut self, until: [u64; SIMDS], long_batch: usize, charges: &mut [Charges]) {
        let batches: [Vec<_>; SIMDS] =
            std::array::from_fn(|index| self.simds[index].tracks.iter().map(|track| track.due(until[index])).collect());
        let mut walked = std::mem::take(&mut self.walked);
        walked.resize(charges.len(), Walked::default());
        let is_long = batches.iter().flatten().map(Range::len).sum::<usize>() >= long_batch;
        for (index, (batch, until)) in batches.into_iter().zip(until).enumerate() {
            let long_idles = self.simds[index].sweep(&batch, &mut self.counts, charges);
            let simd = &mut self.simds[index];
            let (begin, free) = (simd.settled.max(simd.first_issue.unwrap_or(until)), simd.free_from());
            simd.settled = simd.settled.max(until);
            let middle = if until == NEVER { NEVER } else { begin.midpoint(until) };
            let is_stale = |unit: &SimdUnit| (is_long || until == NEVER) && free[*unit as usize] < middle;
            for unit in SimdUnit::ALL.into_iter().filter(is_stale) {
                simd.units.take(unit, Cycles(until), 0);
            }
            let mut stale = SimdUnit::ALL.map(|unit| if is_stale(&unit) { free[unit as usize] } else { NEVER });
            self.walk(index, batch, long_idles, &mut stale, (&mut walked, charges));
            self.charge([index, 0], stale, until, Claim::Resident, charges);
        }
        if until == [NEVER; SIMDS] {
            walked.iter_mut().zip(charges).for_each(|(walked, charges)| walked.move_to(charges));
        }
        self.walked = walked;
        let open = self.simds.iter().filter(|simd| !simd.tracks.is_empty()).flat_map(Simd::free_from).min();
        for simd in &mut self.simds {
            // A barrier's wave may be on another SIMD, but a SIMD that has fallen behind must not hold up the rest.
            let own = simd.free_from().into_iter().min().unwrap_or(0);
            let keep_from = if until.iter().all(|&time| time == until[0]) { open.unwrap_or(own) } else { own };
            simd.tracks.iter_mut().for_each(|track| track.drop_before(keep_from));
        }
    }
}

#[cfg(test)]
mod tests {
    use marker_resolver::time::Step;

    use super::*;
    use crate::execution::Id;

    /// One wave goes `trips` times through a wait of `wait` cycles, a gap of 3 and a VALU operation of 4. Returns the
    /// VALU's idle cycles in the wait and in the gap.
    fn idle_valu(trips: u64, wait: u64) -> [u64; 2] {
        let (mut simds, mut charges) = (Simds::default(), [Charges::default(); 2]);
        let step = |times: [u64; 3], is_wait| {
            let [idle_from, tried, issued] = times.map(Cycles);
            Step { begin: idle_from, idle_from, tried, issued, is_wait }
        };
        let track = simds.track(Slot::default());
        for begin in (0..trips).map(|trip| trip * (wait + 3 + 4)) {
            let over = begin + wait;
            track.push(&step([begin, begin, over], true), Id(0), (None, 0));
            track.push(&step([over, over + 3, over + 3], false), Id(1), (Some(SimdUnit::Valu), 4));
        }
        track.vacate();
        simds.settle([NEVER; SIMDS], 0, &mut charges);
        [charges[0].idle, charges[1].idle_before].map(|idle| idle[SimdUnit::Valu as usize])
    }

    #[test]
    fn idle_time_is_charged_in_full_however_long() {
        for wait in [0, 100, (1 << 30) - 4, (1 << 30) - 3, u32::MAX.into()] {
            assert_eq!(idle_valu(50, wait), [50 * wait, 50 * 3], "{wait}");
        }
    }
}
