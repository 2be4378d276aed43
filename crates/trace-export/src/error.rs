//! Why an export failed.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use trace_analysis::wording::count;

use crate::TimeUnit;

/// Why an export failed. Whatever stood at the output's path is then unchanged.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The capture could not be read.
    #[error(transparent)]
    Capture(#[from] marker_resolver::Error),
    /// The output could not be written.
    #[error("cannot write {}", path.display())]
    Write {
        /// The path that the caller asked for, never that of a temporary file.
        path: PathBuf,
        /// What the system said.
        #[source]
        cause: io::Error,
    },
    /// The output would replace something that is no earlier export.
    #[error("{} was not written by sqtt, so it is left alone; choose another folder", .0.display())]
    Foreign(PathBuf),
    /// A timeline's window lies outside all dispatches.
    #[error(
        "no wave runs in that window; the nearest dispatch lasts from {} to {} {}",
        count(nearest.start), count(nearest.end),
        if *unit == TimeUnit::Cycles { "cycles" } else { "ns. With --cycles, the timeline counts cycles" }
    )]
    EmptyWindow {
        /// The time of the nearest dispatch.
        nearest: Range<u64>,
        /// Of the timeline's axis.
        unit: TimeUnit,
    },
    /// AMD's viewer has no form for a CPU capture.
    #[error("AMD's viewer shows only GPU traces; for a CPU capture, use `sqtt timeline` or `sqtt html`")]
    NotGpu,
}

impl Error {
    /// For `map_err`.
    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Write { path: path.to_owned(), cause }
    }
}

/// The result of an export.
pub type Result<T> = std::result::Result<T, Error>;
