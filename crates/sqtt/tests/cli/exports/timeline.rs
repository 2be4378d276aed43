use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use trace_decoder::Slot;
use trace_decoder::encode::{Happening, Plan, Seeded, Truth};

use super::captures::{HOSTILE, Sample, items, number, python, read_json};
use crate::fixture::{Fixture, TARGETS, TRACED, assemble, rows};

#[derive(Debug)]
struct Slice {
    track: Vec<String>,
    name: String,
    category: String,
    begin: u64,
    end: u64,
    args: Value,
}

pub fn events(sample: &Sample, options: &[&str]) -> Vec<Value> {
    let path = sample.export(&[&["timeline"], options].concat(), "timeline.pftrace");
    items(&python("read_perfetto.py", &[&path])).to_vec()
}

/// Pairs events as a viewer does, after a stable sort by time. An instant is a slice of no length.
fn slices(events: &[Value]) -> Vec<Slice> {
    let mut sorted: Vec<_> = events.iter().filter(|event| event["ph"] != "C").collect();
    sorted.sort_by_key(|event| number(&event["ns"]));
    let (mut open, mut closed) = (BTreeMap::<_, Vec<Slice>>::new(), Vec::new());
    for event in sorted {
        let track: Vec<String> = serde_json::from_value(event["track"].clone()).unwrap();
        let (stack, time) = (open.entry(track.clone()).or_default(), number(&event["ns"]));
        if event["ph"] != "E" {
            let [name, category] = ["name", "cat"].map(|key| event[key].as_str().unwrap().to_owned());
            stack.push(Slice { track, name, category, begin: time, end: time, args: event["args"].clone() });
        }
        if event["ph"] != "B" {
            let mut slice = Slice { end: time, ..stack.pop().expect("an end has a begin") };
            slice.args.as_object_mut().unwrap().extend(event["args"].as_object().unwrap().clone());
            closed.push(slice);
        }
    }
    assert!(open.values().all(Vec::is_empty), "never closed: {open:?}");
    closed
}

fn named<'a>(slices: &'a [Slice], name: &str) -> Vec<&'a Slice> {
    slices.iter().filter(|slice| slice.name == name).collect()
}

/// At 2 GHz, with the dispatches `apart` ticks of 10 ns from each other.
fn clocks(apart: u64) -> impl Fn(u64) -> Vec<(u64, Happening)> {
    move |dispatch| [0, 1000].map(|ticks| (40 + ticks * 20, Happening::Clock(5000 + dispatch * apart + ticks))).to_vec()
}

#[test]
fn slices_add_up_to_the_report_on_a_track_for_each_slot() {
    for target in TARGETS {
        let sample = Sample::kernel(target, 2, 5);
        let slices = slices(&events(&sample, &[]));
        for row in rows(&sample.json("report")) {
            let traced =
                named(&slices, row["name"].as_str().unwrap()).into_iter().filter(|slice| slice.track[2] == "CU 0");
            let (total, sources) = traced.fold((0, BTreeSet::new()), |(total, mut sources), slice| {
                sources.insert(slice.args["source"].to_string());
                (total + slice.end - slice.begin, sources)
            });
            assert_eq!(
                (total, sources),
                (number(&row["total"]), [row["source"].to_string()].into()),
                "{target}: {row}"
            );
        }
        assert_eq!(named(&slices, "square")[0].category, "call");
        assert_eq!(named(&slices, "fetch")[0].category, "inline");

        let waves = named(&slices, "total");
        let tracks: BTreeSet<_> = waves.iter().map(|wave| wave.track.join("/")).collect();
        assert_eq!((waves.len(), tracks.len()), (24, 6));
        assert!(tracks.contains("GPU 1 of capture/1000 (1 ns = 1 cycle)/SE 1/CU 3/SIMD 1/Slot 2"), "{tracks:?}");
        assert!(named(&slices, "Dispatch 1: total")[0].end < named(&slices, "Dispatch 2: total")[0].begin);
    }
}

#[test]
fn a_slice_of_interleaved_code_says_so() {
    let slices = slices(&events(&Sample::interleaved(), &[]));
    assert!(named(&slices, "twice").iter().any(|slice| slice.args["gathered"] == 1), "{slices:?}");
    assert!(named(&slices, "both")[0].args.get("gathered").is_none());
}

#[test]
fn occupancy_counts_the_waves_of_each_engine() {
    let events = events(&Sample::kernel("gfx1100", 1, 3), &[]);
    let of_engine = events.iter().filter(|event| event["ph"] == "C" && event["track"][1] == "SE 1");
    let counts: Vec<_> = of_engine.map(|event| number(&event["args"]["waves"])).collect();
    assert_eq!(
        (counts.len(), &counts[..3], counts.iter().max(), counts.last()),
        (12, &[1, 2, 3][..], Some(&3), Some(&0))
    );
}

