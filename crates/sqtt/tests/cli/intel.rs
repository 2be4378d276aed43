//! Intel kernels: zebins from Intel's compiler, and Level Zero programs on the real loader with a driver of our own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use code_object::CodeObject;
use serde_json::Value;

use crate::support::{Call, Run, sqtt};

const ZEBINS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../code-object/tests/zebins");
const COLLECTOR_TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../ze-collector/tests");

fn zebin(name: &str) -> PathBuf {
    Path::new(ZEBINS).join(name)
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn annotate(path: &Path) -> Call {
    sqtt(["annotate", "--json", "--source-dir", ZEBINS]).arg(path)
}

#[derive(Debug, PartialEq)]
struct Row {
    /// The kernel whose section holds it.
    section: String,
    address: u64,
    text: String,
    /// `file:line`, or `prologue`.
    place: String,
}

/// Every listed instruction, by section and address.
fn rows(listing: &Run) -> Vec<Row> {
    let array = |value: &Value| value.as_array().unwrap().clone();
    let (mut rows, mut section) = (Vec::new(), String::new());
    for function in array(&listing.json()["functions"]) {
        let mut instructions = Vec::new();
        for line in array(&function["lines"]) {
            let file = line["file"].as_str().map_or("", |path| path.rsplit('/').next().unwrap());
            let place =
                if line["prologue"] == true { "prologue".to_owned() } else { format!("{file}:{}", line["line"]) };
            let listed = array(&line["instructions"]).into_iter();
            instructions.extend(listed.map(|it| (it["address"].as_u64().unwrap(), it["text"].clone(), place.clone())));
        }
        instructions.sort_by_key(|&(address, ..)| address);
        if instructions[0].0 == 0 {
            section = function["name"].as_str().unwrap().to_owned();
        }
        rows.extend(instructions.into_iter().map(|(address, text, place)| Row {
            section: section.clone(),
            address,
            text: text.as_str().unwrap().to_owned(),
            place,
        }));
    }
    rows
}

/// Without comments, and with single spaces.
fn bare(text: &str) -> String {
    text.split("//").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What Intel's own command makes of some code.
fn iga64(code: &[u8], device: &str) -> Vec<String> {
    let platform = BTreeMap::from([("skl", "9"), ("tgllp", "12p1"), ("dg2", "xehpg"), ("pvc", "xehpc")])[device];
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, code).unwrap();
    let text = output_of(Command::new("iga64").args(["-d", &format!("-p={platform}")]).arg(file.path()));
    text.lines().map(bare).filter(|line| !line.is_empty() && !line.ends_with(':')).collect()
}

#[test]
fn every_instruction_is_listed_once_with_intels_text_and_its_line() {
    let mut total = 0;
    for entry in fs::read_dir(zebin("listings")).unwrap() {
        let listing = entry.unwrap().path();
        let name = listing.file_stem().unwrap().to_str().unwrap();
        let object = CodeObject::open(zebin(name)).unwrap();
        let mut rows = rows(&annotate(&zebin(name)).ok()).into_iter();

        for part in fs::read_to_string(&listing).unwrap().split("== ").skip(1) {
            let (title, lines) = part.split_once('\n').unwrap();
            let [section, "bytes", size, ..] = title.split(' ').collect::<Vec<_>>()[..] else { panic!("{title}") };
            let code = object.section(&format!(".text.{section}")).unwrap().unwrap();
            let texts = iga64(&code[..size.parse().unwrap()], name.split('.').nth(1).unwrap());
            assert_eq!(texts.len(), lines.lines().count(), "{name}");
            let kernel = object.function_named(section).unwrap();

            for (line, text) in lines.lines().zip(texts) {
                let address = u64::from_str_radix(&line[..4], 16).unwrap();
                // `function@file:line`, and then the same for each caller.
                let frames = line.rsplit('\t').next().unwrap();
                let expected = frames.split(' ').next().unwrap().split_once('@').map_or(":null", |(_, place)| place);
                let row = rows.next().unwrap();
                assert_eq!((&*row.section, row.address, bare(&row.text)), (section, address, text), "{name}");
                if kernel.address + address < kernel.entry {
                    assert_eq!(row.place, "prologue", "{name} {line}");
                } else {
                    assert_eq!(row.place, expected.replace(":0", ":null"), "{name} {line}");
                }
                total += 1;
            }
        }
        assert_eq!(rows.next(), None, "{name}");
    }
    assert_eq!(total, 1780);
}

#[test]
fn the_second_kernel_has_its_own_lines_also_in_a_drivers_copy() {
    let compiled = rows(&annotate(&zebin("pair.dg2.zebin")).ok());
    let second = compiled.iter().filter(|row| row.section == "square_positive");
    let lines: Vec<u32> = second.filter_map(|row| row.place.strip_prefix("pair.cl:")?.parse().ok()).collect();
    assert!(lines.contains(&15) && lines.iter().all(|line| (13..=18).contains(line)), "{lines:?}");
    assert_eq!(rows(&annotate(&zebin("pair.dg2.loaded-imitation.elf")).ok()), compiled);
}

#[test]
fn the_listing_shows_source_inline_chains_and_back_edges() {
    let listing = sqtt(["annotate", "--source-dir", ZEBINS]).arg(zebin("pair.dg2.zebin")).ok();
    for expected in ["helpers.h:10      float d = a - b;", "(inlined: distance2 at pair.cl:8)", "L784 L568  -> 0x0238"]
    {
        assert!(listing.stdout.contains(expected), "{expected}: {}", listing.stdout);
    }
    assert_eq!(listing.stderr, "");
}

#[test]
fn no_instruction_is_lost_with_a_missing_or_short_source() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("pair.cl"), "one line\n").unwrap();
    let listing = sqtt(["annotate", "--json", "--source-dir"]).arg(folder.path()).arg(zebin("pair.pvc.zebin")).ok();
    assert_eq!(rows(&listing), rows(&annotate(&zebin("pair.pvc.zebin")).ok()));
    assert_eq!((listing.stderr.matches("helpers.h").count(), listing.stderr.matches("pair.cl").count()), (1, 1));
}

