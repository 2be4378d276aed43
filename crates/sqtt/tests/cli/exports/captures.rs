//! The synthetic captures that the exports are tested on, and the tools that read the results.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use marker_format::cpu::{Builder, MarkerKind, Record};
use serde_json::Value;
use synthetic_capture::{Capture, Compile};
use tempfile::TempDir;
use trace_decoder::encode::{Happening, Plan, Seeded, Truth};
use trace_decoder::{Cycles, Slot};

use crate::fixture::{TRACED, UNTRACED, assemble, last_slot};
use crate::support::{Call, sqtt};

const EXPORT_CRATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../trace-export");

/// Ends a script, starts an element, and breaks quoting, folded stacks and terminals.
pub const HOSTILE: &str = "</script><img src=x onerror=alert(1)>\"'&;]]>\n\x1b[2J";

/// The page's tests name its lines.
const KERNEL: &str = r#"// </script><img src=x onerror=alert(1)>
static float fetch(global const float* in, int i) {
  return in[i * 64 + __builtin_amdgcn_workitem_id_x()];
}
__attribute__((noinline)) float square(float x) {
  return x * x;
}
kernel void total(global float* out, global const float* in, int n) {
  float sum = 0;
#pragma nounroll
  for (int i = 0; i < n; i++)
    sum += square(fetch(in, i));
  out[__builtin_amdgcn_workitem_id_x()] = sum;
}
"#;

/// A capture, with room beside it for what is made of it.
pub struct Sample {
    folder: TempDir,
    /// Of the waves on the traced compute unit.
    pub lifetimes: u64,
    pub truths: Vec<Truth>,
}

impl Sample {
    fn empty() -> Sample {
        let sample = Sample { folder: tempfile::tempdir().unwrap(), lifetimes: 0, truths: Vec::new() };
        fs::create_dir(sample.capture()).unwrap();
        sample
    }

    /// Two engines for each dispatch, with two traced slots and another, each running two waves of [`KERNEL`].
    pub fn kernel(target: &str, dispatches: u64, trips: u64) -> Sample {
        let mut sample = Sample::empty();
        let kernel = Compile::opencl(KERNEL).in_folder(sample.folder.path()).run(target).unwrap();
        let capture = Capture::create(&sample.capture(), &kernel).unwrap();
        for (dispatch, engine) in (1..=dispatches).flat_map(|dispatch| [(dispatch, 0), (dispatch, 1)]) {
            let mut trace = kernel.trace();
            for (seed, slot) in (dispatch * 8 + u64::from(engine) * 4..).zip([TRACED, Slot::new(0, 0, 0, 1), UNTRACED])
            {
                let script = Seeded::new(seed).with_trips(trips);
                trace.run(Plan { waves: 2, ..Plan::new(slot, kernel.entry("total").unwrap(), script) });
            }
            capture.add(dispatch, engine, trace, |truth| sample.add(target, truth)).unwrap();
        }
        sample
    }

    /// In each of two dispatches, one wave enters `outer`, passes `size` with the value 1234, enters `inner`, and ends
    /// with `outer` still open. `happenings` gives a dispatch's clock readings and losses.
    pub fn markers(happenings: impl Fn(u64) -> Vec<(u64, Happening)>) -> Sample {
        let body = "word 6; word 12; word 1234; word 10; loop: s_waitcnt 0; s_cbranch_scc1 loop; word 1";
        Sample::assembled(body, "U:1:outer\nF:2:inner@k.hip:7\nP:3:size\nR:3:extra_payload_count=1\n", happenings)
    }

    /// A wave on the traced compute unit that enters `step` a thousand times, traced without instructions.
    pub fn markers_only() -> Sample {
        let body = "loop: word 6; word 1; s_cbranch_scc1 loop";
        let (sample, kernel) = (Sample::empty(), assemble("gfx942", body, "U:1:step\n"));
        let mut trace = kernel.trace();
        trace.instructions = false;
        trace.run(Plan::new(TRACED, kernel.entry("kernel").unwrap(), Seeded::new(1).with_trips(1000)));
        Capture::create(&sample.capture(), &kernel).unwrap().add(1, 0, trace, drop).unwrap();
        sample
    }

    /// One wave on each of two engines, whose clocks are 6,000 cycles apart.
    pub fn skewed() -> Sample {
        let (sample, kernel) = (Sample::empty(), assemble("gfx942", "loop: s_waitcnt 0; s_cbranch_scc1 loop", ""));
        let capture = Capture::create(&sample.capture(), &kernel).unwrap();
        for (engine, start) in [(0, 1000), (1, 7000)] {
            let (mut trace, script) = (kernel.trace(), Seeded::new(engine.into()).with_trips(10));
            trace.run(Plan { start: Cycles(start), ..Plan::new(TRACED, kernel.entry("kernel").unwrap(), script) });
            capture.add(1, engine, trace, drop).unwrap();
        }
        sample
    }

