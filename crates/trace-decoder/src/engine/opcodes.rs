//! What the opcode of an instruction token stands for. An opcode names a class of instructions, not a mnemonic.

use crate::Category::{self, *};
use crate::{Generation, Header};

// The opcodes that the encoder asks for by name.
pub(crate) const GFX9_JUMP: u16 = gfx9_code("indirect_jump");
pub(crate) const GFX9_VMEM_REPLAY: u16 = gfx9_code("vmem_load_replay");
pub(crate) const GFX9_TRAP: u16 = gfx9_code("trap");
pub(crate) const JUMP: u16 = 5;
pub(crate) const TRAP: u16 = 6;
pub(crate) const VALU: u16 = 10;
pub(crate) const BARRIER: u16 = 19;
pub(crate) const REPLAY: u16 = 79;
pub(crate) const TRAP_RETURN: u16 = 117;

/// The name of an opcode, if it is assigned.
pub(crate) fn name(generation: Generation, code: u16) -> Option<&'static str> {
    if generation == Generation::Gfx9 {
        return GFX9.get(usize::from(code)).map(|opcode| opcode.name);
    }
    let has_code = |group: &&Group| code.wrapping_sub(group.first) < group.cycles.count();
    lists(generation).iter().copied().flatten().rfind(has_code).map(|group| group.name)
}

/// The opcodes that stand for an instruction of the neighbouring SIMD, as runs with their first and their count.
pub(crate) const fn other_simd_codes(generation: Generation) -> [(u16, u16); 6] {
    let (mut codes, mut lists) = ([false; CODES], lists(generation));
    while let [list, later @ ..] = lists {
        let mut groups = *list;
        while let [group, rest @ ..] = groups {
            let mut code = group.first;
            while code < group.first + group.cycles.count() {
                codes[code as usize] = matches!(group.effect, Effect::OtherSimd);
                code += 1;
            }
            groups = rest;
        }
        lists = later;
    }
    let (mut runs, mut found, mut code) = ([(0, 0); _], 0, 1);
    while code < CODES {
        if codes[code] {
            found += !codes[code - 1] as usize;
            let count = runs[found - 1].1;
            runs[found - 1] = (code as u16 - count, count + 1);
        }
        code += 1;
    }
    runs
}

/// What a gfx9 opcode does besides naming a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gfx9Effect {
    None,
    /// A PC token follows.
    Jump,
    Trap,
    Replay,
    /// Exports, halts and unassigned codes.
    NoInstruction,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Gfx9Opcode {
    pub(crate) name: &'static str,
    pub(crate) category: Category,
    /// Cycles that the unit takes to report, on top of the SIMD's place in the issue slot.
    pub(crate) latency: u8,
    pub(crate) effect: Gfx9Effect,
}

/// By opcode. The latencies are those that AMD's decoder assumes.
pub(crate) const GFX9: [Gfx9Opcode; 32] = {
    const fn plain(name: &'static str, category: Category, latency: u8) -> Gfx9Opcode {
        Gfx9Opcode { name, category, latency, effect: Gfx9Effect::None }
    }
    const fn special(name: &'static str, category: Category, effect: Gfx9Effect) -> Gfx9Opcode {
        Gfx9Opcode { name, category, latency: 0, effect }
    }
    const fn no_row(name: &'static str) -> Gfx9Opcode {
        special(name, Unknown, Gfx9Effect::NoInstruction)
    }
    [
        plain("smem_load", Smem, 5),
        plain("salu_32", Salu, 5),
        plain("vmem_load", Vmem, 0),
        plain("vmem_store", Vmem, 0),
        plain("flat_store", Flat, 0),
        plain("valu_32", Valu, 2),
        plain("lds", Lds, 1),
        special("indirect_jump", Salu, Gfx9Effect::Jump),
        no_row("export_request_gds"),
        no_row("export_request_graphics"),
        no_row("export_grant_colour"),
        no_row("export_grant_position"),
        plain("branch_taken", Jump, 1),
        plain("branch_not_taken", Next, 1),
        plain("flat_load", Flat, 0),
        plain("message", Message, 1),
        plain("smem_store", Smem, 5),
        plain("salu_64", Salu, 5),
        plain("valu_64", Valu, 2),
        special("smem_load_replay", Smem, Gfx9Effect::Replay),
        special("smem_store_replay", Smem, Gfx9Effect::Replay),
        special("vmem_load_replay", Vmem, Gfx9Effect::Replay),
        special("vmem_store_replay", Vmem, Gfx9Effect::Replay),
        special("flat_store_replay", Flat, Gfx9Effect::Replay),
        special("flat_load_replay", Flat, Gfx9Effect::Replay),
        no_row("fatal_halt"),
        no_row("reserved"),
        no_row("reserved"),
        plain("matrix", Valu, 2),
        special("trap", Context, Gfx9Effect::Trap),
        no_row("reserved"),
        no_row("reserved"),
    ]
};

