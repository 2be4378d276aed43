//! Turns the tallies of an [`Execution`] into loops, waits, barriers and occupancy, with names and sources.

mod data;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use marker_resolver::{Capture, Error, Verdict};

pub use data::*;

use crate::execution::{CodeCache, Entered, Execution, ExecutionVisitor, Id, KernelTally, Launch, Part, Tally};
use crate::isa::Class;

const CURVE_POINTS: usize = 48;

/// Reads a capture and explains each of its kernels.
pub fn explain(capture: &Capture) -> Result<Explanation, Error> {
    let (execution, verdict) = Execution::of(capture, &CodeCache::default(), ExecutionVisitor::new)?;
    Ok(Explanation::new(capture, &execution, verdict))
}

impl Explanation {
    /// For a pass that was shared with other visitors.
    pub fn new(capture: &Capture, execution: &Execution, verdict: Verdict) -> Explanation {
        let mut kernels: Vec<_> = Explainer::each(capture, execution).map(|kernel| kernel.explain()).collect();
        kernels.retain(|kernel| kernel.waves > 0 || kernel.occupancy.is_some());
        kernels.sort_by_key(|kernel| Reverse(kernel.cycles));
        Explanation { kernels, verdict }
    }
}

pub(crate) fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Sums over some instructions.
#[derive(Clone, Copy, Default)]
struct Totals {
    time: TimeSplit,
    exposed: u64,
    hits: [u64; Class::ALL.len()],
}

impl Totals {
    fn add(&mut self, class: Class, tally: &Tally) {
        self.hits[class as usize] += tally.hits;
        self.exposed += tally.exposed;
        self.time.stalled += tally.stalled;
        *self.time.waits_in(class) += tally.waited;
    }
}

/// One kernel of an execution.
pub(crate) struct Explainer<'a> {
    capture: &'a Capture,
    execution: &'a Execution,
    pub kernel: &'a KernelTally,
    functions: Vec<&'a Entered>,
}

