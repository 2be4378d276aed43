//! Time cut into columns of one width, each with how much of it went to what.

use std::ops::Range;

/// `N` sums for each column, from time 0. Columns double in width whenever time outruns their number.
#[derive(Clone, Debug)]
pub(super) struct Columns<const N: usize> {
    /// Each is `1 << shift` wide.
    shift: u32,
    most: usize,
    sums: Vec<[u64; N]>,
}

impl<const N: usize> Columns<N> {
    /// At most `most` columns, and none narrower than `least_width`, which is a power of two.
    pub fn new(least_width: u64, most: usize) -> Self {
        Columns { shift: least_width.ilog2(), most: most.max(2), sums: Vec::new() }
    }

    pub fn width(&self) -> u64 {
        1 << self.shift
    }

    pub fn sums(&self) -> &[[u64; N]] {
        &self.sums
    }

    /// Each column's sums, divided by its width.
    pub fn means(&self) -> impl Iterator<Item = [f64; N]> {
        self.sums.iter().map(|sums| sums.map(|sum| sum as f64 / self.width() as f64))
    }

    /// The sums of the column that holds a time.
    #[inline(always)]
    pub fn at(&mut self, time: u64) -> &mut [u64; N] {
        if (time >> self.shift) as usize >= self.sums.len() {
            self.reach(time);
        }
        &mut self.sums[(time >> self.shift) as usize]
    }

    /// Whether both ends of `time` lie in the same column.
    #[inline(always)]
    pub fn is_one_column(&self, time: Range<u64>) -> bool {
        (time.start ^ time.end) >> self.shift == 0
    }

    /// Adds a stretch of time, `times` times, to sum number `kind`.
    #[inline(always)]
    pub fn add(&mut self, kind: usize, time: Range<u64>, times: u64) {
        if self.is_one_column(time.clone()) {
            self.at(time.start)[kind] += time.end.saturating_sub(time.start) * times;
        } else {
            self.add_across(kind, time, times);
        }
    }

    #[inline(never)]
    fn add_across(&mut self, kind: usize, mut time: Range<u64>, times: u64) {
        self.at(time.end);
        while !time.is_empty() {
            let end = time.end.min((time.start | (self.width() - 1)).saturating_add(1));
            let sum = &mut self.at(time.start)[kind];
            *sum = sum.saturating_add((end - time.start).saturating_mul(times));
            time.start = end;
        }
    }

    /// Lowers the number of columns that it may have.
    pub fn limit(&mut self, most: usize) {
        self.most = most.max(2);
        while self.sums.len() > self.most {
            self.widen_to(self.width() * 2);
        }
    }

    pub fn widen_to(&mut self, width: u64) {
        while self.width() < width {
            self.shift += 1;
            let add = |pair: &[[u64; N]]| {
                std::array::from_fn(|kind| pair.iter().map(|sums| sums[kind]).fold(0, u64::saturating_add))
            };
            self.sums = self.sums.chunks(2).map(add).collect();
        }
    }

    #[cold]
    fn reach(&mut self, time: u64) {
        while time >> self.shift >= self.most as u64 {
            self.widen_to(self.width() * 2);
        }
        self.sums.resize(self.sums.len().max((time >> self.shift) as usize + 1), [0; N]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_is_shared_among_the_columns_that_it_crosses() {
        let mut columns = Columns::<2>::new(8, 100);
        columns.add(0, 12..26, 1);
        columns.add(1, 28..30, 2);
        assert_eq!(columns.means().collect::<Vec<_>>(), [[0., 0.], [0.5, 0.], [1., 0.], [0.25, 0.5]]);
    }

    #[test]
    fn columns_widen_rather_than_grow_and_lose_nothing() {
        let mut columns = Columns::<1>::new(1, 4);
        columns.add(0, 1..3, 1);
        columns.add(0, 9..14, 1);
        assert_eq!((columns.width(), columns.sums()), (4, &[[2], [0], [3], [2]][..]));
        columns.add(0, 20..u64::MAX, 1);
        assert_eq!(columns.sums().len(), 4);
    }
}
