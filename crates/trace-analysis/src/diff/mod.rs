//! Compares two captures or two builds, matching their parts by what survives a rebuild.
//!
//! The verdict on a kernel is the change in its dispatch's time, since that is what its user pays. Cycles per wave, the
//! use of each unit and the findings explain that change.

mod align;
mod code;
mod data;
mod kernel;
mod matching;
mod scopes;
mod spread;
mod time;

use std::collections::BTreeSet;

use marker_resolver::{Capture, Error, Options, Run, ScopeKind, Unit};

pub use code::{CodeComparison, CompiledChange, diff_code};
pub use data::*;
pub use scopes::{ScopeChange, ScopeRun};
pub use spread::{Change, PerWave};
pub use time::{Basis, TimeChange};

use self::kernel::Side;
use self::matching::{kernel_likeness, largest_first, match_up};
use self::scopes::{Elapsed, ElapsedVisitor};
use crate::execution::{CodeCache, Execution, ExecutionVisitor, Part};
use crate::{Profile, Report, ReportVisitor};

/// All that one pass over a capture gives.
struct Reading {
    execution: Execution,
    report: Report,
    elapsed: Elapsed,
}

impl Reading {
    fn of(capture: &Capture) -> Result<Reading, Error> {
        let cache = CodeCache::default();
        let (mut execution, mut profile, mut elapsed): (Execution, Profile, Elapsed) = Default::default();
        let verdict = capture.run(
            |_| (ExecutionVisitor::with_samples(&cache), (ReportVisitor::default(), ElapsedVisitor::default())),
            |_, (more, (spans, time))| {
                execution.merge(more);
                profile.merge(spans);
                elapsed.merge(time);
                std::ops::ControlFlow::Continue(())
            },
        )?;
        Ok(Reading { execution, report: profile.into_report(capture, verdict), elapsed })
    }

    /// The waves of the report. One that the trace cuts short counts by its share of a whole one's lifetime.
    fn waves(&self) -> f64 {
        let kernels = self.report.functions.iter().filter(|row| row.kind == ScopeKind::Kernel);
        let missing = self.execution.kernels.iter().filter_map(|kernel| {
            let lifetime = PerWave::new(&kernel.samples, &Part::Lifetime).filter(|it| it.mean > 0.0)?;
            (kernel.samples.waves < kernel.waves).then(|| kernel.waves as f64 - kernel.cycles as f64 / lifetime.mean)
        });
        (kernels.map(|row| row.calls).sum::<u64>() as f64 - missing.sum::<f64>()).max(1.0)
    }

    /// None if the capture shows nothing of what its waves did, since it must not pass for unchanged.
    fn kernels<'a>(&'a self, capture: &'a Capture) -> Vec<Side<'a>> {
        let sides = Side::each(capture, &self.execution);
        if sides.iter().any(Side::is_traced) || scopes::has_markers(&self.report) { sides } else { Vec::new() }
    }
}

/// Reads both captures and compares them. Both must be of GPUs, or both of CPUs.
pub fn diff(a: &Capture, b: &Capture) -> Result<Comparison, Error> {
    // A dispatch lasts as long as its slowest engine, so it would look longer in the capture that traces more of them.
    let [of_a, of_b] = [a, b].map(|it| BTreeSet::from_iter(it.traces().iter().filter_map(|trace| trace.engine)));
    let engines = Vec::from_iter(of_a.intersection(&of_b).copied());
    if of_a == of_b || engines.is_empty() {
        return compare(a, b);
    }
    let narrowed =
        |capture: &Capture| Capture::open(&Options { engines: engines.clone(), ..capture.options().clone() });
    let comparison = compare(&narrowed(a)?, &narrowed(b)?)?;
    Ok(Comparison { common_engines: Some(engines), ..comparison })
}

fn compare(a: &Capture, b: &Capture) -> Result<Comparison, Error> {
    let read = |capture, side| match Reading::of(capture) {
        Err(Error::Scope(reason)) => Err(Error::Scope(format!("in {side}, {reason}"))),
        reading => reading,
    };
    let (in_a, in_b) = (read(a, 'A')?, read(b, 'B')?);
    let is_cpu = a.unit() == Unit::Nanoseconds;
    let mut comparison = Comparison {
        unit: a.unit(),
        time: is_cpu.then(|| TimeChange::of_programs(in_a.elapsed.length(), in_b.elapsed.length())),
        kernels: Vec::new(),
        scopes: scopes::compare(Pair { a: &in_a, b: &in_b }),
        common_engines: None,
        only_in_a: Vec::new(),
        only_in_b: Vec::new(),
        verdicts: Pair { a: in_a.report.verdict.clone(), b: in_b.report.verdict.clone() },
    };
    let (a, b) = (in_a.kernels(a), in_b.kernels(b));

    // Generators such as Triton put a kernel's tuning into its name, so a lone kernel is matched whatever it is called.
    let [a_traced, b_traced] = [&a, &b].map(|sides| sides.iter().filter(|side| side.is_traced()).count());
    let (are_alone, trace_one) = (a.len() == 1 && b.len() == 1, a_traced == 1 && b_traced == 1);
    let likeness = |a: &Side, b: &Side| {
        let are_alone = are_alone || (trace_one && a.is_traced() && b.is_traced());
        Some(kernel_likeness([a.name(), b.name()], are_alone)? + f64::from(a.build() == b.build()))
    };
    for pair in match_up(a, b, likeness) {
        match pair {
            Pair { a: Some(a), b: Some(b) } => comparison.kernels.push(kernel::compare(&a, &b)),
            Pair { a, b } => {
                comparison.only_in_a.extend(a.map(|side| side.name().clone()));
                comparison.only_in_b.extend(b.map(|side| side.name().clone()));
            }
        }
    }
    largest_first(&mut comparison.kernels, |kernel| {
        let Pair { a, b } = &kernel.runs;
        kernel.time.as_ref().map_or(0.0, |time| time.percent) * a.duration * b.dispatches.max(1) as f64
    });
    Ok(comparison)
}
