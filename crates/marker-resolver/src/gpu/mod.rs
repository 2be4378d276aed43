//! Reads one GPU trace: from the decoder's records to spans.
//!
//! [`sink`] keeps a [`wave`] for each slot. A wave's [`words`] go straight to its stack, or in [`pairs`] to a visitor that
//! only sums. If its instructions are traced too, [`rows`] first merges words and rows in order of time. It sums each
//! basic [`block`] by the [`regions`] of its instructions, and [`nesting`] fits those around the markers.

mod block;
mod kernels;
mod known_words;
mod marker_table;
mod nesting;
mod pairs;
mod regions;
mod rows;
mod shared;
mod sink;
mod wave;
mod wave_stack;
mod words;

use capture::{Error, Outcome, Reader, diagnosis};

use self::regions::RegionTable;
use self::sink::TraceSink;
use crate::emitter::Emitter;
use crate::visitor::{Ending, Sites, Visitor};

/// What a thread keeps from one trace to the next, so that it looks each instruction up once.
#[derive(Default)]
pub(crate) struct Worker {
    reader: Option<Reader>,
    regions: RegionTable,
}

impl Worker {
    pub fn read<V: Visitor>(&mut self, mut out: Emitter<'_, V>) -> Result<Outcome<V::Output>, Error> {
        let (capture, trace) = (out.cx.capture, out.cx.trace);
        let reader = self.reader.get_or_insert_default();
        let opened = match trace.open() {
            Ok(opened) => opened,
            Err(error) => {
                out.findings.add(diagnosis::unreadable(&error));
                let sites = Sites { program: reader.program(), code: capture.code_map(trace, None) };
                return out.finish(&Ending { sites, end: 0, clock: None, samples: &[], reference_hertz: None });
            }
        };
        out.cx.header = Some(opened.header);
        let code = capture.code_map(trace, Some(opened.header.generation));
        out.cx.architecture = code.architecture(opened.header);
        if !reader.prepare(&code) {
            self.regions = RegionTable::default();
        }
        self.regions.begin_trace();

        let mut sink = TraceSink::new(out, code, &opened, &mut self.regions);
        let summary = reader.read_with_threads(&opened, code, &mut sink);
        sink.finish(&summary, Sites { program: reader.program(), code })
    }
}
