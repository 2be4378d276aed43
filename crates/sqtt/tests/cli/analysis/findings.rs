//! Kernels that are built with one fault each, and the limits on occupancy.

use trace_decoder::Dispatch;

use super::peak::MFMA;
use super::*;

/// A loop of eight matrix operations, which alone would keep the unit busy, and `fault`.
fn gemm(fault: &str) -> Kernel {
    assemble("gfx942", &format!("top: {fault} \n {} s_cbranch_scc1 top \n s_endpgm", format!("{MFMA}\n").repeat(8)))
}

fn rules() -> Rules {
    Rules::default().trips("s_cbranch_scc1", 50).stall("v_mfma", 12)
}

/// One wave on each SIMD of the traced compute unit.
fn run(kernel: &Kernel, rules: Rules) -> Scene {
    Scene::new(kernel, (0..4).map(|simd| wave(kernel, simd, 0, rules.clone())))
}

/// Each compute unit runs its number of `rounds`: workgroups of four waves, one after the other.
fn launch(kernel: &Kernel, dispatch: Dispatch, rounds: &[u64], rules: Rules) -> Scene {
    let (mut trace, entry) = (kernel.trace(), kernel.entry("kernel").unwrap());
    trace.describe(Dispatch { entry, workgroup_size: [256, 1, 1], ..dispatch });
    for (cu, &waves) in (0..).zip(rounds) {
        (0..4).for_each(|simd| trace.run(Plan { waves, ..Plan::new(Slot::new(0, cu, simd, 0), entry, rules.clone()) }));
    }
    Scene::of_trace(kernel, trace)
}

fn first_finding(scene: &Scene) -> Value {
    let explained = scene.explained();
    let shares = Vec::from_iter(items(&explained["findings"]).iter().map(|it| it["share"].as_f64().unwrap()));
    assert!(shares.is_sorted_by(|one, next| one >= next), "{shares:?}");
    explained["findings"][0].clone()
}

fn says(finding: &Value, field: &str, words: &str) -> bool {
    finding[field].as_str().is_some_and(|text| text.contains(words))
}

const LOAD: &str = "global_load_dwordx4 v[4:7], v0, s[0:1]";

#[test]
fn a_clean_kernel_gets_no_advice() {
    let scene = run(&gemm("v_add_u32 v9, v9, v8"), rules());
    let explained = scene.explained();
    assert!(items(&explained["findings"]).is_empty() && explained["bound"]["near_limit"] == true, "{explained:#}");
    assert!(scene.text("explain").contains("near its limit"));
}

#[test]
fn each_fault_is_found_first_on_its_own_line() {
    let repeated = |text: &str, times| vec![text; times].join("\n");
    let waited = |access: &str, wait: &str| format!("{access} \n s_waitcnt {wait}(0)");
    let wide_read = "ds_read_b128 v[4:7], v0";
    for (fault, stall, kind, field, words) in [
        (waited(LOAD, "vmcnt"), ("s_waitcnt", 500), "global-latency", "advice", "Issue the load earlier"),
        (repeated(LOAD, 2), ("global_load", 200), "global-issue", "message", "stall for 200 cycles each"),
        (repeated("global_load_ushort v4, v0, s[0:1]", 8), ("global_load", 40), "global-issue", "message", "2 bytes"),
        (
            repeated("ds_read_u8 v4, v0", 24),
            ("ds_read", 8),
            "lds",
            "message",
            "24 of the 24 LDS instructions in each trip are ds_read_u8",
        ),
        (repeated(wide_read, 4), ("ds_read", 60), "lds", "advice", "bank conflicts"),
        (waited(wide_read, "lgkmcnt"), ("s_waitcnt", 120), "lds", "advice", "Read from LDS earlier"),
        (
            waited("s_load_dword s4, s[0:1], 0x0", "lgkmcnt"),
            ("s_waitcnt", 200),
            "scalar-latency",
            "message",
            "s_load_dword",
        ),
        (waited("scratch_load_dword v4, off, off", "vmcnt"), ("s_waitcnt", 300), "spills", "message", "main loop"),
        (repeated("v_add_u32 v4, v4, v5", 60), ("v_add", 0), "vector-work", "advice", "Hoist address arithmetic"),
        (repeated("v_cvt_f16_f32 v4, v5", 60), ("v_cvt", 0), "vector-work", "message", "conversions"),
        (repeated("s_add_u32 s4, s4, s5", 60), ("s_add", 0), "scalar-work", "message", "61 in each trip"),
        ("s_barrier".to_owned(), ("s_barrier", 400), "barrier", "advice", "fewer barriers"),
        ("s_sleep 4".to_owned(), ("s_sleep", 256), "sleep", "advice", "Shorten"),
    ] {
        let finding = first_finding(&run(&gemm(&fault), rules().stall(stall.0, stall.1)));
        assert!(finding["kind"] == kind && says(&finding, field, words), "{fault}: {finding:#}");
        assert!(body_line(&finding) <= fault.lines().count() as u64, "{fault}: {finding:#}");
    }
}

