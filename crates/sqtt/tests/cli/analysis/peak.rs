//! The account of each SIMD's cycles, held against counts made cycle by cycle.

use std::collections::BTreeMap;

use trace_decoder::Category;
use trace_decoder::encode::Seeded;

use super::*;

/// It holds gfx942's matrix unit for 16 cycles.
pub const MFMA: &str = "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]";

/// Each unit, with the start of its instructions and the cause that they are.
const UNITS: [(&str, &str, &str); 5] = [
    ("matrix", "v_mfma", "matrix"),
    ("valu", "v_", "valu"),
    ("lds", "ds_", "lds_issue"),
    ("vmem", "global_", "vmem_issue"),
    ("scalar", "s_cbranch", "scalar"),
];

fn idle(account: &Value) -> BTreeMap<String, u64> {
    account["idle"].as_object().unwrap().iter().map(|(cause, cycles)| (cause.clone(), number(cycles))).collect()
}

/// One gfx9 wave, cycle by cycle.
#[derive(Default)]
struct Life {
    slot: Slot,
    begin: usize,
    /// What it did in each cycle from then on.
    causes: Vec<&'static str>,
    /// The unit and the issue of each operation.
    operations: Vec<(usize, usize)>,
}

impl Life {
    fn at(&self, cycle: usize) -> Option<&'static str> {
        self.causes.get(cycle.checked_sub(self.begin)?).copied()
    }

    fn until(&mut self, time: Cycles, cause: &'static str) {
        self.causes.resize(self.causes.len().max(time.0 as usize - self.begin), cause);
    }
}

fn lives(scene: &Scene, kernel: &Kernel) -> Vec<Life> {
    let (mut running, mut ended, mut texts) = (BTreeMap::<_, Life>::new(), Vec::new(), BTreeMap::new());
    for truth in &scene.truths {
        match *truth {
            Truth::Start { slot, time } => {
                drop(running.insert(slot, Life { slot, begin: time.0 as usize, ..Life::default() }))
            }
            Truth::Row { slot, pc, row } => {
                let text =
                    texts.entry(pc.address).or_insert_with(|| kernel.object.instruction(pc.address).unwrap().text);
                let (life, unit) =
                    (running.get_mut(&slot).unwrap(), UNITS.iter().position(|it| text.starts_with(it.1)));
                let cause = match unit {
                    Some(unit) => UNITS[unit].2,
                    None if text.contains("vmcnt") => "global_latency",
                    None if text.contains("lgkmcnt") => "lds_latency",
                    None => "drain",
                };
                let gap = if row.category == Category::Message { cause } else { "gaps" };
                life.until(row.time, if life.causes.is_empty() { "launch" } else { gap });
                life.until(row.end(), cause);
                life.operations.extend(unit.map(|unit| (unit, row.issued().0 as usize)));
            }
            Truth::End { slot, time } => {
                let mut life = running.remove(&slot).unwrap();
                life.until(time + 4, "drain");
                ended.push(life);
            }
            Truth::Word(_) => {}
        }
    }
    ended.sort_by_key(|life| life.slot);
    ended
}

