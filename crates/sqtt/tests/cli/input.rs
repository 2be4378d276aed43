//! Paths and files that are not what they should be.

use std::fs;

use crate::support::sqtt;

#[test]
fn a_missing_empty_or_foreign_input_gets_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("nothing")).unwrap();
    let files: [(&str, &[u8]); 5] = [
        ("empty.att", b""),
        ("short.att", b"\x11"),
        ("foreign.att", b"no trace, but long enough"),
        ("zeros.att", &[0; 9000]),
        ("notes.txt", b"no trace, but long enough"),
    ];
    files.iter().for_each(|(name, bytes)| fs::write(path(name), bytes).unwrap());
    let causes = [
        ("missing", "No such file"),
        ("nothing", "no trace here"),
        ("empty.att", "the file is empty"),
        ("short.att", "too short"),
        ("foreign.att", "not an SQTT thread trace"),
        ("zeros.att", "the GPU wrote nothing"),
        ("notes.txt", "not a thread trace, a CPU capture or a code object"),
    ];
    for command in ["check", "report", "stats"] {
        for (name, cause) in causes {
            assert!(sqtt([command]).arg(path(name)).fails(cause).stderr.contains(name));
        }
    }
    for (name, cause) in [("missing", "No such file"), ("empty.att", "empty"), ("notes.txt", "not a code object")] {
        sqtt(["funcmap"]).arg(path(name)).fails(cause);
    }
}
