//! A wave's life as a sequence of states, in the terms of AMD's viewer.

use crate::{Cycles, Row};

/// What a wave is doing. The numbers are those of AMD's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum State {
    /// Launched, but yet to issue its first instruction.
    Idle = 1,
    /// Issuing, or between two instructions.
    Executing = 2,
    /// In a wait or a barrier.
    Waiting = 3,
    /// Ready, but the unit that it needs is busy.
    Stalled = 4,
}

/// Turns a wave's rows, segment by segment, into states whose lengths add up to its lifetime.
#[derive(Clone, Copy, Debug)]
pub struct States {
    reached: Cycles,
    has_started: bool,
}

impl States {
    /// For a wave that begins at `begin`.
    pub fn new(begin: Cycles) -> States {
        States { reached: begin, has_started: false }
    }

    /// Calls `emit` with each state that `rows` complete, and its length in cycles.
    #[inline]
    pub fn extend(&mut self, rows: &[Row], mut emit: impl FnMut(State, u64)) {
        self.extend_with_empty(rows, |state, cycles| {
            if cycles > 0 {
                emit(state, cycles);
            }
        });
    }

    /// The same, with states of no length among them. A caller that drops those without a branch is twice as fast.
    #[inline]
    pub fn extend_with_empty(&mut self, rows: &[Row], mut emit: impl FnMut(State, u64)) {
        if let (false, Some(first)) = (self.has_started, rows.first()) {
            self.has_started = true;
            emit(State::Idle, self.advance(first.time));
        }
        // Which rows stall is hard to predict, so they are gathered without a branch.
        for chunk in rows.chunks(64) {
            let mut stalled = chunk.iter().rev().fold(0u64, |mask, row| mask << 1 | u64::from(row.stall != 0));
            while let Some(row) = chunk.get(stalled.trailing_zeros() as usize) {
                stalled &= stalled - 1;
                emit(State::Executing, self.advance(row.time));
                emit(if row.is_wait() { State::Waiting } else { State::Stalled }, self.advance(row.issued()));
            }
        }
    }

    /// Calls `emit` with the last state, which lasts until `end`.
    pub fn finish(mut self, end: Cycles, mut emit: impl FnMut(State, u64)) {
        if end > self.reached {
            emit(if self.has_started { State::Executing } else { State::Idle }, self.advance(end));
        }
    }

    #[inline]
    fn advance(&mut self, until: Cycles) -> u64 {
        let before = self.reached;
        self.reached = before.max(until);
        self.reached.0 - before.0
    }
}
