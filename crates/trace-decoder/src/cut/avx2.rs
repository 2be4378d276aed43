//! Finds gfx9's tokens with vector instructions, 64 words of 16 bits at a time.
//!
//! Nearly all tokens are one word, or the two of an Issue. So the words that start a token follow from a few operations
//! on bit masks, and their times from a prefix sum.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::{cast, cast_mut, pod_read_unaligned};

use super::gfx9::{GFX9, KIND, LAYOUT, PAUSE, push_issue};
use super::prefetch::prefetch;
use super::{BLOCK_BYTES, Block, Keep, KeptToken, Window};
use crate::token::{Kind, Position};

const WORDS: usize = BLOCK_BYTES / 2;
const GROUP: usize = u64::BITS as usize;
/// In groups.
const BATCH: usize = 8;
const NIBBLES_PER_WORD: usize = 4;

/// Takes the tokens that start before the nibble `length`, all of which are whole, and returns where the next one
/// starts; `None` if the processor lacks the instructions. `rest` is the trace from here on.
pub(super) fn cut(window: &Window, keep: Keep, length: usize, rest: &[u8], block: &mut Block) -> Option<Position> {
    let is_able = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1");
    // SAFETY: the processor has both extensions.
    is_able.then(|| unsafe { cut_words(window, keep, length.div_ceil(NIBBLES_PER_WORD), rest, block) })
}

/// Where the tokens of a group of words start, by kind.
#[derive(Clone, Copy, Default)]
struct Starts {
    issues: u64,
    instructions: u64,
    rare: u64,
}

#[target_feature(enable = "avx2,bmi1")]
fn cut_words(window: &Window, keep: Keep, words: usize, rest: &[u8], block: &mut Block) -> Position {
    // A batch is found before any of it is listed, so that a mispredicted end of a list wastes no vector work.
    let (mut times, mut starts) = ([[0; GROUP]; BATCH], [Starts::default(); BATCH]);
    let (mut before, mut next) = (_mm256_setzero_si256(), 0);
    for batch in (0..words).step_by(BATCH * GROUP) {
        let groups = BATCH.min((words - batch).div_ceil(GROUP));
        for group in 0..groups {
            let first = batch + group * GROUP;
            prefetch(rest.as_ptr().wrapping_add(BLOCK_BYTES + 2 * first));
            prefetch(rest.as_ptr().wrapping_add(BLOCK_BYTES + 2 * first + GROUP));
            let bytes = &window.bytes[2 * first..][..2 * GROUP];
            let halves = [Half::read(&bytes[..GROUP]), Half::read(&bytes[GROUP..])];
            let all;
            (all, starts[group], next) = find_starts(&halves, bytes, next, words - first);
            let [low, high] = cast_mut::<_, [[u32; 32]; 2]>(&mut times[group]);
            before = halves[0].write_times(all as u32, before, low);
            before = halves[1].write_times((all >> 32) as u32, before, high);
        }
        list(window, keep, batch, &times[..groups], &starts, block);
    }
    block.deltas = cast::<_, [u32; 8]>(before)[0];
    (words + next) * NIBBLES_PER_WORD
}

/// The starts in a group whose first token starts at the word `next`, as far as they come before the word `limit`.
/// Returns all of them, those of each kind, and how far the last token reaches past the group or the limit.
#[inline]
#[target_feature(enable = "avx2,bmi1")]
fn find_starts(halves: &[Half; 2], bytes: &[u8], mut next: usize, limit: usize) -> (u64, Starts, usize) {
    let mask =
        |low, high| u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32;
    let is_kind = |prefix| mask(equal(halves[0].kinds, prefix), equal(halves[1].kinds, prefix));
    let is_issue = is_kind(const { LAYOUT.prefix(Kind::Issue) });
    let is_instruction = is_kind(const { LAYOUT.prefix(Kind::Instruction) });
    let is_pause = is_kind(PAUSE.prefix) & mask(equal(halves[0].status, 0), equal(halves[1].status, 0));
    let is_rare = !(is_issue | is_instruction | is_pause);

    let (end, mut all) = (limit.min(GROUP), 0);
    while next < end {
        let open = u64::MAX >> (GROUP - end) & u64::MAX << next;
        let found = open & !(every_other(is_issue & open) << 1);
        // A rare token can have any length, so what was found holds only up to the first.
        let rare = found & is_rare;
        all |= found & (rare ^ rare.wrapping_sub(1));
        next = match rare.trailing_zeros() as usize {
            GROUP => end + ((found & is_issue) >> (end - 1)) as usize,
            first => first + usize::from(LAYOUT.shapes[usize::from(bytes[2 * first])].length) / NIBBLES_PER_WORD,
        };
    }
    (all, Starts { issues: all & is_issue, instructions: all & is_instruction, rare: all & is_rare }, next - end)
}

