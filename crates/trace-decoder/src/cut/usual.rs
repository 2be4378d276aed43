//! Queues the tokens of gfx10 and later that are about exactly one wave, sixteen at a time.
//!
//! Waves take turns at random, so the kind of the next token cannot be predicted. Each token is therefore read as every
//! kind, in vectors, with no branch and no table.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x32, u16x16, u32x8, u32x16};

use super::pattern::Pattern;
use super::strips::WalkState;
use super::{Queues, Tag, Window};
use crate::bits::Field;
use crate::engine::opcodes::{self, CODES, TWO_PASSES, VALU};
use crate::token::Kind;
use crate::token::layout::{LAYOUTS, Layout, rdna};
use crate::vectors;

/// The queue for the instructions of the neighbouring SIMD. Its number has every bit set.
pub(crate) const NEIGHBOUR: usize = Queues::COUNT - 1;
/// The queue for tokens that name their wave by its rank.
pub(crate) const RANKED: usize = Queues::COUNT - 2;
/// The [`Tag`] of a token that is not about exactly one wave of the SIMD.
const UNUSUAL: u16 = u16::MAX;

const LANES: usize = 16;
/// How many tokens are read ahead: about those of one strip.
const BATCH: usize = 32 * LANES;
const KINDS: [Kind; 6] =
    [Kind::Instruction, Kind::Valu, Kind::ValuByRank, Kind::Immediate, Kind::ImmediateMask, Kind::Ready];

/// The code of a token without an opcode. It lies behind the real ones, with room for a rank.
pub(crate) const fn code_of(kind: Kind) -> usize {
    CODES + (kind as usize) * (1 << rdna::RANK_CODE.width)
}

/// Whether a token that starts with `byte` can be usual. The walk must have counted its delta.
pub(super) const fn may_be_usual(layout: &Layout, byte: u8) -> bool {
    let (shape, mut index) = (layout.shapes[byte as usize], 0);
    while index < KINDS.len() && KINDS[index] as u8 != shape.kind as u8 {
        index += 1;
    }
    index < KINDS.len() && shape.has_delta_in_first_byte()
}

/// By the rank code of gfx1250.
const RANK_CYCLES: [u8; 16] = {
    let (layout, mut cycles, mut code) = (Layout::of(crate::Generation::Gfx1250), [0; _], 0);
    while code < cycles.len() {
        let word = rdna::RANK_CODE.put(code as u64) | layout.prefix(Kind::ValuByRank) as u64;
        cycles[code] = layout.cycles(layout.shapes[word as usize], word) as u8;
        code += 1;
    }
    cycles
};

/// Each shift of this number has other top four bits. They give the number of a bit, which vectors cannot count.
const DE_BRUIJN: u16 = 0x09af;
const BIT_NUMBERS: [u8; 16] = {
    let (mut numbers, mut bit) = ([0; _], 0);
    while bit < u16::BITS {
        numbers[(DE_BRUIJN << bit >> 12) as usize] = bit as u8;
        bit += 1;
    }
    numbers
};

/// Sixteen tokens, as their first two bytes and as their second and third.
#[derive(Clone, Copy)]
struct Words<S: Simd, const GENERATION: usize>(u16x16<S>, u16x16<S>);

impl<S: Simd, const GENERATION: usize> Words<S, GENERATION> {
    const PATTERNS: [Pattern; KINDS.len()] = {
        let (mut patterns, mut index) = ([Pattern::NEVER; _], 0);
        while index < KINDS.len() {
            let pattern = Pattern::of(&LAYOUTS[GENERATION], KINDS[index]);
            if pattern.mask != 0 && may_be_usual(&LAYOUTS[GENERATION], pattern.bits as u8) {
                patterns[index] = pattern;
            }
            index += 1;
        }
        patterns
    };

    #[inline(always)]
    fn splat(self, value: u16) -> u16x16<S> {
        u16x16::splat(self.0.simd, value)
    }

