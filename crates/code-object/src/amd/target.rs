//! The GPU that an AMD code object is for.

use std::fmt;

/// `EF_AMDGPU_MACH` values and LLVM's names for them. LLVM aborts the process on a name that it cannot disassemble, so
/// only those that it can are here: gfx8 and later.
#[rustfmt::skip]
const GPUS: &[(u8, &str)] = &[
    (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"), (0x2b, "gfx810"),
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"),
    (0x30, "gfx908"), (0x31, "gfx909"), (0x32, "gfx90c"), (0x33, "gfx1010"),
    (0x34, "gfx1011"), (0x35, "gfx1012"), (0x36, "gfx1030"), (0x37, "gfx1031"),
    (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3c, "gfx805"), (0x3d, "gfx1035"),
    (0x3e, "gfx1034"), (0x3f, "gfx90a"), (0x41, "gfx1100"), (0x42, "gfx1013"),
    (0x43, "gfx1150"), (0x44, "gfx1103"), (0x45, "gfx1036"), (0x46, "gfx1101"),
    (0x47, "gfx1102"), (0x48, "gfx1200"), (0x49, "gfx1250"), (0x4a, "gfx1151"),
    (0x4c, "gfx942"), (0x4e, "gfx1201"), (0x4f, "gfx950"), (0x51, "gfx9-generic"),
    (0x52, "gfx10-1-generic"), (0x53, "gfx10-3-generic"), (0x54, "gfx11-generic"), (0x55, "gfx1152"),
    (0x58, "gfx1153"), (0x59, "gfx12-generic"), (0x5a, "gfx1251"), (0x5f, "gfx9-4-generic"),
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target(u8);

impl Target {
    /// From the ELF header's flags, whose low byte numbers the GPU.
    pub(crate) fn from_flags(flags: u32) -> Self {
        Self(flags.to_le_bytes()[0])
    }

    pub(super) fn llvm_name(self) -> Option<&'static str> {
        GPUS.iter().find(|gpu| gpu.0 == self.0).map(|gpu| gpu.1)
    }

    /// 8 to 12.
    pub(super) fn major(self) -> Option<u32> {
        let number = self.llvm_name()?.strip_prefix("gfx")?;
        number[..if number.starts_with('1') { 2 } else { 1 }].parse().ok()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.llvm_name() {
            Some(name) => f.write_str(name),
            None => write!(f, "unknown AMD GPU {:#x}", self.0),
        }
    }
}
