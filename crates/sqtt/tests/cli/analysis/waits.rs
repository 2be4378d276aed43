//! The waits, exposed latency and barriers that `explain` finds.

use trace_decoder::encode::Seeded;

use super::*;

/// Each access of a wait, as its line in the body and its cycles.
fn charged(wait: &Value) -> Vec<(u64, u64)> {
    items(&wait["accesses"]).iter().map(|access| (body_line(access), number(&access["cycles"]))).collect()
}

#[test]
fn a_wait_is_charged_to_the_youngest_load_that_it_needs_even_from_the_iteration_before() {
    for (target, load, wait) in [
        ("gfx942", "global_load_dword", "s_waitcnt vmcnt(1)"),
        ("gfx1100", "global_load_b32", "s_waitcnt vmcnt(1)"),
        ("gfx1201", "global_load_b32", "s_wait_loadcnt 0x1"),
    ] {
        let [first, second, third] = [1, 2, 3].map(|register| format!("{load} v{register}, v0, s[0:1]"));
        let body = format!("{first} \n top: {second} \n {wait} \n {third} \n s_cbranch_scc1 top \n s_endpgm");
        let kernel = assemble(target, &body);
        let scene =
            Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default().trips("s_cbranch", 4).stall("s_wait", 400))]);
        let found = scene.explained()["waits"][0].take();
        let each = scene.rows().map(|(.., row)| u64::from(row.stall)).max().unwrap();
        assert_eq!(charged(&found), [(4, 3 * each), (1, each), (2, 0)], "{target}");
        assert_eq!([&found["hits"], &found["cycles"], &found["ambiguous"]], [4, 4 * each, 0]);
        assert!(scene.text("explain").contains("75.0% for 0x"));
    }
}

#[test]
fn scalar_loads_and_two_counters_are_ambiguous() {
    let body = "s_load_dword s4, s[0:1], 0x0 \n s_load_dword s5, s[0:1], 0x40 \n s_waitcnt lgkmcnt(0)
        ds_read_b32 v1, v0 \n ds_read_b32 v2, v0 \n global_load_dword v3, v0, s[0:1] \n s_waitcnt vmcnt(0) lgkmcnt(0)
        s_endpgm";
    let kernel = assemble("gfx942", body);
    let rules = Rules::default().stall("s_waitcnt vmcnt", 196).stall("s_waitcnt", 996);
    let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, rules)]);
    let explained = scene.explained();
    let [scalar, both] = items(&explained["waits"]) else { panic!("{explained:#}") };
    assert_eq!((charged(scalar), number(&scalar["ambiguous"])), (vec![(1, 500), (2, 500)], 1000));
    assert_eq!((charged(both), number(&both["ambiguous"])), (vec![(5, 100), (6, 100), (4, 0)], 200));
    assert_eq!(scene.text("explain").matches("ambiguous").count(), 2);
}

const STREAMING: &str = "top: global_load_dword v1, v0, s[0:1] \n s_waitcnt vmcnt(0) \n v_add_f32 v2, v2, v1
    v_mul_f32 v2, v2, v1 \n s_cbranch_scc1 top \n s_endpgm";

#[test]
fn only_work_on_the_same_simd_hides_a_wait() {
    let kernel = assemble(
        "gfx942",
        &STREAMING.replace("v_mul_f32", "spin: v_mul_f32 v2, v2, v1 \n s_cbranch_vccz spin \n v_mul_f32"),
    );
    let exposed_beside = |simd, rules: Rules| {
        let waiting = starting_at(1000, wave(&kernel, 0, 0, Rules::default().stall("s_waitcnt", 4000)));
        number(&Scene::new(&kernel, [waiting, wave(&kernel, simd, 1, rules)]).explained()["waits"][0]["exposed"])
    };
    // The other wave ends about half way through the wait.
    let (working, stalled) = (Rules::default().trips("s_cbranch_vccz", 360), Rules::default().stall("v_add", 2900));
    assert!((1950..2050).contains(&exposed_beside(0, working.clone())));
    assert_eq!(exposed_beside(1, working), 4004 + 4);
    assert!(exposed_beside(0, stalled) > 3950);
}

