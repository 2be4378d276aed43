//! Records AMD GPU thread traces by running the program under rocprofv3, with our decoder.

use std::ffi::OsString;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, bail, ensure};
use marker_resolver::{Capture, Options};

use crate::{output, parts};

const OLDEST_ROCM: u32 = 7;
/// The sizes that rocprofv3's manual allows.
const BUFFER_BYTES: RangeInclusive<u64> = 1 << 20..=2 << 30;

/// What to trace.
#[derive(clap::Args)]
#[group(requires = "gpu", multiple = true)]
#[command(next_help_heading = "With --gpu")]
pub struct Tracing {
    /// Only kernels whose name contains this
    #[arg(long, value_name = "TEXT", value_parser = plain_text)]
    kernel: Option<String>,

    /// Only kernels whose demangled name matches this regular expression
    #[arg(long, value_name = "REGEX", conflicts_with = "kernel")]
    kernel_regex: Option<String>,

    /// Which launches of each kernel to trace, such as '[2-4]' [default: the first]
    #[arg(long, value_name = "RANGE")]
    launches: Option<String>,

    /// The compute unit whose instructions are traced; by default markers fire only on 0 and 1
    #[arg(long, value_name = "N", default_value = "1", value_parser = number::<15>)]
    cu: u64,

    /// On gfx9, a mask of the SIMDs to trace [default: all four]. RDNA traces one SIMD only: give its number, 0 to 3
    #[arg(long, value_name = "MASK|N", value_parser = number::<15>)]
    simd: Option<u64>,

    /// The shader engines to trace, one bit each
    #[arg(long, value_name = "MASK", default_value = "0x1", value_parser = number::<0xffff_ffff>)]
    engines: u64,

    /// The trace buffer, which the engines share, from 1M to 2G
    #[arg(long, value_name = "SIZE", default_value = "384M", value_parser = buffer_size)]
    buffer_size: u64,

    /// On gfx9, SQ counters to sample into the trace, with commas, or `activity` for how busy each unit is
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    counters: Vec<String>,

    /// The relative period of those samples; a short one can lose packets
    #[arg(long, value_name = "N", default_value = "8", requires = "counters", value_parser = clap::value_parser!(u8).range(1..=32))]
    counter_period: u8,

    /// Trace markers and the starts and ends of waves, but no instructions, so that the buffer lasts far longer
    #[arg(long)]
    markers_only: bool,

    /// A further argument for rocprofv3; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    rocprofv3_arg: Vec<OsString>,
}

impl Tracing {
    fn add_flags(&self, command: &mut Command) {
        // rocprofv3 matches only one form of a name, where the other commands match both.
        command.args(self.kernel.as_ref().is_some_and(|text| text.starts_with("_Z")).then_some("--mangled-kernels"));
        command.args(self.markers_only.then_some("--att-no-detail"));
        let mut add =
            |flag: &str, value: Option<String>| _ = command.args(value.iter().flat_map(|value| [flag, value]));
        add("--att-target-cu", Some(self.cu.to_string()));
        add("--att-simd-select", self.simd.map(|simd| format!("{simd:#x}")));
        add("--att-shader-engine-mask", Some(format!("{:#x}", self.engines)));
        add("--att-buffer-size", Some(self.buffer_size.to_string()));
        add("--kernel-include-regex", self.kernel.as_deref().map(regex_for).or_else(|| self.kernel_regex.clone()));
        add("--kernel-iteration-range", self.launches.clone());
        let period = Some(self.counter_period.to_string());
        if self.counters == ["activity"] {
            add("--att-activity", period);
        } else if !self.counters.is_empty() {
            add("--att-perfcounters", Some(self.counters.join(" ")));
            add("--att-perfcounter-ctrl", period);
        }
    }
}

/// Refuses what can only be meant as a pattern, since the run would otherwise trace nothing.
fn plain_text(text: &str) -> Result<String> {
    let is_pattern = text.contains(".*") || text.contains('|') || text.starts_with('^');
    ensure!(!is_pattern, "this is matched as plain text; a regular expression needs --kernel-regex");
    Ok(text.to_owned())
}

/// A regular expression, in the dialect of C++, that matches just `text`.
fn regex_for(text: &str) -> String {
    text.chars()
        .flat_map(|letter| r"\^$.*+?()[]{}|".contains(letter).then_some('\\').into_iter().chain([letter]))
        .collect()
}

fn number<const MOST: u64>(text: &str) -> Result<u64> {
    let text = text.to_ascii_lowercase();
    let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))?;
    ensure!(number <= MOST, "the most is {MOST}");
    Ok(number)
}

fn buffer_size(text: &str) -> Result<u64> {
    let bytes = number::<{ u64::MAX }>(text).or_else(|_| parse_size::Config::new().with_binary().parse_size(text));
    bytes.ok().filter(|bytes| BUFFER_BYTES.contains(bytes)).context("expected a size from 1M to 2G, such as 512M")
}

pub fn record(tracing: &Tracing, program: &Command, folder: &Path) -> Result<ExitStatus> {
    let mut decoder_folder = parts::DECODER.path()?;
    decoder_folder.pop();

    let mut command = Command::new(rocprofv3()?);
    command.arg("--att").arg("--att-library-path").arg(decoder_folder);
    tracing.add_flags(&mut command);
    // Absolute, because the traces are written from inside the program, which may change its folder.
    command.arg("-d").arg(std::path::absolute(folder)?).args(&tracing.rocprofv3_arg);
    command.arg("--").arg(program.get_program()).args(program.get_args());

    let ended = super::run_program(&mut command)?;
    if ended.left_running != 0 {
        output::say("warning", "processes that are still running may add traces to the capture");
    }
    if let Err(error) = print_verdict(folder) {
        output::note(format!("{error:#}"));
    }
    Ok(ended.status)
}

fn print_verdict(folder: &Path) -> Result<()> {
    let capture = Capture::open(&Options::new(folder))?;
    let verdict = trace_analysis::check(&capture)?;
    output::print(|out| crate::commands::check::write(out, &capture, &verdict))
}

fn rocprofv3() -> Result<PathBuf> {
    let rocm = std::env::var_os("ROCM_PATH").map_or_else(|| PathBuf::from("/opt/rocm"), PathBuf::from).join("bin");
    let found = which::which("rocprofv3").or_else(|_| which::which(rocm.join("rocprofv3"))).ok();
    let found = found.with_context(|| {
        format!("rocprofv3 is neither on PATH nor in {}: --gpu needs ROCm {OLDEST_ROCM} or later", rocm.display())
    })?;
    let is_too_old = |version: &String| {
        version.split('.').next().and_then(|major| major.parse().ok()).is_some_and(|major: u32| major < OLDEST_ROCM)
    };
    if let Some(version) = rocm_version(&found).filter(is_too_old) {
        bail!(
            "{} belongs to ROCm {version}, which cannot trace with this decoder: --gpu needs ROCm {OLDEST_ROCM} or later",
            found.display()
        );
    }
    Ok(found)
}

/// From the installation's version file, or else from the program.
fn rocm_version(rocprofv3: &Path) -> Option<String> {
    let from_file =
        || fs::read_to_string(rocprofv3.canonicalize().ok()?.parent()?.with_file_name(".info/version")).ok();
    let from_program = || {
        let answer = Command::new(rocprofv3).arg("--version").output().ok()?.stdout;
        Some(String::from_utf8(answer).ok()?.split_once("rocm_version:")?.1.to_owned())
    };
    Some(from_file().or_else(from_program)?.split_whitespace().next()?.to_owned())
}
