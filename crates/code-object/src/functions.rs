//! Turns symbols into a table of functions that never overlap.

use std::borrow::Cow;
use std::ops::Range;

use gpu_table::Gpu;
use object::elf::{STT_FUNC, STT_NOTYPE};
use rustc_hash::FxHashMap;

use crate::elf::{Elf, Section, Symbol};
use crate::{Resources, Vendor, amd, intel};

/// A kernel or a function that is not inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The symbol, as it is in the file.
    pub name: String,
    /// The address of the first instruction.
    pub address: u64,
    /// The length in bytes.
    pub size: u64,
    /// Whether the host can launch it.
    pub is_kernel: bool,
    /// Where the function's own code starts. An Intel kernel has a prologue before it, which loads the thread's payload
    /// and whose source lines mean little. Everywhere else this is `address`.
    pub entry: u64,
    /// What a listing subtracts from addresses, so that they agree with the vendor's tools and branch labels: the start
    /// of the section for Intel and for files that are not linked, and otherwise zero.
    pub origin: u64,
}

impl Function {
    /// The addresses of the function's instructions.
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    /// The name as it was in the source.
    pub fn demangled(&self) -> Cow<'_, str> {
        crate::demangle(&self.name)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Functions {
    /// Sorted by address.
    pub(crate) list: Vec<Function>,
    /// By kernel address.
    pub(crate) resources: FxHashMap<u64, Resources>,
}

struct Candidate<'a> {
    symbol: &'a Symbol<'a>,
    section: &'a Section,
    is_kernel: bool,
}

impl Functions {
    pub(crate) fn read(elf: &Elf, vendor: Vendor, gpu: Option<&Gpu>) -> Self {
        let symbols = elf.symbols().unwrap_or_default();
        let descriptors = if vendor == Vendor::Amd { amd::descriptors(&symbols) } else { FxHashMap::default() };

        let mut candidates = Vec::new();
        let mut entries = Vec::new();
        for symbol in &symbols {
            let Some(section) = symbol.section.filter(|s| s.is_code() && s.range().contains(&symbol.address)) else {
                continue;
            };
            let is_kernel = match vendor {
                Vendor::Amd => descriptors.contains_key(symbol.name),
                Vendor::Intel => intel::is_kernel(symbol.name, &section.name),
                Vendor::Cpu => false,
            };
            if vendor == Vendor::Intel && symbol.name == intel::ENTRY_SYMBOL {
                entries.push(symbol.address);
            } else if symbol.kind == STT_FUNC || (symbol.kind == STT_NOTYPE && is_kernel) {
                // Kernels written in assembly often lack a `.type` directive.
                candidates.push(Candidate { symbol, section, is_kernel });
            }
        }
        // Of several names for one address, the kernel's or the exported one is kept.
        candidates.sort_by_key(|c| (c.symbol.address, !c.is_kernel, c.symbol.is_local));
        candidates.dedup_by_key(|c| c.symbol.address);
        entries.sort_unstable();

        let mut functions = Self::default();
        let mut covered = 0;
        for (index, &Candidate { symbol, section, is_kernel }) in candidates.iter().enumerate() {
            let address = symbol.address;
            let next = candidates.get(index + 1).map_or(u64::MAX, |next| next.symbol.address);
            let limit = next.min(section.range().end);
            // An Intel kernel's symbol spans its subroutines: each function runs to the next, and the last to the
            // kernel's end. Assembly without `.size` gives no length at all.
            let own_end = if symbol.size == 0 { limit } else { address.saturating_add(symbol.size) };
            covered = own_end.min(section.range().end).max(covered);
            let end = covered.min(limit);

            let entry = entries.get(entries.partition_point(|&entry| entry < address));
            if let Some((descriptor, gpu)) = descriptors.get(symbol.name).zip(gpu) {
                functions.resources.insert(address, Resources::read(descriptor, gpu.architecture));
            }
            functions.list.push(Function {
                name: String::from_utf8_lossy(symbol.name).into_owned(),
                address,
                size: end - address,
                is_kernel,
                entry: entry.copied().filter(|&entry| entry < end).unwrap_or(address),
                origin: if vendor == Vendor::Intel || !elf.is_linked() { section.address } else { 0 },
            });
        }
        functions
    }

    /// The functions that start in `range`.
    pub(crate) fn within(&self, range: Range<u64>) -> &[Function] {
        let before = |address| self.list.partition_point(|function| function.address < address);
        &self.list[before(range.start)..before(range.end)]
    }

    pub(crate) fn at(&self, address: u64) -> Option<&Function> {
        let after = self.list.partition_point(|function| function.address <= address);
        self.list[..after].last().filter(|function| function.range().contains(&address))
    }
}
