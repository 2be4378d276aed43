//! A wave's life as a sequence of states, in the terms of AMD's formats.
//!
//! Only the C interface and the viewer's files use these. They count the gap between two instructions as executing, so
//! everything else takes its states from the resolver.

use std::hint::select_unpredictable;
use std::mem::offset_of;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u64x4};

use crate::{Category, Cycles, Generation, Row, WaveEnd, vectors};

/// What a wave is doing. The numbers are those of AMD's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum State {
    /// Launched, but yet to issue its first instruction.
    Idle = 1,
    /// Issuing, or between two instructions.
    Executing = 2,
    /// In a wait or a barrier, or on gfx9 draining before its end.
    Waiting = 3,
    /// Ready, but the unit that it needs is busy.
    Stalled = 4,
}

/// How a row of some category holds its wave up.
#[derive(Clone, Copy)]
struct Hold {
    state: State,
    /// All ones if that lasts to the row's end, rather than to its issue.
    throughout: u32,
}

/// By generation and category.
static HOLDS: [[Hold; 16]; Generation::ALL.len()] = {
    let mut holds = [[Hold { state: State::Stalled, throughout: 0 }; _]; _];
    let mut generation = 0;
    while generation < holds.len() {
        holds[generation][Category::Immediate as usize] = Hold { state: State::Waiting, throughout: u32::MAX };
        // A message that is held up is a barrier. From gfx12 on, the wait at a barrier is an instruction of its own.
        if generation < Generation::Gfx12 as usize {
            let throughout = if generation == Generation::Gfx9 as usize { u32::MAX } else { 0 };
            holds[generation][Category::Message as usize] = Hold { state: State::Waiting, throughout };
        }
        generation += 1;
    }
    holds
};

/// Has a bit for each of `rows` that may hold its wave up. Which do is hard to predict, so there is no branch.
#[inline(always)]
fn find_held<S: Simd>(simd: S, rows: &[Row]) -> u64 {
    const LANES: usize = 4;
    // Read as one number, a stall above a category is greater than any category.
    const { assert!(offset_of!(Row, category) == 16 && offset_of!(Row, stall) == 20 && cfg!(target_endian = "little")) };
    const LAST_UNHELD: u64 = Category::Immediate as u64 - 1;
    let number = |row: &Row| bytemuck::cast_ref::<Row, [u64; 3]>(row)[2];
    let (groups, rest) = rows.as_chunks::<LANES>();
    let mask = rest.iter().rev().fold(0, |mask, row| 2 * mask + u64::from(number(row) > LAST_UNHELD));
    groups.iter().rev().fold(mask, |mask, rows| {
        mask << LANES | u64x4::from_fn(simd, |lane| number(&rows[lane])).simd_gt(LAST_UNHELD).to_bitmask()
    })
}

/// Turns a wave's rows, segment by segment, into states whose lengths add up to its lifetime. The rules are those
/// that AMD's 0.1.6 follows, and `sqtt-bench agree` holds the two against each other.
#[derive(Clone, Copy, Debug)]
pub struct States {
    reached: Cycles,
    last_end: Cycles,
    /// The state between two rows.
    gap: State,
    generation: Generation,
}

impl States {
    /// For a wave that begins at `begin`.
    pub fn new(begin: Cycles, generation: Generation) -> States {
        States { reached: begin, last_end: begin, gap: State::Idle, generation }
    }

    /// Calls `emit` with `value`, each state that `rows` complete, and its length in cycles. `end` comes with the wave's
    /// last rows. Many states have no length: a caller that drops those without a branch is twice as fast.
    #[inline]
    pub fn fold<T>(
        &mut self,
        rows: &[Row],
        end: Option<WaveEnd>,
        mut value: T,
        mut emit: impl FnMut(T, State, u64) -> T,
    ) -> T {
        if let (State::Idle, Some(first)) = (self.gap, rows.first()) {
            self.gap = State::Executing;
            value = emit(value, State::Idle, advance(&mut self.reached, first.time));
        }
        let is_gfx9 = self.generation == Generation::Gfx9;
        let gfx9_end = rows.last().filter(|last| is_gfx9 && end.is_some() && last.category == Category::Message);
        let rows = &rows[..rows.len() - usize::from(gfx9_end.is_some())];
        self.last_end = rows.last().map_or(self.last_end, Row::end);
        let holds = &HOLDS[self.generation as usize];
        (self.reached, value) =
            dispatch!(vectors::level(), simd => fold_held(simd, rows, holds, (self.reached, value), &mut emit));
        if let Some(row) = gfx9_end {
            let until = if row.stall == 0 { self.last_end } else { row.time };
            value = emit(value, State::Executing, advance(&mut self.reached, until));
            self.gap = State::Waiting;
        }
        match end {
            Some(end) => emit(value, self.gap, advance(&mut self.reached, end.time)),
            None => value,
        }
    }
}

/// Emits the states up to the last of `rows` that holds its wave up.
#[inline(always)]
fn fold_held<S: Simd, T>(
    simd: S,
    rows: &[Row],
    holds: &[Hold; 16],
    (mut reached, mut value): (Cycles, T),
    emit: &mut impl FnMut(T, State, u64) -> T,
) -> (Cycles, T) {
    for chunk in rows.chunks(u64::BITS as usize) {
        let mut held = find_held(simd, chunk);
        while let Some(row) = chunk.get(held.trailing_zeros() as usize) {
            held &= held - 1;
            let Hold { state, throughout } = holds[row.category as usize];
            if row.stall | throughout != 0 {
                let until = row.time + (row.duration & throughout | row.stall & !throughout).into();
                value = emit(value, State::Executing, advance(&mut reached, row.time));
                value = emit(value, state, advance(&mut reached, until));
            }
        }
    }
    (reached, value)
}

#[inline(always)]
fn advance(reached: &mut Cycles, until: Cycles) -> u64 {
    let before = *reached;
    *reached = select_unpredictable(until > before, until, before);
    reached.0 - before.0
}
