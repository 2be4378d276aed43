//! The records and numbers of the C header. Padding is spelled out, so that no uninitialised byte reaches the caller.

use std::ffi::c_char;

use bytemuck::{Pod, Zeroable};

/// Open, because a callback may return any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(pub u32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const ERROR: Self = Self(1);
    pub const OUT_OF_RESOURCES: Self = Self(2);
    pub const INVALID_ARGUMENT: Self = Self(3);
    pub const INVALID_SHADER_DATA: Self = Self(4);
}

pub(crate) type Result<T = ()> = std::result::Result<T, Status>;

/// A struct that the trace callback receives in arrays.
pub(crate) trait Record {
    /// Its number in `rocprofiler_thread_trace_decoder_record_type_t`.
    const TYPE: u32;
}

/// The one record that is no struct: its value travels in place of the pointer.
pub(crate) const GFXIP_RECORD: u32 = 0;

macro_rules! records {
    ($($name:ty = $number:literal, $size:literal bytes;)*) => {$(
        impl Record for $name {
            const TYPE: u32 = $number;
        }
        const _: () = assert!(size_of::<$name>() == $size);
    )*};
}

records! {
    Occupancy = 1, 32 bytes;
    PerfEvent = 2, 24 bytes;
    Wave = 3, 64 bytes;
    Info = 4, 4 bytes;
    Event = 5, 40 bytes;
    ShaderData = 6, 24 bytes;
    Realtime = 7, 24 bytes;
    Frequency = 8, 8 bytes;
    OtherSimd = 9, 24 bytes;
    Dispatch = 10, 80 bytes;
    // Two revisions of AMD's interface each added one, with the same number.
    Marker = 11, 72 bytes;
    HiddenLatency = 11, 56 bytes;
}

const _: () = assert!(size_of::<Instruction>() == 32 && size_of::<WaveState>() == 8 && size_of::<Version>() == 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Info(pub u32);

impl Info {
    pub const DATA_LOST: Self = Self(1);
    pub const STITCH_INCOMPLETE: Self = Self(2);
    pub const WAVE_INCOMPLETE: Self = Self(3);
    /// These two share their number as the records do.
    pub const MARKER_INCOMPLETE: Self = Self(4);
    pub const ANALYSIS_MULTIPLE_BUFFERS: Self = Self(4);
}

#[repr(transparent)]
pub(crate) struct Frequency(pub u64);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct HandleId(pub u64);

#[repr(C)]
pub(crate) struct Version {
    pub size: u64,
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

#[derive(Clone, Copy, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Pc {
    pub address: u64,
    pub code_object_id: u64,
}

#[derive(Clone, Copy, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Occupancy {
    pub pc: Pc,
    pub time: u64,
    pub reserved: u8,
    pub cu: u8,
    pub simd: u8,
    pub wave_id: u8,
    /// From bit 0: start (1), engine (3), pipe (4), whether the workgroup is known (1), workgroup (7), cluster (5).
    pub bits: u32,
}

#[repr(C)]
pub(crate) struct PerfEvent {
    pub time: u64,
    pub events: [u16; 4],
    pub cu: u8,
    pub bank: u8,
    pub padding: [u8; 6],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct WaveState {
    pub state: i32,
    pub duration: i32,
}

#[derive(Clone, Copy, Default, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct Instruction {
    /// The category in the low 8 bits, the stall in the other 24.
    pub category_and_stall: u32,
    pub duration: i32,
    pub time: u64,
    pub pc: Pc,
}

#[repr(C)]
pub(crate) struct Wave {
    pub cu: u8,
    pub simd: u8,
    pub wave_id: u8,
    pub contexts: u8,
    pub dispatcher: u8,
    pub workgroup_id: u8,
    pub cluster_id: u8,
    pub reserved: u8,
    pub size: u64,
    pub begin_time: u64,
    pub end_time: u64,
    pub timeline_size: u64,
    pub instructions_size: u64,
    pub timeline: *mut WaveState,
    pub instructions: *mut Instruction,
}

#[repr(C)]
pub(crate) struct Realtime {
    pub shader_clock: u64,
    pub realtime_clock: u64,
    pub reserved: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct ShaderData {
    pub time: u64,
    pub value: u64,
    pub cu: u8,
    pub simd: u8,
    pub wave_id: u8,
    pub flags: u8,
    pub reserved: u32,
}

#[repr(C)]
pub(crate) struct OtherSimd {
    pub size: u64,
    pub time: u64,
    pub cycles: u16,
    pub wgp: u8,
    pub category: u8,
    pub padding: u32,
}

#[repr(C)]
pub(crate) struct Event {
    pub size: u64,
    pub time: u64,
    pub kind: u32,
    pub me_id: u8,
    pub pipe_id: u8,
    pub flags: u16,
    pub payload: u64,
    pub byte_offset: u64,
}

#[repr(C)]
pub(crate) struct Dispatch {
    pub size: u64,
    pub time: u64,
    pub me_id: u8,
    pub pipe_id: u8,
    pub user_sgprs: u16,
    pub flags: u32,
    pub vgprs: u32,
    pub sgprs: u32,
    pub lds_size: u32,
    pub thread_dim: [u32; 3],
    pub dispatch_pkt_addr: u64,
    pub byte_offset: u64,
    pub entry_point: Pc,
}

#[repr(C)]
pub(crate) struct MarkerMetadata {
    pub size: u64,
    pub code_object_id: u64,
    pub name: *const c_char,
    pub source_location: *const c_char,
    pub marker_id: u32,
    pub marker_kind: u32,
    pub payload_count: u32,
    pub wave_size: u8,
    pub reserved: [u8; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Marker {
    pub size: u64,
    pub shader_data: ShaderData,
    pub kernel_entry: Pc,
    pub metadata: *const MarkerMetadata,
    pub payload: *const u32,
    /// Bits 0 and 1 are those of the word.
    pub flags: u32,
    pub payload_count: u32,
}

impl Marker {
    pub const NEW_WAVE: u32 = 4;
    pub const INCOMPLETE: u32 = 8;
}

#[repr(C)]
pub(crate) struct HiddenLatency {
    pub size: u64,
    pub pc: Pc,
    pub idle: u64,
    pub stall: u64,
    pub issue: u64,
    pub simd: u8,
    pub reserved: [u8; 7],
}

/// The only flag of `set_analysis`.
pub(crate) const ANALYSIS_HIDDEN_LATENCY: u64 = 1;

#[repr(C)]
pub(crate) struct RecordRequest {
    pub size: u64,
    pub kind: u32,
    pub flags: u32,
}

#[repr(C)]
pub(crate) struct RecordFilter {
    pub size: u64,
    pub records: *const RecordRequest,
    pub record_count: u64,
}
