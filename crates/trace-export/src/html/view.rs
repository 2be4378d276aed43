//! One pass over some traces, which fills every panel.

use std::ops::{ControlFlow, Range};

use marker_resolver::{Capture, Problem, ProblemKind, Run, Verdict};
use trace_analysis::annotate::{Annotator, ListedFunction, Order};
use trace_analysis::explain::Explanation;
use trace_analysis::wording::count;
use trace_analysis::{CodeCache, CostVisitor, Costs, Execution, ExecutionVisitor, Profile, ReportVisitor};

use super::answer::add_explanation;
use super::budget::{Budget, clipped};
use super::code::Code;
use super::data::{self, View};
use super::scopes::Scopes;
use super::sketch::Sketcher;
use super::source::Marks;
use super::span_log::SpanLog;
use super::tiling::{Tiles, Tiling, temporary_file_error};
use super::timeline::Drawing;
use crate::Result;
use crate::flame::{StackVisitor, Stacks};

/// A preview reads the start of this many traces.
const PREVIEW_TRACES: usize = 4;

/// What the views of a page have in common.
pub(super) struct Viewer {
    cache: CodeCache,
    annotator: Annotator,
}

struct Pass<'a> {
    traces: Range<usize>,
    budget: Budget,
    log: Option<&'a SpanLog>,
    is_preview: bool,
}

impl Viewer {
    pub fn new(capture: &Capture) -> Viewer {
        Viewer { cache: CodeCache::default(), annotator: Annotator::new(capture.sources().clone(), Order::Address) }
    }

    /// The view of all dispatches, and the tiles that every view uses.
    pub fn whole(&mut self, capture: &Capture) -> Result<(View, Tiles, Verdict)> {
        self.with_tiles(capture, 0..capture.traces().len(), false)
    }

    /// The start of the first dispatch.
    pub fn preview(&mut self, capture: &Capture) -> Result<(View, Tiles)> {
        let count = capture.dispatches().first().map_or(0, |first| first.traces.len().min(PREVIEW_TRACES));
        let (mut view, tiles, _) = self.with_tiles(capture, 0..count, true)?;
        // A trace that is read only in part would be called truncated, and its kernels get no sound answer.
        view.answers.clear();
        (view.is_preview, view.verdict.problems, view.verdict.notes) = (true, Vec::new(), Vec::new());
        Ok((view, tiles))
    }

    pub fn dispatch(&mut self, capture: &Capture, number: usize, budget: Budget) -> Result<View> {
        let traces = capture.dispatches()[number].traces.clone();
        Ok(self.run(capture, Pass { traces, budget, log: None, is_preview: false })?.0)
    }

    fn with_tiles(
        &mut self,
        capture: &Capture,
        traces: Range<usize>,
        is_preview: bool,
    ) -> Result<(View, Tiles, Verdict)> {
        capture.keep_indexes();
        let log = SpanLog::new();
        let (view, tilings, verdict) =
            self.run(capture, Pass { traces, budget: Budget::for_one_of(1), log: Some(&log), is_preview })?;
        Ok((view, Tiles { tilings, log }, verdict))
    }

