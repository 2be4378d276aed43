//! Encoding and writing that a visitor hands to the other threads of its trace.

use std::collections::VecDeque;
use std::io;

use workers::Task;

/// Decoding feeds no more than this many, and each holds megabytes.
const MOST: usize = 16;

/// Runs jobs of a few milliseconds, and gives their results back in order. Once it is dropped, none is running.
pub(crate) struct Tasks<T>(VecDeque<Task<io::Result<T>>>);

impl<T: Send + 'static> Tasks<T> {
    pub fn new() -> Self {
        Tasks(VecDeque::new())
    }

    /// Starts `job`. If that makes too many, waits for the oldest and returns its result.
    pub fn start(&mut self, job: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<Option<T>> {
        self.0.push_back(workers::spawn(job));
        if self.0.len() > MOST.min(4 * (workers::threads() - 1)) { self.oldest() } else { Ok(None) }
    }

    /// Waits for the oldest job; `None` if none is left.
    pub fn oldest(&mut self) -> io::Result<Option<T>> {
        self.0.pop_front().map(Task::join).transpose()
    }
}
