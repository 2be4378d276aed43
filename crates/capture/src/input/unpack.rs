//! Unpacks into temporary files that have no name, so that nothing is left behind and memory stays bounded.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use file_bytes::Bytes;

use crate::{Cancel, Error};

const BLOCK_BYTES: usize = 256 << 10;

/// How a stream is compressed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Compression {
    Gzip,
    Zstd,
    /// Known only by its name.
    Other(&'static str),
}

impl Compression {
    /// By the signature at the `start` of a file. No trace, code object or JSON file begins like any of these.
    pub fn of(start: &[u8]) -> Option<Compression> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // pzstd begins with a frame that decoders skip.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Other("xz")),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Other("bzip2")),
            [0x04, 0x22, 0x4d, 0x18, ..] => Some(Self::Other("lz4")),
            [b'7', b'z', 0xbc, 0xaf, ..] => Some(Self::Other("7z")),
            [b'R', b'a', b'r', b'!', ..] => Some(Self::Other("RAR")),
            _ => None,
        }
    }

    pub fn reader<'a>(self, path: &Path, packed: &'a Bytes) -> Result<Box<dyn Read + 'a>, Error> {
        let packed = Stream::new(packed);
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(packed).map_err(|error| Error::file(path, error))?;
                // As much as `zstd --long=31` asks for. Only what is unpacked touches that memory.
                decoder.window_log_max(31).map_err(|error| Error::file(path, error))?;
                Box::new(decoder)
            }
            Self::Other(name) => {
                return Err(Error::file(
                    path,
                    format!("compressed with {name}, which sqtt cannot unpack; unpack it first"),
                ));
            }
        })
    }
}

/// Reads a mapped file, and gives its pages back as it goes.
pub(super) struct Stream<'a> {
    bytes: &'a Bytes,
    cursor: io::Cursor<&'a [u8]>,
    released: usize,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a Bytes) -> Stream<'a> {
        Stream { bytes, cursor: io::Cursor::new(bytes), released: 0 }
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const RELEASE_STEP: usize = 4 << 20;
        let position = self.cursor.position() as usize;
        if position.abs_diff(self.released) >= RELEASE_STEP {
            self.bytes.release(std::mem::replace(&mut self.released, position)..position);
        }
        self.cursor.read(buffer)
    }
}

impl io::Seek for Stream<'_> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.cursor.seek(to)
    }
}

/// Keeps all that one capture unpacks within a limit.
#[derive(Debug)]
pub(super) struct Unpacker {
    cancel: Cancel,
    limit: u64,
    used: AtomicU64,
    /// The compressed files so far, each with whether its stream broke off.
    unpacked: Mutex<BTreeMap<PathBuf, bool>>,
}

impl Unpacker {
    pub fn new(cancel: Cancel, limit: u64) -> Unpacker {
        Unpacker { cancel, limit, used: AtomicU64::new(0), unpacked: Mutex::default() }
    }

    /// The contents of the compressed file at `path`. Of one that was cut, that is what comes before the cut.
    pub fn file(&self, path: &Path, method: Compression, packed: &Bytes) -> Result<Bytes, Error> {
        // A zstd frame can say how large it is, which spares unpacking it to find out.
        if zstd::zstd_safe::get_frame_content_size(packed).is_ok_and(|size| size > Some(self.limit)) {
            return Err(self.too_large(path));
        }
        // The files of a viewer folder are unpacked in each pass, but count once.
        let is_new = !self.unpacked().contains_key(path);
        let count = |bytes| self.count(path, if is_new { bytes } else { 0 });
        let mut spool = Spool::new(path)?;
        let is_cut = match spool.append(&mut method.reader(path, packed)?, count)? {
            (_, None) => false,
            (range, Some(error)) if error.kind() == io::ErrorKind::UnexpectedEof && !range.is_empty() => true,
            (_, Some(error)) => return Err(Error::file(path, format!("its compressed data is damaged ({error})"))),
        };
        self.unpacked().insert(path.to_owned(), is_cut);
        spool.finish()
    }

    pub fn was_cut(&self, path: &Path) -> bool {
        self.unpacked().get(path) == Some(&true)
    }

    fn unpacked(&self) -> MutexGuard<'_, BTreeMap<PathBuf, bool>> {
        self.unpacked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn too_large(&self, path: &Path) -> Error {
        Error::UnpacksTooLarge { path: path.to_owned(), limit: self.limit }
    }

    /// Counts more bytes that come out of the file at `path`.
    pub fn count(&self, path: &Path, bytes: u64) -> Result<(), Error> {
        if self.cancel.is_raised() {
            return Err(Error::Cancelled);
        }
        let add = |used: u64| used.checked_add(bytes).filter(|&sum| sum <= self.limit);
        let counted = self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
        counted.map(drop).map_err(|_| self.too_large(path))
    }
}

/// A temporary file that takes the contents of one archive or compressed file.
pub(super) struct Spool<'a> {
    /// What is being unpacked.
    origin: &'a Path,
    file: File,
    length: u64,
    block: Vec<u8>,
}

impl<'a> Spool<'a> {
    pub fn new(origin: &'a Path) -> Result<Spool<'a>, Error> {
        let file = tempfile::tempfile().map_err(|error| no_room(origin, &error))?;
        Ok(Spool { origin, file, length: 0, block: Vec::with_capacity(BLOCK_BYTES) })
    }

    /// Copies `reader`, and asks `allow` about the size of each block. Returns where its bytes are, and why they end
    /// early if they do.
    pub fn append(
        &mut self,
        reader: &mut dyn Read,
        mut allow: impl FnMut(u64) -> Result<(), Error>,
    ) -> Result<(Range<u64>, Option<io::Error>), Error> {
        let start = self.length;
        loop {
            self.block.clear();
            let read = reader.take(BLOCK_BYTES as u64).read_to_end(&mut self.block);
            allow(self.block.len() as u64)?;
            // Trace buffers are often mostly zeros, which stay holes in the file.
            if self.block.iter().any(|&byte| byte != 0) {
                self.file.write_all_at(&self.block, self.length).map_err(|error| no_room(self.origin, &error))?;
            }
            self.length += self.block.len() as u64;
            if !matches!(read, Ok(BLOCK_BYTES)) {
                return Ok((start..self.length, read.err()));
            }
        }
    }

    pub fn finish(self) -> Result<Bytes, Error> {
        let mapped = self.file.set_len(self.length).and_then(|()| Bytes::map(&self.file));
        mapped.map_err(|error| no_room(self.origin, &error))
    }
}

fn no_room(origin: &Path, error: &io::Error) -> Error {
    Error::NoRoom { path: origin.to_owned(), folder: std::env::temp_dir(), reason: error.to_string() }
}
