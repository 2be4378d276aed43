//! Turns a wave's words into [`Call`]s many at a time, for a visitor that [only sums](Visitor::ONLY_SUMS).
//!
//! Whether the next word enters or exits is often a toss-up, and a branch on it then costs more than all the rest. So
//! three passes do the work without one: [`Steps`] parts the enters from the exits, the enters make a tree of spans,
//! and the exits climb it.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::Level;
use marker_format::Word;
use trace_decoder::ShaderData;

use super::known_words::KnownWords;
use super::marker_table::MarkerTable;
use super::steps::{COUNTS, REACH, Start, Step, Steps};
use super::word_list::WordList;
use super::words::point;
use crate::emitter::Emitter;
use crate::scope::ScopeId;
use crate::span::{Call, Origin};
use crate::stack::{Opening, Stack};
use crate::visitor::Visitor;

/// Each round takes the open scopes off the stack and puts them back. That pays only for few scopes and many words.
const DEEPEST: usize = 64;
const FEWEST_WORDS: usize = 24;

/// Whether the waves' enters and exits come in a short order that repeats. Branches are then predicted, and cost less.
#[derive(Clone, Copy, Debug, Default)]
struct Rhythm {
    is_periodic: bool,
    /// For how many more rounds that is taken to hold.
    rounds: u8,
}

impl Rhythm {
    const ROUNDS: u8 = 64;

