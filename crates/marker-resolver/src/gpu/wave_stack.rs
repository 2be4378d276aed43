//! The open spans of one wave, however its markers and instructions reach them.

use capture::ProblemKind;

use super::kernels::KernelEntry;
use super::words::WordReader;
use crate::diagnosis;
use crate::emitter::Emitter;
use crate::stack::Stack;
use crate::visitor::Visitor;

/// A wave's stack, and what its markers need.
#[derive(Debug)]
pub(super) struct WaveStack<'a> {
    pub stack: Stack,
    /// How many marker scopes are open.
    pub open: usize,
    pub reader: WordReader<'a>,
    /// The time of its last marker. No span may open or close before it.
    pub latest: u64,
    /// When it ended, or `u64::MAX`. Words that trail the end count as written then.
    pub end: u64,
    /// The first of the trace's losses that it has not been through.
    pub next_loss: usize,
    pub kernel: KernelEntry,
}

impl WaveStack<'_> {
    /// Reports what the markers have left unfinished, unless the trace is to blame.
    pub fn check_end<V: Visitor>(&self, cut_off: bool, out: &mut Emitter<'_, V>) {
        if cut_off {
            return;
        }
        self.reader.finish(&self.stack, out);
        if let (1.., Some(scope)) = (self.open, self.stack.innermost()) {
            let cx = &out.cx;
            out.findings.count(ProblemKind::OpenScope, || {
                diagnosis::open_scope(&cx.trace.path, &self.stack.actor, &cx.scope(scope).name)
            });
        }
    }
}
