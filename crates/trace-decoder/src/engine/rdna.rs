//! Rows from the instruction tokens of gfx10 and later.
//!
//! One token marks each issue, and its opcode gives the cycles of execution. A ready token before it dates the stall.
//! A wait has a token only when it is over, so it is taken to have begun when the instruction before it ended.

use std::ops::ControlFlow;

use super::lane::{Lane, Life, NEVER};
use super::opcodes::{self, CODES, Effect, Opcode};
use super::{Engine, Flaw};
use crate::stitch::narrow;
use crate::token::Kind;
use crate::token::blocks::Run;
use crate::token::layout::{LAYOUTS, Layout, rdna};
use crate::{Category, Cycles, Generation, Header, OtherSimd, Row};

const WAIT: Opcode = Opcode { category: Category::Immediate, effect: Effect::None, cycles: 1 };

/// gfx1250: the waves that last issued a vector instruction, most recent first.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ranks([Option<u8>; 5]);

impl Ranks {
    /// Opcodes that count as a vector instruction here.
    pub(crate) const OPCODES: std::ops::RangeInclusive<u64> = 10..=14;

    pub(crate) fn rank_of(&self, wave: u8) -> Option<usize> {
        self.0.iter().position(|&entry| entry == Some(wave))
    }

    pub(crate) fn promote(&mut self, wave: u8) {
        let rank = self.rank_of(wave).unwrap_or(self.0.len() - 1);
        self.0[..=rank].rotate_right(1);
        self.0[0] = Some(wave);
    }

    /// The first of the codes that name each rank; the codes after it add a cycle each.
    pub(crate) const FIRST_CODES: [u64; 6] = [0, 4, 8, 12, 14, 16];

    fn take(&mut self, code: u64) -> Option<u8> {
        let rank = if code < 14 { code as usize / 4 } else { 4 };
        self.0[..=rank].rotate_right(1);
        self.0[0]
    }
}

#[derive(Debug)]
pub(super) struct State {
    opcodes: [Opcode; CODES],
    ranks: Ranks,
    cluster: u8,
    is_last_of_cluster: bool,
}

