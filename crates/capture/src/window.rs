//! Reads a window of time from a GPU trace, through the index that an earlier pass left.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use trace_decoder::{Cycles, Index, Needs, Program, Row, Sink, WaveSegment};

use crate::capture::Origin;
use crate::{Capture, CodeMap, Error, OpenTrace, Reader, Trace};

/// The index of one trace, once indexes are asked for.
#[derive(Debug, Default)]
pub(crate) struct KeptIndex(Mutex<Option<Index>>);

impl KeptIndex {
    pub fn get(&self) -> Option<Index> {
        self.lock().clone()
    }

    /// A pass that stopped early does not replace the index of a longer one.
    pub fn offer(&self, index: Index) {
        if let Some(kept) = self.lock().as_mut().filter(|kept| index.reach() >= kept.reach()) {
            *kept = index;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Index>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Capture {
    /// From now on, each pass that needs instructions leaves an index of its traces, which makes [`Reader::window`]
    /// fast. Indexes stay in memory, and take about a sixtieth of the traces' size.
    pub fn keep_indexes(&self) {
        for trace in &self.traces {
            trace.kept_index.lock().get_or_insert_default();
        }
    }
}

impl Reader {
    /// Gives `rows` each run of rows of a GPU trace that overlaps or touches `times`, as a whole pass has them, with
    /// their program and their code. See [`Decoder::window`](trace_decoder::Decoder::window).
    ///
    /// Without [`Capture::keep_indexes`] and a pass after it, the trace is read from its start, as a viewer
    /// folder always is.
    pub fn window(
        &mut self,
        capture: &Capture,
        trace: &Trace,
        times: Range<Cycles>,
        mut rows: impl FnMut(&WaveSegment<'_>, &Program, &CodeMap<'_>),
    ) -> Result<(), Error> {
        let opened = trace.open()?;
        let code = capture.code_map(trace, Some(opened.header.generation));
        self.prepare(&code);
        let mut sink = WindowRows {
            trace: &opened,
            times: times.clone(),
            rows: &mut |segment, program| rows(segment, program, &code),
        };
        if let Origin::Viewer(..) = trace.origin {
            self.read(&opened, code, &mut sink);
            return Ok(());
        }
        let decoded = self.decoder.window(
            opened.bytes(),
            &opened.index.get().unwrap_or_default(),
            times,
            &mut { code },
            &mut sink,
        );
        decoded.map_err(|reason| Error::file(&trace.path, reason))
    }
}

struct WindowRows<'a> {
    trace: &'a OpenTrace,
    times: Range<Cycles>,
    rows: &'a mut dyn FnMut(&WaveSegment<'_>, &Program),
}

impl Sink for WindowRows<'_> {
    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let touches = |row: &Row| row.time <= self.times.end && row.end() >= self.times.start;
        if !self.trace.bytes().is_empty() || segment.rows.iter().any(touches) {
            (self.rows)(segment, program);
        }
    }

    fn release(&mut self, bytes: Range<usize>) {
        self.trace.release(bytes);
    }
}
