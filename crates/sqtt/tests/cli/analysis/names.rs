//! The names of Triton's helpers and of lambdas, in every output.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use trace_decoder::encode::Seeded;

use super::scopes::folded_stacks;
use super::*;
use crate::fixture::{figures, names, row};

fn walk(kernel: &Kernel, symbol: &str) -> Scene {
    Scene::new(kernel, [Plan::new(Slot::default(), kernel.entry(symbol).unwrap(), Seeded::new(1).with_trips(3))])
}

/// Every chain of inlined functions in a listing, outermost first.
fn inline_chains(listing: &Value) -> BTreeSet<String> {
    let lines = items(&listing["functions"]).iter().flat_map(|function| items(&function["lines"]));
    let chain = |instruction: &Value| {
        Vec::from_iter(items(&instruction["inlined"]).iter().rev().map(|call| call["function"].as_str().unwrap()))
            .join(";")
    };
    lines.flat_map(|line| items(&line["instructions"])).map(chain).collect()
}

#[test]
fn tritons_helpers_are_named_after_their_def_at_every_depth() {
    let folder = tempfile::tempdir().unwrap();
    let [source, object] = ["attention.py", "attention.hsaco"].map(|name| folder.path().join(name));
    fs::write(&source, include_str!("attention.py")).unwrap();
    let compiled = Command::new("python3").args([&source, &object]).env("TRITON_HOME", folder.path()).output().unwrap();
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    let scene = walk(&Kernel::parse(fs::read(&object).unwrap()).unwrap(), "attention");

    let stacks = folded_stacks(&scene, &[]);
    for stack in ["attend;softmax_step;exponential", "attend;softmax_step;max", "attend;weigh"] {
        assert!(stacks.contains_key(&format!("attention;{stack}")), "{stack} in {stacks:#?}");
    }
    assert!(stacks.keys().all(|stack| stack.matches("attention").count() == 1 && !stack.contains('[')), "{stacks:#?}");
    let report = scene.json("report");
    assert_eq!(figures(&report, "softmax_step")[0], 3);
    assert!(row(&report, "softmax_step")["source"].as_str().unwrap().ends_with("attention.py:18"));
    for listing in [scene.json("annotate"), sqtt(["annotate", "--json"]).arg(&object).ok().json()] {
        assert!(inline_chains(&listing).contains("attend;softmax_step;exponential"));
    }

    fs::remove_file(&source).unwrap();
    assert!(names(&scene.json("report")).contains(&"[inlined at line 47]"));
}

#[test]
fn lambdas_are_named_by_where_they_stand() {
    let source = "#define NAP __asm__ volatile(\"s_sleep 1\")
        kernel void run() {
            auto inlined = []() { NAP; };
            auto any = [](auto) { NAP; NAP; };
            auto called = []() __attribute__((noinline)) { NAP; };
            inlined(); any(1); any(2.f); called();
        }";
    let compile = |debug| Compile::opencl(source).args(&["-cl-std=clc++2021", debug]).run("gfx942").unwrap();
    let scene = walk(&compile("-g"), "run");
    let expected = ["lambda at kernel.cl:3", "lambda at kernel.cl:4", "lambda at kernel.cl:5", "run"];
    assert_eq!(names(&scene.json("report")), expected);
    let listing = scene.json("annotate");
    assert!(inline_chains(&listing).contains(expected[0]));
    assert!(items(&listing["functions"]).iter().any(|function| function["name"] == expected[2]));

    let report = walk(&compile("-gline-tables-only"), "run").json("report");
    assert_eq!(names(&report), [expected[2], "operator() at kernel.cl:3", "operator() at kernel.cl:4", "run"]);
}
