//! The sections and symbols of a 64-bit little-endian ELF file, with addresses even where the file is not linked.

use std::ops::Range;

use file_bytes::Bytes;
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{CompressionHeader, FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};

use crate::decompress::{Method, decompress};
use crate::{Error, Result};

pub(crate) const MAGIC: &[u8] = b"\x7fELF";

/// The spacing of the addresses given to an unlinked file's sections. None gets zero, which DWARF reads as "discarded".
const SECTION_ALIGNMENT: u64 = 0x1_0000;

pub(crate) type Header = FileHeader64<LE>;

#[derive(Debug)]
pub(crate) struct Elf {
    pub(crate) bytes: Bytes,
    pub(crate) header: Header,
    /// Indexed as in the file.
    pub(crate) sections: Vec<Section>,
    /// The indices of the sections that hold instructions, by address.
    code: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct Section {
    pub(crate) name: String,
    pub(crate) header: SectionHeader64<LE>,
    pub(crate) address: u64,
    pub(crate) bytes: Bytes,
}

pub(crate) struct Symbol<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) kind: elf::SymbolType,
    pub(crate) is_local: bool,
    pub(crate) section: Option<&'a Section>,
    pub(crate) address: u64,
    pub(crate) size: u64,
}

impl Elf {
    pub(crate) fn parse(bytes: Bytes) -> Result<Self> {
        if bytes.get(4..6).is_some_and(|class_and_order| class_and_order != [2, 1]) {
            return Err(Error::DamagedElf("it is not 64-bit and little-endian".to_owned()));
        }
        let header = *Header::parse(&*bytes)?;
        let table = header.sections(LE, &*bytes)?;
        table.symbols(LE, &*bytes, elf::SHT_SYMTAB)?;

        let mut names = NameBudget::new(&bytes);
        let mut unclaimed = bytes.len();
        let mut next_address = SECTION_ALIGNMENT;
        let mut sections = Vec::with_capacity(table.len());
        for section in table.iter() {
            let damaged = |what: &str| Error::DamagedElf(format!("section {} {what}", sections.len()));
            let name = names.spend(|| table.section_name(LE, section)).ok_or_else(|| damaged("has no valid name"))?;
            let (offset, size) = section.file_range(LE).filter(|_| !sections.is_empty()).unwrap_or_default();
            let contents = bytes.slice(offset, size).ok_or_else(|| damaged("lies past the end of the file"))?;
            unclaimed = unclaimed.checked_sub(contents.len()).ok_or_else(|| damaged("overlaps others"))?;

            let mut address = section.sh_addr(LE);
            if !is_linked(&header) && (has_flag(section, elf::SHF_ALLOC) || has_flag(section, elf::SHF_EXECINSTR)) {
                address = next_address;
                next_address = (address + size + 1).next_multiple_of(SECTION_ALIGNMENT);
            }
            address.checked_add(size).ok_or_else(|| damaged("has an impossible address"))?;
            let name = String::from_utf8_lossy(name).into_owned();
            sections.push(Section { name, header: *section, address, bytes: contents });
        }

        let mut code: Vec<usize> = (0..sections.len()).filter(|&index| sections[index].is_code()).collect();
        code.sort_by_key(|&index| sections[index].address);
        if let Some(pair) = code.windows(2).find(|pair| sections[pair[0]].range().end > sections[pair[1]].address) {
            return Err(Error::DamagedElf(format!("sections {} and {} hold code for one address", pair[0], pair[1])));
        }
        Ok(Self { bytes, header, sections, code })
    }

    pub(crate) fn is_linked(&self) -> bool {
        is_linked(&self.header)
    }

    pub(crate) fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub(crate) fn code_sections(&self) -> impl Iterator<Item = &Section> {
        self.code.iter().map(|&index| &self.sections[index])
    }

    /// The code section that holds `address`, and its index.
    pub(crate) fn code_at(&self, address: u64) -> Option<(usize, &Section)> {
        let after = self.code.partition_point(|&index| self.sections[index].address <= address);
        let index = self.code[after.checked_sub(1)?];
        Some((index, &self.sections[index])).filter(|(_, section)| section.range().contains(&address))
    }

