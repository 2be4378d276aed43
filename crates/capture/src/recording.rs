//! The files of a CPU capture.

use std::fs::File;
use std::path::{Path, PathBuf};

use marker_format::cpu;

use crate::Error;
use crate::markers::check_name;

/// One file that `sqtt record` wrote.
#[derive(Debug)]
pub struct Recording {
    /// Its file.
    pub path: PathBuf,
    /// Its markers and threads.
    pub index: cpu::Capture,
    file: File,
}

impl Recording {
    pub(crate) fn open(path: &Path) -> Result<Recording, Error> {
        let file = File::open(path).map_err(|error| Error::file(path, error))?;
        let index = cpu::Capture::open(&file).map_err(|error| Error::file(path, error))?;
        index.markers.iter().try_for_each(|marker| check_name(path, &marker.name, marker.source.as_deref()))?;
        Ok(Recording { path: path.to_owned(), index, file })
    }

    /// What [`cpu::Capture::replay`] reads.
    pub fn bytes(&self) -> &impl cpu::Source {
        &self.file
    }
}
