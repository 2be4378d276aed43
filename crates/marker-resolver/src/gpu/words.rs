//! Turns one wave's words into enters, exits and points. Payload words look like markers, so this is the only place
//! that may look at a word.

use capture::{Markers, ObjectId, ProblemKind};
use marker_format::Word;
use trace_decoder::ShaderData;

use super::known_words::KnownWord;
use super::marker_table::{Action, MarkerTable, MarkerTables};
use super::pairs::Pairing;
use super::word_list::WordList;
use crate::diagnosis;
use crate::emitter::Emitter;
use crate::scope::ScopeId;
use crate::span::{Origin, Point};
use crate::stack::{Opening, Stack};
use crate::visitor::Visitor;

/// Where a wave's scopes go.
pub(super) trait Nest<V> {
    fn enter(&mut self, scope: ScopeId, time: u64, out: &mut Emitter<'_, V>);
    /// Returns `false` if no marker scope is open.
    fn exit(&mut self, time: u64, out: &mut Emitter<'_, V>) -> bool;
    fn stack(&self) -> &Stack;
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
    header: (Action<'a>, u64),
    payload: Vec<u32>,
}

impl<'a> WordReader<'a> {
    pub fn new(table: usize, tables: &MarkerTables<'a>) -> WordReader<'a> {
        let (expecting, header) = (Self::marker_kind(&tables[table]), (Action::NOTHING, 0));
        WordReader { table, is_used: false, expecting, has_gap: false, header, payload: Vec::new() }
    }

    fn marker_kind(table: &MarkerTable<'_>) -> Expecting {
        if table.packed().is_some() { Expecting::PackedMarker } else { Expecting::Marker }
    }

    /// Words are missing. Returns whether the wave may now be in scopes that it was not seen to enter.
    pub fn lose_words(&mut self, tables: &MarkerTables<'a>) -> bool {
        self.has_gap = true;
        if tables[self.table].markers.is_none_or(Markers::has_payloads) {
            self.expecting = Expecting::Nothing;
        }
        self.is_used
    }

    /// For a wave without rows: takes as many `words` as need nothing looked up, grown or reported, and returns their
    /// number. `open` counts the marker scopes on `stack`, and `latest` is the time of the last marker.
    ///
    /// A trace can be a hundred million markers and nothing else, so this carries out the [`Action`]s that
    /// [`read`](Self::read) has met in a loop that keeps its state in registers.
    #[inline(always)]
    pub fn read_plain<V: Visitor>(
        &mut self,
        words: impl WordList,
        (stack, open, latest): (&mut Stack, &mut usize, &mut u64),
        table: &MarkerTable<'a>,
        pairing: &mut Pairing,
        out: &mut Emitter<'_, V>,
    ) -> usize {
        if self.expecting != Expecting::Marker {
            return 0;
        }
        let floor = stack.depth() - *open;
        let taken = match out.needs.paths {
            true => plain_words::<V, true>(words, stack, floor, latest, table, out),
            false if V::ONLY_SUMS && pairing.suits(words, stack, (floor, *latest), table) => {
                pairing.take(words, stack, floor, latest, table, out)
            }
            false => plain_words::<V, false>(words, stack, floor, latest, table, out),
        };
        *open = stack.depth() - floor;
        self.count(taken, out);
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
        let table = &mut tables[self.table];
        let word = match self.expecting {
            Expecting::Marker => Word::from_bits(value),
            _ => match self.read_unusual(value, nest.stack(), table, out) {
                Some(word) => word,
                None => return,
            },
        };
        self.count(1, out);
        let action = table.action(word, out);
        if !carry_out(&action, time, nest, table.object, out) && !self.has_gap {
            let what = "an exit marker found no open scope, so scopes before it may be misnested";
            unbalanced(nest.stack(), time, what, out);
        }
        if action.payload_words != 0 {
            self.header = (action, time);
            self.payload.clear();
            self.expecting =
                if action.payload_words == Action::UNFRAMED { Expecting::Nothing } else { Expecting::Payload };
        }
    }

    #[inline(always)]
    fn count<V>(&mut self, markers: usize, out: &mut Emitter<'_, V>) {
        self.is_used |= markers > 0;
        out.findings.markers += markers as u64;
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
                let (action, time) = &self.header;
                if self.payload.len() == action.payload_words as usize {
                    point(action, *time, &self.payload, stack, table.object, out);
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

/// Does all that a word does before its payload. Returns `false` if it found no scope to close.
#[inline(always)]
fn carry_out<V: Visitor>(
    action: &Action<'_>,
    time: u64,
    nest: &mut impl Nest<V>,
    object: Option<ObjectId>,
    out: &mut Emitter<'_, V>,
) -> bool {
    let is_balanced = !action.closes || nest.exit(time, out);
    if action.opens {
        nest.enter(action.scope, time, out);
    } else if action.marks && action.payload_words == 0 {
        point(action, time, &[], nest.stack(), object, out);
    }
    is_balanced
}

/// `floor` is the depth of the stack without marker scopes, and `PATHS` is what `out` needs.
#[inline(never)]
fn plain_words<V: Visitor, const PATHS: bool>(
    words: impl WordList,
    stack: &mut Stack,
    floor: usize,
    time: &mut u64,
    table: &MarkerTable<'_>,
    out: &mut Emitter<'_, V>,
) -> usize {
    let mut nest = Unchecked::<_, PATHS> { stack, rest: words, latest: *time };
    while let Some((data, later)) = nest.next() {
        // Each call is compiled for the parts of its action that are constant.
        let is_taken = if data.value == Word::EXIT.to_bits() {
            nest.take(&Action::EXIT, data.time.0, later, floor, table, out)
        } else if let Some(&KnownWord { scope, .. }) = table.known.get(data.value)
            && nest.stack.has_room(scope)
        {
            let action = Action { closes: Word::from_bits(data.value).exit, opens: true, scope, ..Action::NOTHING };
            nest.take(&action, data.time.0, later, floor, table, out)
        } else if let Some(action @ Action { opens: false, payload_words: 0, .. }) = table.known_action(data.value) {
            nest.take(&action, data.time.0, later, floor, table, out)
        } else {
            false
        };
        if !is_taken {
            break;
        }
    }
    *time = nest.latest;
    words.count() - nest.rest.count()
}

/// Takes the markers for which the stack is known to have a scope to close and room for one to open.
struct Unchecked<'s, W, const PATHS: bool> {
    stack: &'s mut Stack,
    /// The words after the current one.
    rest: W,
    latest: u64,
}

impl<W: WordList, const PATHS: bool> Unchecked<'_, W, PATHS> {
    /// The next word and those after it, if it is a marker and its time needs no mending.
    #[inline(always)]
    fn next(&self) -> Option<(ShaderData, W)> {
        self.rest.next_and_rest().filter(|(data, _)| !data.privileged && self.latest <= data.time.0)
    }

    /// Carries out the action of the next word, unless that would close a span below `floor`.
    #[inline(always)]
    fn take<V: Visitor>(
        &mut self,
        action: &Action<'_>,
        time: u64,
        later: W,
        floor: usize,
        table: &MarkerTable<'_>,
        out: &mut Emitter<'_, V>,
    ) -> bool {
        if action.closes && self.stack.depth() <= floor {
            return false;
        }
        (self.rest, self.latest) = (later, time);
        carry_out(action, time, self, table.object, out)
    }
}

impl<V: Visitor, W: WordList, const PATHS: bool> Nest<V> for Unchecked<'_, W, PATHS> {
    /// Most scopes close at the next word, and never have to be on the stack.
    #[inline(always)]
    fn enter(&mut self, scope: ScopeId, time: u64, out: &mut Emitter<'_, V>) {
        match self.next() {
            Some((next, later)) if next.value == Word::EXIT.to_bits() && !self.stack.is_open(scope) => {
                (self.rest, self.latest) = (later, next.time.0);
                self.stack.leaf(scope, time..next.time.0, PATHS, out);
            }
            _ => self.stack.push_in_room(Opening::new(scope, Origin::Marker), time, PATHS, out),
        }
    }

    #[inline(always)]
    fn exit(&mut self, time: u64, out: &mut Emitter<'_, V>) -> bool {
        self.stack.pop_marker(time, out);
        true
    }

    #[inline(always)]
    fn stack(&self) -> &Stack {
        self.stack
    }
}

#[inline(always)]
pub(super) fn point<V: Visitor>(
    action: &Action<'_>,
    time: u64,
    payload: &[u32],
    stack: &Stack,
    object: Option<ObjectId>,
    out: &mut Emitter<'_, V>,
) {
    out.point(
        &stack.actor,
        &Point { scope: action.scope, time, path: stack.path(), payload, marker: action.marker, object },
    );
}

#[cold]
#[inline(never)]
fn unbalanced<V>(stack: &Stack, time: u64, what: &str, out: &mut Emitter<'_, V>) {
    let path = &out.cx.trace.path;
    out.findings.count(ProblemKind::UnbalancedMarkers, || diagnosis::unbalanced(path, &stack.actor, time, what));
}
