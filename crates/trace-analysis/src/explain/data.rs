//! What `explain` finds. Cycles are summed over all traced waves unless a field says otherwise.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use code_object::Location;
use marker_resolver::{Place, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use super::{BestMatrixUse, Bound, Finding, KernelResources, OccupancyLimit, Units};
use crate::isa::Class;

/// Where each kernel's time went, and why.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Explanation {
    /// The kernel with the most traced cycles comes first.
    pub kernels: Vec<KernelExplanation>,
    /// Whether anything is missing.
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// One kernel, over all of its dispatches.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelExplanation {
    /// Demangled.
    pub name: Arc<str>,
    /// The GPU, if the kernel's code is known.
    pub target: Option<String>,
    /// For most of its instructions the code is missing or wrong, so matrix operations count as VALU work.
    pub lacks_code: bool,
    /// Its registers and memory, in its longest dispatch.
    pub resources: Option<KernelResources>,
    /// Dispatches that launched it.
    pub dispatches: usize,
    /// Waves with an instruction trace.
    pub waves: u64,
    /// Their lifetimes.
    pub cycles: u64,
    /// How those divide.
    pub time: TimeSplit,
    /// How far it is from peak. Missing if the trace holds none of its instructions.
    pub bound: Option<Bound>,
    /// Why, the largest first.
    pub findings: Vec<Finding>,
    /// Every cycle of each unit of the traced SIMDs.
    #[serde(flatten)]
    pub units: Units,
    /// Cycles of waiting while no unit of the SIMD was busy.
    pub exposed: u64,
    /// Cycles of waiting while some unit of the SIMD was busy.
    pub hidden: u64,
    /// How many of the two were divided by the SIMD's average, because a wave slept too long to be compared.
    pub estimated: u64,
    /// Cycles in which a traced SIMD held a wave.
    pub simd_cycles: u64,
    /// Those in which none of its units was busy.
    pub simd_waiting_cycles: u64,
    /// Loops that went round, the costliest first.
    pub loops: Vec<Loop>,
    /// Waits for memory, the costliest first.
    pub waits: Vec<Wait>,
    /// Their cycles by the source line of the accesses that they are charged to, the costliest first.
    pub awaited_lines: Vec<AwaitedLine>,
    /// The costliest first.
    pub barriers: Vec<Barrier>,
    /// Stalls by the kind of instruction that could not issue, the costliest first.
    pub stalls: Vec<Stall>,
    /// Over the kernel's longest dispatch, on all compute units.
    pub occupancy: Option<OccupancyProfile>,
    /// The sum of each hardware counter's samples, over the traced engines.
    pub counters: BTreeMap<String, u64>,
}

impl KernelExplanation {
    /// The loop that has most of the time, among those with matrix operations if there are any. A loop inside it that
    /// has two thirds of that time takes its place.
    pub fn main_loop(&self) -> Option<&Loop> {
        let has_matrix = self.loops.iter().any(|found| found.matrix.is_some());
        let mut loops = self.loops.iter().filter(|found| found.matrix.is_some() == has_matrix).peekable();
        let most = loops.peek()?.cycles;
        loops.take_while(|found| found.cycles >= most - most / 3).min_by_key(|found| Reverse(found.depth))
    }
}

/// Cycles by what the wave was doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct TimeSplit {
    /// An instruction was issuing or executing.
    pub executing: u64,
    /// Ready, but the unit was busy.
    pub stalled: u64,
    /// In `s_waitcnt` or `s_wait_*cnt`.
    pub memory: u64,
    /// At barriers.
    pub barriers: u64,
    /// In `s_nop`, `s_sleep` and the like, in any wait whose instruction is not known, or for its stores at its end.
    pub other_waits: u64,
    /// No instruction was ready: before the first, or in a gap between two.
    pub idle: u64,
}

impl TimeSplit {
    /// The part that a wait in an instruction of `class` belongs to.
    pub(crate) fn waits_in(&mut self, class: Class) -> &mut u64 {
        match class {
            Class::Wait => &mut self.memory,
            Class::Barrier => &mut self.barriers,
            _ => &mut self.other_waits,
        }
    }