#[test]
fn points_carry_their_payload_and_an_open_scope_is_marked_where_it_is_cut_off() {
    let slices = slices(&events(&Sample::markers(|_| Vec::new()), &[]));
    let (outer, size, mark) = (named(&slices, "outer")[0], named(&slices, "size")[0], named(&slices, "cut off")[0]);
    assert_eq!((&size.args, &*size.category), (&json!({"value": 1234}), "point"));
    assert!(outer.args["cut_off"].is_string() && named(&slices, "inner")[0].args == json!({"source": "k.hip:7"}));
    assert_eq!((&mark.track, mark.begin), (&outer.track, outer.end));
}

#[test]
fn a_lost_stretch_is_shown_where_it_happened() {
    let sample = Sample::markers(|_| vec![(2000, Happening::Loss(1000))]);
    let slices = slices(&events(&sample, &["--dispatch", "1"]));
    let (loss, gap) = (named(&slices, "packet loss")[0], named(&slices, "[lost]")[0]);
    assert_eq!(loss.track[1..], ["SE 0", "Lost"]);
    // The axis begins with the wave, at cycle 100.
    assert!((1400..=1900).contains(&loss.begin) && (2900..3000).contains(&loss.end), "{loss:?}");
    assert!(gap.begin < 2500 && gap.end > 2500 && gap.track.last().unwrap() == "Slot 0", "{gap:?}");
}

#[test]
fn real_time_is_used_where_the_trace_has_it() {
    let sample = Sample::markers(clocks(100_000));
    let (real, cycles) = (slices(&events(&sample, &[])), slices(&events(&sample, &["--cycles"])));
    let (first, second, exact) = (named(&real, "inner")[0], named(&real, "inner")[1], named(&cycles, "inner")[0]);
    assert_eq!(
        (&*first.track[0], &*exact.track[0]),
        ("GPU 1 of capture/1000", "GPU 1 of capture/1000 (1 ns = 1 cycle)")
    );
    assert_eq!(number(&first.args["cycles"]), exact.end - exact.begin);
    assert_eq!((first.begin, first.end), (exact.begin / 2, exact.end / 2));
    assert_eq!(second.begin - first.begin, 1_000_000);
}

#[test]
fn clocks_that_would_pile_dispatches_on_each_other_are_not_believed() {
    let sample = Sample::markers(clocks(0));
    let run = sample.sqtt(&["timeline"]).arg("-o").arg(sample.path("t.json")).ok();
    assert!(run.stderr.contains("each nanosecond of the timeline is a shader cycle"), "{run:?}");
    assert_eq!(read_json(&sample.path("t.json"))["otherData"]["time_unit"], "cycles");
}

#[test]
fn chrome_json_holds_the_same_events() {
    for sample in [Sample::markers(clocks(100_000)), Sample::kernel("gfx1201", 2, 2), Sample::cpu(3)] {
        let file = read_json(&sample.export(&["timeline"], "timeline.JSON"));
        let (names, chrome): (Vec<_>, Vec<_>) =
            items(&file["traceEvents"]).iter().partition(|event| event["ph"] == "M");
        let name = |kind: &str, id: &Value| {
            let declared = names.iter().find(|event| event["name"] == kind && event["tid"] == *id);
            declared.unwrap()["args"]["name"].as_str().unwrap()
        };
        let perfetto = events(&sample, &[]);
        assert_eq!(chrome.len(), perfetto.len());
        for (event, expected) in chrome.into_iter().zip(perfetto) {
            let (track, groups) = items(&expected["track"]).split_last().unwrap();
            let groups: Vec<_> = groups.iter().map(|group| group.as_str().unwrap()).collect();
            // The only GPU or process is not repeated in the names of its tracks.
            assert_eq!(name("process_name", &event["pid"]), groups[usize::from(groups.len() > 1)..].join(" / "));
            assert_eq!((event["ts"].as_f64().unwrap() * 1000.0).round() as u64, number(&expected["ns"]));
            assert_eq!((&event["ph"], event.get("args").unwrap_or(&json!({}))), (&expected["ph"], &expected["args"]));
            if event["ph"] != "C" {
                assert_eq!((&event["name"], &event["cat"]), (&expected["name"], &expected["cat"]));
                assert_eq!(name("thread_name", &event["tid"]), track);
            }
        }
    }
}

#[test]
fn a_cpu_thread_has_a_track_and_names_survive() {
    let slices = slices(&events(&Sample::cpu(2), &[]));
    let calls: Vec<_> = named(&slices, HOSTILE).iter().map(|call| (call.begin, call.end)).collect();
    assert_eq!(calls, [(50, 80), (150, 180)]);
    assert_eq!(slices[0].track, ["Process 7", "<b> 8"]);
}

#[test]
fn engines_line_up_at_their_first_waves() {
    let sample = Sample::skewed();
    let slices = slices(&events(&sample, &[]));
    let (waves, dispatch) = (named(&slices, "kernel"), named(&slices, "Dispatch 1: kernel")[0]);
    assert_eq!(
        waves.iter().map(|wave| (&*wave.track[1], wave.begin)).collect::<BTreeSet<_>>(),
        [("SE 0", 0), ("SE 1", 0)].into()
    );
    let length = number(&sample.json("explain")["kernels"][0]["occupancy"]["duration"]);
    assert_eq!((dispatch.begin, dispatch.end, number(&dispatch.args["cycles"])), (0, length, length));
}

