//! `sqtt diff`.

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

#[test]
fn the_exit_status_says_whether_b_is_slower_by_more_than_the_limit() {
    let (fast, slow) = (run_of(BEFORE, &[100, 104, 100]), run_of(BEFORE, &[120, 124, 120]));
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
fn a_difference_within_the_spread_is_noise() {
    let (a, b) = (run_of(BEFORE, &[100, 300, 200, 400]), run_of(BEFORE, &[400, 140, 340, 240]));
    let run = diff(&a, &b, &["--fail-above", "5"]).ok();
    assert!(run.stdout.contains("no change beyond the noise") && run.stderr.contains("within the noise"), "{run:#?}");
    let deviation = diff(&a, &b, &["--json"]).ok().json()["kernels"][0]["cycles"]["a"]["deviation"].as_f64().unwrap();
    assert!((deviation - 1290.99).abs() < 0.01, "{deviation}");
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
