//! Turns one wave's words into enters, exits and points. Payload words look like markers, so this is the only place
//! that may look at a word.

use capture::{Capture, Markers, ObjectId, ProblemKind, ambiguous_name, limits};
use marker_format::{Funcmap, Lookup, Marker, MarkerId, MarkerKind, Word};
use rustc_hash::FxHashMap;
use trace_decoder::ShaderData;

use crate::diagnosis;
use crate::emitter::Emitter;
use crate::scope::{Scope, ScopeId, ScopeKind};
use crate::span::{Origin, Point};
use crate::stack::{Opening, Stack};
use crate::visitor::Visitor;

/// Compilers number markers from 1, unless they must hash them.
const DENSE_IDS: usize = 1 << 16;

const _: () = assert!(limits::PAYLOAD_WORDS < Meaning::UNFRAMED as u32);

/// Where a wave's scopes go.
pub(super) trait Nest<V> {
    fn enter(&mut self, scope: ScopeId, time: u64, out: &mut Emitter<'_, V>);
    /// Returns `false` if no marker scope is open.
    fn exit(&mut self, time: u64, out: &mut Emitter<'_, V>) -> bool;
    fn stack(&self) -> &Stack;
}

#[derive(Clone, Copy, Debug)]
struct Meaning<'a> {
    scope: ScopeId,
    /// How many words follow; [`Meaning::UNFRAMED`] if that is not known.
    payload_words: u16,
    /// Whether its row allows an enter, and whether it allows a point. A numeric marker may be either.
    may_open: bool,
    may_mark: bool,
    marker: Option<&'a Marker>,
}

impl Meaning<'_> {
    const UNFRAMED: u16 = u16::MAX;
    const UNRESOLVED: Meaning<'static> = Meaning::new(ScopeId::UNRESOLVED, Self::UNFRAMED);

    const fn new(scope: ScopeId, payload_words: u16) -> Meaning<'static> {
        Meaning { scope, payload_words, may_open: true, may_mark: true, marker: None }
    }
}

pub(super) type MarkerTables<'a> = Vec<MarkerTable<'a>>;

/// The IDs of one code object that a trace has used.
pub(super) struct MarkerTable<'a> {
    pub object: Option<ObjectId>,
    markers: Option<&'a Markers>,
    dense: Vec<Meaning<'a>>,
    /// By whole word: the scope that it opens if no payload follows, or [`ScopeId::UNRESOLVED`].
    opened: Vec<ScopeId>,
    sparse: FxHashMap<MarkerId, Meaning<'a>>,
    contradicted: FxHashMap<MarkerId, Meaning<'static>>,
    numeric: usize,
    is_checked: bool,
}

impl<'a> MarkerTable<'a> {
    pub fn new(capture: &'a Capture, object: Option<ObjectId>) -> MarkerTable<'a> {
        let markers = object.map(|object| capture.object(object).markers());
        let (dense, opened, sparse, contradicted) = Default::default();
        MarkerTable { object, markers, dense, opened, sparse, contradicted, numeric: 0, is_checked: false }
    }

    /// The funcmap, if its markers carry a clock.
    pub fn packed(&self) -> Option<&'a Funcmap> {
        self.markers.map(Markers::funcmap).filter(|funcmap| funcmap.clock.is_some())
    }

    #[inline(always)]
    fn meaning<V: Visitor>(&mut self, word: Word, out: &mut Emitter<'_, V>) -> Meaning<'a> {
        let meaning = match self.dense.get(word.id.0 as usize) {
            Some(&meaning) if meaning.scope != ScopeId::UNRESOLVED => meaning,
            _ => self.sparse.get(&word.id).copied().unwrap_or_else(|| self.resolve(word.id, out)),
        };
        let fits = if word.enter { meaning.may_open } else { meaning.may_mark };
        if fits { meaning } else { self.contradicted(word, meaning, out) }
    }

    /// The trace uses a point's ID for a scope, or a scope's for a point, so the row is not about this word.
    #[cold]
    #[inline(never)]
    fn contradicted<V: Visitor>(&mut self, word: Word, row: Meaning<'_>, out: &mut Emitter<'_, V>) -> Meaning<'a> {
        *self.contradicted.entry(word.id).or_insert_with(|| {
            if let Some(object) = self.object {
                let (path, name) = (out.cx.capture.object(object).path(), &out.cx.scope(row.scope).name);
                out.findings.add(diagnosis::contradicted_row(path, word, name));
            }
            let name = ambiguous_name(word.id, Lookup::Unknown);
            Meaning::new(out.intern(Scope::new(ScopeKind::Scope, &name, None)), 0)
        })
    }

