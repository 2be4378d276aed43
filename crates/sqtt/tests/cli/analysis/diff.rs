//! `sqtt diff`.

use trace_decoder::encode::Happening;

use super::*;
use crate::support::Call;

const BEFORE: &str = "s_mov_b32 s0, 0
    first: ds_read_b32 v1, v0
    s_waitcnt lgkmcnt(0)
    s_cbranch_scc1 first
    second: v_rcp_f32 v0, v0
    v_add_f32 v0, v0, v1
    s_cbranch_vccnz second
    s_endpgm";

/// Two lines longer, with other registers, and with the loops the other way round.
const AFTER: &str = "v_mov_b32 v9, 0
    v_mov_b32 v8, 0
    s_mov_b32 s5, 0
    second: v_rcp_f32 v4, v4
    v_add_f32 v4, v4, v7
    s_cbranch_vccnz second
    first: ds_read_b32 v7, v3
    s_waitcnt lgkmcnt(0)
    s_cbranch_scc1 first
    s_endpgm";

/// Waves one after the other, whose `v_rcp` stalls for these cycles on each of ten trips.
fn run_of(body: &str, stalls: &[u32]) -> Scene {
    let kernel = assemble("gfx942", body);
    let plan = |(index, &stall)| {
        let rules = Rules::default().trips("s_cbranch_scc1", 5).trips("s_cbranch_vccnz", 10).stall("v_rcp", stall);
        starting_at(100 + 100_000 * index as u64, wave(&kernel, 0, 0, rules))
    };
    Scene::new(&kernel, stalls.iter().enumerate().map(plan))
}

fn diff(a: &Scene, b: &Scene, arguments: &[&str]) -> Call {
    sqtt([&["diff"], arguments].concat()).arg(a.path()).arg(b.path())
}

#[test]
fn loops_and_lines_are_matched_though_addresses_registers_and_line_numbers_changed() {
    let (a, b) = (run_of(BEFORE, &[100; 2]), run_of(AFTER, &[140; 6]));
    let kernel = diff(&a, &b, &["--json"]).ok().json()["kernels"][0].take();
    assert_eq!(kernel["cycles"]["difference"], 10.0 * 40.0 + 2.0 * 4.0);

    let [slower, same] = items(&kernel["loops"]) else { panic!("{kernel:#}") };
    assert_eq!([&slower["a"], &slower["b"], &same["a"], &same["b"]].map(body_line), [7, 6, 4, 9]);
    assert_eq!([&slower["cycles"]["difference"], &same["cycles"]["difference"]], [400.0, 0.0]);
    assert_eq!([&slower["cycles"]["significant"], &same["cycles"]["significant"]], [true, false]);

    let line = &kernel["lines"][0];
    assert_eq!([&line["line"]["a"], &line["line"]["b"]], [5 + ASSEMBLY_HEAD, 4 + ASSEMBLY_HEAD]);
    assert_eq!(line["cycles"]["difference"], 400.0);
    for side in ["a", "b"] {
        let by_line = items(&kernel["lines"]).iter().filter_map(|line| line["cycles"][side]["mean"].as_f64());
        // The cycles before a wave's first instruction and after its last are on no line.
        assert_eq!(kernel["cycles"][side]["mean"], by_line.sum::<f64>() + 4.0 + 4.0);
    }
    let text = diff(&a, &b, &[]).ok().stdout;
    assert!(text.contains("slower per wave") && text.contains("kernel.s:9 (line 10 in A)"), "{text}");
}

