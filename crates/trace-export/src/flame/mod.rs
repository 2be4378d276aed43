//! Flame graphs: time by call stack.

mod graph;
mod svg;

use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::Path;

use marker_resolver::{Actor, Capture, Context, Ending, Needs, PathId, Run, Span, Verdict, Visitor};

pub(crate) use self::graph::Graph;
use crate::output::OutputFile;
use crate::{Error, Result};

/// The file format of a flame graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlameFormat<'a> {
    /// A line `outer;inner weight` for each stack.
    Folded,
    /// An interactive picture.
    Svg {
        /// Its heading.
        title: &'a str,
    },
}

/// Writes a flame graph to `path`. With `lines`, the source lines of traced waves are its innermost frames.
pub fn flame_graph(capture: &Capture, path: &Path, format: FlameFormat<'_>, lines: bool) -> Result<Verdict> {
    OutputFile::write(path, |file| {
        let mut stacks = Stacks::default();
        let verdict = capture.run_in_lanes(
            |_| StackVisitor { lines, ..StackVisitor::default() },
            |_, more| {
                stacks.merge(more);
                ControlFlow::Continue(())
            },
        )?;
        let mut output = BufWriter::new(file);
        let written = match format {
            FlameFormat::Folded => stacks.graph().write_folded(&mut output),
            FlameFormat::Svg { title } => svg::write(stacks.graph(), title, capture.unit(), &mut output),
        };
        written.and_then(|()| output.flush()).map_err(Error::writing(path))?;
        Ok(verdict)
    })
}

/// The stacks of some traces.
#[derive(Debug, Default)]
pub(crate) struct Stacks {
    detailed: Graph,
    /// Waves of which only the lifetime is known. There are so many that they would drown the rest.
    bare: Graph,
}

impl Stacks {
    pub fn merge(&mut self, other: Stacks) {
        self.detailed.merge(other.detailed);
        self.bare.merge(other.bare);
    }

    /// What the report counts too: bare waves only where there is nothing else.
    pub fn graph(&self) -> &Graph {
        if self.detailed.total() > 0 { &self.detailed } else { &self.bare }
    }
}

#[derive(Default)]
pub(crate) struct StackVisitor {
    lines: bool,
    /// By path: the own time of other spans, and of bare ones.
    weights: Vec<[u64; 2]>,
}

impl Visitor for StackVisitor {
    type Output = Stacks;

    fn needs(&self) -> Needs {
        Needs { spans: true, paths: true, lines: self.lines, ..Needs::default() }
    }

    #[inline]
    fn span(&mut self, _: &Actor, span: &Span<'_>, cx: &Context<'_>) {
        if span.path.index() >= self.weights.len() {
            self.weights.resize(cx.paths().len(), [0; 2]);
        }
        let weight = &mut self.weights[span.path.index()][usize::from(span.bare)];
        *weight = weight.saturating_add(span.own);
    }

    fn finish(self, _: &Ending<'_>, cx: &Context<'_>) -> Stacks {
        let mut stacks = Stacks::default();
        let mut nodes = Vec::new();
        for (path, [own, bare]) in cx.paths().iter().zip(self.weights) {
            let parent = path.parent.map_or(Graph::ROOT, |parent: PathId| nodes[parent.index()]);
            nodes.push(stacks.detailed.add(parent, cx.scope(path.scope), own));
            if bare > 0 {
                stacks.bare.add(Graph::ROOT, cx.scope(path.scope), bare);
            }
        }
        stacks
    }
}
