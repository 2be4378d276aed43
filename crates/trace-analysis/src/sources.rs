//! Finds and reads the source files that debug information names.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use code_object::file_name;
use rustc_hash::FxHashMap;

/// A larger file is taken for no source at all.
const MOST_BYTES: u64 = 64 << 20;
/// Code may have been compiled on Windows.
const SEPARATORS: [char; 2] = ['/', '\\'];

/// Source files by the path that the compiler recorded. Each is looked for once.
#[derive(Debug, Default)]
pub struct Sources {
    directories: Vec<PathBuf>,
    prefixes: Vec<(PathBuf, PathBuf)>,
    files: FxHashMap<String, Option<Arc<[String]>>>,
}

impl Sources {
    /// `prefixes` replace the start of a recorded path. Below each of `directories`, a file is looked for under ever
    /// shorter ends of its recorded path, down to its bare name. The recorded path itself is tried last.
    pub fn new(directories: Vec<PathBuf>, prefixes: Vec<(PathBuf, PathBuf)>) -> Sources {
        Sources { directories, prefixes, files: FxHashMap::default() }
    }

    /// The lines of a file, without their endings; line 1 is at index 0. `None` if it cannot be read.
    pub fn lines(&mut self, recorded: &str) -> Option<Arc<[String]>> {
        if !self.files.contains_key(recorded) {
            let lines = self.candidates(recorded).iter().find_map(|path| read_lines(path));
            self.files.insert(recorded.to_owned(), lines);
        }
        self.files[recorded].clone()
    }

    fn candidates(&self, recorded: &str) -> Vec<PathBuf> {
        let replaced = |(old, new): &(PathBuf, PathBuf)| Some(new.join(Path::new(recorded).strip_prefix(old).ok()?));
        let mut candidates: Vec<_> = self.prefixes.iter().filter_map(replaced).collect();
        let parts: Vec<_> = recorded.split(SEPARATORS).filter(|part| !part.is_empty()).collect();
        for start in 0..parts.len() {
            let end: PathBuf = parts[start..].iter().collect();
            candidates.extend(self.directories.iter().map(|directory| directory.join(&end)));
        }
        candidates.push(recorded.into());
        candidates
    }
}

fn read_lines(path: &Path) -> Option<Arc<[String]>> {
    // Opening a pipe would block, and kernels are compiled from /dev/stdin.
    let size = path.metadata().ok().filter(|it| it.is_file() && it.len() <= MOST_BYTES)?.len();
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(size).read_to_end(&mut bytes).ok()?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // Compilers count a lone carriage return as the end of a line too.
    Some(text.lines().flat_map(|line| line.split('\r')).map(str::to_owned).collect())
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
    fn line_numbers_survive_any_way_of_saving() {
        let saved: [&[u8]; 5] =
            [b"a\n\nb", b"a\r\n\r\nb\r\n", b"a\r\rb", b"\xef\xbb\xbfa\n\nb\n", b"\xff\xfea\0\n\0\n\0b\0"];
        for bytes in saved {
            let folder = folder(&[("k.hip", bytes)]);
            assert_eq!(*read_lines(&folder.path().join("k.hip")).unwrap(), ["a", "", "b"], "{bytes:?}");
        }
        let latin = folder(&[("k.hip", b"// \xe9\nb")]);
        assert_eq!(*read_lines(&latin.path().join("k.hip")).unwrap(), ["// \u{fffd}", "b"]);
    }

    #[test]
    fn the_longest_end_of_the_path_wins() {
        let folder = folder(&[("util.h", b"top"), ("b/util.h", b"b")]);
        let mut sources = Sources::new(vec![folder.path().into()], Vec::new());
        assert_eq!(*sources.lines("/build/b/util.h").unwrap(), ["b"]);
        assert_eq!(*sources.lines("C:\\build\\a\\util.h").unwrap(), ["top"]);
        assert_eq!(sources.lines("/build/b"), None);
    }

    #[test]
    fn a_prefix_matches_whole_names() {
        let folder = folder(&[("k.hip", b"k"), ("2/k.hip", b"wrong")]);
        let mut sources = Sources::new(Vec::new(), vec![("/build".into(), folder.path().into())]);
        assert_eq!(*sources.lines("/build/k.hip").unwrap(), ["k"]);
        assert_eq!(sources.lines("/build2/k.hip"), None);
    }
}
