//! `sqtt diff`: what changed between two captures, two dispatches or two builds.

mod compiled;
mod kernel;
mod phrases;
mod scopes;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{bail, ensure};
use marker_resolver::{Capture, NamedScope, Options, ScopeKind};
use trace_analysis::diff::{Comparison, LineChange, diff, diff_code};
use trace_analysis::wording::listed;
use trace_analysis::{printable, shorten};

use crate::capture_args::Selection;
use crate::extent::Extent;
use crate::objects::{explain_objects, lacks_traces};
use crate::output::{self, Format};
use crate::wording::paragraph;

const NAME_WIDTH: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The capture or code object to compare against
    a: PathBuf,
    /// The new one. Without it, two dispatches of A are compared: those of --dispatch, in that order
    b: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Exit with status 1 if a kernel's dispatch, or a CPU program, takes over PERCENT longer in B, beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,
    /// Also show what changed little or not at all, and what is within the noise
    #[arg(long)]
    all: bool,
    /// Show the first N kernels and the first N entries of each list, in the JSON too
    #[arg(long, value_name = "N", conflicts_with = "all")]
    top: Option<NonZeroUsize>,
    #[command(flatten)]
    format: Format,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>();
    number.ok().filter(|number| number.is_finite() && *number >= 0.0).ok_or("expected a percentage, such as 2.5")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let open = |path: &PathBuf| match args.selection.open(vec![path.clone()]) {
        Err(error) if lacks_traces(&error) && args.b.is_some() => Ok(None),
        opened => opened.map(Some),
    };
    let (a, b) = match (open(&args.a)?, &args.b) {
        (Some(both), None) => two_dispatches(&both)?,
        (a, b_path) => match (a, b_path.as_ref().map(open).transpose()?.flatten()) {
            (Some(a), Some(b)) => (a, b),
            (None, None) => return compare_code(&args),
            (a, _) => {
                let path = b_path.as_ref().filter(|_| a.is_some()).unwrap_or(&args.a);
                bail!("{}: no trace here; compare two captures, or two code objects", path.display())
            }
        },
    };
    ensure!(a.unit() == b.unit(), "one capture is of a GPU and the other of a CPU, so they cannot be compared");
    let mut comparison = diff(&a, &b)?;
    output::warn_unless_ok(&comparison.verdicts.a);
    output::warn_unless_ok(&comparison.verdicts.b);
    ensure_comparable(&args, &comparison)?;
    a.options().scopes.iter().for_each(|scope| leave_out_if_moved(scope, &mut comparison));

    let (extent, verdicts) = (Extent::new(args.all, args.top), judge(&comparison, args.fail_above));
    // The text tells a finding that is gone from one that is merely small, and so needs the whole lists.
    comparison.truncate(if args.format.json { extent.most(usize::MAX) } else { usize::MAX });
    let printed = args.format.print(&comparison, |out| {
        if let Some(engines) = &comparison.common_engines {
            let engines = listed(engines.iter().map(u32::to_string));
            paragraph(
                out,
                0,
                &format!("The captures trace different engines. Compared are those of both: {engines}."),
            )?;
            writeln!(out)?;
        }
        for (index, change) in comparison.kernels.iter().take(extent.most(usize::MAX)).enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            kernel::write(out, change, extent)?;
        }
        scopes::write(out, &comparison, extent)?;
        write_unmatched(out, [&comparison.only_in_a, &comparison.only_in_b])
    });
    verdicts.iter().for_each(|(note, _)| output::note(note));
    // A closed pipe ends the command with success, which must not hide a regression.
    if verdicts.iter().any(|&(_, fails)| fails) { Ok(ExitCode::FAILURE) } else { printed.map(|()| ExitCode::SUCCESS) }
}

/// Opens each of the two dispatches of `both` on its own.
fn two_dispatches(both: &Capture) -> anyhow::Result<(Capture, Capture)> {
    let present = Vec::from_iter(BTreeSet::from_iter(both.dispatches().iter().filter_map(|dispatch| dispatch.id)));
    let chosen = if both.options().dispatches.is_empty() { &present } else { &both.options().dispatches };
    let [a, b] = chosen[..] else {
        let some = Vec::from_iter(present.iter().take(8).map(u64::to_string)).join(", ");
        let have =
            if present.len() > 2 && chosen == &present { format!("; this one has {some}") } else { String::new() };
        let more = if have.is_empty() || present.len() <= 8 { "" } else { " and more" };
        bail!("give a second capture, or choose two dispatches of one with --dispatch A,B{have}{more}")
    };
    let open = |id| Capture::open(&Options { dispatches: vec![id], ..both.options().clone() });
    Ok((open(a)?, open(b)?))
}

