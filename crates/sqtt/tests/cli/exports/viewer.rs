//! The positions and types here are those that the reader of ROCprof Compute Viewer 0.2.0 uses.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use trace_decoder::encode::{Happening, Seeded, Truth};

use super::captures::{Sample, items, number, read_json};
use crate::fixture::{Fixture, TRACED, UNTRACED, assemble};

const RCV: [&str; 3] = ["export", "--format", "rcv"];
const FOLDER: &str = "ui_output_agent_1_dispatch_1";

fn export(sample: &Sample) -> PathBuf {
    sample.export(&RCV, "out").join(FOLDER)
}

/// The values `levels` objects down.
fn leaves(value: &Value, levels: usize) -> Vec<&Value> {
    match levels {
        0 => vec![value],
        _ => value.as_object().unwrap().values().flat_map(|value| leaves(value, levels - 1)).collect(),
    }
}

#[test]
fn waves_hold_the_instructions_that_ran_and_point_into_the_code() {
    for (target, major, family) in [("gfx942", 9, "vega"), ("gfx1201", 12, "navi")] {
        let sample = Sample::kernel(target, 1, 4);
        let folder = export(&sample);
        let (index, code) =
            (read_json(&folder.join("filenames.json")), read_json(&folder.join("code.json"))["code"].take());
        assert_eq!((&index["gfxip"], &index["gfxv"]), (&json!(major), &json!(family)));
        assert!(items(&code).iter().enumerate().all(|(line, row)| row[2] == line && row[0].is_string()));

        let (mut ran, mut hits, mut lifetimes) = (Vec::new(), vec![0; items(&code).len()], 0);
        for entry in leaves(&index["wave_filenames"], 4) {
            let wave = read_json(&folder.join(entry[0].as_str().unwrap()))["wave"].take();
            assert_eq!([&wave["begin"], &wave["end"]], [&entry[1], &entry[2]]);
            lifetimes += items(&wave["timeline"]).iter().map(|state| number(&state[1])).sum::<u64>();
            for row in items(&wave["instructions"]) {
                let line = number(&row[4]) as usize;
                hits[line] += 1;
                ran.push([&row[0], &row[1], &row[2], &row[3], &code[line][5]].map(number));
            }
            let text = |line: &Value| code[number(line) as usize][0].as_str().unwrap();
            let links = items(&wave["waitcnt"])
                .iter()
                .flat_map(|wait| items(&wait[1]).iter().map(|load| [&wait[0], &load[0]].map(text)));
            assert!(
                links.into_iter().any(|[wait, load]| wait.starts_with("s_wait") && load.starts_with("global_load"))
            );
        }
        let truth = sample.truths.iter().filter_map(|truth| match *truth {
            Truth::Row { slot, pc, row } if slot != UNTRACED => {
                Some([row.time.0, row.category as u64, row.stall.into(), row.duration.into(), pc.address])
            }
            _ => None,
        });
        let mut truth: Vec<_> = truth.collect();
        truth.sort_unstable();
        ran.sort_unstable();
        assert_eq!((ran, lifetimes), (truth, sample.lifetimes), "{target}");
        assert_eq!(hits, items(&code).iter().map(|row| number(&row[6])).collect::<Vec<_>>());
    }
}

#[test]
fn occupancy_sources_and_statistics_come_along() {
    let sample = Sample::kernel("gfx1100", 2, 2);
    let folder = export(&sample);
    let occupancy = read_json(&folder.join("occupancy.json"));
    let untraced: Vec<_> =
        items(&occupancy["1"]).iter().filter(|row| row[1] == 3).map(|row| &items(row)[2..6]).collect();
    assert_eq!(json!(untraced), json!([[1, 2, 1, 1], [1, 2, 0, 1], [1, 2, 1, 1], [1, 2, 0, 1]]));
    assert_eq!(occupancy["dispatches"]["1"], "total");
    assert!(
        items(&occupancy["events"]["0"]).iter().any(|event| event["kind"] == "dispatch" && event["kernel_id"] == 1)
    );

    let source = sample.path("kernel.cl");
    let tree = read_json(&folder.join("snapshots.json"));
    let copy = source.iter().fold(&tree, |node, part| &node[part.to_str().unwrap()]);
    assert_eq!(fs::read(folder.join(copy.as_str().unwrap())).unwrap(), fs::read(source).unwrap());

    let second = fs::read_to_string(sample.path("out/stats_ui_output_agent_1_dispatch_2.csv")).unwrap();
    assert_eq!(second, sample.sqtt(&["stats", "--dispatch", "2"]).ok().stdout);
}

#[test]
fn markers_come_with_their_funcmap_and_the_clock() {
    let clock = |_| vec![(40, Happening::Clock(500)), (2040, Happening::Clock(600))];
    let sample = Sample::assembled("word 6; word 1", "F:1:_Z4stepv@k.hip:7\n", clock);
    let folder = export(&sample);
    let funcmap = read_json(&folder.join("code.json"))["sqtt_funcmap"].take();
    assert_eq!(funcmap, json!([[1, 1, "F", "step()", "k.hip:7", 0], [1, u32::MAX - 1, "K", "kernel", null, 0]]));

    let file = read_json(&folder.join("filenames.json"))["shaderdata_filenames"]["0"][0][0].take();
    let words = sample.truths.iter().filter_map(|truth| if let Truth::Word(word) = truth { Some(word) } else { None });
    let expected = Value::from_iter(words.take(2).map(|word| json!([word.time.0, word.value, 0, 0, 0, 0])));
    assert_eq!(read_json(&folder.join(file.as_str().unwrap()))["records"], expected);
    let realtime = json!({"SE0": [[40, 500], [2040, 600]], "metadata": {"frequency": 100_000_000}});
    assert_eq!(read_json(&folder.join("realtime.json")), realtime);
}

