//! What a timeline or a page must know of each trace before it reads any.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use crate::{Capture, Clock, Error, Findings, Job, Outcome};

/// One trace in a few figures. They count only the waves of the kernels that are selected.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// From its first wave to its last, as [`Residents::busy`](crate::Residents::busy) defines it; `None` without any.
    pub busy: Option<Range<u64>>,
    /// The time of its last record.
    pub end: u64,
    /// Real time, where the trace has it.
    pub clock: Option<Clock>,
    /// The kernel of its first wave.
    pub kernel: Option<Arc<str>>,
}

impl Capture {
    /// The outline of each trace. The first call looks over all of them, on all threads.
    pub fn outlines(&self) -> Result<&[Outline], Error> {
        let make = || {
            let mut outlines = Vec::new();
            let keep = |_: &_, outline| {
                outlines.push(outline);
                ControlFlow::Continue(())
            };
            self.read_traces(0..self.traces.len(), |(), job| Ok(self.outline(job)), keep).map(|_| outlines)
        };
        self.outlines.get_or_init(make).as_deref().map_err(Error::clone)
    }

    fn outline(&self, job: Job<'_>) -> Outcome<Outline> {
        let (trace, mut findings, mut outline) = (job.trace, Findings::default(), Outline::default());
        if let Some((recording, thread)) = self.cpu_thread(trace) {
            let mut end = 0;
            recording.index.replay(recording.bytes(), thread, |time, _| end = time);
            outline = Outline { busy: Some(0..end), end, clock: Some(Clock::identity()), ..outline };
        } else {
            let preview = trace.preview(self, &mut |offset| job.reach(offset));
            let code = self.code_map(trace, preview.header.map(|header| header.generation));
            for run in &preview.kernels {
                let kernel = code.kernel(run.entry, trace, &mut findings);
                if kernel.is_selected {
                    findings.all_waves += 1;
                    let (start, end) = (run.busy.start.0, run.busy.end.0);
                    outline.busy = Some(outline.busy.map_or(start..end, |it| it.start.min(start)..it.end.max(end)));
                    outline.kernel.get_or_insert(kernel.name);
                }
            }
            let hertz = preview.reference_hertz.or_else(|| code.architecture(preview.header?)?.reference_hertz);
            let clock = Clock::new(preview.samples.as_slice(), hertz);
            outline = Outline { end: preview.end.0, clock, ..outline };
        }
        job.reach(trace.size);
        Outcome { output: outline, findings }
    }
}
