//! Windows of time from a capture, held against the truth of the synthetic run.

use std::ops::ControlFlow;

use capture::Reader;
use marker_resolver::{Capture, Context, Ending, Needs, Options, Run, Visitor};
use synthetic_capture::Compile;
use trace_decoder::encode::{Plan, Seeded, Truth};
use trace_decoder::{Cycles, Slot};

const PROGRAM: &str =
    "kernel void sum(global float *values, int count) { while (--count) values[0] += values[count]; }";

struct ReadsRows;

impl Visitor for ReadsRows {
    type Output = ();

    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn finish(self, _: &Ending, _: &Context) {}
}

#[test]
fn a_window_has_the_rows_that_ran_with_or_without_an_index() {
    let (kernel, folder) = (Compile::opencl(PROGRAM).run("gfx942").unwrap(), tempfile::tempdir().unwrap());
    let mut trace = kernel.trace();
    trace.size_limit = 1 << 20;
    trace.run(Plan::new(Slot::default(), kernel.entry("sum").unwrap(), Seeded::new(1).with_trips(u64::MAX)));
    let mut truth = Vec::new();
    let record = |found| {
        if let Truth::Row { pc, row, .. } = found {
            truth.push((pc.address, row.time, row.end()));
        }
    };
    synthetic_capture::Capture::create(folder.path(), &kernel).unwrap().add(0, 0, trace, record).unwrap();
    let first = truth.len() * 3 / 4;
    let (times, expected) = (truth[first].2..truth[first + 500].1 + 1, &truth[first..=first + 500]);

    let capture = Capture::open(&Options::new(folder.path())).unwrap();
    let window = || {
        let mut found: Vec<(u64, Cycles, Cycles)> = Vec::new();
        let read = Reader::default().window(&capture, &capture.traces()[0], times.clone(), |segment, program, code| {
            let address = |site| code.locate(program.site(site).pc).unwrap().address;
            found.extend(segment.rows.iter().map(|row| (address(row.site), row.time, row.end())));
        });
        read.map(|()| found).unwrap()
    };
    assert_eq!(window(), expected);
    capture.keep_indexes();
    capture.run(|_| ReadsRows, |_, ()| ControlFlow::Continue(())).unwrap();
    // With its early part wiped, only the index can lead to the window.
    let file = std::fs::File::options().write(true).open(&capture.traces()[0].path).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, &[0; 100_000], 4096).unwrap();
    assert_eq!(window(), expected);
}
