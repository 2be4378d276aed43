//! What an instruction is, by its mnemonic.

/// The sorts of instruction that some part of sqtt tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// MFMA and WMMA.
    Matrix,
    /// `v_mfma_scale_*`: a load of scales and a matrix operation, encoded as one.
    ScaledMatrix,
    /// `v_mov_b64`.
    WideMove,
    /// Any other vector arithmetic.
    Valu,
    /// An access to the local data share.
    Lds,
    /// An access to vector memory.
    Vmem,
    /// An access through a flat address, which may lead to LDS.
    Flat,
    /// A ray's intersection with a bounding volume.
    Bvh,
    /// Invalidates or writes back a vector cache.
    CacheControl,
    /// An access to scalar memory.
    Smem,
    /// Scalar arithmetic.
    Salu,
    /// `s_branch`.
    Jump,
    /// `s_cbranch_*`.
    ConditionalBranch,
    /// Enters a function, which returns to the next instruction.
    Call,
    /// A return, a tail call or a jump too long for `s_branch`.
    IndirectJump,
    /// Leaves a trap handler.
    TrapReturn,
    /// `s_endpgm`.
    End,
    /// Waits until a dependency counter has fallen.
    Wait,
    /// `s_barrier`, which arrives and waits.
    Barrier,
    /// Arrives at a barrier.
    BarrierSignal,
    /// Waits at a barrier.
    BarrierWait,
    /// Sets up, joins or leaves a named barrier.
    BarrierControl,
    /// `s_sendmsg`.
    Message,
    /// `s_ttracedata`, which writes a word into the trace.
    TraceData,
    /// A sleep, trap, halt or other order that the sequencer carries out alone.
    Sequencer,
    /// Advice that the hardware may drop: no-ops, priorities, clauses.
    Hint,
    /// Advice that never issues, and so leaves nothing in a trace.
    Untraced,
    /// `s_code_end`, which fills the space after the last function.
    Padding,
    /// A mnemonic of no family that we know, or data.
    Unknown,
}

/// The scalar instructions that are no arithmetic, by how they start after `s_`. The first match counts.
const SCALAR: &[(&str, Kind)] = &[
    ("add_pc", Kind::IndirectJump),
    ("atc", Kind::Smem),
    ("atomic", Kind::Smem),
    ("barrier_signal", Kind::BarrierSignal),
    ("barrier_wait", Kind::BarrierWait),
    ("barrier_", Kind::BarrierControl),
    ("barrier", Kind::Barrier),
    ("branch", Kind::Jump),
    ("buffer", Kind::Smem),
    ("call", Kind::Call),
    ("cbranch", Kind::ConditionalBranch),
    ("clause", Kind::Hint),
    ("code_end", Kind::Padding),
    ("dcache", Kind::Smem),
    ("decperflevel", Kind::Hint),
    ("delay_alu", Kind::Untraced),
    ("endpgm", Kind::End),
    ("gl1_inv", Kind::Smem),
    ("icache_inv", Kind::Hint),
    ("incperflevel", Kind::Hint),
    ("inst_prefetch", Kind::Hint),
    ("load", Kind::Smem),
    ("memrealtime", Kind::Smem),
    ("memtime", Kind::Smem),
    ("monitor", Kind::Sequencer),
    ("nop", Kind::Hint),
    ("prefetch", Kind::Smem),
    ("rfe", Kind::TrapReturn),
    ("scratch", Kind::Smem),
    ("sendmsg", Kind::Message),
    ("set_inst", Kind::Hint),
    ("set_pc", Kind::IndirectJump),
    ("set_vgpr_msb", Kind::Untraced),
    ("sethalt", Kind::Sequencer),
    ("setkill", Kind::Sequencer),
    ("setpc", Kind::IndirectJump),
    ("setprio_inc_wg", Kind::Salu),
    ("setprio", Kind::Hint),
    ("setvskip", Kind::Sequencer),
    ("sleep", Kind::Sequencer),
    ("store", Kind::Smem),
    ("swap_pc", Kind::Call),
    ("swappc", Kind::Call),
    ("trap", Kind::Sequencer),
    ("ttracedata", Kind::TraceData),
    ("version", Kind::Hint),
    ("wait_alu", Kind::Untraced),
    ("wait_dep", Kind::Untraced),
    ("wait_event", Kind::Sequencer),
    ("waitcnt_depctr", Kind::Sequencer),
    ("wait", Kind::Wait),
    ("wakeup", Kind::Hint),
];

/// The same after `v_`.
const VECTOR: &[(&str, Kind)] = &[
    ("mfma_ld_scale", Kind::Valu),
    ("mfma_scale", Kind::ScaledMatrix),
    ("mfma", Kind::Matrix),
    ("mov_b64", Kind::WideMove),
    ("smfmac", Kind::Matrix),
    ("swmmac", Kind::Matrix),
    ("wmma_ld_scale", Kind::Valu),
    ("wmma", Kind::Matrix),
];

