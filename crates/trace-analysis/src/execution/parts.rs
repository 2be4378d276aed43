//! Each wave's time by function and by source line, so that their spread over waves is known.

use std::sync::Arc;

use marker_resolver::Capture;
use rustc_hash::FxHashMap;

use super::{Execution, Id, Sums};

const UNKNOWN_FUNCTION: &str = "[unknown]";

/// A share of a kernel that keeps its identity from build to build.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Part {
    /// A function's own code, inlined or not.
    Function(Arc<str>),
    /// A file and a line in it.
    Line(Arc<str>, u32),
}

impl Part {
    /// The function and the line of an instruction.
    pub fn of(capture: &Capture, execution: &Execution, id: Id) -> [Option<Part>; 2] {
        let Some((function, at)) = execution.locate(id) else {
            return [Some(Part::Function(UNKNOWN_FUNCTION.into())), None];
        };
        let place = function.place(at);
        let frame = capture.code(place.object).frames(place.address).into_iter().next();
        let inlined = frame.as_ref().filter(|frame| frame.inlined).map(|frame| frame.name.clone());
        let name = inlined.unwrap_or_else(|| function.code.function.demangled().into());
        let line = frame.and_then(|frame| frame.location).map(|location| Part::Line(location.file, location.line));
        [Some(Part::Function(name)), line]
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

/// The parts of one trace's kernels.
#[derive(Debug, Default)]
pub(super) struct Parts {
    indices: FxHashMap<(usize, Part), u32>,
    sums: Vec<Sums>,
    by_instruction: Vec<Option<[Option<u32>; 2]>>,
    of_wave: SparseSums,
}

impl Parts {
    /// Adds one wave, given as its cycles by instruction.
    pub fn add(&mut self, kernel: usize, wave: &mut SparseSums, capture: &Capture, execution: &Execution) {
        self.by_instruction.resize(execution.tallies.len(), None);
        for (id, cycles) in wave.drain() {
            let parts = *self.by_instruction[id as usize].get_or_insert_with(|| {
                Part::of(capture, execution, Id(id)).map(|part| {
                    let next = self.indices.len() as u32;
                    Some(*self.indices.entry((kernel, part?)).or_insert(next))
                })
            });
            parts.into_iter().flatten().for_each(|part| self.of_wave.add(part, cycles));
        }
        self.sums.resize(self.indices.len(), Sums::default());
        self.of_wave.drain().for_each(|(part, cycles)| self.sums[part as usize].add(cycles));
    }

    pub fn finish(self, execution: &mut Execution) {
        for ((kernel, part), index) in self.indices {
            execution.kernels[kernel].parts.insert(part, self.sums[index as usize]);
        }
    }
}