    #[inline(always)]
    fn get(self, field: Field) -> u16x16<S> {
        let (bytes, start) = if field.start < 8 { (self.0, field.start) } else { (self.1, field.start - 8) };
        bytes >> u32::from(start) & field.max() as u16
    }

    /// Looks up each of `indices`, which are below 16.
    #[inline(always)]
    fn look_up(self, table: [u8; 16], indices: u16x16<S>) -> u16x16<S> {
        let table = u8x32::load_array(self.0.simd, bytemuck::cast([table; 2]));
        table.swizzle_dyn_within_blocks(indices.to_bytes()).bitcast::<u16x16<S>>() & 0xff
    }

    /// Their waves and codes, if they were of this `kind`.
    #[inline(always)]
    fn read_as(self, kind: Kind) -> [u16x16<S>; 2] {
        let (layout, code) = (const { &LAYOUTS[GENERATION] }, self.splat(code_of(kind) as u16));
        let passes = TWO_PASSES.ilog2();
        match kind {
            Kind::Instruction => {
                [self.get(layout.instruction_wave), self.get(layout.opcode) | self.get(layout.two_passes) << passes]
            }
            Kind::Valu => [self.get(rdna::VALU_WAVE), self.get(rdna::VALU_TWO_PASSES) << passes | VALU],
            Kind::ValuByRank => [self.splat(0), code | self.get(rdna::RANK_CODE)],
            Kind::Immediate => [self.get(layout.immediate_wave), code],
            _ => {
                let waves = self.get(rdna::WAVE_MASK);
                let wave = self.look_up(BIT_NUMBERS, (waves * DE_BRUIJN) >> 12u32);
                [(waves ^ (waves - 1)).simd_gt(waves - 1).select(wave, self.splat(layout.waves_per_simd.into())), code]
            }
        }
    }

    /// Puts in the wave, the code and the cycles of those that match the pattern `index`.
    #[inline(always)]
    fn take(self, index: usize, [waves, codes, cycles]: &mut [u16x16<S>; 3]) {
        let Pattern { kind, mask, bits, delta } = Self::PATTERNS[index];
        if kind == Kind::Invalid {
            return;
        }
        let ([wave, code], is_kind) = (self.read_as(kind), (self.0 & mask).simd_eq(bits));
        let own = match kind {
            Kind::ValuByRank => self.look_up(RANK_CYCLES, self.get(rdna::RANK_CODE)),
            _ => self.get(delta),
        };
        (*waves, *codes, *cycles) =
            (is_kind.select(wave, *waves), is_kind.select(code, *codes), is_kind.select(own, *cycles));
    }

    /// Their tags and, for those that are usual, their cycles.
    #[inline(always)]
    fn read(self) -> [u16x16<S>; 2] {
        let layout = const { &LAYOUTS[GENERATION] };
        let mut found = [self.splat(layout.waves_per_simd.into()), self.splat(0), self.splat(0)];
        self.take(0, &mut found);
        self.take(1, &mut found);
        self.take(2, &mut found);
        self.take(3, &mut found);
        self.take(4, &mut found);
        self.take(5, &mut found);
        let [waves, codes, cycles] = found;

        let (mut queues, opcodes) = (waves, codes & !(TWO_PASSES * layout.two_passes.max() as u16));
        for (first, count) in const { opcodes::other_simd_codes(LAYOUTS[GENERATION].generation) } {
            queues = (opcodes - first).simd_lt(count).select(self.splat(NEIGHBOUR as u16), queues);
        }
        if layout.rules.has_ranks {
            let is_ranked = (codes & !(rdna::RANK_CODE.max() as u16)).simd_eq(code_of(Kind::ValuByRank) as u16);
            queues = is_ranked.select(self.splat(RANKED as u16), queues);
        }
        let has_slot = waves.cast_signed().simd_lt(i16::from(layout.waves_per_simd));
        [has_slot.select(queues << Tag::CODE_BITS | codes, self.splat(UNUSUAL)), cycles]
    }
}

