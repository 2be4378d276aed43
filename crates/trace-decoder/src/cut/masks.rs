//! Finds gfx9's tokens with vector instructions, 64 words of 16 bits at a time.
//!
//! Nearly all tokens are one word, or the two of an Issue. So the words that start a token follow from a few operations
//! on bit masks, and their times from a prefix sum.

use bytemuck::{Zeroable, cast, pod_read_unaligned};
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, mask8x64, u8x16, u8x64, u16x8, u16x32, u32x8};

use super::gfx9::{GFX9, KIND, LAYOUT, NIBBLES_PER_WORD, PAUSE, WORDS};
use super::others::FORMS;
use super::prefetch::prefetch;
use super::{BLOCK_BYTES, Block, Keep, KeptToken, Window};
use crate::bits::Field;
use crate::list::List;
use crate::token::{Kind, Position};
use crate::vectors;

const GROUP: usize = u64::BITS as usize;

/// Where the tokens of a block start.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(super) struct Starts {
    groups: [Masks; WORDS / GROUP],
    /// How many words they cover, and how far the last token reaches past those.
    words: usize,
    beyond: usize,
}

/// Where the tokens of a group of words start.
#[derive(Clone, Copy, Debug, Zeroable)]
struct Masks {
    all: u64,
    issues: u64,
    instructions: u64,
    rare: u64,
}

// Each step is a loop of its own, so that a mispredicted branch in one wastes no work of another.
impl Starts {
    /// Finds the tokens that start before the nibble `length`, all of which are whole. `rest` is the trace from here on.
    pub(super) fn find(&mut self, window: &Window, length: usize, rest: &[u8]) {
        self.words = length.div_ceil(NIBBLES_PER_WORD);
        let groups = &mut self.groups[..self.words.div_ceil(GROUP)];
        self.beyond = dispatch!(vectors::level(), simd => find_starts(simd, window, self.words, rest, groups));
    }

    /// Puts them in `block`, and returns where the next one starts.
    pub(super) fn sort(&self, window: &Window, keep: Keep, block: &mut Block) -> Position {
        let groups = &self.groups[..self.words.div_ceil(GROUP)];
        if keep == Keep::Instructions {
            block.deltas =
                dispatch!(vectors::level(), simd => sum_deltas(simd, window, groups, &mut block.reports.times));
            dispatch!(vectors::level(), simd => list_common(simd, window, groups, block));
            let reports = &block.reports;
            keep_rare(window, keep, groups, |word| reports.times[word], &mut block.others);
        } else {
            block.deltas =
                dispatch!(vectors::level(), simd => keep_rare_alone(simd, window, keep, groups, &mut block.others));
        }
        (self.words + self.beyond) * NIBBLES_PER_WORD
    }
}

/// The words of a group.
#[derive(Clone, Copy)]
struct Group<S: Simd>([u16x32<S>; 2]);

impl<S: Simd> Group<S> {
    #[inline(always)]
    fn read(simd: S, window: &Window, number: usize) -> Group<S> {
        let [low, high]: [[u16; 32]; 2] = pod_read_unaligned(&window.bytes[2 * GROUP * number..][..2 * GROUP]);
        Group([u16x32::load_array(simd, low), u16x32::load_array(simd, high)])
    }

    /// A field of each word, as a byte.
    #[inline(always)]
    fn get(self, field: Field) -> u8x64<S> {
        let (start, max) = (u32::from(field.start), field.max() as u16);
        (self.0[0] >> start & max).relaxed_narrow(self.0[1] >> start & max)
    }

    /// By word: the delta of the token that starts there, if `starts` has its bit.
    #[inline(always)]
    fn deltas(self, simd: S, starts: u64) -> u8x64<S> {
        let deltas =
            self.get(PAUSE.delta) & u8x64::load_array(simd, DELTA_MASKS).swizzle_dyn_within_blocks(self.get(KIND));
        mask8x64::from_bitmask(simd, starts).select(deltas, u8x64::splat(simd, 0))
    }

    /// The cycles of all those deltas.
    #[inline(always)]
    fn cycles(self, simd: S, starts: u64) -> u32 {
        u32::from(self.deltas(simd, starts).pairwise_widening_add().reduce_sum()) << LAYOUT.tick_shift
    }
}

