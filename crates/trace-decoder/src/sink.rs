//! The decoder's two neighbours: the source of instructions, and the consumer of records.

use std::ops::{ControlFlow, Range};

use crate::{
    ClockSample, CounterSample, Event, Occupancy, OtherSimd, Pc, Problem, Program, ShaderData, SlotWords, WaveSegment,
};

/// Supplies the instructions that waves ran.
pub trait Code {
    /// Appends the instruction at `pc` to `text`, in LLVM's syntax, and returns its size in bytes.
    ///
    /// The decoder asks once per address, and remembers the first 65,536 `None`s too.
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32>;
}

/// No code at all: rows keep their timing and category, but have no site.
#[derive(Clone, Copy, Debug)]
pub struct NoCode;

impl Code for NoCode {
    fn instruction(&mut self, _: Pc, _: &mut String) -> Option<u32> {
        None
    }
}

/// How a sink wants shader data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ShaderDataNeed {
    /// Not at all.
    #[default]
    None,
    /// All of it through [`Sink::shader_data`], in the order of the stream.
    Batched,
    /// Slot by slot: each call of [`Sink::slot_words`] or [`Sink::shader_data`] has the words of one slot. They come
    /// before the slot's next occupancy record, and before any problem of the whole trace. If instructions are needed too,
    /// the words of traced waves come beside their rows instead, in [`WaveSegment::shader_data`].
    WithWaves,
}

/// What a sink wants. The decoder skips the work behind the rest.
///
/// Occupancy, clock samples, events and problems are cheap, and always delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// [`Sink::wave`]: rows, stitched to their instructions. This is most of the work.
    pub instructions: bool,
    /// Markers and other words.
    pub shader_data: ShaderDataNeed,
    /// [`Sink::counters`] and [`Sink::other_simd`].
    pub hardware: bool,
}

impl Needs {
    /// Every record, with shader data in batches.
    pub const ALL: Needs = Needs { instructions: true, shader_data: ShaderDataNeed::Batched, hardware: true };
}

/// Receives a trace's records.
///
/// Occupancy, batched shader data, events and problems arrive in the order of the stream, relative to each other too.
/// Wave segments lag: a wave's last one may come after its slot's end, but comes before the slot's next start.
#[allow(unused_variables)]
pub trait Sink {
    /// Asked once, before anything is delivered.
    fn needs(&self) -> Needs;

    /// The next call has this number. The numbers order the calls of different [`Lane`](crate::Lane)s; a sink that is
    /// alone may get none.
    fn number_call(&mut self, number: u64) {}

    /// A stretch of a traced wave. `program` explains the sites of its rows.
    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {}

    /// A wave entered or left a slot.
    fn occupancy(&mut self, record: &Occupancy) {}

    /// Words that waves wrote.
    fn shader_data(&mut self, words: &[ShaderData]) {}

    /// Most words come this way under [`ShaderDataNeed::WithWaves`]. A sink that takes them as they are saves a copy.
    fn slot_words(&mut self, words: SlotWords<'_>) {
        self.shader_data(&words.iter().collect::<Vec<_>>());
    }

    /// A reading of the reference clock. One that does not advance is averaged into the one before.
    fn clock(&mut self, sample: ClockSample) {}

    /// Performance counters. A unit that counted nothing stays silent, so a sample of zeros marks where silence began.
    fn counters(&mut self, sample: &CounterSample) {}

    /// Memory instructions of the neighbouring SIMD.
    fn other_simd(&mut self, records: &[OtherSimd]) {}

    /// A dispatch, a load or a pipeline event.
    fn event(&mut self, event: &Event) {}

    /// Something is wrong with the trace or its code.
    fn problem(&mut self, problem: Problem) {}

    /// Each running wave has been delivered up to its last few rows. Called every 256 KiB; later calls may come on
    /// another thread.
    fn seam(&mut self) {}

    /// The trace is decoded up to this byte; called about once a megabyte. `Break` ends decoding at once.
    fn progress(&mut self, offset: u64) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// These bytes will not be read again soon, so the pages of a mapped file can be dropped.
    fn release(&mut self, bytes: Range<usize>) {}
}

/// What is known of a trace once it is decoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The time of its last token.
    pub end: crate::Cycles,
    /// The rate of the reference clock, if the profiler wrote it down.
    pub reference_hertz: Option<u64>,
    /// How many zero bytes end it: buffer that the hardware never filled.
    pub padding: u64,
}
