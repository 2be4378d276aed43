//! What only the library offers: files in memory, parts of a capture, cancelling, and files that shrink.

use std::fs;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use capture::{Buffer, Capture, Error, Findings, Grade, Job, Options, Outcome, Reader, Verdict};
use code_object::{CodeObject, Listing};
use gpu_table::Gpu;
use marker_format::cpu::{Builder, MarkerKind};
use synthetic_capture::Compile;
use tempfile::TempDir;
use trace_decoder::encode::{Plan, Seeded};
use trace_decoder::{Needs, Program, Sink, SiteId, Slot, WaveSegment};

/// Two dispatches on two engines, with 1, 2, 3 and 4 waves of 30,001 instructions.
fn folder() -> TempDir {
    let kernel =
        Compile::assembly("again: v_mov_b32 v0, 1\ns_nop 0\ns_cbranch_scc1 again\ns_endpgm").run("gfx942").unwrap();
    let folder = tempfile::tempdir().unwrap();
    let capture = synthetic_capture::Capture::create(folder.path(), &kernel).unwrap();
    for waves in 1..=4 {
        let (mut trace, script) = (kernel.trace(), Seeded::new(waves).with_trips(10_000));
        trace.run(Plan { waves, ..Plan::new(Slot::default(), kernel.entry("kernel").unwrap(), script) });
        capture.add(waves.div_ceil(2), (waves as u32 + 1) % 2, trace, |_| {}).unwrap();
    }
    folder
}

struct Counter(Findings);

impl Sink for Counter {
    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, _: &Program) {
        self.0.waves += u64::from(segment.is_first);
        self.0.stitched += segment.rows.iter().filter(|row| row.site != SiteId::UNKNOWN).count() as u64;
    }
}

/// Calls `meddle` with the path of each trace, once that is open.
fn read(capture: &Capture, meddle: impl Fn(&Path) + Sync) -> Result<Verdict, Error> {
    let read = |reader: &mut Reader, job: Job<'_>| {
        let (opened, mut counter) = (job.trace.open()?, Counter(Findings::default()));
        meddle(&job.trace.path);
        let code = capture.code_map(job.trace, Some(opened.header.generation));
        reader.prepare(&code);
        let summary = reader.read(&opened, code, &mut counter);
        opened.conclude(job.trace, &summary, &mut counter.0);
        Ok(Outcome { output: (), findings: counter.0 })
    };
    capture.read_traces(0..capture.traces().len(), read, |_, ()| ControlFlow::Continue(()))
}

#[test]
fn a_capture_can_be_in_memory() {
    let folder = folder();
    let buffer =
        |entry: fs::DirEntry| Buffer { name: entry.file_name().into(), bytes: fs::read(entry.path()).unwrap().into() };
    let buffers = fs::read_dir(folder.path()).unwrap().flatten().map(buffer).collect();
    drop(folder);
    let verdict = read(&Capture::open(&Options { buffers, ..Options::default() }).unwrap(), |_| {}).unwrap();
    assert_eq!((verdict.verdict, verdict.waves, verdict.stitched), (Grade::Ok, 10, 300_010));
}

#[test]
fn a_part_is_opened_from_the_options_of_the_whole() {
    let folder = folder();
    let whole = Capture::open(&Options::new(folder.path())).unwrap();
    let open = |part: Range<usize>| Capture::open(&Options { part: Some(part), ..whole.options().clone() });
    let middle = open(1..3).unwrap();
    let dispatches: Vec<_> =
        middle.dispatches().iter().map(|dispatch| (dispatch.id, dispatch.traces.clone())).collect();
    assert_eq!(dispatches, [(Some(1), 0..1), (Some(2), 1..2)]);
    assert_eq!(read(&middle, |_| {}).unwrap().stitched, (2 + 3) * 30_001);
    assert!(matches!(open(3..5), Err(Error::NoMatch { .. })));
}

