//! The CPU capture: one file that every thread and process of a recorded program appends to.
//!
//! A [`layout`] of self-describing blocks holds marker names and each thread's [`word`]s. [`Capture::open`] indexes
//! the blocks without reading their events; [`Capture::replay`] then streams one thread, so threads can be read in
//! parallel and memory does not grow with the capture. [`Builder`] writes synthetic captures.
//!
//! ```
//! use marker_format::cpu::{Builder, Capture, Closed, Event, MarkerKind, Record};
//!
//! let mut builder = Builder::default();
//! let solve = builder.marker(MarkerKind::Function, "solve", "solve.c:3");
//! builder.thread(7, 7, "main", [(100, Record::Enter(solve)), (350, Record::Exit)]);
//! let file = builder.finish();
//!
//! let capture = Capture::open(&file[..])?;
//! assert_eq!(capture.markers[0].name, "solve");
//! let mut events = Vec::new();
//! let problems = capture.replay(&file[..], &capture.threads[0], |time, event| events.push((time, event)));
//! assert_eq!(events, [(100, Event::Enter { marker: 0 }), (350, Event::Exit(Closed::Returned))]);
//! assert!(problems.is_empty());
//! # Ok::<(), marker_format::cpu::Error>(())
//! ```

mod builder;
mod index;
pub mod layout;
mod problem;
mod replay;
pub mod word;

pub use builder::Builder;
pub use index::{Capture, Marker, Source, Thread};
pub use layout::is_capture;
pub use problem::{Error, Problem};
pub use replay::{Closed, Event};
pub use word::Record;

pub use crate::MarkerKind;

/// What the capture is called in the folder that `sqtt record` writes.
pub const FILE_NAME: &str = "cpu.sqtt";

#[cfg(test)]
mod tests;
