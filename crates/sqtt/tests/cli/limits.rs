//! Each stated limit is reached and passed, under a cap on memory. The depth of a CPU thread is too high for that; see
//! `cpu::life` for a real recursion.

use std::path::Path;
use std::process::Command;

use marker_format::cpu::{Builder, MarkerKind, Record};
use marker_resolver::limits;
use trace_decoder::Slot;
use trace_decoder::encode::{Plan, Seeded};

use crate::cpu_report::saved;
use crate::fixture::*;
use crate::support::{BINARY, Call};

/// The data limit covers the heap and not mapped traces.
fn capped_report(capture: &Path) -> Call {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -d 131072 && exec "$0" report --json --threads 1 "$1""#, BINARY]).arg(capture);
    Call { command }
}

#[test]
fn open_scopes_in_one_wave_and_in_many() {
    let kernel = assemble("gfx942", "again: word 6; s_cbranch_scc1 again", "U:1:leak\n");
    let one = Fixture::of(&kernel, "kernel", TRACED, 1, Seeded::new(1).with_trips(limits::DEPTH as u64));
    capped_report(one.path()).fails("is an exit marker missing?");

    // Stacks double, so this is just past a power of two.
    let many = Fixture::new(&kernel, |trace| {
        for wave in 0..16 {
            let script = Seeded::new(1).with_trips(33_000);
            trace.run(Plan::new(Slot::new(0, 1, wave / 4, wave % 4), kernel.entry("kernel").unwrap(), script));
        }
    });
    capped_report(many.path()).fails("too many open scopes on entering `leak`");
}

#[test]
fn name_length() {
    for length in [limits::NAME_BYTES, limits::NAME_BYTES + 1] {
        let name = "n".repeat(length);
        let gpu = Fixture::of(
            &assemble("gfx942", "word 6; word 1", &format!("U:1:{name}\n")),
            "kernel",
            TRACED,
            1,
            Seeded::new(1),
        );
        let mut builder = Builder::default();
        let id = builder.marker(MarkerKind::Scope, &name, "");
        builder.thread(1, 1, "", [(1, Record::Enter(id)), (2, Record::Exit)]);
        for capture in [gpu.path(), saved(&builder.finish()).path()] {
            if length == limits::NAME_BYTES {
                assert_eq!(figures(&capped_report(capture).ok().json(), &name)[0], 1);
            } else {
                assert!(capped_report(capture).fails("65537 bytes, above the limit of 65536").stderr.len() < 300);
            }
        }
    }
}

#[test]
fn payload_size() {
    let declaring = |words: u32| {
        let funcmap = format!("P:1:big\nR:1:extra_payload_count={words}\n");
        let kernel = assemble("gfx942", "word 4; again: word 6; s_cbranch_scc1 again", &funcmap);
        Fixture::of(&kernel, "kernel", TRACED, 1, Seeded::new(1).with_trips(limits::PAYLOAD_WORDS.into()))
    };
    let report = capped_report(declaring(limits::PAYLOAD_WORDS).path()).ok().json();
    assert_eq!(report["points"][0]["payload_words"], limits::PAYLOAD_WORDS);
    capped_report(declaring(u32::MAX).path()).fails("the payload of marker 1 has 4294967295 words");
}

#[test]
fn numeric_markers_beyond_the_limit_share_a_name() {
    let body: String = (1..limits::NUMERIC_MARKERS + 4).map(|id| format!("word {};", id << 2)).collect();
    let fixture = Fixture::of(&assemble("gfx942", &body, ""), "kernel", UNTRACED, 1, Seeded::new(1));
    let report = capped_report(fixture.path()).ok().json();
    assert_eq!(
        (report["points"][0]["name"].as_str(), report["points"][0]["count"].as_u64()),
        (Some("other markers"), Some(3))
    );
    assert_eq!(kinds(&report["problems"]), ["overflow"]);
}

#[test]
fn funcmap_size() {
    let padded = |bytes: usize| {
        let body = format!("word 6; word 1; .pushsection .sqtt_funcmap; .zero {bytes}; .popsection");
        Fixture::of(&assemble("gfx942", &body, "U:1:scope\n"), "kernel", TRACED, 1, Seeded::new(1))
    };
    assert_eq!(figures(&capped_report(padded(limits::FUNCMAP_BYTES - 64).path()).ok().json(), "scope")[0], 1);
    capped_report(padded(limits::FUNCMAP_BYTES).path()).fails("bytes, above the limit of 67108864");
}
