//! Loops, and each wave's trips through them. Spans, `explain` and `trip` all take them from here.
//!
//! A trip runs from a loop's header to the next arrival there, or to the loop's exit. If the loop is tested at its top,
//! a trip runs from one passed test to the next, so that the test that fails is no trip of its own.

use std::sync::Arc;

use capture::{ObjectId, Place};
use gpu_table::Kind;
use rustc_hash::FxHashMap;
use trace_decoder::{Category, Row, SiteId};

use crate::code::FunctionCode;
pub use crate::code::{Loop, LoopNest};
use crate::visitor::{Context, Sites};

/// Past this many open calls and loops, deeper calls are not followed into their loops.
const MOST_OPEN: usize = 1024;

/// A loop in a [`LoopTable`]. Numbers are dense, but their order must not reach any result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);

impl LoopId {
    /// Its place in [`LoopTable::loops`].
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What happens to a wave just before an instruction, at that instruction's [`Step::idle_from`](crate::time::Step).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopEvent {
    /// It enters a loop. Outer loops come first.
    Enter(LoopId),
    /// It begins a trip, whose number counts from 1 at each entry.
    BeginTrip(LoopId, u32),
    /// It ends a trip: a whole one, or with `false` one in which the trace lost sight of it.
    EndTrip(LoopId, bool),
    /// It leaves a loop. Inner loops come first.
    Leave(LoopId),
}

/// A loop of a function that waves entered.
#[derive(Clone, Debug)]
pub struct LoopInCode {
    /// The code object.
    pub object: ObjectId,
    /// The function.
    pub code: Arc<FunctionCode>,
    /// Its place in the function's [`LoopNest::loops`].
    pub index: usize,
    parent: Option<LoopId>,
    depth: usize,
}

impl LoopInCode {
    /// Where its header is.
    pub fn header(&self) -> Place {
        Place { object: self.object, address: self.code.instructions[self.code.nest.loops[self.index].header].address }
    }
}

/// What a wave needs to know of one instruction.
#[derive(Clone, Copy, Debug)]
struct FlowNode {
    kind: Kind,
    innermost: Option<LoopId>,
    is_header: bool,
    is_top_test: bool,
    /// In [`LoopTable::nodes`].
    branch_target: Option<u32>,
    /// How many instructions just before it may have run without leaving a row, as `s_delay_alu` does.
    quiet_before: u32,
    /// A call comes before those.
    follows_call: bool,
}

/// The little that each row needs to know. Nothing happens between two instructions if the first one's `after` is
/// the second one's `before`: both then stand for the same innermost loop.
#[derive(Clone, Copy, Debug)]
struct SiteSummary {
    before: u32,
    after: u32,
    /// In [`LoopTable::nodes`]; `None` for unknown code.
    node: Option<u32>,
    is_looked_up: bool,
}

impl SiteSummary {
    const NO_LOOP: u32 = 0;
    /// In `before`: it is a header, or a header may have run just before it.
    const IS_TURN: u32 = u32::MAX;
    /// In `after`: it is a call, an indirect jump or a top test.
    const PRECEDES_TURN: u32 = u32::MAX - 1;
    /// In both.
    const UNKNOWN_CODE: u32 = u32::MAX - 2;
    const NOT_LOOKED_UP: SiteSummary = SiteSummary { before: Self::IS_TURN, after: 0, node: None, is_looked_up: false };
}

/// The loops of the functions that waves entered. It serves one trace, since it goes by [`SiteId`].
#[derive(Debug, Default)]
pub struct LoopTable {
    loops: Vec<LoopInCode>,
    nodes: Vec<FlowNode>,
    /// By a function's start: its first node.
    functions: FxHashMap<Place, u32>,
    by_site: Vec<SiteSummary>,
}

impl LoopTable {
    /// All loops so far, by [`LoopId::index`]. The list only grows.
    pub fn loops(&self) -> &[LoopInCode] {
        &self.loops
    }

    #[inline(always)]
    fn summary(&mut self, site: SiteId, sites: &Sites<'_>, cx: &Context<'_>) -> SiteSummary {
        match self.by_site.get(site.index()) {
            Some(&summary) if summary.is_looked_up => summary,
            _ => self.look_up(site, sites, cx),
        }
    }

