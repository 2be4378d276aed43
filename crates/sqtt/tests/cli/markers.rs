//! Reports from GPU markers.

use std::collections::BTreeMap;

use marker_format::{ClockLayout, Funcmap, Lookup, MarkerId, Word};
use serde_json::json;
use synthetic_capture::{Compile, Kernel};
use trace_decoder::Pc;
use trace_decoder::encode::{Plan, Script, Seeded, Timing, Visit};

use crate::fixture::*;
use crate::support::sqtt;

const PROGRAM: &str = r#"
#include <sqtt.h>
#define WORK __asm__ volatile("s_nop 1"); __asm__ volatile("s_nop 2"); __asm__ volatile("s_nop 3");
__attribute__((always_inline)) static void tiny(void) { __asm__ volatile("s_nop 4"); }
__attribute__((noinline)) void leaf(void) { WORK WORK WORK WORK tiny(); }
__attribute__((always_inline)) static void middle(void) { WORK WORK leaf(); WORK leaf(); WORK }
kernel void solve(int steps) {
    sqtt_marker_enter("steps");
    #pragma nounroll
    do { middle(); tiny(); } while (--steps);
    sqtt_marker_exit("steps");
}"#;

fn instrumented(target: &str) -> Kernel {
    let options = [("SQTT_INSTRUMENT_FUNCTIONS", "10"), ("SQTT_SCOPE_CU", "-1")];
    Compile::opencl(PROGRAM).with_plugin(&options).run(target).unwrap()
}

/// Total and self cycles by name, straight from the words that the script wrote.
fn scripted(kernel: &Kernel, fixture: &Fixture) -> BTreeMap<String, [u64; 2]> {
    let funcmap = Funcmap::parse(&kernel.object.section(marker_format::SECTION).unwrap().unwrap());
    let (mut cycles, mut open, mut before) = (BTreeMap::<String, [u64; 2]>::new(), Vec::<String>::new(), 0);
    for data in fixture.words() {
        for (depth, name) in open.iter().rev().enumerate() {
            let [total, own] = cycles.entry(name.clone()).or_default();
            *total += data.time.0 - before;
            *own += if depth == 0 { data.time.0 - before } else { 0 };
        }
        let word = Word::from_bits(data.value);
        open.truncate(open.len() - usize::from(word.exit));
        if let (true, Lookup::Found(marker)) = (word.enter, funcmap.lookup(word.id)) {
            open.push(marker.name.clone());
        }
        before = data.time.0;
    }
    cycles
}

#[test]
fn a_plugin_kernel_gives_the_scripted_calls_and_cycles() {
    // Enough trips that a wave comes in several segments.
    const TRIPS: u64 = 150;
    for target in TARGETS {
        let kernel = instrumented(target);
        for slot in [TRACED, UNTRACED] {
            let fixture = Fixture::of(&kernel, "solve", slot, 3, Seeded::new(5).with_trips(TRIPS));
            let (report, cycles) = (fixture.report(), scripted(&kernel, &fixture));
            assert_eq!(names(&report), ["leaf", "middle", "solve", "steps"], "{target}: `tiny` is pruned");
            assert_eq!((&report["unit"], &report["verdict"]), (&json!("cycles"), &json!("ok")));
            let all = fixture.sqtt(&["report", "--json", "--frames", "all"]).ok().json();
            for (name, calls) in [("steps", 3), ("middle", 3 * TRIPS), ("leaf", 6 * TRIPS)] {
                assert_eq!(figures(&report, name), [calls, cycles[name][0], cycles[name][1]], "{target} {slot} {name}");
                assert_eq!(figures(&all, name)[..2], [calls, cycles[name][0]], "{target} {slot} {name}");
                assert_eq!(row(&all, name)["origins"], json!(["marker"]));
            }
            let lifetimes = fixture.lifetimes(last_slot(target, slot));
            assert_eq!(figures(&report, "solve"), [3, lifetimes, lifetimes - cycles["steps"][0]]);
            assert_eq!(self_sum(&all), lifetimes);
            assert!(row(&report, "leaf")["source"].as_str().unwrap().ends_with("kernel.cl:5"));
            if slot == TRACED {
                assert_eq!((figures(&all, "tiny")[0], &row(&all, "tiny")["origins"]), (9 * TRIPS, &json!(["inline"])));
            }
        }
    }
}

