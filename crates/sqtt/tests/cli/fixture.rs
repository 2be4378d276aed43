//! Small synthetic captures with a known truth.

use std::path::{Path, PathBuf};

use serde_json::Value;
use synthetic_capture::{Capture, Compile, Kernel};
use tempfile::TempDir;
use trace_decoder::encode::{Plan, Script, Synthetic, Truth};
use trace_decoder::{ShaderData, Slot};

use crate::support::{Call, sqtt};

pub const TARGETS: [&str; 3] = ["gfx942", "gfx1100", "gfx1201"];
pub const TRACED: Slot = Slot::new(0, 0, 0, 0);
pub const UNTRACED: Slot = Slot::new(0, 3, 1, 2);

/// Assembly in which `word N` writes shader data, with `funcmap` as its funcmap.
pub fn assemble(target: &str, body: &str, funcmap: &str) -> Kernel {
    let word = ".macro word value\n s_mov_b32 m0, \\value\n s_nop 0\n s_ttracedata\n.endm";
    let bytes: String = funcmap.bytes().map(|byte| format!("\\{byte:03o}")).collect();
    let section = format!(".pushsection .sqtt_funcmap,\"a\",@progbits\n.asciz \"{bytes}\"\n.popsection");
    let body = body.replace(';', "\n");
    Compile::assembly(&format!("{word}\n{section}\n{body}\ns_endpgm")).args(&["-g0"]).run(target).unwrap()
}

/// One trace in a rocprofv3 folder.
pub struct Fixture {
    folder: TempDir,
    pub trace: PathBuf,
    pub truths: Vec<Truth>,
}

impl Fixture {
    pub fn new<'a>(kernel: &Kernel, plan: impl FnOnce(&mut Synthetic<'a>)) -> Fixture {
        let (folder, mut synthetic, mut truths) = (tempfile::tempdir().unwrap(), kernel.trace(), Vec::new());
        plan(&mut synthetic);
        let trace = Capture::create(folder.path(), kernel).unwrap().add(1, 0, synthetic, |truth| truths.push(truth));
        Fixture { folder, trace: trace.unwrap(), truths }
    }

    /// `waves` waves of the kernel `symbol`, one after the other.
    pub fn of(kernel: &Kernel, symbol: &str, slot: Slot, waves: u64, script: impl Script) -> Fixture {
        Fixture::new(kernel, |trace| {
            trace.run(Plan { waves, ..Plan::new(slot, kernel.entry(symbol).unwrap(), script) })
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn code_object(&self) -> PathBuf {
        let mut paths = std::fs::read_dir(self.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.find(|path| path.extension().is_some_and(|extension| extension == "out")).unwrap()
    }

    pub fn sqtt(&self, arguments: &[&str]) -> Call {
        sqtt(arguments).arg(self.path())
    }

    pub fn report(&self) -> Value {
        self.sqtt(&["report", "--json"]).ok().json()
    }

    pub fn words(&self) -> Vec<ShaderData> {
        self.truths.iter().filter_map(|truth| if let Truth::Word(word) = truth { Some(*word) } else { None }).collect()
    }

    /// The lifetimes of all waves together, where each is `extra` cycles longer than its occupancy records say.
    pub fn lifetimes(&self, extra: u64) -> u64 {
        self.truths.iter().fold(0, |sum: u64, truth| match truth {
            Truth::Start { time, .. } => sum.wrapping_sub(time.0),
            Truth::End { time, .. } => sum.wrapping_add(time.0 + extra),
            _ => sum,
        })
    }
}

/// A traced gfx9 wave lasts to the end of its last issue slot.
pub fn last_slot(target: &str, slot: Slot) -> u64 {
    if target.starts_with("gfx9") && slot == TRACED { 4 } else { 0 }
}

pub fn rows(report: &Value) -> &[Value] {
    report["functions"].as_array().unwrap()
}

#[track_caller]
pub fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    let found: Vec<_> = rows(report).iter().filter(|row| row["name"] == name).collect();
    assert_eq!(found.len(), 1, "{name} in {report:#}");
    found[0]
}

/// Calls, total and self.
#[track_caller]
pub fn figures(report: &Value, name: &str) -> [u64; 3] {
    ["calls", "total", "self"].map(|field| row(report, name)[field].as_u64().unwrap())
}

pub fn names(report: &Value) -> Vec<&str> {
    let mut names: Vec<_> = rows(report).iter().map(|row| row["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

pub fn self_sum(report: &Value) -> u64 {
    rows(report).iter().map(|row| row["self"].as_u64().unwrap()).sum()
}

/// The kinds in a verdict's `problems` or `notes`.
pub fn kinds(problems: &Value) -> Vec<&str> {
    problems.as_array().unwrap().iter().map(|problem| problem["kind"].as_str().unwrap()).collect()
}
