//! What every consumer relies on, for synthetic traces that are whole, lossy, cut or corrupted.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use marker_resolver::*;
use synthetic_capture::{Compile, Kernel};
use trace_decoder::encode::{Happening, Interruption, Plan, Script, Seeded, Timing, Truth, Visit};
use trace_decoder::{Cycles, Pc, Slot};

const TARGETS: [&str; 3] = ["gfx942", "gfx1100", "gfx1201"];

/// Numeric markers, in and across inlined and called functions.
const PROGRAM: &str = r#"
#define INLINE __attribute__((always_inline)) static
#define WORD(word) __asm__ volatile("s_mov_b32 m0, " #word "\n s_nop 0\n s_ttracedata")
#define WORK __asm__ volatile("v_nop")
INLINE void open_guard(void) { WORD(10); }
INLINE void work(void) { WORK; }
__attribute__((noinline)) void leaf(void) { work(); WORD(12); WORK; }
INLINE void step(void) { WORK; WORD(6); work(); leaf(); WORD(1); WORK; }
kernel void solve(int steps) {
    open_guard();
    #pragma nounroll
    do { step(); } while (--steps);
    WORD(1);
}"#;

fn kernel(target: &str) -> Kernel {
    Compile::opencl(PROGRAM).run(target).unwrap()
}

/// Checks each span against its children, and adds up self time by call path.
#[derive(Default)]
struct Auditor {
    is_detailed: bool,
    /// By actor: the open entries with their children's time, and the time reached.
    actors: BTreeMap<u64, (Vec<(Entry, u64)>, u64)>,
    by_path: BTreeMap<PathId, u64>,
    lifetimes: u64,
}

impl Visitor for Auditor {
    type Output = BTreeMap<String, u64>;

    fn needs(&self) -> Needs {
        Needs {
            spans: true,
            paths: true,
            points: true,
            lines: self.is_detailed,
            trips: self.is_detailed,
            ..Needs::default()
        }
    }

    fn enter(&mut self, actor: &Actor, entry: &Entry, _: &Context) {
        let (open, reached) = self.actors.entry(actor.number).or_default();
        assert!(entry.begin >= *reached && entry.depth as usize == open.len());
        assert_eq!(entry.origin == Origin::Wave, open.is_empty());
        *reached = entry.begin;
        open.push((*entry, 0));
    }

    fn span(&mut self, actor: &Actor, span: &Span, cx: &Context) {
        let (open, reached) = self.actors.get_mut(&actor.number).unwrap();
        let (entry, children) = open.pop().unwrap();
        assert_eq!((entry.scope, entry.begin, entry.depth), (span.scope, span.begin, span.depth));
        assert!(span.end >= *reached && span.own + children == span.duration());
        assert_eq!(span.recursive, open.iter().any(|(outer, _)| outer.scope == span.scope));
        assert_eq!(cx.paths()[span.path.index()].scope, span.scope);
        if let Some(states) = span.states {
            assert_eq!((states.total.sum(), states.own.sum()), (span.duration(), span.own));
        }
        *reached = span.end;
        *open.last_mut().map_or(&mut self.lifetimes, |parent| &mut parent.1) += span.duration();
        *self.by_path.entry(span.path).or_default() += span.own;
    }

    fn finish(self, _: &Ending, cx: &Context) -> Self::Output {
        assert!(self.actors.values().all(|(open, _)| open.is_empty()));
        assert_eq!(self.by_path.values().sum::<u64>(), self.lifetimes);
        let name = |path| {
            let outwards = std::iter::successors(Some(path), |path: &PathId| cx.paths()[path.index()].parent);
            let mut names: Vec<_> = outwards.map(|path| &*cx.scope(cx.paths()[path.index()].scope).name).collect();
            names.reverse();
            names.join(";")
        };
        self.by_path.iter().map(|(&path, &own)| (name(path), own)).collect()
    }
}

/// A detailed audit has lines, loops and trips too.
fn audit(folder: &Path, threads: usize, is_detailed: bool) -> Result<(Vec<BTreeMap<String, u64>>, Verdict), Error> {
    let loops = if is_detailed { Loops::All } else { Loops::Auto };
    let capture = Capture::open(&Options { threads: NonZeroUsize::new(threads), loops, ..Options::new(folder) })?;
    let mut traces = Vec::new();
    let verdict = capture.run(
        |_| Auditor { is_detailed, ..Auditor::default() },
        |_, paths| {
            traces.push(paths);
            ControlFlow::Continue(())
        },
    )?;
    Ok((traces, verdict))
}

/// Seeded timing, with a trap or a context switch now and then.
struct Interrupted(Seeded, u32);

impl Script for Interrupted {
    fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
        self.0.is_taken(visit, target)
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        self.1 += u32::from(visit.text == "v_nop");
        let kind = if self.1.is_multiple_of(2) { Interruption::Trap(200) } else { Interruption::ContextSwitch(400) };
        Timing {
            interruption: (visit.text == "v_nop" && self.1.is_multiple_of(23)).then_some(kind),
            ..self.0.timing(visit)
        }
    }
}

