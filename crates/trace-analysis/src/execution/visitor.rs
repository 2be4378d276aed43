//! Takes one trace's records to the waves, SIMDs and kernels that they belong to.

use marker_resolver::{Actor, Context, Ending, Needs, ScopeId, Sites, Visitor};
use trace_decoder::{
    Change, CounterSample, Cycles, Dispatch, Event, EventKind, Generation, Occupancy, Pc, SiteId, Slot, Wave, WaveEnd,
    WaveSegment,
};

use super::facts::Facts;
use super::launch::LaunchFollower;
use super::parts::{PartNumbers, Sampler};
use super::simds::{Batch, Blame, SIMDS};
use super::tally::entry;
use super::wave::{BarrierVisit, Follower, Tables};
use super::{CodeCache, Execution};
use crate::pipeline::Barriers;

/// Rows are settled in batches of this many, or of those up to a seam.
const BATCH: usize = 16 << 10;
/// A wave that sleeps while others run on is not delivered, and so keeps them from being settled. Past this many rows,
/// they are settled without it.
const MOST_HELD: usize = 192 << 10;

/// What is kept of a kernel for the length of one trace.
#[derive(Debug)]
struct Kernel {
    scope: Option<ScopeId>,
    entry: Pc,
    launch: LaunchFollower,
    sampler: Sampler,
    /// By the counter's number.
    counters: Vec<u64>,
}

#[derive(Debug)]
struct HeldSegment {
    simd: u8,
    begin: Cycles,
    rows: usize,
}

/// Gathers the [`Execution`] of one trace.
#[derive(Debug)]
pub struct ExecutionVisitor<'a> {
    cache: &'a CodeCache,
    tables: Tables,
    kernels: Vec<Kernel>,
    part_numbers: PartNumbers,
    /// One for each traced slot that has had a wave.
    followers: Vec<Follower>,
    /// For each traced wave that has not been delivered to its end: how far it has been.
    live: Vec<(Slot, Cycles)>,
    /// The time of the last wave's coming or going.
    latest: Cycles,
    /// The launches whose first wave is still to come.
    announced: Vec<Dispatch>,
    /// The kernel of the last wave to start, which gets the counters' samples.
    started: Option<usize>,
    /// The samples since then, by the counter's number.
    counters: Vec<u64>,
    rows_in_batch: usize,
    /// The segments that no batch has reached, and their rows at the last batch. Asking the settler would mean waiting.
    ahead: Vec<HeldSegment>,
    rows_ahead: usize,
    takes_samples: bool,
}

impl<'a> ExecutionVisitor<'a> {
    /// A visitor for one trace. All of a capture's visitors share `cache`.
    pub fn new(cache: &'a CodeCache) -> Self {
        ExecutionVisitor {
            cache,
            tables: Tables::default(),
            kernels: Vec::new(),
            part_numbers: PartNumbers::default(),
            followers: Vec::new(),
            live: Vec::new(),
            latest: Cycles(0),
            announced: Vec::new(),
            started: None,
            counters: Vec::new(),
            rows_in_batch: 0,
            ahead: Vec::new(),
            rows_ahead: 0,
            takes_samples: false,
        }
    }

    /// Also keeps the spread of each loop, function and source line.
    pub(crate) fn with_samples(cache: &'a CodeCache) -> Self {
        ExecutionVisitor { takes_samples: true, ..Self::new(cache) }
    }

    fn kernel(&mut self, scope: Option<ScopeId>, entry: Pc, cx: &Context) -> usize {
        self.kernels.iter().rposition(|kernel| (kernel.scope, kernel.entry) == (scope, entry)).unwrap_or_else(|| {
            let (launch, sampler) = Default::default();
            self.kernels.push(Kernel { scope, entry, launch, sampler, counters: Vec::new() });
            self.tables.execution.add_kernel(scope.map_or_else(|| "[unknown]".into(), |id| cx.scope(id).name.clone()))
        })
    }

    /// The index of the wave's follower, which takes over from the slot's last one if the wave is new.
    fn follower(&mut self, actor: &Actor, segment: &WaveSegment<'_>, cx: &Context) -> usize {
        let wave: Wave = *segment.wave;
        let known = self.followers.iter().position(|follower| follower.wave.slot == wave.slot);
        if let (Some(index), false) = (known, segment.is_first) {
            return index;
        }
        let buffers = known.map(|index| self.followers.swap_remove(index).buffers).unwrap_or_default();
        let kernel = self.kernel(actor.kernel, wave.launch.entry, cx);
        let stand_ins = self.tables.execution.kernels[kernel].stand_ins;
        self.followers.push(Follower::new(wave, kernel, stand_ins, self.takes_samples, buffers));
        self.followers.len() - 1
    }

