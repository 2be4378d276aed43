use std::collections::VecDeque;
use std::path::Path;

use file_bytes::Bytes;

use crate::{CodeObject, Error, Result, SplitFiles, bundle, elf, split_dwarf};

/// Where a HIP executable or library keeps its bundles, one for each translation unit.
const BUNDLE_SECTION: &str = ".hip_fatbin";

/// Every code object in a file.
///
/// A bare object gives itself, and an offload bundle gives one object per GPU target. A HIP executable gives its CPU
/// object first and then those of its bundles, which are decompressed one at a time as the iterator reaches them.
/// A damaged bundle gives one error and ends the iteration.
#[derive(Debug)]
pub struct Objects {
    outer: Option<CodeObject>,
    entries: VecDeque<Bytes>,
    bundles: Option<Bytes>,
    split_files: Option<SplitFiles>,
}

impl Objects {
    /// Maps the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::parse(Bytes::open(path.as_ref())?)?.with_split_files(split_dwarf::beside(path.as_ref())))
    }

    /// Reads a file that is already in memory.
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self> {
        Self::new(bytes.into())
    }

    /// As [`CodeObject::with_split_files`], for each object.
    pub fn with_split_files(self, files: SplitFiles) -> Self {
        Self { split_files: Some(files), ..self }
    }

    fn new(bytes: Bytes) -> Result<Self> {
        if bundle::is_bundle(&bytes) {
            let mut objects = Self { outer: None, entries: VecDeque::new(), bundles: Some(bytes), split_files: None };
            objects.refill()?;
            return if objects.entries.is_empty() { Err(Error::NoCodeInBundle) } else { Ok(objects) };
        }
        let outer = CodeObject::new(bytes)?;
        let bundles = outer.elf().and_then(|elf| elf.section(BUNDLE_SECTION)).map(|section| section.bytes.clone());
        Ok(Self { outer: Some(outer), entries: VecDeque::new(), bundles, split_files: None })
    }

    /// Reads bundles until one holds machine code, or none is left.
    fn refill(&mut self) -> Result<()> {
        while self.entries.is_empty() {
            let Some(mut rest) = self.bundles.take() else { break };
            let Some(padding) = rest.iter().position(|&byte| byte != 0) else { break };
            rest.advance(padding);
            let bundle = bundle::read(&rest)?;
            self.entries.extend(bundle.entries.into_iter().filter(|entry| entry.starts_with(elf::MAGIC)));
            rest.advance(bundle.size);
            self.bundles = Some(rest);
        }
        Ok(())
    }
}

impl Iterator for Objects {
    type Item = Result<CodeObject>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = match self.outer.take() {
            Some(outer) => Ok(outer),
            None => self.refill().map(|()| self.entries.pop_front()).transpose()?.and_then(CodeObject::new),
        };
        Some(next.map(|object| self.split_files.iter().cloned().fold(object, CodeObject::with_split_files)))
    }
}
