//! The clock that times events: the cycle counter where it can be trusted, else the monotonic clock.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use marker_format::cpu::layout::Reading;

use crate::sys;

const MONOTONIC: u32 = 0;
const CYCLE_COUNTER: u32 = 1;

static COUNT_CYCLES: AtomicBool = AtomicBool::new(false);

/// The clock for a new capture's header.
pub fn best() -> u32 {
    // The kernel takes the counter off this list if it drifts or differs between cores.
    let trusted = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource")
        .is_ok_and(|sources| sources.split_whitespace().any(|source| source == "tsc"));
    if cfg!(target_arch = "x86_64") && trusted { CYCLE_COUNTER } else { MONOTONIC }
}

/// Makes this process count with the clock that a capture's header names.
pub fn select(clock: u32) {
    COUNT_CYCLES.store(clock == CYCLE_COUNTER, Relaxed);
}

/// The time now, by the selected clock.
#[inline(always)]
#[allow(unsafe_code)]
pub fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    if COUNT_CYCLES.load(Relaxed) {
        // SAFETY: every x86-64 processor has the instruction.
        return unsafe { std::arch::x86_64::_rdtsc() };
    }
    sys::monotonic_nanos()
}

/// Reads both clocks. Keeps the tightest of a few tries, since an interrupt between the two would skew all times.
pub fn reading() -> Reading {
    let tries = (0..4).map(|_| {
        let (before, nanos, after) = (ticks(), sys::monotonic_nanos(), ticks());
        (after.wrapping_sub(before), Reading { ticks: after, nanos })
    });
    tries.min_by_key(|&(width, _)| width).unwrap_or_default().1
}
