//! Work on several threads, with results in order and only a few of them waiting.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, channel, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::thread;

/// Calls `work` for each index, with one `State` per thread, and `consume` with the results in order of index.
/// The flag given to `work` rises once no more results are wanted.
pub(crate) fn for_each<State: Default, T: Send>(
    mut indices: Range<usize>,
    threads: usize,
    work: impl Fn(&mut State, usize, &AtomicBool) -> T + Sync,
    mut consume: impl FnMut(usize, T) -> ControlFlow<()>,
) {
    let stop = AtomicBool::new(false);
    let threads = threads.min(indices.len());
    let (jobs, queue) = channel::<(usize, SyncSender<T>)>();
    let queue = Mutex::new(queue);
    let worker = || {
        let mut state = State::default();
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        while let Some((index, reply)) = next().filter(|_| !stop.load(Ordering::Relaxed)) {
            let _ = reply.send(work(&mut state, index, &stop));
        }
    };
    thread::scope(|scope| {
        let wanted = if threads > 1 { threads } else { 0 };
        let started = (0..wanted).take_while(|_| thread::Builder::new().spawn_scoped(scope, worker).is_ok()).count();
        if started == 0 {
            let mut state = State::default();
            let _ = indices.try_for_each(|index| consume(index, work(&mut state, index, &stop)));
            return;
        }
        // Owned by this closure, so that the workers end when it does, by a panic too.
        let jobs = jobs;
        let mut submitted = indices.map(|index| {
            let (reply, result) = sync_channel(1);
            let _ = jobs.send((index, reply));
            (index, result)
        });
        let mut waiting: std::collections::VecDeque<_> = submitted.by_ref().take(4 * started).collect();
        while let Some((index, result)) = waiting.pop_front() {
            // No result means that its worker panicked, which the scope passes on.
            if result.recv().map_or(true, |result| consume(index, result).is_break()) {
                break;
            }
            waiting.extend(submitted.next());
        }
        stop.store(true, Ordering::Relaxed);
    });
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn results_come_in_order_and_work_stays_close_ahead() {
        for threads in [1, 3] {
            let (begun, mut seen) = (AtomicUsize::new(0), Vec::new());
            let work = |(): &mut (), index: usize, _: &AtomicBool| {
                begun.fetch_add(1, Ordering::Relaxed);
                index * 2
            };
            for_each(5..1000, threads, work, |index, result| {
                seen.push(result);
                if index == 104 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            assert_eq!(seen, (5..105).map(|index| index * 2).collect::<Vec<_>>());
            assert!(begun.into_inner() <= 100 + 4 * threads);
        }
    }
}
