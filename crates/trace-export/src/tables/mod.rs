//! A capture as tables, for Parquet files and Arrow streams alike. docs/exports.md explains each column.
//!
//! ```
//! use std::ops::ControlFlow;
//! use marker_resolver::{Capture, Options};
//! use trace_export::tables::{self, Table};
//! # use marker_format::cpu::{Builder, MarkerKind, Record::*};
//! # let folder = tempfile::tempdir()?;
//! # let mut builder = Builder::default();
//! # let step = builder.marker(MarkerKind::Function, "step", "solver.c:12");
//! # builder.thread(1, 1, "main", [(100, Enter(step)), (900, Exit)]);
//! # std::fs::write(folder.path().join("cpu.sqtt"), builder.finish())?;
//!
//! let capture = Capture::open(&Options::new(folder.path()))?;
//! tables::read(&capture, Table::Spans, &|batch| {
//!     assert_eq!((batch.rows, batch.columns.len()), (1, Table::Spans.columns().len()));
//!     ControlFlow::Continue(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod dispatches;
mod instructions;
mod rows;
mod schema;
mod sites;
mod stream;
mod visitor;

pub use batch::{Batch, Cell, Cells, Texts, Values};
pub(crate) use dispatches::dispatch_rows;
pub use schema::{Column, Kind, Table};
pub use stream::read;
pub(crate) use visitor::{Destination, Source};
