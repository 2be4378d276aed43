//! Means over waves, and whether two of them differ by more than chance.

use schemars::JsonSchema;
use serde::Serialize;

use crate::execution::{Part, Samples};

/// Three, not the usual two, because a comparison makes dozens of these tests.
pub(super) const STANDARD_ERRORS: f64 = 3.0;
/// Cycles of difference that may come from floating point alone.
const ROUNDING: f64 = 0.01;

/// Cycles per wave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct PerWave {
    /// The mean.
    pub mean: f64,
    /// The standard deviation from wave to wave.
    pub deviation: f64,
    #[serde(skip)]
    squared_error: f64,
}

impl PerWave {
    /// `None` if no wave spent time in `part`. Otherwise those that did not count as zeros.
    pub(super) fn new(samples: &Samples, part: &Part) -> Option<PerWave> {
        let (sums, waves, batches) = (samples.parts.get(part)?, samples.waves as f64, samples.batches as f64);
        let mean = sums.cycles / waves;
        let variance = (sums.squares - sums.cycles * mean).max(0.0) / (waves - 1.0).max(1.0);
        // The sum over batches of (cycles - waves * mean)², multiplied out.
        let residuals =
            sums.batch_squares - 2.0 * mean * sums.batch_products + mean * mean * samples.batch_squares as f64;
        let by_batch = residuals * batches / (batches - 1.0).max(1.0) / (waves * waves);
        // A few batches can agree by chance, and one cannot disagree at all.
        Some(PerWave { mean, deviation: variance.sqrt(), squared_error: by_batch.max(variance / waves) })
    }
}

/// One quantity in both captures.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Change {
    /// `None` if the first capture lacks it.
    pub a: Option<PerWave>,
    /// `None` if the second does.
    pub b: Option<PerWave>,
    /// B's mean less A's.
    pub difference: f64,
    /// The difference as a percentage of A's mean.
    pub percent: Option<f64>,
    /// The largest difference that the spread of the waves would explain.
    pub noise: f64,
    /// The difference is larger than that.
    pub significant: bool,
}

impl Change {
    pub(super) fn new(a: Option<PerWave>, b: Option<PerWave>) -> Change {
        let (from, to) = (a.unwrap_or_default(), b.unwrap_or_default());
        let difference = to.mean - from.mean;
        let noise = STANDARD_ERRORS * (from.squared_error + to.squared_error).sqrt();
        let percent = (from.mean > 0.0).then(|| 100.0 * difference / from.mean);
        Change { a, b, difference, percent, noise, significant: difference.abs() > noise.max(ROUNDING) }
    }
}
