//! Code that merely lies beside a trace is checked, and is never taken as a fact.

use std::fs;

use synthetic_capture::{Compile, Kernel};
use trace_decoder::Slot;
use trace_decoder::encode::Seeded;

use super::gist;
use crate::fixture::*;

/// A kernel that opens and closes marker 1, after `setup`.
fn marked(funcmap: &str, setup: &str) -> Kernel {
    let source = format!(
        r#"__asm(".pushsection .sqtt_funcmap,\"a\",@progbits\n.asciz \"{funcmap}\\n\"\n.popsection");
        kernel void work(global int* out) {{
            __builtin_amdgcn_s_ttracedata(6);
            __asm volatile("" ::: "v20");
            {setup}
            __builtin_amdgcn_s_ttracedata(1);
        }}"#
    );
    Compile::opencl(&source).run("gfx942").unwrap()
}

/// A trace of `work`, whose own code object is replaced by `stray`.
fn beside(slot: Slot, stray: &Kernel) -> Fixture {
    let ran = marked("U:1:ran", "");
    assert_eq!(ran.entry("work").unwrap(), stray.entry("work").unwrap());
    let fixture = Fixture::of(&ran, "work", slot, 2, Seeded::new(1));
    fs::remove_file(fixture.code_object()).unwrap();
    fs::write(fixture.path().join("old.hsaco"), stray.object.bytes()).unwrap();
    fixture
}

const MORE_REGISTERS: &str = r#"__asm volatile("" ::: "v99");"#;

#[test]
fn an_object_that_contradicts_the_trace_gives_no_names() {
    for (stray, cause) in [
        (marked("U:1:old", MORE_REGISTERS), "launched with 24 VGPRs, and it asks for 104"),
        (marked("U:1:old", "volatile local int tile[999]; tile[*out] = 1;"), "bytes of LDS"),
        (marked("U:1:old", r#"__asm volatile(".rept 3000\ns_nop 0\n.endr");"#), "pages were loaded"),
        (marked("U:7:old", ""), "none of the markers"),
        (marked("P:1:old", ""), "another kind of marker"),
    ] {
        let report = beside(UNTRACED, &stray).report();
        assert_eq!(kinds(&report["problems"]), ["missing-code"], "{report:#}");
        assert!(report["problems"][0]["message"].as_str().unwrap().contains(cause), "{report:#}");
        assert!(names(&report).contains(&"marker 1"), "{report:#}");
    }
}

#[test]
fn an_object_that_fits_is_a_guess_until_instructions_or_the_user_confirm_it() {
    let stray = marked("U:1:old", "");
    let fixture = beside(UNTRACED, &stray);
    assert_eq!(gist(&fixture.report()), ("partial", 0, vec!["guessed-code"]));
    let named = fixture.sqtt(&["report", "--json"]).arg(fixture.path().join("old.hsaco")).ok().json();
    assert_eq!((gist(&named), names(&named)), (("ok", 0, vec![]), vec!["old", "work"]));
    assert_eq!(gist(&beside(TRACED, &stray).report()), ("ok", 2, vec![]));
}

#[test]
fn the_launch_tells_two_candidates_apart() {
    let fixture = beside(UNTRACED, &marked("U:1:old", MORE_REGISTERS));
    fs::write(fixture.path().join("right.hsaco"), marked("U:1:ran", "").object.bytes()).unwrap();
    assert_eq!(names(&fixture.report()), ["ran", "work"]);
}

#[test]
fn another_build_under_the_right_name_is_noticed_without_instructions() {
    let fixture = beside(UNTRACED, &marked("U:1:old", MORE_REGISTERS));
    fs::rename(fixture.path().join("old.hsaco"), fixture.path().join("1000_gfx942_code_object_id_1.out")).unwrap();
    assert_eq!(gist(&fixture.report()), ("partial", 0, vec!["wrong-code"]));
}