#[test]
fn an_inlined_function_is_compared_by_name() {
    let source = |padding| {
        format!(
            "{padding} static float root(float x) {{ return __builtin_amdgcn_sqrtf(x); }}
            kernel void k(global float* data) {{ data[1] = root(data[__builtin_amdgcn_workitem_id_x()]) + 2.0f; }}"
        )
    };
    let [a, b] = [("", 100), ("\n\n\n", 500)].map(|(padding, stall)| {
        let kernel = Compile::opencl(&source(padding)).run("gfx1100").unwrap();
        Scene::new(
            &kernel,
            [Plan::new(Slot::default(), kernel.entry("k").unwrap(), Rules::default().stall("v_sqrt", stall))],
        )
    });
    let kernel = diff(&a, &b, &["--json"]).ok().json()["kernels"][0].take();
    let function = &kernel["functions"][0];
    assert!(function["name"] == "root" && function["cycles"]["difference"] == 400.0, "{kernel:#}");
    assert_eq!(kernel["lines"][0]["line"], serde_json::json!({"a": 1, "b": 4}));
}

/// Each of `dispatches` is its waves, which start one after the other in each of two slots, and their trips.
fn dispatches(target: &str, dispatches: &[(u64, usize)]) -> Scene {
    let kernel = assemble(target, "top: v_rcp_f32 v0, v0 \n s_cbranch_scc1 top \n s_endpgm");
    let folder = tempfile::tempdir().unwrap();
    let capture = Capture::create(folder.path(), &kernel).unwrap();
    for (id, &(waves, trips)) in (1..).zip(dispatches) {
        let (mut trace, rules) = (kernel.trace(), Rules::default().trips("s_cbranch", trips).stall("v_rcp", 92));
        (0..2).for_each(|slot| {
            trace.run(Plan { waves: waves / 2, ..starting_at(100 * id, wave(&kernel, 0, slot, rules.clone())) })
        });
        capture.add(id, 0, trace, drop).unwrap();
    }
    Scene { folder, truths: Vec::new() }
}

#[test]
fn half_as_many_waves_that_each_do_twice_the_work_pass() {
    let (a, b) = (dispatches("gfx942", &[(4, 100)]), dispatches("gfx942", &[(2, 204)]));
    let text = diff(&a, &b, &["--fail-above", "5"]).ok().stdout;
    assert!(text.lines().nth(1).unwrap().contains("B is 1.9% slower: a dispatch takes"), "{text}");
    assert!(text.contains("4 -> 2 waves launched") && text.contains("slower per wave"), "{text}");
}

#[test]
fn a_dispatch_twice_as_long_fails_although_its_waves_are_as_fast() {
    let (a, b) = (dispatches("gfx942", &[(4, 100)]), dispatches("gfx942", &[(8, 100)]));
    let run = diff(&a, &b, &["--json", "--fail-above", "5"]).run();
    assert!(run.status == 1 && run.stderr.contains("100.0% slower"), "{run:#?}");
    assert_eq!(run.json()["kernels"][0]["cycles"]["difference"], 0.0);
}

#[test]
fn the_exit_status_says_whether_b_is_slower_by_more_than_the_limit() {
    let (fast, slow) = (dispatches("gfx942", &[(2, 100)]), dispatches("gfx942", &[(2, 115)]));
    let failed = diff(&fast, &slow, &["--fail-above", "10"]).run();
    assert!(failed.status == 1 && failed.stderr.contains("above the limit of 10%"), "{failed:#?}");
    assert_eq!(diff(&fast, &slow, &["--json", "--fail-above", "10%"]).run().status, 1);
    let mut unread = diff(&fast, &slow, &["--fail-above", "10"]);
    unread.command.stdout(std::io::pipe().unwrap().1);
    assert_eq!(unread.run().status, 1);
    diff(&fast, &slow, &["--fail-above", "20"]).ok();
    diff(&fast, &slow, &[]).ok();
    diff(&slow, &fast, &["--fail-above", "0"]).ok();
    assert!(diff(&fast, &fast, &["--fail-above", "0"]).ok().stdout.contains("no change"));
    assert_eq!(diff(&fast, &slow, &["--fail-above", "NaN"]).run().status, 2);
}

