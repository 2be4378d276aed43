//! Takes the chunks of a trace through the stages, round by round.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use workers::Stage;

use super::Lane;
use super::chunk::{Chunk, Input};
use super::guessing::{Guessing, Round};
use crate::index::{Checkpoint, Checkpoints};
use crate::segments::Stitching;
use crate::walk::{Saved, Workspace};
use crate::{Decoder, Summary};

/// A lane takes its chunks in turn, and is a quarter of the work or more. Further threads would only wait for it, each
/// with a chunk in memory.
const THREADS_PER_LANE: usize = 4;

/// What the verified chunks have come to.
#[derive(Default)]
struct Truth {
    /// `None` at the start of the trace.
    saved: Option<Arc<Saved>>,
    calls: u64,
    /// Set once the trace is over.
    summary: Option<Summary>,
}

/// One pass over a trace.
pub(super) struct Run<'a, 'l> {
    input: Input<'a>,
    truth: Truth,
    skimmer: &'a mut Workspace,
    /// By lane.
    stitching: &'a mut [Stitching],
    lanes: Vec<Lane<'l>>,
    checkpoints: &'a mut Checkpoints,
    /// Buffers, kept from one round to the next.
    chunks: Vec<Chunk>,
}

impl<'a, 'l> Run<'a, 'l> {
    pub(super) fn new(
        input: Input<'a>,
        decoder: &'a mut Decoder,
        lanes: Vec<Lane<'l>>,
        checkpoints: &'a mut Checkpoints,
    ) -> Self {
        let Decoder { workspace: skimmer, stitching } = decoder;
        Run { input, truth: Truth::default(), skimmer, stitching, lanes, checkpoints, chunks: Vec::new() }
    }

    /// `Break` means that a sink asked to stop.
    pub(super) fn run(mut self) -> ControlFlow<(), Summary> {
        let count = self.input.trace.len().div_ceil(self.input.chunk_bytes);
        let (guessing, mut next) = (Guessing::default(), 0);
        // A sink that is not split keeps the second thread busy, so building side by side would only add work.
        let may_guess = workers::threads() > 2 || self.lanes.len() > 1;
        loop {
            let round = if may_guess {
                guessing.next_round(next..count)
            } else {
                Round { chunks: next..count, guesses: false }
            };
            next = self.round(round, &guessing)?;
            if let Some(summary) = self.truth.summary {
                (self.input.release)(0..self.input.trace.len());
                return ControlFlow::Continue(summary);
            }
        }
    }

    /// Takes chunks through all stages, until the trace is over or too many guesses fail. Returns the next one's number.
    fn round(&mut self, Round { chunks, guesses }: Round, guessing: &Guessing) -> ControlFlow<(), usize> {
        let Run { input, truth, skimmer, checkpoints, .. } = self;
        let input = &*input;
        // Chunks from this one on are in vain.
        let end = AtomicUsize::new(chunks.end);
        let is_wanted = |number| number < end.load(Ordering::Relaxed);
        // Damage or zeros can take the skim many chunks ahead.
        let skimmed = AtomicUsize::new(0);
        let (mut guess, mut skim_from, mut last_end) = (truth.saved.clone(), truth.saved.clone(), None);
        let (wants_index, lane_count, mut is_complete) = (checkpoints.is_wanted(), self.lanes.len(), false);

        let mut stages = vec![Stage::parallel(|number, chunk: &mut Chunk| {
            // Without a skim, gfx9's instruction tokens would be cut here only to be dropped.
            let is_of_use = guesses || !(input.header.layout().is_gfx9() && input.needs.instructions);
            chunk.begin(input, number, is_of_use && skimmed.load(Ordering::Relaxed) < input.bytes(number).end);
        })];
        if guesses {
            stages.push(Stage::serial(|number, chunk: &mut Chunk| {
                let (before_end, at_end) = chunk.skim(input, number, (skimmer, skim_from.as_deref()), guessing);
                skimmed.store(at_end.reach(), Ordering::Relaxed);
                (chunk.guess, skim_from) = (guess.replace(Arc::new(before_end)), Some(Arc::new(at_end)));
                ControlFlow::Continue(())
            }));
            stages.push(Stage::parallel(|number, chunk: &mut Chunk| {
                let guess = chunk.guess.take();
                if is_wanted(number) {
                    chunk.build(input, number, guess.as_deref());
                }
            }));
        }
        // With two threads, the other has enough to do while a chunk is built again in its turn.
        if guesses && workers::threads() > 2 {
            stages.push(Stage::serial(|_, chunk: &mut Chunk| {
                chunk.guess = std::mem::replace(&mut last_end, chunk.end.clone());
                ControlFlow::Continue(())
            }));
            stages.push(Stage::parallel(|number, chunk: &mut Chunk| {
                if let Some(guess) = chunk.guess.take().filter(|_| is_wanted(number)) {
                    chunk.was_mended = chunk.build(input, number, Some(&guess)) > 0;
                }
            }));
        }
        stages.push(Stage::serial(|number, chunk: &mut Chunk| {
            if !is_wanted(number) {
                chunk.pieces.clear();
                return ControlFlow::Continue(());
            }
            let rebuilt = chunk.build(input, number, truth.saved.as_deref());
            for piece in &mut chunk.pieces {
                piece.batch.first_call = truth.calls;
                truth.calls += piece.batch.call_count();
            }
            (truth.saved, truth.summary) = (chunk.end.clone(), chunk.summary);
            if chunk.summary.is_some()
                || guesses && !guessing.goes_on_after(chunk.was_mended, rebuilt, chunk.pieces.len())
            {
                end.store(number + 1, Ordering::Relaxed);
            }
            ControlFlow::Continue(())
        }));
        for (index, (lane, stitching)) in self.lanes.iter_mut().zip(&mut *self.stitching).enumerate() {
            stages.push(Stage::serial(move |_, chunk: &mut Chunk| {
                for piece in &mut chunk.pieces {
                    piece.batch.play(input.header, (index, lane_count), stitching, lane)?;
                }
                chunk.stitches.extend(stitching.save().take_while(|_| wants_index));
                ControlFlow::Continue(())
            }));
        }
        stages.push(Stage::serial(|number, chunk: &mut Chunk| {
            // The next chunk's warm-up may still need this one's end.
            (input.release)(input.bytes(number.saturating_sub(1)).start..input.bytes(number).start);
            if let Some(saved) =
                chunk.end.take().filter(|saved| chunk.summary.is_none() && checkpoints.is_due(saved.offset()))
            {
                checkpoints.push(Checkpoint { saved, stitches: std::mem::take(&mut chunk.stitches) });
            }
            is_complete = !is_wanted(number + 1);
            if is_complete { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }));

        let _ = workers::pipeline(chunks, THREADS_PER_LANE * lane_count, &mut self.chunks, stages);
        if is_complete { ControlFlow::Continue(end.into_inner()) } else { ControlFlow::Break(()) }
    }
}
