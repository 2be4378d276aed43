//! Takes numbered items through stages, on all threads of the pool.
//!
//! A thread takes its item through one stage after the other, and then runs the tasks that it has spawned, so that their
//! data stays in that core's cache. Only when it has no work of its own does it take over another thread's.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::pool::{Pool, lock};

type ParallelWork<'a, T> = dyn Fn(usize, &mut T) + Sync + 'a;
type SerialWork<'a, T> = dyn FnMut(usize, &mut T) -> ControlFlow<()> + Send + 'a;

/// One step of a [`pipeline`]. It is given an item's number and its buffer.
pub struct Stage<'a, T>(Work<'a, T>);

enum Work<'a, T> {
    Parallel(Box<ParallelWork<'a, T>>),
    Serial(Mutex<Box<SerialWork<'a, T>>>),
}

impl<'a, T> Stage<'a, T> {
    /// Takes any number of items at once.
    pub fn parallel(work: impl Fn(usize, &mut T) + Sync + 'a) -> Self {
        Stage(Work::Parallel(Box::new(work)))
    }

    /// Takes one item at a time, in order. `Break` ends the pipeline.
    pub fn serial(work: impl FnMut(usize, &mut T) -> ControlFlow<()> + Send + 'a) -> Self {
        Stage(Work::Serial(Mutex::new(Box::new(work))))
    }

    fn run(&self, number: usize, buffer: &mut T) -> ControlFlow<()> {
        match &self.0 {
            Work::Parallel(work) => work(number, buffer),
            Work::Serial(work) => lock(work)(number, buffer)?,
        }
        ControlFlow::Continue(())
    }
}

/// An item between two stages.
struct Item<T> {
    number: usize,
    stage: usize,
    /// The thread that last worked on it.
    thread: usize,
    buffer: T,
}

struct Schedule<T> {
    /// The items that are not begun.
    numbers: Range<usize>,
    /// By stage: the item whose turn it is, or `None` if the stage is parallel.
    turns: Vec<Option<usize>>,
    /// In order of number.
    waiting: VecDeque<Item<T>>,
    /// Buffers without an item, each with the thread that last used it.
    spares: Vec<(usize, T)>,
    unfinished: usize,
    is_stopped: bool,
}

impl<T> Schedule<T> {
    fn is_due(&self, item: &Item<T>) -> bool {
        self.turns[item.stage].is_none_or(|turn| turn == item.number)
    }

    fn take_due(&mut self, is_wanted: impl Fn(&Item<T>) -> bool) -> Option<Item<T>> {
        let index = self.waiting.iter().position(|item| self.is_due(item) && is_wanted(item))?;
        self.waiting.remove(index)
    }

    fn begin(&mut self, is_wanted: impl Fn(usize) -> bool) -> Option<Item<T>> {
        let index = self.spares.iter().rposition(|&(thread, _)| is_wanted(thread))?;
        let number = self.numbers.next()?;
        let (thread, buffer) = self.spares.remove(index);
        Some(Item { number, stage: 0, thread, buffer })
    }

    fn has_work(&self) -> bool {
        self.waiting.iter().any(|item| self.is_due(item)) || !self.spares.is_empty() && !self.numbers.is_empty()
    }

    /// `item` has been through its stage.
    fn advance(&mut self, mut item: Item<T>) {
        self.turns[item.stage].iter_mut().for_each(|turn| *turn += 1);
        item.stage += 1;
        if item.stage == self.turns.len() {
            self.spares.push((item.thread, item.buffer));
            self.unfinished -= 1;
        } else {
            self.waiting.insert(self.waiting.partition_point(|other| other.number < item.number), item);
        }
    }
}

/// Takes the items with these `numbers` through `stages`, the first of which must be parallel. Returns `Break` if a stage did.
///
/// It takes at most `most_threads`. One of `buffers` for each is used again and again. It makes those that are lacking.
pub fn pipeline<T: Default + Send>(
    numbers: Range<usize>,
    most_threads: usize,
    buffers: &mut Vec<T>,
    stages: Vec<Stage<'_, T>>,
) -> ControlFlow<()> {
    assert!(matches!(stages.first(), Some(Stage(Work::Parallel(_)))));
    let count = numbers.len();
    let pool = &Pool::current().unwrap_or_else(|| Pool::new(1));
    let helpers = {
        let mut queue = lock(&pool.queue);
        let helpers = queue.vacancies.min(count.min(most_threads).saturating_sub(1));
        queue.vacancies -= helpers;
        helpers
    };
    let schedule = Mutex::new(Schedule {
        turns: stages.iter().map(|stage| matches!(stage.0, Work::Serial(_)).then_some(numbers.start)).collect(),
        numbers,
        waiting: VecDeque::new(),
        spares: (0..=helpers).map(|thread| (thread, buffers.pop().unwrap_or_default())).collect(),
        unfinished: count,
        is_stopped: false,
    });
    let panic = Mutex::new(None);
    let work = |thread| {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| pool.enter(|| work(pool, &schedule, &stages, thread)))) {
            lock(&panic).get_or_insert(payload);
            let _queue = lock(&pool.queue);
            lock(&schedule).is_stopped = true;
        }
        pool.has_work.notify_all();
    };
    thread::scope(|scope| {
        // The work of a thread that cannot be had falls to the others.
        (1..=helpers).for_each(|thread| drop(thread::Builder::new().spawn_scoped(scope, move || work(thread))));
        work(0);
    });
    pool.release_threads(helpers);
    if let Some(payload) = lock(&panic).take() {
        resume_unwind(payload);
    }
    let Schedule { spares, waiting, is_stopped, .. } = schedule.into_inner().unwrap_or_else(PoisonError::into_inner);
    buffers.extend(spares.into_iter().map(|(_, buffer)| buffer).chain(waiting.into_iter().map(|item| item.buffer)));
    if is_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// The schedule changes only under the lock of the pool's queue, so that one condition variable serves both.
