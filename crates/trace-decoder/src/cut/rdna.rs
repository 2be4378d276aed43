//! Sorts the instruction tokens of gfx10 and later by wave.
//!
//! Waves take turns at random, so the kind of the next token cannot be predicted; within one wave it follows the code.
//! Tokens are therefore only queued here, all common kinds by one path, and the engine works through each queue.

use super::strips::{WalkState, keep_data};
use super::{Block, Entry, Keep, KeptToken, Queues, Window};
use crate::bits::Field;
use crate::engine::opcodes::{self, CODES, TWO_PASSES, VALU};
use crate::token::Kind;
use crate::token::clock::StampFlags;
use crate::token::kind::Shape;
use crate::token::layout::{LAYOUTS, Layout, rdna};

/// The queue for the instructions of the neighbouring SIMD. Its number has every bit set.
pub(crate) const NEIGHBOUR: usize = Queues::COUNT - 1;
/// The queue for tokens that name their wave by its rank.
pub(crate) const RANKED: usize = Queues::COUNT - 2;

/// The code of a token without an opcode. It lies behind the real ones, with room for a rank.
pub(crate) const fn code_of(kind: Kind) -> usize {
    CODES + (kind as usize) * (1 << rdna::RANK_CODE.width)
}

/// The [tag](Entry::tag) of a token that is not about exactly one wave of the SIMD. Whatever is or-ed into it, it stays the same.
const UNUSUAL: u16 = u16::MAX;

/// The queue and code of a token, but for the wave in a mask.
const fn read_tag(layout: &Layout, word: u64) -> u16 {
    let kind = layout.shapes[word as u8 as usize].kind;
    let (wave, code) = match kind {
        Kind::Instruction => {
            let code = layout.opcode.get(word) as u16 + TWO_PASSES * layout.two_passes.get(word) as u16;
            (layout.instruction_wave.get(word), code)
        }
        Kind::Valu => (rdna::VALU_WAVE.get(word), VALU + TWO_PASSES * rdna::VALU_TWO_PASSES.get(word) as u16),
        Kind::Immediate => (layout.immediate_wave.get(word), code_of(kind) as u16),
        Kind::ImmediateMask | Kind::Ready => (0, code_of(kind) as u16),
        Kind::ValuByRank => return in_queue(RANKED) | (code_of(kind) as u16 + rdna::RANK_CODE.get(word) as u16),
        _ => return UNUSUAL,
    };
    if wave < layout.waves_per_simd as u64 { in_queue(wave as usize) | code } else { UNUSUAL }
}

const fn in_queue(queue: usize) -> u16 {
    Entry::tag(queue, 0)
}

/// How to read the tokens with one first byte, in a form that is the same for every kind.
#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
struct Form {
    /// The part of the tag that this byte gives; [`UNUSUAL`] if it lacks part of the delta.
    tag: u32,
    /// The least [`Keep`] that puts it among the other tokens whatever its later bits are, if there is one.
    kept_by: u8,
    /// The mask of its bits after this byte, and where the rows of [`LATER_BITS`] start that they index.
    later_bits: u32,
    first_row: u32,
    cycles: u16,
}

/// The kinds that name their wave by number, with the most bits that follow their first byte in any generation.
const NUMBERED: [(Kind, u32); 3] = [(Kind::Instruction, 13), (Kind::Valu, 4), (Kind::Immediate, 7)];
const MASK_ROWS: usize = 1 << rdna::WAVE_MASK.width;

/// Where the rows of `LATER_BITS` start for an element of [`NUMBERED`]. Those for masks come first.
const fn first_row(generation: usize, numbered: usize) -> usize {
    match (generation, numbered) {
        (1, 0) => MASK_ROWS,
        (_, 0) => first_row(generation - 1, NUMBERED.len()),
        _ => first_row(generation, numbered - 1) + (1 << NUMBERED[numbered - 1].1),
    }
}

