//! Where bytes come from: files on disk, members of archives and buffers in memory, compressed or not.

mod archive;
mod unpack;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use file_bytes::Bytes;

pub(crate) use self::archive::{Archive, is_archive_name, without_archive_extension};
use self::unpack::{Compression, Unpacker};
use crate::{Cancel, Error, limits};

/// Enough of a file to tell its kind. A tar file's signature ends at byte 262.
const START_BYTES: usize = 512;

/// One file of a capture.
#[derive(Debug)]
pub(crate) struct InputFile {
    /// For a member of an archive, this leads through the archive as if that were a folder.
    pub path: PathBuf,
    /// `None` for a file on disk, which is mapped only while it is read.
    held: Option<Bytes>,
    unpacked: OnceLock<Result<Bytes, Error>>,
    unpacker: Arc<Unpacker>,
}

impl InputFile {
    /// Its path without an extension such as `.gz`.
    pub fn plain_path(&self) -> Cow<'_, Path> {
        plain_path(&self.path)
    }

    pub fn is_on_disk(&self) -> bool {
        self.held.is_none()
    }

    /// Its contents. A compressed file is unpacked the first time.
    pub fn bytes(&self) -> Result<Bytes, Error> {
        if let Some(unpacked) = self.unpacked.get() {
            return unpacked.clone();
        }
        let stored = self.stored()?;
        match Compression::of(&stored) {
            None => Ok(stored),
            Some(method) => self.unpacked.get_or_init(|| self.unpacker.file(&self.path, method, &stored)).clone(),
        }
    }

    /// The size of its contents.
    pub fn size(&self) -> Result<u64, Error> {
        if Compression::of(&self.start()?).is_some() { Ok(self.bytes()?.len() as u64) } else { Ok(self.stored_size()) }
    }

    /// Its size without unpacking it, or 0 if it is not there.
    pub fn stored_size(&self) -> u64 {
        let on_disk = || fs::metadata(&self.path).map_or(0, |metadata| metadata.len());
        self.held.as_ref().map_or_else(on_disk, |bytes| bytes.len() as u64)
    }

    /// The size now of a file that [`bytes`](Self::bytes) maps as it is, and that others may therefore change under us.
    pub fn live_size(&self) -> Option<u64> {
        let is_live = self.held.is_none() && self.unpacked.get().is_none();
        is_live.then(|| fs::metadata(&self.path).ok()).flatten().map(|metadata| metadata.len())
    }

    /// Whether it was compressed, and its stream broke off. Its contents are then those before the break.
    pub fn is_cut(&self) -> bool {
        self.unpacker.was_cut(&self.path)
    }

    /// Its bytes as they are stored, compressed or not.
    pub fn stored(&self) -> Result<Bytes, Error> {
        self.held.clone().map_or_else(|| Bytes::open(&self.path).map_err(|error| Error::file(&self.path, error)), Ok)
    }

    /// Its first bytes as they are stored.
    fn start(&self) -> Result<Vec<u8>, Error> {
        if let Some(bytes) = &self.held {
            return Ok(bytes[..bytes.len().min(START_BYTES)].to_vec());
        }
        let read = || -> io::Result<Vec<u8>> {
            if !self.path.metadata()?.is_file() {
                return Err(io::Error::other("not a regular file"));
            }
            let mut start = vec![0; START_BYTES];
            let length = fs::File::open(&self.path)?.read_at(&mut start, 0)?;
            start.truncate(length);
            Ok(start)
        };
        read().map_err(|error| Error::file(&self.path, error))
    }
}

/// The contents of one file, unpacked if it is compressed.
pub fn read_file(path: &Path) -> Result<Bytes, Error> {
    Files::new(Cancel::default(), limits::UNPACKED_BYTES).at(path).bytes()
}

/// `path` without an extension such as `.gz`.
pub(crate) fn plain_path(path: &Path) -> Cow<'_, Path> {
    if has_extension(path, &["gz", "zst", "xz", "bz2", "lz4"]) { path.with_extension("").into() } else { path.into() }
}

