//! Follows a traced wave through its rows and words, and gives each [`Step`] of its life to a run of instructions.

use std::collections::VecDeque;
use std::ops::Range;

use trace_decoder::{Cycles, Row, SiteId, WaveEnd, WaveSegment};

use super::block::Block;
use super::nesting::{MarkersAmongRegions, Nesting};
use super::regions::{BlockId, ChainId, RegionId, Role, SiteRegions};
use super::shared::Shared;
use super::wave_stack::WaveStack;
use crate::loops::{LoopEvent, LoopId, Trips};
use crate::scope::Scope;
use crate::span::Origin;
use crate::stack::Opening;
use crate::time::{State, StateCycles, Step, WaveStates, is_instruction, split_end};
use crate::visitor::{Sites, Visitor};

const MOST_HELD_ROWS: usize = 1 << 14;

#[derive(Debug)]
pub(super) struct RowFollower {
    /// Rows that a word still to come might precede.
    held: Vec<Row>,
    /// The times and values of words that the rows have not reached.
    words: VecDeque<(u64, u32)>,
    /// The time of the next word or loss, or the wave's end.
    interrupt: u64,
    /// Every cycle before this is in a run.
    cursor: u64,
    states: WaveStates,
    block: Block,
    /// From how many cycles a stall is shown apart from the rest of the block.
    long_stall: u32,
    /// The last instruction that was not plain, and what the last instruction does.
    previous: (SiteId, Role),
    /// The chain of the last instruction that wrote a marker, with the number of regions around its scope.
    writer: Option<(ChainId, usize)>,
    /// By site: the moment at which it last ran.
    last_seen: Vec<u64>,
    trips: Trips,
    /// The trips that begin at the current row; 0 stands for an entry.
    new_trips: Vec<(LoopId, u32)>,
    nesting: Nesting,
}

impl Default for RowFollower {
    fn default() -> RowFollower {
        RowFollower {
            held: Vec::new(),
            words: VecDeque::new(),
            interrupt: 0,
            cursor: 0,
            states: WaveStates::default(),
            block: Block::default(),
            long_stall: u32::MAX,
            previous: (SiteId::UNKNOWN, Role::Unresolved),
            writer: None,
            last_seen: Vec::new(),
            trips: Trips::default(),
            new_trips: Vec::new(),
            nesting: Nesting::default(),
        }
    }
}

impl RowFollower {
    /// Starts on a new wave. What is left of earlier ones belongs to moments before its first, and so has no effect.
    pub fn begin(&mut self, wave: &WaveStack<'_>) {
        (self.cursor, self.states, self.writer) = (wave.latest, WaveStates::new(Cycles(wave.latest)), None);
        self.nesting.begin(&wave.stack, wave.latest);
        self.leave_code();
        self.previous = (SiteId::UNKNOWN, Role::Unresolved);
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
        wave: &mut WaveStack<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        let ((rows, ending), is_last) = (split_end(segment), segment.end.is_some());
        let known = rows.last().map(|row| row.time.0).or(self.words.back().map(|word| word.0));
        let horizon = if is_last { u64::MAX } else { known.unwrap_or(0).saturating_sub(slack) };
        let count_safe =
            |rows: &[Row]| rows.iter().rposition(|row| row.issued().0 <= horizon).map_or(0, |last| last + 1);
        let mut held = std::mem::take(&mut self.held);
        let safe = count_safe(rows);
        let safe_held = if safe > 0 || held.len() > MOST_HELD_ROWS { held.len() } else { count_safe(&held) };

        self.last_seen.resize(self.last_seen.len().max(sites.program.site_count()), 0);
        self.find_interrupt(wave, shared);
        let ending = ending.map_or(&[][..], std::slice::from_ref);
        for (mut rest, is_ending) in [(&held[..safe_held], false), (&rows[..safe], false), (ending, true)] {
            while let Some((row, later)) = rest.split_first() {
                self.row(row, is_ending, sites, wave, shared);
                rest = self.plain_rows(later, shared.regions.known_sites());
            }
        }
        held.drain(..safe_held);
        held.extend_from_slice(&rows[safe..]);
        // Words without rows must not pile up.
        if rows.is_empty() && !is_last {
            self.wait_until(held.first().map_or(horizon, |row| row.time.0.min(horizon)), wave, shared);
        }
        self.held = held;
    }

