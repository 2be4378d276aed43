use std::collections::VecDeque;
use std::path::Path;

use crate::bytes::Bytes;
use crate::{CodeObject, Error, Result, bundle, elf};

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
}

impl Objects {
    /// Maps the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Bytes::open(path.as_ref())?)
    }

    /// Reads a file that is already in memory.
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        Self::new(bytes.into())
    }

    fn new(bytes: Bytes) -> Result<Self> {
        if bundle::is_bundle(&bytes) {
            let mut objects = Self { outer: None, entries: VecDeque::new(), bundles: Some(bytes) };
            objects.refill()?;
            return if objects.entries.is_empty() { Err(Error::NoCodeInBundle) } else { Ok(objects) };
        }
        let outer = CodeObject::new(bytes)?;
        let bundles = outer.elf().section(BUNDLE_SECTION).map(|section| section.bytes.clone());
        Ok(Self { outer: Some(outer), entries: VecDeque::new(), bundles })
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
        if let Some(outer) = self.outer.take() {
            return Some(Ok(outer));
        }
        match self.refill() {
            Ok(()) => self.entries.pop_front().map(CodeObject::new),
            Err(error) => Some(Err(error)),
        }
    }
}
