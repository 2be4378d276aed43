//! A file for each traced wave: its instructions, states and waits.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};

use marker_resolver::{Actor, Context, Ending, Needs, Sites, Visitor};
use rustc_hash::FxHashMap;
use serde_json::json;
use trace_decoder::{Slot, State, States, Wave, WaveEnd, WaveSegment};

use super::Engine;
use super::list::{HeldList, List, end_object};
use crate::pass::UntilError;

/// By SIMD, slot and number within the slot: the file, and the wave's begin and end.
pub(super) type WaveIndex = BTreeMap<u8, BTreeMap<u8, BTreeMap<usize, (String, u64, u64)>>>;

pub(super) struct WaveFiles<'a>(UntilError<Writer<'a>>);

struct Writer<'a> {
    engine: Engine<'a>,
    open: FxHashMap<Slot, OpenWave>,
    index: WaveIndex,
    /// By site: its row in code.json, and whether it is a wait with known loads.
    lines: Vec<Option<(u32, bool)>>,
}

struct OpenWave {
    name: String,
    number: usize,
    instructions: List<File>,
    unstitched: u64,
    states: States,
    timeline: Timeline,
    waits: BTreeSet<u32>,
}

struct Timeline(UntilError<HeldList>);

impl Timeline {
    fn add(&mut self, state: State, mut cycles: u64) {
        // The viewer reads a length as a signed 32-bit number.
        while cycles > 0 {
            let part = cycles.min(i32::MAX as u64);
            self.0.write(|list| list.push(&(state as u8, part)));
            cycles -= part;
        }
    }
}

impl<'a> WaveFiles<'a> {
    pub fn new(engine: Engine<'a>) -> Self {
        WaveFiles(UntilError(Ok(Writer {
            engine,
            open: FxHashMap::default(),
            index: WaveIndex::new(),
            lines: Vec::new(),
        })))
    }
}

impl Writer<'_> {
    fn begin(&mut self, wave: &Wave) -> io::Result<OpenWave> {
        let (simd, slot) = (wave.slot.simd(), wave.slot.wave());
        let number = self.index.entry(simd).or_default().entry(slot).or_default().len();
        let name = format!("se{}_sm{simd}_sl{slot}_wv{number}.json", self.engine.number);
        Ok(OpenWave {
            instructions: List::create(&self.engine.folder.join(&name), r#"{"wave":{"instructions":["#)?,
            name,
            number,
            unstitched: 0,
            states: States::new(wave.begin),
            timeline: Timeline(UntilError(Ok(HeldList::held(self.engine.folder)))),
            waits: BTreeSet::new(),
        })
    }

    fn segment(&mut self, segment: &WaveSegment<'_>, sites: &Sites<'_>) -> io::Result<()> {
        let mut open = match self.open.remove(&segment.wave.slot) {
            Some(open) => open,
            // A wave without instructions gets no file, which would show it as idle throughout.
            None if segment.rows.is_empty() => return Ok(()),
            None => self.begin(segment.wave)?,
        };
        let code = self.engine.code;
        self.lines.resize(sites.program().site_count(), None);
        for row in segment.rows {
            let (line, is_wait) = *self.lines[row.site.index()].get_or_insert_with(|| {
                let line = code.line(sites.place(row.site));
                (line, code.loads.contains_key(&line))
            });
            if is_wait {
                open.waits.insert(line);
            }
            open.unstitched += u64::from(line == code.line(None));
            open.instructions.push(&(row.time.0, row.category as u8, row.stall, row.duration, line))?;
        }
        open.states.extend(segment.rows, |state, cycles| open.timeline.add(state, cycles));
        match segment.end {
            Some(end) => self.end(open, segment.wave, end),
            None => {
                self.open.insert(segment.wave.slot, open);
                Ok(())
            }
        }
    }

    fn end(&mut self, mut open: OpenWave, wave: &Wave, end: WaveEnd) -> io::Result<()> {
        open.states.finish(end.time, |state, cycles| open.timeline.add(state, cycles));
        let loads = |wait| self.engine.code.loads[wait].iter().map(|&load| (load, 0)).collect::<Vec<_>>();
        let (slot, launch, count) = (wave.slot, wave.launch, open.instructions.count);
        let about_wave = json!({
            "id": open.number, "cu": slot.cu_number(), "simd": slot.simd(), "slot": slot.wave(),
            "begin": wave.begin.0, "end": end.time.0,
            "me_id": launch.queue.engine, "pipe_id": launch.queue.pipe,
            "workgroup_id": launch.workgroup.map_or(-1, i32::from), "cluster_id": launch.cluster,
            "waitcnt": open.waits.iter().map(|wait| (wait, loads(wait))).collect::<Vec<_>>(),
        });
        let about_file = json!({
            "name": format!("SE{}", self.engine.number), "duration": end.time.since(wave.begin),
            "num_insts": count, "num_stitched": count - open.unstitched,
        });

        let mut file = open.instructions.close()?;
        file.write_all(b",")?;
        HeldList::write_field(&mut file, "timeline", [open.timeline.0.0?])?;
        end_object(&mut file, &about_wave)?;
        end_object(&mut file, &about_file)?;
        let in_slot = self.index.entry(slot.simd()).or_default().entry(slot.wave()).or_default();
        in_slot.insert(open.number, (open.name, wave.begin.0, end.time.0));
        file.flush()
    }
}

impl Visitor for WaveFiles<'_> {
    type Output = io::Result<WaveIndex>;

    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn wave(&mut self, _: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, _: &Context<'_>) {
        self.0.write(|writer| writer.segment(segment, sites));
    }

    fn wants_more(&self) -> bool {
        self.0.0.is_ok()
    }

    fn finish(self, _: &Ending<'_>, _: &Context<'_>) -> Self::Output {
        Ok(self.0.0?.index)
    }
}
