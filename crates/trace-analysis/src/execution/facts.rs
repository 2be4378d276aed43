//! What a wave needs to know of each site, in one table.

use trace_decoder::{Row, SiteId};

use super::{Id, Tally};
use crate::isa::{Class, Effect};
use crate::pipeline::{Operation, SimdUnit, UnitCycles};

const NO_KERNEL: u32 = u32::MAX;

/// A kernel, and the site that one of its waves comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Approach(u64);

impl Approach {
    const NONE: Approach = Approach(u64::MAX);

    #[inline(always)]
    pub fn new(kernel: usize, from: SiteId) -> Approach {
        Approach((kernel as u64) << u32::BITS | from.index() as u64)
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Facts {
    /// The kernel whose instruction `id` is. Kernels seldom share code.
    kernel: u32,
    /// The last approach on which its row needed only to be counted: no loop turned, and it is no barrier.
    pub usual_approach: Approach,
    pub id: Id,
    /// Its code is at hand.
    pub is_known: bool,
    unit: Option<SimdUnit>,
    unit_cycles: UnitCycles,
    pub class: Class,
    pub effect: Effect,
    /// It starts or awaits accesses, or may do so for all that is known.
    pub affects_counters: bool,
    /// A gfx9 barrier, which is a row for the arrival and a row for the wait.
    pub takes_two_rows: bool,
    /// What its rows have yet to add to the [`Tally`] of `id`. Here, they share its cache line.
    pub hits: u64,
    pub stalled: u64,
    pub waited: u64,
}

const _: () = assert!(size_of::<Facts>() == 64);

impl Facts {
    pub fn new(kernel: usize, id: Id, operation: Operation, is_gfx9: bool) -> Facts {
        let (Operation { class, effect, .. }, unit) = (operation, operation.unit());
        Facts {
            kernel: kernel as u32,
            usual_approach: Approach::NONE,
            id,
            is_known: true,
            unit,
            unit_cycles: if unit.is_some() { operation.unit_cycles } else { UnitCycles::fixed(0) },
            class,
            effect,
            affects_counters: matches!(effect, Effect::Access(_) | Effect::Wait(_)),
            takes_two_rows: is_gfx9 && effect == Effect::Barrier,
            hits: 0,
            stalled: 0,
            waited: 0,
        }
    }

    /// Of a site that no kernel has run.
    pub fn unvisited() -> Facts {
        Facts::unknown(NO_KERNEL as usize)
    }

    #[inline]
    pub fn is_of(&self, kernel: usize) -> bool {
        self.kernel == kernel as u32
    }

    /// The unit that `row` held, and for how long.
    #[inline(always)]
    pub fn unit_of(&self, row: &Row) -> (Option<SimdUnit>, u32) {
        (self.unit, self.unit_cycles.of(row))
    }

    /// Adds its sums to its tally.
    #[inline]
    pub fn hand_in(self, tallies: &mut [Tally]) {
        if let Some(tally) = tallies.get_mut(self.id.index()) {
            tally.hits += self.hits;
            tally.stalled += self.stalled;
            tally.waited += self.waited;
        }
    }

    /// Of a site whose code is missing.
    pub fn unknown(kernel: usize) -> Facts {
        Facts { is_known: false, ..Facts::new(kernel, Id::default(), Operation::default(), false) }
    }

    /// Of a row at such a site, of which only the kind of `operation` is known.
    pub fn stand_in(kernel: usize, id: Id, operation: Operation) -> Facts {
        Facts { is_known: false, affects_counters: true, ..Facts::new(kernel, id, operation, false) }
    }
}
