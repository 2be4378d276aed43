//! `sqtt timeline`

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use marker_resolver::Capture;
use trace_analysis::trip::{ChosenTrip, choose_trip};
use trace_export::{Excerpt, TimeUnit, Timeline, TimelineFormat};

use crate::capture_args::CaptureArgs;
use crate::gpu_only::require_gpu;
use crate::table::count;
use crate::trip_args::TripArgs;
use crate::{exporting, output};

#[derive(clap::Args)]
#[command(after_help = "Any of --loop, --trip and --simd adds the instructions that `sqtt trip` shows.")]
pub struct Args {
    /// Perfetto's protobuf (.pftrace) or Chrome JSON (.json); - for protobuf on standard output [default: CAPTURE.pftrace]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Count shader cycles even if the trace has real time
    #[arg(long)]
    cycles: bool,

    /// Add the instructions that run between two times of the timeline: nanoseconds, or else cycles
    #[arg(long, value_name = "FROM-TO", value_parser = window, conflicts_with_all = ["address", "trip", "simd"])]
    window: Option<Range<u64>>,

    #[command(flatten)]
    capture: CaptureArgs,

    #[command(flatten)]
    choice: TripArgs,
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
    let excerpt = excerpt(args, &capture)?;
    let Timeline { unit, trip_begin, verdict } =
        trace_export::timeline(&capture, path, format, wanted, excerpt.as_ref())?;
    if let (Some(Excerpt::Trip(chosen)), Some(begin)) = (excerpt, trip_begin) {
        let ChosenTrip { trip, slot, engine, .. } = *chosen;
        let (engine, begin) = (engine.map(|engine| format!("SE {engine} ")).unwrap_or_default(), count(begin));
        output::note(format_args!(
            "the instructions are those of trip {trip} on {engine}{slot}, from {begin} ns, and of the waves beside it"
        ));
    }
    if unit == TimeUnit::Cycles && !args.cycles {
        output::note("the capture has no usable real time, so each nanosecond of the timeline is a shader cycle");
    }
    output::warn_unless_ok(&verdict);
    Ok(ExitCode::SUCCESS)
}

fn excerpt(args: &Args, capture: &Capture) -> anyhow::Result<Option<Excerpt>> {
    if let Some(window) = &args.window {
        require_gpu(capture, "timeline --window")?;
        return Ok(Some(Excerpt::Window(window.clone())));
    }
    let Some(choice) = args.choice.choice() else { return Ok(None) };
    require_gpu(capture, "timeline --trip")?;
    Ok(Some(Excerpt::Trip(Box::new(choose_trip(capture, choice)?.0))))
}

fn window(text: &str) -> Result<Range<u64>, &'static str> {
    let number = |text: &str| text.replace([',', '_'], "").parse().ok();
    let window = text.split_once('-').and_then(|(from, to)| Some(number(from)?..number(to)?));
    window.filter(|window| !window.is_empty()).ok_or("expected two rising numbers, such as 1000-5000")
}
