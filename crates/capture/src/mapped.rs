//! A trace file in memory, whose pages can be given back behind the decoder.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;

use memmap2::{Mmap, UncheckedAdvice};

/// A file as a slice of bytes.
#[derive(Debug)]
pub struct Mapped {
    file: File,
    map: Mmap,
}

impl Mapped {
    /// Maps all of it.
    pub fn open(path: &Path) -> io::Result<Mapped> {
        let file = File::open(path)?;
        // SAFETY: profilers only append to a trace, which leaves the mapped bytes alone. The decoder takes any bytes.
        let map = unsafe { Mmap::map(&file)? };
        Ok(Mapped { file, map })
    }

    /// Takes these bytes out of resident memory. They can still be read.
    pub fn release(&self, bytes: Range<usize>) {
        // A fault also maps the neighbours of its page, including those that were released just before.
        const REMAPPED: usize = 2 << 20;
        let (start, end) = (bytes.start.saturating_sub(REMAPPED), bytes.end.min(self.map.len()));
        if start < end {
            // SAFETY: the mapping is read-only and backed by the file, so a dropped page reads the same again.
            // Failure only means that the pages stay.
            let _ = unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start) };
        }
    }

    /// The file's size now, which may be more than was mapped.
    pub(crate) fn current_size(&self) -> u64 {
        self.file.metadata().map_or(self.map.len() as u64, |metadata| metadata.len())
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map
    }
}
