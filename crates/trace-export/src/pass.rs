//! A pass over traces by visitors that write as they go, and so can fail.

use std::io;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use marker_resolver::{Capture, Run, Trace, Verdict, Visitor};

use crate::{Error, Result};

/// [`Capture::run_traces`], ended by the first error in writing `output`.
pub(crate) fn run_writing<V: Visitor>(
    capture: &Capture,
    traces: Range<usize>,
    output: &Path,
    start: impl Fn(&Trace) -> V + Sync,
    mut merge: impl FnMut(&Trace, V::Output) -> io::Result<()>,
) -> Result<Verdict> {
    let mut written = Ok(());
    let verdict = capture.run_traces(traces, start, |trace, output| {
        written = merge(trace, output);
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    written.map_err(Error::writing(output))?;
    Ok(verdict?)
}

/// A writer until its first error, which is kept for the end, since a visitor's methods return nothing.
pub(crate) struct UntilError<W>(pub io::Result<W>);

impl<W> UntilError<W> {
    #[inline]
    pub fn write(&mut self, write: impl FnOnce(&mut W) -> io::Result<()>) {
        if let Ok(writer) = &mut self.0
            && let Err(error) = write(writer)
        {
            self.0 = Err(error);
        }
    }
}
