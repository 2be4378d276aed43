//! Finding, choosing and placing the parts of a capture; paths and files that are not what they should be.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use synthetic_capture::{Capture, Compile, Kernel};
use trace_decoder::encode::{Plan, Seeded, Synthetic};
use trace_decoder::{Code, Pc, Slot};

use crate::fixture::*;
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
        ("notes.txt", "not a thread trace, a CPU capture, an archive or a code object"),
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

fn two_kernels() -> Kernel {
    let source =
        "kernel void first(global int* out) { *out = 1; } kernel void second(global int* out) { out[1] += 2; }";
    Compile::opencl(source).run("gfx942").unwrap()
}

#[test]
fn dispatch_engine_and_kernel_narrow_a_capture_in_an_odd_folder() {
    let (kernel, root) = (two_kernels(), tempfile::tempdir().unwrap());
    let folder = root.path().join("my runs/größe@1").join(OsStr::from_bytes(b"not\xffutf8"));
    let capture = Capture::create(&folder, &kernel).unwrap();
    for (dispatch, engine, symbol, waves) in
        [(2, 0, "first", 1), (2, 1, "first", 2), (10, 0, "second", 4), (10, 1, "second", 8)]
    {
        let mut trace = kernel.trace();
        trace.run(Plan { waves, ..Plan::new(TRACED, kernel.entry(symbol).unwrap(), Seeded::new(waves)) });
        capture.add(dispatch, engine, trace, |_| {}).unwrap();
    }
    fs::write(folder.join("._1000_1_shader_engine_0_2.att"), "what macOS leaves beside a file").unwrap();

    let waves = |options: &[&str]| {
        sqtt(["check", "--json"].iter().chain(options)).arg(root.path()).ok().json()["waves"].clone()
    };
    assert_eq!(waves(&[]), 15);
    assert_eq!(waves(&["--dispatch", "10"]), 12);
    assert_eq!(waves(&["--engine", "1"]), 10);
    assert_eq!(waves(&["--dispatch", "2,10", "--engine", "0"]), 5);
    assert_eq!(waves(&["--kernel", "irs"]), 3);
    assert_eq!(sqtt(["check", "--json"]).arg(root.path()).arg(&folder).ok().json()["waves"], 15);
    assert_eq!(sqtt(["check", "--json"]).arg(folder.join("1000_1_shader_engine_1_10.att")).ok().json()["waves"], 8);
    sqtt(["report", "--dispatch", "3"]).arg(root.path()).fails("no dispatch 3 in this capture; it has 2, 10");
    sqtt(["report", "--kernel", "third"]).arg(root.path()).fails("it has first, second");
    for command in ["report", "stats"] {
        let [one, three] =
            ["1", "3"].map(|threads| sqtt([command, "--json", "--threads", threads]).arg(root.path()).ok().stdout);
        assert_eq!(one, three);
    }
}

#[test]
fn a_code_object_of_any_name_is_matched_to_its_load_record() {
    let fixture = Fixture::of(&two_kernels(), "second", TRACED, 1, Seeded::new(1));
    let (expected, elsewhere) = (fixture.report(), tempfile::tempdir().unwrap());
    let moved = elsewhere.path().join("me@home.bin");
    fs::copy(fixture.code_object(), &moved).unwrap();
    fs::remove_file(fixture.code_object()).unwrap();
    assert_eq!(fixture.sqtt(&["report", "--json"]).arg(&moved).ok().json(), expected);
    assert_eq!(fixture.sqtt(&["report", "--json"]).arg("--code-object").arg(&moved).ok().json(), expected);
    fixture.sqtt(&["report"]).arg("--code-object").arg(&fixture.trace).fails("not a code object");
}

/// A kernel at an address that no load record gives.
struct Unannounced<'a>(&'a Kernel, u64);

impl Code for Unannounced<'_> {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        let instruction = self.0.object.instruction(pc.address - self.1).ok()?;
        text.push_str(&instruction.text);
        Some(instruction.size)
    }
}

