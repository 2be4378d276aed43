//! A timeline's slices within a budget: all while they fit, and then a sample.
//!
//! Time is cut into cells, each with one instant. A slice is kept if it holds an instant. So a kept slice's parents are
//! kept too, and each scope gets its share of the sample, however short its calls are.

use std::collections::BTreeMap;
use std::ops::Range;

use twox_hash::XxHash64;

use super::budget;

/// A span or a point, in the time of its trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slice {
    /// The index of its wave slot; 0 for a thread.
    pub slot: u16,
    pub depth: u8,
    pub begin: u64,
    pub end: u64,
    /// The index of its `ScopeId` or, for a trip, of its `LoopId`.
    pub scope: u32,
    pub flags: u8,
    /// The number of a loop's trip, or 0.
    pub trip: u64,
}

impl Slice {
    pub const POINTS: u8 = budget::DEPTH as u8;
    /// The depth of the trips of outermost loops.
    pub const TRIPS: u8 = Slice::POINTS + 1;
    pub const CUT_OFF: u8 = 1;
    pub const GATHERED: u8 = 2;
    pub const BARE: u8 = 4;
}

#[derive(Debug)]
pub(super) struct Samples {
    slices: Vec<Slice>,
    budget: usize,
    /// Cells are `1 << level` wide. At 0, everything is kept.
    level: u32,
    /// Time without an instant, which ends at one. Most slices fall into the same such time as the one before.
    gap: Range<u64>,
    /// The instants of recent cells, by the cell's low bits. Waves take turns, and go through the same cells.
    instants: [Option<u64>; 64],
    /// By slot, the last cell that has a point.
    point_cells: BTreeMap<u16, u64>,
}

impl Samples {
    pub fn new(budget: usize) -> Samples {
        Samples { slices: Vec::new(), budget, level: 0, gap: 0..0, instants: [None; _], point_cells: BTreeMap::new() }
    }

    /// No slice as long as this is missing; 0 while none is.
    pub fn grain(&self) -> u64 {
        if self.level == 0 { 0 } else { 2 << self.level }
    }

    #[inline]
    pub fn push(&mut self, slice: Slice) {
        if self.keeps(&slice) {
            self.slices.push(slice);
            while self.slices.len() > self.budget && self.level < 62 {
                self.thin();
            }
        }
    }

    #[cold]
    fn thin(&mut self) {
        (self.level, self.gap, self.instants) = (self.level + 1, 0..0, [None; _]);
        self.point_cells.clear();
        let mut slices = std::mem::take(&mut self.slices);
        slices.retain(|slice| self.keeps(slice));
        self.slices = slices;
    }

    #[inline]
    fn keeps(&mut self, slice: &Slice) -> bool {
        let cell = slice.begin >> self.level;
        if self.level == 0 {
            return true;
        }
        if slice.depth == Slice::POINTS {
            return self.point_cells.insert(slice.slot, cell) != Some(cell);
        }
        if !self.gap.contains(&slice.begin) {
            let (own, next) = (self.instant(cell), cell.saturating_add(1));
            self.gap = if slice.begin <= own { cell << self.level..own } else { own + 1..self.instant(next) };
        }
        self.gap.end < slice.end
    }

    /// It is that of one of the cell's halves, so wider cells keep a part of what narrower ones kept. The half is
    /// chosen at random, or a loop whose length divides the cell's would always be caught in the same place.
    fn instant(&mut self, cell: u64) -> u64 {
        let known = &mut self.instants[cell as usize % self.instants.len()];
        known.take_if(|instant| *instant >> self.level != cell);
        let halve = |cell: u64, level: u32| cell << 1 | XxHash64::oneshot(level.into(), &cell.to_le_bytes()) & 1;
        *known.get_or_insert_with(|| (0..self.level).rev().fold(cell, halve))
    }

    /// The slices by slot, depth and time, each with the time to draw it over. A slice that is shorter than its cell
    /// stands for the cell, as far as its neighbours and its parent leave room.
    pub fn finish(mut self) -> Vec<(Slice, Range<u64>)> {
        self.slices.sort_unstable();
        let mut drawn: Vec<(Slice, Range<u64>)> = Vec::with_capacity(self.slices.len());
        let width = 1 << self.level;
        for (index, &slice) in self.slices.iter().enumerate() {
            let mut extent = slice.begin..slice.end;
            if self.level > 0 && slice.end - slice.begin < width && slice.depth != Slice::POINTS {
                let cell = slice.begin.midpoint(slice.end) / width * width;
                let is_beside = |other: &Slice| (other.slot, other.depth) == (slice.slot, slice.depth);
                let before = drawn.last().filter(|(other, _)| is_beside(other)).map_or(0, |(_, extent)| extent.end);
                let after = self.slices.get(index + 1).filter(|other| is_beside(other)).map_or(u64::MAX, |it| it.begin);
                let parent = parent_extent(&drawn, &slice);
                extent.start = cell.max(before).max(parent.start).min(slice.begin);
                extent.end = cell.saturating_add(width).min(after).min(parent.end).max(slice.end);
            }
            drawn.push((slice, extent));
        }
        drawn
    }
}

fn parent_extent(drawn: &[(Slice, Range<u64>)], child: &Slice) -> Range<u64> {
    let Some(depth) = child.depth.checked_sub(1) else { return 0..u64::MAX };
    let depth = if child.depth == Slice::TRIPS { 0 } else { depth };
    let place = (child.slot, depth, child.begin);
    let after = drawn.partition_point(|(slice, _)| (slice.slot, slice.depth, slice.begin) <= place);
    drawn[..after].last().map_or(child.begin..child.end, |(_, extent)| extent.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slice(depth: u8, time: Range<u64>, scope: u32) -> Slice {
        Slice { slot: 0, depth, begin: time.start, end: time.end, scope, flags: 0, trip: 0 }
    }

    #[test]
    fn slices_within_the_budget_stay_as_they_are() {
        let mut samples = Samples::new(12);
        (0..12).for_each(|time| samples.push(slice(0, time..time, 0)));
        assert_eq!(samples.grain(), 0);
        assert!(samples.finish().into_iter().map(|(_, extent)| extent).eq((0..12).map(|time| time..time)));
    }

    #[test]
    fn a_short_scope_gets_its_share_of_the_sample_and_stays_within_its_parent() {
        // Each call lasts 128 cycles, a power of two as cells are, and a quarter of it is in scope 1.
        let mut samples = Samples::new(4000);
        for begin in (0..200_000).map(|call| 1000 + call * 128) {
            samples.push(slice(1, begin..begin + 32, 1));
            samples.push(slice(1, begin + 32..begin + 128, 2));
        }
        let wave = slice(0, 1000..1000 + 200_000 * 128, 0);
        samples.push(wave);

        let drawn = samples.finish();
        assert!((2000..=4000).contains(&drawn.len()));
        assert_eq!(drawn[0], (wave, wave.begin..wave.end));
        let time: u64 = drawn.iter().filter(|(slice, _)| slice.scope == 1).map(|(_, it)| it.end - it.start).sum();
        assert!((0.22..0.28).contains(&(time as f64 / (wave.end - wave.begin) as f64)), "{time}");
        assert!(drawn[1..].is_sorted_by(|(_, a), (_, b)| a.end <= b.start));
        assert!(drawn[1].1.start >= wave.begin && drawn[drawn.len() - 1].1.end <= wave.end);
    }
}