/// The part of a tag that the bits after a token's first byte give.
static LATER_BITS: [u16; first_row(LAYOUTS.len(), 0)] = {
    let mut rows = [UNUSUAL; _];
    let mut wave = 0;
    while wave < rdna::WAVE_MASK.width as usize {
        rows[1 << wave] = in_queue(wave);
        wave += 1;
    }
    let mut part = NUMBERED.len();
    while part < LAYOUTS.len() * NUMBERED.len() {
        let (generation, numbered) = (part / NUMBERED.len(), part % NUMBERED.len());
        let (layout, (kind, width), first) =
            (&LAYOUTS[generation], NUMBERED[numbered], first_row(generation, numbered));
        // On gfx1250, the vector token is one that names a rank.
        let prefix =
            if layout.rules.has_ranks && matches!(kind, Kind::Valu) { None } else { Some(layout.prefix(kind)) };
        let (other_simd, mut bits) = (opcodes::other_simd_codes::<{ Entry::CODES }>(layout.generation), 0);
        while let (Some(prefix), true) = (prefix, bits < 1 << width) {
            let tag = read_tag(layout, (bits as u64) << 8 | prefix as u64);
            let is_neighbours = other_simd[tag as usize % Entry::CODES];
            rows[first + bits] = if is_neighbours { tag | in_queue(NEIGHBOUR) } else { tag };
            bits += 1;
        }
        part += 1;
    }
    rows
};

/// By generation, and by the token's first byte.
static FORMS: [[Form; 256]; LAYOUTS.len()] = {
    let mut forms = [[Form::of(1, 0); 256]; _];
    let mut index = 256;
    while index < 256 * LAYOUTS.len() {
        forms[index / 256][index % 256] = Form::of(index / 256, index as u8);
        index += 1;
    }
    forms
};

impl Form {
    const fn of(generation: usize, byte: u8) -> Form {
        let (layout, word) = (&LAYOUTS[generation], byte as u64);
        let (shape, tag) = (layout.shapes[byte as usize], read_tag(layout, word));
        let mut numbered = 0;
        while numbered < NUMBERED.len() && NUMBERED[numbered].0 as u8 != shape.kind as u8 {
            numbered += 1;
        }
        let (width, first_row) = match shape.kind {
            Kind::ImmediateMask | Kind::Ready => (rdna::WAVE_MASK.width as u32, 0),
            _ if numbered < NUMBERED.len() => (NUMBERED[numbered].1, first_row(generation, numbered)),
            // The row of a mask with wave 0 adds nothing.
            _ => (0, 1),
        };
        let is_other = tag == UNUSUAL && Pause::of(layout, shape).is_none();
        let mut kept_by = Keep::ALL.len();
        while is_other && kept_by > 0 && Keep::ALL[kept_by - 1].includes(shape.kind) {
            kept_by -= 1;
        }
        Form {
            tag: if shape.has_delta_in_first_byte() { tag } else { UNUSUAL } as u32,
            kept_by: kept_by as u8,
            later_bits: (1 << width) - 1,
            first_row: first_row as u32,
            cycles: layout.cycles(shape, word) as u16,
        }
    }
}

/// A status or timestamp token in its usual form, which only lets a little time pass and so is not kept.
#[derive(Clone, Copy)]
struct Pause {
    delta: Field,
    /// The bits that tell it from the other forms, and their values in it. A token that starts within a byte is read
    /// without its last four bits; only damage sets those.
    mask: u64,
    bits: u64,
}

impl Pause {
    #[inline(always)]
    const fn of(layout: &Layout, shape: Shape) -> Option<Pause> {
        match shape.kind {
            Kind::Status => {
                let start = layout.status.start;
                Some(Pause { delta: shape.delta, mask: Field::new(start, 4 * shape.length - start).mask(), bits: 0 })
            }
            Kind::Timestamp => {
                let (delta, flags) = (Field::new(layout.timestamp.start, 16), StampFlags::of(layout));
                Some(Pause { delta, mask: flags.mask | layout.timestamp.mask() & !delta.mask(), bits: flags.delay })
            }
            _ => None,
        }
    }
}

