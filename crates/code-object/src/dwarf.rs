//! Source lines and inline frames.

use std::collections::BTreeMap;
use std::sync::Arc;

use addr2line::{LookupContinuation, LookupResult};
use file_bytes::Bytes;
use gimli::{AttributeValue, DwoId, EndianReader, LittleEndian, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

use crate::elf::Elf;
use crate::line_files::{self, Paths, RecordedFile};
use crate::relocate::Relocator;
use crate::split_dwarf::{SplitFiles, SplitUnits};
use crate::{Error, Function, Location, Result, Vendor, demangle};

pub(crate) type Reader = EndianReader<LittleEndian, Bytes>;

/// How many references from an inlined instance to its definition are followed. Compilers need two.
const MAX_REFERENCES: usize = 8;

/// How deep entries may nest. `addr2line` recurses into inlined calls, and would overflow the stack.
const MAX_DEPTH: isize = 500;

/// Tells apart the frames of one code object: a function inlined at two places has two, even on one source line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameId(Identity);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Identity {
    /// The split unit that has its entry, if any, and the offset of that entry.
    Entry(Option<u64>, usize),
    /// The address of a function that has lines but no entry, as in assembly.
    Symbol(u64),
    Unknown,
}

impl FrameId {
    pub(crate) fn of_entry(unit: Option<DwoId>, offset: usize) -> FrameId {
        FrameId(Identity::Entry(unit.map(|id| id.0), offset))
    }

    pub(crate) fn of_symbol(address: u64) -> FrameId {
        FrameId(Identity::Symbol(address))
    }
}

/// One level of the inline stack at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The same for every address of this instance of the function.
    pub id: FrameId,
    /// The demangled name.
    pub name: Arc<str>,
    /// Where the address is in this function. For an outer frame, that is the call of the next one in.
    pub location: Option<Location>,
    /// Where this instance was inlined.
    pub call_site: Option<Location>,
    /// Where the function is defined. `-gline-tables-only` leaves that out.
    pub declaration: Option<Location>,
    /// False for the outermost frame only.
    pub inlined: bool,
}

pub(crate) struct DebugInfo {
    dwarf: Arc<gimli::Dwarf<Reader>>,
    context: addr2line::Context<Reader>,
    split: SplitUnits,
    paths: Paths,
    recorded_files: Option<FxHashMap<Arc<str>, RecordedFile>>,
    /// Names and declarations, since demangling costs more than the rest of a look-up.
    described: FxHashMap<FrameId, (Arc<str>, Option<Location>)>,
}

impl DebugInfo {
    pub(crate) fn load(elf: &Elf, vendor: Vendor, split_files: Option<&SplitFiles>) -> Result<Self> {
        if elf.section(".debug_line").is_none() || elf.section(".debug_info").is_none() {
            return Err(Error::NoDebugInfo);
        }
        // A driver's copy of a zebin keeps its relocation sections, but they have been applied.
        let relocator = if elf.is_linked() { None } else { Some(Relocator::new(elf, vendor)?) };
        let dwarf = gimli::Dwarf::load(|id| {
            let for_variables = matches!(id, gimli::SectionId::DebugLoc | gimli::SectionId::DebugLocLists);
            let index = elf.sections.iter().position(|section| section.name == id.name() && !for_variables);
            let bytes = match (index, &relocator) {
                (None, _) => Vec::new().into(),
                (Some(index), None) => elf.sections[index].contents()?,
                (Some(index), Some(relocator)) => relocator.section(index)?,
            };
            Ok::<_, Error>(Reader::new(bytes, LittleEndian))
        })?;
        check_depth(&dwarf)?;
        // A split unit has its addresses in this section, so most objects need not be searched for any.
        let split = elf.section(".debug_addr").map(|_| SplitUnits::load(&dwarf, split_files)).unwrap_or_default();
        let dwarf = Arc::new(dwarf);
        let context = addr2line::Context::from_arc_dwarf(Arc::clone(&dwarf))?;
        Ok(Self {
            dwarf,
            context,
            split,
            paths: Paths::default(),
            recorded_files: None,
            described: FxHashMap::default(),
        })
    }

    /// Fails if a split unit was not found.
    pub(crate) fn check_split_units(&self) -> Result<()> {
        self.split.missing.first().map_or(Ok(()), |path| Err(Error::MissingSplitDwarf(path.clone())))
    }

    pub(crate) fn recorded_file(&mut self, path: &str) -> Option<RecordedFile> {
        let files = self.recorded_files.get_or_insert_with(|| line_files::recorded_files(&self.dwarf, &mut self.paths));
        files.get(path).cloned()
    }

    pub(crate) fn lines_of(&mut self, path: &str) -> BTreeMap<u32, u64> {
        line_files::lines_of(&self.dwarf, &mut self.paths, path)
    }

    /// Parses all that look-ups would, to find damage.
    pub(crate) fn check(&self) -> Result<()> {
        // Look-ups pass over a unit with a bad header in silence.
        let mut units = self.dwarf.units();
        while let Some(header) = units.next()? {
            self.dwarf.unit(header)?;
        }
        self.context.parse_lines()?;
        Ok(self.context.parse_inlined_functions()?)
    }

