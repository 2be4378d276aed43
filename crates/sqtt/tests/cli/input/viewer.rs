//! `ui_output_*` folders without their traces.

use std::fs;

use serde_json::{Value, json};
use synthetic_capture::Compile;
use trace_decoder::encode::Seeded;

use super::{Run, SOURCE, gist};
use crate::fixture::*;
use crate::support::sqtt;

const FOLDER: &str = "alone/ui_output_agent_7_dispatch_3";

/// A folder in rocprofv3's oldest format. One wave loads, waits 100 cycles, and goes twice round a loop.
fn written_by_hand() -> Run {
    let run = Run { root: tempfile::tempdir().unwrap() };
    let listing = [
        ("; tiny", 0x1000, ""),
        ("global_load_dword v0, v[0:1], off", 0x1000, "/gone/k.hip:2"),
        ("s_waitcnt vmcnt(0)", 0x1008, "/gone/k.hip:3"),
        ("v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], a[0:3]", 0x100c, "/gone/util.h:9 -> /gone/k.hip:4"),
        ("s_cbranch_scc1 65533", 0x1014, "/gone/k.hip:3"),
        ("s_endpgm", 0x1018, "/gone/k.hip:5"),
    ];
    let code = listing
        .iter()
        .enumerate()
        .map(|(row, (text, address, source))| json!([text, 0, row, source, 2, address, 0, 0]));
    let rows = json!([
        [1008, 3, 0, 4, 1],
        [1012, 9, 100, 100, 2],
        [1112, 6, 0, 4, 3],
        [1116, 7, 0, 4, 4],
        [1120, 6, 8, 12, 3],
        [1132, 8, 0, 4, 4],
        [1136, 11, 0, 4, 5]
    ]);
    let packed = |time: u64, cu: u64, start: u64, kernel: u64| {
        (time / 8) << 23 | cu << 19 | start << 18 | 5 << 14 | 2 << 12 | kernel
    };
    let files = [
        (
            "filenames.json",
            json!({"gfxip": 9, "counter_names": null, "version": "3.0.0",
            "wave_filenames": {"1": {"2": {"5": {"0": ["se1_sm2_sl5_wv0.json", 1004, 1140]}}}}}),
        ),
        ("code.json", json!({"code": code.collect::<Vec<_>>()})),
        (
            "occupancy.json",
            json!({"0": null, "dispatches": {"0": "0 / 0x0", "1": "tiny", "2": "neighbour(int)"},
            "1": [packed(1004, 1, 1, 1), packed(1016, 4, 1, 2), packed(1140, 1, 0, 1), packed(1200, 4, 0, 2)]}),
        ),
        ("se1_sm2_sl5_wv0.json", json!({"wave": {"cu": 1, "instructions": rows, "timeline": null}})),
        ("snapshots.json", json!({"/": {"gone": {"k.hip": "source_0_k.hip"}}})),
    ];
    fs::create_dir_all(run.path(FOLDER)).unwrap();
    files.iter().for_each(|(name, value)| fs::write(run.path(FOLDER).join(name), value.to_string()).unwrap());
    fs::write(run.path(FOLDER).join("source_0_k.hip"), "one\ntwo\nthree\nfour\nfive\n").unwrap();
    run
}

#[test]
fn the_oldest_format_gives_waves_code_and_source() {
    let run = written_by_hand();
    run.shell("zip -qr a.zip alone; cp -r alone crlf; sed -i '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/' crlf/*/*.json");
    for name in ["alone", FOLDER, "a.zip", "crlf"] {
        let call = sqtt(["report", "--json", "--loops=none"]).arg(run.path(name)).ok();
        let report = call.json();
        assert_eq!((gist(&report), &report["stitched"]), (("ok", 1, vec!["viewer-folder"]), &json!(7)));
        assert!(call.stderr.contains("taken to be gfx950"), "{call:#?}");
        assert_eq!(
            (
                row(&report, "tiny")["total"].clone(),
                row(&report, "tiny")["total_states"]["waiting"].as_u64() >= Some(100)
            ),
            (json!(136), true)
        );
        assert!(call.stdout.contains("neighbour(int)"), "{report:#}");
    }
    let stats = run.output(&["stats"], "alone");
    assert!(stats.contains(r#"2,4108,"v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], a[0:3]",2,16,8,0,"#), "{stats}");
    assert!(run.output(&["annotate"], "alone").contains("three"));
    let explained = sqtt(["explain", "--json"]).arg(run.path("alone")).ok().json();
    assert_eq!(explained["kernels"][0]["loops"][0]["iterations"], 2, "{explained:#}");
    assert_eq!(sqtt(["check", "--json", "--engine=1", "--dispatch=3"]).arg(run.path("alone")).ok().json()["waves"], 1);
    sqtt(["check", "--dispatch=4"]).arg(run.path("alone")).fails("it has 3");
}

#[test]
fn a_missing_or_broken_file_is_named_and_the_rest_is_kept() {
    for (script, waves, file) in [
        ("truncate -s 50 alone/*/se1*", 0, "se1_sm2_sl5_wv0.json"),
        ("rm alone/*/code.json", 1, "code.json"),
        ("echo '{\"1\": [[1, 2]]}' > $(ls alone/*/occupancy.json)", 1, "occupancy.json"),
    ] {
        let run = written_by_hand();
        run.shell(script);
        let verdict = run.check("alone");
        assert_eq!((gist(&verdict).0, gist(&verdict).1), ("damaged", waves), "{verdict:#}");
        assert!(verdict["problems"][0]["file"].as_str().unwrap().ends_with(file), "{verdict:#}");
    }
}

fn export(from: &std::path::Path, to: &std::path::Path) {
    sqtt(["export", "--format=rcv", "-o"]).arg(to).arg(from).ok();
}

#[test]
fn an_exported_folder_gives_the_figures_of_its_traces() {
    for target in TARGETS {
        let run = Run::of(&Compile::opencl(SOURCE).run(target).unwrap());
        export(&run.path("run"), &run.path("alone/ui"));
        assert_eq!(run.output(&["stats"], "alone"), run.output(&["stats"], "run"), "{target}");
        let report = |name| sqtt(["report", "--json"]).arg(run.path(name)).ok().json();
        let [folder, traces] = ["alone", "run"].map(report);
        for field in ["calls", "total", "total_states"] {
            assert_eq!(row(&folder, "mix")[field], row(&traces, "mix")[field], "{target} {field}");
        }

        // Beside its traces it adds nothing, and beside their code it gets the names from DWARF.
        export(&run.path("run"), &run.path("run"));
        assert_eq!(report("run"), traces);
        run.shell("rm run/host/*.att");
        assert_eq!(rows(&report("run")), rows(&traces), "{target}");
    }
}

#[test]
fn markers_come_back_from_a_folder() {
    let kernel = assemble(
        "gfx1201",
        "word 6; again: word 10; v_mov_b32 v0, 1; word 1; s_cbranch_scc1 again; word 1",
        "U:1:all\nU:2:trip\n",
    );
    for slot in [TRACED, UNTRACED] {
        let (fixture, alone) =
            (Fixture::of(&kernel, "kernel", slot, 3, Seeded::new(1).with_trips(300)), tempfile::tempdir().unwrap());
        export(fixture.path(), alone.path());
        let [folder, trace]: [Value; 2] = [sqtt(["report", "--json"]).arg(alone.path()).ok().json(), fixture.report()];
        for name in ["kernel", "all", "trip"] {
            assert_eq!(figures(&folder, name), figures(&trace, name), "{name} in {slot}");
        }
    }
}