fn ensure_comparable(args: &Args, comparison: &Comparison) -> anyhow::Result<()> {
    let sides = [(&args.a, &comparison.only_in_a), (args.b.as_ref().unwrap_or(&args.a), &comparison.only_in_b)];
    if let Some(time) = comparison.time {
        let empty = sides.iter().zip([time.times.a, time.times.b]).find(|&(_, time)| time == 0.0);
        return empty.map_or(Ok(()), |((path, _), _)| {
            bail!("{}: no time is recorded, so there is nothing to compare", path.display())
        });
    }
    match sides.iter().find(|(_, kernels)| kernels.is_empty()) {
        _ if !comparison.kernels.is_empty() => Ok(()),
        Some((path, _)) => {
            bail!("{}: no wave is traced from start to end, so there is nothing to compare", path.display())
        }
        None => {
            bail!("the captures have no kernel in common; pick one of each with --kernel or by naming its .att files")
        }
    }
}

/// Line numbers cannot say which build they are of, so an edit must have moved no code into or out of the scope.
fn leave_out_if_moved(scope: &NamedScope, comparison: &mut Comparison) {
    let crosses = |change: &LineChange| {
        let (lines, a, b) = (scope.extent.lines_of(&change.file)?, change.line.a?, change.line.b?);
        (lines.contains(&a) != lines.contains(&b)).then_some((a, b))
    };
    if let Some((a, b)) = comparison.kernels.iter().flat_map(|kernel| &kernel.lines).find_map(crosses) {
        comparison.scopes.retain(|it| (it.kind, &*it.name) != (ScopeKind::Scope, &*scope.name));
        let advice = "give lines that hold both or neither, or use comments in the source, which move with the code";
        output::say(
            "warning",
            format_args!("scope `{scope}` is left out, since line {a} of A is line {b} of B; {advice}"),
        );
    }
}

/// A note on each time that is above `limit` or unknown, and whether it fails the command.
fn judge(comparison: &Comparison, limit: Option<f64>) -> Vec<(String, bool)> {
    let Some(limit) = limit else { return Vec::new() };
    let kernels = comparison.kernels.iter().map(|kernel| (shorten(&kernel.runs.b.name, NAME_WIDTH), kernel.time));
    let program = comparison.time.map(|time| ("the program".into(), Some(time)));
    let verdicts = kernels.chain(program).filter_map(|(name, time)| match time {
        None => Some((format!("{name} cannot be judged: one trace lacks its dispatch's end, and one its waves"), true)),
        Some(time) if time.percent > limit => {
            let but = if time.significant { "" } else { ", but that is within the noise" };
            Some((
                format!("{name} is {:.1}% slower in B, above the limit of {limit}%{but}", time.percent),
                time.significant,
            ))
        }
        Some(_) => None,
    });
    verdicts.collect()
}

fn compare_code(args: &Args) -> anyhow::Result<ExitCode> {
    let explain = |path| explain_objects(std::slice::from_ref(path), args.selection.kernel.as_deref());
    let mut comparison = diff_code(explain(&args.a)?, explain(args.b.as_ref().unwrap_or(&args.a))?);
    ensure!(args.fail_above.is_none(), "--fail-above needs two captures: code that has not run has no time");
    ensure!(!comparison.kernels.is_empty(), "the objects have no kernel in common; pick one of each with --kernel");
    let extent = Extent::new(args.all, args.top);
    comparison.truncate(extent.most(usize::MAX));
    args.format.print(&comparison, |out| {
        compiled::write(out, &comparison.kernels, extent)?;
        write_unmatched(out, [&comparison.only_in_a, &comparison.only_in_b])
    })?;
    Ok(ExitCode::SUCCESS)
}

fn write_unmatched(out: &mut dyn Write, names: [&[Arc<str>]; 2]) -> io::Result<()> {
    let mut all =
        ["A", "B"].into_iter().zip(names).flat_map(|(side, names)| names.iter().map(move |name| (side, name)));
    all.try_for_each(|(side, name)| writeln!(out, "only in {side}: {}", printable(&shorten(name, NAME_WIDTH))))
}