    /// Adds what `now` has beyond `earlier`, but for the executing.
    pub(crate) fn add_delays(&mut self, now: &TimeSplit, earlier: &TimeSplit) {
        self.stalled += now.stalled - earlier.stalled;
        self.idle += now.idle - earlier.idle;
        self.memory += now.memory - earlier.memory;
        self.barriers += now.barriers - earlier.barriers;
        self.other_waits += now.other_waits - earlier.other_waits;
    }

    pub(crate) fn waited(&self) -> u64 {
        self.memory + self.barriers + self.other_waits
    }

    /// Whatever is left of `cycles` was spent executing.
    pub(crate) fn completed(self, cycles: u64) -> TimeSplit {
        TimeSplit { executing: cycles.saturating_sub(self.idle + self.stalled + self.waited()), ..self }
    }

    /// Each part with its name.
    pub fn named(&self) -> [(&'static str, u64); 6] {
        [
            ("executing", self.executing),
            ("stalled", self.stalled),
            ("waiting for memory", self.memory),
            ("at barriers", self.barriers),
            ("in other waits or ending", self.other_waits),
            ("idle", self.idle),
        ]
    }
}

/// An instruction.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CodeSite {
    /// Its address in its code object.
    #[serde(rename = "address", serialize_with = "address_only")]
    #[schemars(with = "u64")]
    pub place: Place,
    /// Its text.
    pub text: String,
    /// The function whose code holds it.
    pub function: Arc<str>,
    /// `file:line`, innermost.
    pub source: Option<Location>,
    /// The text of that line, if the file was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_text: Option<Arc<str>>,
}

impl CodeSite {
    /// Its text without the operands.
    pub fn mnemonic(&self) -> &str {
        gpu_table::split(&self.text).0
    }
}

fn address_only<S: serde::Serializer>(place: &Place, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(place.address)
}

/// A loop, with the loops inside it and the functions that it calls.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Loop {
    /// Where each iteration begins.
    pub header: CodeSite,
    /// The line of the branch that closes the loop, which is most often the loop statement's.
    pub source: Option<Location>,
    /// The text of that line, if the file was found.
    pub source_text: Option<Arc<str>>,
    /// The addresses of its first and its last instruction. Other code may lie between them.
    pub addresses: [u64; 2],
    /// How many loops of the same function are around it.
    pub depth: usize,
    /// Time inside.
    pub cycles: u64,
    /// `cycles` as a fraction of the kernel's.
    pub share: f64,
    /// Waves that entered it.
    pub waves: u64,
    /// How often they did.
    pub entries: u64,
    /// Over all entries.
    pub iterations: u64,
    /// Iterations per entry.
    pub trips: f64,
    /// From header to header, or to the exit.
    pub cycles_per_iteration: Distribution,
    /// The time of the loop's waves before they first entered it.
    pub prologue: u64,
    /// Their time between leaving it and entering it again.
    pub between: u64,
    /// Their time after they last left it.
    pub epilogue: u64,
    /// Instructions per iteration, without those of called functions.
    pub mix: BTreeMap<Class, f64>,
    /// Those of them that access scratch memory.
    pub scratch_accesses: f64,
    /// The use of the matrix unit, if it has matrix operations.
    pub matrix: Option<LoopUse>,
    /// The most that its mix allows.
    pub best_matrix_use: Option<BestMatrixUse>,
    /// How `cycles` divide.
    pub time: TimeSplit,
}

/// A unit's use in one loop, summed over the traced SIMDs.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct LoopUse {
    /// Cycles in which the unit held one of the loop's own operations.
    pub busy: u64,
    /// Cycles in which the SIMD held a wave that was in the loop.
    pub cycles: u64,
}

/// A summary of many durations.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Distribution {
    /// Exact.
    pub mean: f64,
    /// The median.
    pub p50: u64,
    /// The 90th percentile.
    pub p90: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// Exact.
    pub max: u64,
}

