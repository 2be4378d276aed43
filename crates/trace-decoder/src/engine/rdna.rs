//! Sorts the instruction tokens of gfx10 and later by wave.
//!
//! Waves take turns at random, so the kind of the next token cannot be predicted; within one wave it follows the code.
//! Tokens are therefore only queued here, all kinds by one path, and [`super::rdna_rows`] works through each queue.

use std::ops::ControlFlow;

use super::opcodes::{self, CODES, Effect, Opcode};
use super::{Engine, Flaw, Ranks};
use crate::token::Kind;
use crate::token::blocks::{BLOCK_BYTES, Mark, Run};
use crate::token::layout::{LAYOUTS, Layout, rdna};
use crate::{Category, Cycles, Generation, Header, OtherSimd};

pub(super) const WAVES: usize = 32;
/// Tokens without an opcode get these codes, behind the real ones.
const VALU: u16 = CODES as u16;
const WAIT: u16 = VALU + 1;
const READY: u16 = VALU + 2;
const OTHER: u16 = VALU + 3;
const CODE_BITS: u32 = 10;

/// A token in its wave's queue: the time, above the code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Queued(u64);

impl Queued {
    #[inline(always)]
    pub(super) fn time(self) -> Cycles {
        Cycles(self.0 >> CODE_BITS)
    }

    #[inline(always)]
    pub(super) fn code(self) -> usize {
        self.0 as usize % (1 << CODE_BITS)
    }
}

/// The tokens of one block at most. The spare entries keep the queues apart in the cache.
#[derive(Debug)]
pub(super) struct Queues {
    lengths: [u16; WAVES],
    tokens: Box<[[Queued; BLOCK_BYTES + 8]; WAVES]>,
}

impl Queues {
    pub(super) fn new() -> Queues {
        let tokens = vec![[Queued(0); _]; WAVES].try_into().unwrap_or_else(|_| unreachable!("the length is WAVES"));
        Queues { lengths: [0; WAVES], tokens }
    }

    pub(super) fn clear(&mut self) {
        self.lengths = [0; WAVES];
    }

    #[inline(always)]
    fn push(&mut self, wave: usize, code: usize, time: Cycles) {
        let length = &mut self.lengths[wave % WAVES];
        self.tokens[wave % WAVES][usize::from(*length) % BLOCK_BYTES] = Queued(time.0 << CODE_BITS | code as u64);
        *length += 1;
    }

    pub(super) fn take(&mut self, wave: usize) -> &[Queued] {
        &self.tokens[wave][..std::mem::take(&mut self.lengths[wave]).into()]
    }
}

/// Where a kind of token names its waves and its opcode, in a form that can be read without a branch.
#[derive(Clone, Copy, Debug)]
struct Form {
    wave_shift: u8,
    /// 1 if the token names one wave by its number.
    single_wave: u8,
    wave_mask: u16,
    opcode_mask: u16,
    fixed_code: u16,
}

impl Form {
    const fn of(layout: &Layout, kind: Kind) -> Form {
        let (wave, fixed_code) = match kind {
            Kind::Instruction => (Some(layout.instruction_wave), 0),
            Kind::Valu => (Some(rdna::VALU_WAVE), VALU),
            Kind::Immediate => (Some(layout.immediate_wave), WAIT),
            Kind::ImmediateMask => (None, WAIT),
            Kind::Ready => (None, READY),
            _ => (None, OTHER),
        };
        let opcode_mask = if fixed_code == 0 { layout.opcode.max() as u16 } else { 0 };
        match wave {
            Some(field) => Form { wave_shift: field.start, single_wave: 1, wave_mask: 0, opcode_mask, fixed_code },
            None => Form { wave_shift: 0, single_wave: 0, wave_mask: u16::MAX, opcode_mask, fixed_code },
        }
    }

    const fn all(layout: &Layout) -> [Form; 32] {
        let mut forms = [Form::of(layout, Kind::Invalid); 32];
        let mut number = 0;
        while number < forms.len() {
            forms[number] = Form::of(layout, Kind::from_number(number));
            number += 1;
        }
        forms
    }

    #[inline(always)]
    fn waves(self, word: u64) -> u32 {
        let single = u32::from(self.single_wave).wrapping_shl(word.wrapping_shr(self.wave_shift.into()) as u32);
        single | u32::from(rdna::WAVE_MASK.get(word) as u16 & self.wave_mask)
    }

