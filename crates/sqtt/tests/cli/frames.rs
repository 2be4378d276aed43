//! Functions derived from PCs and DWARF, with no markers.

use std::collections::BTreeMap;

use serde_json::json;
use synthetic_capture::{Compile, Kernel};
use trace_decoder::Pc;
use trace_decoder::encode::{Script, Seeded, Timing, Truth, Visit};

use crate::fixture::*;

const NESTED: &str = r#"
#define INLINE __attribute__((always_inline)) static
#define NAP(n) __asm__ volatile("s_sleep " #n)
INLINE void innermost(void) { NAP(1); }
__attribute__((noinline)) void leaf(void) { NAP(2); innermost(); NAP(2); }
INLINE void inner(int n) {
    #pragma nounroll
    do { NAP(3); leaf(); } while (--n);
}
__attribute__((noinline)) void called(int n) { NAP(4); inner(n); NAP(4); }
INLINE void outer(int n) { NAP(5); called(n); innermost(); NAP(5); }
kernel void solve(int n, int steps) {
    #pragma nounroll
    do { outer(n); } while (--steps);
}"#;

/// Each loop has five trips, and `s_sleep N` waits for 100 N cycles.
struct Naps(Seeded);

impl Script for Naps {
    fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
        self.0.is_taken(visit, target)
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        let nap = visit.text.strip_prefix("s_sleep ").map(|length| 100 * length.parse::<u32>().unwrap());
        Timing { stall: nap.unwrap_or(0), ..self.0.timing(visit) }
    }
}

/// The innermost function of each instruction that ran, with the cycles since the one before it ended.
fn scripted(kernel: &Kernel, fixture: &Fixture) -> Vec<(String, u64)> {
    let (mut rows, mut reached) = (Vec::new(), None);
    for truth in &fixture.truths {
        match truth {
            Truth::Row { pc, row, .. } => {
                let name = kernel.object.frames(pc.address)[0].name.to_string();
                rows.push((name, row.end().since(reached.replace(row.end()).unwrap_or(row.time))));
            }
            Truth::Start { .. } => reached = None,
            _ => {}
        }
    }
    rows
}

fn by_name(rows: Vec<(String, u64)>) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    rows.into_iter().for_each(|(name, cycles)| *sums.entry(name).or_default() += cycles);
    sums
}

#[test]
fn nested_inline_and_real_calls_give_the_scripted_tree() {
    for target in TARGETS {
        let kernel = Compile::opencl(NESTED).run(target).unwrap();
        let fixture = Fixture::of(&kernel, "solve", TRACED, 2, Naps(Seeded::new(3).with_trips(5)));
        let (report, own) = (fixture.report(), by_name(scripted(&kernel, &fixture)));
        let expected = [
            ("outer", 10, "inline"),
            ("called", 10, "call"),
            ("inner", 10, "inline"),
            ("leaf", 50, "call"),
            ("innermost", 60, "inline"),
        ];
        for (name, calls, origin) in expected {
            let [found_calls, _, found_own] = figures(&report, name);
            assert_eq!((found_calls, found_own), (calls, own[name]), "{target} {name}");
            assert_eq!(row(&report, name)["origins"], json!([origin]));
            let states = row(&report, name)["self_states"].as_object().unwrap();
            assert_eq!(states.values().map(|cycles| cycles.as_u64().unwrap()).sum::<u64>(), found_own);
        }
        let total = |name| figures(&report, name)[1];
        assert_eq!(total("inner"), own["inner"] + total("leaf"));
        assert_eq!(total("called"), own["called"] + total("inner"));
        assert_eq!(total("outer"), own.values().sum::<u64>() - own["solve"]);
        let waiting = |name| row(&report, name)["self_states"]["waiting"].as_u64().unwrap();
        // A wait lasts at least one issue slot.
        assert!((60 * 100..60 * 110).contains(&waiting("innermost")), "{target}");
        assert!((50 * 400..50 * 430).contains(&waiting("leaf")), "{target}");
        assert_eq!((names(&report).len(), self_sum(&report)), (6, fixture.lifetimes(last_slot(target, TRACED))));
        assert!(row(&report, "inner")["source"].as_str().unwrap().ends_with("kernel.cl:6"));
        assert_eq!(names(&fixture.sqtt(&["report", "--json", "--frames", "none"]).ok().json()), ["solve"]);
    }
}

#[test]
fn interleaving_is_not_counted_as_calls() {
    let source = r#"
        #define INLINE __attribute__((always_inline)) static float
        INLINE left(global float* in, float x) { return (*in * x + 3.f) * x; }
        INLINE right(global float* in, float y) { return (*in * y - 9.f) * y; }
        kernel void mix(global float* out, global float* a, global float* b, float x, float y, int steps) {
            #pragma nounroll
            do { x = left(a + steps, x); y = right(b + steps, y); } while (--steps);
            *out = x + y;
        }"#;
    for target in ["gfx942", "gfx1100"] {
        let kernel = Compile::opencl(source)
            .args(&["-fno-slp-vectorize", "-mllvm", "-amdgpu-enable-vopd=0"])
            .run(target)
            .unwrap();
        let fixture = Fixture::of(&kernel, "mix", TRACED, 1, Seeded::new(1).with_trips(400));
        let (report, rows) = (fixture.report(), scripted(&kernel, &fixture));
        let visits = rows.chunk_by(|a, b| a.0 == b.0).filter(|run| run[0].0 == "left").count();
        assert!(visits >= 800, "the compiler did not interleave for {target}");
        let own = by_name(rows);
        for name in ["left", "right"] {
            assert_eq!(figures(&report, name), [400, own[name], own[name]], "{target} {name}");
        }
    }
}

#[test]
fn real_calls_need_no_dwarf_and_recursion_counts_once() {
    let source = r#"
        __attribute__((noinline)) void descend(int n) {
            __asm__ volatile("s_sleep 1");
            if (__builtin_amdgcn_readfirstlane(n)) descend(n - 1);
            __asm__ volatile("s_sleep 1");
        }
        kernel void solve(int n) { descend(n); }"#;
    let kernel = Compile::opencl(source).args(&["-g0"]).run("gfx942").unwrap();
    let fixture = Fixture::of(&kernel, "solve", TRACED, 1, Naps(Seeded::new(1).with_trips(6)));
    let report = fixture.report();
    let [calls, total, own] = figures(&report, "descend");
    assert_eq!((calls, total), (6, own));
    assert_eq!(row(&report, "descend")["total_states"], row(&report, "descend")["self_states"]);
}
