use std::collections::BTreeMap;

use serde_json::json;

use super::captures::{Sample, browse, number};
use crate::fixture::{Fixture, TARGETS, UNTRACED, assemble, rows};
use crate::support::Call;

fn stacks(call: Call) -> BTreeMap<String, u64> {
    let parse = |line: &str| line.rsplit_once(' ').map(|(stack, weight)| (stack.to_owned(), weight.parse().unwrap()));
    call.arg("-o-").ok().stdout.lines().map(|line| parse(line).unwrap()).collect()
}

#[test]
fn weights_are_the_reports_self_times_and_add_up_to_the_lifetimes() {
    for target in TARGETS {
        let sample = Sample::kernel(target, 2, 5);
        let (stacks, report) = (stacks(sample.sqtt(&["flamegraph"])), sample.json("report"));
        assert_eq!(stacks.keys().collect::<Vec<_>>(), ["total", "total;fetch", "total;square"]);
        assert_eq!(stacks.values().sum::<u64>(), sample.lifetimes, "{target}");
        for row in rows(&report) {
            let stack = stacks.iter().find(|(stack, _)| stack.ends_with(row["name"].as_str().unwrap()));
            assert_eq!(*stack.unwrap().1, number(&row["self"]));
        }
    }
}

#[test]
fn lines_divide_their_functions() {
    let sample = Sample::kernel("gfx942", 1, 5);
    let (functions, lines) = (stacks(sample.sqtt(&["flamegraph"])), stacks(sample.sqtt(&["flamegraph", "--lines"])));
    let within: Vec<_> = lines.iter().filter(|(stack, _)| stack.starts_with("total;fetch")).collect();
    assert!(within.iter().any(|(stack, _)| stack.ends_with("kernel.cl:3")), "{lines:?}");
    assert_eq!(within.iter().map(|(_, weight)| *weight).sum::<u64>(), functions["total;fetch"]);
    assert_eq!(lines.values().sum::<u64>(), sample.lifetimes);
}

#[test]
fn untraced_waves_count_when_there_are_no_others() {
    let kernel = assemble("gfx1100", "s_nop 0", "");
    let fixture = Fixture::of(&kernel, "kernel", UNTRACED, 3, trace_decoder::encode::Seeded::new(1));
    assert_eq!(stacks(fixture.sqtt(&["flamegraph"])), [("kernel".to_owned(), fixture.lifetimes(0))].into());
}

#[test]
fn a_name_stays_one_frame_on_one_line() {
    let expected = "main 140\nmain;</script><img src=x onerror=alert(1)>\"'&:]]>\\n\\u{1b}[2J 60\n";
    assert_eq!(Sample::cpu(2).sqtt(&["flamegraph", "-o-"]).ok().stdout, expected);
}

#[test]
fn the_picture_zooms_and_searches_in_a_browser() {
    let sample = Sample::cpu(2);
    let name = "</script><img src=x onerror=alert(1)>\"'&;]]>\\n\\u{1b}[2J";
    browse("flameGraph", &sample.export(&["flamegraph"], "flame.svg"), &json!({"name": name}));
}

#[test]
fn what_cannot_be_made_is_refused() {
    let sample = Sample::cpu(1);
    sample.sqtt(&["flamegraph"]).arg("-o").arg(sample.path("flame.png")).fails("not as .png");
    sample.sqtt(&["flamegraph", "--lines", "-o-"]).fails("a CPU capture has no instructions");
}

#[test]
fn loops_phases_and_named_scopes_are_frames() {
    let body = "v_nop; loop: v_nop; s_barrier; first: ds_read_b32 v0, v1; last: s_barrier; s_cbranch_scc1 loop";
    let sample = Sample::assembled(body, "", |_| Vec::new());
    let scope = "--scope=read=first..last";
    let (stacks, report) =
        (stacks(sample.sqtt(&["flamegraph", scope])), sample.sqtt(&["report", "--json", scope]).ok().json());
    for kind in ["loop", "phase", "scope"] {
        let row = rows(&report).iter().find(|row| row["kind"] == kind).unwrap();
        let name = row["name"].as_str().unwrap();
        let within = stacks.iter().filter(|(stack, _)| stack.split(';').any(|frame| frame == name));
        assert_eq!(within.map(|(_, weight)| weight).sum::<u64>(), number(&row["total"]), "{name}");
    }
}
