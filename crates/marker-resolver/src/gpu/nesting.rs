//! Fits regions and marker scopes into one stack, and decides when a region is called anew.
//!
//! Marker scopes are measured, so they are never split: the regions under an open one stay open, and only those above
//! it follow the PCs.
//!
//! Inlined code has no call instruction, and neither has a user's scope. Such a region is called anew when it repeats
//! an instruction of its current call, and a branch outside it has run since. In a loop of its own, every branch is its
//! own. A loop is called each time that it is entered, and its phases once in each trip.
//!
//! A *moment* here is a count of the blocks that have been shown, which only rises.

use capture::limits;
use trace_decoder::Pc;

use super::regions::{ChainId, RegionId, RegionTable};
use super::words::Nest;
use crate::emitter::Emitter;
use crate::scope::ScopeId;
use crate::span::{Origin, SpanStates};
use crate::stack::{Closing, Opening, Stack};
use crate::time::StateCycles;
use crate::visitor::Visitor;

/// A return lands on the instruction after its call, or a few untraced ones further on.
const RETURN_SLACK: u64 = 64;

/// One real call.
#[derive(Clone, Copy, Debug)]
struct Activation {
    function: RegionId,
    returns_to: Pc,
    /// Moments.
    began: u64,
    last_branch: u64,
}

/// The current call of one region.
#[derive(Clone, Copy, Debug, Default)]
struct Instance {
    /// Moments.
    began: u64,
    last_branch: u64,
    /// The last branch outside it, before `last_branch`.
    foreign_branch: u64,
    /// The cycles of its closed spans.
    spent: u64,
    /// Its place on the stack, if it is there.
    shown_at: u32,
    /// For a loop, the number of the current trip; 0 before the first. That trip began at `began`.
    trip: u32,
    /// It has had no span yet.
    is_fresh: bool,
}

impl Instance {
    /// The moment of the last branch outside it.
    #[inline(always)]
    fn foreign_branch(&self, activation: &Activation) -> u64 {
        if self.last_branch >= activation.last_branch { self.foreign_branch } else { activation.last_branch }
    }
}

/// What goes with each entry of the [`Stack`].
#[derive(Clone, Copy, Debug)]
struct Shown {
    /// [`RegionId::NONE`] for the wave, markers and gaps, which do not follow the PCs.
    region: RegionId,
    trip: u32,
    /// The depth and begin of its activation.
    activation: (usize, u64),
    /// Where the entries of that activation begin that no marker or gap parts from it.
    floor: u32,
    /// Where the same region is further down, under recursion.
    shadowed_at: u32,
    earlier: u64,
    /// Whether it opened in a gathered block; `None` if gathering cannot move it.
    gathered: Option<bool>,
    /// For a user's scope: the [`Nesting::era`] in which no instruction can call it anew, and when its call began.
    steady: (u64, u64),
    elapsed: StateCycles,
    /// [`Nesting::own`] of the entry below.
    outer_own: StateCycles,
}

#[derive(Debug, Default)]
pub(super) struct Nesting {
    pub moment: u64,
    pub now: u64,
    /// Whether the block being shown was gathered.
    pub gathered: bool,
    /// The function in which the wave began, for which the wave's own span stands.
    pub entry: RegionId,
    elapsed: StateCycles,
    /// The cycles of the innermost span so far, without those of its children.
    own: StateCycles,
    /// Rises with each branch, call and return, since only those change what calls a region anew.
    era: u64,
    shown: Vec<Shown>,
    activations: Vec<Activation>,
    /// By region.
    instances: Vec<Instance>,
}

impl Nesting {
    /// Takes over a wave at its first instruction. Until `now`, it was idle.
    pub fn begin(&mut self, stack: &Stack, now: u64) {
        let idle = |idle| StateCycles { idle, ..StateCycles::default() };
        let (open, accounted) = stack.history();
        self.moment += 1;
        self.shown.clear();
        // The cycles outside closed spans, up to the last span that opened.
        let mut earlier = 0;
        let mut reach = |nesting: &mut Nesting, time: u64, accounted: u64| {
            let (elapsed, open) = (time - stack.actor.begin, time - stack.actor.begin - accounted);
            (nesting.elapsed, nesting.own) = (idle(elapsed), idle(open - std::mem::replace(&mut earlier, open)));
        };
        for (begin, accounted) in open {
            reach(self, begin, accounted);
            self.shown.push(self.pinned());
        }
        reach(self, now, accounted);
        self.now = now;
        self.forget_calls(RegionId::NONE);
    }

    /// To be called before any region that is new to `table` is used.
    #[inline]
    pub fn make_room(&mut self, table: &RegionTable) {
        if self.instances.len() < table.region_count() {
            self.instances.resize(table.region_count(), Instance::default());
        }
    }

    #[inline]
    pub fn function(&self) -> RegionId {
        self.activations.last().map_or(RegionId::NONE, |activation| activation.function)
    }

    /// The wave is in `function`, and nothing is known of its callers.
    pub fn forget_calls(&mut self, function: RegionId) {
        self.activations.clear();
        self.call(function, Pc::UNKNOWN);
    }

