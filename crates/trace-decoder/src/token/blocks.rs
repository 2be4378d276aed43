//! Cuts a trace into tokens a block at a time, without a branch per token.
//!
//! Finding a token's end takes two dependent loads, so a single walk leaves the processor mostly idle. A block is
//! therefore split into strips that are walked side by side, each from a guessed start. A wrong guess falls into step
//! with the true walk within a few tokens; the true walk is carried on from the previous strip until it does, so the
//! result is exact even if it never does. Tokens that the consumer has no use for only add their delta.

use std::ops::ControlFlow;

use bytemuck::Zeroable;

use super::layout::{LAYOUTS, Layout};
use super::prefetch::prefetch;
pub(crate) use super::steps::Keep;
use super::steps::{Steps, WalkState};
use super::{Kind, Position};
use crate::Generation;

pub(crate) const BLOCK_BYTES: usize = 6 * 1024;
const STRIPS: usize = 6;
// A strip can be nothing but one-nibble tokens.
const _: () = assert!(2 * BLOCK_BYTES / STRIPS + 2 * OVERHANG < WalkState::KEPT_LIMIT);
/// A token that starts in a block may end past it.
const OVERHANG: usize = 16;

/// A kept token.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(crate) struct KeptToken {
    /// At least its first 60 bits, and whatever follows it.
    pub(crate) word: u64,
    after: WalkState,
}

impl KeptToken {
    /// The sum of deltas since [`Run::deltas_before`].
    #[inline(always)]
    pub(crate) fn deltas(self) -> u64 {
        self.after.deltas()
    }

    #[inline(always)]
    pub(crate) fn kind(self, layout: &Layout) -> Kind {
        layout.shapes[usize::from(self.word as u8)].kind
    }
}

/// Kept tokens that follow each other.
pub(crate) struct Run<'a> {
    pub(crate) tokens: &'a [KeptToken],
    block: Position,
    /// What to add to a token's deltas to get the sum since the start of the trace.
    deltas: u64,
}

impl Run<'_> {
    #[inline(always)]
    pub(crate) fn position(&self, layout: &Layout, token: KeptToken) -> Position {
        self.block + token.after.position() - usize::from(layout.shapes[usize::from(token.word as u8)].length)
    }

    #[inline(always)]
    pub(crate) fn deltas_before(&self) -> u64 {
        self.deltas
    }

    #[inline(always)]
    pub(crate) fn deltas(&self, token: KeptToken) -> u64 {
        self.deltas.wrapping_add(token.deltas())
    }
}

/// Where a walk through a trace stands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Progress {
    pub(crate) position: Position,
    pub(crate) deltas: u64,
    is_extending: bool,
    /// Where the token starts that the end of the trace cuts short.
    pub(crate) cut_token: Option<Position>,
}

impl Progress {
    pub(crate) fn new(position: Position, deltas: u64) -> Progress {
        Progress { position, deltas, is_extending: false, cut_token: None }
    }
}

/// The buffers of a walk.
#[derive(Debug, Zeroable)]
pub(crate) struct Blocks {
    /// A copy of the block. Like the lists, it has room for any state, so that no access needs a bounds check.
    window: [u8; WalkState::POSITION_LIMIT / 2 + OVERHANG],
    /// One list of [`KeptToken`]s per strip, and one for the true walk. The spare entries keep the lists apart in the cache.
    lists: [[KeptToken; WalkState::KEPT_LIMIT + 36]; STRIPS + 1],
}

