//! Puts the rows of a SIMD's slots in the order of their issue.
//!
//! Waves take turns at random, so a sort that compares would mispredict at every other row. This one counts: a batch
//! spans few more cycles than it has rows, which makes one or two passes of a radix sort.

use super::track::{Held, SLOT_BITS};

// A row's key is its time, its slot and its index there.
const INDEX_BITS: u32 = 21;
const TIME_SHIFT: u32 = INDEX_BITS + SLOT_BITS;
const LATEST: u64 = u64::MAX >> TIME_SHIFT;
/// The counts of one pass stay in the first-level cache.
const MOST_DIGIT_BITS: u32 = 13;

pub(super) const SLOTS: usize = 1 << SLOT_BITS;
/// How many rows of a slot can be ordered at once.
pub(super) const MOST_ROWS: usize = 1 << INDEX_BITS;

/// The buffers of the sort.
#[derive(Debug, Default)]
pub(super) struct IssueOrder {
    keys: Vec<u64>,
    spare: Vec<u64>,
    counts: Vec<u32>,
}

impl IssueOrder {
    /// The slot and the index of each row, none of which issued before `first`. Within a cycle, lower slots come first.
    pub fn of(&mut self, slots: &[&mut [Held]], first: u64) -> impl Iterator<Item = (usize, usize)> + use<'_> {
        self.keys.clear();
        for (slot, rows) in (0u64..).zip(slots) {
            // Only a damaged trace has times that do not fit. Those rows come last.
            let (near, far) = rows.split_at(rows.partition_point(|row| row.issued - first <= LATEST));
            let places = slot << INDEX_BITS..;
            self.keys
                .extend(near.iter().zip(places.clone()).map(|(row, place)| (row.issued - first) << TIME_SHIFT | place));
            self.keys.extend(places.skip(near.len()).take(far.len()).map(|place| LATEST << TIME_SHIFT | place));
        }
        if slots.iter().filter(|rows| !rows.is_empty()).count() > 1 {
            self.sort_by_time();
        }
        self.keys.iter().map(|&key| ((key >> INDEX_BITS) as usize % SLOTS, key as usize % MOST_ROWS))
    }

    fn sort_by_time(&mut self) {
        // gfx9 issues every fourth cycle, so the lowest bits may be as idle as the highest.
        let used = self.keys.iter().fold(0, |used, key| used | key) >> TIME_SHIFT << TIME_SHIFT;
        let bits = used.trailing_zeros()..u64::BITS - used.leading_zeros();
        if bits.is_empty() {
            return;
        }
        let width = bits.len() as u32;
        let passes = width.div_ceil((self.keys.len().ilog2() + 2).min(MOST_DIGIT_BITS));
        let digit_bits = width.div_ceil(passes);
        self.spare.resize(self.keys.len(), 0);
        for shift in bits.step_by(digit_bits as usize) {
            self.counts.clear();
            self.counts.resize(1 << digit_bits, 0);
            sort_by_digit(&self.keys, shift, &mut self.counts, &mut self.spare);
            std::mem::swap(&mut self.keys, &mut self.spare);
        }
    }
}

/// A stable sort by the bits from `shift` up. `counts` has a zero for each of their values.
#[inline(never)]
fn sort_by_digit(keys: &[u64], shift: u32, counts: &mut [u32], sorted: &mut [u64]) {
    let Some(mask) = counts.len().checked_sub(1) else { return };
    let digit = |key: u64| (key >> shift) as usize & mask;
    keys.iter().for_each(|&key| counts[digit(key)] += 1);
    let mut below = 0;
    counts.iter_mut().for_each(|count| below += std::mem::replace(count, below));
    for &key in keys {
        let place = &mut counts[digit(key)];
        sorted[*place as usize] = key;
        *place += 1;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn counting_sorts_as_comparing_does(
            times in prop::collection::vec(0..LATEST, 1..3000),
            high in 0..38u32,
            low in 0..3u32,
        ) {
            let keys = times.iter().zip(0..).map(|(time, place)| time >> high >> low << low << TIME_SHIFT | place);
            let mut order = IssueOrder { keys: keys.collect(), ..IssueOrder::default() };
            let mut expected = order.keys.clone();
            expected.sort();
            order.sort_by_time();
            prop_assert_eq!(order.keys, expected);
        }
    }
}
