//! Draws the interleaved instructions of one basic block together, function by function.
//!
//! The scheduler mixes the code of inlined functions freely, and a slice for each change would be a blur. So a run of
//! instructions joins the earlier runs of its innermost frame that has any. Every frame keeps its exact cycles, and
//! code that is not interleaved keeps its order.

use super::frames::{FrameTree, NodeId};
use crate::time::StateCycles;

/// Consecutive instructions of one frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub node: NodeId,
    pub cycles: StateCycles,
    /// The block in which the wave last ran its first instruction; 0 for never.
    pub last_seen: u64,
}

impl Run {
    pub fn new(node: NodeId, last_seen: u64) -> Run {
        Run { node, cycles: StateCycles::default(), last_seen }
    }
}

const END: usize = usize::MAX;

#[derive(Debug, Default)]
pub(super) struct Block {
    /// A linked list from index 0: each run with the index of the next.
    runs: Vec<(Run, usize)>,
    tail: usize,
    /// By node: the last run within that frame, valid for the block of the given number.
    last_runs: Vec<(u64, usize)>,
    number: u64,
    /// Some run was moved.
    pub is_gathered: bool,
}

impl Block {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    #[inline]
    pub fn add(&mut self, run: Run, tree: &FrameTree) {
        self.last_runs.resize(self.last_runs.len().max(tree.len()), (0, 0));
        if self.runs.is_empty() {
            (self.number, self.tail, self.is_gathered) = (self.number + 1, 0, false);
            self.runs.push((run, END));
            tree.chain(run.node).iter().for_each(|node| self.last_runs[node.index()] = (self.number, 0));
            return;
        }
        let chain = tree.chain(run.node);
        let known = chain.iter().rev().map(|node| self.last_runs[node.index()]).find(|last| last.0 == self.number);
        let after = known.map_or(self.tail, |last| last.1);
        self.is_gathered |= after != self.tail;

        let new = self.runs.len();
        let (before, next) = &mut self.runs[after];
        if before.node == run.node {
            before.cycles += run.cycles;
            before.last_seen = before.last_seen.max(run.last_seen);
            return;
        }
        let next = std::mem::replace(next, new);
        self.runs.push((run, next));
        self.tail = if after == self.tail { new } else { self.tail };
        for node in chain {
            let last = &mut self.last_runs[node.index()];
            if last.0 != self.number || last.1 == after {
                *last = (self.number, new);
            }
        }
    }

    /// Empties the block, giving each run in its new order.
    #[inline]
    pub fn drain(&mut self, mut each: impl FnMut(&Run)) {
        let mut index = 0;
        while let Some((run, next)) = self.runs.get(index) {
            each(run);
            index = *next;
        }
        self.runs.clear();
    }
}
