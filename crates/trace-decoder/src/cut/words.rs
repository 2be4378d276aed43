//! Reads runs of data tokens, sixteen at a time. A trace of markers is little else.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16, u64x8};

use super::pattern::Pattern;
use super::strips::WalkState;
use super::{BLOCK_BYTES, Block, Window};
use crate::bits::Field;
use crate::token::Kind;
use crate::token::layout::LAYOUTS;
use crate::{Cycles, ShaderData, Slot, vectors};

const LANES: usize = 16;
/// No data token is shorter than three bytes.
const MOST_WORDS: usize = BLOCK_BYTES / 3 + 2 * LANES;

/// A word that a wave wrote, without its slot: a count of cycles, whether it is immediate, and its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Zeroable, bytemuck::Pod)]
#[repr(transparent)]
pub(crate) struct Word(u64);

impl Word {
    const CYCLES: u32 = 33;
    /// Its count of cycles stays below this.
    pub(crate) const REACH: u64 = 1 << (u64::BITS - Word::CYCLES);

    pub(crate) fn new(value: u32, is_immediate: bool) -> Word {
        Word(u64::from(value) | u64::from(is_immediate) << u32::BITS)
    }

    #[inline(always)]
    pub(crate) fn later(self, cycles: u64) -> Word {
        Word(self.0.wrapping_add(cycles << Word::CYCLES))
    }

    #[inline(always)]
    pub(crate) fn cycles(self) -> u64 {
        self.0 >> Word::CYCLES
    }

    /// Its cycles count from `origin`.
    #[inline(always)]
    pub(crate) fn unpack(self, origin: Cycles, slot: Slot) -> ShaderData {
        let (value, immediate) = (self.0 as u32, self.0 >> u32::BITS & 1 == 1);
        ShaderData { time: origin + self.cycles(), value, slot, immediate, privileged: false }
    }
}

/// Data tokens with nothing that is kept between them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Run {
    /// How many of the block's other tokens come before it.
    pub(crate) others: usize,
    /// As for a [`KeptToken`](super::KeptToken), of its first token.
    pub(crate) position: u16,
    pub(crate) queued: u16,
    pub(crate) first: usize,
    pub(crate) end: usize,
}

/// The words of a block's runs. Their cycles are the block's sum of deltas.
#[derive(Debug, Zeroable)]
pub(crate) struct Words {
    pub(crate) words: [Word; MOST_WORDS],
    /// By word: the bits of its token that name its slot.
    pub(crate) labels: [u32; MOST_WORDS],
}

/// Makes a run of `tokens` for as long as each is a sound word that no trap handler wrote, and returns how many. One
/// alone is not worth it. `missing` is as for [`WalkState::sum_with`].
#[inline(always)]
pub(super) fn keep_run<const GENERATION: usize>(
    window: &Window,
    tokens: &[WalkState],
    missing: &mut u32,
    block: &mut Block,
) -> usize {
    let is_data = |state: &WalkState| {
        let byte = window.byte::<GENERATION>(state.plain_position());
        const { &LAYOUTS[GENERATION] }.shapes[usize::from(byte)].kind.is_data()
    };
    if !tokens.first_chunk::<2>().is_some_and(|pair| pair.iter().all(is_data)) {
        return 0;
    }
    let first = block.runs.last().map_or(0, |run| run.end);
    let words = &mut *block.words;
    let taken = dispatch!(vectors::level(), simd => words.read::<_, GENERATION>(simd, first, window, tokens, missing));
    let (position, queued) = (tokens[0].plain_position() as u16, block.queues.length);
    block.runs.push_if(taken > 0, Run { others: block.others.len(), position, queued, first, end: first + taken });
    taken
}