#[test]
fn a_finding_has_the_share_and_the_gain_of_the_cycles_that_the_fault_adds() {
    let kernel = gemm(&format!("{LOAD} \n s_waitcnt vmcnt(0)"));
    let [fast, slow] = [0, 500].map(|stall| run(&kernel, rules().stall("s_waitcnt", stall)));
    let gain = number(&slow.explained()["cycles"]) as f64 / number(&fast.explained()["cycles"]) as f64;
    let finding = first_finding(&slow);
    assert!((finding["gain"].as_f64().unwrap() / gain - 1.0).abs() < 0.01, "{gain} {finding:#}");
    let entry = kernel.entry("kernel").unwrap().address;
    assert_eq!(finding["addresses"], serde_json::json!([entry + 8, entry]));
}

#[test]
fn a_finding_quotes_its_source_line_from_where_the_user_says_it_is() {
    let source = "kernel void k(global float* data) {\n    data[1] = 2 * data[__builtin_amdgcn_workitem_id_x()];\n}\n";
    let kernel = Compile::opencl(source).run("gfx942").unwrap();
    let rules = Rules::default().stall("s_waitcnt vmcnt", 900);
    let scene = Scene::new(&kernel, [Plan::new(Slot::default(), kernel.entry("k").unwrap(), rules)]);
    assert!(first_finding(&scene)["source_text"].is_null());

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.cl"), source).unwrap();
    let text = sqtt(["explain", "--source-dir"]).arg(folder.path()).arg(scene.path()).ok().stdout;
    assert!(text.contains("kernel.cl:2  data[1] = 2 * data["), "{text}");
}

#[test]
fn a_wait_on_two_memories_is_for_the_one_that_its_length_suggests() {
    let kernel = gemm(&format!("{LOAD} \n ds_read_b128 v[8:11], v0 \n s_waitcnt vmcnt(0) lgkmcnt(0)"));
    let kinds = [80, 800].map(|stall| first_finding(&run(&kernel, rules().stall("s_waitcnt", stall)))["kind"].take());
    assert_eq!(kinds, ["lds", "global-latency"]);
}

#[test]
fn a_kernel_without_matrix_work_is_judged_by_its_valu() {
    let adds = "v_fma_f32 v2, v2, v3, v4 \n".repeat(40);
    for (target, load, wait) in [
        ("gfx942", LOAD, "s_waitcnt vmcnt(0)"),
        ("gfx1201", "global_load_b128 v[4:7], v0, s[0:1]", "s_wait_loadcnt 0x0"),
    ] {
        let kernel = assemble(target, &format!("top: {load} \n {wait} \n {adds} s_cbranch_scc1 top \n s_endpgm"));
        let [clean, slow] =
            [0, 600].map(|stall| Scene::new(&kernel, [wave(&kernel, 0, 0, rules().stall("s_wait", stall))]));
        let explained = clean.explained();
        assert!(explained["bound"]["unit"] == "valu" && items(&explained["findings"]).is_empty(), "{explained:#}");
        assert_eq!(explained["matrix"]["busy"], 0);
        assert_eq!(first_finding(&slow)["kind"], "global-latency");
    }
}

