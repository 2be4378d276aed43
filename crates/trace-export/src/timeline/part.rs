//! Writes one trace's part of a timeline.

use std::io::{self, Write};
use std::ops::Range;

use marker_resolver::{Actor, Context, Ending, Entry, Location, Loss, Needs, Origin, Point, ScopeId, Span, Visitor};
use trace_decoder::Occupancy;

use super::axis::Mapping;
use super::format::{Content, Detail, Format, Label, LabelId, Level, Track, Value};
use super::tracks::Tracks;
use crate::ordered::Ordered;
use crate::pass::UntilError;
use crate::survey::SlotSet;

const BLOCK_BYTES: usize = 256 << 10;

pub(super) struct Part<'a, F, W> {
    format: F,
    output: UntilError<&'a Ordered<W>>,
    index: usize,
    mapping: Mapping<'a>,
    tracks: &'a Tracks,
    /// By slot; a thread is the first.
    actor_tracks: Vec<Option<Track>>,
    occupancy_track: Option<Track>,
    /// By scope: one for each origin, then one for a point.
    labels: Vec<[Option<LabelId>; Origin::ALL.len() + 1]>,
    cut_off_label: Option<LabelId>,
    resident: SlotSet,
}

impl<'a, F: Format, W: Write> Part<'a, F, W> {
    pub fn new(output: &'a Ordered<W>, index: usize, mapping: Mapping<'a>, tracks: &'a Tracks) -> Self {
        Part {
            format: F::new(index),
            output: UntilError(Ok(output)),
            index,
            mapping,
            tracks,
            actor_tracks: Vec::new(),
            occupancy_track: None,
            labels: Vec::new(),
            cut_off_label: None,
            resident: SlotSet::default(),
        }
    }

    /// `stretch` is on the timeline's axis.
    pub fn add_dispatch(&mut self, name: &str, stretch: Range<u64>) {
        self.stretch(&self.tracks.dispatches(), Label { name, category: "dispatch", source: None }, stretch);
    }

    fn stretch(&mut self, levels: &[Level], label: Label<'_>, stretch: Range<u64>) {
        let (track, label) = (self.declare(levels, Content::Slices), self.format.label(label));
        if stretch.is_empty() {
            self.format.instant(track, stretch.start, label, &[]);
        } else {
            self.format.begin(track, stretch.start, label, &[]);
            self.format.end(track, stretch.end, &[]);
        }
    }

    #[cold]
    fn declare(&mut self, levels: &[Level], content: Content) -> Track {
        self.format.track(levels, content);
        Track { id: levels[levels.len() - 1].id, parent: levels[levels.len() - 2].id }
    }

    #[inline(always)]
    fn track(&mut self, actor: &Actor) -> Track {
        let index = if let marker_resolver::Track::Slot(slot) = actor.track { slot.index() } else { 0 };
        self.actor_tracks.get(index).copied().flatten().unwrap_or_else(|| self.add_track(actor, index))
    }

    #[cold]
    fn add_track(&mut self, actor: &Actor, index: usize) -> Track {
        let track = self.declare(&self.tracks.of_actor(actor.track), Content::Slices);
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
        let track = self.occupancy_track.unwrap_or_else(|| self.declare(&self.tracks.occupancy(), Content::Occupancy));
        self.occupancy_track = Some(track);
        self.format.occupancy(track, self.mapping.apply(time), waves);
    }

    #[inline]
    fn pass_on(&mut self, is_last: bool) {
        let bytes = self.format.bytes();
        if is_last || bytes.len() >= BLOCK_BYTES {
            self.output.write(|output| output.append(self.index, bytes, is_last));
            bytes.clear();
        }
    }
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

impl<F: Format, W: Write> Visitor for Part<'_, F, W> {
    type Output = io::Result<()>;

    fn needs(&self) -> Needs {
        Needs { spans: true, points: true, ..Needs::default() }
    }

    fn enter(&mut self, actor: &Actor, entry: &Entry, cx: &Context<'_>) {
        let (track, label) = (self.track(actor), self.label(entry.scope, Some(entry.origin), cx));
        self.format.begin(track, self.mapping.apply(entry.begin), label, &[]);
    }

    fn span(&mut self, actor: &Actor, span: &Span<'_>, _: &Context<'_>) {
        let (track, time) = (self.track(actor), self.mapping.apply(span.end));
        if span.cut_off {
            // A detail shows only after a click; this shows in place.
            let label = Label { name: "cut off", category: "gap", source: None };
            let label = *self.cut_off_label.get_or_insert_with(|| self.format.label(label));
            self.format.instant(track, time, label, &[]);
        }
        let details = [
            matches!(self.mapping, Mapping::Real { .. }).then_some(("cycles", Value::Number(span.duration()))),
            span.cut_off.then_some(("cut_off", Value::Text("the trace does not hold its end"))),
            span.gathered.then_some(("gathered", Value::Number(1))),
        ];
        self.format.end(track, time, present(&mut { NO_DETAILS }, details));
        self.pass_on(false);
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
        self.pass_on(false);
    }

    fn occupancy(&mut self, record: &Occupancy, _: ScopeId, _: &Context<'_>) {
        self.resident.follow(record);
        self.count_waves(record.time.0, self.resident.count);
        self.pass_on(false);
    }

    fn lost(&mut self, loss: &Loss) {
        let label = Label { name: &loss.cause.to_string(), category: "gap", source: None };
        self.stretch(&self.tracks.losses(), label, self.mapping.apply(loss.begin)..self.mapping.apply(loss.end));
        self.pass_on(false);
    }

    fn wants_more(&self) -> bool {
        self.output.0.is_ok()
    }

    fn finish(mut self, ending: &Ending<'_>, _: &Context<'_>) -> io::Result<()> {
        if self.resident.count > 0 {
            self.count_waves(ending.end, 0);
        }
        self.pass_on(true);
        self.output.0.map(drop)
    }
}
