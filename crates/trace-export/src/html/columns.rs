//! Time cut into columns of one width, each with how much of it went to what.

/// The columns that a stretch of the timeline touches, with `N` sums in each.
#[derive(Clone, Debug)]
pub(super) struct Columns<const N: usize> {
    width: u64,
    /// The column that `sums` starts with, and the time at which the last one ends.
    first: usize,
    limit: u64,
    sums: Vec<[u64; N]>,
}

impl<const N: usize> Columns<N> {
    /// For times within `stretch`. Others are left out, so that no trace can make the columns outgrow it.
    pub fn new(width: u64, stretch: &std::ops::Range<u64>) -> Self {
        let (first, end) = ((stretch.start / width) as usize, stretch.end.div_ceil(width) as usize);
        Columns { width, first, limit: stretch.end, sums: vec![[0; N]; end - first] }
    }

    /// Adds the time from `begin` to `end`, `times` times, to sum number `kind`.
    pub fn add(&mut self, kind: usize, begin: u64, end: u64, times: u64) {
        let (mut time, end) = (begin.max(self.first as u64 * self.width), end.min(self.limit));
        let mut column = time / self.width;
        while time < end {
            let until = end.min((column + 1).saturating_mul(self.width));
            let sum = &mut self.sums[column as usize - self.first][kind];
            *sum = sum.saturating_add((until - time).saturating_mul(times));
            (time, column) = (until, column + 1);
        }
    }

    /// Adds columns of the same width and of a stretch within this one.
    pub fn merge(&mut self, other: &Columns<N>) {
        for (ours, theirs) in self.sums[other.first - self.first..].iter_mut().zip(&other.sums) {
            *ours = std::array::from_fn(|kind| ours[kind].saturating_add(theirs[kind]));
        }
    }

    /// Each column's sums, divided by its width.
    pub fn means(&self) -> impl Iterator<Item = [f64; N]> {
        self.sums.iter().map(|sums| sums.map(|sum| sum as f64 / self.width as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_is_shared_among_the_columns_that_it_crosses() {
        let mut part = Columns::<2>::new(10, &(15..40));
        part.add(0, 15, 32, 1);
        part.add(1, 35, 900, 2);
        let mut whole = Columns::new(10, &(0..50));
        whole.merge(&part);
        assert_eq!(whole.means().collect::<Vec<_>>(), [[0., 0.], [0.5, 0.], [1., 0.], [0.2, 1.], [0., 0.]]);
    }
}
