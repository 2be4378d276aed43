//! The sites that one trace ran: their own table, and the columns that follow from them in that of instructions.

use std::sync::{Arc, Mutex, PoisonError};

use marker_resolver::{Capture, Context, Location, Place, Sites};
use rustc_hash::FxHashMap;
use trace_analysis::{Costs, Description};
use trace_decoder::{Row, SiteId};

use super::rows::{Dictionary, Rows};
use super::{Cell, Cells, Destination, Table, Values};

const NOT_RUN: u32 = u32::MAX;

/// Traces mostly run the same code, so each site is looked up once for all of them.
#[derive(Default)]
pub(super) struct Descriptions(Mutex<FxHashMap<Place, Arc<Description>>>);

impl Descriptions {
    fn get(&self, capture: &Capture, place: Place) -> Arc<Description> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known().get(&place).cloned();
        found.unwrap_or_else(|| {
            let description = Arc::new(Description::of(capture, place));
            known().insert(place, description.clone());
            description
        })
    }
}

pub(super) struct SiteTable<'a> {
    known: &'a Descriptions,
    /// By the decoder's site, whose number depends on the worker: its place in `cells`.
    indices: Vec<u32>,
    /// The columns `site`, `address`, `text`, `unit` and `source`, in the order in which the sites first ran.
    cells: [Arc<Vec<Cell>>; 5],
    /// Of the last three.
    dictionaries: [Dictionary; 3],
    lines: FxHashMap<Location, Cell>,
    /// Those with a known address, by their number in the tables.
    described: Vec<Arc<Description>>,
}

impl<'a> SiteTable<'a> {
    pub fn new(known: &'a Descriptions) -> Self {
        let (indices, cells, dictionaries, lines, described) = Default::default();
        SiteTable { known, indices, cells, dictionaries, lines, described }
    }

    /// The index of the row's site, for [`columns`](Self::columns).
    #[inline(always)]
    pub fn index(&mut self, row: &Row, sites: &Sites<'_>, capture: &Capture) -> u32 {
        match self.indices.get(row.site.index()) {
            Some(&index) if index != NOT_RUN => index,
            _ => self.add(row.site, sites, capture),
        }
    }

    #[cold]
    fn add(&mut self, site: SiteId, sites: &Sites<'_>, capture: &Capture) -> u32 {
        let cells = sites.place(site).map_or([None; 5], |place| {
            let (description, [texts, units, sources]) = (self.known.get(capture, place), &mut self.dictionaries);
            let (text, unit) = (texts.key(&description.text), units.key(description.class().name()));
            let line = description.line().map(|line| self.lines.entry(line));
            let source = line.and_then(|line| *line.or_insert_with_key(|line| sources.key(&line.to_string())));
            self.described.push(description);
            [Some(self.described.len() as u64 - 1), Some(place.address), text, unit, source]
        });
        let index = self.cells[0].len() as u32;
        self.cells.iter_mut().zip(cells).for_each(|(column, cell)| Arc::make_mut(column).push(cell));
        self.indices.resize(self.indices.len().max(site.index() + 1), NOT_RUN);
        self.indices[site.index()] = index;
        index
    }

    /// The columns `site`, `address`, `text`, `unit` and `source` for rows with these `indices`.
    pub fn columns(&self, indices: Vec<u32>) -> [Values; 5] {
        let indices = Arc::new(indices);
        std::array::from_fn(|column| Values {
            cells: Cells::Lookup { indices: indices.clone(), table: self.cells[column].clone() },
            texts: column.checked_sub(2).map(|text| self.dictionaries[text].texts.clone()).unwrap_or_default(),
        })
    }

    pub fn pass_on(&self, trace: Cell, costs: &Costs, cx: &Context<'_>, destination: &mut impl Destination) {
        let mut rows = Rows::new(Table::Sites);
        for (number, site) in (0..).zip(&self.described) {
            let Description { place, text, source } = &**site;
            let names = [
                rows.key("instruction", text),
                cx.function_at(*place).and_then(|function| rows.key("function_name", &function.name)),
                source.as_ref().and_then(|source| rows.key("file", &source.file)),
                source.as_ref().map(|source| source.line.into()),
            ];
            let cost = costs.by_place.get(place).copied().unwrap_or_default();
            rows.push(&[
                &[trace],
                &[number, cx.capture().object(place.object).load_id().0, place.address].map(Some),
                &names,
                &[cost.hits, cost.latency, cost.stall, cost.idle, cost.time].map(Some),
            ]);
            rows.pass_on_if_full(destination);
        }
        rows.pass_on(destination);
    }
}
