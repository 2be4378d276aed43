//! Stacks stay right however control leaves a function, at -O0 and -O2.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Instant;

use marker_format::cpu::Problem;

use super::{Recorded, cc, counts, program, succeed, text};

const MARK: &str = "--instrument-functions 1 --include-functions m_*";

/// For each level, a folder with `flow` and two libraries.
static BUILDS: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    ["-O0", "-O2"].map(|level| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("flow{level}"));
        fs::create_dir_all(&folder).unwrap();
        succeed(Command::new("clang++-22").current_dir(&folder).args([level, "-c"]).arg(program("unmarked.cpp")));
        succeed(
            cc(&folder, MARK, &format!("clang++-22 {level} -fverify-intermediate-code unmarked.o -o flow"))
                .arg(program("flow.cpp")),
        );
        for name in ["one", "two"] {
            let compiler = format!("clang-22 {level} -shared -fPIC -Wl,-z,defs -DNAME=m_{name} -o {name}.so");
            succeed(cc(&folder, MARK, &compiler).arg(program("module.c")));
        }
        folder
    })
});

fn record(case: &str) -> [Recorded; 2] {
    BUILDS.each_ref().map(|folder| Recorded::of(&folder.join("flow"), &[case.as_ref()]))
}

#[track_caller]
fn expect(case: &str, status: i32, trees: &[&str], problems: &[Problem]) {
    for recorded in record(case) {
        assert_eq!(recorded.output.status.code(), Some(status), "{}", text(&recorded.output.stderr));
        assert_eq!(recorded.trees(), trees);
        assert_eq!(recorded.problems(), problems);
    }
}

#[test]
fn exceptions_close_inlined_and_real_frames_before_destructors_run() {
    expect("exceptions", 0, &["exceptions(outer(guarded(guarded(throw()!) leaf())! leaf() throw()! leaf()))"], &[]);
}

#[test]
fn longjmp_closes_inlined_and_real_frames() {
    expect("longjmp", 0, &["longjmp(deep(jump()!)! jump()! leaf())"], &[]);
}

#[test]
fn frames_abandoned_to_unmarked_code_are_closed() {
    let tree = "library(library_throw(throw()!)! library_throw(throw()!)! leaf() library_jump()!)";
    expect("library", 0, &[tree], &[Problem::EndedLate(3)]);
}

#[test]
fn a_forked_child_continues_its_parents_stack_without_counting_it() {
    expect("fork", 0, &["fork(leaf())", "^fork(child(leaf()))"], &[]);
    assert_eq!(record("fork")[1].calls(), counts([("m_child", 1), ("m_fork", 1), ("m_leaf", 2)]));
}

#[test]
fn a_program_started_by_exec_joins_the_capture() {
    expect("exec", 0, &["exec(leaf())", "child(leaf())"], &[]);
}

#[test]
fn libraries_loaded_at_one_address_keep_their_names() {
    for folder in &*BUILDS {
        let [one, two] = ["one.so", "two.so"].map(|name| folder.join(name));
        let arguments: [&OsStr; 4] = ["dlopen".as_ref(), one.as_ref(), two.as_ref(), one.as_ref()];
        let visit = |name| format!("load({name}()) entry({name}() leaf())");
        let expected = format!("dlopen({} {} {})", visit("one"), visit("two"), visit("one"));
        assert_eq!(Recorded::of(&folder.join("flow"), &arguments).trees(), [expected]);
    }
}

#[test]
fn a_handler_on_its_own_stack_nests_in_what_it_interrupted() {
    expect("signal", 0, &["signal(raise(handler(leaf()) leaf()))"], &[]);
}

#[test]
fn handlers_that_interrupt_markers_lose_nothing() {
    for recorded in record("storm") {
        let (spins, handled) = text(&recorded.output.stdout).trim().split_once(' ').unwrap();
        let (spins, handled) = (spins.parse().unwrap(), handled.parse().unwrap());
        let expected = [("m_handler", handled), ("m_leaf", handled), ("m_spin", spins), ("m_storm", 1)];
        assert_eq!(recorded.calls(), counts(expected));
        let rest = recorded.trees()[0].replace("handler(leaf())", "").replace(' ', "").replace("spin()", "");
        assert_eq!(rest, "storm()");
    }
}

#[test]
fn handlers_that_jump_out_of_markers_misnest_nothing() {
    for recorded in record("timeouts") {
        let rest = recorded.trees()[0].replace("spin()!", "").replace("spin()", "").replace(' ', "");
        assert_eq!(rest, format!("timeouts({})", "leaf()".repeat(1000)));
    }
}

#[test]
fn exit_closes_open_scopes_after_its_handlers() {
    expect("exit", 3, &["exit(at_exit(leaf()))$"], &[]);
}

#[test]
fn pthread_exit_closes_the_threads_scopes() {
    expect("thread_exit", 0, &["thread_exit()", "thread()!"], &[]);
    assert_eq!(record("thread_exit")[0].open().1.threads[1].name, "named late");
}

#[test]
fn what_precedes_a_crash_or_kill_is_readable() {
    expect("crash", 139, &["crash(leaf())?"], &[Problem::Killed(11)]);
    expect("kill", 137, &["kill(leaf())?"], &[Problem::Killed(9)]);
    for recorded in record("kill_both") {
        assert_eq!(recorded.output.status.code(), None);
        assert_eq!(recorded.trees(), ["kill_both(leaf())?"]);
        assert_eq!(recorded.problems(), [Problem::Unfinished]);
    }
}

#[test]
fn points_numbers_and_unbalanced_scopes_stay_inside_their_function() {
    let tree = "markers(.here .value=4294967294 marker 7(.marker 17) marker 8(.marker 18) never closed()!)";
    expect("markers", 0, &[tree], &[]);
}

/// Both bounds hold on a machine of any speed: a sleep is never short, and a call never outlasts its process.
#[test]
fn times_are_nanoseconds() {
    let program = BUILDS[1].join("flow");
    let started = Instant::now();
    let recorded = Recorded::of(&program, &["sleep".as_ref()]);
    let possible = 299_000_000..started.elapsed().as_nanos() as u64;
    assert!(possible.contains(&recorded.report()[0]["total"].as_u64().unwrap()));
}

#[test]
fn closing_descriptors_and_changing_folder_lose_nothing() {
    for recorded in record("daemon") {
        assert_eq!(text(&recorded.output.stdout), "errno kept\n");
        assert_eq!(recorded.calls(), counts([("m_daemon", 1), ("m_leaf", 100_000)]));
        assert!(recorded.open().0.metadata().unwrap().len() <= 16 * 100_000);
    }
}

#[test]
fn a_program_that_can_no_longer_open_the_capture_is_still_recorded() {
    expect("no_descriptors", 0, &["no_descriptors(leaf())"], &[]);
}

#[test]
fn running_out_of_room_stops_the_recording_but_not_the_program() {
    for recorded in record("no_room") {
        assert!(recorded.output.status.success());
        assert!(text(&recorded.output.stderr).contains("recording stopped early"));
        assert_eq!(recorded.problems(), [Problem::WriteFailed(27)]);
        let tree = &recorded.trees()[0];
        assert!(tree.starts_with("no_room(leaf() leaf()") && tree.ends_with(")?"), "{tree}");
    }
}
