//! The life of waves: who is in which slot, and when a traced wave is handed over.

use super::traced_slot::{Life, TAIL, TracedSlot};
use super::{Engine, TRACED_SLOTS};
use crate::cut::BLOCK_BYTES;
use crate::segments::{RawSegment, SegmentHead};
use crate::token::Kind;
use crate::token::layout::{Layout, rdna};
use crate::*;

/// What is known about a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Free,
    Running,
    /// Its wave is swapped out. The end token that follows is only the end of saving it.
    Saved,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Tally {
    traced: u64,
    unstarted: u64,
    /// Tokens were lost, so waves may show up without a start.
    pub(super) has_gaps: bool,
}

impl Engine<'_> {
    /// The index of `slot` among the traced slots, if its instructions are wanted and traced.
    #[inline]
    fn traced_index(&self, slot: Slot) -> Option<usize> {
        let simd = if self.layout.rules.traces_whole_unit { slot.simd() } else { 0 };
        (self.needs.instructions && self.header.traces(slot))
            .then(|| usize::from(simd * 16 + slot.wave()) % TRACED_SLOTS)
    }

    #[inline]
    pub(super) fn occupied_index(&self, slot: Slot) -> Option<usize> {
        self.traced_index(slot).filter(|&index| self.buffers.traced[index].life != Life::Vacant)
    }

    #[inline]
    pub(super) fn drain_slot(&mut self, slot: Slot) {
        if let Some(index) = self.traced_index(slot) {
            self.drain_queue(index);
        }
    }

    /// Whether a traced wave is in its slot, rather than swapped out.
    pub(super) fn is_resident(&self, index: usize) -> bool {
        self.buffers.presence[self.buffers.traced[index].wave.slot.index()] != Presence::Saved
    }

    /// Inlined where `layout` is a constant. Most starts are launches in a free slot that is not traced.
    #[inline(always)]
    pub(super) fn wave_start(&mut self, layout: &Layout, kind: Kind, word: u64, time: Cycles) {
        let (slot, queue) = (layout.start_slot.get(word), layout.start_queue.get(word));
        let threads = layout.start_threads.get(word);
        let is_switch = if layout.is_gfx9() { threads > 64 } else { (66..90).contains(&threads) };
        if is_switch {
            return self.context_switch(slot, queue, threads, time);
        }
        let has_workgroup =
            layout.has_extensions && kind == Kind::WaveStartExtended && !rdna::START_HAS_NO_WORKGROUP.is_set(word);
        let entry = self.state.entries[queue.index()].unwrap_or_else(|| self.find_entry(queue));
        let cluster = if layout.rules.has_clusters { self.state.rdna.take_cluster() } else { 0 };
        // Made where it is used: a copy would be read in words while its bytes are still being stored.
        let launch = || Launch {
            entry,
            queue,
            workgroup: has_workgroup.then(|| rdna::START_WORKGROUP.get(word) as u8),
            cluster,
        };
        if self.header.traces(slot) || self.buffers.presence[slot.index()] == Presence::Running {
            return self.move_in(slot, time, launch(), Change::Start);
        }
        self.launch(slot, time, launch(), Change::Start);
    }

    #[inline(never)]
    fn find_entry(&mut self, queue: Queue) -> Pc {
        let entry = self.resolve(self.state.registers.entry(queue));
        *self.state.entries[queue.index()].insert(entry)
    }

    /// A context switch is written as a wave start whose thread count, `code`, is more than a wave has.
    #[cold]
    fn context_switch(&mut self, slot: Slot, queue: Queue, code: u64, time: Cycles) {
        let (is_gfx9, presence) = (self.layout.is_gfx9(), self.buffers.presence[slot.index()]);
        let is_save = presence == Presence::Running;
        let changes_presence =
            if is_save { matches!(code, 66 | 67 | 70 | 71) } else { matches!(code, 68 | 69 | 72..=75) };
        if !(is_gfx9 || changes_presence) {
            return;
        }
        self.drain_slot(slot);
        match presence {
            Presence::Running => self.change(slot, time, Change::Saved),
            Presence::Saved => self.change(slot, time, Change::Restored),
            _ => self.move_in(slot, time, Launch { queue, ..Launch::default() }, Change::Restored),
        }
        if let Some(index) = self.occupied_index(slot) {
            let traced = &mut self.buffers.traced[index];
            traced.leave_barrier(time);
            traced.suspend(time, 1 << self.layout.tick_shift);
            // AMD's tools count the restore as well as the save, except on gfx9.
            traced.wave.context_switches = traced.wave.context_switches.saturating_add((is_save || !is_gfx9).into());
        }
    }

    #[inline(never)]
    fn move_in(&mut self, slot: Slot, time: Cycles, launch: Launch, change: Change) {
        let index = self.traced_index(slot);
        if let Some(index) = index {
            self.drain_queue(index);
            self.retire(index);
        }
        if self.buffers.presence[slot.index()] == Presence::Running {
            self.change(slot, time, Change::Vanished);
        }
        self.launch(slot, time, launch, change);
        if let Some(index) = index {
            self.open_wave(index, slot, time, launch);
        }
    }

    #[inline(always)]
    pub(super) fn wave_end(&mut self, slot: Slot, time: Cycles) {
        if self.header.traces(slot) || self.buffers.presence[slot.index()] != Presence::Running {
            return self.move_out(slot, time);
        }
        self.change(slot, time, Change::End);
    }

    #[inline(never)]
    fn move_out(&mut self, slot: Slot, time: Cycles) {
        self.drain_slot(slot);
        match self.buffers.presence[slot.index()] {
            Presence::Saved => return,
            Presence::Running => self.change(slot, time, Change::End),
            Presence::Free => {
                self.state.tally.unstarted += 1;
                self.launch(slot, time, Launch::default(), Change::EndWithoutStart);
            }
        }
        let Some(index) = self.occupied_index(slot) else {
            return;
        };
        let traced = &mut self.buffers.traced[index];
        traced.leave_barrier(time);
        if self.layout.is_gfx9() {
            // The token dates the start of the wave's last issue slot.
            traced.set_life(Life::Ended(time + 4));
            self.retire(index);
        } else {
            traced.set_life(Life::Ended(time));
        }
    }

    /// The first change of a wave.
    #[inline(always)]
    fn launch(&mut self, slot: Slot, time: Cycles, launch: Launch, change: Change) {
        self.buffers.launches[slot.index()] = launch;
        self.report(slot, time, launch, change);
    }

    #[inline(always)]
    fn change(&mut self, slot: Slot, time: Cycles, change: Change) {
        self.report(slot, time, self.buffers.launches[slot.index()], change);
    }

    #[inline(always)]
    fn report(&mut self, slot: Slot, time: Cycles, launch: Launch, change: Change) {
        self.buffers.presence[slot.index()] = match change {
            Change::Start | Change::Restored => Presence::Running,
            Change::Saved => Presence::Saved,
            Change::End | Change::EndWithoutStart | Change::Vanished => Presence::Free,
        };
        self.state.last_wave_token = time;
        self.deliver_batch();
        if self.needs.shader_data == ShaderDataNeed::WithWaves {
            self.deliver_slot(slot);
        }
        self.output.sink().occupancy(&Occupancy { time, slot, change, traced: self.header.traces(slot), launch });
    }

    /// Tokens were lost: no traced wave's place in its code is known any more. The queues must be drained.
    pub(super) fn lose_track(&mut self) {
        self.state.tally.has_gaps = true;
        for index in 0..TRACED_SLOTS {
            match self.buffers.traced[index].life {
                Life::Vacant => {}
                Life::Ended(_) => self.retire(index),
                // Its return from the handler may be among what was lost.
                Life::Suspended if self.is_resident(index) => self.buffers.traced[index].lose_track(Life::Running),
                life => self.buffers.traced[index].lose_track(life),
            }
        }
    }

    /// The stream broke off, and the clock with it: whatever comes later belongs to no wave so far.
    pub(crate) fn cut_off_waves(&mut self, deltas: u64) {
        self.lose_track();
        self.state.rdna.forget_ranks();
        (0..TRACED_SLOTS).for_each(|index| self.retire(index));
        for index in 0..Slot::COUNT {
            match self.buffers.presence[index] {
                Presence::Running => {
                    self.change(Slot::from_index(index), self.state.clock.at(deltas), Change::Vanished)
                }
                _ => self.buffers.presence[index] = Presence::Free,
            }
        }
    }

    pub(super) fn finish_waves(&mut self, end: Cycles) {
        (0..TRACED_SLOTS).for_each(|index| self.retire(index));
        let count = self.buffers.presence.iter().map(|&presence| u16::from(presence != Presence::Free)).sum::<u16>();
        if count > 0 {
            self.problem(end, ProblemKind::UnfinishedWaves { count: count.into() });
        }
        if self.state.tally.unstarted > 0 {
            self.problem(end, ProblemKind::UnstartedWaves { count: self.state.tally.unstarted });
        }
    }

    /// Delivers a segment of each wave that has enough for one.
    pub(super) fn deliver_full_segments(&mut self) {
        for index in 0..TRACED_SLOTS {
            if self.buffers.traced[index].has_full_segment() {
                let (rows, words) = self.with_all_words(index).due();
                self.deliver_segment(index, rows, words, false);
            }
        }
    }

    /// Delivers all that need not be held back. What stays then depends only on each wave's last rows.
    pub(crate) fn cross_seam(&mut self) {
        self.deliver_all_slots();
        for index in 0..TRACED_SLOTS {
            let traced = &self.buffers.traced[index];
            let (rows, words) = match traced.rows.len() {
                // A wave that has run for a whole block without a row will get none.
                0 if traced.offset + (BLOCK_BYTES as u64) < self.state.offset => (0, traced.words.len()),
                length if length > TAIL => traced.due(),
                _ => continue,
            };
            if rows + words > 0 {
                self.deliver_segment(index, rows, words, false);
            }
        }
        self.output.sink().seam();
    }

    fn open_wave(&mut self, index: usize, slot: Slot, begin: Cycles, launch: Launch) {
        let wave = Wave { number: self.state.tally.traced, slot, begin, launch, context_switches: 0 };
        self.state.tally.traced += 1;
        self.buffers.traced[index].open(wave, self.state.offset);
    }

    /// Opens a wave whose instructions show up without its start.
    pub(super) fn adopt(&mut self, index: usize, time: Cycles) {
        let (first, is_whole_unit) = (self.header.traced(), self.layout.rules.traces_whole_unit);
        let (simd, wave) = if is_whole_unit { (index / 16, index % 16) } else { (first.simd().into(), index) };
        let slot = Slot::new(first.array(), first.cu(), simd as u8, wave as u8);
        self.open_wave(index, slot, time, Launch::default());
        self.share_words(index, slot, time);
    }

    fn retire(&mut self, index: usize) {
        if self.buffers.traced[index].life != Life::Vacant {
            let traced = self.with_all_words(index);
            let (rows, words) = (traced.rows.len(), traced.words.len());
            self.deliver_segment(index, rows, words, true);
        }
    }

    fn with_all_words(&mut self, index: usize) -> &TracedSlot {
        self.deliver_slot(self.buffers.traced[index].wave.slot);
        &self.buffers.traced[index]
    }

    fn deliver_segment(&mut self, index: usize, rows: usize, words: usize, is_last: bool) {
        let traced = &mut self.buffers.traced[index];
        let ended = if let (true, Life::Ended(time)) = (is_last, traced.life) { Some(time) } else { None };
        let head = SegmentHead { index, wave: traced.wave, offset: traced.offset, rows, is_last, ended };
        traced.rows.push_if(is_last, Row::default());
        let segment =
            RawSegment { head, rows: &mut traced.rows, anchors: &traced.anchors, words: &traced.words[..words] };
        self.output.segment(self.header, segment);
        if is_last { traced.vacate() } else { traced.discard(rows, words) }
    }
}