    #[cold]
    #[inline(never)]
    fn resolve<V: Visitor>(&mut self, id: MarkerId, out: &mut Emitter<'_, V>) -> Meaning<'a> {
        if let (Some(object), false) = (self.object, std::mem::replace(&mut self.is_checked, true)) {
            let object = out.cx.capture.object(object);
            object.markers().problems(object.path()).into_iter().for_each(|problem| out.findings.add(problem));
        }
        let lookup = self.markers.map_or(Lookup::Unknown, |markers| markers.funcmap().lookup(id));
        let unnamed = |name: &str| Scope::new(ScopeKind::Scope, name, None);
        let (scope, payload_words, marker) = match (lookup, self.markers) {
            (Lookup::Found(marker), Some(markers)) => {
                (Scope::of_marker(markers, marker), marker.payload_words as u16, Some(marker))
            }
            (Lookup::Ambiguous(meanings), _) => {
                let words = meanings[0].payload_words;
                let agree = meanings.iter().all(|meaning| meaning.payload_words == words);
                (unnamed(&ambiguous_name(id, lookup)), if agree { words as u16 } else { Meaning::UNFRAMED }, None)
            }
            _ if self.numeric == limits::NUMERIC_MARKERS => {
                if !out.findings.has(ProblemKind::Overflow) {
                    out.findings.add(diagnosis::too_many_numeric_markers(&out.cx.trace.path));
                }
                return Meaning::new(out.intern(unnamed("other markers")), 0);
            }
            _ => {
                self.numeric += 1;
                (unnamed(&ambiguous_name(id, lookup)), 0, None)
            }
        };
        let is_point = marker.map(|marker| marker.kind == MarkerKind::Point);
        let (may_open, may_mark) = (is_point != Some(true), is_point != Some(false));
        let meaning = Meaning { scope: out.intern(scope), payload_words, may_open, may_mark, marker };
        let index = id.0 as usize;
        if index < DENSE_IDS {
            self.dense.resize(self.dense.len().max(index + 1), Meaning::UNRESOLVED);
            self.dense[index] = meaning;
            if may_open && payload_words == 0 {
                let words = [false, true].map(|exit| Word { id, enter: true, exit }.to_bits() as usize);
                self.opened.resize(self.opened.len().max(words[1] + 1), ScopeId::UNRESOLVED);
                words.into_iter().for_each(|word| self.opened[word] = meaning.scope);
            }
        } else {
            self.sparse.insert(id, meaning);
        }
        meaning
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Expecting {
    Marker,
    PackedMarker,
    Payload,
    /// Words cannot be told from payloads any more, or never could.
    Nothing,
}

#[derive(Debug)]
pub(super) struct WordReader<'a> {
    /// The wave's place in [`MarkerTables`].
    pub table: usize,
    /// The wave has written a word.
    pub is_used: bool,
    expecting: Expecting,
    /// Enters may have been lost, so a lone exit is no news.
    has_gap: bool,
    /// The marker whose payload is being read, with its time.
    header: (Meaning<'a>, u64),
    payload: Vec<u32>,
}

impl<'a> WordReader<'a> {
    pub fn new(table: usize, tables: &MarkerTables<'a>) -> WordReader<'a> {
        let expecting = Self::marker_kind(&tables[table]);
        WordReader {
            table,
            is_used: false,
            expecting,
            has_gap: false,
            header: (Meaning::UNRESOLVED, 0),
            payload: Vec::new(),
        }
    }

    fn marker_kind(table: &MarkerTable<'_>) -> Expecting {
        if table.packed().is_some() { Expecting::PackedMarker } else { Expecting::Marker }
    }

    /// Words are missing. Returns whether the wave may now be in scopes that it was not seen to enter.
    pub fn lose_words(&mut self, tables: &MarkerTables<'a>) -> bool {
        let markers = tables[self.table].markers;
        self.has_gap = true;
        if markers.is_none_or(|markers| markers.has_payloads()) {
            self.expecting = Expecting::Nothing;
        }
        self.is_used
    }

    /// Takes as many `words` as need nothing looked up, grown or reported, and returns their number. `open` counts the
    /// marker scopes on `stack`, and `latest` is the time of the last marker.
    ///
    /// This is [`read`](Self::read) for a wave without rows, in a loop that keeps its state in registers. A trace can be
    /// a hundred million markers and nothing else.
    #[inline(always)]
    pub fn read_plain<V: Visitor>(
        &mut self,
        words: &[ShaderData],
        (stack, open, latest): (&mut Stack, &mut usize, &mut u64),
        table: &MarkerTable<'a>,
        out: &mut Emitter<'_, V>,
    ) -> usize {
        if self.expecting != Expecting::Marker {
            return 0;
        }
        let floor = stack.depth() - *open;
        let take = if out.needs.paths { plain_words::<V, true> } else { plain_words::<V, false> };
        let taken = take(words, stack, floor, latest, table, out);
        *open = stack.depth() - floor;
        self.is_used |= taken > 0;
        out.findings.markers += taken as u64;
        taken
    }

    #[inline(always)]
    pub fn read<V: Visitor>(
        &mut self,
        value: u32,
        time: u64,
        nest: &mut impl Nest<V>,
        tables: &mut MarkerTables<'a>,
        out: &mut Emitter<'_, V>,
    ) {
        let word = match self.expecting {
            Expecting::Marker => Word::from_bits(value),
            _ => match self.read_unusual(value, nest.stack(), &tables[self.table], out) {
                Some(word) => word,
                None => return,
            },
        };
        self.is_used = true;
        out.findings.markers += 1;
        if word.exit {
            if !nest.exit(time, out) && !self.has_gap {
                unbalanced(
                    nest.stack(),
                    time,
                    "an exit marker found no open scope, so scopes before it may be misnested",
                    out,
                );
            }
            if !word.enter {
                return;
            }
        }
        if word.id == MarkerId(0) {
            return;
        }
        let table = &mut tables[self.table];
        let meaning = table.meaning(word, out);
        if word.enter {
            nest.enter(meaning.scope, time, out);
        }
        if meaning.payload_words != 0 {
            self.header = (meaning, time);
            self.payload.clear();
            self.expecting =
                if meaning.payload_words == Meaning::UNFRAMED { Expecting::Nothing } else { Expecting::Payload };
        } else if !word.enter {
            point(nest.stack(), (meaning, time), &[], table, out);
        }
    }

    #[inline(never)]
    fn read_unusual<V: Visitor>(
        &mut self,
        value: u32,
        stack: &Stack,
        table: &MarkerTable<'a>,
        out: &mut Emitter<'_, V>,
    ) -> Option<Word> {
        match self.expecting {
            Expecting::Marker | Expecting::PackedMarker => return table.packed().map(|funcmap| funcmap.decode(value)),
            Expecting::Payload => {
                self.payload.push(value);
                if self.payload.len() == self.header.0.payload_words as usize {
                    point(stack, self.header, &self.payload, table, out);
                    self.expecting = Self::marker_kind(table);
                }
            }
            Expecting::Nothing => {}
        }
        None
    }

    /// The wave has ended in good order.
    pub fn finish<V: Visitor>(&self, stack: &Stack, out: &mut Emitter<'_, V>) {
        if self.expecting == Expecting::Payload {
            unbalanced(stack, self.header.1, "a marker lacks part of its payload, and was left out", out);
        }
    }
}

/// `floor` is the depth of the stack without marker scopes, and `PATHS` is what `out` needs.
#[inline(never)]
fn plain_words<V: Visitor, const PATHS: bool>(
    words: &[ShaderData],
    stack: &mut Stack,
    floor: usize,
    time: &mut u64,
    table: &MarkerTable<'_>,
    out: &mut Emitter<'_, V>,
) -> usize {
    let is_exit = |data: &ShaderData| data.value == Word::EXIT.to_bits();
    let follows = |data: &ShaderData, latest: u64| !data.privileged && latest <= data.time.0;
    let opened = &table.opened[..];
    let (mut taken, mut latest) = (0, *time);
    while let Some(data) = words.get(taken)
        && follows(data, latest)
    {
        let (word, now) = (Word::from_bits(data.value), data.time.0);
        if is_exit(data) {
            if stack.depth() <= floor {
                break;
            }
            stack.pop_marker(now, out);
        } else if let Some(&scope) = opened.get(data.value as usize)
            && stack.has_room(scope)
        {
            if word.exit {
                if stack.depth() <= floor {
                    break;
                }
                stack.pop_marker(now, out);
            }
            match words.get(taken + 1) {
                Some(next) if is_exit(next) && follows(next, now) && !stack.is_open(scope) => {
                    stack.leaf(scope, now..next.time.0, PATHS, out);
                    (latest, taken) = (next.time.0, taken + 2);
                    continue;
                }
                _ => stack.push_in_room(Opening::new(scope, Origin::Marker), now, PATHS, out),
            }
        } else if let Some(&meaning @ Meaning { payload_words: 0, may_mark: true, .. }) =
            table.dense.get(word.id.0 as usize)
            && !(word.enter || word.exit)
        {
            point(stack, (meaning, now), &[], table, out);
        } else {
            break;
        }
        (latest, taken) = (now, taken + 1);
    }
    *time = latest;
    taken
}

#[inline(always)]
fn point<V: Visitor>(
    stack: &Stack,
    header: (Meaning<'_>, u64),
    payload: &[u32],
    table: &MarkerTable<'_>,
    out: &mut Emitter<'_, V>,
) {
    let (Meaning { scope, marker, .. }, time) = header;
    out.point(&stack.actor, &Point { scope, time, path: stack.path(), payload, marker, object: table.object });
}

#[cold]
#[inline(never)]
fn unbalanced<V>(stack: &Stack, time: u64, what: &str, out: &mut Emitter<'_, V>) {
    let path = &out.cx.trace.path;
    out.findings.count(ProblemKind::UnbalancedMarkers, || diagnosis::unbalanced(path, &stack.actor, time, what));
}
