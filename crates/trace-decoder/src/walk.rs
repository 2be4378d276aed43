//! Walks a trace from end to end, and past its damage.

use std::ops::{ControlFlow, Range};

use crate::cut::{Block, CutChunk, Cutter, Keep, Place};
use crate::engine::{Buffers, EarlyLoads, Engine, Flaw, Output, Snapshot};
use crate::index::{Checkpoint, Checkpoints};
use crate::token::layout::Layout;
use crate::token::{FIRST_TOKEN, Position, soundness};
use crate::{Cycles, Header, Index, ProblemKind, Summary};

/// The sink hears of progress, and may release the input, in steps of this many bytes.
pub(crate) const STRIDE: usize = 1 << 20;

/// A seam follows the block that reaches a multiple of this many bytes.
///
/// There the engine delivers all that it can, so its state is small and does not depend on the distant past. Chunks and
/// checkpoints start at seams.
pub(crate) const SEAM_BYTES: usize = 256 << 10;

fn next_seam(offset: usize) -> usize {
    (offset + 1).next_multiple_of(SEAM_BYTES)
}

/// Where a walk through a trace stands.
#[derive(Clone, Copy, Debug, PartialEq)]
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

/// A walk between two blocks.
#[derive(Debug, PartialEq)]
pub(crate) struct Saved {
    pub(crate) progress: Progress,
    reported: usize,
    padding: usize,
    pub(crate) engine: Snapshot,
}

impl Saved {
    /// The byte that it has come to.
    pub(crate) fn offset(&self) -> usize {
        self.progress.place.position / 2
    }

    /// The same, past any zeros that end the trace.
    pub(crate) fn reach(&self) -> usize {
        self.offset() + self.padding
    }
}

/// The memory of a [`Walk`], kept from one to the next.
#[derive(Debug)]
pub(crate) struct Workspace {
    cutter: Box<Cutter>,
    buffers: Box<Buffers>,
}

impl Default for Workspace {
    fn default() -> Workspace {
        Workspace { cutter: Cutter::new(), buffers: Buffers::new() }
    }
}

impl Workspace {
    /// For cutting, between two walks.
    pub(crate) fn cutter_and_block(&mut self) -> (&mut Cutter, &mut Block) {
        (&mut self.cutter, &mut self.buffers.block)
    }
}

/// Where a walk gets its blocks. It cuts those that it cannot get.
pub(crate) enum Blocks<'a> {
    Uncut,
    Whole(&'a mut CutChunk),
    /// Without instructions and shader data.
    Rare(&'a CutChunk),
}

/// A pass over a trace, or over a part of it. `Break` means that the sink asked to stop.
pub(crate) struct Walk<'a> {
    trace: &'a [u8],
    layout: &'static Layout,
    pub(crate) engine: Engine<'a>,
    cutter: &'a mut Cutter,
    progress: Progress,
    /// The byte up to which the sink has heard of progress.
    reported: usize,
    /// How many zeros end the trace, once they are reached.
    padding: usize,
    /// Whether the trace's first tokens have been checked.
    has_begun: bool,
}

impl<'a> Walk<'a> {
    /// It stands at the start of the trace.
    pub(crate) fn new(
        (trace, header): (&'a [u8], Header),
        early_loads: &'a EarlyLoads,
        Workspace { cutter, buffers }: &'a mut Workspace,
        output: Output<'a>,
    ) -> Walk<'a> {
        let (engine, progress) =
            (Engine::new((trace, header), early_loads, buffers, output), Progress::new(FIRST_TOKEN, 0));
        Walk { trace, layout: header.layout(), engine, cutter, progress, reported: 0, padding: 0, has_begun: false }
    }

    /// Walks the whole trace.
    pub(crate) fn run(&mut self, checkpoints: &mut Checkpoints) -> ControlFlow<(), Summary> {
        loop {
            self.run_until(next_seam(self.offset()), &mut Blocks::Uncut)?;
            if self.is_over() {
                return self.finish();
            }
            if let (true, Output::Direct { stitching, .. }) = (checkpoints.is_due(self.offset()), &self.engine.output) {
                checkpoints.push(Checkpoint { saved: self.save().into(), stitches: stitching.save().collect() });
            }
        }
    }

