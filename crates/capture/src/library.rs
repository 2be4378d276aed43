//! Decides which code objects may belong to which traces.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use trace_decoder::LoadId;

use crate::file_name::numbered_object;
use crate::{CodeFile, Error, Object, ObjectId};

/// The code that the traces of one process may have run.
#[derive(Debug, Default)]
pub(crate) struct CodeSet {
    /// Objects that their file names tie to load records.
    pub numbered: BTreeMap<LoadId, ObjectId>,
    /// Objects that an address, given or inferred, must place.
    pub loose: Vec<ObjectId>,
}

/// All code objects of a capture, each once.
pub(crate) struct Library {
    pub objects: Vec<Object>,
    given: Vec<ObjectId>,
    nearby: BTreeMap<PathBuf, Vec<ObjectId>>,
    /// The file prefixes of all traces.
    prefixes: BTreeSet<String>,
}

impl Library {
    pub fn new(given: &[CodeFile], prefixes: BTreeSet<String>) -> Result<Library, Error> {
        let mut library = Library { objects: Vec::new(), given: Vec::new(), nearby: BTreeMap::new(), prefixes };
        for file in given {
            let ids = library.add(Object::all_in(file)?);
            library.given.extend(ids);
        }
        Ok(library)
    }

    /// The code for traces that lie beside the files `nearby`. They have a `prefix` if rocprofv3 named them.
    pub fn code_set(&mut self, nearby: &[PathBuf], prefix: Option<&str>) -> CodeSet {
        let mut set = CodeSet::default();
        let mut numbered = BTreeMap::<u64, Vec<&Path>>::new();
        for path in nearby {
            match numbered_object(path) {
                // Load IDs are per process.
                Some((own, id)) if prefix.is_none_or(|prefix| prefix == own) => {
                    numbered.entry(id).or_default().push(path)
                }
                None if self.given.is_empty() => set.loose.extend(self.add_nearby(path)),
                _ => {}
            }
        }
        for (id, paths) in numbered {
            let objects: Vec<_> = paths.into_iter().flat_map(|path| self.add_nearby(path)).collect();
            match objects[..] {
                [only] if LoadId(id) != LoadId::NONE => drop(set.numbered.insert(LoadId(id), only)),
                _ => set.loose.extend(objects),
            }
        }
        for &id in &self.given {
            let object = &self.objects[id.0 as usize];
            match numbered_object(object.path()) {
                Some((own, _)) if prefix != Some(&own) && self.prefixes.contains(&own) => continue,
                Some((_, number)) if object.address.is_none() => drop(set.numbered.insert(LoadId(number), id)),
                _ => {}
            }
            set.loose.push(id);
        }
        set
    }

    /// A file that only looks like code is no error, since nobody asked for it.
    fn add_nearby(&mut self, path: &Path) -> Vec<ObjectId> {
        if !self.nearby.contains_key(path) {
            let objects = match numbered_object(path) {
                Some(_) => vec![Object::unopened(path)],
                None => Object::all_in(&CodeFile { path: path.to_owned(), address: None }).unwrap_or_default(),
            };
            let ids = self.add(objects);
            self.nearby.insert(path.to_owned(), ids);
        }
        self.nearby[path].clone()
    }

    fn add(&mut self, objects: Vec<Object>) -> Vec<ObjectId> {
        let first = self.objects.len();
        self.objects.extend(objects);
        (first..self.objects.len()).map(|index| ObjectId(index as u32)).collect()
    }
}
