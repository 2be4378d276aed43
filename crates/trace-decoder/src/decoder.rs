//! Walks a trace from end to end, and past its damage.

use std::ops::{ControlFlow, Range};
use std::thread;

use crate::cut::{Block, Chunks, Cutter, Keep, Place, Supply};
use crate::engine::{Buffers, Engine, Flaw};
use crate::index::{Checkpoint, WindowSink};
use crate::relay::relay;
use crate::token::layout::Layout;
use crate::token::{FIRST_TOKEN, Position, soundness};
use crate::{Code, Cycles, Error, Header, Index, ProblemKind, Program, Sink, Summary};

/// The sink hears of progress, and may release the input, in steps of this many bytes.
pub(crate) const STRIDE: usize = 1 << 20;

/// Cutting is about half of the work, so more threads than this would only wait for the engine.
const MOST_HELPERS: usize = 4;

/// Decodes traces, one at a time. It keeps its buffers and its [`Program`] from one to the next.
#[derive(Debug)]
pub struct Decoder {
    program: Program,
    cutter: Box<Cutter>,
    buffers: Box<Buffers>,
}

/// How [`Decoder::decode_with`] goes through a trace. None of it changes the calls that the sink gets.
#[derive(Debug, Default)]
pub struct Pass<'a> {
    /// How many threads may work besides the caller's, on which the sink stays. They pay from about a megabyte on.
    pub helpers: usize,
    /// Where to put the trace's index, if the sink needs instructions. After an early stop, it covers what was read.
    pub index: Option<&'a mut Index>,
}

impl Default for Decoder {
    fn default() -> Decoder {
        Decoder { program: Program::default(), cutter: Cutter::new(), buffers: Buffers::new() }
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
        self.decode_here(trace, code, sink, None, None)
    }

    fn decode_here(
        &mut self,
        trace: &[u8],
        code: &mut dyn Code,
        sink: &mut dyn Sink,
        index: Option<&mut Index>,
        chunks: Option<&Chunks<'_>>,
    ) -> Result<Summary, Error> {
        let mut walk = self.walk(trace, code, sink)?;
        walk.supply = chunks.map(Supply::new);
        walk.checkpoints = index.is_some().then(Vec::new);
        let summary = walk.run().continue_value().unwrap_or_default();
        if let Some((index, checkpoints)) = index.zip(walk.checkpoints) {
            let (needs, early_loads) = (walk.engine.needs(), walk.engine.early_loads);
            *index = Index { needs, checkpoints: checkpoints.into(), early_loads };
        }
        Ok(summary)
    }

    /// As [`decode`](Decoder::decode), with more threads or an index.
    ///
    /// The first helper builds and stitches rows, and the others cut tokens ahead of it. That helper and the caller's
    /// thread cut tokens too, whenever they would wait.
    pub fn decode_with(
        &mut self,
        trace: &[u8],
        code: &mut (dyn Code + Send),
        sink: &mut dyn Sink,
        Pass { helpers, mut index }: Pass<'_>,
    ) -> Result<Summary, Error> {
        if helpers == 0 {
            return self.decode_here(trace, code, sink, index, None);
        }
        let (needs, layout, helpers) = (sink.needs(), Header::parse(trace)?.layout(), helpers.min(MOST_HELPERS));
        let chunks = &Chunks::new(trace, (layout, Keep::for_needs(needs, layout)), helpers + 1);
        let (mut recorder, player) = relay(needs);
        let (decoder, source, kept) = (&mut *self, &mut *code, index.as_deref_mut());
        let decode =
            move || decoder.decode_here(trace, source, &mut recorder, kept, Some(chunks)).inspect(|_| recorder.send());
        let relayed = thread::scope(|scope| {
            let _closer = chunks.closer();
            let engine = thread::Builder::new().spawn_scoped(scope, decode).ok()?;
            // The work of a thread that cannot be had falls to the others.
            (1..helpers).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, || chunks.serve())));
            let (mut cutter, mut block) = (Cutter::new(), Block::new());
            let played = player.play(sink, || chunks.cut_next(&mut cutter, &mut block));
            let decoded = engine.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Some(if played.is_break() { Ok(Summary::default()) } else { decoded })
        });
        relayed.unwrap_or_else(|| self.decode_here(trace, code, sink, index, None))
    }

    /// Gives [`Sink::wave`] every row that overlaps or touches `times`, equal to that of the pass that made `index`.
    /// With an empty index, the trace is read from its start.
    ///
    /// The sink gets no other records, and no shader data. A segment has `is_first` or `end` set only if it holds
    /// its wave's first or last row.
    pub fn window(
        &mut self,
        trace: &[u8],
        index: &Index,
        times: Range<Cycles>,
        code: &mut dyn Code,
        sink: &mut dyn Sink,
    ) -> Result<(), Error> {
        let mut sink = WindowSink { times: times.clone(), needs: index.needs, sink };
        let mut walk = self.walk(trace, code, &mut sink)?;
        walk.engine.early_loads = index.early_loads.clone();
        let _ = walk.run_window(index, times);
        Ok(())
    }

    fn walk<'a>(
        &'a mut self,
        trace: &'a [u8],
        code: &'a mut dyn Code,
        sink: &'a mut dyn Sink,
    ) -> Result<Walk<'a>, Error> {
        let header = Header::parse(trace)?;
        Ok(Walk {
            trace,
            layout: header.layout(),
            engine: Engine::new((trace, header), sink, code, &mut self.program, &mut self.buffers),
            cutter: &mut self.cutter,
            progress: Progress::new(FIRST_TOKEN, 0),
            reported: 0,
            padding: 0,
            checkpoint_due: Checkpoint::FIRST,
            checkpoints: None,
            supply: None,
        })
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

