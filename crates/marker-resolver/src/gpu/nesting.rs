//! Fits derived frames and marker scopes into one stack, and decides when an inlined function is called anew.
//!
//! Marker scopes are measured, so they are never split: the frames under an open one stay open, and only the frames
//! above it follow the PCs.
//!
//! Inlined code has no call instruction. An instance is called anew when it repeats an instruction of its current
//! call, and a branch outside it has run since. In a loop of its own, every branch is its own.

use trace_decoder::Pc;

use super::frames::{FrameTree, NodeId};
use super::gather::Run;
use super::reader::Nest;
use crate::emitter::Emitter;
use crate::stack::{Closing, Opening, Stack};
use crate::time::StateCycles;
use crate::{Origin, ScopeId, SpanStates, Visitor, limits};

/// A return lands on the instruction after its call, or a few untraced ones further on.
const RETURN_SLACK: u64 = 64;

/// One real call. Moments here are numbers of basic blocks, which only rise.
#[derive(Clone, Copy, Debug)]
struct Activation {
    function: NodeId,
    returns_to: Pc,
    began: u64,
    last_branch: u64,
}

/// The current call of one node.
#[derive(Clone, Copy, Debug, Default)]
struct Instance {
    began: u64,
    last_branch: u64,
    /// The last branch outside it, before `last_branch`.
    foreign_branch: u64,
    /// The cycles of its closed spans.
    spent: u64,
    /// Its place on the stack, if it is there.
    shown_at: usize,
    /// It has had no span yet.
    is_fresh: bool,
}

/// What goes with each entry of the [`Stack`].
#[derive(Clone, Copy, Debug)]
struct Shown {
    /// [`NodeId::NONE`] for the wave, markers and gaps, which do not follow the PCs.
    node: NodeId,
    /// Its place in its chain.
    position: usize,
    /// The depth and begin of its activation.
    activation: (usize, u64),
    shadowed_at: usize,
    earlier: u64,
    gathered: bool,
    elapsed: StateCycles,
    accounted: StateCycles,
}

#[derive(Debug, Default)]
pub(super) struct Nesting {
    /// The number of the basic block being run.
    pub block: u64,
    pub now: u64,
    /// Whether the block being shown was gathered.
    pub gathered: bool,
    /// The function in which the wave began, for which the wave's own span stands.
    pub entry: NodeId,
    elapsed: StateCycles,
    /// As [`Stack`] keeps it for time, for states.
    accounted: StateCycles,
    shown: Vec<Shown>,
    activations: Vec<Activation>,
    instances: Vec<Instance>,
}

impl Nesting {
    /// Takes over a wave at its first instruction. Until `now`, it was idle.
    pub fn begin(&mut self, stack: &Stack, now: u64) {
        let idle = |idle| StateCycles { idle, ..StateCycles::default() };
        let (open, accounted) = stack.history();
        self.block += 1;
        self.shown.clear();
        for (begin, accounted) in open {
            (self.elapsed, self.accounted) = (idle(begin - stack.actor.begin), idle(accounted));
            self.shown.push(self.pinned());
        }
        (self.now, self.elapsed, self.accounted) = (now, idle(now - stack.actor.begin), idle(accounted));
        self.forget_calls(NodeId::NONE);
    }

    #[inline]
    pub fn function(&self) -> NodeId {
        self.activations.last().map_or(NodeId::NONE, |activation| activation.function)
    }

    /// The wave is in `function`, and nothing is known of its callers.
    pub fn forget_calls(&mut self, function: NodeId) {
        self.activations.clear();
        self.call(function, Pc::UNKNOWN);
    }

    pub fn call(&mut self, function: NodeId, returns_to: Pc) {
        // Calls that are not shown escape the stack's own limit.
        self.activations.truncate(limits::DEPTH);
        self.activations.push(Activation { function, returns_to, began: self.block, last_branch: 0 });
    }

    /// The wave came to `pc` in `function` through a register: by a return, a long jump or a tail call.
    pub fn jump(&mut self, function: NodeId, pc: Pc) {
        let lands = |to: Pc| to.object == pc.object && pc.address.wrapping_sub(to.address) <= RETURN_SLACK;
        if let [.., caller, callee] = self.activations[..]
            && caller.function == function
            && lands(callee.returns_to)
        {
            self.activations.pop();
        } else {
            self.move_to(function);
        }
    }

    /// The wave is in `function` without having called it, so that takes the place of the current one.
    pub fn move_to(&mut self, function: NodeId) {
        if self.function() != function {
            let returns_to = self.activations.pop().map_or(Pc::UNKNOWN, |left| left.returns_to);
            self.call(function, returns_to);
        }
    }

    /// The current block ends with a branch in `node`.
    #[inline]
    pub fn branch(&mut self, node: NodeId, tree: &FrameTree) {
        let Some(activation) = self.activations.last_mut() else { return };
        for node in tree.chain(node) {
            let instance = &mut self.instances[node.index()];
            if instance.last_branch < activation.last_branch {
                instance.foreign_branch = activation.last_branch;
            }
            instance.last_branch = self.block;
        }
        activation.last_branch = self.block;
    }

    #[inline]
    pub fn pass(&mut self, cycles: StateCycles) {
        self.elapsed += cycles;
        self.now += cycles.sum();
    }

