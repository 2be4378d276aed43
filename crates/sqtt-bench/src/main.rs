//! Times sqtt on synthetic and real captures, beside the tools that it replaces. `make bench` runs it.

mod agree;
mod commands;
mod generate;
mod library;
mod nesting;
mod race;
mod simulate;
mod stitch;
mod suite;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use generate::Shape;
use library::Library;

#[derive(Parser)]
enum Command {
    /// Time every command and the decoder libraries
    Run(suite::Suite),
    /// Write a synthetic capture
    Generate {
        folder: PathBuf,
        #[arg(long, default_value = "gfx942")]
        target: String,
        #[arg(long, value_enum, default_value = "busy")]
        shape: Shape,
        #[arg(long, default_value_t = 10)]
        megabytes: u64,
        /// Shader engines, each with its own file
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..256))]
        engines: u32,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// Write a synthetic capture of a matrix kernel, timed by a simple model
    Simulate(simulate::Args),
    /// Compare our decoder library with AMD's; the exit status is 1 if they differ
    Agree(agree::Agree),
    /// Stitch real traces against rocprofv3's stats_*.csv, and compare its figures; the exit status is 1 if they differ
    Stitch { folder: PathBuf },
}

/// A product of the same build as this program.
fn built(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}

fn our_library() -> Result<Library> {
    Library::open(&built("librocprof_trace_decoder.so")?)
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Run(suite) => suite.run(),
        Command::Generate { folder, target, shape, megabytes, engines, seed } => {
            generate::capture(&folder, &target, shape, megabytes * 1_000_000, engines, seed)
        }
        Command::Simulate(args) => simulate::run(&args),
        Command::Stitch { folder } => stitch::run(&folder),
        Command::Agree(agree) => agree.run(&our_library()?),
    }
}
