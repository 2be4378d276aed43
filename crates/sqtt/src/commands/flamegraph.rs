//! `sqtt flamegraph`

use std::path::PathBuf;
use std::process::ExitCode;

use trace_export::FlameFormat;

use crate::capture_args::CaptureArgs;
use crate::gpu_only::require_gpu;
use crate::{exporting, output};

#[derive(clap::Args)]
pub struct Args {
    /// An interactive picture (.svg) or folded stacks (.folded, .txt); - for stacks on standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Go down to source lines, in waves whose instructions are traced
    #[arg(long)]
    lines: bool,

    #[command(flatten)]
    capture: CaptureArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let format = match exporting::extension(&args.output).as_str() {
        "svg" => FlameFormat::Svg { title: &exporting::capture_name(&args.capture) },
        "folded" | "txt" | "" => FlameFormat::Folded,
        other => anyhow::bail!("a flame graph is written as .svg or .folded, not as .{other}"),
    };
    let capture = exporting::open(&args.capture, &args.output)?;
    if args.lines {
        require_gpu(&capture, "flamegraph --lines")?;
    }
    output::warn_unless_ok(&trace_export::flame_graph(&capture, &args.output, format, args.lines)?);
    Ok(ExitCode::SUCCESS)
}
