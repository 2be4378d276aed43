//! The tokens of one block, sorted for the engine.

use bytemuck::{Pod, Zeroable};

use super::{Place, Queues, Reports, Run, Words};
use crate::list::List;
use crate::token::layout::Layout;
use crate::token::{Kind, Position};

/// A token that is in no queue.
#[derive(Clone, Copy, Debug, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct KeptToken {
    /// At least its first 60 bits, and whatever follows it.
    pub(crate) word: u64,
    /// The sum of the block's deltas, its own included.
    pub(crate) deltas: u32,
    /// From [`Block::origin`].
    pub(crate) position: u16,
    /// From gfx10 on: how many queued entries come before it.
    pub(crate) queued: u16,
}

impl KeptToken {
    /// Made from two numbers, so that it is stored as two.
    #[inline(always)]
    pub(super) fn new(word: u64, deltas: u32, position: Position, queued: u16) -> KeptToken {
        bytemuck::cast([word, u64::from(deltas) | u64::from(position as u16) << 32 | u64::from(queued) << 48])
    }

    #[inline(always)]
    pub(crate) fn kind(self, layout: &Layout) -> Kind {
        layout.shapes[usize::from(self.word as u8)].kind
    }
}

/// The tokens that start in a few kilobytes of a trace.
#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) start: Place,
    /// Where the next block starts.
    pub(crate) end: Place,
    /// The sum of its deltas.
    pub(crate) deltas: u32,
    /// Where the token starts that the end of the trace cuts short.
    pub(crate) cut_token: Option<Position>,
    pub(crate) others: List<KeptToken>,
    pub(crate) runs: List<Run>,
    pub(crate) words: Box<Words>,
    pub(crate) queues: Box<Queues>,
    pub(crate) reports: Box<Reports>,
}

impl Block {
    pub(crate) fn new() -> Block {
        let (start, queues, reports) = (Place::default(), bytemuck::zeroed_box(), Reports::new());
        Block {
            start,
            end: start,
            deltas: 0,
            cut_token: None,
            others: List::default(),
            runs: List::default(),
            words: bytemuck::zeroed_box(),
            queues,
            reports,
        }
    }

    pub(super) fn clear(&mut self, start: Place) {
        (self.start, self.deltas, self.queues.length) = (start, 0, 0);
        self.reports.clear();
        self.others.clear();
        self.runs.clear();
    }

    /// Makes a block that is cut ready for the engine.
    pub(crate) fn link_queues(&mut self, layout: &Layout) {
        // Ranks depend on earlier blocks, so the engine links those queues.
        if !layout.rules.has_ranks && !layout.is_gfx9() {
            self.queues.link();
        }
    }

    /// Where its first byte starts.
    pub(crate) fn origin(&self) -> Position {
        self.start.position / 2 * 2
    }
}
