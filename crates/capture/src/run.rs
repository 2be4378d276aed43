//! One pass over a capture.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::{Capture, Error, Findings, Trace, Unit, Verdict, diagnosis, judge, ordered};

/// What is left of a trace once it is read.
#[derive(Debug)]
pub struct Outcome<T> {
    /// What the caller made of it.
    pub output: T,
    /// Its share of the verdict.
    pub findings: Findings,
}

impl Capture {
    /// Calls `read` for each of `traces` on worker threads, with one `State` for each thread, and gives `merge` the
    /// outputs on this thread in the order of the traces. So the result is the same with any number of threads. `Break`
    /// ends the run.
    pub fn read_traces<State: Default, T: Send>(
        &self,
        traces: Range<usize>,
        read: impl Fn(&mut State, Job<'_>) -> Result<Outcome<T>, Error> + Sync,
        mut merge: impl FnMut(&Trace, T) -> ControlFlow<()>,
    ) -> Result<Verdict, Error> {
        let total = self.traces[traces.clone()].iter().map(|trace| trace.size).sum();
        let threads = self.threads();
        let meter = Meter { capture: self, done: AtomicU64::new(0), total };
        let read = |state: &mut State, index: usize, stop: &AtomicBool| {
            let trace = &self.traces[index];
            let job = Job { trace, meter: &meter, stop, reached: &AtomicU64::new(0) };
            let outcome = workers::with_threads(threads_for(trace.size, total, threads), || read(state, job));
            if self.options.cancel.is_raised() { Err(Error::Cancelled) } else { outcome }
        };
        let (mut all, mut of_dispatch) = (Findings::default(), Findings::default());
        let mut failure = None;
        ordered::for_each(traces.clone(), threads, read, |index, result| match result {
            Ok(Outcome { output, findings }) => {
                let trace = &self.traces[index];
                of_dispatch.merge(findings);
                let siblings = &self.dispatches[trace.dispatch].traces;
                if index + 1 == siblings.end.min(traces.end) {
                    if self.unit() == Unit::Cycles {
                        judge::dispatch(self, &self.traces[siblings.start.max(traces.start)..=index], &mut of_dispatch);
                    }
                    all.merge(std::mem::take(&mut of_dispatch));
                }
                merge(trace, output)
            }
            Err(error) => {
                failure = Some(error);
                ControlFlow::Break(())
            }
        });
        if let Some(report) = &self.progress {
            report(total, total);
        }
        all.merge(of_dispatch);
        failure.map_or_else(|| conclude(self, all, traces.len() == self.traces.len()), Err)
    }
}

/// A trace that is well over one thread's share of the `total` would leave the others idle, so it gets its share of them.
fn threads_for(size: u64, total: u64, threads: usize) -> usize {
    const WORTH_A_THREAD: u64 = 1 << 20;
    let share = total / threads as u64;
    if size < WORTH_A_THREAD.max(share + share / 2) {
        return 1;
    }
    ((threads as u64).saturating_mul(size) / total).max(2) as usize
}

/// Adds what only the whole capture shows. `is_whole` says that all its traces were read.
fn conclude(capture: &Capture, mut found: Findings, is_whole: bool) -> Result<Verdict, Error> {
    let is_whole = is_whole && capture.options.part.is_none();
    if let Some(kernel) = capture.options.kernel.as_ref().filter(|_| is_whole && found.all_waves == 0) {
        let names = found.other_kernels.iter().map(|name| name.chars().take(80).collect::<String>());
        return Err(Error::no_match(format!("kernel with `{kernel}` in its name"), names));
    }
    capture.problems.iter().for_each(|problem| found.add(problem.clone()));
    let shortened =
        capture.objects.iter().filter(|object| object.entered_code().is_some_and(|code| code.has_lost_pages()));
    shortened.for_each(|object| found.add(diagnosis::shortened(object.path())));
    for recording in &capture.recordings {
        recording.index.problems.iter().for_each(|&problem| found.add(diagnosis::cpu(&recording.path, problem)));
        if found.is_empty() && recording.index.problems.is_empty() {
            found.add(diagnosis::no_markers(&recording.path));
        }
    }
    Ok(found.into_verdict())
}

struct Meter<'a> {
    capture: &'a Capture,
    done: AtomicU64,
    total: u64,
}

/// One trace to read, and its line to the run.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The trace.
    pub trace: &'a Trace,
    meter: &'a Meter<'a>,
    stop: &'a AtomicBool,
    reached: &'a AtomicU64,
}

impl Job<'_> {
    /// Reports that the trace is read up to this byte.
    #[inline(never)]
    pub fn reach(&self, offset: u64) {
        let more = offset.saturating_sub(self.reached.fetch_max(offset, Ordering::Relaxed));
        let done = self.meter.done.fetch_add(more, Ordering::Relaxed) + more;
        if let Some(report) = self.meter.capture.progress.as_ref().filter(|_| done < self.meter.total) {
            report(done, self.meter.total);
        }
    }

    /// Whether its result is no longer wanted.
    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed) || self.meter.capture.options.cancel.is_raised()
    }
}

#[test]
fn a_trace_gets_more_threads_only_if_some_would_idle() {
    let threads = |kilobytes: u64, total: u64, threads| threads_for(kilobytes << 10, total << 10, threads);
    assert_eq!([threads(1024, 1024, 2), threads(8000, 10_000, 2), threads(2500, 10_000, 8)], [2; 3]);
    assert_eq!([threads(9000, 9000, 1), threads(5000, 10_000, 2), threads(500, 500, 8)], [1; 3]);
    assert_eq!([threads(9000, 9000, 64), threads(5000, 10_000, 64)], [64, 32]);
}
