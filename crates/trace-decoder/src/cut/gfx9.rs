//! Sorts gfx9's tokens: an Issue token becomes one entry for each wave that it is about.

use super::strips::{WalkState, keep_data};
use super::{Block, Entry, Instruction, Keep, KeptToken, Queues, Window};
use crate::Generation;
use crate::token::kind::Shape;
use crate::token::layout::{Layout, gfx9};
use crate::token::{Kind, soundness};

pub(super) const GFX9: usize = Generation::Gfx9 as usize;
pub(super) const LAYOUT: &Layout = Layout::of(Generation::Gfx9);
/// The bits that give a token's kind.
pub(super) const KIND: u64 = 0xf;
/// A status token that reports nothing, and only lets time pass.
pub(super) const PAUSE: Shape = LAYOUT.shapes[LAYOUT.prefix(Kind::Status) as usize];

#[inline(always)]
pub(super) fn is_pause(word: u64) -> bool {
    word & (KIND | LAYOUT.status.mask()) == u64::from(PAUSE.prefix)
}

/// Sorts the listed `tokens`. `deltas` makes up the block's sum before the first; the result does so after the last.
#[inline(never)]
pub(super) fn sort(window: &Window, keep: Keep, mut tokens: &[WalkState], mut deltas: u32, block: &mut Block) -> u32 {
    while let [state, rest @ ..] = tokens {
        let word = window.word::<GFX9>(state.plain_position());
        let shape = LAYOUT.shapes[usize::from(word as u8)];
        if shape.kind.is_data() && keep.includes(shape.kind) {
            tokens = &tokens[keep_data::<GFX9>(window, tokens, &mut deltas, block)..];
            continue;
        }
        let token = KeptToken::new(word, state.sum_with(LAYOUT, shape, word, &mut deltas), state.plain_position(), 0);
        tokens = rest;
        match shape.kind {
            Kind::Issue => {
                let queues = &mut *block.queues;
                queues.length = push_issue(queues, queues.length, token);
            }
            Kind::Instruction => {
                block.instructions.set(block.instructions.length, token);
                block.instructions.length += 1;
            }
            _ => block.others.push(token),
        }
    }
    deltas
}

/// How many waves one lookup in [`GROUPS`] covers.
const GROUP: usize = 4;

/// The entries of a group of waves, each as one number.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Entries([u64; GROUP]);

#[inline(always)]
const fn as_number(deltas: u32, content: u16, queue: usize) -> u64 {
    deltas as u64 | (content as u64) << 32 | (Entry::tag(queue, 0) as u64) << 48
}

/// By the states of a group: the entries of those waves that did anything, without time and place, and their number.
static GROUPS: ([Entries; 1 << (2 * GROUP)], [u16; 1 << (2 * GROUP)]) = {
    let (mut entries, mut counts) = ([Entries([0; GROUP]); _], [0; _]);
    let mut index = 0;
    while index < GROUP << (2 * GROUP) {
        let (states, wave) = (index / GROUP, index % GROUP);
        if let state @ 1.. = states >> (2 * wave) & 3 {
            entries[states].0[counts[states] as usize] = as_number(0, state as u16, wave);
            counts[states] += 1;
        }
        index += 1;
    }
    (entries, counts)
};

/// Writes the entries of an Issue token from `length` on, and returns the new length. How many there are is hard to
/// predict, so whole groups are written and only those that count are kept.
#[inline(always)]
pub(super) fn push_issue(queues: &mut Queues, mut length: u16, token: KeptToken) -> u16 {
    let states = gfx9::ISSUE_WAVES.get(token.word);
    let common = [as_number(token.deltas, token.position, 16 * gfx9::ISSUE_SIMD.get(token.word) as usize); GROUP];
    let mut push_group = |group: usize| {
        let (states, first) = (usize::from((states >> (2 * GROUP * group)) as u8), as_number(0, 0, GROUP * group));
        let entries: [u64; GROUP] = std::array::from_fn(|index| (GROUPS.0[states].0[index] + first) | common[index]);
        bytemuck::cast_slice_mut(&mut queues.entries[length.into()..][..GROUP]).copy_from_slice(&entries);
        length = length.wrapping_add(GROUPS.1[states]);
    };
    push_group(0);
    push_group(1);
    // MI200 and later have eight slots.
    if states >> (2 * GROUP * 2) != 0 {
        push_group(2);
    }
    length
}

/// Moves the first instruction token that no GPU writes to the other tokens, where the engine stops at it.
pub(super) fn expose_flaw(block: &mut Block) {
    let tokens = block.instructions.all();
    let is_flaw = |token: &Instruction| soundness::is_impossible(LAYOUT, Kind::Instruction, token.word.into());
    // Without an early exit, the first search runs in vectors.
    if tokens.iter().fold(false, |found, token| found | is_flaw(token))
        && let Some(index) = tokens.iter().position(is_flaw)
    {
        let Instruction { deltas, position, word } = tokens[index];
        block.others.truncate(block.others.partition_point(|token| token.position < position));
        block.others.push(KeptToken { word: word.into(), deltas, position, queued: 0 });
        block.instructions.length = index;
    }
}
