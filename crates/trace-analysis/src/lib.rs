//! Answers from a capture, as data. Nothing here prints.
//!
//! Each analysis is a function of a [`Capture`](marker_resolver::Capture), and its result carries the verdict of the
//! same pass: [`check`] gives that alone, [`report`] the time of each function and scope, and [`stats`] the cost of
//! each instruction. Their visitors, [`ReportVisitor`] and [`CostVisitor`], can share one pass with others.
//!
//! From the instructions of GPU traces, [`annotate`] lists source with costs, [`explain`] finds loops and the causes of
//! waits, and [`diff`] compares two captures. [`addresses`] sums up address traces.
//!
//! ```
//! use marker_resolver::{Capture, Options};
//! # use marker_format::cpu::{Builder, MarkerKind, Record::*};
//! # let folder = tempfile::tempdir()?;
//! # let mut builder = Builder::default();
//! # let solve = builder.marker(MarkerKind::Function, "solve", "solver.c:20");
//! # let step = builder.marker(MarkerKind::Function, "step", "solver.c:12");
//! # builder.thread(1, 1, "main", [(0, Enter(solve)), (100, Enter(step)), (900, Exit), (1000, Exit)]);
//! # std::fs::write(folder.path().join("cpu.sqtt"), builder.finish())?;
//!
//! let report = trace_analysis::report(&Capture::open(&Options::new(folder.path()))?)?;
//! let hottest = &report.functions[0];
//! assert_eq!((&*hottest.name, hottest.calls, hottest.own), ("step", 1, 800));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod addresses;
pub mod annotate;
pub mod diff;
pub mod explain;
pub mod json;
pub mod pipeline;
pub mod trip;
pub mod wording;

mod check;
mod costs;
mod description;
mod execution;
mod histogram;
mod isa;
mod profile;
mod report;
mod short_names;
mod stats;
mod text;

pub use check::check;
pub use code_object::file_name;
pub use costs::{Cost, CostVisitor, Costs};
pub use description::Description;
pub use execution::{CodeCache, Execution, ExecutionVisitor};
pub use histogram::Histogram;
pub use isa::Class;
pub use profile::{Profile, ReportVisitor};
pub use report::{FunctionRow, OtherWaves, PointRow, Report, Values, report};
pub use short_names::{ShortNames, shorten};
pub use stats::{Stats, StatsRow, stats};
pub use text::printable;
