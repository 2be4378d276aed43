//! What a trace records about waves: their instructions, their comings and goings, and the words they write.

use bytemuck::NoUninit;

use crate::{Cycles, Pc, Queue, SiteId, Slot};

/// The kind of instruction that the hardware saw. The numbers are those of AMD's tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, NoUninit)]
// Rows are written by the hundred million, and AMD processors take longer to store one byte than four.
#[repr(u32)]
pub enum Category {
    /// Issued, but the trace ended or lost data before it said what.
    #[default]
    Unknown = 0,
    /// Scalar memory.
    Smem = 1,
    /// Scalar ALU, calls and returns included.
    Salu = 2,
    /// Vector memory.
    Vmem = 3,
    /// Vector memory or LDS, through a flat address.
    Flat = 4,
    /// Local data share.
    Lds = 5,
    /// Vector ALU, matrix instructions included.
    Valu = 6,
    /// A branch that was taken.
    Jump = 7,
    /// A branch that was not taken.
    Next = 8,
    /// Handled by the sequencer alone: waits, no-ops, the exit from a barrier.
    Immediate = 9,
    /// Time spent in a trap handler or swapped out. Such a row has no site.
    Context = 10,
    /// A message: `s_endpgm`, `s_sendmsg`, the entry to a barrier.
    Message = 11,
    /// Ray tracing.
    Bvh = 12,
}

/// One executed instruction. A gfx9 `s_barrier` is two rows with one site: entry, then exit.
///
/// From gfx10 on, a row may last past the start of the next one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, NoUninit)]
#[repr(C)]
pub struct Row {
    /// When the wave first tried to issue it.
    pub time: Cycles,
    /// The stall, plus the cycles of issue (gfx9) or of execution (later GPUs).
    pub duration: u32,
    /// The instruction, or [`SiteId::UNKNOWN`].
    pub site: SiteId,
    /// What the hardware said it was.
    pub category: Category,
    /// Cycles from the first try until issue. For a wait, the time waited.
    pub stall: u32,
}

impl Row {
    /// When its stall was over.
    #[inline]
    pub fn issued(&self) -> Cycles {
        self.time + u64::from(self.stall)
    }

    /// Whether its stall is a wait or a barrier, rather than a busy unit.
    #[inline]
    pub fn is_wait(&self) -> bool {
        matches!(self.category, Category::Immediate | Category::Message)
    }

    /// When the instruction finished.
    #[inline]
    pub fn end(&self) -> Cycles {
        self.time + u64::from(self.duration)
    }
}

/// How a wave was launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The first instruction of its kernel; [`Pc::UNKNOWN`] if the trace missed its start.
    pub entry: Pc,
    /// The queue that it came from.
    pub queue: Queue,
    /// Its workgroup's number within the compute unit, where the GPU reports one.
    pub workgroup: Option<u8>,
    /// Its cluster on gfx1250; 0 for none.
    pub cluster: u8,
}

/// What happened in a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A wave began.
    Start,
    /// A wave ended. Its last shader data may still follow, until the slot's next start.
    End,
    /// A wave ended whose start the trace does not hold.
    EndWithoutStart,
    /// Another wave takes the slot, so this one ended unseen, at some time before.
    Vanished,
    /// A wave was swapped out.
    Saved,
    /// A wave was swapped in.
    Restored,
}

/// A wave entering or leaving a slot, on any compute unit of the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// When.
    pub time: Cycles,
    /// Where.
    pub slot: Slot,
    /// What.
    pub change: Change,
    /// Whether this slot's instructions are traced, so that the wave also comes as [`WaveSegment`]s.
    pub traced: bool,
    /// How the wave was launched.
    pub launch: Launch,
}

/// A word that a wave wrote with `s_ttracedata`, on any compute unit of the engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct ShaderData {
    /// When it reached the trace.
    pub time: Cycles,
    /// The word.
    pub value: u32,
    /// The wave's slot.
    pub slot: Slot,
    /// Written by `s_ttracedata_imm`, so only eight bits wide.
    pub immediate: bool,
    /// Written by the trap handler, so no marker.
    pub privileged: bool,
}

impl ShaderData {
    /// `immediate` in bit 0 and `privileged` in bit 1, as AMD's tools give them.
    #[inline]
    pub fn flags(&self) -> u8 {
        u8::from(self.immediate) | u8::from(self.privileged) << 1
    }
}

/// A wave on the traced compute unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wave {
    /// Counts the traced waves of one trace from 0, in order of their start.
    pub number: u64,
    /// Where it ran. A slot's waves are delivered one after the other, never interleaved.
    pub slot: Slot,
    /// When it began, or first showed in the trace.
    pub begin: Cycles,
    /// How it was launched.
    pub launch: Launch,
    /// Context saves and restores so far.
    pub context_switches: u8,
}

/// How the record of a wave ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaveEnd {
    /// When it ended or, if cut off, was last seen.
    pub time: Cycles,
    /// The trace does not hold the wave's end.
    pub cut_off: bool,
}

/// The next stretch of one traced wave. Long waves come in many segments, so that memory stays bounded.
#[derive(Clone, Copy, Debug)]
pub struct WaveSegment<'a> {
    /// Whose it is.
    pub wave: &'a Wave,
    /// Whether it is the wave's first.
    pub is_first: bool,
    /// Instructions in program order. Empty for a wave whose instructions were not traced.
    pub rows: &'a [Row],
    /// The wave's words from the same stretch of time, under [`ShaderDataNeed::WithWaves`](crate::ShaderDataNeed).
    pub shader_data: &'a [ShaderData],
    /// Set on the wave's last segment.
    pub end: Option<WaveEnd>,
}
