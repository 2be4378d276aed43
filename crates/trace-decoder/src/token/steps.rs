//! One step of a walk from token to token, in as few instructions as it can be had.

use super::clock::StampFlags;
use super::kind::Shape;
use super::layout::{LAYOUTS, Layout};
use super::{Kind, Position};
use crate::bits::Field;

/// The state of a walk through a block. It is one word, so that a step is two additions.
///
/// Bit 0 says that extensions may follow, bits 4 to 15 count the kept tokens, the next 32 sum the deltas, and the top
/// 16 give the position in the block. Each lies where its use needs the least shifting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, bytemuck::Zeroable)]
pub(super) struct Stance(u64);

impl Stance {
    const KEPT: u32 = 4;
    const DELTAS: u32 = 16;
    const POSITION: u32 = 48;
    /// One more than the largest [`kept`](Stance::kept).
    pub(super) const KEPT_LIMIT: usize = 1 << (Stance::DELTAS - Stance::KEPT);
    pub(super) const POSITION_LIMIT: usize = 1 << (64 - Stance::POSITION);

    pub(super) fn new(position: Position, is_extending: bool) -> Stance {
        Stance((position as u64) << Stance::POSITION | u64::from(is_extending))
    }

    /// What a token adds, but for its delta.
    #[inline(always)]
    const fn advance(shape: Shape, is_kept: bool, is_extending: bool) -> u64 {
        (shape.length as u64) << Stance::POSITION
            | (shape.bias as u64) << Stance::DELTAS
            | (is_kept as u64) << Stance::KEPT
            | is_extending as u64
    }

    #[inline(always)]
    pub(super) fn kept(self) -> usize {
        usize::from(self.0 as u16 >> Stance::KEPT)
    }

    #[inline(always)]
    pub(super) fn deltas(self) -> u64 {
        u64::from((self.0 >> Stance::DELTAS) as u32)
    }

    #[inline(always)]
    pub(super) fn is_extending(self) -> bool {
        self.0 & 1 == 1
    }

    #[inline(always)]
    pub(super) fn position(self) -> Position {
        (self.0 >> Stance::POSITION) as Position
    }

    /// The same place, with nothing counted. Two walks that agree in it are in step.
    #[inline(always)]
    pub(super) fn place(self) -> Stance {
        Stance::new(self.position(), self.is_extending())
    }
}

/// Which tokens a walk keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Keep {
    /// Registers and events.
    Engine,
    /// Also wave starts and ends, shader data and counters.
    Waves,
    /// Also instructions.
    Instructions,
}

impl Keep {
    const fn includes(self, kind: Kind) -> bool {
        use Kind::*;
        match kind {
            Register | ComputeRegister | Initiator | Event | Status | Timestamp => true,
            Invalid | Header | WaveStart | WaveStartExtended | WaveEnd | Data | DataByte | Counters => {
                !matches!(self, Keep::Engine)
            }
            _ => kind.is_about_instructions() && matches!(self, Keep::Instructions),
        }
    }
}

/// The common form of a token that can also carry news: it only lets a little time pass, so it is not kept.
struct Pause {
    delta: Field,
    /// The bits that tell it from the other forms. A walk misses the last four of a 64-bit token that starts within a
    /// byte; only damage sets those.
    news: u64,
}

impl Pause {
    const fn of(layout: &Layout, shape: Shape) -> Option<Pause> {
        match shape.kind {
            Kind::Status => {
                let start = layout.status.start;
                Some(Pause { delta: shape.delta, news: Field::new(start, 4 * shape.length - start).mask() })
            }
            Kind::Timestamp if !layout.is_gfx9() => {
                let delta = Field::new(layout.timestamp.start, 16);
                Some(Pause { delta, news: StampFlags::of(layout).mask | layout.timestamp.mask() & !delta.mask() })
            }
            _ => None,
        }
    }
}

/// What each token adds to a [`Stance`], by its first byte.
#[derive(Debug)]
pub(super) struct Steps {
    /// The bits that make it more than a [`Pause`], so that the other tables are wrong for it.
    news: [u64; 256],
    delta_mask: [u32; 256],
    /// Moves the masked delta to its place: a multiplication is cheaper here than a shift by a variable.
    delta_factor: [u32; 256],
    advance: [u64; 256],
    layout: &'static Layout,
    keep: Keep,
}

static STEPS: [[Steps; 3]; 5] = [Steps::all(0), Steps::all(1), Steps::all(2), Steps::all(3), Steps::all(4)];

impl Steps {
    pub(super) fn of(layout: &Layout, keep: Keep) -> &'static Steps {
        &STEPS[layout.generation as usize][keep as usize]
    }

    const fn all(generation: usize) -> [Steps; 3] {
        let layout = &LAYOUTS[generation];
        [Steps::new(layout, Keep::Engine), Steps::new(layout, Keep::Waves), Steps::new(layout, Keep::Instructions)]
    }

    const fn new(layout: &'static Layout, keep: Keep) -> Steps {
        let mut steps = Steps { news: [0; _], delta_mask: [0; _], delta_factor: [0; _], advance: [0; _], layout, keep };
        let mut byte = 0;
        while byte < steps.advance.len() {
            let (shape, is_extending) = layout.shape_after(false, byte as u8);
            let (Pause { delta, news }, is_kept) = match Pause::of(layout, shape) {
                Some(pause) => (pause, false),
                None => (Pause { delta: shape.delta, news: 0 }, keep.includes(shape.kind)),
            };
            steps.news[byte] = news;
            steps.delta_mask[byte] = delta.mask() as u32;
            steps.delta_factor[byte] = 1 << (Stance::DELTAS as u8 + layout.tick_shift - delta.start);
            steps.advance[byte] = Stance::advance(shape, is_kept, is_extending);
            byte += 1;
        }
        steps
    }

    /// The stance after the token that `word` starts with.
    #[inline(always)]
    pub(super) fn after<const FAMILY: usize>(&self, stance: Stance, word: u64) -> Stance {
        let (byte, plain) = (usize::from(word as u8), const { StampFlags::of(&LAYOUTS[FAMILY]).delay });
        // A branch, since any test that fed the lookups would delay the next step.
        if (word ^ plain) & self.news[byte] != 0 || LAYOUTS[FAMILY].has_extensions && stance.is_extending() {
            return self.after_unusual(stance, word);
        }
        let delta = (word as u32 & self.delta_mask[byte]).wrapping_mul(self.delta_factor[byte]);
        Stance(stance.0.wrapping_add(self.advance[byte]).wrapping_add(delta.into()))
    }

    #[cold]
    #[inline(never)]
    fn after_unusual(&self, stance: Stance, word: u64) -> Stance {
        let (shape, is_extending) = self.layout.shape_after(stance.is_extending(), word as u8);
        let advance = Stance::advance(shape, self.keep.includes(shape.kind), is_extending);
        let delta = shape.delta.get(word) << self.layout.tick_shift;
        Stance((stance.0 & !1).wrapping_add(advance).wrapping_add(delta << Stance::DELTAS))
    }
}
