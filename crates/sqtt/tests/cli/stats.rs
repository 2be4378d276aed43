//! `sqtt stats`

use std::collections::BTreeMap;

use synthetic_capture::Compile;
use trace_decoder::Cycles;
use trace_decoder::encode::{Seeded, Truth};

use crate::fixture::*;

#[test]
fn each_instruction_of_an_entered_function_has_its_scripted_sums() {
    let source = r#"
        __attribute__((noinline, overloadable)) void never(global int* out) { out[3] = 3; }
        __attribute__((noinline, overloadable)) void often(global int* out) { out[1] += 1; }
        kernel void other(global int* out) { never(out); }
        kernel void solve(global int* out, int n) {
            #pragma nounroll
            do { often(out); } while (--n);
            if (__builtin_expect(*out, 0)) __asm__ volatile("s_sleep 9");
        }"#;
    for target in TARGETS {
        let kernel = Compile::opencl(source).run(target).unwrap();
        let fixture = Fixture::of(&kernel, "solve", TRACED, 3, Seeded::new(8).with_trips(300));
        let (mut sums, mut reached) = (BTreeMap::<u64, [u64; 4]>::new(), Cycles(0));
        for truth in &fixture.truths {
            match *truth {
                Truth::Start { time, .. } => reached = time,
                Truth::Row { pc, row, .. } => {
                    let more = [1, row.duration.into(), row.stall.into(), row.time.since(reached)];
                    sums.entry(pc.address).or_default().iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
                    reached = reached.max(row.end());
                }
                _ => {}
            }
        }

        let mut expected =
            vec![r#""CodeObj","Vaddr","Instruction","Hitcount","Latency","Stall","Idle","Source""#.to_owned()];
        for function in kernel.object.functions().iter().filter(|function| sums.contains_key(&function.address)) {
            let name = if function.is_kernel { "" } else { "often(int AS1*)" };
            expected.push(format!(r#"1,{},"; {}",0,0,0,0,"{name}""#, function.address, function.name));
            for found in kernel.object.disassemble(function) {
                let [hits, latency, stall, idle] = sums.get(&found.address).copied().unwrap_or_default();
                let source = kernel.object.source_text(found.address);
                expected.push(format!(
                    r#"1,{},"{}",{hits},{latency},{stall},{idle},"{source}""#,
                    found.address, found.text
                ));
            }
        }
        let csv = fixture.sqtt(&["stats"]).ok().stdout;
        assert_eq!(csv.lines().collect::<Vec<_>>(), expected, "{target}");
        assert!(
            csv.contains("often") && !csv.contains("never") && csv.contains(",900,") && csv.contains("kernel.cl:3")
        );
    }
}
