//! How each kernel ran: one pass over the rows, gathering all that `explain` and `diff` report.
//!
//! Tables are indexed by [`Id`], so a row costs a few array accesses. Each trace fills its own [`Execution`], which
//! [`Execution::merge`] renumbers into the total.

mod accesses;
mod code;
mod facts;
mod launch;
mod parts;
mod presence;
mod simds;
mod tally;
mod visitor;
mod visits;
mod wave;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use marker_resolver::{Build, Capture, ObjectId, Place, Run, Verdict};
use rustc_hash::FxHashMap;

pub(crate) use code::Code;
pub use code::CodeCache;
pub(crate) use launch::Launch;
pub(crate) use parts::{Part, Samples};
pub(crate) use simds::Charges;
pub(crate) use tally::{KernelTally, Link, LoopTally, StandIns, Tally};
pub use visitor::ExecutionVisitor;

/// An instruction as one kernel ran it: an index into [`Execution::tallies`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A function that a kernel's waves entered, and its stretch of the tables.
#[derive(Debug)]
pub(crate) struct Entered {
    pub kernel: usize,
    pub object: ObjectId,
    pub code: Arc<Code>,
    first: usize,
    first_loop: usize,
}

impl Entered {
    pub fn id(&self, instruction: usize) -> Id {
        Id((self.first + instruction) as u32)
    }

    pub fn instructions(&self) -> Range<usize> {
        self.first..self.first + self.code.instructions.len()
    }

    pub fn loops(&self) -> Range<usize> {
        self.first_loop..self.first_loop + self.code.nest.loops.len()
    }

    pub fn place(&self, instruction: usize) -> Place {
        Place { object: self.object, address: self.code.instructions[instruction].address }
    }
}

/// What the traced waves of some traces did, by kernel, loop and instruction.
#[derive(Debug, Default)]
pub struct Execution {
    pub(crate) kernels: Vec<KernelTally>,
    /// In the order of their stretches.
    pub(crate) functions: Vec<Entered>,
    pub(crate) tallies: Vec<Tally>,
    /// One for each tally.
    pub(crate) charges: Vec<Charges>,
    pub(crate) loops: Vec<LoopTally>,
    kernel_by_identity: FxHashMap<(Arc<str>, Option<Build>), usize>,
    function_by_identity: FxHashMap<(usize, Build), usize>,
}

impl Execution {
    pub(crate) fn of<'a>(
        capture: &Capture,
        cache: &'a CodeCache,
        visitor: fn(&'a CodeCache) -> ExecutionVisitor<'a>,
    ) -> Result<(Execution, Verdict), marker_resolver::Error> {
        let mut total = Execution::default();
        let verdict = capture.run(
            |_| visitor(cache),
            |_, execution| {
                total.merge(execution);
                ControlFlow::Continue(())
            },
        )?;
        Ok((total, verdict))
    }

    fn add_kernel(&mut self, name: Arc<str>) -> usize {
        let stand_ins = StandIns(self.add_instructions(StandIns::COUNT) as u32);
        self.kernels.push(KernelTally::new(name, stand_ins));
        self.kernels.len() - 1
    }

    /// Returns the index of the first.
    fn add_instructions(&mut self, count: usize) -> usize {
        let first = self.tallies.len();
        self.tallies.resize_with(first + count, Tally::default);
        self.charges.resize_with(first + count, Charges::default);
        first
    }

    /// The function's stretch of the tables, which is added if it is new to the kernel.
    fn enter(&mut self, kernel: usize, object: ObjectId, code: &Arc<Code>) -> &Entered {
        let index = *self.function_by_identity.entry((kernel, code.build)).or_insert(self.functions.len());
        if index == self.functions.len() {
            let (first, first_loop) = (self.add_instructions(code.instructions.len()), self.loops.len());
            self.loops.resize_with(first_loop + code.nest.loops.len(), LoopTally::default);
            self.functions.push(Entered { kernel, object, code: code.clone(), first, first_loop });
        }
        &self.functions[index]
    }

    fn entered(&self, kernel: usize, build: Build) -> Option<&Entered> {
        Some(&self.functions[*self.function_by_identity.get(&(kernel, build))?])
    }

    /// The function that holds an instruction, and the instruction's index there. `None` for a stand-in.
    pub(crate) fn locate(&self, id: Id) -> Option<(&Entered, usize)> {
        let after = self.functions.partition_point(|function| function.first <= id.index());
        let function = self.functions[..after].last().filter(|it| it.instructions().contains(&id.index()))?;
        Some((function, id.index() - function.first))
    }

    /// Adds the next trace. Kernels are the same if their names and their code are.
    pub fn merge(&mut self, other: Execution) {
        let mut ids = vec![Id::default(); other.tallies.len()];
        let mut kernels = Vec::new();
        for kernel in other.kernels {
            let identity = (kernel.name.clone(), kernel.entry.as_ref().map(|(_, code)| code.build));
            let index = self.kernel_by_identity.get(&identity).copied();
            let index = index.unwrap_or_else(|| self.add_kernel(kernel.name.clone()));
            self.kernel_by_identity.insert(identity, index);
            kernel
                .stand_ins
                .ids()
                .zip(self.kernels[index].stand_ins.ids())
                .for_each(|(from, to)| ids[from.index()] = to);
            self.kernels[index].merge(kernel);
            kernels.push(index);
        }
        for function in &other.functions {
            let merged = self.enter(kernels[function.kernel], function.object, &function.code);
            ids[function.instructions()].iter_mut().enumerate().for_each(|(at, id)| *id = merged.id(at));
            for (to, from) in merged.loops().zip(function.loops()) {
                self.loops[to].merge(&other.loops[from]);
            }
        }
        for ((tally, charges), id) in other.tallies.into_iter().zip(&other.charges).zip(&ids) {
            self.charges[id.index()].merge(charges);
            self.tallies[id.index()].merge(tally, &ids);
        }
    }
}
