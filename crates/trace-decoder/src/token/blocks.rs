//! Cuts a trace into tokens a block at a time, without a branch per token.
//!
//! Finding a token's end takes two dependent loads, so a single walk leaves the processor mostly idle. A block is
//! therefore split into strips that are walked side by side, each from a guessed start. A wrong guess falls into step
//! with the true walk within a few tokens; the true walk is carried on from the previous strip until it does, so the
//! result is exact even if it never does. Tokens that the consumer has no use for only add their delta.

use std::ops::ControlFlow;

use super::layout::{LAYOUTS, Layout};
use super::{Kind, Position};

pub(crate) const BLOCK_BYTES: usize = 4096;
const STRIPS: usize = 4;
/// Room for a strip that is nothing but one-nibble tokens.
const STRIP_TOKENS: usize = 2 * BLOCK_BYTES / STRIPS;
/// A token that starts in a block may end past it.
const OVERHANG: usize = 16;

/// A token within its block, or the state of a walk: one word, so that a step is two additions.
///
/// Bits 0 to 23 sum the deltas, 24 to 28 give the kind, 29 says that extensions may follow, and the upper half is
/// the position in the block.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark(u64);

impl Mark {
    const DELTAS: u64 = (1 << Mark::KIND) - 1;
    const KIND: u32 = 24;
    const EXTENDING: u32 = 29;
    const POSITION: u32 = 32;

    fn new(position: Position, is_extending: bool) -> Mark {
        Mark((position as u64) << Mark::POSITION | u64::from(is_extending) << Mark::EXTENDING)
    }

    #[inline(always)]
    fn position(self) -> Position {
        (self.0 >> Mark::POSITION) as Position
    }

    #[inline(always)]
    fn deltas(self) -> u64 {
        self.0 & Mark::DELTAS
    }

    /// Everything but the deltas: two walks that agree in it are in step.
    fn place(self) -> u64 {
        self.0 & !Mark::DELTAS
    }

    #[inline(always)]
    pub(crate) fn is(self, kind: Kind) -> bool {
        self.kind_number() == kind as usize
    }

    #[inline(always)]
    pub(crate) fn kind(self) -> Kind {
        Kind::from_number(self.kind_number())
    }

    #[inline(always)]
    pub(crate) fn kind_number(self) -> usize {
        (self.0 >> Mark::KIND) as usize % 32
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
            Issue | Instruction | Valu | ValuByRank | Immediate | ImmediateMask | Ready | Pc => {
                matches!(self, Keep::Instructions)
            }
            _ => false,
        }
    }
}

/// One step of a walk, by the token's first byte; the upper half is for when extensions may follow.
struct Steps {
    delta_shift: [u8; 512],
    delta_mask: [u16; 512],
    /// The kind and the bias, placed as in a [`Mark`].
    tag: [u32; 512],
    /// Takes the kind out again and moves on.
    advance: [u64; 512],
    /// The token is kept if any of these bits is set.
    keep_mask: [u16; 512],
}

impl Steps {
    const fn new(layout: &Layout, keep: Keep) -> Steps {
        let mut steps = Steps {
            delta_shift: [0; 512],
            delta_mask: [0; 512],
            tag: [0; 512],
            advance: [0; 512],
            keep_mask: [0; 512],
        };
        let mut index = 0;
        while index < 512 {
            let was_extending = index >= 256;
            let (shape, is_extending) = layout.shape_after(was_extending, index as u8);
            let kind = (shape.kind as u32) << Mark::KIND;
            steps.delta_shift[index] = shape.delta.start.saturating_sub(layout.tick_shift);
            steps.delta_mask[index] = (shape.delta.max() << layout.tick_shift) as u16;
            steps.tag[index] = kind | shape.bias as u32;
            steps.advance[index] = (((shape.length as u64) << Mark::POSITION)
                + ((is_extending as u64) << Mark::EXTENDING))
                - (((was_extending as u64) << Mark::EXTENDING) + kind as u64);
            steps.keep_mask[index] = match shape.kind {
                Kind::Status if layout.is_gfx9() => layout.status.put(u64::MAX) as u16,
                kind if keep.includes(kind) => u16::MAX,
                _ => 0,
            };
            index += 1;
        }
        steps
    }