#[test]
fn each_idle_cycle_goes_to_the_wave_that_issues_next_over_many_segments_and_waves() {
    let body = format!(
        "top: global_load_dword v1, v0, s[0:1] \n ds_read_b64 v[2:3], v0 \n s_waitcnt vmcnt(0) \n v_add_f32 v4, v4, v1
        s_waitcnt lgkmcnt(0) \n {MFMA} \n {MFMA} \n v_mul_f32 v4, v4, v1 \n s_cbranch_scc1 top \n s_endpgm"
    );
    let kernel = assemble("gfx942", &body);
    let plan = |index: u8| {
        let script = Seeded::new(index.into()).with_trips(1200 / (1 + u64::from(index)));
        Plan {
            waves: 1 + u64::from(index),
            ..starting_at(100 + 5000 * u64::from(index), wave(&kernel, index / 3, index, script))
        }
    };
    let scene = Scene::new(&kernel, (0..6).map(plan));
    let (lives, explained) = (lives(&scene, &kernel), scene.explained());
    let length = lives.iter().map(|life| life.begin + life.causes.len()).max().unwrap() + 64;

    let (mut exposed, mut workless) = (0, 0);
    let mut accounts = UNITS.map(|_| (0, BTreeMap::<String, u64>::new()));
    for simd in 0..2 {
        let lives = Vec::from_iter(lives.iter().filter(|life| life.slot.simd() == simd));
        let mut works = vec![false; length];
        for (unit, (busy, idle)) in accounts.iter_mut().enumerate() {
            let issues = |(index, life): (usize, &&Life)| {
                Vec::from_iter(life.operations.iter().filter(|it| it.0 == unit).map(|it| (it.1, index)))
            };
            let mut operations = Vec::from_iter(lives.iter().enumerate().flat_map(issues));
            operations.sort_unstable();
            let mut is_busy = vec![false; length];
            for &(issued, _) in &operations {
                let free = (issued..).find(|&cycle| !is_busy[cycle]).unwrap();
                if unit == 0 { is_busy[free..][..16].fill(true) } else { is_busy[issued..][..4].fill(true) }
            }
            let mut later = &operations[..];
            for cycle in 0..length {
                later = &later[later.iter().take_while(|it| it.0 <= cycle).count()..];
                let next = later.first().and_then(|&(_, index)| lives[index].at(cycle));
                works[cycle] |= is_busy[cycle];
                if is_busy[cycle] {
                    *busy += 1;
                } else if let Some(cause) = next.or_else(|| lives.iter().find_map(|life| life.at(cycle))) {
                    *idle.entry(cause.to_owned()).or_default() += 1;
                }
            }
        }
        for cycle in (0..length).filter(|&cycle| !works[cycle]) {
            let doing = || lives.iter().filter_map(|life| life.at(cycle));
            workless += doing().take(1).count() as u64;
            exposed += doing().filter(|cause| cause.ends_with("latency") || *cause == "drain").count() as u64;
        }
    }
    for ((name, ..), (busy, causes)) in UNITS.into_iter().zip(accounts) {
        let account = &explained[name];
        assert_eq!((number(&account["busy"]), idle(account)), (busy, causes.clone()), "{name}");
        assert_eq!(account["cycles"], busy + causes.values().sum::<u64>());
    }
    assert_eq!(
        [&explained["exposed"], &explained["simd_waiting_cycles"], &explained["estimated"]],
        [exposed, workless, 0]
    );
}

#[test]
fn an_operation_lasts_as_long_as_the_table_says_and_queues_behind_the_one_before() {
    let scaled = "v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:3], v[4:7], a[0:3] cbsz:4 blgp:4";
    for (target, operation, cycles) in [
        ("gfx942", MFMA, 16),
        ("gfx90a", "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3]", 32),
        ("gfx950", scaled, 16),
        ("gfx950", "v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:7], v[8:15], a[0:3]", 32),
        ("gfx1100", "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]", 32),
    ] {
        let kernel = assemble(target, &format!("{} s_sleep 9 \n s_endpgm", format!("{operation}\n").repeat(5)));
        let explained =
            Scene::new(&kernel, (0..2).map(|slot| wave(&kernel, 0, slot, Rules::default().stall("s_sleep", 1000))))
                .explained();
        let matrix = &explained["matrix"];
        assert_eq!([&matrix["busy"], &matrix["cycles"]], [10 * cycles, number(&explained["cycles"]) / 2], "{target}");
    }
}