    #[inline(always)]
    fn code(self, layout: &Layout, word: u64) -> usize {
        usize::from((word >> layout.opcode.start) as u16 & self.opcode_mask | self.fixed_code) % (1 << CODE_BITS)
    }
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) opcodes: [Opcode; 1 << CODE_BITS],
    ranks: Ranks,
    cluster: u8,
    is_last_of_cluster: bool,
}

impl State {
    pub(super) fn new(header: Header) -> State {
        let special = |category, effect| Opcode { category, effect, cycles: 1 };
        let mut opcodes = [special(Category::Unknown, Effect::Foreign); _];
        if header.generation != Generation::Gfx9 {
            opcodes[..CODES].copy_from_slice(&opcodes::rdna(header));
        }
        opcodes[usize::from(VALU)] = special(Category::Valu, Effect::None);
        opcodes[usize::from(WAIT)] = special(Category::Immediate, Effect::None);
        opcodes[usize::from(READY)] = special(Category::Unknown, Effect::Ready);
        State { opcodes, ranks: Ranks::default(), cluster: 0, is_last_of_cluster: false }
    }

    /// On gfx1250, status tokens come before the first and the last wave of a cluster.
    pub(super) fn follow_clusters(&mut self, layout: &Layout, status: u64) {
        let is_last = rdna::CLUSTER_LAST.is_set(status);
        if layout.generation == Generation::Gfx1250 && (is_last || rdna::CLUSTER_FIRST.is_set(status)) {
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
        let layout = const { &LAYOUTS[GENERATION] };
        let mut marks = run.marks;
        loop {
            marks = self.queue_tokens::<GENERATION>(run, marks);
            let Some(&mark) = marks.first() else { return ControlFlow::Continue(()) };
            let taken = match self.shader_data(layout, run, marks) {
                0 => self.other_rdna_token(run, mark).map_continue(|()| 1)?,
                taken => taken,
            };
            marks = &marks[taken..];
        }
    }

    /// Takes tokens for as long as they belong to traced waves, and returns the rest.
    #[inline(always)]
    fn queue_tokens<'m, const GENERATION: usize>(&mut self, run: &Run<'_>, marks: &'m [Mark]) -> &'m [Mark] {
        let (layout, forms) = const { (&LAYOUTS[GENERATION], &Form::all(&LAYOUTS[GENERATION])) };
        let (clock, queues, state) = (self.clock, &mut self.buffers.queues, &mut self.rdna);
        let has_ranks = layout.generation == Generation::Gfx1250;
        for (index, &mark) in marks.iter().enumerate() {
            let (word, time) = (run.word::<false>(mark), clock.at(run.deltas(mark)));
            let form = forms[mark.kind_number()];
            let (mut waves, mut code) = (form.waves(word), form.code(layout, word));
            if has_ranks && mark.is(Kind::ValuByRank) {
                (waves, code) = (state.ranks.take(rdna::RANK_CODE.get(word)).map_or(0, |wave| 1 << wave), VALU.into());
            }
            if (state.opcodes[code].effect >= Effect::OtherSimd) | (waves >> layout.waves_per_simd != 0) {
                return &marks[index..];
            }
            if has_ranks && Ranks::OPCODES.contains(&(code as u64)) {
                state.ranks.promote(waves.trailing_zeros() as u8);
            }
            if layout.generation == Generation::Gfx10 {
                self.heard = time;
            }
            while waves != 0 {
                queues.push(waves.trailing_zeros() as usize, code, time);
                waves &= waves - 1;
            }
        }
        &[]
    }

    #[inline(never)]
    fn other_rdna_token(&mut self, run: &Run<'_>, mark: Mark) -> ControlFlow<Flaw> {
        let opcode = self.rdna.opcodes[self.layout.opcode.get(run.word::<false>(mark)) as usize];
        if !mark.is(Kind::Instruction) || opcode.effect != Effect::OtherSimd {
            return self.rare_token(mark.kind(), run.position(mark), run.deltas(mark));
        }
        if self.needs.hardware {
            let time = self.clock.at(run.deltas(mark));
            self.buffers.other_simd.push(OtherSimd { time, cycles: opcode.cycles, category: opcode.category });
        }
        ControlFlow::Continue(())
    }
}
