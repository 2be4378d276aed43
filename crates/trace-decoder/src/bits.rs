//! Bit fields of little-endian words.

/// A run of bits. One constant serves the decoder, the encoder and the dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub(crate) start: u8,
    pub(crate) width: u8,
}

impl Field {
    /// A field that this token or GPU lacks: it reads as 0.
    pub(crate) const ABSENT: Field = Field::new(0, 0);

    pub(crate) const fn new(start: u8, width: u8) -> Field {
        Field { start, width }
    }

    /// The largest value that fits.
    #[inline(always)]
    pub(crate) const fn max(self) -> u64 {
        (1 << self.width) - 1
    }

    /// Its bits, in their place.
    #[inline(always)]
    pub(crate) const fn mask(self) -> u64 {
        self.max() << self.start
    }

    #[inline(always)]
    pub(crate) const fn get(self, word: u64) -> u64 {
        word >> self.start & self.max()
    }

    #[inline(always)]
    pub(crate) const fn is_set(self, word: u64) -> bool {
        self.get(word) != 0
    }

    /// `value` in this field's place, cut to its width.
    #[inline(always)]
    pub(crate) const fn put(self, value: u64) -> u64 {
        (value & self.max()) << self.start
    }
}
