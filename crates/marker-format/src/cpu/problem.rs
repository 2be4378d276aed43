//! Why a capture cannot be read, or is not whole.

use core::fmt;

use super::layout::VERSION;

/// Why nothing can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The file does not start with a whole header.
    NotACapture,
    /// A later release wrote it, in this version of the format.
    Version(u32),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotACapture => f.write_str("not a CPU capture: its header is missing or cut short"),
            Self::Version(version) => {
                write!(f, "the capture has format version {version}, but this sqtt reads only version {VERSION}")
            }
        }
    }
}

impl core::error::Error for Error {}

/// Something that is missing from a capture. The rest is still sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The recording has no end: it is still running, or its recorder was killed.
    Unfinished,
    /// The program was ended by this signal.
    Killed(u32),
    /// This many processes were still running when `sqtt record` was told to stop waiting for them.
    LeftRunning(u32),
    /// This many programs were started, but did not join the capture.
    Unrecorded(u32),
    /// This many calls were closed before they returned, because the program switches stacks.
    EndedEarly(u32),
    /// This many times, calls that had been abandoned were closed only at a later marker.
    EndedLate(u32),
    /// The thread with this ID had scopes open, and nothing says when its process ended.
    EndUnknown(u32),
    /// Recording stopped early with this `errno`.
    WriteFailed(u32),
    /// The file is shorter than its header says.
    Truncated,
    /// The bytes at this offset are not what was written, and were left out.
    Damaged(u64),
    /// Blocks of the thread with this ID are gone.
    EventsMissing(u32),
    /// Events use this marker ID, whose name is gone.
    UnknownMarker(u32),
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const EFBIG: u32 = 27;
        const ENOSPC: u32 = 28;
        match *self {
            Self::Unfinished => f.write_str("the recording has no end: it is still running, or was killed"),
            Self::Killed(signal) => write!(f, "the program was ended by signal {signal}"),
            Self::LeftRunning(1) => f.write_str("a process was still running when the recording ended"),
            Self::LeftRunning(count) => write!(f, "{count} processes were still running when the recording ended"),
            Self::Unrecorded(1) => f.write_str("a program ran without the recorder, so any markers in it are missing"),
            Self::Unrecorded(count) => {
                write!(f, "{count} programs ran without the recorder, so any markers in them are missing")
            }
            Self::EndedEarly(count) => {
                write!(f, "the program switches stacks, so {count} of its calls are timed only up to a switch")
            }
            Self::EndedLate(count) => {
                write!(
                    f,
                    "code without markers caught {count} of the exceptions or long jumps, so the calls that those left end late"
                )
            }
            Self::EndUnknown(tid) => {
                write!(f, "the end of thread {tid} was not seen, so its open scopes end at its last marker")
            }
            Self::WriteFailed(ENOSPC) => f.write_str("recording stopped early because the disk was full"),
            Self::WriteFailed(EFBIG) => f.write_str("recording stopped early at the limit on file size"),
            #[cfg(unix)]
            Self::WriteFailed(errno) => {
                write!(f, "recording stopped early: {}", std::io::Error::from_raw_os_error(errno.cast_signed()))
            }
            #[cfg(not(unix))]
            Self::WriteFailed(errno) => write!(f, "recording stopped early with errno {errno}"),
            Self::Truncated => f.write_str("the end of the file is missing"),
            Self::Damaged(offset) => write!(f, "damaged data at byte {offset} was left out"),
            Self::EventsMissing(tid) => write!(f, "some events of thread {tid} are missing"),
            Self::UnknownMarker(id) => write!(f, "the name of marker {id} is missing"),
        }
    }
}

/// Adds `problem`, unless its kind is there already: one flaw can repeat a million times.
pub(super) fn note(problems: &mut alloc::vec::Vec<Problem>, problem: Problem) {
    if !problems.iter().any(|known| core::mem::discriminant(known) == core::mem::discriminant(&problem)) {
        problems.push(problem);
    }
}
