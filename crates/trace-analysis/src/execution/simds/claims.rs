//! Charges any stretch of idle time to a slot's rows, and passes it on at barriers and vacancies.

use std::ops::Range;

use super::track::{Held, Role};
use super::{Charges, NEVER, PerUnit, Simds};
use crate::execution::Id;

/// The last wave at a barrier may have come from another one. Waves leave a barrier a few cycles apart, so that trail
/// can run in a circle, and is followed only this far.
const MOST_BARRIERS: u8 = 4;

/// Why a slot's rows are charged.
#[derive(Clone, Copy, Debug)]
pub(super) enum Claim {
    /// Its wave issues the next operation.
    NextIssue,
    /// No wave that issues one is resident, and the lower slots are vacant.
    Resident,
    /// Its wave came last to this barrier, which is so many barriers from the wave that issues next.
    Last(Id, u8),
}

/// Adds to each unit's sum the part of `span` from that unit's time in `from` on.
#[inline(always)]
fn add_overlap(sums: &mut PerUnit, from: &PerUnit, span: Range<u64>) {
    for (sum, &from) in sums.iter_mut().zip(from) {
        // Most rows are charged for a unit that their kernel never uses, and for no other.
        if from < span.end {
            *sum += span.end.saturating_sub(span.start.max(from));
        }
    }
}

impl Simds {
    /// Charges each unit's time from its `from` up to `to` to what a slot's waves were doing.
    pub(super) fn charge(
        &self,
        [simd, slot]: [usize; 2],
        from: PerUnit,
        to: u64,
        claim: Claim,
        charges: &mut [Charges],
    ) {
        let (earliest, mut end) = (from.into_iter().min().unwrap_or(NEVER), to);
        let Some(track) = self.simds[simd].tracks.get(slot).filter(|_| earliest < to) else { return };
        for row in track.rows[..track.rows_before(to)].iter().rev() {
            if end <= earliest {
                return;
            }
            if let (Role::Vacancy, Claim::NextIssue) = (row.role(), claim) {
                break;
            }
            if row.is_linked() || matches!(claim, Claim::Last(..)) {
                self.charge_row([simd, slot], row, &from, end, claim, charges);
            } else {
                add_overlap(&mut charges[row.id.index()].idle, &from, row.tried()..end);
            }
            add_overlap(&mut charges[row.id.index()].idle_before, &from, row.begin()..row.tried().min(end));
            end = row.begin();
        }
        self.charge_vacancy([simd, slot], &from, 0..end, claim, charges);
    }

    /// Charges a row's time up to `end`, without the gap before it.
    #[inline]
    pub(super) fn charge_row(
        &self,
        at: [usize; 2],
        row: &Held,
        from: &PerUnit,
        end: u64,
        claim: Claim,
        charges: &mut [Charges],
    ) {
        let mut span = row.tried()..end;
        match (row.role(), claim) {
            (Role::Vacancy, _) => return self.charge_vacancy(at, from, span, claim, charges),
            (_, Claim::Last(_, MOST_BARRIERS)) | (Role::Uses(_) | Role::UsesNone, _) => {}
            (Role::WaitsFor(last), _) => {
                let passed = if let Claim::Last(_, passed) = claim { passed } else { 0 };
                let (from, left) = (from.map(|from| from.max(span.start)), row.issued.min(end));
                self.charge(last, from, left, Claim::Last(row.id, passed + 1), charges);
                span.start = row.issued;
            }
        }
        let Claim::Last(barrier, _) = claim else { return add_overlap(&mut charges[row.id.index()].idle, from, span) };
        let mut from = *from;
        // The last wave does this unit's own work on another SIMD, so the fault is how the barrier divides that work.
        if let Role::Uses(unit) = row.role() {
            let from = std::mem::replace(&mut from[unit as usize], NEVER);
            charges[barrier.index()].idle[unit as usize] += span.end.saturating_sub(span.start.max(from));
        }
        let charges = &mut charges[row.id.index()];
        add_overlap(&mut charges.idle, &from, span.clone());
        add_overlap(&mut charges.via_barrier, &from, span);
    }

    /// Passes on time for which a slot has no row.
    fn charge_vacancy(
        &self,
        [simd, slot]: [usize; 2],
        from: &PerUnit,
        span: Range<u64>,
        claim: Claim,
        charges: &mut [Charges],
    ) {
        let next = match claim {
            Claim::NextIssue => 0,
            Claim::Resident => slot + 1,
            Claim::Last(barrier, _) => return add_overlap(&mut charges[barrier.index()].idle, from, span),
        };
        self.charge([simd, next], from.map(|from| from.max(span.start)), span.end, Claim::Resident, charges);
    }
}
