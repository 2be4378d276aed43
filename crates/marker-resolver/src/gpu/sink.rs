//! Receives the decoder's records, and hands each to its wave or to the visitor.

use std::ops::{ControlFlow, Range};

use capture::{Clock, CodeMap, Error, Findings, OpenTrace, Outcome, ProblemKind, Samples, limits};
use trace_decoder::{
    Category, Change, ClockSample, CounterSample, Event, MOST_CODE_PROBLEMS, Occupancy, OtherSimd, Pc, Program,
    ShaderData, ShaderDataNeed, Sink, SiteId, Slot, SlotWords, Summary, WaveSegment,
};

use super::kernels::{KernelEntry, Kernels, MAX_UNNAMED};
use super::regions::RegionTable;
use super::shared::Shared;
use super::wave::ActiveWave;
use super::word_list::WordList;
use crate::diagnosis;
use crate::emitter::Emitter;
use crate::span::{Actor, Loss, LossCause, Track};
use crate::visitor::{Ending, Sites, Visitor};

/// Further losses lengthen the last one.
const MOST_LOSSES: usize = 1 << 16;
/// Traced waves have the decoder's numbers, which are the same in every pass. The others count from here, since most
/// passes skip them. A trace would need a terabyte for that many traced waves.
const FIRST_UNTRACED: u64 = 1_000_000_000;

pub(super) struct TraceSink<'a, 'w, V> {
    shared: Shared<'a, 'w, V>,
    kernels: Kernels,
    /// By slot. A wave stays until the next one starts, since words may trail its end.
    waves: Box<[Option<Box<ActiveWave<'a>>>; Slot::COUNT]>,
    /// By slot: the last wave, once finished, for its buffers.
    spares: Vec<Option<Box<ActiveWave<'a>>>>,
    /// By slot: whether its wave's kernel is not selected.
    is_skipped: Vec<bool>,
    /// Each with the call in which it was first used.
    used_slots: Vec<(Slot, u64)>,
    next_untraced: u64,
    /// How many flaws in the code the decoder has reported.
    code_problems: usize,
    samples: Samples,
    follows_instructions: bool,
    follows_markers: bool,
    /// Its lane, and how many the trace has.
    lane: usize,
    lanes: usize,
}

impl<'a, 'w, V: Visitor> TraceSink<'a, 'w, V> {
    pub fn new(
        mut out: Emitter<'a, V>,
        code: CodeMap<'a>,
        bytes: &'w OpenTrace,
        regions: &'w mut RegionTable,
        (lane, lanes): (usize, usize),
    ) -> Self {
        (out.cx.header, out.cx.architecture) = (Some(bytes.header), code.architecture(bytes.header));
        // The room of the other lanes is taken.
        out.stack_room = 2 * (limits::OPEN_SCOPES - limits::OPEN_SCOPES / lanes);
        regions.begin_trace();
        let needs = out.needs;
        TraceSink {
            shared: Shared::new(out, code, bytes, regions),
            kernels: Kernels::default(),
            waves: Box::new([const { None }; Slot::COUNT]),
            spares: (0..Slot::COUNT).map(|_| None).collect(),
            is_skipped: vec![false; Slot::COUNT],
            used_slots: Vec::new(),
            next_untraced: FIRST_UNTRACED,
            code_problems: 0,
            samples: Samples::default(),
            follows_instructions: needs.instructions || needs.spans,
            follows_markers: needs.spans || needs.points,
            lane,
            lanes,
        }
    }

    /// Closes the spans that the trace leaves open.
    pub fn retire_all(&mut self, summary: &Summary) {
        const AFTER_ALL_CALLS: u64 = 1 << 63;
        for (slot, first_call) in std::mem::take(&mut self.used_slots) {
            self.shared.out.findings.call = AFTER_ALL_CALLS + first_call;
            self.retire(slot.index(), summary.end.0, false);
        }
    }

    /// Whether a single lane would make the same of its waves. The limits are for a trace, so each lane has a share.
    pub fn can_be_joined(&self) -> bool {
        let Shared { out, tables, .. } = &self.shared;
        let numeric = tables.iter().map(|table| table.numeric).max().unwrap_or(0);
        let counts = [
            (numeric, limits::NUMERIC_MARKERS),
            (out.cx.paths().len(), limits::PATHS),
            (self.kernels.unnamed, MAX_UNNAMED),
            (self.code_problems, MOST_CODE_PROBLEMS),
        ];
        counts.iter().all(|&(count, limit)| count * self.lanes < limit)
            && out.failure.is_none()
            && out.findings.can_be_joined()
            && !out.visitor.depends_on_order()
    }

