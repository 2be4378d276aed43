//! Reports from synthetic CPU captures.

use std::fs;

use marker_format::cpu::{Builder, FILE_NAME, MarkerKind, Record};
use serde_json::json;
use tempfile::TempDir;

use crate::fixture::*;
use crate::support::sqtt;

pub fn saved(bytes: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(FILE_NAME), bytes).unwrap();
    folder
}

fn two_processes() -> Vec<u8> {
    use Record::*;
    let mut builder = Builder::default();
    let main = builder.marker(MarkerKind::Function, "main", "a.cpp:9");
    let walk = builder.marker(MarkerKind::Function, "_Z4walki", "a.cpp:2");
    let size = builder.marker(MarkerKind::Point, "size", "");
    let parent = [
        (0, Enter(main)),
        (1000, Enter(walk)),
        (1500, Enter(walk)),
        (1600, Data(size, 8)),
        (2500, Exit),
        (4000, Exit),
        (9000, Exit),
    ];
    builder.thread(10, 10, "parent", parent);
    builder.thread(11, 11, "child", [(5000, Resume(main)), (5100, Enter(walk)), (5400, Exit), (6000, Exit)]);
    builder.finish()
}

#[test]
fn threads_and_forks_add_up_in_nanoseconds() {
    let folder = saved(&two_processes());
    let report = sqtt(["report", "--json"]).arg(folder.path()).ok().json();
    assert_eq!((&report["unit"], &report["verdict"]), (&json!("ns"), &json!("ok")));
    assert_eq!((figures(&report, "main"), figures(&report, "walk(int)")), ([1, 10_000, 6700], [3, 3300, 3300]));
    assert_eq!((&row(&report, "walk(int)")["max"], &report["points"][0]["values"]["max"]), (&json!(3000), &json!(8)));

    let expected = "10.00 us, summed over threads\n\n\
                    self%     self    total  calls      p50      p99  function   source\n\
                    33.0%  3.30 us  3.30 us      3  1.01 us  3.00 us  walk(int)  a.cpp:2\n\n\
                    count  min  mean  max  point\n    \
                    1    8   8.0    8  size\n";
    assert_eq!(
        sqtt(["report", "--sort", "calls", "--top", "1"]).arg(folder.path().join(FILE_NAME)).ok().stdout,
        expected
    );
    sqtt(["stats"]).arg(folder.path()).fails("no instructions");
    sqtt(["report", "--engine", "0"]).arg(folder.path()).fails("no dispatches, engines or kernels");
}

#[test]
fn a_capture_without_its_end_or_without_markers_says_so() {
    let whole = two_processes();
    for (bytes, grade, kind) in [
        (&whole[..whole.len() - 64], "partial", "still-written"),
        (&Builder::default().finish(), "empty", "no-markers"),
    ] {
        let run = sqtt(["check", "--json"]).arg(saved(bytes).path()).run();
        assert_eq!((run.status, &run.json()["verdict"], kinds(&run.json()["problems"])[0]), (1, &json!(grade), kind));
    }
}
