//! Sorts the instruction tokens of gfx10 and later by wave.
//!
//! Waves take turns at random, so the kind of the next token cannot be predicted; within one wave it follows the code.
//! Tokens are therefore only queued here, all kinds by one path, and [`super::rdna_rows`] works through each queue.

use std::num::NonZeroU32;
use std::ops::ControlFlow;

use super::opcodes::{self, CODES, Effect, Opcode, TWO_PASSES, VALU};
use super::queues::{self, CODE_COUNT, NEIGHBOUR};
use super::{Engine, Flaw, Ranks};
use crate::bits::Field;
use crate::token::Kind;
use crate::token::blocks::{KeptToken, Run};
use crate::token::layout::{LAYOUTS, Layout, rdna};
use crate::{Category, Header, OtherSimd};

/// Tokens without an opcode get a code behind the real ones.
const fn code_of(kind: Kind) -> usize {
    CODES + kind as usize
}

/// Where a token names its wave and its opcode, in a form that is read the same way for every kind.
#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
struct Form {
    wave_shift: u8,
    wave_number: u16,
    wave_mask: u16,
    /// Is or-ed into the token's mask of waves, whose lowest set bit is then added to its wave number. For a token with
    /// a number this is bit 0, which adds nothing. For any other it is bit 31, so that an empty mask gives no valid wave.
    no_wave: NonZeroU32,
    opcode: u16,
    fixed_code: u16,
}

impl Form {
    /// By the token's first byte.
    const fn all(layout: &Layout) -> [Form; 256] {
        let none = Form {
            wave_shift: 0,
            wave_number: 0,
            wave_mask: 0,
            no_wave: NonZeroU32::new(1 << 31).unwrap(),
            opcode: 0,
            fixed_code: 0,
        };
        let mut forms = [none; 256];
        let mut byte = 0;
        while byte < forms.len() {
            let (form, kind) = (&mut forms[byte], layout.shapes[byte].kind);
            form.fixed_code = code_of(kind) as u16;
            let number = match kind {
                Kind::Instruction => {
                    form.opcode = layout.opcode.max() as u16;
                    form.fixed_code = TWO_PASSES * layout.two_passes.get(byte as u64) as u16;
                    layout.instruction_wave
                }
                Kind::Valu => {
                    form.fixed_code = VALU + TWO_PASSES * rdna::VALU_TWO_PASSES.get(byte as u64) as u16;
                    rdna::VALU_WAVE
                }
                Kind::Immediate => layout.immediate_wave,
                Kind::ImmediateMask | Kind::Ready => {
                    form.wave_mask = u16::MAX;
                    Field::ABSENT
                }
                _ => Field::ABSENT,
            };
            if number.width > 0 {
                form.no_wave = NonZeroU32::MIN;
            }
            (form.wave_shift, form.wave_number) = (number.start, number.max() as u16);
            byte += 1;
        }
        forms
    }
}

/// By the code of a queued token.
pub(super) type Opcodes = [Opcode; CODE_COUNT];

pub(super) const NO_OPCODES: Opcodes = [opcodes::UNASSIGNED; _];

