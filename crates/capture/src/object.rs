//! The code objects of a capture, each opened when a wave first enters it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use code_object::{CodeObject, Objects, Vendor};
use gpu_table::Gpu;
use trace_decoder::{Generation, GpuAddress, LoadId};

use crate::{CodeFile, Error, Markers, file_name};

/// An [`Object`] within one capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub(crate) u32);

impl ObjectId {
    /// Its place among the capture's code objects.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An instruction in a capture's code, the same for all traces and threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The code object.
    pub object: ObjectId,
    /// The ELF virtual address.
    pub address: u64,
}

/// One code object of a capture.
#[derive(Debug)]
pub struct Object {
    path: PathBuf,
    load_id: LoadId,
    /// Where the user says that it was loaded.
    pub(crate) address: Option<GpuAddress>,
    code: OnceLock<Result<CodeObject, code_object::Error>>,
    markers: OnceLock<Result<Markers, Error>>,
}

impl Object {
    /// A file that rocprofv3 numbered. Most of them are never entered.
    pub(crate) fn unopened(path: &Path) -> Object {
        let load_id = file_name::numbered_object(path).map_or(LoadId::NONE, |(_, id)| LoadId(id));
        Object { path: path.to_owned(), load_id, address: None, code: OnceLock::new(), markers: OnceLock::new() }
    }

    /// The AMD code objects in a file of any kind.
    pub(crate) fn all_in(file: &CodeFile) -> Result<Vec<Object>, Error> {
        let opened = Objects::open(&file.path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut codes = opened.map_err(|error| Error::file(&file.path, error))?;
        codes.retain(|code| code.vendor() == Vendor::Amd);
        if codes.is_empty() {
            return Err(Error::file(&file.path, "holds no code for an AMD GPU"));
        }
        let object = |code| Object { address: file.address, code: Ok(code).into(), ..Object::unopened(&file.path) };
        Ok(codes.into_iter().map(object).collect())
    }

    /// The file that holds it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The number in its file name, or [`LoadId::NONE`].
    pub fn load_id(&self) -> LoadId {
        self.load_id
    }

    /// Its funcmap, which is empty if it has none or if that is past a limit.
    pub fn markers(&self) -> &Markers {
        static NONE: OnceLock<Markers> = OnceLock::new();
        self.checked_markers().unwrap_or_else(|_| NONE.get_or_init(Markers::default))
    }

    /// Its funcmap, or the limit that it breaks.
    pub fn checked_markers(&self) -> Result<&Markers, &Error> {
        let read = || self.code().map_or(Ok(Markers::default()), |code| Markers::read(code, &self.path));
        self.markers.get_or_init(read).as_ref()
    }

    pub(crate) fn code(&self) -> Result<&CodeObject, &code_object::Error> {
        self.code.get_or_init(|| CodeObject::open(&self.path)).as_ref()
    }

    /// The GPU that it was loaded on. rocprofv3's name for the file says that, even if the code is for a generic target.
    pub(crate) fn gpu(&self) -> Option<&'static Gpu> {
        file_name::gpu_of_object(&self.path).or_else(|| self.code().ok()?.gpu())
    }

    /// Its code, if a GPU of `generation` could have run it.
    pub(crate) fn code_for(&self, generation: Generation) -> Option<&CodeObject> {
        let fits = |code: &CodeObject| code.gpu().and_then(Gpu::generation).is_none_or(|own| own == generation);
        self.code().ok().filter(|code| code.vendor() == Vendor::Amd && fits(code))
    }
}
