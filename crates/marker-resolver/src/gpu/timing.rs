//! Follows a traced wave through its rows and words, and gives each [`Step`] of its life to a frame.

use std::collections::VecDeque;
use std::ops::Range;

use trace_decoder::{Cycles, Row, SiteId, WaveEnd, WaveSegment};

use super::frames::{NodeId, Role, SiteFrames};
use super::gather::{Block, Run};
use super::nesting::{MarkersAmongFrames, Nesting};
use super::sink::Shared;
use super::wave::Scopes;
use crate::stack::Opening;
use crate::time::{State, StateCycles, Step, WaveStates, is_instruction, split_end};
use crate::{Origin, Scope, Sites, Visitor};

/// A stall this long is a landmark, and is never moved by gathering.
const LONG_STALL: u32 = 256;
const MOST_HELD_ROWS: usize = 1 << 14;

#[derive(Debug)]
pub(super) struct Timing {
    /// Rows that a word still to come might precede.
    held: Vec<Row>,
    /// The times and values of words that the rows have not reached.
    words: VecDeque<(u64, u32)>,
    /// The time of the next word or loss, or the wave's end.
    interrupt: u64,
    /// Every cycle before this is in a run.
    cursor: u64,
    states: WaveStates,
    run: Run,
    /// The last instruction, and what it does.
    previous: (SiteId, Role),
    /// The last instruction that wrote a marker, with the number of frames around its scope.
    writer: Option<(NodeId, usize)>,
    /// By site: the block in which it last ran.
    last_seen: Vec<u64>,
    block: Block,
    nesting: Nesting,
}

impl Default for Timing {
    fn default() -> Timing {
        Timing {
            held: Vec::new(),
            words: VecDeque::new(),
            interrupt: 0,
            cursor: 0,
            states: WaveStates::default(),
            run: Run::new(NodeId::NONE, 0),
            previous: (SiteId::UNKNOWN, Role::Unresolved),
            writer: None,
            last_seen: Vec::new(),
            block: Block::default(),
            nesting: Nesting::default(),
        }
    }
}

impl Timing {
    /// Starts on a new wave. What is left of earlier ones belongs to blocks before its first, and so has no effect.
    pub fn begin(&mut self, scopes: &Scopes<'_>) {
        (self.cursor, self.states, self.writer) = (scopes.latest, WaveStates::new(Cycles(scopes.latest)), None);
        (self.run, self.previous) = (Run::new(NodeId::NONE, 0), (SiteId::UNKNOWN, Role::Unresolved));
        self.nesting.begin(&scopes.stack, scopes.latest);
    }

    pub fn queue_word(&mut self, time: u64, value: u32) {
        self.words.push_back((time, value));
    }

    /// Goes as far as is safe, given that words to come are at most `slack` cycles older than what is known.
    pub fn advance<'a, V: Visitor>(
        &mut self,
        segment: &WaveSegment<'_>,
        slack: u64,
        sites: &Sites<'_>,
        scopes: &mut Scopes<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        let ((rows, ending), is_last) = (split_end(segment), segment.end.is_some());
        let known = rows.last().map(|row| row.time.0).or(self.words.back().map(|word| word.0));
        let horizon = if is_last { u64::MAX } else { known.unwrap_or(0).saturating_sub(slack) };
        let count_ripe =
            |rows: &[Row]| rows.iter().rposition(|row| row.issued().0 <= horizon).map_or(0, |last| last + 1);
        let mut held = std::mem::take(&mut self.held);
        let ripe = count_ripe(rows);
        let ripe_held = if ripe > 0 || held.len() > MOST_HELD_ROWS { held.len() } else { count_ripe(&held) };

