//! What the opcode of an instruction token stands for.

use crate::Category::{self, *};
use crate::{Generation, Header};

// The opcodes that the encoder asks for by name.
pub(crate) const GFX9_JUMP: u16 = 7;
pub(crate) const GFX9_VMEM_REPLAY: u16 = 21;
pub(crate) const GFX9_TRAP: u16 = 29;
pub(crate) const JUMP: u16 = 5;
pub(crate) const TRAP: u16 = 6;
pub(crate) const VALU: u16 = 10;
pub(crate) const BARRIER: u16 = 19;
pub(crate) const REPLAY: u16 = 79;
pub(crate) const TRAP_RETURN: u16 = 117;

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
#[repr(align(4))]
pub(crate) struct Gfx9Opcode {
    pub(crate) category: Category,
    /// Cycles that the unit takes to report, on top of the SIMD's place in the issue slot.
    pub(crate) latency: u8,
    pub(crate) effect: Gfx9Effect,
}

pub(crate) const GFX9: [Gfx9Opcode; 32] = {
    let mut table = [Gfx9Opcode { category: Unknown, latency: 0, effect: Gfx9Effect::NoInstruction }; 32];
    let mut code = 0;
    while code < table.len() {
        let (category, latency, effect) = match code as u16 {
            0 | 16 => (Smem, 5, Gfx9Effect::None),
            1 | 17 => (Salu, 5, Gfx9Effect::None),
            2 | 3 => (Vmem, 0, Gfx9Effect::None),
            4 | 14 => (Flat, 0, Gfx9Effect::None),
            5 | 18 | 28 => (Valu, 2, Gfx9Effect::None),
            6 => (Lds, 1, Gfx9Effect::None),
            GFX9_JUMP => (Salu, 0, Gfx9Effect::Jump),
            12 => (Jump, 1, Gfx9Effect::None),
            13 => (Next, 1, Gfx9Effect::None),
            15 => (Message, 1, Gfx9Effect::None),
            19 | 20 => (Smem, 0, Gfx9Effect::Replay),
            GFX9_VMEM_REPLAY | 22 => (Vmem, 0, Gfx9Effect::Replay),
            23 | 24 => (Flat, 0, Gfx9Effect::Replay),
            GFX9_TRAP => (Context, 0, Gfx9Effect::Trap),
            _ => (Unknown, 0, Gfx9Effect::NoInstruction),
        };
        table[code] = Gfx9Opcode { category, latency, effect };
        code += 1;
    }
    table
};

/// What an opcode of gfx10 or later does besides adding a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    None,
    /// No instruction: the wave is ready for one, but stalled. All that follow are rare.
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
#[repr(align(4))]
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

/// Writes the [`CODES`] opcodes of the GPU that wrote `header`.
pub(crate) fn rdna(header: Header, opcodes: &mut [Opcode]) {
    opcodes.fill(UNASSIGNED);
    let mut table = Table(opcodes);
    let generation = header.generation;
    let (double, derated) = header.double_precision_cycles();
    table.common(header);
    table.memory(generation);
    match generation {
        Generation::Gfx9 => {}
        Generation::Gfx10 => {
            table.rows(12, Valu, &[1, 2, 4, 16, 1, 1].map(|cycles| double.saturating_mul(cycles)));
            table.rows(112, Salu, &[1, 1]);
        }
        Generation::Gfx11 => {
            table.rows(15, Valu, &[double, 1, 1]);
            table.rows(112, Salu, &[1, 1]);
            table.rows(118, Lds, &[6]);
            table.others(90, Vmem, 1..=13);
        }
        Generation::Gfx12 => {
            table.since_gfx12();
            table.rows(118, Bvh, &[6]);
            table.rows(121, Bvh, &[10]);
            table.rows(140, Valu, &[8, 16, 32, 64]);
            table.rows(146, Valu, &[double, derated]);
        }
        Generation::Gfx1250 => {
            table.since_gfx12();
            table.gfx1250();
            return;
        }
    }
    let (single, double) = opcodes.split_at_mut(TWO_PASSES.into());
    for (double, single) in double.iter_mut().zip(single) {
        *double = Opcode { cycles: single.cycles.saturating_mul(2), ..*single };
    }
}

struct Table<'a>(&'a mut [Opcode]);