#[test]
fn a_load_address_is_inferred_only_where_it_is_unambiguous() {
    const BASE: u64 = 0x7f12_3456_7000;
    let (kernel, folder) = (two_kernels(), tempfile::tempdir().unwrap());
    let mut trace = Synthetic::new(kernel.generation, Slot::default());
    let entry = Pc { address: BASE + kernel.entry("second").unwrap().address, ..Pc::UNKNOWN };
    trace.run(Plan::new(TRACED, entry, Seeded::new(1)));
    let mut file = fs::File::create(folder.path().join("se0.att")).unwrap();
    trace.write(&mut Unannounced(&kernel, BASE), &mut file, |_| {}).unwrap();
    let (code, twin) = (folder.path().join("kernel.hsaco"), folder.path().join("twin.hsaco"));
    fs::write(&code, kernel.object.bytes()).unwrap();
    let report = || sqtt(["report", "--json"]).arg(folder.path());
    let inferred = report().ok().json();
    assert_eq!((names(&inferred), inferred["verdict"].as_str()), (vec!["second"], Some("ok")));

    fs::write(&twin, [kernel.object.bytes(), b"another build"].concat()).unwrap();
    let ambiguous = report().ok();
    assert!(
        ambiguous.json()["stitched"] == 0 && ambiguous.stderr.contains("more than one code object"),
        "{ambiguous:#?}"
    );
    assert_eq!(report().arg(format!("--code-object={}@{BASE:#x}", code.display())).ok().json(), inferred);
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let fixture = Fixture::of(&two_kernels(), "first", TRACED, 1, Seeded::new(1));
    for arguments in [&["stats"][..], &["report", "--json"], &["check"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut call = fixture.sqtt(arguments);
        call.command.stdout(writer);
        assert_eq!(call.ok().stderr, "");

        let mut call = fixture.sqtt(arguments);
        call.command.stdout(Stdio::from(fs::File::options().write(true).open("/dev/full").unwrap()));
        call.fails("No space left");
    }
}

#[test]
fn a_trace_that_is_shortened_while_it_is_read_gets_one_line() {
    let kernel = assemble("gfx942", "again: word 6; word 1; s_cbranch_scc1 again", "");
    let fixture = Fixture::of(&kernel, "kernel", UNTRACED, 1, Seeded::new(1).with_trips(20_000));
    // This command prints as it reads, so the full pipe holds it in the middle of the file.
    let mut call = sqtt(["dump"]).arg(&fixture.trace);
    let mut child = call.command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    fs::write(&fixture.trace, "").unwrap();
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && stderr.contains("was shortened"), "{}: {stderr}", output.status);
}

#[test]
fn the_right_gpu_is_taken_from_a_compressed_bundle() {
    let [ran, other] = [("gfx1100", "U:1:ran\n"), ("gfx942", "U:1:other\n")].map(|(target, funcmap)| {
        Fixture::of(&assemble(target, "word 6; word 1", funcmap), "kernel", TRACED, 1, Seeded::new(1))
    });
    let bundle = other.path().join("kernels.hipfb");
    let mut bundler = std::process::Command::new("clang-offload-bundler-22");
    bundler.args([
        "--type=bc",
        "--compress",
        "--targets=hipv4-amdgcn-amd-amdhsa--gfx942,hipv4-amdgcn-amd-amdhsa--gfx1100",
    ]);
    bundler.arg("--input").arg(other.code_object()).arg("--input").arg(ran.code_object()).arg("--output").arg(&bundle);
    assert!(bundler.status().unwrap().success());
    fs::remove_file(ran.code_object()).unwrap();

    let listing = sqtt(["funcmap"]).arg(&bundle).ok().stdout;
    assert!(listing.contains("gfx942: 1 marker") && listing.contains("gfx1100: 1 marker"), "{listing}");
    assert_eq!(names(&ran.sqtt(&["report", "--json"]).arg(&bundle).ok().json()), ["kernel", "ran"]);
}
