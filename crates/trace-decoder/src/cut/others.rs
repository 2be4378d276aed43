//! Keeps the tokens that go into no queue.

use super::strips::WalkState;
use super::{Block, Keep, KeptToken, Window, words};
use crate::bits::Field;
use crate::token::Kind;
use crate::token::clock::StampFlags;
use crate::token::layout::{LAYOUTS, Layout};

/// What is done with the tokens that start with one byte.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(super) struct Form {
    /// Under this mask, these bits make it a pause: a status or timestamp that only lets a little time pass. A token
    /// that starts within a byte is read without its last four bits; only damage sets those.
    pause_mask: u64,
    pause_bits: u64,
    /// The mask of its delta as the walk has counted it, as the walk has missed it, and as only a pause has it.
    counted: u16,
    missed: u16,
    paused: u16,
    shift: u8,
    /// The least [`Keep`] that includes it, if there is one.
    kept_by: u8,
    /// It is about traced waves, and goes into their queues.
    pub(super) is_queued: bool,
    /// It is queued, or it may start a run of words.
    ends_others: bool,
}

impl Form {
    const fn of(layout: &Layout, byte: u8) -> Form {
        let shape = layout.shapes[byte as usize];
        let mut kept_by = Keep::ALL.len();
        while kept_by > 0 && Keep::ALL[kept_by - 1].includes(shape.kind) {
            kept_by -= 1;
        }
        let (mask, is_queued) = (shape.delta.max() as u16, kept_by == Keep::Instructions as usize);
        let is_queued = is_queued && !matches!(shape.kind, Kind::Pc);
        let (counted, missed) = if shape.has_delta_in_first_byte() { (mask, 0) } else { (0, mask) };
        assert!(shape.bias == 0 || is_queued || shape.has_delta_in_first_byte() && kept_by == Keep::ALL.len());
        let form = Form {
            pause_mask: 0,
            pause_bits: 1,
            counted,
            missed,
            paused: 0,
            shift: shape.delta.start,
            kept_by: kept_by as u8,
            is_queued,
            ends_others: is_queued || shape.kind.is_data(),
        };
        match shape.kind {
            // There, the walk has left the pauses out.
            _ if layout.is_gfx9() => form,
            Kind::Status => {
                let report = Field::new(layout.status.start, 4 * shape.length - layout.status.start);
                Form { pause_mask: report.mask(), pause_bits: 0, ..form }
            }
            Kind::Timestamp => {
                let (delta, flags) = (Field::new(layout.timestamp.start, u16::BITS as u8), StampFlags::of(layout));
                let pause_mask = flags.mask | layout.timestamp.mask() & !delta.mask();
                Form { pause_mask, pause_bits: flags.delay, paused: u16::MAX, shift: delta.start, ..form }
            }
            _ => form,
        }
    }

    #[inline(always)]
    pub(super) fn is_kept(&self, keep: Keep) -> bool {
        self.kept_by <= keep as u8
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

/// Takes `tokens`, the first of which is not [queued](Form::is_queued), for as long as they are alike. Returns how
/// many. `missing` is as for [`WalkState::sum_with`].
#[inline(always)]
pub(super) fn keep_some<const GENERATION: usize>(
    window: &Window,
    keep: Keep,
    tokens: &[WalkState],
    missing: &mut u32,
    block: &mut Block,
) -> usize {
    match if keep.includes(Kind::Data) { words::keep_run::<GENERATION>(window, tokens, missing, block) } else { 0 } {
        0 => keep_others::<GENERATION>(window, keep, tokens, missing, block),
        taken => taken,
    }
}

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
    let (places, mut kept) = (block.others.spare(tokens.len()), 0);
    for state in tokens {
        let word = window.word::<GENERATION>(state.plain_position());
        let form = &forms[usize::from(word as u8)];
        if form.ends_others && taken > 0 {
            break;
        }
        let (delta, is_pause) =
            ((word as u32).wrapping_shr(form.shift.into()) as u16, word & form.pause_mask == form.pause_bits);
        sum = sum.wrapping_add(u32::from(delta & (form.missed | if is_pause { form.paused } else { 0 })) << tick_shift);
        let deltas = sum.wrapping_add(state.deltas()).wrapping_add(u32::from(delta & form.counted) << tick_shift);
        places[kept] = KeptToken::new(word, deltas, state.plain_position(), queued);
        (taken, kept) = (taken + 1, kept + usize::from(form.is_kept(keep) & !is_pause));
    }
    block.others.commit(kept);
    *missing = sum;
    taken
}
