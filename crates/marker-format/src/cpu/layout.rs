//! The file's header and its blocks. Version 1 is frozen, but for bytes that were spare: zeros there must keep their
//! meaning. Any other change needs a new version and a reader for both.
//!
//! Numbers are little-endian. Writers claim space by adding to the header's end offset, which they share through a
//! mapping, so blocks of different threads interleave, and a writer that was killed leaves zeros.
//!
//! | Offset | File header | Block head |
//! |---|---|---|
//! | 0 | `SQTTCPU\0` | `SQBK`, kind |
//! | 8 | version, clock | length with head, checksum of the first 56 bytes |
//! | 16 | end offset (64 bits) | ticks (64 bits) |
//! | 24 | last marker ID, last serial number | monotonic nanoseconds (64 bits) |
//! | 32 | `errno` of a failed write | six fields, by [`Body`] |
//! | 36 | four counts, by [`header`] | |
//! | 56 | | [`seal`] of the payload |

use crate::MarkerKind;

/// The version that this crate writes.
pub const VERSION: u32 = 1;
/// The size of the file header and of a block head, and the alignment of every block.
pub const HEAD_BYTES: usize = 64;
/// No block is longer, which bounds what a damaged length can make a reader allocate.
pub const MAX_BLOCK_BYTES: usize = 4 << 20;
/// An events block's payload starts with the thread's name, padded with zeros.
pub const THREAD_NAME_BYTES: usize = 16;
/// Where a block's [`seal`] lies in its head.
pub const SEAL_OFFSET: usize = 56;

/// Where the file header's fields lie.
pub mod header {
    /// The format version.
    pub const VERSION: usize = 8;
    /// Tells writers what to count ticks with. Readers need only the blocks' clock readings.
    pub const CLOCK: usize = 12;
    /// The offset of the next block.
    pub const END: usize = 16;
    /// The last marker ID given out; the first is 1.
    pub const LAST_MARKER: usize = 24;
    /// The last serial number given to a process or thread, whose system IDs may be reused.
    pub const LAST_SERIAL: usize = 28;
    /// The `errno` that stopped a writer, or 0.
    pub const ERRNO: usize = 32;
    /// How many programs were started, the first one included.
    pub const PROGRAMS_STARTED: usize = 36;
    /// How many programs loaded the recorder and opened the capture.
    pub const PROGRAMS_JOINED: usize = 40;
    /// How many functions returned after the recorder had closed them as abandoned.
    pub const EARLY_ENDS: usize = 44;
    /// How often functions were found to be abandoned only at a later marker.
    pub const LATE_ENDS: usize = 48;
}

const FILE_MAGIC: &[u8; 8] = b"SQTTCPU\0";
const BLOCK_MAGIC: u32 = u32::from_le_bytes(*b"SQBK");

/// Whether a file that starts with these bytes is a CPU capture.
pub fn is_capture(start: &[u8]) -> bool {
    start.starts_with(FILE_MAGIC)
}

/// The header of a capture without blocks.
pub fn file_header(clock: u32) -> [u8; HEAD_BYTES] {
    let mut bytes = [0; HEAD_BYTES];
    bytes[..8].copy_from_slice(FILE_MAGIC);
    bytes[header::VERSION..][..4].copy_from_slice(&VERSION.to_le_bytes());
    bytes[header::CLOCK..][..4].copy_from_slice(&clock.to_le_bytes());
    bytes[header::END..][..8].copy_from_slice(&(HEAD_BYTES as u64).to_le_bytes());
    bytes
}

/// Kinds of marker, in the order of the numbers that are stored for them.
const MARKER_KINDS: [MarkerKind; 3] = [MarkerKind::Function, MarkerKind::Scope, MarkerKind::Point];

/// The number that is stored for `kind`.
fn kind_number(kind: MarkerKind) -> u32 {
    MARKER_KINDS.iter().take_while(|&&listed| listed != kind).count() as u32
}

/// Both clocks at one instant. The earliest and latest readings give the length of a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The clock that times events.
    pub ticks: u64,
    /// The system's monotonic clock.
    pub nanos: u64,
}

/// Whose events a block holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    /// The thread's serial number.
    pub thread: u32,
    /// The process's serial number.
    pub process: u32,
    /// The system's process ID.
    pub pid: u32,
    /// The system's thread ID.
    pub tid: u32,
}

/// How the end of a process is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessEnd {
    /// The process said so, on its way into `exit`, `_exit` or `exec`.
    Own = 0,
    /// `sqtt record` saw that it was gone.
    Observed = 1,
    /// Its `exec` failed, so it has not ended after all.
    Withdrawn = 2,
}

/// A block's kind and fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    /// Recording began.
    Start,
    /// Names a marker. The payload is the name, then the source location.
    Marker {
        /// What events call it.
        id: u32,
        /// What it stands for.
        kind: MarkerKind,
        /// The length of the name.
        name_bytes: u32,
        /// The length of `file:line`, or 0.
        source_bytes: u32,
        /// Some calls of this function may pass no marker. Writers that do not know of this field leave it 0.
        partial: bool,
    },
    /// A stretch of one thread. The payload is the thread's name, then words, timed from the head's ticks.
    Events {
        /// The thread.
        owner: Owner,
        /// How many blocks the thread wrote before this one.
        sequence: u32,
        /// How many scopes are open at the start.
        depth: u32,
    },
    /// A process ended.
    ProcessEnd {
        /// The process's serial number.
        process: u32,
        /// How that is known.
        end: ProcessEnd,
    },
    /// The recorded program ended.
    Finish {
        /// The signal that ended it, or 0.
        signal: u32,
        /// How many processes that it started were still running.
        left_running: u32,
    },
}

