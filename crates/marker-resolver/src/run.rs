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

    fn run_traces<V: Visitor>(
        &self,
        traces: Range<usize>,
        start: impl Fn(&Trace) -> V + Sync,
        mut merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error> {
        let (library, has_spans) = (Library::new(self), AtomicBool::new(false));
        let read = |worker: &mut gpu::Worker, job: Job<'_>| {
            let trace = job.trace;
            let out = Emitter::new(self, &library, start(trace), job);
            has_spans.fetch_or(out.needs.spans, Ordering::Relaxed);
            match self.cpu_thread(trace) {
                Some((recording, thread)) => cpu::read(recording, thread, out),
                None => worker.read(out),
            }
        };
        let mut is_whole = traces.len() == self.traces().len() && self.options().part.is_none();
        let merge = |trace: &Trace, output| {
            let flow = merge(trace, output);
            is_whole &= flow.is_continue();
            flow
        };
        let mut verdict = self.read_traces(traces, read, merge)?;
        if is_whole && has_spans.into_inner() {
            library.check_scopes(&mut verdict)?;
        }
        Ok(verdict)
    }
}
