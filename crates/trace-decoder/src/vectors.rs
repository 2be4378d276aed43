//! Chooses the vector instructions at run time: AVX-512, AVX2 or SSE on x86-64.

use fearless_simd::Level;

/// The best that the processor has.
#[inline(always)]
pub(crate) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = CHOSEN.get() {
        return level;
    }
    Level::new()
}

#[cfg(test)]
thread_local! {
    /// Lets a test hold the levels against each other.
    pub(crate) static CHOSEN: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}
