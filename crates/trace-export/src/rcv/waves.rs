//! A file for each traced wave: its instructions, states and waits.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use marker_resolver::{Actor, Context, Ending, Needs, Sites, Visitor};
use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_decoder::{Generation, Slot, State, States, Wave, WaveEnd, WaveSegment};

use super::Engine;
use super::list::{Buffer, List, end_object};
use crate::pass::UntilError;
use crate::tasks::Tasks;

/// By SIMD, slot and number within the slot: the file, and the wave's begin and end.
pub(super) type WaveIndex = BTreeMap<u8, BTreeMap<u8, BTreeMap<usize, (String, u64, u64)>>>;

/// Creating a file costs more than filling it, so short waves' files are saved by other threads, this many bytes at a time.
const BUNDLE_BYTES: usize = 1 << 20;

pub(super) struct WaveFiles<'a>(UntilError<Writer<'a>>);

struct Writer<'a> {
    engine: Engine<'a>,
    open: FxHashMap<Slot, OpenWave>,
    index: WaveIndex,
    /// By site: its row in code.json, and whether it is a wait with known loads.
    lines: Vec<Option<(u32, bool)>>,
    unsaved: Vec<Buffer>,
    unsaved_bytes: usize,
    tasks: Tasks<()>,
}

/// The fields of `wave` that follow its lists.
#[derive(Serialize)]
struct AboutWave<'a> {
    begin: u64,
    end: u64,
    id: usize,
    cu: u8,
    simd: u8,
    slot: u8,
    me_id: u8,
    pipe_id: u8,
    workgroup_id: i32,
    cluster_id: u8,
    waitcnt: Vec<(u32, &'a [(u32, u8)])>,
}

#[derive(Serialize)]
struct AboutFile {
    name: String,
    duration: u64,
    num_insts: u64,
    num_stitched: u64,
}

struct OpenWave {
    name: String,
    number: usize,
    instructions: List,
    unstitched: u64,
    states: States,
    timeline: Timeline,
    waits: BTreeSet<u32>,
}

struct Timeline(UntilError<List>);

impl Timeline {
    fn add(&mut self, state: State, mut cycles: u64) {
        // The viewer reads a length as a signed 32-bit number.
        while cycles > 0 {
            let part = cycles.min(i32::MAX as u64);
            self.0.write(|list| list.push_numbers([state as u64, part]));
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
            unsaved: Vec::new(),
            unsaved_bytes: 0,
            tasks: Tasks::new(),
        })))
    }
}

impl Writer<'_> {
    fn begin(&mut self, wave: &Wave, generation: Generation) -> OpenWave {
        let (simd, slot) = (wave.slot.simd(), wave.slot.wave());
        let number = self.index.entry(simd).or_default().entry(slot).or_default().len();
        let name = format!("se{}_sm{simd}_sl{slot}_wv{number}.json", self.engine.number);
        OpenWave {
            instructions: List::create(self.engine.folder.join(&name), r#"{"wave":{"instructions":["#),
            name,
            number,
            unstitched: 0,
            states: States::new(wave.begin, generation),
            timeline: Timeline(UntilError(Ok(List::held(self.engine.folder)))),
            waits: BTreeSet::new(),
        }
    }

    fn segment(&mut self, segment: &WaveSegment<'_>, sites: &Sites<'_>, generation: Generation) -> io::Result<()> {
        let mut open = match self.open.remove(&segment.wave.slot) {
            Some(open) => open,
            // A wave without instructions gets no file, which would show it as idle throughout.
            None if segment.rows.is_empty() => return Ok(()),
            None => self.begin(segment.wave, generation),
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
            open.instructions.push_numbers([
                row.time.0,
                row.category as u64,
                row.stall.into(),
                row.duration.into(),
                line.into(),
            ])?;
        }
        open.states.fold(segment.rows, segment.end, (), |(), state, cycles| open.timeline.add(state, cycles));
        match segment.end {
            Some(end) => self.end(open, segment.wave, end),
            None => {
                self.open.insert(segment.wave.slot, open);
                Ok(())
            }
        }
    }

    fn end(&mut self, open: OpenWave, wave: &Wave, end: WaveEnd) -> io::Result<()> {
        let (slot, launch, count) = (wave.slot, wave.launch, open.instructions.count);
        let about_wave = AboutWave {
            begin: wave.begin.0,
            end: end.time.0,
            id: open.number,
            cu: slot.cu_number(),
            simd: slot.simd(),
            slot: slot.wave(),
            me_id: launch.queue.engine,
            pipe_id: launch.queue.pipe,
            workgroup_id: launch.workgroup.map_or(-1, i32::from),
            cluster_id: launch.cluster,
            waitcnt: open.waits.iter().map(|wait| (*wait, &self.engine.code.loads[wait][..])).collect(),
        };
        let about_file = AboutFile {
            name: format!("SE{}", self.engine.number),
            duration: end.time.since(wave.begin),
            num_insts: count,
            num_stitched: count - open.unstitched,
        };

        let mut file = open.instructions.close();
        file.write_all(b",")?;
        List::write_field(&mut file, "timeline", [open.timeline.0.0?])?;
        end_object(&mut file, &about_wave)?;
        end_object(&mut file, &about_file)?;
        let in_slot = self.index.entry(slot.simd()).or_default().entry(slot.wave()).or_default();
        in_slot.insert(open.number, (open.name, wave.begin.0, end.time.0));
        if !file.is_short() {
            return file.save();
        }
        self.unsaved_bytes += file.len();
        self.unsaved.push(file);
        if self.unsaved_bytes >= BUNDLE_BYTES {
            let files = std::mem::take(&mut self.unsaved);
            self.unsaved_bytes = 0;
            self.tasks.start(|| files.into_iter().try_for_each(Buffer::save))?;
        }
        Ok(())
    }
}

impl Visitor for WaveFiles<'_> {
    type Output = io::Result<WaveIndex>;

    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn wave(&mut self, _: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, cx: &Context<'_>) {
        if let Some(header) = cx.header() {
            self.0.write(|writer| writer.segment(segment, sites, header.generation));
        }
    }

    fn wants_more(&self) -> bool {
        self.0.0.is_ok()
    }

    fn finish(self, _: &Ending<'_>, _: &Context<'_>) -> Self::Output {
        let mut writer = self.0.0?;
        writer.unsaved.into_iter().try_for_each(Buffer::save)?;
        while writer.tasks.oldest()?.is_some() {}
        Ok(writer.index)
    }
}
