//! Percentiles of any number of values, in little memory.

/// Each doubling is cut into this power of two of buckets, so the middle of one is within about 3% of all its values.
const PRECISION: u32 = 4;
const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 1 - PRECISION;
/// Larger values share a bucket.
const LARGEST: u64 = 1 << 62;

/// Counts values in buckets that widen with the value. Values below 31 are kept exactly, as are the extremes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    /// The buckets from `first` on; only the range in use is stored.
    counts: Vec<u64>,
    first: usize,
    min: u64,
    /// How far the largest value is from the least.
    range: u64,
}

impl Histogram {
    /// Counts one value.
    #[inline(always)]
    pub fn add(&mut self, value: u64) {
        match self.counts.get_mut(small_bucket(value).wrapping_sub(self.first)) {
            Some(count) if value.wrapping_sub(self.min) <= self.range => *count += 1,
            _ => self.add_extreme(value),
        }
    }

    #[cold]
    #[inline(never)]
    fn add_extreme(&mut self, value: u64) {
        self.widen(value);
        self.counts[bucket(value) - self.first] += 1;
    }

    /// Turns one `old` value into a larger `new` one.
    pub(crate) fn raise(&mut self, old: u64, new: u64) {
        if let Some(count @ 1..) = self.counts.get_mut(bucket(old).wrapping_sub(self.first)) {
            *count -= 1;
            self.add(new);
        }
    }

    /// Counts all values of `other`.
    pub fn merge(&mut self, other: &Histogram) {
        if !other.counts.is_empty() {
            self.widen(other.min);
            self.widen(other.max());
            let counts = self.counts[other.first - self.first..].iter_mut();
            counts.zip(&other.counts).for_each(|(count, more)| *count += more);
        }
    }

    /// How many values there are.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The largest value, or 0.
    pub fn max(&self) -> u64 {
        self.min + self.range
    }

    /// The least value that `fraction` of all values do not exceed, or 0.
    pub fn percentile(&self, fraction: f64) -> u64 {
        let count = self.count();
        let rank = ((count as f64 * fraction).ceil() as u64).max(1);
        let mut below = 0;
        let found = self.counts.iter().position(|count| {
            below += count;
            below >= rank
        });
        match found {
            Some(index) if rank < count => middle(self.first + index).clamp(self.min, self.max()),
            _ => self.max(),
        }
    }

    fn widen(&mut self, value: u64) {
        let (min, max) =
            if self.counts.is_empty() { (value, value) } else { (self.min.min(value), self.max().max(value)) };
        (self.min, self.range) = (min, max - min);
        let first = bucket(self.min);
        if !self.counts.is_empty() {
            self.counts.splice(..0, std::iter::repeat_n(0, self.first - first));
        }
        self.first = first;
        self.counts.resize(bucket(max) - first + 1, 0);
    }
}

fn bucket(value: u64) -> usize {
    small_bucket(value.min(LARGEST))
}

/// The exponent and leading bits of a float, which take fewer cycles to get than an integer's logarithm. Past the
/// bucket of [`LARGEST`], it names none that exists.
#[inline(always)]
fn small_bucket(value: u64) -> usize {
    ((value.wrapping_add(1) as i64 as f64).to_bits() >> DROPPED_BITS) as usize
}

fn middle(bucket: usize) -> u64 {
    f64::from_bits((bucket as u64) << DROPPED_BITS | 1 << (DROPPED_BITS - 1)) as u64 - 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = u64>) -> Histogram {
        let mut histogram = Histogram::default();
        values.into_iter().for_each(|value| histogram.add(value));
        histogram
    }

    #[test]
    fn a_bucket_stands_for_its_values_within_the_stated_error() {
        for value in (0..5000).chain((12..63).map(|bits| 1 << bits)) {
            assert!(middle(bucket(value)).abs_diff(value) <= (value + 1) / 32, "{value}");
        }
    }

    #[test]
    fn percentiles_are_ranks() {
        let histogram = of((1..=20).rev());
        assert_eq!([0.0, 0.5, 0.9, 0.99].map(|fraction| histogram.percentile(fraction)), [1, 10, 18, 20]);
        assert_eq!(of([123_457; 9]).percentile(0.5), 123_457);
        assert_eq!(of([]).percentile(0.5), 0);
        assert_eq!(of([u64::MAX; 3]).percentile(0.5), u64::MAX);
    }

    #[test]
    fn merging_equals_adding() {
        let mut merged = of([700, 90]);
        for other in [of([3, 1 << 40]), of([]), of([95])] {
            merged.merge(&other);
        }
        assert_eq!(merged, of([3, 90, 95, 700, 1 << 40]));
    }

    #[test]
    fn a_raised_value_counts_once() {
        let mut histogram = of([4, 4, 4]);
        histogram.raise(4, 30);
        histogram.raise(4, 30);
        assert_eq!((histogram.count(), histogram.percentile(0.5)), (3, 30));
    }
}
