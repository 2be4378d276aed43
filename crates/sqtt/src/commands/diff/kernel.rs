//! The text for one kernel that ran in both captures.

use std::collections::BTreeSet;
use std::io::{self, Write};

use code_object::file_name;
use trace_analysis::diff::{Change, KernelChange, KernelRun, LineChange, LoopChange, Pair, PerWave};
use trace_analysis::explain::{Finding, FindingKind, Loop};
use trace_analysis::pipeline::SimdUnit;
use trace_analysis::shorten;
use trace_analysis::wording::percentage;

use super::phrases::{
    arrow, gpus_differ, mix_changes, resource_changes, rounded, signed, style, write_names, write_verdict,
};
use crate::extent::Extent;
use crate::table::{Column, Table, count, percent};
use crate::wording::{amount, loop_name, paragraph};

/// Differences of less than this part of a wave's time are left out, unless everything is asked for.
const NEGLIGIBLE: f64 = 0.002;
/// The same for a share of the SIMDs' time.
const NEGLIGIBLE_SHARE: f64 = 0.01;
const MOST_ROWS: usize = 8;

pub fn write(out: &mut dyn Write, kernel: &KernelChange, extent: Extent) -> io::Result<()> {
    let runs = kernel.runs.as_ref();
    write_names(out, runs.map(|run| &*run.name))?;
    match &kernel.time {
        Some(time) => write_verdict(out, time)?,
        None => {
            paragraph(out, 2, "The times cannot be compared: one trace lacks its dispatch's end, and one its waves.")?
        }
    }
    if !kernel.same_gpu {
        paragraph(out, 2, &gpus_differ(runs.map(|run| run.target.as_deref().unwrap_or_default())))?;
    }
    let launch = [launch_changes(kernel), resource_changes(runs.map(|run| (run.resources, &run.occupancy)))].concat();
    if !launch.is_empty() {
        paragraph(out, 2, &launch.join("; "))?;
    }
    if kernel.cycles.a.is_none() || kernel.cycles.b.is_none() {
        return Ok(());
    }
    write_use(out, runs, extent)?;
    write_findings(out, runs)?;
    write_waves(out, kernel, extent)
}

/// A trace that ends early shows neither all of a dispatch's waves nor its tail.
fn are_whole(runs: Pair<&KernelRun>) -> bool {
    [runs.a, runs.b].iter().all(|run| run.whole_dispatches == run.dispatches)
}

/// What stands between the time of a wave and that of a dispatch.
fn launch_changes(kernel: &KernelChange) -> Vec<String> {
    let runs = kernel.runs.as_ref();
    let is_in_real_time = kernel.time.is_some_and(|time| time.unit == marker_resolver::Unit::Nanoseconds);
    let figures = [
        ("cycles a dispatch", runs.map(|run| if is_in_real_time { run.duration } else { 0.0 })),
        ("dispatches", runs.map(|run| run.dispatches as f64)),
        ("waves launched", runs.map(|run| if are_whole(runs) { run.launched_waves } else { 0.0 })),
        ("peak waves per SIMD", runs.map(|run| run.peak_occupancy as f64)),
    ];
    let changed = figures.into_iter().filter(|(_, pair)| pair.a != pair.b);
    changed.map(|(what, pair)| format!("{} {what}", arrow(pair.map(amount)))).collect()
}

