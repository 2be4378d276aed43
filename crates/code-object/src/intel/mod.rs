//! What is particular to Intel's zebin format, which keeps each kernel in a section of its own.

mod iga;
mod target;

use std::sync::OnceLock;

pub(crate) use target::Target;

use crate::elf::{Elf, Section};
use crate::functions::Functions;
use crate::{Error, Instruction, Result};

pub(crate) const MACHINE: object::elf::Machine = object::elf::Machine(205);
/// Marks the end of a kernel's prologue, once in each section.
pub(crate) const ENTRY_SYMBOL: &[u8] = b"_entry";
/// The older container, bare and inside an ELF file.
pub(crate) const PATCH_TOKEN_MAGIC: &[u8] = b"CTNI";
pub(crate) const PATCH_TOKEN_SECTION: &str = "Intel(R) OpenCL Device Binary";
/// Laid out like a kernel, but only holds the functions that kernels share.
const SHARED_FUNCTIONS: &[u8] = b"Intel_Symbol_Table_Void_Program";

pub(crate) fn is_kernel(symbol: &[u8], section: &str) -> bool {
    section.as_bytes().strip_prefix(b".text.") == Some(symbol) && symbol != SHARED_FUNCTIONS
}

/// The length of the instruction that `code` starts with. Bit 29 marks the compact form, so addresses and source lines
/// can be listed without a disassembler.
pub(crate) fn instruction_size(code: &[u8]) -> usize {
    if code.get(3).is_some_and(|byte| byte & 0x20 != 0) { 8 } else { 16 }
}

/// Disassembles a section at a time, because branch labels count from the section's start.
pub(crate) struct Disassembler {
    target: Target,
    /// By section index.
    listings: Vec<OnceLock<Result<Vec<Instruction>>>>,
}

impl Disassembler {
    pub(crate) fn new(target: Target, elf: &Elf) -> Self {
        Self { target, listings: elf.sections.iter().map(|_| OnceLock::new()).collect() }
    }

    pub(crate) fn listing(&self, index: usize, section: &Section, functions: &Functions) -> Result<&[Instruction]> {
        let listing = self.listings[index].get_or_init(|| {
            let Target::Known(platform) = self.target else {
                return Err(Error::NoDisassembler(self.target.to_string()));
            };
            // Padding follows the last function.
            let end = functions.within(section.range()).last().map_or(section.range().end, |last| last.range().end);
            let code = section.bytes.get(..(end - section.address) as usize).unwrap_or(&section.bytes);
            let view = iga::View::new(platform, code)?;
            let instructions = view.instructions().map(|(offset, size, text)| Instruction {
                address: section.address + u64::from(offset),
                size,
                branch_target: target_label(&text).and_then(|label| section.address.checked_add(label)),
                text: text.split_whitespace().collect::<Vec<_>>().join(" "),
            });
            Ok(instructions.collect())
        });
        listing.as_deref().map_err(Error::clone)
    }
}

/// The offset in an operand such as `L432`. Of two labels, the first is where the thread goes if no lane is left, and
/// the second where the lanes go that leave by a `goto`, `break`, `cont` or `halt`.
fn target_label(text: &str) -> Option<u64> {
    let words = text.split_whitespace().take_while(|&word| word != "//");
    let lanes_leave = words.clone().any(|word| matches!(word, "goto" | "goto.b" | "break" | "cont" | "halt"));
    let mut labels = words.filter_map(|word| word.strip_prefix('L')?.parse().ok());
    if lanes_leave { labels.last() } else { labels.next() }
}
