//! The loops and the occupancy that `explain` finds.

use trace_decoder::encode::{Happening, Interruption, Seeded};

use super::*;

const NESTED: &str = "s_mov_b32 s0, 0
    outer: v_mov_b32 v0, 0
    inner: v_add_f32 v0, v0, v1
    v_mul_f32 v0, v0, v1
    s_cbranch_scc1 inner
    s_cbranch_vccnz outer
    s_mov_b32 s1, 0
    s_endpgm";

fn nested_rules() -> Rules {
    Rules::default().trips("s_cbranch_scc1", 5).trips("s_cbranch_vccnz", 3).stall("v_mul", 100)
}

#[test]
fn nested_loops_have_their_trips_pace_and_phases_on_every_generation() {
    for target in TARGETS {
        let kernel = assemble(target, NESTED);
        let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, nested_rules())]);
        let explained = scene.explained();
        let [outer, inner] = items(&explained["loops"]) else { panic!("{target}: {explained:#}") };
        let counts = |found: &Value| ["entries", "iterations", "depth"].map(|field| number(&found[field]));
        assert_eq!((counts(outer), counts(inner)), ([1, 3, 0], [3, 15, 1]), "{target}");
        assert_eq!((body_line(outer), body_line(inner)), (6, 5));
        assert_eq!(inner["trips"], 5.0);
        assert_eq!(inner["mix"], serde_json::json!({"valu": 2.0, "branch": 1.0}));
        assert_eq!(outer["mix"], serde_json::json!({"valu": 11.0, "branch": 6.0}));

        let starts_of = |found: &Value| -> Vec<u64> {
            scene.rows().filter(|it| it.1 == found["header"]["address"]).map(|(.., row)| row.time.0).collect()
        };
        let (outer_starts, inner_starts) = (starts_of(outer), starts_of(inner));
        let pace = inner_starts[1] - inner_starts[0];
        assert_eq!(inner["cycles_per_iteration"]["p50"], pace);
        assert_eq!(inner["cycles"], 15 * pace);
        assert_eq!(inner["time"]["stalled"], 15 * 100);
        assert_eq!(inner["between"], 2 * (outer_starts[1] - outer_starts[0] - 5 * pace));
        assert_eq!(outer["prologue"], outer_starts[0] - 100);
        for found in [outer, inner] {
            let phases = ["prologue", "cycles", "between", "epilogue"].map(|phase| number(&found[phase]));
            assert_eq!(explained["cycles"], phases.iter().sum::<u64>());
        }
    }
}

#[test]
fn percentiles_show_a_rare_slow_iteration_and_a_cold_block_is_no_loop() {
    let body = "top: v_mov_b32 v0, 0 \n s_cbranch_vccz cold \n back: s_cbranch_scc1 top \n s_endpgm
        cold: v_rcp_f32 v0, v0 \n s_branch back";
    let kernel = assemble("gfx942", body);
    let every_twentieth = "-".repeat(19) + "T";
    let rules = Rules::default().trips("s_cbranch_scc1", 100).branch("s_cbranch_vccz", &every_twentieth);
    let explained = Scene::new(&kernel, [wave(&kernel, 0, 0, rules.stall("v_rcp", 5000))]).explained();
    let [found] = items(&explained["loops"]) else { panic!("{explained:#}") };
    let [p90, p99] = ["p90", "p99"].map(|it| number(&found["cycles_per_iteration"][it]));
    assert!(p90 == 12 && (4850..5200).contains(&p99), "{found:#}");
    assert_eq!(found["iterations"], 100);
}

#[test]
fn the_failing_test_of_a_while_loop_is_no_trip_and_a_loop_that_never_goes_round_is_none() {
    let body = "top: s_cbranch_scc1 once \n v_mov_b32 v0, 0 \n v_mov_b32 v1, 0 \n s_branch top
        once: v_mov_b32 v2, 0 \n s_cbranch_vccz once \n s_endpgm";
    let kernel = assemble("gfx1100", body);
    let explained =
        Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default().branch("s_cbranch_scc1", "----T"))]).explained();
    let [found] = items(&explained["loops"]) else { panic!("{explained:#}") };
    assert_eq!(found["trips"], 4.0);
}