#[test]
fn a_wave_with_more_matrix_work_than_the_others_is_a_fault_of_the_barrier() {
    let kernel = assemble("gfx942", &format!("top: {MFMA} \n s_cbranch_scc1 top \n s_barrier \n {MFMA} \n s_endpgm"));
    // A trip takes 16 cycles.
    let plan = |simd| {
        let (trips, waited) = if simd == 0 { (101, 0) } else { (1, 1600) };
        wave(&kernel, simd, 0, Rules::default().trips("s_cbranch", trips).stall("v_mfma", 8).stall("s_barrier", waited))
    };
    let finding = first_finding(&Scene::new(&kernel, (0..4).map(plan)));
    assert!(finding["kind"] == "barrier" && says(&finding, "advice", "evenly"), "{finding:#}");
}

#[test]
fn waves_that_meet_at_different_barriers_of_one_loop_are_called_ping_pong() {
    let body = format!(
        "s_cbranch_vccz skip \n s_barrier \n skip: s_nop 0 \n top: v_mov_b32 v0, 0 \n s_barrier \n {MFMA} \n s_barrier
        s_cbranch_scc1 top \n s_endpgm"
    );
    let kernel = assemble("gfx942", &body);
    /// Lets a wave leave each barrier at the next multiple of 100 cycles, and come to it just before.
    struct InStep(Rules);
    impl Script for InStep {
        fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
            self.0.is_taken(visit, target)
        }
        fn timing(&mut self, visit: &Visit<'_>) -> Timing {
            let idle = if visit.text == "s_barrier" { 100 - visit.time.0 as u32 % 100 } else { 0 };
            Timing { idle, ..Timing::default() }
        }
    }
    let of = |second: &str| {
        let plan = |slot, skips| wave(&kernel, 0, slot, InStep(rules().branch("s_cbranch_vccz", skips)));
        Scene::new(&kernel, [plan(0, "T"), plan(1, second)])
    };
    let (staggered, together) = (of("-"), of("T"));
    let barriers = staggered.explained()["barriers"].take();
    assert!(barriers[0]["ping_pong"] == true && barriers[0]["meets"] == barriers[1]["address"], "{barriers:#}");
    assert!(staggered.text("explain").contains("ping-pong") && !together.text("explain").contains("ping-pong"));
}

#[test]
fn one_wave_a_simd_is_found_first_and_the_dispatch_says_what_to_shrink() {
    let kernel = gemm(&format!("{LOAD} \n s_waitcnt vmcnt(0)"));
    for (dispatch, limiter, need) in [
        (Dispatch { vgprs: 264, ..Dispatch::default() }, "vgprs", "256 VGPRs (8 fewer)"),
        (Dispatch { vgprs: 64, lds_blocks: 80, ..Dispatch::default() }, "lds", "32,768 B of LDS (8,192 less)"),
    ] {
        let scene = launch(&kernel, dispatch, &[2], rules().stall("s_waitcnt", 500));
        let (explained, finding) = (scene.explained(), first_finding(&scene));
        assert!(finding["kind"] == "occupancy" && says(&finding, "advice", need), "{finding:#}");
        assert_eq!(explained["occupancy"]["limiters"], serde_json::json!([limiter]));
        assert_eq!(
            [&explained["resources"]["vgprs"], &explained["resources"]["lds_bytes"]],
            [dispatch.vgprs, 512 * dispatch.lds_blocks]
        );
    }
}

#[test]
fn a_last_round_on_few_compute_units_is_a_tail() {
    let (kernel, dispatch) = (gemm("s_nop 0"), Dispatch { vgprs: 512, ..Dispatch::default() });
    let finding = first_finding(&launch(&kernel, dispatch, &[1, 1, 1, 2], rules()));
    assert!(finding["kind"] == "tail" && says(&finding, "message", "3 ran 1 workgroup and 1 ran 2"), "{finding:#}");
    assert!((finding["share"].as_f64().unwrap() - 3.0 / 8.0).abs() < 0.001);
    assert!(first_finding(&launch(&kernel, dispatch, &[2; 4], rules())).is_null());
}