impl<'a> Explainer<'a> {
    pub fn each(capture: &'a Capture, execution: &'a Execution) -> impl Iterator<Item = Explainer<'a>> {
        let mut functions = vec![Vec::new(); execution.kernels.len()];
        execution.functions.iter().for_each(|function| functions[function.kernel].push(function));
        let kernels = execution.kernels.iter().zip(functions);
        kernels.map(move |(kernel, functions)| Explainer { capture, execution, kernel, functions })
    }

    /// Every instruction that ran.
    pub fn instructions(&self) -> impl Iterator<Item = (&'a Entered, usize, Class, &'a Tally)> {
        let tallies = &self.execution.tallies;
        let all = self.functions.iter().flat_map(move |&function| {
            let both = function.code.ops.iter().zip(&tallies[function.instructions()]);
            both.enumerate().map(move |(at, (op, tally))| (function, at, op.class, tally))
        });
        all.filter(|(.., tally)| tally.hits > 0 || tally.waited > 0)
    }

    fn site(&self, function: &Entered, at: usize) -> CodeSite {
        let place = function.place(at);
        let frames = self.capture.code(place.object).frames(place.address);
        CodeSite {
            place,
            text: function.code.instructions[at].text.clone(),
            function: function.code.name.clone(),
            source: frames.first().and_then(|frame| Some(frame.location.as_ref()?.to_string())),
        }
    }

    fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        totals.add(Class::Other, &self.execution.tallies[self.kernel.unknown.index()]);
        self.instructions().for_each(|(_, _, class, tally)| totals.add(class, tally));
        totals
    }

    pub fn time(&self) -> TimeSplit {
        self.totals().time.completed(self.kernel.cycles, self.kernel.idle)
    }

    pub fn resources(&self) -> Option<KernelResources> {
        let (object, code) = self.kernel.entry.as_ref()?;
        let found = self.capture.code(*object).resources(&code.function)?;
        Some(KernelResources {
            vgprs: found.vgprs,
            static_lds_bytes: found.lds_bytes,
            scratch_bytes: found.scratch_bytes,
        })
    }

    fn explain(&self) -> KernelExplanation {
        let (kernel, totals) = (self.kernel, self.totals());
        KernelExplanation {
            name: kernel.name.clone(),
            target: kernel.entry.as_ref().map(|(object, _)| self.capture.code(*object).target().to_owned()),
            resources: self.resources(),
            dispatches: kernel.launches.len(),
            waves: kernel.waves,
            cycles: kernel.cycles,
            time: totals.time.completed(kernel.cycles, kernel.idle),
            exposed: totals.exposed,
            hidden: totals.time.waited().saturating_sub(totals.exposed),
            estimated: kernel.estimated,
            simd_cycles: kernel.simds.resident,
            simd_waiting_cycles: kernel.simds.resident.saturating_sub(kernel.simds.active),
            loops: self.loops().into_iter().map(|(found, _)| found).collect(),
            waits: self.waits(),
            awaited_lines: self.awaited_lines(),
            barriers: self.barriers(),
            stalls: self.stalls(),
            occupancy: kernel.launches.iter().max_by_key(|launch| launch.duration).map(|it| self.occupancy(it)),
        }
    }

    /// The loops whose back edge was taken, the costliest first.
    pub fn loops(&self) -> Vec<(Loop, Part)> {
        let mut loops = Vec::new();
        for &function in &self.functions {
            let (code, nest) = (&function.code, &function.code.nest);
            let mut bodies = vec![(Totals::default(), [u64::MAX, 0]); nest.loops.len()];
            for (at, tally) in self.execution.tallies[function.instructions()].iter().enumerate() {
                for index in nest.around(at) {
                    let ((totals, [first, last]), address) = (&mut bodies[index], code.instructions[at].address);
                    totals.add(code.ops[at].class, tally);
                    (*first, *last) = (address.min(*first), address);
                }
            }
            let found = nest.loops.iter().zip(bodies).zip(&self.execution.loops[function.loops()]);
            for (index, ((shape, (totals, addresses)), tally)) in
                found.enumerate().filter(|(_, it)| it.1.back_edges > 0)
            {
                let header = self.site(function, shape.header);
                let latch = self.site(function, shape.latch).source.filter(|source| !source.ends_with(":?"));
                let (histogram, iterations) = (&tally.iterations, tally.iterations.count());
                let mix = Class::ALL.into_iter().zip(totals.hits).filter(|&(_, hits)| hits > 0);
                let found = Loop {
                    source: latch.or_else(|| header.source.clone()),
                    header,
                    addresses,
                    depth: nest.around(shape.header).count() - 1,
                    cycles: tally.inside,
                    share: ratio(tally.inside, self.kernel.cycles),
                    waves: tally.waves,
                    entries: tally.entries,
                    iterations,
                    trips: ratio(iterations, tally.entries),
                    cycles_per_iteration: Distribution {
                        mean: ratio(tally.iteration_cycles, iterations),
                        p50: histogram.percentile(0.5),
                        p90: histogram.percentile(0.9),
                        p99: histogram.percentile(0.99),
                        max: histogram.max(),
                    },
                    prologue: tally.before,
                    between: tally.between,
                    epilogue: tally.after,
                    mix: mix.map(|(class, hits)| (class, ratio(hits, iterations))).collect(),
                    time: tally.delays.completed(tally.inside, 0),
                };
                loops.push((found, Part::Loop(code.fingerprint, index)));
            }
        }
        loops.sort_by_key(|(found, _)| (Reverse(found.cycles), found.depth, found.header.place));
        loops
    }

    fn waits(&self) -> Vec<Wait> {
        let mut accesses: BTreeMap<Id, Vec<AwaitedAccess>> = BTreeMap::new();
        for (function, at, _, tally) in self.instructions() {
            for (wait, link) in tally.causes.iter().flat_map(|causes| &causes.awaited_by) {
                let (site, ahead) = (self.site(function, at), ratio(link.ahead, link.count));
                accesses.entry(*wait).or_default().push(AwaitedAccess {
                    site,
                    count: link.count,
                    cycles: link.cycles,
                    ahead,
                });
            }
        }
        let wait = |(function, at, _, tally): (&Entered, usize, Class, &Tally)| {
            let mut accesses = accesses.remove(&function.id(at)).unwrap_or_default();
            accesses.sort_by_key(|access| (Reverse(access.cycles), access.site.place));
            Wait {
                site: self.site(function, at),
                hits: tally.hits,
                cycles: tally.waited,
                exposed: tally.exposed,
                ambiguous: tally.causes.as_ref().map_or(0, |causes| causes.ambiguous),
                accesses,
            }
        };
        let mut waits: Vec<_> = self.instructions().filter(|it| it.2 == Class::Wait).map(wait).collect();
        waits.sort_by_key(|wait| (Reverse(wait.cycles), wait.site.place));
        waits
    }

    fn awaited_lines(&self) -> Vec<AwaitedLine> {
        let mut lines: BTreeMap<_, u64> = BTreeMap::new();
        for (function, at, class, tally) in self.instructions() {
            let cycles: u64 = tally.causes.iter().flat_map(|it| &it.awaited_by).map(|(_, link)| link.cycles).sum();
            if cycles > 0 {
                *lines.entry((self.site(function, at).source, class)).or_default() += cycles;
            }
        }
        let mut lines: Vec<_> =
            lines.into_iter().map(|((source, class), cycles)| AwaitedLine { source, class, cycles }).collect();
        lines.sort_by_key(|line| Reverse(line.cycles));
        lines
    }

    fn barriers(&self) -> Vec<Barrier> {
        let barrier = |(function, at, _, tally): (&Entered, usize, Class, &Tally)| {
            let (mut last_waves, mut delays) = (Vec::new(), Vec::new());
            if let Some(causes) = &tally.causes {
                let wave = |&(slot, cycles): &(trace_decoder::Slot, u64)| LastWave {
                    simd: slot.simd(),
                    slot: slot.wave(),
                    cycles,
                };
                last_waves.extend(causes.last_waves.iter().map(wave));
                delays.extend(causes.delays.iter().filter_map(|&(id, cycles)| {
                    let (function, at) = self.execution.locate(id)?;
                    Some(Delay { site: self.site(function, at), cycles })
                }));
            }
            last_waves.sort_by_key(|wave| (Reverse(wave.cycles), wave.simd, wave.slot));
            delays.sort_by_key(|delay| (Reverse(delay.cycles), delay.site.place));
            Barrier {
                site: self.site(function, at),
                hits: tally.hits,
                cycles: tally.waited,
                exposed: tally.exposed,
                untraced: tally.waited.saturating_sub(last_waves.iter().map(|wave| wave.cycles).sum()),
                last_waves,
                delays,
            }
        };
        let waited_at = self.instructions().filter(|it| it.2 == Class::Barrier && it.3.waited > 0);
        let mut barriers: Vec<_> = waited_at.map(barrier).collect();
        barriers.sort_by_key(|barrier| (Reverse(barrier.cycles), barrier.site.place));
        barriers
    }

    fn stalls(&self) -> Vec<Stall> {
        let stall = |class: Class| {
            let stalled = || self.instructions().filter(move |it| it.2 == class && it.3.stalled > 0);
            let (function, at, _, worst) = stalled().max_by_key(|it| (it.3.stalled, Reverse(it.0.place(it.1))))?;
            let cycles = stalled().map(|it| it.3.stalled).sum();
            Some(Stall { class, cycles, worst: self.site(function, at), worst_cycles: worst.stalled })
        };
        let mut stalls: Vec<_> = Class::ALL.into_iter().filter_map(stall).collect();
        stalls.sort_by_key(|stall| Reverse(stall.cycles));
        stalls
    }

    fn occupancy(&self, launch: &Launch) -> OccupancyProfile {
        OccupancyProfile {
            dispatch: self.capture.dispatches()[launch.dispatch].to_string(),
            waves: launch.waves,
            simds: launch.simds,
            duration: launch.duration,
            peak: launch.peak,
            mean: launch.waves_per_simd(1)[0],
            curve: launch.waves_per_simd(CURVE_POINTS),
        }
    }
}
