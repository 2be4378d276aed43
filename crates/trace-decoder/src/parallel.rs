//! Decodes one trace on several threads.
//!
//! Each chunk of the trace goes through a pipeline. It is cut into blocks, side by side with others. In its turn, the
//! engine then makes a [`Batch`] of calls from them, and in a second turn the sink gets those.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering};

use workers::Stage;

use crate::batch::{Batch, Recorder};
use crate::cut::{BLOCK_BYTES, CutChunk, Keep};
use crate::walk::WalkState;
use crate::{Code, Decoder, Error, Index, Program, Sink, Summary};

/// How [`Decoder::decode_with`] goes through a trace. None of it changes the records that the sink gets.
pub struct Pass<'a> {
    /// Where to put the trace's index, if the sink needs instructions. After an early stop, it covers what was read.
    pub index: Option<&'a mut Index>,
    /// Stands in for [`Sink::release`] when there are several threads, since that cannot wait for the sink's turn.
    pub release: &'a (dyn Fn(Range<usize>) + Sync),
    /// How many bytes a thread takes at a time. It is rounded up to whole blocks of 8 KiB.
    pub chunk_bytes: usize,
}

impl Default for Pass<'_> {
    fn default() -> Self {
        Pass { index: None, release: &|_| {}, chunk_bytes: 128 << 10 }
    }
}

#[derive(Default)]
struct Chunk {
    blocks: CutChunk,
    batch: Batch,
}

impl Decoder {
    /// As [`decode`](Decoder::decode), on all of [`workers::threads`], and with an index if one is wanted.
    ///
    /// The sink is called by one thread at a time. More threads pay from about a megabyte on.
    pub fn decode_with(
        &mut self,
        trace: &[u8],
        code: &mut (dyn Code + Send),
        sink: &mut (dyn Sink + Send),
        pass: Pass<'_>,
    ) -> Result<Summary, Error> {
        let (mut walk, needs) = (self.start(trace)?, sink.needs());
        walk.checkpoints = pass.index.is_some().then(Vec::new);
        let summary = match workers::threads() {
            1 => self.go_on(trace, code, sink, &mut walk, |walk| walk.run()),
            _ => self.decode_in_chunks(trace, code, sink, &mut walk, &pass),
        };
        if let Some(index) = pass.index {
            *index = walk.into_index(needs);
        }
        Ok(summary.continue_value().unwrap_or_default())
    }

    fn decode_in_chunks(
        &mut self,
        trace: &[u8],
        code: &mut (dyn Code + Send),
        sink: &mut (dyn Sink + Send),
        walk: &mut WalkState,
        &Pass { release, chunk_bytes, .. }: &Pass<'_>,
    ) -> ControlFlow<(), Summary> {
        let (layout, needs) = (walk.header.layout(), sink.needs());
        let size = chunk_bytes.max(1).next_multiple_of(BLOCK_BYTES);
        let bytes = |number: usize| number * size..trace.len().min((number + 1) * size);
        let (mut known_sites, mut program) = (Program::default().site_count(), Program::default());
        let mut summary = Summary::default();
        // After damage or zeros, the engine can be many chunks ahead.
        let reached = AtomicUsize::new(0);

        let cut = Stage::parallel(|number, chunk: &mut Chunk| {
            if bytes(number).end > reached.load(Ordering::Relaxed) {
                chunk.blocks.cut(trace, (layout, Keep::for_needs(needs, layout)), bytes(number));
            }
        });
        let build = Stage::serial(|number, Chunk { blocks, batch }: &mut Chunk| {
            let mut recorder = Recorder { needs, batch, known_sites: &mut known_sites, release };
            self.go_on(trace, code, &mut recorder, walk, |walk| {
                if number == 0 {
                    walk.begin()?;
                }
                walk.run_until(bytes(number).end, blocks)?;
                reached.store(if walk.is_over() { trace.len() } else { walk.offset() }, Ordering::Relaxed);
                if bytes(number).end == trace.len() {
                    summary = walk.finish()?;
                }
                ControlFlow::Continue(())
            })
        });
        let play = Stage::serial(|_, chunk: &mut Chunk| chunk.batch.play(&mut program, sink));
        workers::pipeline(trace.len().div_ceil(size), vec![cut, build, play])?;
        ControlFlow::Continue(summary)
    }
}
