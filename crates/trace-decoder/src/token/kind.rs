//! The tokens of every generation: how each is recognised, how long it is, and how far it moves the clock.

use crate::Generation;
use crate::bits::Field;

/// What a token is. `docs/trace-format.md` gives the fields of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// No token starts with these bits.
    Invalid,
    /// Fills space.
    Padding,
    /// One more byte of an extended wave start.
    Extension,
    /// Only lets time pass.
    Delay,
    /// A long delay, a reading of a clock, or word of lost tokens.
    Timestamp,
    /// The header, again.
    Header,
    /// A delay, or news about the trace itself.
    Status,
    /// A register write.
    Register,
    /// A write to a compute register (gfx9).
    ComputeRegister,
    /// The launch of a dispatch or draw.
    Initiator,
    /// A pipeline event.
    Event,
    /// A pipeline event that nothing here depends on.
    OtherEvent,
    /// A wave starts, or is saved or restored.
    WaveStart,
    /// The same, with its workgroup.
    WaveStartExtended,
    /// Registers are set aside for a wave.
    WaveAllocation,
    /// A wave ends.
    WaveEnd,
    /// What each wave of one SIMD did in one issue slot (gfx9).
    Issue,
    /// An instruction, with its opcode class.
    Instruction,
    /// A one-cycle vector instruction.
    Valu,
    /// The same, naming its wave by how recently that issued one (gfx1250).
    ValuByRank,
    /// An instruction that the sequencer handles alone.
    Immediate,
    /// The same, for several waves.
    ImmediateMask,
    /// Waves that are ready to issue but cannot.
    Ready,
    /// Where an indirect jump went.
    Pc,
    /// The word of an `s_ttracedata`.
    Data,
    /// The byte of an `s_ttracedata_imm`.
    DataByte,
    /// Performance counters (gfx9).
    Counters,
    /// An instruction reached its execution unit.
    Execution,
    /// Utilisation counters.
    Utilisation,
    /// How many lanes were active.
    ActiveLanes,
    /// How LDS is split (gfx1250).
    LdsSplit,
}

impl Kind {
    #[inline(always)]
    pub(crate) const fn is_data(self) -> bool {
        matches!(self, Kind::Data | Kind::DataByte)
    }
}

/// The outline of one token.
#[derive(Clone, Copy, Debug)]
#[repr(align(8))]
pub(crate) struct Shape {
    pub(crate) kind: Kind,
    pub(crate) prefix: u8,
    prefix_width: u8,
    /// In nibbles, the unit of all positions in a trace.
    pub(crate) length: u8,
    pub(crate) delta: Field,
    /// Added to the delta.
    pub(crate) bias: u8,
}

const fn shape(kind: Kind, prefix: u8, prefix_width: u8, bits: u8, delta: (u8, u8)) -> Shape {
    Shape { kind, prefix, prefix_width, length: bits / 4, delta: Field::new(delta.0, delta.1), bias: 0 }
}

impl Shape {
    #[inline(always)]
    pub(crate) const fn has_delta_in_first_byte(self) -> bool {
        self.delta.start + self.delta.width <= 8
    }

    const fn biased(self, bias: u8) -> Shape {
        Shape { bias, ..self }
    }
}

const TIMELESS: (u8, u8) = (0, 0);
pub(crate) const EXTENSION: Shape = shape(Kind::Extension, 1, 1, 8, TIMELESS);

const GFX9: &[Shape] = &[
    shape(Kind::Status, 0, 4, 16, (4, 8)),
    shape(Kind::Timestamp, 1, 4, 64, TIMELESS),
    shape(Kind::Register, 2, 4, 64, (4, 1)),
    shape(Kind::WaveStart, 3, 4, 32, (4, 1)),
    shape(Kind::WaveAllocation, 4, 4, 16, (4, 1)),
    shape(Kind::ComputeRegister, 15, 4, 48, (4, 1)),
    shape(Kind::ComputeRegister, 5, 4, 48, (4, 1)),
    shape(Kind::WaveEnd, 6, 4, 16, (4, 1)),
    shape(Kind::OtherEvent, 7, 4, 16, (4, 1)),
    shape(Kind::OtherEvent, 8, 4, 16, (4, 1)),
    shape(Kind::OtherEvent, 9, 4, 16, (4, 1)),
    shape(Kind::Instruction, 10, 4, 16, (4, 1)),
    shape(Kind::Pc, 11, 4, 64, (4, 1)),
    shape(Kind::Data, 12, 4, 48, (4, 1)),
    shape(Kind::Issue, 13, 4, 32, (4, 1)),
    shape(Kind::Counters, 14, 4, 64, (4, 1)),
];

// From here on, each list holds what changed since the one before it.

