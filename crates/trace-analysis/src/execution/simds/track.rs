//! The rows that one slot holds until they are settled.

use std::ops::Range;

use marker_resolver::time::Step;
use trace_decoder::{Cycles, Slot};

use super::order::MOST_ROWS;
use crate::execution::Id;
use crate::pipeline::SimdUnit;

pub(super) const SLOT_BITS: u32 = 5;
/// One slot after another may hold most of the rows, so each gives back its room for many more than this.
const SPARE_ROWS: usize = 4 << 10;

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
#[derive(Clone, Copy, Debug)]
pub(super) struct Held {
    pub issued: u64,
    pub gap: u32,
    pub held: u32,
    pub id: Id,
    pub unit_cycles: u32,
    /// For how long its unit had been idle at its issue, once the sweep has passed.
    pub unit_idle: u32,
    pub unit: Option<SimdUnit>,
    /// With `unit`, its [`Role`] in a form that the sweep can use without a branch.
    pub link: u8,
}

impl Held {
    const NO_LINK: u8 = u8::MAX;
    const VACANCY: u8 = u8::MAX - 1;

    #[inline(always)]
    pub fn role(&self) -> Role {
        match (self.unit, self.link) {
            (Some(unit), _) => Role::Uses(unit),
            (None, Held::NO_LINK) => Role::UsesNone,
            (None, Held::VACANCY) => Role::Vacancy,
            (None, last) => Role::WaitsFor([last >> SLOT_BITS, last % (1 << SLOT_BITS)].map(usize::from)),
        }
    }

    /// Whether its time may be another slot's to answer for.
    #[inline(always)]
    pub fn is_linked(&self) -> bool {
        self.link != Held::NO_LINK
    }

    #[inline(always)]
    pub fn tried(&self) -> u64 {
        self.issued - u64::from(self.held)
    }

    #[inline(always)]
    pub fn begin(&self) -> u64 {
        self.tried() - u64::from(self.gap)
    }
}

/// The rows of one slot's waves, in order of time.
#[derive(Debug, Default)]
pub(in crate::execution) struct Track {
    pub(super) rows: Vec<Held>,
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

    /// Takes the rows of a track that [follows](Self::follow) it.
    pub(super) fn append(&mut self, later: &mut Track) {
        if let Some(first) = later.rows.first() {
            self.occupy(Cycles(first.begin()));
        }
        self.rows.append(&mut later.rows);
        if later.rows.capacity() > 8 * SPARE_ROWS {
            later.rows.shrink_to(SPARE_ROWS);
        }
    }

    /// Adds an instruction that holds `unit` for `unit_cycles`. Those are 0 without a unit.
    #[inline(always)]
    pub fn push(&mut self, step: &Step, id: Id, unit: Option<SimdUnit>, unit_cycles: u32) {
        // Only a damaged trace has times that do not fit. The instruction before then gets the rest.
        let (gap, held) = (step.idle().min(u32::MAX.into()) as u32, step.held().min(u32::MAX.into()) as u32);
        self.rows.push(Held {
            issued: step.issued.0,
            gap,
            held,
            id,
            unit_cycles,
            unit_idle: 0,
            unit,
            link: Held::NO_LINK,
        });
    }

    pub fn reserve(&mut self, rows: usize) {
        self.rows.reserve(rows);
    }

    /// Whether [`push`](Self::push) needs no allocation.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.rows.len() != self.rows.capacity()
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

    /// The rows that the sweep has not passed and that issued before `until`, as far as one batch can hold them.
    pub(super) fn due(&self, until: u64) -> Range<usize> {
        let unswept = &self.rows[self.swept..self.rows.len().min(MOST_ROWS)];
        self.swept..self.swept + unswept.partition_point(|row| row.issued < until)
    }

    /// How many of its rows have time before `time`.
    pub(super) fn rows_before(&self, time: u64) -> usize {
        self.rows.partition_point(|row| row.begin() < time)
    }

    pub(super) fn drop_before(&mut self, time: u64) {
        let count = self.rows_before(time).min(self.swept).saturating_sub(1);
        self.rows.drain(..count);
        (self.swept, self.dropped) = (self.swept - count, self.dropped + count);
        if self.rows.capacity() > 16 * SPARE_ROWS {
            self.rows.shrink_to(4 * self.rows.len());
        }
    }
}
