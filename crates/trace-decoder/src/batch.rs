//! A decoder's calls, kept so that they can be made later, in the same order and with the same arguments.

use std::ops::{ControlFlow, Range};

use crate::*;

/// A call of the [`Sink`]. Ranges point into the lists of its batch.
enum Call {
    Wave { wave: Wave, is_first: bool, rows: Range<usize>, words: Range<usize>, end: Option<WaveEnd> },
    Occupancy(Occupancy),
    ShaderData(Range<usize>),
    Clock(ClockSample),
    Counters(CounterSample),
    OtherSimd(Range<usize>),
    Event(Event),
    Problem(Problem),
    Progress(u64),
}

#[derive(Default)]
pub(crate) struct Batch {
    calls: Vec<Call>,
    rows: Vec<Row>,
    words: Vec<ShaderData>,
    other_simd: Vec<OtherSimd>,
    /// Those that no earlier batch had.
    sites: Vec<Site>,
}

impl Batch {
    /// Makes the calls, and leaves the batch empty unless the sink stops them. `program` must have been given to
    /// every earlier batch.
    pub(crate) fn play(&mut self, program: &mut Program, sink: &mut dyn Sink) -> ControlFlow<()> {
        program.mirror(self.sites.drain(..));
        for call in self.calls.drain(..) {
            match call {
                Call::Wave { wave, is_first, rows, words, end } => {
                    let (rows, shader_data) = (&self.rows[rows], &self.words[words]);
                    sink.wave(&WaveSegment { wave: &wave, is_first, rows, shader_data, end }, program);
                }
                Call::Occupancy(record) => sink.occupancy(&record),
                Call::ShaderData(words) => sink.shader_data(&self.words[words]),
                Call::Clock(sample) => sink.clock(sample),
                Call::Counters(sample) => sink.counters(&sample),
                Call::OtherSimd(records) => sink.other_simd(&self.other_simd[records]),
                Call::Event(event) => sink.event(&event),
                Call::Problem(problem) => sink.problem(problem),
                Call::Progress(offset) => sink.progress(offset)?,
            }
        }
        self.rows.clear();
        self.words.clear();
        self.other_simd.clear();
        ControlFlow::Continue(())
    }
}

/// Returns where the `records` now are.
fn append<T: Copy>(list: &mut Vec<T>, records: &[T]) -> Range<usize> {
    list.extend_from_slice(records);
    list.len() - records.len()..list.len()
}

/// Stands in for the sink, and fills a [`Batch`].
pub(crate) struct Recorder<'a> {
    pub(crate) needs: Needs,
    pub(crate) batch: &'a mut Batch,
    /// How many sites the batches so far hold.
    pub(crate) known_sites: &'a mut usize,
    pub(crate) release: &'a (dyn Fn(Range<usize>) + Sync),
}

impl Recorder<'_> {
    fn record(&mut self, call: Call) {
        self.batch.calls.push(call);
    }
}

impl Sink for Recorder<'_> {
    fn needs(&self) -> Needs {
        self.needs
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let known = std::mem::replace(self.known_sites, program.site_count());
        self.batch.sites.extend_from_slice(&program.sites()[known..]);
        let WaveSegment { wave: &wave, is_first, rows, shader_data, end } = *segment;
        let (rows, words) = (append(&mut self.batch.rows, rows), append(&mut self.batch.words, shader_data));
        self.record(Call::Wave { wave, is_first, rows, words, end });
    }

    fn occupancy(&mut self, record: &Occupancy) {
        self.record(Call::Occupancy(*record));
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        let words = append(&mut self.batch.words, words);
        self.record(Call::ShaderData(words));
    }

    fn clock(&mut self, sample: ClockSample) {
        self.record(Call::Clock(sample));
    }

    fn counters(&mut self, sample: &CounterSample) {
        self.record(Call::Counters(*sample));
    }

    fn other_simd(&mut self, records: &[OtherSimd]) {
        let records = append(&mut self.batch.other_simd, records);
        self.record(Call::OtherSimd(records));
    }

    fn event(&mut self, event: &Event) {
        self.record(Call::Event(*event));
    }

    fn problem(&mut self, problem: Problem) {
        self.record(Call::Problem(problem));
    }

    fn progress(&mut self, offset: u64) -> ControlFlow<()> {
        self.record(Call::Progress(offset));
        ControlFlow::Continue(())
    }

    fn release(&mut self, bytes: Range<usize>) {
        (self.release)(bytes);
    }
}
