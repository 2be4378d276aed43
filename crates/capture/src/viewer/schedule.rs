//! Puts what a viewer folder says of one engine, the rows of its waves aside, into the order of a trace.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use trace_decoder::{
    Category, Change, ClockSample, CounterSample, Cycles, Dispatch, Event, EventKind, GpuAddress, Launch, Needs,
    Occupancy, OtherSimd, Queue, ShaderData, ShaderDataNeed, Slot, Wave, WaveEnd,
};

use super::json::{self, Cell, Columns, FileEntry, OccupancyRow, Table, read_json};
use super::{Folder, REAL_TIME};
use crate::Error;

/// Anything but a wave's rows.
#[derive(Clone, Copy, Debug)]
pub(super) enum Record {
    Event(Event),
    Clock(ClockSample),
    Counters(CounterSample),
    OtherSimd(OtherSimd),
    Occupancy(Occupancy),
    Word(ShaderData),
}

/// A wave in a slot whose instructions were traced.
#[derive(Debug)]
pub(super) struct TracedWave {
    pub wave: Wave,
    pub end: WaveEnd,
    /// Waves without instructions have none.
    pub file: Option<PathBuf>,
    pub words: Vec<ShaderData>,
}

#[derive(Debug, Default)]
pub(super) struct Schedule {
    /// In order of time.
    pub records: Vec<(Cycles, Record)>,
    /// By slot, in order of time.
    pub waves: BTreeMap<Slot, Vec<TracedWave>>,
    pub reference_hertz: Option<u64>,
    /// The files that could not be read.
    pub errors: Vec<Error>,
}

impl Schedule {
    pub fn new(folder: &Folder, engine: u32, needs: Needs) -> Schedule {
        let mut schedule = Schedule::default();
        // The sort below keeps this order within one cycle: a launch before its waves, and a wave before its words.
        let events = folder.occupancy.events.get(&engine).into_iter().flatten().flatten();
        let events = events.filter_map(|value| event(folder, value));
        schedule.records.extend(events.map(|event| (event.time, Record::Event(event))));
        schedule.add_clock(folder, engine);
        if needs.hardware {
            schedule.add_hardware(folder, engine);
        }
        schedule.add_occupancy(folder, engine);
        if needs.shader_data != ShaderDataNeed::None {
            schedule.add_words(folder, engine, needs.instructions && needs.shader_data == ShaderDataNeed::WithWaves);
        }
        schedule.records.sort_by_key(|&(time, _)| time);
        schedule
    }

    fn add_occupancy(&mut self, folder: &Folder, engine: u32) {
        let header = folder.header();
        let mut slots = BTreeMap::<Slot, (Vec<OccupancyRow>, Vec<&FileEntry>)>::new();
        for row in folder.occupancy.records.get(&engine).into_iter().flatten() {
            slots.entry(row.slot).or_default().0.push(*row);
        }
        for (simd, wave, entry) in folder.index.waves(engine) {
            let slot = Slot::new(header.traced().array(), header.traced().cu(), simd, wave);
            slots.entry(slot).or_default().1.push(entry);
        }
        for (slot, (mut rows, files)) in slots {
            let mut files: BTreeMap<u64, &FileEntry> = files.into_iter().map(|entry| (entry.1.0, entry)).collect();
            align(&mut rows, &files, slot);
            let (traced, mut waves) = (header.traces(slot), Vec::<TracedWave>::new());
            let mut resident = None;
            for row in rows {
                let OccupancyRow { queue, workgroup, cluster, .. } = row;
                let (time, launch) =
                    (Cycles(row.time), Launch { entry: folder.code.entry(row.kernel), queue, workgroup, cluster });
                let mut add = |change, launch| {
                    self.records.push((time, Record::Occupancy(Occupancy { time, slot, change, traced, launch })))
                };
                match (row.is_start, resident.take()) {
                    (false, Some(launch)) => {
                        add(Change::End, launch);
                        waves.last_mut().into_iter().for_each(|last| last.end = WaveEnd { time, cut_off: false });
                    }
                    (false, None) => add(Change::EndWithoutStart, launch),
                    (true, before) => {
                        before.into_iter().for_each(|before| add(Change::Vanished, before));
                        add(Change::Start, launch);
                        resident = Some(launch);
                        let file = files.remove(&row.time);
                        waves.extend(traced.then(|| TracedWave {
                            wave: Wave { slot, begin: time, launch, ..Wave::default() },
                            end: WaveEnd {
                                time: file.map_or(time, |entry| time.max(Cycles(entry.2.0))),
                                cut_off: true,
                            },
                            file: file.map(|entry| folder.listed(entry)),
                            words: Vec::new(),
                        }));
                    }
                }
            }
            self.waves.extend(traced.then_some((slot, waves)));
        }
    }

    fn add_clock(&mut self, folder: &Folder, engine: u32) {
        let Some(file) = folder.files.find(&folder.path.join(REAL_TIME)) else { return };
        let all: Value =
            read_json(&folder.files, &file.path).map_err(|error| self.errors.push(error)).unwrap_or_default();
        self.reference_hertz = all["metadata"]["frequency"].as_u64().filter(|&hertz| hertz > 0);
        let sample = |pair: &Value| Some(ClockSample { time: Cycles(pair[0].as_u64()?), reference: pair[1].as_u64()? });
        let samples = all[format!("SE{engine}")].as_array().into_iter().flatten().filter_map(sample);
        self.records.extend(samples.map(|sample| (sample.time, Record::Clock(sample))));
    }

