//! The record of the wave in one traced slot, until it is delivered.

use crate::cut::Link;
use crate::list::List;
use crate::stitch::{Anchor, narrow};
use crate::{Category, Cycles, Pc, Row, ShaderData, SiteId, Wave};

/// A wave is delivered in part once it holds this many rows or words. Small segments stay in the cache.
const SEGMENT: usize = 768;
/// Later tokens revise the last rows, and stitching looks ahead into them, so these are held back.
pub(super) const TAIL: usize = 64;
/// "Not stalled": later than any issue.
pub(crate) const NEVER: Cycles = Cycles(u64::MAX);

/// Whether a traced slot holds a wave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Life {
    #[default]
    Vacant,
    Running,
    /// In a trap handler or swapped out; what it does there is not recorded.
    Suspended,
    /// From gfx10 on, tokens can trail a wave's end.
    Ended(Cycles),
}

/// Its size is a power of two, so that the bits of a token give its address with one shift.
#[derive(Clone, Debug, Default, PartialEq)]
#[repr(align(256))]
pub(crate) struct TracedSlot {
    pub(crate) rows: List<Row>,
    /// When the wave last found its next instruction's unit busy, or [`NEVER`].
    pub(crate) stalled: Cycles,
    /// The wave is recorded and none of the flags below is set, so its next token can take the fast path.
    pub(crate) is_plain: bool,
    /// gfx9: the rows that are issued but not yet named. Bit 31 is the last row.
    pub(crate) unnamed: u32,
    /// gfx9: its first reports in the present block that are not yet taken.
    pub(crate) reports: Link,
    /// gfx9: the position of its last instruction token in the present block.
    pub(crate) named: u32,
    /// gfx9: when its last row ends, in cycles from the start of the block, if its next issue can become a row at once.
    /// Else `u32::MAX`.
    pub(crate) free: u32,
    pub(crate) life: Life,
    /// gfx10 and gfx11: the last row is a barrier, which lasts until the wave's next token.
    pub(crate) in_barrier: bool,
    /// gfx1250: the next instruction began a cycle early, with the load of its scales.
    pub(crate) loads_scales: bool,
    /// gfx1250: the next instruction is a replay, stalled since its first try.
    pub(crate) replays: bool,
    /// Tokens were lost since the last jump, so a PC token cannot be tied to a row.
    ignores_pc_tokens: bool,
    pub(crate) wave: Wave,
    /// Where in the trace the wave first showed.
    pub(crate) offset: u64,
    pub(crate) anchors: Vec<Anchor>,
    /// Its shader data, but for what is still in its slot's bin.
    pub(crate) words: Vec<ShaderData>,
}

impl TracedSlot {
    /// Empties the slot and keeps its buffers.
    pub(crate) fn vacate(&mut self) {
        self.rows.clear();
        self.anchors.clear();
        self.words.clear();
        self.unnamed = 0;
        (self.in_barrier, self.loads_scales, self.replays) = (false, false, false);
        self.set_life(Life::Vacant);
    }

    pub(crate) fn open(&mut self, wave: Wave, offset: u64) {
        self.offset = offset;
        (self.wave, self.stalled) = (wave, NEVER);
        self.ignores_pc_tokens = wave.launch.entry == Pc::UNKNOWN;
        self.set_life(Life::Running);
    }

    /// A copy without what holds only within a block.
    pub(super) fn saved(&self) -> TracedSlot {
        TracedSlot { reports: Link::END, named: 0, free: u32::MAX, ..self.clone() }
    }

    /// Becomes a copy of `saved`, and keeps the room in its lists.
    pub(super) fn restore(&mut self, saved: &TracedSlot) {
        let TracedSlot { mut rows, mut anchors, mut words, .. } = std::mem::take(self);
        rows.assign(&saved.rows);
        anchors.clone_from(&saved.anchors);
        words.clone_from(&saved.words);
        *self = TracedSlot { rows, anchors, words, ..*saved };
    }

    pub(crate) fn set_life(&mut self, life: Life) {
        (self.life, self.free) = (life, u32::MAX);
        self.refresh();
    }

    pub(crate) fn is_recording(&self) -> bool {
        matches!(self.life, Life::Running | Life::Ended(_))
    }

