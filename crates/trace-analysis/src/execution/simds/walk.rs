//! Walks back over a slot's newly swept rows, and charges each with the idle time that later operations ended.
//!
//! The walk carries how far back each unit's idle time still reaches. That fits 32 bits, so all units are one vector,
//! and no branch depends on the timing.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i32x8, u32x8};

use super::claims::Claim;
use super::track::{Held, Role};
use super::{Charges, NEVER, PerUnit, Simds};
use crate::pipeline::{SimdUnit, SimdUnits};

/// Idle time of this many cycles or more is not walked, but claimed by itself.
pub(super) const LONG_IDLE: u64 = 1 << 30;

/// Idle time of [`LONG_IDLE`] or more, which an operation in `slot` ended.
#[derive(Debug)]
pub(super) struct LongIdle {
    pub slot: usize,
    pub unit: SimdUnit,
    pub time: Range<u64>,
}

/// Cycles by unit, padded to the width of a vector.
type Lanes = [u32; 8];

/// By [`SimdUnits::index`]: all ones in that unit's lane.
static UNIT_LANES: [Lanes; SimdUnit::ALL.len() + 1] = {
    let (mut masks, mut unit) = ([[0; _]; _], 0);
    while unit < SimdUnit::ALL.len() {
        masks[unit][unit] = u32::MAX;
        unit += 1;
    }
    masks
};

/// What walks have charged to one instruction, in one cache line. Between two rows, each sum is below 2^31.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(super) struct Walked {
    idle: Lanes,
    idle_before: Lanes,
}

impl Walked {
    #[cold]
    pub fn move_to(&mut self, charges: &mut Charges) {
        let Walked { idle, idle_before } = std::mem::take(self);
        for (sums, lanes) in [(&mut charges.idle, idle), (&mut charges.idle_before, idle_before)] {
            sums.iter_mut().zip(lanes).for_each(|(sum, cycles)| *sum += u64::from(cycles));
        }
    }
}

/// Where a walk stands.
#[derive(Clone, Copy)]
struct Cursor<S: Simd> {
    time: u64,
    /// For how long before `time` each unit was idle.
    reach: u32x8<S>,
}

impl<S: Simd> Cursor<S> {
    /// Goes back by `cycles`, and returns for how many of them each unit was idle.
    #[inline(always)]
    fn take(&mut self, cycles: u32) -> u32x8<S> {
        let idle = self.reach.min(cycles);
        self.reach -= idle;
        idle
    }

    /// Moves to the beginning of `row`. Returns the idle cycles in the row's own time, and in the gap before it.
    #[inline(always)]
    fn pass(&mut self, simd: S, row: &Held) -> [u32x8<S>; 2] {
        let executing = self.take((self.time - row.issued).min(LONG_IDLE) as u32);
        // A row's own operation claims its stall, but not its execution.
        self.reach |= u32x8::simd_from(simd, UNIT_LANES[SimdUnits::index(row.unit)]) & row.unit_idle;
        self.time = row.begin();
        [executing + self.take(row.held), self.take(row.gap)]
    }

    #[inline(always)]
    fn idle_from(&self) -> PerUnit {
        let reach: Lanes = self.reach.into();
        std::array::from_fn(|unit| self.time.saturating_sub(reach[unit].into()))
    }
}

impl Simds {
    /// Charges the idle time that the rows of a SIMD's `batch` ended.
    ///
    /// `stale` says since when the units without a next operation are idle. That time goes to the lowest slot, so its
    /// walk takes along what it can, and leaves in `stale` where the rest begins.
    pub(super) fn walk(
        &self,
        simd: usize,
        batch: Vec<Range<usize>>,
        long_idles: Vec<LongIdle>,
        stale: &mut PerUnit,
        (walked, charges): (&mut [Walked], &mut [Charges]),
    ) {
        for (slot, due) in batch.into_iter().enumerate() {
            let rows = &self.simds[simd].tracks[slot].rows[due];
            let (Some(last), mut reach) = (rows.last(), Lanes::default()) else { continue };
            for (from, reach) in stale.iter_mut().zip(&mut reach).filter(|_| slot == 0) {
                if let Some(idle @ ..LONG_IDLE) = last.issued.checked_sub(*from) {
                    (*from, *reach) = (last.issued, idle as u32);
                }
            }
            dispatch!(Level::new(), vectors => {
                let cursor = Cursor { time: last.issued, reach: u32x8::simd_from(vectors, reach) };
                self.walk_slot(vectors, [simd, slot], (rows, cursor), walked, charges);
            });
        }
        for LongIdle { slot, unit, time } in long_idles {
            let from = SimdUnit::ALL.map(|other| if other == unit { time.start } else { NEVER });
            self.charge([simd, slot], from, time.end, Claim::NextIssue, charges);
        }
    }

    #[inline(always)]
    fn walk_slot<S: Simd>(
        &self,
        vectors: S,
        at: [usize; 2],
        (rows, mut cursor): (&[Held], Cursor<S>),
        walked: &mut [Walked],
        charges: &mut [Charges],
    ) {
        let none = u32x8::splat(vectors, 0);
        for row in rows.iter().rev() {
            let later = cursor;
            let [mut idle, idle_before] = cursor.pass(vectors, row);
            if row.is_linked() {
                self.pass_on(at, row, later.idle_from(), later.time, charges);
                if row.role() == Role::Vacancy {
                    cursor.reach = none;
                }
                idle = none;
            }
            let sums = &mut walked[row.id.index()];
            let idle = idle + u32x8::simd_from(vectors, sums.idle);
            let idle_before = idle_before + u32x8::simd_from(vectors, sums.idle_before);
            *sums = Walked { idle: idle.into(), idle_before: idle_before.into() };
            if (idle | idle_before).bitcast::<i32x8<S>>().simd_lt(0).any_true() {
                sums.move_to(&mut charges[row.id.index()]);
            }
        }
        self.charge(at, cursor.idle_from(), cursor.time, Claim::NextIssue, charges);
    }

    /// Charges the time of a linked row, up to `end`, to whoever answers for it.
    #[cold]
    #[inline(never)]
    fn pass_on(&self, [simd, slot]: [usize; 2], row: &Held, from: PerUnit, end: u64, charges: &mut [Charges]) {
        match row.role() {
            Role::Vacancy => self.charge([simd, 0], from, end, Claim::Resident, charges),
            _ => self.charge_row([simd, slot], row, &from, end, Claim::NextIssue, charges),
        }
    }
}
