//! Writes a capture in the formats of other tools.
//!
//! | Function | Writes |
//! |---|---|
//! | [`timeline`] | Perfetto's protobuf or Chrome's JSON |
//! | [`flame_graph`] | Folded stacks or an interactive SVG |
//! | [`html_page`] | One page that opens offline; [`LivePage`] is the same for a server |
//! | [`viewer_folders`] | The JSON that ROCprof Compute Viewer opens |
//! | [`parquet_tables`] | Tables for DuckDB, Polars or Spark |
//! | [`tables::read`] | The same tables in memory, for Arrow |
//!
//! Each streams the capture, gives the same bytes with any number of threads, and puts its output in place only once
//! that is complete. A program that ends on a signal calls [`abandon_output`] first.
//!
//! ```
//! use marker_resolver::{Capture, Options};
//! use trace_export::{FlameFormat, flame_graph};
//! # use marker_format::cpu::{Builder, MarkerKind, Record::*};
//! # let folder = tempfile::tempdir()?;
//! # let mut builder = Builder::default();
//! # let solve = builder.marker(MarkerKind::Function, "solve", "solver.c:20");
//! # let step = builder.marker(MarkerKind::Function, "step", "solver.c:12");
//! # builder.thread(1, 1, "main", [(0, Enter(solve)), (100, Enter(step)), (900, Exit), (1000, Exit)]);
//! # std::fs::write(folder.path().join("cpu.sqtt"), builder.finish())?;
//!
//! let capture = Capture::open(&Options::new(folder.path()))?;
//! let path = folder.path().join("stacks.folded");
//! flame_graph(&capture, &path, FlameFormat::Folded, false)?;
//! assert_eq!(std::fs::read_to_string(path)?, "solve 200\nsolve;step 800\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod tables;

mod error;
mod flame;
mod html;
mod ordered;
mod output;
mod parquet;
mod pass;
mod rcv;
mod survey;
mod tasks;
mod text;
mod timeline;
mod varint;

pub use error::{Error, Result};
pub use flame::{FlameFormat, flame_graph};
pub use html::{LivePage, PageExport, Resource, html_page};
pub use output::abandon_output;
pub use parquet::parquet_tables;
pub use rcv::{ViewerExport, viewer_folders};
pub use timeline::{Excerpt, TimeUnit, Timeline, TimelineFormat, timeline};
