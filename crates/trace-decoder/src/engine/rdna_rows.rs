//! Rows from the instruction tokens of one wave, from gfx10 on.
//!
//! One token marks each issue, and its opcode gives the cycles of execution. A ready token before it dates the stall.
//! A wait has a token only when it is over, so it is taken to have begun when the instruction before it ended.

use std::hint::select_unpredictable;

use super::Engine;
use super::opcodes::{Effect, Opcode};
use super::rdna::Opcodes;
use super::traced_slot::{Life, NEVER, TracedSlot};
use crate::cut::Queues;
use crate::rules::Rules;
use crate::stitch::narrow;
use crate::{Category, Cycles, Row, SiteId};

impl Engine<'_> {
    /// Turns the queued tokens of a slot into rows, as far as the block is read.
    pub(super) fn drain_rdna_queue(&mut self, index: usize) {
        let (start, limit, mut at) =
            (self.block_time(0), self.reading.queued.into(), self.buffers.block.queues.heads[index]);
        // Only a lost start makes a new wave. One that began before the trace gets no rows, as in AMD's decoder.
        if self.buffers.traced[index].life == Life::Vacant && self.state.tally.has_gaps && self.needs.instructions {
            self.adopt(index, start + self.buffers.block.queues.deltas[at as usize].into());
        }
        let (rules, buffers) = (&self.layout.rules, &mut *self.buffers);
        let (queues, traced, opcodes) = (&mut *buffers.block.queues, &mut buffers.traced[index], &buffers.opcodes);
        let usual_tokens = if rules.reports_stalls_late {
            TracedSlot::usual_tokens::<true>
        } else {
            TracedSlot::usual_tokens::<false>
        };
        while at < limit {
            if traced.is_plain {
                at = usual_tokens(traced, queues, at, self.reading.queued, start, opcodes);
                if at >= limit {
                    break;
                }
            }
            let (code, deltas, next) = queues.get(at);
            let time = start + deltas.into();
            match opcodes.by_code[code] {
                _ if traced.life == Life::Vacant => {}
                Opcode { effect: Effect::Ready, .. } => traced.unusual_ready(time, rules),
                opcode => traced.unusual_instruction(opcode, time, rules),
            }
            at = next;
        }
        queues.heads[index] = at;
    }
}

/// All that a wave's next row depends on. The fast path keeps it in registers; the slow one makes it for each token.
#[derive(Clone, Copy)]
struct Pace {
    /// When the last row ended, which is when a wait would have begun.
    last_end: Cycles,
    /// When it was issued, and what it was.
    last_issue: (Cycles, Category),
    /// When the next instruction was ready, or [`NEVER`].
    stalled: Cycles,
}

impl Pace {
    #[inline(always)]
    fn after(last: Option<&Row>, stalled: Cycles) -> Pace {
        match last {
            Some(row) => Pace { stalled, ..Pace::after_issue(row.issued(), row.end(), row.category) },
            None => Pace { last_end: NEVER, last_issue: (Cycles(0), Category::Unknown), stalled },
        }
    }

    #[inline(always)]
    fn after_issue(issued: Cycles, end: Cycles, category: Category) -> Pace {
        Pace { last_end: end, last_issue: (issued, category), stalled: NEVER }
    }

    /// When the next instruction can first have been ready.
    #[inline(always)]
    fn earliest_stall(&self) -> Cycles {
        self.last_issue.0 + (self.last_issue.1 == Category::Immediate).into()
    }

    /// The wave was ready at `time`, but could not issue.
    #[inline(always)]
    fn stall(&mut self, time: Cycles) {
        self.stalled = time.max(self.earliest_stall());
    }

    /// The row of an instruction that was issued at `time`.
    #[inline(always)]
    fn issue(&mut self, &Opcode { category, cycles, .. }: &Opcode, time: Cycles) -> Row {
        let since = select_unpredictable(category == Category::Immediate, self.last_end, self.stalled);
        *self = Pace::after_issue(time, time + cycles.into(), category);
        stalled_row(since, time, cycles, category)
    }
}

/// The row of an instruction that was ready `since` and `issued` then, if that is later. A stall of seconds does not
/// fit a row, which then holds its end.
#[inline(always)]
fn stalled_row(since: Cycles, issued: Cycles, cycles: u16, category: Category) -> Row {
    const LONGEST_STALL: u64 = (u32::MAX - u16::MAX as u32) as u64;
    let stall = LONGEST_STALL.min(issued.0 - select_unpredictable(since < issued, since, issued).0);
    let (time, stall) = (Cycles(issued.0 - stall), stall as u32);
    Row { time, duration: stall + u32::from(cycles), stall, site: SiteId::UNKNOWN, category }
}

