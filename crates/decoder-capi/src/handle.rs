//! Handles, and the code objects and callbacks that they hold.
//!
//! A handle is a number that is never reused, so a stale one is an error and not a wild pointer. No lock is held while
//! a callback runs: a call works on a copy of the settings, and a callback may call any function of the library.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use code_object::{CodeObject, Vendor};
use gpu_table::Architecture;
use marker_format::Funcmap;
use trace_decoder::{Code, Header, LoadId, Pc};

use crate::abi::{self, HandleId, Record, Result, Status};
use crate::callbacks::{Callback, DataFn, IsaFn};
use crate::chunks::Chunks;
use crate::filter::Filter;

static HANDLES: Mutex<BTreeMap<u64, Arc<Handle>>> = Mutex::new(BTreeMap::new());

/// Every update under these locks is a single step, so a panic cannot leave one half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub(crate) struct Handle {
    settings: Mutex<Settings>,
    pub(crate) chunks: Chunks,
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) isa_callback: Option<Callback<IsaFn>>,
    pub(crate) data_callback: Option<Callback<DataFn>>,
    pub(crate) code: LoadedCode,
    pub(crate) filter: Filter,
    pub(crate) finds_hidden_latency: bool,
}

impl Settings {
    /// Refuses markers together with hidden latency, whose records have the same type.
    pub(crate) fn ask_for(&mut self, filter: Filter, hidden_latency: bool) -> Result {
        if hidden_latency && filter.wants(abi::Marker::TYPE) {
            return Err(Status::INVALID_ARGUMENT);
        }
        (self.filter, self.finds_hidden_latency) = (filter, hidden_latency);
        Ok(())
    }
}

impl Handle {
    pub(crate) fn create() -> HandleId {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        lock(&HANDLES).insert(id, Arc::default());
        HandleId(id)
    }

    pub(crate) fn find(id: HandleId) -> Result<Arc<Self>> {
        lock(&HANDLES).get(&id.0).cloned().ok_or(Status::INVALID_ARGUMENT)
    }

    /// Calls that are running keep the handle alive until they return.
    pub(crate) fn destroy(id: HandleId) -> Result<Arc<Self>> {
        lock(&HANDLES).remove(&id.0).ok_or(Status::INVALID_ARGUMENT)
    }

    pub(crate) fn settings(&self) -> MutexGuard<'_, Settings> {
        lock(&self.settings)
    }
}

pub(crate) struct Loaded {
    id: LoadId,
    base: u64,
    size: u64,
    object: CodeObject,
    funcmap: OnceLock<Option<Funcmap>>,
}

impl Loaded {
    pub(crate) fn new(id: LoadId, base: u64, size: u64, elf: &[u8]) -> Result<Self> {
        let object = CodeObject::parse(elf.to_vec()).ok().filter(|object| object.vendor() == Vendor::Amd);
        Ok(Self { id, base, size, object: object.ok_or(Status::ERROR)?, funcmap: OnceLock::new() })
    }

    fn funcmap(&self) -> Option<&Funcmap> {
        self.funcmap.get_or_init(|| Some(Funcmap::parse(&self.object.section(marker_format::SECTION).ok()??))).as_ref()
    }
}

/// The code objects of a handle, oldest first, disassembled on demand.
#[derive(Clone, Default)]
pub(crate) struct LoadedCode(Vec<Arc<Loaded>>);

impl LoadedCode {
    /// Replaces any object of the same ID.
    pub(crate) fn load(&mut self, loaded: Loaded) {
        self.0.retain(|other| other.id != loaded.id);
        self.0.push(Arc::new(loaded));
    }

    /// What recorded a trace with this header. The newest object that fits it knows better than the header does.
    pub(crate) fn architecture(&self, header: Header) -> &'static Architecture {
        let mut gpus = self.0.iter().rev().filter_map(|loaded| loaded.object.gpu());
        let known = gpus.find(|gpu| gpu.generation() == Some(header.generation) && !header.is_architecture_certain());
        known.map_or(header.architecture(), |gpu| gpu.architecture)
    }

    pub(crate) fn unload(&mut self, id: LoadId) -> Result {
        self.0.remove(self.0.iter().position(|loaded| loaded.id == id).ok_or(Status::ERROR)?);
        Ok(())
    }

    /// The object that holds `pc`, and the address within it.
    fn locate(&self, pc: Pc) -> Option<(&Loaded, u64)> {
        self.0.iter().rev().find_map(|loaded| match pc.object {
            // A trace without load records gives addresses in GPU memory.
            LoadId::NONE => Some((&**loaded, pc.address.checked_sub(loaded.base).filter(|&at| at < loaded.size)?)),
            id => (id == loaded.id).then_some((loaded, pc.address)),
        })
    }

    pub(crate) fn funcmap_at(&self, pc: Pc) -> Option<(LoadId, &Funcmap)> {
        let (loaded, _) = self.locate(pc)?;
        Some((loaded.id, loaded.funcmap()?))
    }

    pub(crate) fn has_clocked_markers(&self) -> bool {
        self.0.iter().filter_map(|loaded| loaded.funcmap()).any(|funcmap| funcmap.clock.is_some())
    }
}

impl Code for &LoadedCode {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        let (loaded, address) = self.locate(pc)?;
        let instruction = loaded.object.instruction(address).ok()?;
        text.push_str(&instruction.text);
        Some(instruction.size)
    }
}