#[test]
fn a_round_may_be_of_several_workgroups() {
    let dispatch = Dispatch { vgprs: 512, ..Dispatch::default() };
    let finding = first_finding(&launch(&gemm("s_nop 0"), dispatch, &[2, 2, 2, 4], rules()));
    assert!(says(&finding, "message", "3 ran 2 workgroups and 1 ran 4, which leaves 37.5% of 2 rounds"), "{finding:#}");
}

/// A matrix loop that keeps `live` vectors of four floats, in workgroups of 256 threads with 24 KiB of LDS.
pub fn compiled_gemm(live: u32) -> Kernel {
    let source = format!(
        "typedef float f4 __attribute__((ext_vector_type(4)));
        __attribute__((reqd_work_group_size(256, 1, 1))) __attribute__((amdgpu_num_vgpr(40)))
        kernel void k(global f4* data, int n) {{
            local float tile[6144];
            int id = __builtin_amdgcn_workitem_id_x();
            f4 sum = 0, kept[{live}];
            _Pragma(\"unroll\") for (int j = 0; j < {live}; j++) kept[j] = data[id + 256 * j];
            tile[id] = kept[0].x;
            _Pragma(\"nounroll\") for (int i = 0; i < n; i++) {{
                sum = __builtin_amdgcn_mfma_f32_16x16x4f32(tile[(id + i) % 6144], 1.0f, sum, 0, 0, 0);
                _Pragma(\"unroll\") for (int j = 0; j < {live}; j++) kept[j] *= kept[(j + 1) % {live}];
            }}
            _Pragma(\"unroll\") for (int j = 0; j < {live}; j++) data[id + 256 * j] = kept[j] + sum;
        }}"
    );
    Compile::opencl(&source).run("gfx942").unwrap()
}

#[test]
fn code_alone_gives_the_limiter_the_spills_and_the_best_matrix_use() {
    let folder = tempfile::tempdir().unwrap();
    let [lean, spilling] = [1, 60].map(|live| {
        let path = folder.path().join(format!("{live}.hsaco"));
        std::fs::write(&path, compiled_gemm(live).object.bytes()).unwrap();
        path
    });
    let explained = |path: &Path| sqtt(["explain", "--json"]).arg(path).ok().json()["kernels"][0].take();
    let kernel = explained(&lean);
    assert_eq!([&kernel["resources"]["lds_bytes"], &kernel["resources"]["workgroup_size"]], [24_576, 256]);
    assert_eq!((&kernel["occupancy"]["limiters"][0], &kernel["occupancy"]["limit"]), (&"lds".into(), &2.0.into()));
    let main = &kernel["loops"][0];
    assert_eq!([&main["mix"]["matrix"], &main["scratch_accesses"]], [1.0, 0.0]);
    // The operation holds the unit for 32 cycles, and each vector instruction takes 4 to issue.
    assert_eq!(main["best_matrix_use"]["use"], (32.0 / (4.0 + 4.0 * main["mix"]["valu"].as_f64().unwrap())).min(1.0));

    let kernel = explained(&spilling);
    assert!(
        number(&kernel["resources"]["spilled_vgprs"]) > 0
            && kernel["loops"][0]["scratch_accesses"].as_f64() > Some(0.0),
        "{kernel:#}"
    );
    assert!(sqtt(["explain"]).arg(&spilling).ok().stdout.contains("to scratch"));
    sqtt(["explain", "--kernel", "other"]).arg(&lean).fails("no AMD kernel's name contains `other`");
}

#[test]
fn the_answer_says_when_the_code_is_not_what_ran() {
    let body = |instruction: &str| format!("{} s_endpgm", format!("{instruction}\n").repeat(20));
    let [ran, other] = ["v_add_f32 v0, v0, v1", "ds_read_b32 v1, v0"].map(|it| assemble("gfx942", &body(it)));
    let scene = Scene::new(&ran, [wave(&ran, 0, 0, Rules::default())]);
    let is_said = || sqtt(["explain"]).arg(scene.path()).ok().stdout.contains("missing or wrong");
    assert!(!is_said());
    let files = std::fs::read_dir(scene.path()).unwrap().map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension().unwrap() == "out") {
        std::fs::write(path, other.object.bytes()).unwrap();
    }
    assert!(is_said());
}
