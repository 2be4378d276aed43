//! One kernel's tallies, with the code, names and causes that they stand for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use code_object::{KernelMetadata, Location};
use gpu_table::{Generation, Gpu};
use marker_resolver::{Capture, ObjectId, Place};
use rustc_hash::FxHashMap;

use super::mix::Demand;
use super::operands::Scratch;
use super::*;
use crate::execution::{Charges, Entered, Id, KernelTally, Launch, Link, LoopTally, Part, Tally};
use crate::isa::{Class, Effect};

const CURVE_POINTS: usize = 48;
/// Generated sources have lines of megabytes.
const LONGEST_QUOTE: usize = 200;
/// LDS answers within about this many cycles, and the other memories seldom do.
const LDS_CYCLES: u64 = 128;

/// An instruction that ran, or a stand-in for time that belongs to none that is known.
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    pub id: Id,
    /// Its function, and its index there.
    pub code: Option<(&'a Entered, usize)>,
    pub class: Class,
    /// Of the idle cycles that it is charged with, but for those of the gap before it.
    pub cause: Cause,
    /// For a wait, the access that it is mostly for.
    pub awaited: Option<(Id, Link)>,
    pub tally: &'a Tally,
    pub charges: &'a Charges,
}

impl<'a> Item<'a> {
    pub fn place(&self) -> Option<Place> {
        self.code.map(|(function, at)| function.place(at))
    }

    pub fn text(&self) -> Option<&'a str> {
        self.code.map(|(function, at)| &*function.code.instructions[at].text)
    }

    pub fn has_mnemonic(&self, mnemonic: &str) -> bool {
        self.text().is_some_and(|text| gpu_table::split(text).0 == mnemonic)
    }
}

/// The cause that a wait for an access of `class` is.
fn latency_of(class: Class) -> Cause {
    match class {
        Class::Vmem => Cause::GlobalLatency,
        Class::Lds => Cause::LdsLatency,
        _ => Cause::ScalarLatency,
    }
}

/// One kernel of an execution.
pub(crate) struct Explainer<'a> {
    pub capture: &'a Capture,
    execution: &'a Execution,
    pub kernel: &'a KernelTally,
    functions: Vec<&'a Entered>,
    pub resources: Option<KernelResources>,
    /// In the order of their IDs.
    items: Vec<Item<'a>>,
}

