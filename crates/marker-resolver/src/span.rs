//! What a visitor is told: who ran, and in which scope from when to when.
//!
//! All times are in the capture's [`Unit`](crate::Unit), counted from the start of their trace.

use std::fmt;

use capture::ObjectId;
use marker_format::Marker;
use schemars::JsonSchema;
use serde::Serialize;
use trace_decoder::Slot;

use crate::scope::{PathId, ScopeId};
use crate::time::StateCycles;

/// Where an [`Actor`] runs. The actors of one track follow each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Track {
    /// A wave slot of the trace's shader engine.
    Slot(Slot),
    /// A CPU thread, whose name is [`Trace::thread_name`](crate::Trace).
    Thread {
        /// The system's process ID.
        process: u32,
        /// The system's thread ID.
        thread: u32,
    },
}

impl fmt::Display for Track {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Track::Slot(slot) => slot.fmt(f),
            Track::Thread { thread, .. } => write!(f, "thread {thread}"),
        }
    }
}

/// One wave or thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Actor {
    /// Where it runs.
    pub track: Track,
    /// Unique within its trace. That of a traced wave is its [`Wave::number`](trace_decoder::Wave::number).
    pub number: u64,
    /// A wave's kernel.
    pub kernel: Option<ScopeId>,
    /// When it began, or first showed in the trace.
    pub begin: u64,
}

/// How a span is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The life of a wave, named after its kernel.
    Wave,
    /// An enter and an exit marker.
    Marker,
    /// A call and a return among the PCs.
    Call,
    /// PCs that DWARF gives to an inlined function.
    Inline,
    /// PCs of one source line.
    Line,
    /// Time that the trace does not account for.
    Gap,
    /// PCs of a loop, from an entry to the exit.
    Loop,
    /// One trip of a loop. Its span has the loop's scope and path and is `recursive`, so sums need not know of it.
    Trip,
    /// PCs of a loop between two barriers.
    Phase,
    /// PCs of a scope that the user named by lines, addresses or labels.
    User,
}

impl Origin {
    /// Every origin, in the order of their numbers.
    pub const ALL: [Origin; 10] = [
        Self::Wave,
        Self::Marker,
        Self::Call,
        Self::Inline,
        Self::Line,
        Self::Gap,
        Self::Loop,
        Self::Trip,
        Self::Phase,
        Self::User,
    ];

    /// One word, the same as in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wave => "wave",
            Self::Marker => "marker",
            Self::Call => "call",
            Self::Inline => "inline",
            Self::Line => "line",
            Self::Gap => "gap",
            Self::Loop => "loop",
            Self::Trip => "trip",
            Self::Phase => "phase",
            Self::User => "user",
        }
    }
}

/// The split of a span's cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpanStates {
    /// Of its whole duration.
    pub total: StateCycles,
    /// Of the part outside its children.
    pub own: StateCycles,
}

/// The opening of a [`Span`], whose fields these are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Entry {
    pub scope: ScopeId,
    pub origin: Origin,
    pub begin: u64,
    pub depth: u32,
    pub resumed: bool,
    pub trip: u32,
}

/// A stretch of an actor's time in one kernel, function, loop or scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span<'a> {
    /// What ran.
    pub scope: ScopeId,
    /// How that is known.
    pub origin: Origin,
    /// When it opened.
    pub begin: u64,
    /// When it closed.
    pub end: u64,
    /// The time outside its children. Over all spans of a wave, this adds up to the wave's lifetime.
    pub own: u64,
    /// How many spans enclose it.
    pub depth: u32,
    /// Its call path, under [`Needs::paths`](crate::Needs).
    pub path: PathId,
    /// Its end was not seen, so `end` is where its wave, its thread or the sound part of the trace ended.
    pub cut_off: bool,
    /// An enclosing span has the same scope, and its duration includes this one's.
    pub recursive: bool,
    /// It continues a call, after other code or after `fork`, and so is no call itself.
    pub resumed: bool,
    /// The time of the same call's earlier spans.
    pub earlier: u64,
    /// The number of a trip, from 1 at each entry to its loop; 0 for any other span.
    pub trip: u32,
    /// Interleaved instructions were drawn together within a basic block. Durations are exact, positions are not.
    pub gathered: bool,
    /// A whole wave with neither instructions nor markers in the trace.
    pub bare: bool,
    /// For waves whose instructions are traced.
    pub states: Option<&'a SpanStates>,
}

impl Span<'_> {
    /// Its time, children included.
    #[inline]
    pub fn duration(&self) -> u64 {
        self.end - self.begin
    }
}

/// What a sum needs of a whole [`Span`] from an enter to an exit marker, whose fields these are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Call {
    pub scope: ScopeId,
    pub duration: u64,
    pub own: u64,
    pub recursive: bool,
}

/// A marker for an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point<'a> {
    /// Which.
    pub scope: ScopeId,
    /// When.
    pub time: u64,
    /// The call path of the span around it, under [`Needs::paths`](crate::Needs).
    pub path: PathId,
    /// The words that came with it, always complete.
    pub payload: &'a [u32],
    /// Its row in a funcmap.
    pub marker: Option<&'a Marker>,
    /// The code object of its wave.
    pub object: Option<ObjectId>,
}

/// A stretch in which a trace saw nothing, of any wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loss {
    /// The last moment known.
    pub begin: u64,
    /// The next moment known. After garbage it equals `begin`, since the clock was lost too.
    pub end: u64,
    /// Why.
    pub cause: LossCause,
}

/// The reason for a [`Loss`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossCause {
    /// The hardware dropped tokens.
    PacketLoss,
    /// The file holds bytes that are no tokens.
    Garbage,
    /// The trace ends while waves are running.
    CutShort,
}

impl fmt::Display for LossCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PacketLoss => "packet loss",
            Self::Garbage => "damaged data",
            Self::CutShort => "trace cut short",
        })
    }
}