    pub fn take_findings(&mut self) -> Findings {
        std::mem::take(&mut self.shared.out.findings)
    }

    pub fn finish(self, summary: &Summary, sites: Sites<'_>) -> Result<Outcome<Vec<V::Output>>, Error> {
        let out = self.shared.out;
        let samples = self.samples.as_slice();
        let reference_hertz = summary.reference_hertz.or_else(|| out.cx.architecture?.reference_hertz);
        out.finish(&Ending {
            sites,
            end: summary.end.0,
            clock: Clock::new(samples, reference_hertz),
            samples,
            reference_hertz,
        })
    }

    #[inline]
    fn kernel(&mut self, entry: Pc) -> KernelEntry {
        self.kernels.at(entry, &self.shared.code, &mut self.shared.tables, &mut self.shared.out)
    }

    /// `traced` is the decoder's number for a wave that comes as segments.
    fn admit(&mut self, slot: Slot, begin: u64, kernel: KernelEntry, traced: Option<u64>) {
        self.retire(slot.index(), begin, false);
        self.is_skipped[slot.index()] = !kernel.is_selected;
        if kernel.is_selected {
            let number = traced.unwrap_or(self.next_untraced);
            self.next_untraced += u64::from(traced.is_none());
            let actor = Actor { track: Track::Slot(slot), number, kernel: Some(kernel.scope), begin };
            let previous = self.spares[slot.index()].take();
            self.used_slots.extend(previous.is_none().then_some((slot, self.shared.out.findings.call)));
            self.waves[slot.index()] = Some(ActiveWave::begin(previous, actor, kernel, &mut self.shared));
        }
    }

    #[inline]
    fn retire(&mut self, index: usize, now: u64, is_cut: bool) {
        if let Some(mut wave) = self.waves[index].take() {
            wave.finish(now, is_cut, &mut self.shared);
            self.spares[index] = Some(wave);
        }
    }

    /// Whether the waves of `slot` come as segments.
    fn is_followed(&self, slot: Slot) -> bool {
        self.follows_instructions && self.shared.out.cx.header.is_some_and(|header| header.traces(slot))
    }

    #[cold]
    #[inline(never)]
    fn follow_words(&mut self, slot: Slot, words: impl WordList) {
        match &mut self.waves[slot.index()] {
            _ if !self.follows_markers => {}
            Some(wave) => wave.read(words, &mut self.shared),
            None => words.each().for_each(|word| self.stray_word(&word)),
        }
    }

    fn stray_word(&mut self, word: &ShaderData) {
        if !self.is_skipped[word.slot.index()] && !word.privileged {
            let out = &mut self.shared.out;
            out.findings.count(ProblemKind::StrayMarkers, || diagnosis::stray_markers(&out.cx.trace.path, word));
        }
    }

    fn lose_packets(&mut self, loss: Loss) {
        let losses = &mut self.shared.losses;
        match losses.len() {
            MOST_LOSSES => losses[MOST_LOSSES - 1].end = loss.end,
            _ => losses.push(loss),
        }
        // Batched words are in step with the stream, so their waves must take the loss now.
        for &(slot, _) in &self.used_slots {
            if !self.is_followed(slot)
                && let Some(wave) = &mut self.waves[slot.index()]
            {
                wave.spans.next_loss = self.shared.losses.len() - 1;
                wave.lose_before(u64::MAX, &mut self.shared);
            }
        }
    }
}

impl<V: Visitor> Sink for TraceSink<'_, '_, V> {
    fn needs(&self) -> trace_decoder::Needs {
        let needs = self.shared.out.needs;
        let shader_data =
            if self.follows_markers || needs.shader_data { ShaderDataNeed::WithWaves } else { ShaderDataNeed::None };
        trace_decoder::Needs { instructions: self.follows_instructions, shader_data, hardware: needs.hardware }
    }

    fn number_call(&mut self, number: u64) {
        self.shared.out.findings.call = number;
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let slot = segment.wave.slot;
        if segment.is_first {
            let kernel = self.kernel(segment.wave.launch.entry);
            self.admit(slot, segment.wave.begin.0, kernel, Some(segment.wave.number));
        }
        let Some(wave) = &mut self.waves[slot.index()] else { return };
        let (out, sites) = (&mut self.shared.out, Sites { program, code: self.shared.code });
        let (mut away, mut unstitched) = (0, 0);
        for row in segment.rows.iter().filter(|row| row.site == SiteId::UNKNOWN) {
            *(if row.category == Category::Context { &mut away } else { &mut unstitched }) += 1;
        }
        out.findings.instructions += segment.rows.len() as u64 - away;
        out.findings.stitched += segment.rows.len() as u64 - away - unstitched;
        if out.needs.instructions {
            out.visitor.wave(&wave.spans.stack.actor, segment, &sites, &out.cx);
        }
        if out.needs.shader_data {
            out.visitor.shader_data(segment.shader_data);
        }
        let shader_data = if self.follows_markers { segment.shader_data } else { &[] };
        wave.segment(&WaveSegment { shader_data, ..*segment }, &sites, &mut self.shared);
        if let Some(end) = segment.end {
            self.retire(slot.index(), end.time.0, end.cut_off);
        }
    }

