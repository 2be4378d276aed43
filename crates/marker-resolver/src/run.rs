//! One pass over a capture.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use trace_decoder::Header;

use crate::emitter::{Emitter, Outcome};
use crate::verdict::Findings;
use crate::{Capture, Error, ProblemKind, Trace, Verdict, Visitor, diagnosis, gpu, ordered};

impl Capture {
    /// Reads every trace with a visitor from `start`, on worker threads, and gives `merge` their outputs on this thread
    /// in the order of the traces. So the result is the same with any number of threads. `Break` ends the run.
    pub fn run<V: Visitor>(
        &self,
        start: impl Fn(&Trace) -> V + Sync,
        merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error> {
        self.run_traces(0..self.traces.len(), start, merge)
    }

    /// As [`run`](Self::run), for some of the traces, such as those of one [`Dispatch`](crate::Dispatch).
    pub fn run_traces<V: Visitor>(
        &self,
        traces: Range<usize>,
        start: impl Fn(&Trace) -> V + Sync,
        mut merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error> {
        let total = self.traces[traces.clone()].iter().map(|trace| trace.size).sum();
        let threads = self.threads();
        let meter = Meter { capture: self, done: AtomicU64::new(0), total };
        let read = |worker: &mut gpu::Worker, index: usize, stop: &AtomicBool| {
            let trace = &self.traces[index];
            let out = Emitter::new(self, trace, start(trace), Watch { meter: &meter, stop, reached: 0 });
            match trace.thread {
                Some((recording, thread)) => self.recordings[recording].read(thread, out),
                None => worker.read(out, deserves_two_threads(trace.size, total, threads)),
            }
        };
        let mut tally = Tally::default();
        let mut failure = None;
        ordered::for_each(traces.clone(), threads, read, |index, result| match result {
            Ok(Outcome { output, findings, header }) => {
                let trace = &self.traces[index];
                tally.add(findings, header);
                if index + 1 == self.dispatches[trace.dispatch].traces.end.min(traces.end) {
                    tally.end_dispatch(self, trace);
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
        failure.map_or_else(|| tally.conclude(self, traces.len() == self.traces.len()), Err)
    }
}

/// A trace that is well over one thread's share of the `total` would leave the others idle.
fn deserves_two_threads(size: u64, total: u64, threads: usize) -> bool {
    const WORTH_A_THREAD: u64 = 1 << 20;
    let share = total / threads as u64;
    size >= WORTH_A_THREAD && size >= share + share / 2
}

/// Adds up findings, and judges what only a whole dispatch or capture shows.
#[derive(Default)]
struct Tally {
    all: Findings,
    dispatch: Findings,
    header: Option<Header>,
}

impl Tally {
    fn add(&mut self, findings: Findings, header: Option<Header>) {
        self.dispatch.merge(findings);
        self.header = header.or(self.header);
    }

    /// Engines that a small kernel never reached are normal, as long as one of them has its instructions.
    fn end_dispatch(&mut self, capture: &Capture, last: &Trace) {
        let mut found = std::mem::take(&mut self.dispatch);
        let is_unselected = found.all_waves == 0 && capture.options.kernel.is_some();
        let is_explained = [ProblemKind::EmptyBuffer, ProblemKind::Garbage].into_iter().any(|kind| found.has(kind));
        if found.is_empty() && last.thread.is_none() && !is_unselected && !is_explained {
            let dispatch = &capture.dispatches[last.dispatch];
            let first = &capture.traces[dispatch.traces.start].path;
            found.add(diagnosis::no_traced_waves(first, dispatch, self.header, &found));
        }
        self.all.merge(found);
    }

    fn conclude(mut self, capture: &Capture, is_whole: bool) -> Result<Verdict, Error> {
        self.all.merge(self.dispatch);
        if let Some(kernel) = capture.options.kernel.as_ref().filter(|_| is_whole && self.all.all_waves == 0) {
            let names = self.all.other_kernels.iter().map(|name| name.chars().take(80).collect::<String>());
            return Err(Error::no_match(format!("kernel with `{kernel}` in its name"), names));
        }
        for recording in &capture.recordings {
            recording.index.problems.iter().for_each(|&found| self.all.add(diagnosis::cpu(&recording.path, found)));
            if self.all.is_empty() && recording.index.problems.is_empty() {
                self.all.add(diagnosis::no_markers(&recording.path));
            }
        }
        Ok(self.all.into_verdict())
    }
}

struct Meter<'a> {
    capture: &'a Capture,
    done: AtomicU64,
    total: u64,
}

/// One trace's line to its run.
pub(crate) struct Watch<'a> {
    meter: &'a Meter<'a>,
    stop: &'a AtomicBool,
    reached: u64,
}

impl Watch<'_> {
    #[inline(never)]
    pub fn reach(&mut self, offset: u64) {
        let more = offset.saturating_sub(self.reached);
        self.reached += more;
        let done = self.meter.done.fetch_add(more, Ordering::Relaxed) + more;
        if let Some(report) = self.meter.capture.progress.as_ref().filter(|_| done < self.meter.total) {
            report(done, self.meter.total);
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

#[test]
fn a_trace_gets_two_threads_only_if_one_would_idle() {
    const MB: u64 = 1 << 20;
    assert!(deserves_two_threads(MB, MB, 2) && deserves_two_threads(80 * MB, 100 * MB, 2));
    assert!(deserves_two_threads(25 * MB, 100 * MB, 8));
    assert!(!deserves_two_threads(100 * MB, 100 * MB, 1) && !deserves_two_threads(50 * MB, 100 * MB, 2));
    assert!(!deserves_two_threads(MB / 2, MB / 2, 8));
}
