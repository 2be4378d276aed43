//! Rows from gfx9's instruction tokens.
//!
//! Every four cycles a SIMD reports which of its waves issued, stalled or finished a wait. What was issued is said
//! later, by a token from the unit that took it, and that token's time shows how long the unit was held.
//!
//! The tokens leave open where one row ends and the next begins. The rules for that (the phase, each unit's latency,
//! shortening a row that overlaps the next, and stretching a replayed access) are those of AMD's decoder, since our rows
//! must equal its own.
//!
//! The SIMD's reports wait in each wave's queue until an instruction token asks for them, so that most rows are written
//! once. An issue that cannot wait, such as one at the end of a block, becomes an unnamed row that its token fills in later.

use std::hint::select_unpredictable;

use super::opcodes::{self, Gfx9Effect};
use super::traced_slot::{Life, NEVER, TracedSlot};
use super::{Engine, TRACED_SLOTS};
use crate::cut::{Entry, Instruction, Queues};
use crate::stitch::narrow;
use crate::token::layout::{Layout, gfx9};
use crate::{Category, Cycles, Generation, Row, SiteId};

const LAYOUT: &Layout = Layout::of(Generation::Gfx9);
/// A SIMD gets to issue once in this many cycles.
const SLOT: u64 = 4;

/// The cycle within a slot at which SIMD 0 issues. The trace does not say, so it starts at the last and moves on
/// whenever it has made one instruction overlap the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Phase(u8);

impl Default for Phase {
    fn default() -> Phase {
        Phase(SLOT as u8 - 1)
    }
}

/// What an instruction token says under one phase.
#[derive(Clone, Copy)]
struct Naming {
    category: Category,
    /// Cycles from the issue to the token, if the unit was not held.
    latency: u8,
    effect: Gfx9Effect,
}

/// The bits of an instruction token that give its SIMD and opcode.
const NAMING_SHIFT: u8 = gfx9::SIMD.start;

type Namings = [Naming; 1 << (16 - NAMING_SHIFT)];

/// By phase.
static NAMINGS: [Namings; SLOT as usize] = {
    let mut tables = [[Naming { category: Category::Unknown, latency: 0, effect: Gfx9Effect::None }; _]; _];
    let mut index = 0;
    while index < SLOT << (16 - NAMING_SHIFT) {
        let (phase, word) = (index % SLOT, (index / SLOT) << NAMING_SHIFT);
        let opcodes::Gfx9Opcode { category, latency, effect, .. } = opcodes::GFX9[LAYOUT.opcode.get(word) as usize];
        let latency = (((phase + gfx9::SIMD.get(word)) % SLOT + latency as u64) / SLOT * SLOT) as u8;
        tables[phase as usize][(index / SLOT) as usize] = Naming { category, latency, effect };
        index += 1;
    }
    tables
};

impl Phase {
    #[inline(always)]
    fn namings(self) -> &'static Namings {
        &NAMINGS[usize::from(self.0) % SLOT as usize]
    }
}

#[inline(always)]
fn naming(namings: &Namings, word: u16) -> &Naming {
    &namings[usize::from(word >> NAMING_SHIFT)]
}

impl Naming {
    /// The row of an instruction that was `tried`, `issued` and `named` at these cycles after `origin`, and when it ends.
    /// The row before it ends at `free`, no later than the issue.
    #[inline(always)]
    fn row(&self, origin: Cycles, [free, tried, issued, named]: [u32; 4]) -> (Row, u32) {
        let (start, latency) = (tried.max(free), u32::from(self.latency));
        let end = named.max(issued.wrapping_add(latency)).wrapping_sub(latency).wrapping_add(SLOT as u32);
        let (duration, stall) = (end.wrapping_sub(start), issued.wrapping_sub(start));
        (Row { time: origin + start.into(), duration, stall, site: SiteId::UNKNOWN, category: self.category }, end)
    }
}

/// What the SIMD reported.
#[inline(always)]
fn state(entry: &Entry) -> u64 {
    (entry.content % 4).into()
}

/// The traced slot that an instruction token is about.
#[inline(always)]
fn traced_index(word: u16) -> usize {
    (gfx9::SIMD.get(word.into()) * 16 + LAYOUT.instruction_wave.get(word.into())) as usize
}

