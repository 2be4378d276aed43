//! What the pass tells the user: what markers cost, and what became of each function.

use std::{cmp::Reverse, fmt::Write, path::PathBuf};

use marker_format::{Funcmap, Lookup, MarkerId, MarkerKind};
use rustc_hash::FxHashMap;

use crate::{
    Unit,
    ledger::{Entry, Ledger},
    plan::{
        config::{Length, Selection},
        cost::{Cost, Growth},
        filter,
        listing::{Body, Region},
        select::{Outcome, Size},
    },
};

/// A short explanation has at most this many lines of one sort.
const SHORT_LIST: usize = 10;
/// A longer name is printed without its parameters and template arguments.
const LONGEST_NAME: usize = 60;
/// A loop that markers lengthen by more than this draws a warning.
const WARNING_PERCENT: u64 = 25;
const MOST_WARNINGS: usize = 3;

/// `entered` has the ID of each placeholder that is no exit.
pub fn print(unit: &Unit<'_, '_>, length: Length, costs: &[Cost<'_>], ledger: &Ledger, entered: &[MarkerId]) {
    let mut places = FxHashMap::<MarkerId, usize>::default();
    entered.iter().for_each(|&id| *places.entry(id).or_default() += 1);
    let places = |id| places.get(&id).copied().unwrap_or(0);
    let (marked, mut pruned): (Vec<_>, Vec<_>) = ledger.entries().partition(|&(id, _)| places(id) > 0);
    if length == Length::Short {
        // Where a list is cut, the nearest misses are what the user can act on.
        pruned.sort_by_key(|(_, entry)| (entry.outcome != Outcome::OverBudget, Reverse(entry.size.value())));
    }

    let (file, triple) = (unit.module.get_source_file_name().to_string_lossy(), unit.module.get_triple());
    let machine = crate::gpu::processor(unit.module).filter(|_| unit.on_gpu);
    let machine = machine.unwrap_or_else(|| triple.as_str().to_string_lossy().into_owned());
    let mut text = format!("sqtt: {file} for {machine}: {} marked, {} pruned\n", marked.len(), pruned.len());
    let mut costs: Vec<_> =
        costs.iter().filter(|cost| cost.marked.is_kernel || cost.marked.regions[0].markers > 0).collect();
    costs.sort_by_key(|cost| Reverse(cost.regions().map(|growth| growth.percent()).max()));
    text += &list(length, "functions", costs.iter().map(|cost| describe_cost(cost, length)));
    if unit.config.selection.is_none() {
        text += "  no function is marked unless SQTT_INSTRUMENT_FUNCTIONS is set\n";
    }
    for (verdict, entries) in [("marked", marked), ("pruned", pruned)] {
        // In a long list, one row stands for all the instances of a template.
        let merges = length == Length::Short && entries.len() > SHORT_LIST;
        let (mut rows, mut indices) = (Vec::<(&Entry, usize, usize)>::new(), FxHashMap::default());
        for (id, entry) in entries {
            let key = if merges {
                (filter::short(&entry.marker.name), &entry.marker.source)
            } else {
                (id.to_string(), &None)
            };
            let index = *indices.entry(key).or_insert(rows.len());
            rows.extend((index == rows.len()).then_some((entry, 0, 0)));
            rows[index] = (rows[index].0, rows[index].1 + 1, rows[index].2 + places(id));
        }
        if merges {
            rows.sort_by_key(|&(_, _, places)| Reverse(places));
        }
        let row = |&(entry, instances, places): &(&Entry, usize, usize)| {
            let source =
                entry.marker.source.as_deref().map(|source| format!(" ({})", nearby(source))).unwrap_or_default();
            let name = match instances {
                1 => name(&entry.marker.name, length),
                _ => format!("{} and {} more like it", filter::short(&entry.marker.name), instances - 1),
            };
            format!("  {verdict}  {name}{source}: {}\n", reason(entry, unit.config.selection, places))
        };
        text += &list(length, verdict, rows.iter().map(row));
    }
    crate::print(&text);
}

fn list(length: Length, what: &str, rows: impl ExactSizeIterator<Item = String>) -> String {
    match rows.len().checked_sub(SHORT_LIST) {
        Some(more @ 1..) if length == Length::Short => {
            rows.take(SHORT_LIST).collect::<String>()
                + &format!("  and {more} more {what}, which --explain-all lists\n")
        }
        _ => rows.collect(),
    }
}

/// `source` as seen from the compiler's working folder, if it is inside.
fn nearby(source: &str) -> &str {
    let inside = |folder: PathBuf| source.strip_prefix(folder.to_str()?)?.strip_prefix('/');
    std::env::current_dir().ok().and_then(inside).unwrap_or(source)
}

fn name(symbol: &str, length: Length) -> String {
    let whole = filter::readable(symbol);
    let name = if length == Length::Short && whole.len() > LONGEST_NAME { filter::short(symbol) } else { whole };
    name.escape_debug().to_string()
}

/// `120 VGPRs (+6)`
fn change(what: &str, now: Option<u32>, was: Option<u32>) -> Option<String> {
    let difference = was.zip(now).map(|(was, now)| format!(" ({:+})", i64::from(now) - i64::from(was)));
    Some(format!("{} {what}{}", now?, difference.unwrap_or_default()))
}

fn describe_cost(cost: &Cost<'_>, length: Length) -> String {
    let of_body = |what, get: fn(&Body) -> Option<u32>| change(what, get(cost.marked), cost.plain.and_then(get));
    let figures = [
        of_body("instructions", |body| Some(body.regions[0].instructions)),
        of_body("VGPRs", |body| body.vgprs),
        of_body("SGPRs", |body| body.sgprs),
        of_body("scratch bytes", |body| body.scratch_bytes),
        of_body("waves per SIMD", |body| body.occupancy),
    ];
    let describe_loop = |growth: &Growth<'_>| {
        let of_loop = |what, get: fn(&Region) -> u32| change(what, Some(get(growth.marked)), growth.plain.map(get));
        let figures = [
            of_loop("instructions", |region| region.instructions),
            of_loop("waits", |region| region.waits),
            change("markers", Some(growth.marked.markers), None),
        ];
        format!("    {}: about {}% more cycles; {}\n", loop_name(growth), growth.percent(), joined(figures))
    };
    let mut loops: Vec<_> =
        cost.regions().filter(|growth| growth.is_loop() && (growth.added > 0 || length == Length::Whole)).collect();
    loops.sort_by_key(|growth| Reverse(growth.percent()));
    let head = format!("  {}: {}\n", name(&cost.marked.symbol, length), joined(figures));
    head + &list(length, "loops", loops.iter().map(describe_loop))
}

