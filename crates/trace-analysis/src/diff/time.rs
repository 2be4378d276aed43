//! The verdict of a comparison: how much longer B takes than A.

use marker_resolver::Unit;
use schemars::JsonSchema;
use serde::Serialize;

use super::spread::STANDARD_ERRORS;
use super::{Change, KernelRun, Pair};
use crate::execution::Launch;

/// What a [`TimeChange`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The mean length of the dispatches that the traces hold from start to end.
    Dispatch,
    /// Without such a dispatch in both: a SIMD's cycles for each 1,000 of its matrix unit, since a new tile size
    /// changes the waves but not the matrix work.
    MatrixWork,
    /// Without matrix work either: a wave's lifetime, divided by the most waves on a SIMD.
    Wave,
    /// For CPU captures: from the first marker to the last.
    Program,
}

/// How the time that the user pays for changed.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct TimeChange {
    /// What is measured.
    pub basis: Basis,
    /// Real time if every trace has a clock, and otherwise cycles.
    pub unit: Unit,
    /// The time in each.
    #[serde(flatten)]
    pub times: Pair<f64>,
    /// How much longer B takes, as a percentage of A.
    pub percent: f64,
    /// The largest percentage that chance would explain. Missing if there is one sample of each.
    pub noise: Option<f64>,
    /// The change is larger than that. Without a measure of the noise, any change is.
    pub significant: bool,
}

impl TimeChange {
    fn new(basis: Basis, unit: Unit, times: Pair<f64>, noise: Option<f64>) -> TimeChange {
        let percent = 100.0 * (times.b - times.a) / times.a.max(1.0);
        TimeChange { basis, unit, times, percent, noise, significant: percent.abs() > noise.unwrap_or(0.0) }
    }

    pub(super) fn of_programs(a: u64, b: u64) -> TimeChange {
        TimeChange::new(Basis::Program, Unit::Nanoseconds, Pair { a, b }.map(|time| time as f64), None)
    }

    /// `None` unless both have a whole dispatch.
    pub(super) fn of_dispatches(launches: Pair<&[Launch]>) -> Option<TimeChange> {
        let whole = launches.map(|launches| Vec::from_iter(launches.iter().filter(|launch| launch.is_whole)));
        let has_clocks = whole.a.iter().chain(&whole.b).all(|launch| launch.nanoseconds.is_some());
        let length =
            |launch: &Launch| launch.nanoseconds.filter(|_| has_clocks).unwrap_or(launch.residency.length) as f64;
        let Pair { a, b } = whole.map(|launches| Vec::from_iter(launches.into_iter().map(length)));
        let means = Pair { a: mean(&a)?, b: mean(&b)? };
        let noise = standard_error(&a, &b, means).map(|error| 100.0 * STANDARD_ERRORS * error / means.a.max(1.0));
        Some(TimeChange::new(Basis::Dispatch, if has_clocks { Unit::Nanoseconds } else { Unit::Cycles }, means, noise))
    }

    /// For traces that end before their dispatch does. `lifetime` is that of their whole waves.
    pub(super) fn of_traced_waves(runs: Pair<&KernelRun>, lifetime: &Change) -> Option<TimeChange> {
        let (a, b) = lifetime.a.zip(lifetime.b)?;
        let noise = Some(100.0 * lifetime.noise / a.mean.max(1.0));
        let matrix = runs.map(|run| run.units.matrix.as_ref().filter(|it| it.busy > 0).map(|it| 1000.0 / it.usage()));
        let per_slot = |mean: f64, run: &KernelRun| mean / run.peak_occupancy.max(1) as f64;
        let (basis, times) = match matrix {
            Pair { a: Some(a), b: Some(b) } => (Basis::MatrixWork, Pair { a, b }),
            _ => (Basis::Wave, Pair { a: per_slot(a.mean, runs.a), b: per_slot(b.mean, runs.b) }),
        };
        Some(TimeChange::new(basis, Unit::Cycles, times, noise))
    }
}

fn mean(samples: &[f64]) -> Option<f64> {
    (!samples.is_empty()).then(|| samples.iter().sum::<f64>() / samples.len() as f64)
}

/// Of the difference between the means. `None` with one sample of each.
fn standard_error(a: &[f64], b: &[f64], means: Pair<f64>) -> Option<f64> {
    let (a_count, b_count) = (a.len() as f64, b.len() as f64);
    let freedom = Some(a_count + b_count - 2.0).filter(|&freedom| freedom > 0.0)?;
    let squares = |samples: &[f64], mean: f64| samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>();
    let pooled = (squares(a, means.a) + squares(b, means.b)) / freedom * (1.0 / a_count + 1.0 / b_count);
    // A program's dispatches may differ in size, or start cold. Two runs of it then agree dispatch by dispatch.
    let paired = (a.len() == b.len()).then(|| {
        let residuals = a.iter().zip(b).map(|(a, b)| (b - a * means.b / means.a.max(1.0)).powi(2));
        residuals.sum::<f64>() / (a_count - 1.0) / a_count
    });
    Some(paired.unwrap_or(pooled).min(pooled).sqrt())
}
