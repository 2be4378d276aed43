//! Keeps the tokens that go into no queue.

use super::strips::WalkState;
use super::{Block, Keep, KeptToken, Window, words};
use crate::token::Kind;
use crate::token::layout::{LAYOUTS, Layout};

/// What is done with the tokens that start with one byte.
#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
pub(super) struct Form {
    /// The least [`Keep`] that puts it among the other tokens whatever its later bits are, if there is one.
    kept_by: u16,
    is_data: bool,
    /// Its delta, which the walk has counted if that lies in this byte. The mask is zero where it does not apply.
    shift: u32,
    counted: u32,
    missed: u32,
}

impl Form {
    const fn of(layout: &Layout, byte: u8) -> Form {
        let shape = layout.shapes[byte as usize];
        let is_other = match shape.kind {
            Kind::Issue | Kind::Instruction | Kind::Valu | Kind::ValuByRank => false,
            Kind::Immediate | Kind::ImmediateMask | Kind::Ready => false,
            // Those that only let time pass are left out. The walk has done that on gfx9.
            Kind::Status | Kind::Timestamp => layout.is_gfx9(),
            _ => true,
        };
        let mut kept_by = Keep::ALL.len();
        while is_other && kept_by > 0 && Keep::ALL[kept_by - 1].includes(shape.kind) {
            assert!(shape.bias == 0);
            kept_by -= 1;
        }
        let mask = shape.delta.max() as u32;
        let (counted, missed) = if shape.has_delta_in_first_byte() { (mask, 0) } else { (0, mask) };
        Form {
            kept_by: kept_by as u16,
            is_data: shape.kind.is_data(),
            shift: shape.delta.start as u32,
            counted,
            missed,
        }
    }

    #[inline(always)]
    pub(super) fn is_kept(&self, keep: Keep) -> bool {
        self.kept_by <= keep as u16
    }
}

/// By generation, and by the token's first byte.
pub(super) static FORMS: [[Form; 256]; LAYOUTS.len()] = {
    let mut forms = [[Form::of(&LAYOUTS[0], 0); 256]; _];
    let mut index = 0;
    while index < 256 * LAYOUTS.len() {
        forms[index / 256][index % 256] = Form::of(&LAYOUTS[index / 256], index as u8);
        index += 1;
    }
    forms
};

/// Keeps `tokens`, the first of which must be [kept](Form::is_kept), for as long as they are alike. Returns how many.
/// `missing` is as for [`WalkState::sum_with`].
#[inline(always)]
pub(super) fn keep_some<const GENERATION: usize>(
    window: &Window,
    keep: Keep,
    tokens: &[WalkState],
    missing: &mut u32,
    block: &mut Block,
) -> usize {
    match words::keep_run::<GENERATION>(window, tokens, missing, block) {
        0 => keep_others::<GENERATION>(window, keep, tokens, missing, block),
        taken => taken,
    }
}

/// Stops before any data token but the first, since that may start a run.
#[inline(never)]
fn keep_others<const GENERATION: usize>(
    window: &Window,
    keep: Keep,
    tokens: &[WalkState],
    missing: &mut u32,
    block: &mut Block,
) -> usize {
    let (forms, tick_shift) = (&FORMS[GENERATION], const { LAYOUTS[GENERATION].tick_shift });
    let (queued, mut sum, mut taken) = (block.queues.length, *missing, 0);
    for (state, place) in tokens.iter().zip(block.others.spare(tokens.len())) {
        let word = window.word::<GENERATION>(state.plain_position());
        let form = &forms[usize::from(word as u8)];
        if (!form.is_kept(keep) || form.is_data) && taken > 0 {
            break;
        }
        let delta = (word as u32).wrapping_shr(form.shift);
        sum = sum.wrapping_add((delta & form.missed) << tick_shift);
        let deltas = sum.wrapping_add(state.deltas()).wrapping_add((delta & form.counted) << tick_shift);
        *place = KeptToken::new(word, deltas, state.plain_position(), queued);
        taken += 1;
    }
    block.others.commit(taken);
    *missing = sum;
    taken
}
