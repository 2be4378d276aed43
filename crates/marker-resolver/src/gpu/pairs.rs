//! Turns a wave's words into [`Call`]s many at a time, for a visitor that [only sums](Visitor::ONLY_SUMS).
//!
//! Whether the next word enters or exits is often a toss-up, and a branch on it then costs more than all the rest. So
//! three passes do the work without one: they pair each exit with its enter, sum the time in closed calls, and find
//! which calls are recursive.

use std::ops::Range;

use marker_format::Word;
use trace_decoder::ShaderData;

use super::known_words::{KnownWords, PlainWords};
use super::marker_table::MarkerTable;
use super::word_list::WordList;
use super::words::point;
use crate::emitter::Emitter;
use crate::scope::ScopeId;
use crate::span::{Call, Origin};
use crate::stack::{Opening, Stack};
use crate::visitor::Visitor;

/// A round counts in bytes, which spares its tables the bounds checks.
const MOST_WORDS: usize = u8::MAX as usize;
/// Each round takes the open scopes off the stack and puts them back. That pays only for few scopes and many words.
const DEEPEST: usize = 64;
const FEWEST_WORDS: usize = 24;
/// A round takes words up to this long after their origin, and scopes from this long before it, so durations fit 32 bits.
const REACH: u64 = 1 << 31;
const MOST_SCOPES: usize = 1 << (u32::BITS - u8::BITS);

/// A call in one number: its cycles, its scope, and how many calls had closed when it opened. Those from there up to
/// its own lie inside it.
#[derive(Clone, Copy, Debug, Default)]
struct Entry(u64);

impl Entry {
    /// Its cycles count up to 0 at `begin`.
    #[inline(always)]
    fn open(scope: ScopeId, begin: u64, calls: u8) -> Entry {
        Entry(u64::from((scope.index() as u32) << u8::BITS | u32::from(calls)).wrapping_sub(begin << u32::BITS))
    }

    /// Its cycles become its duration.
    #[inline(always)]
    fn close(self, end: u64) -> Entry {
        Entry(self.0.wrapping_add(end << u32::BITS))
    }

    #[inline(always)]
    fn cycles(self) -> u64 {
        self.0 >> u32::BITS
    }

    #[inline(always)]
    fn scope(self) -> ScopeId {
        ScopeId::from_index((self.0 as u32 >> u8::BITS) as usize)
    }

    #[inline(always)]
    fn first_inside(self) -> usize {
        usize::from(self.0 as u8)
    }
}

/// How far a round has come.
#[derive(Clone, Copy, Debug, Default)]
struct Round {
    words: usize,
    depth: u8,
    calls: u8,
    /// The cycles from the origin of the words to the last marker.
    time: u64,
}

/// Whether a wave's enters and exits come in a short order that repeats. Branches are then predicted, and cost less.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rhythm {
    is_periodic: bool,
    /// For how many more rounds that is taken to hold.
    rounds: u8,
}

impl Rhythm {
    const ROUNDS: u8 = 16;

    #[inline]
    pub fn is_periodic(&mut self, words: impl WordList) -> bool {
        if self.rounds == 0 {
            let sample = words.at_most(u64::BITS as usize);
            let exits = sample.each().fold(0, |exits, word| exits << 1 | u64::from(Word::from_bits(word.value).exit));
            let repeats = |period| (exits ^ exits >> period) << (u64::BITS as usize - sample.count() + period) == 0u64;
            *self = Rhythm { is_periodic: (1..=sample.count() / 2).any(repeats), rounds: Rhythm::ROUNDS };
        }
        self.rounds -= 1;
        self.is_periodic
    }
}

/// The buffers of the passes.
#[derive(Debug)]
pub(super) struct Pairing {
    /// By depth, from 1.
    open: [Entry; MOST_WORDS + 1],
    /// In the order of their exits. A round counts them on from its first depth.
    closed: [Entry; MOST_WORDS + 1],
    /// By a count of calls: the time in closed scopes by then. What a call adds to that is its own time. The first
    /// entries stand for the moments at which the scopes from the stack opened.
    accounted: [u64; MOST_WORDS + 1],
    /// By scope: `bias` plus the least [`Entry::first_inside`] that the last pass has met.
    enclosing: Vec<u64>,
    /// Falls with each round, so that what earlier rounds left in `enclosing` encloses nothing.
    bias: u64,
}

impl Default for Pairing {
    fn default() -> Pairing {
        let entries = [Entry::default(); _];
        Pairing { open: entries, closed: entries, accounted: [0; _], enclosing: Vec::new(), bias: u64::MAX }
    }
}

impl Pairing {
    /// Whether [`take`](Self::take) may have these arguments, and they are enough to pay for it.
    #[inline]
    pub fn suits<V: Visitor>(
        words: impl WordList,
        stack: &Stack,
        (floor, latest): (usize, u64),
        table: &MarkerTable<'_>,
        out: &Emitter<'_, V>,
    ) -> bool {
        V::ONLY_SUMS
            && words.count() >= FEWEST_WORDS
            && !table.has_payloads
            && stack.depth() <= DEEPEST
            && stack.begin_at(floor).is_none_or(|begin| words.origin().saturating_sub(begin) < REACH)
            && latest.saturating_sub(words.origin()) < REACH
            && out.cx.scopes().len() <= MOST_SCOPES
    }

