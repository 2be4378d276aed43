//! What the commands that write files have in common.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use code_object::Objects;
use marker_resolver::{Capture, capture_name};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::capture_args::CaptureArgs;
use crate::{output, signals};

/// Opens a capture that is to be exported to `output`, and has an interrupt delete what is unfinished by then.
pub fn open(args: &CaptureArgs, output: &Path) -> anyhow::Result<Capture> {
    let capture = args.open()?;
    if let Some(existing) = output.canonicalize().ok().filter(|path| path.is_file()) {
        let mut inputs = args.paths.iter().chain(capture.traces().iter().map(|trace| &trace.path));
        let is_input = inputs.any(|input| input.canonicalize().is_ok_and(|input| input == existing));
        let is_precious = is_input || is_trace_or_code(&existing);
        ensure!(
            !is_precious,
            "{} is part of a capture or a program; choose another name for the output",
            output.display()
        );
    }
    let mut signals =
        Signals::new(signals::ending().iter().map(|(signal, _)| signal)).context("cannot watch for Ctrl-C")?;
    let watch = move || {
        if let Some(signal) = signals.forever().next() {
            trace_export::abandon_output(|| drop(emulate_default_handler(signal)));
        }
    };
    std::thread::Builder::new().spawn(watch).context("cannot watch for Ctrl-C")?;
    Ok(capture)
}

/// Also finds what the selection leaves out, and other captures' files.
fn is_trace_or_code(file: &Path) -> bool {
    let has_code = || Objects::open(file).is_ok_and(|mut objects| objects.next().is_some_and(|first| first.is_ok()));
    matches!(extension(file).as_str(), "att" | "sqtt") || has_code()
}

/// Runs `write` with the path that the user `chose`, or else with a new one in this folder, named after the capture.
pub fn write_file<T>(
    chose: Option<&Path>,
    args: &CaptureArgs,
    extension: &str,
    write: impl FnOnce(&Path) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    if let Some(path) = chose {
        return write(path);
    }
    let name = capture_name(&args.paths[0]);
    let mut path = PathBuf::from(format!("{name}.{extension}"));
    // Nobody asked for a file to be replaced.
    for number in 2.. {
        if path.symlink_metadata().is_err() {
            break;
        }
        path = format!("{name}-{number}.{extension}").into();
    }
    write(&path).inspect(|_| output::note(format_args!("wrote {}", path.display())))
}

/// For formats that hold users' control characters, or are no text at all.
pub fn refuse_terminal(output: &Path) -> anyhow::Result<()> {
    ensure!(output != Path::new("-") || !io::stdout().is_terminal(), "this is not for a terminal; give -o a file name");
    Ok(())
}

/// In lower case; empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
