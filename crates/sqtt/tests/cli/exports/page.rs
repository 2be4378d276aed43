//! `html` and `view`. The scenarios are in the export crate's web/tests.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};

use marker_format::cpu::{Builder, MarkerKind, Record};
use serde_json::{Value, json};
use synthetic_capture::Compile;
use trace_decoder::encode::{Happening, Plan, Script, Seeded, Timing, Truth, Visit};
use trace_decoder::{Pc, Slot};

use super::captures::{HOSTILE, Sample, browse};
use crate::fixture::{Fixture, TRACED, assemble};
use crate::support::sqtt;

fn browse_capture(scenario: &str, capture: &Path, expected: &Value) {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    sqtt(["html", "-o"]).arg(&page).arg(capture).ok();
    browse(scenario, &page, expected);
}

#[test]
fn shows_the_figures_of_the_commands_and_links_its_panels() {
    let sample = Sample::kernel("gfx942", 2, 6);
    browse_capture(
        "kernel",
        &sample.capture(),
        &json!({"report": sample.json("report"), "stats": sample.json("stats")}),
    );
}

#[test]
fn the_verdict_follows_the_picker_and_the_address_keeps_the_view() {
    let sample = Sample::markers(|dispatch| Vec::from_iter((dispatch == 2).then_some((2000, Happening::Loss(1000)))));
    let first = sample.sqtt(&["report", "--json", "--dispatch", "1"]).ok().json();
    let problem = sample.sqtt(&["check", "--json"]).run().json()["problems"][0].take();
    let expected = json!({"whole": sample.json("report"), "first": first, "problem": problem});
    browse_capture("dispatches", &sample.capture(), &expected);
}

#[test]
fn names_and_source_stay_text() {
    browse_capture("hostileNames", &Sample::cpu(3).capture(), &json!({"name": HOSTILE}));
}

#[test]
fn names_the_source_files_that_went_in_and_takes_no_other() {
    let sample = Sample::kernel("gfx942", 1, 2);
    let source = sample.path("kernel.cl");
    let write = || sample.sqtt(&["html", "--output=-"]).ok();
    assert!(write().stderr.contains(&format!("holds lines of {}", source.display())));
    fs::write(&source, "password = secret\n".repeat(20)).unwrap();
    assert!(!write().stderr.contains("holds lines"));
}

#[test]
fn a_filter_is_stated_and_leaves_no_empty_dispatch() {
    browse("filtered", &Sample::two_kernels().export(&["html", "--kernel", "second"], "page.html"), &json!({}));
}

#[test]
fn long_names_keep_what_tells_them_apart_and_lists_name_their_kernel() {
    let names =
        [128, 256].map(|tile| format!("Cijk_Ailk_Bljk_{}_MT{tile}_{}", "BBS_BH_".repeat(12), "WG32_8_".repeat(12)));
    let body = "(global int* p, int n) { _Pragma(\"nounroll\") for (int i = 0; i < n; i++) p[0] += p[p[i]]; }";
    let kernel = Compile::opencl(&names.each_ref().map(|name| format!("kernel void {name}{body}")).concat())
        .run("gfx942")
        .unwrap();
    let fixture = Fixture::new(&kernel, |trace| {
        for (wave, name) in (0..).zip(&names) {
            trace.run(Plan::new(Slot::new(0, 0, 0, wave), kernel.entry(name).unwrap(), Seeded::new(1).with_trips(5)));
        }
    });
    browse_capture("longNames", fixture.path(), &json!({}));
}

#[test]
fn code_from_another_build_shows_no_source() {
    let folder = tempfile::tempdir().unwrap();
    let build = |middle| {
        let body = format!("v_mov_b32 v0, 0\nv_mov_b32 v1, 0\n{middle}\ns_endpgm");
        Compile::assembly(&body).in_folder(folder.path()).run("gfx942").unwrap()
    };
    let fixture = Fixture::of(&build("s_add_u32 s0, s0, 1"), "kernel", TRACED, 1, Seeded::new(1));
    fs::write(fixture.code_object(), build("ds_read_b32 v0, v1").object.bytes()).unwrap();
    browse_capture("wrongCode", fixture.path(), &json!({}));
}

#[test]
fn the_slowest_call_of_a_scope_is_shown_with_all_its_slices() {
    struct Slow(u32);
    impl Script for Slow {
        fn is_taken(&mut self, _: &Visit<'_>, _: Pc) -> bool {
            self.0 += 1;
            self.0 < 9
        }

        fn timing(&mut self, visit: &Visit<'_>) -> Timing {
            Timing { stall: if self.0 == 4 && visit.text.starts_with("v_rcp") { 5000 } else { 0 }, ..Timing::default() }
        }
    }
    // The scope is the first three lines, and the wave leaves it between them.
    let body = "top: v_rcp_f32 v0, v0 \n s_branch away \n back: v_mov_b32 v0, 0 \n s_cbranch_scc1 top \n s_endpgm
        away: v_nop \n s_branch back";
    let kernel = Compile::assembly(body).run("gfx942").unwrap();
    let fixture = Fixture::of(&kernel, "kernel", TRACED, 1, Slow(0));
    let page = tempfile::NamedTempFile::with_suffix(".html").unwrap();
    fixture.sqtt(&["html", "--scope", "split=kernel.s:6-8", "-o", page.path().to_str().unwrap()]).ok();
    let stalled = encoded_rows(&fixture).into_iter().find(|row| row["stall"] == 5000);
    browse("splitCall", page.path(), &json!({"stalled": stalled}));
}

