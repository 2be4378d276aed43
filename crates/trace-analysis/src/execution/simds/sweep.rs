//! Gives a SIMD's units to its operations in the order of their issue, which shows when each unit had fallen idle.

use std::cell::Cell;
use std::ops::Range;

use trace_decoder::Cycles;

use super::order::{IssueOrder, SLOTS};
use super::track::{Held, Track};
use super::walk::{LONG_IDLE, LongIdle};
use super::{Charges, PerUnit};
use crate::pipeline::{SimdUnit, SimdUnits};

#[derive(Debug, Default)]
pub(super) struct Simd {
    /// By slot.
    pub tracks: Vec<Track>,
    pub units: SimdUnits,
    /// The first issue, the end of all work so far, and the cycles between them in which no unit was busy.
    pub first_issue: Option<u64>,
    worked_until: u64,
    workless: u64,
    /// By slot: `workless` at the issue of its last row that was swept.
    workless_at_issue: [u64; SLOTS],
    /// Rows that issued before this have been swept, unless their wave is late.
    pub settled: u64,
    /// Cycles of waiting whose exposure is an estimate.
    pub estimated: u64,
}

impl Simd {
    pub fn unswept(&self) -> usize {
        self.tracks.iter().map(|track| track.rows.len() - track.swept).sum()
    }

    pub fn free_from(&self) -> PerUnit {
        SimdUnit::ALL.map(|unit| self.units.free_from(unit).0)
    }

    /// Takes each slot's rows in `batch`. Returns the idle times that are too long for a row to hold.
    #[inline(never)]
    pub fn sweep(&mut self, batch: &[Range<usize>], order: &mut IssueOrder, charges: &mut [Charges]) -> Vec<LongIdle> {
        let mut slots: [&mut [Held]; SLOTS] = Default::default();
        for ((rows, track), due) in slots.iter_mut().zip(&mut self.tracks).zip(batch) {
            (*rows, track.swept) = (&mut track.rows[due.clone()], due.end);
        }
        let mut long_idles = Vec::new();
        let Some(first) = slots.iter().filter_map(|rows| Some(rows.first()?.issued)).min() else { return long_idles };

        let (settled, origin) = (self.settled, *self.first_issue.get_or_insert(first));
        for rows in slots.iter().filter(|rows| rows.first().is_some_and(|row| row.issued < settled)) {
            let waits = rows.iter().filter(|row| row.unit.is_none());
            self.estimated += waits.map(|row| row.issued.min(settled).saturating_sub(row.tried())).sum::<u64>();
        }
        let (mut units, mut worked_until, mut workless) = (self.units, self.worked_until.max(origin), self.workless);
        let usual_share = workless as f64 / (worked_until - origin).max(1) as f64;
        // A row says where its sums go. Processors wait for such addresses, so those are read one row ahead.
        let mut places = order.of(&slots, first);
        let slots = slots.map(|rows| Cell::from_mut(rows).as_slice_of_cells());
        let look_ahead = |(slot, index): (usize, usize)| {
            let cell = &slots[slot][index];
            (slot, cell, cell.get().id, cell.get().unit)
        };
        let mut next = places.next().map(look_ahead);
        while let Some((slot, cell, id, unit)) = next {
            next = places.next().map(look_ahead);
            let row = cell.get();
            let (issued, charges) = (row.issued, &mut charges[id.index()]);
            let work_resumes = worked_until.max(issued);
            workless += work_resumes - worked_until;

            let workless_then =
                if issued < settled { estimate(workless, settled - issued, usual_share) } else { workless };
            let since_last_issue = workless_then.saturating_sub(self.workless_at_issue[slot]);
            charges.exposed += since_last_issue.min(row.held.into());
            self.workless_at_issue[slot] = workless_then;

            let free = units.free_from(unit).0;
            let busy = units.take(unit, Cycles(issued), row.unit_cycles);
            worked_until = work_resumes.max(busy.end.0);
            charges.busy += busy.end.0 - busy.start.0;
            charges.worked += worked_until - work_resumes;
            match busy.start.0 - free {
                idle @ ..LONG_IDLE => cell.set(Held { unit_idle: idle as u32, ..cell.get() }),
                _ => note_long_idle(&mut long_idles, slot, cell, free),
            }
        }
        (self.units, self.worked_until, self.workless) = (units, worked_until, workless);
        long_idles
    }
}

/// The workless cycles up to a row that came `late`. What the other waves did beside it is no longer known, so it gets
/// their average.
#[cold]
#[inline(never)]
fn estimate(workless: u64, late: u64, usual_share: f64) -> u64 {
    workless.saturating_sub((late as f64 * usual_share) as u64)
}

#[cold]
#[inline(never)]
fn note_long_idle(list: &mut Vec<LongIdle>, slot: usize, row: &Cell<Held>, free: u64) {
    let row = row.get();
    list.extend(row.unit.map(|unit| LongIdle { slot, unit, time: free..row.issued }));
}