impl<'a> Explainer<'a> {
    pub fn each(capture: &'a Capture, execution: &'a Execution) -> impl Iterator<Item = Explainer<'a>> {
        let mut functions = vec![Vec::new(); execution.kernels.len()];
        execution.functions.iter().for_each(|function| functions[function.kernel].push(function));
        let mut notes: FxHashMap<ObjectId, FxHashMap<String, KernelMetadata>> = FxHashMap::default();
        execution.kernels.iter().zip(functions).map(move |(kernel, functions)| {
            let mut explainer = Explainer { capture, execution, kernel, functions, resources: None, items: Vec::new() };
            let (descriptor, metadata) = kernel.entry.as_ref().map_or((None, None), |(object, entry)| {
                let code = capture.code(*object);
                let notes = notes.entry(*object).or_insert_with(|| code.kernel_metadata());
                (code.resources(&entry.function), notes.get(&entry.function.name))
            });
            let record = explainer.longest_launch().and_then(|launch| {
                Some((launch.record.as_ref()?, explainer.gpu().map(|gpu| gpu.architecture).or(launch.architecture)?))
            });
            explainer.resources = KernelResources::new(descriptor, metadata, record);
            explainer.items = explainer.find_items();
            explainer.find_awaited();
            explainer
        })
    }

    fn find_items(&self) -> Vec<Item<'a>> {
        let (execution, stand_ins) = (self.execution, self.kernel.stand_ins);
        let item = |id: Id, code, class, cause| {
            let (tally, charges) = (&execution.tallies[id.index()], &execution.charges[id.index()]);
            Item { id, code, class, cause, awaited: None, tally, charges }
        };
        let cause_of = |class, otherwise| match class {
            Class::Matrix => Cause::Matrix,
            Class::Valu => Cause::Valu,
            Class::Lds => Cause::LdsIssue,
            Class::Vmem => Cause::VmemIssue,
            Class::Smem | Class::Salu | Class::Branch => Cause::Scalar,
            Class::Barrier => Cause::Barrier,
            Class::Wait | Class::Other => otherwise,
        };
        let unknown = |class| item(stand_ins.of_class(class), None, class, cause_of(class, Cause::UnknownWait));
        let mut items = Vec::from(Class::ALL.map(unknown));
        items.push(item(stand_ins.launch(), None, Class::Other, Cause::Launch));
        items.push(item(stand_ins.end(), None, Class::Other, Cause::Drain));
        for &function in &self.functions {
            let (code, scratch) = (&function.code, self.scratch(function));
            for (at, operation) in code.operations.iter().enumerate() {
                let tally = &execution.tallies[function.id(at).index()];
                let cause = match operation.effect {
                    _ if tally.hits == 0 && operation.class != Class::Barrier => continue,
                    Effect::End => Cause::Drain,
                    Effect::Wait(limits) => latency_of(limits.slowest()),
                    _ if scratch.is_accessed_by(&code.instructions[at].text) => Cause::Scratch,
                    _ => cause_of(operation.class, Cause::Sleep),
                };
                items.push(item(function.id(at), Some((function, at)), operation.class, cause));
            }
        }
        items
    }

    fn scratch(&self, function: &Entered) -> Scratch {
        let texts = function.code.instructions.iter().map(|instruction| &*instruction.text);
        Scratch::new(self.resources.is_some_and(|resources| resources.has_scratch()), texts)
    }

    /// Gives each wait the cause of the access that it is mostly for.
    fn find_awaited(&mut self) {
        let mut best: BTreeMap<usize, ((u8, u64), _, _)> = BTreeMap::new();
        for access in &self.items {
            let cause = if access.cause == Cause::Scratch { Cause::Scratch } else { latency_of(access.class) };
            let slowness = match access.class {
                Class::Vmem => 2,
                Class::Lds => 0,
                _ => 1,
            };
            for &(wait, link) in access.tally.causes.iter().flat_map(|it| &it.awaited_by).filter(|it| it.1.cycles > 0) {
                let Ok(at) = self.items.binary_search_by_key(&wait, |item| item.id) else { continue };
                // The trace does not say which of two memories ended a wait, but the wait's length does.
                let Tally { hits, waited, causes, .. } = self.items[at].tally;
                let is_ambiguous = causes.as_ref().is_some_and(|causes| causes.ambiguous > waited / 2);
                let likelihood = match is_ambiguous {
                    true if *waited > LDS_CYCLES * hits => slowness,
                    true => 2 - slowness,
                    false => 0,
                };
                let rank = (likelihood, link.cycles);
                if best.get(&at).is_none_or(|(other, ..)| rank > *other) {
                    best.insert(at, (rank, cause, (access.id, link)));
                }
            }
        }
        for (at, (_, cause, awaited)) in best {
            (self.items[at].cause, self.items[at].awaited) = (cause, Some(awaited));
        }
    }

    pub fn items(&self) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter()
    }

    /// The GPU that the kernel's code is for.
    pub fn gpu(&self) -> Option<&'static Gpu> {
        self.capture.code(self.kernel.entry.as_ref()?.0).gpu()
    }

    pub fn longest_launch(&self) -> Option<&'a Launch> {
        self.kernel.launches.iter().max_by_key(|launch| launch.residency.length)
    }

    pub(super) fn site(&self, function: &Entered, at: usize) -> CodeSite {
        let place = function.place(at);
        let source = self.capture.frames(place).into_iter().next().and_then(|it| it.location);
        CodeSite {
            place,
            text: function.code.instructions[at].text.clone(),
            function: function.code.name.clone(),
            source_text: source.as_ref().and_then(|source| self.source_text(place.object, source)),
            source,
        }
    }

    /// Explanations go into pages and JSON, so they quote only files that may be passed on.
    fn source_text(&self, object: ObjectId, location: &Location) -> Option<Arc<str>> {
        let source = self.capture.source_of(object, &location.file);
        let line = source.shareable()?.lines.get((location.line as usize).checked_sub(1)?)?;
        Some(String::from_iter(line.trim().chars().take(LONGEST_QUOTE)).into())
    }

    pub(super) fn site_of(&self, id: Id) -> Option<CodeSite> {
        self.execution.locate(id).map(|(function, at)| self.site(function, at))
    }

    /// Whether an instruction is in the body of `found`, or of a loop inside it.
    pub(super) fn is_in(&self, item: &Item, found: &Loop) -> bool {
        item.code.is_some_and(|(function, at)| {
            let nest = &function.code.nest;
            nest.around(at).any(|index| function.place(nest.loops[index].header) == found.header.place)
        })
    }

    pub fn explain(&self) -> KernelExplanation {
        let (kernel, units) = (self.kernel, self.units());
        let time = kernel.delays.completed(kernel.cycles);
        let waits = self.items().filter(|item| item.tally.waited > 0);
        let exposed = waits.map(|item| item.charges.exposed.min(item.tally.waited)).sum();
        let simd_cycles = [&units.matrix, &units.valu].into_iter().flatten().map(|it| it.cycles).max().unwrap_or(0);
        let hits = |has_code| self.items().filter(move |it| it.code.is_some() == has_code).map(|it| it.tally.hits);
        let mut explanation = KernelExplanation {
            name: kernel.name.clone(),
            target: kernel.entry.as_ref().map(|(object, _)| self.capture.code(*object).target().to_owned()),
            lacks_code: hits(false).sum::<u64>() > hits(true).sum(),
            resources: self.resources,
            dispatches: kernel.launches.len(),
            waves: kernel.waves,
            cycles: kernel.cycles,
            time,
            bound: None,
            findings: Vec::new(),
            units,
            exposed,
            hidden: time.waited().saturating_sub(exposed),
            estimated: kernel.estimated,
            simd_cycles,
            simd_waiting_cycles: simd_cycles.saturating_sub(self.items().map(|item| item.charges.worked).sum()),
            loops: self.loops().into_iter().map(|(found, _)| found).collect(),
            waits: self.waits(),
            awaited_lines: self.awaited_lines(),
            barriers: self.barriers(),
            stalls: self.stalls(),
            occupancy: self.longest_launch().map(|launch| self.occupancy(launch)),
            counters: kernel.counters.clone(),
        };
        explanation.bound = Bound::new(&explanation.units, explanation.main_loop());
        explanation.findings = self.findings(&explanation);
        explanation
    }

    /// The loops that went round, the costliest first.
    pub fn loops(&self) -> Vec<(Loop, Part)> {
        let mut bodies: BTreeMap<usize, (&Entered, usize, Vec<&Item>)> = BTreeMap::new();
        for (item, (function, at)) in self.items().filter_map(|item| Some((item, item.code?))) {
            for index in function.code.nest.around(at) {
                bodies.entry(function.loops().start + index).or_insert((function, index, Vec::new())).2.push(item);
            }
        }
        let went_round = bodies.into_iter().filter(|(number, _)| self.execution.loops[*number].went_round);
        let mut loops: Vec<_> = went_round
            .map(|(number, (function, index, body))| {
                let found = self.describe_loop(function, index, &body, &self.execution.loops[number]);
                (found, Part::Loop(function.code.build, index))
            })
            .collect();
        loops.sort_by_key(|(found, _)| (Reverse(found.cycles), found.depth, found.header.place));
        loops
    }

    fn describe_loop(&self, function: &Entered, index: usize, body: &[&Item], tally: &LoopTally) -> Loop {
        let (code, shape) = (&function.code, &function.code.nest.loops[index]);
        let (header, source) =
            (self.site(function, shape.header), code.loop_source(self.capture.code(function.object), shape));
        let (histogram, iterations) = (&tally.iterations, tally.iterations.count());
        let (mut hits, mut demand) = (BTreeMap::new(), Demand::default());
        let architecture = self.capture.code(function.object).gpu().map(|gpu| gpu.architecture);
        for item in body.iter().filter(|item| item.tally.hits > 0) {
            *hits.entry(item.class).or_default() += item.tally.hits;
            if let (Some(text), Some(architecture)) = (item.text(), architecture) {
                let wave_size = self.resources.map_or(architecture.wave_size, |resources| resources.wave_size);
                demand.add(text, item.tally.hits as f64, architecture, wave_size);
            }
        }
        let of_class = |class| body.iter().filter(move |item| item.class == class);
        let busy: u64 = of_class(Class::Matrix).map(|item| item.charges.busy).sum();
        let scratch =
            of_class(Class::Vmem).filter(|item| item.cause == Cause::Scratch).map(|item| item.tally.hits).sum();
        Loop {
            source: source.clone(),
            source_text: source.and_then(|source| self.source_text(function.object, &source)),
            addresses: code.loop_addresses[index],
            depth: code.nest.around(shape.header).count() - 1,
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
            mix: hits.into_iter().map(|(class, hits)| (class, ratio(hits, iterations))).collect(),
            scratch_accesses: ratio(scratch, iterations),
            matrix: (busy > 0).then_some(LoopUse { busy, cycles: tally.simd_cycles.max(busy) }),
            best_matrix_use: demand.best_matrix_use(),
            time: tally.delays.completed(tally.inside),
            header,
        }
    }

    fn occupancy(&self, launch: &Launch) -> OccupancyProfile {
        let residency = &launch.residency;
        // A gfx11 trace does not say which of two sizes the register file has.
        let by_header = launch.architecture.filter(|it| it.generation != Some(Generation::Gfx11));
        let gpu = self.gpu().or_else(|| Gpu::ALL.iter().find(|gpu| Some(gpu.architecture) == by_header));
        let grid = launch.is_whole.then(|| (residency.peak, ratio(residency.waves, residency.simds)));
        let limit = gpu.zip(self.resources.as_ref()).map(|(gpu, resources)| OccupancyLimit::new(gpu, resources, grid));
        OccupancyProfile {
            dispatch: self.capture.dispatches()[launch.dispatch].to_string(),
            waves: residency.waves,
            simds: residency.simds,
            duration: residency.length,
            peak: residency.peak,
            mean: residency.waves_per_simd(1)[0],
            curve: residency.waves_per_simd(CURVE_POINTS),
            tail: launch.tail(),
            limit: limit.unwrap_or_default(),
        }
    }
}