#[test]
fn time_at_a_barrier_goes_to_what_held_the_last_wave() {
    let body = format!(
        "global_load_dword v1, v0, s[0:1] \n s_waitcnt vmcnt(0) \n v_rcp_f32 v1, v1 \n s_barrier \n {MFMA} \n s_endpgm"
    );
    let kernel = assemble("gfx942", &body);
    let late = wave(&kernel, 0, 0, Rules::default().stall("s_waitcnt", 600).stall("v_rcp", 400));
    let early = wave(&kernel, 1, 0, Rules::default().stall("s_barrier", 1000));
    let matrix = Scene::new(&kernel, [late, early]).explained()["matrix"].take();
    let causes = idle(&matrix);
    // Both SIMDs are charged, but for the few cycles that the early wave spent on its own way there.
    assert!((1190..1210).contains(&causes["global_latency"]) && (800..820).contains(&causes["valu"]), "{matrix}");
    assert!(causes["barrier"] <= 24 && (1000..1020).contains(&number(&matrix["at_barriers"])), "{matrix}");

    let alone = Scene::new(&kernel, [wave(&kernel, 1, 0, Rules::default().stall("s_barrier", 1000))]);
    assert_eq!(alone.explained()["matrix"]["idle"]["barrier"], 1008);
}

#[test]
fn a_loop_counts_the_time_in_which_the_simd_holds_any_wave_in_it() {
    let kernel =
        assemble("gfx942", &format!("s_sleep 9 \n top: {MFMA} \n v_rcp_f32 v0, v0 \n s_cbranch_scc1 top \n s_endpgm"));
    // A trip takes 100 cycles, and the second wave enters 500 cycles after the first.
    let plan = |slot, asleep| {
        wave(&kernel, 0, slot, Rules::default().trips("s_cbranch", 10).stall("v_rcp", 88).stall("s_sleep", asleep))
    };
    let explained = Scene::new(&kernel, [plan(0, 4000), plan(1, 4500)]).explained();
    assert_eq!(explained["loops"][0]["matrix"], serde_json::json!({"busy": 320, "cycles": 1500}));
    assert_eq!(explained["bound"]["main_loop_use"], 320.0 / 1500.0);
}

#[test]
fn the_states_are_those_of_the_report_on_every_gpu() {
    let source = "kernel void k(global float* data, int n) {
        for (int i = 0; i < n; i++) { data[__builtin_amdgcn_workitem_id_x()] += data[i]; __builtin_amdgcn_s_barrier(); }
    }";
    for target in TARGETS {
        let kernel = Compile::opencl(source).run(target).unwrap();
        let plan = |slot| Plan::new(Slot::new(0, 0, 0, slot), kernel.entry("k").unwrap(), Seeded::new(slot.into()));
        let scene = Scene::new(&kernel, (0..3).map(plan));
        let (time, report) = (scene.explained()["time"].take(), scene.json("report"));
        let states = &items(&report["functions"]).iter().find(|row| row["kind"] == "kernel").unwrap()["total_states"];
        assert!(["executing", "stalled", "idle"].iter().all(|state| time[state] == states[state]), "{time} {states}");
        assert_eq!(
            states["waiting"],
            ["memory", "barriers", "other_waits"].map(|it| number(&time[it])).iter().sum::<u64>()
        );
    }
}

#[test]
fn without_code_the_other_units_are_still_accounted_for() {
    let kernel = assemble(
        "gfx942",
        &format!("{MFMA} \n ds_read_b32 v1, v0 \n s_waitcnt lgkmcnt(0) \n v_mov_b32 v0, 0 \n s_endpgm"),
    );
    let scene = Scene::new(&kernel, [wave(&kernel, 0, 0, Rules::default().stall("s_waitcnt", 400))]);
    let objects = std::fs::read_dir(scene.path()).unwrap().map(|entry| entry.unwrap().path());
    objects.filter(|path| path.extension().unwrap() == "out").for_each(|path| std::fs::remove_file(path).unwrap());
    let explained = scene.explained();
    assert!(explained["matrix"].is_null());
    assert_eq!(
        [&explained["valu"]["busy"], &explained["lds"]["busy"], &explained["valu"]["cycles"]],
        [8, 4, number(&explained["cycles"])]
    );
    assert_eq!(explained["findings"][0]["kind"], "unknown-waits");
}