    #[inline]
    fn is_periodic(&mut self, words: impl WordList) -> bool {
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

/// A round's spans, by their index in [`Steps::enters`]. Those from the stack come first, after a root at 0.
#[derive(Debug)]
struct Tree {
    scopes: [ScopeId; COUNTS],
    parents: [u8; COUNTS],
    is_recursive: [bool; COUNTS],
    /// The time in its children that have closed.
    nested: [u64; COUNTS],
    /// By depth, from the root on: the span last entered.
    last: [u8; COUNTS + 1],
    /// Likewise: a bit for its scope, and for each scope around it.
    lineage: [u64; COUNTS + 1],
}

impl Tree {
    /// `share_bits` says that there are more scopes than bits in a lineage.
    #[inline(always)]
    fn enter(&mut self, span: usize, scope: ScopeId, depth: u8, share_bits: bool) {
        let (depth, bit) = (usize::from(depth), 1 << (scope.index() as u32 % u64::BITS));
        let around = self.lineage[depth];
        (self.scopes[span], self.parents[span], self.is_recursive[span]) = (scope, self.last[depth], around & bit != 0);
        (self.last[depth + 1], self.lineage[depth + 1]) = (span as u8, around | bit);
        if share_bits && around & bit != 0 {
            self.is_recursive[span] = self.last[1..=depth].iter().any(|&span| self.scopes[usize::from(span)] == scope);
        }
    }
}

/// The buffers of the passes.
#[derive(Debug)]
pub(super) struct Pairing {
    words: Steps,
    tree: Tree,
    rhythm: Rhythm,
}

impl Default for Pairing {
    fn default() -> Pairing {
        let (scopes, is_recursive) = ([ScopeId::UNRESOLVED; _], [false; _]);
        let tree = Tree { scopes, parents: [0; _], is_recursive, nested: [0; _], last: [0; _], lineage: [0; _] };
        Pairing { words: Steps::zeroed(), tree, rhythm: Rhythm::default() }
    }
}

impl Pairing {
    /// Whether [`take`](Self::take) may have these arguments, and they are enough to pay for it. The open scopes
    /// must be within [`REACH`] too, so that durations fit 32 bits.
    #[inline]
    pub fn suits(
        &mut self,
        words: impl WordList,
        stack: &Stack,
        (floor, latest): (usize, u64),
        table: &MarkerTable<'_>,
    ) -> bool {
        words.count() >= FEWEST_WORDS
            && !table.has_payloads
            && stack.depth() <= DEEPEST
            && stack.begin_at(floor).is_none_or(|begin| words.origin().saturating_sub(begin) < REACH)
            && latest.saturating_sub(words.origin()) < REACH
            && !self.rhythm.is_periodic(words)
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
        let (depth, origin, share_bits) = (stack.depth(), words.origin(), out.cx.scopes().len() > u64::BITS as usize);
        let start = Start { depth: depth as u8, floor: floor as u8, cycles: latest.saturating_sub(origin) as u32 };
        let mut words = words.at_most(self.words.find(Level::new(), words, start));
        if self.words.has_others {
            let scope_of = table.known.plain_scopes();
            words = words.at_most(words.each().take_while(|word| scope_of(word.value).is_some()).count());
        }
        stack.lift(floor, |depth, scope, begin, nested| {
            self.tree.enter(depth + 1, scope, depth as u8, share_bits);
            self.words.enters.cycles[depth + 1] = begin.wrapping_sub(origin) as u32;
            self.tree.nested[depth + 1] = nested;
        });
        // The stack keeps the time that it has for the span at the floor.
        self.tree.nested[floor] = 0;
        let spans = depth + 1..usize::from(self.words.after(words, start).enters) + 1;
        if let Some(span) = self.enter_all(spans, &table.known, share_bits) {
            let steps = &self.words.all[..words.count()];
            words = words.at_most(steps.partition_point(|step| usize::from(step.enters) < span) - 1);
        }
        let end = self.words.after(words, start);
        *latest = words.each().next_back().map_or(*latest, |word| word.time.0);
        self.tree.nested[depth + 1..][..usize::from(end.enters) - depth].fill(0);
        self.exit_all(start.depth, end, &mut out.visitor);
        if self.words.has_others {
            let is_point =
                |word: &ShaderData| matches!(Word::from_bits(word.value), Word { enter: false, exit: false, .. });
            let points = words.each().filter(is_point);
            for (action, word) in points.filter_map(|word| Some((table.known_action(word.value)?, word))) {
                point(&action, word.time.0, &[], stack, table.object, out);
            }
        }
        let Tree { scopes, nested, last, .. } = &self.tree;
        stack.add_closed(nested[floor]);
        for span in last[floor + 1..=end.depth.into()].iter().map(|&span| usize::from(span)) {
            let age = (latest.wrapping_sub(origin) as u32).wrapping_sub(self.words.enters.cycles[span]);
            stack.push(Opening::new(scopes[span], Origin::Marker), *latest - u64::from(age), out);
            stack.add_closed(nested[span]);
        }
        words.count()
    }

    /// Adds `spans` to the tree, and returns the first whose word is not plain.
    #[inline(never)]
    fn enter_all(&mut self, mut spans: Range<usize>, known: &KnownWords<'_>, share_bits: bool) -> Option<usize> {
        let (scope_of, Steps { enters, enter_words, .. }) = (known.plain_scopes(), &self.words);
        spans.end = spans.end.min(COUNTS);
        for span in spans {
            let Some(scope) = scope_of(enter_words[span]) else { return Some(span) };
            self.tree.enter(span, scope, enters.steps[span].depth, share_bits);
        }
        None
    }

    /// Reports the calls that close between `depth` and `end`.
    #[inline(never)]
    fn exit_all(&mut self, depth: u8, end: Step, visitor: &mut impl Visitor) {
        let (Steps { enters, exits, .. }, tree) = (&self.words, &mut self.tree);
        let (mut innermost, mut entered) = (usize::from(depth), usize::from(depth));
        for call in 0..end.exits.into() {
            // An exit closes the last span to open, unless an earlier exit has.
            let last = usize::from(exits.steps[call].enters);
            let span = select_unpredictable(last == std::mem::replace(&mut entered, last), innermost, last) % COUNTS;
            let duration = exits.cycles[call].wrapping_sub(enters.cycles[span]).into();
            let (scope, own, recursive) = (tree.scopes[span], duration - tree.nested[span], tree.is_recursive[span]);
            innermost = tree.parents[span].into();
            tree.nested[innermost] += duration;
            visitor.call(&Call { scope, duration, own, recursive });
        }
    }
}
