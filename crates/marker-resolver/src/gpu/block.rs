//! The time that a wave has spent in its current basic block, run by run, until it is shown.

use std::ops::Range;

use super::regions::{BlockId, ChainId};
use crate::time::StateCycles;

/// Instructions of one block that have one chain, and are shown as one stretch of time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Run {
    pub cycles: StateCycles,
    /// The latest moment at which the wave ran these instructions before; 0 for never.
    pub last_seen: u64,
}

#[derive(Debug)]
pub(super) struct Block {
    pub id: BlockId,
    /// The run of the last instruction.
    pub current: usize,
    /// Those outside `used` are empty.
    runs: Vec<Run>,
    used: Range<usize>,
    /// The wave went back to an earlier run, so showing the runs in order moves some time.
    pub is_gathered: bool,
}

impl Default for Block {
    fn default() -> Block {
        Block { id: BlockId::NONE, current: 0, runs: vec![Run::default()], used: 0..1, is_gathered: false }
    }
}

impl Block {
    /// Moves on to another block, once this one has been drained.
    #[inline]
    pub fn begin(&mut self, id: BlockId, run: usize, last_seen: u64) {
        (self.id, self.current, self.used) = (id, run, run..run + 1);
        self.switch(run, last_seen);
    }

    /// Moves on to a run of the same block, whose next instruction was `last_seen` then.
    #[inline(always)]
    pub fn switch(&mut self, run: usize, last_seen: u64) {
        if run >= self.runs.len() {
            self.grow(run);
        }
        self.is_gathered |= run < self.current;
        (self.current, self.used) = (run, self.used.start.min(run)..self.used.end.max(run + 1));
        self.runs[run].last_seen = self.runs[run].last_seen.max(last_seen);
    }

    #[cold]
    fn grow(&mut self, run: usize) {
        self.runs.resize(run + 1, Run::default());
    }

    /// Those of the current run.
    #[inline(always)]
    pub fn cycles(&mut self) -> &mut StateCycles {
        &mut self.runs[self.current].cycles
    }

    /// That of the current run.
    #[inline]
    pub fn chain(&self) -> ChainId {
        self.id.chain(self.current)
    }

    /// Gives each run that the wave has been in, in order, and empties it. The wave stays in the current one.
    #[inline]
    pub fn drain(&mut self, mut each: impl FnMut(ChainId, Run)) {
        for index in std::mem::replace(&mut self.used, self.current..self.current + 1) {
            let run = std::mem::take(&mut self.runs[index]);
            if run.cycles.sum() > 0 || run.last_seen > 0 {
                each(self.id.chain(index), run);
            }
        }
        self.is_gathered = false;
    }
}
