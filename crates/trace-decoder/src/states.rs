//! A wave's life as a sequence of states, in the terms of AMD's formats.
//!
//! Only the C interface and the viewer's files use these. They count the gap between two instructions as executing, so
//! everything else takes its states from the resolver.

use std::hint::select_unpredictable;

use crate::{Category, Cycles, Generation, Row, WaveEnd};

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

/// Has a bit for each of `rows` that holds its wave up. Which do is hard to predict, so there is no branch.
#[inline(always)]
fn find_held(rows: &[Row], holds: &[Hold; 16]) -> u64 {
    let add = |mask: u64, row: &Row| 2 * mask + u64::from(row.stall | holds[row.category as usize].throughout != 0);
    let (rest, eights) = rows.as_rchunks::<8>();
    let mask = eights.iter().rev().fold(0, |mask, rows| rows.iter().rev().fold(mask, add));
    rest.iter().rev().fold(mask, add)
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

    /// Calls `emit` with each state that `rows` complete, and its length in cycles. `end` comes with the wave's last
    /// rows. Many states have no length: a caller that drops those without a branch is twice as fast.
    #[inline]
    pub fn extend(&mut self, rows: &[Row], end: Option<WaveEnd>, mut emit: impl FnMut(State, u64)) {
        let (mut this, is_gfx9) = (*self, self.generation == Generation::Gfx9);
        if let (State::Idle, Some(first)) = (this.gap, rows.first()) {
            this.gap = State::Executing;
            emit(State::Idle, this.advance(first.time));
        }
        let gfx9_end = rows.last().filter(|last| is_gfx9 && end.is_some() && last.category == Category::Message);
        let rows = &rows[..rows.len() - usize::from(gfx9_end.is_some())];
        this.last_end = rows.last().map_or(this.last_end, Row::end);
        let holds = &HOLDS[self.generation as usize];
        for chunk in rows.chunks(u64::BITS as usize) {
            let mut held = find_held(chunk, holds);
            while let Some(row) = chunk.get(held.trailing_zeros() as usize) {
                held &= held - 1;
                let Hold { state, throughout } = holds[row.category as usize];
                emit(State::Executing, this.advance(row.time));
                emit(state, this.advance(row.time + (row.duration & throughout | row.stall & !throughout).into()));
            }
        }
        if let Some(row) = gfx9_end {
            emit(State::Executing, this.advance(if row.stall == 0 { this.last_end } else { row.time }));
            this.gap = State::Waiting;
        }
        if let Some(end) = end {
            emit(this.gap, this.advance(end.time));
        }
        *self = this;
    }

    #[inline]
    fn advance(&mut self, until: Cycles) -> u64 {
        let before = self.reached;
        self.reached = select_unpredictable(until > before, until, before);
        self.reached.0 - before.0
    }
}
