//! One pass over some dispatches, which fills every panel.

use std::ops::{ControlFlow, Range};

use marker_resolver::{Run, Verdict};
use trace_analysis::annotate::Annotator;
use trace_analysis::explain::Explanation;
use trace_analysis::{CodeCache, CostVisitor, Costs, Execution, ExecutionVisitor, Profile, ReportVisitor};

use super::budget::{Budget, clipped};
use super::code::Code;
use super::data::View;
use super::scopes::Scopes;
use super::sketch::Plan;
use super::source::Marks;
use super::timeline::Drawing;
use crate::Result;
use crate::flame::{StackVisitor, Stacks};
use crate::survey::{Lane, Survey};

/// What the views of a page have in common.
pub(super) struct Viewer<'a> {
    pub survey: &'a Survey<'a>,
    pub lanes: Vec<Lane>,
    pub cache: CodeCache,
    pub annotator: Annotator,
}

impl Viewer<'_> {
    pub fn view(&mut self, dispatches: Range<usize>, budget: Budget) -> Result<(View, Verdict)> {
        let capture = self.survey.capture;
        let included = &capture.dispatches()[dispatches.clone()];
        let traces =
            included.first().map_or(0, |first| first.traces.start)..included.last().map_or(0, |last| last.traces.end);
        let plan = Plan::new(self.survey, &self.lanes, dispatches, budget);
        let mut drawing = Drawing::new(&plan);
        let (mut profile, mut stacks, mut costs, mut execution): (Profile, Stacks, Costs, Execution) =
            Default::default();
        let verdict = capture.run_traces(
            traces,
            |trace| {
                let of_spans = (ReportVisitor::default(), StackVisitor::default());
                let of_rows = (CostVisitor::default(), ExecutionVisitor::new(&self.cache));
                (plan.visitor(trace), (of_spans, of_rows))
            },
            |trace, (sketch, (of_spans, of_rows))| {
                drawing.merge(trace, sketch);
                profile.merge(of_spans.0);
                stacks.merge(of_spans.1);
                costs.merge(of_rows.0);
                execution.merge(of_rows.1);
                ControlFlow::Continue(())
            },
        )?;

        let report = profile.into_report(capture.unit(), verdict);
        let mut view = View { total: report.time, ..View::default() };
        let mut scopes = Scopes::default();
        let function_costs = scopes.add_functions(&report, &budget, &mut view);
        scopes.add_flame(stacks.graph(), &budget, &mut view);
        drawing.finish(&mut scopes, &mut view);

        let functions = self.annotator.capture(capture, &costs);
        let code = Code::new(&functions, &scopes, &budget, &mut view);
        let mut marks = Marks::default();
        for (number, scope) in scopes.list.iter().enumerate() {
            // Without instructions, a function's first line stands for all of it.
            let time = function_costs.get(number).filter(|_| code.is_empty()).map_or(0, |cost| cost.own);
            scope.source.iter().for_each(|source| marks.add(source.file_line(), time, Some(number)));
        }
        code.mark_lines(&mut marks);
        let lines = marks.lay_out(self.annotator.sources(), budget.lines, &mut view);
        code.finish(&Explanation::new(capture, &execution, Verdict::default()), &lines, &mut view);
        view.notes.code.extend(self.annotator.notes().iter().map(|note| format!("{}.", clipped(note))));
        view.scopes = scopes.finish(function_costs, |source| lines.get(&source).copied());
        Ok((view, report.verdict))
    }
}
