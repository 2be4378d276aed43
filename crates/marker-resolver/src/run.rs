//! Runs visitors over a capture.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};

use capture::{Capture, Error, Job, Trace, Verdict};

use crate::emitter::Emitter;
use crate::layout::Library;
use crate::visitor::Visitor;
use crate::{cpu, gpu};

/// Reading a [`Capture`] with a [`Visitor`].
pub trait Run {
    /// Reads every trace with a visitor from `start`, on worker threads, and gives `merge` their outputs on this thread
    /// in the order of the traces. So the result is the same with any number of threads. `Break` ends the run.
    fn run<V: Visitor>(
        &self,
        start: impl Fn(&Trace) -> V + Sync,
        merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error>;

    /// As [`run`](Self::run), for visitors that sum over waves. A large trace may then be split by slot into lanes, each
    /// with a visitor of its own, and so use many more threads. The number of lanes depends on that of threads, so the
    /// merged result must not depend on how the waves are shared out, or on their [`Actor::number`](crate::Actor).
    ///
    /// Every lane hears of losses. Only the first gets events, counters and the clock.
    fn run_in_lanes<V: Visitor>(
        &self,
        start: impl Fn(&Trace) -> V + Sync,
        merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error>;

    /// As [`run`](Self::run), for some of the traces, such as those of one [`Dispatch`](crate::Dispatch).
    fn run_traces<V: Visitor>(
        &self,
        traces: Range<usize>,
        start: impl Fn(&Trace) -> V + Sync,
        merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error>;
}

impl Run for Capture {
    fn run<V: Visitor>(
        &self,
        start: impl Fn(&Trace) -> V + Sync,
        merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error> {
        self.run_traces(0..self.traces().len(), start, merge)
    }

    fn run_in_lanes<V: Visitor>(
        &self,
        start: impl Fn(&Trace) -> V + Sync,
        merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error> {
        visit(self, 0..self.traces().len(), true, start, merge)
    }

    fn run_traces<V: Visitor>(
        &self,
        traces: Range<usize>,
        start: impl Fn(&Trace) -> V + Sync,
        merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error> {
        visit(self, traces, false, start, merge)
    }
}

fn visit<V: Visitor>(
    capture: &Capture,
    traces: Range<usize>,
    may_split: bool,
    start: impl Fn(&Trace) -> V + Sync,
    mut merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
) -> Result<Verdict, Error> {
    let (library, has_spans) = (Library::new(capture), AtomicBool::new(false));
    let read = |worker: &mut gpu::Worker, job: Job<'_>| {
        let start = || {
            let out = Emitter::new(capture, &library, start(job.trace), job);
            has_spans.fetch_or(out.needs.spans, Ordering::Relaxed);
            out
        };
        match capture.cpu_thread(job.trace) {
            Some((recording, thread)) => cpu::read(recording, thread, start()),
            None => worker.read(start, may_split),
        }
    };
    let mut is_whole = traces.len() == capture.traces().len() && capture.options().part.is_none();
    let merge = |trace: &Trace, lanes: Vec<V::Output>| {
        let flow = lanes.into_iter().try_for_each(|output| merge(trace, output));
        is_whole &= flow.is_continue();
        flow
    };
    let mut verdict = capture.read_traces(traces, read, merge)?;
    if is_whole && has_spans.into_inner() {
        library.check_scopes(&mut verdict)?;
    }
    Ok(verdict)
}
