//! Saves an engine between two blocks, and resumes it.

use super::traced_slot::{Life, TracedSlot};
use super::waves::Presence;
use super::{Engine, State};
use crate::stitch::Cursor;
use crate::{Cycles, Launch, Pc, Slot};

/// All that later records depend on. It names no site, so any decoder can resume it.
#[derive(Debug)]
pub(crate) struct Snapshot {
    state: State,
    /// The waves of the whole engine.
    residents: Vec<(Slot, Presence, Launch)>,
    traced: Vec<SavedSlot>,
    /// No row that was delivered before it ends later.
    pub(crate) delivered_until: Cycles,
}

#[derive(Debug)]
struct SavedSlot {
    index: usize,
    slot: TracedSlot,
    /// Stands for the site of the slot's cursor.
    pc: Pc,
}

/// How far a traced wave has been delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bookmark {
    wave: u64,
    segments: u64,
}

impl TracedSlot {
    fn bookmark(&self) -> Bookmark {
        Bookmark { wave: self.wave.number, segments: self.segments }
    }
}

impl Snapshot {
    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let lists = |SavedSlot { slot, .. }: &SavedSlot| {
            size_of_val(&*slot.rows) + size_of_val(&*slot.anchors) + size_of_val(&*slot.words)
        };
        size_of::<Snapshot>()
            + self.state.registers.profiler.loads.bytes()
            + size_of_val(&*self.residents)
            + size_of_val(&*self.traced)
            + self.traced.iter().map(lists).sum::<usize>()
    }

    /// Whether the wave of `bookmark` has had no further segment up to here.
    pub(crate) fn is_at(&self, bookmark: Bookmark) -> bool {
        self.traced.iter().any(|saved| saved.slot.bookmark() == bookmark)
    }
}

impl Engine<'_> {
    /// Delivers all that need not be held back, and saves the rest. `deltas` is the sum up to here.
    pub(crate) fn save(&mut self, deltas: u64) -> Snapshot {
        self.deliver_all_slots();
        self.deliver_segments(TracedSlot::has_due_rows);
        let buffers = &*self.buffers;
        let residents = buffers.presence.iter().enumerate().filter(|&(_, &presence)| presence != Presence::Free);
        let traced = buffers.traced.iter().enumerate().filter(|(_, slot)| slot.life != Life::Vacant);
        let save_slot = |(index, slot): (usize, &TracedSlot)| {
            let pc = slot.cursor.site().map_or(Pc::UNKNOWN, |site| self.program.site(site).pc);
            SavedSlot { index, slot: slot.clone(), pc }
        };
        Snapshot {
            state: self.state.clone(),
            residents: residents
                .map(|(at, &presence)| (Slot::from_index(at), presence, buffers.launches[at]))
                .collect(),
            traced: traced.map(save_slot).collect(),
            delivered_until: self.state.clock.latest(deltas) + self.longest_execution(),
        }
    }

    /// Forgets the present, and goes on from `snapshot`.
    pub(crate) fn resume(&mut self, snapshot: &Snapshot) {
        self.buffers.clear();
        self.state.clone_from(&snapshot.state);
        for &(slot, presence, launch) in &snapshot.residents {
            (self.buffers.presence[slot.index()], self.buffers.launches[slot.index()]) = (presence, launch);
        }
        for SavedSlot { index, slot, pc } in &snapshot.traced {
            let cursor = match slot.cursor.site() {
                Some(_) => self.program.find(*pc, self.code).map_or(Cursor::Lost, |site| slot.cursor.with_site(site)),
                None => slot.cursor,
            };
            self.buffers.traced[*index].clone_from(slot);
            self.buffers.traced[*index].cursor = cursor;
        }
    }

    /// How far a row can last past its last token.
    fn longest_execution(&self) -> u64 {
        /// Stitching lengthens a row by two gfx9 issue slots at most.
        const STRETCH: u64 = 8;
        let cycles =
            if self.layout.is_gfx9() { None } else { self.buffers.opcodes.by_code.iter().map(|op| op.cycles).max() };
        u64::from(cycles.unwrap_or(4)) + STRETCH
    }

    /// The waves that may still deliver a row that begins before `time`; `None` if the trace itself has not passed it.
    pub(crate) fn waves_before(&self, time: Cycles, deltas: u64) -> Option<Vec<Bookmark>> {
        let is_behind = |slot: &&TracedSlot| {
            let delivered = slot.delivered.unwrap_or(slot.wave.begin);
            slot.life != Life::Vacant && slot.rows.first().map_or(delivered, |row| row.time.min(delivered)) <= time
        };
        (self.state.clock.at(deltas) > time)
            .then(|| self.buffers.traced.iter().filter(is_behind).map(TracedSlot::bookmark).collect())
    }
}
