//! Tells a token stream from other bytes.
//!
//! Nearly any bytes can be cut into tokens, so stale memory looks like a trace at first. It gives itself away by
//! tokens that no GPU writes, by waves that end twice, and by stretches of zeros.

use super::clock::Stamp;
use super::layout::{Layout, REGISTER_FLAG, gfx9, rdna};
use super::{FIRST_TOKEN, Kind, Position, RawToken, RawTokens, bits_at};
use crate::{Header, Slot};

/// The hardware pads with a few zeros at most. An aligned run of this many bytes was never written, or was wiped.
const HOLE: usize = 256;
/// How many tokens of a trace's start are checked before any is believed.
const OPENING: usize = 128;
/// How many tokens of the kinds that [`is_evidence`] names must follow each other before a damaged trace is believed again.
const PROBATION: usize = 256;
/// The first of those may still be the damage, or out of step with the true tokens.
const SETTLING: usize = 32;
/// On probation, this many nibbles of zeros are too many.
const PROBATION_ZEROS: usize = 64;
/// Two hours at 2 GHz.
const LONGEST_DELAY: u64 = 1 << 44;

/// Whether no GPU writes this token.
#[inline(always)]
pub(crate) fn is_impossible(layout: &Layout, kind: Kind, word: u64) -> bool {
    let wave = match kind {
        Kind::Invalid => return true,
        Kind::Header => {
            return !Header::parse(&word.to_le_bytes()).is_ok_and(|h| h.generation == layout.generation);
        }
        Kind::Timestamp if layout.is_gfx9() => return gfx9::TIMESTAMP_RESERVED.is_set(word),
        Kind::Timestamp => {
            return matches!(Stamp::read(layout, word), Stamp::Delay(delay) | Stamp::Loss(delay) if delay > LONGEST_DELAY);
        }
        Kind::WaveStart | Kind::WaveStartExtended => layout.start_slot.wave,
        Kind::WaveEnd => layout.end_slot.wave,
        Kind::Data | Kind::DataByte => layout.data_slot.wave,
        Kind::Instruction => layout.instruction_wave,
        Kind::Immediate => layout.immediate_wave,
        Kind::Valu => rdna::VALU_WAVE,
        Kind::Pc => layout.pc_wave,
        _ => return false,
    };
    wave.get(word) >= layout.waves_per_simd.into()
}

/// Whether the trace starts like one. Damage there would otherwise pass for waves until its first impossible token.
pub(crate) fn opens_soundly(trace: &[u8], layout: &'static Layout) -> bool {
    let mut opening = RawTokens::new(trace, layout, FIRST_TOKEN).take(OPENING);
    // What follows a token is in none of its fields, and cutting that off would double the time.
    !opening.any(|token| is_impossible(layout, token.shape.kind, bits_at(trace, token.position) as u64))
}

/// The start of the first aligned run of [`HOLE`] zeros that starts in `bytes`.
pub(crate) fn find_hole(trace: &[u8], bytes: std::ops::Range<usize>) -> Option<usize> {
    let is_zeros = |run: &[u8]| run.as_chunks::<16>().0.iter().all(|bytes| *bytes == [0; 16]);
    let is_hole = |&start: &usize| trace.get(start..start + HOLE).is_some_and(is_zeros);
    (bytes.start.next_multiple_of(HOLE)..bytes.end).step_by(HOLE).find(is_hole)
}

/// How many zero bytes `bytes` starts with.
pub(crate) fn leading_zeros(bytes: &[u8]) -> usize {
    let whole = bytes.as_chunks::<32>().0.iter().take_while(|&chunk| *chunk == [0; 32]).count() * 32;
    whole + bytes[whole..].iter().take_while(|&&byte| byte == 0).count()
}

/// Puts the tokens from `start` on probation. If they pass, says from where on they can be believed; if they fail,
/// where the next try should start.
pub(crate) fn probe(trace: &[u8], layout: &'static Layout, start: Position) -> Result<Position, Position> {
    let mut last_was_end = [0u64; Slot::COUNT / 64];
    let mut last_was_start = last_was_end;
    let (mut evidence, mut zeros, mut settled) = (0, 0, start);
    for RawToken { position, shape, bits } in RawTokens::new(trace, layout, start) {
        let word = bits as u64;
        let repeats = |slot: Slot, same: &mut [u64], other: &mut [u64]| {
            let (index, bit) = (slot.index() / 64, 1 << (slot.index() % 64));
            other[index] &= !bit;
            let is_repeat = same[index] & bit != 0;
            same[index] |= bit;
            is_repeat
        };
        zeros = if bits == 0 { zeros + usize::from(shape.length) } else { 0 };
        let is_doubtful = match shape.kind {
            Kind::WaveEnd => repeats(layout.end_slot.get(word), &mut last_was_end, &mut last_was_start),
            Kind::WaveStart | Kind::WaveStartExtended => {
                repeats(layout.start_slot.get(word), &mut last_was_start, &mut last_was_end)
            }
            Kind::Register => layout.is_gfx9() && !REGISTER_FLAG.is_set(word),
            _ => zeros >= PROBATION_ZEROS,
        };
        if is_doubtful || is_impossible(layout, shape.kind, word) {
            return Err(position + usize::from(layout.alignment));
        }
        evidence += usize::from(is_evidence(shape.kind));
        if evidence <= SETTLING {
            settled = position;
        } else if evidence == PROBATION {
            return Ok(settled);
        }
    }
    Err(2 * trace.len())
}

/// Tokens that can be impossible, so that a sound one is evidence.
fn is_evidence(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        WaveStart | WaveStartExtended | WaveEnd | Data | DataByte | Instruction | Immediate | Valu | ValuByRank
    )
}
