//! The 32 bits that one marker writes into the trace.
//!
//! ```text
//!  31        32-bits 31-bits            2    1      0
//! | clock (optional) |        ID        | enter | exit |
//! ```

use core::fmt;

const EXIT: u32 = 1;
const ENTER: u32 = 2;
const FLAG_BITS: u32 = 2;

/// Names a marker within one code object. ID 0 names nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MarkerId(pub u32);

impl MarkerId {
    /// The width of an ID in a word that carries no clock.
    pub const BITS: u32 = u32::BITS - FLAG_BITS;
}

impl fmt::Display for MarkerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A marker word without its clock. With neither flag it is a point; with both, the exit comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    /// The scope entered or the point passed. An exit does not say which scope it closes.
    pub id: MarkerId,
    /// Opens the scope `id`.
    pub enter: bool,
    /// Closes the innermost open scope.
    pub exit: bool,
}

impl Word {
    /// Closes the innermost open scope.
    pub const EXIT: Self = Self { id: MarkerId(0), enter: false, exit: true };

    /// Opens a scope.
    pub const fn enter(id: MarkerId) -> Self {
        Self { id, enter: true, exit: false }
    }

    /// Marks an instant.
    pub const fn point(id: MarkerId) -> Self {
        Self { id, enter: false, exit: false }
    }

    /// Reads a word that carries no clock. [`Funcmap::decode`](crate::Funcmap::decode) knows whether it does.
    pub const fn from_bits(bits: u32) -> Self {
        Self { id: MarkerId(bits >> FLAG_BITS), enter: bits & ENTER != 0, exit: bits & EXIT != 0 }
    }

    /// The value to write, with the clock field zero.
    pub const fn to_bits(self) -> u32 {
        self.id.0 << FLAG_BITS | (self.enter as u32 * ENTER) | (self.exit as u32 * EXIT)
    }
}

/// Which bits of the shader clock gfx12 markers carry in their top bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClockLayout {
    bits: u32,
    shift: u32,
}

impl ClockLayout {
    /// `bits` bits of the clock, from bit `shift` up. `None` unless that leaves room for an ID and lies within the
    /// clock's low 32 bits.
    pub const fn new(bits: u32, shift: u32) -> Option<Self> {
        if bits > 0 && bits < MarkerId::BITS && shift <= u32::BITS - bits { Some(Self { bits, shift }) } else { None }
    }

    /// The width of the clock field.
    pub const fn bits(self) -> u32 {
        self.bits
    }

    /// The lowest clock bit kept: a sample is exact to `1 << shift` cycles.
    pub const fn shift(self) -> u32 {
        self.shift
    }

    /// The width left for the ID.
    pub const fn id_bits(self) -> u32 {
        MarkerId::BITS - self.bits
    }

    /// The value that a wave writes for `word` when its shader clock reads `clock`.
    pub const fn pack(self, word: Word, clock: u32) -> u32 {
        (clock >> self.shift) << (u32::BITS - self.bits) | word.to_bits()
    }

    /// Splits a packed value into its word and its clock sample, in cycles modulo `1 << (bits + shift)`.
    pub const fn unpack(self, packed: u32) -> (Word, u32) {
        (Word::from_bits(packed & (u32::MAX >> self.bits)), (packed >> (u32::BITS - self.bits)) << self.shift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_the_low_bits() {
        let id = MarkerId(5);
        let fused = Word { exit: true, ..Word::enter(id) };
        for (word, bits) in [(Word::point(id), 20), (Word::enter(id), 22), (fused, 23), (Word::EXIT, 1)] {
            assert_eq!((word.to_bits(), Word::from_bits(bits)), (bits, word));
        }
    }

    #[test]
    fn the_clock_window_is_the_high_bits() {
        let layout = ClockLayout::new(12, 4).unwrap();
        let word = Word::enter(MarkerId(0x3_ffff));
        assert_eq!(layout.pack(word, 0x7_abcd), 0xabcf_fffe);
        assert_eq!(layout.unpack(0xabcf_fffe), (word, 0xabc0));
    }

    #[test]
    fn a_layout_fits_the_word_and_the_clock() {
        assert!(ClockLayout::new(29, 3).is_some());
        for (bits, shift) in [(0, 4), (30, 0), (29, 4), (1, u32::MAX), (u32::MAX, 1)] {
            assert_eq!(ClockLayout::new(bits, shift), None);
        }
    }
}
