//! What the stages do to one chunk.

use std::ops::Range;
use std::sync::Arc;

use super::batch::{Batch, Recorder};
use super::guessing::Guessing;
use crate::cut::{BLOCK_BYTES, CutChunk, Keep};
use crate::engine::{EarlyLoads, Output};
use crate::segments::SavedStitch;
use crate::walk::{Blocks, SEAM_BYTES, Saved, Walk, Workspace};
use crate::{Header, Needs, ShaderDataNeed, Summary};

/// What all threads know of the trace.
pub(super) struct Input<'a> {
    pub(super) trace: &'a [u8],
    pub(super) header: Header,
    pub(super) needs: Needs,
    pub(super) chunk_bytes: usize,
    pub(super) early_loads: &'a EarlyLoads,
    pub(super) release: &'a (dyn Fn(Range<usize>) + Sync),
}

impl Input<'_> {
    pub(super) fn bytes(&self, number: usize) -> Range<usize> {
        number * self.chunk_bytes..self.trace.len().min((number + 1) * self.chunk_bytes)
    }

    /// A walk that goes on from `saved`, or else starts the trace, for the chunk with this `number`. Its calls are dropped.
    fn walk<'w>(
        &'w self,
        number: usize,
        (workspace, saved): (&'w mut Workspace, Option<&Saved>),
        needs: Needs,
    ) -> Walk<'w> {
        let nearby = self.bytes(number.saturating_sub(1)).start..self.bytes(number).end + BLOCK_BYTES;
        let output = Output::Recorded(Recorder { needs, batch: None, nearby, release: self.release });
        let mut walk = Walk::new((self.trace, self.header), self.early_loads, workspace, output);
        saved.into_iter().for_each(|saved| walk.resume(saved));
        walk
    }
}

/// A chunk's stretch from one seam to the next.
#[derive(Default)]
pub(super) struct Piece {
    /// How the engine entered it; `None` at the start of the trace.
    start: Option<Saved>,
    pub(super) batch: Batch,
}

/// A chunk on its way through the stages, and the memory that they need for it.
#[derive(Default)]
pub(super) struct Chunk {
    workspace: Option<Workspace>,
    blocks: CutChunk,
    /// Where to begin building: at the chunk's start, or a little before.
    pub(super) guess: Option<Arc<Saved>>,
    /// The first guess was wrong, and it was built again from the end of the chunk before.
    pub(super) was_mended: bool,
    pub(super) pieces: Vec<Piece>,
    /// How the engine left it; `None` until it is built.
    pub(super) end: Option<Arc<Saved>>,
    /// Set if the trace ends in it.
    pub(super) summary: Option<Summary>,
    /// How far its waves were stitched at its end, if an index is wanted.
    pub(super) stitches: Vec<SavedStitch>,
}

impl Chunk {
    /// Makes it the chunk with this `number`, and cuts it if that `is_of_use`.
    pub(super) fn begin(&mut self, input: &Input<'_>, number: usize, is_of_use: bool) {
        (self.guess, self.was_mended, self.end, self.summary) = (None, false, None, None);
        self.stitches.clear();
        let (bytes, layout) = (input.bytes(number), input.header.layout());
        self.pieces.resize_with(bytes.len().div_ceil(SEAM_BYTES), Piece::default);
        let bytes = if is_of_use { bytes } else { 0..0 };
        let tools = self.workspace.get_or_insert_default().cutter_and_block();
        self.blocks.cut(input.trace, (layout, Keep::for_needs(input.needs, layout)), bytes, tools);
    }

