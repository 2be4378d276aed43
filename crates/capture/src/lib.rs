//! Opens a capture: where its bytes come from, which code they ran, and how far they can be trusted.
//!
//! A [`Capture`] is a rocprofv3 folder, loose traces with their code objects, or what `sqtt record` wrote on the CPU.
//! Opening one reads little more than file names. [`Capture::read_traces`] then hands each [`Trace`] to a worker thread,
//! gives the results back in order, and ends with a [`Verdict`]. Most callers want named spans rather than records, and
//! go through `marker-resolver`, which is built on that call.
//!
//! ```
//! use capture::{Capture, Options, Unit};
//! # use marker_format::cpu::{Builder, MarkerKind, Record};
//! # let folder = tempfile::tempdir()?;
//! # let mut builder = Builder::default();
//! # let step = builder.marker(MarkerKind::Function, "step", "solver.c:12");
//! # builder.thread(1, 1, "main", [(10, Record::Enter(step)), (35, Record::Exit)]);
//! # std::fs::write(folder.path().join("cpu.sqtt"), builder.finish())?;
//!
//! let capture = Capture::open(&Options::new(folder.path()))?;
//! assert_eq!(capture.unit(), Unit::Nanoseconds);
//! assert_eq!(capture.traces()[0].thread_name.as_deref(), Some("main"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod capture;
mod clock;
pub mod diagnosis;
mod discover;
mod error;
mod file_name;
mod frame_names;
mod library;
pub mod limits;
mod mapped;
mod markers;
mod named_scope;
mod object;
mod options;
mod ordered;
mod placement;
mod problem;
mod reader;
mod recording;
mod run;
mod verdict;

pub use capture::{Capture, Dispatch, Trace, Unit};
pub use clock::{Clock, Samples};
pub use error::Error;
pub use mapped::Mapped;
pub use markers::{Markers, ambiguous_name};
pub use named_scope::{Extent, NamedScope};
pub use object::{Object, ObjectId, Place};
pub use options::{Cancel, CodeFile, Frames, Loops, Options};
pub use placement::{CodeMap, starts_kernel};
pub use problem::{Problem, ProblemKind};
pub use reader::{OpenTrace, Reader};
pub use recording::Recording;
pub use run::{Job, Outcome};
pub use verdict::{Findings, Grade, Verdict};