#[test]
fn a_difference_within_the_spread_of_the_dispatches_is_noise_but_their_sizes_hide_nothing() {
    let of = |trips: [usize; 4]| dispatches("gfx942", &trips.map(|trips| (2, trips)));
    let run = diff(&of([10, 30, 20, 40]), &of([40, 14, 34, 24]), &["--fail-above", "5"]).ok();
    assert!(run.stdout.contains("no change beyond the noise") && run.stderr.contains("within the noise"), "{run:#?}");
    assert_eq!(diff(&of([10, 30, 20, 400]), &of([12, 36, 24, 480]), &["--fail-above", "5"]).run().status, 1);
}

#[test]
fn each_part_of_a_wave_has_its_deviation() {
    let (a, b) = (run_of(BEFORE, &[100, 300, 200, 400]), run_of(BEFORE, &[400, 140, 340, 240]));
    let cycles = diff(&a, &b, &["--json"]).ok().json()["kernels"][0]["cycles"].take();
    assert!(
        (cycles["a"]["deviation"].as_f64().unwrap() - 1290.99).abs() < 0.01 && cycles["significant"] == false,
        "{cycles}"
    );
}

#[test]
fn two_dispatches_of_one_capture_are_compared_in_the_order_given() {
    let three = dispatches("gfx1100", &[(2, 100), (2, 150), (2, 50)]);
    let of = |scene: &Scene, arguments: &[&str]| sqtt([&["diff", "--json"], arguments].concat()).arg(scene.path());
    let percent = |call: Call| call.ok().json()["kernels"][0]["time"]["percent"].as_f64().unwrap().round();
    assert_eq!(["1,2", "1,3", "3,1"].map(|ids| percent(of(&three, &["--dispatch", ids]))), [50.0, -50.0, 100.0]);
    of(&three, &[]).fails("this one has 1, 2, 3");
    of(&three, &["--dispatch", "1"]).fails("--dispatch A,B");
    assert_eq!(percent(of(&dispatches("gfx1100", &[(2, 100), (2, 150)]), &[])), 50.0);
}

#[test]
fn other_gpus_are_named_and_clocks_turn_cycles_into_time() {
    // The same cycles on each.
    let at = |target, megahertz: u64| {
        let kernel = assemble(target, "v_rcp_f32 v0, v0 \n s_endpgm");
        let mut trace = kernel.trace();
        trace.run(wave(&kernel, 0, 0, Rules::default().stall("v_rcp", 100_000)));
        [0, 100].into_iter().for_each(|micro| trace.at(Cycles(micro * megahertz), Happening::Clock(1 + micro * 100)));
        Scene::of_trace(&kernel, trace)
    };
    let (a, b) = (at("gfx942", 2000), at("gfx950", 1600));
    let text = diff(&a, &b, &[]).ok().stdout;
    assert!(
        text.contains("The GPUs differ: A is gfx942 and B is gfx950") && text.contains("B is 25.0% slower"),
        "{text}"
    );
    assert!(!diff(&a, &a, &[]).ok().stdout.contains("GPUs"));
}

/// Cuts each trace short. `bytes` says how many of those after its header stay.
fn keep_of_traces(scene: &Scene, bytes: impl Fn(usize) -> usize) {
    let files = std::fs::read_dir(scene.path()).unwrap().map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension().unwrap() == "att") {
        let whole = std::fs::read(&path).unwrap();
        std::fs::write(path, &whole[..8 + bytes(whole.len() - 8)]).unwrap();
    }
}

#[test]
fn a_dispatch_whose_end_is_missing_is_judged_by_its_matrix_work() {
    let kernel = assemble(
        "gfx942",
        &format!("top: {} \n v_rcp_f32 v0, v0 \n s_cbranch_scc1 top \n s_endpgm", super::peak::MFMA),
    );
    let cut = |trips, stall| {
        let rules = Rules::default().trips("s_cbranch", trips).stall("v_rcp", stall);
        let scene = Scene::new(&kernel, [Plan { waves: 40, ..wave(&kernel, 0, 0, rules) }]);
        keep_of_traces(&scene, |_| 20_000);
        scene
    };
    // A trip takes 100 cycles, or 120.
    let a = cut(100, 88);
    let time = |b: &Scene| diff(&a, b, &["--json"]).ok().json()["kernels"][0]["time"].take();
    let [larger_tile, slower] = [cut(200, 88), cut(100, 108)].each_ref().map(time);
    assert_eq!(larger_tile["basis"], "matrix_work");
    assert_eq!([larger_tile, slower].map(|time| time["percent"].as_f64().unwrap().round()), [0.0, 20.0]);
}