#[test]
fn a_funcmap_that_the_viewer_would_misread_is_withheld() {
    let sample = Sample::markers(|_| Vec::new());
    assert!(sample.sqtt(&RCV).arg("-o").arg(sample.path("out")).ok().stderr.contains("misreads payloads"));
    assert_eq!(read_json(&sample.path("out").join(FOLDER).join("code.json"))["sqtt_funcmap"], json!([]));
}

#[test]
fn instructions_without_an_address_are_charged_to_no_function() {
    let sample = Sample::markers(|_| vec![(2000, Happening::Loss(1000))]);
    let folder = export(&sample);
    let (file, code) = (read_json(&folder.join("se0_sm0_sl0_wv0.json")), read_json(&folder.join("code.json")));
    let unknown = |row: &&Value| code["code"][number(&row[4]) as usize][0] == "; unknown address";
    let count = items(&file["wave"]["instructions"]).iter().filter(unknown).count() as u64;
    assert!(count > 0 && count == number(&file["num_insts"]) - number(&file["num_stitched"]));
}

#[test]
fn exporting_again_replaces_our_files_and_keeps_the_users() {
    let sample = Sample::kernel("gfx942", 1, 2);
    let folder = export(&sample);
    let mine = ["notes.txt", "se0_sm0_sl0_wv99.json", "source_0_kernel.cl.orig", "plots/first.png"];
    fs::create_dir(folder.join("plots")).unwrap();
    mine.iter().for_each(|name| fs::write(folder.join(name), "mine").unwrap());
    let second_engine = folder.join("se1_sm0_sl0_wv0.json");
    assert!(second_engine.exists());

    sample.export(&[&RCV[..], &["--engine", "0"]].concat(), "out");
    assert!(!second_engine.exists() && folder.join("se0_sm0_sl0_wv0.json").exists());
    assert!(mine.iter().all(|name| fs::read(folder.join(name)).unwrap() == b"mine"));

    fs::write(&second_engine, "mine").unwrap();
    let before = fs::read(folder.join("filenames.json")).unwrap();
    sample.sqtt(&RCV).arg("-o").arg(sample.path("out")).fails("se1_sm0_sl0_wv0.json was not written by sqtt");
    assert_eq!(fs::read(second_engine).unwrap(), b"mine");
    assert_eq!(fs::read(folder.join("filenames.json")).unwrap(), before);
}

#[test]
fn a_long_wave_and_many_short_ones_are_whole() {
    let kernel = assemble("gfx942", "loop: v_nop; s_waitcnt 0; s_cbranch_scc1 loop", "");
    for (waves, trips) in [(1, 30_000), (500, 50)] {
        let fixture = Fixture::of(&kernel, "kernel", TRACED, waves, Seeded::new(1).with_trips(trips));
        let out = tempfile::tempdir().unwrap();
        fixture.sqtt(&RCV).arg("-o").arg(out.path()).arg("--threads=2").ok();
        let (folder, mut rows, mut cycles) = (out.path().join(FOLDER), 0, 0);
        for entry in leaves(&read_json(&folder.join("filenames.json"))["wave_filenames"], 4) {
            let wave = read_json(&folder.join(entry[0].as_str().unwrap()))["wave"].take();
            rows += items(&wave["instructions"]).len() as u64;
            cycles += items(&wave["timeline"]).iter().map(|state| number(&state[1])).sum::<u64>();
        }
        assert_eq!((rows, cycles), (waves * (3 * trips + 1), fixture.lifetimes(4)));
    }
}

#[test]
fn a_folder_of_rocprofv3_is_refused() {
    let sample = Sample::kernel("gfx942", 1, 2);
    let folder = export(&sample);
    fs::write(folder.join("filenames.json"), r#"{"version": "3.0.0"}"#).unwrap();
    sample.sqtt(&RCV).arg("-o").arg(sample.path("out")).fails("was not written by sqtt");
    assert_eq!(read_json(&folder.join("filenames.json")), json!({"version": "3.0.0"}));
}

#[test]
fn a_cpu_capture_is_refused() {
    let sample = Sample::cpu(1);
    sample.sqtt(&RCV).arg("-o").arg(sample.path("out")).fails("only GPU traces");
}

#[test]
fn a_wave_without_instructions_has_no_file() {
    let index = read_json(&export(&Sample::markers_only()).join("filenames.json"));
    assert_eq!((&index["wave_filenames"], items(&index["shaderdata_filenames"]["0"]).len()), (&json!({}), 1));
}

#[test]
fn only_the_compiled_source_is_copied_and_the_user_is_told() {
    let sample = Sample::kernel("gfx942", 1, 2);
    let (source, private) = (sample.path("kernel.cl"), sample.path("private.txt"));
    let export = || {
        let said = sample.sqtt(&RCV).arg("-o").arg(sample.path("out")).ok().stderr;
        (said, sample.path("out").join(FOLDER).join("source_0_kernel.cl").exists())
    };
    let (said, is_copied) = export();
    assert!(is_copied && said.contains(&format!("holds a copy of {}", source.display())), "{said}");

    fs::write(&private, "a secret\n".repeat(20)).unwrap();
    fs::remove_file(&source).unwrap();
    std::os::unix::fs::symlink(&private, &source).unwrap();
    let (said, is_copied) = export();
    assert!(!is_copied && said.contains(&format!("no copy of {}", source.display())), "{said}");
}
