//! The consumer of one trace, and what it may look up.

use std::ops::BitOr;
use std::sync::Arc;

use capture::{Capture, Clock, CodeMap, Place, Trace};
use gpu_table::Architecture;
use trace_decoder::{
    ClockSample, CounterSample, Event, Header, Occupancy, OtherSimd, Pc, Program, ShaderData, SiteId, WaveSegment,
};

use crate::code::FunctionCode;
use crate::layout::Library;
use crate::scope::{PathNode, Paths, Scope, ScopeId, Scopes};
use crate::span::{Actor, Call, Entry, Loss, Point, Span};

/// What a visitor wants. Occupancy, events, losses and the clock cost little, and always come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// [`Visitor::enter`] and [`Visitor::span`].
    pub spans: bool,
    /// The call path of each span and point.
    pub paths: bool,
    /// A span for each source line, inside the derived frames.
    pub lines: bool,
    /// A span for each trip of the loops that are shown. See [`Origin::Trip`](crate::Origin).
    pub trips: bool,
    /// [`Visitor::point`].
    pub points: bool,
    /// [`Visitor::wave`].
    pub instructions: bool,
    /// [`Visitor::shader_data`].
    pub shader_data: bool,
    /// [`Visitor::counters`] and [`Visitor::other_simd`].
    pub hardware: bool,
}

impl BitOr for Needs {
    type Output = Needs;

    fn bitor(self, other: Needs) -> Needs {
        Needs {
            spans: self.spans | other.spans,
            paths: self.paths | other.paths,
            lines: self.lines | other.lines,
            trips: self.trips | other.trips,
            points: self.points | other.points,
            instructions: self.instructions | other.instructions,
            shader_data: self.shader_data | other.shader_data,
            hardware: self.hardware | other.hardware,
        }
    }
}

/// Receives one trace, on one worker thread at a time.
///
/// The spans and points of one actor arrive in order of time; different actors interleave. A pair of visitors is a
/// visitor, so several analyses can share one pass. Both halves then get whatever either of them needs. Without
/// [`Needs::spans`], any spans that still arrive are incomplete.
#[allow(unused_variables)]
pub trait Visitor: Send {
    /// What is left of the trace for the merge.
    type Output: Send;

    /// Whether it only sums spans and points. It may then get points out of order, and a marker's span as a
    /// [`call`](Self::call), which is faster.
    const ONLY_SUMS: bool = false;

    /// Asked once, before anything is delivered.
    fn needs(&self) -> Needs;

