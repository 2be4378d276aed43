//! The facts that a family of GPUs shares.

use crate::{Generation, MatrixUnit};

const KIB: u32 = 1024;
const MEGAHERTZ: u64 = 1_000_000;

/// A family of GPUs with the same compute units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architecture {
    /// What AMD calls it, such as `CDNA 3`.
    pub name: &'static str,
    /// The format of its thread traces; `None` if we read none.
    pub generation: Option<Generation>,
    /// How many waves a SIMD can hold.
    pub wave_slots: u32,
    /// The lanes of a wave, unless the kernel asks for 64.
    pub wave_size: u32,
    /// The vector registers of a SIMD.
    pub vgprs: Vgprs,
    /// The scalar registers of a SIMD, where waves compete for them. From gfx10 on, every slot has its own.
    pub sgprs: Option<u32>,
    /// The local data share.
    pub lds: Lds,
    /// How many workgroups of more than one wave fit beside each other, since each takes a barrier.
    pub barriers: u32,
    /// The size of a line in the first vector cache.
    pub cache_line_bytes: u32,
    /// The rate of the reference clock, if it is known. Traces seldom state it.
    pub reference_hertz: Option<u64>,
    /// Its matrix unit.
    pub matrix: Option<MatrixUnit>,
}

/// A SIMD's vector registers, counted per lane for a wave of [`Architecture::wave_size`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vgprs {
    /// How many there are.
    pub total: u32,
    /// A wave gets a multiple of this.
    pub granule: u32,
    /// The unit in which kernel descriptors and dispatches count them.
    pub block: u32,
    /// Whether accumulation registers (AGPRs) come out of the same file, and are counted with the others.
    pub include_agprs: bool,
}

/// The local data share of a compute unit or, on RDNA, of a workgroup processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lds {
    /// Its size.
    pub bytes: u32,
    /// The unit in which a dispatch counts it and a workgroup gets it.
    pub block_bytes: u32,
    /// The banks as a read of up to 8 bytes sees them.
    pub read: Banks,
    /// The same for a read of 12 bytes.
    pub read_96: Banks,
    /// The same for a read of 16 bytes.
    pub read_128: Banks,
    /// The same for a store or an atomic.
    pub write: Banks,
}

/// The banks of LDS, each 4 bytes wide. They serve a wave in turns, and lanes conflict only within a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Banks {
    /// How many there are.
    pub count: u32,
    /// Which of a half wave's turns serves each group of four lanes. `None` if lanes are served in order.
    pub turns: Option<[u8; 8]>,
}

impl Banks {
    const IN_ORDER_32: Banks = Banks { count: 32, turns: None };
    const IN_ORDER_64: Banks = Banks { count: 64, turns: None };
    const CROSSED_32: Banks = Banks { count: 32, turns: Some([0, 1, 2, 3, 1, 0, 3, 2]) };
    const CROSSED_64: Banks = Banks { count: 64, turns: Some([0, 1, 1, 0, 1, 0, 0, 1]) };
}

impl Architecture {
    /// The SIMDs that share one [`Lds`]: those of a compute unit or, on RDNA, of a workgroup processor.
    pub const SIMDS: u32 = 4;

    /// gfx8.
    pub const GCN3: Architecture = Architecture {
        name: "GCN 3",
        generation: None,
        wave_slots: 10,
        wave_size: 64,
        vgprs: Vgprs { total: 256, granule: 4, block: 4, include_agprs: false },
        sgprs: Some(800),
        lds: Lds {
            bytes: 64 * KIB,
            block_bytes: 512,
            read: Banks::IN_ORDER_32,
            read_96: Banks::IN_ORDER_32,
            read_128: Banks::CROSSED_32,
            write: Banks::IN_ORDER_32,
        },
        barriers: 16,
        cache_line_bytes: 64,
        reference_hertz: None,
        matrix: None,
    };

    /// Vega, MI50 and MI60.
    pub const GCN5: Architecture = Architecture { name: "GCN 5", generation: Some(Generation::Gfx9), ..Self::GCN3 };

    /// MI100.
    pub const CDNA1: Architecture = Architecture { name: "CDNA 1", matrix: Some(MatrixUnit::Cdna1), ..Self::GCN5 };

