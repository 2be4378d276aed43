//! The slowest occurrence of a scope or an instruction, and one of about the median length.

use super::data::{self, Occurrence};

/// Lengths count as equal if this many of their leading bits are, which is to within about 3%.
const SIGNIFICANT_BITS: u32 = 6;

#[derive(Clone, Debug, Default)]
pub(super) struct Examples {
    classes: Vec<Class>,
    /// By [`class_number`]: one more than its place in `classes`, or 0.
    places: Vec<u16>,
    /// With the time that it is ranked by.
    slowest: (u64, Ranked),
}

/// Occurrences of about one length.
#[derive(Clone, Copy, Debug)]
struct Class {
    count: u64,
    example: Ranked,
}

/// Of equals, the higher rank is kept, so that the order of arrival does not matter.
#[derive(Clone, Copy, Debug, Default)]
struct Ranked {
    rank: u128,
    occurrence: Occurrence,
}

impl Examples {
    /// `whole` is the time of the call that the occurrence is the latest part of.
    #[inline(always)]
    pub fn add(&mut self, occurrence: Occurrence, whole: u64) {
        let example = Ranked { rank: rank(&occurrence), occurrence };
        self.add_slowest(whole, example);
        self.add_class(Class { count: 1, example });
    }

    #[inline(always)]
    fn add_class(&mut self, new: Class) {
        let number = class_number(new.example.occurrence.length);
        let place = self.places.get(number).map_or(0, |&place| usize::from(place));
        let Some(class) = self.classes.get_mut(place.wrapping_sub(1)) else { return self.open_class(number, new) };
        class.count += new.count;
        if new.example.rank > class.example.rank {
            class.example = new.example;
        }
    }

    #[cold]
    fn open_class(&mut self, number: usize, class: Class) {
        self.classes.push(class);
        self.places.resize(self.places.len().max(number + 1), 0);
        self.places[number] = self.classes.len() as u16;
    }

    #[inline(always)]
    fn add_slowest(&mut self, whole: u64, new: Ranked) {
        // Ties are common and come at random, so they take no branch of their own.
        if u128::from(whole) + u128::from(new.rank > self.slowest.1.rank) > self.slowest.0.into() {
            self.slowest = (whole, new);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn merge(&mut self, other: &Examples) {
        if !other.is_empty() {
            self.add_slowest(other.slowest.0, other.slowest.1);
            other.classes.iter().for_each(|&class| self.add_class(class));
        }
    }

    /// `None` without any occurrence.
    pub fn finish(&self) -> Option<data::Examples> {
        let mut rest = self.classes.iter().map(|class| class.count).sum::<u64>().div_ceil(2);
        let mut by_length =
            self.places.iter().filter_map(|place| Some(&self.classes[usize::from(place.checked_sub(1)?)]));
        let median = by_length.find(|class| {
            rest = rest.saturating_sub(class.count);
            rest == 0
        })?;
        Some(data::Examples { slowest: self.slowest.1.occurrence, median: median.example.occurrence })
    }
}

/// Rises with the length, and stays below 2,000.
#[inline(always)]
fn class_number(length: u64) -> usize {
    let dropped = (u64::BITS - SIGNIFICANT_BITS).saturating_sub(length.leading_zeros());
    (dropped << (SIGNIFICANT_BITS - 1)) as usize + (length >> dropped) as usize
}

/// The first trace and slot are at the top of the timeline. Times are scrambled, or an example would always
/// be the first or the last of its kind, which are the least typical.
#[inline(always)]
fn rank(occurrence: &Occurrence) -> u128 {
    let lane = u128::from(!occurrence.trace) << 16 | u128::from(!occurrence.slot);
    let time = occurrence.begin.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (lane << 64 | u128::from(time)) << 8 | u128::from(occurrence.depth.abs_diff(i8::MIN))
}

#[test]
fn finds_the_slowest_and_the_median_however_they_are_split() {
    let occurrence = |begin, length| Occurrence { begin, length, ..Occurrence::default() };
    let mut halves = [Examples::default(), Examples::default()];
    assert!(halves[0].finish().is_none());
    for (begin, length) in (0..).zip([5000, 10, 900_000, 1000, 20]) {
        halves[begin as usize % 2].add(occurrence(begin, length), length);
    }
    let [mut all, other] = halves;
    all.merge(&other);
    let found = all.finish().unwrap();
    assert_eq!([found.slowest, found.median], [occurrence(2, 900_000), occurrence(3, 1000)]);
}