    fn finish_wave(&mut self, index: usize, end: WaveEnd, cx: &Context) {
        let follower = &mut self.followers[index];
        let Wave { slot, launch, .. } = follower.wave;
        self.live.retain(|&(other, _)| other != slot);
        // An engine can report the waves of its traced unit, yet none of their instructions.
        if !follower.has_rows() {
            return;
        }
        let life = follower.finish(end, &mut self.tables);
        if self.takes_samples && !end.cut_off && launch.entry != Pc::UNKNOWN {
            let cycles = &mut follower.buffers.cycles;
            self.kernels[follower.kernel].sampler.add(
                life,
                cycles,
                &mut self.part_numbers,
                cx.capture(),
                &self.tables.execution,
            );
        }
    }

    fn hand_over_counters(&mut self) {
        if let Some(kernel) = self.started.filter(|_| !self.counters.is_empty()) {
            let sums = &mut self.kernels[kernel].counters;
            sums.resize(sums.len().max(self.counters.len()), 0);
            sums.iter_mut().zip(self.counters.drain(..)).for_each(|(sum, count)| *sum += count);
        }
    }

    /// Settles all time up to which every wave has been delivered, and more where too much is held.
    fn settle_batch(&mut self) {
        // Growing with what is held keeps the time linear when little can be settled.
        if self.rows_in_batch < self.rows_ahead.min(MOST_HELD / 2) {
            return;
        }
        self.rows_in_batch = 0;
        let delivered = self.live.iter().map(|&(_, reached)| reached).min().unwrap_or(self.latest).0;
        self.settle([delivered; SIMDS]);
        if self.rows_ahead > MOST_HELD {
            let overdue = self.tables.settler.simds().overdue(MOST_HELD / (2 * SIMDS));
            self.settle(overdue.map(|time| time.unwrap_or(0).max(delivered)));
        }
    }

    fn settle(&mut self, until: [u64; SIMDS]) {
        let Tables { execution, settler, presence, barriers, .. } = &mut self.tables;
        presence.iter_mut().zip(until).for_each(|(presence, until)| presence.settle(until, &mut execution.loops));
        let mut blames = Vec::new();
        barriers.settle(until.into_iter().max().unwrap_or(0), |stays, last| {
            for stay in stays {
                let BarrierVisit { barrier, row, lost, .. } = stay.about;
                let causes = execution.tallies[barrier.index()].causes();
                *entry(&mut causes.last_waves, last.slot) += lost;
                *entry(&mut causes.delays, last.about.delayed_by) += lost;
                if let Some(other) = stays.iter().find(|other| other.about.barrier != barrier) {
                    *entry(&mut causes.partners, other.about.barrier) += 1;
                }
                if stay.slot != last.slot {
                    blames.push(Blame { slot: stay.slot, row, last: last.slot });
                }
            }
        });
        // The meetings of the last few cycles are not known yet.
        let known = |time: u64| time.saturating_sub(Barriers::<BarrierVisit>::RELEASE_CYCLES + 1);
        let until = until.map(|time| if time == u64::MAX { time } else { known(time) });
        settler.add(Batch { until, long_batch: BATCH / 2, blames, instructions: execution.tallies.len() });
        self.ahead.retain(|segment| segment.begin.0 >= until[usize::from(segment.simd)]);
        self.rows_ahead = self.ahead.iter().map(|segment| segment.rows).sum();
    }
}

#[cold]
fn identify(
    execution: &mut Execution,
    kernel: usize,
    site: SiteId,
    sites: &Sites,
    cache: &CodeCache,
    cx: &Context,
) -> Facts {
    let found = sites.place(site).and_then(|place| {
        let code = cache.function_at(place, cx)?;
        let at = code.index_of(place.address)?;
        let is_gfx9 = cx.header().is_some_and(|header| header.generation == Generation::Gfx9);
        Some(Facts::new(kernel, execution.enter(kernel, place.object, &code).id(at), code.operations[at], is_gfx9))
    });
    found.unwrap_or(Facts::unknown(kernel))
}

