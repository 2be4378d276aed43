//! The words of one slot, as the decoder holds them.

use std::ops::Range;

use crate::cut::Word;
use crate::{Cycles, ShaderData, Slot};

/// Some words of one slot, none of which a trap handler wrote. They are half the size of [`ShaderData`], which counts
/// where a trace has little else.
#[derive(Clone, Copy, Debug)]
pub struct SlotWords<'a> {
    /// The slot of their wave.
    pub slot: Slot,
    /// Their times are kept as cycles from then, in 31 bits.
    pub origin: Cycles,
    pub(crate) words: &'a [Word],
}

impl<'a> SlotWords<'a> {
    /// In the order of the stream.
    #[inline(always)]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = ShaderData> + ExactSizeIterator + use<'a> {
        let SlotWords { slot, origin, words } = self;
        words.iter().map(move |word| word.unpack(origin, slot))
    }

    /// Those in `range`, as of a slice.
    #[inline(always)]
    #[must_use]
    pub fn slice(self, range: Range<usize>) -> SlotWords<'a> {
        SlotWords { words: &self.words[range], ..self }
    }
}
