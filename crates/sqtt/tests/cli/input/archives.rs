//! Archives are read as they are.

use std::fs;

use marker_format::cpu::{Builder, MarkerKind, Record};

use super::{Run, files_below, gist};
use crate::fixture::figures;
use crate::support::sqtt;

#[test]
fn an_archive_gives_what_its_folder_gives_and_leaves_nothing_behind() {
    let run = Run::new();
    run.shell(
        "mkdir tmp run/__MACOSX; echo fork > run/__MACOSX/._a.att; head -c 99999 /dev/urandom > run/1000_results.db
        tar cf a.tar run; tar czf a.tar.gz run; tar --zstd --format=pax -cf a.tar.zst run; zip -qr a.zip run
        zip -qr0 stored.zip run; cp a.tar.gz download; tar czf host.tgz -C run/host .",
    );
    let before = files_below(run.root.path());
    for command in [&["report", "--json"][..], &["stats"], &["explain"], &["flamegraph", "-o", "-"]] {
        let expected = run.output(command, "run");
        for name in ["a.tar", "a.tar.gz", "a.tar.zst", "a.zip", "stored.zip", "download", "host.tgz"] {
            let call = sqtt(command).arg(run.path(name)).env("TMPDIR", run.path("tmp").to_str().unwrap());
            assert_eq!(call.ok().stdout, expected, "{command:?} {name}");
        }
    }
    assert_eq!(files_below(run.root.path()), before);
    sqtt(["check"]).arg(run.path("a.zip")).env("TMPDIR", "/no/such/folder").fails("set TMPDIR");
}

#[test]
fn a_hidden_folder_and_a_long_window_change_nothing() {
    let run = Run::new();
    run.shell(
        "mkdir -p home/.cache; cp -r run home/.cache/run; mkdir home/.cache/run/.old; echo junk > home/.cache/run/.old/a.att
        tar czf hidden.tgz home; tar c run | zstd -q --long=31 -o long.tar.zst",
    );
    for name in ["hidden.tgz", "long.tar.zst"] {
        assert_eq!(run.output(&["report", "--json"], name), run.output(&["report", "--json"], "run"), "{name}");
    }
}

#[test]
fn what_cannot_be_unpacked_says_why() {
    let run = Run::new();
    run.shell("zip -qr -Z bzip2 bzip2.zip run; tar czf a.tgz run; zip -q nested.zip a.tgz");
    sqtt(["check"]).arg(run.path("bzip2.zip")).fails("it cannot be unpacked (");
    sqtt(["check"]).arg(run.path("nested.zip")).fails("unpack the outer one");
}

#[test]
fn outputs_are_named_after_the_archive() {
    let run = Run::new();
    run.shell("tar czf tuned.tar.gz run");
    let mut call = sqtt(["flamegraph", "tuned.tar.gz"]);
    call.command.current_dir(run.root.path());
    call.ok();
    assert!(run.path("tuned.svg").is_file());
}

#[test]
fn names_and_links_stay_inside_the_archive() {
    let run = Run::new();
    run.shell(
        "mkdir run/store; mv run/host/*.out run/store/blob.out; ln -s ../store/blob.out run/host/1000_gfx942_code_object_id_1.out
        mv $SE1 outside.att; ln -s $PWD/outside.att $SE1
        tar cPf a.tar --transform 's,^run,../../escaped,S' run; zip -qry a.zip run",
    );
    for name in ["a.tar", "a.zip"] {
        let verdict = run.check(name);
        assert_eq!(gist(&verdict), ("damaged", 5, vec!["unreadable"]), "{name}");
        assert_eq!(verdict["stitched"], verdict["instructions"]);
    }
}

#[test]
fn a_cut_archive_keeps_what_came_before() {
    let run = Run::new();
    run.shell("tar cf a.tar run/host/*.out $SE0 $SE1 $SE2; gzip -k a.tar; zstd -q a.tar; zip -qr a.zip run");
    for name in ["a.tar", "a.tar.gz", "a.zip"] {
        let bytes = fs::read(run.path(name)).unwrap();
        let used = bytes.iter().rposition(|&byte| byte != 0).unwrap();
        fs::write(run.path(name), &bytes[..used - 300]).unwrap();
    }
    for name in ["a.tar", "a.tar.gz"] {
        let verdict = run.check(name);
        assert!(verdict["verdict"] == "damaged" && verdict["waves"].as_u64() >= Some(3), "{verdict:#}");
    }
    sqtt(["check"]).arg(run.path("a.zip")).fails("cut or damaged");
    run.shell("head -c 300 a.tar.gz > early.tar.gz");
    for command in ["check", "explain", "annotate"] {
        sqtt([command]).arg(run.path("early.tar.gz")).fails("cannot be unpacked whole");
    }
    run.shell("echo '<html>Not found</html>' > a.tar.zst");
    sqtt(["check"]).arg(run.path("a.tar.zst")).fails("not a zip or tar file");
}

#[test]
fn the_limit_holds_for_all_that_is_unpacked() {
    let run = Run::new();
    run.shell(
        "truncate -s +1500K $SE0 $SE1; tar czf a.tgz run; zip -qr a.zip run; gzip $SE0 $SE1
        truncate -s 17G huge.att; tar cSf huge.tar huge.att; truncate -s 3M huge.att; zstd -q huge.att",
    );
    for name in ["a.tgz", "a.zip", "run"] {
        sqtt(["check", "--unpack-limit=2"]).arg(run.path(name)).fails("more than the limit of 2 MiB");
        assert_eq!(sqtt(["check", "--json", "--unpack-limit=4"]).arg(run.path(name)).ok().json()["waves"], 7);
    }
    sqtt(["check", "--unpack-limit=2"]).arg(run.path("huge.att.zst")).fails("more than the limit of 2 MiB");
    sqtt(["check"]).arg(run.path("huge.tar")).fails("more than the limit of 16384 MiB");
}

#[test]
fn a_cpu_capture_may_be_archived_compressed_or_there_twice() {
    let (run, mut builder) = (Run { root: tempfile::tempdir().unwrap() }, Builder::default());
    let step = builder.marker(MarkerKind::Function, "step", "solver.c:12");
    builder.thread(1, 1, "main", [(10, Record::Enter(step)), (35, Record::Exit)]);
    fs::write(run.path("cpu.sqtt"), builder.finish()).unwrap();
    run.shell(
        "zip -q a.zip cpu.sqtt; mkdir -p twice/again; cp cpu.sqtt twice/again; gzip -c cpu.sqtt > twice/cpu.sqtt.gz",
    );
    for name in ["a.zip", "twice/cpu.sqtt.gz", "twice"] {
        assert_eq!(figures(&sqtt(["report", "--json"]).arg(run.path(name)).ok().json(), "step"), [1, 25, 25], "{name}");
    }
}