    /// The frames at `address`, innermost first. `symbol` is the function that holds it.
    pub(crate) fn frames(&mut self, address: u64, symbol: Option<&Function>) -> Result<Vec<Frame>> {
        let Some(unit) = with_split(self.context.find_dwarf_and_unit(address), &self.split) else {
            return Ok(Vec::new());
        };
        let mut found = with_split(self.context.find_frames(address), &self.split)?;
        // The entries of a split unit number files as the line table in the code object does.
        let skeleton = unit.dwo_id.and_then(|id| self.split.found.get(&id));
        let files = skeleton.map_or(unit, |(_, skeleton)| skeleton.unit_ref(&self.dwarf));
        let mut frames: Vec<Frame> = Vec::new();
        let mut next = found.next()?;
        while let Some(frame) = next {
            next = found.next()?;
            let inlined = next.is_some();
            let symbol = symbol.filter(|_| !inlined);
            let entry = frame.dw_die_offset.and_then(|offset| offset.to_debug_info_offset(&unit.header));
            let id = match (entry, symbol) {
                (Some(entry), _) => FrameId::of_entry(unit.dwo_id, entry.0),
                (None, Some(symbol)) => FrameId::of_symbol(symbol.address),
                (None, None) => FrameId(Identity::Unknown),
            };
            let (name, declaration) = self.described.entry(id).or_insert_with(|| {
                let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
                let declaration = frame.dw_die_offset.and_then(|offset| {
                    let (file, line) = declaration(unit, offset)?;
                    Some(Location { file: self.paths.of_file(files, file)?, line, column: 0 })
                });
                (frame_name(name.as_deref(), symbol), declaration)
            });
            let location = frame.location.and_then(|location| {
                let (line, column) = (location.line.unwrap_or(0), location.column.unwrap_or(0));
                Some(Location { file: self.paths.intern(location.file?), line, column })
            });
            if let Some(inner) = frames.last_mut() {
                inner.call_site.clone_from(&location);
            }
            let (name, declaration) = (name.clone(), declaration.clone());
            frames.push(Frame { id, name, location, call_site: None, declaration, inlined });
        }
        Ok(frames)
    }
}

/// Finishes a look-up, which may ask for split units.
fn with_split<L: LookupContinuation<Buf = Reader>>(mut lookup: LookupResult<L>, split: &SplitUnits) -> L::Output {
    loop {
        lookup = match lookup {
            LookupResult::Output(output) => return output,
            LookupResult::Load { load, continuation } => {
                continuation.resume(split.found.get(&load.dwo_id).map(|(dwarf, _)| dwarf.clone()))
            }
        };
    }
}

pub(crate) fn check_depth(dwarf: &gimli::Dwarf<Reader>) -> Result<()> {
    let mut units = dwarf.units();
    while let Ok(Some(header)) = units.next() {
        // Damage in one unit should not cost the lines of the others.
        if is_too_deep(dwarf, &header) == Ok(true) {
            return Err(Error::DamagedDebugInfo(format!("its scopes nest deeper than the limit of {MAX_DEPTH}")));
        }
    }
    Ok(())
}

fn is_too_deep(dwarf: &gimli::Dwarf<Reader>, unit: &gimli::UnitHeader<Reader>) -> gimli::Result<bool> {
    let abbreviations = dwarf.abbreviations(unit)?;
    let mut entries = unit.entries_raw(&abbreviations, None)?;
    while !entries.is_empty() && entries.next_depth() <= MAX_DEPTH {
        if let Some(abbreviation) = entries.read_abbreviation()? {
            entries.skip_attributes(abbreviation.attributes())?;
        }
    }
    Ok(entries.next_depth() > MAX_DEPTH)
}

/// Clang moves the body of an OpenCL kernel to a function of its own and inlines that back. The user wrote only one.
pub(crate) fn merge_opencl_body(frames: &mut Vec<Frame>) {
    if let [.., body, kernel] = &mut frames[..]
        && is_opencl_body(body, kernel)
    {
        kernel.location = body.location.take();
        frames.remove(frames.len() - 2);
    }
}

/// With line tables only, the body has the kernel's own name.
fn is_opencl_body(body: &Frame, kernel: &Frame) -> bool {
    let is_opencl = body.call_site.as_ref().is_some_and(|call| call.file.ends_with(".cl"));
    body.name.strip_prefix("__clang_ocl_kern_imp_") == Some(&kernel.name) || is_opencl && body.name == kernel.name
}

/// Prefers a mangled symbol, as `-gline-tables-only` records names without scope or parameters.
fn frame_name(recorded: Option<&str>, symbol: Option<&Function>) -> Arc<str> {
    match (recorded, symbol) {
        (_, Some(symbol)) if recorded.is_none() || symbol.name.starts_with("_Z") => symbol.demangled().into(),
        (Some(name), _) => demangle(name).into(),
        (None, _) => "(unnamed)".into(),
    }
}

/// The number of the file, and the line.
fn declaration(unit: UnitRef<'_, Reader>, mut offset: UnitOffset) -> Option<(u64, u32)> {
    // A definition repeats only those of the two that differ from its declaration's.
    let (mut file, mut line) = (None, None);
    for _ in 0..MAX_REFERENCES {
        let entry = unit.entry(offset).ok()?;
        line = line.or_else(|| entry.attr_value(gimli::DW_AT_decl_line)?.udata_value());
        if let Some(AttributeValue::FileIndex(index)) = entry.attr_value(gimli::DW_AT_decl_file) {
            file = file.or(Some(index));
        }
        if let (Some(file), Some(line)) = (file, line) {
            return Some((file, line.try_into().ok()?));
        }
        let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
        offset = match origin.or_else(|| entry.attr_value(gimli::DW_AT_specification))? {
            AttributeValue::UnitRef(offset) => offset,
            AttributeValue::DebugInfoRef(offset) => offset.to_unit_offset(&unit.header)?,
            _ => return None,
        };
    }
    None
}
