//! The functions that each instruction belongs to, from symbols and DWARF, looked up once for each site.

use std::ops::Range;
use std::sync::Arc;

use code_object::{CodeObject, Frame, FrameId, Function, Location, demangle};
use gpu_table::Kind;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_decoder::{Flow, SiteId};

use crate::emitter::Emitter;
use crate::{Capture, Frames, ObjectId, Origin, Place, Scope, ScopeId, ScopeKind, Sites, Visitor};

/// The marker headers' own inline functions are no part of the user's program.
const MARKER_API: &str = "sqtt_marker_";

pub(super) fn derives_frames(capture: &Capture, object: ObjectId) -> bool {
    match capture.options().frames {
        Frames::Auto => capture.object(object).markers().functions().is_empty(),
        Frames::All => true,
        Frames::None => false,
    }
}

/// A real function, an inlined instance or a source line, in a [`FrameTree`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct NodeId(u32);

impl NodeId {
    /// Code for which nothing is derived.
    pub const NONE: NodeId = NodeId(0);
    /// Instructions without a PC.
    pub const UNKNOWN: NodeId = NodeId(1);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
struct Node {
    /// The real function.
    root: NodeId,
    /// What is shown of it and its ancestors, in [`FrameTree::chains`].
    chain: Range<usize>,
    scope: Scope,
    origin: Origin,
    /// The scope's ID, and the trace for which that holds.
    interned: (u64, ScopeId),
}

/// What an instruction does to the course of a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Unresolved,
    Plain,
    /// A branch that the compiler gave no source line, and that says nothing about whose loop it closes.
    AnonymousBranch,
    Branch,
    Call,
    IndirectJump,
    /// Writes a marker. A scope that it opens lies within this many frames of its chain.
    Marker(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SiteFrames {
    pub node: NodeId,
    pub role: Role,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Key {
    Function(Place),
    Inline(NodeId, FrameId),
    Line(NodeId, Arc<str>, u32),
}

#[derive(Debug)]
pub(super) struct FrameTree {
    nodes: Vec<Node>,
    chains: Vec<NodeId>,
    by_key: FxHashMap<Key, NodeId>,
    by_site: Vec<SiteFrames>,
    /// For each function, how many marker instructions each of its inlined instances holds; `None` is the function.
    marker_counts: FxHashMap<Place, FxHashMap<Option<FrameId>, u32>>,
    /// The names under which DWARF may know the functions that have markers.
    marked: FxHashMap<ObjectId, FxHashSet<String>>,
    trace: u64,
}

impl Default for FrameTree {
    fn default() -> FrameTree {
        let node = |root, chain| Node {
            root,
            chain,
            scope: Scope::unknown(),
            origin: Origin::Gap,
            interned: (0, ScopeId::UNRESOLVED),
        };
        FrameTree {
            nodes: vec![node(NodeId::NONE, 0..0), node(NodeId::UNKNOWN, 0..1)],
            chains: vec![NodeId::UNKNOWN],
            by_key: FxHashMap::default(),
            by_site: Vec::new(),
            marker_counts: FxHashMap::default(),
            marked: FxHashMap::default(),
            trace: 0,
        }
    }
}

impl FrameTree {
    pub fn begin_trace(&mut self) {
        self.trace += 1;
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn root(&self, node: NodeId) -> NodeId {
        self.nodes[node.index()].root
    }

    /// The frames to show for `node`, outermost first.
    #[inline]
    pub fn chain(&self, node: NodeId) -> &[NodeId] {
        &self.chains[self.nodes[node.index()].chain.clone()]
    }

    #[inline]
    pub fn scope<V: Visitor>(&mut self, node: NodeId, out: &mut Emitter<'_, V>) -> (ScopeId, Origin) {
        let node = &mut self.nodes[node.index()];
        if node.interned.0 != self.trace {
            node.interned = (self.trace, out.intern(node.scope.clone()));
        }
        (node.interned.1, node.origin)
    }

    /// By site, as far as they have been looked up.
    #[inline(always)]
    pub fn known_sites(&self) -> &[SiteFrames] {
        &self.by_site
    }

    #[inline(always)]
    pub fn site(&mut self, site: SiteId, sites: &Sites<'_>, with_lines: bool) -> SiteFrames {
        match self.by_site.get(site.index()) {
            Some(&known) if known.role != Role::Unresolved => known,
            _ => self.resolve(site, sites, with_lines),
        }
    }

    #[cold]
    #[inline(never)]
    fn resolve(&mut self, site: SiteId, sites: &Sites<'_>, with_lines: bool) -> SiteFrames {
        let unresolved = SiteFrames { node: NodeId::NONE, role: Role::Unresolved };
        self.by_site.resize(self.by_site.len().max(site.index() + 1), unresolved);
        let flow = sites.program.site(site).flow;
        self.by_site[site.index()] = match sites.place(site) {
            Some(place) => self.describe(sites.code.capture, place, flow, with_lines),
            None => SiteFrames { node: NodeId::UNKNOWN, role: Role::Plain },
        };
        self.by_site[site.index()]
    }

    fn describe(&mut self, capture: &Capture, place: Place, flow: Flow, with_lines: bool) -> SiteFrames {
        let derives = derives_frames(capture, place.object);
        let (object, code) = (capture.object(place.object), capture.code(place.object));
        let Some(function) = code.function_at(place.address).filter(|_| derives || with_lines) else {
            return SiteFrames { node: NodeId::NONE, role: Role::Plain };
        };
        let start = Place { address: function.address, ..place };
        let is_shown = derives && !function.is_kernel && !object.markers().functions().contains(&function.name);
        let describe_function = || (Scope::of_function(object.markers(), code, function), Origin::Call);
        let mut node = self.node(Key::Function(start), None, is_shown, describe_function);
        let mut shown = Vec::from_iter(is_shown.then_some(None));

        let frames = code.frames(place.address);
        let inlined = frames.iter().rev().filter(|frame| frame.inlined);
        let mut location = frames.last().and_then(|frame| frame.location.as_ref());
        for frame in inlined.take_while(|frame| !bare_name(&frame.name).contains(MARKER_API)) {
            let is_shown = derives && !self.is_marked(capture, place.object, frame);
            let describe = || (inline_scope(frame, function), Origin::Inline);
            node = self.node(Key::Inline(node, frame.id), Some(node), is_shown, describe);
            shown.extend(is_shown.then_some(Some(frame.id)));
            location = frame.location.as_ref();
        }
        let location = location.filter(|location| location.line != 0);
        if let Some(at) = location.filter(|_| with_lines) {
            let describe = || (Scope::new(ScopeKind::Line, &at.to_string(), at.whole_line()), Origin::Line);
            node = self.node(Key::Line(node, at.file.clone(), at.line), Some(node), true, describe);
        }

        let role = match flow {
            Flow::Branch { .. } if location.is_some() => Role::Branch,
            Flow::Branch { .. } => Role::AnonymousBranch,
            Flow::Call => Role::Call,
            Flow::IndirectJump => Role::IndirectJump,
            _ if !self.chain(node).is_empty() && is_marker(code, place.address) => {
                // A frame with a single marker is a wrapper around it, and the scope outlives that frame.
                let counts = self.marker_counts.entry(start).or_insert_with(|| count_markers(code, function));
                Role::Marker(
                    shown.iter().take_while(|frame| counts.get(frame).is_some_and(|&count| count > 1)).count() as u16
                )
            }
            _ => Role::Plain,
        };
        SiteFrames { node, role }
    }

    fn node(
        &mut self,
        key: Key,
        parent: Option<NodeId>,
        is_shown: bool,
        describe: impl FnOnce() -> (Scope, Origin),
    ) -> NodeId {
        *self.by_key.entry(key).or_insert_with(|| {
            let id = NodeId(self.nodes.len() as u32);
            let (root, outer) = parent
                .map(|parent| &self.nodes[parent.index()])
                .map_or((id, 0..0), |parent| (parent.root, parent.chain.clone()));
            let start = self.chains.len();
            self.chains.extend_from_within(outer);
            self.chains.extend(is_shown.then_some(id));
            let (scope, origin) = describe();
            self.nodes.push(Node {
                root,
                chain: start..self.chains.len(),
                scope,
                origin,
                interned: (0, ScopeId::UNRESOLVED),
            });
            id
        })
    }

    /// Whether markers already measure the function of `frame`.
    fn is_marked(&mut self, capture: &Capture, object: ObjectId, frame: &Frame) -> bool {
        let names = self.marked.entry(object).or_insert_with(|| {
            let full = capture.object(object).markers().functions().iter().map(|symbol| demangle(symbol).into_owned());
            full.flat_map(|name| [bare_name(&name).to_owned(), name]).collect()
        });
        names.contains(&*frame.name) || !frame.name.contains('(') && names.contains(bare_name(&frame.name))
    }
}

fn inline_scope(frame: &Frame, function: &Function) -> Scope {
    let line = |location: &Option<Location>| location.as_ref().and_then(Location::whole_line);
    match &frame.call_site {
        // Triton names all that it inlines after the kernel, which cannot call itself.
        Some(call) if function.is_kernel && *frame.name == function.name => {
            Scope::new(ScopeKind::Function, &format!("[inlined at line {}]", call.line), line(&frame.call_site))
        }
        _ => Scope::new(ScopeKind::Function, &frame.name, line(&frame.declaration)),
    }
}

fn is_marker(code: &CodeObject, address: u64) -> bool {
    code.instruction(address).is_ok_and(|instruction| Kind::of(&instruction.text) == Kind::TraceData)
}

fn count_markers(code: &CodeObject, function: &Function) -> FxHashMap<Option<FrameId>, u32> {
    let mut counts = FxHashMap::default();
    for marker in code.disassemble(function).iter().filter(|instruction| Kind::of(&instruction.text) == Kind::TraceData)
    {
        for frame in code.frames(marker.address).iter().filter(|frame| frame.inlined) {
            *counts.entry(Some(frame.id)).or_default() += 1;
        }
        *counts.entry(None).or_default() += 1;
    }
    counts
}

/// `step` for `void ns::Solver<float>::step<2>(int) const`. Line tables alone give a function no more than that.
fn bare_name(name: &str) -> &str {
    let (mut depth, mut word, mut found) = (0usize, 0, "");
    for (at, letter) in name.char_indices().chain([(name.len(), ' ')]) {
        match letter {
            '(' | '<' | ':' | ' ' if depth == 0 => {
                found = Some(&name[word..at]).filter(|word| !word.is_empty() && *word != "const").unwrap_or(found);
                depth += usize::from(matches!(letter, '(' | '<'));
                word = at + 1;
            }
            '(' | '<' => depth += 1,
            ')' | '>' if depth > 0 => (depth, word) = (depth - 1, at + 1),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_has_no_scope_template_or_parameters() {
        for name in [
            "step",
            "step<2>",
            "step(int)",
            "void ns::Solver<float>::step<2>(std::pair<int, int>) const",
            "(anonymous namespace)::step()",
        ] {
            assert_eq!(bare_name(name), "step", "{name}");
        }
    }
}
