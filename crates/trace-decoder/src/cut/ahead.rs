//! Cuts a chunk of the trace ahead of the engine, and keeps its blocks in little memory.
//!
//! The place of a chunk's first token is guessed. The engine takes a block only if it starts where the last one ended,
//! and else cuts its own. So a wrong guess costs time, and nothing else.

use std::ops::Range;

use super::masks::Starts;
use super::queues::PackedQueues;
use super::{Block, Cutter, Keep, KeptToken, Link, Place, Run, Words};
use crate::list::List;
use crate::token::layout::Layout;
use crate::token::{FIRST_TOKEN, Kind, Position, RawTokens};

/// A walk that starts this far before a chunk is nearly always in step by then.
const WARM_UP_BYTES: usize = 256;

/// A [`Block`] without its spare room.
#[derive(Default)]
struct PackedBlock {
    start: Place,
    end: Place,
    /// The byte up to which it was cut.
    limit: usize,
    deltas: u32,
    cut_token: Option<Position>,
    others: List<KeptToken>,
    /// Those of `others` that are neither shader data nor PCs.
    rare: Vec<KeptToken>,
    runs: List<Run>,
    /// Made when it first has a run.
    words: Option<Box<Words>>,
    queues: PackedQueues,
    /// Whether it has all of its tokens.
    is_whole: bool,
    /// If not, these shorten the second cut.
    starts: Option<Starts>,
}

impl PackedBlock {
    fn swap_lists(&mut self, block: &mut Block) {
        std::mem::swap(&mut self.others, &mut block.others);
        std::mem::swap(&mut self.runs, &mut block.runs);
        if !(self.runs.is_empty() && block.runs.is_empty()) {
            std::mem::swap(self.words.get_or_insert_with(bytemuck::zeroed_box), &mut block.words);
        }
    }

    /// Gives `block` its place, and no tokens.
    fn begin(&self, block: &mut Block) {
        block.clear(self.start);
        (block.end, block.deltas, block.cut_token) = (self.end, self.deltas, self.cut_token);
        block.reports.heads.fill(Link::END);
    }
}

/// The blocks of one chunk.
#[derive(Default)]
pub(crate) struct CutChunk {
    /// Those from `length` on are spare.
    blocks: Vec<PackedBlock>,
    length: usize,
    has_instructions: bool,
}

impl CutChunk {
    /// Cuts the tokens that start in `bytes`, up to any hole, by way of `block`.
    ///
    /// gfx9's instruction tokens are left out. Their tables take many times the trace's size, and are made again sooner
    /// than they come back from memory.
    pub(crate) fn cut(
        &mut self,
        trace: &[u8],
        (layout, mut keep): (&'static Layout, Keep),
        bytes: Range<usize>,
        (cutter, block): (&mut Cutter, &mut Block),
    ) {
        (self.length, self.has_instructions) = (0, false);
        let (mut start, mut is_whole) = (guess(trace, layout, bytes.start), true);
        while start.position < 2 * bytes.end
            && let Some(limit) = start.block_end(trace)
        {
            cutter.cut(trace, (layout, keep), start, limit, block);
            if block.reports.issues.length + block.reports.instructions.length > 0 {
                (keep, is_whole) = (Keep::Waves, false);
            }
            self.has_instructions |= !is_whole || block.queues.length > 0;
            self.blocks.resize_with(self.blocks.len().max(self.length + 1), PackedBlock::default);
            let packed = &mut self.blocks[self.length];
            (packed.start, packed.end, packed.limit, packed.is_whole) = (start, block.end, limit, is_whole);
            (packed.deltas, packed.cut_token) = (block.deltas, block.cut_token);
            let rare = block
                .others
                .iter()
                .filter(|token| !matches!(token.kind(layout), Kind::Data | Kind::DataByte | Kind::Pc));
            packed.rare.clear();
            packed.rare.extend(rare.map(|&token| KeptToken { queued: 0, ..token }));
            if is_whole {
                packed.swap_lists(block);
                packed.queues.pack(&block.queues);
            }
            packed.starts = (cutter.has_starts && !is_whole).then_some(cutter.starts);
            (start, self.length) = (block.end, self.length + 1);
        }
    }

    /// Whether any traced wave ran an instruction in it.
    pub(crate) fn has_instructions(&self) -> bool {
        self.has_instructions
    }

    fn find(&self, start: Place) -> Option<usize> {
        let blocks = &self.blocks[..self.length];
        let index = blocks.partition_point(|block| block.start.position < start.position);
        (blocks.get(index)?.start == start).then_some(index)
    }

    /// Fills `block` with the rare tokens of the one at `start`, if it has that. Returns the byte up to which it was cut.
    pub(crate) fn copy_rare(&self, start: Place, block: &mut Block) -> Option<usize> {
        let packed = &self.blocks[self.find(start)?];
        packed.begin(block);
        block.others.assign(&packed.rare);
        Some(packed.limit)
    }

    /// The same with all its tokens. Those that it lacks, or has given before, are cut again.
    pub(crate) fn take_whole(
        &mut self,
        (trace, format): (&[u8], (&Layout, Keep)),
        start: Place,
        (cutter, block): (&mut Cutter, &mut Block),
    ) -> Option<usize> {
        let packed = self.find(start).map(|index| &mut self.blocks[index])?;
        if std::mem::take(&mut packed.is_whole) {
            packed.begin(block);
            packed.swap_lists(block);
            packed.queues.unpack(&mut block.queues);
        } else {
            cutter.cut_with(trace, format, (start, packed.limit), packed.starts.as_ref(), block);
        }
        Some(packed.limit)
    }
}

/// Where the first token from the byte `offset` on probably starts.
fn guess(trace: &[u8], layout: &'static Layout, offset: usize) -> Place {
    if offset == 0 {
        return Place::at(FIRST_TOKEN);
    }
    let mut tokens = RawTokens::new(trace, layout, 2 * (offset - WARM_UP_BYTES));
    while tokens.position < 2 * offset && tokens.next().is_some() {}
    Place { position: tokens.position.max(2 * offset), is_extending: tokens.is_extending }
}

#[test]
fn blocks_that_are_cut_ahead_join_up() {
    use crate::encode::{Listing, Plan, Seeded, Synthetic};
    use crate::{Generation, Slot};

    const CHUNK_BYTES: usize = 4 * super::BLOCK_BYTES;
    for generation in Generation::ALL {
        let (mut synthetic, mut trace) = (Synthetic::new(generation, Slot::default()), Vec::new());
        synthetic.load(Listing::LOAD);
        synthetic.size_limit = 12 * CHUNK_BYTES as u64;
        synthetic.run(Plan::new(Slot::default(), Listing::ENTRY, Seeded::new(1).with_trips(u64::MAX)));
        let mut code = Listing::new("loop: v_nop \n s_waitcnt 0 \n s_cbranch_scc1 loop \n s_endpgm");
        synthetic.write(&mut code, &mut trace, |_| {}).unwrap();

        let (mut chunk, mut cutter, mut block) = (CutChunk::default(), Cutter::new(), Block::new());
        let (format, mut start) = ((Layout::of(generation), Keep::Instructions), Place::at(FIRST_TOKEN));
        for first in (0..12).map(|number| number * CHUNK_BYTES) {
            chunk.cut(&trace, format, first..first + CHUNK_BYTES, (&mut cutter, &mut block));
            while start.position < 2 * (first + CHUNK_BYTES) {
                assert!(chunk.copy_rare(start, &mut block).is_some(), "{generation} at {start:?}");
                start = block.end;
            }
        }
    }
}
