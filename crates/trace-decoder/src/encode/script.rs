//! The decisions of a synthetic run.

use rustc_hash::FxHashMap;

use crate::{Cycles, Pc};

/// The instruction that a wave has come to.
#[derive(Clone, Copy, Debug)]
pub struct Visit<'a> {
    /// Its address.
    pub pc: Pc,
    /// Its text.
    pub text: &'a str,
    /// When the instruction before it ended.
    pub time: Cycles,
    /// Counts the waves of the plan from 0.
    pub wave: u64,
    /// The trace has reached its size limit, so loops should be left.
    pub should_finish: bool,
}

/// What comes between a wave and its next instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// A trap handler runs for this many cycles.
    Trap(u32),
    /// The wave is swapped out for this many cycles, then back into its slot.
    ContextSwitch(u32),
    /// A memory instruction faults, and runs again this many cycles later. Only gfx9 and gfx1250 trace that.
    Replay(u32),
}

/// The time that one instruction takes, beyond its own issue. gfx9 rounds each part up to four cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// Cycles before the wave tries to issue it.
    pub idle: u32,
    /// Cycles for which it then stalls or waits.
    pub stall: u32,
    /// Something out of the ordinary.
    pub interruption: Option<Interruption>,
}

/// Decides what the code leaves open.
#[allow(unused_variables)]
pub trait Script {
    /// Whether a conditional branch to `target` is taken.
    fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool;

    /// How long an instruction takes; by default, no longer than it must.
    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        Timing::default()
    }

    /// The word of an `s_ttracedata` that writes no constant.
    fn word(&mut self, visit: &Visit<'_>) -> u32 {
        0
    }

    /// Changes any word that the code writes.
    fn rewrite(&mut self, visit: &Visit<'_>, word: u32) -> u32 {
        word
    }
}

/// A closure decides branches, and nothing takes extra time.
impl<F: FnMut(&Visit<'_>, Pc) -> bool> Script for F {
    fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
        self(visit, target)
    }
}

/// Random timing, the same for the same seed, and loops of a fixed length.
///
/// Each conditional branch stays in line (taken if it goes back, else not) except on every `trips`-th visit.
#[derive(Clone, Debug)]
pub struct Seeded {
    state: u64,
    trips: u64,
    visits: FxHashMap<Pc, u64>,
}

impl Seeded {
    /// Loops of four trips.
    pub fn new(seed: u64) -> Seeded {
        Seeded { state: seed, trips: 4, visits: FxHashMap::default() }
    }

    /// Loops of `trips` trips.
    pub fn with_trips(self, trips: u64) -> Seeded {
        Seeded { trips, ..self }
    }

    /// SplitMix64.
    fn random(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}

impl Script for Seeded {
    fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
        let visits = self.visits.entry(visit.pc).or_default();
        *visits += 1;
        let leaves = visit.should_finish || visits.is_multiple_of(self.trips);
        (target <= visit.pc) != leaves
    }

    /// One instruction in four comes late and one in eight stalls, briefly; waits last up to 255 cycles.
    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        let [late, idle, stalls, stall, wait, ..] = self.random().to_le_bytes().map(u32::from);
        let stall = match visit.text {
            text if text.starts_with("s_wait") || text.starts_with("s_barrier") => wait,
            _ if stalls % 8 == 0 => 1 + stall % 16,
            _ => 0,
        };
        Timing { idle: if late % 4 == 0 { 1 + idle % 8 } else { 0 }, stall, interruption: None }
    }

    fn word(&mut self, _: &Visit<'_>) -> u32 {
        self.random() as u32
    }
}