    /// A kernel whose two inlined calls load first and store last, so that their instructions alternate.
    pub fn interleaved() -> Sample {
        let source = "static void twice(global int* restrict p) { *p = *p * 3 + 1; }
                      kernel void both(global int* restrict a, global int* restrict b) { twice(a); twice(b); }";
        Sample::one_wave_each(source, &["both"])
    }

    /// Dispatch 1 runs the kernel `first`, and dispatch 2 `second`.
    pub fn two_kernels() -> Sample {
        let source = "kernel void first(global int* p) { *p = 1; } kernel void second(global int* p) { *p = 2; }";
        Sample::one_wave_each(source, &["first", "second"])
    }

    /// A dispatch for each of `kernels`.
    fn one_wave_each(source: &str, kernels: &[&str]) -> Sample {
        let (sample, kernel) = (Sample::empty(), Compile::opencl(source).run("gfx942").unwrap());
        let capture = Capture::create(&sample.capture(), &kernel).unwrap();
        for (dispatch, name) in (1..).zip(kernels) {
            let mut trace = kernel.trace();
            trace.run(Plan::new(TRACED, kernel.entry(name).unwrap(), Seeded::new(1)));
            capture.add(dispatch, 0, trace, drop).unwrap();
        }
        sample
    }

    pub fn assembled(body: &str, funcmap: &str, happenings: impl Fn(u64) -> Vec<(u64, Happening)>) -> Sample {
        let (mut sample, kernel) = (Sample::empty(), assemble("gfx942", body, funcmap));
        let capture = Capture::create(&sample.capture(), &kernel).unwrap();
        for dispatch in [1, 2] {
            let mut trace = kernel.trace();
            trace.run(Plan::new(TRACED, kernel.entry("kernel").unwrap(), Seeded::new(1).with_trips(40)));
            happenings(dispatch).into_iter().for_each(|(time, happening)| trace.at(Cycles(time), happening));
            capture.add(dispatch, 0, trace, |truth| sample.add("gfx942", truth)).unwrap();
        }
        sample
    }

    /// A thread in which `main` calls a function named [`HOSTILE`] `calls` times, for 30 ns in every 100.
    pub fn cpu(calls: u64) -> Sample {
        let sample = Sample::empty();
        let source = sample.path("main.c");
        fs::write(&source, "int main() {\n  </script><img src=x onerror=alert(1)>\n}\n").unwrap();
        let mut builder = Builder::default();
        let main = builder.marker(MarkerKind::Function, "main", &format!("{}:1", source.display()));
        let hostile = builder.marker(MarkerKind::Scope, HOSTILE, &format!("{HOSTILE}:2"));
        let inner =
            (0..calls).flat_map(|call| [(call * 100 + 50, Record::Enter(hostile)), (call * 100 + 80, Record::Exit)]);
        builder.thread(
            7,
            8,
            "<b>",
            [(0, Record::Enter(main))].into_iter().chain(inner).chain([(calls * 100, Record::Exit)]),
        );
        fs::write(sample.capture().join("cpu.sqtt"), builder.finish()).unwrap();
        sample
    }

    fn add(&mut self, target: &str, truth: Truth) {
        match truth {
            Truth::Start { slot, time } if slot != UNTRACED => self.lifetimes = self.lifetimes.wrapping_sub(time.0),
            Truth::End { slot, time } if slot != UNTRACED => {
                self.lifetimes = self.lifetimes.wrapping_add(time.0 + last_slot(target, TRACED));
            }
            _ => {}
        }
        self.truths.push(truth);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn capture(&self) -> PathBuf {
        self.path("capture")
    }

    pub fn sqtt(&self, arguments: &[&str]) -> Call {
        sqtt(arguments).arg(self.capture())
    }

    /// Runs a command that writes `name`.
    #[track_caller]
    pub fn export(&self, arguments: &[&str], name: &str) -> PathBuf {
        self.sqtt(arguments).arg("-o").arg(self.path(name)).ok();
        self.path(name)
    }

    pub fn json(&self, command: &str) -> Value {
        self.sqtt(&[command, "--json"]).ok().json()
    }
}

#[track_caller]
pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("no list: {value}"))
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("no number: {value}"))
}

/// The standard output of a tool, which must be there and succeed.
#[track_caller]
pub fn tool(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    assert!(output.status.success(), "{command:?} failed:\n{stdout}\n{stderr}");
    stdout
}

/// Runs one of the readers beside these tests, which print JSON.
#[track_caller]
pub fn python(script: &str, arguments: &[&dyn AsRef<OsStr>]) -> Value {
    let script = format!("{}/tests/cli/exports/{script}", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str(&tool(Command::new("python3").arg(script).args(arguments))).unwrap()
}

/// Opens `file`, or an address, in Chromium and Firefox, and runs one of the scenarios in the export crate's web/tests on it.
#[track_caller]
pub fn browse(scenario: &str, file: &Path, expected: &Value) {
    let script = format!("{EXPORT_CRATE}/web/tests/run.js");
    tool(Command::new("node").args([&script, scenario]).arg(file).arg(expected.to_string()));
}