/// One `s_waitcnt` or `s_wait_*cnt`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Wait {
    /// The instruction.
    #[serde(flatten)]
    pub site: CodeSite,
    /// Executions.
    pub hits: u64,
    /// Time waited.
    pub cycles: u64,
    /// Of those, the cycles in which no unit of the SIMD was busy.
    pub exposed: u64,
    /// Of those, the cycles that any of several instructions may have caused. They are shared evenly among these.
    pub ambiguous: u64,
    /// All that it covered, the costliest first. An access that surely completed before another has no cycles.
    pub accesses: Vec<AwaitedAccess>,
}

/// A load, store or other access that a wait covered.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AwaitedAccess {
    /// The instruction.
    #[serde(flatten)]
    pub site: CodeSite,
    /// How often the wait covered it.
    pub count: u64,
    /// The cycles of the wait that are charged to it.
    pub cycles: u64,
    /// Mean cycles from its issue to the start of the wait.
    pub ahead: f64,
}

/// The accesses of one kind on one source line.
#[derive(Debug, Serialize, JsonSchema)]
pub struct AwaitedLine {
    /// `file:line`, innermost.
    pub source: Option<Location>,
    /// The kind.
    pub class: Class,
    /// The cycles of all waits that are charged to them.
    pub cycles: u64,
}

/// One `s_barrier` or `s_barrier_wait`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Barrier {
    /// The instruction.
    #[serde(flatten)]
    pub site: CodeSite,
    /// Executions.
    pub hits: u64,
    /// Time lost there.
    pub cycles: u64,
    /// Of those, the cycles in which no unit of the SIMD was busy.
    pub exposed: u64,
    /// The cycles by the wave that came last, the costliest first.
    pub last_waves: Vec<LastWave>,
    /// The same cycles by the instruction that had held that wave longest since the barrier before.
    pub delays: Vec<Delay>,
    /// Cycles spent waiting for a wave that the trace does not show, as on another SIMD of an RDNA GPU.
    pub untraced: u64,
    /// The address of another barrier instruction, if that is where some of the workgroup mostly is meanwhile.
    pub meets: Option<u64>,
    /// The two are in one loop, so two groups of waves take turns, each half a trip behind the other.
    pub ping_pong: bool,
}

/// A hardware slot whose wave was the last at a barrier.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LastWave {
    /// Within the traced compute unit.
    pub simd: u8,
    /// Within the SIMD.
    pub slot: u8,
    /// What the workgroup's waves lost.
    pub cycles: u64,
}

/// An instruction that made a wave the last at a barrier.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Delay {
    /// The instruction. If it is a barrier, nothing ran between the two.
    #[serde(flatten)]
    pub site: CodeSite,
    /// What the workgroup's waves lost.
    pub cycles: u64,
}

/// Time in which instructions of one kind were ready but could not issue.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Stall {
    /// The kind.
    pub class: Class,
    /// The time.
    pub cycles: u64,
    /// The instruction that stalled most.
    pub worst: CodeSite,
    /// Its part of `cycles`.
    pub worst_cycles: u64,
}

/// Resident waves over one dispatch.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OccupancyProfile {
    /// The dispatch's label.
    pub dispatch: String,
    /// Waves launched on the traced engines.
    pub waves: u64,
    /// SIMDs that ran any.
    pub simds: u64,
    /// Cycles from the first wave's start to the last one's end, on the slowest engine.
    pub duration: u64,
    /// The most waves on one SIMD.
    pub peak: u64,
    /// Waves per SIMD.
    pub mean: f64,
    /// Waves per SIMD in equal parts of the duration.
    pub curve: Vec<f64>,
    /// The share of the compute units' time in which they were done and others were not. Missing if the trace lacks
    /// the start or the end of the dispatch.
    pub tail: Option<f64>,
    /// How many waves fit, and why no more.
    #[serde(flatten)]
    pub limit: OccupancyLimit,
}
