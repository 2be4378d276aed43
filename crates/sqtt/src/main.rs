//! The `sqtt` command. It holds arguments, progress and tables; the work is done in the library crates.

mod address_table;
mod allocator;
mod capture_args;
mod child;
mod commands;
mod exporting;
mod extent;
mod gpu_only;
mod objects;
mod output;
mod parts;
mod progress;
mod signals;
mod source_args;
mod table;
mod terminal;
mod trip_args;
mod wording;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Shows where a GPU kernel spends its time, function by function.
#[derive(Parser)]
#[command(name = "sqtt", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    allocator::keep_freed_memory();
    match Cli::parse().command.run() {
        Ok(status) => status,
        // Whoever closed the pipe has all that they wanted.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::say("error", format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
