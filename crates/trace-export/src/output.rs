//! Files and folders that appear whole or not at all.
//!
//! Output grows in a hidden folder beside its destination, which is on the same file system, and is renamed into place.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// The hidden folders of this process. It is locked while output moves into place, which an interrupt so waits for.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Deletes all unfinished output, then calls `exit`, which should end the process. For a thread that awaits Ctrl-C.
pub fn abandon_output(exit: impl FnOnce()) {
    let folders = unfinished();
    for folder in folders.iter() {
        // Other threads go on creating files by path, until the path is gone.
        let moved = folder.with_extension("abandoned");
        let _ = fs::rename(folder, &moved).and_then(|()| fs::remove_dir_all(&moved));
    }
    exit();
}

/// A hidden folder that is deleted when dropped.
#[derive(Debug)]
struct Staging(PathBuf);

impl Staging {
    fn within(parent: &Path) -> io::Result<Staging> {
        fs::metadata(parent)?;
        let mut folders = unfinished();
        // The library's message would name the temporary path, which means nothing to the user.
        let folder = tempfile::Builder::new().prefix(".sqtt-").tempdir_in(parent).map_err(|error| error.kind())?.keep();
        folders.push(folder.clone());
        Ok(Staging(folder))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mut folders = unfinished();
        let _ = fs::remove_dir_all(&self.0);
        folders.retain(|folder| *folder != self.0);
    }
}

/// A file that replaces its destination only once it is complete.
#[derive(Debug)]
pub(crate) struct OutputFile {
    file: File,
    /// `None` for a pipe or device, which is written in place.
    staged: Option<(Staging, PathBuf)>,
}

impl OutputFile {
    const STAGED_NAME: &str = "output";

    /// Lets `write` fill the file at `path`, where `-` is standard output. The file is not buffered.
    pub fn write<T>(path: &Path, write: impl FnOnce(&mut OutputFile) -> Result<T>) -> Result<T> {
        let mut output = OutputFile::create(path).map_err(Error::writing(path))?;
        let value = write(&mut output)?;
        output.commit().map_err(Error::writing(path))?;
        Ok(value)
    }

    fn create(path: &Path) -> io::Result<OutputFile> {
        if path == Path::new("-") {
            return Ok(OutputFile { file: io::stdout().as_fd().try_clone_to_owned()?.into(), staged: None });
        }
        let old = fs::metadata(path).ok();
        if old.is_some() {
            // A rename would also replace a write-protected file, or a device.
            let file = File::options().append(true).open(path)?;
            if !file.metadata()?.is_file() {
                return Ok(OutputFile { file, staged: None });
            }
        }
        let destination = if old.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let staging = Staging::within(destination.parent().ok_or(io::ErrorKind::IsADirectory)?)?;
        let file = File::create_new(staging.0.join(Self::STAGED_NAME))?;
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        Ok(OutputFile { file, staged: Some((staging, destination)) })
    }

    /// Where scratch files go: beside the output if possible, since `/tmp` is often memory.
    pub fn scratch_folder(&self) -> PathBuf {
        self.staged.as_ref().map_or_else(std::env::temp_dir, |(staging, _)| staging.0.clone())
    }

