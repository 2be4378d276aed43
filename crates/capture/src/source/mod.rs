//! Finds the source files that debug information names, and says whether they are the ones that were compiled.

mod plausible;
mod snapshots;
mod text;

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use code_object::{CodeObject, Location, RecordedFile, file_name};
use marker_format::cpu;
use rustc_hash::FxHashMap;

pub(crate) use self::plausible::has_source_name;
pub(crate) use self::snapshots::Snapshots;
use self::text::Text;
use crate::input::{Files, InputFile, folder_of};
use crate::{Cancel, Object, Recording, limits};

/// Where the user says that source files are.
#[derive(Clone, Debug, Default)]
pub struct SourcePaths {
    /// Below each, a file is looked for under ever shorter ends of its recorded path, down to its bare name.
    pub directories: Vec<PathBuf>,
    /// Each replaces the start of a recorded path.
    pub prefixes: Vec<(PathBuf, PathBuf)>,
}

/// What became of the search for one source file.
#[derive(Clone, Debug)]
pub enum Source {
    /// A file that nothing speaks against.
    Found(Arc<SourceFile>),
    /// Only a file that has changed since the build, as the compiler's checksum shows.
    Edited {
        /// Where it is.
        path: PathBuf,
        /// Its lines, if the user's [`SourcePaths`] lead to it. Whoever shows them must say that they have changed.
        chosen: Option<Arc<[String]>>,
    },
    /// No file was found.
    Missing,
}

/// The text of a source file.
#[derive(Debug)]
pub struct SourceFile {
    /// Where it was read. For text that the compiler embedded, that is the code object.
    pub path: PathBuf,
    /// Its lines, without their endings; line 1 is at index 0.
    pub lines: Arc<[String]>,
    is_plausible: bool,
}

impl Source {
    /// The lines, for the user's own terminal and for analysis. Pages and exports take [`shareable`](Self::shareable).
    pub fn lines(&self) -> Option<Arc<[String]>> {
        if let Source::Found(file) = self { Some(file.lines.clone()) } else { None }
    }

    /// The file, if it is plausibly the source and so may be copied into something that is passed on.
    ///
    /// A stranger's capture can name any file of its reader's, directly or through a link. So a file must have the
    /// compiler's checksum. Where there is none, it must be a copy that came with the capture, or be named and
    /// written like source code, be long enough, and name a function or marker that the capture has from it.
    pub fn shareable(&self) -> Option<&SourceFile> {
        if let Source::Found(file) = self { Some(&**file).filter(|file| file.is_plausible) } else { None }
    }

    /// Why there is nothing [`shareable`](Self::shareable), in a few words to put after the file's name.
    pub fn note(&self) -> Option<&'static str> {
        match self {
            Source::Found(file) => {
                (!file.is_plausible).then_some("left out, since it does not look like this code's source")
            }
            Source::Edited { .. } => Some("edited since the build"),
            Source::Missing => Some("not found"),
        }
    }
}

/// The code object, or none, and the recorded path.
type Key = (Option<PathBuf>, String);

/// Source files by the path that the compiler recorded. Each is looked for once, whichever thread asks.
///
/// The order is: text embedded in the code object, the user's [`SourcePaths`], rocprofv3's copies, the recorded path,
/// and a file of that name beside the code object. Where there is a checksum, the first that has it wins.
pub struct Sources {
    paths: SourcePaths,
    files: Arc<Files>,
    objects: Arc<[Object]>,
    snapshots: Vec<Snapshots>,
    /// Those of a CPU capture, which has no debug information.
    cpu_markers: Vec<cpu::Marker>,
    known: Mutex<FxHashMap<Key, Arc<OnceLock<Source>>>>,
}

impl Sources {
    /// For code objects outside any capture.
    pub fn new(paths: SourcePaths) -> Sources {
        let files = Arc::new(Files::new(Cancel::default(), limits::UNPACKED_BYTES));
        Sources::of_capture(paths, files, Arc::default(), Vec::new(), &[])
    }

    pub(crate) fn of_capture(
        paths: SourcePaths,
        files: Arc<Files>,
        objects: Arc<[Object]>,
        snapshots: Vec<Snapshots>,
        recordings: &[Recording],
    ) -> Sources {
        let cpu_markers = recordings.iter().flat_map(|recording| &recording.index.markers).cloned().collect();
        Sources { paths, files, objects, snapshots, cpu_markers, known: Mutex::default() }
    }

    /// The file that `code`, which lies at `path`, was compiled from.
    pub fn find_for(&self, code: &CodeObject, path: &Path, recorded: &str) -> Source {
        self.remembered(Some(path), recorded, || self.search(Some((code, path)), recorded))
    }

    /// As [`find_for`](Self::find_for), for the first of the code objects that waves have entered which names the file.
    pub fn find(&self, recorded: &str) -> Source {
        let mut entered = self.objects.iter().filter_map(|object| Some((object.entered_code()?, object.path())));
        match entered.find(|(code, _)| code.recorded_file(recorded).is_some()) {
            Some((code, path)) => self.find_for(code, path, recorded),
            None => self.remembered(None, recorded, || self.search(None, recorded)),
        }
    }

