//! Rows from gfx9's instruction tokens.
//!
//! Every four cycles a SIMD reports which of its waves issued, stalled or finished a wait. What was issued is said
//! later, by a token from the unit that took it, and that token's time shows how long the unit was held.

use std::ops::ControlFlow;

use super::lane::{Lane, Life, NEVER};
use super::opcodes::{self, Gfx9Effect};
use super::{Engine, Flaw};
use crate::stitch::narrow;
use crate::token::Kind;
use crate::token::blocks::Run;
use crate::token::layout::{Layout, gfx9};
use crate::{Category, Cycles, Generation, Row};

const LAYOUT: &Layout = Layout::of(Generation::Gfx9);
/// A SIMD gets to issue once in this many cycles.
const SLOT: u64 = 4;

#[derive(Debug, Default)]
pub(super) struct State {
    /// The cycle within a slot at which SIMD 0 issues. The trace does not say, so it starts at 0 and moves on
    /// whenever it has made one instruction overlap the next.
    phase: u64,
}

impl Engine<'_> {
    pub(super) fn consume_gfx9(&mut self, run: &Run<'_>) -> ControlFlow<Flaw> {
        for &mark in run.marks {
            let (word, time) = (run.word::<true>(mark), self.clock.at(run.deltas(mark)));
            let is_possible = |field: crate::bits::Field| field.get(word) < LAYOUT.waves_per_simd.into();
            if mark.is(Kind::Issue) {
                self.issue(word, time);
            } else if mark.is(Kind::Instruction) && is_possible(LAYOUT.instruction_wave) {
                self.name_instruction(word, time);
            } else if mark.is(Kind::Data) && is_possible(LAYOUT.data_slot.wave) {
                self.shader_data(LAYOUT, Kind::Data, word, time);
            } else {
                self.rare_token(mark.kind(), run.position(mark), run.deltas(mark))?;
            }
        }
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn issue(&mut self, word: u64, time: Cycles) {
        self.hear(LAYOUT, time);
        let simd = gfx9::ISSUE_SIMD.get(word) as usize;
        let states = gfx9::ISSUE_WAVES.get(word);
        let mut waves = (states | states >> 1) & 0x5_5555;
        while waves != 0 {
            let bit = waves.trailing_zeros();
            waves &= waves - 1;
            let lane = &mut self.buffers.lanes[simd * 16 + bit as usize / 2 % 16];
            if !lane.is_plain {
                continue;
            }
            match states >> bit & 3 {
                gfx9::STALLED => lane.stalled = time,
                gfx9::ISSUED => {
                    lane.unnamed.push(lane.first_row.wrapping_add(lane.rows.len() as u32));
                    // Until it is named, the row holds the time of issue and how long before that the stall began.
                    let stalled = std::mem::replace(&mut lane.stalled, NEVER);
                    lane.push(time, 0, time.since(stalled), Category::Unknown);
                }
                _ => {
                    let last = lane.rows.last_mut().filter(|last| last.category != Category::Unknown);
                    let start = last.map_or(time, |last| make_room(last, time).min(time));
                    let waited = time.since(start) + SLOT;
                    lane.push(start, waited, waited, Category::Immediate);
                }
            }
        }
    }

    #[inline(always)]
    fn name_instruction(&mut self, word: u64, time: Cycles) {
        let simd = gfx9::SIMD.get(word);
        let lane_index = (simd * 16 + LAYOUT.instruction_wave.get(word)) as usize;
        let opcode = opcodes::GFX9[LAYOUT.opcode.get(word) as usize];
        let lane = &mut self.buffers.lanes[lane_index];
        if !lane.is_plain {
            return self.instruction_outside_wave(lane_index, opcode.effect, time);
        }
        let Some(number) = lane.unnamed.pop() else { return };
        let index = number.wrapping_sub(lane.first_row) as usize;
        let Some(&Row { time: issued, stall, .. }) = lane.rows.get(index) else { return };

        if let [.., before_last, _] = &lane.rows[..] {
            self.gfx9.phase += u64::from(issued < before_last.end());
        }
        let free = lane.rows.get_mut(index.wrapping_sub(1)).map_or(Cycles(0), |previous| make_room(previous, issued));
        let latency = ((self.gfx9.phase + simd) % SLOT + u64::from(opcode.latency)) / SLOT * SLOT;
        let end = issued + SLOT + time.since(issued).saturating_sub(latency);
        let start = if stall == 0 { issued } else { Cycles(issued.0 - u64::from(stall)).max(free) };
        let row = &mut lane.rows[index];
        (row.time, row.category) = (start, opcode.category);
        (row.stall, row.duration) = (narrow(issued.since(start)), narrow(end.since(start).max(SLOT)));
        if opcode.effect != Gfx9Effect::None {
            lane.apply_gfx9_effect(index, opcode.effect, time);
        }
    }

    #[cold]
    fn instruction_outside_wave(&mut self, lane: usize, effect: Gfx9Effect, time: Cycles) {
        match (self.buffers.lanes[lane].life, effect) {
            (Life::Vacant, _) => self.adopt(lane, time),
            (Life::Suspended, Gfx9Effect::Jump) if self.is_resident(lane) => {
                self.buffers.lanes[lane].resume(time + SLOT)
            }
            _ => {}
        }
    }
}

/// Shortens `row` so that it does not overlap what was issued at `next`, and returns its end.
#[inline(always)]
fn make_room(row: &mut Row, next: Cycles) -> Cycles {
    if next < row.end() {
        row.duration = narrow(next.since(row.time).max(SLOT));
        row.stall = row.stall.min(row.duration);
    }
    row.end()
}

impl Lane {
    #[cold]
    fn apply_gfx9_effect(&mut self, index: usize, effect: Gfx9Effect, time: Cycles) {
        match effect {
            Gfx9Effect::None => {}
            Gfx9Effect::Jump => self.await_pc(index + 1),
            Gfx9Effect::Trap => self.set_life(Life::Suspended),
            Gfx9Effect::Replay | Gfx9Effect::NoInstruction => {
                // A replay is the same access again, after a page fault: its first try was stalled until now.
                let category = self.rows[index].category;
                let first_try = self.rows[..index].iter_mut().rev().take(64).find(|row| row.category == category);
                if let (Gfx9Effect::Replay, Some(row)) = (effect, first_try) {
                    let longer = narrow((time + SLOT).since(row.end()));
                    (row.duration, row.stall) = (row.duration.saturating_add(longer), row.stall.saturating_add(longer));
                }
                self.remove(index);
                self.unnamed.close_gap();
            }
        }
    }
}
