//! Rows from the instruction tokens of one wave, from gfx10 on.
//!
//! One token marks each issue, and its opcode gives the cycles of execution. A ready token before it dates the stall.
//! A wait has a token only when it is over, so it is taken to have begun when the instruction before it ended.

use std::hint::select_unpredictable;

use super::Engine;
use super::lane::{Lane, Life, NEVER};
use super::opcodes::{Effect, Opcode};
use super::queues::{WAVES, unpack};
use super::rdna::Opcodes;
use crate::stitch::narrow;
use crate::{Category, Cycles, Generation, Row, SiteId};

impl Engine<'_> {
    /// Works off the queue of a lane. Must come before anything else is done to it.
    #[inline]
    pub(super) fn settle(&mut self, index: usize) {
        if index < WAVES && !self.buffers.queues.is_empty(index) {
            self.work_off(index);
        }
    }

    fn work_off(&mut self, index: usize) {
        // Only a lost start makes a new wave. One that began before the trace gets no rows, as in AMD's decoder.
        if self.buffers.lanes[index].life == Life::Vacant && self.tally.has_gaps && self.needs.instructions {
            self.adopt(index, self.buffers.queues.first_time(index));
        }
        let buffers = &mut *self.buffers;
        let (mut queue, lane) = (buffers.queues.take(index), &mut buffers.lanes[index]);
        if lane.life == Life::Vacant {
            return;
        }
        let is_before_gfx12 = self.header.generation < Generation::Gfx12;
        let usual_tokens = if is_before_gfx12 { Lane::usual_tokens::<true> } else { Lane::usual_tokens::<false> };
        while let Some((&token, rest)) = usual_tokens(lane, queue, &buffers.opcodes).split_first() {
            let (code, time) = unpack(token);
            match buffers.opcodes[code] {
                Opcode { effect: Effect::Ready, .. } => lane.unusual_ready(time, is_before_gfx12),
                opcode => lane.unusual_instruction(opcode, time, is_before_gfx12),
            }
            queue = rest;
        }
    }
}

/// An instruction that was issued at `time`, and held up from `since` on if that is earlier.
#[inline(always)]
fn row(opcode: &Opcode, since: Cycles, time: Cycles) -> Row {
    let start = select_unpredictable(since < time, since, time);
    let stall = (time.0 - start.0) as u32;
    Row {
        time: start,
        duration: stall.wrapping_add(opcode.cycles.into()),
        stall,
        site: SiteId::UNKNOWN,
        category: opcode.category,
    }
}

/// When the instruction after `row` can first have been ready.
#[inline(always)]
fn earliest_stall(row: &Row) -> Cycles {
    row.issued() + (row.category == Category::Immediate).into()
}

impl Lane {
    /// Takes tokens for as long as they are plain instructions, waits and stalls, and returns the rest.
    #[inline(never)]
    fn usual_tokens<'q, const IS_LATE: bool>(&mut self, queue: &'q [u64], opcodes: &Opcodes) -> &'q [u64] {
        let (true, Some(last)) = (self.is_plain, self.rows.last()) else {
            return queue;
        };
        let (mut last_end, mut floor, mut stalled) = (last.end(), earliest_stall(last), self.stalled);
        let spare = self.rows.spare(queue.len());
        let mut rows = 0;
        let stop = queue.iter().position(|&token| {
            let (code, time) = unpack(token);
            let opcode = &opcodes[code];
            let is_wait = opcode.category == Category::Immediate;
            if opcode.effect == Effect::None {
                spare[rows] = row(opcode, select_unpredictable(is_wait, last_end, stalled), time);
                (last_end, floor) = (time + opcode.cycles.into(), time + is_wait.into());
                (stalled, rows) = (NEVER, rows + 1);
                return false;
            }
            let is_usual = opcode.effect == Effect::Ready && time >= floor + IS_LATE.into();
            if is_usual {
                stalled = Cycles(time.0 - u64::from(IS_LATE));
            }
            !is_usual
        });
        self.rows.commit(rows);
        self.stalled = stalled;
        &queue[stop.unwrap_or(queue.len())..]
    }

    /// gfx10 and gfx11 report a stall one cycle late, so it can stand behind the issue that ended it.
    fn unusual_ready(&mut self, reported: Cycles, is_late: bool) {
        let time = Cycles(reported.0.saturating_sub(is_late.into()));
        if !self.is_plain {
            self.leave_barrier(Cycles(time.0.saturating_sub(1)));
            if !self.is_recording() || self.replays {
                return;
            }
        }
        match &mut self.rows[..] {
            [before @ .., last] if is_late && last.issued() == reported => {
                if last.category != Category::Immediate {
                    let start = before.last().map_or(time, |before| time.max(earliest_stall(before)));
                    let stall = reported.since(start) as u32;
                    *last =
                        Row { time: start, duration: last.duration.saturating_sub(last.stall) + stall, stall, ..*last };
                }
            }
            rows => self.stalled = rows.last().map_or(time, |last| time.max(earliest_stall(last))),
        }
    }

    #[inline(never)]
    fn unusual_instruction(&mut self, mut opcode: Opcode, mut time: Cycles, has_open_barriers: bool) {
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
                let stalled = std::mem::replace(&mut self.stalled, NEVER);
                let last_end = self.rows.last().map_or(NEVER, Row::end);
                self.rows.push_if(
                    true,
                    row(&opcode, if opcode.category == Category::Immediate { last_end } else { stalled }, time),
                );
                if opcode.effect == Effect::Jump {
                    self.await_pc(self.rows.len(), true);
                }
                self.in_barrier = opcode.effect == Effect::Barrier && has_open_barriers;
            }
            _ => {}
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