    /// Goes on up to the byte `end` at least, or until the trace is over.
    pub(crate) fn run_until(&mut self, end: usize, blocks: &mut Blocks<'_>) -> ControlFlow<()> {
        while !self.has_begun || self.offset() < end && !self.is_over() {
            self.step(blocks)?;
        }
        ControlFlow::Continue(())
    }

    pub(crate) fn run_window(&mut self, index: &Index, times: Range<Cycles>) -> ControlFlow<()> {
        index.before(times.start).into_iter().for_each(|checkpoint| self.jump_to(checkpoint));
        while !self.is_over() {
            self.step(&mut Blocks::Uncut)?;
            let Output::Direct { stitching, .. } = &self.engine.output else { continue };
            // A wave's rows come out only when enough later ones follow, which can be much further on.
            match self.engine.waves_before(times.end, self.progress.deltas, stitching) {
                Some(waves) if waves.is_empty() => return self.report_now(self.offset()),
                Some(waves) => index.shortcut(&self.progress, &waves).map_or((), |checkpoint| self.jump_to(checkpoint)),
                None => {}
            }
        }
        self.finish().map_continue(drop)
    }

    pub(crate) fn save(&self) -> Saved {
        let Walk { progress, reported, padding, .. } = *self;
        Saved { progress, reported, padding, engine: self.engine.save(progress.deltas) }
    }

    pub(crate) fn resume(&mut self, saved: &Saved) {
        self.engine.resume(&saved.engine);
        (self.progress, self.reported, self.padding, self.has_begun) =
            (saved.progress, saved.reported, saved.padding, true);
    }

    fn jump_to(&mut self, checkpoint: &Checkpoint) {
        let read = self.reported..self.offset();
        self.resume(&checkpoint.saved);
        self.reported = self.offset();
        if let Output::Direct { sink, code, stitching } = &mut self.engine.output {
            sink.release(read);
            stitching.resume(&checkpoint.stitches, *code);
        }
    }

    /// The byte that it has come to.
    fn offset(&self) -> usize {
        self.trace.len().min(self.progress.place.position / 2)
    }

    pub(crate) fn is_over(&self) -> bool {
        self.offset() + self.padding == self.trace.len()
    }

    /// Takes one block, or one stretch of zeros or damage.
    fn step(&mut self, blocks: &mut Blocks<'_>) -> ControlFlow<()> {
        let seam = next_seam(self.offset());
        if self.has_begun {
            self.take_block(blocks)?;
        } else if !soundness::opens_soundly(self.trace, self.layout) {
            self.recover(FIRST_TOKEN)?;
        }
        self.has_begun = true;
        if self.offset() >= seam {
            self.engine.cross_seam();
        }
        self.report(self.offset())
    }

    fn take_block(&mut self, blocks: &mut Blocks<'_>) -> ControlFlow<()> {
        let (trace, start, keep) = (self.trace, self.progress.place, Keep::for_needs(self.engine.needs(), self.layout));
        let block = self.engine.block();
        let (supplied, keep) = match blocks {
            Blocks::Uncut => (None, keep),
            Blocks::Whole(chunk) => (chunk.take_whole((trace, (self.layout, keep)), start, (self.cutter, block)), keep),
            Blocks::Rare(chunk) => (chunk.copy_rare(start, block), Keep::Waves),
        };
        let Some(end) = supplied.or_else(|| start.block_end(trace)) else {
            if self.skip_zeros(self.offset())? < trace.len() {
                return self.recover(start.position);
            }
            self.padding = trace.len() - self.offset();
            return ControlFlow::Continue(());
        };
        if supplied.is_none() {
            self.cutter.cut(trace, (self.layout, keep), start, end, block);
        }
        block.link_queues(self.layout);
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
        ControlFlow::Continue(())
    }

    pub(crate) fn finish(&mut self) -> ControlFlow<(), Summary> {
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
        self.engine.output.sink().release(std::mem::replace(&mut self.reported, offset)..offset);
        self.engine.output.sink().progress(offset as u64)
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
