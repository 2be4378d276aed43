//! The page: one file that opens offline, or the same page served for a capture of any size.
//!
//! A pass over the capture gives a *view*: the tables, and an overview of the timeline within a [`budget`]. The exact
//! instructions and spans come in *tiles*, which are made later for one stretch of one trace. A server also makes
//! *close-ups*, for the zoom in between. All figures are computed here; the scripts in web/page only draw them.

mod activity;
mod answer;
mod budget;
mod close_up;
mod code;
mod columns;
mod data;
mod document;
mod examples;
mod file;
mod live;
mod operations;
mod row_sketch;
mod samples;
mod scopes;
mod sketch;
mod source;
mod span_log;
mod stretch;
mod tile;
mod tiling;
mod timeline;
mod trips;
mod varint;
mod view;

pub use file::{PageExport, html_page};
pub use live::{LivePage, Resource};
