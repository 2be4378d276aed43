//! `sqtt record --gpu`, with a stand-in for rocprofv3 that prints its flags.

use std::fs;
use std::process::Command;

use synthetic_capture::Compile;
use trace_decoder::Slot;
use trace_decoder::encode::{Plan, Seeded};

use super::{fails_with, program, sqtt, succeed, text};

/// An installation that has only the stand-in, and the traces that it leaves.
struct Rocm(tempfile::TempDir);

impl Rocm {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("bin")).unwrap();
        // By another process, since a file that this one has had open for writing can be busy when it is run.
        succeed(Command::new("cp").arg(program("rocprofv3.sh")).arg(folder.path().join("bin/rocprofv3")));
        let kernel = Compile::opencl("kernel void fill(global int* out) { *out = 1; }").run("gfx942").unwrap();
        let mut trace = kernel.trace();
        trace.run(Plan::new(Slot::default(), kernel.entry("fill").unwrap(), Seeded::new(1)));
        let traces = folder.path().join("traces");
        synthetic_capture::Capture::create(&traces, &kernel).unwrap().add(1, 0, trace, |_| {}).unwrap();
        Self(folder)
    }

    fn record(&self, arguments: &[&str]) -> Command {
        let (folder, mut command) = (self.0.path(), sqtt());
        let path = format!("{}:{}", folder.join("bin").display(), std::env::var("PATH").unwrap());
        command.current_dir(folder).env("PATH", path).env("TRACES", folder.join("traces"));
        command.args(["record", "--gpu"]).args(arguments);
        command
    }
}

#[test]
fn it_passes_on_the_status_and_gives_the_verdict() {
    let rocm = Rocm::new();
    let output = rocm.record(&["-o", "out", "--", "sh", "-c", "exit 5"]).output().unwrap();
    assert_eq!(output.status.code(), Some(5), "{}", text(&output.stderr));
    assert!(text(&output.stdout).contains("\nok: 1 trace, 1 traced wave"), "{output:?}");
    fails_with(&mut rocm.record(&["-o", "out", "true"]), "already holds a capture");
}

#[test]
fn options_become_rocprofv3s_flags() {
    let rocm = Rocm::new();
    let cases: [(&[&str], &[&str]); 11] = [
        (&[], &["--att-buffer-size=402653184", "--att-target-cu=1", "--att-shader-engine-mask=0x1"]),
        (
            &["--buffer-size", "512M", "--engines", "0XFF"],
            &["--att-buffer-size=536870912", "--att-shader-engine-mask=0xff"],
        ),
        (&["--buffer-size", "1.5GiB"], &["--att-buffer-size=1610612736"]),
        (&["--buffer-size", "0x10000000"], &["--att-buffer-size=268435456"]),
        (&["--simd", "0", "--launches", "[2-4]"], &["--att-simd-select=0x0", "--kernel-iteration-range=[2-4]"]),
        (&["--kernel", "gemm<2>(float*)"], &[r"--kernel-include-regex=gemm<2>\(float\*\)"]),
        (&["--kernel", "_Z4gemm"], &["--mangled-kernels", "--kernel-include-regex=_Z4gemm"]),
        (&["--kernel-regex", "a|b", "--markers-only"], &["--kernel-include-regex=a|b", "--att-no-detail"]),
        (&["--counters", "SQ_INSTS,SQ_WAVES"], &["--att-perfcounters=SQ_INSTS SQ_WAVES", "--att-perfcounter-ctrl=8"]),
        (&["--counters", "activity", "--counter-period", "4"], &["--att-activity=4"]),
        (&["--rocprofv3-arg", "--att-gpu-index", "--rocprofv3-arg=2"], &["--att-gpu-index=2"]),
    ];
    for (options, flags) in cases {
        let given = succeed(rocm.record(options).args(["--", "true"]));
        assert!(flags.iter().all(|flag| given.lines().any(|line| line == *flag)), "{options:?}: {given}");
    }
}

#[test]
fn values_that_rocprofv3_would_misread_are_refused() {
    let rocm = Rocm::new();
    for (option, cause) in [
        ("--buffer-size=512", "from 1M to 2G"),
        ("--buffer-size=3G", "from 1M to 2G"),
        ("--simd=16", "the most is 15"),
        ("--kernel=gemm.*", "--kernel-regex"),
    ] {
        let output = rocm.record(&[option, "true"]).output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains(cause), "{output:?}");
    }
}

#[test]
fn a_missing_or_old_rocm_is_named() {
    let rocm = Rocm::new();
    let empty = rocm.0.path().join("traces");
    fails_with(
        rocm.record(&["true"]).env("PATH", &empty).env("ROCM_PATH", &empty),
        "rocprofv3 is neither on PATH nor in",
    );
    fails_with(rocm.record(&["true"]).env("ROCM_VERSION", "6.4.1"), "belongs to ROCm 6.4.1");
    succeed(rocm.record(&["true"]).env("ROCM_VERSION", "10.0.0"));
    fs::create_dir(rocm.0.path().join(".info")).unwrap();
    fs::write(rocm.0.path().join(".info/version"), "6.3.3-74\n").unwrap();
    fails_with(&mut rocm.record(&["true"]), "needs ROCm 7 or later");
}
