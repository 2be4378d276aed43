//! The arguments of every command that reads a capture.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, TypedValueParser};
use marker_resolver::{Capture, CodeFile, Frames, Loops, NamedScope, Options, limits};
use trace_decoder::GpuAddress;

use crate::output;
use crate::progress::Progress;
use crate::source_args::SourceArgs;

#[derive(clap::Args)]
pub struct CaptureArgs {
    /// A folder that rocprofv3 or `sqtt record` wrote, or one above it; an archive of one; or .att files and code objects
    #[arg(required = true, value_name = "CAPTURE")]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub selection: Selection,
}

impl CaptureArgs {
    pub fn open(&self) -> anyhow::Result<Capture> {
        self.selection.open(self.paths.clone())
    }

    /// For a command that shows no spans.
    pub fn open_without_scopes(&self) -> anyhow::Result<Capture> {
        if !self.selection.scope.is_empty() || !self.selection.scope_file.is_empty() {
            output::note("this command shows no scopes; report, timeline, flamegraph, html, view, diff and Parquet do");
        }
        self.open()
    }
}

#[derive(clap::Args)]
pub struct Selection {
    /// Only these dispatches, by the number in their file names
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = HEADING)]
    dispatch: Vec<u64>,

    /// Only kernels whose name contains this
    #[arg(long, value_name = "TEXT", help_heading = HEADING)]
    pub kernel: Option<String>,

    /// Only these shader engines
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = HEADING)]
    engine: Vec<u32>,

    /// Add a code object, bundle or HIP executable; its load address is inferred unless given
    #[arg(long, value_name = "FILE[@ADDRESS]", help_heading = HEADING)]
    #[arg(value_parser = OsStringValueParser::new().try_map(|text| code_file(&text)))]
    code_object: Vec<CodeFile>,

    /// How many threads read the capture [default: one for each core]
    #[arg(long, value_name = "N", help_heading = HEADING)]
    threads: Option<NonZeroUsize>,

    /// The performance counters, in the order of rocprofv3's --att-perfcounters [default: from its ui_output_* folder]
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = HEADING)]
    counter_names: Vec<String>,

    /// How much archives and compressed files may unpack to, in temporary files
    #[arg(long, value_name = "MIB", default_value_t = (limits::UNPACKED_BYTES >> 20) as u32, help_heading = HEADING)]
    unpack_limit: u32,

    #[command(flatten)]
    pub sources: SourceArgs,

    /// Where to derive functions from PCs and DWARF
    #[arg(long, value_enum, value_name = "WHERE", default_value_t, help_heading = SPANS)]
    frames: FramesArg,

    /// Where to show loops, with their trips and phases
    #[arg(long, value_enum, value_name = "WHERE", default_value_t, help_heading = SPANS)]
    loops: LoopsArg,

    /// Name some code: NAME=FILE:FIRST-LAST, NAME=0xFROM-0xTO or NAME=LABEL..LABEL
    #[arg(long, value_name = "NAME=CODE", help_heading = SPANS)]
    scope: Vec<NamedScope>,

    /// Read scopes from a file, one on each line
    #[arg(long, value_name = "FILE", help_heading = SPANS)]
    scope_file: Vec<PathBuf>,

    /// Make no scopes of `sqtt: begin NAME` and `sqtt: end` comments in the source
    #[arg(long, help_heading = SPANS)]
    no_scope_comments: bool,
}

const HEADING: &str = "Capture";
const SPANS: &str = "Functions, loops and scopes";

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum FramesArg {
    /// Everywhere but in code with function markers
    #[default]
    Auto,
    /// Everywhere, nested with the markers
    All,
    /// Nowhere
    None,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum LoopsArg {
    /// In kernels whose time is not already divided by markers or functions
    #[default]
    Auto,
    /// Everywhere, nested with functions and markers
    All,
    /// Nowhere
    None,
}

impl Selection {
    pub fn open(&self, paths: Vec<PathBuf>) -> anyhow::Result<Capture> {
        let mut scopes = self.scope.clone();
        for file in &self.scope_file {
            scopes.extend(NamedScope::read_file(file)?);
        }
        let mut capture = Capture::open(&Options {
            paths,
            code_objects: self.code_object.clone(),
            dispatches: self.dispatch.clone(),
            engines: self.engine.clone(),
            kernel: self.kernel.clone(),
            threads: self.threads,
            sources: self.sources.paths(),
            // rocprofv3 takes them with spaces between.
            counter_names: self
                .counter_names
                .iter()
                .flat_map(|names| names.split_whitespace())
                .map(str::to_owned)
                .collect(),
            unpack_limit: Some(u64::from(self.unpack_limit) << 20),
            frames: match self.frames {
                FramesArg::Auto => Frames::Auto,
                FramesArg::All => Frames::All,
                FramesArg::None => Frames::None,
            },
            loops: match self.loops {
                LoopsArg::Auto => Loops::Auto,
                LoopsArg::All => Loops::All,
                LoopsArg::None => Loops::None,
            },
            scopes,
            ignore_scope_comments: self.no_scope_comments,
            ..Options::default()
        })?;
        if let Some(progress) = Progress::on_terminal() {
            capture.on_progress(move |done, total| progress.show(done, total));
        }
        Ok(capture)
    }
}

/// A file whose own name has an `@` is taken whole.
fn code_file(text: &OsStr) -> Result<CodeFile, String> {
    let bytes = text.as_bytes();
    let Some(at) = bytes.iter().rposition(|&byte| byte == b'@').filter(|_| !Path::new(text).exists()) else {
        return Ok(CodeFile { path: text.into(), address: None });
    };
    let number = String::from_utf8_lossy(&bytes[at + 1..]).to_lowercase();
    let address = number.strip_prefix("0x").map_or_else(|| number.parse(), |digits| u64::from_str_radix(digits, 16));
    let address =
        address.map_err(|_| "there is no such file, and what follows `@` is no address such as 0x7f5e7e353000")?;
    Ok(CodeFile { path: OsStr::from_bytes(&bytes[..at]).into(), address: Some(GpuAddress(address)) })
}
