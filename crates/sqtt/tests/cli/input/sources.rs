//! Which file is taken for the source, and which may be passed on.

use std::fs;

use synthetic_capture::Compile;
use tempfile::TempDir;

use super::{Run, SOURCE, files_below};
use crate::support::sqtt;

const LINE: &str = "a * b + 3.0f / a";
const SECRET: &str = "hunter2";

/// A capture of code that was compiled from `kernel.cl` in the folder that comes with it.
fn compiled(source: &str, flags: &[&str]) -> (Run, TempDir) {
    let build = tempfile::tempdir().unwrap();
    (Run::of(&Compile::opencl(source).in_folder(build.path()).args(flags).run("gfx942").unwrap()), build)
}

/// Makes `name` rocprofv3's copy of `kernel.cl`, and returns its path.
fn list_copy(run: &Run, build: &TempDir, name: &str) -> std::path::PathBuf {
    let (folder, recorded) = (run.path("run/ui_output_agent_1_dispatch_1"), build.path().join("kernel.cl"));
    fs::create_dir_all(&folder).unwrap();
    let tree = recorded
        .iter()
        .rev()
        .fold(name.into(), |inner: serde_json::Value, part| serde_json::json!({ part.to_str().unwrap(): inner }));
    fs::write(folder.join("snapshots.json"), tree.to_string()).unwrap();
    folder.join(name)
}

/// Whether the viewer export has the source's line, after checking that it lacks the secret.
#[track_caller]
fn exports_the_source(run: &Run) -> bool {
    let output = tempfile::tempdir().unwrap();
    sqtt(["export", "--format=rcv", "-o"]).arg(output.path()).arg(run.path("run")).ok();
    let text: String = files_below(output.path()).iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    assert!(!text.contains(SECRET));
    text.contains(LINE)
}

#[test]
fn rocprofv3s_copy_comes_before_the_file_on_disk_and_after_the_users_folder() {
    let (run, build) = compiled(SOURCE, &["-gdwarf-4"]);
    fs::write(list_copy(&run, &build, "source_0_kernel.cl"), SOURCE.replace("a;", "a; // copy")).unwrap();
    run.shell("tar czf a.tgz run; mkdir mine; sed 's/copy/mine/' run/ui*/source_0* > mine/kernel.cl");
    for name in ["run", "run/host", "a.tgz"] {
        assert!(run.output(&["annotate"], name).contains("// copy"), "{name}");
    }
    let mine = run.path("mine");
    assert!(run.output(&["annotate", "--source-dir", mine.to_str().unwrap()], "run").contains("// mine"));
    for command in ["check", "report", "explain", "stats"] {
        run.output(&[command, "--source-dir", mine.to_str().unwrap()], "run");
    }
    assert!(exports_the_source(&run));
}

#[test]
fn an_edited_file_is_not_shown_but_the_compiled_version_is_found() {
    let (run, build) = compiled(SOURCE, &[]);
    let path = build.path().join("kernel.cl");
    fs::write(&path, format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"))).unwrap();
    assert!(run.output(&["annotate"], "run").contains(LINE));

    fs::write(&path, SOURCE.replace("3.0f", SECRET)).unwrap();
    let listing = sqtt(["annotate"]).arg(run.path("run")).ok();
    assert!(!listing.stdout.contains(SECRET) && listing.stderr.contains("edited since the build"), "{listing:#?}");
    assert!(!exports_the_source(&run));
    let chosen = sqtt(["annotate", "--source-dir"]).arg(build.path()).arg(run.path("run")).ok();
    assert!(chosen.stdout.contains(SECRET) && chosen.stderr.contains("edited since the build"), "{chosen:#?}");

    fs::write(run.path("run/host/kernel.cl"), SOURCE).unwrap();
    assert!(run.output(&["annotate"], "run").contains(LINE) && exports_the_source(&run));
}

#[test]
fn embedded_source_needs_no_file() {
    let (run, _) = compiled(SOURCE, &["-gembed-source"]);
    assert!(run.output(&["annotate"], "run").contains(LINE));
}

#[test]
fn no_private_file_gets_into_an_export() {
    let home = tempfile::tempdir().unwrap();
    let private = |name: &str| {
        fs::write(home.path().join(name), format!("password = '{SECRET}'\n").repeat(20)).unwrap();
        home.path().join(name)
    };
    // `#line` names any file, and leaves no checksum.
    for name in ["id_rsa", "settings.py", "keys.h"] {
        let (run, _build) = compiled(&format!("#line 1 {:?}\n{SOURCE}", private(name)), &[]);
        assert!(!exports_the_source(&run));
    }
    let (run, build) = compiled(SOURCE, &["-gdwarf-4"]);
    assert!(exports_the_source(&run));

    let (source, key) = (build.path().join("kernel.cl"), home.path().join("key"));
    fs::write(&key, format!("mix( {SECRET}\n").repeat(20)).unwrap();
    fs::remove_file(&source).unwrap();
    std::os::unix::fs::symlink(&key, &source).unwrap();
    assert!(!exports_the_source(&run));

    fs::remove_file(&source).unwrap();
    std::os::unix::fs::symlink(&key, list_copy(&run, &build, "source_0_kernel.cl")).unwrap();
    assert!(!exports_the_source(&run));
    fs::create_dir(list_copy(&run, &build, "source_1")).unwrap();
    for name in [key.display().to_string(), format!("source_1/../../../../../../../..{}", key.display())] {
        list_copy(&run, &build, &name);
        assert!(!exports_the_source(&run));
    }
}
