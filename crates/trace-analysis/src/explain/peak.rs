//! How busy each unit of the SIMDs was, and the causes of its idle cycles.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Explainer, Loop, ratio};
use crate::pipeline::SimdUnit;
use crate::wording::{percentage, times};

/// A unit that is busy for this share of the time is near its limit.
const NEAR_THE_LIMIT: f64 = 0.85;

/// What the wave that issued a unit's next operation was doing while the unit was idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Waiting for vector memory.
    GlobalLatency,
    /// Issuing to vector memory, or stalled there.
    VmemIssue,
    /// Waiting for LDS.
    LdsLatency,
    /// Issuing to LDS, or stalled there.
    LdsIssue,
    /// Waiting for scalar memory.
    ScalarLatency,
    /// Issuing an access to scratch memory, or waiting for one.
    Scratch,
    /// Issuing VALU instructions, or stalled on them.
    Valu,
    /// Issuing scalar instructions and branches, or stalled on them.
    Scalar,
    /// Issuing a matrix operation, or stalled on one.
    Matrix,
    /// At a barrier, for a wave that is not traced or had more of the unit's own work, or for the release.
    Barrier,
    /// Between two instructions: waiting for an ALU result or for the next instruction to be fetched.
    Gaps,
    /// In `s_nop`, `s_sleep` and the like.
    Sleep,
    /// In a wait or a barrier whose code is missing.
    UnknownWait,
    /// Before its first instruction.
    Launch,
    /// At its end, where it waits for its stores.
    Drain,
}

impl Cause {
    /// Its name in a sentence or a table.
    pub fn name(self) -> &'static str {
        match self {
            Cause::GlobalLatency => "global latency",
            Cause::VmemIssue => "VMEM issue",
            Cause::LdsLatency => "LDS latency",
            Cause::LdsIssue => "LDS issue",
            Cause::ScalarLatency => "scalar latency",
            Cause::Scratch => "scratch",
            Cause::Valu => "VALU",
            Cause::Scalar => "scalar",
            Cause::Matrix => "matrix issue",
            Cause::Barrier => "barriers",
            Cause::Gaps => "gaps",
            Cause::Sleep => "sleeps and no-ops",
            Cause::UnknownWait => "waits in missing code",
            Cause::Launch => "launch",
            Cause::Drain => "drain",
        }
    }
}

/// Every cycle of one unit, summed over the traced SIMDs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct UnitAccount {
    /// Cycles in which the unit held an operation.
    pub busy: u64,
    /// Cycles in which its SIMD held a wave: `busy` and all of `idle` together.
    pub cycles: u64,
    /// The other cycles, by cause.
    pub idle: BTreeMap<Cause, u64>,
    /// The idle cycles that were spent at a barrier. `idle` gives most of them to what held the last wave.
    pub at_barriers: u64,
}

impl UnitAccount {
    /// The share of its cycles in which the unit was busy.
    pub fn usage(&self) -> f64 {
        ratio(self.busy, self.cycles)
    }

    /// The causes of idle cycles, the largest first.
    pub fn causes(&self) -> Vec<(Cause, u64)> {
        let mut causes: Vec<_> = self.idle.iter().map(|(&cause, &cycles)| (cause, cycles)).collect();
        causes.sort_by_key(|&(_, cycles)| std::cmp::Reverse(cycles));
        causes
    }
}

/// The accounts of a kernel's units. Each is missing if the trace holds none of the kernel's instructions.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Units {
    /// The matrix unit. Also missing if the code is, or if the GPU has no such unit.
    pub matrix: Option<UnitAccount>,
    /// The vector ALU.
    pub valu: Option<UnitAccount>,
    /// Issue to the local data share.
    pub lds: Option<UnitAccount>,
    /// Issue to vector memory.
    pub vmem: Option<UnitAccount>,
    /// Scalar arithmetic, scalar memory and branches.
    pub scalar: Option<UnitAccount>,
}

impl Units {
    /// The account of one unit.
    pub fn get(&self, unit: SimdUnit) -> Option<&UnitAccount> {
        match unit {
            SimdUnit::Matrix => self.matrix.as_ref(),
            SimdUnit::Valu => self.valu.as_ref(),
            SimdUnit::Lds => self.lds.as_ref(),
            SimdUnit::Vmem => self.vmem.as_ref(),
            SimdUnit::Scalar => self.scalar.as_ref(),
        }
    }

