//! Sorts the instruction tokens of gfx10 and later by wave.
//!
//! Within one wave the kind of the next token follows the code. So tokens are only queued here, and the engine works
//! through each queue.

use super::others::{FORMS, keep_some};
use super::strips::WalkState;
use super::usual::{self, Batch, code_of};
use super::{Block, Keep, KeptToken, Tag, Window};
use crate::bits::Field;
use crate::token::clock::StampFlags;
use crate::token::kind::Shape;
use crate::token::layout::{LAYOUTS, Layout, rdna};
use crate::token::{Kind, soundness};

/// A status or timestamp token in its usual form, which only lets a little time pass and so is not kept.
#[derive(Clone, Copy)]
struct Pause {
    delta: Field,
    /// The bits that tell it from the other forms, and their values in it. A token that starts within a byte is read
    /// without its last four bits; only damage sets those.
    mask: u64,
    bits: u64,
}

impl Pause {
    #[inline(always)]
    const fn of(layout: &Layout, shape: Shape) -> Option<Pause> {
        match shape.kind {
            Kind::Status => {
                let start = layout.status.start;
                Some(Pause { delta: shape.delta, mask: Field::new(start, 4 * shape.length - start).mask(), bits: 0 })
            }
            Kind::Timestamp => {
                let (delta, flags) = (Field::new(layout.timestamp.start, 16), StampFlags::of(layout));
                Some(Pause { delta, mask: flags.mask | layout.timestamp.mask() & !delta.mask(), bits: flags.delay })
            }
            _ => None,
        }
    }
}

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
        let mut taken = 0;
        if may_be_usual[byte] && keep == Keep::Instructions {
            taken = batch.queue::<GENERATION>(window, tokens, deltas, &mut block.queues);
        } else if FORMS[GENERATION][byte].is_kept(keep) {
            taken = keep_some::<GENERATION>(window, keep, tokens, &mut deltas, block);
        }
        if taken == 0 {
            let sum = state.sum_with(layout, layout.shapes[byte], word, &mut deltas);
            let token = KeptToken::new(word, sum, state.plain_position(), block.queues.length);
            deltas = deltas.wrapping_add(sort_unusual::<GENERATION>(keep, token, block));
        }
        tokens = &tokens[taken.max(1)..];
    }
    deltas
}

/// Takes any token that is not plainly one of the block's others. Returns how many more cycles than its delta it lets pass.
#[inline(always)]
fn sort_unusual<const GENERATION: usize>(keep: Keep, token: KeptToken, block: &mut Block) -> u32 {
    let (layout, word, queues) = (const { &LAYOUTS[GENERATION] }, token.word, &mut *block.queues);
    let shape = layout.shapes[usize::from(word as u8)];
    let mut push = |wave: u32| queues.push(Tag::new(wave as usize, code_of(shape.kind)), token.deltas);
    match (shape.kind, Pause::of(layout, shape), rdna::WAVE_MASK.get(word)) {
        (_, Some(pause), _) if word & pause.mask == pause.bits => {
            return (pause.delta.get(word) - shape.delta.get(word)) as u32;
        }
        _ if !keep.includes(shape.kind) => {}
        (Kind::ImmediateMask | Kind::Ready, _, mut waves @ 1..) => {
            while waves != 0 {
                push(waves.trailing_zeros());
                waves &= waves - 1;
            }
        }
        // Any other token of one wave, but for gfx1250's Immediate, has been queued already.
        (Kind::Immediate, ..) if !soundness::is_impossible(layout, shape.kind, word) => {
            push(layout.immediate_wave.get(word) as u32);
        }
        _ => block.others.push(token),
    }
    0
}
