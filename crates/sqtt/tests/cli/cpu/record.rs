//! `sqtt record`: exact counts, the program's status, and the safety of earlier captures.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use marker_format::cpu::{Capture, FILE_NAME, Problem};

use super::{Recorded, cc, counts, fails_with, program, sqtt, succeed, text};

fn build_threads(folder: &Path, flags: &str) {
    let sources = ["threads.c", "other_unit.c"].map(program);
    succeed(cc(folder, "--instrument-functions 12", &format!("clang-22 {flags} -o threads")).args(sources));
}

#[test]
fn a_recursive_threaded_program_reports_exact_calls() {
    let variants = [
        "-O0",
        "-O2",
        "-O2 -fno-pic -no-pie",
        "-O2 -fno-pic -no-pie -fuse-ld=lld",
        "-O2 -s -fuse-ld=lld -Wl,--gc-sections",
    ];
    for flags in variants {
        let folder = tempfile::tempdir().unwrap();
        build_threads(folder.path(), flags);
        let recorded = Recorded::of(&folder.path().join("threads"), &[]);
        // The capture must not need the program.
        drop(folder);
        assert_eq!(text(&recorded.output.stdout), "2440\n");
        let expected =
            [("fib", 4 * 1973), ("inlined", 4 * 987), ("main", 1), ("other_unit", 4), ("phase", 4), ("worker", 4)];
        assert_eq!(recorded.calls(), counts(expected), "{flags}");
        let fib = recorded.report().into_iter().find(|row| row["name"] == "fib").unwrap();
        assert!(fib["source"].as_str().unwrap().ends_with("threads.c:15"), "{fib}");
        assert_eq!(recorded.trees().len(), 5);
    }
}

#[test]
fn without_record_a_marked_program_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    build_threads(folder.path(), "-O2");
    let output = Command::new(folder.path().join("threads")).current_dir(&folder).env_clear().output().unwrap();
    assert_eq!((text(&output.stdout), text(&output.stderr)), ("2440\n", ""));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_rust_program_needs_only_the_runtime_crate() {
    let recorded = Recorded::of(&Path::new(sqtt().get_program()).with_file_name("examples/primes"), &[]);
    assert_eq!(text(&recorded.output.stdout), "1229 primes below 10000\n");
    assert_eq!(recorded.calls(), counts([("count_primes", 2), ("is_prime", 10_000)]));
    assert!(recorded.trees().iter().any(|tree| tree.ends_with("is_prime() .found=669)")));
}

#[test]
fn the_programs_status_is_passed_on_and_an_empty_capture_explained() {
    let recorded = Recorded::of("sh".as_ref(), &["-c".as_ref(), "exit 42".as_ref()]);
    assert_eq!(recorded.output.status.code(), Some(42));
    assert!(text(&recorded.output.stderr).contains("sqtt cc --host"));
}

#[test]
fn a_signal_reaches_the_program_and_the_capture_is_closed() {
    let folder = tempfile::tempdir().unwrap();
    let mut record = sqtt();
    record.args(["record", "-o"]).arg(folder.path()).args(["--", "sh", "-c", "echo ready; exec sleep 600"]);
    let mut running = record.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(running.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    succeed(Command::new("sh").arg("-c").arg(format!("kill -TERM {}", running.id())));
    assert_eq!(running.wait().unwrap().code(), Some(128 + 15));
    let capture = Capture::open(&fs::File::open(folder.path().join(FILE_NAME)).unwrap()).unwrap();
    assert_eq!(capture.problems, [Problem::Killed(15)]);
}

#[test]
fn an_earlier_capture_is_never_touched() {
    let folder = tempfile::tempdir().unwrap();
    let record = |arguments: &[&str]| {
        let mut command = sqtt();
        command.current_dir(&folder).arg("record").args(arguments);
        command
    };
    succeed(&mut record(&["true"]));
    let first = folder.path().join("sqtt-capture").join(FILE_NAME);
    let before = fs::read(&first).unwrap();

    succeed(&mut record(&["true"]));
    assert!(folder.path().join("sqtt-capture-2").join(FILE_NAME).exists());
    fails_with(&mut record(&["-o", "sqtt-capture", "touch", "ran"]), "already holds a capture");
    assert!(!folder.path().join("ran").exists());
    assert_eq!(fs::read(&first).unwrap(), before);

    fails_with(&mut record(&["-o", "new", "./absent"]), "cannot run ./absent");
    assert!(!folder.path().join("new").exists());
    fails_with(&mut record(&["-o", "sqtt-capture/cpu.sqtt/below", "true"]), "cannot create");
}

#[test]
fn paths_may_hold_spaces_and_any_letters() {
    let folder = tempfile::Builder::new().prefix("größe 速度 ").tempdir().unwrap();
    let built = sqtt().get_program().to_owned();
    for name in ["sqtt", "libsqtt.so", "libsqtt_recorder.so"] {
        // By another process, since a file that this one has had open for writing can be busy when it is run.
        succeed(Command::new("cp").arg(Path::new(&built).with_file_name(name)).arg(folder.path()));
    }
    let moved = || {
        let mut command = Command::new(folder.path().join("sqtt"));
        command.current_dir(&folder).env("XDG_CACHE_HOME", folder.path().join("cache"));
        command
    };
    let compile = ["cc", "--host", "--", "clang-22", "-o", "a b"];
    succeed(moved().args(compile).args(["threads.c", "other_unit.c"].map(program)));
    succeed(moved().args(["record", "-o", "é 1", "--", "./a b"]));
    assert!(succeed(moved().args(["report", "é 1"])).contains("phase"));
}
