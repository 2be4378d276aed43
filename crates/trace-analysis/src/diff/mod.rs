//! Compares two captures, per wave, matching kernels, functions, loops and lines by what survives a rebuild.

mod align;
mod spread;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use marker_resolver::{Capture, Error, Verdict};
use rustc_hash::FxBuildHasher;
use serde::Serialize;

pub use spread::{Change, PerWave};

use crate::execution::{CodeCache, Execution, ExecutionVisitor, Part};
use crate::explain::{Explainer, Item, KernelResources, Loop, TimeSplit, ratio};
use crate::isa::{self, Class};
use crate::sources::file_name;

/// Loops on different lines are the same loop if they share this much of their instruction mix.
const ALIKE: f64 = 0.7;

/// How capture B differs from capture A.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// Kernels that both ran, the largest difference in total time first.
    pub kernels: Vec<KernelChange>,
    /// Kernels with whole traced waves in A alone.
    pub only_in_a: Vec<Arc<str>>,
    /// Kernels with whole traced waves in B alone.
    pub only_in_b: Vec<Arc<str>>,
    /// Whether anything is missing from either.
    pub verdicts: Pair<Verdict>,
}

/// Something of each capture.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Pair<T> {
    /// Of the first.
    pub a: T,
    /// Of the second.
    pub b: T,
}

/// One kernel in both captures. In each list, the largest difference comes first.
#[derive(Debug, Serialize)]
pub struct KernelChange {
    /// How it ran in each.
    #[serde(flatten)]
    pub runs: Pair<KernelRun>,
    /// The lifetime of a wave.
    pub cycles: Change,
    /// Time inside each loop.
    pub loops: Vec<LoopChange>,
    /// Time in each function's own code, inlined or not.
    pub functions: Vec<FunctionChange>,
    /// Time on each source line.
    pub lines: Vec<LineChange>,
}

/// One kernel in one capture.
#[derive(Debug, Serialize)]
pub struct KernelRun {
    /// Demangled.
    pub name: Arc<str>,
    /// Traced waves.
    pub waves: u64,
    /// Those whose start and end the trace holds. A [`Change`] counts no others.
    pub whole_waves: u64,
    /// Over all traced waves.
    pub time: TimeSplit,
    /// Instructions per wave.
    pub mix: BTreeMap<Class, f64>,
    /// Mean cycles of a dispatch, from its first wave's start to its last one's end.
    pub duration: f64,
    /// Mean waves of a dispatch on the traced engines.
    pub launched_waves: f64,
    /// The most waves on one SIMD.
    pub peak_occupancy: u64,
    /// What its descriptor asks for.
    pub resources: Option<KernelResources>,
}

/// A loop of either capture, or of both.
#[derive(Debug, Serialize)]
pub struct LoopChange {
    /// The loop in each.
    #[serde(flatten)]
    pub loops: Pair<Option<Loop>>,
    /// Time inside.
    pub cycles: Change,
}

/// A function of either capture, or of both.
#[derive(Debug, Serialize)]
pub struct FunctionChange {
    /// Demangled.
    pub name: Arc<str>,
    /// Time in its own code.
    pub cycles: Change,
}

/// A source line of either capture, or of both.
#[derive(Debug, Serialize)]
pub struct LineChange {
    /// The path in B, or in A if B has no such file.
    pub file: Arc<str>,
    /// Its number in each. Zero stands for code with no line.
    pub line: Pair<Option<u32>>,
    /// Time on it.
    pub cycles: Change,
}

/// Reads both captures and compares them.
pub fn diff(a: &Capture, b: &Capture) -> Result<Comparison, Error> {
    let read = |capture| Execution::of(capture, &CodeCache::default(), ExecutionVisitor::with_samples);
    let ((in_a, a_verdict), (in_b, b_verdict)) = (read(a)?, read(b)?);
    let (a, b) = (Side::each(a, &in_a), Side::each(b, &in_b));

    // Generators such as Triton put a kernel's tuning into its name, so a lone kernel is matched whatever it is called.
    let are_alone = a.len() == 1 && b.len() == 1;
    let likeness = |a: &Side, b: &Side| {
        let (a, b) = (a.explainer.kernel, b.explainer.kernel);
        let [a_code, b_code] = [a, b].map(|kernel| kernel.entry.as_ref().map(|(_, code)| code.build));
        let [a_stem, b_stem] = [a, b].map(|kernel| kernel.name.split(['<', '(']).next());
        let points = [a_stem == b_stem || are_alone, a.name == b.name, a_code == b_code];
        points[0].then(|| points.into_iter().filter(|&point| point).count() as f64)
    };
    let verdicts = Pair { a: a_verdict, b: b_verdict };
    let mut comparison = Comparison { kernels: Vec::new(), only_in_a: Vec::new(), only_in_b: Vec::new(), verdicts };
    for pair in match_up(a, b, likeness) {
        match pair {
            Pair { a: Some(a), b: Some(b) } => comparison.kernels.push(compare(&a, &b)),
            Pair { a, b } => {
                comparison.only_in_a.extend(a.map(|side| side.explainer.kernel.name.clone()));
                comparison.only_in_b.extend(b.map(|side| side.explainer.kernel.name.clone()));
            }
        }
    }
    largest_first(&mut comparison.kernels, |kernel| kernel.cycles.difference * kernel.runs.b.whole_waves as f64);
    Ok(comparison)
}

