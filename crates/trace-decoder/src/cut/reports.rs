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
#[repr(transparent)]
pub(crate) struct Link(u32);

impl Default for Link {
    fn default() -> Link {
        Link::END
    }
}

impl Link {
    pub(crate) const END: Link = Link(Report::END.0 * 0x1_0001);

    #[inline(always)]
    pub(crate) fn first(self) -> Report {
        Report(self.0 & 0xffff)
    }

    #[inline(always)]
    pub(crate) fn second(self) -> Report {
        Report(self.0 >> 16)
    }
}

/// Those of a group of waves. With a stricter alignment, the allocator would touch every page of [`Reports`] to zero it.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(align(16))]
struct Links([Link; USUAL_WAVES]);

/// The positions of the tokens of one kind.
#[derive(Debug, Zeroable)]
pub(crate) struct Starts {
    pub(super) positions: [u16; LIST],
    pub(super) length: usize,
}

impl Starts {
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
/// The tables have room for any position, so that no access needs a bounds check.
#[derive(Debug, Zeroable)]
pub(crate) struct Reports {
    /// By SIMD times 16 plus wave: its first reports.
    pub(crate) heads: [Link; 64],
    pub(crate) issues: Starts,
    /// They stay in the order of the stream, since the waves share their phase.
    pub(crate) instructions: Starts,
    /// The bits of each of those.
    pub(super) words: [u16; LIST],
    /// By the word at which a token starts: the block's sum of deltas.
    pub(super) times: [u32; POSITIONS / NIBBLES_PER_WORD],
    /// By group of waves, and by Issue token: what follows it.
    links: [[Links; POSITIONS / ISSUE_NIBBLES]; 2],
}

impl Reports {
    pub(super) fn new() -> Box<Reports> {
        let mut reports: Box<Reports> = bytemuck::zeroed_box();
        reports.links.iter_mut().for_each(|links| links[Report::END.0 as usize / ISSUE_NIBBLES].0.fill(Link::END));
        reports.heads.fill(Link::END);
        reports
    }

    /// The bits and the position of an instruction token.
    #[inline(always)]
    pub(crate) fn instruction(&self, index: usize) -> (u16, u32) {
        (self.words[index], self.instructions.positions[index].into())
    }

    /// The block's sum of deltas, up to and with the token at `position`.
    #[inline(always)]
    pub(crate) fn deltas(&self, position: u32) -> u32 {
        self.times[position as usize % POSITIONS / NIBBLES_PER_WORD]
    }

    /// What follows `report` in the queue `index`.
    #[inline(always)]
    pub(crate) fn after(&self, report: Report, index: usize) -> Link {
        let links = &self.links[index / USUAL_WAVES % 2];
        links[report.0 as usize % POSITIONS / ISSUE_NIBBLES].0[index % USUAL_WAVES]
    }

    pub(super) fn link(&mut self, window: &Window) {
        self.heads.fill(Link::END);
        dispatch!(vectors::level(), simd => {
            if self.link_group(simd, 0, window) >> (2 * USUAL_WAVES) != 0 {
                self.link_group(simd, 1, window);
            }
        });
    }

    /// Links the reports of one group of waves. Returns the states of all waves in all tokens, or-ed together.
    #[inline(always)]
    fn link_group<S: Simd>(&mut self, simd: S, group: usize, window: &Window) -> u64 {
        let (mut heads, mut all) = ([u32x8::splat(simd, Link::END.0); 4], 0);
        let waves = u32x8::from_fn(simd, |lane| (group * USUAL_WAVES + lane) as u32);
        let shifts = (waves << 1u32) + u32::from(gfx9::ISSUE_WAVES.start);
        let masks = (u32x8::splat(simd, gfx9::ISSUE_WAVES.mask() as u32) >> shifts.min(31)) & 3;
        for &position in self.issues.all().iter().rev() {
            let word = window.bits(usize::from(position) / 2);
            let heads = &mut heads[gfx9::ISSUE_SIMD.get(word.into()) as usize];
            self.links[group][usize::from(position) / ISSUE_NIBBLES] = Links(bytemuck::cast(heads.to_array()));
            let states = u32x8::splat(simd, word) >> shifts & masks;
            *heads = states.simd_eq(0).select(*heads, *heads << 16u32 | (states | u32::from(position)));
            all |= word;
        }
        for (slots, firsts) in self.heads.chunks_mut(2 * USUAL_WAVES).zip(heads) {
            slots[group * USUAL_WAVES..][..USUAL_WAVES].copy_from_slice(bytemuck::cast_slice(firsts.as_slice()));
        }
        gfx9::ISSUE_WAVES.get(all.into())
    }
}
