//! The part of a trace's overview that takes a look at every instruction. Any of the trace's threads works on it.

use std::collections::BTreeMap;
use std::ops::Range;

use marker_resolver::time::is_instruction;
use marker_resolver::{Context, Sites};
use trace_decoder::{Category, Cycles, Row, SiteId, Slot, Wave, WaveEnd, WaveSegment};
use workers::Task;

use super::activity::{Activity, LANES, Sums, simd_index};
use super::columns::Columns;
use super::data::Occurrence;
use super::examples::Examples;
use super::operations::Operations;
use super::sketch::{LEAST, LEAST_COLUMN};

/// About a millisecond of work.
const BATCH_ROWS: usize = 1 << 16;

pub(super) struct RowSketch {
    trace: u32,
    /// Of states and units together.
    most_columns: usize,
    waves: BTreeMap<Slot, Activity>,
    /// The messages with which waves' latest segments ended.
    messages: BTreeMap<Slot, Row>,
    /// By slot index.
    pub states: BTreeMap<u16, Columns<4>>,
    /// By the index of the SIMD's first slot.
    pub units: BTreeMap<u16, Columns<LANES>>,
    /// By site index.
    pub examples: Vec<Examples>,
    /// How many instructions begin in each column.
    pub load: Columns<1>,
}

#[derive(Default)]
struct Batch {
    rows: Vec<Row>,
    segments: Vec<(Wave, Range<usize>, Option<WaveEnd>)>,
}

/// Gathers segments into batches, and has one added to the sketch while the next fills.
pub(super) struct RowSketcher {
    operations: Operations,
    filling: Batch,
    /// Either this or `task` has the sketch.
    idle: Option<RowSketch>,
    task: Option<Task<(RowSketch, Batch)>>,
}

impl RowSketcher {
    pub fn new(trace: u32, most_columns: usize, load: Columns<1>) -> RowSketcher {
        let (waves, messages, states, units, examples, operations, filling) = Default::default();
        let sketch = RowSketch { trace, most_columns, waves, messages, states, units, examples, load };
        RowSketcher { operations, filling, idle: Some(sketch), task: None }
    }

    pub fn add(&mut self, segment: &WaveSegment<'_>, sites: &Sites<'_>, cx: &Context<'_>) {
        for row in segment.rows {
            self.operations.look_up(row, cx.capture(), || sites.place(row.site).zip(cx.architecture()));
        }
        let Batch { rows, segments } = &mut self.filling;
        segments.push((*segment.wave, rows.len()..rows.len() + segment.rows.len(), segment.end));
        rows.extend_from_slice(segment.rows);
        if rows.len() >= BATCH_ROWS {
            let (mut sketch, empty) = self.wait();
            let (mut batch, operations) = (std::mem::replace(&mut self.filling, empty), self.operations.clone());
            self.task = Some(workers::spawn(move || {
                sketch.add_batch(&mut batch, &operations);
                (sketch, batch)
            }));
        }
    }

    /// The sketch, and an empty batch.
    fn wait(&mut self) -> (RowSketch, Batch) {
        let first = || self.idle.take().map(|sketch| (sketch, Batch::default()));
        self.task.take().map(Task::join).or_else(first).expect("one of the two has the sketch")
    }

    /// All its states and units then have columns of one width.
    pub fn finish(mut self) -> RowSketch {
        let (mut sketch, _) = self.wait();
        sketch.add_batch(&mut self.filling, &self.operations);
        let most = sketch.columns_each();
        let mut all: Vec<_> = sketch.states.values_mut().chain(sketch.units.values_mut()).collect();
        all.iter_mut().for_each(|columns| columns.limit(most));
        let width = all.iter().map(|columns| columns.width()).max().unwrap_or(0);
        all.iter_mut().for_each(|columns| columns.widen_to(width));
        sketch
    }
}

impl RowSketch {
    /// The columns of each slot's states and each SIMD's units.
    fn columns_each(&self) -> usize {
        (self.most_columns / (self.states.len() + self.units.len()).max(1)).max(LEAST)
    }

    /// Empties `batch`.
    fn add_batch(&mut self, batch: &mut Batch, operations: &Operations) {
        for (wave, rows, end) in batch.segments.drain(..) {
            let segment = WaveSegment { wave: &wave, is_first: false, rows: &batch.rows[rows], shader_data: &[], end };
            self.add_activity(&segment, operations);
            self.add_examples(&segment);
        }
        batch.rows.clear();
    }

    fn add_activity(&mut self, segment: &WaveSegment<'_>, operations: &Operations) {
        let (slot, most) = (segment.wave.slot, self.columns_each());
        let new = || Columns::new(LEAST_COLUMN, most);
        let states = self.states.entry(slot.index() as u16).or_insert_with(new);
        let units = self.units.entry(simd_index(slot)).or_insert_with(new);
        states.limit(most);
        units.limit(most);
        let sums = &mut Sums { states, units, place: |time: Cycles| time.0 };
        let mut activity = self.waves.remove(&slot).unwrap_or_else(|| Activity::new(segment.wave.begin));
        activity.segment(segment, operations, sums);
        match segment.end {
            Some(end) => activity.finish(end, sums),
            None => drop(self.waves.insert(slot, activity)),
        }
    }

    /// On gfx9 a barrier is a message and then a wait, which count as one occurrence.
    fn add_examples(&mut self, segment: &WaveSegment<'_>) {
        let slot = segment.wave.slot;
        let mut message = self.messages.remove(&slot);
        for row in segment.rows.iter().filter(|row| is_instruction(row)) {
            self.load.at(row.time.0)[0] += 1;
            match message.take() {
                Some(first) if first.site == row.site => {
                    self.add_example(slot, row.site, first.time..row.end());
                    continue;
                }
                Some(other) => self.add_example(slot, other.site, other.time..other.end()),
                None => {}
            }
            match row.category {
                Category::Message => message = Some(*row),
                _ => self.add_example(slot, row.site, row.time..row.end()),
            }
        }
        match (message, segment.end) {
            (Some(last), Some(_)) => self.add_example(slot, last.site, last.time..last.end()),
            (message, _) => self.messages.extend(message.map(|row| (slot, row))),
        }
    }

    #[inline(always)]
    fn add_example(&mut self, slot: Slot, site: SiteId, time: Range<Cycles>) {
        if site.index() >= self.examples.len() {
            self.examples.resize(site.index() + 1, Examples::default());
        }
        let (trace, slot, length) = (self.trace, slot.index() as u16, time.end.since(time.start));
        self.examples[site.index()].add(Occurrence { trace, slot, depth: -1, begin: time.start.0, length }, length);
    }
}