    /// A span opens.
    fn enter(&mut self, actor: &Actor, entry: &Entry, cx: &Context<'_>) {}

    /// The actor's innermost span closes.
    fn span(&mut self, actor: &Actor, span: &Span<'_>, cx: &Context<'_>) {}

    /// Under [`ONLY_SUMS`](Self::ONLY_SUMS), stands for the [`span`](Self::span) of a marker scope.
    fn call(&mut self, call: &Call) {}

    /// The actor passed a point.
    fn point(&mut self, actor: &Actor, point: &Point<'_>, cx: &Context<'_>) {}

    /// The next instructions of a traced wave.
    fn wave(&mut self, actor: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, cx: &Context<'_>) {}

    /// A wave of `kernel` entered or left a slot, on any compute unit.
    fn occupancy(&mut self, record: &Occupancy, kernel: ScopeId, cx: &Context<'_>) {}

    /// The trace is blind for a while.
    fn lost(&mut self, loss: &Loss) {}

    /// A dispatch, a load or a pipeline event.
    fn event(&mut self, event: &Event, cx: &Context<'_>) {}

    /// Words as waves wrote them; in order for each wave.
    fn shader_data(&mut self, words: &[ShaderData]) {}

    /// Performance counters.
    fn counters(&mut self, sample: &CounterSample) {}

    /// Memory instructions of the neighbouring SIMD.
    fn other_simd(&mut self, records: &[OtherSimd]) {}

    /// See [`Sink::seam`](trace_decoder::Sink::seam). Work that is spawned now stays on the core that holds its data.
    fn seam(&mut self) {}

    /// Asked about once a megabyte of a GPU trace. `false` skips the rest of it.
    fn wants_more(&self) -> bool {
        true
    }

    /// Whether it has met something whose result depends on the order of different waves. A trace that is being read
    /// [in lanes](crate::Run::run_in_lanes) is then read again, in one.
    fn depends_on_order(&self) -> bool {
        false
    }

    /// The trace has ended, and every span is closed.
    fn finish(self, ending: &Ending<'_>, cx: &Context<'_>) -> Self::Output;
}

macro_rules! tell_both {
    ($($method:ident($($argument:ident: $kind:ty),*);)*) => {$(
        #[inline(always)]
        fn $method(&mut self, $($argument: $kind),*) {
            self.0.$method($($argument),*);
            self.1.$method($($argument),*);
        }
    )*};
}

impl<A: Visitor, B: Visitor> Visitor for (A, B) {
    type Output = (A::Output, B::Output);

    const ONLY_SUMS: bool = A::ONLY_SUMS && B::ONLY_SUMS;

    fn needs(&self) -> Needs {
        self.0.needs() | self.1.needs()
    }

    tell_both! {
        enter(actor: &Actor, entry: &Entry, cx: &Context<'_>);
        span(actor: &Actor, span: &Span<'_>, cx: &Context<'_>);
        call(call: &Call);
        point(actor: &Actor, point: &Point<'_>, cx: &Context<'_>);
        wave(actor: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, cx: &Context<'_>);
        occupancy(record: &Occupancy, kernel: ScopeId, cx: &Context<'_>);
        lost(loss: &Loss);
        event(event: &Event, cx: &Context<'_>);
        shader_data(words: &[ShaderData]);
        counters(sample: &CounterSample);
        other_simd(records: &[OtherSimd]);
        seam();
    }

    fn wants_more(&self) -> bool {
        self.0.wants_more() && self.1.wants_more()
    }

    fn depends_on_order(&self) -> bool {
        self.0.depends_on_order() || self.1.depends_on_order()
    }

    fn finish(self, ending: &Ending<'_>, cx: &Context<'_>) -> Self::Output {
        (self.0.finish(ending, cx), self.1.finish(ending, cx))
    }
}

/// The trace being read, and the names met in it so far.
#[derive(Debug)]
pub struct Context<'a> {
    pub(crate) capture: &'a Capture,
    pub(crate) library: &'a Library<'a>,
    pub(crate) trace: &'a Trace,
    pub(crate) header: Option<Header>,
    pub(crate) architecture: Option<&'static Architecture>,
    pub(crate) scopes: Scopes,
    pub(crate) paths: Paths,
}

impl<'a> Context<'a> {
    /// The capture.
    pub fn capture(&self) -> &'a Capture {
        self.capture
    }

    /// The trace.
    pub fn trace(&self) -> &'a Trace {
        self.trace
    }

    /// The header of a GPU trace that could be read.
    pub fn header(&self) -> Option<Header> {
        self.header
    }

    /// The architecture of the GPU that recorded it, if its header or its code says.
    pub fn architecture(&self) -> Option<&'static Architecture> {
        self.architecture
    }

    /// The function that holds `place`. It is disassembled once for all threads of the run.
    pub fn function_at(&self, place: Place) -> Option<Arc<FunctionCode>> {
        self.library.function_at(place)
    }

    /// The scopes that the code alone puts around an instruction, outermost first: inlined calls, loops, phases and the
    /// user's scopes. Its function is not among them.
    pub fn scopes_at(&self, place: Place) -> Vec<Scope> {
        self.library.scopes_at(place).unwrap_or_default()
    }

    /// One scope.
    #[inline]
    pub fn scope(&self, id: ScopeId) -> &Scope {
        &self.scopes.list[id.index()]
    }

    /// The functions of which, says the compiler, some calls may pass no marker.
    pub fn partial_scopes(&self) -> &[ScopeId] {
        &self.scopes.partial
    }

    /// All scopes, by [`ScopeId::index`].
    #[inline]
    pub fn scopes(&self) -> &[Scope] {
        &self.scopes.list
    }

    /// All call paths, by [`PathId::index`](crate::PathId::index).
    #[inline]
    pub fn paths(&self) -> &[PathNode] {
        &self.paths.list
    }
}

/// Turns the decoder's sites and PCs into places in the capture's code.
///
/// Site numbers depend on what the worker read before, so their order must not reach any result.
#[derive(Clone, Copy, Debug)]
pub struct Sites<'a> {
    pub(crate) program: &'a Program,
    pub(crate) code: CodeMap<'a>,
}

impl<'a> Sites<'a> {
    /// The instructions that this worker has met.
    pub fn program(&self) -> &'a Program {
        self.program
    }

    /// Where a site is; `None` for [`SiteId::UNKNOWN`].
    pub fn place(&self, site: SiteId) -> Option<Place> {
        self.program.sites().get(site.index()).and_then(|site| self.locate(site.pc))
    }

    /// Where a PC is, if its code is in the capture.
    pub fn locate(&self, pc: Pc) -> Option<Place> {
        self.code.locate(pc)
    }
}

/// What is known of a trace at its end.
#[derive(Clone, Debug)]
pub struct Ending<'a> {
    /// The sites of all its rows.
    pub sites: Sites<'a>,
    /// The time of its last record.
    pub end: u64,
    /// Real time, where the trace has it.
    pub clock: Option<Clock>,
    /// Its readings of the reference clock, thinned out evenly to a few thousand.
    pub samples: &'a [ClockSample],
    /// The rate of the reference clock, if the profiler wrote it down or the GPU is known.
    pub reference_hertz: Option<u64>,
}