/// The unit that does the arithmetic, and the causes of its idle time that moved.
fn write_use(out: &mut dyn Write, runs: Pair<&KernelRun>, extent: Extent) -> io::Result<()> {
    let unit =
        [runs.a, runs.b].into_iter().filter_map(|run| Some(run.bound.as_ref()?.unit)).min().unwrap_or(SimdUnit::Valu);
    let Pair { a: Some(a), b: Some(b) } = runs.map(|run| run.units.get(unit)) else { return Ok(()) };
    let accounts = Pair { a, b };
    let shares = |cause| accounts.map(|it| it.idle.get(cause).map_or(0.0, |&cycles| cycles as f64 / it.cycles as f64));
    let mut causes =
        Vec::from_iter(BTreeSet::from_iter(a.idle.keys().chain(b.idle.keys())).into_iter().map(|it| (it, shares(it))));
    causes.retain(|(_, it)| extent == Extent::All || (it.b - it.a).abs() >= NEGLIGIBLE_SHARE);
    causes.sort_by(|(_, one), (_, other)| (other.b - other.a).abs().total_cmp(&(one.b - one.a).abs()));
    let causes = causes
        .into_iter()
        .take(extent.most(4))
        .map(|(cause, it)| format!("{} {}", arrow(it.map(percentage)), cause.name()));
    let causes = Vec::from_iter(causes).join(", ");
    let usage = arrow(accounts.map(|account| percentage(account.usage())));
    paragraph(
        out,
        2,
        &format!("{} use: {usage}{}{causes}", unit.name(), if causes.is_empty() { "" } else { "; idle for: " }),
    )
}

fn write_findings(out: &mut dyn Write, runs: Pair<&KernelRun>) -> io::Result<()> {
    let share = |run: &KernelRun, kind| run.findings.iter().find(|it| it.kind == kind).map(|it| it.share);
    let gone = runs.a.findings.iter().filter(|finding| share(runs.b, finding.kind).is_none());
    let change = |&Finding { kind, .. }: &Finding| {
        let shares = match runs.map(|run| share(run, kind)) {
            _ if kind == FindingKind::Tail && !are_whole(runs) => return None,
            Pair { a: Some(a), b: Some(b) } if (b - a).abs() < NEGLIGIBLE_SHARE => return None,
            Pair { a: Some(a), b: Some(b) } => arrow(Pair { a, b }.map(percentage)),
            Pair { a: Some(a), b: None } => format!("gone (was {})", percentage(a)),
            Pair { a: None, b } => format!("new ({})", percentage(b?)),
        };
        Some(format!("{} {shares}", FindingKind::name(kind)))
    };
    let changes = Vec::from_iter(runs.b.findings.iter().chain(gone).filter_map(change));
    if changes.is_empty() { Ok(()) } else { paragraph(out, 2, &format!("findings: {}", changes.join(", "))) }
}

fn write_waves(out: &mut dyn Write, kernel: &KernelChange, extent: Extent) -> io::Result<()> {
    let (runs, cycles) = (kernel.runs.as_ref(), &kernel.cycles);
    let whole = cycles.a.map_or(0.0, |it| it.mean).max(1.0);
    let matters = |it: &Change| extent == Extent::All || (it.significant && it.difference.abs() >= whole * NEGLIGIBLE);
    let most = extent.most(MOST_ROWS);
    let loops: Vec<_> = kernel.loops.iter().filter(|it| matters(&it.cycles)).take(most).collect();
    let functions = kernel.functions.iter().filter(|it| kernel.functions.len() > 1 && matters(&it.cycles)).take(most);
    let lines = kernel.lines.iter().filter(|it| matters(&it.cycles)).take(most);
    let mut rows: Vec<_> = loops.iter().map(|it| (&it.cycles, format!("loop {}", loop_names(it)))).collect();
    rows.extend(functions.map(|it| (&it.cycles, format!("function {}", shorten(&it.name, 60)))));
    rows.extend(lines.map(|it| (&it.cycles, line_name(it))));

    let (change, noise) = (cycles.percent.unwrap_or(0.0), 100.0 * cycles.noise / whole);
    let verdict = match cycles.significant {
        true => format!("{:.1}% {} per wave", change.abs(), if change > 0.0 { "slower" } else { "faster" }),
        false => format!("{change:+.1}% per wave, within the noise"),
    };
    let waves = arrow(runs.map(|run| count(run.whole_waves)));
    paragraph(out, 2, &format!("traced waves: {waves}, {verdict} (±{noise:.1}%)"))?;
    if rows.is_empty() && !cycles.significant {
        return Ok(());
    }
    writeln!(out)?;
    let (number, spread) = (Column::right, Column::right("±").all_or_none());
    let mut table = Table::new(&[
        number("A"),
        spread,
        number("B"),
        spread,
        number("B-A"),
        number("change"),
        Column::left("cycles per wave"),
    ]);
    add_row(&mut table, cycles, "whole wave".into());
    for ((state, a), (_, b)) in runs.a.time.named().into_iter().zip(runs.b.time.named()) {
        let (a, b) = (a as f64 / runs.a.waves as f64, b as f64 / runs.b.waves as f64);
        if a.max(b) >= whole * NEGLIGIBLE {
            let none = String::new;
            table.row([rounded(a), none(), rounded(b), none(), signed(b - a), none(), format!("  {state}")]);
        }
    }
    rows.into_iter().for_each(|(change, name)| add_row(&mut table, change, name));
    table.write(out)?;
    if loops.is_empty() {
        writeln!(out)?;
        paragraph(out, 0, &format!("each wave: {}", mix_changes(runs.map(|run| &run.mix), Pair { a: 0.0, b: 0.0 })))?;
    }
    for change in loops {
        if let Pair { a: Some(a), b: Some(b) } = &change.loops {
            write_loop(out, &loop_names(change), Pair { a, b })?;
        }
    }
    Ok(())
}

