//! Turns a wave's words into [`Call`]s many at a time, for a visitor that [only sums](Visitor::ONLY_SUMS).
//!
//! Whether the next word enters or exits is often a toss-up, and a branch on it then costs more than all the rest. So
//! two passes do the work without one: the first pairs each exit with its enter, and the second finds which calls are
//! recursive.

use std::hint::select_unpredictable;

use marker_format::Word;
use trace_decoder::ShaderData;

use super::known_words::KnownWords;
use super::marker_table::MarkerTable;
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
/// With these limits on the age of the open scopes and on the cycles between two words, a round's times fit 32 bits.
const OLDEST: u64 = 1 << 31;
const LONGEST_GAP: u64 = 1 << 23;

/// Two counts of cycles: in the upper half all that have passed, and in the lower those outside closed scopes. What
/// they gain while a scope is open is its duration and its own time.
#[derive(Clone, Copy, Debug, Default)]
struct Clock(u64);

impl Clock {
    #[inline(always)]
    fn new(all: u64, own: u64) -> Clock {
        Clock(all << u32::BITS | own)
    }

    #[inline(always)]
    fn all(self) -> u64 {
        self.0 >> u32::BITS
    }

    #[inline(always)]
    fn own(self) -> u64 {
        self.0 & u64::from(u32::MAX)
    }
}

/// A scope, and how many calls had closed when it opened. Those from there up to its own lie inside it.
#[derive(Clone, Copy, Debug, Default)]
struct Opened(u64);

impl Opened {
    #[inline(always)]
    fn new(scope: ScopeId, calls: u8) -> Opened {
        Opened((scope.index() as u64) << u8::BITS | u64::from(calls))
    }

    #[inline(always)]
    fn scope(self) -> ScopeId {
        ScopeId::from_index((self.0 >> u8::BITS) as usize)
    }

    #[inline(always)]
    fn first_inside(self) -> u64 {
        self.0 & u64::from(u8::MAX)
    }
}

/// How far a round has come.
#[derive(Clone, Copy, Debug, Default)]
struct Round {
    words: usize,
    depth: u8,
    calls: u8,
    /// The time of the last marker.
    time: u64,
    clock: Clock,
}

/// Whether the first enters and exits come in a short order that repeats. Branches are then predicted, and cost less.
fn is_periodic(words: &[ShaderData]) -> bool {
    let sample = &words[..words.len().min(u64::BITS as usize)];
    let exits = sample.iter().fold(0, |exits, word| exits << 1 | u64::from(Word::from_bits(word.value).exit));
    (1..=sample.len() / 2).any(|period| (exits ^ exits >> period) << (u64::BITS as usize - sample.len() + period) == 0)
}

/// The buffers of the passes.
#[derive(Debug)]
pub(super) struct Pairing {
    /// By depth, from 1: the open scopes, and the clock when each opened.
    open: [Opened; MOST_WORDS + 1],
    opened_at: [Clock; MOST_WORDS + 1],
    /// In the order of their exits: the calls, and what the clock gained in each.
    closed: [Opened; MOST_WORDS + 1],
    gained: [Clock; MOST_WORDS + 1],
    /// By scope: `origin` plus the least [`Opened::first_inside`] that the second pass has met.
    enclosing: Vec<u64>,
    /// Falls with each round, so that what earlier rounds left in `enclosing` encloses nothing.
    origin: u64,
}

impl Default for Pairing {
    fn default() -> Pairing {
        let (scopes, clocks) = ([Opened::default(); _], [Clock::default(); _]);
        Pairing {
            open: scopes,
            opened_at: clocks,
            closed: scopes,
            gained: clocks,
            enclosing: Vec::new(),
            origin: u64::MAX,
        }
    }
}

impl Pairing {
    /// Whether [`take`](Self::take) may have these arguments, and is worth it.
    #[inline]
    pub fn suits<V: Visitor>(
        words: &[ShaderData],
        stack: &Stack,
        floor: usize,
        latest: u64,
        table: &MarkerTable<'_>,
    ) -> bool {
        V::ONLY_SUMS
            && words.len() >= FEWEST_WORDS
            && !table.has_payloads
            && stack.depth() <= DEEPEST
            && stack.begin_at(floor).is_none_or(|begin| latest - begin < OLDEST)
            && !is_periodic(words)
    }

