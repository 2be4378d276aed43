//! The listing of a view's instructions.

use std::cmp::Reverse;

use marker_resolver::{ObjectId, Place};
use rustc_hash::FxHashMap;
use trace_analysis::annotate::{ListedFunction, ListedInstruction, ListedLine};
use trace_analysis::wording::count;

use super::budget::{Budget, clipped};
use super::data::{self, View};
use super::scopes::{Functions, Scopes};
use super::source::{Marks, Rows};
use super::timeline::CodeDrawing;
use crate::text::SourceLine;

/// The row of each instruction that is shown.
pub(super) type Listing = FxHashMap<Place, usize>;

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
    pub fn new(
        functions: &'a [ListedFunction],
        distrusted: &[&str],
        scopes: &Scopes,
        budget: &Budget,
        view: &mut View,
    ) -> Code<'a> {
        let of_line = |function, line: &'a ListedLine| line.instructions.iter().map(move |each| (function, line, each));
        let of_function =
            |function: &'a ListedFunction| function.lines.iter().flat_map(move |line| of_line(function, line));
        let mut all: Vec<_> = functions.iter().flat_map(of_function).enumerate().collect();
        if all.len() > budget.instructions {
            let (shown, total) = (count(budget.instructions as u64), count(all.len() as u64));
            view.notes.code.push(format!("The {shown} instructions with the most time are shown, of {total}."));
            all.sort_by_key(|&(_, (_, _, instruction))| Reverse(cycles(instruction)));
            all.truncate(budget.instructions);
            all.sort_by_key(|&(position, _)| position);
        }

        let finder = scopes.functions();
        let show = |(_, (function, line, instruction))| Shown::new(function, line, instruction, &finder);
        let mut shown: Vec<_> = all.into_iter().map(show).collect();
        let unsure = shown.iter_mut().filter(|it| distrusted.contains(&it.function.path.as_str()));
        unsure.flat_map(|it| &mut it.levels).for_each(|level| level.line = None);
        Code(shown)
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

    /// Fills the listing, and returns the row of each instruction.
    pub fn finish(&self, lines: &Rows<'_>, scopes: &Scopes, drawing: &CodeDrawing, view: &mut View) -> Listing {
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
                let drawn = place(instruction.address).and_then(|place| drawing.instructions.get(&place));
                let mut around: Vec<_> =
                    drawn.iter().flat_map(|it| &it.1).rev().filter_map(|it| scopes.find(it)).collect();
                // Functions that markers measure are known only by name.
                around.extend(Vec::from_iter(
                    levels.iter().filter_map(|level| level.scope).filter(|it| !around.contains(it)),
                ));
                view.instructions.push(data::Instruction {
                    object: function.object.map_or(0, ObjectId::index),
                    address: Some(instruction.address),
                    time: cost.time,
                    examples: drawn.and_then(|(examples, _)| examples.finish()),
                    text: instruction.text.clone(),
                    hits: cost.hits,
                    latency: cost.latency,
                    stall: cost.stall,
                    idle: cost.idle,
                    lines: levels.iter().filter_map(|level| lines.get(&level.line?).copied()).collect(),
                    scopes: around,
                    target: None,
                });
            }
        }
        for (row, target) in branches {
            view.instructions[row].target = rows.get(&target).copied();
        }
        rows
    }
}
