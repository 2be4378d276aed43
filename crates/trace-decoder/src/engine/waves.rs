//! The life of waves: who is in which slot, and when a traced wave is handed over.

use super::lane::{Lane, Life};
use super::{Engine, LANES};
use crate::stitch::Stitcher;
use crate::token::Kind;
use crate::token::layout::{Layout, rdna};
use crate::*;

/// Flaws in the code are reported once per address. Past this many, only mismatches are, which the code's size bounds.
const MOST_CODE_PROBLEMS: usize = 1000;

/// What is known about a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Free,
    Running,
    /// Its wave is swapped out. The end token that follows is only the end of saving it.
    Saved,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    traced: u64,
    unstarted: u64,
    /// Tokens were lost, so waves may show up without a start.
    pub(super) has_gaps: bool,
}

impl Engine<'_> {
    /// The lane of a slot whose instructions are wanted and traced.
    #[inline]
    fn lane_of(&self, slot: Slot) -> Option<usize> {
        let simd = if self.layout.is_gfx9() { slot.simd() } else { 0 };
        (self.needs.instructions && self.header.traces(slot)).then(|| usize::from(simd * 16 + slot.wave()) % LANES)
    }

    #[inline]
    pub(super) fn occupied_lane(&self, slot: Slot) -> Option<usize> {
        self.lane_of(slot).filter(|&lane| self.buffers.lanes[lane].life != Life::Vacant)
    }

    #[inline]
    pub(super) fn settle_slot(&mut self, slot: Slot) {
        if let Some(lane) = self.lane_of(slot) {
            self.settle(lane);
        }
    }

    /// Whether the wave of a lane is in its slot, rather than swapped out.
    pub(super) fn is_resident(&self, lane: usize) -> bool {
        self.buffers.presence[self.buffers.lanes[lane].wave.slot.index()] != Presence::Saved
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
        let launch = Launch {
            entry: self.entries[queue.index()].unwrap_or_else(|| self.find_entry(queue)),
            queue,
            workgroup: has_workgroup.then(|| rdna::START_WORKGROUP.get(word) as u8),
            cluster: if layout.generation == Generation::Gfx1250 { self.rdna.take_cluster() } else { 0 },
        };
        if self.header.traces(slot) || self.buffers.presence[slot.index()] == Presence::Running {
            return self.move_in(slot, time, launch, Change::Start);
        }
        self.launch(slot, time, launch, Change::Start);
    }

    #[inline(never)]
    fn find_entry(&mut self, queue: Queue) -> Pc {
        let entry = self.resolve(self.registers.entry(queue));
        *self.entries[queue.index()].insert(entry)
    }

    /// A context switch passes as a start with more threads than a wave has.
    #[cold]
    fn context_switch(&mut self, slot: Slot, queue: Queue, code: u64, time: Cycles) {
        let (is_gfx9, presence) = (self.layout.is_gfx9(), self.buffers.presence[slot.index()]);
        let is_save = presence == Presence::Running;
        let changes_presence =
            if is_save { matches!(code, 66 | 67 | 70 | 71) } else { matches!(code, 68 | 69 | 72..=75) };
        if !(is_gfx9 || changes_presence) {
            return;
        }
        self.settle_slot(slot);
        match presence {
            Presence::Running => self.change(slot, time, Change::Saved),
            Presence::Saved => self.change(slot, time, Change::Restored),
            _ => self.move_in(slot, time, Launch { queue, ..Launch::default() }, Change::Restored),
        }
        if let Some(lane) = self.occupied_lane(slot) {
            let lane = &mut self.buffers.lanes[lane];
            lane.leave_barrier(time);
            lane.suspend(time, 1 << self.layout.tick_shift);
            // AMD's tools count the way back too, but not on gfx9.
            lane.wave.context_switches = lane.wave.context_switches.saturating_add((is_save || !is_gfx9).into());
        }
    }

    #[inline(never)]
    fn move_in(&mut self, slot: Slot, time: Cycles, launch: Launch, change: Change) {
        let lane = self.lane_of(slot);
        if let Some(lane) = lane {
            self.settle(lane);
            self.retire(lane);
        }
        if self.buffers.presence[slot.index()] == Presence::Running {
            self.change(slot, time, Change::Vanished);
        }
        self.launch(slot, time, launch, change);
        if let Some(lane) = lane {
            self.open_lane(lane, slot, time, launch);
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
        self.settle_slot(slot);
        match self.buffers.presence[slot.index()] {
            Presence::Saved => return,
            Presence::Running => self.change(slot, time, Change::End),
            Presence::Free => {
                self.tally.unstarted += 1;
                self.launch(slot, time, Launch::default(), Change::EndWithoutStart);
            }
        }
        let Some(index) = self.occupied_lane(slot) else {
            return;
        };
        let lane = &mut self.buffers.lanes[index];
        lane.leave_barrier(time);
        if self.layout.is_gfx9() {
            // The token dates the start of the wave's last issue slot.
            lane.set_life(Life::Ended(time + 4));
            self.retire(index);
        } else {
            lane.set_life(Life::Ended(time));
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
        self.heard = time;
        self.deliver_batch();
        if self.needs.shader_data == ShaderDataNeed::WithWaves {
            self.deliver_slot(slot);
        }
        self.sink.occupancy(&Occupancy { time, slot, change, traced: self.header.traces(slot), launch });
    }

    /// Tokens were lost: no traced wave's place in its code is known any more.
    pub(super) fn lose_track(&mut self) {
        (0..LANES).for_each(|lane| self.settle(lane));
        self.tally.has_gaps = true;
        self.rdna.forget_ranks();
        for index in 0..LANES {
            match self.buffers.lanes[index].life {
                Life::Vacant => {}
                Life::Ended(_) => self.retire(index),
                // Its return from the handler may be among what was lost.
                Life::Suspended if self.is_resident(index) => self.buffers.lanes[index].lose_track(Life::Running),
                life => self.buffers.lanes[index].lose_track(life),
            }
        }
    }

    /// The stream broke off, and the clock with it: whatever comes later belongs to no wave so far.
    pub(crate) fn cut_off_waves(&mut self, deltas: u64) {
        self.lose_track();
        (0..LANES).for_each(|lane| self.retire(lane));
        for index in 0..Slot::COUNT {
            match self.buffers.presence[index] {
                Presence::Running => self.change(Slot::from_index(index), self.clock.at(deltas), Change::Vanished),
                _ => self.buffers.presence[index] = Presence::Free,
            }
        }
    }

    pub(super) fn finish_waves(&mut self, end: Cycles) {
        (0..LANES).for_each(|lane| self.retire(lane));
        let count = self.buffers.presence.iter().map(|&presence| u16::from(presence != Presence::Free)).sum::<u16>();
        if count > 0 {
            self.problem(end, ProblemKind::UnfinishedWaves { count: count.into() });
        }
        if self.tally.unstarted > 0 {
            self.problem(end, ProblemKind::UnstartedWaves { count: self.tally.unstarted });
        }
    }

    pub(super) fn deliver_ripe_lanes(&mut self) {
        for index in 0..LANES {
            self.settle(index);
            if self.buffers.lanes[index].is_ripe() {
                let (rows, words) = self.with_all_words(index).due();
                self.deliver_segment(index, rows, words, false);
            }
        }
    }

    fn open_lane(&mut self, index: usize, slot: Slot, begin: Cycles, launch: Launch) {
        let wave = Wave { number: self.tally.traced, slot, begin, launch, context_switches: 0 };
        self.tally.traced += 1;
        self.buffers.lanes[index].open(wave, self.offset);
    }

    /// Opens a lane whose instructions show up without its wave's start.
    pub(super) fn adopt(&mut self, lane: usize, time: Cycles) {
        let traced = self.header.traced();
        let (simd, wave) = if self.layout.is_gfx9() { (lane / 16, lane % 16) } else { (traced.simd().into(), lane) };
        let slot = Slot::new(traced.array(), traced.cu(), simd as u8, wave as u8);
        self.open_lane(lane, slot, time, Launch::default());
        self.share_words(lane, slot, time);
    }

    fn retire(&mut self, index: usize) {
        if self.buffers.lanes[index].life != Life::Vacant {
            let lane = self.with_all_words(index);
            let (rows, words) = (lane.rows.len(), lane.words.len());
            self.deliver_segment(index, rows, words, true);
            self.buffers.lanes[index].vacate();
        }
    }

    fn with_all_words(&mut self, index: usize) -> &Lane {
        self.deliver_slot(self.buffers.lanes[index].wave.slot);
        &self.buffers.lanes[index]
    }

    fn deliver_segment(&mut self, index: usize, rows: usize, words: usize, is_last: bool) {
        let buffers = &mut *self.buffers;
        let lane = &mut buffers.lanes[index];
        let since = lane.delivered.unwrap_or(lane.wave.begin);
        let mut stitcher = Stitcher {
            header: self.header,
            program: self.program,
            code: self.code,
            cursor: &mut lane.cursor,
            since,
            rows: &mut lane.rows,
            added: &mut buffers.added,
            problems: &mut buffers.stitch_problems,
        };
        let ended = if let (true, Life::Ended(time)) = (is_last, lane.life) { Some(time) } else { None };
        stitcher.stitch(rows, &lane.anchors, ended);
        let added = buffers.added.len();
        lane.rows.insert_all(buffers.added.drain(..));
        let stitched = &lane.rows[..rows + added];
        let reached = stitched.last().map_or(since, Row::end);
        let end = is_last.then(|| match ended {
            Some(time) => WaveEnd { time: time.max(lane.wave.begin), cut_off: false },
            _ => WaveEnd { time: lane.words.last().map_or(reached, |word| word.time.max(reached)), cut_off: true },
        });
        let is_first = lane.delivered.replace(reached).is_none();
        let segment =
            WaveSegment { wave: &lane.wave, is_first, rows: stitched, shader_data: &lane.words[..words], end };
        self.sink.wave(&segment, self.program);
        lane.discard(rows, added, words);

        let (slot, offset) = (Some(lane.wave.slot), lane.offset);
        for (time, kind) in std::mem::take(&mut buffers.stitch_problems) {
            if let ProblemKind::MissingCode { pc }
            | ProblemKind::CodeMismatch { pc }
            | ProblemKind::UnknownInstruction { pc, .. } = kind
                && (self.reported.len() < MOST_CODE_PROBLEMS || matches!(kind, ProblemKind::CodeMismatch { .. }))
                && self.reported.insert((std::mem::discriminant(&kind), pc))
            {
                self.sink.problem(Problem { offset, time, slot, kind });
            }
        }
    }
}