    /// Recomputes `is_plain`.
    pub(crate) fn refresh(&mut self) {
        self.is_plain = self.is_recording() && !(self.in_barrier || self.loads_scales || self.replays);
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, time: Cycles, duration: u32, stall: u32, category: Category) {
        self.rows.push(Row { time, duration, stall, site: SiteId::UNKNOWN, category });
    }

    /// The PC token for the row at index `row` is still to come.
    pub(crate) fn await_pc(&mut self, row: usize, follows_jump: bool) {
        self.ignores_pc_tokens = false;
        let row = row.max(self.anchors.last().map_or(0, |anchor| anchor.row));
        self.anchors.push(Anchor { row, pc: None, follows_jump });
    }

    pub(crate) fn set_pc(&mut self, pc: Pc) {
        let awaited = self.anchors.iter_mut().rev().take(TAIL).take_while(|anchor| anchor.pc.is_none()).last();
        match awaited {
            Some(anchor) => anchor.pc = Some(pc),
            None if self.ignores_pc_tokens => {}
            None => self.anchors.push(Anchor { row: self.rows.len(), pc: Some(pc), follows_jump: false }),
        }
    }

    /// Stops waiting for PC and instruction tokens, so that a later one is not taken for the answer.
    pub(super) fn expect_nothing(&mut self) {
        let awaited = self.anchors.iter_mut().rev().take_while(|anchor| anchor.pc.is_none());
        awaited.for_each(|anchor| anchor.pc = Some(Pc::UNKNOWN));
        (self.unnamed, self.stalled) = (0, NEVER);
    }

    pub(crate) fn lose_track(&mut self, life: Life) {
        (self.life, self.ignores_pc_tokens) = (life, true);
        self.expect_nothing();
        self.anchors.push(Anchor { row: self.rows.len(), pc: Some(Pc::UNKNOWN), follows_jump: false });
        (self.in_barrier, self.loads_scales, self.replays) = (false, false, false);
        self.refresh();
    }

    /// The wave enters a trap handler, or is swapped out. `cycles` is the length of one issue slot.
    pub(crate) fn suspend(&mut self, time: Cycles, cycles: u32) {
        if self.rows.last().is_none_or(|row| row.category != Category::Context) {
            self.push(time, cycles, 0, Category::Context);
        }
        self.unnamed = 0;
        self.set_life(Life::Suspended);
    }

    /// The handler returns, by a jump.
    pub(crate) fn resume(&mut self, time: Cycles) {
        if let Some(row) = self.rows.last_mut().filter(|row| row.category == Category::Context) {
            row.duration = row.duration.max(narrow(time.since(row.time)));
        }
        self.expect_nothing();
        self.await_pc(self.rows.len(), false);
        self.set_life(Life::Running);
    }

    /// Removes `rows[index]`, which turned out to be no instruction.
    pub(crate) fn remove(&mut self, index: usize) {
        self.rows.remove(index..index + 1);
        let later = self.anchors.iter_mut().rev().take_while(|anchor| anchor.row > index);
        later.for_each(|anchor| anchor.row -= 1);
    }

    /// Whether it holds enough for a segment.
    pub(crate) fn has_full_segment(&self) -> bool {
        self.life != Life::Vacant && self.rows.len().max(self.words.len()).max(self.anchors.len()) >= SEGMENT
    }

    /// How many rows and words can be delivered before the wave's end.
    pub(crate) fn due(&self) -> (usize, usize) {
        let words = &self.words;
        let rows = self.rows.len().saturating_sub(TAIL);
        let due = self.rows.get(rows).map_or(0, |held| words.partition_point(|word| word.time < held.time));
        // Words without rows must not pile up behind the tail.
        (rows, if words.len() - due >= SEGMENT { words.len() } else { due })
    }

    /// Drops what was delivered.
    pub(crate) fn discard(&mut self, rows: usize, words: usize) {
        self.rows.remove(0..rows);
        self.words.drain(..words);
        let is_all = self.rows.is_empty();

        self.anchors.retain_mut(|anchor| !is_all && anchor.row.checked_sub(rows).map(|row| anchor.row = row).is_some());
        // Of several anchors on one row, only the last counts.
        self.anchors.dedup_by(|later, earlier| {
            let is_redundant = later.row == earlier.row;
            if is_redundant {
                *earlier = *later;
            }
            is_redundant
        });
    }
}
