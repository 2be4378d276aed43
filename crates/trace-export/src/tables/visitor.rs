//! Turns one trace into rows.

use marker_resolver::time::StateCycles;
use marker_resolver::{
    Actor, Capture, Context, Dispatch, Ending, Needs, Origin, ScopeId, Sites, Span, Trace, Track, Unit, Visitor,
};
use rustc_hash::FxHashSet;
use trace_analysis::CostVisitor;
use trace_decoder::{CounterSample, Event, Occupancy, WaveSegment};
use twox_hash::XxHash64;

use super::dispatches::{Observer, Summary};
use super::instructions::InstructionRows;
use super::rows::Rows;
use super::sites::{Descriptions, SiteTable};
use super::{Batch, Cell, Table};

/// Takes the batches of one trace, on the thread that reads it.
pub(crate) trait Destination: Send {
    type Output: Send;
    /// The most rows in a batch.
    const BATCH_ROWS: usize;

    fn accept(&mut self, batch: Batch);
    /// Whether it wants more.
    fn is_open(&self) -> bool;
    /// `is_selected` is false for a trace that has nothing to show, or only kernels that were not asked for.
    fn finish(self, is_selected: bool) -> Self::Output;
}

/// What the visitors of one pass share.
pub(crate) struct Source<'a> {
    pub capture: &'a Capture,
    /// By trace: its key in every table.
    pub ids: Vec<u64>,
    tables: &'a [Table],
    descriptions: Descriptions,
}

impl<'a> Source<'a> {
    /// For a pass that fills `tables`. A trace's key is the same each time that it is read under the same `name`.
    pub fn new(capture: &'a Capture, name: &str, tables: &'a [Table]) -> Self {
        let mut taken = FxHashSet::default();
        let unique_id = |trace| (hash(capture, trace, name)..).find(|&id| taken.insert(id));
        let ids = capture.traces().iter().filter_map(unique_id).collect();
        Source { capture, ids, tables, descriptions: Descriptions::default() }
    }

    /// Its output is the destination's, and what [`dispatch_rows`](super::dispatch_rows) needs of a selected trace.
    pub fn visitor<D: Destination>(&self, trace: &Trace, destination: D) -> TableVisitor<'_, D> {
        let rows = |table| self.tables.contains(&table).then(|| Rows::new(table));
        let place = [self.capture.dispatches()[trace.dispatch].id, trace.engine.map(u64::from)];
        let (id, has_sites) = (Some(self.ids[trace.index]), self.tables.contains(&Table::Sites));
        TableVisitor {
            source: self,
            destination,
            id,
            place,
            dispatch: &self.capture.dispatches()[trace.dispatch],
            is_selected: self.capture.unit() == Unit::Nanoseconds,
            waves: rows(Table::Waves),
            spans: rows(Table::Spans),
            span_labels: Vec::new(),
            partial_scopes: Default::default(),
            counters: rows(Table::Counters),
            counter_keys: Vec::new(),
            instructions: self
                .tables
                .contains(&Table::Instructions)
                .then(|| InstructionRows::new([id, place[0], place[1]])),
            sites: SiteTable::new(&self.descriptions),
            costs: has_sites.then(CostVisitor::default),
            observer: Observer::default(),
        }
    }
}

/// Names repeat from run to run; the timing in the first bytes does not. Stored data sets depend on this rule.
fn hash(capture: &Capture, trace: &Trace, name: &str) -> u64 {
    let process = &capture.dispatches()[trace.dispatch].process;
    let file_name = trace.file_name();
    let mut identity = format!("{name}\0{process}\0{file_name}\0{}\0", trace.size).into_bytes();
    // The verdict names an unreadable file.
    identity.extend(trace.first_bytes(256 << 10));
    XxHash64::oneshot(0, &identity) >> 2
}

pub(crate) struct TableVisitor<'a, D> {
    source: &'a Source<'a>,
    destination: D,
    id: Cell,
    /// The dispatch and the engine.
    place: [Cell; 2],
    dispatch: &'a Dispatch,
    is_selected: bool,
    waves: Option<Rows>,
    spans: Option<Rows>,
    /// By scope and origin: the name, the source and the origin.
    span_labels: Vec<[Option<[Cell; 3]>; Origin::ALL.len()]>,
    /// How many of [`Context::partial_scopes`] have been seen, and those.
    partial_scopes: (usize, FxHashSet<ScopeId>),
    counters: Option<Rows>,
    /// By a counter's number.
    counter_keys: Vec<Cell>,
    instructions: Option<InstructionRows>,
    sites: SiteTable<'a>,
    /// For the table of sites.
    costs: Option<CostVisitor>,
    observer: Observer,
}

fn states(cycles: Option<StateCycles>) -> [Cell; 4] {
    cycles.map_or([None; 4], |it| [it.executing, it.stalled, it.waiting, it.idle].map(Some))
}