const fn gfx9_code(name: &str) -> u16 {
    let mut code = 0;
    while !GFX9[code].name.as_bytes().eq_ignore_ascii_case(name.as_bytes()) {
        code += 1;
    }
    code as u16
}

/// What an opcode of gfx10 or later does besides adding a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    None,
    /// No instruction: the wave is ready for one, but stalled. The effects below are rare.
    Ready,
    /// A PC token follows.
    Jump,
    Trap,
    TrapReturn,
    Barrier,
    /// gfx1250: the first half of the next instruction.
    LoadScales,
    /// gfx1250: the last memory instruction failed and will run again.
    Replay,
    NoInstruction,
    /// It ran on the neighbouring SIMD, so it is no row.
    OtherSimd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Opcode {
    pub(crate) category: Category,
    pub(crate) effect: Effect,
    pub(crate) cycles: u16,
}

/// Opcodes have at most nine bits.
pub(crate) const CODES: usize = 512;
/// Before gfx1250 they have eight, and this bit is added for an instruction that takes two passes.
pub(crate) const TWO_PASSES: u16 = 256;

pub(crate) const UNASSIGNED: Opcode = Opcode { category: Unknown, effect: Effect::NoInstruction, cycles: 0 };

/// Writes the [`CODES`] opcodes of the GPU that wrote `header`, which is gfx10 or later.
pub(crate) fn rdna(header: Header, opcodes: &mut [Opcode]) {
    opcodes.fill(UNASSIGNED);
    for &Group { first, category, effect, cycles, .. } in lists(header.generation).iter().copied().flatten() {
        for index in 0..cycles.count() {
            opcodes[usize::from(first + index)] = Opcode { category, effect, cycles: cycles.get(index, header) };
        }
    }
    if header.layout().two_passes.width > 0 {
        let (single, double) = opcodes.split_at_mut(TWO_PASSES.into());
        for (double, single) in double.iter_mut().zip(single) {
            *double = Opcode { cycles: single.cycles.saturating_mul(2), ..*single };
        }
    }
}

