//! Compares one kernel's runs: as a whole, and by loop, function and source line.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use code_object::{Location, file_name};
use marker_resolver::{Build, Capture};
use rustc_hash::FxBuildHasher;

use super::matching::{largest_first, loop_likeness, match_up};
use super::*;
use crate::execution::Part;
use crate::explain::{Explainer, Item, KernelExplanation, Loop, ratio};
use crate::isa::{self, Class};

/// One kernel of one capture.
pub(super) struct Side<'a> {
    explainer: Explainer<'a>,
    files: BTreeMap<Arc<str>, align::Lines>,
}

impl<'a> Side<'a> {
    pub fn each(capture: &'a Capture, execution: &'a Execution) -> Vec<Side<'a>> {
        let side = |explainer: Explainer<'a>| {
            let mut files: BTreeMap<_, align::Lines> = BTreeMap::new();
            for item @ Item { class, .. } in explainer.items().filter(|item| item.tally.hits > 0) {
                if let [_, Some(Part::Line(file, line))] = Part::of(capture, execution, item.id) {
                    let code = files.entry(file).or_default().entry(line).or_default();
                    // Waits and no-ops come and go with the schedule. A sum does not depend on order.
                    if !matches!(class, Class::Wait | Class::Other) {
                        let mnemonic = isa::split(item.text().unwrap_or_default()).0;
                        *code = code.wrapping_add(FxBuildHasher.hash_one(mnemonic));
                    }
                }
            }
            Side { explainer, files }
        };
        let is_measured =
            |it: &Explainer| it.kernel.samples.waves > 0 || it.kernel.launches.iter().any(|it| it.is_whole);
        Explainer::each(capture, execution).filter(is_measured).map(side).collect()
    }

    pub fn name(&self) -> &Arc<str> {
        &self.explainer.kernel.name
    }

    pub fn build(&self) -> Option<Build> {
        self.explainer.kernel.entry.as_ref().map(|(_, code)| code.build)
    }

    /// Whether the trace holds the instructions of some wave from start to end.
    pub fn is_traced(&self) -> bool {
        self.explainer.kernel.samples.waves > 0
    }

    /// The GPU's family, such as `CDNA 3`.
    fn family(&self) -> Option<&'static str> {
        let by_header = || self.explainer.longest_launch()?.architecture;
        self.explainer.gpu().map(|gpu| gpu.architecture).or_else(by_header).map(|architecture| architecture.name)
    }

    fn part(&self, part: &Part) -> Option<PerWave> {
        PerWave::new(&self.explainer.kernel.samples, part)
    }

    fn functions(&self) -> Vec<&Arc<str>> {
        let parts = self.explainer.kernel.samples.parts.keys();
        parts.filter_map(|part| if let Part::Function(name) = part { Some(name) } else { None }).collect()
    }

    fn run(&self) -> KernelRun {
        let kernel = self.explainer.kernel;
        let mut hits = BTreeMap::new();
        self.explainer
            .items()
            .filter(|item| item.tally.hits > 0)
            .for_each(|item| *hits.entry(item.class).or_default() += item.tally.hits);
        let (launches, dispatches) = (kernel.launches.iter(), kernel.launches.len() as u64);
        let KernelExplanation { target, time, resources, occupancy, bound, units, findings, counters, .. } =
            self.explainer.explain();
        KernelRun {
            name: kernel.name.clone(),
            target: target.or_else(|| self.family().map(str::to_owned)),
            dispatches: kernel.launches.len(),
            whole_dispatches: launches.clone().filter(|launch| launch.is_whole).count(),
            waves: kernel.waves,
            whole_waves: kernel.samples.waves,
            time,
            mix: hits.into_iter().map(|(class, hits)| (class, ratio(hits, kernel.waves))).collect(),
            duration: ratio(launches.clone().map(|launch| launch.residency.length).sum(), dispatches),
            launched_waves: ratio(launches.clone().map(|launch| launch.residency.waves).sum(), dispatches),
            peak_occupancy: launches.map(|launch| launch.residency.peak).max().unwrap_or(0),
            resources,
            occupancy: occupancy.map(|it| it.limit).unwrap_or_default(),
            bound,
            units,
            findings,
            counters,
        }
    }
}

pub(super) fn compare(a: &Side, b: &Side) -> KernelChange {
    let (lines, b_sources) = compare_lines(a, b);
    let [a_lifetime, b_lifetime] = [a, b].map(|side| side.part(&Part::Lifetime));
    let (runs, cycles) = (Pair { a: a.run(), b: b.run() }, Change::new(a_lifetime, b_lifetime));
    let launches = Pair { a, b }.map(|side| &side.explainer.kernel.launches[..]);
    let same_gpu = match a.explainer.gpu().zip(b.explainer.gpu()) {
        Some((a, b)) => a.name == b.name,
        None => a.family().zip(b.family()).is_none_or(|(a, b)| a == b),
    };
    let mut change = KernelChange {
        time: TimeChange::of_dispatches(launches).or_else(|| TimeChange::of_traced_waves(runs.as_ref(), &cycles)),
        same_gpu,
        runs,
        cycles,
        loops: compare_loops(a, b, &b_sources),
        functions: compare_functions(a, b),
        lines,
    };
    largest_first(&mut change.loops, |it| it.cycles.difference);
    largest_first(&mut change.functions, |it| it.cycles.difference);
    largest_first(&mut change.lines, |it| it.cycles.difference);
    change
}

