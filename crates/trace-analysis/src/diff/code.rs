//! Compares two builds that have not run.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::Pair;
use super::matching::{kernel_likeness, loop_likeness, match_up};
use crate::explain::{CodeExplanation, CompiledKernel, CompiledLoop};

/// How the code of B differs from that of A.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CodeComparison {
    /// Kernels that both have, the changed ones first.
    pub kernels: Vec<CompiledChange>,
    /// Kernels that A alone has.
    pub only_in_a: Vec<Arc<str>>,
    /// Kernels that B alone has.
    pub only_in_b: Vec<Arc<str>>,
}

impl CodeComparison {
    /// Keeps the first `most` kernels, and as many loops of each.
    pub fn truncate(&mut self, most: usize) {
        self.kernels.truncate(most);
        for CompiledChange { kernels: Pair { a, b }, loops, .. } in &mut self.kernels {
            a.loops.truncate(most);
            b.loops.truncate(most);
            loops.truncate(most);
        }
    }
}

/// One kernel in both builds.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CompiledChange {
    /// The kernel in each.
    #[serde(flatten)]
    pub kernels: Pair<CompiledKernel>,
    /// Its GPU, its resources or its mix of instructions differs, in a loop or as a whole.
    pub is_changed: bool,
    /// The loops of either, or of both, in B's order.
    pub loops: Vec<Pair<Option<CompiledLoop>>>,
}

/// Pairs the kernels of two builds, and the loops of each pair.
pub fn diff_code(a: CodeExplanation, b: CodeExplanation) -> CodeComparison {
    let are_alone = a.kernels.len() == 1 && b.kernels.len() == 1;
    let likeness = |a: &CompiledKernel, b: &CompiledKernel| {
        Some(kernel_likeness([&a.name, &b.name], are_alone)? + f64::from(a.target == b.target))
    };
    let mut comparison = CodeComparison { kernels: Vec::new(), only_in_a: Vec::new(), only_in_b: Vec::new() };
    // A library has thousands of kernels, and nearly all keep their names. Only the others are tried pair by pair.
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    a.kernels
        .into_iter()
        .rev()
        .for_each(|it| by_name.entry((it.name.clone(), it.target.clone())).or_default().push(it));
    let mut renamed = Vec::new();
    for b in b.kernels {
        match by_name.get_mut(&(b.name.clone(), b.target.clone())).and_then(Vec::pop) {
            Some(a) => comparison.kernels.push(CompiledChange::new(a, b)),
            None => renamed.push(b),
        }
    }
    for pair in match_up(by_name.into_values().flatten().collect(), renamed, likeness) {
        match pair {
            Pair { a: Some(a), b: Some(b) } => comparison.kernels.push(CompiledChange::new(a, b)),
            Pair { a, b } => {
                comparison.only_in_a.extend(a.map(|kernel| kernel.name));
                comparison.only_in_b.extend(b.map(|kernel| kernel.name));
            }
        }
    }
    comparison.kernels.sort_by_key(|kernel| !kernel.is_changed);
    comparison
}

impl CompiledChange {
    fn new(a: CompiledKernel, b: CompiledKernel) -> CompiledChange {
        let are_alone = a.loops.len() == 1 && b.loops.len() == 1;
        let likeness = |a: &&CompiledLoop, b: &&CompiledLoop| {
            let [a_line, b_line] = [a, b].map(|found| found.source.as_ref().map(|source| source.short()));
            loop_likeness(
                [a, b].map(|found| (&found.mix, found.depth)),
                a_line.is_some() && a_line == b_line,
                are_alone,
            )
        };
        let mut loops = match_up(a.loops.iter().collect(), b.loops.iter().collect(), likeness);
        loops.sort_by_cached_key(|pair| {
            b.loops.iter().take_while(|it| pair.b.is_none_or(|b| !std::ptr::eq(*it, b))).count()
        });
        let is_same = |pair: &Pair<Option<&CompiledLoop>>| {
            let Pair { a, b } = pair.map(|found| found.map(|it| (&it.mix, it.scratch_accesses, it.best_matrix_use)));
            a == b
        };
        let is_changed =
            (&a.target, a.resources, &a.mix) != (&b.target, b.resources, &b.mix) || !loops.iter().all(is_same);
        let loops = loops.into_iter().map(|pair| pair.map(|found| found.cloned())).collect();
        CompiledChange { kernels: Pair { a, b }, is_changed, loops }
    }
}