/// Tokens that were read as if all were usual. Stopping at each unusual one would waste the work in flight.
#[derive(Debug, Zeroable)]
pub(super) struct Batch {
    /// Past the last one, they are [`UNUSUAL`].
    tags: [u16; BATCH + LANES],
    /// The deltas of their states, and their own.
    sums: [u32; BATCH + LANES],
    /// How many tokens of their list were left at the first.
    left: usize,
}

impl Batch {
    /// Must come before the first token of each list.
    pub(super) fn forget(&mut self) {
        self.left = usize::MAX;
    }

    /// Queues `tokens` for as long as each is usual, and returns how many. `deltas` makes up the block's sum.
    #[inline(always)]
    pub(super) fn queue<const GENERATION: usize>(
        &mut self,
        window: &Window,
        tokens: &[WalkState],
        deltas: u32,
        queues: &mut Queues,
    ) -> usize {
        if self.left - tokens.len() >= BATCH {
            self.left = tokens.len();
            let tokens = &tokens[..tokens.len().min(BATCH)];
            dispatch!(vectors::level(), simd => self.read::<_, GENERATION>(simd, window, tokens));
        }
        dispatch!(vectors::level(), simd => self.copy_run(simd, self.left - tokens.len(), deltas, queues))
    }

    #[inline(always)]
    fn read<S: Simd, const GENERATION: usize>(&mut self, simd: S, window: &Window, tokens: &[WalkState]) {
        let (whole, rest) = tokens.as_chunks::<LANES>();
        let mut last = [WalkState::new(0, false); LANES];
        last[..rest.len()].copy_from_slice(rest);
        let places = self.tags.as_chunks_mut::<LANES>().0.iter_mut().zip(self.sums.as_chunks_mut::<LANES>().0);
        for (index, (tags, sums)) in places.take(tokens.len().div_ceil(LANES)).enumerate() {
            let [first, second]: &[[WalkState; LANES / 2]; 2] = bytemuck::cast_ref(whole.get(index).unwrap_or(&last));
            let ((low, low_sums), (high, high_sums)) = (fetch(simd, window, first), fetch(simd, window, second));
            let words = Words::<S, GENERATION>(low.narrow(high), (low >> 8u32).narrow(high >> 8u32));
            let [found, cycles] = words.read();
            let (low_cycles, high_cycles) = cycles.widen();
            (*tags, *sums) = (found.to_array(), (low_sums + low_cycles).combine(high_sums + high_cycles).to_array());
        }
        self.tags[tokens.len()] = UNUSUAL;
    }

    #[inline(always)]
    fn copy_run<S: Simd>(&self, simd: S, first: usize, deltas: u32, queues: &mut Queues) -> usize {
        let mut taken = 0;
        loop {
            let (from, to) = (first + taken, usize::from(queues.length.wrapping_add(taken as u16)));
            let tags = u16x16::from_slice(simd, &self.tags[from..][..LANES]);
            tags.store_slice(bytemuck::cast_slice_mut(&mut queues.tags[to..][..LANES]));
            (u32x16::from_slice(simd, &self.sums[from..][..LANES]) + deltas)
                .store_slice(&mut queues.deltas[to..][..LANES]);
            if let unusual @ 1.. = tags.simd_eq(UNUSUAL).to_bitmask() {
                taken += unusual.trailing_zeros() as usize;
                queues.length += taken as u16;
                return taken;
            }
            taken += LANES;
        }
    }
}

/// At least 24 bits of each token, and the deltas of its state.
#[inline(always)]
fn fetch<S: Simd>(simd: S, window: &Window, states: &[WalkState; 8]) -> (u32x8<S>, u32x8<S>) {
    let [positions, sums]: [u32x8<S>; 2] = WalkState::spread(simd, states);
    let states = WalkState::reread(states);
    let bytes = u32x8::from_fn(
        simd,
        #[inline(always)]
        |lane| window.bits(states[lane].plain_position() / 2),
    );
    (bytes >> ((positions & 1) << 2u32), sums)
}