    pub fn call(&mut self, function: RegionId, returns_to: Pc) {
        // Calls that are not shown escape the stack's own limit.
        self.activations.truncate(limits::DEPTH);
        self.era += 1;
        self.activations.push(Activation { function, returns_to, began: self.moment, last_branch: 0 });
    }

    /// The wave came to `pc` in `function` through a register: by a return, a long jump or a tail call.
    pub fn jump(&mut self, function: RegionId, pc: Pc) {
        let lands = |to: Pc| to.object == pc.object && pc.address.wrapping_sub(to.address) <= RETURN_SLACK;
        if let [.., caller, callee] = self.activations[..]
            && caller.function == function
            && lands(callee.returns_to)
        {
            self.activations.pop();
            self.era += 1;
        } else {
            self.move_to(function);
        }
    }

    /// The wave is in `function` without having called it, so that takes the place of the current one.
    #[inline]
    pub fn move_to(&mut self, function: RegionId) {
        if self.function() != function {
            let returns_to = self.activations.pop().map_or(Pc::UNKNOWN, |left| left.returns_to);
            self.call(function, returns_to);
        }
    }

    /// The current block ends with a branch in `chain`.
    #[inline]
    pub fn branch(&mut self, chain: ChainId, table: &RegionTable) {
        let Some(activation) = self.activations.last_mut() else { return };
        for (region, _) in table.chain(chain) {
            let instance = &mut self.instances[region.index()];
            if instance.last_branch < activation.last_branch {
                instance.foreign_branch = activation.last_branch;
            }
            instance.last_branch = self.moment;
        }
        activation.last_branch = self.moment;
        self.era += 1;
    }

    /// The wave begins trip `number` of the loop `region`, or with 0 enters it.
    #[inline]
    pub fn begin_trip(&mut self, region: RegionId, number: u32) {
        let instance = &mut self.instances[region.index()];
        (instance.began, instance.trip) = (self.moment, number);
        instance.is_fresh |= number == 0;
    }

    #[inline]
    pub fn pass(&mut self, cycles: StateCycles) {
        self.elapsed += cycles;
        self.own += cycles;
        self.now += cycles.sum();
    }

    /// Makes the stack show the first `length` regions of `chain`, whose instructions were `last_seen` then.
    #[inline]
    pub fn show<V: Visitor>(
        &mut self,
        (chain, length): (ChainId, usize),
        last_seen: u64,
        stack: &mut Stack,
        table: &mut RegionTable,
        out: &mut Emitter<'_, V>,
    ) {
        let Some(&activation) = self.activations.last() else { return };
        let (own, cut_off) = ((self.activations.len(), activation.began), chain == ChainId::UNKNOWN);
        let has_returned =
            |top: &Shown| top.region != RegionId::NONE && top.activation != own && top.activation.0 >= own.0;
        while self.shown.last().is_some_and(has_returned) {
            self.pop(cut_off, stack, out);
        }
        // What lies below this belongs to callers, or is held open by a marker.
        let floor =
            self.shown.last().filter(|top| top.activation == own).map_or(self.shown.len(), |top| top.floor as usize);

        let (chain, mut names) = table.named_chain(chain);
        let (mut next, mut outer) = (floor, Outer { call_began: activation.began, trip_began: 0, trip: 0 });
        let mut links = &chain[..length.min(chain.len())];
        while let [(region, origin), inner @ ..] = links {
            let (region, origin) = (*region, *origin);
            if origin == Origin::User {
                let is_steady = |&(shown, &(region, _)): &(&Shown, &(RegionId, Origin))| {
                    shown.region == region && shown.steady.0 == self.era && shown.steady.1 >= outer.call_began
                };
                let steady = self.shown[next..].iter().zip(links).take_while(is_steady).count();
                if steady > 0 {
                    (links, next) = (&links[steady..], next + steady);
                    continue;
                }
            }
            links = inner;
            let instance = &mut self.instances[region.index()];
            if outer.calls_anew(instance, origin, last_seen, &activation) {
                (instance.began, instance.is_fresh) = (self.moment, true);
            }
            outer.descend(instance, origin);
            let is_steady = origin == Origin::User && instance.foreign_branch(&activation) < instance.began;
            let steady = (if is_steady { self.era } else { 0 }, instance.began);
            if let Some(shown) = self.shown.get_mut(next).filter(|shown| shown.region == region && !instance.is_fresh) {
                shown.steady = steady;
                next += 1;
                continue;
            }
            let is_same = |shown: &Shown| shown.region == region && shown.activation == own;
            let is_held = self.shown[..floor].get(instance.shown_at as usize).is_some_and(is_same);
            let trip = if origin == Origin::Trip { outer.trip } else { 0 };
            if is_held || (region, own.0) == (self.entry, 1) || origin == Origin::Trip && trip == 0 {
                continue;
            }
            while self.shown.len() > next {
                self.pop(cut_off, stack, out);
            }
            let opening = Opening { trip, ..Opening::new(names.scope(region, out), origin) };
            let instance = &mut self.instances[region.index()];
            if stack.push(Opening { resumed: !instance.is_fresh, ..opening }, self.now, out) {
                let earlier = if std::mem::take(&mut instance.is_fresh) { 0 } else { instance.spent };
                // These begin and end with basic blocks, so gathering never moves them.
                let is_exact = matches!(origin, Origin::Loop | Origin::Trip | Origin::Phase | Origin::Call);
                self.shown.push(Shown {
                    region,
                    trip,
                    activation: own,
                    floor: floor as u32,
                    shadowed_at: std::mem::replace(&mut instance.shown_at, next as u32),
                    earlier,
                    gathered: (!is_exact).then_some(self.gathered),
                    steady,
                    elapsed: self.elapsed,
                    outer_own: self.own,
                });
                self.own = StateCycles::default();
            }
            next = self.shown.len();
        }
        while self.shown.len() > next {
            self.pop(cut_off, stack, out);
        }
    }