impl Engine<'_> {
    /// Gets the traced slots ready for a new block.
    pub(super) fn begin_gfx9_block(&mut self) {
        let start = self.block_time(0);
        for traced in &mut self.buffers.traced {
            traced.named = 0;
            traced.find_free(start);
        }
    }

    /// Takes the block's instruction tokens that come before the position `limit`.
    #[inline]
    pub(super) fn name_rows(&mut self, limit: u16) {
        loop {
            let (start, buffers) = (self.block_time(0), &mut *self.buffers);
            let (queues, rest) = (&mut *buffers.block.queues, &buffers.block.instructions.all()[self.reading.named..]);
            let taken = name_usual_rows(&mut buffers.traced, queues, rest, limit, start, self.state.phase.namings());
            self.reading.named += taken;
            let Some(&token) = rest.get(taken).filter(|token| token.position < limit) else { return };
            self.reading.named += 1;
            self.name_unusual_row(token);
        }
    }

    #[inline(never)]
    fn name_unusual_row(&mut self, token: Instruction) {
        let (index, start, limit) = (traced_index(token.word), self.block_time(0), token.position);
        let (traced, queues) = (&mut self.buffers.traced[index], &mut *self.buffers.block.queues);
        let effect = naming(self.state.phase.namings(), token.word).effect;
        if !traced.is_plain {
            traced.take_reports(queues, index, start, limit, |_| true);
            return self.instruction_outside_wave(index, effect, token);
        }
        traced.take_reports(queues, index, start, limit, |traced| traced.unnamed == 0);
        // One later row can stay in the queue, as it has no bearing on this one.
        let (next, has_later_rows) = (queues.get(queues.head(index)), traced.unnamed != 1 << 31);
        let mut is_followed = next.content < limit && state(next) != gfx9::STALLED;
        if has_later_rows || effect != Gfx9Effect::None || queues.get(next.next).content < limit {
            traced.take_reports(queues, index, start, limit, |_| true);
            is_followed = false;
        }
        traced.name(token.word, start + token.deltas.into(), is_followed, &mut self.state.phase);
        traced.named = limit.into();
        traced.find_free(start);
    }

    #[cold]
    fn instruction_outside_wave(&mut self, index: usize, effect: Gfx9Effect, token: Instruction) {
        let time = self.block_time(token.deltas);
        self.state.offset = (self.buffers.block.origin() + usize::from(token.position)) as u64 / 2;
        match self.buffers.traced[index].life {
            Life::Vacant => self.adopt(index, time),
            Life::Suspended if effect == Gfx9Effect::Jump && self.is_resident(index) => {
                self.buffers.traced[index].resume(time + SLOT)
            }
            Life::Running | Life::Suspended | Life::Ended(_) => {}
        }
    }

    /// Turns the reports about a slot into rows, as far as the block is read.
    pub(super) fn drain_gfx9_queue(&mut self, index: usize) {
        let (start, limit) = (self.block_time(0), self.reading.position);
        self.buffers.traced[index].take_reports(&mut self.buffers.block.queues, index, start, limit, |_| true);
    }
}

/// Takes `tokens` before the position `limit` for as long as each needs no more than its wave's next issue and any waits
/// before that. Returns how many. `start` is the time of the block.
#[inline(never)]
fn name_usual_rows(
    slots: &mut [TracedSlot; TRACED_SLOTS],
    queues: &mut Queues,
    tokens: &[Instruction],
    limit: u16,
    start: Cycles,
    namings: &Namings,
) -> usize {
    let mut rest = tokens;
    while let [token, later @ ..] = rest
        && token.position < limit
    {
        let index = traced_index(token.word);
        if slots[index].name_next(queues, index, start, token, naming(namings, token.word)) {
            rest = later;
        } else if !slots[index].take_wait(queues, index, start, token.position) {
            break;
        }
    }
    tokens.len() - rest.len()
}

/// Shortens `row` so that it does not overlap what was issued at `next`, and returns its end.
#[inline(always)]
fn make_room(row: &mut Row, next: Cycles) -> Cycles {
    if next < row.end() {
        row.duration = narrow(next.since(row.time).max(SLOT));
        row.stall = row.stall.min(row.duration);
    }
    row.end()
}

impl TracedSlot {
    /// Sets `free`, in a block that begins at `start`.
    #[inline(always)]
    fn find_free(&mut self, start: Cycles) {
        let last = self.rows.last().filter(|_| self.is_plain && self.unnamed == 0 && self.stalled == NEVER);
        self.free = last.map_or(u32::MAX, |last| narrow(last.end().since(start)));
    }

    /// Makes a row of `token` and the next issue in queue `index`, if nothing else bears on it.
    #[inline(always)]
    fn name_next(
        &mut self,
        queues: &mut Queues,
        index: usize,
        start: Cycles,
        token: &Instruction,
        naming: &Naming,
    ) -> bool {
        let head = queues.head(index);
        let first = queues.get(head);
        let issue = queues.get(select_unpredictable(state(first) == gfx9::STALLED, first.next, head));
        // If the wave has had two more reports by now, the phase moves.
        let is_usual = state(issue) == gfx9::ISSUED
            && issue.deltas >= self.free
            && issue.content < token.position
            && token.position < queues.get(queues.get(issue.next).next).content
            && naming.effect == Gfx9Effect::None;
        if !is_usual {
            return false;
        }
        let (row, end) = naming.row(start, [self.free, first.deltas, issue.deltas, token.deltas]);
        let has_room = self.rows.push_in_room(row);
        if has_room {
            (self.free, self.named) = (end, token.position.into());
            queues.set_head(index, issue.next);
        }
        has_room
    }