    fn add_hardware(&mut self, folder: &Folder, engine: u32) {
        let counters = folder.files.find(&folder.path.join(format!("se{engine}_perfcounter.json")));
        for [time, a, b, c, d, cu, bank] in self.table(folder, counters.map(|file| file.path.clone())) {
            let (time, counts) = (Cycles(time), [a, b, c, d].map(|count| count as u16));
            self.records.push((time, Record::Counters(CounterSample { time, counts, cu: cu as u8, bank: bank as u8 })));
        }
        for [time, cycles, kind] in self.table(folder, listed(folder, &folder.index.other_simd_filenames, engine)) {
            let record = OtherSimd { time: Cycles(time), cycles: cycles as u16, category: category(kind) };
            self.records.push((record.time, Record::OtherSimd(record)));
        }
    }

    /// `with_waves` gives the words of traced waves to those waves.
    fn add_words(&mut self, folder: &Folder, engine: u32, with_waves: bool) {
        let files = listed(folder, &folder.index.shaderdata_filenames, engine);
        for [time, value, cu, simd, wave, flags] in self.table(folder, files) {
            let (time, slot) = (Cycles(time), json::slot(Cell(cu), simd, wave));
            let word =
                ShaderData { time, value: value as u32, slot, immediate: flags & 1 != 0, privileged: flags & 2 != 0 };
            let waves = self.waves.get_mut(&slot).filter(|_| with_waves).map_or(&mut [][..], Vec::as_mut_slice);
            match waves.partition_point(|it| it.wave.begin <= time).checked_sub(1) {
                Some(index) => waves[index].words.push(word),
                None => self.records.push((time, Record::Word(word))),
            }
        }
    }

    fn table<const N: usize>(&mut self, folder: &Folder, paths: impl IntoIterator<Item = PathBuf>) -> Vec<[u64; N]> {
        let read = |path: PathBuf| {
            read_json::<Table<N>>(&folder.files, &path).map_err(|error| self.errors.push(error)).ok()?.data
        };
        paths.into_iter().filter_map(read).flatten().map(|Columns(cells)| cells).collect()
    }
}

fn listed(folder: &Folder, lists: &Option<BTreeMap<u32, Option<Vec<FileEntry>>>>, engine: u32) -> Vec<PathBuf> {
    let entries = lists.as_ref().and_then(|lists| lists.get(&engine)?.as_ref());
    entries.into_iter().flatten().map(|entry| folder.listed(entry)).collect()
}

/// Makes the occupancy `rows` of a slot agree with its wave `files`, which are keyed by their exact beginning.
fn align(rows: &mut Vec<OccupancyRow>, files: &BTreeMap<u64, &FileEntry>, slot: Slot) {
    let is_near = |a: u64, b: u64| a.abs_diff(b) < OccupancyRow::RESOLUTION;
    let has_occupancy = !rows.is_empty();
    rows.sort_by_key(|row| row.time);
    let mut pending = std::mem::take(rows).into_iter().peekable();
    for (&begin, &&FileEntry(_, _, Cell(end))) in files {
        let is_own_start = |row: &OccupancyRow| row.is_start && is_near(row.time, begin);
        rows.extend(std::iter::from_fn(|| pending.next_if(|row| row.time <= begin && !is_own_start(row))));
        let unknown = OccupancyRow {
            time: 0,
            slot,
            is_start: true,
            kernel: 0,
            queue: Queue::default(),
            workgroup: None,
            cluster: 0,
        };
        let start = OccupancyRow { time: begin, ..pending.next_if(is_own_start).unwrap_or(unknown) };
        rows.push(start);
        // A wave that was swapped out and in again has one file, and rows for each stay. Its last end counts.
        let is_inside = |row: &OccupancyRow| row.time < end && !is_near(row.time, end);
        let inside = std::iter::from_fn(|| pending.next_if(is_inside)).last().filter(|row| !row.is_start);
        let has_ended = pending.next_if(|row| !row.is_start).or(inside).is_some() || !has_occupancy;
        rows.extend(has_ended.then_some(OccupancyRow { time: end.max(begin), is_start: false, ..start }));
    }
    rows.extend(pending);
    // Rounding can put a start just before the end of the wave that went before it.
    let mut latest = 0;
    for row in rows {
        latest = row.time.max(latest);
        row.time = latest;
    }
}

/// The numbers are those of AMD's tools.
pub(super) fn category(number: u64) -> Category {
    use Category::*;
    let all = [Smem, Salu, Vmem, Flat, Lds, Valu, Jump, Next, Immediate, Context, Message, Bvh];
    all.into_iter().find(|&category| category as u64 == number).unwrap_or(Unknown)
}

/// Of the events, only launches and lost packets bear on any result.
fn event(folder: &Folder, value: &Value) -> Option<Event> {
    let number = |key: &str| value[key].as_u64().unwrap_or(0);
    let small = |key: &str| number(key) as u32;
    let kind = match value["kind"].as_str()? {
        "dispatch" => EventKind::Dispatch(Dispatch {
            entry: folder.code.entry(number("kernel_id")),
            workgroup_size: ["thread_dim_x", "thread_dim_y", "thread_dim_z"].map(small),
            wave_size: folder.gpu.architecture.wave_size,
            vgprs: small("vgprs"),
            sgprs: small("sgprs"),
            user_sgprs: number("user_sgprs") as u16,
            lds_blocks: small("lds_size").div_ceil(folder.gpu.architecture.lds.block_bytes),
            scratch: number("flags") & 8 != 0,
            packet: GpuAddress(number("dispatch_pkt_addr")),
            ..Dispatch::default()
        }),
        _ if EventKind::PacketLoss.number() == Some(small("type")) => EventKind::PacketLoss,
        _ => return None,
    };
    let queue = Some(Queue { engine: number("me_id") as u8, pipe: number("pipe_id") as u8 });
    Some(Event { time: Cycles(number("time")), offset: number("byte_offset"), queue, bottom_of_pipe: false, kind })
}
