//! `sqtt check`, and the warning that other commands share with it.

use std::fs;

use serde_json::{Value, json};
use synthetic_capture::Kernel;
use trace_decoder::Cycles;
use trace_decoder::encode::{Happening, Plan, Seeded, Truth};

use crate::fixture::*;

const LOOP: &str = "word 6; again: word 10; v_mov_b32 v0, 1; s_add_u32 s0, s0, 1; v_mov_b32 v1, 2; word 1; s_cbranch_scc1 again; word 1";

fn looping(target: &str) -> Kernel {
    assemble(target, LOOP, "U:1:all\nU:2:trip\n")
}

fn healthy(target: &str) -> Fixture {
    Fixture::of(&looping(target), "kernel", TRACED, 4, Seeded::new(1).with_trips(50))
}

/// Checks that the verdict is `grade` with a problem of `kind`, in every command, and returns that problem.
#[track_caller]
fn expect(fixture: &Fixture, grade: &str, kind: &str) -> Value {
    let run = fixture.sqtt(&["check", "--json"]).run();
    let verdict = run.json();
    assert_eq!((run.status, &verdict["verdict"]), (1, &json!(grade)), "{verdict:#}");
    let problem = verdict["problems"].as_array().unwrap().iter().find(|problem| problem["kind"] == kind);
    let problem = problem.unwrap_or_else(|| panic!("no {kind} in {verdict:#}"));
    let text = fixture.sqtt(&["check"]).run().stdout;
    for field in ["file", "message", "advice"] {
        assert!(text.contains(problem[field].as_str().unwrap()), "{field} in {text}");
    }
    for command in ["report", "stats"] {
        let run = fixture.sqtt(&[command, "--json"]).ok();
        assert!(run.json()["verdict"] == grade && run.stderr.contains(&format!("the capture is {grade}")), "{run:#?}");
    }
    problem.clone()
}

#[test]
fn a_sound_capture_is_ok_and_counted() {
    for target in TARGETS {
        let fixture = healthy(target);
        let rows = fixture.truths.iter().filter(|truth| matches!(truth, Truth::Row { .. })).count();
        let expected = json!({"schema_version": 1, "verdict": "ok", "waves": 4, "instructions": rows, "stitched": rows,
            "markers": 4 * 102, "problems": [], "notes": [], "omitted": 0});
        assert_eq!(fixture.sqtt(&["check", "--json"]).ok().json(), expected);
        assert_eq!(fixture.sqtt(&["report"]).ok().stderr, "");
    }
}

#[test]
fn a_cut_file_keeps_what_came_before() {
    for target in TARGETS {
        let fixture = healthy(target);
        let bytes = fs::read(&fixture.trace).unwrap();
        fs::write(&fixture.trace, &bytes[..bytes.len() - 1]).unwrap();
        assert!(expect(&fixture, "partial", "truncated")["message"].as_str().unwrap().contains("was cut"));
        // A full buffer ends with a whole line.
        fs::write(&fixture.trace, &bytes[..bytes.len() - bytes.len() * 3 / 8 / 32 * 32]).unwrap();
        assert!(expect(&fixture, "partial", "truncated")["offset"].is_u64());
        assert!(fixture.sqtt(&["check"]).run().stdout.contains("--att-buffer-size"));
        let report = fixture.report();
        assert_eq!((figures(&report, "all")[0], &row(&report, "all")["cut_off"]), (3, &json!(1)), "{target}");
    }
}

#[test]
fn a_buffer_of_zeros_is_empty_but_zeros_after_waves_are_harmless() {
    for target in TARGETS {
        let pad = |fixture: &Fixture| {
            fs::File::options().write(true).open(&fixture.trace).unwrap().set_len(16 << 20).unwrap()
        };
        let (nothing, waves) = (Fixture::new(&looping(target), |_| {}), healthy(target));
        let before = waves.report();
        pad(&nothing);
        pad(&waves);
        assert!(expect(&nothing, "empty", "empty-buffer")["offset"].as_u64().unwrap() < 1000);
        let after = waves.report();
        assert_eq!((&after["verdict"], kinds(&after["notes"])), (&json!("ok"), vec!["padding"]));
        assert_eq!(after["functions"], before["functions"]);
    }
}

#[test]
fn no_wave_on_the_traced_unit_is_empty() {
    let fixture = Fixture::of(&assemble("gfx942", "s_nop 0", ""), "kernel", UNTRACED, 9, Seeded::new(1));
    let problem = expect(&fixture, "empty", "no-traced-waves");
    assert!(problem["message"].as_str().unwrap().contains("9 waves ran"));
    assert!(problem["advice"].as_str().unwrap().contains("--att-target-cu"));
}

