//! Encodings on which LLVM 22's disassembler crashes the process instead of failing.
//!
//! They turn up in damaged files and in data between instructions. The list comes from feeding LLVM random words.

/// Source operand numbers.
const SDWA: u32 = 0xf9;
const LITERAL_64: u32 = 0xfe;
const LITERAL: u32 = 0xff;
const FIRST_VGPR: u32 = 0x100;

fn bits(word: u32, low: u32, count: u32) -> u32 {
    word >> low & ((1 << count) - 1)
}

/// Whether LLVM must not be shown `words` for a GPU of this major version.
pub(super) fn crashes_llvm(major: u32, words: [u32; 4]) -> bool {
    let [first, second, third, fourth] = words;
    // A scaled matrix instruction is two instructions in one.
    let is_scale = if major <= 9 { first >> 16 == 0xd3ac } else { matches!(first >> 16, 0xcc35 | 0xcc3a) };
    is_hazard(major, first, second) || (is_scale && is_hazard(major, third, fourth))
}

fn is_hazard(major: u32, first: u32, second: u32) -> bool {
    if first >> 31 == 0 {
        (major <= 10 && has_reserved_selector(first, second)) || has_half_constant_255(major, first, second)
    } else {
        (major <= 9 && has_literal_without_room(first, second))
            || (major == 12 && is_barrier_with_literal(first))
            || is_matrix_of_scalars(first, second)
    }
}

/// A sub-dword instruction that selects part 7 of a register, or treats the unused bits in way 3.
fn has_reserved_selector(first: u32, second: u32) -> bool {
    let is_compare = first >> 25 == 0x3e;
    let bad_source = bits(second, 16, 3) == 7 || bits(second, 24, 3) == 7;
    let bad_destination = !is_compare && (bits(second, 8, 3) == 7 || bits(second, 11, 2) == 3);
    bits(first, 0, 9) == SDWA && (bad_source || bad_destination)
}

/// A half-precision multiply-add whose constant is the denormal 0x00ff. This one is valid code.
fn has_half_constant_255(major: u32, first: u32, second: u32) -> bool {
    let opcodes = if major <= 9 { [0x24, 0x25] } else { [0x37, 0x38] };
    opcodes.contains(&(first >> 25)) && second == LITERAL
}

/// Before gfx10 a 64-bit instruction cannot be followed by a literal.
fn has_literal_without_room(first: u32, second: u32) -> bool {
    match first >> 26 {
        // A comparison's result goes to an operand that is numbered like a source.
        0x34 if first >> 24 == 0xd0 && bits(first, 0, 8) == LITERAL => true,
        // VOP3 and VOP3P
        0x34 => [0, 9, 18].iter().any(|&low| bits(second, low, 9) == LITERAL),
        // MUBUF and MTBUF
        0x38 | 0x3a => second >> 24 == LITERAL,
        _ => false,
    }
}

fn is_barrier_with_literal(first: u32) -> bool {
    first >> 23 == 0x17d && matches!(bits(first, 8, 8), 0x4e..=0x52 | 0x57) && bits(first, 0, 8) >= LITERAL_64
}

/// An `f8f6f4` matrix instruction with a matrix that is not in vector registers.
fn is_matrix_of_scalars(first: u32, second: u32) -> bool {
    matches!(first >> 16, 0xcc33 | 0xd3ad | 0xd3ae)
        && (bits(second, 0, 9) < FIRST_VGPR || bits(second, 9, 9) < FIRST_VGPR)
}
