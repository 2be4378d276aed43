//! C programs, built against the header and the shared library, decode synthetic traces whose contents are known.

mod extras;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use synthetic_capture::{Compile, Kernel};
use tempfile::TempDir;
use trace_decoder::encode::{Happening, Plan, Seeded, Synthetic, Truth};
use trace_decoder::{Cycles, Header, Slot, Tokens};

const GPUS: [(&str, u8); 5] = [("gfx942", 9), ("gfx1030", 10), ("gfx1100", 11), ("gfx1201", 12), ("gfx1250", 12)];
const SOURCE: &str = r#"
    kernel void first(global volatile float* v, int n) {
        for (int i = 0; i < n; i++) {
            v[i] = v[i] * 1234.5f;
            __asm__ volatile("s_mov_b32 m0, 77\n s_nop 0\n s_ttracedata");
        }
    }
    kernel void second(global float* v) { v[0] += 1; }"#;
const SECOND_STARTS: Cycles = Cycles(1_000_000);

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn compiler(name: &str) -> Command {
    let mut compiler = Command::new(name);
    compiler.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-Iinclude", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]);
    compiler
}

/// Builds the programs against the library as it is installed: they find it only if its SONAME is AMD's.
fn programs() -> &'static Path {
    static FOLDER: LazyLock<&Path> = LazyLock::new(|| {
        let folder = Path::new(concat!(env!("CARGO_TARGET_TMPDIR"), "/decoder-capi"));
        let _ = fs::remove_dir_all(folder);
        fs::create_dir_all(folder).unwrap();
        let library = folder.join("librocprof-trace-decoder.so.0.2");
        fs::copy(std::env::current_exe().unwrap().with_file_name("librocprof_trace_decoder.so"), &library).unwrap();
        for name in ["dump", "contract", "cut", "extras"] {
            let mut cc = compiler("cc");
            cc.args(["-std=c11", "-pthread", "-Wl,-rpath,$ORIGIN", &format!("tests/c/{name}.c")]);
            run(cc.arg(&library).arg("-o").arg(folder.join(name)));
        }
        folder
    });
    &FOLDER
}

/// A folder with the three files that the programs read.
struct Case {
    folder: TempDir,
    kernel: Kernel,
    trace: Vec<u8>,
    /// What `dump` should print about waves.
    truth: Vec<String>,
}

impl Case {
    fn new(gpu: &str, trips: u64, change: impl FnOnce(&mut Synthetic<'_>, &Kernel)) -> Case {
        let kernel = Compile::opencl(SOURCE).run(gpu).unwrap();
        let mut synthetic = kernel.trace();
        for (seed, slot) in (0..).zip([Slot::new(0, 0, 0, 0), Slot::new(0, 0, 0, 3), Slot::new(0, 2, 1, 5)]) {
            let script = Seeded::new(seed).with_trips(trips);
            synthetic.run(Plan { waves: 2, ..Plan::new(slot, kernel.entry("first").unwrap(), script) });
        }
        let second = Plan::new(Slot::new(0, 0, 0, 1), kernel.entry("second").unwrap(), Seeded::new(9));
        synthetic.run(Plan { start: SECOND_STARTS, ..second });
        change(&mut synthetic, &kernel);
        Case::of(kernel, synthetic)
    }

    fn of(kernel: Kernel, synthetic: Synthetic<'_>) -> Case {
        let (mut trace, mut truths) = (Vec::new(), Vec::new());
        synthetic.write(&mut &kernel, &mut trace, |truth| truths.push(truth)).unwrap();
        let header = Header::parse(&trace).unwrap();
        let truth = truths.into_iter().filter_map(|truth| describe(truth, header)).collect();

        let folder = tempfile::tempdir().unwrap();
        let instructions = kernel.object.functions().iter().flat_map(|function| kernel.object.disassemble(function));
        let listing: String = instructions.map(|i| format!("\n{} {} {}", i.address, i.size, i.text)).collect();
        fs::write(folder.path().join("listing.txt"), listing).unwrap();
        fs::write(folder.path().join("kernel.hsaco"), kernel.object.bytes()).unwrap();
        fs::write(folder.path().join("trace.att"), &trace).unwrap();
        Case { folder, kernel, trace, truth }
    }

    fn plain(gpu: &str) -> Case {
        Case::new(gpu, 5, |_, _| {})
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        run(Command::new(programs().join(program)).args(arguments).current_dir(&self.folder))
    }

    fn entry(&self, kernel: &str) -> String {
        format!("1:{}", self.kernel.entry(kernel).unwrap().address)
    }
}

fn describe(truth: Truth, header: Header) -> Option<String> {
    let at = |slot: Slot, time: Cycles| format!("{}.{}.{} {}", slot.cu(), slot.simd(), slot.wave(), time.0);
    Some(match truth {
        Truth::Start { slot, time } => format!("start {}", at(slot, time)),
        Truth::End { slot, time } => format!("end {}", at(slot, time)),
        Truth::Word(word) => format!("word {} {} 0", at(word.slot, word.time), word.value),
        Truth::Row { slot, pc, row } if header.traces(slot) => {
            let (category, object) = (row.category as u8, pc.object.0);
            format!("row {} {category} {} {} {object}:{}", at(slot, row.time), row.stall, row.duration, pc.address)
        }
        Truth::Row { .. } => return None,
    })
}

/// Lines about waves by kind and slot, which is as far as their order is promised.
fn by_slot<'a>(lines: impl IntoIterator<Item = &'a str>) -> BTreeMap<Vec<&'a str>, Vec<&'a str>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for line in
        lines.into_iter().filter(|line| ["start", "end", "word", "row"].iter().any(|kind| line.starts_with(kind)))
    {
        groups.entry(line.split(' ').take(2).collect()).or_default().push(line);
    }
    groups
}