    const fn for_each_keep(generation: usize) -> [Steps; 3] {
        let layout = &LAYOUTS[generation];
        [Steps::new(layout, Keep::Engine), Steps::new(layout, Keep::Waves), Steps::new(layout, Keep::Instructions)]
    }
}

static STEPS: [[Steps; 3]; 5] = [
    Steps::for_each_keep(0),
    Steps::for_each_keep(1),
    Steps::for_each_keep(2),
    Steps::for_each_keep(3),
    Steps::for_each_keep(4),
];

/// A copy of the block, padded so that no read needs a bounds check.
#[derive(Debug)]
struct Window([u8; BLOCK_BYTES + OVERHANG]);

impl Window {
    /// At least 60 bits from `position` on.
    #[inline(always)]
    fn word<const BYTE_ALIGNED: bool>(&self, position: Position) -> u64 {
        let start = position / 2 % BLOCK_BYTES;
        let word = u64::from_le_bytes(*self.0[start..].first_chunk().unwrap_or(&[0; 8]));
        if BYTE_ALIGNED { word } else { word >> (position % 2 * 4) }
    }
}

/// Kept tokens that follow each other.
pub(crate) struct Run<'a> {
    pub(crate) marks: &'a [Mark],
    window: &'a Window,
    block: Position,
    /// What to add to a mark's deltas to get the sum since the start of the trace.
    deltas: u64,
}

