//! Kernel descriptors: the 64 bytes from which the hardware sets up each wave.

use gpu_table::Architecture;
use rustc_hash::FxHashMap;

use crate::elf::Symbol;

pub(crate) type Descriptor = [u8; 64];

const LDS_SIZE: usize = 0;
const SCRATCH_SIZE: usize = 4;
const PGM_RSRC1: usize = 48;
const CODE_PROPERTIES: usize = 56;
const IS_WAVE32: u32 = 1 << 10;

/// The descriptor of each kernel, by the kernel's symbol.
pub(crate) fn descriptors<'a>(symbols: &[Symbol<'a>]) -> FxHashMap<&'a [u8], &'a Descriptor> {
    let descriptor = |symbol: &Symbol<'a>| {
        Some((symbol.name.strip_suffix(b".kd")?, symbol.section?.bytes_from(symbol.address)?.first_chunk()?))
    };
    symbols.iter().filter_map(descriptor).collect()
}

/// What an AMD kernel is allocated. Registers come in blocks, so the counts are those in use, rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    /// Vector registers per lane, with the accumulation registers of MI200 and later.
    pub vgprs: u32,
    /// Scalar registers per wave. From gfx10 every wave gets all of them.
    pub sgprs: Option<u32>,
    /// Local data share per workgroup, without what the launch adds.
    pub lds_bytes: u32,
    /// Scratch memory per lane, without a dynamic stack.
    pub scratch_bytes: u32,
    /// Lanes per wave.
    pub wave_size: u32,
}

impl Resources {
    pub(crate) fn read(descriptor: &Descriptor, architecture: &Architecture) -> Self {
        let word = |offset: usize| u32::from_le_bytes(std::array::from_fn(|index| descriptor[offset + index]));
        let wave_size = if word(CODE_PROPERTIES) & IS_WAVE32 != 0 { architecture.wave_size } else { 64 };
        Self {
            vgprs: ((word(PGM_RSRC1) & 0x3f) + 1) * architecture.vgprs_for(wave_size).block,
            sgprs: architecture.sgprs.map(|_| (((word(PGM_RSRC1) >> 6 & 0xf) + 1) * 8).next_multiple_of(16)),
            lds_bytes: word(LDS_SIZE),
            scratch_bytes: word(SCRATCH_SIZE),
            wave_size,
        }
    }
}
