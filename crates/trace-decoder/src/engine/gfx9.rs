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
use crate::cut::{Link, Report, Reports, USUAL_WAVES};
use crate::stitch::narrow;
use crate::token::bits_at;
use crate::token::layout::{Layout, gfx9};
use crate::{Category, Cycles, Generation, Row, SiteId};

const LAYOUT: &Layout = Layout::of(Generation::Gfx9);
/// A SIMD gets to issue once in this many cycles.
const SLOT: u64 = 4;

/// The cycle within a slot at which SIMD 0 issues. The trace does not say, so it starts at the last and moves on
/// whenever it has made one instruction overlap the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Phase(u8);

impl Default for Phase {
    fn default() -> Phase {
        Phase(SLOT as u8 - 1)
    }
}

/// The bits of an instruction token that give the top of its wave's number, its SIMD and its opcode.
const NAMING_SHIFT: u8 = gfx9::SIMD.start - 1;
const NAMING_COUNT: usize = 1 << (16 - NAMING_SHIFT);

/// Two neighbouring fields of a row, to be copied in one piece.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Name {
    /// Always unknown.
    site: SiteId,
    category: Category,
}

/// What instruction tokens say under one phase. With a list for each fact, one index serves them all unscaled.
#[derive(Clone, Copy)]
struct Namings {
    names: [Name; NAMING_COUNT],
    /// Cycles from the token to the end of the row, if the unit was held.
    rests: [i32; NAMING_COUNT],
    effects: [Gfx9Effect; NAMING_COUNT],
    /// It has no effect, and is about one of the [`USUAL_WAVES`].
    is_usual: [bool; NAMING_COUNT],
}