#[test]
fn without_the_disassembler_lines_and_addresses_remain() {
    let places = |listing: &Run| rows(listing).into_iter().map(|row| (row.address, row.place)).collect::<Vec<_>>();
    for name in ["calls.skl.zebin", "calls.tgllp.zebin", "pair.dg2.O0.zebin", "pair.pvc.zebin"] {
        let mut call = annotate(&zebin(name));
        call.command.env("SQTT_IGA_LIBRARY", zebin("absent.so"));
        let listing = call.ok();
        assert_eq!(places(&listing), places(&annotate(&zebin(name)).ok()));
        assert_eq!(listing.stderr.matches("apt install libigc1").count(), 1, "{}", listing.stderr);
    }
}

#[test]
fn what_cannot_be_listed_in_full_is_explained() {
    assert!(annotate(&zebin("pair.dg2.nodebug.zebin")).ok().stderr.contains("compile with -g"));
    annotate(&zebin("saxpy.skl.patchtokens")).fails("patch-token container");

    let mut bytes = fs::read(zebin("saxpy.dg2.zebin")).unwrap();
    let product = bytes.windows(10).position(|note| note == b"IntelGT\0\xf6\x04").unwrap() + 8;
    bytes[product..product + 2].copy_from_slice(&9999u16.to_le_bytes());
    let file = tempfile::Builder::new().suffix(".zebin").tempfile().unwrap();
    fs::write(&file, bytes).unwrap();
    assert!(annotate(file.path()).ok().stderr.contains("unknown Intel GPU (product 9999"));
}

/// The folder with `driver.so` and the programs `linked` and `opening`, which reach the loader in the two usual ways.
fn programs() -> &'static Path {
    static FOLDER: LazyLock<&Path> = LazyLock::new(|| {
        let folder = Path::new(concat!(env!("CARGO_TARGET_TMPDIR"), "/level-zero"));
        fs::create_dir_all(folder).unwrap();
        // The loader refuses a driver unless it has every table that the headers declare.
        let headers =
            ["ze", "zet", "zes"].map(|api| fs::read_to_string(format!("/usr/include/level_zero/{api}_ddi.h")));
        let headers = headers.map(|header| header.expect("libze-dev is installed")).concat();
        let tables = headers.lines().filter(|line| line.starts_with("ze") && line.ends_with("ProcAddrTable("));
        let stubs: String =
            tables.map(|table| format!("__attribute__((weak)) int {table}) {{ return 0; }}\n")).collect();
        fs::write(folder.join("tables.c"), stubs).unwrap();

        for (source, arguments) in [
            ("driver.c", &["-o", "driver.so", "-shared", "-fPIC", "tables.c"][..]),
            ("program.c", &["-o", "linked", "-lze_loader"]),
            ("program.c", &["-o", "opening", "-DOPEN_LOADER", "-ldl"]),
        ] {
            let source = Path::new(COLLECTOR_TESTS).join(source);
            output_of(
                Command::new("cc")
                    .current_dir(folder)
                    .args(["-Wall", "-Werror", "-pthread"])
                    .arg(source)
                    .args(arguments),
            );
        }
        folder
    });
    &FOLDER
}

const MODULES: [&str; 2] = ["pair.dg2.loaded-imitation.elf", "pair.pvc.zebin"];

fn scenario(program: &str, name: &str) -> [PathBuf; 4] {
    [programs().join(program), name.into(), zebin(MODULES[0]), zebin(MODULES[1])]
}

struct Recorded {
    run: Run,
    /// Holds the folder `capture`.
    parent: tempfile::TempDir,
}

