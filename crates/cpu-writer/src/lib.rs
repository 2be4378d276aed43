//! Writes a CPU capture. `sqtt record` and the recorder inside each of the program's processes append to one file.
//!
//! [`Recording`] prepares the file before the program starts and closes it afterwards:
//!
//! ```
//! let folder = tempfile::tempdir()?;
//! let recording = cpu_writer::Recording::create(&folder.path().join("cpu.sqtt"))?;
//! // Run the program here, with the variables of `environment` set.
//! recording.finish(None, 0);
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! The public modules never allocate, so the recorder can use them in signal handlers and inside `malloc`.

pub mod clock;
pub mod environment;
pub mod file;
pub mod sys;
mod watcher;

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use marker_format::cpu::layout::{self, Body, header};

use file::CaptureFile;
use watcher::Watcher;

/// A capture that programs can append to.
pub struct Recording {
    file: Arc<CaptureFile>,
    watcher: Watcher,
}

impl Recording {
    /// Starts a capture for one program. Fails if the file exists.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut new = File::create_new(path)?;
        let started = new.write_all(&layout::file_header(clock::best())).and_then(|()| {
            let file = Arc::new(CaptureFile::open(&CString::new(path.as_os_str().as_bytes())?)?);
            file.note(Body::Start)?;
            file.count(header::PROGRAMS_STARTED, 1);
            Ok(Self { watcher: Watcher::start(new, Arc::clone(&file))?, file })
        });
        if started.is_err() {
            fs::remove_file(path)?;
        }
        started
    }

    /// Closes the capture. `signal` is what ended the program, if it did not exit, and `left_running` counts the
    /// processes that it started and that have not ended.
    ///
    /// Like any other failed write, a failure here becomes one of the capture's problems.
    pub fn finish(self, signal: Option<i32>, left_running: u32) {
        drop(self.watcher);
        self.file.note(Body::Finish { signal: signal.unwrap_or(0).cast_unsigned(), left_running }).ok();
    }
}
