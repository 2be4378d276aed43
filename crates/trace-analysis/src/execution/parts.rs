//! Each wave's time by loop, function and source line, with what it takes to tell their spread.
//!
//! Waves that run side by side share their luck, and often divide the work unevenly on purpose. So they are no
//! independent samples, and their differences are no noise. Sums are therefore also kept by batch: the waves that had
//! begun when the first of them ended.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use marker_resolver::{Build, Capture};
use rustc_hash::FxHashMap;
use trace_decoder::Cycles;

use super::{Execution, Id};

const UNKNOWN_FUNCTION: &str = "[unknown]";

/// A share of a wave's time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Part {
    Lifetime,
    /// By the build of its function, and its index there.
    Loop(Build, usize),
    /// A function's own code, inlined or not.
    Function(Arc<str>),
    /// A file and a line in it.
    Line(Arc<str>, u32),
}

impl Part {
    /// The function and the line of an instruction.
    pub fn of(capture: &Capture, execution: &Execution, id: Id) -> [Option<Part>; 2] {
        let Some((function, at)) = execution.locate(id) else {
            let owner = execution.kernels.iter().find(|it| [it.stand_ins.launch(), it.stand_ins.end()].contains(&id));
            return [Some(Part::Function(owner.map_or_else(|| UNKNOWN_FUNCTION.into(), |it| it.name.clone()))), None];
        };
        let place = function.place(at);
        let frame = capture.frames(place).into_iter().next();
        let inlined = frame.as_ref().filter(|frame| frame.inlined).map(|frame| frame.name.clone());
        let name = inlined.unwrap_or_else(|| function.code.name.clone());
        let line = frame.and_then(|frame| frame.location).map(|location| Part::Line(location.file, location.line));
        [Some(Part::Function(name)), line]
    }

    fn of_loop(execution: &Execution, index: usize) -> Part {
        let function = &execution.functions[execution.functions.partition_point(|it| it.loops().end <= index)];
        Part::Loop(function.code.build, index - function.loops().start)
    }
}

/// Of one part's cycles. Floats are added in the order of the files, so any number of threads gives the same.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums {
    pub cycles: f64,
    /// Of each wave's cycles.
    pub squares: f64,
    /// Of each batch's cycles.
    pub batch_squares: f64,
    /// Of each batch's cycles times its waves.
    pub batch_products: f64,
}

/// One kernel's waves whose start and end the trace holds.
#[derive(Debug, Default)]
pub(crate) struct Samples {
    pub waves: u64,
    pub batches: u64,
    /// Of each batch's waves.
    pub batch_squares: u64,
    pub parts: BTreeMap<Part, Sums>,
}

impl Samples {
    pub(super) fn merge(&mut self, other: Samples) {
        self.waves += other.waves;
        self.batches += other.batches;
        self.batch_squares += other.batch_squares;
        for (part, more) in other.parts {
            let sums = self.parts.entry(part).or_default();
            sums.cycles += more.cycles;
            sums.squares += more.squares;
            sums.batch_squares += more.batch_squares;
            sums.batch_products += more.batch_products;
        }
    }
}

/// Sums by index that can be emptied in the time that it took to fill them.
#[derive(Debug, Default)]
pub(super) struct SparseSums {
    sums: Vec<u64>,
    touched: Vec<u32>,
}

impl SparseSums {
    #[inline]
    pub fn add(&mut self, index: u32, value: u64) {
        if index as usize >= self.sums.len() {
            self.sums.resize(index as usize + 1, 0);
        }
        let sum = &mut self.sums[index as usize];
        if *sum == 0 && value != 0 {
            self.touched.push(index);
        }
        *sum += value;
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (u32, u64)> {
        self.touched.drain(..).map(|index| (index, std::mem::take(&mut self.sums[index as usize])))
    }
}

/// One wave's cycles.
#[derive(Debug, Default)]
pub(super) struct WaveCycles {
    /// By [`Id`].
    pub by_instruction: SparseSums,
    pub by_loop: SparseSums,
}

/// The numbers that the [`Sampler`]s of one trace have given to the parts of each instruction and loop.
#[derive(Debug, Default)]
pub(super) struct PartNumbers {
    of_instruction: Vec<Option<[Option<u32>; 2]>>,
    of_loop: Vec<Option<u32>>,
}

/// Gathers one kernel's [`Samples`] in one trace.
#[derive(Debug, Default)]
pub(super) struct Sampler {
    samples: Samples,
    /// Parts are numbered as they are met, from 1; 0 is the lifetime.
    numbers: FxHashMap<Part, u32>,
    sums: Vec<Sums>,
    wave: SparseSums,
    batch: SparseSums,
    batch_waves: u64,
    batch_first_end: Cycles,
}

impl Sampler {
    pub fn add(
        &mut self,
        life: Range<Cycles>,
        wave: &mut WaveCycles,
        known: &mut PartNumbers,
        capture: &Capture,
        execution: &Execution,
    ) {
        if life.start >= self.batch_first_end {
            self.end_batch();
            self.batch_first_end = life.end;
        }
        known.of_instruction.resize(execution.tallies.len(), None);
        known.of_loop.resize(execution.loops.len(), None);
        let mut number = |part| {
            let next = self.numbers.len() as u32 + 1;
            *self.numbers.entry(part).or_insert(next)
        };
        self.wave.add(0, life.end.since(life.start));
        for (id, cycles) in wave.by_instruction.drain() {
            let look_up = || Part::of(capture, execution, Id(id)).map(|part| part.map(&mut number));
            let parts = *known.of_instruction[id as usize].get_or_insert_with(look_up);
            parts.into_iter().flatten().for_each(|part| self.wave.add(part, cycles));
        }
        for (index, cycles) in wave.by_loop.drain() {
            let look_up = || number(Part::of_loop(execution, index as usize));
            self.wave.add(*known.of_loop[index as usize].get_or_insert_with(look_up), cycles);
        }

        self.sums.resize(self.numbers.len() + 1, Sums::default());
        for (part, cycles) in self.wave.drain() {
            self.sums[part as usize].squares += (cycles as f64).powi(2);
            self.batch.add(part, cycles);
        }
        self.batch_waves += 1;
    }

    fn end_batch(&mut self) {
        let waves = std::mem::take(&mut self.batch_waves);
        for (part, cycles) in self.batch.drain() {
            let (sums, cycles) = (&mut self.sums[part as usize], cycles as f64);
            sums.cycles += cycles;
            sums.batch_squares += cycles * cycles;
            sums.batch_products += cycles * waves as f64;
        }
        self.samples.waves += waves;
        self.samples.batches += u64::from(waves > 0);
        self.samples.batch_squares += waves * waves;
    }

    pub fn finish(mut self) -> Samples {
        self.end_batch();
        let parts = self.numbers.into_iter().chain([(Part::Lifetime, 0)]);
        let parts = parts.filter_map(|(part, number)| Some((part, *self.sums.get(number as usize)?))).collect();
        Samples { parts, ..self.samples }
    }
}
