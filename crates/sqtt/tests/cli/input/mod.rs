//! Captures as they arrive: compressed, linked, copied, archived, without their code, or as viewer folders.

mod archives;
mod choosing;
mod debug_info;
mod files;
mod guesses;
mod parts;
mod silence;
mod sources;
mod viewer;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use synthetic_capture::{Capture, Compile, Kernel};
use tempfile::TempDir;
use trace_decoder::encode::{Plan, Seeded};

use crate::fixture::TRACED;
use crate::support::sqtt;

const SOURCE: &str = "\
static float blend(float a, float b) {
    return a * b + 3.0f / a;
}

kernel void mix(global float* out, int count) {
    for (int i = 0; i < count; i++)
        out[i] = blend(out[i], out[i + 7]);
}
";

/// `run/host` as rocprofv3 lays it out, with 1, 2 and 4 waves on three engines.
struct Run {
    root: TempDir,
}

impl Run {
    fn new() -> Run {
        Run::of(&Compile::opencl(SOURCE).run("gfx942").unwrap())
    }

    fn of(kernel: &Kernel) -> Run {
        let run = Run { root: tempfile::tempdir().unwrap() };
        let capture = Capture::create(&run.path("run/host"), kernel).unwrap();
        for engine in 0..3 {
            let mut trace = kernel.trace();
            let script = Seeded::new(engine.into()).with_trips(200);
            trace.run(Plan { waves: 1 << engine, ..Plan::new(TRACED, kernel.entry("mix").unwrap(), script) });
            capture.add(1, engine, trace, |_| {}).unwrap();
        }
        run
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Runs a shell script in the root, where `$SE0` to `$SE2` are the traces.
    #[track_caller]
    fn shell(&self, script: &str) {
        let mut shell = Command::new("sh");
        shell.envs(
            (0..3).map(|engine| (format!("SE{engine}"), format!("run/host/1000_1_shader_engine_{engine}_1.att"))),
        );
        let output = shell.args(["-ec", script]).current_dir(self.root.path()).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn check(&self, name: &str) -> Value {
        sqtt(["check", "--json"]).arg(self.path(name)).run().json()
    }

    #[track_caller]
    fn output(&self, command: &[&str], name: &str) -> String {
        sqtt(command).arg(self.path(name)).ok().stdout
    }
}

/// The verdict in a word, the traced waves, and the kinds of problems and notes.
fn gist(verdict: &Value) -> (&str, u64, Vec<&str>) {
    let kinds = ["problems", "notes"].into_iter().flat_map(|list| crate::fixture::kinds(&verdict[list]));
    (verdict["verdict"].as_str().unwrap(), verdict["waves"].as_u64().unwrap(), kinds.collect())
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}
