//! Runs visitors over a capture.

use std::ops::{ControlFlow, Range};

use capture::{Capture, Error, Job, Trace, Verdict};

use crate::emitter::Emitter;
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
        merge: impl FnMut(&Trace, V::Output) -> ControlFlow<()>,
    ) -> Result<Verdict, Error> {
        let read = |worker: &mut gpu::Worker, job: Job<'_>| {
            let trace = job.trace;
            let out = Emitter::new(self, start(trace), job);
            match self.cpu_thread(trace) {
                Some((recording, thread)) => cpu::read(recording, thread, out),
                None => worker.read(out),
            }
        };
        self.read_traces(traces, read, merge)
    }
}
