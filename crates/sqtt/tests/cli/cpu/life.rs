//! The recorder follows a process from the loader to its end, and into whatever it starts.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use marker_format::cpu::{Event, Problem};

use super::{Recorded, cc, counts, program, sqtt, succeed, text};
use crate::fixture::kinds;

const MARK: &str = "--instrument-functions 1 --include-functions m_*";
/// The program's pauses, in nanoseconds, less the error of the clock. A pause is never short.
const REST: u64 = 199_000_000;

static LIFE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    succeed(cc(folder, MARK, "clang-22 -O2 -o life").arg(program("life.c")));
    folder.join("life")
});

#[track_caller]
fn run(program: &Path, arguments: &[&str]) -> Recorded {
    let recorded = Recorded::of(program, &arguments.iter().map(AsRef::as_ref).collect::<Vec<_>>());
    assert!(recorded.output.status.success(), "{arguments:?}: {:?}", recorded.output);
    recorded
}

fn verdict(folder: &Path) -> serde_json::Value {
    serde_json::from_slice(&sqtt().args(["check", "--json"]).arg(folder).output().unwrap().stdout).unwrap()
}

/// For a capture that must be whole.
#[track_caller]
fn record(case: &str, how: &str) -> Recorded {
    let recorded = run(&LIFE, &[case, how]);
    let verdict = verdict(recorded.folder.path());
    assert_eq!(verdict["verdict"], "ok", "{how}: {verdict}");
    recorded
}

/// The times of one thread's events.
fn times(recorded: &Recorded, thread: usize) -> Vec<(u64, Event)> {
    let ((file, capture), mut events) = (recorded.open(), Vec::new());
    capture.replay(&file, &capture.threads[thread], |time, event| events.push((time, event)));
    events
}

#[test]
fn markers_that_the_loader_runs_are_skipped_and_the_rest_is_recorded() {
    for flags in ["-O0", "-O2", "-O2 -fuse-ld=lld"] {
        let folder = tempfile::tempdir().unwrap();
        let build = |more: &str| {
            succeed(cc(folder.path(), MARK, &format!("clang-22 {flags} -Wl,-z,now {more}")).arg(program("early.c")))
        };
        build("-DLIBRARY -shared -fPIC -o libearly.so");
        build("-o early -Wl,--no-as-needed -L. -learly -Wl,-rpath,$ORIGIN");
        let recorded = run(&folder.path().join("early"), &[]);
        assert_eq!(recorded.trees(), ["constructor() library()"], "{flags}");
        assert_eq!(recorded.problems(), []);
    }
}

#[test]
fn every_kind_of_fork_keeps_all_calls() {
    for how in ["fork", "_Fork", "system-call"] {
        let recorded = record("split", how);
        assert_eq!(recorded.calls(), counts([("m_leaf", 150_000), ("m_split", 1)]), "{how}");
        let threads = recorded.open().1.threads;
        assert!(threads.len() == 2 && threads[0].pid != threads[1].pid);
    }
}

#[test]
fn a_child_is_timed_from_its_fork() {
    for how in ["fork", "_Fork", "system-call"] {
        let recorded = record("slow-child", how);
        assert_eq!(recorded.trees(), ["slow_child()", "^slow_child(leaf())$"]);
        let (parent, child) = (times(&recorded, 0), times(&recorded, 1));
        assert!(child[1].0 - child[0].0 >= REST, "{how}: {child:?}");
        // The kernel rounds the start of a process down to 10 ms.
        assert!(child[0].0 - parent[0].0 >= REST - 10_000_000, "{how}: {parent:?} {child:?}");
    }
}

#[test]
fn children_of_clone_have_threads_of_their_own() {
    for how in ["copy", "shared", "suspending"] {
        let recorded = record("clone", how);
        assert_eq!(recorded.calls(), counts([("m_clone", 1), ("m_leaf", 150_000)]), "{how}");
        let mut trees = recorded.trees();
        trees.sort();
        let leaves = ["leaf()"; 50_000].join(" ");
        assert!(trees == [format!("clone({leaves})"), leaves.clone(), leaves], "{how}");
    }
}

#[test]
fn an_open_scope_lasts_until_its_process_ends() {
    let own = ["_exit", "_Exit", "quick_exit", "exec"].map(|how| (how, "last()$"));
    for (how, tree) in own.into_iter().chain(["system-call", "killed", "failed-exec"].map(|how| (how, "last()?"))) {
        let recorded = record("end", how);
        assert_eq!(recorded.trees(), [tree], "{how}");
        assert!(recorded.report()[0]["total"].as_u64().unwrap() >= REST, "{how}");
    }
}

