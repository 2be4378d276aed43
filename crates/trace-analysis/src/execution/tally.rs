//! The sums that are kept for each instruction, loop and kernel.

use std::sync::Arc;

use marker_resolver::ObjectId;
use trace_decoder::Slot;

use super::exposure::SimdCycles;
use super::{FunctionCode, Id, Launch, Samples};
use crate::Histogram;
use crate::explain::TimeSplit;

/// The value for `key` in a list that holds too few entries to be worth hashing.
pub(super) fn entry<K: PartialEq, V: Default>(list: &mut Vec<(K, V)>, key: K) -> &mut V {
    let index = list.iter().position(|(other, _)| *other == key).unwrap_or(list.len());
    if index == list.len() {
        list.push((key, V::default()));
    }
    &mut list[index].1
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    /// Executions. Unlike in rocprofv3's table, a gfx9 barrier is one.
    pub hits: u64,
    pub stalled: u64,
    pub waited: u64,
    pub exposed: u64,
    /// Only accesses, waits and barriers have any.
    pub causes: Option<Box<Causes>>,
}

#[derive(Debug, Default)]
pub(crate) struct Causes {
    /// Of an access: the waits that covered it. An access has few, where a wait may cover dozens of accesses.
    pub awaited_by: Vec<(Id, Link)>,
    /// Of a wait: the cycles that more than one instruction may have caused.
    pub ambiguous: u64,
    /// Of a barrier: lost cycles by the wave that came last, and by what had delayed that wave.
    pub last_waves: Vec<(Slot, u64)>,
    pub delays: Vec<(Id, u64)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Link {
    pub count: u64,
    pub cycles: u64,
    /// From the access's issue to the start of the wait.
    pub ahead: u64,
}

impl Link {
    pub fn merge(&mut self, other: Link) {
        self.count += other.count;
        self.cycles += other.cycles;
        self.ahead += other.ahead;
    }
}

impl Tally {
    pub(super) fn causes(&mut self) -> &mut Causes {
        self.causes.get_or_insert_default()
    }

    pub(super) fn merge(&mut self, other: Tally, ids: &[Id]) {
        self.hits += other.hits;
        self.stalled += other.stalled;
        self.waited += other.waited;
        self.exposed += other.exposed;
        let Some(other) = other.causes else { return };
        let causes = self.causes();
        causes.ambiguous += other.ambiguous;
        for (wait, link) in other.awaited_by {
            entry(&mut causes.awaited_by, ids[wait.index()]).merge(link);
        }
        for (slot, cycles) in other.last_waves {
            *entry(&mut causes.last_waves, slot) += cycles;
        }
        for (delay, cycles) in other.delays {
            *entry(&mut causes.delays, ids[delay.index()]) += cycles;
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct LoopTally {
    pub entries: u64,
    pub back_edges: u64,
    pub iterations: Histogram,
    pub iteration_cycles: u64,
    /// The waves that entered, and how their lifetimes divide.
    pub waves: u64,
    pub before: u64,
    pub inside: u64,
    pub between: u64,
    pub after: u64,
    /// Stalls and waits inside, those of called functions too.
    pub delays: TimeSplit,
}

impl LoopTally {
    pub(super) fn merge(&mut self, other: &LoopTally) {
        self.entries += other.entries;
        self.back_edges += other.back_edges;
        self.iterations.merge(&other.iterations);
        self.iteration_cycles += other.iteration_cycles;
        self.waves += other.waves;
        self.before += other.before;
        self.inside += other.inside;
        self.between += other.between;
        self.after += other.after;
        self.delays.add_delays(&other.delays, &TimeSplit::default());
    }
}

#[derive(Debug)]
pub(crate) struct KernelTally {
    pub name: Arc<str>,
    pub entry: Option<(ObjectId, Arc<FunctionCode>)>,
    /// Takes the rows whose instruction is not known.
    pub unknown: Id,
    pub waves: u64,
    pub cycles: u64,
    pub idle: u64,
    pub simds: SimdCycles,
    /// Cycles of waits whose exposure is an estimate.
    pub estimated: u64,
    pub launches: Vec<Launch>,
    pub samples: Samples,
}

impl KernelTally {
    pub(super) fn new(name: Arc<str>, unknown: Id) -> KernelTally {
        KernelTally {
            name,
            entry: None,
            unknown,
            waves: 0,
            cycles: 0,
            idle: 0,
            simds: SimdCycles::default(),
            estimated: 0,
            launches: Vec::new(),
            samples: Samples::default(),
        }
    }

    pub(super) fn merge(&mut self, other: KernelTally) {
        self.entry = self.entry.take().or(other.entry);
        self.waves += other.waves;
        self.cycles += other.cycles;
        self.idle += other.idle;
        self.simds.merge(other.simds);
        self.estimated += other.estimated;
        for launch in other.launches {
            match self.launches.last_mut() {
                Some(last) if last.dispatch == launch.dispatch => last.merge(launch),
                _ => self.launches.push(launch),
            }
        }
        self.samples.merge(other.samples);
    }
}
