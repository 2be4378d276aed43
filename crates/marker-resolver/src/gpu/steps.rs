//! Parts a wave's words into enters and exits, and finds where each stands, sixteen words at a time.
//!
//! That follows from running sums of the words' flags, so no word has to wait for the one before it.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};
use marker_format::{MarkerId, Word};
use trace_decoder::vectors::running_sums;

use super::word_list::WordList;

const LANES: usize = 16;
/// Steps count in bytes, which spares the tables that they index a bounds check.
pub(super) const COUNTS: usize = 1 << u8::BITS;
/// Words come less than this long after their origin.
pub(super) const REACH: u64 = 1 << 31;

/// Where a wave stands. A word's own step lies after its exit and before its enter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(4))]
pub(super) struct Step {
    /// How many spans are open.
    pub depth: u8,
    /// A depth below zero borrows from this.
    borrow: u8,
    /// How many spans have opened, with those that were open before the words.
    pub enters: u8,
    /// How many spans have closed.
    pub exits: u8,
}

impl Step {
    const ZERO: Step = Step::start(0);

    pub const fn start(depth: u8) -> Step {
        Step { depth, borrow: 0, enters: depth, exits: 0 }
    }

    /// As one number, to be summed in one go.
    const fn bits(self) -> u32 {
        u32::from_le_bytes([self.depth, self.borrow, self.enters, self.exits])
    }
}

/// A vector may be stored from any count on.
type Column<T> = [T; COUNTS + LANES];

/// Some enters or exits.
#[derive(Debug, Zeroable)]
pub(super) struct Markers {
    pub steps: Column<Step>,
    /// From the origin of the words.
    pub cycles: Column<u32>,
}

/// What is known of some words.
#[derive(Debug, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Steps {
    /// By word.
    pub all: Column<Step>,
    words: Column<u32>,
    cycles: Column<u32>,
    /// By [`Step::enters`] after the word.
    pub enters: Markers,
    /// Likewise.
    pub enter_words: Column<u32>,
    /// By [`Step::exits`] before the word.
    pub exits: Markers,
    /// Some word is neither an enter nor [`Word::EXIT`].
    pub has_others: bool,
}

/// Where a wave stands before the words.
#[derive(Clone, Copy, Debug)]
pub(super) struct Start {
    pub depth: u8,
    /// So many spans must stay open.
    pub floor: u8,
    /// No word may come earlier.
    pub cycles: u32,
}

impl Steps {
    /// Takes `words` as long as they are markers, keep the order of time, and find a span to close. Returns how many.
    #[inline(never)]
    pub fn find(&mut self, level: Level, words: impl WordList, start: Start) -> usize {
        let words = words.at_most(COUNTS - 1 - usize::from(start.depth));
        dispatch!(level, _ => unpack(words, &mut self.words, &mut self.cycles));
        dispatch!(level, simd => self.part(simd, words.count(), start))
    }

    /// Where the wave stands after the first `words`.
    pub fn after(&self, words: impl WordList, start: Start) -> Step {
        let Some(last) = words.each().next_back() else { return Step::start(start.depth) };
        let (step, enter) = (self.all[words.count() - 1], u8::from(Word::from_bits(last.value).enter));
        Step { depth: step.depth + enter, enters: step.enters + enter, ..step }
    }

    #[inline(always)]
    fn part<S: Simd>(&mut self, simd: S, count: usize, start: Start) -> usize {
        const ENTER: u32 = Step::start(1).bits();
        const EXIT: u32 = Step { exits: 1, ..Step::ZERO }.bits() - Step { depth: 1, ..Step::ZERO }.bits();
        const BORROW: u32 = Step { borrow: 1, ..Step::ZERO }.bits();
        let Steps { all, words, cycles, enters, enter_words, exits, has_others } = self;
        let zeros = u32x16::splat(simd, 0);
        let (mut before, mut earlier) = (Step::start(start.depth).bits(), zeros + start.cycles);
        *has_others = false;
        for first in (0..count.min(COUNTS)).step_by(LANES) {
            let words = u32x16::from_slice(simd, &words[first..][..LANES]);
            let cycles = u32x16::from_slice(simd, &cycles[first..][..LANES]);
            let is_enter = (words & Word::enter(MarkerId(0)).to_bits()).simd_ne(0);
            let is_exit = (words & Word::EXIT.to_bits()).simd_ne(0);
            let entered = is_enter.select(zeros + ENTER, zeros);
            let sums = running_sums(is_exit.select(entered + EXIT, entered));
            let steps = sums - entered + before;
            steps.store_slice(cast_slice_mut(&mut all[first..][..LANES]));

            let counts: Step = bytemuck::cast(before);
            let (enter, exit) = (usize::from(counts.enters) + 1, usize::from(counts.exits));
            words.compress(is_enter).store_slice(&mut enter_words[enter..][..LANES]);
            cycles.compress(is_enter).store_slice(&mut enters.cycles[enter..][..LANES]);
            steps.compress(is_enter).store_slice(cast_slice_mut(&mut enters.steps[enter..][..LANES]));
            cycles.compress(is_exit).store_slice(&mut exits.cycles[exit..][..LANES]);
            steps.compress(is_exit).store_slice(cast_slice_mut(&mut exits.steps[exit..][..LANES]));
            *has_others |= !(is_enter | words.simd_eq(Word::EXIT.to_bits())).all_true();

            let is_nested = ((steps - u32::from(start.floor)) & BORROW).simd_eq(0);
            let is_in_order = cycles.simd_ge(earlier.slide::<{ LANES - 1 }>(cycles)) & cycles.simd_lt(REACH as u32);
            let sound = (is_nested & is_in_order).to_bitmask();
            if sound != (1 << LANES) - 1 {
                return count.min(first + sound.trailing_ones() as usize);
            }
            (before, earlier) = (before.wrapping_add(sums[LANES - 1]), cycles);
        }
        count
    }
}

