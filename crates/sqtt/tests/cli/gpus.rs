//! What differs from one GPU to the next reaches the commands.

use std::fs;

use gpu_table::Architecture;
use serde_json::Value;
use trace_decoder::encode::{Happening, Plan, Seeded};
use trace_decoder::{Cycles, Dispatch};

use crate::fixture::{Fixture, TRACED, assemble, figures, kinds};
use crate::support::sqtt;

/// Where a code object's ELF header numbers its GPU.
const ELF_MACHINE: usize = 48;

/// One wave, under the header of an MI200 and with no rate for the reference clock, as most profilers write.
fn with_old_header(target: &str, lds_blocks: u32) -> Fixture {
    let kernel = assemble(target, "v_nop", "");
    Fixture::new(&kernel, |trace| {
        let entry = kernel.entry("kernel").unwrap();
        trace.name_architecture(&Architecture::CDNA2);
        trace.stated_hertz = None;
        trace.describe(Dispatch { entry, lds_blocks, ..Dispatch::default() });
        // One tick of the reference clock for each cycle.
        [40, 40_000].into_iter().for_each(|time| trace.at(Cycles(time), Happening::Clock(time)));
        trace.run(Plan::new(TRACED, entry, Seeded::new(1)));
    })
}

fn read_json(path: &std::path::Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn real_time_follows_the_gpus_reference_clock_or_is_not_given() {
    // A timeline in cycles shows each as a nanosecond.
    for (target, has_code, nanoseconds_a_cycle) in [("gfx90a", true, 40), ("gfx942", true, 10), ("gfx942", false, 1)] {
        let fixture = with_old_header(target, 0);
        let cycles = figures(&fixture.report(), "kernel")[1];
        if !has_code {
            fs::remove_file(fixture.code_object()).unwrap();
        }
        let output = fixture.path().join("timeline.json");
        fixture.sqtt(&["timeline"]).arg("-o").arg(&output).run();
        let events = read_json(&output)["traceEvents"].as_array().unwrap().clone();
        let times =
            |phase| events.iter().filter(move |event| event["ph"] == phase).map(|it| it["ts"].as_f64().unwrap());
        let microseconds = times("E").fold(0.0, f64::max) - times("B").fold(f64::MAX, f64::min);
        assert_eq!((microseconds * 1000.0).round() as u64, cycles * nanoseconds_a_cycle, "{target}, {has_code}");
    }
}

#[test]
fn the_block_of_lds_is_that_of_the_codes_gpu() {
    for (target, bytes) in [("gfx942", 14_848), ("gfx950", 37_120)] {
        let (fixture, folder) = (with_old_header(target, 29), tempfile::tempdir().unwrap());
        fixture.sqtt(&["export", "--format", "rcv"]).arg("-o").arg(folder.path()).ok();
        let occupancy = read_json(&folder.path().join("ui_output_agent_1_dispatch_1/occupancy.json"));
        let launch = occupancy["events"]["0"].as_array().unwrap().iter().find(|event| event["kind"] == "dispatch");
        assert_eq!(launch.unwrap()["lds_size"], bytes, "{target}");
    }
}

#[test]
fn a_gpu_newer_than_llvm_is_read_as_its_relative_and_says_so() {
    for (name, machine, relative) in [
        ("gfx1154", 0x57, "gfx1153"),
        ("gfx1170", 0x5d, "gfx1153"),
        ("gfx1171", 0x5e, "gfx1153"),
        ("gfx11-7-generic", 0x62, "gfx1153"),
        ("gfx12-5-generic", 0x5b, "gfx1250"),
        ("gfx1250-strict", 0xeb, "gfx1250"),
    ] {
        let fixture = Fixture::of(&assemble(relative, "v_nop", ""), "kernel", TRACED, 1, Seeded::new(1));
        let mut code = fs::read(fixture.code_object()).unwrap();
        code[ELF_MACHINE] = machine;
        fs::write(fixture.code_object(), code).unwrap();

        let verdict = fixture.sqtt(&["check", "--json"]).ok().json();
        assert_eq!((&verdict["verdict"], kinds(&verdict["notes"])), (&"ok".into(), vec!["newer-gpu"]));
        let listing = sqtt(["annotate"]).arg(fixture.code_object()).ok();
        let note = format!("{name} is newer than our disassembler, so its code is read as {relative}'s");
        assert!(listing.stdout.contains("v_nop") && (listing.stdout + &listing.stderr).contains(&note), "{name}");
    }
}
