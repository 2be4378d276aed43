use std::fs;

use serde_json::{Value, json};

use super::captures::{HOSTILE, Sample, items, number, python};
use crate::fixture::{TARGETS, rows};

const MANUAL: &str = include_str!("../../../../../docs/exports.md");

/// The manual's SQL: the statements that name the tables, then its queries.
fn documented_sql() -> Vec<&'static str> {
    MANUAL.split("```sql\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

fn export(sample: &Sample) {
    sample.export(&["export", "--format", "parquet"], "data");
}

/// The rows of a query on the data set beside `sample`.
fn query(sample: &Sample, sql: &str) -> Value {
    python("query.py", &[&sample.path(""), &documented_sql()[0], &sql])[1].take()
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
        let executed = "SELECT address, count(*), sum(i.latency), sum(i.stall) \
                        FROM instructions i JOIN sites USING (trace, site) GROUP BY ALL ORDER BY ALL";
        assert_eq!(query(&sample, executed), pick(&["address", "hits", "latency", "stall"]));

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
    let expected = json!([["../a b'=é", "7", "ns", 1, 1, 1], ["capture", "capture/1000", "cycles", 8, 8, 1]]);
    assert_eq!(query(&gpu, traces), expected);
    let calls = "SELECT name, thread, thread_name, count(*), sum(self_time) FROM spans JOIN dispatches USING (trace) \
                 WHERE unit = 'ns' GROUP BY ALL ORDER BY ALL";
    assert_eq!(query(&gpu, calls), json!([[HOSTILE, 8, "<b>", 2, 60], ["main", 8, "<b>", 1, 140]]));
    assert_eq!(fs::read_dir(gpu.path("data")).unwrap().count(), 5);
}

#[test]
fn a_table_of_several_row_groups_is_whole() {
    let sample = Sample::cpu(300_000);
    export(&sample);
    assert_eq!(query(&sample, "SELECT count(*), sum(self_time) FROM spans"), json!([[300_001, 30_000_000]]));
}
