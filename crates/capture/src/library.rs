//! Decides which code objects may belong to which traces.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use code_object::{CodeObject, Listing, Objects, SplitFiles, Vendor};
use gpu_table::split;
use trace_decoder::{GpuAddress, LoadId};

use crate::discover::Role;
use crate::file_name::numbered_object;
use crate::input::{Files, folder_of};
use crate::{Capture, CodeFile, Error, Object, ObjectId, Options, viewer};

/// The code that the traces of one process may have run.
#[derive(Debug, Default)]
pub(crate) struct CodeSet {
    /// Objects that their file names tie to load records.
    pub numbered: BTreeMap<LoadId, ObjectId>,
    /// Objects that an address, given or inferred, must place.
    pub loose: Vec<ObjectId>,
}

impl CodeSet {
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.numbered.values().chain(&self.loose).copied()
    }

    /// The objects whose addresses are given, with those.
    pub fn addresses(&self, capture: &Capture) -> impl Iterator<Item = (ObjectId, u64)> {
        self.loose.iter().filter_map(|&object| Some((object, capture.object(object).address?.0)))
    }
}

/// All code objects of a capture, each once.
pub(crate) struct Library<'a> {
    pub objects: Vec<Object>,
    files: &'a Arc<Files>,
    options: &'a Options,
    given: Vec<ObjectId>,
    nearby: BTreeMap<PathBuf, Vec<ObjectId>>,
    /// The file prefixes of all traces.
    prefixes: BTreeSet<String>,
    /// By the folder above some viewer folders: the code in it, and in the folders directly below it.
    around: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl<'a> Library<'a> {
    pub fn new(
        files: &'a Arc<Files>,
        options: &'a Options,
        given: &[CodeFile],
        prefixes: BTreeSet<String>,
    ) -> Result<Self, Error> {
        let (objects, nearby, around) = Default::default();
        let mut library = Library { objects, files, options, given: Vec::new(), nearby, prefixes, around };
        for file in given {
            let mut objects = library.all_in(&file.path)?;
            objects.iter_mut().for_each(|object| (object.address, object.is_given) = (file.address, true));
            let ids = library.add(objects);
            library.given.extend(ids);
        }
        Ok(library)
    }

    /// The files in `folder` that are named like code.
    pub fn code_in(&self, folder: &Path) -> Vec<PathBuf> {
        self.files.paths_in(folder).into_iter().filter(|path| Role::of(path) == Role::Code).collect()
    }

    /// The code for a viewer folder, and whether any of it is known only from its `listings`.
    ///
    /// A code object says more than its listing, so one that was named, or that rocprofv3 left near the folder, takes
    /// the listing's place if it has the very same instructions.
    pub fn code_of_listings(
        &mut self,
        folder: &viewer::Folder,
        listings: BTreeMap<LoadId, Listing>,
    ) -> (CodeSet, bool) {
        let above = viewer::above(&folder.path);
        if !self.around.contains_key(&above) {
            let below = self.files.folders_in(&above).into_iter().filter(|folder| viewer::numbers(folder).is_none());
            let code = below.chain([above.clone()]).flat_map(|folder| self.code_in(&folder)).collect();
            self.around.insert(above.clone(), code);
        }
        let (mut set, mut is_listed) = (CodeSet::default(), false);
        for (id, listing) in listings {
            let has_id = |path: &&PathBuf| numbered_object(path).is_some_and(|(_, own)| own == id.0);
            let near: Vec<PathBuf> = self.around[&above].iter().filter(has_id).cloned().collect();
            let near: Vec<ObjectId> = near.iter().flat_map(|path| self.add_nearby(path)).collect();
            let is_real =
                |object: &ObjectId| self.objects[object.index()].code().is_ok_and(|code| is_listing_of(&listing, code));
            let real = self.given.iter().copied().chain(near).find(is_real).filter(|_| id != LoadId::NONE);
            let object = real.unwrap_or_else(|| {
                is_listed |= !listing.instructions.is_empty();
                let code = CodeObject::from_listing(folder.gpu, listing);
                let mut object = Object::new(&folder.path.join(viewer::CODE), || Ok(code)).numbered(id);
                // Without load records, the listing has addresses in GPU memory.
                object.address = (id == LoadId::NONE).then_some(GpuAddress(0));
                self.add(vec![object])[0]
            });
            if id == LoadId::NONE {
                set.loose.push(object);
            } else {
                set.numbered.insert(id, object);
            }
        }
        (set, is_listed)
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
            let object = &self.objects[id.index()];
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
                Some(_) => {
                    let (file, split_files) = (self.files.at(path), self.split_files(path));
                    let parse = |bytes| CodeObject::parse(bytes).map_err(|error| error.to_string());
                    let open =
                        move || Ok(parse(file.bytes().map_err(|error| error.reason())?)?.with_split_files(split_files));
                    vec![Object::new(path, open)]
                }
                None => self.all_in(path).unwrap_or_default(),
            };
            let ids = self.add(objects);
            self.nearby.insert(path.to_owned(), ids);
        }
        self.nearby[path].clone()
    }

    /// The AMD code objects in a file of any kind.
    fn all_in(&self, path: &Path) -> Result<Vec<Object>, Error> {
        let opened = Objects::parse(self.files.at(path).bytes()?);
        let codes = opened.and_then(|objects| objects.with_split_files(self.split_files(path)).collect());
        let mut codes: Vec<CodeObject> = codes.map_err(|error| Error::file(path, error))?;
        codes.retain(|code| code.vendor() == Vendor::Amd);
        if codes.is_empty() {
            return Err(Error::file(path, "holds no code for an AMD GPU"));
        }
        Ok(codes.into_iter().map(|code| Object::new(path, || Ok(code))).collect())
    }

    /// Those beside the code object at `path`, one level above it, or in the user's source folders.
    fn split_files(&self, path: &Path) -> SplitFiles {
        let (files, own) = (self.files.clone(), folder_of(path));
        let mut folders = vec![own.to_owned(), viewer::above(own)];
        folders.extend(self.options.sources.directories.iter().cloned());
        SplitFiles::new(move || {
            let paths = folders.iter().flat_map(|folder| files.paths_in(folder));
            paths
                .filter(|path| Role::of(path) == Role::SplitDwarf)
                .filter_map(|path| files.at(&path).bytes().ok())
                .collect()
        })
    }

    fn add(&mut self, objects: Vec<Object>) -> Vec<ObjectId> {
        let first = self.objects.len();
        self.objects.extend(objects);
        (first..self.objects.len()).map(|index| ObjectId(index as u32)).collect()
    }
}

/// Versions of LLVM print some operands differently, so only names and mnemonics are compared.
fn is_listing_of(listing: &Listing, code: &CodeObject) -> bool {
    let has_symbol = |(&address, (name, _)): (&u64, &(String, bool))| {
        code.function_at(address).is_some_and(|function| function.address == address && function.name == *name)
    };
    let has_instruction = |(&address, (text, _)): (&u64, &(String, _))| {
        code.instruction(address).is_ok_and(|own| split(&own.text).0 == split(text).0)
    };
    !listing.instructions.is_empty()
        && listing.symbols.iter().all(has_symbol)
        && listing.instructions.iter().all(has_instruction)
}