#[test]
fn packet_loss_cuts_open_scopes_and_shows_as_lost_time() {
    for (target, slot) in TARGETS.into_iter().flat_map(|target| [(target, TRACED), (target, UNTRACED)]) {
        let kernel = looping(target);
        let fixture = Fixture::new(&kernel, |trace| {
            trace.run(Plan {
                waves: 2,
                ..Plan::new(slot, kernel.entry("kernel").unwrap(), Seeded::new(1).with_trips(200))
            });
            trace.at(Cycles(1000), Happening::Loss(400));
        });
        let (verdict, report) = (fixture.sqtt(&["check", "--json"]).run().json(), fixture.report());
        assert_eq!((&verdict["verdict"], kinds(&verdict["problems"])), (&json!("partial"), vec!["packet-loss"]));
        assert!(verdict["problems"][0]["offset"].is_u64());
        assert!((400..500).contains(&figures(&report, "[lost]")[1]), "{target} {slot}: {report:#}");
        assert_eq!((figures(&report, "all")[0], &row(&report, "all")["cut_off"]), (2, &json!(1)));
        assert!((300..400).contains(&figures(&report, "trip")[0]), "scopes after the loss are sound again");
        assert_eq!(self_sum(&report), fixture.lifetimes(last_slot(target, slot)));
    }
}

#[test]
fn garbage_is_damage() {
    let fixture = healthy("gfx942");
    let mut bytes = fs::read(&fixture.trace).unwrap();
    bytes.truncate(8);
    bytes.extend((0..100_000u32).map(|index| (index.wrapping_mul(2_654_435_761).rotate_left(index % 29) >> 7) as u8));
    fs::write(&fixture.trace, bytes).unwrap();
    assert_eq!(expect(&fixture, "damaged", "garbage")["offset"], 8);
    assert_eq!(rows(&fixture.report()).len(), 0);
}

#[test]
fn one_bad_file_does_not_cost_the_others() {
    let fixture = healthy("gfx1100");
    fs::write(fixture.path().join("1000_1_shader_engine_1_1.att"), "no trace, but long enough").unwrap();
    assert!(expect(&fixture, "damaged", "unreadable")["file"].as_str().unwrap().ends_with("engine_1_1.att"));
    assert_eq!(figures(&fixture.report(), "trip")[0], 200);
}

#[test]
fn missing_code_gives_no_names() {
    let fixture = healthy("gfx942");
    fs::remove_file(fixture.code_object()).unwrap();
    let problem = expect(&fixture, "partial", "missing-code");
    assert!(problem["message"].as_str().unwrap().contains("code_object_id_1.out") && problem["pc"].is_string());
    let report = fixture.report();
    assert_eq!((&report["stitched"], &names(&report)[1..]), (&json!(0), &["marker 1", "marker 2"][..]));
    assert!(names(&report)[0].starts_with("[unknown kernel at 0x"));
}

#[test]
fn a_code_object_that_cannot_be_read_is_named() {
    let fixture = healthy("gfx942");
    fs::write(fixture.code_object(), "not ELF").unwrap();
    assert!(
        expect(&fixture, "partial", "missing-code")["message"].as_str().unwrap().contains("id_1.out cannot be read")
    );
}

#[test]
fn code_from_another_build_or_gpu_is_wrong_code() {
    let other_build =
        assemble("gfx942", &LOOP.replace("s_add_u32 s0, s0, 1", "ds_read_b32 v0, v1"), "U:1:all\nU:2:trip\n");
    for (other, cause) in [(other_build, "another build"), (looping("gfx1100"), "is for gfx1100")] {
        let fixture = healthy("gfx942");
        fs::write(fixture.code_object(), other.object.bytes()).unwrap();
        let problem = expect(&fixture, "partial", "wrong-code");
        assert!(problem["message"].as_str().unwrap().contains(cause) && problem["pc"].is_string(), "{problem:#}");
        assert!(!fixture.sqtt(&["stats"]).ok().stdout.contains("ds_read_b32 v0, v1\",4"));
    }
}

#[test]
fn an_instruction_never_seen_before_ends_the_pcs_there() {
    let kernel = looping("gfx942");
    let fixture = healthy("gfx942");
    let instructions = kernel.object.disassemble(&kernel.object.functions()[0]);
    let address = instructions.iter().find(|found| found.text.starts_with("s_add_u32")).unwrap().address;
    let unknown = assemble("gfx942", &LOOP.replace("s_add_u32 s0, s0, 1", ".long 0xbfff0000"), "U:1:all\nU:2:trip\n");
    fs::write(fixture.code_object(), unknown.object.bytes()).unwrap();
    let problem = expect(&fixture, "partial", "unknown-instruction");
    assert_eq!(problem["pc"], format!("{address:#x} in code object 1"));
    assert_eq!(figures(&fixture.report(), "trip")[0], 200);
}