    /// The units that did any work, in their usual order.
    pub fn used(&self) -> impl Iterator<Item = (SimdUnit, &UnitAccount)> {
        SimdUnit::ALL.into_iter().filter_map(|unit| Some((unit, self.get(unit).filter(|account| account.busy > 0)?)))
    }
}

/// How far a kernel is from peak.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Bound {
    /// The unit that does the kernel's arithmetic: the matrix unit if it was used, or else the VALU. For a kernel that
    /// uses neither, the busiest. Findings explain this unit's idle cycles.
    pub unit: SimdUnit,
    /// The share of the SIMDs' cycles in which it was busy.
    #[serde(rename = "use")]
    pub usage: f64,
    /// For the matrix unit: the same while a SIMD held a wave in the main loop.
    pub main_loop_use: Option<f64>,
    /// How many times as fast the kernel would be with the unit always busy. Missing if no unit did anything.
    pub ceiling: Option<f64>,
    /// The unit is busy for 85% of the time or more, so only less work would help much.
    pub near_limit: bool,
    /// All that as a sentence.
    pub message: String,
}

impl Bound {
    pub(super) fn new(units: &Units, main_loop: Option<&Loop>) -> Option<Bound> {
        let arithmetic = units.used().find(|(unit, _)| matches!(unit, SimdUnit::Matrix | SimdUnit::Valu));
        let busiest = || units.used().max_by_key(|(_, account)| account.busy);
        let (unit, account) = arithmetic.or_else(busiest).or(units.valu.as_ref().map(|valu| (SimdUnit::Valu, valu)))?;
        let (usage, near_limit) = (account.usage(), account.usage() >= NEAR_THE_LIMIT);
        let ceiling = (usage > 0.0).then(|| 1.0 / usage);
        let main_loop_use = main_loop.and_then(|found| found.matrix).map(|matrix| ratio(matrix.busy, matrix.cycles));
        let subject = match unit {
            SimdUnit::Matrix => "The matrix unit".to_owned(),
            SimdUnit::Valu => "The VALU".to_owned(),
            SimdUnit::Lds | SimdUnit::Vmem | SimdUnit::Scalar => format!("The {} port", unit.name()),
        };
        let in_loop = main_loop_use.map(|usage| format!(" ({} in the main loop)", percentage(usage)));
        let outlook = match ceiling {
            _ if near_limit => "that is near its limit, so only less work can help much".to_owned(),
            Some(ceiling) => format!("this work could run at most {} as fast", times(ceiling)),
            None => "the waves only wait".to_owned(),
        };
        let message =
            format!("{subject} is busy {} of the time{}: {outlook}.", percentage(usage), in_loop.unwrap_or_default());
        Some(Bound { unit, usage, main_loop_use, ceiling, near_limit, message })
    }
}

impl Explainer<'_> {
    pub(super) fn units(&self) -> Units {
        let account = |unit: SimdUnit| {
            let mut account = UnitAccount::default();
            for item in self.items() {
                let (idle, gaps) = (item.charges.idle[unit as usize], item.charges.idle_before[unit as usize]);
                for (cause, cycles) in [(item.cause, idle), (Cause::Gaps, gaps)].into_iter().filter(|it| it.1 > 0) {
                    *account.idle.entry(cause).or_default() += cycles;
                }
                account.busy += if SimdUnit::of(item.class) == Some(unit) { item.charges.busy } else { 0 };
                account.at_barriers +=
                    if item.cause == Cause::Barrier { idle } else { item.charges.via_barrier[unit as usize] };
            }
            account.cycles = account.busy + account.idle.values().sum::<u64>();
            Some(account).filter(|_| self.kernel.waves > 0)
        };
        let [matrix, valu, lds, vmem, scalar] = SimdUnit::ALL.map(account);
        let has_matrix_unit = self.gpu().is_some_and(|gpu| gpu.architecture.matrix.is_some());
        Units { matrix: matrix.filter(|_| has_matrix_unit), valu, lds, vmem, scalar }
    }
}