/// The cycles of each opcode in a [`Group`].
#[derive(Clone, Copy)]
enum Lengths {
    Listed(&'static [u16]),
    /// Each number from the first to the second.
    Rising(u16, u16),
    /// Multiples of the header's time for double precision.
    Doubles(&'static [u16]),
    /// The header's time for double precision at the reduced rate.
    SlowDouble,
    /// The header's time for a transcendental function.
    Transcendental,
}
use Lengths::*;

const ONE: Lengths = Listed(&[1]);

impl Lengths {
    const fn count(self) -> u16 {
        match self {
            Listed(list) | Doubles(list) => list.len() as u16,
            Rising(first, last) => last + 1 - first,
            SlowDouble | Transcendental => 1,
        }
    }

    fn get(self, index: u16, header: Header) -> u16 {
        match self {
            Listed(list) => list[usize::from(index)],
            Rising(first, _) => first + index,
            Doubles(list) => header.double_precision_cycles().0.saturating_mul(list[usize::from(index)]),
            SlowDouble => header.double_precision_cycles().1,
            Transcendental => header.transcendental_cycles(),
        }
    }
}

/// Consecutive opcodes that differ only in their cycles.
struct Group {
    first: u16,
    name: &'static str,
    category: Category,
    effect: Effect,
    cycles: Lengths,
}

const fn plain(first: u16, name: &'static str, category: Category, cycles: Lengths) -> Group {
    Group { first, name, category, effect: Effect::None, cycles }
}

const fn special(code: u16, name: &'static str, category: Category, effect: Effect) -> Group {
    Group { effect, ..plain(code, name, category, ONE) }
}

const fn other_simd(first: u16, name: &'static str, category: Category, cycles: Lengths) -> Group {
    Group { effect: Effect::OtherSimd, ..plain(first, name, category, cycles) }
}

/// Where two groups have the same opcode, the later one holds.
const fn lists(generation: Generation) -> &'static [&'static [Group]] {
    match generation {
        Generation::Gfx9 => &[],
        Generation::Gfx10 => &[SINCE_GFX10, GFX10],
        Generation::Gfx11 => &[SINCE_GFX10, SINCE_GFX11, GFX11],
        Generation::Gfx12 => &[SINCE_GFX10, SINCE_GFX11, SINCE_GFX12, GFX12],
        Generation::Gfx1250 => &[SINCE_GFX10, SINCE_GFX11, SINCE_GFX12, GFX1250],
    }
}

const SINCE_GFX10: &[Group] = &[
    plain(0, "salu", Salu, ONE),
    plain(1, "smem_load", Smem, ONE),
    plain(2, "smem_store", Smem, ONE),
    plain(3, "branch_taken", Jump, ONE),
    plain(4, "branch_not_taken", Next, ONE),
    special(JUMP, "indirect_jump", Salu, Effect::Jump),
    special(TRAP, "trap", Context, Effect::Trap),
    plain(7, "salu_no_exec", Salu, ONE),
    plain(8, "fatal_halt", Context, ONE),
    plain(9, "message", Message, ONE),
    plain(VALU, "valu", Valu, ONE),
    plain(11, "transcendental", Valu, Transcendental),
    plain(12, "valu_long", Valu, Listed(&[1, 2, 4, 16])),
    plain(18, "interpolation", Valu, ONE),
    special(BARRIER, "barrier", Immediate, Effect::Barrier),
    plain(41, "lds_load", Lds, ONE),
    plain(42, "lds_store", Lds, Rising(1, 5)),
    plain(47, "buffer_load", Vmem, Rising(1, 2)),
    plain(49, "buffer_store", Vmem, Rising(1, 6)),
    plain(55, "image_sample", Vmem, Rising(1, 12)),
    plain(68, "image_load", Vmem, Rising(1, 4)),
    plain(72, "image_store", Vmem, Rising(2, 8)),
    plain(103, "ray_trace", Bvh, Listed(&[8, 9, 11, 12])),
    plain(110, "lds_direct_load", Lds, ONE),
    plain(111, "lds_parameter_load", Lds, ONE),
    special(TRAP_RETURN, "trap_return", Salu, Effect::TrapReturn),
];

const GFX10: &[Group] = &[
    plain(12, "valu_long", Valu, Doubles(&[1, 2, 4, 16])),
    plain(16, "valu_double", Valu, Doubles(&[1, 1])),
    plain(30, "flat_load", Flat, ONE),
    plain(31, "flat_store", Flat, Rising(2, 5)),
    plain(35, "global_load", Vmem, ONE),
    plain(36, "global_store", Vmem, Rising(1, 5)),
    plain(112, "subvector_loop", Salu, Listed(&[1, 1])),
];

const SINCE_GFX11: &[Group] = &[
    plain(28, "flat_load", Flat, Listed(&[2])),
    plain(29, "flat_store", Flat, Rising(3, 6)),
    plain(33, "global_load", Vmem, Rising(1, 2)),
    plain(35, "global_store", Vmem, Rising(1, 6)),
    other_simd(80, "other_simd_lds", Lds, Rising(1, 5)),
    other_simd(85, "other_simd_flat", Flat, Rising(2, 6)),
    plain(114, "salu_write_exec", Salu, ONE),
    plain(115, "valu_write_exec", Valu, Rising(1, 2)),
    other_simd(119, "other_simd_lds", Lds, Listed(&[6])),
];

const GFX11: &[Group] = &[
    plain(15, "valu_double", Valu, Doubles(&[1])),
    plain(16, "valu_long", Valu, Listed(&[1, 1])),
    other_simd(90, "other_simd_vmem", Vmem, Rising(1, 13)),
    plain(112, "subvector_loop", Salu, Listed(&[1, 1])),
    plain(118, "lds_bvh", Lds, Listed(&[6])),
];

const SINCE_GFX12: &[Group] = &[
    other_simd(120, "other_simd_lds", Lds, Listed(&[10])),
    plain(122, "barrier_signal", Message, ONE),
    plain(135, "allocate_vgprs", Salu, ONE),
    plain(136, "try_lock", Salu, ONE),
    plain(137, "unlock", Salu, ONE),
    plain(138, "barrier_join", Message, ONE),
    plain(150, "prefetch_instructions", Smem, ONE),
    plain(151, "prefetch_data", Smem, ONE),
    plain(152, "salu_float", Salu, Listed(&[3])),
    plain(153, "scalar_transcendental", Valu, ONE),
    plain(155, "salu_long", Salu, Listed(&[2, 5])),
    other_simd(188, "other_simd_vmem", Vmem, Rising(1, 34)),
    plain(222, "block_store", Vmem, Rising(1, 34)),
];

const GFX12: &[Group] = &[
    plain(118, "lds_bvh", Bvh, Listed(&[6])),
    plain(121, "lds_bvh", Bvh, Listed(&[10])),
    plain(140, "matrix", Valu, Listed(&[8, 16, 32, 64])),
    plain(146, "valu_double", Valu, Doubles(&[1])),
    plain(147, "valu_double_slow", Valu, SlowDouble),
];

const GFX1250: &[Group] = &[
    plain(16, "valu_long", Valu, Listed(&[32, 8])),
    plain(26, "flat_load", Flat, Rising(1, 2)),
    plain(28, "flat_store", Flat, Listed(&[2])),
    special(REPLAY, "replay", Unknown, Effect::Replay),
    other_simd(107, "other_simd_flat", Flat, ONE),
    plain(157, "multicast_load", Vmem, Listed(&[1, 1])),
    plain(159, "async_load", Vmem, Rising(1, 2)),
    plain(161, "async_store", Vmem, Listed(&[2, 3, 5])),
    plain(165, "transcendental", Valu, ONE),
    plain(169, "valu_no_exec", Valu, ONE),
    plain(170, "vmem_prefetch", Vmem, ONE),
    plain(171, "tensor", Vmem, ONE),
    other_simd(172, "other_simd_tensor", Vmem, ONE),
    plain(173, "lds_async_barrier", Lds, ONE),
    plain(174, "cluster_barrier_signal", Message, ONE),
    plain(175, "valu_reserved", Valu, Listed(&[16, 32])),
    plain(177, "matrix", Valu, Listed(&[16, 8, 16])),
    plain(180, "valu_reserved", Valu, Listed(&[1, 4, 2])),
    special(183, "matrix_load_scales", Valu, Effect::LoadScales),
    plain(184, "matrix", Valu, Listed(&[4])),
    plain(187, "valu_double", Valu, Listed(&[32])),
];
