//! `sqtt timeline`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use trace_export::{TimeUnit, TimelineFormat};

use crate::capture_args::CaptureArgs;
use crate::{exporting, output};

#[derive(clap::Args)]
pub struct Args {
    /// Perfetto's protobuf (.pftrace) or Chrome JSON (.json); - for protobuf on standard output [default: CAPTURE.pftrace]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Count shader cycles even if the trace has real time
    #[arg(long)]
    cycles: bool,

    #[command(flatten)]
    capture: CaptureArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    exporting::write_file(args.output.as_deref(), &args.capture, "pftrace", |path| write(&args, path))
}

fn write(args: &Args, path: &Path) -> anyhow::Result<ExitCode> {
    exporting::refuse_terminal(path)?;
    let format = match exporting::extension(path).as_str() {
        "json" => TimelineFormat::Chrome,
        "pftrace" | "perfetto-trace" | "perfetto" | "trace" | "pb" | "" => TimelineFormat::Perfetto,
        other => anyhow::bail!("a timeline is written as .pftrace or .json, not as .{other}"),
    };
    let capture = exporting::open(&args.capture, path)?;
    let wanted = if args.cycles { TimeUnit::Cycles } else { TimeUnit::Nanoseconds };
    let (unit, verdict) = trace_export::timeline(&capture, path, format, wanted)?;
    if unit == TimeUnit::Cycles && !args.cycles {
        output::note("the capture has no usable real time, so each nanosecond of the timeline is a shader cycle");
    }
    output::warn_unless_ok(&verdict);
    Ok(ExitCode::SUCCESS)
}
