//! The whole benchmark: every capture through every interface, as Markdown tables.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use crate::generate::{self, Shape};
use crate::library::Library;
use crate::{commands, race};

#[derive(clap::Args)]
pub struct Suite {
    /// AMD's librocprof-trace-decoder.so, to race against
    #[arg(long)]
    amd: Option<PathBuf>,
    /// A folder of real captures, one folder each
    #[arg(long)]
    corpus: Option<PathBuf>,
    /// The sizes of the synthetic captures
    #[arg(long, num_args = 0.., default_values_t = [10, 100, 1000])]
    megabytes: Vec<u64>,
    #[arg(long, num_args = 1.., default_values = generate::TARGETS)]
    targets: Vec<String>,
    #[arg(long, num_args = 1.., default_values = ["busy", "long-wave", "short-waves", "markers", "nested-markers", "dispatches"])]
    shapes: Vec<Shape>,
    /// `report-1` is `report --threads 1`
    #[arg(long, num_args = 0.., default_values = commands::names(), value_parser = PossibleValuesParser::new(commands::names()))]
    commands: Vec<String>,
    /// The largest capture, in megabytes, that the libraries race on. Their interface holds each wave whole
    #[arg(long, default_value_t = 100)]
    race_up_to: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn print_heading(title: &str, heading: &str) {
    println!("\n{title}\n\n{heading}\n{}|", "|---".repeat(heading.matches('|').count() - 1));
}

impl Suite {
    pub fn run(self) -> Result<()> {
        let (sqtt, ours) = (crate::built("sqtt")?, crate::our_library()?);
        let amd = self.amd.as_deref().map(Library::open).transpose()?;
        let scratch = tempfile::tempdir_in(crate::built("")?)?;
        let mut races = Vec::new();
        let mut measure = |name: &str, capture: &Path, is_raced: bool| -> Result<()> {
            let cells = self.commands.iter().map(|command| commands::cell(&sqtt, command, capture, scratch.path()));
            println!("| {name} | {} |", cells.collect::<Result<Vec<_>>>()?.join(" | "));
            if is_raced {
                races.push(race::row(name, capture, &ours, amd.as_ref())?);
            }
            Ok(())
        };

        print_heading("Commands: seconds (peak resident MB)", &format!("| Capture | {} |", self.commands.join(" | ")));
        if let Some(corpus) = &self.corpus {
            let mut cases = fs::read_dir(corpus)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
            cases.sort();
            for case in cases.iter().filter(|case| case.is_dir()) {
                measure(&case.file_name().unwrap_or_default().to_string_lossy(), case, true)?;
            }
        }
        for (target, &shape) in
            self.targets.iter().flat_map(|target| self.shapes.iter().map(move |shape| (target, shape)))
        {
            for &megabytes in &self.megabytes {
                let capture = tempfile::tempdir_in(scratch.path())?;
                let engines = if shape == Shape::Busy { 4 } else { 1 };
                generate::capture(capture.path(), target, shape, megabytes * 1_000_000, engines, self.seed)?;
                let name = format!("synthetic {target} {} {megabytes} MB", shape.name());
                measure(&name, capture.path(), megabytes <= self.race_up_to)?;
            }
        }
        print_heading("The decoder alone, on one thread", race::HEADING);
        races.iter().for_each(|row| println!("{row}"));
        Ok(())
    }
}
