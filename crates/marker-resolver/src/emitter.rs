//! Everything that reading one trace produces, GPU or CPU.

use capture::{Capture, Error, Findings, Job, Outcome};

use crate::diagnosis;
use crate::layout::Library;
use crate::scope::{Scope, ScopeId};
use crate::span::{Actor, Point};
use crate::visitor::{Context, Ending, Needs, Visitor};

pub(crate) struct Emitter<'a, V> {
    pub visitor: V,
    pub needs: Needs,
    pub cx: Context<'a>,
    pub findings: Findings,
    /// Room for open scopes in all stacks together.
    pub stack_room: usize,
    /// Once set, nothing that follows matters.
    pub failure: Option<Error>,
    pub job: Job<'a>,
}

impl<'a, V: Visitor> Emitter<'a, V> {
    pub fn new(capture: &'a Capture, library: &'a Library<'a>, visitor: V, job: Job<'a>) -> Self {
        let trace = job.trace;
        let cx = Context {
            capture,
            library,
            trace,
            header: None,
            architecture: None,
            scopes: Default::default(),
            paths: Default::default(),
        };
        let needs = visitor.needs();
        Emitter { visitor, needs, cx, findings: Findings::default(), stack_room: 0, failure: None, job }
    }

    pub fn intern(&mut self, scope: Scope) -> ScopeId {
        self.cx.scopes.intern(scope)
    }

    #[inline]
    pub fn point(&mut self, actor: &Actor, point: &Point<'_>) {
        if self.needs.points {
            self.visitor.point(actor, point, &self.cx);
        }
    }

    pub fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// The output comes in a list, to which those of the trace's other lanes can be added.
    pub fn finish(mut self, ending: &Ending<'_>) -> Result<Outcome<Vec<V::Output>>, Error> {
        self.job.reach(self.cx.trace.size);
        if let Some(error) = self.failure {
            return Err(error);
        }
        if self.cx.paths.overflowed {
            self.findings.add(diagnosis::too_many_paths(&self.cx.trace.path));
        }
        Ok(Outcome { output: vec![self.visitor.finish(ending, &self.cx)], findings: self.findings })
    }
}
