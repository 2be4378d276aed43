//! The verdict alone.

use std::ops::ControlFlow;

use marker_resolver::{Capture, Context, Ending, Error, Needs, Run, Verdict, Visitor};

/// Stitches every instruction and reads every marker, to find all that is wrong with a capture.
pub fn check(capture: &Capture) -> Result<Verdict, Error> {
    capture.run_in_lanes(|_| Checker, |_, ()| ControlFlow::Continue(()))
}

struct Checker;

impl Visitor for Checker {
    type Output = ();

    fn needs(&self) -> Needs {
        Needs { instructions: true, points: true, ..Needs::default() }
    }

    fn finish(self, _: &Ending<'_>, _: &Context<'_>) {}
}