#[test]
fn counters_are_named_by_the_options_or_else_by_the_viewer_folder_of_their_dispatch() {
    let folder = folder();
    let viewer = folder.path().join("ui_output_agent_1_dispatch_2");
    fs::create_dir(&viewer).unwrap();
    fs::write(viewer.join("filenames.json"), r#"{"counter_names": ["SQ_A", "SQ_B"], "gfxip": 9}"#).unwrap();
    let names = |counter_names, dispatch: usize| {
        let capture = Capture::open(&Options { counter_names, ..Options::new(folder.path()) }).unwrap();
        [0, 1, 2].map(|index| capture.counter_name(&capture.dispatches()[dispatch], index))
    };
    assert_eq!(names(Vec::new(), 0), ["counter 0", "counter 1", "counter 2"]);
    assert_eq!(names(Vec::new(), 1), ["SQ_A", "SQ_B", "counter 2"]);
    assert_eq!(names(vec!["MINE".to_owned()], 1), ["MINE", "counter 1", "counter 2"]);
}

#[test]
fn a_cancelled_capture_gives_no_result() {
    let folder = folder();
    let options = Options::new(folder.path());
    let capture = Capture::open(&options).unwrap();
    assert_eq!(read(&capture, |_| options.cancel.raise()), Err(Error::Cancelled));
    assert!(
        matches!(capture.outlines(), Err(Error::Cancelled)) && matches!(Capture::open(&options), Err(Error::Cancelled))
    );
}

#[test]
fn a_file_that_shrinks_is_a_problem_and_no_crash() {
    let folder = folder();
    let capture = Capture::open(&Options::new(folder.path())).unwrap();
    let last = capture.traces()[3].path.clone();
    let shorten = |path: &Path| {
        if path == last {
            fs::File::options().write(true).open(path).unwrap().set_len(4096).unwrap();
        }
    };
    let verdict = read(&capture, shorten).unwrap();
    assert_eq!((verdict.verdict, verdict.waves), (Grade::Damaged, 1 + 2 + 3 + 1));
    assert!(verdict.problems[0].message.contains("shortened"), "{verdict:#?}");
}

#[test]
fn the_look_ahead_is_made_once() {
    let folder = folder();
    let capture = Capture::open(&Options::new(folder.path())).unwrap();
    let first = capture.outlines().unwrap().to_vec();
    assert!(first.iter().all(|outline| outline.kernel.as_deref() == Some("kernel") && outline.busy.is_some()));
    drop(folder);
    assert_eq!(capture.outlines().unwrap()[3].busy, first[3].busy);
}

#[test]
fn a_cpu_capture_shares_only_files_that_name_its_markers() {
    let (folder, mut builder) = (tempfile::tempdir().unwrap(), Builder::default());
    let files = [
        ("solver.cpp", "void step() {}", MarkerKind::Function, "_Z4stepv", true),
        ("phases.c", "SQTT_SCOPE(\"first pass\");", MarkerKind::Scope, "first pass", true),
        ("settings.py", "password = \"hunter2\"", MarkerKind::Function, "main", false),
        ("id_rsa", "main(", MarkerKind::Function, "main", false),
    ];
    let path = |name: &str| folder.path().join(name).display().to_string();
    for (file, text, kind, name, _) in files {
        fs::write(path(file), text).unwrap();
        builder.marker(kind, name, &format!("{}:1", path(file)));
    }
    fs::write(path("cpu.sqtt"), builder.finish()).unwrap();
    let capture = Capture::open(&Options::new(folder.path())).unwrap();
    for (file, .., is_shared) in files {
        assert_eq!(capture.source(&path(file)).shareable().is_some(), is_shared, "{file}");
    }
}

#[test]
fn two_listings_of_one_function_differ_as_their_instructions_do() {
    let bytes = |text: &str| {
        let (symbols, instructions) =
            ([(256, ("k".to_owned(), true))].into(), [(256, (text.to_owned(), Vec::new()))].into());
        let code = CodeObject::from_listing(
            Gpu::named("gfx942").unwrap(),
            Listing { symbols, instructions, ..Listing::default() },
        );
        code.code_bytes(&code.functions()[0]).to_vec()
    };
    assert!(bytes("s_nop 0") == bytes("s_nop 0") && bytes("s_nop 0") != bytes("s_nop 1"));
}
