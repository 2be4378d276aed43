//! Threads that encode and write beside a visitor, when there are more cores than traces.

use std::collections::VecDeque;
use std::io;
use std::thread::{self, JoinHandle};

use marker_resolver::Capture;

/// Decoding feeds no more than this many, and each holds megabytes.
const MOST: usize = 4;

/// Runs jobs of a few milliseconds, each on a thread of its own, and gives their results back in order.
pub(crate) struct Helpers<T> {
    most: usize,
    running: VecDeque<JoinHandle<io::Result<T>>>,
}

impl<T: Send + 'static> Helpers<T> {
    /// For one of `traces` traces that are read side by side.
    pub fn new(capture: &Capture, traces: usize) -> Self {
        let share = capture.threads().div_ceil(traces.max(1));
        Helpers { most: if share > 1 { share.min(MOST) } else { 0 }, running: VecDeque::new() }
    }

    /// Starts `job`. If that makes too many, waits for the oldest and returns its result.
    pub fn start(&mut self, job: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<Option<T>> {
        if self.most == 0 {
            return job().map(Some);
        }
        let oldest = if self.running.len() == self.most { self.oldest()? } else { None };
        self.running.push_back(thread::Builder::new().spawn(job)?);
        Ok(oldest)
    }

    /// Waits for the oldest job; `None` if none is left.
    pub fn oldest(&mut self) -> io::Result<Option<T>> {
        let join = |job: JoinHandle<_>| job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.running.pop_front().map(join).transpose()
    }
}

impl<T> Drop for Helpers<T> {
    /// After a failure, nothing may still write into the folder that is about to be deleted.
    fn drop(&mut self) {
        self.running.drain(..).for_each(|job| drop(job.join()));
    }
}
