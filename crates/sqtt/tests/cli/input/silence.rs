//! A capture without instructions says why, and names the right file.

use std::fs;

use serde_json::json;
use synthetic_capture::Capture;
use trace_decoder::Slot;
use trace_decoder::encode::{Plan, Seeded};

use super::gist;
use crate::fixture::*;
use crate::support::sqtt;

#[test]
fn the_engine_whose_waves_came_nearest_is_named() {
    for (slot, cause, advice) in [
        (Slot::new(0, 0, 2, 0), "none on its traced SIMD 0", "another SIMD"),
        (UNTRACED, "none on the traced CU 0", "more workgroups"),
    ] {
        let (kernel, folder) = (assemble("gfx1201", "s_nop 0", ""), tempfile::tempdir().unwrap());
        let (capture, mut trace) = (Capture::create(folder.path(), &kernel).unwrap(), kernel.trace());
        trace.run(Plan::new(slot, kernel.entry("kernel").unwrap(), Seeded::new(1)));
        capture.add(1, 0, kernel.trace(), |_| {}).unwrap();
        let busy = capture.add(1, 1, trace, |_| {}).unwrap();
        let verdict = sqtt(["check", "--json"]).arg(folder.path()).run().json();
        assert_eq!(gist(&verdict), ("empty", 0, vec!["no-traced-waves"]));
        let field = |name: &str| verdict["problems"][0][name].as_str().unwrap();
        assert_eq!(field("file"), busy.to_str().unwrap());
        assert!(field("message").contains(cause) && field("advice").contains(advice), "{verdict:#}");
    }
}

#[test]
fn garbage_is_not_also_called_truncated() {
    for target in TARGETS {
        let fixture = Fixture::of(&assemble(target, "s_nop 0", ""), "kernel", TRACED, 1, Seeded::new(1));
        let noise = std::iter::successors(Some(1u64), |last| Some(last.wrapping_mul(6_364_136_223_846_793_005) + 1));
        let mut bytes = fs::read(&fixture.trace).unwrap()[..8].to_vec();
        bytes.extend(noise.map(|number| (number >> 56) as u8).take(50_001));
        fs::write(&fixture.trace, bytes).unwrap();
        assert_eq!(gist(&fixture.sqtt(&["check", "--json"]).run().json()), ("damaged", 0, vec!["garbage"]), "{target}");
    }
}

/// A viewer folder with one wave in slot 0 of `cu`, whose kernel is a lone `s_endpgm` and left no row.
fn without_rows(major: u8, cu: u8) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, value) in [
        ("filenames.json", json!({"gfxip": major})),
        ("code.json", json!({"code": [["; empty", 0, 0, "", 1, 256], ["s_endpgm", 0, 1, "", 1, 256]]})),
        ("occupancy.json", json!({"0": [[100, cu, 0, 0, 1, 1], [200, cu, 0, 0, 0, 1]], "dispatches": {"1": "empty"}})),
    ] {
        fs::write(folder.path().join(name), value.to_string()).unwrap();
    }
    folder
}

#[test]
fn a_lone_s_endpgm_is_named_as_the_cause() {
    let run = sqtt(["check"]).arg(without_rows(12, 0).path()).run();
    assert!(run.stdout.contains("ends at its first instruction") && !run.stdout.contains("SIMD"), "{run:#?}");
}

#[test]
fn a_capture_of_counters_alone_is_not_empty() {
    let folder = without_rows(9, 3);
    let check = || sqtt(["check", "--json"]).arg(folder.path()).run().json();
    assert_eq!(check()["verdict"], "empty");
    fs::write(folder.path().join("se0_perfcounter.json"), r#"{"data": [[150, 1, 2, 3, 4, 3, 0]]}"#).unwrap();
    let verdict = check();
    assert_eq!(gist(&verdict), ("partial", 0, vec!["no-traced-waves", "viewer-folder"]));
    assert!(verdict["problems"][0]["message"].as_str().unwrap().contains("only counters"), "{verdict:#}");
}
