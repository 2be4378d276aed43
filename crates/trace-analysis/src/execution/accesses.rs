//! Links each wait to the accesses that it was waiting for.

use trace_decoder::{Cycles, SiteId};

use super::Id;
use super::facts::Facts;
use super::tally::{Link, Tally, entry};
use crate::isa::Effect;
use crate::pipeline::{Awaited, Pending};

/// A row that [`Facts::affects_counters`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CounterRow {
    pub issued: Cycles,
    pub tried: Cycles,
    pub site: SiteId,
    pub is_wait: bool,
}

/// Takes a wave's next `rows`. `facts` go by site, and `awaited` is only a buffer.
#[inline(never)]
pub(super) fn replay(
    rows: &[CounterRow],
    facts: &[Facts],
    pending: &mut Pending<Id>,
    awaited: &mut Vec<Awaited<Id>>,
    tallies: &mut [Tally],
) {
    for row in rows {
        let facts = &facts[row.site.index()];
        if let Effect::Access(access) = &facts.effect {
            pending.issue(access, facts.id, row.issued);
        } else if let Effect::Wait(limits) = &facts.effect {
            let waited = if row.is_wait { row.issued.0 - row.tried.0 } else { 0 };
            if let Some(only) = pending.wait_for_one(limits) {
                link(facts.id, row.tried, &only, waited, tallies);
            } else {
                pending.wait(limits, awaited);
                share(facts.id, row.tried, awaited, waited, tallies);
            }
        } else {
            // After code that is missing, what is in flight is not known.
            pending.clear();
        }
    }
}

#[inline(always)]
fn link(wait: Id, tried: Cycles, access: &Awaited<Id>, cycles: u64, tallies: &mut [Tally]) {
    let link = Link { count: 1, cycles, ahead: tried.since(access.issued) };
    entry(&mut tallies[access.instruction.index()].causes().awaited_by, wait).merge(link);
}

/// Shares a wait's cycles evenly among the accesses that may have ended it.
#[inline(never)]
fn share(wait: Id, tried: Cycles, awaited: &[Awaited<Id>], waited: u64, tallies: &mut [Tally]) {
    let suspects = || awaited.iter().filter(|access| access.may_be_last).map(|access| access.instruction);
    let (mut unshared, mut sharers) = (waited, suspects().count() as u64);
    if sharers > 1 && suspects().min() != suspects().max() {
        tallies[wait.index()].causes().ambiguous += waited;
    }
    for access in awaited {
        let mut cycles = 0;
        if access.may_be_last {
            cycles = if sharers == 1 { unshared } else { unshared / sharers };
            (unshared, sharers) = (unshared - cycles, sharers - 1);
        }
        link(wait, tried, access, cycles, tallies);
    }
}