/// One engine's trace, with waves on and off the traced unit, and the number of its markers.
fn record(kernel: &Kernel, folder: &Path, seed: u64, loss: Option<u64>) -> (PathBuf, u64) {
    let (mut trace, mut words) = (kernel.trace(), 0);
    for (index, slot) in [Slot::new(0, 0, 0, 0), Slot::new(0, 0, 0, 1), Slot::new(0, 2, 1, 0)].into_iter().enumerate() {
        let script = Interrupted(Seeded::new(seed * 3 + index as u64).with_trips(3 + seed % 5 * 20), 0);
        trace.run(Plan { waves: 2, ..Plan::new(slot, kernel.entry("solve").unwrap(), script) });
    }
    loss.into_iter().for_each(|time| trace.at(Cycles(time), Happening::Loss(40 + seed * 8)));
    let capture = synthetic_capture::Capture::create(folder, kernel).unwrap();
    let path =
        capture.add(seed / 2, seed as u32 % 2, trace, |truth| words += u64::from(matches!(truth, Truth::Word(_))));
    (path.unwrap(), words)
}

#[test]
fn markers_and_frames_nest_in_one_stack() {
    for target in TARGETS {
        let folder = tempfile::tempdir().unwrap();
        let (_, words) = record(&kernel(target), folder.path(), 4, None);
        let (traces, verdict) = audit(folder.path(), 1, false).unwrap();
        assert_eq!((verdict.verdict, verdict.markers), (Grade::Ok, words), "{verdict:#?}");
        let expected = [
            "solve",
            "solve;marker 2",
            // Off the traced unit there are only the markers.
            "solve;marker 2;marker 1",
            // The guard that opened the scope does not enclose it.
            "solve;marker 2;open_guard",
            "solve;marker 2;step",
            "solve;marker 2;step;marker 1",
            "solve;marker 2;step;marker 1;leaf",
            "solve;marker 2;step;marker 1;leaf;work",
            "solve;marker 2;step;marker 1;work",
            "solve;open_guard",
        ];
        assert_eq!(traces[0].keys().collect::<Vec<_>>(), expected, "{target}");

        let (with_lines, _) = audit(folder.path(), 1, true).unwrap();
        let mut folded = BTreeMap::new();
        for (path, own) in &with_lines[0] {
            let frames: Vec<_> = path.split(';').filter(|name| !name.contains("kernel.cl:")).collect();
            *folded.entry(frames.join(";")).or_default() += own;
        }
        assert_eq!(folded, traces[0], "{target}");
        assert!(with_lines[0].keys().any(|path| path.contains(";leaf;work;") && path.ends_with("kernel.cl:6")));
    }
}

/// Lists the inlined spans: whether each is gathered, and whether it is resumed.
struct Slices(Vec<(bool, bool)>);

impl Visitor for Slices {
    type Output = Vec<(bool, bool)>;

    fn needs(&self) -> Needs {
        Needs { spans: true, ..Needs::default() }
    }

    fn span(&mut self, _: &Actor, span: &Span, _: &Context) {
        self.0.extend((span.origin == Origin::Inline).then_some((span.gathered, span.resumed)));
    }

    fn finish(self, _: &Ending, _: &Context) -> Self::Output {
        self.0
    }
}