#[test]
fn only_engines_that_both_captures_trace_are_compared() {
    let kernel = assemble("gfx942", "v_rcp_f32 v0, v0 \n s_endpgm");
    let of = |stalls: &[u32]| {
        let folder = tempfile::tempdir().unwrap();
        let capture = Capture::create(folder.path(), &kernel).unwrap();
        for (engine, &stall) in (0..).zip(stalls) {
            let mut trace = kernel.trace();
            trace.run(wave(&kernel, 0, 0, Rules::default().stall("v_rcp", stall)));
            capture.add(1, engine, trace, drop).unwrap();
        }
        Scene { folder, truths: Vec::new() }
    };
    let (one, two) = (of(&[100_000]), of(&[100_000, 300_000]));
    let text = diff(&one, &two, &["--fail-above", "0"]).ok().stdout;
    assert!(text.contains("those of both: 0.") && text.contains("no change") && !text.contains("launched"), "{text}");
    assert!(diff(&of(&[150_000]), &two, &[]).ok().stdout.contains("B is 33.3% faster"));
    assert!(!diff(&two, &two, &[]).ok().stdout.contains("engines"));
}

#[test]
fn a_trace_that_ends_early_changes_no_scope_and_no_launch() {
    let kernel = assemble("gfx942", "top: v_rcp_f32 v0, v0 \n s_cbranch_scc1 top \n s_endpgm");
    let of = || {
        let rules = Rules::default().trips("s_cbranch", 1000).stall("v_rcp", 40);
        Scene::new(&kernel, [Plan { waves: 4, ..wave(&kernel, 0, 0, rules) }])
    };
    let (whole, cut) = (of(), of());
    keep_of_traces(&cut, |length| length * 3 / 8 / 32 * 32);
    let arguments = ["--scope", "root=kernel.s:6-6"];
    let comparison = diff(&whole, &cut, &[&arguments[..], &["--json"]].concat()).ok().json();
    assert!(comparison["scopes"][0]["percent"].as_f64().unwrap().abs() < 0.5, "{comparison:#}");
    assert!(!diff(&whole, &cut, &arguments).ok().stdout.contains("launched"));
}

#[test]
fn matrix_use_causes_and_findings_are_shown_moving() {
    let body = format!(
        "top: global_load_dword v4, v0, s[0:1] \n s_waitcnt vmcnt(0) \n {} s_cbranch_scc1 top \n s_endpgm",
        format!("{}\n", super::peak::MFMA).repeat(8)
    );
    let kernel = assemble("gfx942", &body);
    let [a, b] = [372, 0].map(|stall| {
        Scene::new(
            &kernel,
            [wave(&kernel, 0, 0, Rules::default().trips("s_cbranch", 500).stall("v_mfma", 12).stall("s_wait", stall))],
        )
    });
    let text = diff(&a, &b, &[]).ok().stdout;
    // 128 cycles of matrix work in a trip of 512, and then of 140.
    assert!(
        text.contains("matrix use: 25.0% -> 91.4%; idle for: 72.") && text.contains("Global latency gone (was 72."),
        "{text}"
    );
}

