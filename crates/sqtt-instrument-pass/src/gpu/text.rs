//! The assembly of a marker.
//!
//! Markers are inline assembly and not intrinsics because the backend then keeps the branch around a block that no lane
//! takes. Each begins with a comment that names its word, by which the link stage finds and renumbers it.

use marker_format::{ClockLayout, Word};

use crate::plan::target::Gpu;

/// Operand 0 is M0. These are the others.
const GATE: &str = "$1";
pub const DATA: &str = "$2";
const CYCLES: &str = "$3";

const LISTED: &str = "; sqtt marker ";
const NUMERIC: &str = "; sqtt numeric ";
const PAYLOAD: &str = "; sqtt payload";
const SHADER_CYCLES_LO: u32 = 29;

/// How one code object spells its markers.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub gpu: Gpu,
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
    /// Whether [`Self::listed`] reads the clock from an operand.
    pub fn needs_cycles(self) -> bool {
        self.clock.is_some() && self.gpu == Gpu::Gfx1250
    }

    /// M0 must settle before it is traced: for one cycle on gfx9 and, says AMD's pass, for four on later GPUs.
    fn trace_m0(self) -> String {
        format!("s_nop {}\ns_ttracedata\n", if self.gpu == Gpu::Gfx9 { 0 } else { 3 })
    }

    fn write(self, operand: &str) -> String {
        format!("s_mov_b32 m0, {operand}\n{}", self.trace_m0())
    }

    fn write_constant(self, bits: u32) -> String {
        if self.gpu > Gpu::Gfx9 && bits <= 0xff {
            format!("s_ttracedata_imm {bits}\n")
        } else {
            self.write(&bits.to_string())
        }
    }

    /// A marker that the funcmap lists, or an exit.
    pub fn listed(self, word: Word) -> String {
        let bits = word.to_bits();
        let Some(clock) = self.clock else { return format!("{LISTED}{bits}\n{}", self.write_constant(bits)) };
        let read = if self.needs_cycles() {
            format!("s_lshr_b32 m0, {CYCLES}, {}", clock.shift())
        } else {
            format!("s_getreg_b32 m0, hwreg({SHADER_CYCLES_LO}, {}, {})", clock.shift(), clock.bits())
        };
        let up = u32::BITS - clock.bits();
        format!("{LISTED}{bits}\n{read}\ns_lshl_b32 m0, m0, {up}\ns_or_b32 m0, m0, {bits}\n{}", self.trace_m0())
    }

    /// A numeric marker: this constant, or else [`DATA`]. It carries no clock, unless it is an exit like any other.
    pub fn numeric(self, bits: Option<u32>) -> String {
        match bits {
            Some(bits) if bits == Word::EXIT.to_bits() => self.listed(Word::EXIT),
            Some(bits) => format!("{NUMERIC}{bits}\n{}", self.write_constant(bits)),
            None => format!("{NUMERIC}?\n{}", self.write(DATA)),
        }
    }

    /// One word of payload: a register, a number or [`DATA`].
    pub fn payload(self, operand: &str) -> String {
        format!("{PAYLOAD}\n{}", self.write(operand))
    }
}

/// `body`, skipped when the gate operand is zero. The branch is in the assembly so that the optimised code keeps its
/// blocks, and with them its schedule and registers.
pub fn gated(body: &str) -> String {
    format!("s_cmp_eq_u32 {GATE}, 0\ns_cbranch_scc1 .Lsqtt${{:uid}}\n{body}.Lsqtt${{:uid}}:")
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
    use marker_format::MarkerId;

    use super::*;

    #[test]
    fn markers_are_read_back() {
        let word = Word::enter(MarkerId(70));
        for clock in [None, ClockLayout::new(12, 4)] {
            let dialect = Dialect { gpu: Gpu::Gfx12, clock };
            assert_eq!(written(&gated(&(dialect.listed(word) + &dialect.payload(DATA)))), Some(Written::Listed(word)));
            assert_eq!(written(&dialect.numeric(Some(22))), Some(Written::Foreign(Some(22))));
            assert_eq!(written(&dialect.numeric(None)), Some(Written::Foreign(None)));
            assert_eq!(written(&dialect.payload("exec_lo")), None);
        }
        assert_eq!(written("s_ttracedata_imm 4"), Some(Written::Foreign(None)));
        assert_eq!(written("s_nop 0"), None);
    }
}