    #[cold]
    #[inline(never)]
    fn look_up(&mut self, site: SiteId, sites: &Sites<'_>, cx: &Context<'_>) -> SiteSummary {
        let found = sites.place(site).and_then(|place| {
            let code = cx.function_at(place)?;
            Some(self.first_node(place.object, &code) as usize + code.index_of(place.address)?)
        });
        let (mut before, mut after) = (SiteSummary::UNKNOWN_CODE, SiteSummary::UNKNOWN_CODE);
        if let Some(at) = found {
            let node = self.nodes[at];
            let innermost = node.innermost.map_or(SiteSummary::NO_LOOP, |id| id.0 + 1);
            let is_turn = self.nodes[at - node.quiet_before as usize..=at].iter().any(|node| node.is_header);
            let precedes_turn = node.is_top_test || matches!(node.kind, Kind::Call | Kind::IndirectJump);
            before = if is_turn { SiteSummary::IS_TURN } else { innermost };
            after = if precedes_turn { SiteSummary::PRECEDES_TURN } else { innermost };
        }
        self.by_site.resize(self.by_site.len().max(site.index() + 1), SiteSummary::NOT_LOOKED_UP);
        self.by_site[site.index()] = SiteSummary { before, after, node: found.map(|at| at as u32), is_looked_up: true };
        self.by_site[site.index()]
    }

    fn first_node(&mut self, object: ObjectId, code: &Arc<FunctionCode>) -> u32 {
        let next = self.nodes.len() as u32;
        let first = *self.functions.entry(Place { object, address: code.function.address }).or_insert(next);
        if first == next {
            self.add(object, code);
        }
        first
    }

    fn add(&mut self, object: ObjectId, code: &Arc<FunctionCode>) {
        let (nest, first_loop, first_node) = (&code.nest, self.loops.len(), self.nodes.len());
        let id = |index: usize| LoopId((first_loop + index) as u32);
        self.loops.extend(nest.loops.iter().enumerate().map(|(index, shape)| {
            let (parent, depth) = (shape.parent.map(id), nest.around(shape.header).count() - 1);
            LoopInCode { object, code: code.clone(), index, parent, depth }
        }));
        let (mut quiet_before, mut follows_call) = (0, false);
        for (at, (&kind, instruction)) in code.kinds.iter().zip(&code.instructions).enumerate() {
            let shape = nest.innermost[at].map(|index| &nest.loops[index]);
            let target = instruction.branch_target.and_then(|address| code.index_of(address));
            self.nodes.push(FlowNode {
                kind,
                innermost: nest.innermost[at].map(id),
                is_header: shape.is_some_and(|shape| shape.header == at),
                is_top_test: shape.is_some_and(|shape| shape.top_test == Some(at)),
                branch_target: target.map(|target| (first_node + target) as u32),
                quiet_before,
                follows_call,
            });
            (quiet_before, follows_call) = match kind {
                Kind::Untraced | Kind::Hint | Kind::Sequencer => (quiet_before + 1, follows_call),
                _ => (0, kind == Kind::Call),
            };
        }
    }

    /// A loop and those around it, from the inside out.
    fn around(&self, innermost: Option<LoopId>) -> impl Iterator<Item = LoopId> {
        std::iter::successors(innermost, |id| self.loops[id.index()].parent)
    }

    fn is_top_tested(&self, id: LoopId) -> bool {
        let found = &self.loops[id.index()];
        found.code.nest.loops[found.index].top_test.is_some()
    }
}

/// A loop that a wave is in.
#[derive(Clone, Copy, Debug)]
struct OpenLoop {
    id: LoopId,
    /// The number of the current trip; 0 before the first.
    trip: u32,
}

/// Follows one wave into, around and out of loops. A call does not leave the loops around it.
#[derive(Debug, Default)]
pub struct Trips {
    /// Outermost first.
    open: Vec<OpenLoop>,
    /// For each open call, how many loops were open before it.
    calls: Vec<usize>,
    calls_past_limit: u64,
    /// [`SiteSummary::after`] of the last instruction.
    after: u32,
    /// The last instruction.
    previous: (SiteId, Category),
}

impl Trips {
    /// Takes the wave's next instruction, as [`WaveStates::segment`](crate::time::WaveStates) gives them, and tells
    /// `emit` what happened on the way there.
    ///
    /// Returns whether the wave went *straight* there: nothing ever happens between these two sites.
    #[inline(always)]
    pub fn row(
        &mut self,
        row: &Row,
        table: &mut LoopTable,
        sites: &Sites<'_>,
        cx: &Context<'_>,
        mut emit: impl FnMut(LoopEvent),
    ) -> bool {
        let to = table.summary(row.site, sites, cx);
        let goes_straight = to.before == self.after;
        if !goes_straight {
            let from = table.summary(self.previous.0, sites, cx).node;
            match to.node {
                Some(to) => self.turn(from, to, table, &mut emit),
                None => self.finish(&mut emit),
            }
        }
        self.after = to.after;
        self.pass(row);
        goes_straight
    }

    /// Takes the last of several instructions, to each of which the wave went straight.
    #[inline]
    pub fn skip_to(&mut self, row: &Row, table: &LoopTable) {
        self.after = table.by_site[row.site.index()].after;
        self.pass(row);
    }