impl Table<'_> {
    /// Consecutive opcodes from `first` on, one for each length.
    fn fill(&mut self, first: usize, category: Category, effect: Effect, cycles: impl IntoIterator<Item = u16>) {
        self.0[first..]
            .iter_mut()
            .zip(cycles)
            .for_each(|(opcode, cycles)| *opcode = Opcode { category, effect, cycles });
    }

    fn rows(&mut self, first: usize, category: Category, cycles: &[u16]) {
        self.fill(first, category, Effect::None, cycles.iter().copied());
    }

    fn rising(&mut self, first: usize, category: Category, cycles: std::ops::RangeInclusive<u16>) {
        self.fill(first, category, Effect::None, cycles);
    }

    fn others(&mut self, first: usize, category: Category, cycles: std::ops::RangeInclusive<u16>) {
        self.fill(first, category, Effect::OtherSimd, cycles);
    }

    fn special(&mut self, code: u16, category: Category, effect: Effect) {
        self.fill(code.into(), category, effect, [1]);
    }

    fn common(&mut self, header: Header) {
        for (code, category) in
            [Salu, Smem, Smem, Jump, Next, Salu, Context, Salu, Context, Message].into_iter().enumerate()
        {
            self.rows(code, category, &[1]);
        }
        self.special(JUMP, Salu, Effect::Jump);
        self.special(TRAP, Context, Effect::Trap);
        self.rows(10, Valu, &[1, header.transcendental_cycles(), 1, 2, 4, 16]);
        self.rows(18, Valu, &[1]);
        self.special(BARRIER, Immediate, Effect::Barrier);
        self.special(TRAP_RETURN, Salu, Effect::TrapReturn);
        if header.generation > Generation::Gfx10 {
            self.rows(114, Salu, &[1]);
            self.rows(115, Valu, &[1, 2]);
        }
    }

    /// Loads come first, then stores by growing width.
    fn memory(&mut self, generation: Generation) {
        if generation == Generation::Gfx10 {
            self.rising(30, Flat, 1..=5);
            self.rows(35, Vmem, &[1, 1, 2, 3, 4, 5]);
        } else {
            self.rising(28, Flat, 2..=6);
            self.rows(33, Vmem, &[1, 2, 1, 2, 3, 4, 5, 6]);
            self.others(80, Lds, 1..=5);
            self.others(85, Flat, 2..=6);
            self.others(119, Lds, 6..=6);
        }
        self.rows(41, Lds, &[1, 1, 2, 3, 4, 5]);
        self.rows(47, Vmem, &[1, 2, 1, 2, 3, 4, 5, 6]);
        // Images: samples, loads, stores.
        self.rising(55, Vmem, 1..=12);
        self.rising(68, Vmem, 1..=4);
        self.rising(72, Vmem, 2..=8);
        self.rows(103, Bvh, &[8, 9, 11, 12]);
        self.rows(110, Lds, &[1, 1]);
    }

    fn since_gfx12(&mut self) {
        self.others(120, Lds, 10..=10);
        self.rows(122, Message, &[1]);
        self.rows(135, Salu, &[1, 1, 1]);
        self.rows(138, Message, &[1]);
        self.rows(150, Smem, &[1, 1]);
        self.rows(152, Salu, &[3]);
        self.rows(153, Valu, &[1]);
        self.rows(155, Salu, &[2, 5]);
        self.others(188, Vmem, 1..=34);
        self.rising(222, Vmem, 1..=34);
    }

    fn gfx1250(&mut self) {
        self.rows(16, Valu, &[32, 8]);
        self.rows(26, Flat, &[1, 2]);
        self.special(REPLAY, Unknown, Effect::Replay);
        self.others(107, Flat, 1..=1);
        self.rows(157, Vmem, &[1, 1, 1, 2, 2, 3, 5]);
        self.rows(165, Valu, &[1]);
        self.rows(169, Valu, &[1]);
        self.rows(170, Vmem, &[1, 1]);
        self.others(172, Vmem, 1..=1);
        self.rows(173, Lds, &[1]);
        self.rows(174, Message, &[1]);
        self.rows(175, Valu, &[16, 32, 16, 8, 16, 1, 4, 2]);
        self.special(183, Valu, Effect::LoadScales);
        self.rows(184, Valu, &[4]);
        self.rows(187, Valu, &[32]);
    }
}