#[test]
fn of_many_dispatches_some_have_their_own_view() {
    browse_capture("manyDispatches", &Sample::kernel("gfx1100", 40, 2).capture(), &json!({}));
}

#[test]
fn a_wave_without_instructions_has_no_states() {
    browse_capture("markersOnly", &Sample::markers_only().capture(), &json!({}));
}

#[test]
fn among_too_many_calls_each_scope_has_slices_and_the_slowest_is_held() {
    let (calls, slow, extra) = (200_000, 190_000, 5000);
    let mut builder = Builder::default();
    let [main, step, load, rest] =
        ["main", "step", "load", "rest"].map(|name| builder.marker(MarkerKind::Function, name, ""));
    let call = |call: u64| {
        let begin = call * 100 + if call > slow { extra } else { 0 };
        let end = begin + 99 + if call == slow { extra } else { 0 };
        let [enter, first, second] = [step, load, rest].map(Record::Enter);
        [
            (begin, enter),
            (begin, first),
            (begin + 15, Record::Exit),
            (begin + 15, second),
            (end, Record::Exit),
            (end, Record::Exit),
        ]
    };
    builder.thread(1, 1, "main", [(0, Record::Enter(main))].into_iter().chain((0..calls).flat_map(call)));
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cpu.sqtt"), builder.finish()).unwrap();
    let expected = json!({"calls": calls, "slowest": {"begin": slow * 100, "length": 99 + extra}});
    browse_capture("nestedMarkers", folder.path(), &expected);
}

/// The wave of SIMD 1 is late for each barrier, and one trip waits longer than the others.
struct Pipeline {
    is_late: bool,
    slow_wait: u32,
    trip: u32,
}

impl Pipeline {
    /// Enough for several tiles.
    const TRIPS: u32 = 5000;
    const SLOW_TRIP: u32 = 4321;

    /// The capture, and what the scenario `instructions` expects of it.
    fn capture() -> (Fixture, Value) {
        let mfma = "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]";
        let loads = "global_load_dword v1, v[2:3], off; global_load_dword v4, v[2:3], off";
        let body = format!(
            "top: {loads}; s_waitcnt vmcnt(0); v_rcp_f32 v0, v0; s_barrier; {mfma}; {mfma}; s_cbranch_scc1 top"
        );
        let kernel = assemble("gfx942", &body, "");
        let fixture = Fixture::new(&kernel, |trace| {
            for simd in 0..2 {
                let script = Pipeline { is_late: simd == 1, slow_wait: 900, trip: 0 };
                trace.run(Plan::new(Slot::new(0, 0, simd, 0), kernel.entry("kernel").unwrap(), script));
            }
        });

        let rows = encoded_rows(&fixture);
        // A trip is nine rows, since the barrier has two.
        let first: Vec<_> = rows.iter().filter(|row| row["simd"] == 0).collect();
        let of_trip = |trip: u32, row: usize| first[trip as usize * 9 + row];
        let address = |row| format!("{:#x}", of_trip(0, row)["address"].as_u64().unwrap());
        let waits = (Self::SLOW_TRIP - 1..Self::SLOW_TRIP + 3).map(|trip| of_trip(trip, 2));
        let expected = json!({
            "sampled": Vec::from_iter(rows.iter().step_by(9973).filter(|row| row["duration"] != 0)),
            "waits": Vec::from_iter(waits), "slowest": of_trip(Self::SLOW_TRIP, 2),
            "barrier": of_trip(3000, 5), "arrival": of_trip(3000, 4), "matrix": of_trip(3000, 7), "loads": [address(0), address(1)],
            "explained": fixture.sqtt(&["explain", "--json", "--top", "9"]).ok().json()["kernels"][0],
        });
        (fixture, expected)
    }
}

/// The instructions of each SIMD's first slot as the encoder wrote them, for the scenarios.
fn encoded_rows(fixture: &Fixture) -> Vec<Value> {
    let start = |truth: &Truth| if let Truth::Start { time, .. } = truth { Some(time.0) } else { None };
    let origin = fixture.truths.iter().filter_map(start).min().unwrap();
    let row = |truth: &Truth| match *truth {
        Truth::Row { slot, pc, row } if slot.wave() == 0 => Some(json!({
            "simd": slot.simd(), "address": pc.address, "at": row.time.0 - origin,
            "time": row.time.0, "stall": row.stall, "duration": row.duration,
        })),
        _ => None,
    };
    fixture.truths.iter().filter_map(row).collect()
}

