//! The jumps of the shader clock that a token's short delta cannot express.

use super::layout::{Layout, gfx9, rdna};
use super::{Kind, Position, RawTokens};
use crate::{Cycles, Generation};

/// What a timestamp token of gfx10 or later says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stamp {
    Delay(u64),
    /// Tokens were lost during this delay.
    Loss(u64),
    Reference(u64),
    Other,
}

/// The bits that say what a timestamp is, and their values in a [`Stamp::Delay`] and a [`Stamp::Reference`].
pub(crate) struct StampFlags {
    pub(crate) mask: u64,
    pub(crate) delay: u64,
    pub(crate) reference: u64,
}

impl StampFlags {
    #[inline]
    pub(crate) const fn of(layout: &Layout) -> StampFlags {
        let reference = match layout.generation {
            Generation::Gfx9 => return StampFlags { mask: 0, delay: 0, reference: 0 },
            Generation::Gfx10 => {
                let kind = rdna::GFX10_TIMESTAMP_KIND;
                let (delay, reference) = (kind.put(rdna::GFX10_DELAY), kind.put(rdna::GFX10_REFERENCE));
                return StampFlags { mask: kind.mask(), delay, reference };
            }
            Generation::Gfx11 => rdna::GFX11_TIMESTAMP_REFERENCE.mask(),
            _ => rdna::GFX12_TIMESTAMP_REFERENCE.mask(),
        };
        StampFlags { mask: reference | rdna::TIMESTAMP_LOSS.mask(), delay: 0, reference }
    }
}

impl Stamp {
    #[inline]
    pub(crate) fn read(layout: &Layout, word: u64) -> Stamp {
        let (flags, value) = (StampFlags::of(layout), layout.timestamp.get(word));
        match word & flags.mask {
            bits if bits == flags.delay => Stamp::Delay(value),
            bits if bits == flags.reference => Stamp::Reference(value),
            bits if bits == rdna::TIMESTAMP_LOSS.mask() => Stamp::Loss(value),
            _ => Stamp::Other,
        }
    }
}

/// A gfx9 time reset is answered within a few tokens; further on, a timestamp belongs to something else.
const RESET_REACH: usize = 512;
/// Keeps sums of times far from overflow, whatever a damaged trace says: over a month at 2 GHz.
const LATEST: u64 = 1 << 53;

/// Turns the sum of short deltas into time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Clock {
    jumped: u64,
    /// The latest time from which it has jumped. A damaged gfx9 trace can set it back.
    latest: Cycles,
    /// gfx9: the free-running counter's value at time 0.
    origin: Option<u64>,
}

impl Clock {
    #[inline(always)]
    pub(crate) fn at(&self, deltas: u64) -> Cycles {
        Cycles(self.jumped.wrapping_add(deltas))
    }

    /// The latest time that it has shown so far.
    pub(crate) fn latest(&self, deltas: u64) -> Cycles {
        self.latest.max(self.at(deltas))
    }

    /// Takes in any jump that this token makes.
    #[inline]
    pub(crate) fn follow(
        &mut self,
        trace: &[u8],
        layout: &'static Layout,
        at: Position,
        kind: Kind,
        word: u64,
        deltas: u64,
    ) {
        let now = self.at(deltas).0;
        let then = match kind {
            Kind::Status if layout.is_gfx9() && layout.status.get(word) == gfx9::TIME_RESET => {
                let Some(counter) = counter_after_reset(trace, layout, at) else {
                    return;
                };
                let origin = *self.origin.get_or_insert(counter.wrapping_sub(now).wrapping_add(4));
                Some(counter.wrapping_sub(origin) & !3).filter(|&time| time < LATEST).unwrap_or(now)
            }
            Kind::Timestamp if !layout.is_gfx9() => match Stamp::read(layout, word) {
                Stamp::Delay(delay) | Stamp::Loss(delay) => now.max((now + delay).min(LATEST)),
                Stamp::Reference(_) | Stamp::Other => return,
            },
            _ => return,
        };
        (self.latest, self.jumped) = (self.latest(deltas), then.wrapping_sub(deltas));
    }
}

/// When a gap is too long for a delta, gfx9 writes a reset, and the counter's value a few tokens later.
fn counter_after_reset(trace: &[u8], layout: &'static Layout, reset: Position) -> Option<u64> {
    for token in RawTokens::new(trace, layout, reset).skip(1).take(RESET_REACH) {
        match token.shape.kind {
            Kind::Timestamp => return Some(layout.timestamp.get(token.bits as u64)),
            Kind::Status if layout.status.get(token.bits as u64) == gfx9::TIME_RESET => break,
            _ => {}
        }
    }
    None
}