    fn commit(self) -> io::Result<()> {
        let Some((staging, destination)) = &self.staged else { return Ok(()) };
        if destination.exists() {
            // Network file systems report a full disk only now. Worth the wait when there is a file to lose.
            self.file.sync_data()?;
        }
        let _uninterrupted = unfinished();
        fs::rename(staging.0.join(Self::STAGED_NAME), destination)
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Files and folders that are added to a folder together, once all are complete. Its other contents stay.
#[derive(Debug)]
pub(crate) struct OutputFolder {
    path: PathBuf,
    staging: Staging,
    entries: Mutex<Vec<Entry>>,
}

#[derive(Debug)]
struct Entry {
    /// Relative to the output.
    path: PathBuf,
    /// For a folder: the files in it that an earlier export wrote. All others stay.
    replaceable: Option<BTreeSet<String>>,
}

impl OutputFolder {
    /// Lets `write` add entries to the folder at `path`, which is created if need be.
    pub fn write<T>(path: &Path, write: impl FnOnce(&OutputFolder) -> Result<T>) -> Result<T> {
        let staging = fs::create_dir_all(path).and_then(|()| Staging::within(path)).map_err(Error::writing(path))?;
        let output = OutputFolder { path: path.to_owned(), staging, entries: Mutex::default() };
        let value = write(&output)?;
        output.commit()?;
        Ok(value)
    }

    /// Where to create the file that will replace `path`, which is relative to the output.
    pub fn stage(&self, path: PathBuf) -> PathBuf {
        self.add(Entry { path, replaceable: None })
    }

    /// Where to create a folder whose files will take the place of the `replaceable` ones in the folder `path`.
    pub fn stage_folder(&self, path: PathBuf, replaceable: BTreeSet<String>) -> PathBuf {
        self.add(Entry { path, replaceable: Some(replaceable) })
    }

    fn add(&self, entry: Entry) -> PathBuf {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.push(entry);
        self.staged(entries.len() - 1)
    }

    fn staged(&self, index: usize) -> PathBuf {
        self.staging.0.join(index.to_string())
    }

    fn commit(&self) -> Result<()> {
        let entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let _uninterrupted = unfinished();
        // All that can be refused, or needs disk space, comes before the first deletion.
        let mut changes = Changes::default();
        for (index, entry) in entries.iter().enumerate() {
            let (staged, destination) = (self.staged(index), self.path.join(&entry.path));
            match &entry.replaceable {
                Some(replaceable) if destination.is_dir() => changes.merge(&staged, &destination, replaceable)?,
                _ => changes.renames.push((staged, destination)),
            }
        }
        let mut parents = entries.iter().filter_map(|entry| entry.path.parent());
        parents
            .try_for_each(|parent| fs::create_dir_all(self.path.join(parent)))
            .and_then(|()| changes.deletions.iter().try_for_each(fs::remove_file))
            .and_then(|()| changes.renames.iter().try_for_each(|(from, to)| fs::rename(from, to)))
            .map_err(Error::writing(&self.path))
    }
}

#[derive(Default)]
struct Changes {
    deletions: Vec<PathBuf>,
    renames: Vec<(PathBuf, PathBuf)>,
}

impl Changes {
    /// Plans to swap the `replaceable` files in `folder` for those in `staged`. No other file is even moved.
    fn merge(&mut self, staged: &Path, folder: &Path, replaceable: &BTreeSet<String>) -> Result<()> {
        let list = |path| fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for old in list(folder).map_err(Error::writing(folder))? {
            let name = old.file_name();
            let is_file = old.file_type().is_ok_and(|kind| kind.is_file());
            if is_file && name.to_str().is_some_and(|name| replaceable.contains(name)) {
                self.deletions.push(old.path());
            } else if staged.join(name).exists() {
                return Err(Error::Foreign(old.path()));
            }
        }
        let new = list(staged).map_err(Error::writing(folder))?;
        self.renames.extend(new.iter().map(|new| (new.path(), folder.join(new.file_name()))));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn names(folder: &Path) -> Vec<String> {
        let mut names: Vec<_> =
            fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn full_disk() -> Result<()> {
        Err(Error::writing(Path::new("out"))(io::ErrorKind::StorageFull.into()))
    }

    #[test]
    fn a_failed_file_leaves_the_old_one_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        fs::write(&path, "good").unwrap();
        let result = OutputFile::write(&path, |file| {
            file.write_all(b"half").unwrap();
            full_disk()
        });
        assert!(result.is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "good");
        assert_eq!(names(folder.path()), ["out"]);
    }

    #[test]
    fn a_replaced_file_keeps_its_link_and_permissions() {
        let folder = tempfile::tempdir().unwrap();
        let (path, link) = (folder.path().join("out"), folder.path().join("link"));
        fs::write(&path, "the old text").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        symlink(&path, &link).unwrap();
        OutputFile::write(&link, |file| file.write_all(b"new").map_err(Error::writing(&link))).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(link.is_symlink());
    }

    #[test]
    fn a_folder_gains_all_entries_or_none_and_keeps_the_rest() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        fs::create_dir(path.join("waves")).unwrap();
        fs::write(path.join("waves/stale"), "").unwrap();
        fs::write(path.join("waves/mine"), "").unwrap();
        fs::write(path.join("notes"), "").unwrap();
        let fill = |output: &OutputFolder| {
            let waves = output.stage_folder("waves".into(), ["stale".into(), "fresh".into()].into());
            fs::create_dir(&waves).unwrap();
            fs::write(waves.join("fresh"), "").unwrap();
            fs::write(output.stage("deep/table".into()), "").unwrap();
            Ok(())
        };

        assert!(OutputFolder::write(path, |output| fill(output).and(full_disk())).is_err());
        assert_eq!(names(path), ["notes", "waves"]);
        assert_eq!(names(&path.join("waves")), ["mine", "stale"]);

        OutputFolder::write(path, fill).unwrap();
        assert_eq!(names(path), ["deep", "notes", "waves"]);
        assert_eq!(names(&path.join("waves")), ["fresh", "mine"]);
    }
}
