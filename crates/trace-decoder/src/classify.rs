//! From an instruction's text to the tokens that it leaves in a trace.

use gpu_table::Kind;

use crate::{Category, Flow, Generation, Pc};

/// How an instruction shows in a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// One token of this category.
    Plain(Category),
    /// The same, but it only advises the hardware, which may drop it: cache controls, priorities, no-ops.
    Hint(Category),
    /// A taken or a not-taken token.
    Branch,
    /// No token.
    Untraced,
    /// `s_barrier`: on gfx9, a token on entry and another on exit.
    Barrier,
    /// `s_barrier_wait`: gfx12 may leave its token out.
    BarrierWait,
    /// `v_mfma_scale_*`: two instructions in one token, which dates only the second.
    ScaledMatrix,
    /// `v_mov_b64`: gfx1250 reports one cycle for its two.
    WideMove,
    /// A mnemonic of no family that we know.
    Unknown,
}

impl Class {
    /// The categories, as a mask, that match it with no further work.
    pub(crate) fn accepts(self, generation: Generation) -> u16 {
        let bit = |category: Category| 1 << category as u16;
        // With no lane active, later GPUs let the sequencer retire these alone.
        let skipped = if generation == Generation::Gfx9 { 0 } else { bit(Category::Immediate) };
        match self {
            Class::Hint(category) => Class::Plain(category).accepts(generation),
            Class::Branch => bit(Category::Jump) | bit(Category::Next),
            Class::Plain(Category::Salu) => bit(Category::Salu),
            Class::Plain(Category::Immediate | Category::Message) => bit(Category::Immediate) | bit(Category::Message),
            Class::Plain(Category::Vmem) => bit(Category::Vmem) | bit(Category::Flat) | skipped,
            Class::Plain(Category::Lds) => bit(Category::Lds) | bit(Category::Bvh) | skipped,
            Class::Plain(category) => bit(category) | skipped,
            Class::Barrier if generation != Generation::Gfx9 => Class::Plain(Category::Immediate).accepts(generation),
            Class::WideMove if generation.major() != 12 => Class::Plain(Category::Valu).accepts(generation),
            _ => 0,
        }
    }
}

pub(crate) fn classify(kind: Kind) -> Class {
    match kind {
        Kind::Matrix | Kind::Valu => Class::Plain(Category::Valu),
        Kind::ScaledMatrix => Class::ScaledMatrix,
        Kind::WideMove => Class::WideMove,
        Kind::Lds => Class::Plain(Category::Lds),
        Kind::Vmem => Class::Plain(Category::Vmem),
        Kind::Flat => Class::Plain(Category::Flat),
        Kind::Bvh => Class::Plain(Category::Bvh),
        Kind::CacheControl => Class::Hint(Category::Vmem),
        Kind::Smem => Class::Plain(Category::Smem),
        Kind::Salu | Kind::Call | Kind::IndirectJump | Kind::TrapReturn | Kind::Padding => Class::Plain(Category::Salu),
        Kind::Jump | Kind::ConditionalBranch => Class::Branch,
        Kind::Wait | Kind::TraceData | Kind::Sequencer => Class::Plain(Category::Immediate),
        Kind::Hint => Class::Hint(Category::Immediate),
        Kind::Barrier => Class::Barrier,
        Kind::BarrierWait => Class::BarrierWait,
        Kind::End | Kind::Message | Kind::BarrierSignal | Kind::BarrierControl => Class::Plain(Category::Message),
        Kind::Untraced => Class::Untraced,
        Kind::Unknown => Class::Unknown,
    }
}

/// Where the branch or `s_call` at `pc` goes: its last operand counts words from the next instruction.
pub(crate) fn relative_target(pc: Pc, text: &str) -> Option<Pc> {
    let operand = text.split("//").next()?.split_ascii_whitespace().next_back()?;
    let words = match operand.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok()?,
        None => operand.parse().ok()?,
    };
    (-0x8000..=0xffff).contains(&words).then(|| pc.offset(4 + 4 * i64::from(words as i16)))
}

pub(crate) fn flow(pc: Pc, text: &str, kind: Kind) -> Flow {
    match kind {
        Kind::Jump | Kind::ConditionalBranch => {
            Flow::Branch { target: relative_target(pc, text).unwrap_or(Pc::UNKNOWN) }
        }
        Kind::Call => Flow::Call,
        Kind::IndirectJump => Flow::IndirectJump,
        Kind::End => Flow::End,
        _ => Flow::Next,
    }
}
