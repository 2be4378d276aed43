//! Takes one trace's records to the waves, SIMDs and kernels that they belong to.

use marker_resolver::{Actor, Context, Ending, Needs, ScopeId, Sites, Visitor};
use trace_decoder::{Change, Cycles, Generation, Occupancy, Pc, SiteId, Slot, Wave, WaveSegment};

use super::exposure::SimdCycles;
use super::occupancy::Residents;
use super::parts::{PartNumbers, Sampler};
use super::tally::entry;
use super::trips::Shape;
use super::wave::{Follower, Step, Tables};
use super::{CodeCache, Entered, Execution, Id};
use crate::isa::{Class, Effect, Op};

/// Spans and barrier stays are settled in batches of at least this many.
const BATCH: usize = 8 << 10;
/// A wave that sleeps while others run on is not delivered, and so keeps them from being settled. Past this many, they
/// are settled without it.
const MOST_HELD: usize = 256 << 10;

/// What is kept of a kernel for the length of one trace.
#[derive(Debug)]
struct Kernel {
    scope: Option<ScopeId>,
    entry: Pc,
    residents: Option<Residents>,
    sampler: Sampler,
}

/// Gathers the [`Execution`] of one trace.
#[derive(Debug)]
pub struct ExecutionVisitor<'a> {
    cache: &'a CodeCache,
    tables: Tables,
    kernels: Vec<Kernel>,
    /// By [`SiteId::index`]: the kernel that last ran the site, and its instruction. Kernels seldom share code.
    ids: Vec<(usize, Id)>,
    part_numbers: PartNumbers,
    /// One for each traced slot that has had a wave.
    followers: Vec<Follower>,
    /// For each traced wave that has not been delivered to its end: how far it has been.
    live: Vec<(Slot, u64)>,
    latest: Cycles,
    settled: u64,
    next_batch: usize,
    estimated: u64,
    takes_samples: bool,
}

impl<'a> ExecutionVisitor<'a> {
    /// A visitor for one trace. All of a capture's visitors share `cache`.
    pub fn new(cache: &'a CodeCache) -> Self {
        ExecutionVisitor {
            cache,
            tables: Tables::default(),
            kernels: Vec::new(),
            ids: Vec::new(),
            part_numbers: PartNumbers::default(),
            followers: Vec::new(),
            live: Vec::new(),
            latest: Cycles(0),
            settled: 0,
            next_batch: BATCH,
            estimated: 0,
            takes_samples: false,
        }
    }

    /// Also keeps the spread of each loop, function and source line.
    pub(crate) fn with_samples(cache: &'a CodeCache) -> Self {
        ExecutionVisitor { takes_samples: true, ..Self::new(cache) }
    }

