//! The decoder's entry points on one thread.

use std::ops::Range;

use crate::cut::Cutter;
use crate::engine::Buffers;
use crate::index::WindowSink;
use crate::{Code, Cycles, Error, Index, Program, Sink, Summary};

/// Decodes traces, one at a time. It keeps its buffers and its [`Program`] from one to the next.
#[derive(Debug)]
pub struct Decoder {
    pub(crate) program: Program,
    pub(crate) cutter: Box<Cutter>,
    pub(crate) buffers: Box<Buffers>,
}

impl Default for Decoder {
    fn default() -> Decoder {
        Decoder { program: Program::default(), cutter: Cutter::new(), buffers: Buffers::new() }
    }
}

impl Decoder {
    /// A decoder that knows no code yet.
    pub fn new() -> Decoder {
        Decoder::default()
    }

    /// Decodes the buffer of one shader engine into `sink`, in memory that does not grow with its length.
    ///
    /// Only a missing header is an error; any other flaw is a [`Problem`](crate::Problem).
    pub fn decode(&mut self, trace: &[u8], code: &mut dyn Code, sink: &mut dyn Sink) -> Result<Summary, Error> {
        let mut walk = self.start(trace)?;
        Ok(self.go_on(trace, code, sink, &mut walk, |walk| walk.run()).continue_value().unwrap_or_default())
    }

    /// Gives [`Sink::wave`] every row that overlaps or touches `times`, equal to that of the pass that made `index`.
    /// With an empty index, the trace is read from its start.
    ///
    /// The sink gets no other records, and no shader data. A segment has `is_first` or `end` set only if it holds
    /// its wave's first or last row.
    pub fn window(
        &mut self,
        trace: &[u8],
        index: &Index,
        times: Range<Cycles>,
        code: &mut dyn Code,
        sink: &mut dyn Sink,
    ) -> Result<(), Error> {
        let mut sink = WindowSink { times: times.clone(), needs: index.needs, sink };
        let mut walk = self.start(trace)?;
        let _ = self.go_on(trace, code, &mut sink, &mut walk, |walk| walk.run_window(index, times));
        Ok(())
    }

    /// The sites of every trace since the last [`forget_code`](Decoder::forget_code).
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Forgets all sites. Needed before a trace in which the same PCs mean other code.
    pub fn forget_code(&mut self) {
        self.program.clear();
    }
}
