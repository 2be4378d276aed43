//! The tree of tracks: GPU, engine, compute unit, SIMD and slot; or process and thread.

use std::collections::BTreeMap;

use marker_resolver::{Capture, Trace, Track, Unit};

use super::TimeUnit;
use super::format::Level;
use crate::survey::{Lane, device_name, lane_name, unit_name};

// IDs follow the order of display, and each group keeps room for all that it can hold.
const IDS_PER_SIMD: u32 = 1 + 32;
const IDS_PER_UNIT: u32 = 1 + 4 * IDS_PER_SIMD;
const FIRST_UNIT: u32 = 3;
const IDS_PER_ENGINE: u32 = FIRST_UNIT + 32 * IDS_PER_UNIT;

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
        let tracks = |(trace, lane): (&Trace, &Lane)| Tracks {
            device: Level {
                id: ids[lane].0,
                name: device_name(capture, &capture.dispatches()[trace.dispatch]) + suffix,
            },
            lane: Level { id: ids[lane].1, name: lane_name(trace) },
        };
        capture.traces().iter().zip(lanes).map(tracks).collect()
    }

    pub fn dispatches(&self) -> Vec<Level> {
        vec![self.device.clone(), Level { id: self.device.id + 1, name: "Dispatches".to_owned() }]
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
                vec![self.device.clone(), Level { id: self.lane.id, name: format!("{} {thread}", self.lane.name) }]
            }
            Track::Slot(slot) => {
                let unit = FIRST_UNIT + u32::from(slot.array() * 16 + slot.cu()) * IDS_PER_UNIT;
                let simd = unit + 1 + u32::from(slot.simd()) * IDS_PER_SIMD;
                self.in_engine([
                    (unit, unit_name(slot)),
                    (simd, format!("SIMD {}", slot.simd())),
                    (simd + 1 + u32::from(slot.wave()), format!("Slot {}", slot.wave())),
                ])
            }
        }
    }

    fn in_engine<const N: usize>(&self, levels: [(u32, String); N]) -> Vec<Level> {
        let below = levels.map(|(offset, name)| Level { id: self.lane.id + offset, name });
        [self.device.clone(), self.lane.clone()].into_iter().chain(below).collect()
    }
}