fn add_row(table: &mut Table, change: &Change, name: String) {
    let side =
        |side: Option<PerWave>| side.map_or(["-".into(), String::new()], |it| [it.mean, it.deviation].map(rounded));
    let ([a, a_spread], [b, b_spread]) = (side(change.a), side(change.b));
    let verdict = match (change.significant, change.percent, change.b) {
        (false, ..) => "noise".to_owned(),
        (true, None, _) => "new".to_owned(),
        (true, _, None) => "gone".to_owned(),
        (true, Some(percent), _) => format!("{percent:+.1}%"),
    };
    table.row([a, a_spread, b, b_spread, signed(change.difference), verdict, name]);
    if change.significant {
        table.paint(5, style(change.difference));
    }
}

fn loop_names(change: &LoopChange) -> String {
    let name = |found: &Loop| loop_name(found.source.as_ref(), found.header.place.address);
    match change.loops.as_ref().map(|found| found.as_ref().map(name)) {
        Pair { a: Some(a), b: Some(b) } => arrow(Pair { a, b }),
        Pair { a, b } => a.or(b).unwrap_or_default(),
    }
}

fn line_name(change: &LineChange) -> String {
    let file = file_name(&change.file);
    match (change.line.a, change.line.b) {
        (Some(0), _) | (_, Some(0)) => format!("{file}, no line"),
        (Some(a), Some(b)) if a != b => format!("{file}:{b} (line {a} in A)"),
        (_, Some(b)) => format!("{file}:{b}"),
        (a, None) => format!("{file}:{} in A", a.unwrap_or(0)),
    }
}

fn write_loop(out: &mut dyn Write, name: &str, loops: Pair<&Loop>) -> io::Result<()> {
    let both = |get: fn(&Loop) -> f64| arrow(loops.map(|found| amount(get(found))));
    let (trips, pace) = (both(|it| it.trips), both(|it| it.cycles_per_iteration.mean));
    let matrix = match loops.map(|found| found.matrix.map(|it| percent(it.busy, it.cycles))) {
        Pair { a: None, b: None } => String::new(),
        uses => format!("; matrix use {}", arrow(uses.map(|usage| usage.unwrap_or("none".to_owned())))),
    };
    writeln!(out)?;
    paragraph(out, 0, &format!("loop {name}: {trips} trips of {pace} cycles{matrix}"))?;
    let mixes = mix_changes(loops.map(|found| &found.mix), loops.map(|found| found.scratch_accesses));
    paragraph(out, 2, &format!("each trip: {mixes}"))
}
