//! The GPU family that a zebin is for.

use std::fmt;

use object::LittleEndian as LE;
use object::read::elf::NoteIterator;

use crate::elf::{Elf, Header};

const NOTE_PRODUCT: u32 = 1;
const NOTE_CORE: u32 = 2;

#[derive(Debug)]
pub(crate) struct Platform {
    pub(super) name: &'static str,
    /// The disassembler's number for it.
    pub(super) iga: u32,
    products: &'static [u32],
    cores: &'static [u32],
}

#[rustfmt::skip]
const PLATFORMS: &[Platform] = &[
    Platform { name: "Gen9",   iga: 0x009_0000, products: &[18, 19, 20, 22, 23],       cores: &[12] },
    Platform { name: "Gen11",  iga: 0x00b_0000, products: &[26, 27, 28],               cores: &[15, 16] },
    Platform { name: "Xe-LP",  iga: 0x100_0000, products: &[29, 30, 31, 32, 33, 1210], cores: &[17, 18] },
    Platform { name: "Xe-HP",  iga: 0x100_0001, products: &[1250],                     cores: &[0xc05] },
    Platform { name: "Xe-HPG", iga: 0x100_0002, products: &[1270],                     cores: &[0xc07] },
    Platform { name: "Xe-HPC", iga: 0x100_0004, products: &[1271],                     cores: &[0xc08] },
    Platform { name: "Xe2",    iga: 0x200_0000, products: &[1274, 1275],               cores: &[0xc09] },
    Platform { name: "Xe3",    iga: 0x300_0000, products: &[1300],                     cores: &[0x1e00] },
];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Known(&'static Platform),
    Unknown { product: u32, core: u32 },
}

impl Target {
    pub(crate) fn from_notes(elf: &Elf) -> Self {
        let (product, core) = (note(elf, NOTE_PRODUCT), note(elf, NOTE_CORE));
        // Some compilers leave the core at zero and name only the product.
        let by_core = PLATFORMS.iter().find(|platform| platform.cores.contains(&core));
        let by_product = PLATFORMS.iter().find(|platform| platform.products.contains(&product));
        by_core.or(by_product).map_or(Self::Unknown { product, core }, Self::Known)
    }
}

/// The value of a compatibility note, or zero.
fn note(elf: &Elf, kind: u32) -> u32 {
    let bytes = elf.section(".note.intelgt.compat").map_or(&[][..], |section| &section.bytes);
    let notes = NoteIterator::<Header>::new(LE, 4, bytes).into_iter().flatten().map_while(Result::ok);
    let mut matching = notes.filter(|note| note.name() == b"IntelGT" && note.n_type(LE).0 == kind);
    matching.find_map(|note| note.desc().try_into().ok()).map_or(0, u32::from_le_bytes)
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(platform) => f.write_str(platform.name),
            Self::Unknown { product, core } => write!(f, "unknown Intel GPU (product {product}, core {core:#x})"),
        }
    }
}
