//! Holds every JSON output to its schema in docs/schemas.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use trace_decoder::encode::Happening;

use super::captures::{Sample, python};
use crate::support::{Call, sqtt};

const COMMANDS: [&str; 9] = ["annotate", "check", "diff", "dump", "explain", "funcmap", "report", "stats", "trip"];

fn schema_file(command: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../docs/schemas/{command}.json"))
}

fn file_of(sample: &Sample, extension: &str) -> PathBuf {
    let files = fs::read_dir(sample.capture()).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().unwrap() == extension).min().unwrap()
}

fn faults(command: &str, documents: &[Value]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&file, documents).unwrap();
    python("validate.py", &[&schema_file(command), &file.path()])
}

#[test]
fn the_stored_schemas_are_those_of_this_build() {
    for command in COMMANDS {
        let is_current = fs::read_to_string(schema_file(command)).unwrap() == sqtt(["schema", command]).ok().stdout;
        assert!(is_current, "run `make schemas`, and check that no field of `sqtt {command} --json` went or changed");
    }
}

#[test]
fn every_output_follows_its_schema() {
    let body = "word 6; word 12; word 1234; loop: ds_read_b32 v0, v1; s_waitcnt 0; \
                v_mfma_f32_4x4x1_16b_f32 v[0:3], v4, v5, v[0:3]; s_barrier; s_cbranch_scc1 loop; word 1";
    let funcmap = "U:1:outer\nP:3:size\nR:3:extra_payload_count=1\n";
    let damaged =
        Sample::assembled(body, funcmap, |dispatch| vec![(9000, Happening::Loss(500)); dispatch as usize - 1]);
    let (gpus, cpu) = ([Sample::kernel("gfx1201", 2, 5), damaged], Sample::cpu(2));

    for command in COMMANDS {
        let mut calls: Vec<Call> = Vec::new();
        for sample in &gpus {
            let (object, plain) = (file_of(sample, "out"), || sqtt([command, "--json"]));
            calls.extend(match command {
                "annotate" => vec![
                    plain().arg(sample.capture()),
                    plain().arg("--top=2").arg(sample.capture()),
                    plain().arg(object),
                ],
                "diff" => vec![plain().arg(sample.capture()).arg("--dispatch=1,2"), plain().arg(&object).arg(&object)],
                "dump" => vec![plain().arg("--records").arg(file_of(sample, "att"))],
                "explain" => vec![plain().arg(sample.capture()), plain().arg(object)],
                "funcmap" => vec![plain().arg(object)],
                _ => vec![plain().arg(sample.capture())],
            });
        }
        match command {
            "check" | "report" => calls.push(cpu.sqtt(&[command, "--json"])),
            "diff" => calls.push(cpu.sqtt(&[command, "--json"]).arg(cpu.capture())),
            _ => {}
        }
        let mut documents = Vec::new();
        for run in calls.into_iter().map(Call::run) {
            let printed = serde_json::Deserializer::from_str(&run.stdout).into_iter::<Value>().map(Result::unwrap);
            let printed: Vec<_> = printed.collect();
            assert!(printed.first().is_some_and(|first| first["schema_version"] == 1), "{command}: {run:?}");
            documents.extend(printed);
        }
        assert_eq!(faults(command, &documents), json!([]), "{command}");
    }
}

#[test]
fn a_wrong_or_unknown_field_is_found() {
    let report = Sample::cpu(1).json("report");
    let (mut wrong, mut unknown) = (report.clone(), report);
    (wrong["functions"][0]["calls"], unknown["extra"]) = (json!("one"), json!(1));
    assert_eq!(faults("report", &[wrong, unknown]).as_array().unwrap().len(), 2);
}
