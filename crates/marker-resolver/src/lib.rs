//! Turns a capture's markers and PCs into named spans.
//!
//! The `capture` crate opens a [`Capture`]; those of its types that visitors meet are exported here too.
//! [`Run::run`] streams each trace through a [`Visitor`] on a worker thread and hands the results back in file
//! order. The visitor says what it [`Needs`], and the rest is skipped. GPU markers, CPU markers and frames derived from
//! PCs all arrive as one kind of [`Span`], and every run ends with a [`Verdict`] on how far its result can be trusted.
//!
//! ```
//! use std::ops::ControlFlow;
//! use marker_resolver::{Actor, Capture, Context, Ending, Grade, Needs, Options, Run, Span, Visitor};
//! # use marker_format::cpu::{Builder, MarkerKind, Record};
//! # let folder = tempfile::tempdir()?;
//! # let mut builder = Builder::default();
//! # let step = builder.marker(MarkerKind::Function, "_Z4stepv", "solver.cpp:12");
//! # builder.thread(1, 1, "main", [(10, Record::Enter(step)), (35, Record::Exit)]);
//! # std::fs::write(folder.path().join("cpu.sqtt"), builder.finish())?;
//!
//! #[derive(Default)]
//! struct List(Vec<String>);
//!
//! impl Visitor for List {
//!     type Output = Vec<String>;
//!
//!     fn needs(&self) -> Needs {
//!         Needs { spans: true, ..Needs::default() }
//!     }
//!
//!     fn span(&mut self, _: &Actor, span: &Span, cx: &Context) {
//!         self.0.push(format!("{} took {}", cx.scope(span.scope).name, span.duration()));
//!     }
//!
//!     fn finish(self, _: &Ending, _: &Context) -> Vec<String> {
//!         self.0
//!     }
//! }
//!
//! let capture = Capture::open(&Options::new(folder.path()))?;
//! let mut lines = Vec::new();
//! let verdict = capture.run(|_| List::default(), |_, more| {
//!     lines.extend(more);
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!(lines, ["step() took 25"]);
//! assert_eq!(verdict.verdict, Grade::Ok);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod code;
mod cpu;
mod diagnosis;
mod emitter;
mod gpu;
mod layout;
pub mod loops;
mod once_map;
mod run;
mod scope;
mod span;
mod stack;
pub mod time;
mod visitor;

pub use capture::{
    Buffer, Bytes, Cancel, Capture, Clock, CodeFile, Dispatch, Error, Extent, FrameNames, Frames, Grade, Loops,
    Markers, NamedScope, Object, ObjectId, Options, Outline, Place, Problem, ProblemKind, Source, SourceFile,
    SourcePaths, Sources, Trace, Unit, Verdict, capture_name, limits, read_file, symbol_name,
};
pub use code::{Build, FunctionCode};
pub use code_object::Location;
pub use run::Run;
pub use scope::{Anchor, PathId, PathNode, Scope, ScopeId, ScopeKind};
pub use span::{Actor, Call, Entry, Loss, LossCause, Origin, Point, Span, SpanStates, Track};
pub use visitor::{Context, Ending, Needs, Sites, Visitor};
