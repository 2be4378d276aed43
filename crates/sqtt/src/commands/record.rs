//! `sqtt record`: runs a program and captures it into a folder.

mod cpu;
mod family;
mod gpu;
mod level_zero;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use crate::child;

const DEFAULT_FOLDER: &str = "sqtt-capture";

#[derive(clap::Args)]
#[command(
    after_help = "It waits for every process that the program starts. The exit status is the program's, or 128 plus the signal that ended it."
)]
pub struct Args {
    /// The folder for the capture, which must not hold one yet [default: sqtt-capture, then sqtt-capture-2, ...]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// Record AMD GPU thread traces with rocprofv3, in place of CPU markers
    #[arg(long)]
    gpu: bool,

    /// Save the Intel GPU modules that the program creates kernels from, for `sqtt annotate`
    #[arg(long, conflicts_with = "gpu")]
    level_zero: bool,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM ARGS")]
    command: Vec<OsString>,

    #[command(flatten)]
    tracing: gpu::Tracing,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (folder, is_new) = claim_folder(args.output)?;
    let mut program = Command::new(&args.command[0]);
    program.args(&args.command[1..]);
    let status = if args.gpu {
        gpu::record(&args.tracing, &program, &folder)
    } else if args.level_zero {
        level_zero::record(program, &folder)
    } else {
        cpu::record(program, &folder)
    };
    if status.is_err() && is_new {
        // This fails, as it should, if anything was recorded.
        fs::remove_dir(&folder).ok();
    }
    status.map(child::exit_code)
}

/// Returns a folder that holds no capture, and whether it was made just now.
fn claim_folder(wanted: Option<PathBuf>) -> Result<(PathBuf, bool)> {
    let cannot_create = |folder: &Path| format!("cannot create {}", folder.display());
    if let Some(folder) = wanted {
        let is_new = !folder.exists();
        fs::create_dir_all(&folder).with_context(|| cannot_create(&folder))?;
        // Readers take everything under a folder for one capture, so even a different kind would spoil it.
        ensure!(
            !holds_capture(&folder),
            "{} already holds a capture: choose another folder, or remove it",
            folder.display()
        );
        return Ok((folder, is_new));
    }
    let mut folder = PathBuf::from(DEFAULT_FOLDER);
    for next in 2.. {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                folder = format!("{DEFAULT_FOLDER}-{next}").into()
            }
            created => {
                created.with_context(|| cannot_create(&folder))?;
                break;
            }
        }
    }
    Ok((folder, true))
}

fn holds_capture(folder: &Path) -> bool {
    let is_capture = |path: &Path| {
        path.extension().is_some_and(|ending| ["sqtt", "att", "zebin"].iter().any(|known| ending == *known))
    };
    // rocprofv3 writes one level down unless it is given a prefix.
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries(folder).any(|path| is_capture(&path) || entries(&path).any(|path| path.extension() == Some("att".as_ref())))
}

/// Runs the program, and all that it starts, to the end.
fn run_program(program: &mut Command) -> Result<family::Ended> {
    family::run(program).map_err(|error| child::cannot_run(program, error))
}

/// Has the dynamic linker load `library` into the program and into those that it starts.
fn preload(program: &mut Command, library: &Path) -> Result<()> {
    for (variable, entry) in cpu_writer::environment::preloading(library.as_os_str().as_bytes()) {
        let present = std::env::var_os(variable).filter(|list| !list.is_empty());
        let entries = present.iter().flat_map(std::env::split_paths).chain([OsStr::from_bytes(entry).into()]);
        let list = std::env::join_paths(entries).with_context(|| format!("cannot preload {}", library.display()))?;
        program.env(variable, list);
    }
    Ok(())
}
