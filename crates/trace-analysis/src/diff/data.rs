//! What `diff` finds.

use std::collections::BTreeMap;
use std::sync::Arc;

use marker_resolver::{Unit, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Change, ScopeChange, TimeChange};
use crate::explain::{Bound, Finding, KernelResources, Loop, OccupancyLimit, TimeSplit, Units};
use crate::isa::Class;

/// How capture B differs from capture A.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Comparison {
    /// Of the scopes' times.
    pub unit: Unit,
    /// For CPU captures: the time from the first marker to the last.
    pub time: Option<TimeChange>,
    /// Kernels that both ran, the largest difference in total time first.
    pub kernels: Vec<KernelChange>,
    /// Functions and scopes that have markers, and the user's scopes; the largest difference first.
    pub scopes: Vec<ScopeChange>,
    /// If the captures trace different shader engines: those that both trace, which alone are compared.
    pub common_engines: Option<Vec<u32>>,
    /// Kernels that A alone ran.
    pub only_in_a: Vec<Arc<str>>,
    /// Kernels that B alone ran.
    pub only_in_b: Vec<Arc<str>>,
    /// Whether anything is missing from either.
    pub verdicts: Pair<Verdict>,
}

impl Comparison {
    /// Keeps the first `most` entries of every ranked list, kernels included.
    pub fn truncate(&mut self, most: usize) {
        self.kernels.truncate(most);
        self.scopes.truncate(most);
        for kernel in &mut self.kernels {
            kernel.runs.a.findings.truncate(most);
            kernel.runs.b.findings.truncate(most);
            kernel.loops.truncate(most);
            kernel.functions.truncate(most);
            kernel.lines.truncate(most);
        }
    }
}

/// Something of each capture.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Pair<T> {
    /// Of the first.
    pub a: T,
    /// Of the second.
    pub b: T,
}

impl<T> Pair<T> {
    /// Applies `change` to each.
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Pair<U> {
        Pair { a: change(self.a), b: change(self.b) }
    }

    /// Borrows each.
    pub fn as_ref(&self) -> Pair<&T> {
        Pair { a: &self.a, b: &self.b }
    }
}

/// One kernel in both captures. In each list, the largest difference comes first.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelChange {
    /// How it ran in each.
    #[serde(flatten)]
    pub runs: Pair<KernelRun>,
    /// The verdict: how the time of a dispatch changed. Missing if the traces give no way to tell.
    pub time: Option<TimeChange>,
    /// Both ran on the same kind of GPU, as far as the captures say.
    pub same_gpu: bool,
    /// The lifetime of a wave.
    pub cycles: Change,
    /// Time inside each loop.
    pub loops: Vec<LoopChange>,
    /// Time in each function's own code, inlined or not.
    pub functions: Vec<FunctionChange>,
    /// Time on each source line.
    pub lines: Vec<LineChange>,
}

/// One kernel in one capture.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelRun {
    /// Demangled.
    pub name: Arc<str>,
    /// The GPU: the target of the kernel's code or, without that, the family that the trace names.
    pub target: Option<String>,
    /// Dispatches that launched it.
    pub dispatches: usize,
    /// Those that the trace holds from start to end.
    pub whole_dispatches: usize,
    /// Traced waves.
    pub waves: u64,
    /// Those whose start and end the trace holds. A [`Change`] counts no others.
    pub whole_waves: u64,
    /// Over all traced waves.
    pub time: TimeSplit,
    /// Instructions per wave.
    pub mix: BTreeMap<Class, f64>,
    /// Mean cycles of a dispatch, from its first wave's start to its last one's end.
    pub duration: f64,
    /// Mean waves of a dispatch on the traced engines.
    pub launched_waves: f64,
    /// The most waves on one SIMD.
    pub peak_occupancy: u64,
    /// Its registers and memory, in its longest dispatch.
    pub resources: Option<KernelResources>,
    /// How many waves fit a SIMD, and why no more.
    pub occupancy: OccupancyLimit,
    /// How far it is from peak.
    pub bound: Option<Bound>,
    /// Every cycle of each unit of the traced SIMDs.
    #[serde(flatten)]
    pub units: Units,
    /// Why it is not at peak, the largest first.
    pub findings: Vec<Finding>,
    /// The sum of each hardware counter's samples.
    pub counters: BTreeMap<String, u64>,
}

/// A loop of either capture, or of both.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LoopChange {
    /// The loop in each.
    #[serde(flatten)]
    pub loops: Pair<Option<Loop>>,
    /// Time inside.
    pub cycles: Change,
}

/// A function of either capture, or of both.
#[derive(Debug, Serialize, JsonSchema)]
pub struct FunctionChange {
    /// Demangled.
    pub name: Arc<str>,
    /// Time in its own code.
    pub cycles: Change,
}

/// A source line of either capture, or of both.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LineChange {
    /// The path in B, or in A if B has no such file.
    pub file: Arc<str>,
    /// Its number in each. Zero stands for code with no line.
    pub line: Pair<Option<u32>>,
    /// Time on it.
    pub cycles: Change,
}