impl Script for Pipeline {
    fn is_taken(&mut self, _: &Visit<'_>, _: Pc) -> bool {
        self.trip += 1;
        self.trip < Self::TRIPS
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        let stall = match visit.text.split(' ').next() {
            Some("s_waitcnt") if self.trip == Self::SLOW_TRIP => self.slow_wait,
            Some("s_waitcnt") => 200,
            Some("s_barrier") if !self.is_late => 300,
            Some("v_rcp_f32_e32") if self.is_late => 300,
            _ => 0,
        };
        Timing { stall, ..Timing::default() }
    }
}

#[test]
fn the_file_has_each_instruction_with_its_unit_loads_and_barrier() {
    let (fixture, expected) = Pipeline::capture();
    browse_capture("instructions", fixture.path(), &expected);
}

/// A running `sqtt view`.
struct Served {
    child: Child,
    address: String,
}

impl Served {
    fn start(capture: &Path) -> Served {
        let mut command = sqtt(["view", "--no-open"]).arg(capture).command;
        let (mut child, mut address) =
            (command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(), String::new());
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut address).unwrap();
        Served { child, address: address.trim_end().to_owned() }
    }

    /// The host with its port, and the token.
    fn parts(&self) -> (&str, &str) {
        self.address.strip_prefix("http://").unwrap().trim_end_matches('/').split_once('/').unwrap()
    }

    /// The status and the length of the whole response.
    fn ask(&self, request: &str, host: &str) -> (u16, usize) {
        let (mut stream, mut response) = (TcpStream::connect(self.parts().0).unwrap(), Vec::new());
        write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_end(&mut response).unwrap();
        (String::from_utf8_lossy(&response[9..12]).parse().unwrap(), response.len())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

#[test]
fn the_server_decodes_the_same_instructions_on_demand() {
    let (fixture, expected) = Pipeline::capture();
    let served = Served::start(fixture.path());
    browse("instructions", Path::new(&served.address), &expected);
}

#[test]
fn the_server_shows_the_start_of_a_large_capture_while_it_reads_the_rest() {
    let (fixture, expected) = Pipeline::capture();
    let files = fs::read_dir(fixture.path()).unwrap().map(|entry| entry.unwrap().path());
    for trace in files.filter(|path| path.extension().is_some_and(|extension| extension == "att")) {
        fs::File::options().write(true).open(trace).unwrap().set_len(20 << 20).unwrap();
    }
    browse("preview", Path::new(&Served::start(fixture.path()).address), &expected);
}

#[test]
fn the_server_sums_up_a_window_that_has_too_many_instructions() {
    let kernel = assemble("gfx942", "top: s_waitcnt vmcnt(0); v_rcp_f32 v0, v0; s_cbranch_scc1 top", "");
    let fixture = Fixture::new(&kernel, |trace| {
        for wave in 0..32 {
            let script = Pipeline { is_late: true, slow_wait: 5000, trip: 0 };
            trace.run(Plan::new(Slot::new(0, 0, wave / 8, wave % 8), kernel.entry("kernel").unwrap(), script));
        }
    });
    let rows = encoded_rows(&fixture);
    let slowest = rows.iter().filter(|row| row["simd"] == 0).max_by_key(|row| row["stall"].as_u64());
    browse("closeUp", Path::new(&Served::start(fixture.path()).address), &json!({"slowest": slowest}));
}

#[test]
fn the_server_gives_nothing_without_the_token_or_under_another_name() {
    let sample = Sample::two_kernels();
    let (served, other) = (Served::start(&sample.capture()), Served::start(&sample.capture()));
    let (host, token) = served.parts();
    assert!(host.starts_with("127.0.0.1:") && token.len() == 32);

    for part in ["", "progress", "preview", "views/all", "views/1", "tiles/0/0", "close-ups/0/0/512/8/0/32"] {
        // The second is what comes through `ssh -L 9000:...`.
        for host in [host, "localhost:9000"] {
            assert_eq!(served.ask(&format!("GET /{token}/{part}"), host).0, 200, "{part}");
        }
        let right = format!("/{token}/{part}");
        let wrong = [format!("/{part}"), format!("/{}/{part}", other.parts().1), format!("/{}/{part}", &token[..31])];
        let refused = wrong.iter().map(|path| (path, host));
        for (path, host) in refused.chain(["example.com", "127.0.0.1.example.com", ""].map(|host| (&right, host))) {
            let (status, length) = served.ask(&format!("GET {path}"), host);
            assert!(status == 403 && length < 300, "{path} at {host}: {status}");
        }
    }
    // No column's width, too many columns, no time, and no slots.
    for cutout in ["0/512/0/0/32", "0/99999999/1/0/32", "512/0/8/0/32", "0/512/8"] {
        assert_eq!(served.ask(&format!("GET /{token}/close-ups/0/{cutout}"), host).0, 404, "{cutout}");
    }
    let trace = fs::read_dir(sample.capture()).unwrap().next().unwrap().unwrap().path();
    for part in ["views/2", "tiles/0/1", "tiles/2/0", "..", trace.to_str().unwrap()] {
        assert_eq!(served.ask(&format!("GET /{token}/{part}"), host).0, 404, "{part}");
    }
    assert_eq!(served.ask(&format!("POST /{token}/"), host).0, 405);
    sample.sqtt(&["view", "--port", host.rsplit(':').next().unwrap()]).fails("cannot listen on port");
}
