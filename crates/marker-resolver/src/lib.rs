//! Opens a capture and turns its markers and PCs into named spans.
//!
//! A [`Capture`] is a rocprofv3 folder, loose traces with their code objects, or what `sqtt record` wrote on the CPU.
//! [`Capture::run`] streams each trace through a [`Visitor`] on a worker thread and hands the results back in file
//! order. The visitor says what it [`Needs`], and the rest is skipped. GPU markers, CPU markers and frames derived from
//! PCs all arrive as one kind of [`Span`], and every run ends with a [`Verdict`] on how far its result can be trusted.
//!
//! ```
//! use std::ops::ControlFlow;
//! use marker_resolver::{Actor, Capture, Context, Ending, Grade, Needs, Options, Span, Visitor};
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

mod capture;
mod clock;
mod cpu;
mod diagnosis;
mod discover;
mod emitter;
mod error;
mod file_name;
mod gpu;
mod library;
pub mod limits;
mod mapped;
mod markers;
mod object;
mod options;
mod ordered;
mod placement;
mod problem;
mod run;
mod scope;
mod span;
mod stack;
mod verdict;
mod visitor;

pub use capture::{Capture, Dispatch, Trace, Unit};
pub use clock::Clock;
pub use error::Error;
pub use mapped::Mapped;
pub use markers::Markers;
pub use object::{Object, ObjectId, Place};
pub use options::{CodeFile, Frames, Options};
pub use problem::{Problem, ProblemKind};
pub use scope::{PathId, PathNode, Scope, ScopeId, ScopeKind};
pub use span::{Actor, Entry, Loss, LossCause, Origin, Point, Span, SpanStates, Split, Track};
pub use verdict::{Grade, Verdict};
pub use visitor::{Context, Ending, Needs, Sites, Visitor};
