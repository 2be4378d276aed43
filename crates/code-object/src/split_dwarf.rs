//! Finds the entries that `-gsplit-dwarf` moves out of a code object: all but its line tables.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use file_bytes::Bytes;
use gimli::{DwoId, LittleEndian, Reader as _, UnitHeader, UnitType};
use rustc_hash::FxHashMap;

use crate::Result;
use crate::dwarf::{Reader, check_depth};
use crate::elf::Elf;
use crate::line_files::{headers, units};

/// The `.dwo` and `.dwp` files that lie with a code object. Their names do not matter, since units have IDs.
#[derive(Clone)]
pub struct SplitFiles(Arc<dyn Fn() -> Vec<Bytes> + Send + Sync>);

impl SplitFiles {
    /// `find` is called only for an object whose DWARF is split.
    pub fn new(find: impl Fn() -> Vec<Bytes> + Send + Sync + 'static) -> SplitFiles {
        SplitFiles(Arc::new(find))
    }
}

impl std::fmt::Debug for SplitFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SplitFiles")
    }
}

/// The [`SplitFiles`] in the folder of the file at `path`.
pub(crate) fn beside(path: &Path) -> SplitFiles {
    let folder = Path::new(".").join(path).with_file_name("");
    SplitFiles::new(move || {
        let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let is_split = |path: &PathBuf| path.extension().is_some_and(|found| found == "dwo" || found == "dwp");
        paths.filter(is_split).filter_map(|path| Bytes::open(&path).ok()).collect()
    })
}

/// The split units of one code object.
#[derive(Default)]
pub(crate) struct SplitUnits {
    /// With each, the unit that stands for it in the code object, and has its line table.
    pub found: FxHashMap<DwoId, (Arc<gimli::Dwarf<Reader>>, gimli::Unit<Reader>)>,
    /// The recorded paths of those that were not found.
    pub missing: Vec<PathBuf>,
}

impl SplitUnits {
    pub(crate) fn load(dwarf: &gimli::Dwarf<Reader>, nearby: Option<&SplitFiles>) -> SplitUnits {
        let open = |bytes| SplitFile::parse(bytes, dwarf).ok();
        let nearby =
            LazyCell::new(|| nearby.into_iter().flat_map(|files| files.0()).filter_map(open).collect::<Vec<_>>());
        let mut split = SplitUnits::default();
        // DWARF 4 has no type for them.
        let may_be_skeleton =
            |header: &UnitHeader<Reader>| header.version() < 5 || matches!(header.type_(), UnitType::Skeleton(_));
        for skeleton in headers(dwarf).filter(may_be_skeleton).filter_map(|header| dwarf.unit(header).ok()) {
            let Some(id) = skeleton.dwo_id else { continue };
            let name = skeleton.dwo_name().ok().flatten().and_then(|name| dwarf.attr_string(&skeleton, name).ok());
            let parts = [skeleton.comp_dir.clone(), name].into_iter().flatten();
            let path: PathBuf = parts.filter_map(|part| Some(part.to_string_lossy().ok()?.into_owned())).collect();
            let recorded = Bytes::open(&path).ok().and_then(open).and_then(|file| file.unit(id, dwarf));
            let unit = recorded.or_else(|| nearby.iter().find_map(|file| file.unit(id, dwarf)));
            match unit.filter(|unit| check_depth(unit).is_ok()) {
                Some(unit) => drop(split.found.insert(id, (unit, skeleton))),
                None => split.missing.push(path),
            }
        }
        split
    }
}

enum SplitFile {
    Single(Option<DwoId>, Arc<gimli::Dwarf<Reader>>),
    Package(Box<gimli::DwarfPackage<Reader>>),
}

impl SplitFile {
    fn parse(bytes: Bytes, parent: &gimli::Dwarf<Reader>) -> Result<SplitFile> {
        let elf = Elf::parse(bytes)?;
        let empty = Reader::new(Vec::new().into(), LittleEndian);
        let section = |id: gimli::SectionId| match id.dwo_name().and_then(|name| elf.section(name)) {
            Some(section) => section.contents().map(|bytes| Reader::new(bytes, LittleEndian)),
            None => Ok(empty.clone()),
        };
        if elf.section(".debug_cu_index").is_some() {
            return Ok(SplitFile::Package(Box::new(gimli::DwarfPackage::load(section, empty.clone())?)));
        }
        let mut dwarf = gimli::Dwarf::load(section)?;
        dwarf.make_dwo(parent);
        let id = units(&dwarf).next().and_then(|unit| unit.dwo_id);
        Ok(SplitFile::Single(id, Arc::new(dwarf)))
    }

    fn unit(&self, id: DwoId, parent: &gimli::Dwarf<Reader>) -> Option<Arc<gimli::Dwarf<Reader>>> {
        match self {
            SplitFile::Single(own, dwarf) => (*own == Some(id)).then(|| dwarf.clone()),
            SplitFile::Package(package) => package.find_cu(id, parent).ok().flatten().map(Arc::new),
        }
    }
}
