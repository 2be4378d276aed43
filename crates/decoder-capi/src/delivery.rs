//! Batches one trace's records the way AMD's tools expect them.

use std::ops::ControlFlow;

use gpu_table::Architecture;
use trace_decoder::{
    Change, ClockSample, CounterSample, Cycles, Event, Header, List, Needs, Occupancy, OtherSimd, Problem, ProblemKind,
    Program, ShaderData, ShaderDataNeed, Sink, WaveSegment,
};

use crate::abi::{self, Info, Record};
use crate::callbacks::Consumer;
use crate::convert;
use crate::handle::Settings;
use crate::hidden_latency::HiddenLatency;
use crate::markers::Markers;
use crate::waves::{Waves, capacity_bytes};

/// Records per callback, where they are not held to the end. rocprofv3 writes a file for each batch.
const BATCH: usize = 1 << 16;

/// Empty between traces, and kept for their capacity.
#[derive(Default)]
pub(crate) struct Buffers {
    waves: Waves,
    /// The starts at time zero that stand in for those before the trace. They go first, to keep occupancy in order.
    missed_starts: Vec<abi::Occupancy>,
    occupancy: List<abi::Occupancy>,
    shader_data: Vec<abi::ShaderData>,
    realtime: Vec<abi::Realtime>,
    counters: Vec<abi::PerfEvent>,
    other_simd: Vec<abi::OtherSimd>,
}

impl Buffers {
    pub(crate) fn capacity_bytes(&self) -> usize {
        self.waves.capacity_bytes()
            + capacity_bytes(&self.missed_starts)
            + self.occupancy.capacity_bytes()
            + capacity_bytes(&self.shader_data)
            + capacity_bytes(&self.realtime)
            + capacity_bytes(&self.counters)
            + capacity_bytes(&self.other_simd)
    }
}

pub(crate) struct Delivery<'a> {
    consumer: &'a mut Consumer,
    buffers: &'a mut Buffers,
    header: Header,
    architecture: &'static Architecture,
    markers: Option<Markers<'a>>,
    hidden_latency: Option<HiddenLatency>,
    /// The caller has asked for that, or the trace is double-buffered and so has no bound on its length.
    sends_occupancy_early: bool,
    warnings: Vec<Info>,
}

impl<'a> Delivery<'a> {
    pub(crate) fn begin(
        consumer: &'a mut Consumer,
        buffers: &'a mut Buffers,
        header: Header,
        settings: &Settings,
        markers: Option<Markers<'a>>,
    ) -> Self {
        consumer.send_gfxip(header.generation.major());
        let (architecture, hidden_latency) =
            (settings.code.architecture(header), settings.finds_hidden_latency.then(HiddenLatency::default));
        let sends_occupancy_early = header.is_double_buffered() || consumer.filter.is_immediate(abi::Occupancy::TYPE);
        Self {
            consumer,
            buffers,
            header,
            architecture,
            markers,
            hidden_latency,
            sends_occupancy_early,
            warnings: Vec::new(),
        }
    }

    /// Sends all that is left.
    pub(crate) fn finish(mut self, program: &Program) {
        self.buffers.waves.clear();
        self.flush_occupancy();
        flush(self.consumer, &mut self.buffers.shader_data);
        flush(self.consumer, &mut self.buffers.realtime);
        flush(self.consumer, &mut self.buffers.other_simd);
        // Never batched: rocprofv3 keeps only the counters of the last call.
        flush(self.consumer, &mut self.buffers.counters);
        if self.markers.take().is_some_and(|markers| markers.finish(self.consumer)) {
            self.warn(Info::MARKER_INCOMPLETE);
        }
        if let Some(analysis) = self.hidden_latency {
            self.consumer.send_unfiltered(&mut analysis.finish(program));
        }
        for warning in self.warnings {
            self.consumer.send(&mut [warning]);
        }
    }

    fn flush_occupancy(&mut self) {
        let Buffers { missed_starts, occupancy, .. } = self.buffers;
        occupancy.insert_all(missed_starts.drain(..).map(|start| (0, start)));
        self.consumer.send(occupancy);
        occupancy.clear();
    }