/// Fills `groups` with the starts among the first `words`. Returns how far the last token reaches past those.
#[inline(always)]
fn find_starts<S: Simd>(simd: S, window: &Window, words: usize, rest: &[u8], groups: &mut [Masks]) -> usize {
    let mut next = 0;
    for (number, masks) in groups.iter_mut().enumerate() {
        let first = number * GROUP;
        prefetch(rest.as_ptr().wrapping_add(BLOCK_BYTES + 2 * first));
        prefetch(rest.as_ptr().wrapping_add(BLOCK_BYTES + 2 * first + GROUP));
        let group = Group::read(simd, window, number);
        let (kinds, waves) = (group.get(KIND), group.get(LAYOUT.instruction_wave).cast_signed());
        let has_slot = waves.simd_lt(LAYOUT.waves_per_simd.cast_signed());
        let is_issue = kinds.simd_eq(const { LAYOUT.prefix(Kind::Issue) }).to_bitmask();
        let is_instruction = (kinds.simd_eq(const { LAYOUT.prefix(Kind::Instruction) }) & has_slot).to_bitmask();
        let is_pause = (kinds ^ PAUSE.prefix | group.get(LAYOUT.status)).simd_eq(0).to_bitmask();
        let is_rare = !(is_issue | is_instruction | is_pause);

        let (end, mut all) = (GROUP.min(words - first), 0);
        while next < end {
            let open = u64::MAX >> (GROUP - end) & u64::MAX << next;
            let found = open & !(every_other(is_issue & open) << 1);
            // A rare token can have any length, so what was found holds only up to the first.
            let rare = found & is_rare;
            all |= found & (rare ^ rare.wrapping_sub(1));
            next = match rare.trailing_zeros() as usize {
                GROUP => end + ((found & is_issue) >> (end - 1)) as usize,
                at => {
                    at + usize::from(LAYOUT.shapes[usize::from(window.bytes[2 * (first + at)])].length)
                        / NIBBLES_PER_WORD
                }
            };
        }
        next -= end;
        *masks = Masks { all, issues: all & is_issue, instructions: all & is_instruction, rare: all & is_rare };
    }
    next
}

/// The first, third and so on of each run of set bits. In a run of words that look like an Issue, those are one.
#[inline(always)]
fn every_other(bits: u64) -> u64 {
    const EVEN: u64 = u64::MAX / 3;
    // Adding its first bit clears a whole run.
    let even_runs = bits & !bits.wrapping_add(bits & !(bits << 1) & EVEN);
    bits & !(even_runs ^ EVEN)
}

/// By kind: the mask of the delta, which always starts where a pause has its own.
const DELTA_MASKS: [u8; GROUP] = {
    let mut masks = [0; _];
    let mut index = 0;
    while index < masks.len() {
        let delta = LAYOUT.shapes[index % 16].delta;
        assert!(delta.width == 0 || delta.start == PAUSE.delta.start);
        masks[index] = delta.max() as u8;
        index += 1;
    }
    masks
};

/// Writes the block's sum of deltas at each word to `times`, and returns the last.
#[inline(always)]
fn sum_deltas<S: Simd>(simd: S, window: &Window, groups: &[Masks], times: &mut [u32]) -> u32 {
    let (mut before, zeros) = (0, u16x32::splat(simd, 0));
    for (number, (masks, times)) in groups.iter().zip(times.as_chunks_mut::<GROUP>().0).enumerate() {
        let (low, high) = Group::read(simd, window, number).deltas(simd, masks.all).widen();
        let mut sums = [[0; GROUP / 2]; 2];
        for (mut deltas, sums) in [low, high].into_iter().zip(&mut sums) {
            deltas <<= u32::from(LAYOUT.tick_shift);
            deltas += zeros.slide_within_blocks::<7>(deltas);
            deltas += zeros.slide_within_blocks::<6>(deltas);
            *sums = (deltas + zeros.slide_within_blocks::<4>(deltas)).to_array();
        }
        // Read back from memory, the sums widen and spread without crossing a vector's halves.
        let sums = std::hint::black_box(&sums).as_flattened().as_chunks::<8>().0;
        for (sums, times) in sums.iter().zip(times.as_chunks_mut::<8>().0) {
            *times = (u32x8::load_array(simd, sums.map(u32::from)) + before).to_array();
            before += u32::from(sums[7]);
        }
    }
    before
}