#[test]
fn a_loop_made_of_tail_calls_is_one_call_and_a_lower_bound() {
    let source = r#"
        static void walk(int steps) { __asm__ volatile("s_nop 1"); if (steps) walk(steps - 1); }
        static void once(void) { __asm__ volatile("s_nop 2"); }
        kernel void solve(int steps) { walk(steps); once(); }"#;
    let kernel = Compile::opencl(source)
        .with_plugin(&[("SQTT_INCLUDE_FUNCTIONS", "*"), ("SQTT_SCOPE_CU", "-1")])
        .run("gfx942")
        .unwrap();
    let report = Fixture::of(&kernel, "solve", TRACED, 3, Seeded::new(5).with_trips(10)).report();
    let calls = |name| (row(&report, name)["calls"].clone(), row(&report, name)["calls_partial"].clone());
    assert_eq!([calls("walk"), calls("once")], [(json!(3), json!(true)), (json!(3), json!(false))]);
}

#[test]
fn funcmap_lists_names_and_sources() {
    let funcmap =
        "F:1:_Z4stepi@a.hip:3\nU:2:_Z4stepi\nP:3:count@a.h:1 -> a.hip:9\nR:3:extra_payload_count=1\nK:kernel@a.hip:8\n";
    let fixture = Fixture::new(&assemble("gfx942", "", funcmap), |_| {});
    let expected = "gfx942: 3 markers\n\
                    id  kind      payload  name       source\n \
                    1  function           step(int)  a.hip:3\n \
                    2  scope              _Z4stepi\n \
                    3  point           1  count      a.h:1 -> a.hip:9\n    \
                    kernel             kernel     a.hip:8\n";
    assert_eq!(sqtt(["funcmap"]).arg(fixture.code_object()).ok().stdout, expected);
    let listing = sqtt(["funcmap", "--json"]).arg(fixture.code_object()).ok().json();
    assert_eq!(listing["code_objects"][0]["markers"][0]["symbol"], "_Z4stepi");
}

#[test]
fn dwarf_supplies_a_source_that_the_funcmap_lacks() {
    let source = r#"__asm__(".pushsection .sqtt_funcmap,\"a\"\n.asciz \"F:1:helper\"\n.popsection");
        void helper(global int* out) { *out = 1; }"#;
    let fixture = Fixture::new(&Compile::opencl(source).run("gfx1100").unwrap(), |_| {});
    assert!(sqtt(["funcmap"]).arg(fixture.code_object()).ok().stdout.contains("kernel.cl:2"));
}

#[test]
fn payload_words_are_never_markers() {
    let body = "word 6; word 8; word 1; word 8; word 7; word 12; word 6; word 1; word 16; word 1";
    let funcmap = "U:1:outer\nP:2:value\nR:2:extra_payload_count=1\nP:3:pair\nR:3:extra_payload_count=2\n";
    for slot in [TRACED, UNTRACED] {
        let fixture = Fixture::of(&assemble("gfx1100", body, funcmap), "kernel", slot, 1, Seeded::new(1));
        let (report, words) = (fixture.report(), fixture.words());
        let length = words[9].time.0 - words[0].time.0;
        assert_eq!(figures(&report, "outer"), [1, length, length]);
        assert_eq!((&report["markers"], &report["verdict"]), (&json!(6), &json!("ok")));
        let points: Vec<_> =
            report["points"].as_array().unwrap().iter().map(|row| (&row["name"], &row["count"])).collect();
        assert_eq!(json!(points), json!([["value", 2], ["marker 4", 1], ["pair", 1]]));
        assert_eq!(report["points"][0]["values"], json!({"min": 1, "mean": 4.0, "max": 7}));
    }
}

