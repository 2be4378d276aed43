//! The Issue and instruction tokens of a gfx9 block.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x8};

use super::Window;
use super::gfx9::{NIBBLES_PER_WORD, WORDS};
use crate::token::layout::gfx9;
use crate::vectors;

/// The waves that MI200 and later have on a SIMD. Their links fill one vector.
pub(crate) const USUAL_WAVES: usize = 8;
/// A power of two past every position in a block.
const POSITIONS: usize = 1 << u16::BITS;
/// There is room to write the vectors of a group of words behind any length.
const LIST: usize = 2 * WORDS + 80;
/// No two Issue tokens start within this many nibbles.
const ISSUE_NIBBLES: usize = 8;

/// One thing that a wave did: the position of an Issue token, plus the state that it gives the wave. Reports compare
/// with positions, in the order of the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Zeroable)]
pub(crate) struct Report(u32);

impl Report {
    /// Ends every queue. It has no state, is before no position, and follows itself.
    pub(crate) const END: Report = Report((POSITIONS - NIBBLES_PER_WORD) as u32);

    #[inline(always)]
    pub(crate) fn state(self) -> u64 {
        (self.0 % NIBBLES_PER_WORD as u32).into()
    }

    #[inline(always)]
    pub(crate) fn is_before(self, position: u32) -> bool {
        self.0 < position
    }

    /// Up to three more than that of its token.
    #[inline(always)]
    pub(crate) fn position(self) -> u32 {
        self.0
    }
}

/// The next two reports of a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Zeroable, Pod)]
#[repr(C, align(4))]
pub(crate) struct Link([u16; 2]);

impl Default for Link {
    fn default() -> Link {
        Link::END
    }
}

impl Link {
    pub(crate) const END: Link = Link([Report::END.0 as u16; 2]);

    #[inline(always)]
    pub(crate) fn first(&self) -> Report {
        Report(self.0[0].into())
    }

    #[inline(always)]
    pub(crate) fn second(&self) -> Report {
        Report(self.0[1].into())
    }
}

/// Those of a group of waves. With a stricter alignment, the allocator would touch every page of [`Reports`] to zero it.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(align(16))]
struct Links([Link; USUAL_WAVES]);

/// The positions of the tokens of one kind.
#[derive(Debug, Zeroable)]
pub(crate) struct Positions {
    pub(super) positions: [u16; LIST],
    pub(super) length: usize,
}

impl Positions {
    #[inline(always)]
    pub(crate) fn all(&self) -> &[u16] {
        &self.positions[..self.length]
    }

    /// Those before `position`.
    pub(crate) fn before(&self, position: u32) -> &[u16] {
        &self.all()[..self.all().partition_point(|&start| u32::from(start) < position)]
    }
}

/// An Issue token is about all waves of a SIMD. So it has a link for each, and all are made at once.
///
/// The tables have room for any position, so that no access needs a bounds check. This order of the fields measures
/// a little faster than the compiler's.
#[derive(Debug, Zeroable)]
#[repr(C)]
pub(crate) struct Reports {
    /// By group of waves, and by Issue token: what follows it.
    links: [[Links; POSITIONS / ISSUE_NIBBLES]; 2],
    /// By the word at which a token starts: the block's sum of deltas.
    pub(super) times: [u32; POSITIONS / NIBBLES_PER_WORD + 1],
    /// By SIMD times 16 plus wave: its first reports.
    pub(crate) heads: [Link; 64],
    pub(crate) issues: Positions,
    /// They stay in the order of the stream, since the waves share their phase. [`Report::END`] follows the last.
    pub(crate) instructions: Positions,
    /// The bits of each of those.
    pub(super) words: [u16; LIST],
}

impl Reports {
    pub(super) fn new() -> Box<Reports> {
        let mut reports: Box<Reports> = bytemuck::zeroed_box();
        reports.links.iter_mut().for_each(|links| links[Report::END.0 as usize / ISSUE_NIBBLES].0.fill(Link::END));
        reports.heads.fill(Link::END);
        reports.clear();
        reports
    }

