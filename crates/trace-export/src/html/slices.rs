//! A timeline's slices within a budget: exact while they fit, and merged ever more coarsely once they do not.

use rustc_hash::FxHashMap;

/// A span, a point, or a run of short ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slice {
    pub begin: u64,
    pub end: u64,
    /// That of the longest member.
    pub scope: u32,
    pub count: u32,
    pub cut_off: bool,
    longest: u64,
}

impl Slice {
    pub fn new(begin: u64, end: u64, scope: u32, cut_off: bool) -> Slice {
        Slice { begin, end, scope, count: 1, cut_off, longest: end.saturating_sub(begin) }
    }

    /// Takes in the next slice if both together are shorter than `grain`.
    fn absorb(&mut self, next: &Slice, grain: u64) -> bool {
        let fits = next.end.saturating_sub(self.begin) < grain;
        if fits {
            if next.longest > self.longest {
                (self.scope, self.longest) = (next.scope, next.longest);
            }
            self.end = self.end.max(next.end);
            self.count = self.count.saturating_add(next.count);
            self.cut_off |= next.cut_off;
        }
        fits
    }
}

/// Slices by row, each row in order of time.
#[derive(Debug)]
pub(super) struct Slices<Row> {
    pub rows: FxHashMap<Row, Vec<Slice>>,
    /// No merged slice is as long as this; 0 while all are exact.
    pub grain: u64,
    count: usize,
    budget: usize,
}

impl<Row: Eq + std::hash::Hash> Slices<Row> {
    /// Holds at most `budget` slices, and two for each row.
    pub fn new(budget: usize) -> Self {
        Slices { rows: FxHashMap::default(), grain: 0, count: 0, budget }
    }

    pub fn push(&mut self, row: Row, slice: Slice) {
        let slices = self.rows.entry(row).or_default();
        if slices.last_mut().is_some_and(|last| last.absorb(&slice, self.grain)) {
            return;
        }
        slices.push(slice);
        self.count += 1;
        while self.count > self.budget + 2 * self.rows.len() && self.grain < u64::MAX {
            self.coarsen();
        }
    }

    fn coarsen(&mut self) {
        self.grain = self.grain.saturating_mul(2).max(2);
        self.count = 0;
        for slices in self.rows.values_mut() {
            slices.dedup_by(|next, last| last.absorb(next, self.grain));
            slices.shrink_to(2 * slices.len());
            self.count += slices.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_within_the_budget_stay_exact() {
        let mut slices = Slices::new(10);
        (0..12).for_each(|time| slices.push((), Slice::new(time, time, 0, false)));
        assert_eq!((slices.grain, slices.rows[&()].len()), (0, 12));
    }

    #[test]
    fn short_slices_merge_and_a_long_one_survives() {
        let mut slices = Slices::new(100);
        let long = Slice::new(50_000, 90_000, 7, false);
        (0..5_000).for_each(|i| slices.push((), Slice::new(i * 10, i * 10 + 3 + i % 2, i as u32 % 2, i == 9)));
        slices.push((), long);
        (9_000..10_000).for_each(|i| slices.push((), Slice::new(i * 10, i * 10 + 3, 0, false)));

        let row = &slices.rows[&()];
        assert!(row.len() <= 102 && row.contains(&long));
        assert_eq!(row.iter().map(|slice| slice.count).sum::<u32>(), 6_001);
        assert_eq!((row[0].scope, row[0].cut_off, row[1].cut_off), (1, true, false));
    }
}
