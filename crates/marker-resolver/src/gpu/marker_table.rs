//! What each marker word of a code object means, looked up once for each trace.

use capture::{Capture, Markers, ObjectId, ProblemKind, ambiguous_name, limits};
use marker_format::{Funcmap, Lookup, Marker, MarkerId, MarkerKind, Word};
use rustc_hash::FxHashMap;

use super::known_words::KnownWords;
use crate::diagnosis;
use crate::emitter::Emitter;
use crate::scope::{Scope, ScopeId, ScopeKind};
use crate::visitor::Visitor;

const _: () = assert!(limits::PAYLOAD_WORDS < Action::UNFRAMED as u32);

/// What a word does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Action<'a> {
    /// It first closes the innermost scope.
    pub closes: bool,
    /// It opens `scope`.
    pub opens: bool,
    /// It is the point `scope`.
    pub marks: bool,
    pub scope: ScopeId,
    /// How many words follow, which then come as a point; [`Action::UNFRAMED`] if that is not known.
    pub payload_words: u16,
    pub marker: Option<&'a Marker>,
}

impl Action<'_> {
    pub const UNFRAMED: u16 = u16::MAX;
    pub const EXIT: Action<'static> = Action { closes: true, ..Action::NOTHING };
    pub const NOTHING: Action<'static> = Action {
        closes: false,
        opens: false,
        marks: false,
        scope: ScopeId::UNRESOLVED,
        payload_words: 0,
        marker: None,
    };
}

/// What an ID stands for.
#[derive(Clone, Copy, Debug)]
struct Meaning<'a> {
    scope: ScopeId,
    payload_words: u16,
    /// A numeric marker has no row.
    marker: Option<&'a Marker>,
}

pub(super) type MarkerTables<'a> = Vec<MarkerTable<'a>>;

/// The words of one code object that a trace has used.
pub(super) struct MarkerTable<'a> {
    pub object: Option<ObjectId>,
    pub markers: Option<&'a Markers>,
    pub has_payloads: bool,
    pub known: KnownWords<'a>,
    meanings: FxHashMap<MarkerId, Meaning<'a>>,
    contradicted: FxHashMap<MarkerId, Meaning<'static>>,
    pub numeric: usize,
}

impl<'a> MarkerTable<'a> {
    pub fn new(capture: &'a Capture, object: Option<ObjectId>) -> MarkerTable<'a> {
        let markers = object.map(|object| capture.object(object).markers());
        let (known, meanings, contradicted) = Default::default();
        let has_payloads = markers.is_some_and(Markers::has_payloads);
        MarkerTable { object, markers, has_payloads, known, meanings, contradicted, numeric: 0 }
    }

    /// The funcmap, if its markers carry a clock.
    pub fn packed(&self) -> Option<&'a Funcmap> {
        self.markers.map(Markers::funcmap).filter(|funcmap| funcmap.clock.is_some())
    }

    /// That of a word that has been met.
    #[inline(always)]
    pub fn known_action(&self, bits: u32) -> Option<Action<'a>> {
        self.known.get(bits).map(|word| self.known.action(word))
    }

    #[inline(always)]
    pub fn action<V: Visitor>(&mut self, word: Word, out: &mut Emitter<'_, V>) -> Action<'a> {
        self.known_action(word.to_bits()).unwrap_or_else(|| self.interpret(word, out))
    }

    #[inline(never)]
    fn interpret<V: Visitor>(&mut self, word: Word, out: &mut Emitter<'_, V>) -> Action<'a> {
        let mut action = Action { closes: word.exit, ..Action::NOTHING };
        // An exit alone says nothing with its ID.
        if word.id != MarkerId(0) && (word.enter || !word.exit) {
            let mut meaning = self.meanings.get(&word.id).copied().unwrap_or_else(|| self.look_up(word.id, out));
            if meaning.marker.is_some_and(|marker| (marker.kind == MarkerKind::Point) == word.enter) {
                meaning = self.contradicted(word, meaning, out);
            }
            let Meaning { scope, payload_words, marker } = meaning;
            action = Action { opens: word.enter, marks: !word.enter, scope, payload_words, marker, ..action };
        }
        self.known.insert(word, action);
        action
    }

    /// The trace uses a point's ID for a scope, or a scope's for a point, so the row is not about this word.
    #[cold]
    fn contradicted<V: Visitor>(&mut self, word: Word, row: Meaning<'_>, out: &mut Emitter<'_, V>) -> Meaning<'a> {
        *self.contradicted.entry(word.id).or_insert_with(|| {
            if let Some(object) = self.object {
                let (path, name) = (out.cx.capture.object(object).path(), &out.cx.scope(row.scope).name);
                out.findings.add(diagnosis::contradicted_row(path, word, name));
            }
            Meaning {
                scope: out.intern(unnamed(&ambiguous_name(word.id, Lookup::Unknown))),
                payload_words: 0,
                marker: None,
            }
        })
    }

    #[cold]
    fn look_up<V: Visitor>(&mut self, id: MarkerId, out: &mut Emitter<'_, V>) -> Meaning<'a> {
        if let Some(object) = self.object.filter(|_| self.meanings.is_empty()) {
            let object = out.cx.capture.object(object);
            object.markers().problems(object.path()).into_iter().for_each(|problem| out.findings.add(problem));
        }
        let lookup = self.markers.map_or(Lookup::Unknown, |markers| markers.funcmap().lookup(id));
        let (scope, marker) = match (lookup, self.markers) {
            (Lookup::Found(marker), Some(markers)) => (Scope::of_marker(markers, marker), Some(marker)),
            (Lookup::Unknown, _) if self.numeric == limits::NUMERIC_MARKERS => {
                if !out.findings.has(ProblemKind::Overflow) {
                    out.findings.add(diagnosis::too_many_numeric_markers(&out.cx.trace.path));
                }
                return Meaning { scope: out.intern(unnamed("other markers")), payload_words: 0, marker: None };
            }
            _ => (unnamed(&ambiguous_name(id, lookup)), None),
        };
        self.numeric += usize::from(matches!(lookup, Lookup::Unknown));
        let payload_words = lookup.payload_words().map_or(Action::UNFRAMED, |words| words as u16);
        let scope = out.intern(scope);
        if self.markers.is_some_and(|markers| markers.funcmap().partial.contains(&id)) {
            out.cx.scopes.partial.push(scope);
        }
        *self.meanings.entry(id).or_insert(Meaning { scope, payload_words, marker })
    }
}

fn unnamed(name: &str) -> Scope {
    Scope::new(ScopeKind::Scope, name, None)
}
