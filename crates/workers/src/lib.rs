//! The threads that share the work on one trace.
//!
//! [`with_threads`] says how many there may be. Inside it, a [`pipeline`] takes the chunks of the trace through its
//! [`Stage`]s, and any stage can [`spawn`] a [`Task`] for the same threads. No thread has a fixed role, so none idles
//! while there is work.
//!
//! ```
//! use std::ops::ControlFlow;
//! use workers::Stage;
//!
//! let mut squares = Vec::new();
//! let stages = vec![
//!     Stage::parallel(|index, square: &mut usize| *square = index * index),
//!     Stage::serial(|_, square: &mut usize| {
//!         squares.push(*square);
//!         ControlFlow::Continue(())
//!     }),
//! ];
//! let _ = workers::with_threads(3, || workers::pipeline(0..5, 4, &mut Vec::new(), stages));
//! assert_eq!(squares, [0, 1, 4, 9, 16]);
//! ```

mod pipeline;
mod pool;
mod task;

pub use pipeline::{Stage, pipeline};
pub use pool::{lock, threads, with_threads};
pub use task::{Task, spawn};