    pub fn push_pinned<V: Visitor>(&mut self, opening: Opening, stack: &mut Stack, out: &mut Emitter<'_, V>) {
        if stack.push(opening, self.now, out) {
            self.shown.push(self.pinned());
            self.own = StateCycles::default();
        }
    }

    /// Closes the regions above the innermost marker, gap or wave.
    pub fn pop_regions<V: Visitor>(&mut self, cut_off: bool, stack: &mut Stack, out: &mut Emitter<'_, V>) {
        while self.shown.last().is_some_and(|top| top.region != RegionId::NONE) {
            self.pop(cut_off, stack, out);
        }
    }

    #[inline]
    pub fn pop<V: Visitor>(&mut self, cut_off: bool, stack: &mut Stack, out: &mut Emitter<'_, V>) {
        let Some(top) = self.shown.last() else { return };
        let states =
            SpanStates { total: self.elapsed - top.elapsed, own: std::mem::replace(&mut self.own, top.outer_own) };
        let gathered = top.gathered.is_some_and(|at_begin| at_begin || self.gathered);
        let (earlier, trip, states) = (top.earlier, top.trip, Some(&states));
        let duration = stack.pop(self.now, Closing { cut_off, earlier, trip, gathered, bare: false, states }, out);
        if let Some(instance) = self.instances.get_mut(top.region.index()) {
            (instance.spent, instance.shown_at) = (earlier + duration, top.shadowed_at);
        }
        self.shown.pop();
    }

    #[inline]
    fn pinned(&self) -> Shown {
        Shown {
            region: RegionId::NONE,
            trip: 0,
            activation: (0, 0),
            floor: 0,
            shadowed_at: 0,
            earlier: 0,
            gathered: None,
            elapsed: self.elapsed,
            steady: (0, 0),
            outer_own: self.own,
        }
    }
}

/// What the regions further out in a chain mean for the next one.
struct Outer {
    /// The moment at which the innermost function, real or inlined, was called.
    call_began: u64,
    /// The moment at which the innermost loop began its trip, and the trip's number.
    trip_began: u64,
    trip: u32,
}

impl Outer {
    #[inline(always)]
    fn calls_anew(&self, instance: &Instance, origin: Origin, last_seen: u64, activation: &Activation) -> bool {
        match origin {
            Origin::Loop => false,
            Origin::Trip | Origin::Phase => instance.began < self.trip_began,
            Origin::Inline | Origin::User | Origin::Line => {
                let foreign_branch = instance.foreign_branch(activation);
                instance.began < self.call_began || last_seen >= instance.began && foreign_branch >= last_seen
            }
            Origin::Call | Origin::Gap | Origin::Wave | Origin::Marker => instance.began < self.call_began,
        }
    }

    /// Loops and the user's scopes start no calls of the functions in them, so showing them changes no function's count.
    #[inline(always)]
    fn descend(&mut self, instance: &Instance, origin: Origin) {
        match origin {
            Origin::Inline => self.call_began = instance.began,
            Origin::Loop => (self.trip_began, self.trip) = (instance.began, instance.trip),
            _ => {}
        }
    }
}

/// Takes the markers of a wave whose instructions are followed.
pub(super) struct MarkersAmongRegions<'a> {
    pub nesting: &'a mut Nesting,
    pub stack: &'a mut Stack,
    pub table: &'a mut RegionTable,
    /// How many marker scopes are open.
    pub open: &'a mut usize,
    /// The chain of the instruction that wrote the marker, and how many of its regions enclose a scope that it opens.
    pub writer: (ChainId, usize),
}

impl<V: Visitor> Nest<V> for MarkersAmongRegions<'_> {
    fn enter(&mut self, scope: ScopeId, _: u64, out: &mut Emitter<'_, V>) {
        self.nesting.show(self.writer, 0, self.stack, self.table, out);
        self.nesting.push_pinned(Opening::new(scope, Origin::Marker), self.stack, out);
        *self.open += 1;
    }

    fn exit(&mut self, _: u64, out: &mut Emitter<'_, V>) -> bool {
        let Some(fewer) = self.open.checked_sub(1) else { return false };
        *self.open = fewer;
        self.nesting.pop_regions(false, self.stack, out);
        self.nesting.pop(false, self.stack, out);
        true
    }

    fn stack(&self) -> &Stack {
        self.stack
    }
}
