//! LLVM's targets.

use std::fmt;

use crate::{Architecture, Generation};

/// One of LLVM's AMDGPU targets, from gfx8 on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// Its name, such as `gfx942`.
    pub name: &'static str,
    /// Its `EF_AMDGPU_MACH` number, the low byte of a code object's ELF flags.
    pub elf_machine: u8,
    /// Its family. A generic target has the smallest one that it runs on.
    pub architecture: &'static Architecture,
    /// For a target newer than LLVM 22: the nearest one that LLVM 22 can disassemble.
    pub read_as: Option<&'static str>,
}

const fn gpu(name: &'static str, elf_machine: u8, architecture: &'static Architecture) -> Gpu {
    Gpu { name, elf_machine, architecture, read_as: None }
}

impl Gpu {
    /// Every GPU. A new one of a known architecture needs a line here and nothing else.
    pub const ALL: &[Gpu] = &[
        gpu("gfx801", 0x28, &Architecture::GCN3),
        gpu("gfx802", 0x29, &Architecture::GCN3),
        gpu("gfx803", 0x2a, &Architecture::GCN3),
        gpu("gfx805", 0x3c, &Architecture::GCN3),
        gpu("gfx810", 0x2b, &Architecture::GCN3),
        gpu("gfx900", 0x2c, &Architecture::GCN5),
        gpu("gfx902", 0x2d, &Architecture::GCN5),
        gpu("gfx904", 0x2e, &Architecture::GCN5),
        gpu("gfx906", 0x2f, &Architecture::GCN5),
        gpu("gfx908", 0x30, &Architecture::CDNA1),
        gpu("gfx909", 0x31, &Architecture::GCN5),
        gpu("gfx90a", 0x3f, &Architecture::CDNA2),
        gpu("gfx90c", 0x32, &Architecture::GCN5),
        gpu("gfx942", 0x4c, &Architecture::CDNA3),
        gpu("gfx950", 0x4f, &Architecture::CDNA4),
        gpu("gfx9-generic", 0x51, &Architecture::GCN5),
        gpu("gfx9-4-generic", 0x5f, &Architecture::CDNA3),
        gpu("gfx1010", 0x33, &Architecture::RDNA1),
        gpu("gfx1011", 0x34, &Architecture::RDNA1),
        gpu("gfx1012", 0x35, &Architecture::RDNA1),
        gpu("gfx1013", 0x42, &Architecture::RDNA1),
        gpu("gfx10-1-generic", 0x52, &Architecture::RDNA1),
        gpu("gfx1030", 0x36, &Architecture::RDNA2),
        gpu("gfx1031", 0x37, &Architecture::RDNA2),
        gpu("gfx1032", 0x38, &Architecture::RDNA2),
        gpu("gfx1033", 0x39, &Architecture::RDNA2),
        gpu("gfx1034", 0x3e, &Architecture::RDNA2),
        gpu("gfx1035", 0x3d, &Architecture::RDNA2),
        gpu("gfx1036", 0x45, &Architecture::RDNA2),
        gpu("gfx10-3-generic", 0x53, &Architecture::RDNA2),
        gpu("gfx1100", 0x41, &Architecture::RDNA3_LARGE),
        gpu("gfx1101", 0x46, &Architecture::RDNA3_LARGE),
        gpu("gfx1102", 0x47, &Architecture::RDNA3),
        gpu("gfx1103", 0x44, &Architecture::RDNA3),
        gpu("gfx1150", 0x43, &Architecture::RDNA3),
        gpu("gfx1151", 0x4a, &Architecture::RDNA3_LARGE),
        gpu("gfx1152", 0x55, &Architecture::RDNA3),
        gpu("gfx1153", 0x58, &Architecture::RDNA3),
        gpu("gfx1154", 0x57, &Architecture::RDNA3).read_as("gfx1153"),
        gpu("gfx11-generic", 0x54, &Architecture::RDNA3),
        gpu("gfx1170", 0x5d, &Architecture::GFX1170).read_as("gfx1153"),
        gpu("gfx1171", 0x5e, &Architecture::GFX1170).read_as("gfx1153"),
        gpu("gfx1172", 0x5c, &Architecture::GFX1170).read_as("gfx1153"),
        gpu("gfx11-7-generic", 0x62, &Architecture::GFX1170).read_as("gfx1153"),
        gpu("gfx1200", 0x48, &Architecture::RDNA4),
        gpu("gfx1201", 0x4e, &Architecture::RDNA4),
        gpu("gfx12-generic", 0x59, &Architecture::RDNA4),
        gpu("gfx1250", 0x49, &Architecture::GFX1250),
        gpu("gfx1250-strict", 0xeb, &Architecture::GFX1250).read_as("gfx1250"),
        gpu("gfx1251", 0x5a, &Architecture::GFX1250),
        gpu("gfx12-5-generic", 0x5b, &Architecture::GFX1250).read_as("gfx1250"),
    ];

    const fn read_as(self, relative: &'static str) -> Gpu {
        Gpu { read_as: Some(relative), ..self }
    }

    /// By its name. Features after a colon, as in `gfx90a:xnack-`, make no difference.
    pub fn named(target: &str) -> Option<&'static Gpu> {
        let name = target.split(':').next()?;
        Gpu::ALL.iter().find(|gpu| gpu.name == name)
    }

    /// By the flags of a code object's ELF header.
    pub fn of_elf_flags(flags: u32) -> Option<&'static Gpu> {
        Gpu::ALL.iter().find(|gpu| gpu.elf_machine == flags.to_le_bytes()[0])
    }

    /// The format of its thread traces; `None` if we read none.
    pub fn generation(&self) -> Option<Generation> {
        self.architecture.generation
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
