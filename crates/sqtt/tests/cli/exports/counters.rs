//! Performance counters, in every export.

use std::fs;

use serde_json::{Value, json};

use super::captures::{Sample, browse, read_json};
use super::parquet::query;
use super::timeline::events;

const NAMES: [&str; 2] = ["--dispatch=1", "--counter-names=BUSY,LOADS"];

/// After its wave, the trace has four readings of bank 0 on CU 5. The first counter counts 10 to 40, and the second 7.
fn sample() -> Sample {
    let sample = Sample::assembled("loop: v_nop; s_waitcnt 0; s_cbranch_scc1 loop", "", |_| Vec::new());
    let files = fs::read_dir(sample.capture()).unwrap().map(|entry| entry.unwrap().path());
    let trace = files.filter(|path| path.extension().unwrap() == "att").min().unwrap();
    let readings = [10u64, 20, 30, 40].map(|count| (14 | 1 << 4 | 5 << 6 | count << 12 | 7 << 25).to_le_bytes());
    fs::write(&trace, [fs::read(&trace).unwrap(), readings.concat()].concat()).unwrap();
    sample
}

#[test]
fn counters_reach_the_timeline_parquet_and_the_viewer_by_name() {
    let sample = sample();
    let busy = events(&sample, &NAMES).into_iter().filter(|it| it["track"][2] == "CU 5" && it["track"][3] == "BUSY");
    assert_eq!(Value::from_iter(busy.map(|event| event["args"]["count"].clone())), json!([10, 20, 30, 40]));

    sample.export(&[&["export", "--format=parquet"], &NAMES[..]].concat(), "data");
    let sums = query(&sample, "SELECT counter, cu, sum(count) FROM counters GROUP BY ALL ORDER BY ALL");
    assert_eq!(sums, json!([["BUSY", 5, 100], ["LOADS", 5, 28], ["counter 2", 5, 0], ["counter 3", 5, 0]]));

    let folder = sample.export(&[&["export", "--format=rcv"], &NAMES[..]].concat(), "out");
    let read = |name| read_json(&folder.join("ui_output_agent_1_dispatch_1").join(name));
    assert_eq!(read("filenames.json")["counter_names"], json!(["BUSY", "LOADS", "counter 2", "counter 3"]));
    assert_eq!(read("se0_perfcounter.json")["data"][3].as_array().unwrap()[1..], [40, 7, 0, 0, 5, 0]);
}

#[test]
fn the_page_spreads_a_reading_over_the_time_before_it() {
    let sample = sample();
    let page = sample.export(&[&["html"], &NAMES[..]].concat(), "page.html");
    browse("counters", &page, &json!({"BUSY": 10, "LOADS": 7}));
}
