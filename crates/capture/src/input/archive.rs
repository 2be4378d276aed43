//! Reads zip and tar files. Members' names are only ever keys, so none can reach the file system.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use file_bytes::Bytes;

use super::unpack::{Compression, Spool, Stream, Unpacker};
use super::{START_BYTES, has_extension, plain_path};
use crate::{Error, limits};

const TAR_SIGNATURE: Range<usize> = 257..262;
/// The tar library holds a long name or an extended header in memory whole.
const MOST_HEADER_BYTES: u64 = 1 << 20;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub(crate) fn is_archive_name(path: &Path) -> bool {
    has_extension(&plain_path(path), &["zip", "tar", "tgz", "tzst"])
}

/// `run` for `run.tar.gz`, and any other path as it is.
pub(crate) fn without_archive_extension(path: &Path) -> PathBuf {
    if is_archive_name(path) { plain_path(path).with_extension("") } else { path.to_owned() }
}

/// What an archive holds.
#[derive(Debug, Default)]
pub(crate) struct Archive {
    /// Its files, each with its contents if those were wanted and can be had.
    pub members: BTreeMap<PathBuf, Option<Bytes>>,
    /// The archive or members that could not be read whole, each with the reason.
    pub damage: Vec<(PathBuf, String)>,
}

impl Archive {
    /// `None` if `stored`, the file at `path`, is no archive.
    pub(super) fn open(
        path: &Path,
        stored: &Bytes,
        unpacker: &Unpacker,
        wanted: fn(&Path) -> bool,
    ) -> Result<Option<Archive>, Error> {
        let stream = || match Compression::of(stored) {
            Some(method) => method.reader(path, stored),
            None => Ok(Box::new(Stream::new(stored)) as Box<dyn Read>),
        };
        let mut start = Vec::new();
        // A stream that is too damaged to begin is no archive, and is reported as a file.
        let _ = stream()?.take(START_BYTES as u64).read_to_end(&mut start);
        let is_zip = matches!(stored[..], [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]);
        if !is_zip && start.get(TAR_SIGNATURE) != Some(b"ustar") {
            return Ok(None);
        }
        let (members, damage) = Default::default();
        let mut reader = Reader { path, unpacker, wanted, spool: Spool::new(path)?, count: 0, members, damage };
        if is_zip { reader.read_zip(stored) } else { reader.read_tar(stream()?) }?;
        reader.finish().map(Some)
    }
}

enum Member {
    /// Its bytes in the spool.
    Kept(Range<u64>),
    Link(PathBuf),
    Passed,
}

struct Reader<'a> {
    path: &'a Path,
    unpacker: &'a Unpacker,
    wanted: fn(&Path) -> bool,
    spool: Spool<'a>,
    /// Entries of every kind so far.
    count: usize,
    members: BTreeMap<PathBuf, Member>,
    damage: Vec<(PathBuf, String)>,
}