impl Recorded {
    fn new(command: &[PathBuf], driver_options: &[&str]) -> Recorded {
        let parent = tempfile::tempdir().unwrap();
        let mut record = crate::cpu::sqtt();
        record.current_dir(&parent).args(["record", "--level-zero", "-o", "capture", "--"]).args(command);
        record.env("ZE_ENABLE_ALT_DRIVERS", programs().join("driver.so"));
        record.envs(driver_options.iter().map(|option| (option, "1")));
        Recorded { run: Call { command: record }.run(), parent }
    }

    /// Which of [`MODULES`] were saved. Any other file fails the test.
    fn modules(&self) -> Vec<usize> {
        assert!(self.run.status == 0 && self.run.stdout.ends_with("done\n"), "{:#?}", self.run);
        let originals = MODULES.map(|name| fs::read(zebin(name)).unwrap());
        let files = fs::read_dir(self.parent.path().join("capture")).into_iter().flatten();
        let files = files.map(|file| fs::read(file.unwrap().path()).unwrap());
        let mut found: Vec<_> = files.map(|bytes| originals.iter().position(|it| *it == bytes).unwrap()).collect();
        found.sort();
        found
    }
}

#[test]
fn a_kernel_created_from_two_threads_gives_one_module_fetched_once() {
    for program in ["linked", "opening"] {
        let command = scenario(program, "threads");
        let recorded = Recorded::new(&command, &["DRIVER_LOG"]);
        assert_eq!(recorded.modules(), [0]);
        assert_eq!(recorded.run.stdout.matches("fetch\n").count(), 1);
        assert!(recorded.run.stderr.contains("saved 1 module; next: sqtt annotate capture"));

        // The driver is initialised as often, and with the same flags and environment, as without the collector.
        let mut alone = Command::new(&command[0]);
        alone.args(&command[1..]).env("DRIVER_LOG", "1").env("ZE_ENABLE_ALT_DRIVERS", programs().join("driver.so"));
        assert_eq!(recorded.run.stdout.replace("fetch\n", ""), output_of(&mut alone));
        assert!(recorded.run.stdout.starts_with("init flags=1 mask=3\n"));
    }
}

#[test]
fn kernels_that_share_a_name_and_a_module_handle_are_kept_apart() {
    let recorded = Recorded::new(&scenario("linked", "reuse"), &[]);
    assert_eq!(recorded.modules(), [0, 1]);
    let listing = annotate(&recorded.parent.path().join("capture")).ok().json();
    let functions = listing["functions"].as_array().unwrap().iter();
    let mut targets: Vec<_> =
        functions.filter(|it| it["name"] == "row_error").map(|it| it["target"].as_str()).collect();
    targets.sort();
    assert_eq!(targets, [Some("Xe-HPC"), Some("Xe-HPG")]);
}

#[test]
fn forked_and_started_children_share_the_capture() {
    assert_eq!(Recorded::new(&scenario("linked", "fork"), &[]).modules(), [0, 1]);

    let script = ["sh", "-c", r#"cd / && "$@" & "$@" && wait"#, "sh"].map(PathBuf::from);
    assert_eq!(Recorded::new(&[script, scenario("opening", "reuse")].concat(), &[]).modules(), [0, 1]);
}

#[test]
fn a_driver_without_debug_information_still_gives_the_code() {
    assert_eq!(Recorded::new(&scenario("linked", "threads"), &["DRIVER_NO_DEBUG_INFO"]).modules(), [0]);
}

#[test]
fn failures_are_told_once_and_the_program_runs_on() {
    let reuse = scenario("linked", "reuse");
    let after = |setup: &str| {
        let shell = ["sh", "-c", &format!(r#"{setup}; exec "$@""#), "sh"].map(PathBuf::from);
        Recorded::new(&[&shell[..], &reuse].concat(), &[])
    };
    for (recorded, cause) in [
        (Recorded::new(&reuse, &["DRIVER_NO_DEBUG_INFO", "DRIVER_NO_BINARY"]), "the driver does not give its code"),
        (Recorded::new(&reuse, &["DRIVER_HUGE"]), "the driver does not give its code"),
        (after("rmdir capture"), "No such file or directory"),
        (after("ulimit -f 1"), "file too large"),
    ] {
        assert_eq!(recorded.modules(), [0; 0]);
        assert_eq!(recorded.run.stderr.matches(cause).count(), 1, "{:#?}", recorded.run);
    }
    assert_eq!(after("unset ZE_ENABLE_TRACING_LAYER").modules(), [0; 0]);
}

#[test]
fn an_empty_capture_is_announced_and_the_status_passed_on() {
    let failed_creation = Recorded::new(&scenario("linked", "no-kernel"), &[]);
    assert_eq!(failed_creation.modules(), [0; 0]);
    let unrelated = Recorded::new(&["sh", "-c", "exit 7"].map(PathBuf::from), &["DRIVER_LOG"]);
    assert_eq!((unrelated.run.status, &*unrelated.run.stdout), (7, ""));
    for recorded in [failed_creation, unrelated] {
        assert!(recorded.run.stderr.contains("nothing was captured"), "{:#?}", recorded.run);
    }
}
