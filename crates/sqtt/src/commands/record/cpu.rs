//! Records a program's CPU markers.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use cpu_writer::Recording;
use cpu_writer::environment::CAPTURE_VARIABLE;
use marker_format::cpu::{self, Capture};

use crate::table::counted;
use crate::{output, parts};

pub fn record(mut program: Command, folder: &Path) -> Result<ExitStatus> {
    super::preload(&mut program, &parts::RECORDER.path()?)?;
    let path = std::path::absolute(folder.join(cpu::FILE_NAME))?;
    let recording = Recording::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    let super::family::Ended { status, left_running } =
        super::run_program(program.env(CAPTURE_VARIABLE, &path)).inspect_err(|_| drop(fs::remove_file(&path)))?;

    // The program has run, so its status is passed on whatever became of the capture.
    recording.finish(status.signal(), left_running);
    if let Err(error) = summarise(&path, folder) {
        output::say("warning", format!("cannot read {}: {error}", path.display()));
    }
    Ok(status)
}

fn summarise(path: &Path, folder: &Path) -> Result<()> {
    let capture = Capture::open(&File::open(path)?)?;
    for problem in &capture.problems {
        output::say("warning", problem);
    }
    output::note(match capture.threads.len() {
        0 if !capture.problems.is_empty() => "nothing was recorded".to_owned(),
        0 => "no marker ran: build the program with `sqtt cc --host --instrument-functions 20`, or use --gpu for GPU code".to_owned(),
        threads => format!("recorded {}; next: sqtt report {}", counted(threads as u64, "thread"), folder.display()),
    });
    Ok(())
}
