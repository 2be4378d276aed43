//! Opens a capture: where its bytes come from, which code they ran, and how far they can be trusted.
//!
//! A [`Capture`] is a rocprofv3 folder, loose traces with their code objects, folders for AMD's viewer, or what
//! `sqtt record` wrote on the CPU. Its files may be on disk, in archives or in memory. Opening one reads little more than
//! file names, and unpacks what is compressed.
//!
//! [`Capture::read_traces`] then hands each [`Trace`] to a worker thread,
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
mod duplicates;
mod error;
mod evidence;
mod file_name;
mod foreign;
mod inference;
mod input;
mod judge;
mod library;
pub mod limits;
mod markers;
mod named_scope;
mod names;
mod object;
mod open;
mod options;
mod ordered;
mod outline;
mod placement;
mod preview;
mod problem;
mod reader;
mod recording;
mod residency;
mod run;
mod source;
mod verdict;
mod viewer;
mod window;

pub use capture::{Capture, Dispatch, Trace, Unit, capture_name};
pub use clock::{Clock, Samples};
pub use error::Error;
pub use file_bytes::Bytes;
pub use input::read_file;
pub use markers::{Markers, ambiguous_name};
pub use named_scope::{Extent, NamedScope};
pub use names::{FrameNames, function_name, symbol_name};
pub use object::{Object, ObjectId, Place};
pub use options::{Buffer, Cancel, CodeFile, Frames, Loops, Options};
pub use outline::Outline;
pub use placement::{CodeMap, LaunchedKernel, starts_kernel};
pub use problem::{Problem, ProblemKind};
pub use reader::{OpenTrace, Reader};
pub use recording::Recording;
pub use residency::{Residency, Residents, dispatch_length};
pub use run::{Job, Outcome};
pub use source::{Source, SourceFile, SourcePaths, Sources};
pub use verdict::{Findings, Grade, Verdict};