impl Words {
    #[inline(always)]
    fn read<S: Simd, const GENERATION: usize>(
        &mut self,
        simd: S,
        first: usize,
        window: &Window,
        tokens: &[WalkState],
        missing: &mut u32,
    ) -> usize {
        let layout = const { &LAYOUTS[GENERATION] };
        let [whole, byte] = const {
            [Pattern::of(&LAYOUTS[GENERATION], Kind::Data), Pattern::of(&LAYOUTS[GENERATION], Kind::DataByte)]
        };
        let (zeros, start) = (u32x16::splat(simd, 0), u32::from(layout.data_start));
        let (mut taken, mut before) = (0, u32x16::splat(simd, *missing));
        loop {
            let left = tokens.len() - taken;
            let padded: [WalkState; LANES];
            let states = match tokens[taken..].first_chunk() {
                Some(states) => states,
                None => {
                    padded = pad(&tokens[taken..]);
                    &padded
                }
            };
            let [positions, deltas]: [u32x16<S>; 2] = WalkState::spread(simd, states);
            let states = WalkState::reread(states);
            let (front, back) =
                (gather(simd, window, &states[..LANES / 2]), gather(simd, window, &states[LANES / 2..]));
            let (mut low, mut high) = front.bitcast::<u32x16<S>>().deinterleave(back.bitcast::<u32x16<S>>());
            if layout.alignment == 1 {
                let is_odd = (positions & 1).simd_eq(1);
                (low, high) = (is_odd.select(low >> 4u32 | high << 28u32, low), is_odd.select(high >> 4u32, high));
            }

            let is_byte = (low & u32::from(byte.mask)).simd_eq(u32::from(byte.bits));
            let is_data = is_byte | (low & u32::from(whole.mask)).simd_eq(u32::from(whole.bits));
            let values = low >> start | high << (u32::BITS - start);
            let privilege =
                is_byte.select(values >> u8::BITS, high >> start) & layout.data_privilege(Kind::Data).max() as u32;
            let is_own = (privilege | low & layout.data_is_mask.mask() as u32).simd_eq(0);
            let has_slot = get(low, layout.data_slot.wave).cast_signed().simd_lt(i32::from(layout.waves_per_simd));

            // Both kinds have the same delta.
            let mut sums = get(low, whole.delta) << u32::from(layout.tick_shift);
            let is_missed = whole.delta.start + whole.delta.width > 8;
            if is_missed {
                sums = vectors::running_sums(sums);
            }
            let stamps = (before + sums + deltas) << 1u32 | is_byte.select(zeros + 1, zeros);
            let (front, back) = is_byte.select(values & 0xff, values).interleave(stamps);
            let words = &mut self.words[first + taken..][..LANES];
            bytemuck::cast_slice_mut(words).copy_from_slice(&[front.to_array(), back.to_array()]);
            let labels = get(low & layout.data_slot.mask() as u32, layout.data_label());
            labels.store_slice(&mut self.labels[first + taken..][..LANES]);

            let sound = (is_data & is_own & has_slot).to_bitmask();
            if sound != (1 << LANES) - 1 || left <= LANES {
                let last = left.min(sound.trailing_ones() as usize);
                if is_missed {
                    *missing = [before.to_array(), (before + sums).to_array()].as_flattened()[LANES - 1 + last];
                }
                return taken + last;
            }
            (taken, before) = (taken + LANES, before + if is_missed { sums[LANES - 1] } else { 0 });
        }
    }
}

#[inline(always)]
fn gather<S: Simd>(simd: S, window: &Window, states: &[WalkState]) -> u64x8<S> {
    u64x8::from_fn(
        simd,
        #[inline(always)]
        |lane| window.long_bits(states[lane].plain_position() / 2),
    )
}

/// Repeats the last of `tokens`. Inlined, half of this would be done for every vector.
#[inline(never)]
fn pad(tokens: &[WalkState]) -> [WalkState; LANES] {
    std::array::from_fn(|lane| tokens[lane.min(tokens.len() - 1)])
}

#[inline(always)]
fn get<S: Simd>(bits: u32x16<S>, field: Field) -> u32x16<S> {
    bits >> u32::from(field.start) & field.max() as u32
}