/// The start of every block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    /// The block's length, this head included: a multiple of [`HEAD_BYTES`].
    pub bytes: u32,
    /// When it was written.
    pub at: Reading,
    /// What it is.
    pub body: Body,
    /// The payload's [`seal`], or 0 while a thread may still write to it.
    pub seal: u64,
}

impl Head {
    /// The head of a marker's block, whose payload is `name`, `source` and zeros.
    pub fn marker(at: Reading, id: u32, kind: MarkerKind, partial: bool, name: &[u8], source: &[u8]) -> Self {
        let text = name.iter().chain(source).enumerate();
        let sum = text.fold(0u32, |sum, (index, &byte)| sum.wrapping_add(u32::from(byte) << (index % 4 * 8)));
        let text_bytes = name.len() + source.len();
        Self {
            bytes: (HEAD_BYTES + text_bytes.next_multiple_of(HEAD_BYTES)) as u32,
            at,
            body: Body::Marker { id, kind, name_bytes: name.len() as u32, source_bytes: source.len() as u32, partial },
            seal: u64::from(sum) << 32 | text_bytes.div_ceil(4) as u64,
        }
    }

    /// A block that is all head.
    pub fn bare(at: Reading, body: Body) -> Self {
        Self { bytes: HEAD_BYTES as u32, at, body, seal: 0 }
    }

    /// The head as it is stored.
    pub fn encode(&self) -> [u8; HEAD_BYTES] {
        let (kind, fields) = match self.body {
            Body::Start => (1, [0; 6]),
            Body::Marker { id, kind, name_bytes, source_bytes, partial } => {
                (2, [id, kind_number(kind), name_bytes, source_bytes, partial.into(), 0])
            }
            Body::Events { owner, sequence, depth } => {
                (3, [owner.thread, owner.process, owner.pid, owner.tid, sequence, depth])
            }
            Body::ProcessEnd { process, end } => (4, [process, end as u32, 0, 0, 0, 0]),
            Body::Finish { signal, left_running } => (5, [signal, left_running, 0, 0, 0, 0]),
        };
        let mut bytes = [0; HEAD_BYTES];
        for (offset, value) in
            [(0, BLOCK_MAGIC), (4, kind), (8, self.bytes)].into_iter().chain((32..).step_by(4).zip(fields))
        {
            bytes[offset..][..4].copy_from_slice(&value.to_le_bytes());
        }
        for (offset, value) in [(16, self.at.ticks), (24, self.at.nanos), (SEAL_OFFSET, self.seal)] {
            bytes[offset..][..8].copy_from_slice(&value.to_le_bytes());
        }
        let checksum = head_checksum(&bytes);
        bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// Reads a head, unless the bytes are damaged or are no head.
    pub fn decode(bytes: &[u8; HEAD_BYTES]) -> Option<Self> {
        let length = u32_at(bytes, 8);
        let sound = u32_at(bytes, 0) == BLOCK_MAGIC
            && u32_at(bytes, 12) == head_checksum(bytes)
            && (HEAD_BYTES..=MAX_BLOCK_BYTES).contains(&(length as usize))
            && (length as usize).is_multiple_of(HEAD_BYTES);
        if !sound {
            return None;
        }
        let [a, b, c, d, e, f] = core::array::from_fn(|index| u32_at(bytes, 32 + 4 * index));
        let body = match u32_at(bytes, 4) {
            1 => Body::Start,
            2 => Body::Marker {
                id: a,
                kind: *MARKER_KINDS.get(b as usize)?,
                name_bytes: c,
                source_bytes: d,
                partial: e == 1,
            },
            3 => Body::Events { owner: Owner { thread: a, process: b, pid: c, tid: d }, sequence: e, depth: f },
            4 => {
                let ends = [ProcessEnd::Own, ProcessEnd::Observed, ProcessEnd::Withdrawn];
                Body::ProcessEnd { process: a, end: *ends.get(b as usize)? }
            }
            5 => Body::Finish { signal: a, left_running: b },
            _ => return None,
        };
        let at = Reading { ticks: u64_at(bytes, 16), nanos: u64_at(bytes, 24) };
        Some(Self { bytes: length, at, body, seal: u64_at(bytes, SEAL_OFFSET) })
    }
}

/// Vouches for a finished payload: its length in words, with their wrapping sum above.
pub fn seal(payload: &[u8]) -> u64 {
    let words = payload.as_chunks().0;
    let sum = words.iter().fold(0u32, |sum, word| sum.wrapping_add(u32::from_le_bytes(*word)));
    u64::from(sum) << 32 | words.len() as u64
}

/// Whether the start of `payload` is what `expected` vouches for.
pub(super) fn is_intact(payload: &[u8], expected: u64) -> bool {
    payload.get(..expected as u32 as usize * 4).is_some_and(|sealed| seal(sealed) == expected)
}

/// FNV-1a by words, over all but the checksum itself and the seal, which is stored later.
fn head_checksum(bytes: &[u8; HEAD_BYTES]) -> u32 {
    let offsets = (0..SEAL_OFFSET).step_by(4).filter(|&offset| offset != 12);
    offsets.fold(0x811c_9dc5, |hash, offset| (hash ^ u32_at(bytes, offset)).wrapping_mul(0x0100_0193))
}

pub(super) fn u32_at(bytes: &[u8; HEAD_BYTES], offset: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[offset / 4])
}

pub(super) fn u64_at(bytes: &[u8; HEAD_BYTES], offset: usize) -> u64 {
    u64::from_le_bytes(bytes.as_chunks().0[offset / 8])
}
