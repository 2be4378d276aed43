//! Markers leave a program its tail calls, and a count that may be short is shown as such.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{Recorded, cc, counts, program, sqtt, succeed, text};

/// So many frames would overflow the usual stack of 8 MiB.
const DEPTH: u64 = 1_000_000;

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tails");
    fs::create_dir_all(&folder).unwrap();
    let other = r#"extern "C" { long m_ping(long); long m_pong(long n) { return n ? m_ping(n - 1) : 8; } }"#;
    fs::write(folder.join("other.cpp"), other).unwrap();
    let compiler = "clang++-22 -O2 -fverify-intermediate-code other.cpp -o marked";
    succeed(cc(&folder, "--include-functions m_* --exclude-functions lambda", compiler).arg(program("tails.cpp")));
    let include = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../marker-runtime/include");
    let mut plain = Command::new("clang++-22");
    succeed(plain.current_dir(&folder).args(["-O2", include, "other.cpp", "-o", "plain"]).arg(program("tails.cpp")));
    folder
});

/// Checks that the marked program does as the plain one, recorded or not.
fn record(kind: &str, depth: u64) -> Recorded {
    let arguments = [kind, &depth.to_string()].map(str::to_owned);
    let expected = succeed(Command::new(FOLDER.join("plain")).args(&arguments));
    assert_eq!(succeed(Command::new(FOLDER.join("marked")).args(&arguments)), expected, "{kind}");
    let recorded = Recorded::of(&FOLDER.join("marked"), &arguments.each_ref().map(AsRef::as_ref));
    assert_eq!(text(&recorded.output.stdout), expected, "{kind}");
    recorded
}

#[test]
fn a_loop_made_of_tail_calls_counts_each() {
    for (kind, name) in
        [("m_self", "m_self"), ("m_accumulates", "m_accumulates"), ("wide", "m_wide"), ("scoped", "scoped")]
    {
        assert_eq!(record(kind, DEPTH).calls(), counts([(name, DEPTH + 1)]));
    }
    assert_eq!(record("m_self", 2).trees(), ["self() self() self()"]);
}

#[test]
fn sibling_calls_survive_within_a_unit_across_units_and_through_pointers() {
    assert_eq!(record("m_even", DEPTH).calls(), counts([("m_even", DEPTH / 2 + 1), ("m_odd", DEPTH / 2)]));
    assert_eq!(record("m_ping", DEPTH).calls(), counts([("m_ping", DEPTH / 2 + 1), ("m_pong", DEPTH / 2)]));
    assert_eq!(record("m_handler", DEPTH).calls(), counts([("m_handler", DEPTH + 1)]));
}

#[test]
fn a_short_chain_of_tail_calls_nests_as_the_source_has_it() {
    assert_eq!(record("m_outer", 1).trees(), ["outer(handler(handler()))"]);
}

#[test]
fn a_loop_that_only_the_optimiser_sees_is_one_call_and_says_so() {
    let recorded = record("m_hidden", DEPTH);
    assert_eq!(recorded.calls(), counts([("m_hidden", 1)]));
    assert_eq!(recorded.report()[0]["calls_partial"], true);
    assert!(succeed(sqtt().arg("report").arg(recorded.folder.path())).contains("≥1 "));
    assert_eq!(record("m_self", 2).report()[0]["calls_partial"], false);
}

#[test]
fn an_inline_function_is_counted_in_every_unit_or_shown_as_a_lower_bound() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    // `shrinks` is large as written and small once optimised, and `grows` the reverse. Both survive only in b.cpp.
    let (folds, stores) = ("x = x * 3 + 1;".repeat(20), "sink = 1;".repeat(12));
    write(
        "both.h",
        &format!(
            "extern \"C\" {{ inline volatile int sink; inline unsigned shrinks(unsigned x) {{ {folds} return x; }}
             inline void part() {{ {stores} }} inline void grows() {{ part(); part(); }} }} void other();"
        ),
    );
    write("a.cpp", "#include \"both.h\"\nint main() { sink = shrinks(sink); grows(); other(); }");
    write(
        "b.cpp",
        "#include \"both.h\"\nauto *volatile s = shrinks; auto *volatile g = grows; void other() { s(1); g(); }",
    );
    succeed(&mut cc(folder.path(), "--instrument-functions 20 --exclude-functions main", "clang++-22 -O2 a.cpp b.cpp"));
    let rows = Recorded::of(&folder.path().join("a.out"), &[]).report();
    let mut rows: Vec<_> =
        rows.iter().map(|row| format!("{} {} {}", row["name"], row["calls"], row["calls_partial"])).collect();
    rows.sort();
    assert_eq!(rows, [r#""grows" 1 true"#, r#""shrinks" 2 false"#]);
}
