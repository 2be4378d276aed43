//! One kernel in one dispatch, on all compute units of the traced engines.

use std::collections::BTreeMap;

use gpu_table::Architecture;
use marker_resolver::Clock;
use marker_resolver::time::{Residency, Residents};
use trace_decoder::{Change, Cycles, Dispatch, Occupancy};

#[derive(Clone, Debug)]
pub(crate) struct Launch {
    /// Its place in the capture's dispatches.
    pub dispatch: usize,
    pub residency: Residency,
    /// The length in real time, if every engine has a clock.
    pub nanoseconds: Option<u64>,
    /// The trace holds the start and the end of every wave.
    pub is_whole: bool,
    /// What the hardware was told at the launch.
    pub record: Option<Dispatch>,
    /// The GPU, as far as the trace's header tells it.
    pub architecture: Option<&'static Architecture>,
    /// How many compute units ran each number of waves.
    pub units_by_waves: BTreeMap<u64, u64>,
    /// The cycles from the dispatch's start to each compute unit's last end, summed.
    unit_cycles: u128,
}

impl Launch {
    pub(super) fn merge(&mut self, other: Launch) {
        self.residency.merge(other.residency);
        self.nanoseconds = self.nanoseconds.zip(other.nanoseconds).map(|(one, other)| one.max(other));
        self.is_whole &= other.is_whole;
        self.record = self.record.or(other.record);
        other
            .units_by_waves
            .into_iter()
            .for_each(|(waves, units)| *self.units_by_waves.entry(waves).or_default() += units);
        self.unit_cycles += other.unit_cycles;
    }

    /// The share of the compute units' time in which they were done, while others were not.
    pub fn tail(&self) -> Option<f64> {
        let all = self.units_by_waves.values().sum::<u64>() as f64 * self.residency.length as f64;
        (self.is_whole && all > 0.0).then(|| 1.0 - self.unit_cycles as f64 / all)
    }
}

/// Follows one kernel's waves through one trace.
#[derive(Debug, Default)]
pub(super) struct LaunchFollower {
    residents: Residents,
    /// By [`Slot::cu_number`](trace_decoder::Slot::cu_number): its waves, and when the last one ended.
    units: BTreeMap<u8, (u64, Cycles)>,
    misses_a_wave: bool,
    pub record: Option<Dispatch>,
}

impl LaunchFollower {
    pub fn follow(&mut self, record: &Occupancy) {
        self.residents.record(record);
        self.misses_a_wave |= record.change == Change::EndWithoutStart;
        let (waves, end) = self.units.entry(record.slot.cu_number()).or_default();
        *waves += u64::from(record.change == Change::Start);
        *end = record.time.max(*end);
    }

    /// For a trace that ends at `end`. `None` if it shows no wave arriving.
    pub fn finish(
        self,
        dispatch: usize,
        end: Cycles,
        clock: Option<&Clock>,
        architecture: Option<&'static Architecture>,
    ) -> Option<Launch> {
        let busy = self.residents.busy(end)?;
        let mut units_by_waves = BTreeMap::new();
        self.units.values().for_each(|&(waves, _)| *units_by_waves.entry(waves).or_default() += 1);
        Some(Launch {
            dispatch,
            nanoseconds: clock
                .map(|clock| clock.nanoseconds(busy.end.0).saturating_sub(clock.nanoseconds(busy.start.0))),
            is_whole: !self.misses_a_wave && self.residents.count() == 0,
            record: self.record,
            architecture,
            units_by_waves,
            unit_cycles: self.units.values().map(|&(_, end)| u128::from(end.since(busy.start))).sum(),
            residency: self.residents.finish(end).filter(|residency| residency.simds > 0)?,
        })
    }
}