    /// Takes the next report in queue `index` if it is a wait before the position `limit`.
    #[inline(never)]
    fn take_wait(&mut self, queues: &mut Queues, index: usize, start: Cycles, limit: u16) -> bool {
        let entry = *queues.get(queues.head(index));
        let is_wait = state(&entry) == gfx9::IMMEDIATE && entry.content < limit && self.is_plain;
        if is_wait {
            self.push_wait(&entry, start + entry.deltas.into());
            queues.set_head(index, entry.next);
            self.find_free(start);
        }
        is_wait
    }

    /// Takes the reports in queue `index` that come before the position `limit`, for as long as it `wants_more`.
    #[inline(always)]
    fn take_reports(
        &mut self,
        queues: &mut Queues,
        index: usize,
        start: Cycles,
        limit: u16,
        wants_more: impl Fn(&Self) -> bool,
    ) {
        let mut at = queues.head(index);
        while let entry = queues.get(at)
            && entry.content < limit
            && wants_more(self)
        {
            match state(entry) {
                _ if !self.is_plain => {}
                gfx9::IMMEDIATE => self.push_wait(entry, start + entry.deltas.into()),
                state => self.push_unnamed(state, start + entry.deltas.into()),
            }
            at = entry.next;
        }
        queues.set_head(index, at);
        self.free = u32::MAX;
    }

    /// A wait was over at `time`. It began when the last row ended, if that was known by then.
    #[inline(always)]
    fn push_wait(&mut self, entry: &Entry, time: Cycles) {
        let was_named = |last: &&mut Row| match last.category {
            Category::Immediate => true,
            category => category != Category::Unknown && self.named < u32::from(entry.content),
        };
        let start = self.rows.last_mut().filter(was_named).map_or(time, |last| make_room(last, time).min(time));
        let waited = narrow(time.since(start) + SLOT);
        self.push(start, waited, waited, Category::Immediate);
        self.unnamed >>= 1;
    }

    #[inline(always)]
    fn push_unnamed(&mut self, state: u64, time: Cycles) {
        // Until it is named, the row holds the time of issue and how long before that the stall began.
        let (has_issued, stall) = (state == gfx9::ISSUED, time.0.wrapping_sub(self.stalled.0) as u32);
        let stall = select_unpredictable(self.stalled == NEVER, 0, stall);
        self.rows.push_if(has_issued, Row { time, stall, ..Row::default() });
        self.unnamed = select_unpredictable(has_issued, self.unnamed >> 1 | 1 << 31, self.unnamed);
        self.stalled = select_unpredictable(has_issued, NEVER, time);
    }

    /// Gives the oldest unnamed row its category and its length. It `is_followed` if it is the last row here, and
    /// exactly one more is in the queue.
    #[inline(always)]
    fn name(&mut self, word: u16, time: Cycles, is_followed: bool, phase: &mut Phase) {
        let rows = &mut *self.rows;
        let index = (rows.len() + self.unnamed.trailing_zeros() as usize).wrapping_sub(32);
        self.unnamed &= self.unnamed.wrapping_sub(1);
        let Some(&Row { time: issued, stall, .. }) = rows.get(index) else {
            return;
        };
        // The phase moves on if it overlaps the wave's last row but one.
        if let (false, [.., before_last, _]) = (is_followed, &*rows) {
            phase.0 = phase.0.wrapping_add((issued < before_last.end()).into());
        }
        let free = rows.get_mut(index.wrapping_sub(1)).map_or(Cycles(0), |previous| make_room(previous, issued));
        let (naming, tried) = (naming(phase.namings(), word), Cycles(issued.0.saturating_sub(stall.into())));
        let times = [free.min(issued), tried, issued, time].map(|time| time.since(tried) as u32);
        rows[index] = naming.row(tried, times).0;
        if naming.effect != Gfx9Effect::None {
            self.apply_gfx9_effect(index, naming.effect, time);
        }
    }

    #[cold]
    fn apply_gfx9_effect(&mut self, index: usize, effect: Gfx9Effect, time: Cycles) {
        match effect {
            Gfx9Effect::None => {}
            Gfx9Effect::Jump => self.await_pc(index + 1, true),
            Gfx9Effect::Trap => self.set_life(Life::Suspended),
            Gfx9Effect::Replay | Gfx9Effect::NoInstruction => {
                // A replay is the same access again, after a page fault: its first try was stalled until now.
                let category = self.rows[index].category;
                let first_try = self.rows[..index].iter_mut().rev().take(64).find(|row| row.category == category);
                if let (Gfx9Effect::Replay, Some(row)) = (effect, first_try) {
                    let longer = narrow((time + SLOT).since(row.end()));
                    (row.duration, row.stall) = (row.duration.saturating_add(longer), row.stall.saturating_add(longer));
                }
                self.remove(index);
            }
        }
    }
}
