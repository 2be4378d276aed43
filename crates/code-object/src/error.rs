use std::sync::Arc;

use crate::MAX_BUNDLE_BYTES;

/// The result of reading a code object.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file, or a part of it, cannot be read. Messages leave the file's name to the caller.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused.
    #[error(transparent)]
    Io(Arc<std::io::Error>),
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file is of some other kind.
    #[error("not a code object, offload bundle or executable")]
    NotElf,
    /// One object was asked for, and the file is a bundle.
    #[error("an offload bundle, not a single code object")]
    Bundle,
    /// An ELF file for a processor that is not supported, by its `e_machine`.
    #[error("an ELF file for machine {0}, which is not an AMD GPU, an Intel GPU or a known CPU")]
    UnknownMachine(u16),
    /// Intel's container from before zebin.
    #[error("Intel's old patch-token container, not a zebin; compile with `ocloc --format zebin` or a newer driver")]
    PatchTokens,
    /// The ELF structure contradicts itself.
    #[error("the ELF file is cut short or damaged: {0}")]
    DamagedElf(String),
    /// The bundle's structure contradicts itself.
    #[error("the offload bundle is cut short or damaged: {0}")]
    DamagedBundle(&'static str),
    /// The bundle holds no machine code.
    #[error("the offload bundle holds no GPU machine code; if it was compiled with -fgpu-rdc, link it first")]
    NoCodeInBundle,
    /// Compressed data does not decompress to what its header says.
    #[error("cannot decompress: {0}")]
    Decompression(String),
    /// Compressed data claims this size, which is above [`MAX_BUNDLE_BYTES`].
    #[error("compressed data would take {0} bytes, above the limit of {MAX_BUNDLE_BYTES}")]
    TooLarge(u64),
    /// The object has no line table.
    #[error("no debug information, so no source lines; compile with -g")]
    NoDebugInfo,
    /// The object was compiled with `-gsplit-dwarf`, and this file was not found, or is from another build.
    #[error("its debug information is split off into {}, which is missing or from another build", .0.display())]
    MissingSplitDwarf(std::path::PathBuf),
    /// The object's DWARF cannot be used.
    #[error("the debug information cannot be read: {0}")]
    DamagedDebugInfo(String),
    /// There is no disassembler for this target.
    #[error("cannot disassemble code for {0}")]
    NoDisassembler(String),
    /// Intel's disassembler is not installed.
    #[error("Intel's disassembler, libiga64, is not installed (Debian and Ubuntu: apt install libigc1)")]
    IgaMissing,
    /// Intel's disassembler refused the code.
    #[error("Intel's disassembler cannot read this {platform} code ({reason}); a newer libiga64 may")]
    IgaFailed {
        /// The GPU family.
        platform: &'static str,
        /// What the disassembler said.
        reason: String,
    },
    /// The address is not in a code section.
    #[error("no code at address {0:#x}")]
    NotCode(u64),
    /// The bytes at the address are no instruction of the target.
    #[error("no valid instruction at address {0:#x}")]
    Undecodable(u64),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::DamagedElf(error.to_string())
    }
}

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Self {
        Self::DamagedDebugInfo(error.to_string())
    }
}
