//! From the file of a GPU trace to its records.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use trace_decoder::{Cycles, Decoder, Generation, Header, Index, Needs, Pass, Program, Sink, Summary, WaveSegment};

use crate::{Capture, CodeMap, Error, Findings, Mapped, Trace, diagnosis};

/// Visitors keep tables by site for each trace, so the sites of earlier kernels must not pile up.
const SITES_KEPT: usize = 20_000;

/// A GPU trace that is ready to be read.
#[derive(Debug)]
pub struct OpenTrace {
    /// What it says about itself.
    pub header: Header,
    pub(crate) bytes: Mapped,
    /// Its place in [`Capture::traces`].
    number: usize,
}

impl Trace {
    /// Opens a GPU trace, or says why it is none.
    pub fn open(&self) -> Result<OpenTrace, String> {
        let bytes = Mapped::open(&self.path).map_err(|error| error.to_string())?;
        if bytes.is_empty() {
            return Err("the file is empty".to_owned());
        }
        if bytes.iter().take(4096).all(|&byte| byte == 0) {
            return Err(
                "the file starts with zeros instead of a header: the GPU wrote nothing into this buffer".to_owned()
            );
        }
        let header = Header::parse(&bytes).map_err(|error| error.to_string())?;
        Ok(OpenTrace { header, bytes, number: self.index })
    }
}

impl OpenTrace {
    /// Its tokens, header included.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// For [`Sink::release`]: takes these bytes out of resident memory.
    pub fn release(&self, bytes: Range<usize>) {
        self.bytes.release(bytes);
    }

    /// Adds to `found` what only the end of reading `trace` shows.
    pub fn conclude(&self, trace: &Trace, summary: &Summary, found: &mut Findings) {
        let (path, size) = (&trace.path, self.bytes.len() as u64);
        if self.bytes.current_size() != size {
            found.add(diagnosis::still_written(path, size));
        }
        if summary.padding > size / 2 {
            let has_waves = found.all_waves > 0 || !found.other_kernels.is_empty();
            found.add(diagnosis::padding(path, size, summary.padding, has_waves));
        }
        if found.stitched < found.instructions && !found.has_problems() {
            found.add(diagnosis::unstitched(path, found.instructions - found.stitched));
        }
    }
}

/// The index of each trace, once they are asked for.
#[derive(Debug, Default)]
pub(crate) struct Indexes(OnceLock<Vec<Mutex<Index>>>);

impl Indexes {
    fn get(&self, trace: &OpenTrace) -> Option<Index> {
        Some(self.0.get()?.get(trace.number)?.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }

    /// A pass that stopped early does not replace the index of a longer one.
    fn offer(&self, trace: &OpenTrace, index: Index) {
        if let Some(kept) = self.0.get().and_then(|indexes| indexes.get(trace.number)) {
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            if index.reach() >= kept.reach() {
                *kept = index;
            }
        }
    }
}

impl Capture {
    /// From now on, each pass that needs instructions leaves an index of its traces, which makes [`Reader::window`]
    /// fast. Indexes stay in memory, and take about a sixtieth of the traces' size.
    pub fn keep_indexes(&self) {
        self.indexes.0.get_or_init(|| self.traces.iter().map(|_| Mutex::default()).collect());
    }
}

/// What a thread keeps from one trace to the next, so that it disassembles each instruction once.
#[derive(Debug, Default)]
pub struct Reader {
    decoder: Decoder,
    /// The dispatch and GPU of the last trace.
    last: Option<(usize, Option<Generation>)>,
}

impl Reader {
    /// Gets ready for a trace of `code`. Returns whether the sites of earlier traces keep their numbers.
    pub fn prepare(&mut self, code: &CodeMap<'_>) -> bool {
        let keeps_sites = self.last.replace((code.dispatch, code.generation)).is_some_and(|(last, generation)| {
            generation == code.generation
                && code.capture.code[last].agrees_with(&code.capture.code[code.dispatch])
                && (last == code.dispatch || self.program().site_count() < SITES_KEPT)
        });
        if !keeps_sites {
            self.decoder.forget_code();
        }
        keeps_sites
    }

    /// Gives `sink` the records of `trace`. `is_helped` gives the decoder a thread of its own.
    pub fn read(&mut self, trace: &OpenTrace, mut code: CodeMap<'_>, is_helped: bool, sink: &mut dyn Sink) -> Summary {
        let indexes = &code.capture.indexes;
        let mut index = indexes.get(trace);
        let pass = Pass { helpers: is_helped.into(), index: index.as_mut() };
        // The header, which alone can fail, has been read.
        let summary = self.decoder.decode_with(&trace.bytes, &mut code, sink, pass).unwrap_or_default();
        if let Some(index) = index {
            indexes.offer(trace, index);
        }
        summary
    }

    /// Gives `rows` each run of rows of a GPU trace that overlaps or touches `times`, as a whole pass has them, with
    /// their program and their code. See [`Decoder::window`].
    ///
    /// Without [`Capture::keep_indexes`] and a pass after it, the trace is read from its start.
    pub fn window(
        &mut self,
        capture: &Capture,
        trace: &Trace,
        times: Range<Cycles>,
        mut rows: impl FnMut(&WaveSegment<'_>, &Program, &CodeMap<'_>),
    ) -> Result<(), Error> {
        let opened = trace.open().map_err(|reason| Error::file(&trace.path, reason))?;
        let code = capture.code_map(trace, Some(opened.header.generation));
        self.prepare(&code);
        let index = capture.indexes.get(&opened).unwrap_or_default();
        let mut sink = WindowRows { trace: &opened, rows: &mut |segment, program| rows(segment, program, &code) };
        let decoded = self.decoder.window(&opened.bytes, &index, times, &mut { code }, &mut sink);
        decoded.map_err(|reason| Error::file(&trace.path, reason))
    }

    /// The instructions that it has met.
    pub fn program(&self) -> &Program {
        self.decoder.program()
    }
}

struct WindowRows<'a> {
    trace: &'a OpenTrace,
    rows: &'a mut dyn FnMut(&WaveSegment<'_>, &Program),
}

impl Sink for WindowRows<'_> {
    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        (self.rows)(segment, program);
    }

    fn release(&mut self, bytes: Range<usize>) {
        self.trace.release(bytes);
    }
}