fn flags<const N: usize>(flags: [bool; N]) -> [Cell; N] {
    flags.map(|flag| Some(flag.into()))
}

impl<D: Destination> Visitor for TableVisitor<'_, D> {
    type Output = (D::Output, Option<Summary>);

    fn needs(&self) -> Needs {
        let instructions = self.instructions.is_some() || self.costs.is_some();
        Needs {
            // A pass that reads neither instructions nor markers would find the capture empty.
            spans: self.waves.is_some() || self.spans.is_some() || !instructions,
            trips: self.spans.is_some(),
            instructions,
            hardware: self.counters.is_some(),
            ..Needs::default()
        }
    }

    fn span(&mut self, actor: &Actor, span: &Span<'_>, cx: &Context<'_>) {
        self.is_selected = true;
        let (key, times) = ([self.id, Some(actor.number)], [span.begin, span.duration()].map(Some));
        let scope = cx.scope(span.scope);
        if let (Some(rows), Track::Slot(slot), Origin::Wave) = (&mut self.waves, actor.track, span.origin) {
            let kernel = rows.key("kernel", &scope.name);
            let place = [slot.array(), slot.cu(), slot.simd(), slot.wave()].map(|part| Some(part.into()));
            let states = states(span.states.map(|states| states.total));
            rows.push(&[&key, &[kernel], &place, &times, &flags([span.cut_off, span.bare]), &states]);
            rows.pass_on_if_full(&mut self.destination);
        }
        if let Some(rows) = self.spans.as_mut().filter(|_| !span.bare) {
            self.span_labels.resize(cx.scopes().len(), Default::default());
            let label = self.span_labels[span.scope.index()][span.origin as usize].get_or_insert_with(|| {
                let source = scope.source.as_ref().and_then(|source| rows.key("source", &source.to_string()));
                [rows.key("name", &scope.name), source, rows.key("origin", span.origin.name())]
            });
            let trip = (span.origin == Origin::Trip).then_some(span.trip.into());
            let flags = flags([!span.resumed && trip.is_none(), span.recursive, span.cut_off]);
            let states = states(span.states.map(|states| states.own));
            let (seen, partial) = &mut self.partial_scopes;
            partial.extend(&cx.partial_scopes()[std::mem::replace(seen, cx.partial_scopes().len())..]);
            let last = [trip, Some(partial.contains(&span.scope).into())];
            rows.push(&[&key, label, &[Some(span.depth.into())], &times, &[Some(span.own)], &flags, &states, &last]);
            rows.pass_on_if_full(&mut self.destination);
        }
    }

    fn wave(&mut self, actor: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, cx: &Context<'_>) {
        self.is_selected = true;
        if let Some(costs) = &mut self.costs {
            costs.wave(actor, segment, sites, cx);
        }
        if let Some(instructions) = &mut self.instructions {
            instructions.add((actor, segment), &mut self.sites, sites, cx, &mut self.destination);
        } else if self.costs.is_some() {
            segment.rows.iter().for_each(|row| _ = self.sites.index(row, sites, cx.capture()));
        }
    }

    fn occupancy(&mut self, record: &Occupancy, _: ScopeId, _: &Context<'_>) {
        self.is_selected = true;
        self.observer.occupancy(record);
    }

    fn event(&mut self, event: &Event, _: &Context<'_>) {
        self.observer.event(event);
    }

    fn counters(&mut self, sample: &CounterSample) {
        // Counters belong to no kernel, so under a choice of kernels they start with the first chosen wave.
        self.is_selected |= self.source.capture.options().kernel.is_none();
        let Some(rows) = self.counters.as_mut().filter(|_| self.is_selected) else { return };
        for (number, count) in (4 * usize::from(sample.bank)..).zip(sample.counts) {
            while self.counter_keys.len() <= number {
                let name = self.source.capture.counter_name(self.dispatch, self.counter_keys.len());
                self.counter_keys.push(rows.key("counter", &name));
            }
            let reading = [Some(sample.cu.into()), Some(sample.time.0), self.counter_keys[number], Some(count.into())];
            rows.push(&[&[self.id], &self.place, &reading]);
            rows.pass_on_if_full(&mut self.destination);
        }
    }

    fn wants_more(&self) -> bool {
        self.destination.is_open()
    }

    fn finish(mut self, ending: &Ending<'_>, cx: &Context<'_>) -> Self::Output {
        if let Some(instructions) = &mut self.instructions {
            instructions.pass_on(&self.sites, &mut self.destination);
        }
        if let Some(costs) = self.costs {
            self.sites.pass_on(self.id, &costs.finish(ending, cx), cx, &mut self.destination);
        }
        for mut rows in [self.waves, self.spans, self.counters].into_iter().flatten() {
            rows.pass_on(&mut self.destination);
        }
        (self.destination.finish(self.is_selected), self.is_selected.then(|| self.observer.finish(ending, cx)))
    }
}
