//! Walks a trace from end to end, and past its damage.

use std::ops::ControlFlow;
use std::thread;

use crate::engine::{Buffers, Engine, Flaw};
use crate::relay::relay;
use crate::token::blocks::{BLOCK_BYTES, Blocks, Keep, Progress};
use crate::token::layout::Layout;
use crate::token::{FIRST_TOKEN, Position, soundness};
use crate::{Code, Error, Header, ProblemKind, Program, Sink, Summary};

/// The sink hears of progress, and may release the input, in steps of this many bytes.
pub(crate) const STRIDE: usize = 1 << 20;
const LONGEST_TOKEN_BYTES: usize = 9;

/// Decodes traces, one at a time. It keeps its buffers and its [`Program`] from one to the next.
#[derive(Debug)]
pub struct Decoder {
    program: Program,
    blocks: Box<Blocks>,
    buffers: Box<Buffers>,
}

impl Default for Decoder {
    fn default() -> Decoder {
        Decoder { program: Program::default(), blocks: Blocks::new(), buffers: Buffers::new() }
    }
}

impl Decoder {
    /// A decoder that knows no code yet.
    pub fn new() -> Decoder {
        Decoder::default()
    }

    /// Decodes the buffer of one shader engine into `sink`, in memory that does not grow with its length.
    ///
    /// Only a missing header is an error; any other flaw is a [`Problem`](crate::Problem).
    pub fn decode(&mut self, trace: &[u8], code: &mut dyn Code, sink: &mut dyn Sink) -> Result<Summary, Error> {
        let header = Header::parse(trace)?;
        let engine = Engine::new((trace, header), sink, code, &mut self.program, &mut self.buffers);
        let layout = Layout::of(header.generation);
        let mut walk = Walk { trace, layout, engine, progress: Progress::new(FIRST_TOKEN, 0), reported: 0 };
        Ok(walk.run(&mut self.blocks).continue_value().unwrap_or_default())
    }

    /// As [`decode`](Decoder::decode), on a second thread that keeps ahead of `sink`. The sink stays on this thread and
    /// gets the same calls. That pays if the sink has work to do, from about a megabyte of trace on.
    pub fn decode_ahead(
        &mut self,
        trace: &[u8],
        code: &mut (dyn Code + Send),
        sink: &mut dyn Sink,
    ) -> Result<Summary, Error> {
        let (mut recorder, player) = relay(sink.needs());
        let (decoder, source) = (&mut *self, &mut *code);
        let decode = move || decoder.decode(trace, source, &mut recorder).inspect(|_| recorder.send());
        let relayed = thread::scope(|scope| {
            let ahead = thread::Builder::new().spawn_scoped(scope, decode).ok()?;
            let played = player.play(sink);
            let decoded = ahead.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Some(if played.is_break() { Ok(Summary::default()) } else { decoded })
        });
        relayed.unwrap_or_else(|| self.decode(trace, code, sink))
    }

    /// The sites of every trace since the last [`forget_code`](Decoder::forget_code).
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Forgets all sites. Needed before a trace in which the same PCs mean other code.
    pub fn forget_code(&mut self) {
        self.program.clear();
    }
}

/// One pass over a trace. `Break` means that the sink asked to stop.
struct Walk<'a> {
    trace: &'a [u8],
    layout: &'static Layout,
    engine: Engine<'a>,
    progress: Progress,
    /// The byte up to which the sink has heard of progress.
    reported: usize,
}

impl Walk<'_> {
    fn run(&mut self, blocks: &mut Blocks) -> ControlFlow<(), Summary> {
        let (trace, layout) = (self.trace, self.layout);
        let keep = if self.engine.wants_instruction_tokens() { Keep::Instructions } else { Keep::Waves };
        let mut padding = 0;
        if !soundness::opens_soundly(trace, layout) {
            self.recover(FIRST_TOKEN)?;
        }
        while self.progress.position < 2 * trace.len() {
            let first = self.progress.position / 2;
            let limit = trace.len().min(first + BLOCK_BYTES);
            // The last token may have reached into a hole.
            let end = soundness::find_hole(trace, first.saturating_sub(LONGEST_TOKEN_BYTES)..limit).unwrap_or(limit);
            if end <= first {
                let after = self.skip_zeros(first)?;
                if after == trace.len() {
                    padding = after - first;
                    break;
                }
                self.recover(self.progress.position)?;
                continue;
            }
            let engine = &mut self.engine;
            match blocks.walk(trace, (layout, keep), &mut self.progress, end, &mut |run| engine.consume(run)) {
                ControlFlow::Continue(()) => self.engine.deliver(end),
                ControlFlow::Break(Flaw { position, deltas }) => {
                    self.progress.deltas = deltas;
                    self.recover(position)?;
                }
            }
            self.report(trace.len().min(self.progress.position / 2))?;
        }
        // From gfx10 on, the hardware itself stops at the end of a line, wherever in a token that is.
        let cut_token = self.progress.cut_token.filter(|_| layout.is_gfx9());
        if cut_token.is_some() || padding == 0 && layout.missing_from_line(trace.len()) != 0 {
            let offset = self.progress.cut_token.map_or(trace.len(), |position| position / 2);
            self.engine.problem_at(offset, self.progress.deltas, ProblemKind::CutToken);
        }
        self.engine.sink.release(self.reported..trace.len());
        self.engine.sink.progress(trace.len() as u64)?;
        ControlFlow::Continue(self.engine.finish(trace.len() - padding, self.progress.deltas, padding as u64))
    }

    fn report(&mut self, offset: usize) -> ControlFlow<()> {
        if offset < self.reported + STRIDE {
            return ControlFlow::Continue(());
        }
        self.engine.sink.release(std::mem::replace(&mut self.reported, offset)..offset);
        self.engine.sink.progress(offset as u64)
    }

    /// The first byte from `offset` on that is not zero.
    fn skip_zeros(&mut self, mut offset: usize) -> ControlFlow<(), usize> {
        loop {
            let zeros = soundness::leading_zeros(&self.trace[offset..self.trace.len().min(offset + STRIDE)]);
            offset += zeros;
            self.report(offset)?;
            if zeros < STRIDE {
                return ControlFlow::Continue(offset);
            }
        }
    }

    /// Goes on at the next stretch of sound tokens after `flaw`, if there is one.
    fn recover(&mut self, flaw: Position) -> ControlFlow<()> {
        let (alignment, end) = (usize::from(self.layout.alignment), 2 * self.trace.len());
        let mut start = flaw;
        while start < end {
            start = start.max(2 * self.skip_zeros(start / 2)? / alignment * alignment);
            match soundness::probe(self.trace, self.layout, start) {
                Ok(sound) => {
                    start = sound;
                    break;
                }
                Err(next) => start = next.min(end),
            }
        }
        let deltas = self.progress.deltas;
        self.engine.deliver(flaw / 2);
        self.engine.problem_at(
            flaw / 2,
            deltas,
            ProblemKind::Garbage { length: (start.div_ceil(2) - flaw / 2) as u64 },
        );
        self.engine.cut_off_waves(deltas);
        self.progress = Progress::new(start, deltas);
        ControlFlow::Continue(())
    }
}
