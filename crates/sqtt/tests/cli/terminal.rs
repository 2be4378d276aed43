//! Width, colour and default names.

use std::fs;

use marker_format::cpu::{Builder, MarkerKind, Record};
use tempfile::TempDir;

use crate::cpu_report::saved;
use crate::support::sqtt;

/// Two functions whose names differ only deep inside, and a third whose name would colour the screen.
fn long_names() -> TempDir {
    let gemm = |depth| {
        format!("void ck::kernel_gemm<ck::Grid<ck::Tile<256, 128, {depth}>, ck::half_t, ck::half_t>, true>(int)")
    };
    let mut builder = Builder::default();
    let markers =
        [gemm(32), gemm(64), "\x1b[31mred".into()].map(|name| builder.marker(MarkerKind::Scope, &name, "a.cpp:9"));
    let calls = markers
        .into_iter()
        .zip(0..)
        .flat_map(|(id, n)| [(n * 100, Record::Enter(id)), (n * 100 + 90 - n, Record::Exit)]);
    builder.thread(1, 1, "main", calls);
    saved(&builder.finish())
}

#[test]
fn text_fits_the_width_and_names_stay_apart() {
    let capture = long_names();
    for columns in [72, 80, 120] {
        let text = sqtt(["report"]).arg(capture.path()).env("COLUMNS", &columns.to_string()).ok().stdout;
        assert!(text.lines().all(|line| line.chars().count() <= columns), "{text}");
        let rows: Vec<_> = text.lines().filter(|line| line.contains("kernel_gemm")).collect();
        assert!(rows[0].contains("32") && rows[1].contains("64") && rows[0].ends_with("a.cpp:9"), "{text}");
    }
    let wide = sqtt(["report", "--wide"]).arg(capture.path()).env("COLUMNS", "60").ok().stdout;
    assert!(wide.contains("void ck::kernel_gemm<ck::Grid<ck::Tile<256, 128, 64>, ck::half_t, ck::half_t>, true>(int)"));
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let capture = long_names();
    let report = || sqtt(["report"]).arg(capture.path());
    let coloured = report().env("CLICOLOR_FORCE", "1").ok().stdout;
    assert!(coloured.contains("\x1b[1mself%\x1b[0m") && coloured.contains(r"\u{1b}[31mred"), "{coloured}");
    for plain in [report(), report().env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1")] {
        assert!(!plain.ok().stdout.contains('\x1b'));
    }
}

#[test]
fn a_default_name_follows_the_capture_and_replaces_nothing() {
    let (capture, folder) = (long_names(), tempfile::tempdir().unwrap());
    let name = capture.path().file_name().unwrap().to_str().unwrap();
    let file = |ending: &str| folder.path().join(format!("{name}{ending}"));
    fs::write(file(".svg"), "mine").unwrap();
    for (command, ending) in [("timeline", ".pftrace"), ("flamegraph", "-2.svg")] {
        let mut call = sqtt([command]).arg(capture.path());
        call.command.current_dir(folder.path());
        assert!(call.ok().stderr.contains(&format!("wrote {name}{ending}")));
        assert!(file(ending).is_file());
    }
    assert_eq!(fs::read_to_string(file(".svg")).unwrap(), "mine");
}
