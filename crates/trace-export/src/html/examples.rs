//! The slowest occurrence of a scope or an instruction, and one of about the median length.

use super::data::{self, Occurrence};

/// Lengths count as equal if this many of their leading bits are, which is to within about 3%.
const SIGNIFICANT_BITS: u32 = 6;

#[derive(Clone, Debug, Default)]
pub(super) struct Examples {
    classes: Vec<Class>,
    /// By [`class_number`].
    tallies: Vec<Tally>,
    /// With the time that it is ranked by.
    slowest: (u64, Ranked),
}

/// Occurrences of about one length.
#[derive(Clone, Copy, Debug)]
struct Class {
    /// With its tally's credit counted in.
    count: u64,
    example: Ranked,
}

/// What each new occurrence needs of its class. It is small, since a loop has thousands of classes.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    /// How many more occurrences the class can take before its `count` is brought up to date.
    credit: u16,
    /// One more than its place in `classes`, or 0.
    place: u16,
    /// That of its example. Occurrences of later slots cannot replace that.
    slot: u16,
}

/// Of equals, the higher rank is kept, so that the order of arrival does not matter.
#[derive(Clone, Copy, Debug, Default)]
struct Ranked {
    rank: u128,
    occurrence: Occurrence,
}

impl Examples {
    /// `whole` is its own time, without other code that ran in between. All must be of one trace.
    #[inline(always)]
    pub fn add(&mut self, occurrence: Occurrence, whole: u64) {
        // Ties for the slowest are common and come at random, so they take no branch of their own.
        let may_be_slowest =
            whole.saturating_add((occurrence.slot <= self.slowest.1.occurrence.slot).into()) > self.slowest.0;
        match self.tallies.get_mut(class_number(whole)) {
            Some(tally) if (tally.credit > 0) & (occurrence.slot > tally.slot) & !may_be_slowest => tally.credit -= 1,
            _ => self.add_ranked(Ranked { rank: rank(&occurrence), occurrence }, whole),
        }
    }

    #[inline(always)]
    fn add_ranked(&mut self, example: Ranked, whole: u64) {
        self.add_slowest(whole, example);
        self.add_class(class_number(whole), Class { count: 1, example });
    }

    #[inline(always)]
    fn add_class(&mut self, number: usize, new: Class) {
        if self.tallies.get(number).is_none_or(|tally| tally.place == 0) {
            self.open_class(number, new.example);
        }
        let tally = &mut self.tallies[number];
        let class = &mut self.classes[usize::from(tally.place) - 1];
        class.count += new.count + u64::from(u16::MAX - std::mem::replace(&mut tally.credit, u16::MAX));
        if new.example.rank > class.example.rank {
            class.example = new.example;
        }
        tally.slot = class.example.occurrence.slot;
    }

    #[cold]
    fn open_class(&mut self, number: usize, example: Ranked) {
        self.classes.push(Class { count: 0, example });
        self.tallies.resize(self.tallies.len().max(number + 1), Tally::default());
        self.tallies[number].place = self.classes.len() as u16;
    }

    /// In order of length, with their numbers and true counts.
    fn classes(&self) -> impl Iterator<Item = (usize, Class)> {
        self.tallies.iter().enumerate().filter_map(|(number, tally)| {
            let class = self.classes[usize::from(tally.place.checked_sub(1)?)];
            Some((number, Class { count: class.count - u64::from(tally.credit), ..class }))
        })
    }

    #[inline(always)]
    fn add_slowest(&mut self, whole: u64, new: Ranked) {
        if (whole, new.rank) > (self.slowest.0, self.slowest.1.rank) {
            self.slowest = (whole, new);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn merge(&mut self, other: &Examples) {
        if !other.is_empty() {
            self.add_slowest(other.slowest.0, other.slowest.1);
            other.classes().for_each(|(number, class)| self.add_class(number, class));
        }
    }

    /// `None` without any occurrence.
    pub fn finish(&self) -> Option<data::Examples> {
        let mut rest = self.classes().map(|(_, class)| class.count).sum::<u64>().div_ceil(2);
        let (_, median) = self.classes().find(|(_, class)| {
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
fn counts_hold_past_a_tallys_credit() {
    for (short, median) in [(200_000, 10), (199_999, 20)] {
        let mut examples = Examples::default();
        for (count, length) in [(short, 10), (200_000, 20)] {
            (0..count).for_each(|begin| {
                examples.add(Occurrence { slot: u16::from(begin > 0), begin, length, ..Occurrence::default() }, length)
            });
        }
        let found = examples.finish().unwrap().median;
        assert_eq!((found.length, found.slot), (median, 0));
    }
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