    fn kernel(&mut self, scope: Option<ScopeId>, entry: Pc, cx: &Context) -> usize {
        self.kernels.iter().rposition(|kernel| (kernel.scope, kernel.entry) == (scope, entry)).unwrap_or_else(|| {
            self.kernels.push(Kernel { scope, entry, residents: None, sampler: Sampler::default() });
            self.tables.steps.push(Step::default());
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
        let unknown = self.tables.execution.kernels[kernel].unknown;
        self.followers.push(Follower::new(wave, kernel, unknown, self.takes_samples, buffers));
        self.followers.len() - 1
    }

    fn finish_wave(&mut self, index: usize, cut_off: bool, cx: &Context) {
        let follower = &mut self.followers[index];
        let Wave { slot, launch, begin, .. } = follower.wave;
        self.live.retain(|&(other, _)| other != slot);
        // An engine can report the waves of its traced unit, yet none of their instructions.
        if !follower.has_rows() {
            return;
        }
        follower.finish(&mut self.tables);
        if self.takes_samples && !cut_off && launch.entry != Pc::UNKNOWN {
            let (life, cycles) = (begin..Cycles(follower.shown), &mut follower.buffers.cycles);
            self.kernels[follower.kernel].sampler.add(
                life,
                cycles,
                &mut self.part_numbers,
                cx.capture(),
                &self.tables.execution,
            );
        }
    }

    fn held(&self) -> usize {
        self.tables.simds.iter().map(|simd| simd.held()).sum::<usize>()
    }

    fn settle(&mut self, until: u64) {
        self.settled = self.settled.max(until);
        let tallies = &mut self.tables.execution.tallies;
        for simd in &mut self.tables.simds {
            self.estimated += simd.settle(until, |wait, cycles| tallies[wait.index()].exposed += cycles);
        }
        self.tables.barriers.settle(until, |stays, last| {
            for stay in stays {
                let causes = tallies[stay.about.barrier.index()].causes();
                *entry(&mut causes.last_waves, last.slot) += stay.about.cycles;
                *entry(&mut causes.delays, last.about.delayed_by) += stay.about.cycles;
            }
        });
    }

    fn settle_if_due(&mut self, now: u64) {
        if self.held() >= self.next_batch {
            self.settle(self.live.iter().map(|&(_, shown)| shown).min().unwrap_or(self.latest.0));
            if self.held() > MOST_HELD {
                // The waves that still run are about a segment behind; the last tenth of the time is left for them.
                self.settle(now - now.saturating_sub(self.settled) / 10);
            }
            // Growing by a factor keeps the time linear when little can be settled.
            self.next_batch = (4 * self.held()).clamp(BATCH, 2 * MOST_HELD.max(self.held()));
        }
    }
}

impl Tables {
    #[cold]
    fn identify(&mut self, kernel: usize, site: SiteId, sites: &Sites, cache: &CodeCache, cx: &Context) -> Id {
        let found = sites.place(site).and_then(|place| {
            let code = cache.function_at(cx.capture(), place)?;
            let at = code.index_of(place.address)?;
            let function = self.execution.enter(kernel, place.object, &code);
            if function.instructions().start == self.steps.len() {
                let is_gfx9 = cx.header().is_some_and(|header| header.generation == Generation::Gfx9);
                describe(function, is_gfx9, &mut self.steps, &mut self.shapes);
            }
            Some(function.id(at))
        });
        found.unwrap_or(self.execution.kernels[kernel].unknown)
    }
}

/// Appends the steps and loops of a function that has just been given its stretch of the tables.
fn describe(function: &Entered, is_gfx9: bool, steps: &mut Vec<Step>, shapes: &mut Vec<Shape>) {
    let (ops, nest, first_loop) = (&function.code.ops, &function.code.nest, function.loops().start);
    let in_tables = |index: usize| (first_loop + index) as u32;
    shapes.extend(nest.loops.iter().map(|it| Shape { parent: it.parent.map(in_tables), depth: 0 }));
    for index in function.loops().rev() {
        shapes[index].depth = shapes[index].parent.map_or(0, |parent| shapes[parent as usize].depth + 1);
    }
    let is_quiet = |op: &Op| op.class == Class::Other && op.effect == Effect::None;
    for (at, op) in ops.iter().enumerate() {
        let innermost = nest.innermost[at].map(|index| &nest.loops[index]);
        let is_header = innermost.is_some_and(|it| it.header == at);
        let above = at.checked_sub(1).map(|above| &ops[above]);
        let quiet = steps.last().copied().filter(|_| above.is_some_and(is_quiet));
        let target = function.code.instructions[at].branch_target.and_then(|address| function.code.index_of(address));
        steps.push(Step {
            is_known: true,
            class: op.class,
            effect: op.effect,
            innermost: nest.innermost[at].map(in_tables),
            is_header,
            is_top_test: innermost.is_some_and(|it| it.top_test == Some(at)),
            takes_two_rows: is_gfx9 && op.effect == Effect::Barrier,
            branch_target: target.map(|target| function.id(target)),
            quiet_before: quiet.map_or(0, |it| it.quiet_before + 1),
            meets_header: is_header || quiet.is_some_and(|it| it.meets_header),
            follows_call: above.is_some_and(|it| it.effect == Effect::Call) || quiet.is_some_and(|it| it.follows_call),
        });
    }
}

impl Visitor for ExecutionVisitor<'_> {
    type Output = Execution;

    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn occupancy(&mut self, record: &Occupancy, scope: ScopeId, cx: &Context) {
        let kernel = self.kernel(Some(scope), record.launch.entry, cx);
        let residents = &mut self.kernels[kernel].residents;
        residents.get_or_insert_with(|| Residents::new(cx.trace().dispatch, record.time)).record(record);
        self.latest = record.time;
        if record.traced && record.change == Change::Start {
            *entry(&mut self.live, record.slot) = record.time.0;
        }
    }

    fn wave(&mut self, actor: &Actor, segment: &WaveSegment<'_>, sites: &Sites, cx: &Context) {
        let index = self.follower(actor, segment, cx);
        let follower = &mut self.followers[index];
        self.ids.resize(sites.program().site_count(), (usize::MAX, Id::default()));
        for row in segment.rows {
            let (kernel, id) = &mut self.ids[row.site.index()];
            if *kernel != follower.kernel {
                *kernel = follower.kernel;
                *id = self.tables.identify(*kernel, row.site, sites, self.cache, cx);
            }
            follower.row(row, *id, &mut self.tables);
        }
        follower.show(segment.end.map(|end| end.time), &mut self.tables);
        let shown = follower.shown;
        match segment.end {
            Some(end) => self.finish_wave(index, end.cut_off, cx),
            None => *entry(&mut self.live, segment.wave.slot) = shown,
        }
        self.settle_if_due(shown);
    }

    fn finish(mut self, ending: &Ending, cx: &Context) -> Execution {
        self.settle(u64::MAX);
        let mut simds = SimdCycles::default();
        self.tables.simds.iter().for_each(|simd| simds.merge(simd.cycles));
        let mut execution = self.tables.execution;
        for (index, (kernel, tally)) in self.kernels.into_iter().zip(&mut execution.kernels).enumerate() {
            let launched = ending.sites.locate(kernel.entry);
            let launched =
                launched.and_then(|place| Some((place.object, self.cache.function_at(cx.capture(), place)?)));
            // A wave whose start the trace missed still shows which kernel it is in.
            let entered = execution.functions.iter().find(|it| it.kernel == index && it.code.function.is_kernel);
            tally.entry = launched.or_else(|| entered.map(|it| (it.object, it.code.clone())));
            tally.launches.extend(kernel.residents.and_then(|residents| residents.finish(Cycles(ending.end))));
            tally.samples = kernel.sampler.finish();
            if tally.waves > 0 {
                (tally.simds, tally.estimated) = (simds, self.estimated);
            }
        }
        execution
    }
}
