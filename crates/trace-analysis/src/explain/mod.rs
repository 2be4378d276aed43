//! How far each kernel is from peak, why, and what to change.
//!
//! [`explain`] answers from a trace, and [`explain_code`] gives what needs none. Both only put names, sources and
//! words to the sums of an [`Execution`], or to the code.

mod code;
mod data;
mod findings;
mod kernel;
mod mix;
mod operands;
mod peak;
mod resources;
mod waits;

use std::cmp::Reverse;

use marker_resolver::{Capture, Error, Verdict};

pub use code::{CodeExplanation, CompiledKernel, CompiledLoop, explain_code};
pub use data::*;
pub use findings::{Evidence, Finding, FindingKind};
pub(crate) use kernel::{Explainer, Item};
pub(crate) use marker_resolver::time::share as ratio;
pub use mix::BestMatrixUse;
pub use peak::{Bound, Cause, UnitAccount, Units};
pub use resources::{KernelResources, Limiter, OccupancyLimit};

use crate::execution::{CodeCache, Execution, ExecutionVisitor};

/// Reads a capture and explains each of its kernels.
pub fn explain(capture: &Capture) -> Result<Explanation, Error> {
    let (execution, verdict) = Execution::of(capture, &CodeCache::default(), ExecutionVisitor::new)?;
    Ok(Explanation::new(capture, &execution, verdict))
}

impl Explanation {
    /// For a pass that was shared with other visitors.
    pub fn new(capture: &Capture, execution: &Execution, verdict: Verdict) -> Explanation {
        let mut kernels: Vec<_> = Explainer::each(capture, execution).map(|kernel| kernel.explain()).collect();
        kernels.retain(|kernel| kernel.waves > 0 || kernel.occupancy.is_some());
        kernels
            .sort_by_key(|kernel| (Reverse(kernel.cycles), Reverse(kernel.occupancy.as_ref().map(|it| it.duration))));
        Explanation { kernels, verdict }
    }

    /// Keeps the first `most` entries of every ranked list, kernels included.
    pub fn truncate(&mut self, most: usize) {
        self.kernels.truncate(most);
        for kernel in &mut self.kernels {
            kernel.findings.truncate(most);
            kernel.findings.iter_mut().for_each(|finding| finding.evidence.truncate(most));
            kernel.loops.truncate(most);
            kernel.waits.truncate(most);
            kernel.waits.iter_mut().for_each(|wait| wait.accesses.truncate(most));
            kernel.awaited_lines.truncate(most);
            kernel.barriers.truncate(most);
            for barrier in &mut kernel.barriers {
                barrier.last_waves.truncate(most);
                barrier.delays.truncate(most);
            }
            kernel.stalls.truncate(most);
        }
    }
}
