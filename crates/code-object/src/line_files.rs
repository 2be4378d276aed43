//! What line tables say about whole source files.

use std::collections::BTreeMap;
use std::sync::Arc;

use file_bytes::Bytes;
use gimli::{Reader as _, UnitRef};
use rustc_hash::FxHashMap;

use crate::dwarf::Reader;

/// The MD5 digest of a source file, which DWARF 5 can hold.
pub type Checksum = [u8; 16];

/// What the compiler recorded about a source file, beyond its path.
#[derive(Clone, Debug, Default)]
pub struct RecordedFile {
    /// Its checksum, if any. There are several if the file changed between the builds of two units.
    pub checksums: Vec<Checksum>,
    /// Its text, from `-gembed-source`.
    pub embedded: Option<Bytes>,
}

/// Every file in the line tables of `dwarf`, by its path.
pub(crate) fn recorded_files(dwarf: &gimli::Dwarf<Reader>, paths: &mut Paths) -> FxHashMap<Arc<str>, RecordedFile> {
    let mut files = FxHashMap::<_, RecordedFile>::default();
    for unit in units(dwarf) {
        let unit = unit.unit_ref(dwarf);
        let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else { continue };
        for (index, entry) in entries(header) {
            let Some(path) = paths.of_file(unit, index) else { continue };
            let file = files.entry(path).or_default();
            // Zeros stand for a file that the compiler had no checksum of.
            if header.file_has_md5() && *entry.md5() != [0; 16] && !file.checksums.contains(entry.md5()) {
                file.checksums.push(*entry.md5());
            }
            let text = entry.source().and_then(|text| unit.attr_string(text).ok()).filter(|text| !text.is_empty());
            file.embedded = file.embedded.take().or_else(|| Some(text?.to_vec().into()));
        }
    }
    files
}

/// The lines of the file at `path` that have code, each with one of its addresses.
pub(crate) fn lines_of(dwarf: &gimli::Dwarf<Reader>, paths: &mut Paths, path: &str) -> BTreeMap<u32, u64> {
    let mut lines = BTreeMap::new();
    for unit in units(dwarf) {
        let unit = unit.unit_ref(dwarf);
        let Some(program) = &unit.line_program else { continue };
        let is_wanted = |&index: &u64| paths.of_file(unit, index).is_some_and(|found| *found == *path);
        let indices: Vec<u64> = entries(program.header()).map(|(index, _)| index).filter(is_wanted).collect();
        let mut rows = program.clone().rows();
        while !indices.is_empty()
            && let Ok(Some((_, row))) = rows.next_row()
        {
            let line = row.line().and_then(|line| u32::try_from(line.get()).ok());
            if let Some(line) = line.filter(|_| !row.end_sequence() && indices.contains(&row.file_index())) {
                lines.entry(line).or_insert(row.address());
            }
        }
    }
    lines
}

/// The units that can be read.
pub(crate) fn units(dwarf: &gimli::Dwarf<Reader>) -> impl Iterator<Item = gimli::Unit<Reader>> {
    headers(dwarf).filter_map(|header| dwarf.unit(header).ok())
}

pub(crate) fn headers(dwarf: &gimli::Dwarf<Reader>) -> impl Iterator<Item = gimli::UnitHeader<Reader>> {
    let mut headers = dwarf.units();
    std::iter::from_fn(move || headers.next().ok()?)
}

/// Files count from 0 in DWARF 5, and from 1 before.
fn entries(header: &gimli::LineProgramHeader<Reader>) -> impl Iterator<Item = (u64, &gimli::FileEntry<Reader>)> {
    (u64::from(header.version() < 5)..).zip(header.file_names())
}

/// One shared, tidied copy of each path.
#[derive(Default)]
pub(crate) struct Paths(FxHashMap<Box<str>, Arc<str>>);

impl Paths {
    pub(crate) fn intern(&mut self, path: &str) -> Arc<str> {
        if let Some(file) = self.0.get(path) {
            return file.clone();
        }
        // `dir/./a.h` and `dir/a.h` are one file. `..` stays, since it may follow a link.
        let tidy: std::path::PathBuf = std::path::Path::new(path).components().collect();
        self.0.entry(path.into()).or_insert(tidy.to_string_lossy().into()).clone()
    }

    /// The path of the file at `index` in the line table of `unit`.
    pub(crate) fn of_file(&mut self, unit: UnitRef<'_, Reader>, index: u64) -> Option<Arc<str>> {
        let header = unit.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let directory = file.directory(header).filter(|_| file.directory_index() != 0);
        let directory = directory.and_then(|directory| unit.attr_string(directory).ok());
        let name = unit.attr_string(file.path_name()).ok()?;
        let mut path = std::path::PathBuf::new();
        for part in [unit.comp_dir.clone(), directory, Some(name)].into_iter().flatten() {
            path.push(&*part.to_string_lossy().ok()?);
        }
        Some(self.intern(path.to_str()?))
    }
}