fn compare_functions(a: &Side, b: &Side) -> Vec<FunctionChange> {
    let (a_kernel, b_kernel) = (&a.explainer.kernel.name, &b.explainer.kernel.name);
    let is_same = |a: &&Arc<str>, b: &&Arc<str>| (a == b || (*a, *b) == (a_kernel, b_kernel)).then_some(1.0);
    let cycles = |side: &Side, name: Option<&Arc<str>>| side.part(&Part::Function(name?.clone()));
    let change = |names: Pair<Option<&Arc<str>>>| {
        let cycles = Change::new(cycles(a, names.a), cycles(b, names.b));
        Some(FunctionChange { name: names.b.or(names.a)?.clone(), cycles })
    };
    match_up(a.functions(), b.functions(), is_same).into_iter().filter_map(change).collect()
}

/// Also returns, for each line of A that has a counterpart, that of B.
fn compare_lines(a: &Side, b: &Side) -> (Vec<LineChange>, BTreeMap<Location, Location>) {
    // Two builds are often made in different folders, and a lone file may be a renamed copy.
    let are_alone = a.files.len() == 1 && b.files.len() == 1;
    let likeness = |a: &&Arc<str>, b: &&Arc<str>| {
        let common_end = a.rsplit('/').zip(b.rsplit('/')).take_while(|(a, b)| a == b).count();
        (are_alone || file_name(a) == file_name(b)).then_some(common_end as f64)
    };
    let (mut changes, mut b_sources, no_lines) = (Vec::new(), BTreeMap::new(), align::Lines::new());
    for files in match_up(a.files.keys().collect(), b.files.keys().collect(), likeness) {
        let Some(file) = files.b.or(files.a) else { continue };
        let a_lines = files.a.map_or(&no_lines, |file| &a.files[file]);
        let b_lines = files.b.map_or(&no_lines, |file| &b.files[file]);
        let (counterparts, mut only_in_a) = (align::align(a_lines, b_lines), a_lines.clone());
        let mut lines = Vec::new();
        for &line in b_lines.keys() {
            let counterpart = counterparts.get(&line).copied().filter(|line| only_in_a.remove(line).is_some());
            lines.push(Pair { a: counterpart, b: Some(line) });
            if let (Some(a_file), Some(a_line)) = (files.a, counterpart) {
                let at = |file: &Arc<str>, line| Location { file: file.clone(), line, column: 0 };
                b_sources.insert(at(a_file, a_line), at(file, line));
            }
        }
        lines.extend(only_in_a.into_keys().map(|line| Pair { a: Some(line), b: None }));
        let cycles =
            |side: &Side, file: Option<&Arc<str>>, line: Option<u32>| side.part(&Part::Line(file?.clone(), line?));
        changes.extend(lines.into_iter().map(|line| {
            let cycles = Change::new(cycles(a, files.a, line.a), cycles(b, files.b, line.b));
            LineChange { file: file.clone(), line, cycles }
        }));
    }
    (changes, b_sources)
}

fn compare_loops(a: &Side, b: &Side, b_sources: &BTreeMap<Location, Location>) -> Vec<LoopChange> {
    let [a, b] = [a, b].map(|side| {
        let mut loops = side.explainer.loops();
        // Loops that are equally alike then pair up in the order of the code.
        loops.sort_by_key(|(found, _)| found.header.place);
        loops.into_iter().map(|(found, part)| (found, side.part(&part).unwrap_or_default())).collect::<Vec<_>>()
    });
    let are_alone = a.len() == 1 && b.len() == 1;
    let likeness = |(a, _): &(Loop, PerWave), (b, _): &(Loop, PerWave)| {
        let same_line = b.source.is_some() && a.source.as_ref().and_then(|it| b_sources.get(it)) == b.source.as_ref();
        loop_likeness([a, b].map(|found| (&found.mix, found.depth)), same_line, are_alone)
    };
    let change = |pair: Pair<Option<(Loop, PerWave)>>| {
        let ((a, a_cycles), (b, b_cycles)) = (pair.a.unzip(), pair.b.unzip());
        LoopChange { loops: Pair { a, b }, cycles: Change::new(a_cycles, b_cycles) }
    };
    match_up(a, b, likeness).into_iter().map(change).collect()
}
