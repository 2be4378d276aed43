//! Gives a sink the records of one engine of a viewer folder. Only the waves that run at one time are in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use trace_decoder::{
    Change, Code, Cycles, EventKind, Problem, ProblemKind, Program, Row, Sink, SiteId, Slot, Summary, WaveSegment,
};

use super::Folder;
use super::json::{Columns, WaveFile, read_json};
use super::schedule::{Record, Schedule, TracedWave, category};
use crate::Error;

/// Waves take turns in stretches of this many rows, so that none gets far ahead of the others.
const SEGMENT_ROWS: usize = 1024;

impl Folder {
    /// As the decoder does for a trace. Also returns what is wrong with the files that could not be read.
    pub fn play(
        &self,
        engine: u32,
        program: &mut Program,
        code: &mut dyn Code,
        sink: &mut dyn Sink,
    ) -> (Summary, Vec<Error>) {
        let needs = sink.needs();
        let Schedule { records, mut waves, reference_hertz, errors } = Schedule::new(self, engine, needs);
        waves.retain(|_, _| needs.instructions);
        let waiting = waves.into_iter().map(|(slot, waves)| (slot, waves.into_iter())).collect();
        let (running, turns, sites) = Default::default();
        let mut player = Player {
            folder: self,
            program,
            code,
            sink,
            waiting,
            running,
            turns,
            sites,
            started: 0,
            bytes_read: 0,
            errors,
        };
        let end = player.play(&records).continue_value().unwrap_or_default();
        (Summary { end, reference_hertz, ..Summary::default() }, player.errors)
    }
}

struct Running {
    traced: TracedWave,
    rows: Vec<Row>,
    /// How many rows and words have been given.
    given: (usize, usize),
}

struct Player<'a> {
    folder: &'a Folder,
    program: &'a mut Program,
    code: &'a mut dyn Code,
    sink: &'a mut dyn Sink,
    waiting: BTreeMap<Slot, std::vec::IntoIter<TracedWave>>,
    running: BTreeMap<Slot, Running>,
    /// When each running wave has another whole segment, with its slot and number.
    turns: BinaryHeap<Reverse<(Cycles, Slot, u64)>>,
    /// By row of code.json; `None` for an instruction that leaves nothing in a trace.
    sites: FxHashMap<u64, Option<SiteId>>,
    started: u64,
    bytes_read: u64,
    errors: Vec<Error>,
}

impl Player<'_> {
    /// Returns the time of the last record.
    fn play(&mut self, records: &[(Cycles, Record)]) -> ControlFlow<(), Cycles> {
        let (mut resident, mut unstarted, mut end) = (0, 0, Cycles(0));
        for &(time, record) in records {
            self.catch_up(time);
            end = time;
            match record {
                Record::Event(event) => {
                    self.sink.event(&event);
                    if event.kind == EventKind::PacketLoss {
                        self.report(time, ProblemKind::PacketLoss { since: time });
                    }
                }
                Record::Clock(sample) => self.sink.clock(sample),
                Record::Counters(sample) => self.sink.counters(&sample),
                Record::OtherSimd(other) => self.sink.other_simd(&[other]),
                Record::Word(word) => self.sink.shader_data(&[word]),
                Record::Occupancy(change) => {
                    self.sink.occupancy(&change);
                    self.finish(change.slot);
                    match change.change {
                        Change::Start => {
                            resident += 1;
                            self.start(change.slot)?;
                        }
                        Change::EndWithoutStart => unstarted += 1,
                        _ => resident -= 1,
                    }
                }
            }
        }
        end = self.running.values().map(|running| running.traced.end.time).fold(end, Cycles::max);
        self.catch_up(end);
        while let Some((&slot, _)) = self.running.first_key_value() {
            self.finish(slot);
        }
        if unstarted > 0 {
            self.report(end, ProblemKind::UnstartedWaves { count: unstarted });
        }
        if resident > 0 {
            self.report(end, ProblemKind::UnfinishedWaves { count: resident });
        }
        ControlFlow::Continue(end)
    }

    fn report(&mut self, time: Cycles, kind: ProblemKind) {
        self.sink.problem(Problem { offset: 0, time, slot: None, kind });
    }

    fn start(&mut self, slot: Slot) -> ControlFlow<()> {
        let Some(mut traced) = self.waiting.get_mut(&slot).and_then(Iterator::next) else {
            return ControlFlow::Continue(());
        };
        traced.wave.number = self.started;
        self.started += 1;
        let mut rows = Vec::new();
        if let Some(path) = &traced.file {
            self.bytes_read += self.folder.files.find(path).map_or(0, |file| file.stored_size());
            match read_json::<WaveFile>(&self.folder.files, path) {
                Ok(file) => rows.extend(file.wave.instructions.into_iter().flatten().filter_map(|row| self.row(row))),
                Err(error) => self.errors.push(error),
            }
        }
        let running = Running { traced, rows, given: (0, 0) };
        self.turns.extend(running.next_turn());
        self.running.insert(slot, running);
        self.sink.progress(self.bytes_read)
    }

    fn row(&mut self, Columns([time, kind, stall, duration, number]): Columns<5>) -> Option<Row> {
        let site = self.sites.entry(number).or_insert_with(|| {
            let Some(&pc) = self.folder.code.rows.get(&number) else { return Some(SiteId::UNKNOWN) };
            let site = self.program.first_site_from(pc, self.code);
            site.filter(|&site| self.program.site(site).pc == pc)
        });
        let [stall, duration] = [stall, duration].map(|cycles| u32::try_from(cycles).unwrap_or(u32::MAX));
        Some(Row { time: Cycles(time), duration: duration.max(stall), stall, site: (*site)?, category: category(kind) })
    }

    /// Gives every whole segment that ends by `time`.
    fn catch_up(&mut self, time: Cycles) {
        while let Some(&Reverse((due, slot, number))) = self.turns.peek()
            && due <= time
        {
            self.turns.pop();
            if let Some(running) = self.running.get_mut(&slot).filter(|running| running.traced.wave.number == number) {
                running.give(false, self.program, self.sink);
                self.turns.extend(running.next_turn());
            }
        }
    }

    fn finish(&mut self, slot: Slot) {
        if let Some(mut running) = self.running.remove(&slot) {
            running.give(true, self.program, self.sink);
        }
    }
}

impl Running {
    /// The last segment is never empty, so that it holds the instruction that ends the wave.
    fn next_turn(&self) -> Option<Reverse<(Cycles, Slot, u64)>> {
        let next = self.rows.get(self.given.0 + SEGMENT_ROWS)?;
        Some(Reverse((next.time, self.traced.wave.slot, self.traced.wave.number)))
    }

    /// Gives one segment or, if it `is_last`, all that is left.
    fn give(&mut self, is_last: bool, program: &Program, sink: &mut dyn Sink) {
        let (mut rows, mut words) = (&self.rows[self.given.0..], &self.traced.words[self.given.1..]);
        if !is_last {
            words = &words[..words.partition_point(|word| word.time < rows[SEGMENT_ROWS].time)];
            rows = &rows[..SEGMENT_ROWS];
        }
        let (is_first, end) = (self.given.0 == 0, is_last.then_some(self.traced.end));
        sink.wave(&WaveSegment { wave: &self.traced.wave, is_first, rows, shader_data: words, end }, program);
        self.given = (self.given.0 + rows.len(), self.given.1 + words.len());
    }
}
