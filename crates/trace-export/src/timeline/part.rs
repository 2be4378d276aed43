//! Writes one trace's part of a timeline.

use std::io::{self, Write};
use std::ops::Range;

use marker_resolver::time::Residents;
use marker_resolver::{
    Actor, Capture, Context, Dispatch, Ending, Entry, Location, Loss, Needs, Origin, Place, Point, ScopeId, Sites,
    Span, Visitor,
};
use rustc_hash::FxHashMap;
use trace_analysis::Description;
use trace_analysis::pipeline::Operation;
use trace_decoder::{Category, CounterSample, Cycles, Occupancy, Row, Slot, WaveSegment};

use super::axis::Mapping;
use super::blocks::{BLOCK_BYTES, Blocks};
use super::format::{Content, Detail, Format, Label, LabelId, Level, Track, Value};
use super::instructions::{Excerpt, Slicer};
use super::tracks::Tracks;
use crate::pass::UntilError;

pub(super) struct Part<'a, F, W> {
    format: F,
    output: UntilError<Blocks<'a, W>>,
    dispatch: (&'a Capture, &'a Dispatch),
    mapping: Mapping<'a>,
    tracks: &'a Tracks,
    /// By slot; a thread is the first.
    actor_tracks: Vec<Option<Track>>,
    /// By scope: one for each origin, then one for a point.
    labels: Vec<[Option<LabelId>; Origin::ALL.len() + 1]>,
    other_labels: FxHashMap<Topic, LabelId>,
    other_tracks: FxHashMap<Topic, Track>,
    residents: Residents,
    slicer: Option<Slicer<'a>>,
}

/// What a label or a track is for, if that is no scope and no actor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Topic {
    Occupancy,
    CutOff,
    Stall,
    Counter { cu: u8, number: usize },
    Instructions(Slot),
    Instruction(Option<Place>, Category),
}

impl<'a, F: Format, W: Write> Part<'a, F, W> {
    pub fn new(
        capture: &'a Capture,
        index: usize,
        output: Blocks<'a, W>,
        mapping: Mapping<'a>,
        tracks: &'a Tracks,
        excerpt: Option<&'a Excerpt>,
    ) -> Self {
        Part {
            format: F::new(index),
            output: UntilError(Ok(output)),
            dispatch: (capture, &capture.dispatches()[capture.traces()[index].dispatch]),
            mapping,
            tracks,
            actor_tracks: Vec::new(),
            labels: Vec::new(),
            other_labels: FxHashMap::default(),
            other_tracks: FxHashMap::default(),
            residents: Residents::default(),
            slicer: excerpt.filter(|excerpt| excerpt.concerns(index)).map(|excerpt| Slicer::new(excerpt, mapping)),
        }
    }

    /// `stretch` is on the timeline's axis.
    pub fn add_dispatch(&mut self, name: &str, stretch: Range<u64>, details: &[Detail<'_>]) {
        self.stretch(&self.tracks.dispatches(), Label::new(name, "dispatch"), stretch, details);
    }

    fn stretch(&mut self, levels: &[Level], label: Label<'_>, stretch: Range<u64>, details: &[Detail<'_>]) {
        let (track, label) = (declare(&mut self.format, levels, Content::Slices), self.format.label(label));
        if stretch.is_empty() {
            self.format.instant(track, stretch.start, label, details);
        } else {
            self.format.begin(track, stretch.start, label, details);
            self.format.end(track, stretch.end, &[]);
        }
    }

    fn other_track(&mut self, topic: Topic, content: Content, levels: impl FnOnce(&Tracks) -> Vec<Level>) -> Track {
        *self.other_tracks.entry(topic).or_insert_with(|| declare(&mut self.format, &levels(self.tracks), content))
    }

    fn other_label(&mut self, topic: Topic, add: impl FnOnce(&mut F) -> LabelId) -> LabelId {
        *self.other_labels.entry(topic).or_insert_with(|| add(&mut self.format))
    }

