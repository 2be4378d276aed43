//! The one look ahead: a quick pass over a trace, without its instructions, whose result is kept.
//!
//! It serves whatever must be known before a trace is read: where its code was loaded, when its engine was busy, its
//! clock, and how late its markers arrive.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;

use marker_format::Funcmap;
use rustc_hash::FxHashMap;
use trace_decoder::{
    Calibration, Change, ClockSample, CounterSample, Cycles, Dispatch, Event, EventKind, Header, Load, LoadId, Needs,
    Occupancy, Pc, ShaderData, ShaderDataNeed, Sink, Slot,
};

use crate::{Capture, CodeMap, ObjectId, OpenTrace, Reader, Residents, Samples, Trace};

/// Garbage could otherwise supply any number of kernels and loads.
const MOST_LISTED: usize = 4096;
/// How much of a trace its beginning is: what the decoder reads before it first reports progress.
const BEGINNING_BYTES: u64 = 1 << 20;
const MOST_WORDS: usize = 256;

/// What a trace holds, as far as it was read.
#[derive(Debug, Default)]
pub(crate) struct Preview {
    /// `None` if the trace cannot be opened.
    pub header: Option<Header>,
    /// In the order of their first waves.
    pub kernels: Vec<KernelRun>,
    pub loads: BTreeMap<LoadId, Load>,
    pub samples: Samples,
    pub reference_hertz: Option<u64>,
    pub end: Cycles,
    pub has_counters: bool,
}

/// The waves of one trace that began at one address.
#[derive(Debug, Default)]
pub(crate) struct KernelRun {
    pub entry: Pc,
    /// As [`Residents::busy`] defines it.
    pub busy: Range<Cycles>,
    /// Some ran in a slot whose instructions are traced.
    pub is_traced: bool,
    /// Some ran on the traced compute unit, though perhaps on a SIMD that was not traced.
    pub used_traced_cu: bool,
    /// The registers of their first launch.
    pub launch: Option<Dispatch>,
    /// The first words that they wrote, where those can help to tell which code they ran.
    pub words: Vec<u32>,
    /// The delays of their markers under each funcmap that packs a clock, since it is not yet known which of them ran.
    calibrations: Vec<(ObjectId, Calibration)>,
}

/// The previews of one trace.
#[derive(Debug, Default)]
pub(crate) struct Previews {
    beginning: OnceLock<Preview>,
    whole: OnceLock<Preview>,
}

impl Trace {
    /// How far to move its markers back in time, where they carry a clock. `code` is its code.
    pub fn calibration(&self, code: CodeMap<'_>) -> Calibration {
        let mut calibration = Calibration::default();
        for run in &self.preview(code.capture, &mut |_| {}).kernels {
            let own = code.locate(run.entry).map(|place| place.object);
            run.calibrations
                .iter()
                .filter(|(object, _)| Some(*object) == own)
                .for_each(|(_, part)| calibration.merge(part));
        }
        calibration
    }

    /// Whether its [`beginning`](Self::beginning) is all of it.
    pub(crate) fn is_short(&self) -> bool {
        self.size <= BEGINNING_BYTES
    }

    /// The preview of its first megabyte, which nearly always names its code.
    pub(crate) fn beginning(&self, capture: &Capture) -> &Preview {
        match self.is_short() {
            true => self.preview(capture, &mut |_| {}),
            false => self.previews.beginning.get_or_init(|| look(capture, self, BEGINNING_BYTES, &mut |_| {})),
        }
    }

    /// The preview of all of it. If that has to be made, `report` hears how many bytes are done.
    pub(crate) fn preview(&self, capture: &Capture, report: &mut (dyn FnMut(u64) + Send)) -> &Preview {
        self.previews.whole.get_or_init(|| look(capture, self, u64::MAX, report))
    }
}

