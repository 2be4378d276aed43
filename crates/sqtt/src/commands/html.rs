//! `sqtt html`

use std::path::PathBuf;
use std::process::ExitCode;

use crate::capture_args::CaptureArgs;
use crate::source_args::SourceArgs;
use crate::{exporting, output};

#[derive(clap::Args)]
pub struct Args {
    /// The page, which includes the source around the code that ran; - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    capture: CaptureArgs,

    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    exporting::refuse_terminal(&args.output)?;
    let capture = exporting::open(&args.capture, &args.output)?;
    let title = exporting::capture_name(&args.capture);
    output::warn_unless_ok(&trace_export::html_page(&capture, &args.output, &title, args.sources.sources())?);
    Ok(ExitCode::SUCCESS)
}
