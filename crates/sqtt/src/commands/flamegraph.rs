//! `sqtt flamegraph`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use marker_resolver::capture_name;
use trace_export::FlameFormat;

use crate::capture_args::CaptureArgs;
use crate::gpu_only::require_gpu;
use crate::{exporting, output};

#[derive(clap::Args)]
pub struct Args {
    /// An interactive picture (.svg) or folded stacks (.folded, .txt); - for stacks on standard output [default: CAPTURE.svg]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Go down to source lines, in waves whose instructions are traced
    #[arg(long)]
    lines: bool,

    #[command(flatten)]
    capture: CaptureArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    exporting::write_file(args.output.as_deref(), &args.capture, "svg", |path| write(&args, path))
}

fn write(args: &Args, path: &Path) -> anyhow::Result<ExitCode> {
    let format = match exporting::extension(path).as_str() {
        "svg" => FlameFormat::Svg { title: &capture_name(&args.capture.paths[0]) },
        "folded" | "txt" | "" => FlameFormat::Folded,
        other => anyhow::bail!("a flame graph is written as .svg or .folded, not as .{other}"),
    };
    let capture = exporting::open(&args.capture, path)?;
    if args.lines {
        require_gpu(&capture, "flamegraph --lines")?;
    }
    output::warn_unless_ok(&trace_export::flame_graph(&capture, path, format, args.lines)?);
    Ok(ExitCode::SUCCESS)
}
