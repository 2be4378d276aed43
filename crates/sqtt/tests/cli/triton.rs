//! A pipelined Triton matmul with scopes, from its source to the report of its trace.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use synthetic_capture::Kernel;
use trace_decoder::Pc;
use trace_decoder::encode::{Truth, Visit};

use crate::fixture::*;

const TRIPS: u64 = 5;

fn compile(gpu: &str) -> Kernel {
    let (python, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../python"), tempfile::tempdir().unwrap());
    // This part of the package is plain Python, and does without the native module.
    std::fs::create_dir(folder.path().join("sqtt")).unwrap();
    std::os::unix::fs::symlink(python.join("sqtt/triton"), folder.path().join("sqtt/triton")).unwrap();
    let mut command = Command::new("python3");
    command.env("PYTHONPATH", folder.path()).env("SQTT_TRITON", "1").env("TRITON_CACHE_DIR", folder.path());
    let object = folder.path().join("matmul.hsaco");
    let output = command.arg(python.join("tests/kernels.py")).arg(gpu).arg(&object).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Kernel::parse(std::fs::read(object).unwrap()).unwrap()
}

/// Each scope's calls and cycles, from the words that the wave really wrote.
fn expected(fixture: &Fixture) -> BTreeMap<u32, [u64; 2]> {
    let (mut scopes, mut open) = (BTreeMap::<u32, [u64; 2]>::new(), Vec::new());
    for word in fixture.words() {
        if word.value & 1 != 0 {
            let (id, begin) = open.pop().unwrap();
            let [calls, cycles] = scopes.entry(id).or_default();
            (*calls, *cycles) = (*calls + 1, *cycles + word.time.0 - begin);
        }
        if word.value & 2 != 0 {
            open.push((word.value >> 2, word.time.0));
        }
    }
    assert_eq!(open, []);
    scopes
}

#[test]
fn a_trace_reports_the_scopes_exactly() {
    // A wave has a quarter of the 64 x 64 x 64 tile, and the instructions are 32x32x8, 32x32x16 and 16x16x16.
    for (gpu, instructions_in_a_dot) in [("gfx942", 8), ("gfx950", 4), ("gfx1201", 16)] {
        let (kernel, mut trips) = (compile(gpu), 0);
        // Branches forward skip the loop, the last dot or a marker. The one backward repeats the loop.
        let script = move |visit: &Visit<'_>, target: Pc| {
            trips += u64::from(target <= visit.pc);
            target <= visit.pc && trips < TRIPS
        };
        let fixture = Fixture::of(&kernel, "matmul", TRACED, 1, script);
        let report = fixture.sqtt(&["report", "--json", "--frames", "none"]).ok().json();
        assert_eq!(report["verdict"], "ok", "{gpu}: {report:#}");

        // IDs follow the order in which the scopes first open.
        let scopes = ["main loop", "load", "dot", "store"].map(|name| figures(&report, name));
        assert_eq!(
            expected(&fixture).into_values().collect::<Vec<_>>(),
            scopes.map(|[calls, total, _]| [calls, total])
        );
        assert!(row(&report, "dot")["source"].as_str().unwrap().ends_with("kernels.py:27"), "{report:#}");

        let (mut innermost, mut matrix) = (Vec::new(), 0);
        for truth in &fixture.truths {
            match truth {
                Truth::Word(word) => {
                    innermost.pop_if(|_| word.value & 1 != 0);
                    innermost.extend((word.value & 2 != 0).then_some(word.value >> 2));
                }
                Truth::Row { pc, .. } => {
                    let text = &kernel.object.instruction(pc.address).unwrap().text;
                    if text.starts_with("v_mfma") || text.starts_with("v_wmma") {
                        assert_eq!(innermost.last(), Some(&3), "{gpu}: {text} is outside `dot`");
                        matrix += 1;
                    }
                }
                _ => {}
            }
        }
        // Trips that the compiler peels off the loop come on top.
        assert!(matrix > TRIPS * instructions_in_a_dot);
        assert_eq!([scopes[0][0], scopes[2][0], scopes[3][0]], [1, matrix / instructions_in_a_dot, 1], "{gpu}");
    }
}
