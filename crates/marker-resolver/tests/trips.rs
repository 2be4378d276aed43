//! Trips as spans.

use std::ops::ControlFlow;

use marker_resolver::*;
use synthetic_capture::Compile;
use trace_decoder::encode::{Plan, Visit};
use trace_decoder::{Pc, Slot};

/// Writes a loop as `(`, its trips and `)`, and a trip as its number and what it holds.
#[derive(Default)]
struct Outline(String);

impl Visitor for Outline {
    type Output = String;

    fn needs(&self) -> Needs {
        Needs { spans: true, trips: true, ..Needs::default() }
    }

    fn enter(&mut self, _: &Actor, entry: &Entry, _: &Context) {
        match entry.origin {
            Origin::Loop => self.0.push('('),
            Origin::Trip => self.0 += &entry.trip.to_string(),
            _ => {}
        }
    }

    fn span(&mut self, _: &Actor, span: &Span, _: &Context) {
        assert_eq!([span.trip > 0, span.recursive], [span.origin == Origin::Trip; 2]);
        self.0.extend((span.origin == Origin::Loop).then_some(')'));
    }

    fn finish(self, _: &Ending, _: &Context) -> String {
        self.0
    }
}

/// `branches` decides each conditional branch in turn; `T` is taken.
fn outline(target: &str, body: &str, branches: &str) -> String {
    let kernel = Compile::assembly(&body.replace(';', "\n")).run(target).unwrap();
    let (folder, mut trace, mut branches) = (tempfile::tempdir().unwrap(), kernel.trace(), branches.chars());
    let script = move |_: &Visit<'_>, _: Pc| branches.next() == Some('T');
    trace.run(Plan::new(Slot::default(), kernel.entry("kernel").unwrap(), script));
    synthetic_capture::Capture::create(folder.path(), &kernel).unwrap().add(1, 0, trace, |_| {}).unwrap();
    let capture = Capture::open(&Options { loops: Loops::All, ..Options::new(folder.path()) }).unwrap();
    let mut found = String::new();
    let merge = |_: &Trace, outline| {
        found = outline;
        ControlFlow::Continue(())
    };
    capture.run(|_| Outline::default(), merge).unwrap();
    found
}

#[test]
fn trips_are_numbered_from_each_entry() {
    let body = "outer: v_nop; inner: v_nop; s_cbranch_scc1 inner; s_cbranch_vccz outer; s_endpgm";
    for target in ["gfx942", "gfx1100", "gfx1201"] {
        assert_eq!(outline(target, body, "TT-TT--"), "(1(123)2(12))", "{target}");
    }
}

#[test]
fn the_failing_test_of_a_while_loop_is_no_trip() {
    let body = "top: s_cbranch_scc1 done; v_nop; v_nop; s_branch top; done: s_endpgm";
    assert_eq!([outline("gfx942", body, "--T"), outline("gfx942", body, "T")], ["(12)", "()"]);
}

#[test]
fn a_loop_may_begin_at_a_barrier_or_at_an_instruction_without_a_row() {
    assert_eq!(outline("gfx942", "v_nop; top: s_barrier; v_nop; s_cbranch_scc1 top; s_endpgm", "T-"), "(12)");
    let body = "outer: s_wait_alu 0xfffe; inner: s_delay_alu instid0(VALU_DEP_1); v_nop; s_cbranch_scc1 inner
        s_cbranch_vccz outer; s_endpgm";
    assert_eq!(outline("gfx1201", body, "T-T--"), "(1(12)2(1))");
}

#[test]
fn a_call_stays_within_its_trip() {
    let body = "top: s_call_b64 s[30:31], helper; s_cbranch_scc1 top; s_endpgm; .size kernel, . - kernel
        .type helper,@function; helper: v_nop; s_cbranch_vccz helper; s_setpc_b64 s[30:31]";
    assert_eq!(outline("gfx1100", body, "T-T--"), "(1(12)2(1))");
}