    fn occupancy(&mut self, record: &Occupancy) {
        let (slot, time, kernel) = (record.slot, record.time.0, self.kernel(record.launch.entry));
        if kernel.is_selected {
            let out = &mut self.shared.out;
            let is_new = matches!(record.change, Change::Start | Change::EndWithoutStart);
            out.findings.all_waves += u64::from(is_new);
            out.findings.used_traced_unit |= record.traced;
            out.visitor.occupancy(record, kernel.scope, &out.cx);
        }
        if !self.follows_markers || self.is_followed(slot) {
            return;
        }
        let running = self.waves[slot.index()].as_mut().filter(|wave| wave.spans.end == u64::MAX);
        match (record.change, running) {
            (Change::Start, _) | (Change::Restored, None) => self.admit(slot, time, kernel, None),
            (Change::End, Some(wave)) => wave.spans.end = time,
            (Change::Vanished | Change::EndWithoutStart, _) => self.retire(slot.index(), time, false),
            _ => {}
        }
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        if self.shared.out.needs.shader_data {
            self.shared.out.visitor.shader_data(words);
        }
        // Each call has the words of one slot.
        if let Some(first) = words.first() {
            self.follow_words(first.slot, words);
        }
    }

    fn slot_words(&mut self, words: SlotWords<'_>) {
        if self.shared.out.needs.shader_data {
            self.shader_data(&words.iter().collect::<Vec<_>>());
        } else {
            self.follow_words(words.slot, words);
        }
    }

    fn clock(&mut self, sample: ClockSample) {
        self.samples.add(sample);
    }

    fn counters(&mut self, sample: &CounterSample) {
        self.shared.out.visitor.counters(sample);
    }

    fn other_simd(&mut self, records: &[OtherSimd]) {
        self.shared.out.visitor.other_simd(records);
    }

    fn event(&mut self, event: &Event) {
        self.shared.out.visitor.event(event, &self.shared.out.cx);
    }

    fn problem(&mut self, problem: trace_decoder::Problem) {
        use trace_decoder::ProblemKind as Flaw;
        let out = &mut self.shared.out;
        let describe = || capture::diagnosis::flaw(&out.cx.trace.path, &problem, &self.shared.code);
        self.code_problems += usize::from(problem.slot.is_some());
        // Every lane hears of a problem of the whole trace, and the first reports it.
        let reports = problem.slot.is_some() || self.lane == 0;
        let (begin, cause) = match problem.kind {
            Flaw::PacketLoss { since } => (since.0, LossCause::PacketLoss),
            Flaw::Garbage { .. } => (problem.time.0, LossCause::Garbage),
            Flaw::UnfinishedWaves { .. } => (problem.time.0, LossCause::CutShort),
            _ if !reports || problem.slot.is_some_and(|slot| self.is_skipped[slot.index()]) => return,
            _ => return out.findings.add(describe()),
        };
        match cause {
            _ if !reports => {}
            LossCause::PacketLoss => out.findings.count(ProblemKind::PacketLoss, describe),
            LossCause::Garbage => out.findings.count(ProblemKind::Garbage, describe),
            LossCause::CutShort => out.findings.add(describe()),
        }
        let loss = Loss { begin, end: problem.time.0.max(begin), cause };
        out.visitor.lost(&loss);
        if cause == LossCause::PacketLoss && self.follows_markers {
            self.lose_packets(loss);
        }
    }

    fn seam(&mut self) {
        self.shared.out.visitor.seam();
    }

    fn progress(&mut self, offset: u64) -> ControlFlow<()> {
        let out = &self.shared.out;
        out.job.reach(offset);
        let is_useful = out.failure.is_none() && (self.lanes == 1 || self.can_be_joined());
        let goes_on = is_useful && !out.job.is_stopped() && out.visitor.wants_more();
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn release(&mut self, bytes: Range<usize>) {
        self.shared.bytes.release(bytes);
    }
}
