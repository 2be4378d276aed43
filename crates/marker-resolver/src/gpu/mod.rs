//! Reads one GPU trace: from the decoder's records to spans.
//!
//! [`sink`] keeps a [`wave`] for each slot. A wave's words go through its [`reader`] straight to its stack. If its
//! instructions are traced too, [`timing`] first merges words and rows in order of time, [`gather`] tidies
//! interleaved code, and [`nesting`] fits the frames that [`frames`] derives around the markers.

mod frames;
mod gather;
mod kernels;
mod nesting;
mod packed;
mod reader;
mod sink;
mod timing;
mod wave;

use trace_decoder::Decoder;

use self::frames::FrameTree;
use self::sink::TraceSink;
use crate::emitter::{Emitter, Outcome};
use crate::placement::CodeMap;
use crate::{Ending, Error, Sites, Visitor, diagnosis};

/// Visitors keep tables by site for each trace, so the sites of earlier kernels must not pile up.
const SITES_KEPT: usize = 20_000;

/// What a thread keeps from one trace to the next, so that it disassembles each instruction once.
#[derive(Default)]
pub(crate) struct Worker {
    decoder: Option<Decoder>,
    frames: FrameTree,
    /// The dispatch and GPU of the last trace.
    last: Option<(usize, trace_decoder::Generation)>,
}

impl Worker {
    /// `is_helped` gives the decoder a thread of its own.
    pub fn read<V: Visitor>(&mut self, mut out: Emitter<'_, V>, is_helped: bool) -> Result<Outcome<V::Output>, Error> {
        let (capture, trace) = (out.cx.capture, out.cx.trace);
        let decoder = self.decoder.get_or_insert_default();
        let mut code = CodeMap { capture, dispatch: trace.dispatch, generation: None };
        let (bytes, header) = match trace.map() {
            Ok(opened) => opened,
            Err(reason) => {
                out.findings.add(diagnosis::unreadable(&trace.path, reason));
                let sites = Sites { program: decoder.program(), code };
                return out.finish(&Ending { sites, end: 0, clock: None, samples: &[], reference_hertz: None });
            }
        };
        (code.generation, out.cx.header) = (Some(header.generation), Some(header));

        let is_same_code = self.last.replace((trace.dispatch, header.generation)).is_some_and(|(last, generation)| {
            generation == header.generation
                && capture.code[last].agrees_with(&capture.code[trace.dispatch])
                && (last == trace.dispatch || decoder.program().site_count() < SITES_KEPT)
        });
        if !is_same_code {
            decoder.forget_code();
            self.frames = FrameTree::default();
        }
        self.frames.begin_trace();

        let mut sink = TraceSink::new(out, code, &bytes, &mut self.frames);
        let decoded = if is_helped {
            decoder.decode_ahead(&bytes, &mut code, &mut sink)
        } else {
            decoder.decode(&bytes, &mut code, &mut sink)
        };
        // The header, which alone can fail, has been read.
        sink.finish(&decoded.unwrap_or_default(), Sites { program: decoder.program(), code })
    }
}