#[test]
fn markers_and_the_users_scopes_are_compared_by_name() {
    let source = "#include <sqtt.h>
        kernel void k(global float* data) {
            sqtt_marker_enter(\"root\");
            data[1] = __builtin_amdgcn_sqrtf(data[__builtin_amdgcn_workitem_id_x()]);
            sqtt_marker_exit(\"root\");
        }";
    let everywhere =
        ["SQTT_SCOPE_WAVE", "SQTT_SCOPE_SIMD", "SQTT_SCOPE_CU", "SQTT_SCOPE_WG"].map(|scope| (scope, "-1"));
    let kernel = Compile::opencl(source).with_plugin(&everywhere).run("gfx942").unwrap();
    let of = |waves, stall, instructions| {
        let mut trace = kernel.trace();
        trace.instructions = instructions;
        trace.run(Plan {
            waves,
            ..Plan::new(Slot::default(), kernel.entry("k").unwrap(), Rules::default().stall("v_sqrt", stall))
        });
        Scene::of_trace(&kernel, trace)
    };
    let changes = |comparison: Value| {
        Vec::from_iter(
            items(&comparison["scopes"])
                .iter()
                .map(|it| (it["name"].as_str().unwrap().to_owned(), it["difference"].as_f64().unwrap())),
        )
    };
    let (a, b) = (of(2, 100, false), of(3, 500, false));
    assert_eq!(changes(diff(&a, &b, &["--json"]).ok().json()), [("root".to_owned(), 400.0)]);
    assert!(diff(&a, &b, &[]).ok().stdout.contains("+400"));

    let (a, b) = (run_of(BEFORE, &[100]), run_of(BEFORE, &[140; 2]));
    assert_eq!(
        changes(diff(&a, &b, &["--json", "--scope", "slow=kernel.s:10-11"]).ok().json()),
        [("slow".to_owned(), 400.0)]
    );
}

#[test]
fn a_scope_whose_lines_hold_other_code_after_an_edit_is_left_out() {
    // The same code, a line further down.
    let (a, b) = (run_of(BEFORE, &[100]), run_of(&format!("\n{BEFORE}"), &[100]));
    let run = diff(&a, &b, &["--json", "--scope", "cut=kernel.s:10-11", "--scope", "all=kernel.s:1-99"]).ok();
    assert!(run.stderr.contains("`cut=kernel.s:10-11` is left out, since line"), "{run:#?}");
    assert_eq!(Vec::from_iter(items(&run.json()["scopes"]).iter().map(|it| it["name"].clone())), ["all"]);
    diff(&a, &b, &["--scope", "first=kernel.s:6-6"]).fails("in B, scope `first");
}

#[test]
fn phases_are_compared_though_an_edit_moved_them() {
    let of = |padding: &str, stall| {
        let (first, second) = ("ds_read_b32 v1, v0\n".repeat(8), "v_add_f32 v0, v0, v1\n".repeat(8));
        let body = format!("{padding} top: {first} s_barrier \n {second} s_barrier \n s_cbranch_scc1 top \n s_endpgm");
        let kernel = assemble("gfx942", &body);
        Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default().trips("s_cbranch", 10).stall("ds_read", stall))])
    };
    let comparison = diff(&of("", 4), &of("s_mov_b32 s0, 0 \n", 24), &["--json", "--loops", "all"]).ok().json();
    let [reads, other] = items(&comparison["scopes"]) else { panic!("{comparison:#}") };
    assert_eq!(reads["name"], "phase 1: LDS reads");
    assert_eq!([&reads["difference"], &other["difference"]], [10.0 * 8.0 * 20.0, 0.0]);
}

#[test]
fn cpu_captures_are_judged_by_the_time_from_their_first_marker_to_their_last() {
    use marker_format::cpu::Record::{Enter, Exit};
    let program = |threads: u32, each: u64| {
        let mut builder = marker_format::cpu::Builder::default();
        let work = builder.marker(marker_format::cpu::MarkerKind::Function, "work", "a.c:2");
        for thread in 0..threads {
            builder.thread(1, 1 + thread, "worker", [(500, Enter(work)), (500 + each, Exit)]);
        }
        Scene { folder: crate::cpu_report::saved(&builder.finish()), truths: Vec::new() }
    };
    let (serial, parallel) = (program(1, 4000), program(4, 1500));
    let comparison = diff(&serial, &parallel, &["--json", "--fail-above", "0"]).ok().json();
    assert_eq!([&comparison["time"]["percent"], &comparison["scopes"][0]["percent"]], [-62.5, 50.0]);
    let run = diff(&parallel, &serial, &["--fail-above", "100"]).run();
    assert!(
        run.status == 1 && run.stdout.contains("the program takes 1,500 -> 4,000 ns") && run.stdout.contains("work"),
        "{run:#?}"
    );
    diff(&serial, &run_of(BEFORE, &[100]), &[]).fails("cannot be compared");
}