impl TracedSlot {
    /// Takes a queue's entries from `at` up to `limit`, for as long as they are plain instructions, waits and stalls, and
    /// there is room for their rows. Returns the next. `start` is the time of the block.
    #[inline(never)]
    fn usual_tokens<const IS_LATE: bool>(
        &mut self,
        queues: &Queues,
        mut at: u32,
        limit: u16,
        start: Cycles,
        opcodes: &Opcodes,
    ) -> u32 {
        let mut pace = Pace::after(self.rows.last(), self.stalled);
        let mut room = self.rows.room().iter_mut();
        let before = room.len();
        while at < limit.into() {
            let (code, deltas, next) = queues.get(at);
            let (opcode, time) = (&opcodes.by_code[code], start + deltas.into());
            if opcode.effect == Effect::None {
                let Some(row) = room.next() else { break };
                *row = pace.issue(opcode, time);
            } else if opcode.effect == Effect::Ready && (!IS_LATE || time > pace.earliest_stall()) {
                // A late report that is no later than that may belong to the row before it, so it is unusual.
                pace.stall(Cycles(time.0 - u64::from(IS_LATE)));
            } else {
                break;
            }
            at = next;
        }
        let rows = before - room.len();
        self.rows.commit(rows);
        self.stalled = pace.stalled;
        at
    }

    fn unusual_ready(&mut self, reported: Cycles, rules: &Rules) {
        let time = Cycles(reported.0.saturating_sub(rules.reports_stalls_late.into()));
        if !self.is_plain {
            self.leave_barrier(Cycles(time.0.saturating_sub(1)));
            if !self.is_recording() || self.replays {
                return;
            }
        }
        let stalled_after = |rows: &[Row]| {
            let mut pace = Pace::after(rows.last(), NEVER);
            pace.stall(time);
            pace.stalled
        };
        match &mut self.rows[..] {
            // The report stands behind the issue that ended the stall.
            [before @ .., last] if rules.reports_stalls_late && last.issued() == reported => {
                if last.category != Category::Immediate {
                    let cycles = last.duration.saturating_sub(last.stall) as u16;
                    *last = stalled_row(stalled_after(before), reported, cycles, last.category);
                }
            }
            rows => self.stalled = stalled_after(rows),
        }
    }

    #[inline(never)]
    fn unusual_instruction(&mut self, mut opcode: Opcode, mut time: Cycles, rules: &Rules) {
        // A wait has a token only at its end, so it keeps the time that could also be the barrier's.
        let barrier_end = self.rows.last().filter(|_| opcode.category == Category::Immediate).map_or(time, Row::end);
        self.leave_barrier(barrier_end);
        match opcode.effect {
            Effect::TrapReturn if !matches!(self.life, Life::Ended(_)) => self.resume(time + 1),
            Effect::Trap if self.life == Life::Running => self.suspend(time, 1),
            _ if !self.is_recording() => {}
            Effect::LoadScales => self.loads_scales = true,
            Effect::Replay => self.rewind(),
            Effect::None | Effect::Jump | Effect::Barrier => {
                if opcode.category != Category::Immediate {
                    self.replays = false;
                    if std::mem::take(&mut self.loads_scales) {
                        (time, opcode.cycles) = (Cycles(time.0.saturating_sub(1)), opcode.cycles.saturating_add(1));
                    }
                }
                let mut pace = Pace::after(self.rows.last(), self.stalled);
                self.rows.push(pace.issue(&opcode, time));
                self.stalled = pace.stalled;
                if opcode.effect == Effect::Jump {
                    self.await_pc(self.rows.len(), true);
                }
                self.in_barrier = opcode.effect == Effect::Barrier && rules.has_open_barriers;
            }
            Effect::Ready | Effect::Trap | Effect::TrapReturn | Effect::NoInstruction | Effect::OtherSimd => {}
        }
        self.refresh();
    }

    /// A gfx10 or gfx11 barrier has a token on entry only; the wave's next sign of life ends it.
    pub(super) fn leave_barrier(&mut self, time: Cycles) {
        if let (true, Some(row)) = (std::mem::take(&mut self.in_barrier), self.rows.last_mut()) {
            let waited = narrow(time.since(row.time));
            *row = Row { duration: waited, stall: waited, category: Category::Message, ..*row };
        }
        self.refresh();
    }

    /// Takes back the last memory instruction, and the waits behind it, since they will be traced again.
    fn rewind(&mut self) {
        while self.rows.last().is_some_and(|row| row.category == Category::Immediate) {
            self.remove(self.rows.len() - 1);
        }
        if let Some(&row) = self.rows.last()
            && matches!(row.category, Category::Vmem | Category::Flat | Category::Lds | Category::Smem)
        {
            self.remove(self.rows.len() - 1);
            (self.stalled, self.replays) = (row.time, true);
        }
    }
}
