//! Walks a trace from end to end, and past its damage.

use std::ops::{ControlFlow, Range};

use crate::cut::{Block, CutChunk, Cutter, Keep, Place};
use crate::engine::{Engine, Flaw, Paused};
use crate::index::Checkpoint;
use crate::token::layout::Layout;
use crate::token::{FIRST_TOKEN, Position, soundness};
use crate::{Code, Cycles, Decoder, Error, Header, Index, Needs, ProblemKind, Sink, Summary};

/// The sink hears of progress, and may release the input, in steps of this many bytes.
pub(crate) const STRIDE: usize = 1 << 20;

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

/// All that a walk knows beyond its decoder's buffers. Any thread can [go on](Decoder::go_on) from it.
pub(crate) struct WalkState {
    pub(crate) header: Header,
    /// `None` before the first step, and during a [`Walk`].
    engine: Option<Paused>,
    progress: Progress,
    /// The byte up to which the sink has heard of progress.
    reported: usize,
    /// How many zeros end the trace, once they are reached.
    padding: usize,
    checkpoint_due: usize,
    /// Those so far, if an index is wanted.
    pub(crate) checkpoints: Option<Vec<Checkpoint>>,
}

impl WalkState {
    pub(crate) fn into_index(self, needs: Needs) -> Index {
        let early_loads = self.engine.and_then(|engine| engine.early_loads);
        Index { needs, checkpoints: self.checkpoints.unwrap_or_default().into(), early_loads }
    }
}

impl Decoder {
    /// Gets ready for a walk through `trace`.
    pub(crate) fn start(&mut self, trace: &[u8]) -> Result<WalkState, Error> {
        let header = Header::parse(trace)?;
        self.buffers.prepare(header);
        self.program.set_generation(header.generation);
        Ok(WalkState {
            header,
            engine: None,
            progress: Progress::new(FIRST_TOKEN, 0),
            reported: 0,
            padding: 0,
            checkpoint_due: Checkpoint::FIRST,
            checkpoints: None,
        })
    }

    /// Has `work` take a walk further.
    pub(crate) fn go_on<T>(
        &mut self,
        trace: &[u8],
        code: &mut dyn Code,
        sink: &mut dyn Sink,
        state: &mut WalkState,
        work: impl FnOnce(&mut Walk<'_>) -> T,
    ) -> T {
        let (header, paused) = (state.header, state.engine.take().unwrap_or_else(|| Paused::at_start(state.header)));
        let engine = Engine::new((trace, header), sink, code, (&mut self.program, &mut self.buffers), paused);
        let mut walk = Walk { trace, layout: header.layout(), engine, cutter: &mut self.cutter, state };
        let result = work(&mut walk);
        walk.state.engine = Some(walk.engine.pause());
        result
    }
}

/// A pass over a trace, while one thread has it. `Break` means that the sink asked to stop.
pub(crate) struct Walk<'a> {
    trace: &'a [u8],
    layout: &'static Layout,
    engine: Engine<'a>,
    cutter: &'a mut Cutter,
    state: &'a mut WalkState,
}