#[test]
fn two_builds_are_compared_without_a_trace() {
    let folder = tempfile::tempdir().unwrap();
    let [lean, spilling] = [1, 60].map(|live| {
        let path = folder.path().join(format!("{live}.hsaco"));
        std::fs::write(&path, super::findings::compiled_gemm(live).object.bytes()).unwrap();
        path
    });
    let of = |b: &Path, arguments: &[&str]| sqtt([&["diff"], arguments].concat()).arg(&lean).arg(b);
    let text = of(&spilling, &[]).ok().stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        text.contains("spilled VGPRs") && text.contains("scratch instructions; best matrix use 100.0% ->"),
        "{text}"
    );
    assert!(of(&lean, &[]).ok().stdout.contains("1 kernel with the same"));
    of(&spilling, &["--fail-above", "1"]).fails("has no time");
    of(run_of(BEFORE, &[100]).path(), &[]).fails("1.hsaco: no trace here");
}

#[test]
fn waves_that_run_side_by_side_are_one_sample() {
    let kernel = assemble("gfx942", "v_rcp_f32 v0, v0 \n s_endpgm");
    // 32 waves at a time. Taken one by one, they would make the difference look certain.
    let [a, b] = [[1000, 1400, 1200], [1500, 1100, 1300]].map(|stalls| {
        let plan = |index: u8| {
            let rules = Rules::default().stall("v_rcp", stalls[usize::from(index / 32)]);
            starting_at(100 + 5000 * u64::from(index / 32), wave(&kernel, index % 4, index / 4 % 8, rules))
        };
        Scene::new(&kernel, (0..96).map(plan))
    });
    let cycles = diff(&a, &b, &["--json"]).ok().json()["kernels"][0]["cycles"].take();
    assert!(cycles["difference"] == 100.0 && cycles["significant"] == false, "{cycles:#}");
}

#[test]
fn kernels_are_matched_by_name_and_a_lone_one_by_being_alone() {
    let source =
        ["x", "y", "z"].map(|name| format!("kernel void {name}(global int* out) {{ *out = '{name}'; }}")).join("\n");
    let kernel = Compile::opencl(&source).run("gfx942").unwrap();
    let of = |names: &[&str]| {
        let plan = |(slot, name): (u8, &&str)| {
            Plan::new(Slot::new(0, 0, 0, slot), kernel.entry(name).unwrap(), Rules::default())
        };
        Scene::new(&kernel, (0..).zip(names).map(plan))
    };
    let comparison = diff(&of(&["x", "y"]), &of(&["z", "y"]), &["--json"]).ok().json();
    let [both] = items(&comparison["kernels"]) else { panic!("{comparison:#}") };
    assert_eq!(
        [&both["a"]["name"], &both["b"]["name"], &comparison["only_in_a"][0], &comparison["only_in_b"][0]],
        ["y", "y", "x", "z"]
    );
    assert!(diff(&of(&["x"]), &of(&["z"]), &[]).ok().stdout.starts_with("x -> z\n"));
    diff(&of(&["x", "y"]), &of(&["z"]), &["--fail-above", "1"]).fails("no kernel in common");
}

#[test]
fn a_capture_with_no_traced_wave_cannot_pass_for_unchanged() {
    let kernel = assemble("gfx942", BEFORE);
    let empty = Scene::new(&kernel, [Plan { slot: Slot::new(0, 3, 0, 0), ..wave(&kernel, 0, 0, Rules::default()) }]);
    let run = diff(&run_of(BEFORE, &[100]), &empty, &["--fail-above", "1"]).run();
    assert!(run.status == 1 && run.stderr.contains("nothing to compare"), "{run:#?}");
}
