//! The sums that are kept for each instruction, loop and kernel.

use std::collections::BTreeMap;
use std::sync::Arc;

use marker_resolver::ObjectId;
use trace_decoder::Slot;

use super::{Code, Id, Launch, Samples};
use crate::Histogram;
use crate::explain::TimeSplit;
use crate::isa::Class;

/// A kernel's run of IDs for time that belongs to no known instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StandIns(pub(super) u32);

impl StandIns {
    pub const COUNT: usize = Class::ALL.len() + 2;

    /// Takes the rows of this class whose code is missing.
    pub fn of_class(self, class: Class) -> Id {
        Id(self.0 + class as u32)
    }

    /// Takes the time before a wave's first instruction.
    pub fn launch(self) -> Id {
        Id(self.0 + Class::ALL.len() as u32)
    }

    /// Takes the time after its last.
    pub fn end(self) -> Id {
        Id(self.launch().0 + 1)
    }

    pub(super) fn ids(self) -> impl Iterator<Item = Id> {
        (self.0..=self.end().0).map(Id)
    }
}

/// The value for `key` in a list that holds too few entries to be worth hashing.
pub(super) fn entry<K: PartialEq, V: Default>(list: &mut Vec<(K, V)>, key: K) -> &mut V {
    let index = list.iter().position(|(other, _)| *other == key).unwrap_or_else(|| {
        list.push((key, V::default()));
        list.len() - 1
    });
    &mut list[index].1
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    /// Executions. Unlike in rocprofv3's table, a gfx9 barrier is one.
    pub hits: u64,
    pub stalled: u64,
    pub waited: u64,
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
    /// Of a barrier: how often its waves met waves that were at another barrier instruction.
    pub partners: Vec<(Id, u64)>,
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
        for (partner, meetings) in other.partners {
            *entry(&mut causes.partners, ids[partner.index()]) += meetings;
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct LoopTally {
    pub entries: u64,
    /// Some wave began a second trip.
    pub went_round: bool,
    pub iterations: Histogram,
    pub iteration_cycles: u64,
    /// The waves that entered, and how their lifetimes divide.
    pub waves: u64,
    pub before: u64,
    pub inside: u64,
    pub between: u64,
    pub after: u64,
    /// Cycles in which a SIMD held a wave that was inside.
    pub simd_cycles: u64,
    /// All time inside but the executing, that of called functions too.
    pub delays: TimeSplit,
}

impl LoopTally {
    pub(super) fn merge(&mut self, other: &LoopTally) {
        self.entries += other.entries;
        self.went_round |= other.went_round;
        self.iterations.merge(&other.iterations);
        self.iteration_cycles += other.iteration_cycles;
        self.waves += other.waves;
        self.before += other.before;
        self.inside += other.inside;
        self.between += other.between;
        self.after += other.after;
        self.simd_cycles += other.simd_cycles;
        self.delays.add_delays(&other.delays, &TimeSplit::default());
    }
}

#[derive(Debug)]
pub(crate) struct KernelTally {
    pub name: Arc<str>,
    pub entry: Option<(ObjectId, Arc<Code>)>,
    pub stand_ins: StandIns,
    pub waves: u64,
    pub cycles: u64,
    /// All of those but the executing.
    pub delays: TimeSplit,
    /// Cycles of waits whose exposure is an estimate.
    pub estimated: u64,
    pub launches: Vec<Launch>,
    pub samples: Samples,
    /// By name.
    pub counters: BTreeMap<String, u64>,
}

impl KernelTally {
    pub(super) fn new(name: Arc<str>, stand_ins: StandIns) -> KernelTally {
        KernelTally {
            name,
            entry: None,
            stand_ins,
            waves: 0,
            cycles: 0,
            delays: TimeSplit::default(),
            estimated: 0,
            launches: Vec::new(),
            samples: Samples::default(),
            counters: BTreeMap::new(),
        }
    }

    pub(super) fn merge(&mut self, other: KernelTally) {
        self.entry = self.entry.take().or(other.entry);
        self.waves += other.waves;
        self.cycles += other.cycles;
        self.delays.add_delays(&other.delays, &TimeSplit::default());
        self.estimated += other.estimated;
        for launch in other.launches {
            match self.launches.last_mut() {
                Some(last) if last.dispatch == launch.dispatch => last.merge(launch),
                _ => self.launches.push(launch),
            }
        }
        self.samples.merge(other.samples);
        other.counters.into_iter().for_each(|(name, sum)| *self.counters.entry(name).or_default() += sum);
    }
}
