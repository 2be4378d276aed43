//! The notes that rocprofv3 leaves in a trace by writing to two user-data registers.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::bits::Field;
use crate::registers::RegisterWrite;
use crate::rules::Rules;
use crate::{ClockSample, Cycles, EventKind, GpuAddress, Load, LoadId, Pc, Queue};

/// The register for code objects and facts about the GPU.
pub(crate) const NOTES: u16 = 0xc342;
/// The register for gfx9's reference clock.
pub(crate) const CLOCK: u16 = 0xc343;
/// The first note.
const GREETING: u32 = u32::from_le_bytes(*b"\0ROC");

const OPCODE: Field = Field::new(0, 8);
const TOPIC: Field = Field::new(8, 4);
const OPERAND: Field = Field::new(12, 20);
/// The next note is one part of a load record.
pub(crate) const CODE_OBJECT: u32 = 4;
/// The next three notes are the reference clock: low half, high half, and the low half again.
const READ_CLOCK: u32 = 5;
const AGENT: u32 = 6;
const REFERENCE_KILOHERTZ: u64 = 0;
const COUNTER_INTERVAL: u64 = 1;

// The parts of a load record. The commit comes last.
const COMMIT: usize = 0;
const SIZE: [usize; 2] = [1, 4];
const BASE: [usize; 2] = [2, 3];
const ID: [usize; 2] = [5, 6];
const PARTS: usize = 7;
const IS_UNLOAD: Field = Field::new(0, 1);
const IS_FROM_START: Field = Field::new(1, 1);
const SHORT_ID: Field = Field::new(2, 30);

/// Which code object lies where.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Loads {
    by_base: BTreeMap<GpuAddress, Load>,
    bases: FxHashMap<LoadId, GpuAddress>,
}

impl Loads {
    /// Objects that the new one overlaps are gone, even if their unloading was not recorded.
    pub(crate) fn insert(&mut self, load: Load) {
        self.remove(load.id);
        let end = GpuAddress(load.base.0.saturating_add(load.size));
        while let Some((_, &old)) = self.by_base.range(..end).next_back()
            && old.base.0.saturating_add(old.size) > load.base.0
        {
            self.remove(old.id);
        }
        self.bases.insert(load.id, load.base);
        self.by_base.insert(load.base, load);
    }

    /// About how much memory they take.
    pub(crate) fn bytes(&self) -> usize {
        2 * size_of::<Load>() * self.bases.len()
    }

    fn remove(&mut self, id: LoadId) -> Option<Load> {
        self.by_base.remove(&self.bases.remove(&id)?)
    }

    #[inline]
    pub(crate) fn resolve(&self, address: GpuAddress) -> Option<Pc> {
        let (_, load) = self.by_base.range(..=address).next_back()?;
        let offset = address.0 - load.base.0;
        (offset < load.size).then_some(Pc { object: load.id, address: offset })
    }
}

/// Follows the profiler's notes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Profiler {
    has_greeted: bool,
    expected_part: Option<usize>,
    parts: [[u32; PARTS]; Queue::COUNT],
    clock_words: Option<Vec<u32>>,
    pub(crate) loads: Loads,
    pub(crate) reference_hertz: Option<u64>,
    pub(crate) counter_interval: Option<u64>,
    /// The reading that the last write completed.
    pub(crate) clock_sample: Option<ClockSample>,
}

impl Profiler {
    pub(crate) fn write(&mut self, write: RegisterWrite, time: Cycles, rules: &Rules) -> Option<EventKind> {
        if write.address == CLOCK {
            if self.has_greeted && rules.has_clock_notes {
                self.read_clock(write.value, time);
            }
            return None;
        }
        if let Some(part) = self.expected_part.take() {
            self.parts[write.queue.index()][part] = write.value;
            return if part == COMMIT { self.commit(write.queue) } else { None };
        }
        let note = u64::from(write.value);
        let (topic, operand) = (TOPIC.get(note), OPERAND.get(note));
        match OPCODE.get(note) as u32 {
            _ if write.value == GREETING => self.has_greeted = true,
            // With many engines, some never get the greeting. A load record is too elaborate to arise by chance.
            CODE_OBJECT if operand == 0 && topic < PARTS as u64 => self.expected_part = Some(topic as usize),
            AGENT if self.has_greeted && operand != 0 => match topic {
                REFERENCE_KILOHERTZ => self.reference_hertz = Some(operand * 1000),
                COUNTER_INTERVAL => self.counter_interval = Some(operand),
                _ => {}
            },
            _ => {}
        }
        None
    }