    /// Takes an instruction that neither begins nor ends a basic block. Only the last of several is needed.
    #[inline(always)]
    pub(crate) fn pass(&mut self, row: &Row) {
        self.previous = (row.site, row.category);
    }

    /// Leaves all loops, because the wave has ended or is lost from sight. It is then ready for another wave.
    pub fn finish(&mut self, mut emit: impl FnMut(LoopEvent)) {
        self.leave_down_to(0, false, &mut emit);
        self.calls.clear();
        (self.calls_past_limit, self.after, self.previous) = (0, SiteSummary::NO_LOOP, Default::default());
    }

    /// The innermost loop that the wave is in, with the number of its trip; 0 before the first.
    #[inline]
    pub fn current(&self) -> Option<(LoopId, u32)> {
        self.open.last().map(|open| (open.id, open.trip))
    }

    /// How many open loops are those of callers.
    fn floor(&self) -> usize {
        self.calls.last().copied().unwrap_or(0)
    }

    #[inline(never)]
    fn turn(&mut self, from: Option<u32>, to: u32, table: &LoopTable, emit: &mut impl FnMut(LoopEvent)) {
        let (before, node) = (from.map(|from| &table.nodes[from as usize]), &table.nodes[to as usize]);
        match before.map(|before| before.kind) {
            // gfx9 has a row for the arrival at a barrier, and another for the wait.
            Some(Kind::Barrier) if from == Some(to) => return,
            Some(Kind::Call) if self.open.len() + self.calls.len() < MOST_OPEN => self.calls.push(self.open.len()),
            Some(Kind::Call) => self.calls_past_limit += 1,
            Some(Kind::IndirectJump) if node.follows_call && self.calls_past_limit > 0 => self.calls_past_limit -= 1,
            Some(Kind::IndirectJump) if node.follows_call => {
                self.leave_down_to(self.floor(), true, emit);
                self.calls.pop();
            }
            _ => {}
        }
        if self.calls_past_limit > 0 {
            return;
        }
        // The wave also passed the quiet instructions between where it went on and this row.
        let jumped = self.previous.1 == Category::Jump;
        let next = if jumped { before.and_then(|it| it.branch_target) } else { from.map(|from| from + 1) };
        let quiet = to - node.quiet_before..=to;
        let first = next.filter(|next| quiet.contains(next)).unwrap_or(*quiet.start());
        let mut tested = before.filter(|before| before.is_top_test).and_then(|before| before.innermost);
        for passed in &table.nodes[first as usize..=to as usize] {
            self.arrive(passed, tested.take(), table, emit);
        }
    }

    /// `tested` is the loop whose top test the wave comes from.
    #[inline(always)]
    fn arrive(&mut self, node: &FlowNode, tested: Option<LoopId>, table: &LoopTable, emit: &mut impl FnMut(LoopEvent)) {
        let floor = self.floor();
        let position = |id: LoopId| floor + table.loops[id.index()].depth;
        let is_open = |&id: &LoopId| self.open.get(position(id)).is_some_and(|open| open.id == id);
        let still_open = table.around(node.innermost).find(is_open);
        let kept = still_open.map_or(floor, |id| position(id) + 1);
        self.leave_down_to(kept, true, emit);
        if tested.is_some() && tested == still_open {
            self.begin_trip(emit);
        }
        if still_open != node.innermost {
            let entered = table.around(node.innermost).take_while(|&id| Some(id) != still_open);
            self.open.extend(entered.map(|id| OpenLoop { id, trip: 0 }));
            self.open[kept..].reverse();
            self.open[kept..].iter().for_each(|open| emit(LoopEvent::Enter(open.id)));
        }
        if node.is_header && node.innermost.is_some_and(|id| !table.is_top_tested(id)) {
            self.begin_trip(emit);
        }
    }

    #[inline(always)]
    fn begin_trip(&mut self, emit: &mut impl FnMut(LoopEvent)) {
        let Some(open) = self.open.last_mut() else { return };
        if open.trip > 0 {
            emit(LoopEvent::EndTrip(open.id, true));
        }
        open.trip = open.trip.saturating_add(1);
        emit(LoopEvent::BeginTrip(open.id, open.trip));
    }

    #[inline(always)]
    fn leave_down_to(&mut self, kept: usize, is_whole: bool, emit: &mut impl FnMut(LoopEvent)) {
        while self.open.len() > kept
            && let Some(open) = self.open.pop()
        {
            if open.trip > 0 {
                emit(LoopEvent::EndTrip(open.id, is_whole));
            }
            emit(LoopEvent::Leave(open.id));
        }
    }
}
