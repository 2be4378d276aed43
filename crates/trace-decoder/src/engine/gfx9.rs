//! Rows from gfx9's instruction tokens.
//!
//! Every four cycles a SIMD reports which of its waves issued, stalled or finished a wait. What was issued is said
//! later, by a token from the unit that took it, and that token's time shows how long the unit was held.
//!
//! The tokens leave open where one row ends and the next begins. The rules for that (the phase, each unit's latency,
//! shortening a row that overlaps the next, and stretching a replayed access) are those of AMD's decoder, since our rows
//! must equal its own.

use std::hint::select_unpredictable;
use std::ops::ControlFlow;

use super::opcodes::{self, Gfx9Effect};
use super::traced_slot::{Life, NEVER, TracedSlot};
use super::{Engine, Flaw, TRACED_SLOTS};
use crate::stitch::narrow;
use crate::token::Kind;
use crate::token::blocks::{KeptToken, Run};
use crate::token::layout::{Layout, gfx9};
use crate::{Category, Cycles, Generation, Row, SiteId};

const LAYOUT: &Layout = Layout::of(Generation::Gfx9);
/// A SIMD gets to issue once in this many cycles.
const SLOT: u64 = 4;

#[derive(Clone, Debug)]
pub(super) struct State {
    /// The cycle within a slot at which SIMD 0 issues. The trace does not say, so it starts at the last and
    /// moves on whenever it has made one instruction overlap the next.
    phase: u64,
}

impl Default for State {
    fn default() -> State {
        State { phase: SLOT - 1 }
    }
}

impl Engine<'_> {
    pub(super) fn consume_gfx9(&mut self, run: &Run<'_>) -> ControlFlow<Flaw> {
        let mut tokens = run.tokens;
        while !tokens.is_empty() {
            tokens = self.usual_gfx9_tokens(run, tokens);
            tokens = self.other_tokens::<{ Generation::Gfx9 as usize }>(run, tokens)?;
        }
        ControlFlow::Continue(())
    }

    /// Takes tokens for as long as they are about the instructions of running waves, and returns the rest.
    #[inline(never)]
    fn usual_gfx9_tokens<'m>(&mut self, run: &Run<'_>, tokens: &'m [KeptToken]) -> &'m [KeptToken] {
        let (clock, traced) = (self.state.clock, &mut self.buffers.traced);
        let mut rest = tokens.iter();
        let stop = rest.position(|&token| {
            let (word, time) = (token.word, clock.at(run.deltas(token)));
            if word as u8 % 16 == const { LAYOUT.prefix(Kind::Issue) } {
                issue(traced, word, time);
                return false;
            }
            let traced = &mut traced[traced_index(word)];
            let is_usual = (word as u8 % 16 == const { LAYOUT.prefix(Kind::Instruction) }) & traced.is_plain;
            if is_usual {
                traced.name(word, time, &mut self.state.gfx9.phase);
            }
            !is_usual
        });
        let (taken, rest) = tokens.split_at(stop.unwrap_or(tokens.len()));
        if let Some(&last) = taken.last() {
            self.state.last_wave_token = clock.at(run.deltas(last));
        }
        rest
    }

    pub(super) fn instruction_outside_wave(&mut self, word: u64, time: Cycles) {
        let (index, effect) = (traced_index(word), opcodes::GFX9[LAYOUT.opcode.get(word) as usize].effect);
        match self.buffers.traced[index].life {
            Life::Vacant => self.adopt(index, time),
            Life::Suspended if effect == Gfx9Effect::Jump && self.is_resident(index) => {
                self.buffers.traced[index].resume(time + SLOT)
            }
            _ => {}
        }
    }
}

/// The traced slot that an instruction token is about.
#[inline(always)]
fn traced_index(word: u64) -> usize {
    (gfx9::SIMD.get(word) * 16 + LAYOUT.instruction_wave.get(word)) as usize
}

#[inline(always)]
fn issue(traced: &mut [TracedSlot; TRACED_SLOTS], word: u64, time: Cycles) {
    let simd = gfx9::ISSUE_SIMD.get(word) as usize;
    let states = gfx9::ISSUE_WAVES.get(word);
    let mut waves = (states | states >> 1) & 0x5_5555;
    while waves != 0 {
        let bit = waves.trailing_zeros();
        waves &= waves - 1;
        let traced = &mut traced[simd * 16 + bit as usize / 2 % 16];
        if !traced.is_plain {
            continue;
        }
        let state = states >> bit & 3;
        if state == gfx9::IMMEDIATE {
            let last = traced.rows.last_mut().filter(|last| last.category != Category::Unknown);
            let start = last.map_or(time, |last| make_room(last, time).min(time));
            let waited = narrow(time.since(start) + SLOT);
            traced.push(start, waited, waited, Category::Immediate);
            traced.unnamed >>= 1;
            continue;
        }
        // Until it is named, the row holds the time of issue and how long before that the stall began.
        let has_issued = state == gfx9::ISSUED;
        traced.rows.push_if(
            has_issued,
            Row {
                time,
                stall: time.0.wrapping_sub(traced.stalled.0) as u32 & u32::from(traced.stalled != NEVER).wrapping_neg(),
                ..Row::default()
            },
        );
        traced.unnamed = select_unpredictable(has_issued, traced.unnamed >> 1 | 1 << 31, traced.unnamed);
        traced.stalled = select_unpredictable(has_issued, NEVER, time);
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

/// The row at `index` was issued before the one before it seemed to end, or is named very late. Returns when the
/// one before it really ended.
#[inline(never)]
fn overlap(rows: &mut [Row], index: usize, phase: &mut u64) -> Cycles {
    let issued = rows[index].time;
    if let [.., before_last, _] = &*rows {
        *phase += u64::from(issued < before_last.end());
    }
    rows.get_mut(index.wrapping_sub(1)).map_or(Cycles(0), |previous| make_room(previous, issued))
}

impl TracedSlot {
    /// Gives the oldest unnamed row its category and its length.
    #[inline(always)]
    fn name(&mut self, word: u64, time: Cycles, phase: &mut u64) {
        let rows = &mut *self.rows;
        let index = (rows.len() + self.unnamed.trailing_zeros() as usize).wrapping_sub(32);
        self.unnamed &= self.unnamed.wrapping_sub(1);
        let Some(&Row { time: issued, stall, .. }) = rows.get(index) else {
            return;
        };
        let mut free = rows.get(index.wrapping_sub(1)).map_or(Cycles(0), Row::end);
        if (issued < free) | (index + 2 < rows.len()) {
            free = overlap(rows, index, phase);
        }
        let opcode = opcodes::GFX9[LAYOUT.opcode.get(word) as usize];
        let latency = ((*phase + gfx9::SIMD.get(word)) % SLOT + u64::from(opcode.latency)) / SLOT * SLOT;
        let stall = u64::from(stall).min(issued.since(free));
        let duration = stall + SLOT + time.since(issued + latency);
        let (time_tried, category) = (Cycles(issued.0 - stall), opcode.category);
        rows[index] =
            Row { time: time_tried, duration: duration as u32, stall: stall as u32, site: SiteId::UNKNOWN, category };
        if opcode.effect != Gfx9Effect::None {
            self.apply_gfx9_effect(index, opcode.effect, time);
        }
    }

    #[cold]
    fn apply_gfx9_effect(&mut self, index: usize, effect: Gfx9Effect, time: Cycles) {
        match effect {
            Gfx9Effect::None => {}
            Gfx9Effect::Jump => self.await_pc(index + 1, true),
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
            }
        }
    }
}
