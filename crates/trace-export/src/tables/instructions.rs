//! The tables of instructions that ran, and of their sites.

use std::sync::{Arc, Mutex, PoisonError};

use marker_resolver::loops::{LoopId, LoopTable, Trips};
use marker_resolver::time::is_instruction;
use marker_resolver::{Actor, Capture, Context, Place, Sites};
use rustc_hash::FxHashMap;
use trace_analysis::{Costs, Description};
use trace_decoder::{Row, Slot, WaveSegment};

use super::batch::{Cell, Rows};
use super::{Destination, Table};

/// Traces mostly run the same code, so each site is looked up once for all of them.
#[derive(Default)]
pub(super) struct Descriptions(Mutex<FxHashMap<Place, Arc<Description>>>);

impl Descriptions {
    fn get(&self, capture: &Capture, place: Place) -> Arc<Description> {
        let describe = || Arc::new(Description::of(capture, place));
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(place).or_insert_with(describe).clone()
    }
}

/// The cells that all rows of one site have in common.
#[derive(Clone, Copy, Default)]
struct SiteCells {
    has_run: bool,
    site: Cell,
    address: Cell,
    text: Cell,
    unit: Cell,
    source: Cell,
}

pub(super) struct InstructionRows {
    /// `None` if only the sites are wanted.
    rows: Option<Rows>,
    trace: Cell,
    place: [Cell; 2],
    /// By the decoder's site, whose number depends on the worker.
    cells: Vec<SiteCells>,
    /// By their number in the tables, which counts them in the order of their first run.
    sites: Vec<Arc<Description>>,
    loops: Loops,
}

/// Follows every wave through its loops.
#[derive(Default)]
struct Loops {
    table: LoopTable,
    waves: FxHashMap<Slot, Trips>,
}

impl Loops {
    /// Divides `rows` into runs, each with its length, its innermost loop's address, and its trip of that loop.
    fn runs(&mut self, slot: Slot, rows: &[Row], sites: &Sites<'_>, cx: &Context<'_>) -> Vec<(usize, [Cell; 2])> {
        let (trips, mut runs) = (self.waves.entry(slot).or_default(), Vec::new());
        let (mut start, mut current) = (0, trips.current());
        let cells = |current: Option<(LoopId, u32)>, table: &LoopTable| {
            let address = current.map(|(id, _)| table.loops()[id.index()].header().address);
            [address, current.map(|(_, trip)| trip.into()).filter(|&trip| trip > 0)]
        };
        for (at, row) in rows.iter().enumerate().filter(|(_, row)| is_instruction(row)) {
            let mut has_changed = false;
            trips.row(row, &mut self.table, sites, cx, |_| has_changed = true);
            if has_changed {
                runs.push((at - start, cells(current, &self.table)));
                (start, current) = (at, trips.current());
            }
        }
        runs.push((rows.len() - start, cells(current, &self.table)));
        runs
    }
}

impl InstructionRows {
    pub fn new(rows: Option<Rows>, trace: Cell, place: [Cell; 2]) -> Self {
        InstructionRows { rows, trace, place, cells: Vec::new(), sites: Vec::new(), loops: Loops::default() }
    }

    /// Looks up the sites that run for the first time in `segment`.
    pub fn describe(&mut self, segment: &WaveSegment<'_>, sites: &Sites<'_>, capture: &Capture, known: &Descriptions) {
        self.cells.resize(sites.program().site_count(), SiteCells::default());
        for row in segment.rows {
            let cells = &mut self.cells[row.site.index()];
            if cells.has_run {
                continue;
            }
            cells.has_run = true;
            let Some(description) = sites.place(row.site).map(|place| known.get(capture, place)) else { continue };
            (cells.site, cells.address) = (Some(self.sites.len() as u64), Some(description.place.address));
            if let Some(rows) = &mut self.rows {
                cells.text = rows.key("text", &description.text);
                cells.unit = rows.key("unit", description.class().name());
                cells.source = description.line().and_then(|line| rows.key("source", &line.to_string()));
            }
            self.sites.push(description);
        }
    }

    /// Fills one column after the other, which is several times as fast as row by row.
    pub fn add(
        &mut self,
        actor: &Actor,
        segment: &WaveSegment<'_>,
        sites: &Sites<'_>,
        cx: &Context<'_>,
        destination: &mut impl Destination,
    ) {
        let Some(table) = &mut self.rows else { return };
        let (slot, mut rest) = (segment.wave.slot, segment.rows);
        while !rest.is_empty() {
            let rows;
            (rows, rest) = rest.split_at(rest.len().min(table.room()));
            let runs = self.loops.runs(slot, rows, sites, cx);
            let sites = rows.iter().map(|row| &self.cells[row.site.index()]);
            let mut columns = table.add(rows.len());
            columns.next().repeat(self.trace, rows.len());
            columns.next().repeat(Some(actor.number), rows.len());
            columns.next().extend(sites.clone().map(|site| site.site));
            columns.next().extend(rows.iter().map(|row| Some(row.category as u64)));
            columns.next().extend(rows.iter().map(|row| Some(row.time.0)));
            columns.next().extend(rows.iter().map(|row| Some(row.duration.into())));
            columns.next().extend(rows.iter().map(|row| Some(row.stall.into())));
            for cell in self.place.into_iter().chain([slot.cu(), slot.simd(), slot.wave()].map(|it| Some(it.into()))) {
                columns.next().repeat(cell, rows.len());
            }
            columns.next().extend(sites.clone().map(|site| site.address));
            columns.next().extend(sites.clone().map(|site| site.text));
            columns.next().extend(sites.clone().map(|site| site.unit));
            columns.next().extend(sites.clone().map(|site| site.source));
            for cell in 0..2 {
                let column = columns.next();
                runs.iter().for_each(|(length, cells)| column.repeat(cells[cell], *length));
            }
            columns.finish();
            table.pass_on_if_full(destination);
        }
        if segment.end.is_some() {
            self.loops.waves.remove(&slot);
        }
    }

    /// With `costs`, the table of sites follows.
    pub fn finish(self, capture: &Capture, costs: Option<&Costs>, destination: &mut impl Destination) {
        if let Some(mut rows) = self.rows {
            rows.pass_on(destination);
        }
        let Some(costs) = costs else { return };
        let mut rows = Rows::new(Table::Sites);
        for (number, site) in (0..).zip(&self.sites) {
            let Description { place, text, function, source } = &**site;
            let names = [
                rows.key("instruction", text),
                function.as_ref().and_then(|function| rows.key("function_name", function)),
                source.as_ref().and_then(|source| rows.key("file", &source.file)),
                source.as_ref().map(|source| source.line.into()),
            ];
            let cost = costs.by_place.get(place).copied().unwrap_or_default();
            rows.push(&[
                &[self.trace],
                &[number, capture.object(place.object).load_id().0, place.address].map(Some),
                &names,
                &[cost.hits, cost.latency, cost.stall, cost.idle, cost.time].map(Some),
            ]);
            rows.pass_on_if_full(destination);
        }
        rows.pass_on(destination);
    }
}
