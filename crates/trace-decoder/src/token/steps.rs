//! One step of a walk from token to token, in as few instructions as it can be had.

use super::layout::{LAYOUTS, Layout};
use super::{Kind, Position};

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

/// What each token adds to a [`Stance`], by [`Steps::index`].
#[derive(Debug)]
pub(super) struct Steps {
    delta_mask: [u32; 512],
    /// Moves the masked delta to its place: a multiplication is cheaper here than a shift by a variable.
    delta_factor: [u32; 512],
    advance: [u64; 512],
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

    /// The token's first byte, and one more bit. On gfx9 that says whether a status token is more than a delay, as
    /// few are; from gfx12 on, whether extensions may follow.
    #[inline(always)]
    fn index(layout: &Layout, stance: Stance, word: u64) -> usize {
        let extra =
            if layout.is_gfx9() { layout.status.is_set(word) } else { layout.has_extensions && stance.is_extending() };
        2 * usize::from(word as u8) + usize::from(extra)
    }

    const fn new(layout: &Layout, keep: Keep) -> Steps {
        let mut steps = Steps { delta_mask: [0; _], delta_factor: [0; _], advance: [0; _] };
        let mut index = 0;
        while index < steps.advance.len() {
            let extra = index % 2 == 1;
            let was_extending = extra && layout.has_extensions;
            let (shape, is_extending) = layout.shape_after(was_extending, (index / 2) as u8);
            let is_kept =
                keep.includes(shape.kind) && (extra || !(layout.is_gfx9() && matches!(shape.kind, Kind::Status)));
            steps.delta_mask[index] = shape.delta.put(u64::MAX) as u32;
            steps.delta_factor[index] = 1 << (Stance::DELTAS as u8 + layout.tick_shift - shape.delta.start);
            steps.advance[index] = ((shape.length as u64) << Stance::POSITION)
                + is_extending as u64
                + ((shape.bias as u64) << Stance::DELTAS)
                + ((is_kept as u64) << Stance::KEPT)
                - was_extending as u64;
            index += 1;
        }
        steps
    }

    /// The stance after the token that `word` starts with.
    #[inline(always)]
    pub(super) fn after(&self, layout: &Layout, stance: Stance, word: u64) -> Stance {
        let index = Steps::index(layout, stance, word);
        let delta = (word as u32 & self.delta_mask[index]).wrapping_mul(self.delta_factor[index]);
        Stance(stance.0.wrapping_add(self.advance[index]).wrapping_add(delta.into()))
    }
}
