//! The lowest layer: bytes to tokens.
//!
//! Tokens have no separators. The first byte of each gives its length, and time is the running sum of their deltas.
//! [`Tokens`] takes them one by one; the decoder uses the faster [`cut`](crate::cut), which is built from the same tables.

pub(crate) mod clock;
mod describe;
pub(crate) mod kind;
pub(crate) mod layout;
pub(crate) mod soundness;

use crate::{Cycles, Error, Header};
use clock::Clock;
pub use kind::Kind;
use kind::{EXTENSION, Shape};
use layout::Layout;

/// Where a token starts, in nibbles.
pub(crate) type Position = usize;

pub(crate) const FIRST_TOKEN: Position = 2 * Header::SIZE;
/// The hardware writes whole lines of this many bytes.
const LINE_BYTES: usize = 32;

/// The bits from `position` on, with zeros past the end. No token is longer.
#[inline]
pub(crate) fn bits_at(trace: &[u8], position: Position) -> u128 {
    let rest = trace.get(position / 2..).unwrap_or_default();
    let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    u128::from_le_bytes(bytes) >> (position % 2 * 4)
}

/// A token without its time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawToken {
    pub(crate) position: Position,
    pub(crate) shape: Shape,
    pub(crate) bits: u128,
}

/// Cuts whole tokens from `position` on.
#[derive(Clone, Debug)]
pub(crate) struct RawTokens<'a> {
    trace: &'a [u8],
    layout: &'static Layout,
    /// Of the next token.
    pub(crate) position: Position,
    pub(crate) is_extending: bool,
}

impl<'a> RawTokens<'a> {
    pub(crate) fn new(trace: &'a [u8], layout: &'static Layout, position: Position) -> RawTokens<'a> {
        RawTokens { trace, layout, position, is_extending: false }
    }
}

impl Iterator for RawTokens<'_> {
    type Item = RawToken;

    #[inline(always)]
    fn next(&mut self) -> Option<RawToken> {
        let position = self.position;
        let bits = bits_at(self.trace, position);
        let (shape, is_extending) = self.layout.shape_after(self.is_extending, bits as u8);
        let end = position + usize::from(shape.length);
        if end > 2 * self.trace.len() {
            return None;
        }
        (self.position, self.is_extending) = (end, is_extending);
        Some(RawToken { position, shape, bits: bits & ((1 << (4 * shape.length)) - 1) })
    }
}

impl Layout {
    /// How many bytes a trace of this length lacks to end where the hardware can. gfx9's header is not the hardware's.
    pub(crate) fn missing_from_line(&self, length: usize) -> usize {
        (if self.is_gfx9() { Header::SIZE } else { 0 }).wrapping_sub(length) % LINE_BYTES
    }

    /// How far the delta of a token moves the clock.
    #[inline(always)]
    pub(crate) const fn cycles(&self, shape: Shape, word: u64) -> u64 {
        (shape.delta.get(word) << self.tick_shift) + shape.bias as u64
    }

    /// The shape of the token that starts with `byte`, and whether extensions may follow it.
    #[inline]
    pub(crate) const fn shape_after(&self, is_extending: bool, byte: u8) -> (Shape, bool) {
        let shape = if is_extending && byte & 1 == 1 { EXTENSION } else { self.shapes[byte as usize] };
        let is_extending = match shape.kind {
            Kind::WaveStartExtended => self.has_extensions,
            Kind::Padding | Kind::Extension => is_extending,
            _ => false,
        };
        (shape, is_extending)
    }
}

/// One token. Its `Display` form names its fields.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    /// The bit of the trace at which it starts.
    pub bit_offset: u64,
    /// Its length in bits.
    pub width: u32,
    /// Its content, first bit lowest.
    pub bits: u128,
    /// What it is.
    pub kind: Kind,
    /// The clock, once its delta is added.
    pub time: Cycles,
    layout: &'static Layout,
}

/// Every token of a trace after the header, sound or not.
#[derive(Debug)]
pub struct Tokens<'a> {
    pieces: RawTokens<'a>,
    clock: Clock,
    deltas: u64,
}

impl<'a> Tokens<'a> {
    /// Starts after the header of `trace`.
    pub fn new(trace: &'a [u8]) -> Result<Tokens<'a>, Error> {
        let layout = Layout::of(Header::parse(trace)?.generation);
        Ok(Tokens { pieces: RawTokens::new(trace, layout, FIRST_TOKEN), clock: Clock::default(), deltas: 0 })
    }
}

impl Iterator for Tokens<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        let RawToken { position, shape, bits } = self.pieces.next()?;
        let layout = self.pieces.layout;
        self.deltas += layout.cycles(shape, bits as u64);
        self.clock.follow(self.pieces.trace, layout, position, shape.kind, bits as u64, self.deltas);
        Some(Token {
            bit_offset: 4 * position as u64,
            width: 4 * u32::from(shape.length),
            bits,
            kind: shape.kind,
            time: self.clock.at(self.deltas),
            layout,
        })
    }
}
