//! Files and buffers as shared slices of bytes.
//!
//! Files are mapped, so that gigabytes can be read in little memory. Touching a mapped page after its file was shortened
//! would end the process with SIGBUS. Here such pages read as zeros, and [`Bytes::has_lost_pages`] tells the reader.
//!
//! ```
//! use file_bytes::Bytes;
//!
//! let bytes = Bytes::from(b"header, body".to_vec());
//! assert_eq!(&*bytes.slice(8, 4).unwrap(), b"body");
//! ```
#![allow(unsafe_code)]

mod guard;

use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use memmap2::{Mmap, UncheckedAdvice};

use crate::guard::Guard;

enum Storage {
    /// The guard comes first, so that it is dropped while its addresses are still ours.
    Mapped(Guard, Mmap),
    Owned(Vec<u8>),
}

/// A part of a mapped file or of a buffer. Clones share it.
#[derive(Clone)]
pub struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

impl Bytes {
    /// Maps the file at `path`.
    pub fn open(path: &Path) -> io::Result<Bytes> {
        // Asked first, since opening a pipe would wait for its writer.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Bytes::map(&File::open(path)?)
    }

    /// Maps all that `file` holds now. The file may then be closed.
    pub fn map(file: &File) -> io::Result<Bytes> {
        // SAFETY: the mapping is read-only. Another process can still change the file, so its readers are parsers
        // that take any bytes, and the guard supplies pages that are cut off.
        let map = unsafe { Mmap::map(file)? };
        Ok(Bytes { range: 0..map.len(), storage: Arc::new(Storage::Mapped(Guard::new(&map), map)) })
    }

    /// `size` bytes from `offset`, if they are all there.
    pub fn slice(&self, offset: u64, size: u64) -> Option<Bytes> {
        let start = self.range.start.checked_add(offset.try_into().ok()?)?;
        let end = start.checked_add(size.try_into().ok()?)?;
        (end <= self.range.end).then(|| Bytes { storage: Arc::clone(&self.storage), range: start..end })
    }

    /// Drops up to `count` bytes from the front.
    pub fn advance(&mut self, count: usize) {
        self.range.start += count.min(self.range.len());
    }

    /// Takes these bytes of a file out of resident memory. They can still be read.
    pub fn release(&self, bytes: Range<usize>) {
        // A fault also maps the neighbours of its page, including those that were released just before.
        const REMAPPED: usize = 2 << 20;
        let (start, end) = (bytes.start.saturating_sub(REMAPPED), bytes.end.min(self.len()));
        if let (Storage::Mapped(_, map), true) = (&*self.storage, start < end) {
            // SAFETY: the mapping is read-only, so a dropped page reads the same again. Failure only means that the
            // pages stay.
            let _ =
                unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, self.range.start + start, end - start) };
        }
    }

    /// Whether some of the file has read as zeros, because it was shortened or its disk failed.
    pub fn has_lost_pages(&self) -> bool {
        matches!(&*self.storage, Storage::Mapped(guard, _) if guard.has_faulted())
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Bytes {
        Bytes { range: 0..bytes.len(), storage: Arc::new(Storage::Owned(bytes)) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &*self.storage {
            Storage::Mapped(_, map) => &map[self.range.clone()],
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
unsafe impl stable_deref_trait::StableDeref for Bytes {}
// SAFETY: a clone shares the storage and has the same range.
unsafe impl stable_deref_trait::CloneStableDeref for Bytes {}

#[test]
fn pages_that_are_cut_off_read_as_zeros() {
    const SIZE: usize = 1 << 20;
    let folder = tempfile::tempdir().unwrap();
    let [cut, whole] = ["cut", "whole"].map(|name| {
        std::fs::write(folder.path().join(name), vec![7; SIZE]).unwrap();
        Bytes::open(&folder.path().join(name)).unwrap()
    });
    File::options().write(true).open(folder.path().join("cut")).unwrap().set_len(1000).unwrap();
    let sum = |bytes: &Bytes| bytes.iter().map(|&byte| usize::from(byte)).sum::<usize>();
    assert_eq!((sum(&cut), cut.has_lost_pages()), (7000, true));
    assert_eq!((sum(&whole), whole.has_lost_pages()), (7 * SIZE, false));
    drop(cut);
    assert!(!Bytes::open(&folder.path().join("cut")).unwrap().has_lost_pages());
}
