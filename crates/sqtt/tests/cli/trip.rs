//! `sqtt trip`, on waves whose timing is written down here.

use serde_json::{Value, json};
use trace_decoder::encode::{Plan, Script, Seeded, Timing, Truth, Visit};
use trace_decoder::{Pc, Slot};

use crate::fixture::{Fixture, TARGETS, TRACED, assemble};

/// A loop whose wait takes the given cycles in each trip.
struct Waits(std::vec::IntoIter<u32>);

impl Script for Waits {
    fn is_taken(&mut self, _: &Visit<'_>, _: Pc) -> bool {
        self.0.len() > 0
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        Timing {
            stall: if visit.text.starts_with("s_waitcnt") { self.0.next().unwrap() } else { 0 },
            ..Timing::default()
        }
    }
}

/// Each trip is its wait and 4 cycles for each of its four instructions. Its two matrix operations take 32 cycles each.
fn gemm() -> Fixture {
    let mfma = "v_mfma_f32_32x32x8_f16 v[0:15], v[16:17], v[18:19], v[0:15]";
    let kernel = assemble("gfx942", &format!("v_nop; loop: s_waitcnt 0; {mfma}; {mfma}; s_cbranch_scc1 loop"), "");
    let entry = kernel.entry("kernel").unwrap();
    Fixture::new(&kernel, |trace| {
        trace.run(Plan::new(TRACED, entry, Waits(vec![100, 900, 300, 200, 400].into_iter())));
        trace.run(Plan::new(Slot::new(0, 0, 2, 0), entry, Waits(vec![500, 120].into_iter())));
    })
}

fn trip(fixture: &Fixture, options: &[&str]) -> Value {
    fixture.sqtt(&[&["trip", "--json"], options].concat()).ok().json()
}

#[test]
fn the_median_the_slowest_or_a_numbered_trip_is_chosen() {
    let fixture = gemm();
    let chosen = |options| {
        let found = trip(&fixture, options);
        json!([found["simd"], found["trip"], found["cycles"], found["loop"]["trips"]])
    };
    assert_eq!(chosen(&[]), json!([0, 3, 316, 7]));
    assert_eq!(chosen(&["--trip", "slowest"]), json!([0, 2, 916, 7]));
    assert_eq!(chosen(&["--trip", "4"]), json!([0, 4, 216, 7]));
    assert_eq!(chosen(&["--trip", "slowest", "--simd", "2"]), json!([2, 1, 516, 2]));
}

#[test]
fn the_matrix_unit_is_idle_once_the_last_trips_operations_are_done() {
    let fixture = gemm();
    let found = trip(&fixture, &["--trip", "4"]);
    // The trip before issued its first operation 12 cycles from its end, and this one does the same.
    let gap = json!({"time": found["time"].as_u64().unwrap() + 64 - 12, "cycles": 216 - 64});
    assert_eq!(found["matrix"], json!({"busy": 64, "gaps": [gap]}));

    let text = fixture.sqtt(&["trip", "--trip", "4"]).ok().stdout;
    let lines: Vec<_> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(lines[0].starts_with("Trip 4 of the loop at 0x") && lines[3].contains("busy 29.6%"), "{text}");
    assert!(lines[6].starts_with("0 █ 0x") && lines[6].ends_with(" +204") && lines[7] == "52 idle 152", "{text}");
}

#[test]
fn rows_are_those_that_the_simds_waves_ran() {
    for target in TARGETS {
        let kernel = assemble(target, "v_nop; loop: v_nop; s_waitcnt 0; ds_nop; v_nop; s_cbranch_scc1 loop", "");
        let slots = [TRACED, Slot::new(0, 0, 0, 1), Slot::new(0, 0, 0, 2)];
        let fixture = Fixture::new(&kernel, |trace| {
            for (seed, slot) in (1..).zip(slots) {
                trace.run(Plan::new(slot, kernel.entry("kernel").unwrap(), Seeded::new(seed).with_trips(20)));
            }
        });
        let found = trip(&fixture, &["--trip", "9"]);
        let begin = found["time"].as_u64().unwrap();
        let end = begin + found["cycles"].as_u64().unwrap();
        let own = found["rows"].as_array().unwrap().iter().find(|row| row["wave"] == found["wave"]).unwrap();
        for slot in slots {
            let ran = fixture.truths.iter().filter_map(|truth| match *truth {
                Truth::Row { slot: of, pc, row } if of == slot => Some((pc.address, row)),
                _ => None,
            });
            let expected: Vec<_> = match own["slot"] == slot.wave() {
                true => ran.skip(1 + 8 * 5).take(5).collect(),
                false => ran.filter(|(_, row)| row.time.0 < end && row.end().0 > begin).collect(),
            };
            let expected = expected.iter().map(|(address, row)| json!([address, row.time.0, row.stall, row.duration]));
            let rows = found["rows"].as_array().unwrap().iter().filter(|row| row["slot"] == slot.wave());
            let rows = rows.map(|row| json!([row["address"], row["time"], row["stall"], row["duration"]]));
            assert_eq!(Value::from_iter(rows), Value::from_iter(expected), "{target}, {slot}");
        }

        let narrow = fixture.sqtt(&["trip", "--trip", "9"]).env("COLUMNS", "80").ok().stdout;
        assert!(narrow.lines().all(|line| line.chars().count() <= 80) && narrow.contains("1 more wave"), "{narrow}");
    }
}

#[test]
fn the_inner_loop_is_the_default_and_any_address_names_a_loop() {
    let body = "outer: v_nop; inner: s_waitcnt 0; s_cbranch_scc1 inner; s_cbranch_scc0 outer";
    let kernel = assemble("gfx942", body, "");
    let (fixture, outer) =
        (Fixture::of(&kernel, "kernel", TRACED, 1, Seeded::new(1)), kernel.entry("kernel").unwrap().address);
    let shape = |options: &[&str]| {
        let found = trip(&fixture, options);
        json!([found["loop"]["address"], found["loop"]["trips"], found["rows"].as_array().unwrap().len()])
    };
    assert_eq!(shape(&[]), json!([outer + 4, 16, 2]));
    assert_eq!(shape(&["--loop", &format!("{:#x}", outer + 12)]), json!([outer, 4, 1 + 4 * 2 + 1]));
    fixture.sqtt(&["trip", "--loop", "0x4"]).fails(&format!("the costliest are at {:#x}, {outer:#x}", outer + 4));
    fixture.sqtt(&["trip", "--trip", "5"]).fails("the last is trip 4");
    fixture.sqtt(&["trip", "--simd", "1"]).fails("no traced wave on SIMD 1 made a whole trip");
    std::fs::remove_file(fixture.code_object()).unwrap();
    fixture.sqtt(&["trip"]).fails("no traced instruction has an address");
}
