//! For how long each SIMD held at least one wave that was inside a given loop.

use trace_decoder::Cycles;

use super::LoopTally;

#[derive(Clone, Copy, Debug)]
struct Crossing {
    time: Cycles,
    enters: bool,
    index: u32,
}

/// One SIMD's waves inside one loop.
#[derive(Clone, Copy, Debug, Default)]
struct Inside {
    waves: u32,
    /// The cycles before this are counted.
    since: Cycles,
}

/// One SIMD's entries and exits, which its waves report out of step with each other.
#[derive(Debug, Default)]
pub(super) struct Presence {
    crossings: Vec<Crossing>,
    /// By the loop's index in the tallies.
    inside: Vec<Inside>,
}

impl Presence {
    pub fn enter(&mut self, index: u32, time: Cycles) {
        self.crossings.push(Crossing { time, enters: true, index });
    }

    pub fn leave(&mut self, index: u32, time: Cycles) {
        self.crossings.push(Crossing { time, enters: false, index });
    }

    /// Counts up to `until`, before which no wave will cross any more.
    pub fn settle(&mut self, until: u64, loops: &mut [LoopTally]) {
        self.inside.resize(loops.len(), Inside::default());
        // The sort is stable, so no exit passes its own entry.
        self.crossings.sort_by_key(|crossing| crossing.time);
        let due = self.crossings.partition_point(|crossing| crossing.time.0 < until);
        for Crossing { time, enters, index } in self.crossings.drain(..due) {
            let inside = &mut self.inside[index as usize];
            if inside.waves > 0 {
                loops[index as usize].simd_cycles += time.since(inside.since);
            }
            inside.since = inside.since.max(time);
            inside.waves = if enters { inside.waves + 1 } else { inside.waves.saturating_sub(1) };
        }
    }
}
