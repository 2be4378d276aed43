use std::collections::BTreeSet;
use std::fs;
use std::ops::ControlFlow;
use std::process::Command;
use std::sync::Mutex;

use marker_resolver::{Capture, Grade, Options};
use serde_json::{Value, json};
use trace_decoder::encode::{Happening, Truth};
use trace_export::tables::{self, Cells, Table};

use super::captures::{HOSTILE, Sample, items, number, python, tool};
use crate::fixture::{TARGETS, UNTRACED, rows};

const MANUAL: &str = include_str!("../../../../../docs/exports.md");

/// The manual's SQL: the statements that name the tables, then its queries.
fn documented_sql() -> Vec<&'static str> {
    MANUAL.split("```sql\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

fn export(sample: &Sample) {
    sample.export(&["export", "--format", "parquet"], "data");
}

/// The rows of a query on the data set beside `sample`.
pub fn query(sample: &Sample, sql: &str) -> Value {
    python("query.py", &[&sample.path(""), &documented_sql()[0], &sql])[1].take()
}

#[test]
fn a_wave_has_one_number_in_every_table_and_in_trip() {
    let sample = Sample::kernel("gfx942", 1, 5);
    export(&sample);
    let trip = sample.sqtt(&["trip", "--json", "--trip", "slowest"]).ok().json();
    let sql = format!(
        "SELECT DISTINCT wave FROM instructions WHERE engine = {} AND simd = {} AND start_time = {}",
        trip["engine"], trip["simd"], trip["rows"][0]["time"]
    );
    assert_eq!(query(&sample, &sql), json!([[trip["rows"][0]["wave"]]]));

    // Read alone, this table needs no untraced wave.
    let (capture, streamed) = (Capture::open(&Options::new(sample.capture())).unwrap(), Mutex::new(BTreeSet::new()));
    let note = |batch: tables::Batch| {
        let Cells::Runs(waves) = &batch.columns[1].cells else { panic!("a wave's rows come in runs") };
        streamed.lock().unwrap().extend(waves.iter().map(|&(wave, _)| [wave]));
        ControlFlow::Continue(())
    };
    tables::read(&capture, Table::Instructions, &note).unwrap();
    let traced = query(&sample, "SELECT DISTINCT wave FROM waves WHERE NOT is_bare ORDER BY 1");
    assert_eq!(json!(streamed.into_inner().unwrap()), traced);
}

#[test]
fn sums_equal_those_of_report_and_stats() {
    for target in TARGETS {
        let sample = Sample::kernel(target, 2, 5);
        export(&sample);
        let report = sample.json("report");
        let functions = rows(&report).iter().map(|row| json!([row["name"], row["calls"], row["total"], row["self"]]));
        assert_eq!(query(&sample, documented_sql()[1]), Value::from_iter(functions), "{target}");

        let stats = sample.json("stats");
        let ran: Vec<_> = items(&stats["rows"]).iter().filter(|row| row["hits"] != 0).collect();
        let pick = |keys: &[&str]| {
            Value::from_iter(ran.iter().map(|row| Value::from_iter(keys.iter().map(|&key| row[key].clone()))))
        };
        let sites = "SELECT code_object, address, instruction, sum(hits), sum(latency), sum(stall), sum(idle) \
                     FROM sites GROUP BY ALL ORDER BY ALL";
        assert_eq!(
            query(&sample, sites),
            pick(&["code_object", "address", "instruction", "hits", "latency", "stall", "idle"])
        );
        let executed = "SELECT s.address, text, count(*), sum(i.latency), sum(i.stall) \
                        FROM instructions i JOIN sites s USING (trace, site) GROUP BY ALL ORDER BY ALL";
        assert_eq!(query(&sample, executed), pick(&["address", "instruction", "hits", "latency", "stall"]));

        let waves =
            "SELECT count(*), sum(duration) FILTER (NOT is_bare), sum(executing + stalled + waiting + idle) FROM waves";
        assert_eq!(query(&sample, waves), json!([[24, sample.lifetimes, sample.lifetimes]]));
    }
}

#[test]
fn the_manuals_other_queries_answer_their_questions() {
    let sample = Sample::kernel("gfx942", 2, 5);
    export(&sample);
    let [_, _, lines, waves] = documented_sql()[..] else { panic!("the manual has three queries") };

    let stalled: u64 = items(&query(&sample, lines)).iter().map(|row| number(&row[3])).sum();
    assert_eq!(stalled, items(&sample.json("stats")["rows"]).iter().map(|row| number(&row["stall"])).sum::<u64>());
    let waves = query(&sample, waves);
    let found: Vec<_> = items(&waves).iter().map(|row| &items(row)[..5]).collect();
    assert_eq!(json!(found), json!([1, 2].map(|dispatch| json!(["capture", "capture/1000", dispatch, "total", 12]))));
}

#[test]
fn the_manual_lists_every_column() {
    let sample = Sample::cpu(1);
    export(&sample);
    let columns = query(&sample, "SELECT table_name, column_name FROM information_schema.columns");
    assert!(items(&columns).len() > 60);
    for column in items(&columns) {
        let [table, column] = [0, 1].map(|index| column[index].as_str().unwrap());
        let section = MANUAL.split("\n#").find(|section| section.starts_with(&format!("## `{table}`"))).unwrap();
        let is_shared = ["capture", "process", "trace"].contains(&column);
        assert!(is_shared || section.contains(&format!("`{column}`")), "{table}.{column}");
    }
}

#[test]
fn captures_form_one_data_set_and_a_repeated_export_adds_nothing() {
    let (gpu, other, cpu) = (Sample::kernel("gfx942", 2, 2), Sample::kernel("gfx942", 2, 3), Sample::cpu(2));
    let add = |sample: &Sample, more: &[&str]| {
        sample.sqtt(&[&["export", "--format", "parquet"], more].concat()).arg("-o").arg(gpu.path("data")).ok();
    };
    add(&gpu, &[]);
    add(&gpu, &["--dispatch", "2"]);
    // Its folder and its files have the same names as those of the first.
    add(&other, &[]);
    add(&cpu, &["--name", "../a b'=é"]);

    let traces = "SELECT capture, process, unit, count(DISTINCT trace), count(*), min(schema_version) \
                  FROM dispatches GROUP BY ALL ORDER BY ALL";
    let expected = json!([["../a b'=é", "7", "ns", 1, 1, 2], ["capture", "capture/1000", "cycles", 8, 8, 2]]);
    assert_eq!(query(&gpu, traces), expected);
    let calls = "SELECT name, thread, thread_name, count(*), sum(self_time) FROM spans JOIN dispatches USING (trace) \
                 WHERE unit = 'ns' GROUP BY ALL ORDER BY ALL";
    assert_eq!(query(&gpu, calls), json!([[HOSTILE, 8, "<b>", 2, 60], ["main", 8, "<b>", 1, 140]]));
    assert_eq!(fs::read_dir(gpu.path("data")).unwrap().count(), 6);
}

#[test]
fn a_table_of_several_row_groups_is_whole() {
    let sample = Sample::cpu(300_000);
    export(&sample);
    assert_eq!(query(&sample, "SELECT count(*), sum(self_time) FROM spans"), json!([[300_001, 30_000_000]]));
}

#[test]
fn an_instructions_row_is_what_the_wave_ran() {
    let sample = Sample::kernel("gfx942", 1, 1500);
    export(&sample);
    let truth = sample.truths.iter().filter_map(|truth| match *truth {
        Truth::Row { slot, pc, row } if slot != UNTRACED => Some([
            slot.wave().into(),
            row.time.0,
            pc.address,
            row.category as u64,
            row.duration.into(),
            row.stall.into(),
        ]),
        _ => None,
    });
    let mut truth: Vec<_> = truth.collect();
    truth.sort_unstable();
    assert!(truth.len() > 2 << 16, "it fills two row groups");
    let rows = "SELECT slot, start_time, address, category, latency, stall FROM instructions ORDER BY ALL";
    assert!(query(&sample, rows) == json!(truth));

    let load = "SELECT DISTINCT dispatch, engine, unit, parse_filename(source) FROM instructions \
                WHERE text LIKE 'global_load%' ORDER BY ALL";
    assert_eq!(query(&sample, load), json!([[1, 0, "VMEM", "kernel.cl:3"], [1, 1, "VMEM", "kernel.cl:3"]]));
}

#[test]
fn matrix_work_is_told_from_other_vector_work_and_the_unknown_is_null() {
    let body = "loop: v_mfma_f32_4x4x1_16b_f32 v[0:3], v4, v5, v[0:3]; v_nop; s_waitcnt 0; s_cbranch_scc1 loop";
    let sample = Sample::assembled(body, "", |dispatch| vec![(2000, Happening::Loss(1000)); dispatch as usize - 1]);
    export(&sample);
    let units = "SELECT unit, count(*) FROM instructions WHERE dispatch = 1 AND category = 6 GROUP BY ALL ORDER BY ALL";
    assert_eq!(query(&sample, units), json!([["VALU", 40], ["matrix", 40]]));
    let check = sample.sqtt(&["check", "--json"]).run().json();
    let known = "SELECT count(*), count(site), count(address), count(text) FROM instructions";
    let (all, stitched) = (&check["instructions"], &check["stitched"]);
    assert_ne!(all, stitched);
    assert_eq!(query(&sample, known), json!([[all, stitched, stitched, stitched]]));
}

#[test]
fn a_dispatch_has_its_resources_and_its_length() {
    let sample = Sample::kernel("gfx942", 1, 5);
    export(&sample);
    let kernel = &sample.json("explain")["kernels"][0];
    let found = query(&sample, "SELECT DISTINCT vgprs, wave_size, lds_bytes, dispatch_cycles FROM dispatches");
    assert_eq!(found, json!([[kernel["resources"]["vgprs"], 64, 0, kernel["occupancy"]["duration"]]]));
}

/// The folder `schema-1` is what release 0.1.0 made of a synthetic trace of 32 waves and 3,687 instructions.
#[test]
fn an_export_of_schema_1_combines_with_a_new_one() {
    let sample = Sample::kernel("gfx942", 1, 2);
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/exports/schema-1");
    tool(Command::new("cp").args(["-r", stored]).arg(sample.path("data")));
    export(&sample);
    let new = &sample.json("check")["instructions"];
    let counts = "SELECT schema_version, count(*), count(text) FROM instructions JOIN dispatches USING (trace) \
                  GROUP BY ALL ORDER BY ALL";
    assert_eq!(query(&sample, counts), json!([[1, 3687, 0], [2, new, new]]));
    let functions = query(&sample, documented_sql()[1]);
    assert!(items(&functions).contains(&json!(["stencil", 32, 98_252, 39_716])), "{functions}");
    assert!(items(&functions).iter().any(|row| row[0] == "total"));
}

#[test]
fn every_stream_of_a_sound_capture_finds_it_sound() {
    let sample = Sample::kernel("gfx942", 1, 2);
    let capture = Capture::open(&Options::new(sample.capture())).unwrap();
    for table in Table::ALL {
        assert_eq!(
            tables::read(&capture, table, &|_| ControlFlow::Continue(())).unwrap().verdict,
            Grade::Ok,
            "{table:?}"
        );
    }
}

#[test]
fn a_stream_keeps_the_order_of_the_traces_and_stops_when_told() {
    let sample = Sample::kernel("gfx942", 2, 3000);
    let stream = |threads: usize, most: usize| {
        let options = Options { threads: threads.try_into().ok(), ..Options::new(sample.capture()) };
        let batches = Mutex::new(Vec::new());
        tables::read(&Capture::open(&options).unwrap(), Table::Instructions, &|batch| {
            let mut batches = batches.lock().unwrap();
            batches.push(batch);
            if batches.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
        .unwrap();
        batches.into_inner().unwrap()
    };
    let all = stream(1, usize::MAX);
    let mut traces: Vec<_> = all.iter().map(|batch| batch.columns[0].cells.expand(batch.rows, |id| id)[0]).collect();
    traces.dedup();
    assert_eq!(traces.len(), 4);
    assert!(all.len() >= 12 && stream(4, usize::MAX) == all && stream(4, 2) == all[..2]);
}

#[test]
fn rows_and_spans_have_their_loops_and_trips() {
    let sample = Sample::assembled("v_nop; loop: v_nop; s_waitcnt 0; s_cbranch_scc1 loop", "", |_| Vec::new());
    export(&sample);
    let report = sample.json("report");
    let found = rows(&report).iter().find(|row| row["kind"] == "loop").unwrap();
    let of_rows = "SELECT loop, count(DISTINCT trip), min(trip), max(trip), count(*) FROM instructions \
                   WHERE dispatch = 1 GROUP BY ALL ORDER BY ALL";
    assert_eq!(query(&sample, of_rows), json!([[found["address"], 40, 1, 40, 120], [null, 0, null, null, 2]]));
    let of_spans = "SELECT count(*), max(trip), sum(duration) FROM spans WHERE origin = 'trip'";
    assert_eq!(query(&sample, of_spans), json!([[80, 40, found["total"]]]));
    let functions = query(&sample, documented_sql()[1]);
    assert!(items(&functions).contains(&json!([found["name"], found["calls"], found["total"], found["self"]])));
}

#[test]
fn a_count_that_may_be_short_is_marked() {
    let funcmap = "F:1:short\nR:1:calls=partial\nF:2:whole\n";
    let sample = Sample::assembled("word 6; word 1; word 10; word 1", funcmap, |_| Vec::new());
    export(&sample);
    let marks = "SELECT DISTINCT name, calls_partial FROM spans WHERE origin = 'marker' ORDER BY name";
    assert_eq!(query(&sample, marks), json!([["short", true], ["whole", false]]));
}
