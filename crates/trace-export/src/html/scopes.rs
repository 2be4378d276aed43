//! The names that the panels of a view share, with the function table and the flame graph.

use std::sync::Arc;

use marker_resolver::Scope;
use rustc_hash::FxHashMap;
use trace_analysis::Report;

use super::budget::{Budget, clipped};
use super::data::{self, View};
use crate::flame::Graph;
use crate::text::{grouped, hue};

/// Numbers scopes as they are first mentioned.
#[derive(Default)]
pub(super) struct Scopes {
    pub list: Vec<Scope>,
    numbers: FxHashMap<Scope, usize>,
}

impl Scopes {
    pub fn number(&mut self, scope: &Scope) -> usize {
        self.numbers.get(scope).copied().unwrap_or_else(|| {
            self.numbers.insert(scope.clone(), self.list.len());
            self.list.push(scope.clone());
            self.list.len() - 1
        })
    }

    /// Takes the report's functions, which must be the first to be mentioned, and returns their costs.
    pub fn add_functions(&mut self, report: &Report, budget: &Budget, view: &mut View) -> Vec<data::Cost> {
        if report.functions.len() > budget.functions {
            let (shown, all) = (grouped(budget.functions as u64), grouped(report.functions.len() as u64));
            view.notes.functions.push(format!("The {shown} with the most self time, of {all}."));
        }
        let shown = report.functions.iter().take(budget.functions);
        shown
            .map(|row| {
                self.number(&Scope {
                    name: row.name.clone(),
                    source: row.source.clone(),
                    inlined_at: None,
                    kind: row.kind,
                });
                let states = row.own_states.map(|split| [split.executing, split.stalled, split.waiting, split.idle]);
                data::Cost { calls: row.calls, total: row.total, own: row.own, median: row.p50, states }
            })
            .collect()
    }

    pub fn add_flame(&mut self, graph: &Graph, budget: &Budget, view: &mut View) {
        let least = graph.least_weight_for(budget.frames);
        if least > 1 {
            view.notes
                .flame
                .push(format!("Frames that weigh less than {} count towards their callers.", grouped(least)));
        }
        let frames = graph.placed(least);
        view.flame = frames.map(|frame| (self.number(frame.scope), frame.depth, frame.start, frame.total)).collect();
    }

    /// The scopes that bear each name.
    pub fn by_name(&self) -> FxHashMap<Arc<str>, Vec<usize>> {
        let mut named = FxHashMap::<_, Vec<_>>::default();
        self.list
            .iter()
            .enumerate()
            .for_each(|(number, scope)| named.entry(scope.name.clone()).or_default().push(number));
        named
    }

    /// `line` finds the row of a `file:line` in the source panel.
    pub fn finish(&self, costs: Vec<data::Cost>, line: impl Fn(&str) -> Option<usize>) -> Vec<data::Scope> {
        let mut costs = costs.into_iter();
        let describe = |scope: &Scope| data::Scope {
            name: clipped(&scope.name),
            source: scope.source.as_deref().map(clipped),
            hue: hue(&scope.name),
            line: scope.source.as_deref().and_then(&line),
            cost: costs.next(),
        };
        self.list.iter().map(describe).collect()
    }
}
