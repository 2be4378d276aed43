//! Debug information that is split off or stripped.

use std::fs;

use synthetic_capture::Kernel;

use super::{Run, SOURCE, gist};
use crate::fixture::{names, row};
use crate::support::sqtt;

const CLANG: &str = "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib";
const OBJECT: &str = "run/host/1000_gfx942_code_object_id_1.out";

/// Compiles in `build` with `flags`, and traces the result. The second half is where the build is.
fn built(flags: &str) -> (Run, Run) {
    let build = Run { root: tempfile::tempdir().unwrap() };
    fs::write(build.path("k.cl"), SOURCE).unwrap();
    build.shell(&format!("{CLANG} -O2 {flags} -c k.cl -o k.o; {CLANG} k.o -o k.hsaco"));
    (Run::of(&Kernel::parse(fs::read(build.path("k.hsaco")).unwrap()).unwrap()), build)
}

#[track_caller]
fn assert_has_inlined_function(run: &Run, name: &str) {
    let report = sqtt(["report", "--json", "--loops=none"]).arg(run.path(name)).ok().json();
    assert_eq!((gist(&report), names(&report)), (("ok", 7, vec![]), vec!["blend", "mix"]));
    assert!(row(&report, "blend")["source"].as_str().unwrap().ends_with("/k.cl:1"), "{report:#}");
}

#[test]
fn split_dwarf_is_found_where_it_was_built() {
    for flags in ["-g -gsplit-dwarf", "-gdwarf-4 -gsplit-dwarf", "-g -gsplit-dwarf=single"] {
        let (run, _build) = built(flags);
        assert_has_inlined_function(&run, "run");
    }
}

#[test]
fn split_dwarf_is_found_with_the_capture_and_missed_aloud() {
    for flags in ["-g -gsplit-dwarf", "-gdwarf-4 -gsplit-dwarf"] {
        let (run, build) = built(flags);
        run.shell(&format!("mv {} any.dwo", build.path("k.dwo").display()));
        let note = sqtt(["report"]).arg(run.path("run")).ok().stderr;
        assert!(note.contains("k.dwo, which is missing") && note.contains("inlined functions"), "{note}");

        run.shell("cp any.dwo run/host; tar cf a.tar run; rm run/host/any.dwo; llvm-dwp-22 any.dwo -o run/program.dwp");
        assert_has_inlined_function(&run, "a.tar");
        assert_has_inlined_function(&run, "run");
    }
}

#[test]
fn split_dwarf_of_another_build_is_not_used() {
    let (run, build) = built("-g -gsplit-dwarf");
    build.shell(&format!("sed -i s/blend/other/ k.cl; {CLANG} -O2 -g -gsplit-dwarf -c k.cl -o k.o"));
    let report = sqtt(["report", "--json", "--loops=none"]).arg(run.path("run")).ok().json();
    assert_eq!((gist(&report), names(&report)), (("ok", 7, vec!["stripped-code"]), vec!["mix"]));
}

#[test]
fn a_stripped_object_says_what_it_hides() {
    let run = Run::new();
    for (option, kind) in [("--strip-debug", "no-debug-info"), ("--strip-all", "stripped-code")] {
        run.shell(&format!("llvm-strip-22 {option} {OBJECT}"));
        assert_eq!(gist(&run.check("run")), ("ok", 7, vec![kind]));
        assert!(sqtt(["report"]).arg(run.path("run")).ok().stderr.contains("inlined functions"));
        assert_eq!(sqtt(["report", "--frames=none"]).arg(run.path("run")).ok().stderr, "");
    }
}
