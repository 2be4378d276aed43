//! Time by call stack, merged across traces.

use std::cmp::Reverse;
use std::io::{self, Write};

use marker_resolver::Scope;
use rustc_hash::FxHashMap;

use crate::text;

/// A tree of scopes and weights. How it is drawn does not depend on the order in which it was filled.
#[derive(Debug)]
pub(crate) struct Graph {
    /// Parents come before their children.
    nodes: Vec<Node>,
    children: FxHashMap<(NodeId, ScopeNumber), NodeId>,
    scopes: Vec<Scope>,
    numbers: FxHashMap<Scope, ScopeNumber>,
}

type ScopeNumber = u32;

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: NodeId,
    scope: ScopeNumber,
    own: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(u32);

/// A node where a picture puts it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed<'a> {
    pub scope: &'a Scope,
    /// 0 for the outermost frames.
    pub depth: usize,
    /// The weight of everything to its left.
    pub start: u64,
    pub total: u64,
    pub own: u64,
}

impl Default for Graph {
    fn default() -> Graph {
        let (children, scopes, numbers) = Default::default();
        Graph { nodes: vec![Node::default()], children, scopes, numbers }
    }
}

impl Graph {
    /// The parent of the outermost frames. It has no scope or weight of its own.
    pub const ROOT: NodeId = NodeId(0);

    /// Adds `weight` to a child of `parent`, and returns that child.
    pub fn add(&mut self, parent: NodeId, scope: &Scope, weight: u64) -> NodeId {
        let scope = self.numbers.get(scope).copied().unwrap_or_else(|| {
            self.numbers.insert(scope.clone(), self.scopes.len() as ScopeNumber);
            self.scopes.push(scope.clone());
            self.scopes.len() as ScopeNumber - 1
        });
        let id = *self.children.entry((parent, scope)).or_insert_with(|| {
            self.nodes.push(Node { parent, scope, own: 0 });
            NodeId(self.nodes.len() as u32 - 1)
        });
        let node = &mut self.nodes[id.0 as usize];
        node.own = node.own.saturating_add(weight);
        id
    }

    pub fn merge(&mut self, other: Graph) {
        let mut here = vec![Graph::ROOT];
        for node in &other.nodes[1..] {
            here.push(self.add(here[node.parent.0 as usize], &other.scopes[node.scope as usize], node.own));
        }
    }

    pub fn total(&self) -> u64 {
        self.nodes.iter().fold(0, |sum, node| sum.saturating_add(node.own))
    }

    /// By node: its weight with that of all below it.
    fn totals(&self) -> Vec<u64> {
        let mut totals: Vec<u64> = self.nodes.iter().map(|node| node.own).collect();
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            totals[node.parent.0 as usize] = totals[node.parent.0 as usize].saturating_add(totals[index]);
        }
        totals
    }

    /// The weight from which at most `count` nodes are left; 1 if there are no more than that.
    pub fn least_weight_for(&self, count: usize) -> u64 {
        let mut totals = self.totals();
        if totals.len() <= count + 1 {
            return 1;
        }
        totals.select_nth_unstable_by_key(count + 1, |&total| Reverse(total)).1.saturating_add(1)
    }

    /// The nodes that weigh at least `least`, and more than nothing: each before its children, siblings by name.
    pub fn placed(&self, least: u64) -> impl Iterator<Item = Placed<'_>> {
        let totals = self.totals();
        let scope = |index: usize| &self.scopes[self.nodes[index].scope as usize];
        let mut by_parent: Vec<usize> = (1..self.nodes.len()).collect();
        by_parent.sort_unstable_by_key(|&index| (self.nodes[index].parent, scope(index)));

        // No recursion here, since the program under study may have had plenty. Each open node has the place of its
        // next child in `by_parent`, and where that child starts.
        let mut open = vec![(Graph::ROOT, 0, 0u64)];
        std::iter::from_fn(move || {
            loop {
                let depth = open.len().checked_sub(1)?;
                let (parent, next, start) = open[depth];
                let Some(&index) = by_parent.get(next).filter(|&&index| self.nodes[index].parent == parent) else {
                    open.pop();
                    continue;
                };
                let (id, total) = (NodeId(index as u32), totals[index]);
                open[depth] = (parent, next + 1, start.saturating_add(total));
                if total >= least.max(1) {
                    open.push((id, by_parent.partition_point(|&other| self.nodes[other].parent < id), start));
                    return Some(Placed { scope: scope(index), depth, start, total, own: self.nodes[index].own });
                }
            }
        })
    }

    /// Writes a line `outer;inner weight` for each stack.
    pub fn write_folded(&self, output: &mut impl Write) -> io::Result<()> {
        let mut stack = Vec::new();
        let mut lengths = vec![0];
        for frame in self.placed(0) {
            lengths.truncate(frame.depth + 1);
            stack.truncate(lengths[frame.depth]);
            write!(stack, "{}{}", if frame.depth == 0 { "" } else { ";" }, text::folded(&frame.scope.name))?;
            lengths.push(stack.len());
            if frame.own > 0 {
                output.write_all(&stack)?;
                writeln!(output, " {}", frame.own)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use marker_resolver::ScopeKind;

    use super::*;

    fn graph(stacks: &[(&str, u64)]) -> Graph {
        let scope = |name: &str| Scope::new(ScopeKind::Function, name, None);
        let mut graph = Graph::default();
        for (stack, weight) in stacks {
            let names: Vec<_> = stack.split('/').collect();
            let parent =
                names[..names.len() - 1].iter().fold(Graph::ROOT, |node, name| graph.add(node, &scope(name), 0));
            graph.add(parent, &scope(names[names.len() - 1]), *weight);
        }
        graph
    }

    #[test]
    fn merged_stacks_are_sorted_and_summed() {
        let mut merged = graph(&[("k/b", 2), ("k", 1), ("k/unused", 0)]);
        merged.merge(graph(&[("z", 7), ("k/a/b", 4), ("k/b", 3)]));
        let mut text = Vec::new();
        merged.write_folded(&mut text).unwrap();
        assert_eq!(String::from_utf8(text).unwrap(), "k 1\nk;a;b 4\nk;b 5\nz 7\n");
    }

    #[test]
    fn a_frame_too_narrow_to_draw_keeps_its_room() {
        let graph = graph(&[("k/a", 1), ("k/b", 5)]);
        let placed: Vec<_> = graph.placed(2).map(|frame| (&*frame.scope.name, frame.start, frame.total)).collect();
        assert_eq!(placed, [("k", 0, 6), ("b", 1, 5)]);
    }
}
