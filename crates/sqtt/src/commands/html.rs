//! `sqtt html`

use std::path::PathBuf;
use std::process::ExitCode;

use crate::capture_args::CaptureArgs;
use crate::{exporting, output};

#[derive(clap::Args)]
pub struct Args {
    /// The page, which includes the source around the code that ran; - for standard output [default: CAPTURE.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    capture: CaptureArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let page = exporting::write_file(args.output.as_deref(), &args.capture, "html", |path| {
        exporting::refuse_terminal(path)?;
        let capture = exporting::open(&args.capture, path)?;
        Ok(trace_export::html_page(&capture, path, &capture.name())?)
    })?;
    if !page.source_files.is_empty() {
        output::note(format_args!("the page holds lines of {}", Vec::from_iter(page.source_files).join(", ")));
    }
    output::warn_unless_ok(&page.verdict);
    Ok(ExitCode::SUCCESS)
}