impl Visitor for ExecutionVisitor<'_> {
    type Output = Execution;

    fn needs(&self) -> Needs {
        Needs { instructions: true, hardware: true, ..Needs::default() }
    }

    fn event(&mut self, event: &Event, _: &Context) {
        if let EventKind::Dispatch(record) = event.kind {
            self.announced.retain(|other| other.entry != record.entry);
            self.announced.push(record);
        }
    }

    fn counters(&mut self, sample: &CounterSample) {
        let first = usize::from(sample.bank) * sample.counts.len();
        self.counters.resize(self.counters.len().max(first + sample.counts.len()), 0);
        self.counters[first..].iter_mut().zip(sample.counts).for_each(|(sum, count)| *sum += u64::from(count));
    }

    fn occupancy(&mut self, record: &Occupancy, scope: ScopeId, cx: &Context) {
        let kernel = self.kernel(Some(scope), record.launch.entry, cx);
        let launch = &mut self.kernels[kernel].launch;
        launch.follow(record);
        self.latest = record.time;
        if record.change == Change::Start {
            if let Some(at) = self.announced.iter().position(|dispatch| dispatch.entry == record.launch.entry) {
                launch.record = Some(self.announced.swap_remove(at));
            }
            self.hand_over_counters();
            self.started = Some(kernel);
            if record.traced {
                *entry(&mut self.live, record.slot) = record.time;
            }
        }
    }

    fn wave(&mut self, actor: &Actor, segment: &WaveSegment<'_>, sites: &Sites, cx: &Context) {
        let (index, slot) = (self.follower(actor, segment, cx), segment.wave.slot);
        let follower = &mut self.followers[index];
        let (kernel, cache) = (follower.kernel, self.cache);
        // A wave adds three rows to its track that are no instructions.
        let rows = segment.rows.len() + if segment.is_first { 3 } else { 0 };
        self.ahead.push(HeldSegment { simd: slot.simd(), begin: follower.reached(), rows });
        let identify = |execution: &mut Execution, site| identify(execution, kernel, site, sites, cache, cx);
        follower.segment(segment, &mut self.tables, (sites, cx), identify);
        match segment.end {
            Some(end) => self.finish_wave(index, end, cx),
            None => *entry(&mut self.live, slot) = follower.reached(),
        }
        self.rows_in_batch += rows;
        if self.rows_in_batch >= BATCH {
            self.settle_batch();
        }
    }

    fn seam(&mut self) {
        if self.rows_in_batch > 0 {
            self.settle_batch();
        }
        self.tables.settler.hand_over();
    }

    fn finish(mut self, ending: &Ending, cx: &Context) -> Execution {
        // A pass that is stopped early leaves waves without an end.
        self.live.iter().for_each(|&(slot, _)| self.tables.settler.simds().track(slot).vacate());
        self.settle([u64::MAX; SIMDS]);
        self.hand_over_counters();
        let mut execution = self.tables.take_execution();
        let (charges, estimated) = self.tables.settler.finish();
        execution.charges = charges;
        let (dispatch, header) = (cx.trace().dispatch, cx.header().filter(|header| header.is_architecture_certain()));
        for (index, (kernel, tally)) in self.kernels.into_iter().zip(&mut execution.kernels).enumerate() {
            let launched = ending.sites.locate(kernel.entry);
            let launched = launched.and_then(|place| Some((place.object, self.cache.function_at(place, cx)?)));
            // A wave whose start the trace missed still shows which kernel it is in.
            let entered = execution.functions.iter().find(|it| it.kernel == index && it.code.function.is_kernel);
            tally.entry = launched.or_else(|| entered.map(|it| (it.object, it.code.clone())));
            let architecture = header.map(|header| header.architecture());
            tally.launches.extend(kernel.launch.finish(
                dispatch,
                Cycles(ending.end),
                ending.clock.as_ref(),
                architecture,
            ));
            tally.samples = kernel.sampler.finish();
            let (capture, label) = (cx.capture(), &cx.capture().dispatches()[dispatch]);
            // Samples come in fours, however many counters were asked for.
            let is_asked_for = |&(number, sum): &(usize, u64)| sum > 0 || number < capture.counter_names(label).len();
            for (number, sum) in kernel.counters.into_iter().enumerate().filter(is_asked_for) {
                *tally.counters.entry(capture.counter_name(label, number)).or_default() += sum;
            }
            if tally.waves > 0 {
                tally.estimated = estimated;
            }
        }
        execution
    }
}
