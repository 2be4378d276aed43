//! Gives a SIMD's units to its operations in the order of their issue, which shows when each unit had fallen idle.

use std::cell::Cell;
use std::hint::select_unpredictable;
use std::ops::Range;

use trace_decoder::Cycles;

use super::order::Counts;
use super::track::{Held, SLOTS, Track};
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
    pub fn sweep(&mut self, batch: &[Range<usize>], counts: &mut Counts, charges: &mut [Charges]) -> Vec<LongIdle> {
        let mut tracks = std::mem::take(&mut self.tracks);
        let mut rows = Vec::with_capacity(batch.iter().map(Range::len).sum());
        let (mut first, mut last, mut slots, mut varying) = (u64::MAX, 0, 0, 0u64);
        for (slot, (track, due)) in (0..).zip(tracks.iter_mut().zip(batch)) {
            track.swept = due.end;
            let due = &mut track.rows[due.clone()];
            let (Some(earliest), Some(latest)) = (due.first(), due.last()) else { continue };
            (first, last, slots) = (first.min(earliest.issued), last.max(latest.issued), slots + 1);
            let late = due.iter().take_while(|_| earliest.issued < self.settled).filter(|row| row.unit.is_none());
            self.estimated += late.map(|row| row.issued.min(self.settled).saturating_sub(row.tried())).sum::<u64>();
            let any = rows.first().map_or(first, |row: &&Cell<Held>| row.get().issued);
            for row in &mut *due {
                (row.slot, varying) = (slot, varying | (row.issued ^ any));
            }
            rows.extend(Cell::from_mut(due).as_slice_of_cells());
        }
        if slots > 1 {
            // gfx9 issues every fourth cycle, so the lowest bits may be the same in all.
            counts.sort(&mut rows, move |row| row.get().issued - first, varying.trailing_zeros(), last - first);
        }
        let mut long_idles = Vec::new();
        if slots > 0 {
            let origin = *self.first_issue.get_or_insert(first);
            self.worked_until = self.worked_until.max(origin);
            let (settled, usual_share) =
                (self.settled, self.workless as f64 / (self.worked_until - origin).max(1) as f64);
            let (late, rest) = rows.split_at(rows.partition_point(|row| row.get().issued < settled));
            // What the other waves did beside a late row is no longer known, so it gets their average.
            self.take(late, |issued| ((settled - issued) as f64 * usual_share) as u64, charges, &mut long_idles);
            self.take(rest, |_| 0, charges, &mut long_idles);
        }
        self.tracks = tracks;
        long_idles
    }

    /// `workless_since` gives the workless cycles that were counted after an issue.
    #[inline(never)]
    fn take(
        &mut self,
        rows: &[&Cell<Held>],
        workless_since: impl Fn(u64) -> u64,
        charges: &mut [Charges],
        long_idles: &mut Vec<LongIdle>,
    ) {
        let (mut worked_until, mut workless) = (self.worked_until, self.workless);
        // The compiler would make branches of `max` and `min` here, which the order of issue leaves unpredictable.
        let none = std::hint::black_box(0);
        let excess = |time: u64, over: u64| select_unpredictable(time < over, none, time.wrapping_sub(over));
        for cell in rows {
            let row = cell.get();
            let charges = &mut charges[row.id.index()];
            let pause = excess(row.issued, worked_until);
            let work_resumes = worked_until + pause;
            workless += pause;

            let workless_then = workless.saturating_sub(workless_since(row.issued));
            let at_last_issue =
                std::mem::replace(&mut self.workless_at_issue[usize::from(row.slot) % SLOTS], workless_then);
            let since_last_issue = workless_then.saturating_sub(at_last_issue);
            charges.exposed += since_last_issue - excess(since_last_issue, row.held.into());

            let free = self.units.free_from(row.unit).0;
            let busy = self.units.take(row.unit, Cycles(row.issued), row.unit_cycles);
            let worked = excess(busy.end.0, work_resumes);
            worked_until = work_resumes + worked;
            charges.busy += busy.end.0 - busy.start.0;
            charges.worked += worked;
            match busy.start.0 - free {
                idle @ ..LONG_IDLE => cell.set(Held { unit_idle: idle as u32, ..cell.get() }),
                _ => note_long_idle(long_idles, cell, free),
            }
        }
        (self.worked_until, self.workless) = (worked_until, workless);
    }
}

#[cold]
#[inline(never)]
fn note_long_idle(list: &mut Vec<LongIdle>, row: &Cell<Held>, free: u64) {
    let Held { slot, unit, issued, .. } = row.get();
    list.extend(unit.map(|unit| LongIdle { slot: slot.into(), unit, time: free..issued }));
}
