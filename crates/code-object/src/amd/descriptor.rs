//! Kernel descriptors: the 64 bytes from which the hardware sets up each wave.

use rustc_hash::FxHashMap;

use crate::elf::Symbol;

pub(crate) type Descriptor = [u8; 64];

const LDS_SIZE: usize = 0;
const SCRATCH_SIZE: usize = 4;
const PGM_RSRC1: usize = 48;
const CODE_PROPERTIES: usize = 56;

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
    pub(crate) fn read(descriptor: &Descriptor, target: &str) -> Option<Self> {
        let word = |offset: usize| u32::from_le_bytes(std::array::from_fn(|index| descriptor[offset + index]));
        let gpu = target.strip_prefix("gfx")?;
        let from_gfx10 = gpu.starts_with('1');
        let shares_registers = ["90a", "94", "95", "9-4"].iter().any(|family| gpu.starts_with(family));
        let wave32 = from_gfx10 && word(CODE_PROPERTIES) & 1 << 10 != 0;
        let block = if gpu.starts_with("125") {
            16
        } else if shares_registers || wave32 {
            8
        } else {
            4
        };
        Some(Self {
            vgprs: ((word(PGM_RSRC1) & 0x3f) + 1) * block,
            sgprs: (!from_gfx10).then(|| (((word(PGM_RSRC1) >> 6 & 0xf) + 1) * 8).next_multiple_of(16)),
            lds_bytes: word(LDS_SIZE),
            scratch_bytes: word(SCRATCH_SIZE),
            wave_size: if wave32 { 32 } else { 64 },
        })
    }
}
