//! What an AMD instruction means to the analyses, read from its text once.

mod counters;

use serde::Serialize;
use trace_decoder::Generation;

pub(crate) use counters::{Access, Counter, Limits, Stream};

/// The kind of work that an instruction does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// MFMA and WMMA.
    Matrix,
    /// The rest of the vector ALU.
    Valu,
    /// Local data share.
    Lds,
    /// Vector memory, flat addresses included.
    Vmem,
    /// Scalar memory.
    Smem,
    /// Scalar ALU.
    Salu,
    /// Branches, calls and returns.
    Branch,
    /// A wait for memory.
    Wait,
    /// Either half of a workgroup barrier.
    Barrier,
    /// No-ops, sleeps, messages and scheduling hints.
    #[default]
    Other,
}

impl Class {
    /// Every class, in the order of its number.
    pub const ALL: [Class; 10] = [
        Class::Matrix,
        Class::Valu,
        Class::Lds,
        Class::Vmem,
        Class::Smem,
        Class::Salu,
        Class::Branch,
        Class::Wait,
        Class::Barrier,
        Class::Other,
    ];

    /// The name that the ISA manuals or kernel writers use.
    pub fn name(self) -> &'static str {
        match self {
            Class::Matrix => "matrix",
            Class::Valu => "VALU",
            Class::Lds => "LDS",
            Class::Vmem => "VMEM",
            Class::Smem => "SMEM",
            Class::Salu => "SALU",
            Class::Branch => "branch",
            Class::Wait => "wait",
            Class::Barrier => "barrier",
            Class::Other => "other",
        }
    }
}

/// What an instruction does to a wave's path or to its dependencies.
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
    ConditionalBranch,
    Jump,
    /// A return, a tail call or a jump too long for `s_branch`.
    IndirectJump,
    Call,
    End,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Op {
    pub class: Class,
    pub effect: Effect,
}

/// An instruction's text as its mnemonic and its operands.
pub(crate) fn split(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

/// A number as LLVM prints an operand.
pub(crate) fn immediate(operand: &str) -> Option<i64> {
    let operand = operand.trim();
    operand.strip_prefix("0x").map_or_else(|| operand.parse().ok(), |hex| i64::from_str_radix(hex, 16).ok())
}

fn starts_with_any(mnemonic: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| mnemonic.starts_with(prefix))
}

impl Op {
    pub fn of(text: &str, generation: Generation) -> Op {
        let (mnemonic, operands) = split(text);
        let is = |prefixes: &[&str]| starts_with_any(mnemonic, prefixes);
        let (class, effect) = if is(&["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"]) {
            (Class::Matrix, Effect::None)
        } else if is(&["v_"]) {
            (Class::Valu, Effect::None)
        } else if let Some((class, access)) = Access::of(mnemonic, operands, generation) {
            (class, Effect::Access(access))
        } else if let Some(limits) = Limits::of(mnemonic, operands, generation) {
            (Class::Wait, Effect::Wait(limits))
        } else if mnemonic == "s_barrier" {
            (Class::Barrier, Effect::Barrier)
        } else if is(&["s_barrier_signal"]) {
            (Class::Barrier, Effect::BarrierSignal)
        } else if is(&["s_barrier_wait"]) {
            (Class::Barrier, Effect::BarrierWait)
        } else if is(&["s_cbranch"]) {
            (Class::Branch, Effect::ConditionalBranch)
        } else if is(&["s_branch"]) {
            (Class::Branch, Effect::Jump)
        } else if is(&["s_setpc", "s_set_pc", "s_add_pc", "s_rfe"]) {
            (Class::Branch, Effect::IndirectJump)
        } else if is(&["s_swappc", "s_swap_pc", "s_call"]) {
            (Class::Branch, Effect::Call)
        } else if is(&["s_endpgm", "s_code_end"]) {
            (Class::Other, Effect::End)
        } else if is(&["s_"]) && !is(SEQUENCER) {
            (Class::Salu, Effect::None)
        } else {
            (Class::Other, Effect::None)
        };
        Op { class, effect }
    }
}

/// Scalar instructions that do not use the scalar ALU.
const SEQUENCER: &[&str] = &[
    "s_nop",
    "s_sleep",
    "s_wait",
    "s_wakeup",
    "s_delay",
    "s_clause",
    "s_setprio",
    "s_sethalt",
    "s_set_inst_prefetch",
    "s_inst_prefetch",
    "s_set_vgpr_msb",
    "s_icache",
    "s_trap",
    "s_ttracedata",
    "s_barrier",
];
