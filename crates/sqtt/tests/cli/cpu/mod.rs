//! `sqtt cc` and `sqtt record`, with real programs that are compiled, run and read back.

mod cc;
mod flow;
mod generated;
mod life;
mod record;
mod record_gpu;
mod tails;

use std::ffi::OsStr;
use std::fmt::Write;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Once;

use marker_format::cpu::{Capture, Closed, Event, FILE_NAME, Problem};

/// The command, with the libraries that it loads built beside it and a cache of its own.
pub fn sqtt() -> Command {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| {
        synthetic_capture::plugin();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "-p", "cpu-recorder", "-p", "decoder-capi", "-p", "ze-collector"]);
        cargo.args(["-p", "marker-runtime", "--lib", "--example", "primes"]);
        succeed(cargo.args((!cfg!(debug_assertions)).then_some("--release")));
    });
    let mut command = Command::new(crate::support::BINARY);
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/cpu/programs").join(name)
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

/// Runs a command that has to succeed, and returns its standard output.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", text(&output.stderr));
    text(&output.stdout).to_owned()
}

/// `sqtt cc --host OPTIONS -- COMPILER`, both split at spaces, run in `folder`.
fn cc(folder: &Path, options: &str, compiler: &str) -> Command {
    let mut command = sqtt();
    command.current_dir(folder).args(["cc", "--host"]).args(options.split_whitespace());
    command.arg("--").args(compiler.split_whitespace());
    command
}

/// A finished `sqtt record`.
struct Recorded {
    output: Output,
    folder: tempfile::TempDir,
}

impl Recorded {
    fn of(program: &Path, arguments: &[&OsStr]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let output = sqtt().args(["record", "-o"]).arg(folder.path()).arg("--").arg(program).args(arguments).output();
        Self { output: output.unwrap(), folder }
    }

    fn open(&self) -> (File, Capture) {
        let file = File::open(self.folder.path().join(FILE_NAME)).unwrap();
        let capture = Capture::open(&file).unwrap();
        (file, capture)
    }

    fn problems(&self) -> Vec<Problem> {
        self.open().1.problems
    }

    /// Each thread's call tree, as in `a(b() .point=1 c()!)`. After a scope, `!` is unwound, `$` open at its own end and
    /// `?` cut off; before it, `^` is inherited from the parent process.
    fn trees(&self) -> Vec<String> {
        let (file, capture) = self.open();
        let name = |marker: u32| capture.markers[marker as usize].name.trim_start_matches("m_");
        let tree = |thread| {
            let mut tree = String::new();
            let problems = capture.replay(&file, thread, |_, event| {
                if !matches!(event, Event::Exit(_)) && !tree.is_empty() && !tree.ends_with('(') {
                    tree.push(' ');
                }
                match event {
                    Event::Enter { marker } => write!(tree, "{}(", name(marker)),
                    Event::Resume { marker } => write!(tree, "^{}(", name(marker)),
                    Event::Point { marker, value: None } => write!(tree, ".{}", name(marker)),
                    Event::Point { marker, value: Some(value) } => write!(tree, ".{}={value}", name(marker)),
                    Event::Exit(Closed::Returned) => write!(tree, ")"),
                    Event::Exit(Closed::Unwound) => write!(tree, ")!"),
                    Event::Exit(Closed::ProcessExit) => write!(tree, ")$"),
                    Event::Exit(Closed::CutOff) => write!(tree, ")?"),
                }
                .unwrap();
            });
            assert_eq!(problems, []);
            tree
        };
        capture.threads.iter().map(tree).collect()
    }

    /// The rows of `sqtt report`.
    fn report(&self) -> Vec<serde_json::Value> {
        let json = succeed(sqtt().args(["report", "--json"]).arg(self.folder.path()));
        let report: serde_json::Value = serde_json::from_str(&json).unwrap();
        assert_eq!(report["unit"], "ns");
        report["functions"].as_array().unwrap().clone()
    }

    /// Calls by name, as `sqtt report` counts them.
    fn calls(&self) -> Vec<(String, u64)> {
        let row = |row: &serde_json::Value| (row["name"].as_str().unwrap().to_owned(), row["calls"].as_u64().unwrap());
        let mut calls: Vec<_> = self.report().iter().map(row).collect();
        calls.sort();
        calls
    }
}

fn counts<const N: usize>(expected: [(&str, u64); N]) -> Vec<(String, u64)> {
    expected.map(|(name, calls)| (name.to_owned(), calls)).into()
}

/// Runs a command that has to fail, with one line on standard error that holds `message`.
#[track_caller]
fn fails_with(command: &mut Command, message: &str) {
    let output = command.output().unwrap();
    let error = text(&output.stderr);
    assert!(!output.status.success() && error.lines().count() == 1 && error.contains(message), "{error}");
}
