//! Compares what markers and the user have named, on GPUs and CPUs alike, and the phases of loops.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use marker_resolver::{Actor, Context, Ending, Entry, Needs, Origin, ScopeKind, Visitor};
use schemars::JsonSchema;
use serde::Serialize;

use super::matching::largest_first;
use super::{Pair, Reading};
use crate::Report;

/// A function or scope of either capture, or of both.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ScopeChange {
    /// Demangled.
    pub name: Arc<str>,
    /// What it is.
    pub kind: ScopeKind,
    /// How it ran in each.
    #[serde(flatten)]
    pub runs: Pair<Option<ScopeRun>>,
    /// B's total less A's.
    pub difference: f64,
    /// The difference as a percentage of A's total.
    pub percent: Option<f64>,
}

/// A function or scope in one capture. On a GPU, each figure is per traced wave of the capture.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct ScopeRun {
    /// How often it was entered.
    pub calls: f64,
    /// The time in it and in what it calls.
    pub total: f64,
    /// The time in it alone.
    #[serde(rename = "self")]
    pub own: f64,
}

pub(super) fn has_markers(report: &Report) -> bool {
    report.functions.iter().any(|row| row.origins.contains(&Origin::Marker))
}

fn named(reading: &Reading) -> BTreeMap<(Arc<str>, ScopeKind), ScopeRun> {
    let waves = reading.waves();
    let mut runs: BTreeMap<_, ScopeRun> = BTreeMap::new();
    for row in &reading.report.functions {
        if row.origins.iter().any(|origin| matches!(origin, Origin::Marker | Origin::User | Origin::Phase)) {
            // An edit moves lines, so rows of one name are taken together, and a phase's name loses its place.
            let placeless = row.name.split_once(" at ").filter(|_| row.kind == ScopeKind::Phase);
            let name = placeless.map_or_else(|| row.name.clone(), |(name, _)| name.into());
            let run = runs.entry((name, row.kind)).or_default();
            let [calls, total, own] = [row.calls, row.total, row.own].map(|sum| sum as f64 / waves);
            *run = ScopeRun { calls: run.calls + calls, total: run.total + total, own: run.own + own };
        }
    }
    runs
}

pub(super) fn compare(Pair { a, b }: Pair<&Reading>) -> Vec<ScopeChange> {
    let mut pairs: BTreeMap<_, _> =
        named(a).into_iter().map(|(key, run)| (key, Pair { a: Some(run), b: None })).collect();
    for (key, run) in named(b) {
        pairs.entry(key).or_insert(Pair { a: None, b: None }).b = Some(run);
    }
    let change = |((name, kind), runs): ((Arc<str>, ScopeKind), Pair<Option<ScopeRun>>)| {
        let Pair { a, b } = runs.map(|run| run.unwrap_or_default().total);
        ScopeChange { name, kind, runs, difference: b - a, percent: (a > 0.0).then(|| 100.0 * (b - a) / a) }
    };
    let mut changes: Vec<_> = pairs.into_iter().map(change).collect();
    largest_first(&mut changes, |change| change.difference);
    changes
}

/// From the first marker of some CPU threads to their last. All threads of a capture share one clock.
#[derive(Debug, Default)]
pub(super) struct Elapsed(Option<Range<u64>>);

impl Elapsed {
    pub fn merge(&mut self, other: Elapsed) {
        let both = self.0.take().into_iter().chain(other.0);
        self.0 = both.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end));
    }

    pub fn length(&self) -> u64 {
        self.0.as_ref().map_or(0, |time| time.end.saturating_sub(time.start))
    }
}

#[derive(Debug, Default)]
pub(super) struct ElapsedVisitor {
    begin: Option<u64>,
}

impl Visitor for ElapsedVisitor {
    type Output = Elapsed;

    fn needs(&self) -> Needs {
        Needs { spans: true, ..Needs::default() }
    }

    #[inline]
    fn enter(&mut self, _: &Actor, entry: &Entry, _: &Context<'_>) {
        self.begin.get_or_insert(entry.begin);
    }

    fn finish(self, ending: &Ending<'_>, _: &Context<'_>) -> Elapsed {
        Elapsed(self.begin.map(|begin| begin..ending.end))
    }
}