    #[inline(always)]
    fn track(&mut self, actor: &Actor) -> Track {
        let index = if let marker_resolver::Track::Slot(slot) = actor.track { slot.index() } else { 0 };
        self.actor_tracks.get(index).copied().flatten().unwrap_or_else(|| self.add_track(actor, index))
    }

    #[cold]
    fn add_track(&mut self, actor: &Actor, index: usize) -> Track {
        let track = declare(&mut self.format, &self.tracks.of_actor(actor.track), Content::Slices);
        self.actor_tracks.resize(self.actor_tracks.len().max(index + 1), None);
        *self.actor_tracks[index].insert(track)
    }

    /// A point has no origin.
    #[inline]
    fn label(&mut self, scope: ScopeId, origin: Option<Origin>, cx: &Context<'_>) -> LabelId {
        if scope.index() >= self.labels.len() {
            self.labels.resize(cx.scopes().len(), Default::default());
        }
        let kind = origin.map_or(Origin::ALL.len(), |origin| origin as usize);
        *self.labels[scope.index()][kind].get_or_insert_with(|| {
            let (scope, category) = (cx.scope(scope), origin.map_or("point", Origin::name));
            self.format.label(Label { name: &scope.name, category, source: scope.source.as_ref() })
        })
    }

    fn count_waves(&mut self, time: u64, waves: u32) {
        let track = self.other_track(Topic::Occupancy, Content::Counter, Tracks::occupancy);
        let label = self.other_label(Topic::Occupancy, |format| format.label(Label::new("Occupancy", "counter")));
        self.format.count(track, self.mapping.apply(time), label, "waves", waves);
    }

    /// A slice for `row` that ends at `end`, with its stall as a slice inside.
    fn instruction(&mut self, track: Track, row: &Row, end: Cycles, place: Option<Place>, cx: &Context<'_>) {
        let label = self.other_label(Topic::Instruction(place, row.category), |format| {
            let description = place.map(|place| Description::of(cx.capture(), place));
            let class = description.as_ref().map_or(Operation::of_category(row.category).class, Description::class);
            let (name, source) = description.as_ref().map_or((class.name(), None), |it| (&*it.text, it.line()));
            format.label(Label { name, category: class.name(), source: source.as_ref() })
        });
        let address = place.map_or("unknown".to_owned(), |place| format!("{:#x}", place.address));
        let details = [
            ("address", Value::Text(&address)),
            ("time", Value::Number(row.time.0)),
            ("stall", Value::Number(row.stall.into())),
            ("duration", Value::Number(row.duration.into())),
        ];
        let [begin, issued, end] = [row.time, row.issued().min(end), end].map(|time| self.mapping.apply(time.0));
        self.format.begin(track, begin, label, &details);
        if issued > begin && !row.is_wait() {
            let label = self.other_label(Topic::Stall, |format| format.label(Label::new("stall", "stall")));
            self.format.begin(track, begin, label, &[]);
            self.format.end(track, issued, &[]);
        }
        self.format.end(track, end, &[]);
        self.pass_on();
    }

    #[inline]
    fn pass_on(&mut self) {
        let bytes = self.format.bytes();
        if bytes.len() >= BLOCK_BYTES {
            self.output.write(|output| output.add(bytes));
            bytes.clear();
        }
    }
}

#[cold]
fn declare(format: &mut impl Format, levels: &[Level], content: Content) -> Track {
    format.track(levels, content);
    Track { id: levels[levels.len() - 1].id, parent: levels[levels.len() - 2].id }
}

/// The details that are there, without allocating.
#[inline(always)]
fn present<'a, 'b, const N: usize>(
    room: &'b mut [Detail<'a>; 3],
    details: [Option<Detail<'a>>; N],
) -> &'b [Detail<'a>] {
    let mut count = 0;
    for &detail in details.iter().flatten() {
        room[count] = detail;
        count += 1;
    }
    &room[..count]
}

