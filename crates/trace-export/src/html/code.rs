//! The instructions of a view, and the loops and waits that point into them.

use std::cmp::Reverse;

use marker_resolver::Place;
use rustc_hash::FxHashMap;
use trace_analysis::annotate::{ListedFunction, ListedInstruction, ListedLine};
use trace_analysis::explain::Explanation;

use super::budget::{self, Budget, clipped};
use super::data::{self, View};
use super::scopes::{Functions, Scopes};
use super::source::{Marks, Rows};
use crate::text::{SourceLine, grouped};

/// One of the nested functions that an instruction is part of, and where in it.
struct Level<'a> {
    scope: Option<usize>,
    line: Option<SourceLine<'a>>,
}

/// An instruction that the page shows.
struct Shown<'a> {
    function: &'a ListedFunction,
    instruction: &'a ListedInstruction,
    /// Innermost first.
    levels: Vec<Level<'a>>,
}

impl<'a> Shown<'a> {
    fn new(
        function: &'a ListedFunction,
        line: &'a ListedLine,
        instruction: &'a ListedInstruction,
        finder: &Functions<'_>,
    ) -> Self {
        let mut line = line.key.file.as_deref().zip(line.key.line);
        let mut levels = Vec::new();
        for call in &instruction.inlined {
            // Triton names all that it inlines after the kernel, so such code is known by the place of its call.
            let by_call = call.at.as_ref().filter(|_| function.is_kernel && *call.function == function.name);
            let scope = by_call.map_or_else(|| finder.named(&call.function, line), |call| finder.defined_at(call));
            levels.push(Level { scope, line });
            line = call.at.as_ref().map(|at| at.file_line());
        }
        levels.push(Level { scope: finder.named(&function.name, line), line });
        Shown { function, instruction, levels }
    }
}

pub(super) struct Code<'a>(Vec<Shown<'a>>);

fn cycles(instruction: &ListedInstruction) -> u64 {
    instruction.cost.map_or(0, |cost| cost.time)
}

impl<'a> Code<'a> {
    pub fn new(functions: &'a [ListedFunction], scopes: &Scopes, budget: &Budget, view: &mut View) -> Code<'a> {
        let of_line = |function, line: &'a ListedLine| line.instructions.iter().map(move |each| (function, line, each));
        let of_function =
            |function: &'a ListedFunction| function.lines.iter().flat_map(move |line| of_line(function, line));
        let mut all: Vec<_> = functions.iter().flat_map(of_function).enumerate().collect();
        if all.len() > budget.instructions {
            let (shown, count) = (grouped(budget.instructions as u64), grouped(all.len() as u64));
            view.notes.code.push(format!("The {shown} instructions with the most time are shown, of {count}."));
            all.sort_by_key(|&(_, (_, _, instruction))| Reverse(cycles(instruction)));
            all.truncate(budget.instructions);
            all.sort_by_key(|&(position, _)| position);
        }

        let finder = scopes.functions();
        let show = |(_, (function, line, instruction))| Shown::new(function, line, instruction, &finder);
        Code(all.into_iter().map(show).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An instruction's time goes to its own line, and not to those that it was inlined at.
    pub fn mark_lines(&self, marks: &mut Marks<'a>) {
        for shown in &self.0 {
            for (depth, level) in shown.levels.iter().enumerate() {
                let scope = shown.levels[depth..].iter().find_map(|outer| outer.scope);
                if let Some(line) = level.line {
                    marks.add(line, if depth == 0 { cycles(shown.instruction) } else { 0 }, scope);
                }
            }
        }
    }

    pub fn finish(&self, explanation: &Explanation, lines: &Rows<'_>, view: &mut View) {
        let mut rows = FxHashMap::default();
        let mut branches = Vec::new();
        for function in self.0.chunk_by(|a, b| std::ptr::eq(a.function, b.function)) {
            view.instructions
                .push(data::Instruction { text: clipped(&function[0].function.name), ..Default::default() });
            for Shown { function, instruction, levels } in function {
                let place = |address| function.object.map(|object| Place { object, address });
                let (row, cost) = (view.instructions.len(), instruction.cost.unwrap_or_default());
                rows.extend(place(instruction.address).map(|place| (place, row)));
                branches.extend(instruction.branch_target.and_then(place).map(|target| (row, target)));
                view.instructions.push(data::Instruction {
                    address: Some(format!("{:#x}", instruction.address)),
                    text: instruction.text.clone(),
                    hits: cost.hits,
                    latency: cost.latency,
                    stall: cost.stall,
                    idle: cost.idle,
                    lines: levels.iter().filter_map(|level| lines.get(&level.line?).copied()).collect(),
                    scopes: levels.iter().filter_map(|level| level.scope).collect(),
                    target: None,
                });
            }
        }
        for (row, target) in branches {
            view.instructions[row].target = rows.get(&target).copied();
        }
        add_loops(explanation, &rows, lines, view);
        add_waits(explanation, &rows, view);
    }
}

fn add_loops(explanation: &Explanation, rows: &FxHashMap<Place, usize>, lines: &Rows<'_>, view: &mut View) {
    let loops = explanation.kernels.iter().flat_map(|kernel| &kernel.loops).filter_map(|found| {
        let header = *rows.get(&found.header.place)?;
        let [first, last] = found
            .addresses
            .map(|address| rows.get(&Place { address, ..found.header.place }).map_or(header, |&row| row));
        let (median, slow) = (found.cycles_per_iteration.p50, found.cycles_per_iteration.p90);
        let line = found.source.as_ref().and_then(|source| lines.get(&source.file_line()).copied());
        Some(data::Loop { time: found.cycles, trips: found.trips, median, slow, header, first, last, line })
    });
    view.loops = costliest(loops.collect(), |found| found.time, "loops", &mut view.notes.code);
}

fn add_waits(explanation: &Explanation, rows: &FxHashMap<Place, usize>, view: &mut View) {
    let waits =
        explanation.kernels.iter().flat_map(|kernel| &kernel.waits).filter(|wait| wait.cycles > 0).filter_map(|wait| {
            let charged = wait.accesses.iter().filter(|access| access.cycles > 0);
            let loads = charged.filter_map(|access| rows.get(&access.site.place).copied()).collect();
            Some(data::Wait {
                instruction: *rows.get(&wait.site.place)?,
                time: wait.cycles,
                loads,
                ambiguous: wait.ambiguous > 0,
            })
        });
    view.waits = costliest(waits.collect(), |wait| wait.time, "waits", &mut view.notes.code);
}

fn costliest<T>(mut items: Vec<T>, time: impl Fn(&T) -> u64, what: &str, notes: &mut Vec<String>) -> Vec<T> {
    items.sort_by_key(|item| Reverse(time(item)));
    if items.len() > budget::LIST {
        notes.push(format!("The {} costliest {what} are listed, of {}.", budget::LIST, grouped(items.len() as u64)));
        items.truncate(budget::LIST);
    }
    items
}
