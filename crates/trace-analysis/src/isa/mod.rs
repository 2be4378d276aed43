//! What an AMD instruction means to the analyses, read from its text once.

mod counters;

use gpu_table::Kind;
use trace_decoder::Generation;

pub(crate) use counters::{Access, Counter, Limits, Stream};
pub use gpu_table::Class;
pub(crate) use gpu_table::split;

/// What an instruction does to a wave's dependencies, or to its progress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Effect {
    #[default]
    None,
    Access(Access),
    Wait(Limits),
    /// Arrives at a barrier and waits there.
    Barrier,
    BarrierSignal,
    BarrierWait,
    End,
}

/// A number as LLVM prints an operand.
pub(crate) fn immediate(operand: &str) -> Option<i64> {
    let operand = operand.trim();
    operand.strip_prefix("0x").map_or_else(|| operand.parse().ok(), |hex| i64::from_str_radix(hex, 16).ok())
}

fn starts_with_any(mnemonic: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| mnemonic.starts_with(prefix))
}

impl Effect {
    pub fn of(kind: Kind, text: &str, generation: Generation) -> Effect {
        let (mnemonic, operands) = split(text);
        match kind {
            Kind::Wait => Limits::of(mnemonic, operands, generation).map_or(Effect::None, Effect::Wait),
            Kind::Barrier => Effect::Barrier,
            Kind::BarrierSignal => Effect::BarrierSignal,
            Kind::BarrierWait => Effect::BarrierWait,
            Kind::End | Kind::Padding => Effect::End,
            _ => Access::of(kind, mnemonic, operands, generation).map_or(Effect::None, Effect::Access),
        }
    }
}