#[test]
fn record_waits_for_a_daemon() {
    assert_eq!(record("daemon", "").calls(), counts([("m_daemon", 1), ("m_leaf", 1000)]));
    let late = run("sh".as_ref(), &["-c", r#"(sleep 0.2; "$0" child) >/dev/null 2>&1 &"#, LIFE.to_str().unwrap()]);
    assert_eq!((late.trees(), late.problems()), (vec!["leaf()".to_owned()], vec![]));
}

#[test]
fn a_signal_ends_the_wait_and_the_verdict_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let mut record = sqtt();
    // `cat` runs until this test closes its input.
    record.args(["record", "-o"]).arg(folder.path()).args(["--", "sh", "-c", r#"exec 3<&0; cat <&3 & "$0" child"#]);
    let mut running =
        record.arg(&*LIFE).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let _input = running.stdin.take();
    let mut said = BufReader::new(running.stderr.take().unwrap()).lines();
    assert!(said.next().unwrap().unwrap().contains("waiting for cat"));
    succeed(Command::new("sh").arg("-c").arg(format!("kill -TERM {}", running.id())));
    assert!(running.wait().unwrap().success());
    let verdict = verdict(folder.path());
    assert_eq!((verdict["verdict"].as_str(), kinds(&verdict["problems"])), (Some("partial"), vec!["still-written"]));
}

#[test]
fn record_does_not_wait_for_a_child_that_it_inherited() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"exec > >(cat); exec "$0" record -o capture -- echo done"#;
    let mut shell = Command::new("timeout");
    shell.current_dir(&folder).args(["60", "bash", "-c", script]).arg(sqtt().get_program());
    assert_eq!(succeed(&mut shell), "done\n");
}

#[test]
fn a_program_started_without_the_environment_is_recorded() {
    let ways = "execve execv execvp execvpe fexecve execveat execl execlp execle posix_spawn posix_spawnp system popen";
    for how in ways.split(' ') {
        let recorded = record("start", how);
        assert_eq!(text(&recorded.output.stdout), "7 yes\n", "{how}");
        assert_eq!(recorded.trees(), ["leaf()"], "{how}");
    }
    for change in ["-i", "LD_PRELOAD=libm.so.6", "--unset=SQTT_CAPTURE"] {
        assert_eq!(run("env".as_ref(), &[change, LIFE.to_str().unwrap(), "child"]).trees(), ["leaf()"], "{change}");
    }
}

#[test]
fn a_program_that_cannot_load_the_recorder_shows_in_the_verdict() {
    let folder = tempfile::tempdir().unwrap();
    succeed(Command::new("clang-22").current_dir(&folder).args(["-static", "-o", "static"]).arg(program("life.c")));
    let (dynamic, fixed) = (LIFE.to_str().unwrap(), folder.path().join("static"));
    let recorded = run("sh".as_ref(), &["-c", r#""$0" child; "$1" child"#, dynamic, fixed.to_str().unwrap()]);
    assert_eq!(recorded.problems(), [Problem::Unrecorded(1)]);
    assert_eq!(verdict(recorded.folder.path())["verdict"], "partial");
}

#[test]
fn a_program_with_a_shared_sanitizer_runtime_is_recorded() {
    let folder = tempfile::tempdir().unwrap();
    succeed(cc(folder.path(), MARK, "clang-22 -fPIC -c -o life.o").arg(program("life.c")));
    for sanitizer in ["address", "leak", "undefined"] {
        let link = [&format!("-fsanitize={sanitizer}"), "life.o", "-o", "life"];
        succeed(Command::new("gcc").current_dir(&folder).args(link));
        let life = folder.path().join("life");
        assert_eq!(run(&life, &["child"]).trees(), ["leaf()"]);
        let with_own_options = ["ASAN_OPTIONS=detect_leaks=0", life.to_str().unwrap(), "child"];
        assert_eq!(run("env".as_ref(), &with_own_options).trees(), ["leaf()"]);
    }
}

#[test]
fn switching_stacks_keeps_counts_and_shows_in_the_verdict() {
    let recorded = run(&LIFE, &["fibers"]);
    assert_eq!(recorded.calls(), counts([("m_fiber", 1), ("m_fibers", 1), ("m_leaf", 1)]));
    assert_eq!(recorded.problems(), [Problem::EndedEarly(1)]);
    assert_eq!(verdict(recorded.folder.path())["verdict"], "partial");
}

#[test]
fn recursion_far_past_a_usual_stack_is_reported_and_exported() {
    let script = r#"ulimit -s 131072 && exec "$0" descend 1100000"#;
    let recorded = run("sh".as_ref(), &["-c", script, LIFE.to_str().unwrap()]);
    assert_eq!(recorded.calls(), counts([("m_descend", 1_100_000)]));

    let recorded = run(&LIFE, &["descend", "110000"]);
    for (command, name) in [("flamegraph", "a.svg"), ("timeline", "a.pftrace"), ("html", "a.html")] {
        let output = recorded.folder.path().join(name);
        succeed(sqtt().arg(command).arg(recorded.folder.path()).arg("-o").arg(&output));
        assert!(fs::metadata(output).unwrap().len() > 0);
    }
}
