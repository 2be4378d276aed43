//! Saves an engine between two blocks, and resumes it.

use super::traced_slot::{Life, TAIL, TracedSlot};
use super::waves::Presence;
use super::{Engine, State};
use crate::segments::Stitching;
use crate::{Cycles, Launch, Slot};

/// All that later records depend on: engines with equal snapshots make the same of the rest of a trace.
#[derive(Debug, PartialEq)]
pub(crate) struct Snapshot {
    state: State,
    /// The waves of the whole engine.
    residents: Vec<(Slot, Presence, Launch)>,
    traced: Vec<(usize, TracedSlot)>,
    /// No row that was delivered before it ends later.
    pub(crate) delivered_until: Cycles,
}

/// How far a traced wave has been delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bookmark {
    pub(crate) index: usize,
    pub(crate) wave: u64,
    pub(crate) segments: u64,
}

impl Snapshot {
    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let lists = |(_, slot): &(usize, TracedSlot)| {
            size_of_val(&*slot.rows) + size_of_val(&*slot.anchors) + size_of_val(&*slot.words)
        };
        size_of::<Snapshot>()
            + self.state.registers.profiler.loads.bytes()
            + size_of_val(&*self.residents)
            + size_of_val(&*self.traced)
            + self.traced.iter().map(lists).sum::<usize>()
    }

    /// Whether the traced wave with this number has not been delivered in full.
    pub(crate) fn holds(&self, wave: u64) -> bool {
        self.traced.iter().any(|(_, slot)| slot.wave.number == wave)
    }
}

impl Engine<'_> {
    /// `deltas` is the sum up to here. Shader data in bins is left out, so only a snapshot at a seam is exact.
    pub(crate) fn save(&self, deltas: u64) -> Snapshot {
        let buffers = &*self.buffers;
        // Most slots are free, and a mask for a group of them takes few instructions.
        const GROUP: usize = 32;
        let mut residents = Vec::new();
        for (number, group) in buffers.presence.as_chunks::<GROUP>().0.iter().enumerate() {
            let mut taken =
                group.iter().rev().fold(0u32, |bits, &presence| bits << 1 | u32::from(presence != Presence::Free));
            while taken != 0 {
                let at = number * GROUP + taken.trailing_zeros() as usize;
                residents.push((Slot::from_index(at), buffers.presence[at], buffers.launches[at]));
                taken &= taken - 1;
            }
        }
        let traced = buffers.traced.iter().enumerate().filter(|(_, slot)| slot.life != Life::Vacant);
        Snapshot {
            state: State { entries: [None; _], ..self.state.clone() },
            residents,
            traced: traced.map(|(index, slot)| (index, slot.saved())).collect(),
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
        snapshot.traced.iter().for_each(|(index, slot)| self.buffers.traced[*index].restore(slot));
    }

    /// Instruction tokens are about to be skipped, so no wave may wait for one.
    pub(crate) fn expect_nothing(&mut self) {
        self.buffers.traced.iter_mut().for_each(TracedSlot::expect_nothing);
    }

    /// How many rows a snapshot holds when all traced waves are under way.
    pub(crate) fn tail_rows(&self) -> usize {
        TAIL * self.buffers.traced.iter().filter(|slot| slot.life != Life::Vacant).count()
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
    pub(crate) fn waves_before(&self, time: Cycles, deltas: u64, stitching: &Stitching) -> Option<Vec<Bookmark>> {
        let behind =
            self.buffers.traced.iter().zip(&stitching.waves).enumerate().filter_map(|(index, (slot, stitch))| {
                let (earliest, segments) =
                    stitch.map_or((slot.wave.begin, 0), |stitch| (stitch.earliest(), stitch.segments));
                let earliest = slot.rows.first().map_or(earliest, |row| row.time.min(earliest));
                (slot.life != Life::Vacant && earliest <= time).then_some(Bookmark {
                    index,
                    wave: slot.wave.number,
                    segments,
                })
            });
        (self.state.clock.at(deltas) > time).then(|| behind.collect())
    }
}
