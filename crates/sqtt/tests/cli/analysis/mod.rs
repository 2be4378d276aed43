//! `annotate`, `explain`, `diff` and address tables, on synthetic traces whose answers are known.

mod addresses;
mod annotate;
mod diff;
mod findings;
mod loops;
mod names;
mod peak;
mod scopes;
mod waits;

use std::path::Path;

use serde_json::Value;
use synthetic_capture::{Capture, Compile, Kernel};
use tempfile::TempDir;
use trace_decoder::encode::{Plan, Script, Timing, Truth, Visit};
use trace_decoder::{Cycles, Pc, Row, Slot};

use crate::support::sqtt;

const TARGETS: [&str; 5] = ["gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"];
/// The lines that `Compile::assembly` puts before the body.
const ASSEMBLY_HEAD: u64 = 5;

/// A script that knows instructions by the start of their text.
#[derive(Clone, Default)]
struct Rules {
    stalls: Vec<(&'static str, u32)>,
    /// Each branch goes through its pattern again and again; `T` is taken. Others are never taken.
    branches: Vec<(&'static str, String, usize)>,
}

impl Rules {
    fn stall(mut self, text: &'static str, cycles: u32) -> Rules {
        self.stalls.push((text, cycles));
        self
    }

    fn branch(mut self, text: &'static str, pattern: &str) -> Rules {
        self.branches.push((text, pattern.to_owned(), 0));
        self
    }

    /// For a branch that closes a loop.
    fn trips(self, text: &'static str, trips: usize) -> Rules {
        self.branch(text, &("T".repeat(trips - 1) + "-"))
    }
}

impl Script for Rules {
    fn is_taken(&mut self, visit: &Visit<'_>, _: Pc) -> bool {
        self.branches.iter_mut().find(|(text, ..)| visit.text.starts_with(text)).is_some_and(|(_, pattern, visits)| {
            *visits += 1;
            pattern.as_bytes()[(*visits - 1) % pattern.len()] == b'T'
        })
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        let stall = self.stalls.iter().find(|(text, _)| visit.text.starts_with(text)).map_or(0, |&(_, stall)| stall);
        Timing { stall, ..Timing::default() }
    }
}

fn assemble(target: &str, body: &str) -> Kernel {
    Compile::assembly(body).run(target).unwrap()
}

/// One wave of the function `kernel`, from cycle 100.
fn wave<'a>(kernel: &Kernel, simd: u8, slot: u8, script: impl Script + 'a) -> Plan<'a> {
    Plan::new(Slot::new(0, 0, simd, slot), kernel.entry("kernel").unwrap(), script)
}

fn starting_at(start: u64, plan: Plan<'_>) -> Plan<'_> {
    Plan { start: Cycles(start), ..plan }
}

/// A capture of one trace, and what really happened in it.
struct Scene {
    folder: TempDir,
    truths: Vec<Truth>,
}

impl Scene {
    fn new<'a>(kernel: &Kernel, plans: impl IntoIterator<Item = Plan<'a>>) -> Scene {
        let mut trace = kernel.trace();
        plans.into_iter().for_each(|plan| trace.run(plan));
        Scene::of_trace(kernel, trace)
    }

    fn of_trace(kernel: &Kernel, trace: trace_decoder::encode::Synthetic<'_>) -> Scene {
        let (folder, mut truths) = (tempfile::tempdir().unwrap(), Vec::new());
        Capture::create(folder.path(), kernel).unwrap().add(1, 0, trace, |truth| truths.push(truth)).unwrap();
        Scene { folder, truths }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn json(&self, command: &str) -> Value {
        sqtt([command, "--json"]).arg(self.path()).ok().json()
    }

    fn text(&self, command: &str) -> String {
        sqtt([command]).arg(self.path()).ok().stdout
    }

    /// What `explain` says of the first kernel.
    fn explained(&self) -> Value {
        self.json("explain")["kernels"][0].take()
    }

    fn rows(&self) -> impl Iterator<Item = (Slot, u64, Row)> {
        self.truths.iter().filter_map(|truth| match *truth {
            Truth::Row { slot, pc, row } => Some((slot, pc.address, row)),
            _ => None,
        })
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("not a count: {value}"))
}

/// The line of an assembly kernel's body that a `source` names, from 1.
fn body_line(item: &Value) -> u64 {
    item["source"].as_str().unwrap().rsplit(':').next().unwrap().parse::<u64>().unwrap() - ASSEMBLY_HEAD
}
