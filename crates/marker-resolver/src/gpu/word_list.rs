//! A wave's words, in either of the forms in which the decoder holds them.

use std::ops::Range;

use trace_decoder::{ShaderData, SlotWords};

pub(super) trait WordList: Copy {
    fn each(self) -> impl DoubleEndedIterator<Item = ShaderData> + ExactSizeIterator;

    fn slice(self, range: Range<usize>) -> Self;

    /// A time shortly before the first word, from which that of each is quickly counted.
    fn origin(self) -> u64;

    #[inline(always)]
    fn count(self) -> usize {
        self.each().len()
    }

    #[inline(always)]
    fn at_most(self, count: usize) -> Self {
        self.slice(0..count.min(self.count()))
    }

    #[inline(always)]
    fn next_and_rest(self) -> Option<(ShaderData, Self)> {
        Some((self.each().next()?, self.slice(1..self.count())))
    }
}

impl WordList for &[ShaderData] {
    #[inline(always)]
    fn each(self) -> impl DoubleEndedIterator<Item = ShaderData> + ExactSizeIterator {
        self.iter().copied()
    }

    #[inline(always)]
    fn slice(self, range: Range<usize>) -> Self {
        &self[range]
    }

    #[inline(always)]
    fn origin(self) -> u64 {
        self.first().map_or(0, |word| word.time.0)
    }
}

impl WordList for SlotWords<'_> {
    #[inline(always)]
    fn each(self) -> impl DoubleEndedIterator<Item = ShaderData> + ExactSizeIterator {
        self.iter()
    }

    #[inline(always)]
    fn slice(self, range: Range<usize>) -> Self {
        SlotWords::slice(self, range)
    }

    #[inline(always)]
    fn origin(self) -> u64 {
        self.origin.0
    }
}
