//! The code objects of a capture, each opened when a wave first enters it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use code_object::{CodeObject, Vendor};
use gpu_table::Gpu;
use trace_decoder::{Generation, GpuAddress, LoadId};

use crate::{Error, Markers, file_name};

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
    /// The user named it.
    pub(crate) is_given: bool,
    code: LazyLock<Result<CodeObject, String>, Opener>,
    markers: OnceLock<Result<Markers, Error>>,
    /// Some place in it has been looked at.
    is_entered: AtomicBool,
}

type Opener = Box<dyn FnOnce() -> Result<CodeObject, String> + Send>;

impl Object {
    /// `open` is called when the code is first needed. Most of rocprofv3's files never are.
    pub(crate) fn new(path: &Path, open: impl FnOnce() -> Result<CodeObject, String> + Send + 'static) -> Object {
        Object {
            path: path.to_owned(),
            load_id: file_name::numbered_object(path).map_or(LoadId::NONE, |(_, id)| LoadId(id)),
            address: None,
            is_given: false,
            code: LazyLock::new(Box::new(open)),
            markers: OnceLock::new(),
            is_entered: AtomicBool::new(false),
        }
    }

    pub(crate) fn numbered(self, load_id: LoadId) -> Object {
        Object { load_id, ..self }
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

    pub(crate) fn code(&self) -> Result<&CodeObject, &String> {
        self.code.as_ref()
    }

    /// As [`code`](Self::code), for an object that waves are known to have run.
    pub(crate) fn enter(&self) -> Result<&CodeObject, &String> {
        if !self.is_entered.load(Ordering::Relaxed) {
            self.is_entered.store(true, Ordering::Relaxed);
        }
        self.code()
    }

    /// Its code, if it has been [entered](Self::enter).
    pub(crate) fn entered_code(&self) -> Option<&CodeObject> {
        self.is_entered.load(Ordering::Relaxed).then(|| self.code().ok())?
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
