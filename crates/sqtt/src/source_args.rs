//! The arguments that say where source files are.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use marker_resolver::SourcePaths;

const HEADING: &str = "Sources";

#[derive(clap::Args)]
pub struct SourceArgs {
    /// Look for source files here first, by the end of their recorded path or by their name
    #[arg(long, value_name = "DIR", help_heading = HEADING, value_parser = PathBufValueParser::new().try_map(folder))]
    source_dir: Vec<PathBuf>,

    /// Read source files that were compiled under OLD from under NEW
    #[arg(long, value_name = "OLD=NEW", help_heading = HEADING, value_parser = prefixes)]
    prefix_map: Vec<(PathBuf, PathBuf)>,
}

impl SourceArgs {
    pub fn paths(&self) -> SourcePaths {
        SourcePaths { directories: self.source_dir.clone(), prefixes: self.prefix_map.clone() }
    }
}

fn folder(path: PathBuf) -> Result<PathBuf, &'static str> {
    if path.is_dir() { Ok(path) } else { Err("there is no such folder") }
}

fn prefixes(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    text.split_once('=').map(|(old, new)| (old.into(), new.into())).ok_or("expected two paths joined by `=`")
}