#[test]
fn interleaved_functions_are_one_slice_each_and_say_so() {
    // The scheduler starts both loads before it uses either.
    let source = r#"
        __attribute__((always_inline)) static float left(global float* in) { return *in * 3.f + 5.f; }
        __attribute__((always_inline)) static float right(global float* in) { return *in * 7.f - 9.f; }
        kernel void mix(global float* out, global float* a, global float* b) { *out = left(a) / right(b); }"#;
    let kernel = Compile::opencl(source).args(&["-fno-slp-vectorize"]).run("gfx942").unwrap();
    let (folder, mut trace) = (tempfile::tempdir().unwrap(), kernel.trace());
    trace.run(Plan::new(Slot::default(), kernel.entry("mix").unwrap(), |_: &Visit<'_>, _| false));
    synthetic_capture::Capture::create(folder.path(), &kernel).unwrap().add(0, 0, trace, |_| {}).unwrap();
    let mut slices = Vec::new();
    let run = Capture::open(&Options::new(folder.path())).unwrap().run(
        |_| Slices(Vec::new()),
        |_, found| {
            slices = found;
            ControlFlow::Continue(())
        },
    );
    assert_eq!((run.unwrap().verdict, slices), (Grade::Ok, vec![(true, false); 2]));
}

#[test]
fn any_thread_count_gives_the_same_result_with_or_without_loss() {
    for target in TARGETS {
        let (kernel, folder) = (kernel(target), tempfile::tempdir().unwrap());
        (0..14).for_each(|seed| drop(record(&kernel, folder.path(), seed, (seed % 3 > 0).then_some(90 + seed * 131))));
        let alone = audit(folder.path(), 1, false).unwrap();
        assert!(alone.0.iter().flatten().any(|(path, _)| path == "solve;[lost]"));
        assert_eq!(alone.1.verdict, Grade::Partial);
        [2, 5].into_iter().for_each(|threads| assert_eq!(audit(folder.path(), threads, false).unwrap(), alone));
    }
}

#[test]
fn one_large_trace_gives_the_same_result_on_two_threads() {
    let (kernel, folder) = (kernel(TARGETS[0]), tempfile::tempdir().unwrap());
    let mut trace = kernel.trace();
    trace.size_limit = 1200 << 10;
    for (seed, slot) in (0..).zip([Slot::default(), Slot::new(0, 3, 1, 2)]) {
        trace.run(Plan { waves: u64::MAX, ..Plan::new(slot, kernel.entry("solve").unwrap(), Seeded::new(seed)) });
    }
    synthetic_capture::Capture::create(folder.path(), &kernel).unwrap().add(0, 0, trace, |_| {}).unwrap();
    let alone = audit(folder.path(), 1, false).unwrap();
    assert_eq!(alone.1.verdict, Grade::Ok);
    assert_eq!(audit(folder.path(), 2, false).unwrap(), alone);
}

#[test]
fn a_trace_cut_at_any_byte_is_ok_only_if_its_waves_are_whole() {
    for target in TARGETS {
        let (kernel, folder) = (kernel(target), tempfile::tempdir().unwrap());
        let mut trace = kernel.trace();
        trace.run(Plan::new(Slot::default(), kernel.entry("solve").unwrap(), Seeded::new(1).with_trips(2)));
        let path =
            synthetic_capture::Capture::create(folder.path(), &kernel).unwrap().add(0, 0, trace, |_| {}).unwrap();
        let (bytes, whole) = (fs::read(&path).unwrap(), audit(folder.path(), 1, false).unwrap());
        assert_eq!(whole.1.verdict, Grade::Ok);
        for length in 8..bytes.len() {
            fs::write(&path, &bytes[..length]).unwrap();
            let (traces, verdict) = audit(folder.path(), 1, false).unwrap();
            assert!(verdict.verdict != Grade::Ok || traces == whole.0, "{target}, cut at {length}");
            assert_eq!(verdict.problems.is_empty(), verdict.verdict == Grade::Ok);
        }
    }
}

#[test]
fn corrupted_bytes_never_break_the_nesting() {
    for target in TARGETS {
        let folder = tempfile::tempdir().unwrap();
        let (path, _) = record(&kernel(target), folder.path(), 1, Some(700));
        let bytes = fs::read(&path).unwrap();
        let mut state = 1u64;
        let mut random = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize
        };
        for round in 0..150 {
            let mut damaged = bytes.clone();
            (0..=round % 9).for_each(|_| damaged[8 + random() % (bytes.len() - 8)] = random() as u8);
            fs::write(&path, damaged).unwrap();
            assert_ne!(audit(folder.path(), 1, round % 2 == 0).unwrap().1.problems, []);
        }
    }
}

/// Returns the real time of cycle 3000, and runs `.0` when the first wave starts.
struct Timer<F>(Option<F>);

impl<F: FnOnce() + Send> Visitor for Timer<F> {
    type Output = Option<u64>;

    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn occupancy(&mut self, _: &trace_decoder::Occupancy, _: ScopeId, _: &Context) {
        self.0.take().into_iter().for_each(|action| action());
    }

    fn finish(self, ending: &Ending, _: &Context) -> Option<u64> {
        ending.clock.as_ref().map(|clock| clock.nanoseconds(3000))
    }
}

#[test]
fn a_run_gives_real_time_and_progress_and_notices_a_growing_file() {
    let (kernel, folder) = (kernel("gfx942"), tempfile::tempdir().unwrap());
    let mut trace = kernel.trace();
    trace.run(Plan::new(Slot::default(), kernel.entry("solve").unwrap(), Seeded::new(1)));
    trace.at(Cycles(2000), Happening::Clock(500));
    trace.at(Cycles(4000), Happening::Clock(600));
    let path = synthetic_capture::Capture::create(folder.path(), &kernel).unwrap().add(0, 0, trace, |_| {}).unwrap();
    let size = fs::metadata(&path).unwrap().len();

    static REPORTS: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());
    let mut capture = Capture::open(&Options::new(folder.path())).unwrap();
    capture.on_progress(|done, total| REPORTS.lock().unwrap().push((done, total)));
    let grow = || fs::File::options().write(true).open(&path).unwrap().set_len(size + 32).unwrap();
    let mut time = None;
    let verdict = capture.run(
        |_| Timer(Some(grow)),
        |_, found| {
            time = found;
            ControlFlow::Continue(())
        },
    );
    assert_eq!(time, Some(5500));
    assert_eq!(REPORTS.lock().unwrap().last(), Some(&(size, size)));
    assert_eq!(verdict.unwrap().problems[0].kind, ProblemKind::StillWritten);
}
