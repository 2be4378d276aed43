//! What holds for every export: the same bytes each time, and no harm from a failure.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use super::captures::{Sample, tool};
use crate::support::{BINARY, Call};

const EXPORTS: [(&[&str], &str); 7] = [
    (&["timeline"], "t.pftrace"),
    (&["timeline"], "t.json"),
    (&["flamegraph", "--lines"], "f.svg"),
    (&["flamegraph", "--lines"], "f.folded"),
    (&["html"], "p.html"),
    (&["export", "--format", "rcv"], "rcv"),
    (&["export", "--format", "parquet"], "data"),
];

/// Everything below `folder`; `None` stands for a folder.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(contents(&path));
        }
        found.insert(path.clone(), fs::read(path).ok());
    }
    found
}

/// Writes every export into the folder `out`.
fn export_all(sample: &Sample, more: &[&str]) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    fs::create_dir_all(sample.path("out")).unwrap();
    for (arguments, name) in EXPORTS {
        sample.export(&[arguments, more].concat(), &format!("out/{name}"));
    }
    contents(&sample.path("out"))
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let sample = Sample::kernel("gfx942", 5, 300);
    let one = export_all(&sample, &["--threads", "1"]);
    let many = export_all(&sample, &["--threads", "4"]);
    let different: Vec<_> =
        many.iter().filter(|&(path, bytes)| one.get(path) != Some(bytes)).map(|(path, _)| path).collect();
    assert!(different.is_empty(), "{different:?}");
}

#[test]
fn a_write_that_fails_leaves_the_earlier_export() {
    let sample = Sample::kernel("gfx942", 2, 20);
    let before = export_all(&sample, &[]);
    for (arguments, name) in EXPORTS {
        // With its signal ignored, a limit on the size of files makes writes fail as a full disk does.
        let mut command = Command::new("sh");
        command.args(["-c", "trap '' XFSZ; exec prlimit --fsize=100 \"$@\"", "sh", BINARY]).args(arguments);
        let output = sample.path("out").join(name);
        let failed = Call { command }.arg(sample.capture()).arg("-o").arg(&output);
        failed.fails(&format!("cannot write {}: File too large", output.display()));
    }
    assert!(before == contents(&sample.path("out")));
}

#[test]
fn a_full_device_is_one_line_of_error() {
    Sample::cpu(1).sqtt(&["timeline", "-o", "/dev/full"]).fails("cannot write /dev/full: No space left on device");
}

#[test]
fn a_read_only_folder_is_one_line_of_error() {
    let sample = Sample::kernel("gfx942", 1, 2);
    let permit = |name, mode| fs::set_permissions(sample.path(name), fs::Permissions::from_mode(mode)).unwrap();
    fs::create_dir(sample.path("locked")).unwrap();
    permit("locked", 0o555);
    // Root may write anywhere, so then the command runs as nobody, from a place that nobody can reach.
    permit("", 0o755);
    tool(Command::new("cp").arg(BINARY).arg(sample.path("sqtt")));
    let is_root = tool(Command::new("id").arg("-u")).trim() == "0";
    for (arguments, name) in EXPORTS {
        let mut command = Command::new(sample.path("sqtt"));
        command.args(arguments).arg(sample.capture()).arg("-o").arg(sample.path("locked").join(name));
        if is_root {
            command.uid(65534);
        }
        let run = Call { command }.fails("ermission denied");
        assert!(run.stderr.contains(&format!("locked/{name}:")), "{run:?}");
    }
}

/// Sends `signal` once the export has begun to fill `folder`. `env` first sets what the signal does.
fn interrupt(export: &Command, folder: &Path, disposition: &str, signal: i32) -> ExitStatus {
    let mut command = Command::new("env");
    command.arg(format!("--{disposition}-signal={signal}")).arg(export.get_program()).args(export.get_args());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    // A shell waits for the first bytes, since its `kill` is built in and so comes at once.
    let script =
        "until set -- \"$OUT\"/.sqtt-*/* && [ -e \"$1\" ]; do kill -0 $CHILD || exit; done; kill -$SIGNAL $CHILD";
    let mut watcher = Command::new("sh");
    watcher.args(["-c", script]).env("OUT", folder).env("CHILD", child.id().to_string());
    let mut watcher = watcher.env("SIGNAL", signal.to_string()).spawn().unwrap();
    let status = child.wait().unwrap();
    assert!(watcher.wait().unwrap().success(), "the export ended before the signal");
    status
}

#[test]
fn an_interrupt_leaves_the_earlier_export_and_nothing_else() {
    let (small, large) = (Sample::cpu(1), Sample::cpu(3_000_000));
    let folder = small.path("out");
    fs::create_dir(&folder).unwrap();
    let (file, whole_folder) = ((EXPORTS[1].0, "out/t.json"), (EXPORTS[6].0, "out"));
    for ((arguments, name), signal) in [(file, libc::SIGINT), (file, libc::SIGHUP), (whole_folder, libc::SIGTERM)] {
        let output = small.export(arguments, name);
        let before = contents(&folder);
        let export = large.sqtt(arguments).arg("-o").arg(output).command;
        assert_eq!(interrupt(&export, &folder, "default", signal).signal(), Some(signal));
        assert!(before == contents(&folder));
    }
}

#[test]
fn an_ignored_signal_does_not_end_an_export() {
    let sample = Sample::cpu(100_000);
    let folder = sample.path("out");
    fs::create_dir(&folder).unwrap();
    let export = sample.sqtt(EXPORTS[1].0).arg("-o").arg(folder.join("t.json")).command;
    assert!(interrupt(&export, &folder, "ignore", libc::SIGHUP).success());
    assert_eq!(contents(&folder).len(), 1);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sample = Sample::cpu(100_000);
    let mut command = sample.sqtt(&["timeline", "-o-"]).command;
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn no_file_of_a_capture_is_ever_the_output() {
    let sample = Sample::kernel("gfx942", 2, 2);
    let before = contents(&sample.capture());
    assert_eq!(before.len(), 5);
    for file in before.keys() {
        sample.sqtt(&["html", "--dispatch", "1"]).arg("-o").arg(file).fails("is part of a capture");
    }
    assert!(before == contents(&sample.capture()));
}

#[test]
fn a_name_that_cannot_work_is_explained() {
    let sample = Sample::cpu(1);
    sample.sqtt(&["timeline"]).arg("-o").arg(sample.path("absent/t.json")).fails("No such file or directory");
    sample.sqtt(&["timeline"]).arg("-o").arg(sample.path("t.json.gz")).fails("not as .gz");
}

#[test]
fn exporting_one_kernel_keeps_the_export_of_another() {
    let sample = Sample::two_kernels();
    for (arguments, name) in &EXPORTS[5..] {
        let export = |kernel| contents(&sample.export(&[arguments, &["--kernel", kernel][..]].concat(), name));
        let (first, both) = (export("first"), export("second"));
        assert!(both.len() > first.len() && first.iter().all(|(path, bytes)| both.get(path) == Some(bytes)), "{name}");
    }
}
