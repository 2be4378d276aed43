//! Puts the rows of a SIMD's slots in the order of their issue.
//!
//! Waves take turns at random, so a sort that compares would mispredict at every other row. This one counts: a batch
//! mostly spans few more cycles than it has rows, which makes one pass of a radix sort.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x8};

/// A second pass costs about as much as this many counts for each item.
const COUNTS_PER_ITEM: u64 = 16;
/// Where there are several passes, the counts of each stay in the first-level cache.
const MOST_DIGIT_BITS: u32 = 13;
/// The read of a count waits until the places of all earlier writes are known, so several come first.
const AT_ONCE: usize = 6;
const LANES: usize = 8;

/// The counts of the sort, kept for their memory.
#[derive(Debug, Default)]
pub(super) struct Counts(Vec<u32>);

impl Counts {
    /// A stable sort of `items` by their `time`, which is at most `latest` and ends in `zeros` clear bits.
    pub fn sort<T: Copy>(&mut self, items: &mut Vec<T>, time: impl Fn(T) -> u64 + Copy, zeros: u32, latest: u64) {
        let bits = zeros..u64::BITS - latest.leading_zeros();
        if bits.is_empty() {
            return;
        }
        let width = bits.len() as u32;
        let is_dense = latest >> bits.start < COUNTS_PER_ITEM * items.len() as u64;
        let passes = if is_dense { 1 } else { width.div_ceil((items.len().ilog2() + 2).min(MOST_DIGIT_BITS)) };
        let (digit_bits, mut sorted) = (width.div_ceil(passes), items.clone());
        let mask = (1 << digit_bits) - 1;
        for shift in bits.step_by(digit_bits as usize) {
            self.0.clear();
            self.0.resize((mask.min(latest >> shift) as usize + 1).next_multiple_of(LANES), 0);
            sort_by_digit(items, move |item| (time(item) >> shift & mask) as usize, &mut self.0, &mut sorted);
            std::mem::swap(items, &mut sorted);
        }
    }
}

/// `counts` has a zero for each digit.
#[inline(never)]
fn sort_by_digit<T: Copy>(items: &[T], digit: impl Fn(T) -> usize, counts: &mut [u32], sorted: &mut [T]) {
    let (groups, rest) = items.as_chunks::<AT_ONCE>();
    groups.iter().for_each(|group| group.map(&digit).into_iter().for_each(|digit| counts[digit] += 1));
    rest.iter().for_each(|&item| counts[digit(item)] += 1);
    dispatch!(Level::new(), simd => sum_up(simd, counts));

    let mut take_place = |digit: usize| {
        counts[digit] -= 1;
        counts[digit] as usize
    };
    rest.iter().rev().for_each(|&item| sorted[take_place(digit(item))] = item);
    for group in groups.iter().rev() {
        let mut places = group.map(&digit);
        places.iter_mut().rev().for_each(|place| *place = take_place(*place));
        group.iter().zip(places).for_each(|(&item, place)| sorted[place] = item);
    }
}

/// Adds to each count all those before it.
#[inline(always)]
fn sum_up<S: Simd>(simd: S, counts: &mut [u32]) {
    let zeros = u32x8::splat(simd, 0);
    let mut before = zeros;
    for counts in counts.as_chunks_mut::<LANES>().0 {
        let mut sums = u32x8::load_array(simd, *counts);
        sums += zeros.slide_within_blocks::<3>(sums);
        sums += zeros.slide_within_blocks::<2>(sums);
        let (front, back) = sums.split();
        sums = front.combine(back + front[3]);
        *counts = (before + sums).to_array();
        before += sums[LANES - 1];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn counting_sorts_as_comparing_does(
            times in prop::collection::vec(any::<u64>(), 1..3000),
            high in 0..64u32,
            low in 0..3u32,
        ) {
            let mut items: Vec<_> = times.iter().map(|time| time >> high >> low << low).zip(0..).collect();
            let mut expected = items.clone();
            expected.sort();
            Counts::default().sort(&mut items, |(time, _)| time, low, expected[expected.len() - 1].0);
            prop_assert_eq!(items, expected);
        }
    }
}
