//! A wave's life as a sequence of states, in the terms of AMD's viewer.

use crate::{Category, Cycles, Row};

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
        if let (false, Some(first)) = (self.has_started, rows.first()) {
            self.has_started = true;
            self.advance(State::Idle, first.time, &mut emit);
        }
        for row in rows.iter().filter(|row| row.stall != 0) {
            let waits = matches!(row.category, Category::Immediate | Category::Message);
            self.advance(State::Executing, row.time, &mut emit);
            self.advance(if waits { State::Waiting } else { State::Stalled }, row.time + row.stall.into(), &mut emit);
        }
    }

    /// Calls `emit` with the last state, which lasts until `end`.
    pub fn finish(mut self, end: Cycles, mut emit: impl FnMut(State, u64)) {
        self.advance(if self.has_started { State::Executing } else { State::Idle }, end, &mut emit);
    }

    #[inline]
    fn advance(&mut self, state: State, until: Cycles, emit: &mut impl FnMut(State, u64)) {
        if until > self.reached {
            emit(state, until.since(self.reached));
            self.reached = until;
        }
    }
}
