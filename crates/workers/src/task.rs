//! Work that any thread of the pool may do, and whose result is fetched later.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};
use std::{fmt, mem, thread};

use crate::pool::{Job, Pool, lock};

/// It stays locked while its work runs.
enum Progress<T> {
    Waiting(Box<dyn FnOnce() -> T + Send>),
    Done(thread::Result<T>),
    Taken,
}

/// Work from [`spawn`]. Dropping it cancels the work, or waits for it if it has begun.
pub struct Task<T>(Arc<Mutex<Progress<T>>>);

/// Offers `work` to the other threads. If there are none, it is done at once.
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    let Some(pool) = Pool::current().filter(|pool| pool.threads > 1) else {
        return Task(Arc::new(Mutex::new(Progress::Done(Ok(work())))));
    };
    let task = Task(Arc::new(Mutex::new(Progress::Waiting(Box::new(work)))));
    let shared = task.0.clone();
    pool.offer(Box::new(move || {
        let mut progress = lock(&shared);
        *progress = match mem::replace(&mut *progress, Progress::Taken) {
            Progress::Waiting(work) => Progress::Done(catch_unwind(AssertUnwindSafe(work))),
            other => other,
        };
    }));
    task
}

impl Pool {
    fn offer(self: &Arc<Pool>, job: Job) {
        lock(&self.queue).jobs.push_back((thread::current().id(), job));
        self.has_work.notify_one();
        self.release_threads(0);
    }

    /// Adds `count` vacancies, and starts a thread for each job that waits, as far as they go.
    pub(crate) fn release_threads(self: &Arc<Pool>, count: usize) {
        let mut queue = lock(&self.queue);
        let starting = queue.jobs.len().min(queue.vacancies + count);
        queue.vacancies = queue.vacancies + count - starting;
        drop(queue);
        for pool in std::iter::repeat_n(self.clone(), starting) {
            // If no thread can be had, `join` does the work.
            let _ = thread::Builder::new().spawn(move || pool.enter(|| pool.run_jobs()));
        }
    }

    fn run_jobs(&self) {
        loop {
            let mut queue = lock(&self.queue);
            let Some(job) = queue.any_job() else { return queue.vacancies += 1 };
            drop(queue);
            job();
        }
    }
}

impl<T> Task<T> {
    /// Its result. Does the work here if no thread has begun it, and other tasks while it waits. A panic of the work
    /// goes on from here.
    pub fn join(self) -> T {
        let next_job = || lock(&Pool::current()?.queue).any_job();
        let progress = loop {
            match self.0.try_lock() {
                Ok(mut progress) => break mem::replace(&mut *progress, Progress::Taken),
                Err(_) => match next_job() {
                    Some(job) => job(),
                    None => break mem::replace(&mut *lock(&self.0), Progress::Taken),
                },
            }
        };
        match progress {
            Progress::Waiting(work) => work(),
            Progress::Done(result) => result.unwrap_or_else(|panic| resume_unwind(panic)),
            Progress::Taken => unreachable!("only its owner takes a task's result"),
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        *lock(&self.0) = Progress::Taken;
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;
    use crate::with_threads;

    #[test]
    fn each_task_gives_its_own_result() {
        for threads in [1, 2, 5] {
            let results: Vec<_> = with_threads(threads, || {
                let tasks: Vec<_> = (0..100).map(|number| spawn(move || 3 * number)).collect();
                tasks.into_iter().rev().map(Task::join).collect()
            });
            assert_eq!(results, (0..100).rev().map(|number| 3 * number).collect::<Vec<_>>());
        }
    }

    #[test]
    #[should_panic = "the task gave up"]
    fn a_panic_on_another_thread_reaches_the_owner() {
        let (begun, has_begun) = channel();
        with_threads(2, || {
            let task = spawn(move || begun.send(()).map(|()| panic!("the task gave up")));
            has_begun.recv().unwrap();
            let _ = task.join();
        });
    }
}
