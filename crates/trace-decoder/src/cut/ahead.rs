//! Cuts blocks ahead of the engine, on any number of threads.
//!
//! A thread takes a chunk of the trace, guesses where its first token starts, and cuts its blocks. The engine takes a
//! block only if it starts where the last one ended, and else cuts its own. So a wrong guess costs time, and nothing else.

use std::ops::Range;

use super::{Block, Cutter, Keep, Place};
use crate::token::layout::Layout;
use crate::token::{FIRST_TOKEN, RawTokens};

/// A walk that starts this far before a chunk is nearly always in step by then.
const WARM_UP_BYTES: usize = 256;

/// The blocks of one chunk.
#[derive(Default)]
pub(crate) struct CutChunk {
    /// Those outside `unread` are spare.
    blocks: Vec<Block>,
    unread: Range<usize>,
    cutter: Option<Box<Cutter>>,
}

impl CutChunk {
    /// Cuts the tokens that start in `bytes`, up to any hole.
    pub(crate) fn cut(&mut self, trace: &[u8], format: (&'static Layout, Keep), bytes: Range<usize>) {
        self.unread = 0..0;
        let mut start = guess(trace, format.0, bytes.start);
        while start.position < 2 * bytes.end
            && let Some(end) = start.block_end(trace)
        {
            if self.unread.end == self.blocks.len() {
                self.blocks.push(Block::new());
            }
            let block = &mut self.blocks[self.unread.end];
            self.cutter.get_or_insert_with(Cutter::new).cut(trace, format, start, end, block);
            (start, self.unread.end) = (block.end, self.unread.end + 1);
        }
    }

    /// The block at `start`, if it has that. Each call must start further on.
    pub(crate) fn take(&mut self, start: Place) -> Option<&mut Block> {
        self.unread.start +=
            self.blocks[self.unread.clone()].partition_point(|block| block.start.position < start.position);
        let block = self.blocks[self.unread.clone()].first_mut().filter(|block| block.start == start)?;
        self.unread.start += 1;
        Some(block)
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

        let (mut chunk, mut start) = (CutChunk::default(), Place::at(FIRST_TOKEN));
        for first in (0..12).map(|number| number * CHUNK_BYTES) {
            chunk.cut(&trace, (Layout::of(generation), Keep::Instructions), first..first + CHUNK_BYTES);
            while start.position < 2 * (first + CHUNK_BYTES) {
                start = chunk.take(start).unwrap_or_else(|| panic!("{generation} at {start:?}")).end;
            }
        }
    }
}