#[test]
fn recursion_counts_once_in_the_total_and_a_fused_marker_does_both() {
    let kernel = assemble("gfx942", "word 6; word 6; word 1; word 11; word 1", "F:1:again\nU:2:next\n");
    let fixture = Fixture::of(&kernel, "kernel", UNTRACED, 1, Seeded::new(2));
    let (report, times) = (fixture.report(), fixture.words().iter().map(|word| word.time.0).collect::<Vec<_>>());
    assert_eq!(figures(&report, "again"), [2, times[3] - times[0], times[3] - times[0]]);
    assert_eq!(figures(&report, "next"), [1, times[4] - times[3], times[4] - times[3]]);
}

#[test]
fn a_scope_that_never_closes_is_cut_off_and_a_lone_exit_is_a_problem() {
    for slot in [TRACED, UNTRACED] {
        let report =
            Fixture::of(&assemble("gfx942", "word 6", "U:1:open\n"), "kernel", slot, 2, Seeded::new(1)).report();
        assert_eq!((&row(&report, "open")["cut_off"], &row(&report, "kernel")["cut_off"]), (&json!(2), &json!(0)));
        assert_eq!(kinds(&report["notes"]), ["open-scope"]);

        let report = Fixture::of(&assemble("gfx942", "word 1", ""), "kernel", slot, 2, Seeded::new(1)).report();
        assert_eq!((kinds(&report["problems"]), figures(&report, "kernel")[0]), (vec!["unbalanced-markers"], 2));
    }
}

#[test]
fn waves_without_markers_or_instructions_stay_out_of_the_shares() {
    let kernel = assemble("gfx942", "s_nop 0", "");
    let entry = kernel.entry("kernel").unwrap();
    let elsewhere = || Plan { waves: 7, ..Plan::new(UNTRACED, entry, Seeded::new(1)) };
    let both = Fixture::new(&kernel, |trace| {
        [elsewhere(), Plan::new(TRACED, entry, Seeded::new(1))].into_iter().for_each(|plan| trace.run(plan))
    });
    let report = both.report();
    assert_eq!((figures(&report, "kernel")[0], &report["other_waves"][0]["waves"]), (1, &json!(7)));

    let alone = Fixture::new(&kernel, |trace| trace.run(elsewhere()));
    assert_eq!(figures(&alone.report(), "kernel"), [7, alone.lifetimes(0), alone.lifetimes(0)]);
}

#[test]
fn colliding_ids_are_reported_and_never_given_one_name() {
    let kernel = assemble("gfx942", "word 6; word 1; word 10; word 1", "F:1:first\nU:2:same\n\0F:1:second\nU:2:same\n");
    let fixture = Fixture::of(&kernel, "kernel", UNTRACED, 1, Seeded::new(1));
    let report = fixture.report();
    assert_eq!(names(&report), ["kernel", "marker 1 (first or second)", "same"]);
    assert_eq!((kinds(&report["problems"]), &report["verdict"]), (vec!["colliding-ids"], &json!("partial")));
    assert!(sqtt(["funcmap"]).arg(fixture.code_object()).ok().stderr.contains("first or second"));
}

#[test]
fn a_funcmap_that_contradicts_the_trace_is_not_believed() {
    let funcmap = "P:1:point\nR:1:extra_payload_count=9\nU:2:scope\n";
    let kernel = assemble("gfx942", "word 6; word 8; word 1; word 6; word 8; word 1", funcmap);
    let report = Fixture::of(&kernel, "kernel", UNTRACED, 1, Seeded::new(1)).report();
    assert_eq!((names(&report), figures(&report, "marker 1")[0]), (vec!["kernel", "marker 1"], 2));
    assert_eq!((&report["points"][0]["name"], &report["points"][0]["count"]), (&json!("marker 2"), &json!(2)));
    assert_eq!(kinds(&report["problems"]), ["wrong-code"]);
}