    /// MI200. The rate of its reference clock is the one that RCCL uses.
    pub const CDNA2: Architecture = Architecture {
        name: "CDNA 2",
        wave_slots: 8,
        vgprs: Vgprs { total: 512, granule: 8, block: 8, include_agprs: true },
        reference_hertz: Some(25 * MEGAHERTZ),
        ..Self::CDNA1
    };

    /// MI300.
    pub const CDNA3: Architecture = Architecture {
        name: "CDNA 3",
        cache_line_bytes: 128,
        reference_hertz: Some(100 * MEGAHERTZ),
        matrix: Some(MatrixUnit::Cdna3),
        ..Self::CDNA2
    };

    /// MI350. HipKittens measured its banks for reads of 8, 12 and 16 bytes, and for stores of 8.
    pub const CDNA4: Architecture = Architecture {
        name: "CDNA 4",
        lds: Lds {
            bytes: 160 * KIB,
            block_bytes: 1280,
            read: Banks::IN_ORDER_64,
            read_96: Banks::CROSSED_32,
            read_128: Banks::CROSSED_64,
            write: Banks::IN_ORDER_32,
        },
        matrix: Some(MatrixUnit::Cdna4),
        ..Self::CDNA3
    };

    /// gfx101x.
    pub const RDNA1: Architecture = Architecture {
        name: "RDNA 1",
        generation: Some(Generation::Gfx10),
        wave_slots: 20,
        wave_size: 32,
        vgprs: Vgprs { total: 1024, granule: 8, block: 8, include_agprs: false },
        sgprs: None,
        lds: Lds { bytes: 128 * KIB, ..Self::GCN3.lds },
        barriers: 32,
        cache_line_bytes: 128,
        reference_hertz: Some(100 * MEGAHERTZ),
        matrix: None,
    };

    /// gfx103x.
    pub const RDNA2: Architecture = Architecture {
        name: "RDNA 2",
        wave_slots: 16,
        vgprs: Vgprs { granule: 16, ..Self::RDNA1.vgprs },
        ..Self::RDNA1
    };

    /// The gfx11 GPUs with the smaller register file.
    pub const RDNA3: Architecture = Architecture {
        name: "RDNA 3",
        generation: Some(Generation::Gfx11),
        matrix: Some(MatrixUnit::Rdna3),
        ..Self::RDNA2
    };

    /// The gfx11 GPUs with half as many registers again.
    pub const RDNA3_LARGE: Architecture =
        Architecture { vgprs: Vgprs { total: 1536, granule: 24, ..Self::RDNA3.vgprs }, ..Self::RDNA3 };

    /// gfx117x, whose matrix unit is of a kind that has no published timing.
    pub const GFX1170: Architecture =
        Architecture { name: "gfx11.7", matrix: Some(MatrixUnit::Untimed), ..Self::RDNA3 };

    /// gfx120x.
    pub const RDNA4: Architecture = Architecture {
        name: "RDNA 4",
        generation: Some(Generation::Gfx12),
        lds: Lds { read_128: Banks::IN_ORDER_32, ..Self::RDNA3.lds },
        matrix: Some(MatrixUnit::Rdna4),
        ..Self::RDNA3_LARGE
    };

    /// MI400.
    pub const GFX1250: Architecture = Architecture {
        name: "gfx12.5",
        generation: Some(Generation::Gfx1250),
        wave_slots: 16,
        wave_size: 32,
        vgprs: Vgprs { total: 1024, granule: 16, block: 16, include_agprs: false },
        sgprs: None,
        lds: Lds {
            bytes: 320 * KIB,
            block_bytes: 1024,
            read: Banks::IN_ORDER_64,
            read_96: Banks::IN_ORDER_64,
            read_128: Banks::IN_ORDER_64,
            write: Banks::IN_ORDER_64,
        },
        barriers: 16,
        cache_line_bytes: 128,
        reference_hertz: None,
        matrix: Some(MatrixUnit::Untimed),
    };

    /// The vector registers as a wave of `wave_size` lanes sees them. On RDNA, a wave of 64 takes two for each.
    pub fn vgprs_for(&self, wave_size: u32) -> Vgprs {
        let Vgprs { total, granule, block, include_agprs } = self.vgprs;
        let width = if wave_size > self.wave_size { 2 } else { 1 };
        Vgprs { total: total / width, granule: granule / width, block: block / width, include_agprs }
    }
}
