//! The time of each instruction, summed over waves.

use rustc_hash::FxHashMap;
use trace_decoder::{Program, SiteId, Slot, WaveSegment};

use super::states::WaveStates;

/// `part` as a fraction of `whole`, which is the lifetimes of the waves that it was spent in. Parts that do not
/// overlap, such as the times of instructions, then add up to 1 at most.
pub fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Sums the time of each instruction in one trace, as [`Step`](super::Step) defines it.
#[derive(Debug, Default)]
pub struct InstructionTimes {
    /// By [`SiteId::index`].
    pub by_site: Vec<u64>,
    /// The lifetimes of the waves with instructions: the whole for [`share`].
    pub wave_cycles: u64,
    /// Each running wave, with its last instruction.
    running: FxHashMap<Slot, (WaveStates, SiteId)>,
}

impl InstructionTimes {
    /// Takes the next segment of any wave.
    pub fn add(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let (slot, begin) = (segment.wave.slot, segment.wave.begin);
        let (mut states, mut previous) = match (self.running.remove(&slot), segment.rows.first()) {
            (Some(running), _) => running,
            (None, None) => return,
            (None, Some(first)) => {
                let mut states = WaveStates::new(begin);
                // No instruction is to blame for the time that a launch takes.
                states.skip_to(first.time);
                (states, first.site)
            }
        };
        self.by_site.resize(program.site_count(), 0);
        let by_site = &mut self.by_site[..];
        states.segment(segment, |row, step| {
            by_site[previous.index()] += step.executing();
            by_site[row.site.index()] += step.idle() + step.held();
            previous = row.site;
        });
        match segment.end {
            Some(end) => {
                by_site[previous.index()] += states.finish(end).executing();
                self.wave_cycles += end.time.since(begin);
            }
            None => drop(self.running.insert(slot, (states, previous))),
        }
    }
}