    /// Runs its rare tokens. Returns the state at which the next chunk's warm-up begins, and that at its end.
    pub(super) fn skim(
        &mut self,
        input: &Input<'_>,
        number: usize,
        from: (&mut Workspace, Option<&Saved>),
        guessing: &Guessing,
    ) -> (Saved, Saved) {
        let (bytes, needs) = (input.bytes(number), Needs { shader_data: ShaderDataNeed::None, ..input.needs });
        let mut walk = input.walk(number, from, needs);
        let mut blocks = Blocks::Rare(&self.blocks);
        walk.engine.expect_nothing();
        let _ = walk.run_until(bytes.start + bytes.len() / 2, &mut blocks);
        let rows = if self.blocks.has_instructions() { walk.engine.tail_rows() } else { 0 };
        let _ = walk.run_until(bytes.end.saturating_sub(guessing.warm_up_bytes(rows)), &mut blocks);
        let before_end = walk.save();
        let _ = walk.run_until(bytes.end, &mut blocks);
        (before_end, walk.save())
    }

    /// Fills its batches with the calls of an engine that goes on `from` its start, or warms up from before it.
    ///
    /// If it has been built before, this stops at the first piece that the engine then entered in the same state. Returns
    /// how many pieces it built.
    pub(super) fn build(&mut self, input: &Input<'_>, number: usize, from: Option<&Saved>) -> usize {
        let (bytes, was_built) = (input.bytes(number), self.end.is_some());
        if was_built && self.pieces[0].start.as_ref() == from {
            return 0;
        }
        let mut walk = input.walk(number, (self.workspace.get_or_insert_default(), from), input.needs);
        // A recorder never asks to stop.
        if from.is_some() {
            let _ = walk.run_until(bytes.start, &mut Blocks::Uncut);
        }
        for (index, piece) in self.pieces.iter_mut().enumerate() {
            let start = (from.is_some() || index > 0).then(|| walk.save());
            if was_built && piece.start == start {
                return index;
            }
            piece.start = start;
            piece.batch.clear();
            if let Output::Recorded(recorder) = &mut walk.engine.output {
                recorder.batch = Some(&mut piece.batch);
            }
            let end = bytes.end.min(bytes.start + (index + 1) * SEAM_BYTES);
            let _ = walk.run_until(end, &mut Blocks::Whole(&mut self.blocks));
        }
        self.end = Some(Arc::new(walk.save()));
        self.summary = walk.is_over().then(|| walk.finish().continue_value().unwrap_or_default());
        self.pieces.len()
    }
}

/// A wrong guess shows in no result, only in the time.
#[test]
fn a_warm_up_leads_to_the_true_state_and_so_does_a_piece() {
    use crate::encode::{Listing, Plan, Seeded, Synthetic};
    use crate::{Generation, Slot};

    for generation in Generation::ALL {
        let (mut synthetic, mut trace) = (Synthetic::new(generation, Slot::default()), Vec::new());
        synthetic.load(Listing::LOAD);
        synthetic.size_limit = 3 * SEAM_BYTES as u64 + 20_000;
        for (seed, slot) in (0..).zip([Slot::default(), Slot::new(0, 0, 0, 3), Slot::new(0, 2, 0, 0)]) {
            synthetic
                .run(Plan { waves: u64::MAX, ..Plan::new(slot, Listing::ENTRY, Seeded::new(seed).with_trips(900)) });
        }
        let mut code = Listing::new("loop: v_nop \n s_ttracedata \n s_waitcnt 0 \n s_cbranch_scc1 loop \n s_endpgm");
        synthetic.write(&mut code, &mut trace, |_| {}).unwrap();

        let (header, needs) =
            (Header::parse(&trace).unwrap(), Needs { shader_data: ShaderDataNeed::WithWaves, ..Needs::ALL });
        let early_loads = &EarlyLoads::new();
        let input = Input { trace: &trace, header, needs, chunk_bytes: 2 * SEAM_BYTES, early_loads, release: &|_| {} };
        let (mut first, mut second) = (Chunk::default(), Chunk::default());
        first.begin(&input, 0, true);
        let (guess, skimmed) = first.skim(&input, 0, (&mut Workspace::default(), None), &Guessing::default());
        first.build(&input, 0, None);
        for (from, rebuilt) in [(guess, 0), (skimmed, 1)] {
            second.begin(&input, 1, true);
            assert_eq!(second.build(&input, 1, Some(&from)), 2);
            assert_eq!(second.build(&input, 1, first.end.as_deref()), rebuilt, "{generation}");
        }
    }
}
