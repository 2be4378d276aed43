//! Sorts the instruction tokens of gfx10 and later by wave.
//!
//! Within one wave the kind of the next token follows the code. So tokens are only queued here, and the engine works
//! through each queue.

use super::others::{FORMS, keep_some};
use super::strips::WalkState;
use super::usual::{self, Batch, code_of};
use super::{Block, Keep, KeptToken, Tag, Window};
use crate::token::layout::{LAYOUTS, rdna};
use crate::token::{Kind, soundness};

/// Sorts the listed `tokens`. `deltas` makes up the block's sum before the first; the result does so after the last.
#[inline(never)]
pub(super) fn sort<const GENERATION: usize>(
    (window, batch): (&Window, &mut Batch),
    keep: Keep,
    mut tokens: &[WalkState],
    mut deltas: u32,
    block: &mut Block,
) -> u32 {
    let layout = const { &LAYOUTS[GENERATION] };
    let may_be_usual = const {
        let (mut bytes, mut byte) = ([false; 256], 0);
        while byte < bytes.len() {
            bytes[byte] = usual::may_be_usual(&LAYOUTS[GENERATION], byte as u8);
            byte += 1;
        }
        &{ bytes }
    };
    batch.forget();
    while let [state, ..] = tokens {
        let word = window.word::<GENERATION>(state.plain_position());
        let byte = usize::from(word as u8);
        let taken = if !FORMS[GENERATION][byte].is_queued {
            keep_some::<GENERATION>(window, keep, tokens, &mut deltas, block)
        } else if may_be_usual[byte] {
            batch.queue::<GENERATION>(window, tokens, deltas, &mut block.queues)
        } else {
            0
        };
        if taken == 0 {
            let sum = state.sum_with(layout, layout.shapes[byte], word, &mut deltas);
            if keep == Keep::Instructions {
                queue_unusual::<GENERATION>(
                    KeptToken::new(word, sum, state.plain_position(), block.queues.length),
                    block,
                );
            }
        }
        tokens = &tokens[taken.max(1)..];
    }
    deltas
}

/// Takes a token that is about several waves or none, or gfx1250's Immediate, whose delta the walk misses.
#[inline(always)]
fn queue_unusual<const GENERATION: usize>(token: KeptToken, block: &mut Block) {
    let (layout, word) = (const { &LAYOUTS[GENERATION] }, token.word);
    let kind = token.kind(layout);
    let mut push = |wave: u32| block.queues.push(Tag::new(wave as usize, code_of(kind)), token.deltas);
    match (kind, rdna::WAVE_MASK.get(word)) {
        (Kind::ImmediateMask | Kind::Ready, mut waves @ 1..) => {
            while waves != 0 {
                push(waves.trailing_zeros());
                waves &= waves - 1;
            }
        }
        (Kind::Immediate, _) if !soundness::is_impossible(layout, kind, word) => {
            push(layout.immediate_wave.get(word) as u32);
        }
        _ => block.others.push(token),
    }
}
