//! What is particular to AMD code objects.

mod descriptor;
mod hazards;
mod llvm;
mod metadata;
pub(crate) mod sweep;

use std::sync::{Mutex, OnceLock, PoisonError};

use gpu_table::{Gpu, has_branch_offset};
use rustc_hash::FxHashMap;

pub use descriptor::Resources;
pub(crate) use descriptor::descriptors;
pub use metadata::KernelMetadata;

use crate::{Error, Instruction, Result};

/// More instructions than the kernels of a capture have, and a few megabytes.
const MAX_REMEMBERED: usize = 1 << 16;

/// Creates LLVM's disassembler on first use.
pub(crate) struct Disassembler {
    /// The flags of the ELF header, whose low byte numbers the GPU.
    flags: u32,
    context: OnceLock<Option<Mutex<Context>>>,
}

struct Context {
    llvm: llvm::Context,
    /// Text and size by address. Each decoding thread asks for the instructions that ran, and then the listing does.
    remembered: FxHashMap<u64, Option<(String, u32)>>,
}

impl Context {
    fn decode(&mut self, address: u64, code: &[u8]) -> Option<(String, u32)> {
        if self.remembered.len() == MAX_REMEMBERED {
            self.remembered.clear();
        }
        self.remembered.entry(address).or_insert_with(|| self.llvm.decode(code)).clone()
    }
}

impl Disassembler {
    pub(crate) fn new(flags: u32) -> Self {
        Self { flags, context: OnceLock::new() }
    }

    pub(crate) fn gpu(&self) -> Option<&'static Gpu> {
        Gpu::of_elf_flags(self.flags)
    }

    pub(crate) fn target(&self) -> String {
        self.gpu().map_or_else(|| format!("unknown AMD GPU {:#x}", self.flags & 0xff), Gpu::to_string)
    }

    fn context(&self) -> Result<&Mutex<Context>> {
        let create =
            || Some(Mutex::new(Context { llvm: llvm::Context::new(self.gpu()?)?, remembered: FxHashMap::default() }));
        self.context.get_or_init(create).as_ref().ok_or_else(|| Error::NoDisassembler(self.target()))
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.context().map(drop)
    }

    /// Disassembles the instruction that `code` starts with.
    pub(crate) fn instruction(&self, address: u64, code: &[u8]) -> Result<Instruction> {
        let decoded = self.context()?.lock().unwrap_or_else(PoisonError::into_inner).decode(address, code);
        let (text, size) = decoded.ok_or(Error::Undecodable(address))?;
        let branch_target = match code {
            &[low, high, ..] if has_branch_offset(&text) => {
                let words = i64::from(i16::from_le_bytes([low, high]));
                address.checked_add_signed(4 + 4 * words)
            }
            _ => None,
        };
        Ok(Instruction { address, size, text, branch_target })
    }
}