impl State {
    pub(super) fn new(header: Header) -> State {
        State { opcodes: opcodes::rdna(header), ranks: Ranks::default(), cluster: 0, is_last_of_cluster: false }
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
    pub(super) fn consume_rdna<const GENERATION: usize>(&mut self, run: &Run<'_>) -> ControlFlow<Flaw> {
        let layout = const { &LAYOUTS[GENERATION] };
        let has_ranks = layout.generation == Generation::Gfx1250;
        for &mark in run.marks {
            let (word, time) = (run.word::<false>(mark), self.clock.at(run.deltas(mark)));
            let is_possible = |wave: u64| wave < layout.waves_per_simd.into();
            let (wave, opcode) = if mark.is(Kind::Valu) {
                (rdna::VALU_WAVE.get(word), opcodes::SHORT_VALU)
            } else if mark.is(Kind::Instruction) {
                let (wave, code) = (layout.instruction_wave.get(word), layout.opcode.get(word));
                if has_ranks && Ranks::OPCODES.contains(&code) {
                    self.rdna.ranks.promote(wave as u8);
                }
                (wave, self.rdna.opcodes[code as usize])
            } else if mark.is(Kind::Ready) {
                self.ready(rdna::WAVE_MASK.get(word), time, layout.generation < Generation::Gfx12);
                continue;
            } else if mark.is(Kind::Immediate) {
                (layout.immediate_wave.get(word), WAIT)
            } else if (mark.is(Kind::Data) || mark.is(Kind::DataByte)) && is_possible(layout.data_slot.wave.get(word)) {
                self.shader_data(layout, if mark.is(Kind::Data) { Kind::Data } else { Kind::DataByte }, word, time);
                continue;
            } else if mark.is(Kind::ImmediateMask) {
                waves_in(rdna::WAVE_MASK.get(word)).for_each(|wave| self.instruction(wave, WAIT, time));
                continue;
            } else if has_ranks && mark.is(Kind::ValuByRank) {
                let Some(wave) = self.rdna.ranks.take(rdna::RANK_CODE.get(word)) else { continue };
                (wave.into(), opcodes::SHORT_VALU)
            } else {
                self.rare_token(mark.kind(), run.position(mark), run.deltas(mark))?;
                continue;
            };
            if !is_possible(wave) {
                return ControlFlow::Break(Flaw { position: run.position(mark), deltas: run.deltas(mark) });
            }
            self.hear(layout, time);
            self.instruction(wave as usize, opcode, time);
        }
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn instruction(&mut self, wave: usize, opcode: Opcode, time: Cycles) {
        let lane = &mut self.buffers.lanes[wave % 32];
        if lane.is_plain && opcode.effect == Effect::None {
            lane.issue(opcode, time);
        } else {
            self.unusual_instruction(wave % 32, opcode, time);
        }
    }

    #[inline(never)]
    fn unusual_instruction(&mut self, wave: usize, mut opcode: Opcode, mut time: Cycles) {
        if opcode.effect == Effect::OtherSimd {
            if self.needs.hardware {
                self.buffers.other_simd.push(OtherSimd { time, cycles: opcode.cycles, category: opcode.category });
            }
            return;
        }
        if self.buffers.lanes[wave].life == Life::Vacant {
            if !(self.tally.has_gaps && self.needs.instructions) {
                return;
            }
            self.adopt(wave, time);
        }
        let lane = &mut self.buffers.lanes[wave];
        // A wait has a token only at its end, so it keeps the time that could also be the barrier's.
        let barrier_end = lane.rows.last().filter(|_| opcode.category == Category::Immediate).map_or(time, Row::end);
        lane.leave_barrier(barrier_end);
        match opcode.effect {
            Effect::TrapReturn if !matches!(lane.life, Life::Ended(_)) => lane.resume(time + 1),
            Effect::Trap if lane.life == Life::Running => lane.suspend(time, 1),
            _ if !lane.is_recording() => {}
            Effect::LoadScales => lane.loads_scales = true,
            Effect::Replay => lane.rewind(),
            Effect::None | Effect::Jump | Effect::Barrier => {
                if opcode.category != Category::Immediate {
                    lane.replays = false;
                    if std::mem::take(&mut lane.loads_scales) {
                        (time, opcode.cycles) = (Cycles(time.0.saturating_sub(1)), opcode.cycles + 1);
                    }
                }
                lane.issue(opcode, time);
                if opcode.effect == Effect::Jump {
                    lane.await_pc(lane.rows.len());
                }
                lane.in_barrier = opcode.effect == Effect::Barrier && self.header.generation < Generation::Gfx12;
            }
            _ => {}
        }
        lane.refresh();
    }

    /// gfx10 and gfx11 report a stall one cycle late, so it can stand behind the issue that ended it.
    #[inline(always)]
    fn ready(&mut self, mask: u64, reported: Cycles, is_late: bool) {
        let time = Cycles(reported.0.saturating_sub(is_late.into()));
        for wave in waves_in(mask) {
            let lane = &mut self.buffers.lanes[wave % 32];
            if !lane.is_plain {
                lane.leave_barrier(Cycles(time.0.saturating_sub(1)));
                if !lane.is_recording() || lane.replays {
                    continue;
                }
            }
            match &mut lane.rows[..] {
                [before @ .., last] if is_late && issue_time(last) == reported => {
                    if last.category != Category::Immediate {
                        let start = before.last().map_or(time, |before| time.max(earliest_stall(before)));
                        let stall = reported.since(start) as u32;
                        *last = Row { time: start, duration: last.duration - last.stall + stall, stall, ..*last };
                    }
                }
                rows => lane.stalled = rows.last().map_or(time, |last| time.max(earliest_stall(last))),
            }
        }
    }
}

#[inline(always)]
fn waves_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let wave = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        wave
    })
}

#[inline(always)]
fn issue_time(row: &Row) -> Cycles {
    row.time + row.stall.into()
}

/// When the instruction after `row` can first have been ready.
#[inline(always)]
fn earliest_stall(row: &Row) -> Cycles {
    issue_time(row) + (row.category == Category::Immediate).into()
}

impl Lane {
    #[inline(always)]
    fn issue(&mut self, opcode: Opcode, time: Cycles) {
        let mut since = std::mem::replace(&mut self.stalled, NEVER);
        if opcode.category == Category::Immediate {
            since = self.rows.last().map_or(NEVER, Row::end);
        }
        let start = since.min(time);
        let stall = time.since(start);
        self.push(start, stall + u64::from(opcode.cycles), stall, opcode.category);
    }

    /// A gfx10 or gfx11 barrier has a token on entry only; the wave's next sign of life ends it.
    pub(super) fn leave_barrier(&mut self, time: Cycles) {
        if let (true, Some(row)) = (std::mem::take(&mut self.in_barrier), self.rows.last_mut()) {
            let waited = narrow(time.since(row.time));
            *row = Row { duration: waited, stall: waited, category: Category::Message, ..*row };
        }
        self.refresh();
    }

    /// Takes back the last memory instruction, and the waits behind it, since they will be traced again.
    fn rewind(&mut self) {
        while self.rows.last().is_some_and(|row| row.category == Category::Immediate) {
            self.remove(self.rows.len() - 1);
        }
        if let Some(&row) = self.rows.last()
            && matches!(row.category, Category::Vmem | Category::Flat | Category::Lds | Category::Smem)
        {
            self.remove(self.rows.len() - 1);
            (self.stalled, self.replays) = (row.time, true);
        }
    }
}
