//! The table of instructions that ran. Only their times, categories and sites are stored for each row.

use marker_resolver::loops::{LoopTable, Trips};
use marker_resolver::time::is_instruction;
use marker_resolver::{Actor, Context, Sites};
use rustc_hash::FxHashMap;
use trace_decoder::{Row, Slot, WaveSegment};

use super::rows::take_list;
use super::sites::SiteTable;
use super::{Batch, Cell, Cells, Destination, Table, Values};

#[derive(Default)]
pub(super) struct InstructionRows {
    /// The trace, the dispatch and the engine.
    origin: [Cell; 3],
    loops: LoopTable,
    waves: FxHashMap<Slot, Trips>,
    sites: Vec<u32>,
    categories: Vec<u32>,
    times: Vec<u64>,
    durations: Vec<u32>,
    stalls: Vec<u32>,
    /// The wave, compute unit, SIMD and slot.
    wave_runs: [Runs; 4],
    /// The innermost loop's address, and the trip of that loop.
    loop_runs: [Runs; 2],
}

#[derive(Default)]
struct Runs(Vec<(Cell, usize)>);

impl Runs {
    fn add(&mut self, cell: Cell, rows: usize) {
        match self.0.last_mut() {
            Some((last, length)) if *last == cell => *length += rows,
            _ => self.0.extend((rows > 0).then_some((cell, rows))),
        }
    }

    fn take(&mut self) -> Values {
        Cells::Runs(std::mem::take(&mut self.0)).into()
    }
}

impl InstructionRows {
    pub fn new(origin: [Cell; 3]) -> Self {
        InstructionRows { origin, ..Self::default() }
    }

    pub fn add<D: Destination>(
        &mut self,
        (actor, segment): (&Actor, &WaveSegment<'_>),
        table: &mut SiteTable<'_>,
        sites: &Sites<'_>,
        cx: &Context<'_>,
        destination: &mut D,
    ) {
        let (slot, mut rest) = (segment.wave.slot, segment.rows);
        let wave = [actor.number, slot.cu().into(), slot.simd().into(), slot.wave().into()];
        while !rest.is_empty() {
            let rows;
            (rows, rest) = rest.split_at(rest.len().min(D::BATCH_ROWS - self.times.len()));
            self.sites.extend(rows.iter().map(|row| table.index(row, sites, cx.capture())));
            self.categories.extend(rows.iter().map(|row| row.category as u32));
            self.times.extend(rows.iter().map(|row| row.time.0));
            self.durations.extend(rows.iter().map(|row| row.duration));
            self.stalls.extend(rows.iter().map(|row| row.stall));
            self.wave_runs.iter_mut().zip(wave).for_each(|(runs, number)| runs.add(Some(number), rows.len()));
            self.follow_loops(slot, rows, sites, cx);
            if self.times.len() == D::BATCH_ROWS {
                self.pass_on(table, destination);
            }
        }
        if segment.end.is_some() {
            self.waves.remove(&slot);
        }
    }

    fn follow_loops(&mut self, slot: Slot, rows: &[Row], sites: &Sites<'_>, cx: &Context<'_>) {
        let trips = self.waves.entry(slot).or_default();
        let (mut start, mut current) = (0, trips.current());
        let mut end_run = |end: usize, next, table: &LoopTable| {
            let (ended, rows) = (std::mem::replace(&mut current, next), end - std::mem::replace(&mut start, end));
            self.loop_runs[0].add(ended.map(|(id, _)| table.loops()[id.index()].header().address), rows);
            self.loop_runs[1].add(ended.map(|(_, trip)| trip.into()).filter(|&trip| trip > 0), rows);
        };
        for (at, row) in rows.iter().enumerate().filter(|(_, row)| is_instruction(row)) {
            let mut has_changed = false;
            trips.row(row, &mut self.loops, sites, cx, |_| has_changed = true);
            if has_changed {
                end_run(at, trips.current(), &self.loops);
            }
        }
        end_run(rows.len(), None, &self.loops);
    }

    /// Passes on the rows so far, if there are any.
    pub fn pass_on(&mut self, table: &SiteTable<'_>, destination: &mut impl Destination) {
        let rows = self.times.len();
        if rows == 0 {
            return;
        }
        let [trace, dispatch, engine] = self.origin.map(|cell| Cells::Runs(vec![(cell, rows)]).into());
        let [wave, cu, simd, slot] = self.wave_runs.each_mut().map(Runs::take);
        let [site, address, text, unit, source] = table.columns(take_list(&mut self.sites));
        let [category, latency, stall] = [&mut self.categories, &mut self.durations, &mut self.stalls]
            .map(|list| Cells::Narrow(take_list(list)).into());
        let start_time = Cells::Plain { numbers: take_list(&mut self.times), valid: None }.into();
        let mut columns = vec![trace, wave, site, category, start_time, latency, stall];
        columns.extend([dispatch, engine, cu, simd, slot, address, text, unit, source]);
        columns.extend(self.loop_runs.each_mut().map(Runs::take));
        destination.accept(Batch { table: Table::Instructions, rows, columns });
    }
}
