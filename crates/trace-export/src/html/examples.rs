//! The slowest occurrence of a scope or an instruction, and one of about the median length.

use std::cmp::Reverse;

use super::data::{self, Occurrence};

/// Lengths count as equal if this many of their leading bits are, which is to within about 3%.
const SIGNIFICANT_BITS: u32 = 6;

#[derive(Clone, Debug, Default)]
pub(super) struct Examples {
    /// In order of length.
    classes: Vec<Class>,
    /// The class of the last one added, which the next is likely to share.
    latest: usize,
    /// With the time that it is ranked by.
    slowest: (u64, Occurrence),
}

/// Occurrences of about one length.
#[derive(Clone, Copy, Debug)]
struct Class {
    length: u64,
    count: u64,
    example: Occurrence,
}

impl Examples {
    /// `whole` is the time of the call that the occurrence is the latest part of.
    #[inline(always)]
    pub fn add(&mut self, occurrence: Occurrence, whole: u64) {
        let dropped = (u64::BITS - SIGNIFICANT_BITS).saturating_sub(occurrence.length.leading_zeros());
        if whole >= self.slowest.0 {
            self.add_slowest((whole, occurrence));
        }
        self.add_class(Class { length: occurrence.length >> dropped << dropped, count: 1, example: occurrence });
    }

    /// Of equals, [`rank`] decides, so that the order of arrival does not matter.
    #[inline(always)]
    fn add_class(&mut self, new: Class) {
        if self.classes.get(self.latest).is_none_or(|class| class.length != new.length) {
            self.latest = self.classes.binary_search_by_key(&new.length, |class| class.length).unwrap_or_else(|at| {
                self.classes.insert(at, Class { count: 0, ..new });
                at
            });
        }
        let class = &mut self.classes[self.latest];
        class.count += new.count;
        if rank(&new.example) > rank(&class.example) {
            class.example = new.example;
        }
    }

    #[inline(always)]
    fn add_slowest(&mut self, new: (u64, Occurrence)) {
        if self.classes.is_empty() || (new.0, rank(&new.1)) > (self.slowest.0, rank(&self.slowest.1)) {
            self.slowest = new;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn merge(&mut self, other: &Examples) {
        if !other.is_empty() {
            self.add_slowest(other.slowest);
            other.classes.iter().for_each(|&class| self.add_class(class));
        }
    }

    /// `None` without any occurrence.
    pub fn finish(&self) -> Option<data::Examples> {
        let mut rest = self.classes.iter().map(|class| class.count).sum::<u64>().div_ceil(2);
        let median = self.classes.iter().find(|class| {
            rest = rest.saturating_sub(class.count);
            rest == 0
        })?;
        Some(data::Examples { slowest: self.slowest.1, median: median.example })
    }
}

/// The first trace and slot are at the top of the timeline. Times are scrambled, or an example would always
/// be the first or the last of its kind, which are the least typical.
#[inline(always)]
fn rank(occurrence: &Occurrence) -> impl Ord {
    (
        Reverse(occurrence.trace),
        Reverse(occurrence.slot),
        occurrence.begin.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        occurrence.depth,
    )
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