    fn remembered(&self, object: Option<&Path>, recorded: &str, search: impl FnOnce() -> Source) -> Source {
        let key = (object.map(Path::to_owned), recorded.to_owned());
        let cell = self.known.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(search).clone()
    }

    fn search(&self, object: Option<(&CodeObject, &Path)>, recorded: &str) -> Source {
        let found = |path: &Path, text: Text, is_plausible| {
            Source::Found(Arc::new(SourceFile { path: path.to_owned(), lines: text.lines(), is_plausible }))
        };
        let (code, object_path) = object.unzip();
        let RecordedFile { checksums, embedded } =
            code.and_then(|code| code.recorded_file(recorded)).unwrap_or_default();
        if let Some((bytes, path)) = embedded.zip(object_path) {
            return found(path, Text::new(bytes), true);
        }
        let on_disk = |path: PathBuf| (self.files.at(&path), false);
        let of_object = |snapshots: &&Snapshots| object_path.is_none_or(|path| snapshots.objects.contains(path));
        let copies = self.snapshots.iter().filter(of_object).flat_map(|it| it.copies(&self.files, recorded));
        let candidates = self.chosen_paths(recorded).map(on_disk).chain(copies).chain([on_disk(recorded.into())]);
        let mut readable = candidates.filter_map(|(file, is_copy)| Some((Text::read(&file, is_copy)?, file, is_copy)));
        if checksums.is_empty() {
            let Some((text, file, is_copy)) = readable.next() else { return Source::Missing };
            let is_plausible = is_copy || plausible::is_source(&file, &text, recorded, code, &self.marked_in(recorded));
            return found(&file.path, text, is_plausible);
        }
        let mut edited = None;
        for (text, file, _) in readable {
            if text.has_any(&checksums) {
                return found(&file.path, text, true);
            }
            edited.get_or_insert_with(|| {
                let chosen = self.chosen_paths(recorded).any(|path| path == file.path).then(|| text.lines());
                Source::Edited { path: file.path.clone(), chosen }
            });
        }
        let beside = object_path.map(|path| self.files.at(&folder_of(path).join(file_name(recorded))));
        let read =
            |file: Arc<InputFile>| Some((Text::read(&file, false).filter(|text| text.has_any(&checksums))?, file));
        match beside.and_then(read) {
            Some((text, file)) => found(&file.path, text, true),
            None => edited.unwrap_or(Source::Missing),
        }
    }

    /// The names of the markers that are written in the file.
    fn marked_in(&self, recorded: &str) -> Vec<&str> {
        let entered = self.objects.iter().filter(|object| object.entered_code().is_some());
        let on_gpu =
            entered.flat_map(|object| object.markers().funcmap().markers()).map(|(_, it)| (&it.name, &it.source));
        let all = on_gpu.chain(self.cpu_markers.iter().map(|it| (&it.name, &it.source)));
        let is_here = |chain: &String| Location::parse_chain(chain).next().is_some_and(|at| *at.file == *recorded);
        all.filter(|(_, source)| source.as_ref().is_some_and(is_here)).map(|(name, _)| name.as_str()).collect()
    }

    fn chosen_paths<'a>(&'a self, recorded: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        let replace =
            move |(old, new): &(PathBuf, PathBuf)| Some(new.join(Path::new(recorded).strip_prefix(old).ok()?));
        // Code may have been compiled on Windows.
        let parts: Vec<_> = recorded.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
        let ends = (0..parts.len()).map(move |start| parts[start..].iter().collect::<PathBuf>());
        let below = |end: PathBuf| self.paths.directories.iter().map(move |directory| directory.join(&end));
        self.paths.prefixes.iter().filter_map(replace).chain(ends.filter(|end| stays_below(end)).flat_map(below))
    }
}

/// Whether a relative path never leads above the folder that it starts in.
fn stays_below(path: &Path) -> bool {
    let step = |depth: usize, part| if part == Component::ParentDir { depth.checked_sub(1) } else { Some(depth + 1) };
    path.components().filter(|part| *part != Component::CurDir).try_fold(0, step).is_some()
}

impl fmt::Debug for Sources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sources").field("paths", &self.paths).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(files: &[(&str, &[u8])]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        folder
    }

    #[test]
    fn the_longest_end_of_the_path_wins() {
        let folder = folder(&[("in/util.h", b"top"), ("in/b/util.h", b"b"), ("outside.h", b"outside")]);
        let sources = Sources::new(SourcePaths { directories: vec![folder.path().join("in")], prefixes: Vec::new() });
        assert_eq!(*sources.find("/build/b/util.h").lines().unwrap(), ["b"]);
        assert_eq!(*sources.find("C:\\build\\a\\util.h").lines().unwrap(), ["top"]);
        assert_eq!(sources.find("/build/b").lines(), None);
        assert_eq!(sources.find("/build/../outside.h").lines(), None);
    }

    #[test]
    fn a_prefix_matches_whole_names() {
        let folder = folder(&[("k.hip", b"k"), ("2/k.hip", b"wrong")]);
        let prefixes = vec![("/build".into(), folder.path().into())];
        let sources = Sources::new(SourcePaths { directories: Vec::new(), prefixes });
        assert_eq!(*sources.find("/build/k.hip").lines().unwrap(), ["k"]);
        assert_eq!(sources.find("/build2/k.hip").lines(), None);
    }
}
