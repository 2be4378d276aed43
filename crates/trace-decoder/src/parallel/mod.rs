//! Decodes one trace on several threads.
//!
//! The trace is split at its seams into chunks, each of which goes through these stages:
//!
//! | Stage | Order | What it does |
//! |---|---|---|
//! | Cut | Side by side | Finds the chunk's tokens |
//! | Skim | In turn | Runs the rare tokens alone, which fixes the clock, the registers and the waves at each seam |
//! | Build | Side by side | Runs an engine from a little before the chunk, and records its calls in a [`Batch`] |
//! | Verify | In turn | Builds the chunk again if the engine did not enter it as the one before left it |
//! | Play | Each lane in turn | Stitches the lane's waves, and calls its sink |
//!
//! A wrong guess costs time and nothing else, so the calls are those of one thread.

mod batch;
mod chunk;
mod guessing;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use workers::Stage;

pub(crate) use self::batch::Recorder;
use self::chunk::{Chunk, Input};
use self::guessing::{Guessing, Round};
use crate::engine::EarlyLoads;
use crate::index::{Checkpoint, Checkpoints};
use crate::segments::Stitching;
use crate::walk::{SEAM_BYTES, Saved, Workspace};
use crate::{Code, Decoder, Error, Header, Index, Sink, Summary};

/// The receiver of some slots' waves, in [`Decoder::decode_with`].
///
/// The segments, occupancy and shader data of one slot go to one lane. Every lane hears of progress, and of the
/// problems of the whole trace. All else goes to the first, batched shader data too.
pub struct Lane<'a> {
    /// The instructions that its waves ran.
    pub code: &'a mut (dyn Code + Send),
    /// It is called by one thread at a time.
    pub sink: &'a mut (dyn Sink + Send),
}

/// How [`Decoder::decode_with`] goes through a trace. None of it changes the records that the sinks get.
pub struct Pass<'a> {
    /// Where to put the trace's index, if the sinks need instructions. After an early stop, it covers what was read.
    pub index: Option<&'a mut Index>,
    /// Stands in for [`Sink::release`] when there are several threads or lanes, since that cannot wait for a sink's turn.
    pub release: &'a (dyn Fn(Range<usize>) + Sync),
    /// How many bytes a thread takes at a time. It is rounded up to a multiple of 256 KiB.
    pub chunk_bytes: usize,
}

impl Default for Pass<'_> {
    fn default() -> Self {
        Pass { index: None, release: &|_| {}, chunk_bytes: SEAM_BYTES }
    }
}

impl Decoder {
    /// As [`decode`](Decoder::decode), on all of [`workers::threads`], and with an index if one is wanted. More threads
    /// pay from about a megabyte on.
    ///
    /// # Panics
    ///
    /// If the number of `lanes` is no power of two. Their sinks must have the same needs.
    pub fn decode_with(&mut self, trace: &[u8], mut lanes: Vec<Lane<'_>>, pass: Pass<'_>) -> Result<Summary, Error> {
        assert!(lanes.len().is_power_of_two());
        let (header, needs, early_loads) = (Header::parse(trace)?, lanes[0].sink.needs(), EarlyLoads::new());
        let mut checkpoints = Checkpoints::new(pass.index.is_some() && needs.instructions);
        let summary = if let ([Lane { code, sink }], 1) = (&mut lanes[..], workers::threads()) {
            self.walk((trace, header), &early_loads, *code, *sink).run(&mut checkpoints)
        } else {
            self.stitching.resize_with(lanes.len().max(self.stitching.len()), Stitching::default);
            self.stitching.iter_mut().for_each(|stitching| stitching.prepare(header));
            let chunk_bytes = pass.chunk_bytes.clamp(1, trace.len()).next_multiple_of(SEAM_BYTES);
            let input = Input { trace, header, needs, chunk_bytes, early_loads: &early_loads, release: pass.release };
            let (workspace, stitching) = (&mut self.workspace, &mut self.stitching[..]);
            let truth = Truth { saved: None, calls: 0, summary: None };
            Run {
                input,
                truth,
                skimmer: workspace,
                stitching,
                lanes,
                checkpoints: &mut checkpoints,
                chunks: Vec::new(),
            }
            .run()
        };
        if let Some(index) = pass.index {
            *index = checkpoints.into_index(needs, early_loads);
        }
        Ok(summary.continue_value().unwrap_or_default())
    }
}

/// What the verified chunks have come to.
struct Truth {
    /// `None` at the start of the trace.
    saved: Option<Arc<Saved>>,
    calls: u64,
    /// Set once the trace is over.
    summary: Option<Summary>,
}

/// One pass over a trace.
struct Run<'a, 'l> {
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

impl Run<'_, '_> {
    /// `Break` means that a sink asked to stop.
    fn run(mut self) -> ControlFlow<(), Summary> {
        let (guessing, mut next) = (Guessing::default(), 0);
        loop {
            next = self
                .round(guessing.next_round(next..self.input.trace.len().div_ceil(self.input.chunk_bytes)), &guessing)?;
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
        let (mut guess, mut skim_from) = (truth.saved.clone(), truth.saved.clone());
        let (wants_index, lane_count, mut is_complete) = (checkpoints.is_wanted(), self.lanes.len(), false);

        let mut stages = vec![Stage::parallel(|number, chunk: &mut Chunk| {
            // Without a skim, gfx9's tokens would be cut here only to be dropped.
            let is_of_use = guesses || !input.header.layout().is_gfx9();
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
        stages.push(Stage::serial(|number, chunk: &mut Chunk| {
            if !is_wanted(number) {
                chunk.batch.clear();
                return ControlFlow::Continue(());
            }
            let is_right = chunk.was_built_from(truth.saved.as_deref());
            if !is_right {
                chunk.build(input, number, truth.saved.as_deref());
            }
            chunk.batch.first_call = truth.calls;
            *truth = Truth {
                saved: chunk.end.clone(),
                calls: truth.calls + chunk.batch.call_count(),
                summary: chunk.summary,
            };
            if chunk.summary.is_some() || guesses && !guessing.goes_on_after(is_right) {
                end.store(number + 1, Ordering::Relaxed);
            }
            ControlFlow::Continue(())
        }));
        for (index, (lane, stitching)) in self.lanes.iter_mut().zip(&mut *self.stitching).enumerate() {
            stages.push(Stage::serial(move |_, chunk: &mut Chunk| {
                chunk.batch.play(input.header, (index, lane_count), stitching, lane)?;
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

        let _ = workers::pipeline(chunks, &mut self.chunks, stages);
        if is_complete { ControlFlow::Continue(end.into_inner()) } else { ControlFlow::Break(()) }
    }
}