#[test]
fn a_call_does_not_leave_the_loop_around_it() {
    let source = "__attribute__((noinline)) float power(float x, int n) {
            _Pragma(\"nounroll\") do x *= x; while (--n);
            return x;
        }
        kernel void kernel_(global float* data, int n) {
            _Pragma(\"nounroll\") do data[n] = power(data[n], n); while (--n);
        }";
    for target in ["gfx942", "gfx1201"] {
        let kernel = Compile::opencl(source).run(target).unwrap();
        let plan = Plan::new(Slot::default(), kernel.entry("kernel_").unwrap(), Seeded::new(1).with_trips(6));
        let scene = Scene::new(&kernel, [plan]);
        let explained = scene.explained();
        let [outer, inner] = items(&explained["loops"]) else { panic!("{explained:#}") };
        assert_eq!([&outer["header"]["function"], &inner["header"]["function"]], ["kernel_", "power"]);
        assert_eq!([outer, inner].map(|it| (number(&it["entries"]), number(&it["iterations"]))), [(1, 6), (6, 36)]);
        let waited = |found: &Value| number(&found["time"]["memory"]) + number(&found["time"]["stalled"]);
        let body = number(&outer["addresses"][0])..=number(&outer["addresses"][1]);
        let callee = kernel.object.function_named("power").unwrap().range();
        let rows = scene.rows().filter(|(_, address, _)| body.contains(address) || callee.contains(address));
        let delays: u64 = rows.map(|(.., row)| u64::from(row.stall)).sum();
        assert_eq!(waited(outer) + number(&outer["time"]["other_waits"]), delays, "{target}");
        assert!(outer["source"].as_str().unwrap().ends_with("kernel.cl:6"));
    }
}

#[test]
fn kernels_that_share_a_function_keep_their_own_trips_through_it() {
    let source = "__attribute__((noinline)) float power(float x, int n) {
            _Pragma(\"nounroll\") do x *= x; while (--n);
            return x;
        }
        kernel void many(global float* data, int n) { data[0] = power(data[0], n); }
        kernel void few(global float* data, int n) { data[1] = power(data[1], n); }";
    let kernel = Compile::opencl(source).run("gfx942").unwrap();
    let plan = |slot, name, trips| {
        Plan::new(Slot::new(0, 0, 0, slot), kernel.entry(name).unwrap(), Seeded::new(1).with_trips(trips))
    };
    let all = Scene::new(&kernel, [plan(0, "few", 1500), plan(1, "many", 4000)]).json("explain");
    let found =
        items(&all["kernels"]).iter().map(|it| (it["name"].as_str().unwrap(), number(&it["loops"][0]["iterations"])));
    assert_eq!(found.collect::<Vec<_>>(), [("many", 4000), ("few", 1500)]);
}

#[test]
fn loops_may_begin_and_calls_return_at_instructions_that_leave_no_row() {
    let body = "outer: s_wait_alu 0xfffe
        inner: s_delay_alu instid0(VALU_DEP_1)
        s_nop 0
        v_add_f32 v0, v0, v1
        s_cbranch_scc1 inner
        s_call_b64 s[30:31], helper
        s_wait_alu 0xfffe
        s_cbranch_vccnz outer
        s_endpgm
        helper: v_mov_b32 v0, 0
        s_setpc_b64 s[30:31]";
    let kernel = assemble("gfx1201", body);
    let explained = Scene::new(&kernel, [wave(&kernel, 0, 0, nested_rules())]).explained();
    let counts = items(&explained["loops"]).iter().map(|it| (number(&it["entries"]), number(&it["iterations"])));
    assert_eq!(counts.collect::<Vec<_>>(), [(1, 3), (3, 15)]);
}

#[test]
fn a_trap_does_not_end_a_loop() {
    struct Trapped(Rules, u32);
    impl Script for Trapped {
        fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
            self.0.is_taken(visit, target)
        }
        fn timing(&mut self, _: &Visit<'_>) -> Timing {
            self.1 += 1;
            Timing { interruption: (self.1 == 10).then_some(Interruption::Trap(400)), ..Timing::default() }
        }
    }
    let kernel = assemble("gfx1100", NESTED);
    let explained = Scene::new(&kernel, [wave(&kernel, 0, 0, Trapped(nested_rules(), 0))]).explained();
    assert_eq!([&explained["loops"][1]["entries"], &explained["loops"][1]["iterations"]], [3, 15]);
}