/// Where a walk through a trace stands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress {
    pub(crate) place: Place,
    deltas: u64,
    /// Where the token starts that the end of the trace cuts short.
    cut_token: Option<Position>,
}

impl Progress {
    fn new(position: Position, deltas: u64) -> Progress {
        Progress { place: Place::at(position), deltas, cut_token: None }
    }
}

/// One pass over a trace. `Break` means that the sink asked to stop.
struct Walk<'a> {
    trace: &'a [u8],
    layout: &'static Layout,
    engine: Engine<'a>,
    cutter: &'a mut Cutter,
    progress: Progress,
    /// The byte up to which the sink has heard of progress.
    reported: usize,
    /// How many zeros end the trace, once they are reached.
    padding: usize,
    checkpoint_due: usize,
    /// Those so far, if an index is wanted.
    checkpoints: Option<Vec<Checkpoint>>,
    /// Blocks from other threads.
    supply: Option<Supply<'a>>,
}

impl Walk<'_> {
    fn run(&mut self) -> ControlFlow<(), Summary> {
        self.begin()?;
        while !self.is_over() {
            self.step()?;
        }
        self.finish()
    }

    fn run_window(&mut self, index: &Index, times: Range<Cycles>) -> ControlFlow<()> {
        match index.before(times.start) {
            Some(checkpoint) => self.resume(checkpoint),
            None => self.begin()?,
        }
        while !self.is_over() {
            self.step()?;
            // A wave's rows come out only when enough later ones follow, which can be much further on.
            match self.engine.waves_before(times.end, self.progress.deltas) {
                Some(waves) if waves.is_empty() => return self.report_now(self.offset()),
                Some(waves) => index.shortcut(&self.progress, &waves).map_or((), |checkpoint| self.resume(checkpoint)),
                None => {}
            }
        }
        self.finish().map_continue(drop)
    }

    fn begin(&mut self) -> ControlFlow<()> {
        if soundness::opens_soundly(self.trace, self.layout) {
            ControlFlow::Continue(())
        } else {
            self.recover(FIRST_TOKEN)
        }
    }

    fn resume(&mut self, checkpoint: &Checkpoint) {
        self.engine.sink.release(self.reported..self.offset());
        self.engine.resume(&checkpoint.engine);
        (self.progress, self.checkpoint_due, self.padding) = (checkpoint.progress, checkpoint.next_due(), 0);
        self.reported = self.offset();
    }

    /// The byte that it has come to.
    fn offset(&self) -> usize {
        self.trace.len().min(self.progress.place.position / 2)
    }

    fn is_over(&self) -> bool {
        self.offset() + self.padding == self.trace.len()
    }

    /// Takes one block, or one stretch of zeros or damage.
    fn step(&mut self) -> ControlFlow<()> {
        let (trace, start) = (self.trace, self.progress.place);
        let Some(end) = start.block_end(trace) else {
            if self.skip_zeros(self.offset())? < trace.len() {
                return self.recover(start.position);
            }
            self.padding = trace.len() - self.offset();
            return ControlFlow::Continue(());
        };
        let (keep, block) = (Keep::for_needs(self.engine.needs(), self.layout), self.engine.block());
        if !self.supply.as_mut().is_some_and(|supply| supply.take(start, block, self.cutter)) {
            self.cutter.cut(trace, (self.layout, keep), start, end, block);
        }
        match self.engine.consume(self.progress.deltas) {
            ControlFlow::Continue(()) => {
                let block = self.engine.block();
                let deltas = self.progress.deltas + u64::from(block.deltas);
                self.progress = Progress { place: block.end, deltas, cut_token: block.cut_token };
                self.engine.deliver(end);
            }
            ControlFlow::Break(Flaw { position, deltas }) => {
                self.progress.deltas = deltas;
                self.recover(position)?;
            }
        }
        // Saving ends the open segments, so it is done with or without an index.
        if self.offset() >= self.checkpoint_due && self.engine.needs().instructions {
            let checkpoint = Checkpoint { progress: self.progress, engine: self.engine.save(self.progress.deltas) };
            self.checkpoint_due = checkpoint.next_due();
            if let Some(checkpoints) = &mut self.checkpoints {
                checkpoints.push(checkpoint);
            }
        }
        self.report(self.offset())
    }

    fn finish(&mut self) -> ControlFlow<(), Summary> {
        let (trace, layout, padding) = (self.trace, self.layout, self.padding);
        // From gfx10 on, the hardware itself stops at the end of a line, wherever in a token that is.
        let cut_token = self.progress.cut_token.filter(|_| layout.is_gfx9());
        if cut_token.is_some() || padding == 0 && layout.missing_from_line(trace.len()) != 0 {
            let offset = self.progress.cut_token.map_or(trace.len(), |position| position / 2);
            self.engine.problem_at(offset, self.progress.deltas, ProblemKind::CutToken);
        }
        self.report_now(trace.len())?;
        ControlFlow::Continue(self.engine.finish(trace.len() - padding, self.progress.deltas, padding as u64))
    }

    fn report(&mut self, offset: usize) -> ControlFlow<()> {
        if offset < self.reported + STRIDE { ControlFlow::Continue(()) } else { self.report_now(offset) }
    }

    fn report_now(&mut self, offset: usize) -> ControlFlow<()> {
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
