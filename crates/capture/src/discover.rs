//! Finds the traces and code objects among the paths that a user gives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use marker_format::cpu;
use trace_decoder::Header;
use walkdir::{DirEntry, WalkDir};

use crate::foreign::Foreign;
use crate::input::{Files, InputFile, folder_of, has_extension, is_archive_name, is_hidden, plain_path};
use crate::{CodeFile, Error, Grade, Options, Problem, diagnosis, viewer};

/// What a file in a folder or an archive is taken for, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    GpuTrace,
    CpuCapture,
    Code,
    /// A `.dwo` or `.dwp` file.
    SplitDwarf,
    /// The file that makes its folder one for AMD's viewer.
    ViewerIndex,
    Archive,
    Other,
}

impl Role {
    pub fn of(path: &Path) -> Role {
        let plain = plain_path(path);
        match plain.file_name().unwrap_or_default() {
            name if name == cpu::FILE_NAME => Role::CpuCapture,
            name if name == viewer::INDEX => Role::ViewerIndex,
            _ if has_extension(&plain, &["att"]) => Role::GpuTrace,
            _ if has_extension(&plain, &["out", "hsaco", "co", "elf"]) => Role::Code,
            _ if has_extension(&plain, &["dwo", "dwp"]) => Role::SplitDwarf,
            _ if is_archive_name(path) => Role::Archive,
            _ => Role::Other,
        }
    }
}

/// Whether anything may read this member of an archive. The rest, such as rocprofv3's database, is not unpacked.
fn is_worth_unpacking(path: &Path) -> bool {
    let is_read = !matches!(Role::of(path), Role::Archive | Role::Other) || viewer::is_read(&plain_path(path));
    !is_hidden(path) && (is_read || crate::source::has_source_name(path))
}

#[derive(Debug)]
pub(crate) struct Found {
    pub files: Files,
    pub gpu_traces: Vec<Arc<InputFile>>,
    pub cpu_captures: Vec<Arc<InputFile>>,
    pub viewer_folders: Vec<PathBuf>,
    /// Code that the user named.
    pub given_code: Vec<CodeFile>,
    /// What could not be searched.
    pub problems: Vec<Problem>,
    /// The first file of each kind that is worth naming if no trace turns up.
    foreign: BTreeMap<Foreign, PathBuf>,
    /// Some file is named like a code object.
    has_code: bool,
    /// The device and inode of each folder that has been searched.
    searched: BTreeSet<(u64, u64)>,
}

impl Found {
    pub fn search(options: &Options) -> Result<Found, Error> {
        let mut found = Found {
            files: Files::new(options.cancel.clone(), options.unpack_limit.unwrap_or(crate::limits::UNPACKED_BYTES)),
            gpu_traces: Vec::new(),
            cpu_captures: Vec::new(),
            viewer_folders: Vec::new(),
            given_code: options.code_objects.clone(),
            problems: Vec::new(),
            foreign: BTreeMap::new(),
            has_code: false,
            searched: BTreeSet::new(),
        };
        for buffer in &options.buffers {
            found.files.hold(&buffer.name, buffer.bytes.clone());
            if Role::of(&buffer.name) != Role::Archive || !found.add_archive(&buffer.name)? {
                found.add_member(&buffer.name);
            }
        }
        for path in &options.paths {
            let metadata = fs::metadata(path).map_err(|error| Error::file(path, error))?;
            if metadata.is_dir() {
                found.add_folder(path, options)?;
            } else if metadata.is_file() {
                found.add_named_file(path)?;
            } else {
                return Err(Error::file(path, "not a regular file or a folder"));
            }
        }
        match (found.cpu_captures.first(), found.gpu_traces.first()) {
            _ if found.is_empty() => Err(found.why_empty(options)),
            (Some(cpu), Some(gpu)) => Err(Error::MixedKinds { cpu: cpu.path.clone(), gpu: gpu.path.clone() }),
            (Some(cpu), None) if !found.viewer_folders.is_empty() => {
                Err(Error::MixedKinds { cpu: cpu.path.clone(), gpu: found.viewer_folders.remove(0) })
            }
            _ => Ok(found),
        }
    }

    fn is_empty(&self) -> bool {
        self.gpu_traces.is_empty() && self.cpu_captures.is_empty() && self.viewer_folders.is_empty()
    }

    fn why_empty(&self, options: &Options) -> Error {
        let first = options.paths.first().or(options.buffers.first().map(|buffer| &buffer.name));
        let first = first.map_or(Path::new("."), PathBuf::as_path).display();
        let found = self.foreign.first_key_value().map(|(foreign, path)| foreign.error(path).to_string());
        let reason =
            self.problems.iter().find(|problem| problem.kind.grade() != Grade::Ok).map(Problem::to_string).or(found);
        let expected =
            "expected .att files or ui_output_* folders from `rocprofv3 --att`, or a capture from `sqtt record`";
        // An executable holds code under any name.
        let in_folder = (self.has_code || reason.is_none()) && !self.searched.is_empty();
        let message = match reason {
            Some(reason) => format!("{first}: no trace here. {reason}"),
            None => format!("{first}: no trace here; {expected}"),
        };
        Error::NoTraces { message, may_be_code: in_folder || !self.given_code.is_empty() }
    }

