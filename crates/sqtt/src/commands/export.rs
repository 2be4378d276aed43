//! `sqtt export`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::NonEmptyStringValueParser;

use crate::capture_args::CaptureArgs;
use crate::{exporting, output};

#[derive(clap::Args)]
pub struct Args {
    /// What to write
    #[arg(long, value_enum)]
    format: Format,

    /// The folder to add to. Only earlier exports of the same dispatches are replaced
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// The capture's name in a Parquet data set [default: that of its folder]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,

    #[command(flatten)]
    capture: CaptureArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The ui_output_* folders that ROCprof Compute Viewer opens
    Rcv,
    /// Tables for DuckDB, Polars or Spark
    Parquet,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(args.output.as_os_str() != "-", "an export is a folder, and cannot go to standard output");
    let capture = exporting::open(&args.capture, &args.output)?;
    let verdict = match args.format {
        Format::Parquet => {
            let name = args.name.unwrap_or_else(|| capture.name());
            trace_export::parquet_tables(&capture, &args.output, &name)?
        }
        Format::Rcv => {
            let export = trace_export::viewer_folders(&capture, &args.output)?;
            for (recorded, source) in &export.sources {
                match source.shareable() {
                    Some(file) => output::note(format_args!("the export holds a copy of {}", file.path.display())),
                    None => output::note(format_args!("no copy of {recorded}: {}", source.note().unwrap_or_default())),
                }
            }
            if export.has_unnamed_markers {
                output::note("the viewer misreads payloads and packed clocks, so it gets the markers as bare words");
            }
            export.verdict
        }
    };
    output::warn_unless_ok(&verdict);
    Ok(ExitCode::SUCCESS)
}
