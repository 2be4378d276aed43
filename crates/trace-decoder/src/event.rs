//! What a trace records apart from waves: clocks, counters, dispatches and pipeline events.

use gpu_table::Architecture;

use crate::{Category, Cycles, GpuAddress, LoadId, Pc, Queue};

/// Ties the shader clock to the constant-rate reference clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockSample {
    /// The shader clock.
    pub time: Cycles,
    /// The reference clock, in ticks of [`Summary::reference_hertz`](crate::Summary).
    pub reference: u64,
}

/// Four performance counters of one gfx9 compute unit, over the interval that ends here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterSample {
    /// When they were read.
    pub time: Cycles,
    /// The counts.
    pub counts: [u16; 4],
    /// The compute unit.
    pub cu: u8,
    /// Which group of four counters.
    pub bank: u8,
}

/// A memory instruction of the SIMD that shares its memory pipeline with the traced one (gfx11 and later).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OtherSimd {
    /// When it was issued.
    pub time: Cycles,
    /// How long it held the pipeline.
    pub cycles: u16,
    /// What it was.
    pub category: Category,
}

/// A code object in GPU memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// The profiler's number for it.
    pub id: LoadId,
    /// Where its ELF address 0 lies.
    pub base: GpuAddress,
    /// How many bytes it covers.
    pub size: u64,
    /// It was loaded before the trace began, wherever in the trace this record stands.
    pub from_start: bool,
}

/// A kernel launch, with the registers that describe it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    /// The kernel's first instruction.
    pub entry: Pc,
    /// Threads per workgroup in x, y and z.
    pub workgroup_size: [u32; 3],
    /// Lanes per wave.
    pub wave_size: u32,
    /// Vector registers per thread, accumulation registers included.
    pub vgprs: u32,
    /// Scalar registers per wave.
    pub sgprs: u32,
    /// Scalar registers that the launch fills in.
    pub user_sgprs: u16,
    /// LDS per workgroup, in blocks whose size depends on the GPU: see [`Dispatch::lds_bytes`].
    pub lds_blocks: u32,
    /// Whether the kernel has scratch memory.
    pub scratch: bool,
    /// Whether the launch invalidates the scalar cache.
    pub invalidates_scalar_cache: bool,
    /// Whether the launch invalidates the vector cache.
    pub invalidates_vector_cache: bool,
    /// Whether the launch brings swapped-out waves back.
    pub restores_context: bool,
    /// Where the AQL packet lies.
    pub packet: GpuAddress,
}

/// What an [`Event`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A kernel was launched.
    Dispatch(Dispatch),
    /// A code object was loaded.
    Load(Load),
    /// A code object was unloaded.
    Unload(LoadId),
    /// A queue waited for its compute work to drain.
    PartialFlush,
    /// A queue wrote a timestamp at the bottom of the pipe.
    BottomOfPipe,
    /// Caches were flushed.
    CacheFlush,
    /// The trace buffer was flushed.
    TraceFlush,
    /// Waves were asked to save their context.
    SaveContext,
    /// The hardware dropped tokens. A [`Problem`](crate::Problem) says the same.
    PacketLoss,
    /// Waves are held so that the trace can catch up.
    TraceStallBegin,
    /// Waves run again.
    TraceStallEnd,
    /// Waves are held to limit the rise of current.
    PowerStallBegin,
    /// Waves run again.
    PowerStallEnd,
    /// Dirty cache lines were written back.
    CacheRinse,
    /// The streaming performance monitor took a sample.
    MonitorSample,
}

impl Dispatch {
    /// LDS per workgroup, static and dynamic together, on a GPU of `architecture`.
    pub fn lds_bytes(&self, architecture: &Architecture) -> u32 {
        self.lds_blocks * architecture.lds.block_bytes
    }

    /// Its yes-or-no fields, as the mask that AMD's tools give.
    pub fn flags(&self) -> u8 {
        let flags = [self.invalidates_scalar_cache, self.invalidates_vector_cache, self.restores_context, self.scratch];
        (0..).zip(flags).map(|(bit, is_set)| u8::from(is_set) << bit).sum()
    }
}

impl Event {
    pub(crate) fn packet_loss(time: Cycles, offset: u64) -> Event {
        Event { time, offset, queue: None, bottom_of_pipe: false, kind: EventKind::PacketLoss }
    }
    /// Whether it is per queue in bit 0, and `bottom_of_pipe` in bit 1, as AMD's tools give them.
    pub fn flags(&self) -> u8 {
        let is_per_queue = self.queue.is_some() && !matches!(self.kind, EventKind::Load(_) | EventKind::Unload(_));
        u8::from(is_per_queue) | u8::from(self.bottom_of_pipe) << 1
    }
}

impl EventKind {
    /// The ID of a code object that is loaded or unloaded, else 0.
    pub fn payload(&self) -> u64 {
        match self {
            EventKind::Load(Load { id, .. }) | EventKind::Unload(id) => id.0,
            _ => 0,
        }
    }
    /// The number that AMD's tools give it. A dispatch has none: it is a record of its own there.
    pub fn number(&self) -> Option<u32> {
        Some(match self {
            EventKind::Dispatch(_) => return None,
            EventKind::PartialFlush => 1,
            EventKind::BottomOfPipe => 2,
            EventKind::SaveContext => 3,
            EventKind::CacheFlush => 5,
            EventKind::PacketLoss => 6,
            EventKind::Load(_) => 7,
            EventKind::Unload(_) => 8,
            EventKind::TraceStallBegin => 9,
            EventKind::TraceStallEnd => 10,
            EventKind::TraceFlush => 11,
            EventKind::PowerStallBegin => 12,
            EventKind::PowerStallEnd => 13,
            EventKind::CacheRinse => 16,
            EventKind::MonitorSample => 17,
        })
    }
}

/// Something that happened to the engine as a whole, or to one queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// When.
    pub time: Cycles,
    /// The byte at which its token starts.
    pub offset: u64,
    /// The queue, where the event has one.
    pub queue: Option<Queue>,
    /// Reported at the bottom of the pipe rather than at the top.
    pub bottom_of_pipe: bool,
    /// What.
    pub kind: EventKind,
}
