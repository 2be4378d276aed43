//! The tables that grow with a trace: waves, spans and instructions.

use std::io;

use marker_resolver::time::StateCycles;
use marker_resolver::{Actor, Context, Ending, Needs, Origin, Place, Sites, Span, Track, Visitor};
use parquet::data_type::ByteArray;
use trace_decoder::{Generation, WaveSegment};

use super::table::Cell::{self, Flag, Null, Number, Text};
use super::table::Table;
use super::{Part, schema};
use crate::pass::UntilError;

pub(super) struct Events<'a> {
    tables: LazyTables<'a>,
    trace: u64,
    /// By scope: its name and source.
    scopes: Vec<(ByteArray, Option<ByteArray>)>,
    origins: [ByteArray; Origin::ALL.len()],
    /// By the decoder's site, which depends on the worker: its number in the tables, once it has run.
    numbers: Vec<Option<Option<u64>>>,
    facts: Facts,
}

struct Tables {
    waves: Table,
    spans: Table,
    instructions: Table,
}

/// What the other tables need from a trace.
#[derive(Default)]
pub(super) struct Facts {
    /// By number, which counts them in the order of their first run.
    pub sites: Vec<Place>,
    pub generation: Option<Generation>,
    pub thread: Option<u32>,
    pub duration: u64,
    pub nanoseconds: Option<u64>,
}

/// A trace in which no wave is selected gets no files, so that it leaves an earlier export of other kernels alone.
struct LazyTables<'a> {
    part: &'a Part<'a>,
    created: Option<UntilError<Tables>>,
}

impl LazyTables<'_> {
    #[inline]
    fn write(&mut self, write: impl FnOnce(&mut Tables) -> io::Result<()>) {
        let part = self.part;
        let create = || {
            Ok(Tables {
                waves: part.create(&schema::WAVES)?,
                spans: part.create(&schema::SPANS)?,
                instructions: part.create(&schema::INSTRUCTIONS)?,
            })
        };
        self.created.get_or_insert_with(|| UntilError(create())).write(write);
    }
}

impl<'a> Events<'a> {
    pub fn new(part: &'a Part<'a>) -> Self {
        Events {
            tables: LazyTables { part, created: None },
            trace: part.trace,
            scopes: Vec::new(),
            origins: Origin::ALL.map(|origin| origin.name().into()),
            numbers: Vec::new(),
            facts: Facts::default(),
        }
    }
}

fn states(split: Option<StateCycles>) -> [Cell<'static>; 4] {
    split.map_or([Null; 4], |split| [split.executing, split.stalled, split.waiting, split.idle].map(Number))
}

impl Visitor for Events<'_> {
    type Output = io::Result<Option<Facts>>;

    fn needs(&self) -> Needs {
        Needs { spans: true, instructions: true, ..Needs::default() }
    }

    fn span(&mut self, actor: &Actor, span: &Span<'_>, cx: &Context<'_>) {
        let new_scopes = cx.scopes()[self.scopes.len()..].iter();
        self.scopes.extend(new_scopes.map(|scope| {
            ((*scope.name).into(), scope.source.as_ref().map(|source| source.to_string().into_bytes().into()))
        }));
        let (name, source) = &self.scopes[span.scope.index()];
        let key = [self.trace, actor.number].map(Number);
        let times = [span.begin, span.duration()].map(Number);

        match actor.track {
            Track::Thread { thread, .. } => self.facts.thread = Some(thread),
            Track::Slot(slot) if span.origin == Origin::Wave => self.tables.write(|tables| {
                let place = [slot.array(), slot.cu(), slot.simd(), slot.wave()].map(|part| Number(part.into()));
                let flags = [span.cut_off, span.bare].map(Flag);
                let states = states(span.states.map(|states| states.total));
                tables.waves.push(&[&key, &[Text(name)], &place, &times, &flags, &states])
            }),
            Track::Slot(_) => {}
        }
        if !span.bare {
            self.tables.write(|tables| {
                let origin = Text(&self.origins[span.origin as usize]);
                let what = [Text(name), source.as_ref().into(), origin, Number(span.depth.into())];
                let flags = [!span.resumed, span.recursive, span.cut_off].map(Flag);
                let states = states(span.states.map(|states| states.own));
                tables.spans.push(&[&key, &what, &times, &[Number(span.own)], &flags, &states])
            });
        }
    }

    fn wave(&mut self, actor: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, _: &Context<'_>) {
        self.numbers.resize(sites.program().site_count(), None);
        let key = [self.trace, actor.number].map(Number);
        self.tables.write(|tables| {
            segment.rows.iter().try_for_each(|row| {
                let site = *self.numbers[row.site.index()].get_or_insert_with(|| {
                    self.facts.sites.push(sites.place(row.site)?);
                    Some(self.facts.sites.len() as u64 - 1)
                });
                let numbers = [row.category as u64, row.time.0, row.duration.into(), row.stall.into()].map(Number);
                tables.instructions.push(&[&key, &[site.into()], &numbers])
            })
        });
    }

    fn wants_more(&self) -> bool {
        self.tables.created.as_ref().is_none_or(|tables| tables.0.is_ok())
    }

    fn finish(self, ending: &Ending<'_>, cx: &Context<'_>) -> Self::Output {
        let Some(tables) = self.tables.created else { return Ok(None) };
        let Tables { waves, spans, instructions } = tables.0?;
        [waves, spans, instructions].into_iter().try_for_each(Table::finish)?;
        Ok(Some(Facts {
            generation: cx.header().map(|header| header.generation),
            duration: ending.end,
            nanoseconds: ending.clock.as_ref().map(|clock| clock.nanoseconds(ending.end) - clock.nanoseconds(0)),
            ..self.facts
        }))
    }
}
