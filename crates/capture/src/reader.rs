//! From the file of a GPU trace to its records.

use std::ops::Range;

use trace_decoder::{Decoder, Generation, Header, Program, Sink, Summary};

use crate::{CodeMap, Findings, Mapped, Trace, diagnosis};

/// Visitors keep tables by site for each trace, so the sites of earlier kernels must not pile up.
const SITES_KEPT: usize = 20_000;

/// A GPU trace that is ready to be read.
#[derive(Debug)]
pub struct OpenTrace {
    /// What it says about itself.
    pub header: Header,
    pub(crate) bytes: Mapped,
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
        Ok(OpenTrace { header, bytes })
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
        let decoded = if is_helped {
            self.decoder.decode_ahead(&trace.bytes, &mut code, sink)
        } else {
            self.decoder.decode(&trace.bytes, &mut code, sink)
        };
        // The header, which alone can fail, has been read.
        decoded.unwrap_or_default()
    }

    /// The instructions that it has met.
    pub fn program(&self) -> &Program {
        self.decoder.program()
    }
}
