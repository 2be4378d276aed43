//! The tree of tracks: GPU, engine, compute unit, SIMD and slot; or process and thread.

use std::collections::BTreeMap;

use marker_resolver::{Capture, Trace, Track, Unit};
use trace_analysis::ShortNames;
use trace_decoder::Slot;

use super::TimeUnit;
use super::format::Level;
use crate::survey::{Lane, device_name, lane_name, unit_name};

// IDs follow the order of display, and each group keeps room for all that it can hold.
const IDS_PER_SIMD: u32 = 1 + 2 * 32;
const FIRST_COUNTER: u32 = 1 + 4 * IDS_PER_SIMD;
const IDS_PER_UNIT: u32 = FIRST_COUNTER + 16;
const FIRST_UNIT: u32 = 3;
const IDS_PER_ENGINE: u32 = FIRST_UNIT + 32 * IDS_PER_UNIT;

/// Where a GPU's name begins that of a track.
const BRIEF_WIDTH: usize = 20;

/// The groups above the tracks of one trace.
#[derive(Debug)]
pub(super) struct Tracks {
    device: Level,
    lane: Level,
}

impl Tracks {
    /// For each trace.
    pub fn of(capture: &Capture, lanes: &[Lane], unit: TimeUnit) -> Vec<Tracks> {
        let ids_per_lane = if capture.unit() == Unit::Cycles { IDS_PER_ENGINE } else { 1 };
        let mut ids: BTreeMap<Lane, (u32, u32)> = lanes.iter().map(|&lane| (lane, (0, 0))).collect();
        let (mut next, mut device) = (1, None);
        for (lane, ids) in &mut ids {
            let (_, device_id) = device.filter(|&(last, _)| last == lane.device).unwrap_or_else(|| {
                next += 2;
                *device.insert((lane.device, next - 2))
            });
            *ids = (device_id, next);
            next += ids_per_lane;
        }
        let suffix = if unit == TimeUnit::Cycles { " (1 ns = 1 cycle)" } else { "" };
        let names: Vec<_> = capture.dispatches().iter().map(|dispatch| device_name(capture, dispatch)).collect();
        let briefs = ShortNames::new(names.iter().map(String::as_str), BRIEF_WIDTH);
        let is_one_device = lanes.iter().all(|lane| lane.device == 0);
        let tracks = |(trace, lane): (&Trace, &Lane)| {
            let name = &names[trace.dispatch];
            let brief = if is_one_device { String::new() } else { briefs.get(name).to_owned() };
            let device = Level { id: ids[lane].0, name: format!("{name}{suffix}"), brief };
            Tracks { device, lane: Level::new(ids[lane].1, lane_name(trace)) }
        };
        capture.traces().iter().zip(lanes).map(tracks).collect()
    }

    pub fn dispatches(&self) -> Vec<Level> {
        vec![self.device.clone(), Level::new(self.device.id + 1, "Dispatches".to_owned())]
    }

    pub fn occupancy(&self) -> Vec<Level> {
        self.in_engine([(1, "Occupancy (waves)".to_owned())])
    }

    pub fn losses(&self) -> Vec<Level> {
        self.in_engine([(2, "Lost".to_owned())])
    }

    pub fn of_actor(&self, track: Track) -> Vec<Level> {
        match track {
            Track::Thread { thread, .. } => {
                vec![self.device.clone(), Level::new(self.lane.id, format!("{} {thread}", self.lane.name))]
            }
            Track::Slot(slot) => self.in_simd(slot, 0, format!("Slot {}", slot.wave())),
        }
    }

    pub fn instructions(&self, slot: Slot) -> Vec<Level> {
        self.in_simd(slot, 1, format!("Slot {} instructions", slot.wave()))
    }

    /// The performance counter `number` of a compute unit.
    pub fn counter(&self, cu: u8, number: usize, name: String) -> Vec<Level> {
        let unit = unit_level(Slot::new(0, cu, 0, 0));
        let counter = (unit.0 + FIRST_COUNTER + number as u32, name);
        self.in_engine([unit, counter])
    }

    /// One of the two tracks of a slot.
    fn in_simd(&self, slot: Slot, which: u32, name: String) -> Vec<Level> {
        let unit = unit_level(slot);
        let simd = unit.0 + 1 + u32::from(slot.simd()) * IDS_PER_SIMD;
        let track = simd + 1 + 2 * u32::from(slot.wave()) + which;
        self.in_engine([unit, (simd, format!("SIMD {}", slot.simd())), (track, name)])
    }

    /// The IDs of `levels` count from the engine's.
    fn in_engine<const N: usize>(&self, levels: [(u32, String); N]) -> Vec<Level> {
        let below = levels.map(|(offset, name)| Level::new(self.lane.id + offset, name));
        [self.device.clone(), self.lane.clone()].into_iter().chain(below).collect()
    }
}

fn unit_level(slot: Slot) -> (u32, String) {
    (FIRST_UNIT + u32::from(slot.array() * 16 + slot.cu()) * IDS_PER_UNIT, unit_name(slot))
}
