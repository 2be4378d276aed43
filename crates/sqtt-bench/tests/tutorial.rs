//! Runs the commands of docs/tutorial.md. `sqtt` must be built too, as `cargo test --workspace` does.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");

#[test]
fn the_edit_does_what_the_tutorial_says() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("gemm.hip"), include_str!("../../../examples/gemm.hip")).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_sqtt-bench")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let run = |script: &str| {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&folder).env("PATH", &path).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    // The first script builds sqtt.
    let scripts = TUTORIAL.split("```sh\n").skip(2).map(|rest| rest.split_once("```").unwrap().0);
    run(&scripts.collect::<String>());

    let [before, after] = ["synthetic", "edited"].map(|capture| {
        serde_json::from_slice::<Value>(&run(&format!("sqtt explain --json {capture}"))).unwrap()["kernels"][0].take()
    });
    assert_eq!(before["findings"][0]["kind"], "global-latency");
    // Eight waves run 512 operations of 32 cycles.
    assert_eq!([&before["matrix"]["busy"], &after["matrix"]["busy"]], [8 * 512 * 32; 2]);
    assert!(after["matrix"]["cycles"].as_u64().unwrap() * 2 < before["matrix"]["cycles"].as_u64().unwrap());
}