/// By phase.
static NAMINGS: [Namings; SLOT as usize] = {
    let mut tables = [Namings {
        names: [Name { site: SiteId::UNKNOWN, category: Category::Unknown }; _],
        rests: [0; _],
        effects: [Gfx9Effect::None; _],
        is_usual: [false; _],
    }; _];
    let mut index = 0;
    while index < SLOT * NAMING_COUNT as u64 {
        let (phase, word, at) = (index % SLOT, (index / SLOT) << NAMING_SHIFT, (index / SLOT) as usize);
        let opcodes::Gfx9Opcode { category, latency, effect, .. } = opcodes::GFX9[LAYOUT.opcode.get(word) as usize];
        let latency = (((phase + gfx9::SIMD.get(word)) % SLOT + latency as u64) / SLOT * SLOT) as i32;
        let table = &mut tables[phase as usize];
        (table.names[at].category, table.rests[at], table.effects[at]) = (category, SLOT as i32 - latency, effect);
        assert!(!matches!((category, effect), (Category::Unknown, Gfx9Effect::None)));
        table.is_usual[at] =
            matches!(effect, Gfx9Effect::None) && LAYOUT.instruction_wave.get(word) < USUAL_WAVES as u64;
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
fn naming(word: u16) -> usize {
    usize::from(word >> NAMING_SHIFT)
}

impl Namings {
    /// The row of an instruction that was `tried`, `issued` and `named` at these cycles after `origin`, and when it ends.
    /// The row before it ends at `free`, no later than the issue.
    #[inline(always)]
    fn row(&self, word: u16, origin: Cycles, [free, tried, issued, named]: [u32; 4]) -> (Row, u32) {
        let (start, Name { site, category }) = (tried.max(free), self.names[naming(word)]);
        let end = (i64::from(named) + i64::from(self.rests[naming(word)])).max(i64::from(issued) + SLOT as i64) as u32;
        let (duration, stall) = (end.wrapping_sub(start), issued.wrapping_sub(start));
        (Row { time: origin + start.into(), duration, stall, site, category }, end)
    }
}

/// The traced slot that an instruction token is about.
#[inline(always)]
fn traced_index(word: u16) -> usize {
    const { assert!(gfx9::SIMD.start == LAYOUT.instruction_wave.start + 4) };
    usize::from(word >> LAYOUT.instruction_wave.start) % TRACED_SLOTS
}

impl Engine<'_> {
    /// Gets the traced slots ready for a new block.
    pub(super) fn begin_gfx9_block(&mut self) {
        let start = self.block_time(0);
        for (traced, head) in self.buffers.traced.iter_mut().zip(self.buffers.block.reports.heads) {
            (traced.reports, traced.named) = (head, 0);
            traced.find_free(start);
        }
    }

    /// Takes the block's instruction tokens, as far as it is read.
    pub(super) fn name_rows(&mut self) {
        let limit = self.reading.position.into();
        while self.buffers.block.reports.instruction_before(self.reading.named, limit).is_some() {
            let (start, buffers, namings) = (self.block_time(0), &mut *self.buffers, self.state.phase.namings());
            let reports = &*buffers.block.reports;
            self.reading.named =
                name_usual_rows(&mut buffers.traced, reports, self.reading.named, limit, &start, namings);
            if let Some((word, position)) = reports.instruction_before(self.reading.named, limit) {
                self.reading.named += 1;
                self.name_unusual_row(position, word);
            }
        }
    }

    /// The sum of the block's deltas at the last token about a traced wave, as far as the block is read and named.
    pub(super) fn last_gfx9_token(&self) -> Option<u32> {
        let (reports, origin) = (&self.buffers.block.reports, self.buffers.block.origin());
        let has_waves =
            |&&position: &&u16| gfx9::ISSUE_WAVES.is_set(bits_at(self.trace, origin + usize::from(position)) as u64);
        let reported = reports.issues.before(self.reading.position.into()).iter().rfind(has_waves);
        reported.max(reports.instructions.all()[..self.reading.named].last()).map(|&last| reports.deltas(last.into()))
    }

    #[inline(never)]
    fn name_unusual_row(&mut self, position: u32, word: u16) {
        let (index, start) = (traced_index(word), self.block_time(0));
        let (traced, reports) = (&mut self.buffers.traced[index], &*self.buffers.block.reports);
        let (effect, time) =
            (self.state.phase.namings().effects[naming(word)], start + reports.deltas(position).into());
        if !traced.is_plain {
            traced.take_reports(reports, index, start, position, |_| true);
            return self.instruction_outside_wave(index, effect, position, time);
        }
        traced.take_reports(reports, index, start, position, |traced| traced.unnamed == 0);
        // One later row can stay in the queue, as it has no bearing on this one.
        let (next, has_later_rows) = (traced.reports, traced.unnamed != 1 << 31);
        let mut is_followed = next.first().is_before(position) && next.first().state() != gfx9::STALLED;
        if has_later_rows || effect != Gfx9Effect::None || next.second().is_before(position) {
            traced.take_reports(reports, index, start, position, |_| true);
            is_followed = false;
        }
        traced.name(word, time, is_followed, &mut self.state.phase);
        traced.named = position;
        traced.find_free(start);
    }

    #[cold]
    fn instruction_outside_wave(&mut self, index: usize, effect: Gfx9Effect, position: u32, time: Cycles) {
        match self.buffers.traced[index].life {
            Life::Vacant => {
                self.adopt(index, time);
                self.buffers.traced[index].offset = (self.buffers.block.origin() + position as usize) as u64 / 2;
            }
            Life::Suspended if effect == Gfx9Effect::Jump && self.is_resident(index) => {
                self.buffers.traced[index].resume(time + SLOT)
            }
            Life::Running | Life::Suspended | Life::Ended(_) => {}
        }
    }

    /// Turns the reports about a slot into rows, as far as the block is read and named.
    #[inline(always)]
    pub(super) fn drain_gfx9_queue(&mut self, index: usize) {
        if self.buffers.traced[index].reports != Link::END {
            let (start, limit) = (self.block_time(0), self.reading.position.into());
            self.buffers.traced[index].take_reports(&self.buffers.block.reports, index, start, limit, |_| true);
        }
    }
}

/// Takes the instruction tokens from `at` on and before the position `limit`, for as long as each needs no more than
/// its wave's waits and next issue. Returns the next. `start` is the time of the block. This is the hottest loop on gfx9, and has just enough registers.
#[inline(never)]
fn name_usual_rows(
    slots: &mut [TracedSlot; TRACED_SLOTS],
    reports: &Reports,
    mut at: usize,
    limit: u32,
    start: &Cycles,
    namings: &Namings,
) -> usize {
    while let Some((word, position)) = reports.instruction_before(at, limit) {
        let slot = &mut slots[traced_index(word)];
        if !namings.is_usual[naming(word)] {
            break;
        } else if slot.name_next(reports, word, *start, position, namings) {
            at += 1;
        } else if !slot.take_wait(reports, word, *start, position) {
            break;
        }
    }
    at
}

#[inline(always)]
fn wait_row(time: Cycles, waited: u32) -> Row {
    Row { time, duration: waited, stall: waited, site: SiteId::UNKNOWN, category: Category::Immediate }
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
        let is_settled = self.is_plain && self.unnamed == 0 && self.stalled == NEVER;
        let last = self.rows.last().filter(|last| is_settled && last.category != Category::Unknown);
        // Once the clock is set back, `start` can be a time before 0 that has wrapped round.
        let since_start = |last: &Row| last.end().0.wrapping_sub(start.0).cast_signed().max(0).cast_unsigned();
        self.free = last.map_or(u32::MAX, |last| narrow(since_start(last)));
    }

    /// Makes a row of the token `word` at `position` and the wave's next issue, if nothing else bears on it.
    #[inline(always)]
    fn name_next(&mut self, reports: &Reports, word: u16, start: Cycles, position: u32, namings: &Namings) -> bool {
        // Of the three states, only a stall lacks the bit of an issue, and only an issue that of a stall.
        let (first, second) = (self.reports.first(), self.reports.second());
        let issue = select_unpredictable(first.state() & gfx9::ISSUED == 0, second, first);
        let (issued, next) = (reports.deltas(issue.position()), reports.after(issue, traced_index(word) % USUAL_WAVES));
        // If the wave has had two more reports by now, the phase moves.
        let is_usual = issue.state() & gfx9::STALLED == 0
            && issued >= self.free
            && issue.is_before(position)
            && !next.second().is_before(position);
        if is_usual && let Some(row) = self.rows.add_in_room() {
            (self.named, self.reports) = (position, *next);
            let times = [self.free, reports.deltas(first.position()), issued, reports.token_deltas(position)];
            (*row, self.free) = namings.row(word, start, times);
            return true;
        }
        false
    }

    /// Makes a row of the wave's next report, if that is a wait before `position` and follows a named row that is over.
    #[inline(always)]
    fn take_wait(&mut self, reports: &Reports, word: u16, start: Cycles, position: u32) -> bool {
        let report = self.reports.first();
        let over = reports.deltas(report.position());
        // At 0, the last row may have ended before the block.
        let is_usual = report.state() == gfx9::IMMEDIATE
            && report.is_before(position)
            && (1..=over).contains(&self.free)
            && !report.is_before(self.named);
        if is_usual && let Some(row) = self.rows.add_in_room() {
            let (begin, end) = (self.free, over + SLOT as u32);
            *row = wait_row(start + begin.into(), end - begin);
            (self.free, self.reports) = (end, *reports.after(report, traced_index(word) % USUAL_WAVES));
            return true;
        }
        false
    }

    /// Takes the reports in queue `index` that come before the position `limit`, for as long as it `wants_more`.
    #[inline(always)]
    fn take_reports(
        &mut self,
        reports: &Reports,
        index: usize,
        start: Cycles,
        limit: u32,
        wants_more: impl Fn(&Self) -> bool,
    ) {
        let mut link = self.reports;
        while let report = link.first()
            && report.is_before(limit)
            && wants_more(self)
        {
            let time = start + reports.deltas(report.position()).into();
            match report.state() {
                _ if !self.is_plain => {}
                gfx9::IMMEDIATE => self.push_wait(report, time),
                state => self.push_unnamed(state, time),
            }
            link = *reports.after(report, index);
        }
        (self.reports, self.free) = (link, u32::MAX);
    }

    /// A wait was over at `time`. It began when the last row ended, if that was known by then.
    #[inline(always)]
    fn push_wait(&mut self, report: Report, time: Cycles) {
        let was_named = |last: &&mut Row| match last.category {
            Category::Immediate => true,
            category => category != Category::Unknown && !report.is_before(self.named),
        };
        let start = self.rows.last_mut().filter(was_named).map_or(time, |last| make_room(last, time).min(time));
        self.rows.push(wait_row(start, narrow(time.since(start) + SLOT)));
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
            phase.0 = (phase.0 + u8::from(issued < before_last.end())) % SLOT as u8;
        }
        let free = rows.get_mut(index.wrapping_sub(1)).map_or(Cycles(0), |previous| make_room(previous, issued));
        let (namings, tried) = (phase.namings(), Cycles(issued.0.saturating_sub(stall.into())));
        let times = [free.min(issued), tried, issued, time].map(|time| time.since(tried) as u32);
        rows[index] = namings.row(word, tried, times).0;
        if namings.effects[naming(word)] != Gfx9Effect::None {
            self.apply_gfx9_effect(index, namings.effects[naming(word)], time);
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