    /// Runs to the wave's end and closes its spans.
    pub fn finish<'a, V: Visitor>(&mut self, cut_off: bool, wave: &mut WaveStack<'a>, shared: &mut Shared<'a, '_, V>) {
        let [executing, rest @ ..] = self.states.finish(WaveEnd { time: Cycles(wave.end), cut_off }).stretches();
        self.spend([executing], wave, shared);
        if !cut_off {
            // What the wave waits for after its last instruction is the kernel's.
            self.end_block(wave, shared);
            self.leave_code();
        }
        self.spend(rest, wave, shared);
        while let Some((_, value)) = self.words.pop_front() {
            self.read_word(value, wave, shared);
        }
        self.end_block(wave, shared);
        self.nesting.pop_regions(cut_off, &mut wave.stack, &mut shared.out);
        wave.check_end(cut_off, &mut shared.out);
        while wave.stack.depth() > 0 {
            let is_cut = cut_off || wave.stack.depth() > 1;
            self.nesting.pop(is_cut, &mut wave.stack, &mut shared.out);
        }
    }

    /// Whether `row` may be gathered with the rows before it, if the last of those ends no block.
    #[inline(always)]
    fn stays_in_block(&self, row: &Row, site: SiteRegions) -> bool {
        site.block == self.block.id && row.stall < self.long_stall
    }

    /// Takes the rows at which nothing happens but time passing in the current block, and keeps its sums in registers
    /// meanwhile. Returns the other rows, for [`row`](Self::row).
    #[inline(always)]
    fn plain_rows<'r>(&mut self, rows: &'r [Row], known: &[SiteRegions]) -> &'r [Row] {
        if self.previous.1 != Role::Plain {
            return rows;
        }
        let (mut rest, mut states, mut cycles) = (rows, self.states, StateCycles::default());
        states.skip_to(Cycles(self.cursor));
        while let [row, later @ ..] = rest
            && let Some(&site @ SiteRegions { role: Role::Plain, .. }) = known.get(row.site.index())
            && self.stays_in_block(row, site)
            && is_instruction(row)
            && row.issued().0 <= self.interrupt
        {
            let step = states.step(row, Cycles(u64::MAX));
            let last_seen = std::mem::replace(&mut self.last_seen[row.site.index()], self.nesting.moment);
            cycles.executing += step.executing();
            if site.run as usize != self.block.current {
                *self.block.cycles() += std::mem::take(&mut cycles);
                self.block.switch(site.run as usize, last_seen);
            }
            cycles += StateCycles { executing: 0, ..step.cycles() };
            rest = later;
        }
        if let Some(last) = rows[..rows.len() - rest.len()].last() {
            self.trips.pass(last);
            *self.block.cycles() += cycles;
            (self.states, self.cursor) = (states, states.reached().0);
        }
        rest
    }

    #[inline(always)]
    fn row<'a, V: Visitor>(
        &mut self,
        row: &Row,
        is_ending: bool,
        sites: &Sites<'_>,
        wave: &mut WaveStack<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        if !is_instruction(row) {
            return;
        }
        // The wait for a wave's first instruction is the kernel's.
        if self.previous.1 == Role::Unresolved {
            self.wait_until(row.time.0, wave, shared);
        }
        let limit = Cycles(wave.end);
        let step: Step = if is_ending { self.states.ending_step(row, limit) } else { self.states.step(row, limit) };
        let [executing, own @ ..] = step.stretches();
        self.spend([executing], wave, shared);

        let mut site = shared.regions.site(row.site, sites, &mut shared.out);
        if site.block == BlockId::UNKNOWN && !wave.kernel.derives_frames {
            site.block = BlockId::NONE;
        }
        if !(matches!(self.previous.1, Role::Plain | Role::Marker(_)) && self.stays_in_block(row, site)) {
            self.turn(row, site, sites, wave, shared);
        } else if site.run as usize != self.block.current || self.previous.1 != Role::Plain {
            self.block.switch(site.run as usize, self.last_seen[row.site.index()]);
        }
        self.follow_loops(row, sites, shared);
        self.last_seen[row.site.index()] = self.nesting.moment;
        let is_shown_apart = site.role == Role::Plain && row.stall >= self.long_stall;
        self.previous = (row.site, if is_shown_apart { Role::Boundary } else { site.role });
        if let Role::Marker(enclosing) = site.role {
            self.writer = Some((self.block.chain(), enclosing.into()));
        }
        self.spend(own, wave, shared);
    }

    /// Shows the block so far and begins that of `row`, after whatever the last instruction did to the flow of control.
    #[inline(never)]
    fn turn<'a, V: Visitor>(
        &mut self,
        row: &Row,
        site: SiteRegions,
        sites: &Sites<'_>,
        wave: &mut WaveStack<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        let ((from, role), function) = (self.previous, shared.regions.function(site.block.chain(0)));
        self.nesting.make_room(shared.regions);
        if role == Role::Unresolved {
            self.nesting.entry = if function == RegionId::UNKNOWN { RegionId::NONE } else { function };
        }
        self.show_block(wave, shared);
        match role {
            Role::Branch => self.nesting.branch(self.block.chain(), shared.regions),
            // Gathering may have moved the call's own regions, and the callee belongs above them.
            Role::Call => {
                self.nesting.show((self.block.chain(), usize::MAX), 0, &mut wave.stack, shared.regions, &mut shared.out)
            }
            _ => {}
        }
        self.nesting.moment += 1;
        let site_at = |site| sites.program.site(site);
        match role {
            _ if function == RegionId::UNKNOWN && self.nesting.function() != function => {
                self.nesting.forget_calls(function)
            }
            Role::Call => self.nesting.call(function, site_at(from).pc.offset(site_at(from).size.into())),
            Role::IndirectJump => self.nesting.jump(function, site_at(row.site).pc),
            _ => self.nesting.move_to(function),
        }
        self.block.begin(site.block, site.run as usize, self.last_seen[row.site.index()]);
        self.long_stall = shared.regions.long_stall(site.block);
    }

    #[inline(always)]
    fn follow_loops<V: Visitor>(&mut self, row: &Row, sites: &Sites<'_>, shared: &mut Shared<'_, '_, V>) {
        self.trips.row(row, &mut shared.regions.loops, sites, &shared.out.cx, |event| match event {
            LoopEvent::Enter(id) => self.new_trips.push((id, 0)),
            LoopEvent::BeginTrip(id, number) => self.new_trips.push((id, number)),
            // A span ends where the instructions of its region do.
            LoopEvent::EndTrip(..) | LoopEvent::Leave(_) => {}
        });
        for &(id, number) in &self.new_trips {
            if let Some(region) = shared.regions.loop_region(id) {
                self.nesting.begin_trip(region, number);
            }
        }
        self.new_trips.clear();
    }

    #[inline(always)]
    fn show_block<V: Visitor>(&mut self, wave: &mut WaveStack<'_>, shared: &mut Shared<'_, '_, V>) {
        self.nesting.gathered = self.block.is_gathered;
        self.block.drain(|chain, run| {
            self.nesting.show((chain, usize::MAX), run.last_seen, &mut wave.stack, shared.regions, &mut shared.out);
            self.nesting.pass(run.cycles);
        });
        self.nesting.gathered = false;
    }

    /// Brings the stack up to the cursor.
    #[inline(never)]
    fn end_block<V: Visitor>(&mut self, wave: &mut WaveStack<'_>, shared: &mut Shared<'_, '_, V>) {
        self.show_block(wave, shared);
        self.nesting.moment += 1;
    }

    /// From here on, the wave is in no known code.
    fn leave_code(&mut self) {
        self.nesting.forget_calls(RegionId::NONE);
        self.trips.finish(|_| ());
        self.block.begin(BlockId::NONE, 0, 0);
        self.long_stall = u32::MAX;
    }

    fn wait_until<'a, V: Visitor>(&mut self, time: u64, wave: &mut WaveStack<'a>, shared: &mut Shared<'a, '_, V>) {
        self.spend(self.states.pause(Cycles(time)).stretches(), wave, shared);
    }

    /// Gives the current run those cycles of `stretches` that lie after the cursor.
    #[inline(always)]
    fn spend<'a, V: Visitor, const N: usize>(
        &mut self,
        stretches: [(State, Range<Cycles>); N],
        wave: &mut WaveStack<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        for (state, Range { end: Cycles(mut until), .. }) in stretches {
            if until > self.interrupt {
                until = until.min(wave.end);
                self.serve_interrupts(until, state, wave, shared);
            }
            self.pass(until, state);
        }
    }

    #[inline(always)]
    fn pass(&mut self, until: u64, state: State) {
        self.block.cycles().add(state, until.saturating_sub(self.cursor));
        self.cursor = self.cursor.max(until);
    }

    #[inline(never)]
    fn serve_interrupts<'a, V: Visitor>(
        &mut self,
        until: u64,
        state: State,
        wave: &mut WaveStack<'a>,
        shared: &mut Shared<'a, '_, V>,
    ) {
        while self.interrupt < until {
            self.pass(self.interrupt, state);
            let is_word = self.words.front().is_some_and(|word| word.0 == self.interrupt);
            match is_word.then(|| self.words.pop_front()).flatten() {
                Some((_, value)) => self.read_word(value, wave, shared),
                None => self.lose(wave, shared),
            }
            self.find_interrupt(wave, shared);
        }
    }

    fn find_interrupt<V>(&mut self, wave: &WaveStack<'_>, shared: &Shared<'_, '_, V>) {
        let word = self.words.front().map_or(u64::MAX, |word| word.0);
        let loss = shared.losses.get(wave.next_loss).map_or(u64::MAX, |loss| loss.begin);
        self.interrupt = word.min(loss).min(wave.end);
    }

    fn read_word<'a, V: Visitor>(&mut self, value: u32, wave: &mut WaveStack<'a>, shared: &mut Shared<'a, '_, V>) {
        self.end_block(wave, shared);
        let in_this_function =
            self.writer.take().filter(|&(chain, _)| shared.regions.function(chain) == self.nesting.function());
        let writer = in_this_function.unwrap_or((self.block.chain(), 0));
        let WaveStack { stack, open, reader, .. } = wave;
        let mut nest = MarkersAmongRegions { nesting: &mut self.nesting, stack, table: shared.regions, open, writer };
        reader.read(value, self.cursor, &mut nest, &mut shared.tables, &mut shared.out);
    }

    fn lose<'a, V: Visitor>(&mut self, wave: &mut WaveStack<'a>, shared: &mut Shared<'a, '_, V>) {
        self.end_block(wave, shared);
        let (stack, out) = (&mut wave.stack, &mut shared.out);
        while stack.depth() > 1 {
            self.nesting.pop(true, stack, out);
        }
        let idle = shared.losses[wave.next_loss].end.min(wave.end).saturating_sub(self.cursor);
        self.nesting.push_pinned(Opening::new(out.intern(Scope::lost()), Origin::Gap), stack, out);
        self.nesting.pass(StateCycles { idle, ..StateCycles::default() });
        self.nesting.pop(false, stack, out);
        if wave.reader.lose_words(&shared.tables) {
            self.nesting.push_pinned(Opening::new(out.intern(Scope::unknown()), Origin::Gap), stack, out);
        }
        (wave.open, wave.next_loss, self.cursor) = (0, wave.next_loss + 1, self.cursor + idle);
        self.leave_code();
        self.previous.1 = Role::Plain;
    }
}
