//! `libsqtt_recorder.so`, which `sqtt record` preloads into a program to record its markers.
//!
//! Each thread writes into its own block of the capture file through a shared mapping. A marker therefore takes no
//! lock and makes no system call, and the kernel keeps what was written if the program crashes or is killed. Nothing
//! allocates, so markers may run in signal handlers and inside `malloc`.
//!
//! The other half is [`Recording`], which prepares the file before the program starts and closes it afterwards:
//!
//! ```
//! let folder = tempfile::tempdir()?;
//! let recording = sqtt_recorder::Recording::create(&folder.path().join("cpu.sqtt"))?;
//! // Run the program here, with the library in LD_PRELOAD and the path in CAPTURE_VARIABLE.
//! recording.finish(None);
//! # Ok::<(), std::io::Error>(())
//! ```

mod arch;
mod clock;
mod exports;
mod file;
mod names;
mod process;
mod stack;
mod stream;
mod sys;
mod thread;

use std::ffi::CString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use marker_format::cpu::layout::{self, Body};

/// The environment variable that tells the recorder the absolute path of the capture.
pub const CAPTURE_VARIABLE: &str = match process::CAPTURE_VARIABLE.to_str() {
    Ok(name) => name,
    Err(_) => unreachable!(),
};

/// A capture that programs can append to.
pub struct Recording(file::CaptureFile);

impl Recording {
    /// Starts a capture. Fails if the file exists.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut new = std::fs::File::create_new(path)?;
        let started = new.write_all(&layout::file_header(clock::best())).and_then(|()| {
            let file = file::CaptureFile::open(&CString::new(path.as_os_str().as_bytes())?)?;
            file.note(Body::Start)?;
            Ok(Self(file))
        });
        if started.is_err() {
            std::fs::remove_file(path)?;
        }
        started
    }

    /// Marks the capture as complete. `signal` is what ended the program, if it did not exit.
    ///
    /// Like any other failed write, a failure here becomes one of the capture's problems.
    pub fn finish(self, signal: Option<i32>) {
        self.0.note(Body::Finish { signal: signal.unwrap_or(0).cast_unsigned() }).ok();
    }
}
