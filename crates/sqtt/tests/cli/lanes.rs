//! One large trace, split into lanes by slot, held against the same on one thread.

use trace_decoder::encode::{Happening, Plan, Seeded};
use trace_decoder::{Cycles, Slot};

use crate::fixture::*;

/// Enough for two lanes.
const BYTES: u64 = 2200 << 10;

/// Waves that run `body` in a loop, on the traced unit and beside it. Those of the first lane start last.
fn looping(target: &str, body: &str, funcmap: &str) -> Fixture {
    let kernel = assemble(target, &format!("again:;{body};s_cbranch_scc1 again"), funcmap);
    Fixture::new(&kernel, |trace| {
        trace.size_limit = BYTES;
        trace.at(Cycles(90_000), Happening::Loss(700));
        let slots = [Slot::new(0, 0, 0, 1), Slot::new(0, 3, 1, 1), UNTRACED, TRACED];
        for (seed, slot) in (0..).zip(slots) {
            let plan = Plan::new(slot, kernel.entry("kernel").unwrap(), Seeded::new(seed).with_trips(300));
            trace.run(Plan { waves: u64::MAX, start: Cycles(100 + 3000 * seed), ..plan });
        }
    })
}

#[track_caller]
fn assert_same(fixture: &Fixture, command: &str) -> serde_json::Value {
    let [one, many] = ["1", "4"].map(|threads| fixture.sqtt(&[command, "--json", "--threads", threads]).run());
    assert_eq!(one.stdout, many.stdout);
    one.json()
}

#[test]
fn a_problem_keeps_its_first_occurrence_and_its_count() {
    // The second exit has no scope to close.
    let fixture = looping("gfx942", "word 6;v_nop;word 1;word 1", "F:1:work\n");
    let report = assert_same(&fixture, "report");
    assert_eq!(kinds(&report["problems"]), ["packet-loss", "unbalanced-markers"]);
    assert_same(&fixture, "stats");
}

#[test]
fn a_flaw_in_the_funcmap_counts_once() {
    let report = assert_same(&looping("gfx1201", "word 6;v_nop;word 1", "F:1:work\nF:1:other\n"), "report");
    assert!(kinds(&report["problems"]).contains(&"colliding-ids"));
}
