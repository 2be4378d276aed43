use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use file_bytes::Bytes;
use object::LittleEndian as LE;
use object::read::elf::FileHeader;

use crate::dwarf::{DebugInfo, merge_opencl_body};
use crate::elf::{self, Elf};
use crate::functions::Functions;
use crate::listing::ListedCode;
use crate::{Error, Frame, Function, Instruction, Listing, Location, RecordedFile, Resources, Result, SplitFiles};
use crate::{amd, bundle, intel, split_dwarf};

/// Whose processor a code object is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vendor {
    /// An AMD GPU.
    Amd,
    /// An Intel GPU.
    Intel,
    /// A CPU. Sections, symbols and source lines can be read, but not instructions.
    Cpu,
}

enum Machine {
    Amd(amd::Disassembler),
    Intel(intel::Disassembler),
    Cpu,
}

enum Contents {
    Elf(Elf, Machine),
    Listing(ListedCode),
}

/// One ELF file, or a listing of one. Each part is parsed when it is first asked for, and kept.
pub struct CodeObject {
    contents: Contents,
    split_files: Option<SplitFiles>,
    target: String,
    functions: OnceLock<Functions>,
    debug_info: OnceLock<Result<Mutex<DebugInfo>>>,
}

impl CodeObject {
    /// Maps the ELF file at `path`. [`Objects`](crate::Objects) also takes bundles.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::new(Bytes::open(path.as_ref())?)?.with_split_files(split_dwarf::beside(path.as_ref())))
    }

    /// Reads an ELF file that is already in memory.
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self> {
        Self::new(bytes.into())
    }

    /// Code for `gpu` that is known only as text. It has no bytes, no descriptors and no names for inlined functions.
    pub fn from_listing(gpu: &'static gpu_table::Gpu, listing: Listing) -> Self {
        Self::of(Contents::Listing(ListedCode::new(gpu, listing)), gpu.to_string())
    }

    /// Says where the output of `-gsplit-dwarf` is, if not at its recorded path.
    pub fn with_split_files(self, files: SplitFiles) -> Self {
        Self { split_files: Some(files), ..self }
    }

    fn of(contents: Contents, target: String) -> Self {
        Self { contents, split_files: None, target, functions: OnceLock::new(), debug_info: OnceLock::new() }
    }

    pub(crate) fn new(bytes: Bytes) -> Result<Self> {
        match &*bytes {
            [] => return Err(Error::Empty),
            bytes if bytes.starts_with(elf::MAGIC) => {}
            bytes if bundle::is_bundle(bytes) => return Err(Error::Bundle),
            bytes if bytes.starts_with(intel::PATCH_TOKEN_MAGIC) => return Err(Error::PatchTokens),
            _ => return Err(Error::NotElf),
        }
        let elf = Elf::parse(bytes)?;
        if elf.section(intel::PATCH_TOKEN_SECTION).is_some() {
            return Err(Error::PatchTokens);
        }
        let (target, machine) = match elf.header.e_machine(LE) {
            object::elf::EM_AMDGPU => {
                let disassembler = amd::Disassembler::new(elf.header.e_flags(LE).0);
                (disassembler.target(), Machine::Amd(disassembler))
            }
            intel::MACHINE => {
                let target = intel::Target::from_notes(&elf);
                (target.to_string(), Machine::Intel(intel::Disassembler::new(target, &elf)))
            }
            object::elf::EM_X86_64 => ("x86-64".to_owned(), Machine::Cpu),
            object::elf::EM_AARCH64 => ("aarch64".to_owned(), Machine::Cpu),
            other => return Err(Error::UnknownMachine(other.0)),
        };
        Ok(Self::of(Contents::Elf(elf, machine), target))
    }

    pub(crate) fn elf(&self) -> Option<&Elf> {
        if let Contents::Elf(elf, _) = &self.contents { Some(elf) } else { None }
    }

    fn listed(&self) -> Option<&ListedCode> {
        if let Contents::Listing(listed) = &self.contents { Some(listed) } else { None }
    }

    /// Whether it was made [from a listing](Self::from_listing).
    pub fn is_listing(&self) -> bool {
        self.listed().is_some()
    }

    /// Whether its symbol table was removed, so that only kernels and exported functions have names.
    pub fn is_stripped(&self) -> bool {
        self.elf().is_some_and(|elf| elf.section(".symtab").is_none())
    }

    /// Whether its file was shortened while it was being read, so that parts of it read as zeros.
    pub fn has_lost_pages(&self) -> bool {
        self.elf().is_some_and(|elf| elf.bytes.has_lost_pages())
    }

    /// Whose processor the code is for.
    pub fn vendor(&self) -> Vendor {
        match self.contents {
            Contents::Elf(_, Machine::Amd(_)) | Contents::Listing(_) => Vendor::Amd,
            Contents::Elf(_, Machine::Intel(_)) => Vendor::Intel,
            Contents::Elf(_, Machine::Cpu) => Vendor::Cpu,
        }
    }

    /// The processor, such as `gfx942`, `Xe-HPG` or `x86-64`. A GPU that is not known is described by its number.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// What is known about its GPU, if that is one of AMD's.
    pub fn gpu(&self) -> Option<&'static gpu_table::Gpu> {
        match &self.contents {
            Contents::Elf(_, Machine::Amd(disassembler)) => disassembler.gpu(),
            Contents::Elf(_, Machine::Intel(_) | Machine::Cpu) => None,
            Contents::Listing(listed) => Some(listed.gpu),
        }
    }

    /// What a reader must be told if the code is disassembled as that of another GPU.
    pub fn disassembly_note(&self) -> Option<String> {
        let gpu = self.gpu()?;
        Some(format!("{gpu} is newer than our disassembler, so its code is read as {}'s", gpu.read_as?))
    }

    /// The whole ELF file, or nothing for a listing.
    pub fn bytes(&self) -> &[u8] {
        self.elf().map_or(&[], |elf| &elf.bytes)
    }

    /// The addresses that a loader maps.
    pub fn address_range(&self) -> Range<u64> {
        match &self.contents {
            Contents::Elf(elf, _) => elf.address_range(),
            Contents::Listing(listed) => listed.address_range(),
        }
    }

    /// The contents of the section called `name`. Several of one name are joined, as a linker would join them.
    pub fn section(&self, name: &str) -> Result<Option<Cow<'_, [u8]>>> {
        let mut joined = self.listed().and_then(|listed| Some(Cow::from(listed.listing.sections.get(name)?)));
        for section in self.elf().into_iter().flat_map(|elf| &elf.sections).filter(|section| section.name == name) {
            match &mut joined {
                None if !section.is_compressed() => joined = Some(Cow::Borrowed(&section.bytes)),
                _ => {
                    let joined = joined.get_or_insert_default().to_mut();
                    joined.extend_from_slice(&section.contents()?);
                    if joined.len() as u64 > crate::MAX_BUNDLE_BYTES {
                        return Err(Error::TooLarge(joined.len() as u64));
                    }
                }
            }
        }
        Ok(joined)
    }

    fn function_table(&self) -> &Functions {
        self.functions.get_or_init(|| match &self.contents {
            Contents::Elf(elf, _) => Functions::read(elf, self.vendor(), self.gpu()),
            Contents::Listing(listed) => listed.functions(),
        })
    }

    /// All kernels and other functions, by address. They never overlap.
    pub fn functions(&self) -> &[Function] {
        &self.function_table().list
    }

    /// The function that holds `address`.
    pub fn function_at(&self, address: u64) -> Option<&Function> {
        self.function_table().at(address)
    }

    /// The function whose symbol is `symbol`, by a linear search.
    pub fn function_named(&self, symbol: &str) -> Option<&Function> {
        self.functions().iter().find(|function| function.name == symbol)
    }

    /// The address of a label, or of any other symbol in the code, by a linear search.
    pub fn symbol_address(&self, name: &str) -> Option<u64> {
        let Some(elf) = self.elf() else { return self.function_named(name).map(|function| function.address) };
        let symbols = elf.symbols().ok()?;
        let in_code = symbols.iter().filter(|symbol| symbol.section.is_some_and(|section| section.is_code()));
        in_code.filter(|symbol| symbol.name == name.as_bytes()).map(|symbol| symbol.address).next()
    }

    /// The machine code of `function`. A listing gives its text instead, which tells two builds apart as well.
    pub fn code_bytes(&self, function: &Function) -> &[u8] {
        if let Some(listed) = self.listed() {
            return listed.texts.get(&function.address).map_or(&[], String::as_bytes);
        }
        let code = self.elf().and_then(|elf| elf.code_at(function.address)?.1.bytes_from(function.address));
        code.and_then(|code| code.get(..usize::try_from(function.size).ok()?)).unwrap_or_default()
    }

    /// What each wave of an AMD kernel is allocated.
    pub fn resources(&self, kernel: &Function) -> Option<Resources> {
        self.function_table().resources.get(&kernel.address).copied()
    }

    /// The instruction that starts at `address`.
    pub fn instruction(&self, address: u64) -> Result<Instruction> {
        let (elf, machine) = match &self.contents {
            Contents::Elf(elf, machine) => (elf, machine),
            Contents::Listing(listed) => {
                return listed.instructions(address..address.saturating_add(1)).next().ok_or(Error::NotCode(address));
            }
        };
        let (index, section) = elf.code_at(address).ok_or(Error::NotCode(address))?;
        match machine {
            Machine::Amd(amd) => amd.instruction(address, section.bytes_from(address).unwrap_or_default()),
            Machine::Intel(intel) => {
                let listing = intel.listing(index, section, self.function_table())?;
                let found = listing.binary_search_by_key(&address, |instruction| instruction.address);
                found.map(|index| listing[index].clone()).map_err(|_| Error::Undecodable(address))
            }
            Machine::Cpu => Err(Error::NoDisassembler(self.target.clone())),
        }
    }

    /// All instructions of `function`, covering every byte of it. What cannot be disassembled is given as `.long`
    /// directives, and [`check_disassembler`](Self::check_disassembler) says why if that is everything.
    pub fn disassemble(&self, function: &Function) -> Vec<Instruction> {
        if let Some(listed) = self.listed() {
            return listed.instructions(function.range()).collect();
        }
        let straight = self.sweep(function, &BTreeSet::new());
        if self.vendor() == Vendor::Amd && amd::sweep::is_out_of_step(&straight) {
            return self.sweep(function, &amd::sweep::reachable(function.range(), |at| self.instruction(at).ok()));
        }
        straight
    }

    /// Disassembles `function` from end to end. Bytes that would run into one of the known `starts` are data.
    fn sweep(&self, function: &Function, starts: &BTreeSet<u64>) -> Vec<Instruction> {
        let mut code = self.code_bytes(function);
        let mut address = function.address;
        let mut instructions = Vec::new();
        while !code.is_empty() {
            let room = starts.range(address + 1..).next().map_or(code.len(), |next| (next - address) as usize);
            let instruction = self.instruction(address).ok().filter(|found| found.size as usize <= room);
            let instruction = instruction.unwrap_or_else(|| {
                let size = if self.vendor() == Vendor::Intel { intel::instruction_size(code) } else { 4 };
                Instruction::raw(address, &code[..size.min(code.len())])
            });
            address += u64::from(instruction.size);
            code = &code[instruction.size as usize..];
            instructions.push(instruction);
        }
        instructions
    }

    /// Says why this object's code cannot be disassembled, if it cannot.
    pub fn check_disassembler(&self) -> Result<()> {
        match &self.contents {
            Contents::Elf(_, Machine::Amd(amd)) => amd.check(),
            Contents::Elf(_, Machine::Intel(_)) => {
                let mut kernels = self.functions().iter().filter(|function| function.is_kernel);
                kernels.try_for_each(|kernel| self.instruction(kernel.address).map(drop))
            }
            Contents::Elf(_, Machine::Cpu) => Err(Error::NoDisassembler(self.target.clone())),
            Contents::Listing(_) => Ok(()),
        }
    }

    fn debug_info(&self) -> Result<MutexGuard<'_, DebugInfo>> {
        let load = || DebugInfo::load(self.elf().ok_or(Error::NoDebugInfo)?, self.vendor(), self.split_files.as_ref());
        match self.debug_info.get_or_init(|| load().map(Mutex::new)) {
            Ok(debug_info) => Ok(debug_info.lock().unwrap_or_else(PoisonError::into_inner)),
            Err(error) => Err(error.clone()),
        }
    }

    /// Says why [`frames`](Self::frames) finds nothing: there is no DWARF, or it is damaged. This parses all of it.
    pub fn check_debug_info(&self) -> Result<()> {
        match self.listed() {
            Some(listed) if listed.has_lines() => Ok(()),
            _ => self.debug_info()?.check(),
        }
    }

    /// Says why inlined functions cannot be named, as far as that shows without parsing all DWARF.
    pub fn find_debug_info(&self) -> Result<()> {
        self.debug_info()?.check_split_units()
    }

    /// What the compiler recorded about the source file at `path`; `None` if the object does not name it.
    pub fn recorded_file(&self, path: &str) -> Option<RecordedFile> {
        match self.listed() {
            Some(listed) => (!listed.lines_of(path).is_empty()).then(RecordedFile::default),
            None => self.debug_info().ok()?.recorded_file(path),
        }
    }

    /// The lines of the source file at `path` that have code, each with one of its addresses.
    pub fn lines_of(&self, path: &str) -> BTreeMap<u32, u64> {
        match self.listed() {
            Some(listed) => listed.lines_of(path),
            None => self.debug_info().map(|mut info| info.lines_of(path)).unwrap_or_default(),
        }
    }

    /// The inline stack at `address`, innermost first and ending with the function that really holds it. It is empty
    /// where there is no debug information.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let mut frames = self.recorded_frames(address);
        merge_opencl_body(&mut frames);
        frames
    }

    fn recorded_frames(&self, address: u64) -> Vec<Frame> {
        if let Some(listed) = self.listed() {
            return self.function_at(address).map(|function| listed.frames(address, function)).unwrap_or_default();
        }
        let frames = self.debug_info().and_then(|mut info| info.frames(address, self.function_at(address)));
        frames.unwrap_or_default()
    }

    /// The source of `address` as rocprofv3 writes it: `inner.h:3 -> kernel.hip:9`, or nothing.
    pub fn source_text(&self, address: u64) -> String {
        Location::chain_text(self.recorded_frames(address).iter().filter_map(|frame| frame.location.as_ref()))
    }
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodeObject({}, {} bytes)", self.target, self.bytes().len())
    }
}
