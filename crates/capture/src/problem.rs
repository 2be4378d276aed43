//! One thing that is wrong with a capture: what, where, and what to do.

use std::fmt;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::Grade;

/// The kinds of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ProblemKind {
    /// A trace file cannot be read, or is no trace.
    Unreadable,
    /// Some bytes are no records.
    Garbage,
    /// The file grew while it was read, or its recording has no end.
    StillWritten,
    /// The trace or recording stops early.
    Truncated,
    /// The hardware dropped tokens.
    PacketLoss,
    /// Waves ran whose start is not in the trace.
    UnstartedWaves,
    /// The buffer is nearly all zeros and holds no wave.
    EmptyBuffer,
    /// No wave ran on the traced compute unit, and none wrote markers.
    NoTracedWaves,
    /// No marker ran in a CPU capture.
    NoMarkers,
    /// A program that the recorded one started could not be recorded.
    UnrecordedProgram,
    /// Waves ran code that the capture lacks.
    MissingCode,
    /// Waves ran something other than the code object says.
    WrongCode,
    /// The names of markers come from a code object that merely fits.
    GuessedCode,
    /// Some instructions have no PC, for no other known reason.
    Unstitched,
    /// The code holds an instruction that this version does not know.
    UnknownInstruction,
    /// One marker ID has several meanings.
    CollidingIds,
    /// A funcmap cannot be read in full.
    BadFuncmap,
    /// Markers do not pair up, or a payload is incomplete.
    UnbalancedMarkers,
    /// Markers came from a wave whose start is not in the trace, so their funcmap is not known.
    StrayMarkers,
    /// More names or call paths than are told apart.
    Overflow,
    /// A scope was still open when its wave ended. This is only a note.
    OpenScope,
    /// Waves that show only as a start and an end ran code that the capture lacks. This is only a note.
    UnnamedKernel,
    /// The code is for a GPU newer than the disassembler, and is read as that of a relative. This is only a note.
    NewerGpu,
    /// The name of a kernel comes from a code object that merely fits. This is only a note.
    GuessedKernel,
    /// A code object has lost its symbols, or its debug information is split off or damaged. This is only a note.
    StrippedCode,
    /// A code object was compiled without debug information. This is only a note.
    NoDebugInfo,
    /// A trace is there under several names, and counts once. This is only a note.
    Duplicate,
    /// An archive or a broken link was passed by. This is only a note.
    Skipped,
    /// A dispatch is read from AMD's JSON files, and not from its traces. This is only a note.
    ViewerFolder,
    /// The traces are rocprofv2's. This is only a note.
    Rocprofv2,
    /// Part of the buffer was never filled. This is only a note.
    Padding,
    /// A pair of scope comments has no instruction between them. This is only a note.
    EmptyScope,
}

impl ProblemKind {
    /// Its name in JSON and on the terminal.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::Garbage => "garbage",
            Self::StillWritten => "still-written",
            Self::Truncated => "truncated",
            Self::PacketLoss => "packet-loss",
            Self::UnstartedWaves => "unstarted-waves",
            Self::EmptyBuffer => "empty-buffer",
            Self::NoTracedWaves => "no-traced-waves",
            Self::NoMarkers => "no-markers",
            Self::UnrecordedProgram => "unrecorded-program",
            Self::MissingCode => "missing-code",
            Self::WrongCode => "wrong-code",
            Self::GuessedCode => "guessed-code",
            Self::Unstitched => "unstitched",
            Self::UnknownInstruction => "unknown-instruction",
            Self::CollidingIds => "colliding-ids",
            Self::BadFuncmap => "bad-funcmap",
            Self::UnbalancedMarkers => "unbalanced-markers",
            Self::StrayMarkers => "stray-markers",
            Self::Overflow => "overflow",
            Self::OpenScope => "open-scope",
            Self::UnnamedKernel => "unnamed-kernel",
            Self::NewerGpu => "newer-gpu",
            Self::GuessedKernel => "guessed-kernel",
            Self::StrippedCode => "stripped-code",
            Self::NoDebugInfo => "no-debug-info",
            Self::Duplicate => "duplicate",
            Self::Skipped => "skipped",
            Self::ViewerFolder => "viewer-folder",
            Self::Rocprofv2 => "rocprofv2",
            Self::Padding => "padding",
            Self::EmptyScope => "empty-scope",
        }
    }

    /// Whether it is a note that changes how a result must be read, so that every command should show it.
    pub fn is_caveat(self) -> bool {
        matches!(
            self,
            Self::GuessedKernel | Self::StrippedCode | Self::Duplicate | Self::ViewerFolder | Self::Rocprofv2
        )
    }

    /// Whether it matters how often it is met. How often one piece of code comes up says nothing.
    pub(crate) fn is_counted(self) -> bool {
        let is_about_code =
            matches!(self, Self::MissingCode | Self::WrongCode | Self::GuessedCode | Self::UnnamedKernel);
        !(is_about_code || matches!(self, Self::NewerGpu | Self::NoDebugInfo) || self.is_caveat())
    }

    /// The best verdict that a capture with such a problem can get.
    pub(crate) fn grade(self) -> Grade {
        match self {
            Self::Unreadable | Self::Garbage => Grade::Damaged,
            Self::OpenScope | Self::UnnamedKernel | Self::NewerGpu | Self::Padding | Self::EmptyScope => Grade::Ok,
            Self::NoDebugInfo | Self::Skipped => Grade::Ok,
            _ if self.is_caveat() => Grade::Ok,
            _ => Grade::Partial,
        }
    }
}

impl Serialize for ProblemKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Something that makes a result incomplete or unsure. Its place is that of its first occurrence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Problem {
    /// What sort of thing it is, such as `packet-loss`.
    #[schemars(with = "String")]
    pub kind: ProblemKind,
    /// The trace or code object.
    pub file: String,
    /// The byte of that file.
    pub offset: Option<u64>,
    /// The wave's slot.
    pub wave: Option<String>,
    /// The instruction.
    pub pc: Option<String>,
    /// What happened, and what that does to the result.
    pub message: String,
    /// What to do about it.
    pub advice: String,
    /// How often it was met.
    pub count: u64,
    /// Problems of one kind and subject are one problem.
    #[serde(skip)]
    pub(crate) subject: String,
}

impl Problem {
    /// A problem of `file` as a whole.
    pub fn new(kind: ProblemKind, file: &std::path::Path, message: impl Into<String>, advice: &str) -> Problem {
        let file = file.display().to_string();
        let (message, advice) = (message.into(), advice.to_owned());
        Problem { kind, subject: file.clone(), file, offset: None, wave: None, pc: None, message, advice, count: 1 }
    }

    /// Makes it the same problem in whichever trace it shows.
    pub fn about(self, subject: impl ToString) -> Problem {
        Problem { subject: subject.to_string(), ..self }
    }

    /// Names the slot of the wave that it showed in.
    pub fn in_wave(self, wave: impl ToString) -> Problem {
        Problem { wave: Some(wave.to_string()), ..self }
    }

    /// The file, with the byte, wave and PC as far as they are known.
    pub fn place(&self) -> String {
        let offset = self.offset.map(|offset| format!("byte {offset}"));
        let pc = self.pc.as_ref().map(|pc| format!("PC {pc}"));
        [Some(self.file.clone()), offset, self.wave.clone(), pc].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.message)?;
        if self.count > 1 {
            write!(f, " ({} times)", self.count)?;
        }
        Ok(())
    }
}