#[test]
fn each_wave_uses_the_funcmap_of_its_own_code_object() {
    let [one, other] = ["U:1:one\n", "U:1:other\n"].map(|funcmap| assemble("gfx942", "word 6; word 1", funcmap));
    let [one, other] =
        [(one, 2), (other, 3)].map(|(kernel, waves)| Fixture::of(&kernel, "kernel", TRACED, waves, Seeded::new(1)));
    let report = one.sqtt(&["report", "--json", "--threads", "1"]).arg(other.path()).ok().json();
    assert_eq!((figures(&report, "one")[0], figures(&report, "other")[0]), (2, 3));
}

/// Idles for `.0` cycles before each `s_sleep`, and writes packed words that were `.1` cycles on their way.
struct Delayed(u32, Vec<(Word, u64)>);

impl Script for Delayed {
    fn is_taken(&mut self, _: &Visit<'_>, _: Pc) -> bool {
        false
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        Timing { idle: if visit.text.starts_with("s_sleep") { self.0 } else { 0 }, ..Timing::default() }
    }

    fn word(&mut self, visit: &Visit<'_>) -> u32 {
        // The marker clock has a phase of its own, and wraps within the run.
        let (word, delay) = self.1.remove(0);
        ClockLayout::new(12, 0).unwrap().pack(word, (visit.time.0 + 3500 - delay) as u32)
    }
}

#[test]
fn packed_clocks_take_the_delay_out_of_marker_times() {
    let marker = "s_sleep 1; s_mov_b32 m0, s7; s_ttracedata;";
    let kernel = assemble("gfx1201", &marker.repeat(4), "M:shader_clock_bits=12;shader_clock_shift=0\nU:1:a\nU:2:b\n");
    for slot in [TRACED, UNTRACED] {
        let words =
            vec![(Word::enter(MarkerId(1)), 90), (Word::EXIT, 30), (Word::enter(MarkerId(2)), 10), (Word::EXIT, 55)];
        let fixture = Fixture::of(&kernel, "kernel", slot, 1, Delayed(400, words));
        let (report, times) = (fixture.report(), fixture.words().iter().map(|word| word.time.0).collect::<Vec<_>>());
        assert_eq!(figures(&report, "a")[1], times[1] - times[0] + 60, "{slot}");
        assert_eq!(figures(&report, "b")[1], times[3] - times[2] - 45, "{slot}");
    }
}

#[test]
fn scopes_too_short_to_measure_are_flagged() {
    let kernel = assemble("gfx942", "word 6; word 1; word 10; s_sleep 1; word 1", "U:1:blink\nU:2:nap\n");
    let fixture = Fixture::of(&kernel, "kernel", TRACED, 1, Delayed(400, Vec::new()));
    let report = fixture.report();
    assert_eq!(["blink", "nap"].map(|name| row(&report, name)["too_short"] == true), [true, false]);
    let text = fixture.sqtt(&["report"]).ok().stdout;
    assert!(text.contains("blink *") && !text.contains("nap *") && text.contains("Too short to measure"), "{text}");
}

#[test]
fn control_characters_in_names_reach_no_terminal() {
    let name = "a\x1b[2J\x7f\u{9b}\"b";
    let fixture =
        Fixture::of(&assemble("gfx942", "word 6", &format!("U:1:{name}\n")), "kernel", TRACED, 1, Seeded::new(1));
    let funcmap = sqtt(["funcmap"]).arg(fixture.code_object());
    for call in [fixture.sqtt(&["report"]), fixture.sqtt(&["report", "--json"]), fixture.sqtt(&["check"]), funcmap] {
        let text = call.ok().stdout;
        assert!(text.contains("[2J") && !text.contains(['\x1b', '\x7f', '\u{9b}']), "{text:?}");
    }
    assert_eq!(figures(&fixture.report(), name)[0], 1);
}
