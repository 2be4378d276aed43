//! From a GPU trace to its records, whether it is a file or part of a viewer folder.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use file_bytes::Bytes;
use trace_decoder::{Decoder, Generation, Header, Lane, Pass, Program, Sink, Summary};

use crate::capture::Origin;
use crate::input::InputFile;
use crate::window::KeptIndex;
use crate::{CodeMap, Error, Findings, ProblemKind, Trace, diagnosis, viewer};

/// Visitors keep tables by site for each trace, so the sites of earlier kernels must not pile up.
const SITES_KEPT: usize = 20_000;

/// A GPU trace that is ready to be read.
#[derive(Debug)]
pub struct OpenTrace {
    /// What it says about itself.
    pub header: Header,
    records: Records,
    pub(crate) index: Arc<KeptIndex>,
}

#[derive(Debug)]
enum Records {
    Tokens(Arc<InputFile>, Bytes),
    /// An engine of a viewer folder, with the files that turned out to be unreadable.
    Viewer(Arc<viewer::Folder>, u32, Mutex<Vec<Error>>),
}

impl Trace {
    /// Opens a GPU trace, or says why it is none.
    pub fn open(&self) -> Result<OpenTrace, Error> {
        let file = match &self.origin {
            Origin::File(file) | Origin::Thread(file, ..) => file,
            Origin::Viewer(folder, engine) => {
                let records = Records::Viewer(folder.clone(), *engine, Mutex::default());
                return Ok(OpenTrace { header: folder.header(), records, index: self.kept_index.clone() });
            }
        };
        let (bytes, refuse) = (file.bytes()?, |reason: &dyn ToString| Error::file(&self.path, reason.to_string()));
        if bytes.is_empty() {
            return Err(refuse(&"the file is empty"));
        }
        if bytes.iter().take(4096).all(|&byte| byte == 0) {
            return Err(refuse(
                &"the file starts with zeros instead of a header: the GPU wrote nothing into this buffer",
            ));
        }
        let header = Header::parse(&bytes).map_err(|error| refuse(&error))?;
        Ok(OpenTrace { header, records: Records::Tokens(file.clone(), bytes), index: self.kept_index.clone() })
    }
}

impl OpenTrace {
    /// Its tokens, header included. A viewer folder has none.
    pub(crate) fn bytes(&self) -> &[u8] {
        if let Records::Tokens(_, bytes) = &self.records { bytes } else { &[] }
    }

    /// How many [`Lane`]s pay, with the threads that it has. Each looks up the code for itself.
    pub fn lanes(&self) -> usize {
        const BYTES_PER_LANE: usize = 1 << 20;
        /// No compute unit traces more waves.
        const MOST: usize = 32;
        1 << workers::threads().next_power_of_two().min(self.bytes().len() / BYTES_PER_LANE).clamp(1, MOST).ilog2()
    }

    /// For [`Sink::release`]: takes these bytes out of resident memory.
    pub fn release(&self, range: Range<usize>) {
        if let Records::Tokens(_, bytes) = &self.records {
            bytes.release(range);
        }
    }

    /// Adds to `found` what only the end of reading `trace` shows.
    pub fn conclude(&self, trace: &Trace, summary: &Summary, found: &mut Findings) {
        let (path, size) = (&trace.path, self.bytes().len() as u64);
        match &self.records {
            Records::Tokens(file, bytes) => match file.live_size() {
                now if bytes.has_lost_pages() || now.is_some_and(|now| now < size) => {
                    return found.add(diagnosis::shortened(path));
                }
                now if now.is_some_and(|now| now > size) => found.add(diagnosis::still_written(path, size)),
                _ => {}
            },
            Records::Viewer(_, _, errors) => {
                let errors = errors.lock().unwrap_or_else(PoisonError::into_inner);
                errors.iter().for_each(|error| found.add(diagnosis::unreadable(error)));
            }
        }
        // Where garbage happens to stop says nothing about a cut.
        if found.has(ProblemKind::Garbage) {
            found.withdraw(&diagnosis::cut_line(path));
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
    pub(crate) decoder: Decoder,
    /// Stands in for the decoder's program while viewer folders are read.
    listed: Option<Program>,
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
            self.listed = None;
        }
        keeps_sites
    }

    /// Gives `sink` the records of `trace`, on this thread alone.
    pub fn read(&mut self, trace: &OpenTrace, mut code: CodeMap<'_>, sink: &mut dyn Sink) -> Summary {
        match &trace.records {
            // The header, which alone can fail, has been read.
            Records::Tokens(_, bytes) => self.decoder.decode(bytes, &mut code, sink).unwrap_or_default(),
            Records::Viewer(folder, engine, errors) => {
                let (summary, unreadable) = folder.play(*engine, self.listed.get_or_insert_default(), &mut code, sink);
                *errors.lock().unwrap_or_else(PoisonError::into_inner) = unreadable;
                summary
            }
        }
    }

    /// The same on all the threads that the trace has, with a sink for each of [`OpenTrace::lanes`] at most. It leaves
    /// an index, if those are kept.
    pub fn read_in_lanes(&mut self, trace: &OpenTrace, code: CodeMap<'_>, sinks: &mut [impl Sink + Send]) -> Summary {
        let Records::Tokens(_, bytes) = &trace.records else { return self.read(trace, code, &mut sinks[0]) };
        let mut index = trace.index.get().filter(|_| sinks[0].needs().instructions);
        let mut codes = vec![code; sinks.len()];
        let lanes = codes.iter_mut().zip(sinks).map(|(code, sink)| Lane { code, sink }).collect();
        let pass = Pass { index: index.as_mut(), release: &|range| bytes.release(range), ..Pass::default() };
        let summary = self.decoder.decode_with(bytes, lanes, pass).unwrap_or_default();
        index.into_iter().for_each(|index| trace.index.offer(index));
        summary
    }

    /// The instructions that it has met.
    pub fn program(&self) -> &Program {
        self.program_of(0)
    }

    /// The instructions that one lane has met.
    pub fn program_of(&self, lane: usize) -> &Program {
        self.listed.as_ref().unwrap_or(self.decoder.program_of(lane))
    }
}