pub(super) fn fill_opcodes(header: Header, table: &mut Opcodes) {
    opcodes::rdna(header, &mut table[..CODES]);
    for (kind, category, effect) in [
        (Kind::ValuByRank, Category::Valu, Effect::None),
        (Kind::Immediate, Category::Immediate, Effect::None),
        (Kind::ImmediateMask, Category::Immediate, Effect::None),
        (Kind::Ready, Category::Unknown, Effect::Ready),
    ] {
        table[code_of(kind)] = Opcode { category, effect, cycles: 1 };
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    ranks: Ranks,
    cluster: u8,
    is_last_of_cluster: bool,
}

impl State {
    /// On gfx1250, status tokens come before the first and the last wave of a cluster.
    pub(super) fn follow_clusters(&mut self, layout: &Layout, status: u64) {
        let is_last = rdna::CLUSTER_LAST.is_set(status);
        if layout.rules.has_clusters && (is_last || rdna::CLUSTER_FIRST.is_set(status)) {
            (self.cluster, self.is_last_of_cluster) = (rdna::CLUSTER.get(status) as u8, is_last);
        }
    }

    pub(super) fn take_cluster(&mut self) -> u8 {
        if std::mem::take(&mut self.is_last_of_cluster) { std::mem::take(&mut self.cluster) } else { self.cluster }
    }

    pub(super) fn forget_ranks(&mut self) {
        self.ranks = Ranks::default();
    }
}

impl Engine<'_> {
    #[inline(never)]
    pub(super) fn consume_rdna<const GENERATION: usize>(&mut self, run: &Run<'_>) -> ControlFlow<Flaw> {
        let mut tokens = run.tokens;
        while !tokens.is_empty() {
            tokens = self.queue_tokens::<GENERATION>(run, tokens);
            tokens = self.other_tokens::<GENERATION>(run, tokens)?;
        }
        ControlFlow::Continue(())
    }

    /// Takes tokens for as long as they are about instructions, and returns the rest.
    #[inline(never)]
    fn queue_tokens<'m, const GENERATION: usize>(&mut self, run: &Run<'_>, tokens: &'m [KeptToken]) -> &'m [KeptToken] {
        let (layout, forms) = const { (&LAYOUTS[GENERATION], &Form::all(&LAYOUTS[GENERATION])) };
        let (clock, queues, state) = (self.state.clock, &mut self.buffers.queues, &mut self.state.rdna);
        let opcodes = &self.buffers.opcodes;
        let has_ranks = layout.rules.has_ranks;
        let mut rest = tokens;
        while let Some((&token, later)) = rest.split_first() {
            let (word, time, form) = (token.word, clock.at(run.deltas(token)), &forms[usize::from(token.word as u8)]);
            let code = usize::from((word >> layout.opcode.start) as u16 & form.opcode | form.fixed_code) % CODE_COUNT;
            let mask = u32::from(rdna::WAVE_MASK.get(word) as u16 & form.wave_mask);
            let number = word.wrapping_shr(form.wave_shift.into()) as u16 & form.wave_number;
            let wave = usize::from(number) | (mask | form.no_wave).trailing_zeros() as usize;
            if has_ranks && token.kind(layout) == Kind::ValuByRank {
                state.ranks.take(rdna::RANK_CODE.get(word)).inspect(|&wave| queues.push(wave.into(), code, time));
            } else if wave >= layout.waves_per_simd.into() {
                break;
            } else if mask & mask.wrapping_sub(1) != 0 {
                queues.push_each(mask.into(), code, time);
            } else {
                if has_ranks && Ranks::OPCODES.contains(&(code as u64)) {
                    state.ranks.promote(wave as u8);
                }
                // A branch: the lookup would otherwise delay the address of every store.
                if opcodes[code].effect == Effect::OtherSimd {
                    queues.push_each(1 << NEIGHBOUR, code, time);
                } else {
                    queues.push(wave, code, time);
                }
            }
            rest = later;
        }
        if let Some(&last) = tokens[..tokens.len() - rest.len()].last() {
            self.note_wave_token(layout, clock.at(run.deltas(last)));
        }
        rest
    }

    pub(super) fn deliver_other_simd(&mut self) {
        let (queue, records) = (self.buffers.queues.take(NEIGHBOUR), &mut self.buffers.other_simd);
        if self.needs.hardware && !queue.is_empty() {
            records.clear();
            records.extend(queue.iter().map(|&token| {
                let (code, time) = queues::unpack(token);
                let Opcode { category, cycles, .. } = self.buffers.opcodes[code];
                OtherSimd { time, cycles, category }
            }));
            self.sink.other_simd(records);
        }
    }
}