/// This must not ask where code is, since the answer may wait for this preview.
fn look(capture: &Capture, trace: &Trace, limit: u64, report: &mut (dyn FnMut(u64) + Send)) -> Preview {
    // The run itself reports what is wrong with a trace.
    let Ok(opened) = trace.open() else { return Preview::default() };
    let is_whole = limit == u64::MAX;
    let is_beginning = !is_whole || trace.is_short();
    // No compiler packs clocks beside payloads, whose words would pass for clock samples.
    let packed = |object| {
        let markers = Some(capture.object(object).markers()).filter(|markers| !markers.has_payloads())?;
        markers.funcmap().clock.map(|_| (object, markers.funcmap()))
    };
    let mut looker = Looker {
        preview: Preview { header: Some(opened.header), ..Preview::default() },
        packed: trace.code.objects().filter(|_| is_whole).filter_map(packed).collect(),
        is_beginning,
        keeps_words: is_beginning && !trace.code.loose.is_empty(),
        residents: Vec::new(),
        by_entry: FxHashMap::default(),
        by_slot: vec![None; Slot::COUNT],
        launches: FxHashMap::default(),
        opened: &opened,
        capture,
        limit,
        report,
    };
    let (mut reader, code) = (Reader::default(), capture.code_map(trace, None));
    let summary = match is_beginning {
        true => reader.read(&opened, code, &mut looker),
        false => reader.read_in_lanes(&opened, code, std::slice::from_mut(&mut looker)),
    };
    let Looker { mut preview, residents, launches, .. } = looker;
    for (kernel, residents) in preview.kernels.iter_mut().zip(residents) {
        kernel.busy = residents.busy(summary.end).unwrap_or_default();
        kernel.launch = launches.get(&kernel.entry).copied();
    }
    Preview { end: summary.end, reference_hertz: summary.reference_hertz, ..preview }
}

struct Looker<'a> {
    preview: Preview,
    packed: Vec<(ObjectId, &'a Funcmap)>,
    is_beginning: bool,
    keeps_words: bool,
    /// For each of the preview's kernels.
    residents: Vec<Residents>,
    by_entry: FxHashMap<Pc, usize>,
    /// The kernel of each slot's latest wave.
    by_slot: Vec<Option<usize>>,
    launches: FxHashMap<Pc, Dispatch>,
    opened: &'a OpenTrace,
    capture: &'a Capture,
    limit: u64,
    report: &'a mut (dyn FnMut(u64) + Send),
}

impl Sink for Looker<'_> {
    fn needs(&self) -> Needs {
        let wants_words = self.keeps_words || !self.packed.is_empty();
        let shader_data = if wants_words { ShaderDataNeed::Batched } else { ShaderDataNeed::None };
        // Counters begin with the trace, so a look at all of a long one can pass them by.
        Needs { instructions: false, shader_data, hardware: self.is_beginning }
    }

    fn occupancy(&mut self, record: &Occupancy) {
        let kernels = &mut self.preview.kernels;
        let is_listed = kernels.len() < MOST_LISTED || self.by_entry.contains_key(&record.launch.entry);
        let entry = if is_listed { record.launch.entry } else { Pc::UNKNOWN };
        let index = *self.by_entry.entry(entry).or_insert_with(|| {
            let calibrations = self.packed.iter().map(|&(object, _)| (object, Calibration::default())).collect();
            kernels.push(KernelRun { entry, calibrations, ..KernelRun::default() });
            self.residents.push(Residents::default());
            kernels.len() - 1
        });
        self.residents[index].record(record);
        let (kernel, slot, first) = (&mut kernels[index], record.slot, self.opened.header.traced());
        kernel.used_traced_cu |= slot.cu_number() == first.cu_number();
        kernel.is_traced |= record.traced;
        if record.change == Change::Start {
            self.by_slot[slot.index()] = Some(index);
        }
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        for word in words.iter().filter(|word| !word.privileged) {
            let Some(index) = self.by_slot[word.slot.index()] else { continue };
            let kernel = &mut self.preview.kernels[index];
            if self.keeps_words && kernel.words.len() < MOST_WORDS {
                kernel.words.push(word.value);
            }
            for ((_, calibration), (_, funcmap)) in kernel.calibrations.iter_mut().zip(&self.packed) {
                calibration.add(word, funcmap);
            }
        }
    }

    fn clock(&mut self, sample: ClockSample) {
        self.preview.samples.add(sample);
    }

    fn counters(&mut self, _: &CounterSample) {
        self.preview.has_counters = true;
    }

    fn event(&mut self, event: &Event) {
        match event.kind {
            EventKind::Load(load) if self.preview.loads.len() < MOST_LISTED => {
                self.preview.loads.insert(load.id, load);
            }
            EventKind::Dispatch(launch) if self.launches.len() < MOST_LISTED => {
                self.launches.entry(launch.entry).or_insert(launch);
            }
            _ => {}
        }
    }

    fn progress(&mut self, offset: u64) -> ControlFlow<()> {
        (self.report)(offset);
        if offset >= self.limit || self.capture.options.cancel.is_raised() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn release(&mut self, bytes: Range<usize>) {
        self.opened.release(bytes);
    }
}
