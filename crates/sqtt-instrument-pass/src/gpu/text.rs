//! The assembly of a marker.
//!
//! Markers are inline assembly and not intrinsics because the backend then keeps the branch around a block that no lane
//! takes. Each begins with a comment that names its word, by which the link stage finds and renumbers it.

use gpu_table::Generation;
use marker_format::{ClockLayout, Word};

use crate::plan::listing::LISTED_COMMENT as LISTED;

/// Operand 0 is M0. These are the others. The gate is all ones or zero.
const GATE: &str = "$1";
pub const DATA: &str = "$2";
const CYCLES: &str = "$3";

const NUMERIC: &str = "; sqtt numeric ";
const PAYLOAD: &str = "; sqtt payload";
/// The label at the end of a gated marker, to which waves that do not write it jump. The branch is in the assembly so
/// that the optimised code keeps its blocks, and with them its schedule and registers.
pub const SKIPPED: &str = ".Lsqtt${:uid}";
const SHADER_CYCLES_LO: u32 = 29;

/// How one code object spells its markers.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub generation: Generation,
    pub clock: Option<ClockLayout>,
}

/// What some inline assembly writes into the trace.
#[derive(Debug, PartialEq, Eq)]
pub enum Written {
    Listed(Word),
    /// The user's own word, if it is a constant.
    Foreign(Option<u32>),
}

impl Dialect {
    /// Whether [`Self::listed`] reads the clock from an operand, since it is no hardware register.
    pub fn needs_cycles(self) -> bool {
        self.clock.is_some()
            && match self.generation {
                Generation::Gfx9 | Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12 => false,
                Generation::Gfx1250 => true,
            }
    }

    /// For how many instructions M0 must settle before it is traced, and whether `s_ttracedata_imm` exists. The four
    /// are those of AMD's pass.
    fn settling_and_immediate(self) -> (u32, bool) {
        match self.generation {
            Generation::Gfx9 => (1, false),
            Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12 | Generation::Gfx1250 => (4, true),
        }
    }

    /// Traces M0, which was written `since` instructions ago.
    fn trace_m0(self, since: u32) -> String {
        let pause = self.settling_and_immediate().0.checked_sub(since + 1).map(|count| format!("s_nop {count}\n"));
        pause.unwrap_or_default() + "s_ttracedata\n"
    }

    fn write(self, operand: &str) -> String {
        format!("s_mov_b32 m0, {operand}\n{}", self.trace_m0(0))
    }

    fn write_constant(self, bits: u32, gated: bool) -> String {
        if self.settling_and_immediate().1 && bits <= 0xff {
            format!("{}s_ttracedata_imm {bits}\n", gate(gated))
        } else if gated && bits != 0 {
            // One instruction both sets M0 and tests the gate, and the branch gives M0 time to settle.
            format!("s_and_b32 m0, {GATE}, {bits}\ns_cbranch_scc0 {SKIPPED}\n{}", self.trace_m0(1))
        } else {
            gate(gated) + &self.write(&bits.to_string())
        }
    }

    /// A marker that the funcmap lists, or an exit.
    pub fn listed(self, word: Word, gated: bool) -> String {
        let bits = word.to_bits();
        let Some(clock) = self.clock else { return format!("{LISTED}{bits}\n{}", self.write_constant(bits, gated)) };
        let read = if self.needs_cycles() {
            format!("s_lshr_b32 m0, {CYCLES}, {}", clock.shift())
        } else {
            format!("s_getreg_b32 m0, hwreg({SHADER_CYCLES_LO}, {}, {})", clock.shift(), clock.bits())
        };
        let (gate, up) = (gate(gated), u32::BITS - clock.bits());
        format!("{LISTED}{bits}\n{gate}{read}\ns_lshl_b32 m0, m0, {up}\ns_or_b32 m0, m0, {bits}\n{}", self.trace_m0(0))
    }

    /// A numeric marker: this constant, or else [`DATA`]. It carries no clock, unless it is an exit like any other.
    pub fn numeric(self, bits: Option<u32>, gated: bool) -> String {
        match bits {
            Some(bits) if bits == Word::EXIT.to_bits() => self.listed(Word::EXIT, gated),
            Some(bits) => format!("{NUMERIC}{bits}\n{}", self.write_constant(bits, gated)),
            None => format!("{NUMERIC}?\n{}{}", gate(gated), self.write(DATA)),
        }
    }

    /// One word of payload: a register, a number or [`DATA`].
    pub fn payload(self, operand: &str) -> String {
        format!("{PAYLOAD}\n{}", self.write(operand))
    }
}

fn gate(gated: bool) -> String {
    if gated { format!("s_cmp_eq_u32 {GATE}, 0\ns_cbranch_scc1 {SKIPPED}\n") } else { String::new() }
}

pub fn is_gated(assembly: &str) -> bool {
    assembly.contains(SKIPPED)
}

/// Reads back the marker in `assembly`, which may also be the user's own.
pub fn written(assembly: &str) -> Option<Written> {
    let number_after =
        |comment| assembly.lines().find_map(|line| line.strip_prefix(comment)).map(|bits| bits.parse().ok());
    if let Some(Some(bits)) = number_after(LISTED) {
        return Some(Written::Listed(Word::from_bits(bits)));
    }
    let is_foreign = assembly.contains("s_ttracedata") && !assembly.contains(PAYLOAD);
    is_foreign.then(|| Written::Foreign(number_after(NUMERIC).flatten()))
}

#[cfg(test)]
mod tests {
    use gpu_table::Generation;
    use marker_format::MarkerId;

    use super::*;

    #[test]
    fn markers_are_read_back() {
        let word = Word::enter(MarkerId(70));
        for clock in [None, ClockLayout::new(12, 4)] {
            let dialect = Dialect { generation: Generation::Gfx12, clock };
            assert_eq!(written(&(dialect.listed(word, true) + &dialect.payload(DATA))), Some(Written::Listed(word)));
            assert_eq!(written(&dialect.numeric(Some(22), true)), Some(Written::Foreign(Some(22))));
            assert_eq!(written(&dialect.numeric(None, false)), Some(Written::Foreign(None)));
            assert_eq!(written(&dialect.payload("exec_lo")), None);
        }
        assert_eq!(written("s_ttracedata_imm 4"), Some(Written::Foreign(None)));
        assert_eq!(written("s_nop 0"), None);
    }
}