/// A word that is no marker, or lies out of reach, gets [`REACH`]. Exits fill the last vector.
#[inline(always)]
fn unpack(words: impl WordList, bits: &mut Column<u32>, cycles: &mut Column<u32>) {
    for ((bits, cycles), word) in bits.iter_mut().zip(cycles).zip(words.each()) {
        let since = if word.privileged { REACH } else { word.time.0.wrapping_sub(words.origin()) };
        (*bits, *cycles) = (word.value, since.min(REACH) as u32);
    }
    bits[words.count()..][..LANES].fill(Word::EXIT.to_bits());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use trace_decoder::vectors::levels;
    use trace_decoder::{Cycles, ShaderData, Slot};

    use super::*;

    /// Mostly sound words, so that a round often gets far.
    fn words() -> impl Strategy<Value = Vec<ShaderData>> {
        let value = prop_oneof![8 => Just(Word::EXIT.to_bits()), 9 => (1..9u32).prop_map(|id| Word::enter(MarkerId(id)).to_bits()), 1 => any::<u32>()];
        let delta = prop_oneof![900 => 0..50i64, 1 => Just(-1), 1 => Just(REACH as i64 - 1000), 1 => Just(1 << 32)];
        prop::collection::vec((value, delta, prop::bool::weighted(0.002)), 0..300).prop_map(|words| {
            let mut time = 1000u64;
            let word = |(value, delta, privileged)| {
                time = time.saturating_add_signed(delta);
                ShaderData { time: Cycles(time), value, slot: Slot::default(), immediate: false, privileged }
            };
            words.into_iter().map(word).collect()
        })
    }

    proptest! {
        #[test]
        fn every_level_agrees_with_counting(words in words(), floor in 0..3u8, above in 0..30u8) {
            let (words, start) = (&words[..], Start { depth: floor + above, floor, cycles: 0 });
            for level in levels() {
                let mut steps = Steps::zeroed();
                let found = steps.find(level, words, start);
                let (mut step, mut earlier, mut count) = (Step::start(start.depth), 0, 0);
                for data in words.iter().take(COUNTS - 1 - usize::from(start.depth)) {
                    let (word, cycles) = (Word::from_bits(data.value), data.time.0.wrapping_sub(words.origin()));
                    if data.privileged || !(earlier..REACH).contains(&cycles) || word.exit && step.depth == floor {
                        break;
                    }
                    if word.exit {
                        let exit = usize::from(step.exits);
                        step = Step { depth: step.depth - 1, exits: step.exits + 1, ..step };
                        prop_assert_eq!((steps.exits.steps[exit], steps.exits.cycles[exit].into()), (step, cycles));
                    }
                    if word.enter {
                        let enter = usize::from(step.enters) + 1;
                        prop_assert_eq!((steps.enters.steps[enter], steps.enters.cycles[enter].into()), (step, cycles));
                        prop_assert_eq!(steps.enter_words[enter], data.value);
                        step = Step { depth: step.depth + 1, enters: step.enters + 1, ..step };
                    }
                    prop_assert!(steps.has_others || word.enter || word == Word::EXIT);
                    (earlier, count) = (cycles, count + 1);
                    prop_assert_eq!(steps.after(&words[..count], start), step);
                }
                prop_assert_eq!(found, count);
            }
        }
    }
}