    /// Makes the stack show the first `length` frames of the chain of `run`.
    #[inline]
    pub fn show<V: Visitor>(
        &mut self,
        run: &Run,
        length: usize,
        stack: &mut Stack,
        tree: &mut FrameTree,
        out: &mut Emitter<'_, V>,
    ) {
        let Some(&activation) = self.activations.last() else { return };
        let own = (self.activations.len(), activation.began);
        let chain = tree.chain(run.node);
        let chain = &chain[..length.min(chain.len())];
        self.instances.resize(self.instances.len().max(tree.len()), Instance::default());
        let continuing = &chain[..self.find_new_calls(chain, run.last_seen, &activation)];

        while let Some(top) = self.shown.last() {
            let stays = top.activation == own && continuing.get(top.position) == Some(&top.node);
            if stays || top.node == NodeId::NONE || top.activation.0 < own.0 {
                break;
            }
            self.pop(run.node == NodeId::UNKNOWN, stack, out);
        }
        for position in 0..chain.len() {
            let node = tree.chain(run.node)[position];
            let instance = self.instances[node.index()];
            let is_shown =
                self.shown.get(instance.shown_at).is_some_and(|shown| shown.node == node && shown.activation == own);
            if is_shown || (node, own.0) == (self.entry, 1) {
                continue;
            }
            let (scope, origin) = tree.scope(node, out);
            if stack.push(Opening { scope, origin, resumed: !instance.is_fresh }, self.now, out) {
                self.instances[node.index()] = Instance { shown_at: self.shown.len(), is_fresh: false, ..instance };
                let earlier = if instance.is_fresh { 0 } else { instance.spent };
                let (shadowed_at, gathered) = (instance.shown_at, self.gathered);
                self.shown.push(Shown {
                    node,
                    position,
                    activation: own,
                    shadowed_at,
                    earlier,
                    gathered,
                    ..self.pinned()
                });
            }
        }
    }

    /// Returns how many frames of `chain` go on with their current call.
    #[inline]
    fn find_new_calls(&mut self, chain: &[NodeId], last_seen: u64, activation: &Activation) -> usize {
        let mut continuing = chain.len();
        let mut outer_began = activation.began;
        for (position, &node) in chain.iter().enumerate() {
            let instance = &mut self.instances[node.index()];
            let is_inlined = node != activation.function;
            let is_own_branch = instance.last_branch >= activation.last_branch;
            let foreign_branch = if is_own_branch { instance.foreign_branch } else { activation.last_branch };
            let repeats = is_inlined && last_seen >= instance.began && foreign_branch >= last_seen;
            if instance.began < outer_began || repeats {
                (instance.began, instance.is_fresh) = (self.block, true);
                continuing = continuing.min(position);
            }
            // A real function's own entry belongs to the deepest of its recursive calls.
            outer_began = if is_inlined { instance.began } else { outer_began };
        }
        continuing
    }

    pub fn push_pinned<V: Visitor>(&mut self, opening: Opening, stack: &mut Stack, out: &mut Emitter<'_, V>) {
        if stack.push(opening, self.now, out) {
            self.shown.push(self.pinned());
        }
    }

    /// Closes the frames above the innermost marker, gap or wave.
    pub fn pop_frames<V: Visitor>(&mut self, cut_off: bool, stack: &mut Stack, out: &mut Emitter<'_, V>) {
        while self.shown.last().is_some_and(|top| top.node != NodeId::NONE) {
            self.pop(cut_off, stack, out);
        }
    }

    #[inline]
    pub fn pop<V: Visitor>(&mut self, cut_off: bool, stack: &mut Stack, out: &mut Emitter<'_, V>) {
        let Some(top) = self.shown.pop() else { return };
        let total = self.elapsed - top.elapsed;
        let states = SpanStates { total, own: total - (self.accounted - top.accounted) };
        self.accounted += states.own;
        let gathered = top.node != NodeId::NONE && (top.gathered || self.gathered);
        let closing = Closing { cut_off, earlier: top.earlier, gathered, bare: false, states: Some(&states) };
        let duration = stack.pop(self.now, closing, out);
        if let Some(instance) = self.instances.get_mut(top.node.index()) {
            (instance.spent, instance.shown_at) = (top.earlier + duration, top.shadowed_at);
        }
    }

    #[inline]
    fn pinned(&self) -> Shown {
        let (elapsed, accounted) = (self.elapsed, self.accounted);
        Shown {
            node: NodeId::NONE,
            position: 0,
            activation: (0, 0),
            shadowed_at: 0,
            earlier: 0,
            gathered: false,
            elapsed,
            accounted,
        }
    }
}

/// Takes the markers of a wave whose instructions are followed.
pub(super) struct MarkersAmongFrames<'a> {
    pub nesting: &'a mut Nesting,
    pub stack: &'a mut Stack,
    pub tree: &'a mut FrameTree,
    /// How many marker scopes are open.
    pub open: &'a mut usize,
    /// The instruction that wrote the marker, and how many of its frames enclose a scope that it opens.
    pub writer: (NodeId, usize),
}

impl<V: Visitor> Nest<V> for MarkersAmongFrames<'_> {
    fn enter(&mut self, scope: ScopeId, _: u64, out: &mut Emitter<'_, V>) {
        self.nesting.show(&Run::new(self.writer.0, 0), self.writer.1, self.stack, self.tree, out);
        self.nesting.push_pinned(Opening::new(scope, Origin::Marker), self.stack, out);
        *self.open += 1;
    }

    fn exit(&mut self, _: u64, out: &mut Emitter<'_, V>) -> bool {
        let Some(fewer) = self.open.checked_sub(1) else { return false };
        *self.open = fewer;
        self.nesting.pop_frames(false, self.stack, out);
        self.nesting.pop(false, self.stack, out);
        true
    }

    fn stack(&self) -> &Stack {
        self.stack
    }
}