/// The same after `global_`, `buffer_` and the other families of vector memory.
const MEMORY: &[(&str, Kind)] = &[
    ("bvh", Kind::Bvh),
    ("gl0_inv", Kind::CacheControl),
    ("gl1_inv", Kind::CacheControl),
    ("inv", Kind::CacheControl),
    ("nop", Kind::Untraced),
    ("wb", Kind::CacheControl),
];

/// One of the tables above, indexed by first letter. On a short trace, the decoder spends much of its time here.
struct Exceptions {
    table: &'static [(&'static str, Kind)],
    /// By byte: a bit for each row that starts with it.
    rows: [u64; 128],
}

impl Exceptions {
    const fn new(table: &'static [(&'static str, Kind)]) -> Exceptions {
        let (mut rows, mut row) = ([0; _], 0);
        while row < table.len() {
            rows[table[row].0.as_bytes()[0] as usize] |= 1 << row;
            row += 1;
        }
        Exceptions { table, rows }
    }

    fn find(&self, name: &[u8]) -> Option<Kind> {
        let mut rows = *self.rows.get(usize::from(*name.first()?))?;
        while let Some(&(prefix, kind)) = self.table.get(rows.trailing_zeros() as usize) {
            // Most differ in their second letter, long before a call of `memcmp` would return.
            if prefix.len() <= name.len() && prefix.bytes().zip(name).all(|(letter, &other)| letter == other) {
                return Some(kind);
            }
            rows &= rows - 1;
        }
        None
    }
}

impl Kind {
    /// Of an instruction's text, or of its mnemonic alone.
    pub fn of(text: &str) -> Kind {
        let text = text.trim_ascii_start().as_bytes();
        let Some(end) = text.iter().position(|&letter| letter == b'_') else { return Kind::Unknown };
        let (exceptions, otherwise) = match &text[..end] {
            b"s" => (const { &Exceptions::new(SCALAR) }, Kind::Salu),
            b"v" => (const { &Exceptions::new(VECTOR) }, Kind::Valu),
            b"global" | b"buffer" | b"tbuffer" | b"scratch" | b"image" | b"cluster" | b"tensor" | b"dds" => {
                (const { &Exceptions::new(MEMORY) }, Kind::Vmem)
            }
            b"ds" | b"lds" => return Kind::Lds,
            b"flat" => return Kind::Flat,
            _ => return Kind::Unknown,
        };
        exceptions.find(&text[end + 1..]).unwrap_or(otherwise)
    }

    /// The coarser sort that reports show.
    pub fn class(self) -> Class {
        match self {
            Kind::Matrix | Kind::ScaledMatrix => Class::Matrix,
            Kind::Valu | Kind::WideMove => Class::Valu,
            Kind::Lds => Class::Lds,
            Kind::Vmem | Kind::Flat | Kind::Bvh | Kind::CacheControl => Class::Vmem,
            Kind::Smem => Class::Smem,
            Kind::Salu => Class::Salu,
            Kind::Jump | Kind::ConditionalBranch | Kind::Call | Kind::IndirectJump | Kind::TrapReturn => Class::Branch,
            Kind::Wait => Class::Wait,
            Kind::Barrier | Kind::BarrierSignal | Kind::BarrierWait => Class::Barrier,
            Kind::End
            | Kind::BarrierControl
            | Kind::Message
            | Kind::TraceData
            | Kind::Sequencer
            | Kind::Hint
            | Kind::Untraced
            | Kind::Padding
            | Kind::Unknown => Class::Other,
        }
    }
}

/// The kind of work that an instruction does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, schemars::JsonSchema), serde(rename_all = "snake_case"))]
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

/// An instruction's text as its mnemonic and its operands.
pub fn split(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    text.split_once(|letter: char| letter.is_ascii_whitespace()).unwrap_or((text, ""))
}

/// Whether the instruction's low 16 bits count the words from the next instruction to its target.
pub fn has_branch_offset(text: &str) -> bool {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
    starts_with_any(&["s_branch", "s_cbranch_", "s_call_", "s_subvector_loop_"])
        && !starts_with_any(&["s_cbranch_g_fork", "s_cbranch_join"])
}

#[test]
fn no_prefix_hides_a_later_one() {
    for table in [SCALAR, VECTOR, MEMORY] {
        for (at, (prefix, _)) in table.iter().enumerate() {
            assert!(!table[..at].iter().any(|(earlier, _)| prefix.starts_with(earlier)), "{prefix}");
        }
    }
}