impl Walk<'_> {
    pub(crate) fn run(&mut self) -> ControlFlow<(), Summary> {
        self.begin()?;
        self.run_until(self.trace.len(), &mut CutChunk::default())?;
        self.finish()
    }

    /// Goes on up to the byte `end` at least, and cuts only the blocks that `cut` lacks.
    pub(crate) fn run_until(&mut self, end: usize, cut: &mut CutChunk) -> ControlFlow<()> {
        while self.offset() < end && !self.is_over() {
            self.step(cut.take(self.state.progress.place))?;
        }
        ControlFlow::Continue(())
    }

    pub(crate) fn run_window(&mut self, index: &Index, times: Range<Cycles>) -> ControlFlow<()> {
        self.engine.early_loads = index.early_loads.clone();
        match index.before(times.start) {
            Some(checkpoint) => self.resume(checkpoint),
            None => self.begin()?,
        }
        while !self.is_over() {
            self.step(None)?;
            // A wave's rows come out only when enough later ones follow, which can be much further on.
            match self.engine.waves_before(times.end, self.state.progress.deltas) {
                Some(waves) if waves.is_empty() => return self.report_now(self.offset()),
                Some(waves) => {
                    index.shortcut(&self.state.progress, &waves).map_or((), |checkpoint| self.resume(checkpoint))
                }
                None => {}
            }
        }
        self.finish().map_continue(drop)
    }

    pub(crate) fn begin(&mut self) -> ControlFlow<()> {
        if soundness::opens_soundly(self.trace, self.layout) {
            ControlFlow::Continue(())
        } else {
            self.recover(FIRST_TOKEN)
        }
    }

    fn resume(&mut self, checkpoint: &Checkpoint) {
        self.engine.sink.release(self.state.reported..self.offset());
        self.engine.resume(&checkpoint.engine);
        (self.state.progress, self.state.checkpoint_due, self.state.padding) =
            (checkpoint.progress, checkpoint.next_due(), 0);
        self.state.reported = self.offset();
    }

    /// The byte that it has come to.
    pub(crate) fn offset(&self) -> usize {
        self.trace.len().min(self.state.progress.place.position / 2)
    }

    pub(crate) fn is_over(&self) -> bool {
        self.offset() + self.state.padding == self.trace.len()
    }

    /// Takes one block, which may be `cut` already, or one stretch of zeros or damage.
    fn step(&mut self, cut: Option<&mut Block>) -> ControlFlow<()> {
        let (trace, start) = (self.trace, self.state.progress.place);
        let Some(end) = start.block_end(trace) else {
            if self.skip_zeros(self.offset())? < trace.len() {
                return self.recover(start.position);
            }
            self.state.padding = trace.len() - self.offset();
            return ControlFlow::Continue(());
        };
        let (keep, block) = (Keep::for_needs(self.engine.needs(), self.layout), self.engine.block());
        match cut {
            Some(cut) => std::mem::swap(block, cut),
            None => self.cutter.cut(trace, (self.layout, keep), start, end, block),
        }
        match self.engine.consume(self.state.progress.deltas) {
            ControlFlow::Continue(()) => {
                let block = self.engine.block();
                let deltas = self.state.progress.deltas + u64::from(block.deltas);
                self.state.progress = Progress { place: block.end, deltas, cut_token: block.cut_token };
                self.engine.deliver(end);
            }
            ControlFlow::Break(Flaw { position, deltas }) => {
                self.state.progress.deltas = deltas;
                self.recover(position)?;
            }
        }
        // Saving ends the open segments, so it is done with or without an index.
        if self.offset() >= self.state.checkpoint_due && self.engine.needs().instructions {
            let checkpoint =
                Checkpoint { progress: self.state.progress, engine: self.engine.save(self.state.progress.deltas) };
            self.state.checkpoint_due = checkpoint.next_due();
            if let Some(checkpoints) = &mut self.state.checkpoints {
                checkpoints.push(checkpoint);
            }
        }
        self.report(self.offset())
    }

    pub(crate) fn finish(&mut self) -> ControlFlow<(), Summary> {
        let (trace, layout, padding) = (self.trace, self.layout, self.state.padding);
        // From gfx10 on, the hardware itself stops at the end of a line, wherever in a token that is.
        let cut_token = self.state.progress.cut_token.filter(|_| layout.is_gfx9());
        if cut_token.is_some() || padding == 0 && layout.missing_from_line(trace.len()) != 0 {
            let offset = self.state.progress.cut_token.map_or(trace.len(), |position| position / 2);
            self.engine.problem_at(offset, self.state.progress.deltas, ProblemKind::CutToken);
        }
        self.report_now(trace.len())?;
        ControlFlow::Continue(self.engine.finish(trace.len() - padding, self.state.progress.deltas, padding as u64))
    }

    fn report(&mut self, offset: usize) -> ControlFlow<()> {
        if offset < self.state.reported + STRIDE { ControlFlow::Continue(()) } else { self.report_now(offset) }
    }

    fn report_now(&mut self, offset: usize) -> ControlFlow<()> {
        self.engine.sink.release(std::mem::replace(&mut self.state.reported, offset)..offset);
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
        let deltas = self.state.progress.deltas;
        self.engine.deliver(flaw / 2);
        self.engine.problem_at(
            flaw / 2,
            deltas,
            ProblemKind::Garbage { length: (start.div_ceil(2) - flaw / 2) as u64 },
        );
        self.engine.cut_off_waves(deltas);
        self.state.progress = Progress::new(start, deltas);
        ControlFlow::Continue(())
    }
}
