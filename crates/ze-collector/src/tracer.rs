//! The callbacks in Level Zero's tracing layer.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use crate::loader::Loader;
use crate::lock::Lock;
use crate::{guard, store, warn};

pub(crate) type Status = u32;
pub(crate) const SUCCESS: Status = 0;

/// Names the folder for the modules.
const FOLDER_VARIABLE: &str = "SQTT_LEVEL_ZERO_DIR";
const TRACER_DESCRIPTION: u32 = 1;
const BEFORE_CALL: u32 = 0;
const AFTER_CALL: u32 = 1;
const ELF_AND_DWARF: u32 = 0;

type Handle = *mut c_void;
/// The first argument lists pointers to the traced call's arguments. Both calls that we trace start with the module.
type Callback = unsafe extern "C" fn(*const *const Handle, Status, *mut c_void, *mut c_void);

#[repr(C)]
struct TracerDescription {
    structure_type: u32,
    next: *const c_void,
    collector: *const Collector,
}

struct Collector {
    folder: Box<Path>,
    debug_info: unsafe extern "C" fn(Handle, u32, *mut usize, *mut u8) -> Status,
    native_binary: unsafe extern "C" fn(Handle, *mut usize, *mut u8) -> Status,
    /// Live modules that have been dealt with, by a hash of the handle. One that is pushed out is only fetched again.
    seen: [AtomicPtr<c_void>; 1 << 12],
    has_warned: AtomicBool,
}

/// Registers the callbacks, once in a process and its forks.
pub(crate) fn start(loader: Loader) {
    static STARTED: AtomicBool = AtomicBool::new(false);
    // Held throughout, so that no thread returns from `zeInit` and creates a kernel before the tracer is ready.
    let _lock = Lock::take();
    if let (false, Some(folder)) = (STARTED.swap(true, Relaxed), std::env::var_os(FOLDER_VARIABLE))
        && let Err(step) = register(loader, Path::new(&folder))
    {
        warn(format_args!(
            "no Level Zero modules will be saved: {} failed. Is the loader's libze_tracing_layer.so.1 installed?",
            step.to_string_lossy()
        ));
    }
}

/// On failure, names the function that is missing or refused.
fn register(loader: Loader, folder: &Path) -> Result<(), &'static CStr> {
    type Create = unsafe extern "C" fn(*const TracerDescription, *mut Handle) -> Status;
    type Register = unsafe extern "C" fn(Handle, u32, Callback) -> Status;
    type Enable = unsafe extern "C" fn(Handle, bool) -> Status;

    /// Looks up one of the loader's functions, or calls it too.
    macro_rules! ze {
        ($name:literal) => {
            loader.function($name).ok_or($name)?
        };
        ($name:literal as $type:ty, $($argument:expr),*) => {
            if loader.function::<$type>($name).ok_or($name)?($($argument),*) != SUCCESS {
                return Err($name);
            }
        };
    }

    // SAFETY: the types are those of Level Zero's headers. The collector is never freed, so the callbacks can use it.
    unsafe {
        let collector = Box::leak(Box::new(Collector {
            folder: folder.into(),
            debug_info: ze!(c"zetModuleGetDebugInfo"),
            native_binary: ze!(c"zeModuleGetNativeBinary"),
            seen: [const { AtomicPtr::new(null_mut()) }; 1 << 12],
            has_warned: AtomicBool::new(false),
        }));
        let description = TracerDescription { structure_type: TRACER_DESCRIPTION, next: null(), collector };
        let mut tracer = null_mut();
        ze!(c"zelTracerCreate" as Create, &description, &mut tracer);
        ze!(c"zelTracerKernelCreateRegisterCallback" as Register, tracer, AFTER_CALL, kernel_created);
        ze!(c"zelTracerModuleDestroyRegisterCallback" as Register, tracer, BEFORE_CALL, destroying_module);
        ze!(c"zelTracerSetEnabled" as Enable, tracer, true);
    }
    Ok(())
}

unsafe extern "C" fn kernel_created(
    arguments: *const *const Handle,
    status: Status,
    data: *mut c_void,
    _: *mut c_void,
) {
    if status == SUCCESS {
        // SAFETY: the tracing layer passes the call's arguments and our pointer. A module with a kernel is live.
        guard(|| unsafe { (*data.cast::<Collector>()).save(**arguments) });
    }
}

/// The driver may give the handle to another module next.
unsafe extern "C" fn destroying_module(arguments: *const *const Handle, _: Status, data: *mut c_void, _: *mut c_void) {
    // SAFETY: the tracing layer passes the call's arguments and our pointer.
    let (collector, module) = unsafe { (&*data.cast::<Collector>(), **arguments) };
    let _ = collector.slot(module).compare_exchange(module, null_mut(), Relaxed, Relaxed);
}

impl Collector {
    fn slot(&self, module: Handle) -> &AtomicPtr<c_void> {
        let hash = module.addr().wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &self.seen[hash >> (usize::BITS - self.seen.len().ilog2())]
    }

    /// # Safety
    /// `module` must be live.
    unsafe fn save(&self, module: Handle) {
        let is_seen = || self.slot(module).load(Relaxed) == module;
        if is_seen() {
            return;
        }
        // A second thread waits here, so the file is whole before any kernel of the module is handed out.
        let _lock = Lock::take();
        if is_seen() {
            return;
        }
        // SAFETY: the module is live, and `fetch` passes null or a buffer of the stated size.
        let bytes = fetch(|size, buffer| unsafe { (self.debug_info)(module, ELF_AND_DWARF, size, buffer) })
            // SAFETY: the same. Without debug information the instructions can still be listed.
            .or_else(|| fetch(|size, buffer| unsafe { (self.native_binary)(module, size, buffer) }));
        let saved = match bytes {
            Some(bytes) => store::save(&self.folder, &bytes),
            None => Err(std::io::Error::other("the driver does not give its code")),
        };
        if let Err(error) = saved
            && !self.has_warned.swap(true, Relaxed)
        {
            warn(format_args!("cannot save a Level Zero module in {}: {error}", self.folder.display()));
        }
        self.slot(module).store(module, Relaxed);
    }
}

/// Asks for the size, then for the bytes.
fn fetch(get: impl Fn(*mut usize, *mut u8) -> Status) -> Option<Vec<u8>> {
    let mut size = 0;
    if get(&mut size, null_mut()) != SUCCESS || size == 0 {
        return None;
    }
    // A failed allocation would abort the program.
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).ok()?;
    bytes.resize(size, 0);
    let status = get(&mut size, bytes.as_mut_ptr());
    bytes.truncate(size);
    (status == SUCCESS).then_some(bytes)
}
