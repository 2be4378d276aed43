//! Applies relocations to the debug sections of a file that is not linked. Without them every kernel's DWARF starts at
//! address zero, and all kernels would silently get the lines of the first.

use file_bytes::Bytes;
use object::LittleEndian as LE;
use object::elf::{SHT_REL, SHT_RELA};
use object::read::elf::{Rela, SectionHeader};
use rustc_hash::FxHashMap;

use crate::elf::Elf;
use crate::{Error, Result, Vendor};

/// Which part of a 64-bit value a relocation stores.
enum Field {
    Whole,
    Low,
    High,
}

fn field(vendor: Vendor, kind: u32) -> Option<Field> {
    match (vendor, kind) {
        (Vendor::Amd, 3) | (Vendor::Intel, 1) => Some(Field::Whole),
        (Vendor::Amd, 1 | 6) | (Vendor::Intel, 2) => Some(Field::Low),
        (Vendor::Amd, 2) | (Vendor::Intel, 3) => Some(Field::High),
        _ => None,
    }
}

pub(crate) struct Relocator<'a> {
    elf: &'a Elf,
    vendor: Vendor,
    /// By symbol index.
    values: Vec<u64>,
}

impl<'a> Relocator<'a> {
    pub(crate) fn new(elf: &'a Elf, vendor: Vendor) -> Result<Self> {
        let symbols = elf.symbols()?;
        let values = if vendor == Vendor::Intel {
            // Intel's compiler gives these symbols a wrong section index, and misnames those that do not mean code.
            let code: FxHashMap<_, _> = elf.code_sections().map(|s| (s.name.as_bytes(), s.address)).collect();
            let in_code = |symbol: &crate::elf::Symbol| symbol.section.filter(|s| s.is_code()).map(|_| symbol.address);
            symbols.iter().map(|symbol| code.get(symbol.name).copied().or(in_code(symbol)).unwrap_or(0)).collect()
        } else {
            symbols.iter().map(|symbol| symbol.address).collect()
        };
        Ok(Self { elf, vendor, values })
    }

    /// The contents of the section at `index`, relocated.
    pub(crate) fn section(&self, index: usize) -> Result<Bytes> {
        let section = &self.elf.sections[index];
        let damaged = |what: &str| Error::DamagedDebugInfo(format!("a relocation of {} {what}", section.name));
        let unknown = || damaged("is of an unknown kind; link the file first");
        let mut contents = section.contents()?.to_vec();
        for table in self.elf.sections.iter().filter(|table| table.header.sh_info(LE) as usize == index) {
            match table.header.sh_type(LE) {
                SHT_RELA => {}
                SHT_REL => return Err(unknown()),
                _ => continue,
            }
            for relocation in table.header.data_as_array::<object::elf::Rela64<LE>, _>(LE, &*self.elf.bytes)? {
                let kind = relocation.r_type(LE, false).0;
                if kind == 0 {
                    continue;
                }
                let symbol = self.values.get(relocation.r_sym(LE, false) as usize);
                let value = symbol.ok_or_else(|| damaged("has no symbol"))?;
                let value = value.wrapping_add_signed(relocation.r_addend(LE)).to_le_bytes();
                let value = match field(self.vendor, kind).ok_or_else(unknown)? {
                    Field::Whole => &value[..],
                    Field::Low => &value[..4],
                    Field::High => &value[4..],
                };
                usize::try_from(relocation.r_offset(LE))
                    .ok()
                    .and_then(|offset| contents.get_mut(offset..)?.get_mut(..value.len()))
                    .ok_or_else(|| damaged("lies outside it"))?
                    .copy_from_slice(value);
            }
        }
        Ok(contents.into())
    }
}
