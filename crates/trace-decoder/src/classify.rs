//! From an instruction's text to the tokens that it leaves in a trace.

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

/// Scalar instructions that the sequencer handles alone, by how their names start after `s_`.
const IMMEDIATES: &[&str] = &["wait", "sleep", "setkill", "trap", "sethalt", "setvskip", "ttrace", "monitor"];
const HINTS: &[&str] = &[
    "nop",
    "wakeup",
    "setprio",
    "set_inst",
    "inst_prefetch",
    "version",
    "clause",
    "icache_inv",
    "dcache_inv",
    "incperflevel",
    "decperflevel",
];
const MESSAGES: &[&str] = &["sendmsg", "barrier", "endpgm"];
const UNTRACED: &[&str] = &["delay_alu", "wait_alu", "wait_dep", "set_vgpr_msb"];
const SCALAR_MEMORY: &[&str] =
    &["load", "buffer", "atomic", "atc", "scratch", "store", "dcache", "memrealtime", "memtime", "prefetch", "gl1_inv"];

fn scalar_class(name: &str) -> Class {
    // Comparing first letters spares most of the string comparisons.
    let first = name.bytes().next();
    let is_any =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| prefix.bytes().next() == first && name.starts_with(prefix));
    match name {
        "barrier" => Class::Barrier,
        "barrier_wait" => Class::BarrierWait,
        "setprio_inc_wg" => Class::Plain(Category::Salu),
        _ if is_any(&["branch", "cbranch"]) => Class::Branch,
        _ if is_any(UNTRACED) => Class::Untraced,
        _ if is_any(IMMEDIATES) => Class::Plain(Category::Immediate),
        _ if is_any(HINTS) => Class::Hint(Category::Immediate),
        _ if is_any(MESSAGES) => Class::Plain(Category::Message),
        _ if is_any(SCALAR_MEMORY) => Class::Plain(Category::Smem),
        _ => Class::Plain(Category::Salu),
    }
}

/// The first word of an instruction.
pub(crate) fn mnemonic(text: &str) -> &str {
    text.split_ascii_whitespace().next().unwrap_or_default()
}

pub(crate) fn classify(mnemonic: &str) -> Class {
    let (family, name) = mnemonic.split_once('_').unwrap_or((mnemonic, ""));
    match family {
        "v" if name.starts_with("mfma_scale_") => Class::ScaledMatrix,
        "v" if name.starts_with("mov_b64") => Class::WideMove,
        "v" => Class::Plain(Category::Valu),
        "s" => scalar_class(name),
        "ds" | "lds" => Class::Plain(Category::Lds),
        "flat" => Class::Plain(Category::Flat),
        "image" if name.starts_with("bvh") => Class::Plain(Category::Bvh),
        "buffer" if name == "nop" => Class::Untraced,
        "global" | "buffer" if ["inv", "wb", "gl0_inv", "gl1_inv"].iter().any(|control| name.starts_with(control)) => {
            Class::Hint(Category::Vmem)
        }
        "global" | "buffer" | "tbuffer" | "scratch" | "image" | "cluster" | "tensor" | "dds" => {
            Class::Plain(Category::Vmem)
        }
        _ => Class::Unknown,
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

pub(crate) fn flow(pc: Pc, text: &str, mnemonic: &str, class: Class) -> Flow {
    let Some(name) = mnemonic.strip_prefix("s_") else {
        return Flow::Next;
    };
    match name {
        _ if class == Class::Branch => Flow::Branch { target: relative_target(pc, text).unwrap_or(Pc::UNKNOWN) },
        "swappc_b64" | "swap_pc_i64" | "call_b64" | "call_i64" => Flow::Call,
        "setpc_b64" | "set_pc_i64" | "add_pc_i64" => Flow::IndirectJump,
        _ if name.starts_with("endpgm") => Flow::End,
        _ => Flow::Next,
    }
}
