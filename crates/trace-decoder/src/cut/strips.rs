//! Finds the tokens of a block without a branch per token.
//!
//! Finding a token's end takes two dependent loads, so a single walk leaves the processor mostly idle. A block is
//! therefore split into strips that are walked side by side, each from a guessed start. A wrong guess falls into step
//! with the true walk within a few tokens; the true walk is carried on from the previous strip until it does, so the
//! result is exact even if it never does.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;

use super::prefetch::prefetch;
use super::{BLOCK_BYTES, Keep, OVERHANG, Window, gfx9};
use crate::token::Position;
use crate::token::kind::Shape;
use crate::token::layout::{LAYOUTS, Layout};

const STRIPS: usize = 8;
/// A walk with at least this many nibbles to go gives half of them to one that has finished.
const WORTH_SHARING: usize = 256;
const MOST_STRIPS: usize = STRIPS + 2 * BLOCK_BYTES / (WORTH_SHARING / 4);
/// The list of the true walk lies behind those of the strips.
const TRUE_LIST: usize = list_at(2 * BLOCK_BYTES + 4 * OVERHANG);

/// Where the list of the strip at `position` starts. That leaves room for tokens of one nibble, and keeps the lists
/// apart in the cache.
const fn list_at(position: Position) -> usize {
    2 * position + position / 64
}

/// The state of a walk through a block. It is one word, so that a step is one addition.
///
/// The low 16 bits say where the next token will be listed, the next 32 sum the deltas that lie in a token's first
/// byte, and the next 15 give the position in the block. The top bit says that extensions may follow, so that such a
/// state is past every limit and leaves the fast loop with no test of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Zeroable, Pod)]
#[repr(transparent)]
pub(super) struct WalkState(u64);

impl WalkState {
    const DELTAS: u32 = 16;
    const EXTENDING: u32 = 63;
    const POSITION: u32 = 48;
    pub(super) const POSITION_LIMIT: usize = 1 << (64 - WalkState::POSITION);

    pub(super) fn new(position: Position, is_extending: bool) -> WalkState {
        WalkState((position as u64) << WalkState::POSITION | (is_extending as u64) << WalkState::EXTENDING)
    }

    /// What the token that starts with `byte` adds. It is listed if it is kept, or if `byte` lacks part of its delta.
    const fn advance(layout: &Layout, keep: Keep, is_extending: bool, byte: u8) -> u64 {
        let (shape, is_extending) = layout.shape_after(is_extending, byte);
        let is_listed = keep.includes(shape.kind) || !shape.has_delta_in_first_byte();
        (shape.length as u64) << WalkState::POSITION
            | (is_extending as u64) << WalkState::EXTENDING
            | if shape.has_delta_in_first_byte() { layout.cycles(shape, byte as u64) << WalkState::DELTAS } else { 0 }
            | is_listed as u64
    }

    #[inline(always)]
    fn listed(self) -> usize {
        usize::from(self.0 as u16)
    }

    #[inline(always)]
    pub(super) fn deltas(self) -> u32 {
        (self.0 >> WalkState::DELTAS) as u32
    }

    #[inline(always)]
    pub(super) fn is_extending(self) -> bool {
        self.0 >> WalkState::EXTENDING & 1 == 1
    }

    #[inline(always)]
    pub(super) fn position(self) -> Position {
        self.plain().plain_position()
    }

    /// The same without its top bit, as lists hold it.
    #[inline(always)]
    fn plain(self) -> WalkState {
        WalkState(self.0 & !(1 << WalkState::EXTENDING))
    }

    /// The position of a [`plain`](WalkState::plain) state.
    #[inline(always)]
    pub(super) fn plain_position(self) -> Position {
        (self.0 >> WalkState::POSITION) as Position
    }

    /// The positions and the deltas of [`plain`](WalkState::plain) states.
    #[inline(always)]
    pub(super) fn spread<S: Simd, V: SimdInt<S, Element = u32>>(simd: S, states: &[WalkState]) -> [V; 2] {
        let (first, second) = bytemuck::cast_slice(states).split_at(states.len());
        let (low, high) = V::from_slice(simd, first).deinterleave(V::from_slice(simd, second));
        [high >> (WalkState::POSITION - 32), low >> WalkState::DELTAS | high << (32 - WalkState::DELTAS)]
    }

    /// Has the compiler load `states` again. It would take them out of their vectors one by one, which is slower.
    #[inline(always)]
    pub(super) fn reread<const N: usize>(states: &[WalkState; N]) -> &[WalkState; N] {
        std::hint::black_box(states)
    }