#[test]
fn a_window_holds_the_instructions_that_ran_in_it() {
    for target in TARGETS {
        let sample = Sample::kernel(target, 1, 20);
        // The truths of the first engine end where time starts again.
        let starts = sample.truths.iter().enumerate().filter(|(_, it)| matches!(it, Truth::Start { .. }));
        let truths = &sample.truths[..starts.map(|(at, _)| at).nth(6).unwrap()];
        let first_wave =
            truths.iter().find_map(|it| if let Truth::Start { time, .. } = it { Some(time.0) } else { None });
        let first_wave = first_wave.unwrap();
        let expected = truths.iter().filter_map(|truth| match *truth {
            Truth::Row { slot: TRACED, pc, row } if (1000..3000).contains(&(row.time.0 - first_wave)) => Some(json!([
                format!("{:#x}", pc.address),
                row.time.0 - first_wave,
                row.time.0,
                row.stall,
                row.duration
            ])),
            _ => None,
        });
        let slices = slices(&events(&sample, &["--engine", "0", "--window", "1,000-3000"]));
        let shown = slices.iter().filter(|it| it.track.last().unwrap() == "Slot 0 instructions" && it.name != "stall");
        let (before, within): (Vec<_>, Vec<_>) = shown.partition(|it| it.begin < 1000);
        let found = within
            .iter()
            .map(|it| json!([it.args["address"], it.begin, it.args["time"], it.args["stall"], it.args["duration"]]));
        assert_eq!(Value::from_iter(found), Value::from_iter(expected), "{target}");
        assert!(before.len() <= 1 && before.iter().all(|it| it.end > 1000));
        assert!(within.iter().any(|it| it.name.starts_with("global_load") && it.category == "VMEM"), "{target}");
        sample.sqtt(&["timeline", "-o-", "--window", "900000000-900000001"]).fails("no wave runs in that window");
    }
    Sample::cpu(1).sqtt(&["timeline", "-o-", "--window", "1-2"]).fails("a CPU capture has no instructions");
}

#[test]
fn a_large_timeline_is_compressed_and_whole() {
    let sample = Sample::cpu(150_000);
    let path = sample.export(&["timeline"], "large.pftrace");
    let summary = python("read_perfetto.py", &[&path, &"--count"]);
    assert_eq!((number(&summary["events"]), summary["compressed"] == true), (300_002, true));
}

#[test]
fn a_trips_instructions_are_the_rows_of_trip_in_the_waves_beside_it_too() {
    for target in ["gfx942", "gfx1201"] {
        let kernel = assemble(target, "loop: v_rcp_f32 v0, v0; v_nop; s_waitcnt 0; s_cbranch_scc1 loop", "");
        let fixture = Fixture::new(&kernel, |trace| {
            for wave in 0..3 {
                let script = Seeded::new(wave.into()).with_trips(30);
                trace.run(Plan::new(Slot::new(0, 0, 0, wave), kernel.entry("kernel").unwrap(), script));
            }
        });
        let folder = tempfile::tempdir().unwrap();
        for trip in ["3", "9", "slowest"] {
            let rows = fixture.sqtt(&["trip", "--json", "--trip", trip]).ok().json()["rows"].take();
            let path = folder.path().join("trip.json");
            fixture.sqtt(&["timeline", "--trip", trip, "-o", path.to_str().unwrap()]).ok();
            let events = read_json(&path)["traceEvents"].take();
            let mut shown = Vec::from_iter(items(&events).iter().filter_map(|event| event["args"]["time"].as_u64()));
            shown.sort_unstable();
            assert_eq!(shown, Vec::from_iter(items(&rows).iter().map(|row| number(&row["time"]))), "{target} {trip}");
        }
    }
}

#[test]
fn trips_are_numbered_inside_their_loop_and_one_can_have_its_instructions() {
    let sample = Sample::assembled("v_nop; loop: v_nop; s_waitcnt 0; s_cbranch_scc1 loop", "", |_| Vec::new());
    let slices = slices(&events(&sample, &["--dispatch", "1", "--trip", "7"]));
    let of = |category| slices.iter().filter(move |slice| slice.category == category).collect::<Vec<_>>();
    let (whole, trips) = (of("loop")[0], of("trip"));
    assert!(trips.iter().map(|trip| trip.name.clone()).eq((1..=40).map(|number| format!("trip {number}"))));
    assert_eq!((trips[0].begin, trips[39].end), (whole.begin, whole.end));

    let shown = slices.iter().filter(|it| it.track.last().unwrap() == "Slot 0 instructions" && it.name != "stall");
    assert!(shown.clone().all(|it| trips[6].begin <= it.begin && it.end <= trips[6].end));
    let trip = sample.sqtt(&["trip", "--json", "--dispatch", "1", "--trip", "7"]).ok().json();
    let expected = items(&trip["rows"]).iter().map(|row| json!([row["text"], row["time"]]));
    assert_eq!(Value::from_iter(shown.map(|it| json!([it.name, it.args["time"]]))), Value::from_iter(expected));
    assert_eq!(number(&trip["cycles"]), trips[6].end - trips[6].begin);
}