    fn add_folder(&mut self, folder: &Path, options: &Options) -> Result<(), Error> {
        let real = fs::canonicalize(folder).map_err(|error| Error::file(folder, error))?;
        // A link to a folder above would bring in the capture's neighbours.
        let leads_up = |entry: &DirEntry| {
            entry.path_is_symlink() && fs::canonicalize(entry.path()).is_ok_and(|target| real.starts_with(target))
        };
        let mut searched = std::mem::take(&mut self.searched);
        let is_searched = |entry: &DirEntry| match entry.depth() {
            1.. if is_hidden(entry.path()) => false,
            _ if !entry.file_type().is_dir() => true,
            1.. if leads_up(entry) => false,
            _ => entry.metadata().is_ok_and(|folder| searched.insert((folder.dev(), folder.ino()))),
        };
        // Links come last, so that a folder that is reached both ways goes by its own name.
        let entries = WalkDir::new(folder).follow_links(true);
        let entries = entries.sort_by_key(|entry| (entry.path_is_symlink(), entry.file_name().to_owned()));
        for entry in entries.into_iter().filter_entry(is_searched) {
            if options.cancel.is_raised() {
                return Err(Error::Cancelled);
            }
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => self.add_member(entry.path()),
                Err(error) => self.add_unreachable(error.path().unwrap_or(folder), error.io_error()),
            }
        }
        self.searched = searched;
        Ok(())
    }

    /// Without an `error`, the path is a link that closes a loop.
    fn add_unreachable(&mut self, path: &Path, error: Option<&std::io::Error>) {
        let Some(error) = error.filter(|_| !is_hidden(path)) else { return };
        match Role::of(path) {
            Role::GpuTrace | Role::CpuCapture => self.add_member(path),
            _ if path.is_dir() => self.problems.push(diagnosis::unreadable_folder(path, error)),
            Role::Other => self.problems.push(diagnosis::broken_link(path, error)),
            // Whatever needs it will say that it is missing.
            _ => {}
        }
    }

    /// A file that the user did not name, and that counts only if its name says so.
    fn add_member(&mut self, path: &Path) {
        match Role::of(path) {
            Role::GpuTrace => self.gpu_traces.push(self.files.at(path)),
            Role::CpuCapture => self.cpu_captures.push(self.files.at(path)),
            Role::ViewerIndex => self.viewer_folders.push(folder_of(path).to_owned()),
            Role::Archive => {
                // An archive beside traces is most likely a copy of them, and may be large.
                let is_nested = path.symlink_metadata().is_err();
                self.problems.push(diagnosis::unopened_archive(path, is_nested));
                let foreign = if is_nested { Foreign::NestedArchive } else { Foreign::Archive };
                self.foreign.entry(foreign).or_insert_with(|| path.to_owned());
            }
            Role::Code => self.has_code = true,
            Role::SplitDwarf => {}
            Role::Other => {
                if let Some(foreign) = Foreign::by_name(path) {
                    self.foreign.entry(foreign).or_insert_with(|| path.to_owned());
                }
            }
        }
    }

    /// Returns `false` if the file is no archive, and its name does not say that it is.
    fn add_archive(&mut self, path: &Path) -> Result<bool, Error> {
        let Some(archive) = self.files.open_archive(&self.files.at(path), is_worth_unpacking)? else {
            return if is_archive_name(path) {
                Err(Error::file(path, "not a zip or tar file, or damaged"))
            } else {
                Ok(false)
            };
        };
        // The folder that was packed may be hidden, or lie in one that is, as a folder that the user names may.
        let folders = archive.members.keys().filter(|member| !is_hidden(member)).map(|member| folder_of(member));
        let root = folders.reduce(|one, other| one.ancestors().find(|it| other.starts_with(it)).unwrap_or(path));
        let is_visible = |member: &&PathBuf| {
            !is_hidden(member) && !member.ancestors().take_while(|&part| Some(part) != root).any(is_hidden)
        };
        archive.members.keys().filter(is_visible).for_each(|member| self.add_member(member));
        self.problems.extend(archive.damage.iter().map(|(path, reason)| diagnosis::damaged_archive(path, reason)));
        Ok(true)
    }

    fn add_named_file(&mut self, path: &Path) -> Result<(), Error> {
        let role = Role::of(path);
        if role != Role::GpuTrace && self.add_archive(path)? {
            return Ok(());
        }
        let file = self.files.at(path);
        if role == Role::GpuTrace {
            self.gpu_traces.push(file);
            return Ok(());
        }
        let bytes = file.bytes()?;
        if cpu::is_capture(&bytes) {
            self.cpu_captures.push(file);
        } else if role == Role::ViewerIndex {
            self.add_member(path);
        } else if let Some(foreign) = Foreign::by_contents(&bytes) {
            return Err(foreign.error(path));
        } else if Header::parse(&bytes).is_ok() {
            self.gpu_traces.push(file);
        } else if bytes.is_empty() {
            return Err(Error::file(path, "the file is empty"));
        } else if let Err(code_object::Error::NotElf) = code_object::Objects::parse(bytes) {
            let unknown = || Error::file(path, "not a thread trace, a CPU capture, an archive or a code object");
            return Err(Foreign::by_name(path).map_or_else(unknown, |foreign| foreign.error(path)));
        } else {
            self.given_code.push(CodeFile { path: path.to_owned(), address: None });
        }
        Ok(())
    }
}
