//! An engine's calls, kept so that they can be made later, in the same order and with the same arguments.

use std::ops::{ControlFlow, Range};

use super::Lane;
use crate::cut::Word;
use crate::segments::{RawSegment, SegmentHead, Stitching};
use crate::stitch::Anchor;
use crate::*;

/// A call of the [`Sink`]. Ranges point into the lists of its batch.
enum Call {
    Wave { head: SegmentHead, rows: Range<usize>, anchors: Range<usize>, words: Range<usize> },
    Occupancy(Occupancy),
    ShaderData(Range<usize>),
    SlotWords { slot: Slot, origin: Cycles, words: Range<usize> },
    Clock(ClockSample),
    Counters(CounterSample),
    OtherSimd(Range<usize>),
    Event(Event),
    Problem(Problem),
    Seam,
    Progress(u64),
}

/// Which lanes get a call.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    All,
    /// The lane that this number comes to, counting round and round.
    Lane(u16),
}

impl Audience {
    const FIRST: Audience = Audience::Lane(0);

    /// The busy slots of a compute unit are the first few of each SIMD. These odd factors spread them evenly over any
    /// number of lanes that is a power of two.
    fn of(slot: Slot) -> Audience {
        Audience::Lane(u16::from(slot.wave()) + 9 * u16::from(slot.simd()) + 5 * u16::from(slot.cu()))
    }
}

#[derive(Default)]
pub(super) struct Batch {
    /// The number of its first call in the whole trace.
    pub(super) first_call: u64,
    calls: Vec<Call>,
    /// By call. They are apart, so that a lane reads little of the calls of others.
    audiences: Vec<Audience>,
    rows: Vec<Row>,
    anchors: Vec<Anchor>,
    words: Vec<ShaderData>,
    slot_words: Vec<Word>,
    other_simd: Vec<OtherSimd>,
}

impl Batch {
    pub(super) fn clear(&mut self) {
        self.calls.clear();
        self.audiences.clear();
        self.rows.clear();
        self.anchors.clear();
        self.words.clear();
        self.slot_words.clear();
        self.other_simd.clear();
    }

    pub(super) fn call_count(&self) -> u64 {
        self.calls.len() as u64
    }

    /// Makes the calls of the lane with this `index`, of `count`.
    pub(super) fn play(
        &mut self,
        header: Header,
        (index, count): (usize, usize),
        stitching: &mut Stitching,
        Lane { code, sink }: &mut Lane<'_>,
    ) -> ControlFlow<()> {
        for (number, (call, &audience)) in (self.first_call..).zip(self.calls.iter().zip(&self.audiences)) {
            if matches!(audience, Audience::Lane(lane) if usize::from(lane) & (count - 1) != index) {
                continue;
            }
            sink.number_call(number);
            match call {
                Call::Wave { head, rows, anchors, words } => {
                    let (anchors, words) = (&self.anchors[anchors.clone()], &self.words[words.clone()]);
                    let segment = RawSegment { head: *head, rows: &mut self.rows[rows.clone()], anchors, words };
                    stitching.deliver(header, segment, *code, *sink);
                }
                Call::Occupancy(record) => sink.occupancy(record),
                Call::ShaderData(words) => sink.shader_data(&self.words[words.clone()]),
                &Call::SlotWords { slot, origin, ref words } => {
                    sink.slot_words(SlotWords { slot, origin, words: &self.slot_words[words.clone()] });
                }
                Call::Clock(sample) => sink.clock(*sample),
                Call::Counters(sample) => sink.counters(sample),
                Call::OtherSimd(records) => sink.other_simd(&self.other_simd[records.clone()]),
                Call::Event(event) => sink.event(event),
                Call::Problem(problem) => sink.problem(problem.clone()),
                Call::Seam => sink.seam(),
                Call::Progress(offset) => sink.progress(*offset)?,
            }
        }
        ControlFlow::Continue(())
    }
}

/// Returns where the `records` now are.
fn append<T: Copy>(list: &mut Vec<T>, records: &[T]) -> Range<usize> {
    list.extend_from_slice(records);
    list.len() - records.len()..list.len()
}

/// Stands in for the sink.
pub(crate) struct Recorder<'a> {
    pub(super) needs: Needs,
    /// Without one, the calls are dropped.
    pub(super) batch: Option<&'a mut Batch>,
    /// The bytes that the last stage releases. A search for loads, or for the end of damage, can read far more.
    pub(super) nearby: Range<usize>,
    pub(super) release: &'a dyn Fn(Range<usize>),
}

impl Recorder<'_> {
    #[inline(always)]
    fn record(&mut self, audience: Audience, call: impl FnOnce(&mut Batch) -> Call) {
        if let Some(batch) = &mut self.batch {
            let call = call(batch);
            batch.calls.push(call);
            batch.audiences.push(audience);
        }
    }

    pub(crate) fn segment(&mut self, segment: &RawSegment<'_>) {
        self.record(Audience::of(segment.head.wave.slot), |batch| Call::Wave {
            head: segment.head,
            rows: append(&mut batch.rows, segment.rows),
            anchors: append(&mut batch.anchors, segment.anchors),
            words: append(&mut batch.words, segment.words),
        });
    }
}

impl Sink for Recorder<'_> {
    fn needs(&self) -> Needs {
        self.needs
    }

    fn occupancy(&mut self, record: &Occupancy) {
        self.record(Audience::of(record.slot), |_| Call::Occupancy(*record));
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        let by_slot = words.first().filter(|_| self.needs.shader_data == ShaderDataNeed::WithWaves);
        let audience = by_slot.map_or(Audience::FIRST, |word| Audience::of(word.slot));
        self.record(audience, |batch| Call::ShaderData(append(&mut batch.words, words)));
    }

    fn slot_words(&mut self, SlotWords { slot, origin, words }: SlotWords<'_>) {
        self.record(Audience::of(slot), |batch| Call::SlotWords {
            slot,
            origin,
            words: append(&mut batch.slot_words, words),
        });
    }

    fn clock(&mut self, sample: ClockSample) {
        self.record(Audience::FIRST, |_| Call::Clock(sample));
    }

    fn counters(&mut self, sample: &CounterSample) {
        self.record(Audience::FIRST, |_| Call::Counters(*sample));
    }

    fn other_simd(&mut self, records: &[OtherSimd]) {
        self.record(Audience::FIRST, |batch| Call::OtherSimd(append(&mut batch.other_simd, records)));
    }

    fn event(&mut self, event: &Event) {
        self.record(Audience::FIRST, |_| Call::Event(*event));
    }

    fn problem(&mut self, problem: Problem) {
        self.record(Audience::All, |_| Call::Problem(problem));
    }

    fn seam(&mut self) {
        self.record(Audience::All, |_| Call::Seam);
    }

    fn progress(&mut self, offset: u64) -> ControlFlow<()> {
        self.record(Audience::All, |_| Call::Progress(offset));
        ControlFlow::Continue(())
    }

    fn release(&mut self, bytes: Range<usize>) {
        if !self.nearby.contains(&bytes.end) {
            (self.release)(bytes);
        }
    }
}
