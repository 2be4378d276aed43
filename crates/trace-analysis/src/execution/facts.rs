//! What a wave needs to know of each site, in one table.

use trace_decoder::SiteId;

use super::Id;
use crate::isa::{Class, Effect};
use crate::pipeline::{Operation, SimdUnit, UnitCycles};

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
    pub kernel: usize,
    /// The last approach on which its row needed only to be counted: no loop turned, and it is no barrier.
    pub usual_approach: Approach,
    pub id: Id,
    /// Its code is at hand.
    pub is_known: bool,
    pub unit: Option<SimdUnit>,
    pub unit_cycles: UnitCycles,
    pub class: Class,
    pub effect: Effect,
    /// It starts or awaits accesses, or may do so for all that is known.
    pub affects_counters: bool,
    /// A gfx9 barrier, which is a row for the arrival and a row for the wait.
    pub takes_two_rows: bool,
}

impl Facts {
    pub fn new(kernel: usize, id: Id, operation: Operation, is_gfx9: bool) -> Facts {
        let (Operation { class, effect, .. }, unit) = (operation, operation.unit());
        Facts {
            kernel,
            usual_approach: Approach::NONE,
            id,
            is_known: true,
            unit,
            unit_cycles: if unit.is_some() { operation.unit_cycles } else { UnitCycles::fixed(0) },
            class,
            effect,
            affects_counters: matches!(effect, Effect::Access(_) | Effect::Wait(_)),
            takes_two_rows: is_gfx9 && effect == Effect::Barrier,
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