/// What follows `kind` on each line of that kind.
fn values<'a>(dump: &'a str, kind: &str) -> Vec<&'a str> {
    dump.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' ')).collect()
}

#[test]
fn every_route_gives_what_the_waves_did() {
    for (gpu, gfxip) in GPUS {
        // Long enough for each wave to come in several segments.
        let case = Case::new(gpu, 300, |trace, _| {
            trace.at(Cycles(200), Happening::Clock(5000));
            trace.at(Cycles(900_000), Happening::PartialFlush);
            trace.at(Cycles(950_000), Happening::Clock(65_000));
        });
        let dump = case.run("dump", &["parse_data"]);
        assert!(dump.starts_with(&format!("gfxip {gfxip}\n")));
        assert!(by_slot(dump.lines()) == by_slot(case.truth.iter().map(String::as_str)), "{gpu}");
        assert_eq!(values(&dump, "dispatch"), [case.entry("first"), case.entry("second")]);
        assert_eq!(values(&dump, "event"), ["7 1", "1 0"]);
        assert_eq!(values(&dump, "realtime"), ["5000", "65000"]);
        assert_eq!(values(&dump, "frequency"), [Synthetic::REFERENCE_HERTZ.to_string()]);
        assert_eq!(values(&dump, "info"), [""; 0]);
        assert!(case.run("dump", &["built-in"]) == dump && case.run("dump", &["callbacks"]) == dump, "{gpu}");
    }
}

#[test]
fn a_double_buffered_trace_gives_its_occupancy_in_batches() {
    for (gpu, flag) in [("gfx942", 32), ("gfx1201", 43), ("gfx1250", 43)] {
        let mut case = Case::new(gpu, 1, |trace, kernel| {
            let plan = Plan::new(Slot::new(0, 3, 0, 0), kernel.entry("second").unwrap(), Seeded::new(1));
            trace.run(Plan { waves: 40_000, ..plan });
        });
        assert_eq!(values(&case.run("dump", &["built-in"]), "occupancy").len(), 1, "{gpu}");
        case.trace[flag / 8] |= 1 << (flag % 8);
        fs::write(case.folder.path().join("trace.att"), &case.trace).unwrap();
        let dump = case.run("dump", &["built-in"]);
        assert_eq!(values(&dump, "occupancy").len(), 2, "{gpu}");
        assert!(by_slot(dump.lines()) == by_slot(case.truth.iter().map(String::as_str)), "{gpu}");
    }
}