    /// The addresses that a loader maps.
    pub(crate) fn address_range(&self) -> Range<u64> {
        let segments = self.header.program_headers(LE, &*self.bytes).unwrap_or_default().iter();
        let segments = segments
            .filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
            .map(|segment| segment.p_vaddr(LE)..segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE)));
        segments
            .chain(self.code_sections().map(Section::range))
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or_default()
    }

    /// The symbol table, or the dynamic one of a stripped file, indexed as in the file.
    pub(crate) fn symbols(&self) -> Result<Vec<Symbol<'_>>> {
        let sections: SectionTable<'_, Header> = self.header.sections(LE, &*self.bytes)?;
        let mut table = sections.symbols(LE, &*self.bytes, elf::SHT_SYMTAB)?;
        if table.is_empty() {
            table = sections.symbols(LE, &*self.bytes, elf::SHT_DYNSYM)?;
        }
        let mut names = NameBudget::new(&self.bytes);
        let symbols = table.enumerate().map(|(index, symbol)| {
            let section = table.symbol_section(LE, symbol, index).ok().flatten();
            let section = section.and_then(|index| self.sections.get(index.0));
            let base = section.filter(|_| !self.is_linked()).map_or(0, |section| section.address);
            Symbol {
                name: names.spend(|| table.symbol_name(LE, symbol)).unwrap_or_default(),
                kind: symbol.st_type(),
                is_local: symbol.st_bind() == elf::STB_LOCAL,
                section,
                address: base.wrapping_add(symbol.st_value(LE)),
                size: symbol.st_size(LE),
            }
        });
        Ok(symbols.collect())
    }
}

impl Section {
    pub(crate) fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    pub(crate) fn is_code(&self) -> bool {
        has_flag(&self.header, elf::SHF_EXECINSTR) && !self.bytes.is_empty()
    }

    pub(crate) fn is_compressed(&self) -> bool {
        has_flag(&self.header, elf::SHF_COMPRESSED)
    }

    /// The bytes from `address` to the end of the section.
    pub(crate) fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(address.checked_sub(self.address)?).ok()?..)
    }

    /// The bytes, decompressed if the file was built with `-gz`.
    pub(crate) fn contents(&self) -> Result<Bytes> {
        if !self.is_compressed() {
            return Ok(self.bytes.clone());
        }
        let (header, mut input) = object::pod::from_bytes::<elf::CompressionHeader64<LE>>(&self.bytes)
            .map_err(|()| Error::DamagedElf(format!("{} ends inside its compression header", self.name)))?;
        let method = match header.ch_type(LE) {
            elf::ELFCOMPRESS_ZLIB => Method::Zlib,
            elf::ELFCOMPRESS_ZSTD => Method::Zstd,
            _ => return Err(Error::Decompression(format!("{} uses an unknown method", self.name))),
        };
        Ok(decompress(method, &mut input, header.ch_size(LE))?.into())
    }
}

/// Zebins may have a type of their own, which a compiler writes before any section has an address.
fn is_linked(header: &Header) -> bool {
    matches!(header.e_type(LE), elf::ET_EXEC | elf::ET_DYN)
}

fn has_flag(header: &SectionHeader64<LE>, flag: elf::SectionFlags) -> bool {
    header.sh_flags(LE).0 & flag.0 != 0
}

/// Bounds the total length of names. Any number of them may point at one long string, which would otherwise take time
/// and memory quadratic in the size of the file.
struct NameBudget(usize);

impl NameBudget {
    fn new(file: &[u8]) -> Self {
        Self(file.len().saturating_mul(4))
    }

    fn spend<'a>(&mut self, read: impl FnOnce() -> object::Result<&'a [u8]>) -> Option<&'a [u8]> {
        if self.0 == 0 {
            return None;
        }
        // A name without an end costs a search of the whole table.
        let name = read().inspect_err(|_| self.0 /= 2).ok()?;
        self.0 = self.0.saturating_sub(name.len());
        Some(name)
    }
}
