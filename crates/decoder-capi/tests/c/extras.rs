//! The records and functions that only some revisions of AMD's interface have.

use synthetic_capture::Compile;
use trace_decoder::encode::{Happening, Plan, Script, Synthetic, Timing, Visit};
use trace_decoder::{Cycles, Pc, Slot};

use crate::Case;

/// No branch is taken, and only instructions whose text has this word are held up.
struct Delaying(&'static str, Timing);

impl Script for Delaying {
    fn is_taken(&mut self, _: &Visit<'_>, _: Pc) -> bool {
        false
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        if visit.text.contains(self.0) { self.1 } else { Timing::default() }
    }
}

/// Waves from cycle 100 on that write `words`, one every second cycle from 102.
fn marked(funcmap: &str, words: &[u32], waves: u64, change: impl FnOnce(&mut Synthetic<'_>)) -> Case {
    let body: String = words.iter().map(|word| format!("s_mov_b32 m0, {word}\n s_ttracedata\n")).collect();
    let section = format!(".pushsection .sqtt_funcmap,\"a\",@progbits\n.asciz {funcmap:?}\n.popsection");
    let kernel = Compile::assembly(&format!("{section}\n{body}s_endpgm")).args(&["-g0"]).run("gfx1201").unwrap();
    let mut trace = kernel.trace();
    let plan = Plan::new(Slot::new(0, 2, 1, 5), kernel.entry("kernel").unwrap(), Delaying("", Timing::default()));
    trace.run(Plan { waves, ..plan });
    change(&mut trace);
    Case::of(kernel, trace)
}

const FUNCMAP: &str = "F:1:_Z1fv@a.hip:3\nU:2:load\nP:3:count\nR:3:extra_payload_count=2\n";

#[test]
fn markers_come_with_their_rows_and_payloads() {
    // The payload looks like an enter and an exit.
    let case = marked(FUNCMAP, &[6, 12, 6, 1, 11, 36, 1, 1], 2, |_| {});
    let printed = case.run("extras", &["markers"]);
    let lines: Vec<_> = printed.lines().collect();
    let expected = [
        "102 flags 6 id 1 kind 1 _Z1fv a.hip:3",
        "104 flags 0 id 3 kind 3 count - 6 1",
        "110 flags 3 id 2 kind 2 load -",
        "112 flags 0 id 9 kind 0 - -",
        "114 flags 1 id 2 kind 2 load -",
        "116 flags 1 id 0 kind 0 - -",
    ];
    assert_eq!((&lines[..6], lines.len()), (&expected[..], 12));
    assert!(lines[6].contains("flags 6 id 1"), "the second wave is new too: {lines:?}");
    assert_eq!(case.run("extras", &["immediate"]), printed);
}

#[test]
fn a_lost_or_missing_payload_is_flagged_and_never_read_as_markers() {
    let cut = marked(FUNCMAP, &[12, 6], 1, |_| {});
    assert_eq!(cut.run("extras", &["markers"]), "102 flags 12 id 3 kind 3 count - 6\ninfo 4\n");
    let lost = marked(FUNCMAP, &[10, 12, 6, 1, 1], 1, |trace| trace.at(Cycles(103), Happening::Loss(2)));
    assert_eq!(lost.run("extras", &["markers"]), "102 flags 6 id 2 kind 2 load -\ninfo 1\ninfo 4\n");
}

#[test]
fn a_marker_that_carries_a_clock_has_the_time_when_it_was_written() {
    // The clock reads 50 at the first word and 51 at the second, which so reached the trace a cycle late.
    let case =
        marked("M:shader_clock_bits=12;shader_clock_shift=0\nU:2:load\n", &[50 << 20 | 10, 51 << 20 | 1], 1, |_| {});
    assert_eq!(case.run("extras", &["markers"]), "102 flags 6 id 2 kind 2 load -\n103 flags 1 id 2 kind 2 load -\n");
}

#[test]
fn a_filter_chooses_records_and_a_bad_one_changes_nothing() {
    Case::plain("gfx942").run("extras", &["filter"]);
}

#[test]
fn a_flushed_chunk_leaves_no_state() {
    Case::plain("gfx1201").run("extras", &["flush"]);
}

#[test]
fn only_work_on_the_same_simd_hides_latency() {
    let body = "s_mov_b32 s0, 0\n v_mov_b32 v0, 0\n v_mov_b32 v1, 0\n v_mov_b32 v2, 0\n s_endpgm";
    let kernel = Compile::assembly(body).run("gfx942").unwrap();
    let (mut trace, entry) = (kernel.trace(), kernel.entry("kernel").unwrap());
    let held = Timing { idle: 4, stall: 4, ..Timing::default() };
    // The first wave issues at 104, 108, 112 and 116. The second is idle at 104, stalled at 108, and issues from 112.
    for (slot, timing) in
        [(Slot::new(0, 0, 0, 0), Timing::default()), (Slot::new(0, 0, 0, 1), held), (Slot::new(0, 0, 1, 0), held)]
    {
        trace.run(Plan::new(slot, entry, Delaying("s_mov", timing)));
    }
    let printed = Case::of(kernel, trace).run("extras", &["hidden"]);
    let lines: Vec<_> = printed.lines().collect();
    let hides_nothing = |line: &&str| line.ends_with("idle 0 stall 0 issue 0");
    assert_eq!((lines[0], lines.len()), ("simd 0 idle 4 stall 4 issue 4", 10));
    assert!(lines[1..4].iter().all(hides_nothing), "VALU hides no VALU: {lines:?}");
    assert_eq!(lines[4], "simd 0 idle 0 stall 0 issue 4", "the first wave's end runs beside the second's VALU");
    assert!(lines[5..].iter().all(hides_nothing), "{lines:?}");
}