    /// Takes the first `words`, as far as they are plain and close no span below `floor`, and returns their number.
    /// `latest` is the time of the last marker.
    #[inline(never)]
    pub fn take<V: Visitor>(
        &mut self,
        words: &[ShaderData],
        stack: &mut Stack,
        floor: usize,
        latest: &mut u64,
        table: &MarkerTable<'_>,
        out: &mut Emitter<'_, V>,
    ) -> usize {
        // The clock starts where the outermost marker scope began.
        let (start, depth) = (stack.begin_at(floor).unwrap_or(*latest), (stack.depth() - floor) as u8);
        let clock = |time: u64, closed: u64| Clock::new(time - start, time - start - closed);
        let closed = stack.lift(floor, |depth, scope, begin, closed| {
            (self.open[depth + 1], self.opened_at[depth + 1]) = (Opened::new(scope, 0), clock(begin, closed));
        });
        let round = Round { depth, time: *latest, clock: clock(*latest, closed), ..Round::default() };
        let round = self.pair(words, round, &table.known);
        self.report(round, stack, out);
        if table.known.has_points {
            let is_point =
                |word: &&ShaderData| matches!(Word::from_bits(word.value), Word { enter: false, exit: false, .. });
            let points = words[..round.words].iter().filter(is_point);
            for (action, word) in points.filter_map(|word| Some((table.known_action(word.value)?, word))) {
                point(&action, word.time.0, &[], stack, table.object, out);
            }
        }
        let mut counted = 0;
        let mut count_closed = |stack: &mut Stack, clock: Clock| {
            let closed = clock.all() - clock.own();
            stack.add_closed(closed - std::mem::replace(&mut counted, closed));
        };
        for (opened, &clock) in self.open.iter().zip(&self.opened_at).skip(1).take(round.depth.into()) {
            count_closed(stack, clock);
            stack.push(Opening::new(opened.scope(), Origin::Marker), start + clock.all(), out);
        }
        count_closed(stack, round.clock);
        *latest = round.time;
        round.words
    }

    #[inline(never)]
    fn pair(&mut self, words: &[ShaderData], round: Round, known: &KnownWords<'_>) -> Round {
        let Round { depth, calls, mut time, mut clock, .. } = round;
        let (mut depth, mut calls) = (usize::from(depth), usize::from(calls));
        let words = &words[..words.len().min(MOST_WORDS)];
        let mut rest = words.iter();
        while let [data, ..] = rest.as_slice()
            && let Some(known) = known.get_plain(data.value).filter(|_| !data.privileged)
            && let gap @ ..LONGEST_GAP = data.time.0.wrapping_sub(time)
            && let Word { enter, exit, .. } = Word::from_bits(data.value)
            && let outer @ ..MOST_WORDS = depth.wrapping_sub(exit.into())
        {
            // A call and an open scope are written in any case, and count only if the word has their flag.
            let (now, opened_at) = (Clock(clock.0 + gap * Clock::new(1, 1).0), self.opened_at[depth]);
            (self.closed[calls], self.gained[calls]) = (self.open[depth], Clock(now.0.wrapping_sub(opened_at.0)));
            calls = (calls + usize::from(exit)) % (MOST_WORDS + 1);
            clock = select_unpredictable(exit, Clock::new(now.all(), opened_at.own()), now);
            (self.open[outer + 1], self.opened_at[outer + 1]) = (Opened::new(known.scope, calls as u8), clock);
            (depth, time) = (outer + usize::from(enter), data.time.0);
            rest.next();
        }
        Round { words: words.len() - rest.len(), depth: depth as u8, calls: calls as u8, time, clock }
    }

    /// Goes back from the last exit, so that it meets each call before those inside it.
    #[inline(never)]
    fn report<V: Visitor>(&mut self, round: Round, stack: &Stack, out: &mut Emitter<'_, V>) {
        self.enclosing.resize(out.cx.scopes().len(), u64::MAX);
        self.origin -= MOST_WORDS as u64 + 1;
        let (enclosing, origin) = (&mut self.enclosing[..], self.origin);
        let mut enclose = |opened: Opened| {
            let first = &mut enclosing[opened.scope().index()];
            std::mem::replace(first, (origin + opened.first_inside()).min(*first))
        };
        let open = self.open[1..=round.depth.into()].iter().copied();
        for opened in stack.scopes().map(|scope| Opened::new(scope, 0)).chain(open) {
            enclose(opened);
        }
        for index in (0..round.calls).rev() {
            let (opened, gained) = (self.closed[usize::from(index)], self.gained[usize::from(index)]);
            let recursive = enclose(opened) <= origin + u64::from(index);
            out.visitor.call(&Call { scope: opened.scope(), duration: gained.all(), own: gained.own(), recursive });
        }
    }
}
