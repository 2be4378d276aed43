//! The files of a CPU capture.

use std::fs::File;
use std::path::PathBuf;

use file_bytes::Bytes;
use marker_format::cpu;

use crate::Error;
use crate::input::InputFile;
use crate::markers::check_name;

/// One file that `sqtt record` wrote.
#[derive(Debug)]
pub struct Recording {
    /// Its file.
    pub path: PathBuf,
    /// Its markers and threads.
    pub index: cpu::Capture,
    contents: Contents,
}

#[derive(Debug)]
enum Contents {
    /// Threads read their blocks from all over the file, so mapping it would keep too much of it in memory.
    File(File),
    Unpacked(Bytes),
}

impl cpu::Source for Contents {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        match self {
            Contents::File(file) => file.read_at(offset, buffer),
            Contents::Unpacked(bytes) => {
                let count = bytes[..].read_at(offset, buffer);
                bytes.release(0..bytes.len());
                count
            }
        }
    }
}

impl Recording {
    pub(crate) fn open(file: &InputFile) -> Result<Recording, Error> {
        let (path, bytes) = (&file.path, file.bytes()?);
        let contents = match file.live_size() {
            Some(_) => Contents::File(File::open(path).map_err(|error| Error::file(path, error))?),
            None => Contents::Unpacked(bytes),
        };
        let index = cpu::Capture::open(&contents).map_err(|error| Error::file(path, error))?;
        index.markers.iter().try_for_each(|marker| check_name(path, &marker.name, marker.source.as_deref()))?;
        Ok(Recording { path: path.to_owned(), index, contents })
    }

    /// What [`cpu::Capture::replay`] reads.
    pub fn bytes(&self) -> &impl cpu::Source {
        &self.contents
    }
}