impl Run<'_> {
    /// At least the first 60 bits of a token, and whatever follows it.
    #[inline(always)]
    pub(crate) fn word<const BYTE_ALIGNED: bool>(&self, mark: Mark) -> u64 {
        self.window.word::<BYTE_ALIGNED>(mark.position())
    }

    #[inline(always)]
    pub(crate) fn position(&self, mark: Mark) -> Position {
        self.block + mark.position()
    }

    #[inline(always)]
    pub(crate) fn deltas(&self, mark: Mark) -> u64 {
        self.deltas.wrapping_add(mark.deltas())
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
#[derive(Debug)]
pub(crate) struct Blocks {
    window: Window,
    /// One list per strip, and one for the true walk. The spare entries keep the lists apart in the cache.
    lists: [[Mark; STRIP_TOKENS + 24]; STRIPS + 1],
}

impl Blocks {
    pub(crate) fn new() -> Box<Blocks> {
        let lists = [[Mark::default(); _]; _];
        Box::new(Blocks { window: Window([0; _]), lists })
    }

    /// Gives `consume` the kept tokens that start from `progress` up to the byte `end`, at most a block further on.
    pub(crate) fn walk<B>(
        &mut self,
        trace: &[u8],
        (layout, keep): (&Layout, Keep),
        progress: &mut Progress,
        end: usize,
        mut consume: impl FnMut(&Run<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let first = progress.position / 2;
        let bytes = &trace[first..trace.len().min(end + OVERHANG)];
        let (filled, rest) = self.window.0.split_at_mut(bytes.len());
        filled.copy_from_slice(bytes);
        rest.iter_mut().take(OVERHANG).for_each(|byte| *byte = 0);

        let start = Mark::new(progress.position % 2, progress.is_extending);
        let steps = &STEPS[layout.generation as usize][keep as usize];
        // Near the end of the trace, each token must be checked for being whole; that is left to the last loop.
        let whole = 2 * (trace.len() - first);
        let length = (2 * (end - first)).min(whole.saturating_sub(2 * OVERHANG));
        let strip = length.div_ceil(4 * STRIPS) * 4;
        let ends: [Position; STRIPS] = std::array::from_fn(|index| length.min((index + 1) * strip));
        let walk = match (layout.alignment > 1, layout.has_extensions) {
            (true, false) => Walker::<true, false>::all_strips,
            (true, true) => Walker::<true, true>::all_strips,
            (false, false) => Walker::<false, false>::all_strips,
            (false, true) => Walker::<false, true>::all_strips,
        };
        let [lists @ .., spare] = &mut self.lists;
        let strips = walk(&self.window, steps, start, ends, lists);

        // Tokens are few here, so the most general walker does.
        let walker = Walker::<false, true> { window: &self.window, steps };
        let mut truth = start;
        let mut run = |marks: &[Mark], deltas| consume(&Run { marks, window: &self.window, block: 2 * first, deltas });
        for ((strip, list), end) in strips.iter().zip(lists.iter()).zip(ends) {
            let (mut guess, mut guessed, mut caught_up) = (strip.start, 0, 0);
            while truth.position() < end && truth.place() != guess.place() {
                if guess.position() < truth.position() {
                    guessed += walker.step(&mut guess).1;
                } else {
                    walker.step_into(&mut truth, spare, &mut caught_up);
                }
            }
            if caught_up > 0 {
                run(&spare[..caught_up], progress.deltas)?;
            }
            progress.deltas += truth.deltas();
            if truth.position() < end {
                run(&list[guessed..strip.kept], progress.deltas.wrapping_sub(guess.deltas()))?;
                progress.deltas += strip.end.deltas() - guess.deltas();
                truth = strip.end;
            }
            truth = Mark(truth.place());
        }
        let mut kept = 0;
        while truth.position() < 2 * (end - first) {
            let (token, is_kept) = walker.step(&mut truth);
            if truth.position() > whole {
                let is_padding = self.window.word::<false>(token.position()) == 0;
                progress.cut_token = (!is_padding).then(|| 2 * first + token.position());
                break;
            }
            (spare[kept], kept) = (token, kept + is_kept);
        }
        run(&spare[..kept], progress.deltas)?;
        progress.deltas += truth.deltas();
        progress.position = 2 * first + truth.position();
        progress.is_extending = truth.0 >> Mark::EXTENDING & 1 == 1;
        ControlFlow::Continue(())
    }
}

/// The walk through one strip.
struct Strip {
    start: Mark,
    end: Mark,
    kept: usize,
}

type List = [Mark; STRIP_TOKENS + 24];

struct Walker<'a, const BYTE_ALIGNED: bool, const EXTENSIONS: bool> {
    window: &'a Window,
    steps: &'a Steps,
}

impl<const BYTE_ALIGNED: bool, const EXTENSIONS: bool> Walker<'_, BYTE_ALIGNED, EXTENSIONS> {
    /// Moves past one token. Returns it, and 1 if it is to be kept.
    #[inline(always)]
    fn step(&self, walk: &mut Mark) -> (Mark, usize) {
        let word = self.window.word::<BYTE_ALIGNED>(walk.position());
        let half = if EXTENSIONS { (walk.0 >> (Mark::EXTENDING - 8)) as usize & 256 } else { 0 };
        let index = usize::from(word as u8) | half;
        let delta = word.wrapping_shr(self.steps.delta_shift[index].into()) & u64::from(self.steps.delta_mask[index]);
        let token = walk.0 + u64::from(self.steps.tag[index]) + delta;
        *walk = Mark(token.wrapping_add(self.steps.advance[index]));
        (Mark(token), usize::from(word as u16 & self.steps.keep_mask[index] != 0))
    }

    #[inline(always)]
    fn step_into(&self, walk: &mut Mark, list: &mut List, kept: &mut usize) {
        let (token, is_kept) = self.step(walk);
        list[*kept % STRIP_TOKENS] = token;
        *kept += is_kept;
    }

    fn all_strips(
        window: &Window,
        steps: &Steps,
        start: Mark,
        ends: [Position; STRIPS],
        lists: &mut [List; STRIPS],
    ) -> [Strip; STRIPS] {
        let walker = Walker::<BYTE_ALIGNED, EXTENSIONS> { window, steps };
        let starts: [Mark; STRIPS] =
            std::array::from_fn(|index| if index == 0 { start } else { Mark::new(ends[index - 1], false) });
        let limits = ends.map(|end| Mark::new(end, false).0);
        let (mut walks, mut kept) = (starts, [0; STRIPS]);
        while (0..STRIPS).all(|strip| walks[strip].0 < limits[strip]) {
            for strip in 0..STRIPS {
                walker.step_into(&mut walks[strip], &mut lists[strip], &mut kept[strip]);
            }
        }
        // The strips hold different numbers of tokens; those that are left still overlap.
        while (0..STRIPS).any(|strip| walks[strip].0 < limits[strip]) {
            for strip in 0..STRIPS {
                if walks[strip].0 < limits[strip] {
                    walker.step_into(&mut walks[strip], &mut lists[strip], &mut kept[strip]);
                }
            }
        }
        std::array::from_fn(|strip| Strip { start: starts[strip], end: walks[strip], kept: kept[strip] })
    }
}