    #[inline(never)]
    fn unusual_occupancy(&mut self, record: &Occupancy, is_start: bool) {
        if let Some(markers) = &mut self.markers {
            markers.occupancy(record, self.consumer);
        }
        if record.change == Change::EndWithoutStart {
            self.buffers.missed_starts.push(convert::occupancy(record, Cycles(0), true));
        }
        self.buffers.occupancy.push(convert::occupancy(record, record.time, is_start));
        let is_full = self.buffers.occupancy.len() >= BATCH || self.consumer.filter.is_immediate(abi::Occupancy::TYPE);
        if is_full && self.sends_occupancy_early {
            self.flush_occupancy();
        }
    }

    fn warn(&mut self, warning: Info) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

fn flush<R: Record>(consumer: &mut Consumer, records: &mut Vec<R>) {
    consumer.send(records);
    records.clear();
}

fn batch<R: Record>(consumer: &mut Consumer, records: &mut Vec<R>, more: impl IntoIterator<Item = R>) {
    records.extend(more);
    if records.len() >= BATCH || consumer.filter.is_immediate(R::TYPE) {
        flush(consumer, records);
    }
}

impl Sink for Delivery<'_> {
    fn needs(&self) -> Needs {
        let (wants, is_analysed) = (|kind| self.consumer.filter.wants(kind), self.hidden_latency.is_some());
        let has_words = wants(abi::ShaderData::TYPE) || wants(abi::Marker::TYPE);
        Needs {
            instructions: wants(abi::Wave::TYPE) || is_analysed,
            shader_data: if has_words { ShaderDataNeed::Batched } else { ShaderDataNeed::None },
            hardware: wants(abi::PerfEvent::TYPE) || wants(abi::OtherSimd::TYPE) || is_analysed,
        }
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        self.buffers.waves.add(segment, program, self.header.generation, self.consumer);
        if let Some(analysis) = &mut self.hidden_latency {
            analysis.wave(segment, program);
        }
        if segment.end.is_some_and(|end| end.cut_off) {
            self.warn(Info::WAVE_INCOMPLETE);
        }
    }

    fn occupancy(&mut self, record: &Occupancy) {
        let is_start = matches!(record.change, Change::Start | Change::Restored);
        let is_usual =
            self.markers.is_none() && record.change != Change::EndWithoutStart && !self.sends_occupancy_early;
        if !(is_usual && self.buffers.occupancy.push_in_room(convert::occupancy(record, record.time, is_start))) {
            self.unusual_occupancy(record, is_start);
        }
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        batch(self.consumer, &mut self.buffers.shader_data, words.iter().map(convert::shader_data));
        if let Some(markers) = &mut self.markers {
            words.iter().for_each(|word| markers.word(word, self.consumer));
        }
    }

    fn clock(&mut self, sample: ClockSample) {
        let record = abi::Realtime { shader_clock: sample.time.0, realtime_clock: sample.reference, reserved: 0 };
        batch(self.consumer, &mut self.buffers.realtime, [record]);
    }

    fn counters(&mut self, sample: &CounterSample) {
        self.buffers.counters.push(convert::counters(sample));
    }

    fn other_simd(&mut self, records: &[OtherSimd]) {
        if let Some(analysis) = &mut self.hidden_latency {
            analysis.other_simd(records);
        }
        let traced = self.header.traced();
        let records = records.iter().map(|record| convert::other_simd(record, traced));
        batch(self.consumer, &mut self.buffers.other_simd, records);
    }

    fn event(&mut self, event: &Event) {
        convert::send_event(self.consumer, event, self.architecture);
    }

    fn problem(&mut self, problem: Problem) {
        if let (Some(markers), ProblemKind::PacketLoss { .. } | ProblemKind::Garbage { .. }) =
            (&mut self.markers, &problem.kind)
        {
            markers.lose_words(self.consumer);
        }
        self.warn(match problem.kind {
            ProblemKind::PacketLoss { .. } | ProblemKind::Garbage { .. } => Info::DATA_LOST,
            ProblemKind::MissingCode { .. } | ProblemKind::CodeMismatch { .. } => Info::STITCH_INCOMPLETE,
            ProblemKind::UnfinishedWaves { .. } => Info::WAVE_INCOMPLETE,
            // AMD's interface has no word for the others, and they cost no record.
            _ => return,
        });
    }

    fn progress(&mut self, _: u64) -> ControlFlow<()> {
        if self.consumer.result().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