    fn commit(&mut self, queue: Queue) -> Option<EventKind> {
        let parts = &self.parts[queue.index()];
        let pair = |[low, high]: [usize; 2]| u64::from(parts[low]) | u64::from(parts[high]) << 32;
        let commit = u64::from(parts[COMMIT]);
        let id = LoadId(if SHORT_ID.is_set(commit) { SHORT_ID.get(commit) } else { pair(ID) });
        if IS_UNLOAD.is_set(commit) {
            return self.loads.remove(id).map(|_| EventKind::Unload(id));
        }
        // Early profilers wrote the low half of the size twice.
        let size = if parts[SIZE[0]] == parts[SIZE[1]] { parts[SIZE[0]].into() } else { pair(SIZE) };
        let load = Load { id, base: GpuAddress(pair(BASE)), size, from_start: IS_FROM_START.is_set(commit) };
        let is_new = !self.loads.bases.contains_key(&id);
        (is_new && id != LoadId::NONE && load.size != 0 && load.base.0.checked_add(load.size).is_some()).then(|| {
            self.loads.insert(load);
            EventKind::Load(load)
        })
    }

    fn read_clock(&mut self, value: u32, time: Cycles) {
        let Some(words) = &mut self.clock_words else {
            self.clock_words = (value == READ_CLOCK).then(Vec::new);
            return;
        };
        words.push(value);
        if let [low, high, later_low] = words[..] {
            let high = high.wrapping_add((later_low < low).into());
            self.clock_sample = Some(ClockSample { time, reference: u64::from(high) << 32 | u64::from(later_low) });
            self.clock_words = None;
        }
    }

    /// The notes that bring a fresh reader into this state.
    pub(crate) fn replay(&self) -> Vec<RegisterWrite> {
        let mut notes =
            if self.has_greeted { greeting(self.reference_hertz, self.counter_interval) } else { Vec::new() };
        notes.extend(self.loads.by_base.values().flat_map(|&load| load_record(Load { from_start: true, ..load })));
        notes
    }
}

fn note(address: u16, value: u64) -> RegisterWrite {
    RegisterWrite { queue: Queue::default(), is_compute: false, address, value: value as u32 }
}

pub(crate) fn greeting(reference_hertz: Option<u64>, counter_interval: Option<u64>) -> Vec<RegisterWrite> {
    let facts =
        [(REFERENCE_KILOHERTZ, reference_hertz.map(|hertz| hertz / 1000)), (COUNTER_INTERVAL, counter_interval)];
    let facts =
        facts.into_iter().filter_map(|(topic, value)| Some(u64::from(AGENT) | TOPIC.put(topic) | OPERAND.put(value?)));
    std::iter::once(GREETING.into()).chain(facts).map(|value| note(NOTES, value)).collect()
}

fn record(parts: &[([usize; 2], u64)], commit: u64) -> Vec<RegisterWrite> {
    let halves = parts.iter().flat_map(|&([low, high], value)| [(low, value), (high, value >> 32)]);
    let notes = halves
        .chain([(COMMIT, commit)])
        .flat_map(|(part, value)| [u64::from(CODE_OBJECT) | TOPIC.put(part as u64), value]);
    notes.map(|value| note(NOTES, value)).collect()
}

pub(crate) fn load_record(load: Load) -> Vec<RegisterWrite> {
    record(&[(ID, load.id.0), (BASE, load.base.0), (SIZE, load.size)], IS_FROM_START.put(load.from_start.into()))
}

pub(crate) fn unload_record(id: LoadId) -> Vec<RegisterWrite> {
    record(&[(ID, id.0)], IS_UNLOAD.put(1))
}

pub(crate) fn clock_record(reference: u64) -> [RegisterWrite; 4] {
    [READ_CLOCK.into(), reference, reference >> 32, reference].map(|value| note(CLOCK, value))
}