type Consume<'a, B> = &'a mut dyn FnMut(&Run<'_>) -> ControlFlow<B>;

impl Blocks {
    pub(crate) fn new() -> Box<Blocks> {
        // Made in place: it would not be safe on the small stack of a caller's thread.
        bytemuck::zeroed_box()
    }

    /// Gives `consume` the kept tokens that start from `progress` up to the byte `end`, at most a block further on.
    pub(crate) fn walk<B>(
        &mut self,
        trace: &[u8],
        (layout, keep): (&Layout, Keep),
        progress: &mut Progress,
        end: usize,
        consume: Consume<'_, B>,
    ) -> ControlFlow<B> {
        let first = progress.position / 2;
        let bytes = &trace[first..trace.len().min(end + OVERHANG)];
        let (filled, rest) = self.window.split_at_mut(bytes.len());
        filled.copy_from_slice(bytes);
        rest.iter_mut().take(OVERHANG).for_each(|byte| *byte = 0);
        let walk = match layout.generation {
            Generation::Gfx9 => Blocks::walk_window::<{ Generation::Gfx9 as usize }, B>,
            Generation::Gfx10 => Blocks::walk_window::<{ Generation::Gfx10 as usize }, B>,
            Generation::Gfx11 => Blocks::walk_window::<{ Generation::Gfx11 as usize }, B>,
            Generation::Gfx12 | Generation::Gfx1250 => Blocks::walk_window::<{ Generation::Gfx12 as usize }, B>,
        };
        walk(self, Steps::of(layout, keep), progress, 2 * (end - first), &trace[first..], consume)
    }

    /// Walks the first `length` nibbles of the window, with which the `rest` of the trace begins. Of its `FAMILY`,
    /// only the alignment, the form of pauses and the presence of extensions matter.
    fn walk_window<const FAMILY: usize, B>(
        &mut self,
        steps: &Steps,
        progress: &mut Progress,
        length: usize,
        rest: &[u8],
        consume: Consume<'_, B>,
    ) -> ControlFlow<B> {
        let (block, available) = (progress.position / 2 * 2, 2 * rest.len());
        let mut truth = WalkState::new(progress.position % 2, progress.is_extending);
        // Near the end of the trace, each token must be checked for being whole; that is left to the last loop.
        let unchecked = length.min(available.saturating_sub(2 * OVERHANG));
        let strip = unchecked.div_ceil(4 * STRIPS) * 4;
        let bound = |index: usize| WalkState::new(unchecked.min(index * strip), false);
        let starts = std::array::from_fn(|index| if index == 0 { truth } else { bound(index) });
        let stops = self.walk_strips::<FAMILY>(steps, starts, std::array::from_fn(|index| bound(index + 1)), rest);

        let mut run = |tokens: &[KeptToken], deltas| match tokens {
            [] => ControlFlow::Continue(()),
            tokens => consume(&Run { tokens, block, deltas }),
        };
        for (index, (mut guess, stop)) in starts.into_iter().zip(stops).enumerate() {
            while truth < bound(index + 1) && truth.place() != guess.place() {
                if guess.position() < truth.position() {
                    guess = steps.after::<FAMILY>(guess, self.word::<FAMILY>(guess));
                } else {
                    truth = self.step::<FAMILY>(steps, truth, STRIPS);
                }
            }
            run(&self.lists[STRIPS][..truth.kept()], progress.deltas)?;
            progress.deltas += truth.deltas();
            if truth < bound(index + 1) {
                run(&self.lists[index][guess.kept()..stop.kept()], progress.deltas.wrapping_sub(guess.deltas()))?;
                progress.deltas += stop.deltas() - guess.deltas();
                truth = stop;
            }
            truth = truth.place();
        }

        let mut whole = truth;
        while truth.position() < length {
            truth = self.step::<FAMILY>(steps, truth, STRIPS);
            if truth.position() <= available {
                whole = truth;
            } else if self.word::<FAMILY>(whole) != 0 {
                progress.cut_token = Some(block + whole.position());
            }
        }
        run(&self.lists[STRIPS][..whole.kept()], progress.deltas)?;
        progress.deltas += whole.deltas();
        (progress.position, progress.is_extending) = (block + truth.position(), truth.is_extending());
        ControlFlow::Continue(())
    }

    #[inline(never)]
    fn walk_strips<const FAMILY: usize>(
        &mut self,
        steps: &Steps,
        mut walks: [WalkState; STRIPS],
        limits: [WalkState; STRIPS],
        rest: &[u8],
    ) -> [WalkState; STRIPS] {
        while (0..STRIPS).all(|strip| walks[strip] < limits[strip]) {
            // The first strip's pace, times the number of strips, covers the next block.
            prefetch(rest, BLOCK_BYTES + walks[0].position() * STRIPS / 2);
            for (strip, walk) in walks.iter_mut().enumerate() {
                *walk = self.step::<FAMILY>(steps, *walk, strip);
            }
        }
        // The strips hold different numbers of tokens; those that are left still overlap.
        while (0..STRIPS).any(|strip| walks[strip] < limits[strip]) {
            for strip in 0..STRIPS {
                if walks[strip] < limits[strip] {
                    walks[strip] = self.step::<FAMILY>(steps, walks[strip], strip);
                }
            }
        }
        walks
    }

    #[inline(always)]
    fn word<const FAMILY: usize>(&self, state: WalkState) -> u64 {
        let position = state.position();
        let word = u64::from_le_bytes(*self.window[position / 2..].first_chunk().unwrap_or(&[0; 8]));
        if LAYOUTS[FAMILY].is_gfx9() { word } else { word >> (position % 2 * 4) }
    }

    /// Moves past one token, and writes it behind the kept ones of a list, where it stays if it is kept too.
    #[inline(always)]
    fn step<const FAMILY: usize>(&mut self, steps: &Steps, state: WalkState, list: usize) -> WalkState {
        let word = self.word::<FAMILY>(state);
        let after = steps.after::<FAMILY>(state, word);
        self.lists[list][state.kept()] = KeptToken { word, after };
        after
    }
}