/// Whether `path` ends in one of `extensions`, in capitals or not.
pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

/// Hidden files are an editor's or a file manager's, such as the `._name.att` of a copy through macOS.
pub(crate) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The files that a capture can reach by path: those on disk, and those that are held for it.
#[derive(Debug)]
pub(crate) struct Files {
    held: BTreeMap<PathBuf, Arc<InputFile>>,
    unpacker: Arc<Unpacker>,
}

impl Files {
    pub fn new(cancel: Cancel, unpacked_limit: u64) -> Files {
        Files { held: BTreeMap::new(), unpacker: Arc::new(Unpacker::new(cancel, unpacked_limit)) }
    }

    /// Makes `bytes` the file at `path`.
    pub fn hold(&mut self, path: &Path, bytes: Bytes) -> Arc<InputFile> {
        let file = self.file(path, Some(bytes));
        self.held.insert(path.to_owned(), file.clone());
        file
    }

    /// The file at `path`, which need not exist.
    pub fn at(&self, path: &Path) -> Arc<InputFile> {
        self.held.get(path).cloned().unwrap_or_else(|| self.file(path, None))
    }

    /// The file at `path`, or else its compressed form.
    pub fn find(&self, path: &Path) -> Option<Arc<InputFile>> {
        let paths = ["", ".gz", ".zst"].into_iter().map(|extension| {
            let mut name = path.as_os_str().to_owned();
            name.push(extension);
            PathBuf::from(name)
        });
        paths.into_iter().find(|path| self.held.contains_key(path) || path.is_file()).map(|path| self.at(&path))
    }

    /// The paths of the files directly in `folder`, sorted, without hidden ones.
    pub fn paths_in(&self, folder: &Path) -> Vec<PathBuf> {
        let held = self.held_below(folder).filter(|path| folder_of(path) == folder).map(Path::to_owned);
        visible(on_disk(folder).chain(held))
    }

    /// As [`paths_in`](Self::paths_in), for the folders in it.
    pub fn folders_in(&self, folder: &Path) -> Vec<PathBuf> {
        let held =
            self.held_below(folder).map(folder_of).filter(|below| *below != folder && folder_of(below) == folder);
        visible(on_disk(folder).filter(|path| path.is_dir()).chain(held.map(Path::to_owned)))
    }

    fn held_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        // A buffer's name may have no folder at all.
        let start = if folder == Path::new(".") { Path::new("") } else { folder };
        let paths =
            self.held.range::<Path, _>((Bound::Included(start), Bound::Unbounded)).map(|(path, _)| path.as_path());
        paths.take_while(move |path| path.starts_with(start))
    }

    /// Unpacks `file` if it is an archive, and holds those of its members that are `wanted`.
    pub fn open_archive(&mut self, file: &InputFile, wanted: fn(&Path) -> bool) -> Result<Option<Archive>, Error> {
        let archive = Archive::open(&file.path, &file.stored()?, &self.unpacker, wanted)?;
        let Some(archive) = archive else { return Ok(None) };
        let reasons: BTreeMap<_, _> = archive.damage.iter().map(|(path, reason)| (path, reason)).collect();
        for (path, bytes) in archive.members.iter().filter(|(path, bytes)| bytes.is_some() || wanted(path)) {
            let member = self.hold(path, bytes.clone().unwrap_or_else(|| Vec::new().into()));
            if bytes.is_none() {
                let reason = reasons.get(path).map_or("it links to a file that the archive lacks".into(), |reason| {
                    format!("it cannot be unpacked ({reason})")
                });
                member.unpacked.get_or_init(|| Err(Error::file(path, reason)));
            }
        }
        Ok(Some(archive))
    }

    fn file(&self, path: &Path, held: Option<Bytes>) -> Arc<InputFile> {
        Arc::new(InputFile { path: path.to_owned(), held, unpacked: OnceLock::new(), unpacker: self.unpacker.clone() })
    }
}

fn on_disk(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn visible(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.filter(|path| !is_hidden(path)).collect::<BTreeSet<_>>().into_iter().collect()
}
