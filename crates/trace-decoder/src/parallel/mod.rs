//! Decodes one trace on several threads.
//!
//! The trace is split at its seams into chunks, each of which goes through these stages:
//!
//! | Stage | Order | What it does |
//! |---|---|---|
//! | Cut | Side by side | Finds the chunk's tokens |
//! | Skim | In turn | Runs the rare tokens alone, which fixes the clock, the registers and the waves at each seam |
//! | Build | Side by side | Runs an engine from a little before the chunk, and records its calls in a [`batch`] |
//! | Mend | Side by side | Builds again those first pieces that do not go on from the end of the chunk before |
//! | Verify | In turn | Does the same with the true state, which that end nearly always is |
//! | Play | Each lane in turn | Stitches the lane's waves, and calls its sink |
//!
//! A wrong guess costs time and nothing else, so the calls are those of one thread.

mod batch;
mod chunk;
mod guessing;
mod stages;

use std::ops::Range;

pub(crate) use self::batch::Recorder;
use self::chunk::Input;
use self::stages::Run;
use crate::engine::EarlyLoads;
use crate::index::Checkpoints;
use crate::segments::Stitching;
use crate::walk::SEAM_BYTES;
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
    /// How many bytes a thread takes at a time, if not as many as are fastest. It is rounded up to a multiple of 256 KiB.
    pub chunk_bytes: Option<usize>,
}

impl Default for Pass<'_> {
    fn default() -> Self {
        Pass { index: None, release: &|_| {}, chunk_bytes: None }
    }
}

/// Longer chunks need fewer warm-ups. But each thread must get several, and a single lane's work must stay
/// in the cache.
fn fastest_chunk_bytes(trace_bytes: usize, header: Header, lanes: usize) -> usize {
    const CHUNKS_PER_THREAD: usize = 4;
    let most_pieces = match (lanes, header.layout().is_gfx9()) {
        (1, _) => 1,
        // Later GPUs have twice the rows in a byte.
        (_, false) => 2,
        (_, true) => 4,
    };
    (trace_bytes / (CHUNKS_PER_THREAD * workers::threads() * SEAM_BYTES)).clamp(1, most_pieces) * SEAM_BYTES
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
            let chunk_bytes = pass.chunk_bytes.unwrap_or_else(|| fastest_chunk_bytes(trace.len(), header, lanes.len()));
            let chunk_bytes = chunk_bytes.clamp(1, trace.len()).next_multiple_of(SEAM_BYTES);
            let input = Input { trace, header, needs, chunk_bytes, early_loads: &early_loads, release: pass.release };
            Run::new(input, self, lanes, &mut checkpoints).run()
        };
        if let Some(index) = pass.index {
            *index = checkpoints.into_index(needs, early_loads);
        }
        Ok(summary.continue_value().unwrap_or_default())
    }
}
