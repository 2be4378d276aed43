//! Waits for work on another thread, while Python's other threads and its signal handlers run.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use capture::Cancel;
use pyo3::prelude::*;

use crate::error;

/// How soon Ctrl-C is noticed.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(10);

/// What to say of a worker that ended without a result.
pub const PANICKED: &str = "a bug in sqtt stopped the work; standard error has the place";

/// A thread with as much stack as the command's main thread has.
pub fn worker() -> thread::Builder {
    thread::Builder::new().name("sqtt".to_owned()).stack_size(8 << 20)
}

/// Runs `work` without the GIL. If a signal handler raises an exception, as Ctrl-C's does, `cancel` ends the work.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    cancel: &Cancel,
    work: impl FnOnce() -> PyResult<T> + Send,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::channel();
    py.detach(|| {
        thread::scope(move |scope| {
            let worker = worker().spawn_scoped(scope, move || drop(sender.send(work())))?;
            let result = loop {
                match receiver.recv_timeout(SIGNAL_INTERVAL) {
                    Ok(result) => break result,
                    Err(RecvTimeoutError::Disconnected) => break Err(error(PANICKED)),
                    Err(RecvTimeoutError::Timeout) => {}
                }
                if let Err(interrupt) = Python::attach(|py| py.check_signals()) {
                    cancel.raise();
                    break Err(interrupt);
                }
            };
            // A panic has been printed, and is the result already.
            drop(worker.join());
            result
        })
    })
}