    /// The block's sum of deltas up to and with the token at this state. `missing` is what the state lacks of that sum; it
    /// grows by any delta that the walk left out.
    #[inline(always)]
    pub(super) fn sum_with(self, layout: &Layout, shape: Shape, word: u64, missing: &mut u32) -> u32 {
        let own = layout.cycles(shape, word) as u32;
        let sum = missing.wrapping_add(self.deltas()).wrapping_add(own);
        *missing = missing.wrapping_add(if shape.has_delta_in_first_byte() { 0 } else { own });
        sum
    }

    fn with_deltas(self, deltas: u32) -> WalkState {
        WalkState(self.0 ^ u64::from(self.deltas() ^ deltas) << WalkState::DELTAS)
    }

    /// The same place, with nothing counted. Two walks that agree in it are in step.
    fn place(self) -> WalkState {
        WalkState::new(self.position(), self.is_extending())
    }

    /// The same place, at the start of a list.
    fn in_list(self, list: usize) -> WalkState {
        WalkState(self.place().0 | list as u64)
    }
}

/// What a token adds to a state, by its [key](Window::key).
type Advances = [u64; Window::KEYS];

/// By generation, by [`Keep`], and by whether extensions may follow.
static ADVANCES: [[[Advances; 2]; 3]; 5] = {
    let mut tables = [[[[0; _]; 2]; 3]; 5];
    let mut index = 0;
    while index < 5 * 3 * 2 * 256 {
        let (generation, keep, is_extending, byte) = (index / (6 * 256), index / 512 % 3, index / 256 % 2, index % 256);
        let advances = &mut tables[generation][keep][is_extending];
        advances[byte] = WalkState::advance(&LAYOUTS[generation], Keep::ALL[keep], is_extending == 1, byte as u8);
        // gfx9's pauses are too common to be listed.
        let cycles = gfx9::LAYOUT.cycles(gfx9::PAUSE, gfx9::PAUSE.delta.put(byte as u64));
        advances[Window::PAUSES + byte] =
            (gfx9::PAUSE.length as u64) << WalkState::POSITION | cycles << WalkState::DELTAS;
        index += 1;
    }
    tables
};

/// The lists of a walk. They have room for any state, so that no access needs a bounds check.
#[derive(Debug, Zeroable)]
pub(super) struct Strips {
    /// The state before each listed token: one list for each strip, and one for the true walk.
    lists: [WalkState; 1 << 16],
    finished: [Strip; MOST_STRIPS],
}

/// A stretch of a block that was walked from a guessed start.
#[derive(Clone, Copy, Debug, Zeroable)]
struct Strip {
    start: WalkState,
    /// Where the next one starts.
    limit: WalkState,
    stop: WalkState,
}

impl Strips {
    pub(super) fn walk<'a, const GENERATION: usize>(
        &'a mut self,
        window: &'a Window,
        keep: Keep,
    ) -> Walk<'a, GENERATION> {
        Walk { strips: self, window, advances: &ADVANCES[GENERATION][keep as usize] }
    }
}

/// The walks through one block. They give `sort` each run of listed tokens, with the states before and after it.
pub(super) struct Walk<'a, const GENERATION: usize> {
    strips: &'a mut Strips,
    window: &'a Window,
    advances: &'static [Advances; 2],
}

