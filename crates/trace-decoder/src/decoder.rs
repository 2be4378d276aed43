//! The decoder's entry points on one thread.

use std::ops::Range;

use crate::engine::{EarlyLoads, Output};
use crate::index::{Checkpoints, WindowSink};
use crate::segments::Stitching;
use crate::walk::{Walk, Workspace};
use crate::{Code, Cycles, Error, Header, Index, Program, Sink, Summary};

/// Decodes traces, one at a time. It keeps its buffers and its [`Program`] from one to the next.
#[derive(Debug)]
pub struct Decoder {
    pub(crate) workspace: Workspace,
    /// By lane. There is always a first.
    pub(crate) stitching: Vec<Stitching>,
}

impl Default for Decoder {
    fn default() -> Decoder {
        Decoder { workspace: Workspace::default(), stitching: vec![Stitching::default()] }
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
        let summary =
            self.walk((trace, Header::parse(trace)?), &EarlyLoads::new(), code, sink).run(&mut Checkpoints::new(false));
        Ok(summary.continue_value().unwrap_or_default())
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
        let _ = self
            .walk((trace, Header::parse(trace)?), &index.early_loads.clone(), code, &mut sink)
            .run_window(index, times);
        Ok(())
    }

    pub(crate) fn walk<'a>(
        &'a mut self,
        (trace, header): (&'a [u8], Header),
        early_loads: &'a EarlyLoads,
        code: &'a mut dyn Code,
        sink: &'a mut dyn Sink,
    ) -> Walk<'a> {
        let stitching = &mut self.stitching[0];
        stitching.prepare(header);
        Walk::new((trace, header), early_loads, &mut self.workspace, Output::Direct { sink, code, stitching })
    }

    /// The sites of every trace since the last [`forget_code`](Decoder::forget_code).
    pub fn program(&self) -> &Program {
        self.program_of(0)
    }

    /// The same for one of the lanes that [`decode_with`](Decoder::decode_with) has had. Each has its own.
    pub fn program_of(&self, lane: usize) -> &Program {
        &self.stitching[lane].program
    }

    /// Forgets all sites. Needed before a trace in which the same PCs mean other code.
    pub fn forget_code(&mut self) {
        self.stitching.iter_mut().for_each(|stitching| stitching.program.clear());
    }
}
