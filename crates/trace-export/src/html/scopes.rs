//! The names that the panels of a view share, with the function table and the flame graph.

use marker_resolver::{Location, Scope, ScopeKind};
use rustc_hash::FxHashMap;
use trace_analysis::wording::count;
use trace_analysis::{Report, ShortNames};

use super::budget::{self, Budget, clipped};
use super::data::{self, View};
use super::examples::Examples;
use crate::flame::Graph;
use crate::text::SourceLine;

/// Numbers scopes as they are first mentioned.
#[derive(Default)]
pub(super) struct Scopes {
    pub list: Vec<Scope>,
    pub examples: Vec<Examples>,
    numbers: FxHashMap<Scope, usize>,
}

impl Scopes {
    pub fn find(&self, scope: &Scope) -> Option<usize> {
        self.numbers.get(scope).copied()
    }

    pub fn number(&mut self, scope: &Scope) -> usize {
        self.find(scope).unwrap_or_else(|| {
            self.numbers.insert(scope.clone(), self.list.len());
            self.list.push(scope.clone());
            self.examples.push(Examples::default());
            self.list.len() - 1
        })
    }

    /// Takes in other scopes with their examples, and returns their numbers here.
    pub fn merge(&mut self, other: &Scopes) -> Vec<usize> {
        let add = |(scope, examples)| {
            let number = self.number(scope);
            self.examples[number].merge(examples);
            number
        };
        other.list.iter().zip(&other.examples).map(add).collect()
    }

    /// Takes the report's functions, which must be the first to be mentioned, and returns their costs.
    pub fn add_functions(&mut self, report: &Report, budget: &Budget, view: &mut View) -> Vec<data::Cost> {
        if report.functions.len() > budget.functions {
            let (shown, all) = (count(budget.functions as u64), count(report.functions.len() as u64));
            view.notes.functions.push(format!("The {shown} with the most self time, of {all}."));
        }
        let shown = report.functions.iter().take(budget.functions);
        shown
            .map(|row| {
                self.number(&Scope {
                    anchor: row.anchor(),
                    name: row.name.clone(),
                    source: row.source.clone(),
                    inlined_at: Vec::new(),
                    kind: row.kind,
                });
                let states = row.own_states.map(|split| [split.executing, split.stalled, split.waiting, split.idle]);
                let calls_sign = if row.has_estimated_calls() {
                    "≈"
                } else if row.calls_partial {
                    "≥"
                } else {
                    ""
                };
                let (calls, total, own) = (row.calls, row.total, row.own);
                data::Cost { calls, calls_sign, total, own, median: row.p50, slowest: row.max, states }
            })
            .collect()
    }

    pub fn add_flame(&mut self, graph: &Graph, budget: &Budget, view: &mut View) {
        let least = graph.least_weight_for(budget.frames);
        if least > 1 {
            view.notes
                .functions
                .push(format!("Frames that weigh less than {} count towards their callers.", count(least)));
        }
        let frames = graph.placed(least);
        view.flame = frames.map(|frame| (self.number(frame.scope), frame.depth, frame.start, frame.total)).collect();
    }

    pub fn functions(&self) -> Functions<'_> {
        let mut functions = Functions::default();
        for (number, scope) in self.list.iter().enumerate() {
            if matches!(scope.kind, ScopeKind::Kernel | ScopeKind::Function) {
                let source = scope.source.as_ref().map(Location::file_line);
                functions.by_name.entry(&scope.name).or_default().push((number, source));
                functions.by_source.extend(source.map(|source| (source, number)));
            }
        }
        functions
    }

    /// `line` finds the row of a line in the source panel.
    pub fn finish(&self, costs: Vec<data::Cost>, line: impl Fn(SourceLine<'_>) -> Option<usize>) -> Vec<data::Scope> {
        let mut costs = costs.into_iter();
        let names = ShortNames::new(self.list.iter().map(|scope| &*scope.name), budget::SHORT_NAME);
        let describe = |(number, scope): (usize, &Scope)| data::Scope {
            name: clipped(&scope.name),
            short: names.get(&scope.name).to_owned(),
            kind: scope.kind,
            examples: self.examples[number].finish(),
            source: scope.source.as_ref().map(|source| clipped(&source.to_string())),
            // Steps of the golden angle keep the costliest functions, which come first, furthest apart.
            hue: ((210 + number * 137) % 360) as u16,
            line: scope.source.as_ref().and_then(|source| line(source.file_line())),
            cost: costs.next(),
        };
        self.list.iter().enumerate().map(describe).collect()
    }
}

/// Finds the scope of a function that debug information speaks of.
#[derive(Default)]
pub(super) struct Functions<'a> {
    by_name: FxHashMap<&'a str, Vec<(usize, Option<SourceLine<'a>>)>>,
    by_source: FxHashMap<SourceLine<'a>, usize>,
}

impl Functions<'_> {
    /// Of several with one name, such as lambdas, `line` is in the last that begins above it.
    pub fn named(&self, name: &str, line: Option<SourceLine<'_>>) -> Option<usize> {
        let is_above = |start: &SourceLine<'_>| line.is_some_and(|line| start.0 == line.0 && start.1 <= line.1);
        self.by_name.get(name)?.iter().max_by_key(|(_, start)| start.filter(is_above)).map(|&(number, _)| number)
    }

    pub fn defined_at(&self, source: &Location) -> Option<usize> {
        self.by_source.get(&source.file_line()).copied()
    }
}