    fn run(&mut self, capture: &Capture, pass: Pass<'_>) -> Result<(View, Vec<Tiling>, Verdict)> {
        let Pass { traces, budget, log, is_preview } = pass;
        let size = (traces.len(), capture.traces()[traces.clone()].iter().map(|trace| trace.size).sum());
        let (mut drawing, mut tilings, mut failure) = (Drawing::new(capture), Vec::new(), None);
        let (mut profile, mut stacks, mut costs, mut execution): (Profile, Stacks, Costs, Execution) =
            Default::default();
        let verdict = capture.run_traces(
            traces,
            |trace| {
                let of_spans = (ReportVisitor::default(), StackVisitor::default());
                let of_rows = (CostVisitor::default(), ExecutionVisitor::new(&self.cache));
                (Sketcher::new(trace, size, &budget, log, is_preview), (of_spans, of_rows))
            },
            |trace, ((sketch, tiling), (of_spans, of_rows))| {
                let Ok(tiling) = tiling.map_err(|error| failure = Some(error)) else { return ControlFlow::Break(()) };
                drawing.merge(trace, sketch, &tiling.cuts);
                tilings.push(tiling);
                profile.merge(of_spans.0);
                stacks.merge(of_spans.1);
                costs.merge(of_rows.0);
                execution.merge(of_rows.1);
                ControlFlow::Continue(())
            },
        )?;
        if let Some(error) = failure {
            return Err(temporary_file_error(error));
        }

        let report = profile.into_report(capture, verdict);
        let mut view = View { total: report.time, verdict: describe(&report.verdict), ..View::default() };
        let mut scopes = Scopes::default();
        let function_costs = scopes.add_functions(&report, &budget, &mut view);
        scopes.add_flame(stacks.graph(), &budget, &mut view);
        drawing.finish(&mut scopes, &mut view);

        let functions = self.annotator.capture(capture, &costs);
        let distrusted = distrusted_code(&report.verdict, &functions);
        let code = Code::new(&functions, distrusted.as_deref().unwrap_or_default(), &scopes, &budget, &mut view);
        let mut marks = Marks::default();
        if distrusted.is_some() {
            view.notes.code.push("No source is shown for code that may be from another build.".to_owned());
        }
        // A scope does not say which code object it is from.
        for (number, scope) in scopes.list.iter().enumerate().filter(|_| distrusted.is_none()) {
            // Without instructions, a function's first line stands for all of it.
            let time = function_costs.get(number).filter(|_| code.is_empty()).map_or(0, |cost| cost.own);
            scope.source.iter().for_each(|source| marks.add(source.file_line(), time, Some(number)));
        }
        code.mark_lines(&mut marks);
        let lines = marks.lay_out(capture.sources(), budget.lines, &mut view);
        let explanation = Explanation::new(capture, &execution, Verdict::default());
        let listing = code.finish(&lines, &scopes, &drawing.code, &mut view);
        add_explanation(&explanation, &listing, &lines, &drawing.code, &mut view);
        view.notes.code.extend(self.annotator.notes().iter().map(|note| format!("{}.", clipped(note))));
        view.scopes = scopes.finish(function_costs, |source| lines.get(&source).copied());
        Ok((view, tilings, report.verdict))
    }
}

/// `None` unless waves ran something other than a code object says. Then, the files of the objects that are named.
fn distrusted_code<'a>(verdict: &Verdict, functions: &'a [ListedFunction]) -> Option<Vec<&'a str>> {
    let mut problems = verdict.problems.iter().filter(|problem| problem.kind == ProblemKind::WrongCode).peekable();
    problems.peek()?;
    let is_named =
        |path: &&str| problems.clone().any(|problem| problem.file == *path || problem.message.contains(path));
    Some(functions.iter().map(|function| function.path.as_str()).filter(is_named).collect())
}

fn describe(verdict: &Verdict) -> data::Verdict {
    let advised =
        |problem: &Problem, more: &str| format!("{}{more} → {}", clipped(&problem.to_string()), problem.advice);
    let mut problems: Vec<_> = verdict.problems.iter().map(|problem| advised(problem, "")).collect();
    problems.extend((verdict.omitted > 0).then(|| format!("{} more are not listed.", count(verdict.omitted))));
    let mut facts = vec![
        ("traced waves", verdict.waves),
        ("instructions", verdict.instructions),
        ("without a PC", verdict.instructions - verdict.stitched),
        ("markers", verdict.markers),
    ];
    facts.retain(|&(_, count)| count > 0);
    let notes = verdict.first_notes().map(|(note, more)| advised(note, &more)).collect();
    data::Verdict { grade: verdict.verdict, facts, problems, notes }
}