#[test]
fn flaws_become_warnings() {
    let warnings = |case: &Case| {
        let dump = case.run("dump", &["built-in"]);
        values(&dump, "info").iter().map(|text| text.split(':').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let lossy = Case::new("gfx1201", 50, |trace, _| trace.at(Cycles(1000), Happening::Loss(500)));
    assert!(warnings(&lossy).contains(&"Data lost".to_owned()));

    let cut = Case::plain("gfx942");
    fs::write(cut.folder.path().join("trace.att"), &cut.trace[..cut.trace.len() * 2 / 3]).unwrap();
    assert_eq!(warnings(&cut), ["Wave incomplete"]);
}

#[test]
fn a_wave_whose_start_was_lost_starts_at_time_zero() {
    let case = Case::new("gfx1100", 50, |trace, _| trace.at(Cycles(50), Happening::Loss(200)));
    let dump = case.run("dump", &["built-in"]);
    assert!(values(&dump, "start").contains(&"2.1.5 0"), "{:?}", values(&dump, "start"));
    assert_eq!(values(&dump, "start").len(), values(&dump, "end").len());
}

#[test]
fn without_load_records_code_is_found_by_its_address() {
    let case = Case::plain("gfx1100");
    let first = Tokens::new(&case.trace).unwrap().find(|token| token.time > Cycles(0)).unwrap();
    assert_eq!(first.bit_offset % 8, 0);
    let without_loads = [&case.trace[..Header::SIZE], &case.trace[first.bit_offset as usize / 8..]].concat();
    fs::write(case.folder.path().join("trace.att"), without_loads).unwrap();
    let dump = case.run("dump", &["built-in"]);
    let entry = case.kernel.load().base.0 + case.kernel.entry("second").unwrap().address;
    assert!(values(&dump, "row 0.0.1")[0].ends_with(&format!(" 0:{entry}")));
    assert_eq!(values(&dump, "info"), [""; 0]);
}

#[test]
fn chunks_scanned_out_of_order_are_cut_into_a_trace_that_decodes_alone() {
    for (gpu, _) in GPUS {
        let case = Case::plain(gpu);
        let tokens = || Tokens::new(&case.trace).unwrap().filter(|token| token.bit_offset % 8 == 0);
        let splits =
            [Cycles(300), Cycles(600)].map(|time| tokens().find(|token| token.time > time).unwrap().bit_offset / 8);
        let scanned = case.run("cut", &[&splits[0].to_string(), &splits[1].to_string()]);
        assert_eq!(scanned, format!("1 {}\n0 0:0\n1 {}\n", case.entry("first"), case.entry("second")), "{gpu}");

        // The cut has a clock of its own, and finds its code through the load record of chunk 0.
        let timeless =
            |rows: Vec<&str>| rows.iter().map(|row| row.split_once(' ').unwrap().1.to_owned()).collect::<Vec<_>>();
        let dump = case.run("dump", &["built-in"]);
        assert_eq!(values(&dump, "row").len(), values(&dump, "row 0.0.1").len());
        assert_eq!(
            timeless(values(&dump, "row 0.0.1")),
            timeless(values(&case.truth.join("\n"), "row 0.0.1")),
            "{gpu}"
        );
    }
}

#[test]
fn bad_arguments_and_stale_handles_give_a_status() {
    Case::plain("gfx942").run("contract", &["arguments"]);
}

#[test]
fn a_failing_trace_callback_ends_the_parse_and_leaves_nothing_behind() {
    for gpu in ["gfx942", "gfx1201"] {
        Case::new(gpu, 300, |_, _| {}).run("contract", &["failing_trace_callback"]);
    }
}

#[test]
fn an_odd_isa_callback_costs_addresses_and_nothing_more() {
    for gpu in ["gfx942", "gfx1100", "gfx1201"] {
        Case::plain(gpu).run("contract", &["odd_isa_callback"]);
    }
}

#[test]
fn handles_can_be_changed_and_destroyed_even_from_a_callback() {
    Case::plain("gfx1100").run("contract", &["handles"]);
}

#[test]
fn threads_share_a_handle() {
    Case::plain("gfx942").run("contract", &["threads"]);
}

#[test]
fn the_header_is_valid_cpp() {
    run(compiler("c++").args([
        "-std=c++11",
        "-fsyntax-only",
        "-xc++",
        "include/rocprof_trace_decoder/rocprof_trace_decoder.h",
    ]));
}

#[test]
fn the_manuals_example_compiles() {
    let manual = include_str!("../../../../docs/c-interface.md");
    let example = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    fs::write(&example, manual.split_once("```c\n").unwrap().1.split_once("```").unwrap().0).unwrap();
    run(compiler("cc").arg("-fsyntax-only").arg(example.path()));
}

#[test]
fn only_the_interface_is_exported() {
    // LLVM's symbols would clash with the copy of LLVM in the process of rocprofv3.
    let symbols =
        run(Command::new("nm").args(["-D", "--defined-only"]).arg(programs().join("librocprof-trace-decoder.so.0.2")));
    assert!(symbols.lines().all(|line| line.contains(" T rocprof_trace_decoder_")), "{symbols}");
    assert_eq!(symbols.lines().count(), 16);
}