    /// The bits and the position of an instruction token, if there is one at `index` and before the position `limit`.
    #[inline(always)]
    pub(crate) fn instruction_before(&self, index: usize, limit: u32) -> Option<(u16, u32)> {
        let position = u32::from(*self.instructions.positions.get(index)?);
        (position < limit).then(|| (self.words[index], position))
    }

    /// The block's sum of deltas, up to and with the token at `position`.
    #[inline(always)]
    pub(crate) fn deltas(&self, position: u32) -> u32 {
        self.times[position as usize % POSITIONS / NIBBLES_PER_WORD]
    }

    /// The same where `position` is exactly that of a token, which saves rounding it.
    #[inline(always)]
    pub(crate) fn token_deltas(&self, position: u32) -> u32 {
        const { assert!(size_of::<u32>() == NIBBLES_PER_WORD) };
        bytemuck::pod_read_unaligned(&bytemuck::cast_slice::<_, u8>(&self.times)[position as usize % POSITIONS..][..4])
    }

    /// What follows `report` in the queue `index`.
    #[inline(always)]
    pub(crate) fn after(&self, report: Report, index: usize) -> &Link {
        let links = &self.links[index / USUAL_WAVES % 2];
        &links[report.0 as usize % POSITIONS / ISSUE_NIBBLES].0[index % USUAL_WAVES]
    }

    /// Leaves it without tokens.
    pub(super) fn clear(&mut self) {
        (self.issues.length, self.instructions.length) = (0, 0);
        self.instructions.positions[0] = Report::END.0 as u16;
    }

    pub(super) fn link(&mut self, window: &Window) {
        self.heads.fill(Link::END);
        self.instructions.positions[self.instructions.length] = Report::END.0 as u16;
        dispatch!(vectors::level(), simd => {
            if self.link_group(simd, 0, window) {
                self.link_group(simd, 1, window);
            }
        });
    }

    /// Links the reports of one group of waves. Returns whether any is about a wave past the usual ones.
    #[inline(always)]
    fn link_group<S: Simd>(&mut self, simd: S, group: usize, window: &Window) -> bool {
        let (mut heads, mut last_bytes) = ([u32x8::splat(simd, bytemuck::cast(Link::END)); 4], 0);
        let waves = u32x8::from_fn(simd, |lane| (group * USUAL_WAVES + lane) as u32);
        let shifts = (waves << 1u32) + u32::from(gfx9::ISSUE_WAVES.start);
        let masks = (u32x8::splat(simd, gfx9::ISSUE_WAVES.mask() as u32) >> shifts.min(31)) & 3;
        for &position in self.issues.all().iter().rev() {
            // With these bytes read first, the whole token goes from memory straight into a vector.
            let at = usize::from(position) / 2;
            let head = &mut heads[gfx9::ISSUE_SIMD.get(window.bytes[at].into()) as usize];
            last_bytes |= window.bytes[at + 3];
            let (states, later) = (u32x8::splat(simd, window.bits(at)) >> shifts & masks, *head);
            // The SIMD's next token waits for this result, so `later` takes as few steps as it can.
            let reports: u32x8<S> = states.cast_signed().simd_gt(0).to_vector().bitcast();
            *head = later << (reports & 16) | reports & (states | u32::from(position));
            self.links[group][usize::from(position) / ISSUE_NIBBLES] = Links(bytemuck::cast(later.to_array()));
        }
        for (slots, firsts) in self.heads.chunks_mut(2 * USUAL_WAVES).zip(heads) {
            slots[group * USUAL_WAVES..][..USUAL_WAVES].copy_from_slice(bytemuck::cast_slice(firsts.as_slice()));
        }
        const { assert!(gfx9::ISSUE_WAVES.start as usize + 2 * USUAL_WAVES == 24) };
        gfx9::ISSUE_WAVES.is_set(u64::from(last_bytes) << 24)
    }
}
