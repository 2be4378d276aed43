//! What the threads of one trace share: their number, and the tasks that none has begun.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

pub(crate) type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    pub threads: usize,
    pub queue: Mutex<Queue>,
    /// Wakes the idle threads of a pipeline.
    pub has_work: Condvar,
}

pub(crate) struct Queue {
    /// Each with the thread that offered it.
    pub jobs: VecDeque<(ThreadId, Job)>,
    /// How many more threads may be started.
    pub vacancies: usize,
}

impl Queue {
    pub fn any_job(&mut self) -> Option<Job> {
        self.jobs.pop_front().map(|(_, job)| job)
    }

    /// The oldest job that this thread has offered. Its input is in this core's cache.
    pub fn own_job(&mut self) -> Option<Job> {
        let this = thread::current().id();
        self.jobs.remove(self.jobs.iter().position(|&(offerer, _)| offerer == this)?).map(|(_, job)| job)
    }
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<Pool>>> = const { RefCell::new(None) };
}

impl Pool {
    pub fn new(threads: usize) -> Arc<Pool> {
        let queue = Mutex::new(Queue { jobs: VecDeque::new(), vacancies: threads.saturating_sub(1) });
        Arc::new(Pool { threads: threads.max(1), queue, has_work: Condvar::new() })
    }

    pub fn current() -> Option<Arc<Pool>> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Makes it this thread's pool while `work` runs.
    pub fn enter<T>(self: &Arc<Pool>, work: impl FnOnce() -> T) -> T {
        struct Outer(Option<Arc<Pool>>);

        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Outer(CURRENT.replace(Some(self.clone())));
        work()
    }
}

/// Locks `mutex`, poisoned or not: pipelines and tasks pass a panic on by themselves.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`, whose pipelines and tasks may use this many threads, the caller's included. They are started only when
/// there is work for them.
pub fn with_threads<T>(threads: usize, work: impl FnOnce() -> T) -> T {
    Pool::new(threads).enter(work)
}

/// The number given to [`with_threads`]; 1 outside it.
pub fn threads() -> usize {
    Pool::current().map_or(1, |pool| pool.threads)
}
