//! A wave's life as a sequence of states, in the terms of AMD's formats.
//!
//! Only the C interface and the viewer's files use these. They count the gap between two instructions as executing, so
//! everything else takes its states from the resolver.

use crate::{Category, Cycles, Generation, Row, WaveEnd};

/// What a wave is doing. The numbers are those of AMD's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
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

/// Turns a wave's rows, segment by segment, into states whose lengths add up to its lifetime. The rules are those
/// that AMD's 0.1.6 follows, and `sqtt-bench agree` holds the two against each other.
#[derive(Clone, Copy, Debug)]
pub struct States {
    reached: Cycles,
    last_end: Cycles,
    /// The state between two rows.
    gap: State,
    is_gfx9: bool,
    /// A message that is held up is a barrier. From gfx12 on, the wait at a barrier is an instruction of its own.
    messages_wait: bool,
}

impl States {
    /// For a wave that begins at `begin`.
    pub fn new(begin: Cycles, generation: Generation) -> States {
        let (is_gfx9, messages_wait) = (generation == Generation::Gfx9, generation < Generation::Gfx12);
        States { reached: begin, last_end: begin, gap: State::Idle, is_gfx9, messages_wait }
    }

    /// Calls `emit` with each state that `rows` complete, and its length in cycles. `end` comes with the wave's last
    /// rows. Many states have no length: a caller that drops those without a branch is twice as fast.
    #[inline]
    pub fn extend(&mut self, mut rows: &[Row], end: Option<WaveEnd>, mut emit: impl FnMut(State, u64)) {
        if let (State::Idle, Some(first)) = (self.gap, rows.first()) {
            self.gap = State::Executing;
            emit(State::Idle, self.advance(first.time));
        }
        let gfx9_end = rows.last().filter(|last| self.is_gfx9 && end.is_some() && last.category == Category::Message);
        rows = &rows[..rows.len() - usize::from(gfx9_end.is_some())];
        self.last_end = rows.last().map_or(self.last_end, Row::end);
        // Which rows hold the wave up is hard to predict, so they are gathered without a branch.
        for chunk in rows.chunks(64) {
            let is_held = |row: &Row| (row.stall != 0) | self.waits_throughout(row);
            let mut held = chunk.iter().rev().fold(0u64, |mask, row| mask << 1 | u64::from(is_held(row)));
            while let Some(row) = chunk.get(held.trailing_zeros() as usize) {
                held &= held - 1;
                emit(State::Executing, self.advance(row.time));
                let until = if self.waits_throughout(row) { row.end() } else { row.issued() };
                let is_wait = row.is_wait() & (self.messages_wait | (row.category != Category::Message));
                emit(if is_wait { State::Waiting } else { State::Stalled }, self.advance(until));
            }
        }
        if let Some(row) = gfx9_end {
            emit(State::Executing, self.advance(if row.stall == 0 { self.last_end } else { row.time }));
            self.gap = State::Waiting;
        }
        if let Some(end) = end {
            emit(self.gap, self.advance(end.time));
        }
    }

    #[inline]
    fn waits_throughout(&self, row: &Row) -> bool {
        (row.category == Category::Immediate) | (self.is_gfx9 & (row.category == Category::Message))
    }

    #[inline]
    fn advance(&mut self, until: Cycles) -> u64 {
        let before = self.reached;
        self.reached = before.max(until);
        self.reached.0 - before.0
    }
}
