//! `sqtt stats`

use std::process::ExitCode;

use marker_resolver::Unit;

use crate::capture_args::CaptureArgs;
use crate::output::{self, Format};
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    capture: CaptureArgs,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let capture = args.capture.open_without_scopes()?;
    anyhow::ensure!(
        capture.unit() == Unit::Cycles,
        "a CPU capture has no instructions; `sqtt report` shows its functions"
    );
    let stats = trace_analysis::stats(&capture)?;
    terminal::ignore_width();
    let printed = args.format.print(&stats, |out| stats.write_csv(out));
    output::warn_unless_ok(&stats.verdict);
    printed.map(|()| ExitCode::SUCCESS)
}
