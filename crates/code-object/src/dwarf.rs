//! Source lines and inline frames.

use std::sync::Arc;

use gimli::{AttributeValue, EndianReader, LittleEndian, Reader as _, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

use crate::bytes::Bytes;
use crate::elf::Elf;
use crate::relocate::Relocator;
use crate::{Error, Function, Location, Result, Vendor, demangle};

type Reader = EndianReader<LittleEndian, Bytes>;

/// How many references from an inlined instance to its definition are followed. Compilers need two.
const MAX_REFERENCES: usize = 8;

/// How deep entries may nest. `addr2line` recurses into inlined calls, and would overflow the stack.
const MAX_DEPTH: isize = 500;

/// Tells apart the frames of one code object: a function inlined at two places has two, even on one source line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameId(Identity);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Identity {
    /// The offset of its entry in `.debug_info`.
    Entry(usize),
    /// The address of a function that has lines but no entry, as in assembly.
    Symbol(u64),
    Unknown,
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
    files: Files,
    /// Names and declarations, since demangling costs more than the rest of a look-up.
    described: FxHashMap<FrameId, (Arc<str>, Option<Location>)>,
}

impl DebugInfo {
    pub(crate) fn load(elf: &Elf, vendor: Vendor) -> Result<Self> {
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
        let mut units = dwarf.units();
        while let Ok(Some(header)) = units.next() {
            // Damage in one unit should not cost the lines of the others.
            if is_too_deep(&dwarf, &header) == Ok(true) {
                return Err(Error::DamagedDebugInfo(format!("its scopes nest deeper than the limit of {MAX_DEPTH}")));
            }
        }
        let dwarf = Arc::new(dwarf);
        let context = addr2line::Context::from_arc_dwarf(Arc::clone(&dwarf))?;
        Ok(Self { dwarf, context, files: Files::default(), described: FxHashMap::default() })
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
        let Some(unit) = self.context.find_dwarf_and_unit(address).skip_all_loads() else { return Ok(Vec::new()) };
        let mut found = self.context.find_frames(address).skip_all_loads()?;
        let mut frames: Vec<Frame> = Vec::new();
        let mut next = found.next()?;
        while let Some(frame) = next {
            next = found.next()?;
            let inlined = next.is_some();
            let symbol = symbol.filter(|_| !inlined);
            let entry = frame.dw_die_offset.and_then(|offset| offset.to_debug_info_offset(&unit.header));
            let id = FrameId(match (entry, symbol) {
                (Some(entry), _) => Identity::Entry(entry.0),
                (None, Some(symbol)) => Identity::Symbol(symbol.address),
                (None, None) => Identity::Unknown,
            });
            let (name, declaration) = self.described.entry(id).or_insert_with(|| {
                let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
                let declaration = frame.dw_die_offset.and_then(|offset| declaration(unit, offset, &mut self.files));
                (frame_name(name.as_deref(), symbol), declaration)
            });
            let location = frame.location.and_then(|location| {
                let (line, column) = (location.line.unwrap_or(0), location.column.unwrap_or(0));
                Some(Location { file: self.files.intern(location.file?), line, column })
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
        && body.name.strip_prefix("__clang_ocl_kern_imp_") == Some(&kernel.name)
    {
        kernel.location = body.location.take();
        frames.remove(frames.len() - 2);
    }
}

/// Prefers a mangled symbol, as `-gline-tables-only` records names without scope or parameters.
fn frame_name(recorded: Option<&str>, symbol: Option<&Function>) -> Arc<str> {
    match (recorded, symbol) {
        (_, Some(symbol)) if recorded.is_none() || symbol.name.starts_with("_Z") => symbol.demangled().into(),
        (Some(name), _) => demangle(name).into(),
        (None, _) => "(unnamed)".into(),
    }
}

fn declaration(unit: UnitRef<'_, Reader>, mut offset: UnitOffset, files: &mut Files) -> Option<Location> {
    // A definition repeats only those of the two that differ from its declaration's.
    let (mut file, mut line) = (None, None);
    for _ in 0..MAX_REFERENCES {
        let entry = unit.entry(offset).ok()?;
        line = line.or_else(|| entry.attr_value(gimli::DW_AT_decl_line)?.udata_value());
        if let Some(AttributeValue::FileIndex(index)) = entry.attr_value(gimli::DW_AT_decl_file) {
            file = file.or(Some(index));
        }
        if let (Some(file), Some(line)) = (file, line) {
            return Some(Location {
                file: files.intern(&file_path(unit, file)?),
                line: line.try_into().ok()?,
                column: 0,
            });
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

fn file_path(unit: UnitRef<'_, Reader>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let directory = file.directory(header).filter(|_| file.directory_index() != 0);
    let directory = directory.and_then(|directory| unit.attr_string(directory).ok());
    let name = unit.attr_string(file.path_name()).ok()?;
    let mut path = std::path::PathBuf::new();
    for part in [unit.comp_dir.clone(), directory, Some(name)].into_iter().flatten() {
        path.push(&*part.to_string_lossy().ok()?);
    }
    path.into_os_string().into_string().ok()
}

/// One shared, tidied copy of each path.
#[derive(Default)]
struct Files(FxHashMap<Box<str>, Arc<str>>);

impl Files {
    fn intern(&mut self, path: &str) -> Arc<str> {
        if let Some(file) = self.0.get(path) {
            return file.clone();
        }
        // `dir/./a.h` and `dir/a.h` are one file. `..` stays, since it may follow a link.
        let tidy: std::path::PathBuf = std::path::Path::new(path).components().collect();
        self.0.entry(path.into()).or_insert(tidy.to_string_lossy().into()).clone()
    }
}
