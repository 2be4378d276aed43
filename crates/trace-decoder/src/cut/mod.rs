//! Cuts a trace into tokens and sorts them, a block at a time.
//!
//! A [`Block`] depends on nothing but its bytes and the place of its first token, so any thread can cut it [`ahead`].
//! [`strips`] finds the tokens of every generation, and [`masks`] those of gfx9 where most are about instructions.
//! What traced waves did then goes into [`reports`] on gfx9, and by way of [`usual`] into [`queues`] on later GPUs. Runs
//! of data tokens become [`words`], and the [`others`] stay in one list.

mod ahead;
mod block;
mod gfx9;
mod masks;
mod others;
mod pattern;
mod prefetch;
mod queues;
mod rdna;
mod reports;
mod strips;
#[cfg(test)]
mod tests;
pub(crate) mod usual;
mod window;
mod words;

pub(crate) use ahead::CutChunk;
pub(crate) use block::{Block, KeptToken};
pub use prefetch::{prefetch, prefetch_for_writing};
pub(crate) use queues::{Queues, Tag};
pub(crate) use reports::{Link, Report, Reports, USUAL_WAVES};
use strips::{Strips, WalkState};
use window::Window;
pub(crate) use words::{Run, Word, Words};

use crate::token::layout::{LAYOUTS, Layout};
use crate::token::{Kind, Position, soundness};
use crate::{Generation, Needs};

/// Blocks end at multiples of this many bytes, wherever they start.
pub(crate) const BLOCK_BYTES: usize = 8 << 10;
/// A token that starts in a block may end past it.
const OVERHANG: usize = 16;
const LONGEST_TOKEN_BYTES: usize = 9;
/// A gfx9 block with more rare tokens than one in this many nibbles is cut faster in strips than by masks.
const NIBBLES_PER_RARE_TOKEN: usize = 32;

/// Where a token starts, with all else that is needed to read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) position: Position,
    /// An extended wave start came before it.
    pub(crate) is_extending: bool,
}

impl Place {
    pub(crate) fn at(position: Position) -> Place {
        Place { position, is_extending: false }
    }

    /// The byte at which the block that starts here ends; `None` if a hole of zeros starts here instead.
    pub(crate) fn block_end(self, trace: &[u8]) -> Option<usize> {
        let first = self.position / 2;
        let limit = trace.len().min((first + 1).next_multiple_of(BLOCK_BYTES));
        // The last token may have reached into a hole.
        let end = soundness::find_hole(trace, first.saturating_sub(LONGEST_TOKEN_BYTES)..limit).unwrap_or(limit);
        (end > first).then_some(end)
    }
}

/// Which tokens a block keeps. The others only add their delta.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    /// Registers and events.
    Engine,
    /// Also wave starts and ends, shader data and counters.
    Waves,
    /// Also instructions.
    Instructions,
}

impl Keep {
    const ALL: [Keep; 3] = [Keep::Engine, Keep::Waves, Keep::Instructions];

    pub(crate) fn for_needs(needs: Needs, layout: &Layout) -> Keep {
        // From gfx10 on, the instructions of the neighbouring SIMD are among the hardware's records.
        if needs.instructions || needs.hardware && !layout.is_gfx9() { Keep::Instructions } else { Keep::Waves }
    }

    const fn includes(self, kind: Kind) -> bool {
        use Kind::*;
        match kind {
            Register | ComputeRegister | Initiator | Event | Status | Timestamp => true,
            Invalid | Header | WaveStart | WaveStartExtended | WaveEnd | Data | DataByte | Counters => {
                !matches!(self, Keep::Engine)
            }
            Issue | Instruction | Valu | ValuByRank | Immediate | ImmediateMask | Ready | Pc => {
                matches!(self, Keep::Instructions)
            }
            Padding | Extension | Delay | OtherEvent | WaveAllocation | Execution | Utilisation | ActiveLanes
            | LdsSplit => false,
        }
    }
}

/// The working memory of one thread.
#[derive(Debug, bytemuck::Zeroable)]
pub(crate) struct Cutter {
    window: Window,
    strips: Strips,
    batch: usual::Batch,
    starts: masks::Starts,
    /// Those are of the last block.
    has_starts: bool,
    /// The last block was mostly shader data, which the strips cut faster than the masks do.
    prefers_strips: bool,
}

