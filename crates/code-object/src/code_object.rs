use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use object::LittleEndian as LE;
use object::read::elf::FileHeader;

use crate::bytes::Bytes;
use crate::dwarf::{DebugInfo, merge_opencl_body};
use crate::elf::{self, Elf};
use crate::functions::Functions;
use crate::{Error, Frame, Function, Instruction, Location, Resources, Result, amd, bundle, intel};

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

/// One ELF file. Each part is parsed when it is first asked for, and kept.
pub struct CodeObject {
    elf: Elf,
    machine: Machine,
    target: String,
    functions: OnceLock<Functions>,
    debug_info: OnceLock<Result<Mutex<DebugInfo>>>,
}

impl CodeObject {
    /// Maps the ELF file at `path`. [`Objects`](crate::Objects) also takes bundles.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Bytes::open(path.as_ref())?)
    }

    /// Reads an ELF file that is already in memory.
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        Self::new(bytes.into())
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
        Ok(Self { elf, machine, target, functions: OnceLock::new(), debug_info: OnceLock::new() })
    }

    pub(crate) fn elf(&self) -> &Elf {
        &self.elf
    }

    /// Whose processor the code is for.
    pub fn vendor(&self) -> Vendor {
        match self.machine {
            Machine::Amd(_) => Vendor::Amd,
            Machine::Intel(_) => Vendor::Intel,
            Machine::Cpu => Vendor::Cpu,
        }
    }

    /// The processor, such as `gfx942`, `Xe-HPG` or `x86-64`. A GPU that is not known is described by its number.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// What is known about its GPU, if that is one of AMD's.
    pub fn gpu(&self) -> Option<&'static gpu_table::Gpu> {
        match &self.machine {
            Machine::Amd(disassembler) => disassembler.gpu(),
            Machine::Intel(_) | Machine::Cpu => None,
        }
    }

    /// What a reader must be told if the code is disassembled as that of another GPU.
    pub fn disassembly_note(&self) -> Option<String> {
        let gpu = self.gpu()?;
        Some(format!("{gpu} is newer than our disassembler, so its code is read as {}'s", gpu.read_as?))
    }

    /// The whole ELF file.
    pub fn bytes(&self) -> &[u8] {
        &self.elf.bytes
    }

    /// The addresses that a loader maps.
    pub fn address_range(&self) -> Range<u64> {
        self.elf.address_range()
    }

    /// The contents of the section called `name`. Several of one name are joined, as a linker would join them.
    pub fn section(&self, name: &str) -> Result<Option<Cow<'_, [u8]>>> {
        let mut joined: Option<Cow<'_, [u8]>> = None;
        for section in self.elf.sections.iter().filter(|section| section.name == name) {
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
        self.functions.get_or_init(|| Functions::read(&self.elf, self.vendor(), self.gpu()))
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

    /// What each wave of an AMD kernel is allocated.
    pub fn resources(&self, kernel: &Function) -> Option<Resources> {
        self.function_table().resources.get(&kernel.address).copied()
    }

    /// The address of a label, or of any other symbol in the code, by a linear search.
    pub fn symbol_address(&self, name: &str) -> Option<u64> {
        let symbols = self.elf.symbols().ok()?;
        let in_code = symbols.iter().filter(|symbol| symbol.section.is_some_and(|section| section.is_code()));
        in_code.filter(|symbol| symbol.name == name.as_bytes()).map(|symbol| symbol.address).next()
    }

    /// The machine code of `function`.
    pub fn code_bytes(&self, function: &Function) -> &[u8] {
        let code = self.elf.code_at(function.address).and_then(|(_, section)| section.bytes_from(function.address));
        code.and_then(|code| code.get(..usize::try_from(function.size).ok()?)).unwrap_or_default()
    }

    /// The instruction that starts at `address`.
    pub fn instruction(&self, address: u64) -> Result<Instruction> {
        let (index, section) = self.elf.code_at(address).ok_or(Error::NotCode(address))?;
        match &self.machine {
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
        let mut code = self.code_bytes(function);
        let mut address = function.address;
        let mut instructions = Vec::new();
        while !code.is_empty() {
            let instruction = self.instruction(address).ok().filter(|found| found.size as usize <= code.len());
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
        match &self.machine {
            Machine::Amd(amd) => amd.check(),
            Machine::Intel(_) => {
                let mut kernels = self.functions().iter().filter(|function| function.is_kernel);
                kernels.try_for_each(|kernel| self.instruction(kernel.address).map(drop))
            }
            Machine::Cpu => Err(Error::NoDisassembler(self.target.clone())),
        }
    }

    fn debug_info(&self) -> Result<MutexGuard<'_, DebugInfo>> {
        match self.debug_info.get_or_init(|| DebugInfo::load(&self.elf, self.vendor()).map(Mutex::new)) {
            Ok(debug_info) => Ok(debug_info.lock().unwrap_or_else(PoisonError::into_inner)),
            Err(error) => Err(error.clone()),
        }
    }

    /// Says why [`frames`](Self::frames) finds nothing: there is no DWARF, or it is damaged. This parses all of it.
    pub fn check_debug_info(&self) -> Result<()> {
        self.debug_info()?.check()
    }

    /// The inline stack at `address`, innermost first and ending with the function that really holds it. It is empty
    /// where there is no debug information.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let mut frames = self.recorded_frames(address);
        merge_opencl_body(&mut frames);
        frames
    }

    fn recorded_frames(&self, address: u64) -> Vec<Frame> {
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
        write!(f, "CodeObject({}, {:?})", self.target, self.elf.bytes)
    }
}
