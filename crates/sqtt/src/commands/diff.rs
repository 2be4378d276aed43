//! `sqtt diff`: what changed between two captures.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use trace_analysis::diff::{Change, KernelChange, KernelRun, LineChange, LoopChange, Pair, PerWave, diff};
use trace_analysis::explain::Loop;
use trace_analysis::{Class, file_name, printable};

use crate::capture_args::Selection;
use crate::gpu_only::require_gpu;
use crate::output::{self, Format};
use crate::table::{Column, Table, count, shorten};
use crate::wording::amount;

/// Differences of less than this part of a wave's time are left out, unless everything is asked for.
const NEGLIGIBLE: f64 = 0.002;
const MOST_ROWS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// The capture to compare against
    a: PathBuf,
    /// The new capture
    b: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// Exit with status 1 if a kernel's waves take over PERCENT longer in B, and that is more than noise
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,
    /// Also show the loops, functions and lines whose difference is small or within the noise
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>();
    number.ok().filter(|number| number.is_finite() && *number >= 0.0).ok_or("expected a percentage, such as 2.5")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (a, b) = (args.selection.open(vec![args.a.clone()])?, args.selection.open(vec![args.b.clone()])?);
    require_gpu(&a, "diff")?;
    require_gpu(&b, "diff")?;
    let comparison = diff(&a, &b)?;
    output::warn_unless_ok(&comparison.verdicts.a);
    output::warn_unless_ok(&comparison.verdicts.b);
    let alone = [(&args.a, &comparison.only_in_a), (&args.b, &comparison.only_in_b)];
    if comparison.kernels.is_empty() {
        match alone.iter().find(|(_, kernels)| kernels.is_empty()) {
            Some((path, _)) => {
                bail!("{}: no wave is traced from start to end, so there is nothing to compare", path.display())
            }
            None => bail!(
                "the captures have no kernel in common; pick one of each with --kernel or by naming its .att files"
            ),
        }
    }

    let printed = args.format.print(&comparison, |out| {
        for (index, kernel) in comparison.kernels.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            write_kernel(out, kernel, args.all)?;
        }
        for (side, kernels) in [("A", &comparison.only_in_a), ("B", &comparison.only_in_b)] {
            kernels.iter().try_for_each(|name| writeln!(out, "only in {side}: {}", printable(&shorten(name, 100))))?;
        }
        Ok(())
    });

    let mut has_failed = false;
    for KernelChange { runs, cycles, .. } in &comparison.kernels {
        if let Some((percent, limit)) = cycles.percent.zip(args.fail_above).filter(|(percent, limit)| percent > limit) {
            let but = if cycles.significant { "" } else { ", but that is within the noise" };
            output::note(format!(
                "{} is {percent:.1}% slower in B, above the limit of {limit}%{but}",
                shorten(&runs.b.name, 100)
            ));
            has_failed |= cycles.significant;
        }
    }
    // A closed pipe ends the command with success, which must not hide a regression.
    if has_failed { Ok(ExitCode::FAILURE) } else { printed.map(|()| ExitCode::SUCCESS) }
}

fn write_kernel(out: &mut dyn Write, kernel: &KernelChange, all: bool) -> io::Result<()> {
    let (Pair { a, b }, cycles) = (&kernel.runs, &kernel.cycles);
    let name =
        if a.name == b.name { shorten(&a.name, 160).into() } else { arrow(shorten(&a.name, 80), shorten(&b.name, 80)) };
    writeln!(out, "{}", printable(&name))?;
    let whole = cycles.a.map_or(0.0, |it| it.mean).max(1.0);
    let (percent, noise) = (cycles.percent.unwrap_or(0.0), 100.0 * cycles.noise / whole);
    let waves = arrow(count(a.whole_waves), count(b.whole_waves));
    if cycles.significant {
        let direction = if percent > 0.0 { "slower" } else { "faster" };
        writeln!(out, "  B is {:.1}% {direction} per wave (noise ±{noise:.1}%; traced waves: {waves})", percent.abs())?;
    } else {
        writeln!(
            out,
            "  no change beyond the noise: {percent:+.1}% per wave (noise ±{noise:.1}%; traced waves: {waves})"
        )?;
    }
    let matters = |change: &Change| all || (change.significant && change.difference.abs() >= whole * NEGLIGIBLE);
    let most = if all { usize::MAX } else { MOST_ROWS };
    let loops: Vec<_> = kernel.loops.iter().filter(|it| matters(&it.cycles)).take(most).collect();
    let functions = kernel.functions.iter().filter(|it| kernel.functions.len() > 1 && matters(&it.cycles)).take(most);
    let lines = kernel.lines.iter().filter(|it| matters(&it.cycles)).take(most);
    let mut rows: Vec<_> = loops.iter().map(|it| (&it.cycles, format!("loop {}", loop_name(it)))).collect();
    rows.extend(functions.map(|it| (&it.cycles, format!("function {}", shorten(&it.name, 60)))));
    rows.extend(lines.map(|it| (&it.cycles, line_name(it))));

    let launch = launch_changes(a, b);
    if !launch.is_empty() {
        writeln!(out, "  {}", launch.join("; "))?;
    }
    if rows.is_empty() && !cycles.significant {
        return Ok(());
    }
    writeln!(out)?;
    let numbers = ["A", "±", "B", "±", "B-A", "change"].map(Column::right);
    let mut table = Table::new(&[&numbers[..], &[Column::left("cycles per wave")]].concat());
    add_row(&mut table, cycles, "whole wave".into());
    for ((state, in_a), (_, in_b)) in a.time.named().into_iter().zip(b.time.named()) {
        let (in_a, in_b) = (in_a as f64 / a.waves as f64, in_b as f64 / b.waves as f64);
        if in_a.max(in_b) >= whole * NEGLIGIBLE {
            let cells = [rounded(in_a), String::new(), rounded(in_b), String::new(), signed(in_b - in_a)];
            let [in_a, a_spread, in_b, b_spread, difference] = cells;
            table.row([in_a, a_spread, in_b, b_spread, difference, String::new(), format!("  {state}")]);
        }
    }
    rows.into_iter().for_each(|(change, name)| add_row(&mut table, change, name));
    table.write(out)?;
    if loops.is_empty() {
        writeln!(out, "\neach wave: {}", mix_changes(&a.mix, &b.mix))?;
    }
    for change in loops {
        if let Pair { a: Some(a), b: Some(b) } = &change.loops {
            write_loop(out, &loop_name(change), a, b)?;
        }
    }
    Ok(())
}

