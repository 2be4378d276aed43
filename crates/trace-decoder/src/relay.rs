//! Carries a decoder's calls to a sink on another thread, in the same order and with the same arguments.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::time::Duration;

use crate::*;

/// Large enough to pay for waking a thread, small enough to stay in the cache that the cores share.
const BATCH_BYTES: usize = 256 << 10;
/// How many batches the decoder may be ahead.
const LEAD: usize = 8;
/// How long the sink's thread waits for a batch before it looks for other work again.
const PATIENCE: Duration = Duration::from_micros(200);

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
    Release(Range<usize>),
}

#[derive(Default)]
struct Batch {
    calls: Vec<Call>,
    rows: Vec<Row>,
    words: Vec<ShaderData>,
    other_simd: Vec<OtherSimd>,
    /// Those that no earlier batch had.
    sites: Vec<Site>,
}

impl Batch {
    fn bytes(&self) -> usize {
        size_of_val(&*self.calls)
            + size_of_val(&*self.rows)
            + size_of_val(&*self.words)
            + size_of_val(&*self.other_simd)
    }

    /// Makes the calls, and leaves the batch empty unless the sink stops them.
    fn play(&mut self, program: &mut Program, sink: &mut dyn Sink) -> ControlFlow<()> {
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
                Call::Release(bytes) => sink.release(bytes),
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

/// The two ends, for a sink with these needs.
pub(crate) fn relay(needs: Needs) -> (Recorder, Player) {
    let ((to_player, from_recorder), (to_recorder, from_player)) = (sync_channel(LEAD), channel());
    let (batch, known_sites) = (Batch::default(), Program::default().site_count());
    let recorder = Recorder { needs, batch, known_sites, is_heard: true, full: to_player, empty: from_player };
    (recorder, Player { full: from_recorder, empty: to_recorder })
}

/// Stands in for the sink on the decoder's thread.
pub(crate) struct Recorder {
    needs: Needs,
    batch: Batch,
    known_sites: usize,
    is_heard: bool,
    full: SyncSender<Batch>,
    empty: Receiver<Batch>,
}

impl Recorder {
    fn record(&mut self, call: Call) {
        self.batch.calls.push(call);
        if self.batch.bytes() >= BATCH_BYTES {
            self.send();
        }
    }

    pub(crate) fn send(&mut self) {
        let batch = std::mem::replace(&mut self.batch, self.empty.try_recv().unwrap_or_default());
        self.is_heard = self.full.send(batch).is_ok();
    }
}

impl Sink for Recorder {
    fn needs(&self) -> Needs {
        self.needs
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let known = std::mem::replace(&mut self.known_sites, program.site_count());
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
        if self.is_heard { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    /// Sent at once: a long stretch without records must not pile up in memory.
    fn release(&mut self, bytes: Range<usize>) {
        self.batch.calls.push(Call::Release(bytes));
        self.send();
    }
}

/// The sink's end. Dropping it stops the decoder within about a megabyte.
pub(crate) struct Player {
    full: Receiver<Batch>,
    empty: Sender<Batch>,
}

impl Player {
    /// Calls `sink` until the [`Recorder`] is dropped, or the sink asks to stop. While it has no calls to make, it
    /// does `other_work`, which says whether there was any.
    pub(crate) fn play(self, sink: &mut dyn Sink, mut other_work: impl FnMut() -> bool) -> ControlFlow<()> {
        let (mut program, mut patience) = (Program::default(), Duration::ZERO);
        loop {
            match self.full.recv_timeout(std::mem::take(&mut patience)) {
                Ok(mut batch) => {
                    batch.play(&mut program, sink)?;
                    // After its last batch, the recorder is gone.
                    let _ = self.empty.send(batch);
                }
                Err(RecvTimeoutError::Timeout) if other_work() => {}
                Err(RecvTimeoutError::Timeout) => patience = PATIENCE,
                Err(RecvTimeoutError::Disconnected) => return ControlFlow::Continue(()),
            }
        }
    }
}
