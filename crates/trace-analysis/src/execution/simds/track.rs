//! The rows that one slot holds until they are settled.

use std::ops::Range;

use marker_resolver::time::Step;
use trace_decoder::{Cycles, Slot};

use super::rows::Rows;
use crate::execution::Id;
use crate::pipeline::SimdUnit;

const SLOT_BITS: u32 = 5;
pub(super) const SLOTS: usize = 1 << SLOT_BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Uses(SimdUnit),
    UsesNone,
    /// A wait at a barrier whose last wave is known, and is another: the one in this SIMD and slot.
    WaitsFor([usize; 2]),
    /// No instruction: the slot holds no wave from here on.
    Vacancy,
}

/// An instruction. Its time lasts until the gap before the next one.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(in crate::execution) struct Held {
    pub(super) issued: u64,
    pub(super) gap: u32,
    pub(super) held: u32,
    pub(super) unit_cycles: u32,
    /// For how long its unit had been idle at its issue, once the sweep has passed.
    pub(super) unit_idle: u32,
    pub(super) id: Id,
    /// With `unit`, its [`Role`] in a form that the sweep can use without a branch.
    pub(super) link: u8,
    pub(super) unit: Option<SimdUnit>,
    /// Set by the sweep.
    pub(super) slot: u8,
}

impl Held {
    const NO_LINK: u8 = u8::MAX;
    const VACANCY: u8 = u8::MAX - 1;

    /// An instruction, with the unit that it holds and for how long. That is 0 without a unit.
    #[inline(always)]
    pub fn new(step: &Step, id: Id, (unit, unit_cycles): (Option<SimdUnit>, u32)) -> Held {
        // Only a damaged trace has times that do not fit. The instruction before then gets the rest.
        let [gap, held] = [step.idle(), step.held()].map(|cycles| cycles.try_into().unwrap_or(u32::MAX));
        Held { issued: step.issued.0, gap, held, unit_cycles, unit_idle: 0, id, link: Held::NO_LINK, unit, slot: 0 }
    }

    #[inline(always)]
    pub(super) fn role(&self) -> Role {
        match (self.unit, self.link) {
            (Some(unit), _) => Role::Uses(unit),
            (None, Held::NO_LINK) => Role::UsesNone,
            (None, Held::VACANCY) => Role::Vacancy,
            (None, last) => Role::WaitsFor([last >> SLOT_BITS, last % (1 << SLOT_BITS)].map(usize::from)),
        }
    }

    /// Whether its time may be another slot's to answer for.
    #[inline(always)]
    pub(super) fn is_linked(&self) -> bool {
        self.link != Held::NO_LINK
    }

    #[inline(always)]
    pub(super) fn tried(&self) -> u64 {
        self.issued - u64::from(self.held)
    }

    #[inline(always)]
    pub(super) fn begin(&self) -> u64 {
        self.tried() - u64::from(self.gap)
    }
}

/// The rows of one slot's waves, in order of time.
#[derive(Debug, Default)]
pub(in crate::execution) struct Track {
    pub rows: Rows<Held>,
    /// How many of `rows` the sweep has passed.
    pub(super) swept: usize,
    /// How many rows came before `rows`.
    dropped: usize,
}

impl Track {
    /// That of `slot`, which is added if it is new.
    pub(super) fn of(tracks: &mut Vec<Track>, slot: usize) -> &mut Track {
        tracks.resize_with(tracks.len().max(slot + 1), Track::default);
        &mut tracks[slot]
    }

    /// Makes an empty track number its rows as the next ones of `earlier`.
    pub(super) fn follow(&mut self, earlier: &Track) {
        self.dropped = earlier.next_row();
    }

    /// Takes the rows of a track that [follows](Self::follow) it, with their memory, and leaves it its own.
    pub(super) fn append(&mut self, later: &mut Track) {
        if let Some(first) = later.rows.first() {
            self.occupy(Cycles(first.begin()));
        }
        self.rows.append(&mut later.rows);
    }

    /// Adds an instruction, as for [`Held::new`].
    #[inline(always)]
    pub fn push(&mut self, step: &Step, id: Id, unit: (Option<SimdUnit>, u32)) {
        self.rows.push(Held::new(step, id, unit));
    }

    /// Ends the slot's wave with the row before.
    pub fn vacate(&mut self) {
        if let Some(&last) = self.rows.last() {
            let (unit, link) = (None, Held::VACANCY);
            self.rows.push(Held { gap: 0, held: 0, unit_cycles: 0, unit_idle: 0, unit, link, ..last });
        }
    }

    /// Makes way for a wave that begins at `begin`, which a trace may put just before the end of the slot's last one.
    pub fn occupy(&mut self, begin: Cycles) {
        let overlapping = self.rows.iter_mut().rev().take_while(|row| row.issued > begin.0);
        for row in overlapping {
            let (from, tried) = (row.begin().min(begin.0), row.tried().min(begin.0));
            (row.issued, row.held, row.gap) = (begin.0, (begin.0 - tried) as u32, (tried - from) as u32);
        }
    }

    /// The number that the next row will have.
    pub fn next_row(&self) -> usize {
        self.dropped + self.rows.len()
    }

    /// The instructions from row number `first` on, each with its gap and its stall or wait.
    pub fn times_from(&self, first: usize) -> impl Iterator<Item = (Id, Range<Cycles>)> {
        self.rows[first - self.dropped..].iter().map(|row| (row.id, Cycles(row.begin())..Cycles(row.issued)))
    }

    /// The number of the last row, for [`Track::blame`].
    pub fn last_row(&self) -> usize {
        self.next_row() - 1
    }

    /// Says that its wave, in the barrier of row number `row`, waited for the wave in `last`.
    pub fn blame(&mut self, row: usize, last: Slot) {
        if let Some(row) = row.checked_sub(self.dropped).and_then(|at| self.rows.get_mut(at)) {
            row.link = last.simd() << SLOT_BITS | last.wave();
        }
    }

    /// The rows that the sweep has not passed and that issued before `until`.
    pub(super) fn due(&self, until: u64) -> Range<usize> {
        let unswept = &self.rows[self.swept..];
        self.swept..self.swept + unswept.partition_point(|row| row.issued < until)
    }

    /// How many of its rows have time before `time`.
    pub(super) fn rows_before(&self, time: u64) -> usize {
        self.rows.partition_point(|row| row.begin() < time)
    }

    pub(super) fn drop_before(&mut self, time: u64) {
        let count = self.rows_before(time).min(self.swept).saturating_sub(1);
        self.rows.drop_first(count);
        (self.swept, self.dropped) = (self.swept - count, self.dropped + count);
    }
}
