//! Why a capture cannot be read at all.

use std::path::{Path, PathBuf};

use crate::limits;

/// Stops a command. What only spoils a part of the result is a [`Problem`](crate::Problem) instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A file or folder is missing, unreadable or not what it should be.
    #[error("{}: {reason}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The paths hold no trace.
    #[error("{message}")]
    NoTraces {
        /// Says what is there instead.
        message: String,
        /// They may hold code, which some commands take without a trace.
        may_be_code: bool,
    },
    /// Archives and compressed files hold more than the limit.
    #[error("{}: unpacks to more than the limit of {} MiB; raise --unpack-limit, or unpack it yourself", path.display(), limit >> 20)]
    UnpacksTooLarge {
        /// The file that broke the limit.
        path: PathBuf,
        /// The limit, in bytes.
        limit: u64,
    },
    /// A temporary file cannot be written.
    #[error("{}: cannot unpack it in {} ({reason}); set TMPDIR to a folder with room", path.display(), folder.display())]
    NoRoom {
        /// The file that was being unpacked.
        path: PathBuf,
        /// The folder for temporary files.
        folder: PathBuf,
        /// What the system said.
        reason: String,
    },
    /// Cycles and nanoseconds cannot be added up.
    #[error("{} is a CPU capture and {} a GPU trace; give one kind at a time", cpu.display(), gpu.display())]
    MixedKinds {
        /// A CPU capture.
        cpu: PathBuf,
        /// A GPU trace.
        gpu: PathBuf,
    },
    /// [`Options::cancel`](crate::Options) was raised.
    #[error("cancelled")]
    Cancelled,
    /// The selection leaves nothing.
    #[error("no {wanted} in this capture; it has {present}")]
    NoMatch {
        /// What was asked for.
        wanted: String,
        /// What there is.
        present: String,
    },
    /// A [`NamedScope`](crate::NamedScope) matches no instruction, or does not nest with another.
    #[error("{0}")]
    Scope(String),
    /// Scopes nest beyond [`limits::DEPTH`], [`limits::THREAD_DEPTH`] or [`limits::OPEN_SCOPES`].
    #[error(
        "{}: too many open scopes on entering `{scope}` (the limits are {} in a wave, {} in all waves of a trace and \
         {} in a thread); is an exit marker missing?",
        path.display(), limits::DEPTH, limits::OPEN_SCOPES, limits::THREAD_DEPTH
    )]
    TooDeep {
        /// The trace.
        path: PathBuf,
        /// The scope that was one too many.
        scope: String,
    },
    /// A name, payload or funcmap is beyond its limit.
    #[error("{}: {what} has {size} {unit}, above the limit of {limit}", path.display())]
    TooLarge {
        /// The file that holds it.
        path: PathBuf,
        /// What it is.
        what: String,
        /// Its size.
        size: usize,
        /// Bytes or words.
        unit: &'static str,
        /// The limit.
        limit: usize,
    },
}

impl Error {
    pub(crate) fn file(path: &Path, reason: impl ToString) -> Error {
        Error::File { path: path.to_owned(), reason: reason.to_string() }
    }

    /// The message without the file's name, if it is about a file.
    pub(crate) fn reason(&self) -> String {
        if let Error::File { reason, .. } = self { reason.clone() } else { self.to_string() }
    }

    pub(crate) fn check_size(
        path: &Path,
        what: impl FnOnce() -> String,
        size: usize,
        unit: &'static str,
        limit: usize,
    ) -> Result<(), Error> {
        if size > limit {
            Err(Error::TooLarge { path: path.to_owned(), what: what(), size, unit, limit })
        } else {
            Ok(())
        }
    }

    pub(crate) fn no_match(wanted: String, present: impl IntoIterator<Item = impl ToString>) -> Error {
        const SHOWN: usize = 12;
        let mut present: Vec<String> = present.into_iter().map(|item| item.to_string()).collect();
        if present.len() > SHOWN {
            let rest = present.drain(SHOWN..).count();
            present.push(format!("{rest} more"));
        }
        Error::NoMatch { wanted, present: if present.is_empty() { "none".to_owned() } else { present.join(", ") } }
    }
}
