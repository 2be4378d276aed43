//! Each figure that several outputs share has one value.

use std::process::Command;

use super::captures::{Sample, tool};
use crate::fixture::TARGETS;
use crate::support::BINARY;

fn sweep(sample: &Sample) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/sweep.py");
    tool(Command::new("python3").args([script, BINARY]).arg(sample.capture()))
}

#[test]
fn all_outputs_agree_on_compiled_kernels() {
    for target in TARGETS {
        let printed = sweep(&Sample::kernel(target, 2, 5));
        assert!(printed.ends_with("37 values of 9 figures\n"), "every output is read: {printed}");
    }
}

#[test]
fn all_outputs_agree_on_skewed_engines_markers_and_several_kernels() {
    for sample in [Sample::skewed(), Sample::markers(|_| Vec::new()), Sample::markers_only(), Sample::two_kernels()] {
        assert!(sweep(&sample).starts_with("ok"));
    }
}