#[test]
fn lost_tokens_make_no_long_iteration() {
    let kernel = assemble("gfx1100", "top: v_mov_b32 v0, 0 \n s_cbranch_scc1 top \n s_endpgm");
    let mut trace = kernel.trace();
    trace.run(wave(&kernel, 0, 0, Rules::default().trips("s_cbranch", 1000).stall("v_mov", 20)));
    trace.at(Cycles(5000), Happening::Loss(3000));
    let all = Scene::of_trace(&kernel, trace).json("explain");
    let found = &all["kernels"][0]["loops"][0];
    assert_eq!(all["verdict"], "partial");
    assert!(number(&found["iterations"]) > 200 && number(&found["cycles_per_iteration"]["max"]) < 30, "{found:#}");
}

#[test]
fn engines_and_dispatches_add_up_the_same_on_any_number_of_threads() {
    let kernel = assemble("gfx942", NESTED);
    let folder = tempfile::tempdir().unwrap();
    for (dispatch, engine) in [(1, 0), (1, 1), (2, 0)] {
        let mut trace = kernel.trace();
        trace.run(Plan { waves: 2, ..wave(&kernel, 0, 0, Seeded::new(2 * dispatch + u64::from(engine))) });
        Capture::create(folder.path(), &kernel).unwrap().add(dispatch, engine, trace, |_| {}).unwrap();
    }
    let [one, three] =
        ["1", "3"].map(|threads| sqtt(["explain", "--json", "--threads", threads]).arg(folder.path()).ok());
    assert_eq!(one.stdout, three.stdout);
    let [explained] = &items(&one.json()["kernels"]).to_vec()[..] else { panic!("{one:#?}") };
    assert_eq!([&explained["dispatches"], &explained["waves"], &explained["loops"][1]["iterations"]], [2, 6, 6 * 16]);

    let report = sqtt(["report", "--json"]).arg(folder.path()).ok().json();
    let (time, states) = (&explained["time"], &crate::fixture::row(&report, "kernel")["total_states"]);
    assert_eq!([&explained["cycles"], &time["stalled"]], [&report["time"], &states["stalled"]]);
}

#[test]
fn batches_that_other_threads_settle_add_up_the_same() {
    let body = "top: ds_read_b32 v1, v0 \n s_waitcnt lgkmcnt(0) \n s_barrier \n v_add_f32 v0, v0, v1
        s_cbranch_scc1 top \n s_endpgm";
    let kernel = assemble("gfx942", body);
    let plan = |index: u8| Plan {
        waves: 12,
        ..wave(&kernel, index % 4, index / 4, Seeded::new(index.into()).with_trips(300))
    };
    let scene = Scene::new(&kernel, (0..12).map(plan));
    let [one, three] =
        ["1", "3"].map(|threads| sqtt(["explain", "--json", "--threads", threads]).arg(scene.path()).ok());
    assert_eq!(one.stdout, three.stdout);
    // Only a file of some size gets more than one thread.
    assert!(std::fs::read_dir(scene.path()).unwrap().any(|file| file.unwrap().metadata().unwrap().len() > 1 << 20));
}

#[test]
fn a_wave_without_instructions_counts_for_occupancy_alone() {
    let kernel = assemble("gfx1201", NESTED);
    let mut trace = kernel.trace();
    trace.instructions = false;
    trace.run(wave(&kernel, 0, 0, nested_rules()));
    let explained = Scene::of_trace(&kernel, trace).explained();
    assert_eq!([&explained["waves"], &explained["cycles"], &explained["occupancy"]["waves"]], [0, 0, 1]);
}

#[test]
fn occupancy_counts_waves_of_untraced_units_over_time() {
    let kernel = assemble("gfx942", "v_mov_b32 v0, 0 \n s_endpgm");
    let lasting = |cycles, cu, slot| Plan {
        slot: Slot::new(0, cu, 0, slot),
        ..wave(&kernel, 0, 0, Rules::default().stall("v_mov", cycles))
    };
    let plans = [lasting(96_000, 0, 0), lasting(48_000, 5, 0), lasting(48_000, 5, 1), lasting(48_000, 5, 2)];
    let occupancy = Scene::new(&kernel, plans).explained()["occupancy"].take();
    assert_eq!([&occupancy["waves"], &occupancy["simds"], &occupancy["peak"]], [4, 2, 3]);
    assert!((96_000..96_020).contains(&number(&occupancy["duration"])));
    let curve = &occupancy["curve"];
    for (found, expected) in
        [(&curve[0], 2.0), (&curve[22], 2.0), (&curve[25], 0.5), (&curve[47], 0.5), (&occupancy["mean"], 1.25)]
    {
        assert!((found.as_f64().unwrap() - expected).abs() < 0.01, "{occupancy:#}");
    }
}
