//! Tokens in words, for `sqtt dump`.

use std::fmt;

use super::clock::Stamp;
use super::layout::{gfx9, rdna};
use super::{Kind, Token};
use crate::engine::opcodes;
use crate::registers::RegisterWrite;

impl Token {
    /// Whether it does nothing but fill space or let time pass.
    pub fn is_filler(&self) -> bool {
        let is_plain_status = self.bits >> self.layout.status.start == 0;
        matches!(self.kind, Kind::Padding | Kind::Delay) || self.kind == Kind::Status && is_plain_status
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (layout, word) = (self.layout, self.bits as u64);
        write!(f, "{:?}", self.kind)?;
        if layout.is_gfx9() && matches!(self.kind, Kind::Instruction | Kind::Pc) {
            write!(f, " SIMD {}", gfx9::SIMD.get(word))?;
        }
        match self.kind {
            Kind::WaveStart | Kind::WaveStartExtended => {
                write!(f, " {}, {} threads", layout.start_slot.get(word), layout.start_threads.get(word))
            }
            Kind::WaveEnd => write!(f, " {}", layout.end_slot.get(word)),
            Kind::Instruction => {
                let (slot, code) = (layout.instruction_wave.get(word), layout.opcode.get(word));
                let name = opcodes::name(layout.generation, code as u16).unwrap_or("unassigned");
                write!(f, " slot {slot}, opcode {code} ({name})")
            }
            Kind::Valu => write!(f, " slot {}", rdna::VALU_WAVE.get(word)),
            Kind::Immediate => write!(f, " slot {}", layout.immediate_wave.get(word)),
            Kind::ImmediateMask | Kind::Ready => {
                write!(f, " slots {:#06x}", rdna::WAVE_MASK.get(word))
            }
            Kind::Issue => {
                let letter = |wave: u64| b".siI"[(gfx9::ISSUE_WAVES.get(word) >> (2 * wave) & 3) as usize] as char;
                write!(f, " SIMD {} {}", gfx9::ISSUE_SIMD.get(word), (0..10).map(letter).collect::<String>())
            }
            Kind::Pc => write!(f, " slot {}, {:#x}", layout.pc_wave.get(word), layout.pc_address(self.bits)),
            Kind::Data | Kind::DataByte => {
                write!(f, " {}, {:#x}", layout.data_slot.get(word), layout.data(self.kind).get(word))
            }
            Kind::Register | Kind::ComputeRegister => {
                let RegisterWrite { address, value, .. } = RegisterWrite::read(layout, self.kind, word);
                write!(f, " {address:#x} = {value:#x}")
            }
            Kind::Timestamp if layout.is_gfx9() => write!(f, " {}", layout.timestamp.get(word)),
            Kind::Timestamp => write!(f, " {:?}", Stamp::read(layout, word)),
            Kind::Status => write!(f, " {:#x}", layout.status.get(word)),
            Kind::Event => write!(f, " {:#x}", rdna::EVENT_CODE.get(word)),
            Kind::Counters => write!(f, " CU {}, {:?}", gfx9::COUNTER_CU.get(word), gfx9::COUNTS.map(|c| c.get(word))),
            _ => Ok(()),
        }
    }
}
