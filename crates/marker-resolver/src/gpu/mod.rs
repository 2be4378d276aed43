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
mod steps;
mod wave;
mod wave_stack;
mod word_list;
mod words;

use capture::{Error, Findings, Outcome, Reader, diagnosis};

use self::regions::RegionTable;
use self::sink::TraceSink;
use crate::emitter::Emitter;
use crate::visitor::{Ending, Sites, Visitor};

/// What a thread keeps from one trace to the next, so that it looks each instruction up once.
#[derive(Default)]
pub(crate) struct Worker {
    reader: Option<Reader>,
    /// By lane.
    regions: Vec<RegionTable>,
}

impl Worker {
    /// Reads a trace into the emitters from `start`, one for each lane.
    pub fn read<'a, V: Visitor>(
        &mut self,
        start: impl Fn() -> Emitter<'a, V>,
        may_split: bool,
    ) -> Result<Outcome<Vec<V::Output>>, Error> {
        let mut out = start();
        let (capture, trace, job) = (out.cx.capture, out.cx.trace, out.job);
        let reader = self.reader.get_or_insert_default();
        let opened = match trace.open() {
            Ok(opened) => opened,
            Err(error) => {
                out.findings.add(diagnosis::unreadable(&error));
                let sites = Sites { program: reader.program(), code: capture.code_map(trace, None) };
                return out.finish(&Ending { sites, end: 0, clock: None, samples: &[], reference_hertz: None });
            }
        };
        let code = capture.code_map(trace, Some(opened.header.generation));
        if !reader.prepare(&code) {
            self.regions.clear();
        }
        let count = if may_split { opened.lanes() } else { 1 };
        self.regions.resize_with(count.max(self.regions.len()), RegionTable::default);
        let outs = std::iter::once(out).chain(std::iter::repeat_with(&start));
        let lanes = self.regions[..count].iter_mut().zip(outs).enumerate();
        let mut sinks: Vec<_> =
            lanes.map(|(lane, (regions, out))| TraceSink::new(out, code, &opened, regions, (lane, count))).collect();

        let summary = reader.read_in_lanes(&opened, code, &mut sinks);
        sinks.iter_mut().for_each(|sink| sink.retire_all(&summary));
        let can_join = sinks.iter().all(TraceSink::can_be_joined);
        let mut findings = Findings::join(sinks.iter_mut().map(TraceSink::take_findings));
        if count > 1 && !(can_join && findings.can_be_joined()) && !job.is_stopped() {
            drop(sinks);
            return self.read(start, false);
        }
        opened.conclude(trace, &summary, &mut findings);
        let mut outputs = Vec::new();
        for (lane, sink) in sinks.into_iter().enumerate() {
            let outcome = sink.finish(&summary, Sites { program: reader.program_of(lane), code })?;
            outputs.extend(outcome.output);
            findings.merge(outcome.findings);
        }
        Ok(Outcome { output: outputs, findings })
    }
}
