//! Turns a bin's words into [`ShaderData`] with vector instructions, which takes half the time.
#![allow(unsafe_code)]

use std::mem::offset_of;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u64x4};

use crate::cut::Word;
use crate::{Cycles, ShaderData, Slot, vectors};

const LANES: usize = 4;

/// Room for `COUNT` times [`LANES`] words.
#[derive(Debug)]
pub(super) struct Unpacked<const COUNT: usize>([[u64; 2 * LANES]; COUNT]);

impl<const COUNT: usize> Unpacked<COUNT> {
    pub(super) const EMPTY: Self = Unpacked([[0; _]; _]);

    /// The first `length` of `words`, whose cycles count from `origin`.
    pub(super) fn fill(
        &mut self,
        words: &[[Word; LANES]; COUNT],
        length: usize,
        origin: Cycles,
        slot: Slot,
    ) -> &[ShaderData] {
        const {
            assert!(cfg!(target_endian = "little") && size_of::<ShaderData>() == 16 && align_of::<ShaderData>() == 8);
            assert!(offset_of!(ShaderData, value) == 8 && offset_of!(ShaderData, slot) == 12);
            assert!(offset_of!(ShaderData, immediate) == 14 && offset_of!(ShaderData, privileged) == 15);
        };
        dispatch!(vectors::level(), simd => {
            for (place, words) in self.0.iter_mut().zip(words).take(length.div_ceil(LANES)) {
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