impl Cutter {
    pub(crate) fn new() -> Box<Cutter> {
        // Made in place: it would not be safe on the small stack of a caller's thread.
        bytemuck::zeroed_box()
    }

    /// Fills `block` with the tokens that start from `start` up to the byte `end`, at most a block further on. Its
    /// queues are not yet linked.
    pub(crate) fn cut(&mut self, trace: &[u8], format: (&Layout, Keep), start: Place, end: usize, block: &mut Block) {
        self.cut_with(trace, format, (start, end), None, block);
    }

    /// The same, with the `starts` that an earlier cut of the block has found.
    fn cut_with(
        &mut self,
        trace: &[u8],
        (layout, keep): (&Layout, Keep),
        (start, end): (Place, usize),
        starts: Option<&masks::Starts>,
        block: &mut Block,
    ) {
        let rest = &trace[start.position / 2..];
        let length = end - start.position / 2;
        self.window.fill(layout, rest, length);
        let cut = match layout.generation {
            Generation::Gfx9 => Cutter::cut_window::<{ Generation::Gfx9 as usize }>,
            Generation::Gfx10 => Cutter::cut_window::<{ Generation::Gfx10 as usize }>,
            Generation::Gfx11 => Cutter::cut_window::<{ Generation::Gfx11 as usize }>,
            Generation::Gfx12 => Cutter::cut_window::<{ Generation::Gfx12 as usize }>,
            Generation::Gfx1250 => Cutter::cut_window::<{ Generation::Gfx1250 as usize }>,
        };
        block.clear(start);
        cut(self, keep, 2 * length, rest, starts, block);
    }

    /// Cuts the first `length` nibbles of the window, with which the `rest` of the trace begins.
    fn cut_window<const GENERATION: usize>(
        &mut self,
        keep: Keep,
        length: usize,
        rest: &[u8],
        starts: Option<&masks::Starts>,
        block: &mut Block,
    ) {
        let (origin, available) = (block.origin(), 2 * rest.len());
        // Near the end of the trace, each token must be checked for being whole; that is left to the last loop.
        let unchecked = length.min(available.saturating_sub(2 * OVERHANG));
        let mut state = WalkState::new(block.start.position - origin, block.start.is_extending);

        let uses_masks = LAYOUTS[GENERATION].is_gfx9() && (starts.is_some() || !self.prefers_strips);
        self.has_starts = uses_masks && starts.is_none();
        if self.has_starts {
            self.starts.find(&self.window, unchecked, rest);
        }
        if uses_masks {
            state = WalkState::new(starts.unwrap_or(&self.starts).sort(&self.window, keep, block), false);
        }
        if LAYOUTS[GENERATION].is_gfx9() {
            self.window.find_gfx9_keys(state.position().min(length)..length);
        }
        let mut walk = self.strips.walk::<GENERATION>(&self.window, keep);
        let mut sort = |tokens: &[WalkState], from: WalkState, to: WalkState| {
            let deltas = block.deltas.wrapping_sub(from.deltas());
            let deltas = if LAYOUTS[GENERATION].is_gfx9() {
                gfx9::sort(&self.window, keep, tokens, deltas, block)
            } else {
                rdna::sort::<GENERATION>((&self.window, &mut self.batch), keep, tokens, deltas, block)
            };
            block.deltas = deltas.wrapping_add(to.deltas());
        };
        if !uses_masks {
            state = walk.side_by_side(state, unchecked, rest, &mut sort);
        }

        let (end, cut_token) = walk.checked(state, length, available, sort);
        block.end = Place { position: origin + end.position(), is_extending: end.is_extending() };
        block.cut_token = cut_token.map(|position| origin + position);
        if LAYOUTS[GENERATION].is_gfx9() {
            block.reports.link(&self.window);
            self.prefers_strips =
                NIBBLES_PER_RARE_TOKEN * (block.others.len() + block.runs.last().map_or(0, |run| run.end)) > length;
        }
    }
}
