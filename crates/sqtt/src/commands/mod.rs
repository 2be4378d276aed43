//! One module for each command.

mod check;
mod funcmap;
mod report;
mod stats;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the markers in a code object, bundle or executable
    Funcmap(funcmap::Args),
    /// Say whether a capture can be trusted, and what to do if not
    Check(check::Args),
    /// Show the time of each function and scope
    Report(report::Args),
    /// Print the cost of each instruction, as rocprofv3's CSV
    Stats(stats::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Command::Funcmap(args) => funcmap::run(args),
            Command::Check(args) => check::run(args),
            Command::Report(args) => report::run(args),
            Command::Stats(args) => stats::run(args),
        }
    }
}