impl Reader<'_> {
    fn read_zip(&mut self, stored: &Bytes) -> Result<(), Error> {
        let damaged = |error| Error::file(self.path, format!("the zip file is cut or damaged ({error})"));
        let mut zip = zip::ZipArchive::new(Stream::new(stored)).map_err(damaged)?;
        // The sizes are known ahead, so an archive past the limit is refused before anything is unpacked.
        let mut files = Vec::new();
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(damaged)?;
            self.count_entry(entry.size())?;
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            files.extend((!entry.is_dir()).then(|| (index, self.member_path(Path::new(&name)), entry.is_symlink())));
        }
        for (index, path, is_link) in files {
            match zip.by_index(index) {
                Ok(entry) if is_link => {
                    let target = io::read_to_string(entry.take(MOST_HEADER_BYTES)).unwrap_or_default();
                    self.add_symbolic_link(path, Path::new(&target));
                }
                Ok(mut entry) => drop(self.add_file(path, entry.size(), &mut entry)?),
                Err(error) if (self.wanted)(&path) => self.damage.push((path, error.to_string())),
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn read_tar(&mut self, stream: impl Read) -> Result<(), Error> {
        let allowance = std::cell::Cell::new(MOST_HEADER_BYTES);
        let mut tar = tar::Archive::new(Rationed { stream, allowance: &allowance });
        let mut damage = None;
        for entry in tar.entries().map_err(|error| Error::file(self.path, error))? {
            let Ok(mut entry) = entry.map_err(|error| damage = Some(error)) else { break };
            self.count_entry(entry.size())?;
            allowance.set(entry.size().saturating_add(MOST_HEADER_BYTES));
            let path = self.member_path(&entry.path().unwrap_or_default());
            let target = entry.link_name().ok().flatten().unwrap_or_default().into_owned();
            match entry.header().entry_type() {
                tar::EntryType::Symlink => self.add_symbolic_link(path, &target),
                tar::EntryType::Link => drop(self.members.insert(path, Member::Link(self.member_path(&target)))),
                tar::EntryType::Regular | tar::EntryType::Continuous | tar::EntryType::GNUSparse => {
                    // What is not read here is skipped on the way to the next header.
                    let was_read = self.add_file(path, entry.size(), &mut entry)?;
                    allowance.set(if was_read { MOST_HEADER_BYTES } else { allowance.get() });
                }
                _ => {}
            }
        }
        // The checksum of a compressed stream comes after the archive's last member.
        let damage =
            damage.or_else(|| io::copy(&mut tar.into_inner().stream.take(MOST_HEADER_BYTES), &mut io::sink()).err());
        self.damage.extend(damage.map(|error| (self.path.to_owned(), error.to_string())));
        Ok(())
    }

    fn count_entry(&mut self, size: u64) -> Result<(), Error> {
        self.count += 1;
        Error::check_size(
            self.path,
            || "the archive".to_owned(),
            self.count,
            "or more entries",
            limits::ARCHIVE_ENTRIES,
        )?;
        self.unpacker.count(self.path, size)
    }

    /// Returns whether the contents were read. What comes before a cut is kept, but not what fails its checksum.
    fn add_file(&mut self, path: PathBuf, size: u64, contents: &mut dyn Read) -> Result<bool, Error> {
        let is_wanted = (self.wanted)(&path);
        let mut member = Member::Passed;
        if is_wanted {
            // The size has been counted. One byte more is asked for, so that the reader gets to check its checksum.
            let (range, error) =
                self.spool.append(&mut contents.take(size + 1), |_| self.unpacker.count(self.path, 0))?;
            let length = range.end - range.start;
            if length != size || error.is_some() {
                let reason =
                    error.as_ref().map_or_else(|| format!("it has {length} of {size} bytes"), ToString::to_string);
                self.damage.push((path.clone(), reason));
            }
            if length <= size && error.is_none_or(|error| error.kind() == io::ErrorKind::UnexpectedEof) {
                member = Member::Kept(range);
            }
        }
        self.members.insert(path, member);
        Ok(is_wanted)
    }

    fn add_symbolic_link(&mut self, path: PathBuf, target: &Path) {
        let folder = path.parent().and_then(|folder| folder.strip_prefix(self.path).ok()).unwrap_or(Path::new(""));
        let target = self.member_path(&folder.join(target));
        self.members.insert(path, Member::Link(target));
    }

    /// The path of a member, below the archive's own whatever its name says.
    fn member_path(&self, name: &Path) -> PathBuf {
        let mut inside = PathBuf::new();
        for part in name.components() {
            match part {
                Component::Normal(part) => inside.push(part),
                Component::ParentDir => drop(inside.pop()),
                Component::Prefix(_) | Component::RootDir | Component::CurDir => {}
            }
        }
        self.path.join(inside)
    }

    fn finish(self) -> Result<Archive, Error> {
        let all = self.spool.finish()?;
        let contents = |first: &Member| {
            let follow = |member: &&Member| if let Member::Link(to) = member { self.members.get(to) } else { None };
            match std::iter::successors(Some(first), follow).take(MOST_LINKS).last()? {
                Member::Kept(range) => all.slice(range.start, range.end - range.start),
                Member::Link(_) | Member::Passed => None,
            }
        };
        let members = self.members.iter().map(|(path, member)| (path.clone(), contents(member))).collect();
        Ok(Archive { members, damage: self.damage })
    }
}

/// Fails once more is read than the current member and the next header can account for.
struct Rationed<'a, R> {
    stream: R,
    allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        let rest = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(rest.ok_or_else(|| io::Error::other("a header is longer than 1 MiB"))?);
        Ok(length)
    }
}