        self.last_seen.resize(self.last_seen.len().max(sites.program.site_count()), 0);
        self.find_interrupt(scopes, shared);
        let ending = ending.map_or(&[][..], std::slice::from_ref);
        for (mut rest, is_ending) in [(&held[..ripe_held], false), (&rows[..ripe], false), (ending, true)] {
            while let Some((row, later)) = rest.split_first() {
                self.row(row, is_ending, sites, scopes, shared);
                rest = self.plain_rows(later, shared.tree.known_sites());
            }
        }
        held.drain(..ripe_held);
        held.extend_from_slice(&rows[ripe..]);
        // Words without rows must not pile up.
        if rows.is_empty() && !is_last {
            self.wait_until(held.first().map_or(horizon, |row| row.time.0.min(horizon)), scopes, shared);
        }
        self.held = held;
    }

    /// Runs to the wave's end and closes its spans.
    pub fn finish<'a, V: Visitor>(&mut self, cut_off: bool, scopes: &mut Scopes<'a>, shared: &mut Shared<'a, '_, V>) {
        let [executing, rest @ ..] = self.states.finish(WaveEnd { time: Cycles(scopes.end), cut_off }).stretches();
        self.spend([executing], scopes, shared);
        if !cut_off {
            // What the wave waits for after its last instruction is the kernel's.
            self.end_block(scopes, shared);
            self.nesting.forget_calls(NodeId::NONE);
            self.run.node = NodeId::NONE;
        }
        self.spend(rest, scopes, shared);
        while let Some((_, value)) = self.words.pop_front() {
            self.read_word(value, scopes, shared);
        }
        self.end_block(scopes, shared);
        self.nesting.pop_frames(cut_off, &mut scopes.stack, &mut shared.out);
        scopes.check_end(cut_off, &mut shared.out);
        while scopes.stack.depth() > 0 {
            let is_cut = cut_off || scopes.stack.depth() > 1;
            self.nesting.pop(is_cut, &mut scopes.stack, &mut shared.out);
        }
    }

    /// Whether nothing happens at `row`, which is in `node`, but time passing in the current run.
    #[inline(always)]
    fn continues_run(&self, row: &Row, node: NodeId) -> bool {
        node == self.run.node && !is_long_stall(row, node)
    }

    /// Takes the rows that continue the current run and need nothing looked up, with its state in registers. Returns the
    /// others, for [`row`](Self::row).
    #[inline(always)]
    fn plain_rows<'r>(&mut self, mut rows: &'r [Row], known: &[SiteFrames]) -> &'r [Row] {
        if self.previous.1 != Role::Plain {
            return rows;
        }
        let (mut states, mut cycles) = (self.states, StateCycles::default());
        states.skip_to(Cycles(self.cursor));
        while let [row, later @ ..] = rows
            && let Some(&SiteFrames { node, role: Role::Plain }) = known.get(row.site.index())
            && self.continues_run(row, node)
            && is_instruction(row)
            && row.issued().0 <= self.interrupt
        {
            cycles += states.step(row, Cycles(u64::MAX)).cycles();
            (self.last_seen[row.site.index()], rows) = (self.nesting.block, later);
        }
        (self.states, self.cursor) = (states, self.cursor + cycles.sum());
        self.run.cycles += cycles;
        rows
    }

    #[inline(always)]
    fn row<'a, V: Visitor>(
        &mut self,
        row: &Row,
        is_ending: bool,
        sites: &Sites<'_>,
        scopes: &mut Scopes<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        if !is_instruction(row) {
            return;
        }
        // The wait for a wave's first instruction is the kernel's.
        if self.previous.1 == Role::Unresolved {
            self.wait_until(row.time.0, scopes, shared);
        }
        let limit = Cycles(scopes.end);
        let step: Step = if is_ending { self.states.ending_step(row, limit) } else { self.states.step(row, limit) };
        let [executing, own @ ..] = step.stretches();
        self.spend([executing], scopes, shared);

        let mut frames = shared.tree.site(row.site, sites, shared.out.needs.lines);
        if frames.node == NodeId::UNKNOWN && !scopes.kernel.derives_frames {
            frames.node = NodeId::NONE;
        }
        let is_landmark = is_long_stall(row, frames.node);
        if self.previous.1 != Role::Plain || !self.continues_run(row, frames.node) {
            self.turn(row, frames.node, is_landmark, sites, scopes, shared);
        }
        self.last_seen[row.site.index()] = self.nesting.block;
        self.previous =
            (row.site, if is_landmark && frames.role == Role::Plain { Role::AnonymousBranch } else { frames.role });
        if let Role::Marker(enclosing) = frames.role {
            self.writer = Some((frames.node, enclosing.into()));
        }
        self.spend(own, scopes, shared);
    }

    /// Starts a run in `node`, after whatever the previous instruction did to the flow of control.
    #[inline(never)]
    fn turn<'a, V: Visitor>(
        &mut self,
        row: &Row,
        node: NodeId,
        is_landmark: bool,
        sites: &Sites<'_>,
        scopes: &mut Scopes<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        let (site, role) = self.previous;
        let function = shared.tree.root(node);
        if role == Role::Unresolved {
            self.nesting.entry = if function == NodeId::UNKNOWN { NodeId::NONE } else { function };
        }
        if matches!(role, Role::Plain | Role::Marker(_)) && !is_landmark && function == self.nesting.function() {
            self.block.add(self.run, shared.tree);
        } else {
            self.show_block(scopes, shared);
            match role {
                Role::Branch => self.nesting.branch(self.run.node, shared.tree),
                // Gathering may have moved the call's own frames, and the callee belongs above them.
                Role::Call => self.nesting.show(&self.run, usize::MAX, &mut scopes.stack, shared.tree, &mut shared.out),
                _ => {}
            }
            self.nesting.block += 1;
            let site_at = |site| sites.program.site(site);
            match role {
                _ if function == NodeId::UNKNOWN && self.nesting.function() != function => {
                    self.nesting.forget_calls(function)
                }
                Role::Call => self.nesting.call(function, site_at(site).pc.offset(site_at(site).size.into())),
                Role::IndirectJump => self.nesting.jump(function, site_at(row.site).pc),
                _ => self.nesting.move_to(function),
            }
        }
        self.run = Run::new(node, self.last_seen[row.site.index()]);
    }

    #[inline(always)]
    fn show_block<V: Visitor>(&mut self, scopes: &mut Scopes<'_>, shared: &mut Shared<'_, '_, V>) {
        let is_alone = self.block.is_empty();
        if !is_alone {
            self.block.add(self.run, shared.tree);
        }
        self.nesting.gathered = !is_alone && self.block.is_gathered;
        let mut show = |run: &Run| {
            self.nesting.show(run, usize::MAX, &mut scopes.stack, shared.tree, &mut shared.out);
            self.nesting.pass(run.cycles);
        };
        if is_alone {
            show(&self.run)
        } else {
            self.block.drain(show)
        }
        self.nesting.gathered = false;
        self.run = Run::new(self.run.node, 0);
    }

    /// Brings the stack up to the cursor.
    #[inline(never)]
    fn end_block<V: Visitor>(&mut self, scopes: &mut Scopes<'_>, shared: &mut Shared<'_, '_, V>) {
        // An empty run would open frames again that a marker has just closed.
        if !self.block.is_empty() || self.run.cycles.sum() > 0 || self.run.last_seen > 0 {
            self.show_block(scopes, shared);
        }
        self.nesting.block += 1;
    }

    fn wait_until<'a, V: Visitor>(&mut self, time: u64, scopes: &mut Scopes<'a>, shared: &mut Shared<'a, '_, V>) {
        self.spend(self.states.pause(Cycles(time.min(scopes.end))).stretches(), scopes, shared);
    }

    /// Gives the current run those cycles of `stretches` that lie after the cursor.
    #[inline(always)]
    fn spend<'a, V: Visitor, const N: usize>(
        &mut self,
        stretches: [(State, Range<Cycles>); N],
        scopes: &mut Scopes<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        for (state, Range { end: Cycles(until), .. }) in stretches {
            if until > self.interrupt {
                self.serve_interrupts(until.min(scopes.end), state, scopes, shared);
            }
            self.pass(until.min(scopes.end), state);
        }
    }

    #[inline(always)]
    fn pass(&mut self, until: u64, state: State) {
        self.run.cycles.add(state, until.saturating_sub(self.cursor));
        self.cursor = self.cursor.max(until);
    }

    #[inline(never)]
    fn serve_interrupts<'a, V: Visitor>(
        &mut self,
        until: u64,
        state: State,
        scopes: &mut Scopes<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        while self.interrupt < until {
            self.pass(self.interrupt, state);
            let is_word = self.words.front().is_some_and(|word| word.0 == self.interrupt);
            match is_word.then(|| self.words.pop_front()).flatten() {
                Some((_, value)) => self.read_word(value, scopes, shared),
                None => self.lose(scopes, shared),
            }
            self.find_interrupt(scopes, shared);
        }
    }

    fn find_interrupt<V>(&mut self, scopes: &Scopes<'_>, shared: &Shared<'_, '_, V>) {
        let word = self.words.front().map_or(u64::MAX, |word| word.0);
        let loss = shared.losses.get(scopes.next_loss).map_or(u64::MAX, |loss| loss.begin);
        self.interrupt = word.min(loss).min(scopes.end);
    }

    fn read_word<'a, V: Visitor>(&mut self, value: u32, scopes: &mut Scopes<'a>, shared: &mut Shared<'a, '_, V>) {
        self.end_block(scopes, shared);
        let in_this_function =
            self.writer.take().filter(|&(node, _)| shared.tree.root(node) == self.nesting.function());
        let writer = in_this_function.unwrap_or((self.run.node, 0));
        let Scopes { stack, open, reader, .. } = scopes;
        let mut nest = MarkersAmongFrames { nesting: &mut self.nesting, stack, tree: shared.tree, open, writer };
        reader.read(value, self.cursor, &mut nest, &mut shared.tables, &mut shared.out);
    }

    fn lose<'a, V: Visitor>(&mut self, scopes: &mut Scopes<'a>, shared: &mut Shared<'a, '_, V>) {
        self.end_block(scopes, shared);
        let (stack, out) = (&mut scopes.stack, &mut shared.out);
        while stack.depth() > 1 {
            self.nesting.pop(true, stack, out);
        }
        let idle = shared.losses[scopes.next_loss].end.min(scopes.end).saturating_sub(self.cursor);
        self.nesting.push_pinned(Opening::new(out.intern(Scope::lost()), Origin::Gap), stack, out);
        self.nesting.pass(StateCycles { idle, ..StateCycles::default() });
        self.nesting.pop(false, stack, out);
        if scopes.reader.lose_words(&shared.tables) {
            self.nesting.push_pinned(Opening::new(out.intern(Scope::unknown()), Origin::Gap), stack, out);
        }
        (scopes.open, scopes.next_loss, self.cursor) = (0, scopes.next_loss + 1, self.cursor + idle);
        self.nesting.forget_calls(NodeId::NONE);
        (self.run.node, self.previous.1) = (NodeId::NONE, Role::Plain);
    }
}

#[inline(always)]
fn is_long_stall(row: &Row, node: NodeId) -> bool {
    row.stall >= LONG_STALL && node != NodeId::NONE
}