/// Pairs the most alike first, and in order among equals. `likeness` is `None` for things that must not be paired.
fn match_up<T>(a: Vec<T>, b: Vec<T>, likeness: impl Fn(&T, &T) -> Option<f64>) -> Vec<Pair<Option<T>>> {
    let mut candidates = Vec::new();
    for (in_a, a) in a.iter().enumerate() {
        candidates.extend(b.iter().enumerate().filter_map(|(in_b, b)| Some((likeness(a, b)?, in_a, in_b))));
    }
    largest_first(&mut candidates, |candidate| candidate.0);
    let [mut a, mut b] = [a, b].map(|things| things.into_iter().map(Some).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for (_, in_a, in_b) in candidates {
        if a[in_a].is_some() && b[in_b].is_some() {
            pairs.push(Pair { a: a[in_a].take(), b: b[in_b].take() });
        }
    }
    pairs.extend(a.into_iter().flatten().map(|a| Pair { a: Some(a), b: None }));
    pairs.extend(b.into_iter().flatten().map(|b| Pair { a: None, b: Some(b) }));
    pairs
}

fn largest_first<T>(things: &mut [T], size: impl Fn(&T) -> f64) {
    things.sort_by(|one, other| size(other).abs().total_cmp(&size(one).abs()));
}

/// One kernel of one capture.
struct Side<'a> {
    explainer: Explainer<'a>,
    files: BTreeMap<Arc<str>, align::Lines>,
}

impl<'a> Side<'a> {
    fn each(capture: &'a Capture, execution: &'a Execution) -> Vec<Side<'a>> {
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
        Explainer::each(capture, execution).filter(|it| it.kernel.samples.waves > 0).map(side).collect()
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
        KernelRun {
            name: kernel.name.clone(),
            waves: kernel.waves,
            whole_waves: kernel.samples.waves,
            time: kernel.delays.completed(kernel.cycles),
            mix: hits.into_iter().map(|(class, hits)| (class, ratio(hits, kernel.waves))).collect(),
            duration: ratio(launches.clone().map(|launch| launch.residency.length).sum(), dispatches),
            launched_waves: ratio(launches.clone().map(|launch| launch.residency.waves).sum(), dispatches),
            peak_occupancy: launches.map(|launch| launch.residency.peak).max().unwrap_or(0),
            resources: self.explainer.resources,
        }
    }
}

fn compare(a: &Side, b: &Side) -> KernelChange {
    let (lines, b_sources) = compare_lines(a, b);
    let [a_lifetime, b_lifetime] = [a, b].map(|side| side.part(&Part::Lifetime));
    let mut change = KernelChange {
        runs: Pair { a: a.run(), b: b.run() },
        cycles: Change::new(a_lifetime, b_lifetime),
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

/// Also returns, for each `file:line` of A that has a counterpart, that of B.
fn compare_lines(a: &Side, b: &Side) -> (Vec<LineChange>, BTreeMap<String, String>) {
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
                b_sources.insert(format!("{a_file}:{a_line}"), format!("{file}:{line}"));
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

fn compare_loops(a: &Side, b: &Side, b_sources: &BTreeMap<String, String>) -> Vec<LoopChange> {
    let [a, b] = [a, b].map(|side| {
        let mut loops = side.explainer.loops();
        // Loops that are equally alike then pair up in the order of the code.
        loops.sort_by_key(|(found, _)| found.header.place);
        loops.into_iter().map(|(found, part)| (found, side.part(&part).unwrap_or_default())).collect::<Vec<_>>()
    });
    let are_alone = a.len() == 1 && b.len() == 1;
    let likeness = |(a, _): &(Loop, PerWave), (b, _): &(Loop, PerWave)| {
        let same_line = b.source.is_some()
            && a.source.as_ref().and_then(|it| b_sources.get(&it.to_string()))
                == b.source.as_ref().map(ToString::to_string).as_ref();
        let [a_size, b_size] = [a, b].map(|found| found.mix.values().sum::<f64>());
        // Shares of the mix are the same after unrolling; the ratio of the sizes only breaks ties.
        let share = |(class, count): (&Class, &f64)| (count / a_size).min(b.mix.get(class).unwrap_or(&0.0) / b_size);
        let shared: f64 = a.mix.iter().map(share).sum();
        let likeness = shared + a_size.min(b_size) / a_size.max(b_size).max(1.0) / 4.0;
        let points = 2.0 * f64::from(same_line) + f64::from(a.depth == b.depth) / 2.0;
        (are_alone || same_line || shared >= ALIKE).then_some(likeness + points)
    };
    let change = |pair: Pair<Option<(Loop, PerWave)>>| {
        let ((a, a_cycles), (b, b_cycles)) = (pair.a.unzip(), pair.b.unzip());
        LoopChange { loops: Pair { a, b }, cycles: Change::new(a_cycles, b_cycles) }
    };
    match_up(a, b, likeness).into_iter().map(change).collect()
}
