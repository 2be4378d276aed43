//! Learns when the program initialises Level Zero, since a tracer can only be made after that.
//!
//! A linked program reaches the two functions below because preloaded symbols come first. A program that opens the
//! loader itself asks `dlsym` for them, so that is replaced as well.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};

use crate::loader::{Dlsym, Loader, RTLD_NEXT, real_dlsym};
use crate::tracer::{self, SUCCESS, Status};

const UNINITIALIZED: Status = 0x7800_0001;

/// Runs the loader's function called `name` through `call`, and starts tracing if it succeeds.
///
/// # Safety
/// `F` must be the pointer type of that function.
unsafe fn initialise<F: Copy>(name: &CStr, call: impl FnOnce(F) -> Status) -> Status {
    let Some(loader) = Loader::find() else { return UNINITIALIZED };
    // SAFETY: the caller vouches for the type.
    let status = unsafe { loader.function(name) }.map_or(UNINITIALIZED, call);
    if status == SUCCESS {
        crate::guard(|| tracer::start(loader));
    }
    status
}

#[unsafe(export_name = "zeInit")]
unsafe extern "C" fn init(flags: u32) -> Status {
    // SAFETY: this is the function's type, and the argument is the program's.
    unsafe { initialise(c"zeInit", |real: unsafe extern "C" fn(u32) -> Status| real(flags)) }
}

#[unsafe(export_name = "zeInitDrivers")]
unsafe extern "C" fn init_drivers(count: *mut u32, drivers: *mut c_void, description: *mut c_void) -> Status {
    type InitDrivers = unsafe extern "C" fn(*mut u32, *mut c_void, *mut c_void) -> Status;
    // SAFETY: this is the function's type, and the arguments are the program's.
    unsafe { initialise(c"zeInitDrivers", |real: InitDrivers| real(count, drivers, description)) }
}

fn hook(name: &CStr) -> Option<*mut c_void> {
    match name.to_bytes() {
        b"zeInit" => Some(init as *mut c_void),
        b"zeInitDrivers" => Some(init_drivers as *mut c_void),
        _ => None,
    }
}

/// Jumps to the function that `route` picks. A call would not do: the C library takes the scope of the search from the
/// return address, which must stay the program's.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // The third push aligns the stack.
    std::arch::naked_asm!(
        "push rdi", "push rsi", "push rax", "call {route}", "pop rcx", "pop rsi", "pop rdi", "jmp rax",
        route = sym route,
    )
}

unsafe extern "C" fn route(library: *mut c_void, name: *const c_char) -> Dlsym {
    // The answer to RTLD_NEXT depends on who asks, so that question is always passed on.
    // SAFETY: `dlsym` takes a NUL-terminated name.
    let is_hooked = library != RTLD_NEXT && !name.is_null() && hook(unsafe { CStr::from_ptr(name) }).is_some();
    if is_hooked { find_hooked } else { real_dlsym() }
}

/// Answers as `dlsym` would without this library, but with our function in place of the loader's.
unsafe extern "C" fn find_hooked(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: `route` has read the name already, and the handle is the program's.
    unsafe {
        let text = CStr::from_ptr(name);
        let in_loader = Loader::find().map(|loader| loader.address(text)).filter(|address| !address.is_null());
        let found = real_dlsym()(library, name);
        match hook(text) {
            Some(hook) if in_loader == Some(found) => hook,
            // A program that probes for a function must not find one that the loader lacks.
            Some(hook) if found == hook && in_loader.is_none() => real_dlsym()(RTLD_NEXT, name),
            _ => found,
        }
    }
}