/// Adds the tokens of the groups from the word `first` on to `block`.
#[inline(never)]
#[target_feature(enable = "avx2,bmi1")]
fn list(window: &Window, keep: Keep, first: usize, times: &[[u32; GROUP]], starts: &[Starts], block: &mut Block) {
    let (queues, tokens) = (&mut *block.queues, &mut *block.instructions);
    let (mut queued, mut listed) = (queues.length, tokens.length);
    for (group, (times, &Starts { mut issues, mut instructions, mut rare })) in times.iter().zip(starts).enumerate() {
        let first = (first + group * GROUP) % WORDS;
        let take = |starts: &mut u64| {
            let index = starts.trailing_zeros() as usize % GROUP;
            *starts &= *starts - 1;
            let position = (first + index) * NIBBLES_PER_WORD;
            KeptToken::new(window.word::<GFX9>(position), times[index], position, 0)
        };
        if keep == Keep::Instructions {
            while issues != 0 {
                queued = push_issue(queues, queued, take(&mut issues));
            }
            while instructions != 0 {
                tokens.set(listed, take(&mut instructions));
                listed += 1;
            }
        }
        while rare != 0 {
            let token = take(&mut rare);
            if keep.includes(token.kind(LAYOUT)) {
                block.others.push(token);
            }
        }
    }
    (queues.length, tokens.length) = (queued, listed);
}

/// The first, third and so on of each run of set bits. In a run of words that look like an Issue, those are one.
#[inline(always)]
fn every_other(bits: u64) -> u64 {
    const EVEN: u64 = u64::MAX / 3;
    // Adding its first bit clears a whole run.
    let even_runs = bits & !bits.wrapping_add(bits & !(bits << 1) & EVEN);
    bits & !(even_runs ^ EVEN)
}

/// Thirty-two words, as one byte each of the fields that any token has.
struct Half {
    kinds: __m256i,
    /// Where a status token has its report.
    status: __m256i,
    /// In ticks.
    deltas: __m256i,
}

/// By kind: the mask of the delta, which always starts where a pause has its own.
const DELTA_MASKS: [u8; 32] = {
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

impl Half {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn read(bytes: &[u8]) -> Half {
        let words: [__m256i; 2] = [pod_read_unaligned(&bytes[..32]), pod_read_unaligned(&bytes[32..])];
        let field = |start: u8, max: u64| {
            let read = |words| {
                _mm256_and_si256(
                    _mm256_srl_epi16(words, _mm_cvtsi32_si128(start.into())),
                    _mm256_set1_epi16(max as i16),
                )
            };
            // Packing works within each half of a vector; the permutation restores the order.
            _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packus_epi16(read(words[0]), read(words[1])))
        };
        let (kinds, status) = (field(0, KIND), field(LAYOUT.status.start, LAYOUT.status.max()));
        let masks = _mm256_shuffle_epi8(cast(DELTA_MASKS), kinds);
        Half { kinds, status, deltas: _mm256_and_si256(field(PAUSE.delta.start, PAUSE.delta.max()), masks) }
    }

    /// Writes the block's sum of deltas at each word. `before` has the sum so far in every element; returns the new one.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn write_times(&self, starts: u32, mut before: __m256i, times: &mut [u32; 32]) -> __m256i {
        // One byte for each bit of `starts`.
        const BYTE_OF_BIT: [u64; 4] = [0, u64::MAX / 255, u64::MAX / 255 * 2, u64::MAX / 255 * 3];
        let bits = _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64);
        let spread = _mm256_shuffle_epi8(_mm256_set1_epi32(starts as i32), cast(BYTE_OF_BIT));
        let deltas = _mm256_and_si256(self.deltas, _mm256_cmpeq_epi8(_mm256_and_si256(spread, bits), bits));

        let sixteens: [__m128i; 2] = cast(deltas);
        for (deltas, times) in sixteens.into_iter().zip(times.as_chunks_mut::<16>().0) {
            let mut sums = _mm256_cvtepu8_epi16(deltas);
            sums = _mm256_add_epi16(sums, _mm256_slli_si256::<2>(sums));
            sums = _mm256_add_epi16(sums, _mm256_slli_si256::<4>(sums));
            sums = _mm256_add_epi16(sums, _mm256_slli_si256::<8>(sums));
            let eights: [__m128i; 2] = cast(sums);
            for (sums, times) in eights.into_iter().zip(times.as_chunks_mut::<8>().0) {
                let sums = _mm256_slli_epi32::<{ LAYOUT.tick_shift as i32 }>(_mm256_cvtepu16_epi32(sums));
                *times = cast(_mm256_add_epi32(before, sums));
                let total = _mm256_permutevar8x32_epi32(sums, _mm256_set1_epi32(7));
                before = _mm256_add_epi32(before, total);
            }
        }
        before
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn equal(bytes: __m256i, value: u8) -> __m256i {
    _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(value as i8))
}