fn arrow(a: impl std::fmt::Display, b: impl std::fmt::Display) -> String {
    let (a, b) = (a.to_string(), b.to_string());
    if a == b { a } else { format!("{a} -> {b}") }
}

fn rounded(cycles: f64) -> String {
    count(cycles.round() as u64)
}

fn signed(cycles: f64) -> String {
    format!("{}{}", if cycles <= -0.5 { '-' } else { '+' }, rounded(cycles.abs()))
}

/// Time per wave says nothing of how many waves there are or how many run at once, so these stand beside it.
fn launch_changes(a: &KernelRun, b: &KernelRun) -> Vec<String> {
    let mut changes = Vec::new();
    if a.duration > 0.0 && b.duration > 0.0 && a.duration != b.duration {
        let percent = 100.0 * (b.duration / a.duration - 1.0);
        changes.push(format!(
            "a dispatch takes {} cycles ({percent:+.1}%)",
            arrow(rounded(a.duration), rounded(b.duration))
        ));
    }
    let facts = |run: &KernelRun| {
        let resource =
            |get: fn(trace_analysis::explain::KernelResources) -> u32| run.resources.map(|it| f64::from(get(it)));
        [
            ("waves launched", Some(run.launched_waves)),
            ("peak waves per SIMD", Some(run.peak_occupancy as f64)),
            ("VGPRs", resource(|it| it.vgprs)),
            ("B LDS", resource(|it| it.lds_bytes)),
            ("B scratch", resource(|it| it.scratch_bytes.unwrap_or(0))),
        ]
    };
    for ((what, in_a), (_, in_b)) in facts(a).into_iter().zip(facts(b)) {
        let changed = in_a.zip(in_b).filter(|(in_a, in_b)| in_a != in_b);
        changes.extend(changed.map(|(in_a, in_b)| format!("{} {what}", arrow(amount(in_a), amount(in_b)))));
    }
    changes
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
}

fn loop_name(change: &LoopChange) -> String {
    let name = |found: &Loop| match &found.source {
        Some(source) => source.short(),
        None => format!("at {:#x}", found.addresses[0]),
    };
    match (change.loops.a.as_ref().map(name), change.loops.b.as_ref().map(name)) {
        (Some(a), Some(b)) => arrow(a, b),
        (a, b) => a.or(b).unwrap_or_default(),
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

fn write_loop(out: &mut dyn Write, name: &str, a: &Loop, b: &Loop) -> io::Result<()> {
    let both = |get: &dyn Fn(&Loop) -> f64| arrow(amount(get(a)), amount(get(b)));
    let (trips, pace) = (both(&|it| it.trips), both(&|it| it.cycles_per_iteration.mean));
    writeln!(out, "\nloop {}: {trips} trips of {pace} cycles", printable(name))?;
    writeln!(out, "  each trip: {}", mix_changes(&a.mix, &b.mix))
}

fn mix_changes(a: &BTreeMap<Class, f64>, b: &BTreeMap<Class, f64>) -> String {
    let change = |class: &Class| {
        let [in_a, in_b] = [a, b].map(|mix| amount(mix.get(class).copied().unwrap_or(0.0)));
        (in_a != in_b).then(|| format!("{in_a} -> {in_b} {}", class.name()))
    };
    let changes: Vec<_> = a.keys().chain(b.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect();
    if changes.is_empty() { "the same instruction mix".to_owned() } else { changes.join(", ") + " instructions" }
}