/// Sorts the listed `tokens`. `deltas` makes up the block's sum before the first; the result does so after the last.
#[inline(never)]
pub(super) fn sort<const GENERATION: usize>(
    window: &Window,
    keep: Keep,
    mut tokens: &[WalkState],
    mut deltas: u32,
    block: &mut Block,
) -> u32 {
    let (layout, forms) = (const { &LAYOUTS[GENERATION] }, &FORMS[GENERATION]);
    let first_byte = |state: &WalkState| usize::from(window.byte::<GENERATION>(state.plain_position()));
    while !tokens.is_empty() {
        tokens = &tokens[queue_usual::<GENERATION>(window, forms, tokens, deltas, &mut block.queues)..];
        // The others, up to the next token that may be usual.
        while let [state, rest @ ..] = tokens {
            let word = window.word::<GENERATION>(state.plain_position());
            let shape = layout.shapes[usize::from(word as u8)];
            let is_other = forms[usize::from(word as u8)].kept_by <= keep as u8;
            let is_data = |state: &WalkState| layout.shapes[first_byte(state)].kind.is_data();
            if is_other && shape.kind.is_data() && rest.first().is_some_and(is_data) {
                tokens = &tokens[keep_data::<GENERATION>(window, tokens, &mut deltas, block)..];
            } else {
                let sum = state.sum_with(layout, shape, word, &mut deltas);
                let token = KeptToken::new(word, sum, state.plain_position(), block.queues.length);
                if is_other {
                    block.others.push(token);
                } else {
                    deltas = deltas.wrapping_add(sort_unusual::<GENERATION>(keep, token, block));
                }
                tokens = rest;
            }
            if tokens.first().is_some_and(|next| forms[first_byte(next)].tag != u32::from(UNUSUAL)) {
                break;
            }
        }
    }
    deltas
}

/// Queues `tokens` for as long as each is about one wave, and returns how many.
#[inline(never)]
fn queue_usual<const GENERATION: usize>(
    window: &Window,
    forms: &[Form; 256],
    tokens: &[WalkState],
    deltas: u32,
    queues: &mut Queues,
) -> usize {
    let (entries, mut taken) = (&mut queues.entries[queues.length.into()..], 0);
    for (state, entry) in tokens.iter().zip(entries) {
        let byte = |index: usize| window.byte::<GENERATION>(state.plain_position() + 2 * index);
        let (form, later) = (&forms[usize::from(byte(0))], u32::from(byte(1)) | u32::from(byte(2)) << 8);
        let tag = form.tag | u32::from(LATER_BITS[((later & form.later_bits) + form.first_row) as usize]);
        if tag == u32::from(UNUSUAL) {
            break;
        }
        entry.set(tag as u16, deltas.wrapping_add(state.deltas()).wrapping_add(form.cycles.into()));
        taken += 1;
    }
    queues.length += taken as u16;
    taken
}

/// Takes any token that is not plainly one of the block's others. Returns how many more cycles than its delta it lets pass.
#[inline(always)]
fn sort_unusual<const GENERATION: usize>(keep: Keep, token: KeptToken, block: &mut Block) -> u32 {
    let (layout, word, queues) = (const { &LAYOUTS[GENERATION] }, token.word, &mut *block.queues);
    let (shape, tag) = (layout.shapes[usize::from(word as u8)], read_tag(layout, word));
    let mut push = |tag| {
        queues.entries[usize::from(queues.length)].set(tag, token.deltas);
        queues.length += 1;
    };
    match (shape.kind, Pause::of(layout, shape), rdna::WAVE_MASK.get(word)) {
        (_, Some(pause), _) if word & pause.mask == pause.bits => {
            return (pause.delta.get(word) - shape.delta.get(word)) as u32;
        }
        _ if !keep.includes(shape.kind) => {}
        (Kind::ImmediateMask | Kind::Ready, _, mut waves @ 1..) => {
            while waves != 0 {
                push(tag | in_queue(waves.trailing_zeros() as usize));
                waves &= waves - 1;
            }
        }
        // Any other token of one wave, but for gfx1250's Immediate, has been queued already.
        (Kind::Immediate, ..) if tag != UNUSUAL => push(tag),
        _ => block.others.push(token),
    }
    0
}
