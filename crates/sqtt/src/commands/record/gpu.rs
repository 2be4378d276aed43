//! Records AMD GPU thread traces by running the program under rocprofv3, with our decoder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use marker_resolver::{Capture, Options};

use crate::{output, parts};

/// What to trace. The values go to rocprofv3 as they are.
#[derive(clap::Args)]
#[group(requires = "gpu", multiple = true)]
#[command(next_help_heading = "With --gpu")]
pub struct Tracing {
    /// Trace only kernels whose name matches
    #[arg(long, value_name = "REGEX")]
    kernel: Option<String>,

    /// Which launches of each kernel to trace, such as '[2-4]' [default: the first]
    #[arg(long, value_name = "RANGE")]
    launches: Option<String>,

    /// The compute unit whose instructions are traced; by default markers fire only on 0 and 1
    #[arg(long, value_name = "N", default_value = "1")]
    cu: String,

    /// The shader engines to trace, one bit each
    #[arg(long, value_name = "MASK", default_value = "0x1")]
    engines: String,

    /// The trace buffer, which the engines share; markers fill it sooner than plain code does
    #[arg(long, value_name = "BYTES", default_value = "0x10000000")]
    buffer_size: String,

    /// A further argument for rocprofv3; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    rocprofv3_arg: Vec<OsString>,
}

pub fn record(tracing: &Tracing, program: &Command, folder: &Path) -> Result<ExitStatus> {
    let mut decoder_folder = parts::DECODER.path()?;
    decoder_folder.pop();

    let mut command = Command::new(rocprofv3()?);
    command.arg("--att").arg("--att-library-path").arg(decoder_folder);
    command.args(["--att-target-cu", &tracing.cu, "--att-shader-engine-mask", &tracing.engines]);
    command.args(["--att-buffer-size", &tracing.buffer_size]);
    for (flag, value) in [("--kernel-include-regex", &tracing.kernel), ("--kernel-iteration-range", &tracing.launches)]
    {
        command.args(value.iter().flat_map(|value| [flag, value]));
    }
    // Absolute, because the traces are written from inside the program, which may change its folder.
    command.arg("-d").arg(std::path::absolute(folder)?).args(&tracing.rocprofv3_arg);
    command.arg("--").arg(program.get_program()).args(program.get_args());

    let status = super::run_program(&mut command)?;
    if let Err(error) = print_verdict(folder) {
        output::note(format!("{error:#}"));
    }
    Ok(status)
}

fn print_verdict(folder: &Path) -> Result<()> {
    let capture = Capture::open(&Options::new(folder))?;
    let verdict = trace_analysis::check(&capture)?;
    output::print(|out| crate::commands::check::write(out, &capture, &verdict))
}

fn rocprofv3() -> Result<PathBuf> {
    let rocm = std::env::var_os("ROCM_PATH").map_or_else(|| PathBuf::from("/opt/rocm"), PathBuf::from).join("bin");
    let found = which::which("rocprofv3").or_else(|_| which::which(rocm.join("rocprofv3"))).ok();
    found
        .with_context(|| format!("rocprofv3 is neither on PATH nor in {}: --gpu needs ROCm 7 or later", rocm.display()))
}
