use std::fmt::Write;

/// One machine instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Where it starts.
    pub address: u64,
    /// Its length in bytes.
    pub size: u32,
    /// Mnemonic and operands. For AMD this is the text in rocprofv3's output, where a branch's operand counts words.
    pub text: String,
    /// Where a direct branch or call goes.
    pub branch_target: Option<u64>,
}

impl Instruction {
    /// Stands in for bytes that cannot be disassembled, so that a listing still covers them.
    pub(crate) fn raw(address: u64, bytes: &[u8]) -> Self {
        let (directive, width) = if bytes.len().is_multiple_of(4) { (".long", 4) } else { (".byte", 1) };
        let mut text = directive.to_owned();
        for (index, unit) in bytes.chunks(width).enumerate() {
            let value = unit.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
            let separator = if index == 0 { "" } else { "," };
            let _ = write!(text, "{separator} 0x{value:0digits$x}", digits = 2 * width);
        }
        Self { address, size: bytes.len() as u32, text, branch_target: None }
    }
}
