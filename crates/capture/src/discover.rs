//! Finds the traces and code objects among the paths that a user gives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use marker_format::cpu;
use trace_decoder::Header;
use walkdir::WalkDir;

use crate::{CodeFile, Error, Options};

const TRACE_EXTENSION: &str = "att";
const CODE_EXTENSIONS: [&str; 4] = ["out", "hsaco", "co", "elf"];

#[derive(Debug, Default)]
pub(crate) struct Found {
    /// With their sizes.
    pub gpu_traces: Vec<(PathBuf, u64)>,
    pub cpu_captures: Vec<PathBuf>,
    /// Code that the user named.
    pub given_code: Vec<CodeFile>,
    /// Code that lies in the folders of the traces, by folder.
    pub nearby_code: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// A file that is reached twice still counts once.
    seen: BTreeSet<PathBuf>,
}

impl Found {
    pub fn search(options: &Options) -> Result<Found, Error> {
        let mut found = Found { given_code: options.code_objects.clone(), ..Found::default() };
        for path in &options.paths {
            let metadata = fs::metadata(path).map_err(|error| Error::file(path, error))?;
            if metadata.is_dir() {
                found.add_folder(path)?;
            } else if metadata.is_file() {
                found.add_named_file(path, metadata.len())?;
            } else {
                return Err(Error::file(path, "not a regular file or a folder"));
            }
        }
        let folders: BTreeSet<&Path> = found.gpu_traces.iter().map(|(path, _)| folder_of(path)).collect();
        found.nearby_code = folders.into_iter().map(|folder| (folder.to_owned(), code_in(folder))).collect();
        match (found.cpu_captures.first(), found.gpu_traces.first()) {
            (None, None) => Err(Error::NoTraces(options.paths.first().cloned().unwrap_or_default())),
            (Some(cpu), Some((gpu, _))) => Err(Error::MixedKinds { cpu: cpu.clone(), gpu: gpu.clone() }),
            _ => Ok(found),
        }
    }

    fn add_folder(&mut self, folder: &Path) -> Result<(), Error> {
        // Hidden files are an editor's or a file manager's, such as the `._name.att` of a copy through macOS.
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
            let entry = entry.map_err(|error| {
                let reason = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                Error::file(error.path().unwrap_or(folder), reason)
            })?;
            let path = entry.path();
            let is_cpu = entry.file_name() == cpu::FILE_NAME;
            if is_cpu || has_extension(path, TRACE_EXTENSION) {
                let metadata = fs::metadata(path).map_err(|error| Error::file(path, error))?;
                if metadata.is_file() {
                    self.add_trace(path, metadata.len(), is_cpu);
                }
            }
        }
        Ok(())
    }

    fn add_named_file(&mut self, path: &Path, size: u64) -> Result<(), Error> {
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
        read.map_err(|error| Error::file(path, error))?;
        if cpu::is_capture(&start) {
            self.add_trace(path, size, true);
        } else if has_extension(path, TRACE_EXTENSION) || Header::parse(&start).is_ok() {
            self.add_trace(path, size, false);
        } else if let Err(code_object::Error::NotElf) = code_object::Objects::open(path) {
            return Err(Error::file(path, "not a thread trace, a CPU capture or a code object"));
        } else if size == 0 {
            return Err(Error::file(path, "the file is empty"));
        } else {
            self.given_code.push(CodeFile { path: path.to_owned(), address: None });
        }
        Ok(())
    }

    fn add_trace(&mut self, path: &Path, size: u64, is_cpu: bool) {
        // Only the folder is resolved: links to one file under several names are several traces, on purpose.
        let folder = fs::canonicalize(folder_of(path)).unwrap_or_default();
        if !self.seen.insert(folder.join(path.file_name().unwrap_or_default())) {
            return;
        }
        if is_cpu { self.cpu_captures.push(path.to_owned()) } else { self.gpu_traces.push((path.to_owned(), size)) }
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn code_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_code = |path: &PathBuf| CODE_EXTENSIONS.iter().any(|extension| has_extension(path, extension));
    let mut code: Vec<_> = paths.filter(|path| is_code(path) && !is_hidden(path) && path.is_file()).collect();
    code.sort();
    code
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