fn joined(figures: impl IntoIterator<Item = Option<String>>) -> String {
    figures.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn loop_name(growth: &Growth<'_>) -> String {
    growth.marked.source.as_ref().map_or("loop".to_owned(), |source| format!("loop at {}", nearby(source)))
}

fn reason(entry: &Entry, selection: Option<Selection>, places: usize) -> String {
    let judged = match (selection, entry.size) {
        (Some(Selection::Above(threshold)), size) => {
            let when = if matches!(size, Size::Optimised(_)) { "after" } else { "before" };
            let measure = if threshold.weighted { "cost" } else { "size" };
            let not = if size.exceeds(threshold.limit) { "" } else { "not " };
            format!("{measure} {} {when} optimisation is {not}above {}", size.value(), threshold.limit)
        }
        _ => "chosen by auto".to_owned(),
    };
    let mut places = match places {
        0 => "but its code was removed as unused".to_owned(),
        1 => "in 1 place".to_owned(),
        _ => format!("in {places} places"),
    };
    if entry.partial {
        places += "; some calls may go uncounted";
    }
    match entry.outcome {
        Outcome::Marked if entry.marker.kind != MarkerKind::Function => format!("named in the source, {places}"),
        Outcome::Marked => format!("{judged}, {places}"),
        Outcome::TooSmall => judged,
        Outcome::TellsLittle => "it is small, an inner lambda, a library's, or nearly all of its caller".into(),
        Outcome::OverBudget => "its markers would cost too many cycles or registers".into(),
        Outcome::Filtered => "left out by an include or exclude pattern".into(),
        Outcome::OptedOut => "it is no_instrument_function, or the compiler made it".into(),
        Outcome::Musttail => "it has a musttail call, which nothing may follow".into(),
        Outcome::Dispatches => "it ends in a call through a pointer, which may lead back to it".into(),
        Outcome::FoldsAway => "it is a thread index or a barrier of the runtime, which folds away".into(),
        Outcome::Forwards => "it calls another variant of the same constructor or destructor".into(),
        Outcome::NoFrame => "it is naked or a coroutine".into(),
        Outcome::PassesScope => "it opens or closes a scope for its caller".into(),
    }
}

/// Warns where the markers of functions lengthen a loop by much, or cost occupancy.
pub fn warn_of(costs: &[Cost<'_>], funcmap: &Funcmap) {
    let mut warnings = Vec::new();
    for cost in costs {
        let worst = cost.regions().filter(Growth::is_loop).max_by_key(Growth::percent);
        let worst = worst.filter(|growth| growth.percent() > WARNING_PERCENT);
        let mut harms = Vec::new();
        harms.extend(worst.as_ref().map(|growth| format!("lengthen a loop by about {}%", growth.percent())));
        harms.extend(cost.lost_occupancy().map(|(was, now)| format!("lower occupancy from {was} waves to {now}")));
        let culprits = match &worst {
            Some(growth) => culprits(&[growth.marked], growth.base() * WARNING_PERCENT / 100, funcmap),
            None if harms.is_empty() => continue,
            // A kernel's registers are also those of the functions that it calls.
            None => {
                let suspects = costs.iter().filter(|other| std::ptr::eq(*other, cost) || !other.marked.is_kernel);
                culprits(&suspects.map(|cost| &cost.marked.regions[0]).collect::<Vec<_>>(), 0, funcmap)
            }
        };
        if !culprits.is_empty() {
            let mut message =
                format!("in {}, markers {}: ", name(&cost.marked.symbol, Length::Short), harms.join(" and "));
            _ = write!(message, "use --instrument-functions auto, or --exclude-functions '{}'", culprits.join(","));
            warnings.push((
                worst.as_ref().map(Growth::percent),
                worst.and_then(|growth| growth.marked.source.as_deref()),
                message,
            ));
        }
    }
    warnings.sort_by_key(|&(percent, ..)| Reverse(percent));
    warnings.iter().take(MOST_WARNINGS).for_each(|(_, source, message)| crate::warn(*source, message));
    if let Some(more @ 1..) = warnings.len().checked_sub(MOST_WARNINGS) {
        crate::warn(None, &format!("markers cost as much in {more} more functions, which --explain-all lists"));
    }
}

/// Patterns for the functions with the costliest markers in `regions`, enough to leave at most `allowed` cycles.
fn culprits(regions: &[&Region], allowed: u64, funcmap: &Funcmap) -> Vec<String> {
    let mut by_pattern = FxHashMap::<String, u64>::default();
    for (&id, cycles) in regions.iter().flat_map(|region| &region.cycles_by_id) {
        if let Lookup::Found(marker) = funcmap.lookup(id)
            && marker.kind == MarkerKind::Function
        {
            *by_pattern.entry(filter::pattern(&marker.name)).or_default() += cycles;
        }
    }
    let mut patterns: Vec<_> = by_pattern.into_iter().map(|(pattern, cycles)| (Reverse(cycles), pattern)).collect();
    patterns.sort();
    // Markers also slow the code around them, so theirs may take only half.
    let mut left: u64 = patterns.iter().map(|(cycles, _)| cycles.0).sum();
    let mut culprits = Vec::new();
    for (Reverse(cycles), pattern) in patterns {
        if culprits.is_empty() || left > allowed / 2 {
            left -= cycles;
            culprits.push(pattern);
        }
    }
    culprits
}