    /// Takes the first `words`, as far as they are plain and close no span below `floor`, and returns their number.
    /// `latest` is the time of the last marker.
    #[inline(never)]
    pub fn take<V: Visitor>(
        &mut self,
        words: impl WordList,
        stack: &mut Stack,
        floor: usize,
        latest: &mut u64,
        table: &MarkerTable<'_>,
        out: &mut Emitter<'_, V>,
    ) -> usize {
        let (first, origin) = ((stack.depth() - floor) as u8, words.origin());
        self.accounted[usize::from(first)] = stack.lift(floor, |depth, scope, begin, accounted| {
            (self.open[depth + 1], self.accounted[depth]) =
                (Entry::open(scope, begin.wrapping_sub(origin), depth as u8), accounted);
        });
        // Any word may close a call.
        let words = words.at_most(MOST_WORDS - usize::from(first));
        let mut round = Round { words: 0, depth: first, calls: first, time: latest.saturating_sub(origin) };
        self.pair_all(words, &mut round, &table.known);
        if round.words > 0 {
            *latest = origin + round.time;
        }
        self.account(first..round.calls);
        self.report(first..round.calls, round.depth, stack, out);
        if table.known.has_points {
            let is_point =
                |word: &ShaderData| matches!(Word::from_bits(word.value), Word { enter: false, exit: false, .. });
            let points = words.at_most(round.words).each().filter(is_point);
            for (action, word) in points.filter_map(|word| Some((table.known_action(word.value)?, word))) {
                point(&action, word.time.0, &[], stack, table.object, out);
            }
        }
        let mut counted = 0;
        let mut count_closed = |stack: &mut Stack, calls: usize| {
            stack.add_closed(self.accounted[calls] - std::mem::replace(&mut counted, self.accounted[calls]));
        };
        for entry in &self.open[1..=round.depth.into()] {
            count_closed(stack, entry.first_inside());
            let begin = *latest - entry.close(latest.wrapping_sub(origin)).cycles();
            stack.push(Opening::new(entry.scope(), Origin::Marker), begin, out);
        }
        count_closed(stack, round.calls.into());
        round.words
    }

    /// A word that has lost its entry to another is looked for here, where that costs the hot loop no registers.
    #[inline(always)]
    fn pair_all(&mut self, words: impl WordList, round: &mut Round, known: &KnownWords<'_>) {
        loop {
            self.pair(words, round, known.plain());
            let (before, next) = (round.words, words.slice(round.words..words.count()).each().next());
            if let Some(known) = next.and_then(|word| known.plain_word(word.value)) {
                self.pair(words.at_most(before + 1), round, known);
            }
            if round.words == before {
                return;
            }
        }
    }

    /// Goes on from `round`, for as long as the words are `known`.
    #[inline(never)]
    fn pair(&mut self, words: impl WordList, round: &mut Round, known: PlainWords<'_>) {
        let (mut depth, mut calls, mut time) = (usize::from(round.depth), usize::from(round.calls), round.time);
        let (mut rest, mut left) = (words.slice(round.words..words.count()).each(), 0);
        while let Some(data) = rest.next() {
            let Word { enter, exit, .. } = Word::from_bits(data.value);
            let (outer, now) = (depth.wrapping_sub(exit.into()), data.time.0.wrapping_sub(words.origin()));
            let is_usual = !data.privileged && (time..REACH).contains(&now) && outer < MOST_WORDS;
            let Some(scope) = known.get(data.value).filter(|_| is_usual) else {
                left = 1 + rest.len();
                break;
            };
            // A call and an open scope are written in any case, and count only if the word has their flag.
            time = now;
            self.closed[calls] = self.open[depth].close(time);
            calls = (calls + usize::from(exit)) % (MOST_WORDS + 1);
            self.open[outer + 1] = Entry::open(scope, time, calls as u8);
            depth = outer + usize::from(enter);
        }
        *round = Round { words: words.count() - left, depth: depth as u8, calls: calls as u8, time };
    }

    /// A call's duration takes the place of all time in the calls inside it.
    #[inline(never)]
    fn account(&mut self, calls: Range<u8>) {
        for call in usize::from(calls.start)..calls.end.into() {
            let entry = self.closed[call];
            self.accounted[call + 1] = self.accounted[entry.first_inside()] + entry.cycles();
        }
    }

    /// Goes back from the last exit, so that it meets each call before those inside it.
    #[inline(never)]
    fn report<V: Visitor>(&mut self, calls: Range<u8>, depth: u8, stack: &Stack, out: &mut Emitter<'_, V>) {
        self.enclosing.resize(out.cx.scopes().len(), u64::MAX);
        self.bias -= MOST_WORDS as u64 + 1;
        let (enclosing, bias) = (&mut self.enclosing[..], self.bias);
        let mut enclose = |entry: Entry| {
            let first = &mut enclosing[entry.scope().index()];
            std::mem::replace(first, (bias + entry.first_inside() as u64).min(*first))
        };
        let open = self.open[1..=depth.into()].iter().copied();
        for entry in stack.scopes().map(|scope| Entry::open(scope, 0, 0)).chain(open) {
            enclose(entry);
        }
        let calls = usize::from(calls.start)..calls.end.into();
        let times = self.accounted[calls.start..=calls.end].windows(2);
        for ((call, &entry), times) in calls.clone().zip(&self.closed[calls]).zip(times).rev() {
            let recursive = enclose(entry) <= bias + call as u64;
            out.visitor.call(&Call {
                scope: entry.scope(),
                duration: entry.cycles(),
                own: times[1] - times[0],
                recursive,
            });
        }
    }
}