/// By a byte with a bit for each word: the positions of those that are set, and the shuffle that gathers them.
static SET_WORDS: [([u16; 8], [u8; 16]); 256] = {
    let mut table = [([0; _], [0; _]); _];
    let mut byte = 0;
    while byte < table.len() {
        let (mut bits, mut count) = (byte, 0);
        while bits != 0 {
            let word = bits.trailing_zeros() as u8;
            table[byte].0[count] = word as u16 * NIBBLES_PER_WORD as u16;
            (table[byte].1[2 * count], table[byte].1[2 * count + 1]) = (2 * word, 2 * word + 1);
            (bits, count) = (bits & (bits - 1), count + 1);
        }
        byte += 1;
    }
    table
};

/// Lists the Issue and instruction tokens, eight words at a time. A loop over the bits of a mask would end at random.
#[inline(always)]
fn list_common<S: Simd>(simd: S, window: &Window, groups: &[Masks], block: &mut Block) {
    let (reports, mut firsts) = (&mut *block.reports, u16x8::splat(simd, 0));
    let (mut issues, mut instructions) = (0, 0);
    for (masks, bytes) in groups.iter().zip(window.bytes.as_chunks::<{ 2 * GROUP }>().0) {
        // Loading each byte of a mask is faster than shifting it out.
        let (masks, bytes) = (std::hint::black_box(masks), bytes.as_chunks::<16>().0);
        (issues, instructions) = (issues % (2 * WORDS), instructions % (2 * WORDS));
        for (part, &bytes) in bytes.iter().enumerate() {
            let mask = bytemuck::bytes_of(&masks.issues)[part];
            (firsts + u16x8::load_array(simd, SET_WORDS[usize::from(mask)].0))
                .store_slice(&mut reports.issues.positions[issues..][..8]);
            issues += mask.count_ones() as usize;

            let mask = bytemuck::bytes_of(&masks.instructions)[part];
            let (positions, shuffle) = SET_WORDS[usize::from(mask)];
            (firsts + u16x8::load_array(simd, positions))
                .store_slice(&mut reports.instructions.positions[instructions..][..8]);
            let words: [u16; 8] = cast(u8x16::load_array(simd, bytes).swizzle_dyn(shuffle).to_array());
            reports.words[instructions..][..8].copy_from_slice(&words);
            instructions += mask.count_ones() as usize;
            firsts += 8 * NIBBLES_PER_WORD as u16;
        }
    }
    (reports.issues.length, reports.instructions.length) = (issues, instructions);
}

/// Does without the time of every word, and returns the block's sum of deltas.
#[inline(always)]
fn keep_rare_alone<S: Simd>(
    simd: S,
    window: &Window,
    keep: Keep,
    groups: &[Masks],
    others: &mut List<KeptToken>,
) -> u32 {
    let (mut before, mut sum) = ([0; WORDS / GROUP], 0);
    for (number, (masks, before)) in groups.iter().zip(&mut before).enumerate() {
        (*before, sum) = (sum, sum + Group::read(simd, window, number).cycles(simd, masks.all));
    }
    keep_rare(
        window,
        keep,
        groups,
        #[inline(always)]
        |word| {
            let (number, up_to_here) = (word / GROUP, u64::MAX >> (GROUP - 1 - word % GROUP));
            before[number] + Group::read(simd, window, number).cycles(simd, groups[number].all & up_to_here)
        },
        others,
    );
    sum
}

/// `deltas` gives the block's sum at a word.
#[inline(always)]
fn keep_rare(
    window: &Window,
    keep: Keep,
    groups: &[Masks],
    deltas: impl Fn(usize) -> u32,
    others: &mut List<KeptToken>,
) {
    for (number, &Masks { mut rare, .. }) in groups.iter().enumerate() {
        while rare != 0 {
            let word = number * GROUP + rare.trailing_zeros() as usize;
            let bits = window.word::<GFX9>(word * NIBBLES_PER_WORD);
            if FORMS[GFX9][usize::from(bits as u8)].is_kept(keep) {
                others.push(KeptToken::new(bits, deltas(word), word * NIBBLES_PER_WORD, 0));
            }
            rare &= rare - 1;
        }
    }
}
