//! Turns a bin's words into [`ShaderData`] with vector instructions, which takes half the time.
#![allow(unsafe_code)]

use std::mem::offset_of;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u64x4};

use super::bins::CAPACITY;
use crate::cut::Word;
use crate::{Cycles, ShaderData, Slot};

const LANES: usize = 4;

pub(crate) type WordVector = [Word; LANES];

/// Some words of one slot, as a bin holds them.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a> {
    /// Filled up to a whole vector.
    pub(crate) vectors: &'a [WordVector],
    pub(crate) head: PackedHead,
}

#[derive(Clone, Copy)]
pub(crate) struct PackedHead {
    pub(crate) slot: Slot,
    pub(crate) length: usize,
    /// From when the words' cycles count.
    origin: Cycles,
}

impl<'a> Packed<'a> {
    /// The first `length` of `words`.
    pub(super) fn new(words: &'a [Word], length: usize, origin: Cycles, slot: Slot) -> Packed<'a> {
        Packed { vectors: &words.as_chunks().0[..length.div_ceil(LANES)], head: PackedHead { slot, length, origin } }
    }
}

/// Room for the words of one bin.
#[derive(Debug)]
pub(crate) struct Unpacked([[u64; 2 * LANES]; CAPACITY as usize / LANES]);

impl Default for Unpacked {
    fn default() -> Self {
        Unpacked([[0; _]; _])
    }
}

impl Unpacked {
    pub(crate) fn fill(&mut self, Packed { vectors, head }: Packed<'_>) -> &[ShaderData] {
        let PackedHead { slot, length, origin } = head;
        const {
            assert!(cfg!(target_endian = "little") && size_of::<ShaderData>() == 16 && align_of::<ShaderData>() == 8);
            assert!(offset_of!(ShaderData, value) == 8 && offset_of!(ShaderData, slot) == 12);
            assert!(offset_of!(ShaderData, immediate) == 14 && offset_of!(ShaderData, privileged) == 15);
        };
        dispatch!(crate::vectors::level(), simd => {
            for (place, words) in self.0.iter_mut().zip(vectors) {
                let words = u64x4::load_array(simd, bytemuck::cast(*words));
                let rest = words & u64::from(u32::MAX) | (slot.index() as u64) << 32 | (words & 1 << u32::BITS) << 16u32;
                let (front, back) = ((words >> Word::CYCLES) + origin.0).interleave(rest);
                *place = front.combine(back).to_array();
            }
        });
        let numbers = &self.0.as_flattened()[..2 * length];
        // SAFETY: size and alignment fit, as asserted above. Each flag's byte is 0 or 1, and any bits suit the other fields.
        unsafe { std::slice::from_raw_parts(numbers.as_ptr().cast(), length) }
    }
}
