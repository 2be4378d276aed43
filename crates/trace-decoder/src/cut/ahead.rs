//! Cuts blocks ahead of the engine, on any number of threads.
//!
//! A thread claims a chunk of the trace, guesses where its first token starts, and cuts its blocks. The engine takes a
//! block only if it starts where the last one ended, and else cuts its own. So a wrong guess costs time, and nothing else.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::block::PackedBlock;
use super::{BLOCK_BYTES, Block, Cutter, Keep, Place};
use crate::token::RawTokens;
use crate::token::layout::Layout;

/// Large enough to pay for the lock, small enough that the blocks in flight stay in the cache that the cores share.
const CHUNK_BYTES: usize = 16 * BLOCK_BYTES;
/// A walk that starts this far before a chunk is nearly always in step by then.
const WARM_UP_BYTES: usize = 256;
/// How many chunks may be ahead of the engine, for each thread that cuts.
const LEAD: usize = 3;

/// The chunks of one trace that are cut or being cut.
pub(crate) struct Chunks<'a> {
    trace: &'a [u8],
    format: (&'static Layout, Keep),
    lead: usize,
    shared: Mutex<Shared>,
    changed: Condvar,
}

#[derive(Default)]
struct Shared {
    /// The chunk that the engine is in.
    present: usize,
    /// No thread has claimed this chunk or a later one.
    unclaimed: usize,
    ready: BTreeMap<usize, VecDeque<PackedBlock>>,
    spare: Vec<PackedBlock>,
    is_closed: bool,
}

impl<'a> Chunks<'a> {
    pub(crate) fn new(trace: &'a [u8], format: (&'static Layout, Keep), threads: usize) -> Chunks<'a> {
        // The engine cuts the first chunk, which may start with damage.
        let shared = Mutex::new(Shared { unclaimed: 1, ready: [(0, VecDeque::new())].into(), ..Shared::default() });
        Chunks { trace, format, lead: LEAD * threads, shared, changed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_work(&self, shared: &Shared) -> bool {
        !shared.is_closed
            && shared.unclaimed <= shared.present + self.lead
            && shared.unclaimed * CHUNK_BYTES < self.trace.len()
    }

    /// Cuts the next chunk by way of `block`, unless that is too far ahead. Returns whether it did.
    pub(crate) fn cut_next(&self, cutter: &mut Cutter, block: &mut Block) -> bool {
        let mut shared = self.lock();
        if !self.has_work(&shared) {
            return false;
        }
        let (chunk, kept) = (shared.unclaimed, shared.spare.len().saturating_sub(CHUNK_BYTES / BLOCK_BYTES));
        let mut spare = shared.spare.split_off(kept);
        shared.unclaimed += 1;
        drop(shared);

        let (mut blocks, end) = (VecDeque::new(), self.trace.len().min((chunk + 1) * CHUNK_BYTES));
        let mut start = self.guess(chunk * CHUNK_BYTES);
        // Holes are left to the engine.
        while let Some(block_end) =
            Some(start).filter(|start| start.position < 2 * end).and_then(|start| start.block_end(self.trace))
        {
            cutter.cut(self.trace, self.format, start, block_end, block);
            let mut packed = spare.pop().unwrap_or_default();
            packed.pack(block);
            start = block.end;
            blocks.push_back(packed);
        }

        let mut shared = self.lock();
        shared.spare.append(&mut spare);
        shared.ready.insert(chunk, blocks);
        self.changed.notify_all();
        true
    }

    /// Where the first token from the byte `offset` on probably starts.
    fn guess(&self, offset: usize) -> Place {
        let mut tokens = RawTokens::new(self.trace, self.format.0, 2 * (offset - WARM_UP_BYTES));
        while tokens.position < 2 * offset && tokens.next().is_some() {}
        Place { position: tokens.position.max(2 * offset), is_extending: tokens.is_extending }
    }

    /// Cuts chunks until it is closed.
    pub(crate) fn serve(&self) {
        let (_closer, mut cutter, mut block) = (self.closer(), Cutter::new(), Block::new());
        loop {
            let is_idle = |shared: &mut Shared| !shared.is_closed && !self.has_work(shared);
            if self.changed.wait_while(self.lock(), is_idle).unwrap_or_else(PoisonError::into_inner).is_closed {
                return;
            }
            self.cut_next(&mut cutter, &mut block);
        }
    }

    /// Closes it when dropped, so that no thread waits for one that has finished or panicked.
    pub(crate) fn closer(&self) -> impl Drop + '_ {
        struct Closer<'c, 'a>(&'c Chunks<'a>);

        impl Drop for Closer<'_, '_> {
            fn drop(&mut self) {
                self.0.lock().is_closed = true;
                self.0.changed.notify_all();
            }
        }
        Closer(self)
    }

    /// The blocks of `chunk`; none if no thread has claimed it. Takes back the `used` blocks of earlier chunks.
    fn enter(
        &self,
        chunk: usize,
        used: impl Iterator<Item = PackedBlock>,
        cutter: &mut Cutter,
        block: &mut Block,
    ) -> VecDeque<PackedBlock> {
        let mut shared = self.lock();
        shared.spare.extend(used);
        // After damage, the engine can pass chunks by.
        while let Some(passed) = shared.ready.first_entry().filter(|entry| *entry.key() < chunk) {
            let blocks = passed.remove();
            shared.spare.extend(blocks);
        }
        let is_claimed = chunk < shared.unclaimed;
        (shared.present, shared.unclaimed) = (chunk, shared.unclaimed.max(chunk + 1));
        self.changed.notify_all();
        while is_claimed && !shared.is_closed && !shared.ready.contains_key(&chunk) {
            if self.has_work(&shared) {
                drop(shared);
                self.cut_next(cutter, block);
                shared = self.lock();
            } else {
                shared = self.changed.wait(shared).unwrap_or_else(PoisonError::into_inner);
            }
        }
        shared.ready.remove(&chunk).unwrap_or_default()
    }
}