const GFX10: &[Shape] = &[
    shape(Kind::Padding, 0b0000, 4, 4, TIMELESS),
    // Padding is common, so two nibbles of it are taken at once.
    shape(Kind::Padding, 0, 8, 8, TIMELESS),
    shape(Kind::Instruction, 0b010, 3, 20, (4, 3)),
    shape(Kind::Valu, 0b011, 3, 12, (3, 3)),
    shape(Kind::Delay, 0b1000, 4, 8, (4, 4)).biased(4),
    shape(Kind::Register, 0b1001, 4, 64, (4, 3)),
    shape(Kind::Immediate, 0b1101, 4, 12, (4, 3)),
    shape(Kind::Execution, 0b1110, 4, 8, (4, 2)),
    shape(Kind::Execution, 0b1111, 4, 8, (4, 2)),
    shape(Kind::ImmediateMask, 0b0_0100, 5, 24, (5, 3)),
    shape(Kind::Ready, 0b1_0100, 5, 24, (5, 3)),
    shape(Kind::WaveStart, 0b0_1100, 5, 32, (5, 2)),
    shape(Kind::WaveStartExtended, 0b1_1100, 5, 48, (5, 2)),
    shape(Kind::WaveAllocation, 0b0_0101, 5, 20, (5, 3)),
    shape(Kind::WaveEnd, 0b1_0101, 5, 20, (5, 3)),
    shape(Kind::Data, 0b0_0110, 5, 52, (5, 3)),
    shape(Kind::DataByte, 0b1_0110, 5, 28, (5, 3)),
    shape(Kind::Timestamp, 0b000_0001, 7, 64, TIMELESS),
    shape(Kind::Header, 0b001_0001, 7, 64, TIMELESS),
    shape(Kind::Pc, 0b010_0001, 7, 64, (8, 3)),
    shape(Kind::Utilisation, 0b011_0001, 7, 64, (7, 2)),
    shape(Kind::Status, 0b101_0001, 7, 24, (7, 9)),
    shape(Kind::Initiator, 0b111_0001, 7, 64, (7, 3)),
    shape(Kind::Event, 0b0110_0001, 8, 24, (8, 3)),
    shape(Kind::OtherEvent, 0b1110_0001, 8, 32, (8, 3)),
];

const GFX11: &[Shape] =
    &[shape(Kind::Timestamp, 0b000_0001, 7, 48, TIMELESS), shape(Kind::Utilisation, 0b011_0001, 7, 48, (7, 2))];

const GFX12: &[Shape] = &[
    shape(Kind::Instruction, 0b010, 3, 20, (3, 3)),
    shape(Kind::WaveStartExtended, 0b1_1100, 5, 40, (5, 2)),
    shape(Kind::WaveAllocation, 0b0_0101, 5, 24, (5, 3)),
    shape(Kind::Invalid, 0b0110, 4, 4, TIMELESS),
    shape(Kind::ActiveLanes, 0b01_0110, 6, 48, (6, 3)),
    shape(Kind::ActiveLanes, 0b110_0110, 7, 24, (7, 3)),
    shape(Kind::Data, 0b000_0110, 7, 56, (7, 3)),
    shape(Kind::DataByte, 0b100_0110, 7, 32, (7, 3)),
    shape(Kind::Timestamp, 0b000_0001, 7, 64, TIMELESS),
    shape(Kind::Pc, 0b010_0001, 7, 72, (8, 3)),
];

const GFX1250: &[Shape] = &[
    shape(Kind::Padding, 0b0000, 4, 8, TIMELESS),
    // Every token is whole bytes here, so those that are none must be too.
    shape(Kind::Invalid, 0b0111, 4, 8, TIMELESS),
    shape(Kind::Invalid, 0b1010, 4, 8, TIMELESS),
    shape(Kind::Invalid, 0b11_0110, 6, 8, TIMELESS),
    shape(Kind::Instruction, 0b0010, 4, 24, (4, 2)),
    // The three most recent waves get four delays each, the next two get two.
    shape(Kind::ValuByRank, 0b011, 3, 8, (4, 2)).biased(1),
    shape(Kind::ValuByRank, 0b1110_0011, 8, 8, TIMELESS).biased(1),
    shape(Kind::ValuByRank, 0b1110_1011, 8, 8, TIMELESS).biased(1),
    shape(Kind::ValuByRank, 0b1111_0011, 8, 8, TIMELESS).biased(2),
    shape(Kind::ValuByRank, 0b1111_1011, 8, 8, TIMELESS).biased(2),
    shape(Kind::Immediate, 0b1101, 4, 16, (7, 3)),
    shape(Kind::Delay, 0b1000, 4, 8, (4, 4)).biased(1),
    shape(Kind::Delay, 0b1110, 4, 8, (4, 4)).biased(1),
    shape(Kind::Delay, 0b1010_0110, 8, 16, (8, 8)),
    shape(Kind::Invalid, 0b1_0101, 5, 8, TIMELESS),
    shape(Kind::WaveEnd, 0b100_0001, 7, 24, (7, 3)),
    shape(Kind::Status, 0b101_0001, 7, 24, (7, 3)),
    shape(Kind::LdsSplit, 0b0010_0110, 8, 24, (8, 2)),
];

/// The shape of a token, by its first byte.
pub(crate) const fn shapes(generation: Generation) -> [Shape; 256] {
    let all = [GFX9, GFX10, GFX11, GFX12, GFX1250];
    let mut table = [shape(Kind::Invalid, 0, 0, 4, TIMELESS); 256];
    let mut list = if matches!(generation, Generation::Gfx9) { 0 } else { 1 };
    while list <= generation as usize {
        let mut row = 0;
        while row < all[list].len() {
            let shape = all[list][row];
            let mut byte = shape.prefix as usize;
            while byte < table.len() {
                table[byte] = shape;
                byte += 1 << shape.prefix_width;
            }
            row += 1;
        }
        list += 1;
    }
    table
}

#[test]
fn tokens_keep_their_generations_alignment() {
    for layout in super::layout::LAYOUTS {
        assert!(layout.shapes.iter().all(|shape| shape.length % layout.alignment == 0), "{}", layout.generation);
    }
}
