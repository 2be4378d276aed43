//! A shared, immutable slice of a file or buffer.

#![allow(unsafe_code)]

use std::fmt;
use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

use crate::Result;

enum Storage {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

#[derive(Clone)]
pub(crate) struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

impl Bytes {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // Asked first, since opening a pipe would wait for its writer.
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::other("not a regular file").into());
        }
        let file = File::open(path)?;
        // SAFETY: the mapping is read-only. As in every linker and debugger, the file must not change while it is read.
        let map = unsafe { Mmap::map(&file)? };
        Ok(Self { range: 0..map.len(), storage: Arc::new(Storage::Mapped(map)) })
    }

    /// `size` bytes from `offset`, if they are all there.
    pub(crate) fn slice(&self, offset: u64, size: u64) -> Option<Self> {
        let start = self.range.start.checked_add(offset.try_into().ok()?)?;
        let end = start.checked_add(size.try_into().ok()?)?;
        (end <= self.range.end).then(|| Self { storage: Arc::clone(&self.storage), range: start..end })
    }

    /// Drops up to `count` bytes from the front.
    pub(crate) fn advance(&mut self, count: usize) {
        self.range.start += count.min(self.range.len());
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), storage: Arc::new(Storage::Owned(bytes)) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.storage {
            Storage::Mapped(map) => &map[self.range.clone()],
            Storage::Owned(bytes) => &bytes[self.range.clone()],
        }
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

// SAFETY: the bytes live behind the `Arc`, so they stay where they are when a `Bytes` moves.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares the storage and has the same range.
unsafe impl gimli::CloneStableDeref for Bytes {}

/// Takes `N` bytes from the front of `input`.
pub(crate) fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = input.split_first_chunk()?;
    *input = rest;
    Some(*head)
}