/// The engine's end of [`Chunks`].
pub(crate) struct Supply<'a> {
    chunks: &'a Chunks<'a>,
    chunk: Option<usize>,
    blocks: VecDeque<PackedBlock>,
    used: Vec<PackedBlock>,
}

impl<'a> Supply<'a> {
    pub(crate) fn new(chunks: &'a Chunks<'a>) -> Supply<'a> {
        Supply { chunks, chunk: None, blocks: VecDeque::new(), used: Vec::new() }
    }

    /// Fills `block` with the one at `start`, if another thread has cut that. Each call must start further on.
    pub(crate) fn take(&mut self, start: Place, block: &mut Block, cutter: &mut Cutter) -> bool {
        let chunk = start.position / 2 / CHUNK_BYTES;
        if self.chunk.replace(chunk) != Some(chunk) {
            self.blocks = self.chunks.enter(chunk, self.used.drain(..).chain(self.blocks.drain(..)), cutter, block);
        }
        let passed = self.blocks.partition_point(|block| block.start.position < start.position);
        self.used.extend(self.blocks.drain(..passed));
        self.blocks.front_mut().filter(|packed| packed.start == start).map(|packed| packed.unpack(block)).is_some()
    }
}

#[test]
fn blocks_that_are_cut_ahead_join_up() {
    use crate::encode::{Listing, Plan, Seeded, Synthetic};
    use crate::token::FIRST_TOKEN;
    use crate::{Generation, Slot};

    for generation in Generation::ALL {
        let (mut synthetic, mut trace) = (Synthetic::new(generation, Slot::default()), Vec::new());
        synthetic.load(Listing::LOAD);
        synthetic.size_limit = 3 * CHUNK_BYTES as u64;
        synthetic.run(Plan::new(Slot::default(), Listing::ENTRY, Seeded::new(1).with_trips(u64::MAX)));
        let mut code = Listing::new("loop: v_nop \n s_waitcnt 0 \n s_cbranch_scc1 loop \n s_endpgm");
        synthetic.write(&mut code, &mut trace, |_| {}).unwrap();

        let format = (Layout::of(generation), Keep::Instructions);
        let (chunks, mut cutter, mut block) = (Chunks::new(&trace, format, 1), Cutter::new(), Block::new());
        while chunks.cut_next(&mut cutter, &mut block) {}
        let (mut supply, mut start) = (Supply::new(&chunks), Place::at(FIRST_TOKEN));
        while let Some(end) = start.block_end(&trace).filter(|_| start.position < 2 * trace.len()) {
            let is_supplied = supply.take(start, &mut block, &mut cutter);
            assert_eq!(is_supplied, end > CHUNK_BYTES, "{generation} at {end}");
            if !is_supplied {
                cutter.cut(&trace, format, start, end, &mut block);
            }
            start = block.end;
        }
    }
}