const NO_DETAILS: [Detail<'_>; 3] = [("", Value::Number(0)); 3];

impl<F: Format, W: Write + Send> Visitor for Part<'_, F, W> {
    type Output = io::Result<()>;

    fn needs(&self) -> Needs {
        Needs {
            spans: true,
            trips: true,
            points: true,
            hardware: true,
            instructions: self.slicer.is_some(),
            ..Needs::default()
        }
    }

    fn enter(&mut self, actor: &Actor, entry: &Entry, cx: &Context<'_>) {
        let (track, time) = (self.track(actor), self.mapping.apply(entry.begin));
        if entry.origin == Origin::Trip {
            return self.format.begin_trip(track, time, entry.trip);
        }
        let label = self.label(entry.scope, Some(entry.origin), cx);
        self.format.begin(track, time, label, &[]);
    }

    fn span(&mut self, actor: &Actor, span: &Span<'_>, _: &Context<'_>) {
        let (track, time) = (self.track(actor), self.mapping.apply(span.end));
        if span.cut_off {
            // A detail shows only after a click; this shows in place.
            let label = self.other_label(Topic::CutOff, |format| format.label(Label::new("cut off", "gap")));
            self.format.instant(track, time, label, &[]);
        }
        let details = [
            self.mapping.clock.is_some().then_some(("cycles", Value::Number(span.duration()))),
            span.cut_off.then_some(("cut_off", Value::Text("the trace does not hold its end"))),
            span.gathered.then_some(("gathered", Value::Number(1))),
        ];
        self.format.end(track, time, present(&mut { NO_DETAILS }, details));
        self.pass_on();
    }

    fn point(&mut self, actor: &Actor, point: &Point<'_>, cx: &Context<'_>) {
        let (track, label) = (self.track(actor), self.label(point.scope, None, cx));
        let payload = match point.payload {
            [] => None,
            &[word] => Some(("value", Value::Number(word.into()))),
            words => Some(("payload", Value::Words(words))),
        };
        let chain = Location::chain_text(&cx.scope(point.scope).inlined_at);
        let inlined_at = (!chain.is_empty()).then_some(("inlined_at", Value::Text(&chain)));
        let time = self.mapping.apply(point.time);
        self.format.instant(track, time, label, present(&mut { NO_DETAILS }, [payload, inlined_at]));
        self.pass_on();
    }

    fn occupancy(&mut self, record: &Occupancy, _: ScopeId, _: &Context<'_>) {
        self.residents.record(record);
        self.count_waves(record.time.0, self.residents.count());
        self.pass_on();
    }

    fn wave(&mut self, _: &Actor, segment: &WaveSegment<'_>, sites: &Sites<'_>, cx: &Context<'_>) {
        let slot = segment.wave.slot;
        for (row, end) in self.slicer.as_mut().map(|slicer| slicer.slices(segment)).unwrap_or_default() {
            let track = self.other_track(Topic::Instructions(slot), Content::Slices, |it| it.instructions(slot));
            self.instruction(track, &row, end, sites.place(row.site), cx);
        }
    }

    fn counters(&mut self, sample: &CounterSample) {
        let (capture, dispatch) = self.dispatch;
        for (number, count) in (4 * usize::from(sample.bank)..).zip(sample.counts) {
            let (topic, name) = (Topic::Counter { cu: sample.cu, number }, || capture.counter_name(dispatch, number));
            let track = self.other_track(topic, Content::Counter, |tracks| tracks.counter(sample.cu, number, name()));
            let label = self.other_label(topic, |format| format.label(Label::new(&name(), "counter")));
            self.format.count(track, self.mapping.apply(sample.time.0), label, "count", count.into());
        }
        self.pass_on();
    }

    fn lost(&mut self, loss: &Loss) {
        let stretch = self.mapping.apply(loss.begin)..self.mapping.apply(loss.end);
        self.stretch(&self.tracks.losses(), Label::new(&loss.cause.to_string(), "gap"), stretch, &[]);
        self.pass_on();
    }

    fn wants_more(&self) -> bool {
        self.output.0.is_ok()
    }

    fn finish(mut self, ending: &Ending<'_>, _: &Context<'_>) -> io::Result<()> {
        if self.residents.count() > 0 {
            self.count_waves(ending.end, 0);
        }
        self.output.0?.finish(self.format.bytes())
    }
}
