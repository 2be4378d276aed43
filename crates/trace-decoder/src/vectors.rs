//! Chooses the vector instructions at run time: AVX-512, AVX2 or SSE on x86-64.

use fearless_simd::prelude::*;
use fearless_simd::{Level, u32x16};

/// The best that the processor has.
#[inline(always)]
pub(crate) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = CHOSEN.get() {
        return level;
    }
    Level::new()
}

/// All that the processor has, for tests to hold them against each other.
pub fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lesser = [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)];
    #[cfg(not(target_arch = "x86_64"))]
    let lesser = [None];
    lesser.into_iter().flatten().chain([Level::baseline(), best]).collect()
}

/// The sum of each lane and those before it.
#[inline(always)]
pub fn running_sums<S: Simd>(mut lanes: u32x16<S>) -> u32x16<S> {
    let zeros = u32x16::splat(lanes.simd, 0);
    lanes += zeros.slide::<15>(lanes);
    lanes += zeros.slide::<14>(lanes);
    lanes += zeros.slide::<12>(lanes);
    lanes + zeros.slide::<8>(lanes)
}

#[cfg(test)]
thread_local! {
    /// Lets a test hold the levels against each other.
    pub(crate) static CHOSEN: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}
