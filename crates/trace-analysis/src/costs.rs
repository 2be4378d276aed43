//! What each instruction cost, summed over waves.

use std::collections::BTreeMap;
use std::ops::{AddAssign, ControlFlow};

use marker_resolver::time::InstructionTimes;
use marker_resolver::{Actor, Capture, Context, Ending, Error, Needs, Place, Run, Sites, Verdict, Visitor};
use schemars::JsonSchema;
use serde::Serialize;
use trace_decoder::{Category, Cycles, SiteId, Slot, WaveSegment};

/// The sums for one instruction. All but the counts are cycles, and all but `time` follow rocprofv3's rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Cost {
    /// Its part of the waves' lifetimes: the gap before it, its stall or wait, and its execution up to the next one.
    pub time: u64,
    /// How often it ran.
    pub hits: u64,
    /// Its stall and its issue or execution.
    pub latency: u64,
    /// The part of the latency before it could issue.
    pub stall: u64,
    /// The time between the end of the wave's earlier instructions and its first try.
    pub idle: u64,
    /// How often it was a branch that was taken.
    pub taken: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        self.time += other.time;
        self.hits += other.hits;
        self.latency += other.latency;
        self.stall += other.stall;
        self.idle += other.idle;
        self.taken += other.taken;
    }
}

/// The cost of every instruction that ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// Instructions that never ran are absent.
    pub by_place: BTreeMap<Place, Cost>,
    /// The lifetimes of the traced waves: the whole of which each instruction's `time` is a share.
    pub wave_cycles: u64,
}

impl Costs {
    /// Of all selected traces.
    pub(crate) fn of(capture: &Capture) -> Result<(Costs, Verdict), Error> {
        let mut costs = Costs::default();
        let verdict = capture.run_in_lanes(
            |_| CostVisitor::default(),
            |_, more| {
                costs.merge(more);
                ControlFlow::Continue(())
            },
        )?;
        Ok((costs, verdict))
    }

    /// Adds the costs of another trace.
    pub fn merge(&mut self, other: Costs) {
        self.wave_cycles += other.wave_cycles;
        for (place, cost) in other.by_place {
            *self.by_place.entry(place).or_default() += cost;
        }
    }
}

/// Collects the [`Costs`] of one trace.
#[derive(Debug, Default)]
pub struct CostVisitor {
    by_site: Vec<Cost>,
    times: InstructionTimes,
    /// By slot: when its wave's instructions so far had all ended.
    reached: Vec<Cycles>,
}

impl Visitor for CostVisitor {
    type Output = Costs;

    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn wave(&mut self, _: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, _: &Context<'_>) {
        self.by_site.resize(sites.program().site_count(), Cost::default());
        self.times.add(segment, sites.program());
        self.reached.resize(Slot::COUNT, Cycles(0));
        let slot = segment.wave.slot.index();
        let mut reached = if segment.is_first { segment.wave.begin } else { self.reached[slot] };
        // The time of a row without a PC becomes the idle time of the next one that has one.
        for row in segment.rows.iter().filter(|row| row.site != SiteId::UNKNOWN) {
            self.by_site[row.site.index()] += Cost {
                time: 0,
                hits: 1,
                latency: row.duration.into(),
                stall: row.stall.into(),
                idle: row.time.since(reached),
                taken: (row.category == Category::Jump).into(),
            };
            reached = reached.max(row.end());
        }
        self.reached[slot] = reached;
    }

    fn finish(self, ending: &Ending<'_>, _: &Context<'_>) -> Costs {
        let mut costs = Costs { wave_cycles: self.times.wave_cycles, ..Costs::default() };
        let sums = self.by_site.into_iter().zip(self.times.by_site).map(|(cost, time)| Cost { time, ..cost });
        for (site, cost) in ending.sites.program().sites().iter().zip(sums).filter(|(_, cost)| cost.hits > 0) {
            if let Some(place) = ending.sites.locate(site.pc) {
                *costs.by_place.entry(place).or_default() += cost;
            }
        }
        costs
    }
}