#[test]
fn a_wave_that_sleeps_through_a_long_run_is_estimated_and_said_to_be() {
    let kernel = assemble("gfx942", STREAMING);
    let sleeper = wave(&kernel, 0, 0, Rules::default().stall("s_waitcnt", 12_000_000));
    // It waits for 20 cycles in every 36.
    let runner = wave(&kernel, 0, 1, Rules::default().trips("s_cbranch", 340_000).stall("s_waitcnt", 16));
    let scene = Scene::new(&kernel, [sleeper, runner]);
    let explained = scene.explained();
    let expected = (340_000.0 * 20.0) + 12_000_000.0 * 20.0 / 36.0;
    assert!((number(&explained["exposed"]) as f64 / expected - 1.0).abs() < 0.01, "{}", explained["exposed"]);
    assert!(number(&explained["estimated"]) > 0);
}

#[test]
fn a_barrier_names_the_wave_that_came_last_and_what_held_it() {
    for (target, barrier) in
        [("gfx942", "s_barrier"), ("gfx1100", "s_barrier"), ("gfx1201", "s_barrier_signal -1 \n s_barrier_wait -1")]
    {
        let kernel = assemble(
            target,
            &format!("v_mov_b32 v0, 0 \n v_rcp_f32 v0, v0 \n {barrier} \n v_mov_b32 v1, 0 \n s_endpgm"),
        );
        let waits_at = if target == "gfx1201" { "s_barrier_wait" } else { "s_barrier" };
        let plan =
            |slot, late, waited| wave(&kernel, 0, slot, Rules::default().stall("v_rcp", late).stall(waits_at, waited));
        // Slots 0 to 2 are one workgroup. Slot 3 is of another, and waits for a wave that is not traced.
        let scene = Scene::new(&kernel, [plan(0, 0, 1000), plan(1, 1000, 0), plan(2, 400, 600), plan(3, 0, 2000)]);
        let found = scene.explained()["barriers"][0].take();
        let lost = |slots: std::ops::Range<u8>| -> u64 {
            let at_barrier = scene.rows().filter(|it| it.1 == found["address"] && slots.contains(&it.0.wave()));
            at_barrier.map(|(.., row)| u64::from(row.stall)).sum()
        };
        assert!(lost(0..3) >= 1600);
        assert_eq!([&found["hits"], &found["cycles"], &found["untraced"]], [4, lost(0..4), lost(3..4)], "{target}");
        assert_eq!(found["last_waves"], serde_json::json!([{"simd": 0, "slot": 1, "cycles": lost(0..3)}]));
        assert_eq!(body_line(&found["delays"][0]), 2);
    }
}

#[test]
fn a_busy_kernel_is_answered_on_one_screen_and_its_lists_are_cut_until_all_is_asked_for() {
    let stage = |index| {
        format!(
            "top{index}: s_load_dword s4, s[0:1], 0x0 \n {} \n s_barrier \n s_cbranch_scc1 top{index} \n",
            "ds_read_b32 v1, v0 \n s_waitcnt lgkmcnt(0)"
        )
    };
    let kernel = assemble("gfx942", &((0..12).map(stage).collect::<String>() + "s_endpgm"));
    let scene = Scene::new(&kernel, (0..4).map(|slot| wave(&kernel, 0, slot, Seeded::new(slot.into()))));
    let screen = scene.text("explain");
    let answer = screen.lines().take_while(|line| !line.starts_with("Units"));
    assert!(answer.count() <= 32 && screen.lines().all(|line| line.chars().count() <= 120), "{screen}");
    assert!(screen.contains("Loops (3 of 12)") && screen.contains("Waits for memory (3 of 12)"), "{screen}");
    assert_eq!(sqtt(["explain", "--all"]).arg(scene.path()).ok().stdout.matches("  s_waitcnt lgkmcnt(0)").count(), 12);

    let top = sqtt(["explain", "--top", "2"]).arg(scene.path()).ok().stdout;
    assert!(top.contains("Loops (2 of 12)") && top.contains("Waits for memory (2 of 12)"), "{top}");
    let (all, top) = (scene.explained(), sqtt(["explain", "--json", "--top", "2"]).arg(scene.path()).ok().json());
    for list in ["loops", "waits", "barriers", "findings"] {
        let firsts = |kernel: &Value| {
            Vec::from_iter(items(&kernel[list]).iter().map(|it| [&it["cycles"], &it["share"]].map(Value::clone)))
        };
        assert!(items(&all[list]).len() > 2);
        assert_eq!(firsts(&top["kernels"][0]), firsts(&all)[..2], "{list}");
    }
}
