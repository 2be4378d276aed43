//! `sqtt explain`: how far a kernel is from peak, why, and what to change.

mod answer;
mod compiled;
mod detail;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use trace_analysis::ShortNames;
use trace_analysis::explain::{KernelExplanation, explain};
use trace_analysis::wording::percentage;

use crate::capture_args::CaptureArgs;
use crate::extent::Extent;
use crate::gpu_only::require_gpu;
use crate::objects::{explain_objects, lacks_traces};
use crate::output::{self, Format};
use crate::table::{Column, Table, count, counted, percent};

const NAME_WIDTH: usize = 100;
/// Of the kernels that are only named.
const MOST_OTHERS: usize = 4;

#[derive(clap::Args)]
#[command(mut_arg("paths", |paths| paths.value_name("CAPTURE|OBJECT").help(
    "A capture; or a code object, bundle or HIP executable, or a folder of them"
)))]
pub struct Args {
    #[command(flatten)]
    capture: CaptureArgs,
    /// Show every kernel, finding, loop, wait and barrier, and every access that a wait covered
    #[arg(long)]
    all: bool,
    /// Show the first N kernels and the first N entries of each list, in the JSON too
    #[arg(long, value_name = "N", conflicts_with = "all")]
    top: Option<NonZeroUsize>,
    #[command(flatten)]
    format: Format,
}

fn short_names<'a>(names: impl IntoIterator<Item = &'a str>, extent: Extent) -> ShortNames {
    ShortNames::new(names, if extent == Extent::All { usize::MAX } else { NAME_WIDTH })
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let extent = Extent::new(args.all, args.top);
    // The text says how much it leaves out, and so needs the whole lists.
    let json_top = if args.format.json { extent.most(usize::MAX) } else { usize::MAX };
    let capture = match args.capture.open_without_scopes() {
        Err(error) if lacks_traces(&error) => {
            let mut explanation = explain_objects(&args.capture.paths, args.capture.selection.kernel.as_deref())?;
            explanation.truncate(json_top);
            args.format.print(&explanation, |out| compiled::write(out, &explanation.kernels, extent))?;
            return Ok(ExitCode::SUCCESS);
        }
        opened => opened?,
    };
    require_gpu(&capture, "explain")?;
    let mut explanation = explain(&capture)?;
    explanation.truncate(json_top);
    args.format.print(&explanation, |out| write_kernels(out, &explanation.kernels, extent))?;
    output::warn_unless_ok(&explanation.verdict);
    Ok(ExitCode::SUCCESS)
}

fn write_kernels(out: &mut dyn Write, kernels: &[KernelExplanation], extent: Extent) -> io::Result<()> {
    if kernels.is_empty() {
        return writeln!(out, "No waves.");
    }
    let names = short_names(kernels.iter().map(|kernel| &*kernel.name), extent);
    let (shown, others) = kernels.split_at(kernels.len().min(extent.most(1)));
    for (index, kernel) in shown.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        answer::write(out, kernel, names.get(&kernel.name), extent)?;
        detail::write(out, kernel, extent)?;
    }
    if others.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n{} (choose with --kernel, or see --all)", counted(others.len() as u64, "other kernel"))?;
    let all_cycles = kernels.iter().map(|kernel| kernel.cycles).sum();
    let mut table = Table::new(&[
        Column::right("time"),
        Column::right("waves").optional(),
        Column::right("busy").optional(),
        Column::left("first finding").optional(),
        Column::name("kernel"),
    ]);
    for kernel in others.iter().take(MOST_OTHERS) {
        table.row([
            percent(kernel.cycles, all_cycles),
            count(kernel.waves),
            kernel.bound.as_ref().map(|it| format!("{} {}", it.unit.name(), percentage(it.usage))).unwrap_or_default(),
            kernel.findings.first().map_or("", |finding| finding.kind.name()).to_owned(),
            kernel.name.to_string(),
        ]);
    }
    table.write(out)
}
