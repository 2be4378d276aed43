//! The bytes of the block that is being cut.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u16x16};

use super::OVERHANG;
use super::gfx9::{KIND, LAYOUT, PAUSE};
use super::strips::WalkState;
use crate::token::Position;
use crate::token::layout::{LAYOUTS, Layout};
use crate::vectors;

/// A copy of a block's bytes. It has room for any position of a walk, so that no read needs a bounds check.
#[derive(Debug, bytemuck::Zeroable)]
pub(super) struct Window {
    pub(super) bytes: [u8; WalkState::POSITION_LIMIT / 2 + OVERHANG],
    /// On gfx9, the key of each word. Where tokens can start at any nibble, the byte that starts at each.
    keys: [u8; WalkState::POSITION_LIMIT + OVERHANG],
}

impl Window {
    /// The key of a pause of gfx9 is this plus its delta.
    pub(super) const PAUSES: usize = 256;
    pub(super) const KEYS: usize = 2 * Window::PAUSES;

    /// Takes the first `length` bytes of `rest`, and the overhang behind them.
    pub(super) fn fill(&mut self, layout: &Layout, rest: &[u8], length: usize) {
        let bytes = &rest[..rest.len().min(length + OVERHANG)];
        // glibc copies over 2 kB with `rep movsb`, which on Zen 3 crawls when both places lie alike in their pages.
        for (to, from) in self.bytes.chunks_mut(2 << 10).zip(bytes.chunks(2 << 10)) {
            to[..from.len()].copy_from_slice(from);
        }
        self.bytes[bytes.len()..length + OVERHANG].fill(0);
        if layout.alignment == 1 {
            let (bytes, pairs) = (&self.bytes[..=length + OVERHANG], self.keys.as_chunks_mut().0);
            dispatch!(vectors::level(), _ => spread(bytes, pairs));
        }
    }

    /// Must come before [`key`](Window::key) on gfx9, where most blocks need the keys of only their last bytes.
    pub(super) fn find_gfx9_keys(&mut self, nibbles: std::ops::Range<Position>) {
        let parts = nibbles.start / 64..nibbles.end.div_ceil(64);
        let (words, keys) = (self.bytes.as_chunks().0, self.keys.as_chunks_mut().0);
        dispatch!(vectors::level(), simd => find_gfx9_keys(simd, &words[parts.clone()], &mut keys[parts]));
    }

    /// All that a walk needs of the token at `position`: its first byte, unless it is a pause of gfx9.
    #[inline(always)]
    pub(super) fn key<const GENERATION: usize>(&self, position: Position) -> usize {
        if const { LAYOUTS[GENERATION].is_gfx9() } {
            usize::from(u16::from_le_bytes(*self.keys[position / 2..].first_chunk().unwrap_or(&[0; 2]))) % Window::KEYS
        } else {
            self.byte::<GENERATION>(position).into()
        }
    }

    /// The byte from the nibble `position` on.
    #[inline(always)]
    pub(super) fn byte<const GENERATION: usize>(&self, position: Position) -> u8 {
        if LAYOUTS[GENERATION].alignment == 1 { self.keys[position] } else { self.bytes[position / 2] }
    }

    /// Four bytes from `byte` on.
    #[inline(always)]
    pub(super) fn bits(&self, byte: usize) -> u32 {
        u32::from_le_bytes(*self.bytes[byte..].first_chunk().unwrap_or(&[0; 4]))
    }

    /// Eight bytes from `byte` on.
    #[inline(always)]
    pub(super) fn long_bits(&self, byte: usize) -> u64 {
        u64::from_le_bytes(*self.bytes[byte..].first_chunk().unwrap_or(&[0; 8]))
    }

    /// At least 60 bits from the nibble `position` on.
    #[inline(always)]
    pub(super) fn word<const GENERATION: usize>(&self, position: Position) -> u64 {
        let word = self.long_bits(position / 2);
        if LAYOUTS[GENERATION].alignment == 1 { word >> (position % 2 * 4) } else { word }
    }
}

/// Writes each of `bytes` but the last, and then the byte that starts in its middle.
#[inline(always)]
fn spread(bytes: &[u8], pairs: &mut [[u8; 2]]) {
    for ((pair, &byte), &next) in pairs.iter_mut().zip(bytes).zip(&bytes[1..]) {
        let (byte, next) = (u16::from(byte), u16::from(next));
        *pair = (byte | byte >> 4 << 8 | next << 12).to_le_bytes();
    }
}

/// Writes the key of each 16-bit word.
#[inline(always)]
fn find_gfx9_keys<S: Simd>(simd: S, words: &[[u8; 32]], keys: &mut [[u8; 32]]) {
    for (keys, &words) in keys.iter_mut().zip(words) {
        let words = u16x16::load_array(simd, bytemuck::cast(words));
        let is_pause = (words & (KIND.mask() | LAYOUT.status.mask()) as u16).simd_eq(u16::from(PAUSE.prefix));
        let pauses = words >> u32::from(PAUSE.delta.start) & PAUSE.delta.max() as u16 | Window::PAUSES as u16;
        *keys = bytemuck::cast(is_pause.select(pauses, words & 0xff).to_array());
    }
}
