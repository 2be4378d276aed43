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
pub(super) struct WalkState(u64);

impl WalkState {
    const KEPT: u32 = 4;
    const DELTAS: u32 = 16;
    const POSITION: u32 = 48;
    /// One more than the largest [`kept`](WalkState::kept).
    pub(super) const KEPT_LIMIT: usize = 1 << (WalkState::DELTAS - WalkState::KEPT);
    pub(super) const POSITION_LIMIT: usize = 1 << (64 - WalkState::POSITION);

    pub(super) fn new(position: Position, is_extending: bool) -> WalkState {
        WalkState((position as u64) << WalkState::POSITION | u64::from(is_extending))
    }

    /// What a token adds, but for its delta.
    #[inline(always)]
    const fn advance(shape: Shape, is_kept: bool, is_extending: bool) -> u64 {
        (shape.length as u64) << WalkState::POSITION
            | (shape.bias as u64) << WalkState::DELTAS
            | (is_kept as u64) << WalkState::KEPT
            | is_extending as u64
    }

    #[inline(always)]
    pub(super) fn kept(self) -> usize {
        usize::from(self.0 as u16 >> WalkState::KEPT)
    }

    #[inline(always)]
    pub(super) fn deltas(self) -> u64 {
        u64::from((self.0 >> WalkState::DELTAS) as u32)
    }

    #[inline(always)]
    pub(super) fn is_extending(self) -> bool {
        self.0 & 1 == 1
    }

    #[inline(always)]
    pub(super) fn position(self) -> Position {
        (self.0 >> WalkState::POSITION) as Position
    }

    /// The same place, with nothing counted. Two walks that agree in it are in step.
    #[inline(always)]
    pub(super) fn place(self) -> WalkState {
        WalkState::new(self.position(), self.is_extending())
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

/// A status or timestamp token in its usual form, which only lets a little time pass and so is not kept.
struct Pause {
    delta: Field,
    /// The bits that are set only in its other forms. A walk misses the last four bits of a 64-bit token that starts
    /// within a byte; only damage sets those.
    unusual: u64,
}

impl Pause {
    const fn of(layout: &Layout, shape: Shape) -> Option<Pause> {
        match shape.kind {
            Kind::Status => {
                let start = layout.status.start;
                Some(Pause { delta: shape.delta, unusual: Field::new(start, 4 * shape.length - start).mask() })
            }
            Kind::Timestamp if !layout.is_gfx9() => {
                let delta = Field::new(layout.timestamp.start, 16);
                Some(Pause { delta, unusual: StampFlags::of(layout).mask | layout.timestamp.mask() & !delta.mask() })
            }
            _ => None,
        }
    }
}

/// What each token adds to a [`WalkState`], by its first byte.
#[derive(Debug)]
pub(super) struct Steps {
    /// The bits that make it more than a [`Pause`], so that the other tables are wrong for it.
    unusual: [u64; 256],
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
        let mut steps =
            Steps { unusual: [0; _], delta_mask: [0; _], delta_factor: [0; _], advance: [0; _], layout, keep };
        let mut byte = 0;
        while byte < steps.advance.len() {
            let (shape, is_extending) = layout.shape_after(false, byte as u8);
            let (Pause { delta, unusual }, is_kept) = match Pause::of(layout, shape) {
                Some(pause) => (pause, false),
                None => (Pause { delta: shape.delta, unusual: 0 }, keep.includes(shape.kind)),
            };
            steps.unusual[byte] = unusual;
            steps.delta_mask[byte] = delta.mask() as u32;
            steps.delta_factor[byte] = 1 << (WalkState::DELTAS as u8 + layout.tick_shift - delta.start);
            steps.advance[byte] = WalkState::advance(shape, is_kept, is_extending);
            byte += 1;
        }
        steps
    }

    /// The state after the token that `word` starts with.
    #[inline(always)]
    pub(super) fn after<const FAMILY: usize>(&self, state: WalkState, word: u64) -> WalkState {
        let (byte, plain) = (usize::from(word as u8), const { StampFlags::of(&LAYOUTS[FAMILY]).delay });
        // A branch, since any test that fed the lookups would delay the next step.
        if (word ^ plain) & self.unusual[byte] != 0 || LAYOUTS[FAMILY].has_extensions && state.is_extending() {
            return self.after_unusual(state, word);
        }
        let delta = (word as u32 & self.delta_mask[byte]).wrapping_mul(self.delta_factor[byte]);
        WalkState(state.0.wrapping_add(self.advance[byte]).wrapping_add(delta.into()))
    }

    #[cold]
    #[inline(never)]
    fn after_unusual(&self, state: WalkState, word: u64) -> WalkState {
        let (shape, is_extending) = self.layout.shape_after(state.is_extending(), word as u8);
        let advance = WalkState::advance(shape, self.keep.includes(shape.kind), is_extending);
        let delta = shape.delta.get(word) << self.layout.tick_shift;
        WalkState((state.0 & !1).wrapping_add(advance).wrapping_add(delta << WalkState::DELTAS))
    }
}