impl<const GENERATION: usize> Walk<'_, GENERATION> {
    /// Takes the tokens that start before the nibble `length`, all of which are whole. `rest` is the trace from here on.
    pub(super) fn side_by_side(
        &mut self,
        start: WalkState,
        length: usize,
        rest: &[u8],
        mut sort: impl FnMut(&[WalkState], WalkState, WalkState),
    ) -> WalkState {
        let strip = length.div_ceil(4 * STRIPS) * 4;
        let bound = |index: usize| WalkState::new(length.min(index * strip), false);
        let starts = std::array::from_fn(|index| {
            // The strips of a very short block are empty, and still write one state each.
            if index == 0 { start } else { bound(index) }.in_list(list_at(index * strip) + index)
        });
        let count = self.walk_strips(starts, std::array::from_fn(|index| bound(index + 1)), rest);

        let mut reached = start;
        for index in 0..count {
            let Strip { start: mut guess, limit, stop } = self.strips.finished[index];
            let from = reached.in_list(TRUE_LIST);
            let mut truth = from;
            while truth.position() < limit.position() && truth.place() != guess.place() {
                if guess.position() < truth.position() {
                    guess = self.after(guess);
                } else {
                    truth = self.step(truth);
                }
            }
            let (lists, true_list) = (&mut self.strips.lists, from.listed()..truth.listed());
            if truth.position() < limit.position() {
                // The true tokens take the place of the wrong guesses, and of earlier strips, to make one list.
                let first = guess.listed() - true_list.len();
                let as_guessed = |state: WalkState| {
                    state.with_deltas(state.deltas().wrapping_add(guess.deltas()).wrapping_sub(truth.deltas()))
                };
                true_list.enumerate().for_each(|(index, at)| lists[first + index] = as_guessed(lists[at]));
                sort(&lists[first..stop.listed()], as_guessed(from), stop);
                reached = stop;
            } else {
                sort(&lists[true_list], from, truth);
                reached = truth;
            }
        }
        reached
    }

    /// Takes the tokens that start before the nibble `length` and end by `available`. Returns the state after them, and
    /// the position of a token that is cut short.
    pub(super) fn checked(
        &mut self,
        start: WalkState,
        length: usize,
        available: usize,
        mut sort: impl FnMut(&[WalkState], WalkState, WalkState),
    ) -> (WalkState, Option<Position>) {
        let from = start.in_list(TRUE_LIST);
        let (mut state, mut whole, mut cut_token) = (from, from, None);
        while state.position() < length {
            state = self.step(state);
            if state.position() <= available {
                whole = state;
            } else if self.window.word::<GENERATION>(whole.position()) != 0 {
                cut_token = Some(whole.position());
            }
        }
        sort(&self.strips.lists[from.listed()..whole.listed()], from, whole);
        (state, cut_token)
    }

    fn after(&self, state: WalkState) -> WalkState {
        after::<GENERATION>(self.window, &self.advances[usize::from(state.is_extending())], state.plain())
    }

    /// Moves past one token, and writes it behind the listed ones, where it stays if it is listed too.
    #[inline(always)]
    fn step(&mut self, state: WalkState) -> WalkState {
        self.strips.lists[state.listed()] = state.plain();
        self.after(state)
    }

    /// Takes a walk from each of `starts` to its limit. Returns how many strips that made, which it leaves in order.
    fn walk_strips(&mut self, mut starts: [WalkState; STRIPS], mut limits: [WalkState; STRIPS], rest: &[u8]) -> usize {
        let left = |walk: WalkState, limit: WalkState| limit.position().saturating_sub(walk.position());
        let (mut walks, mut count) = (starts, 0);
        loop {
            walks = walk_together::<GENERATION>(self.strips, self.window, &self.advances[0], walks, &limits, rest);
            for (walk, &limit) in walks.iter_mut().zip(&limits) {
                while walk.is_extending() && left(*walk, limit) > 0 {
                    *walk = self.step(*walk);
                }
            }
            let Some(idle) = (0..STRIPS).find(|&strip| left(walks[strip], limits[strip]) == 0) else { continue };
            let busiest = (0..STRIPS).max_by_key(|&strip| left(walks[strip], limits[strip])).unwrap_or(0);
            if left(walks[busiest], limits[busiest]) < WORTH_SHARING {
                break;
            }
            self.strips.finished[count] = Strip { start: starts[idle], limit: limits[idle], stop: walks[idle] };
            count += 1;
            let middle = WalkState::new(walks[busiest].position().midpoint(limits[busiest].position()) / 4 * 4, false);
            limits[idle] = std::mem::replace(&mut limits[busiest], middle);
            starts[idle] = middle.in_list(list_at(middle.position()));
            walks[idle] = starts[idle];
        }
        // The last steps of the walks still overlap.
        while (0..STRIPS).any(|strip| left(walks[strip], limits[strip]) > 0) {
            for (walk, &limit) in walks.iter_mut().zip(&limits) {
                if left(*walk, limit) > 0 {
                    *walk = self.step(*walk);
                }
            }
        }
        let finished = &mut self.strips.finished[..count + STRIPS];
        for (index, strip) in finished[count..].iter_mut().enumerate() {
            *strip = Strip { start: starts[index], limit: limits[index], stop: walks[index] };
        }
        finished.sort_unstable_by_key(|strip| strip.start.listed());
        finished.len()
    }
}

/// Steps all `walks` until one reaches its limit or an extended wave start.
#[inline(never)]
fn walk_together<const GENERATION: usize>(
    strips: &mut Strips,
    window: &Window,
    advances: &Advances,
    mut walks: [WalkState; STRIPS],
    limits: &[WalkState; STRIPS],
    rest: &[u8],
) -> [WalkState; STRIPS] {
    while (0..STRIPS).all(|strip| walks[strip] < limits[strip]) {
        // The first strip's pace, times the number of strips, covers the next block.
        prefetch(rest.as_ptr().wrapping_add(BLOCK_BYTES + walks[0].plain_position() * STRIPS / 2));
        for walk in &mut walks {
            strips.lists[walk.listed()] = *walk;
            *walk = after::<GENERATION>(window, advances, *walk);
        }
    }
    walks
}

/// The state after the token at `state`, whose top bit must be clear.
#[inline(always)]
fn after<const GENERATION: usize>(window: &Window, advances: &Advances, state: WalkState) -> WalkState {
    WalkState(state.0.wrapping_add(advances[window.key::<GENERATION>(state.plain_position())]))
}
