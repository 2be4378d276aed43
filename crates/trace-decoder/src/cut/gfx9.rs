//! Sorts gfx9's tokens into Issue tokens, instruction tokens and the others.

use super::others::{FORMS, keep_some};
use super::strips::WalkState;
use super::{BLOCK_BYTES, Block, Keep, KeptToken, Window};
use crate::Generation;
use crate::bits::Field;
use crate::token::kind::Shape;
use crate::token::layout::Layout;
use crate::token::{Kind, soundness};

pub(super) const GFX9: usize = Generation::Gfx9 as usize;
pub(super) const LAYOUT: &Layout = Layout::of(Generation::Gfx9);
/// The bits that give a token's kind.
pub(super) const KIND: Field = Field::new(0, 4);
/// A status token that reports nothing, and only lets time pass.
pub(super) const PAUSE: Shape = LAYOUT.shapes[LAYOUT.prefix(Kind::Status) as usize];
/// Tokens are made of 16-bit words. A block has this many.
pub(super) const WORDS: usize = BLOCK_BYTES / 2;
pub(super) const NIBBLES_PER_WORD: usize = 4;

/// Sorts the listed `tokens`. `deltas` makes up the block's sum before the first; the result does so after the last.
#[inline(never)]
pub(super) fn sort(window: &Window, keep: Keep, mut tokens: &[WalkState], mut deltas: u32, block: &mut Block) -> u32 {
    while let [state, rest @ ..] = tokens {
        let word = window.word::<GFX9>(state.plain_position());
        let shape = LAYOUT.shapes[usize::from(word as u8)];
        if !FORMS[GFX9][usize::from(word as u8)].is_queued {
            tokens = &tokens[keep_some::<GFX9>(window, keep, tokens, &mut deltas, block)..];
            continue;
        }
        let token = KeptToken::new(word, state.sum_with(LAYOUT, shape, word, &mut deltas), state.plain_position(), 0);
        tokens = rest;
        let reports = &mut *block.reports;
        let starts = match shape.kind {
            Kind::Issue => &mut reports.issues,
            // The engine stops at a token that no GPU writes.
            Kind::Instruction if !soundness::is_impossible(LAYOUT, shape.kind, word) => {
                reports.words[reports.instructions.length] = word as u16;
                &mut reports.instructions
            }
            _ => {
                block.others.push(token);
                continue;
            }
        };
        starts.positions[starts.length] = token.position;
        starts.length += 1;
        reports.times[usize::from(token.position) / NIBBLES_PER_WORD] = token.deltas;
    }
    deltas
}