fn work<T>(pool: &Pool, schedule: &Mutex<Schedule<T>>, stages: &[Stage<'_, T>], thread: usize) {
    let mut queue = lock(&pool.queue);
    loop {
        let mut plan = lock(schedule);
        if plan.is_stopped || plan.unfinished == 0 {
            return;
        }
        let mut item = plan.take_due(|item| item.thread == thread);
        let mut job = if item.is_none() { queue.own_job() } else { None };
        if job.is_none() {
            item = item.or_else(|| plan.begin(|last| last == thread));
            job = if item.is_none() { queue.any_job() } else { None };
        }
        if job.is_none() {
            item = item.or_else(|| plan.take_due(|_| true)).or_else(|| plan.begin(|_| true));
        }
        if plan.has_work() || !queue.jobs.is_empty() {
            pool.has_work.notify_one();
        }
        drop(plan);

        if let Some(mut item) = item {
            drop(queue);
            let flow = stages[item.stage].run(item.number, &mut item.buffer);
            queue = lock(&pool.queue);
            let mut plan = lock(schedule);
            plan.is_stopped |= flow.is_break();
            plan.advance(Item { thread, ..item });
        } else if let Some(job) = job {
            drop(queue);
            job();
            queue = lock(&pool.queue);
        } else {
            queue = pool.has_work.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::{spawn, with_threads};

    #[test]
    fn serial_stages_keep_the_order_and_a_break_stops_all() {
        for threads in [1, 2, 7] {
            let (begun, mut sum, mut sums) = (AtomicUsize::new(0), 0, Vec::new());
            let stages = vec![
                Stage::parallel(|number, value: &mut usize| {
                    begun.fetch_add(1, Ordering::Relaxed);
                    *value = 2 * number + 1;
                }),
                Stage::serial(|_, value: &mut usize| {
                    sum += *value;
                    *value = sum;
                    ControlFlow::Continue(())
                }),
                Stage::serial(|number, &mut value: &mut usize| {
                    sums.push(spawn(move || value).join());
                    if number == 499 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                }),
            ];
            assert!(with_threads(threads, || pipeline(0..10_000, threads, &mut Vec::new(), stages)).is_break());
            assert_eq!(sums, (1..=500).map(|root| root * root).collect::<Vec<_>>());
            assert!(begun.into_inner() < 500 + threads);
        }
    }

    #[test]
    fn as_many_threads_take_part_as_may() {
        let all_here = Barrier::new(4);
        let stages = vec![Stage::parallel(|_, (): &mut ()| _ = all_here.wait())];
        let mut buffers = Vec::new();
        assert!(with_threads(9, || pipeline(0..12, 4, &mut buffers, stages)).is_continue());
        assert_eq!(buffers.len(), 4);
    }

    #[test]
    #[should_panic = "the stage gave up"]
    fn a_panic_leaves_no_thread_waiting() {
        let stages = vec![
            Stage::parallel(|number, (): &mut ()| assert!(number != 50, "the stage gave up")),
            Stage::serial(|_, _| ControlFlow::Continue(())),
        ];
        let _ = with_threads(3, || pipeline(0..100, 3, &mut Vec::new(), stages));
    }
}
