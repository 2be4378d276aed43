//! What marked code and the recorder agree on. Programs need none of it.
//!
//! The recorder exports these C functions. Marked code refers to them weakly and skips the call if they are absent.
//!
//! | Function | Meaning |
//! |---|---|
//! | `__sqtt_enter_function(site, frame)`, `__sqtt_exit_function(site, frame)` | A call |
//! | `__sqtt_enter_scope(site, frame)`, `__sqtt_enter_number(number, frame)`, `__sqtt_exit_scope(frame)` | A scope |
//! | `__sqtt_point(site, frame)`, `__sqtt_point_number(number, frame)`, `__sqtt_data(site, frame, value)` | An instant |
//! | `__sqtt_depth()`, `__sqtt_unwind(depth)` | Before a call that may throw or `setjmp`, and where control lands. The depth also decides how a tail call is made, and is 0 in a thread that is not being recorded |
//!
//! `frame` is the address of the caller's return address, plus one for the first marker of a machine frame. Scopes of
//! deeper frames are then known to be dead, even if the code that caught an exception or `longjmp` has no markers.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

/// The `frame` of a caller that cannot tell its own.
pub const NO_FRAME: usize = 0;

/// A marker as it lies in a program's data. The compiler plugin emits the same layout.
#[derive(Debug)]
#[repr(C)]
pub struct Site {
    name: *const u8,
    source: *const u8,
    name_bytes: u32,
    source_bytes: u32,
    /// The ID that the recorder gave it at its first use, or 0.
    pub id: AtomicU32,
    /// 1 if some calls of this function may pass no marker, else 0.
    pub partial: u32,
}

// SAFETY: the pointers lead to constant text, and the ID is atomic.
unsafe impl Sync for Site {}
// SAFETY: as above; nothing in it belongs to a thread.
unsafe impl Send for Site {}

impl Site {
    pub(crate) const fn new(name: &'static str, source: &'static str) -> Self {
        Self {
            name: name.as_ptr(),
            source: source.as_ptr(),
            name_bytes: name.len() as u32,
            source_bytes: source.len() as u32,
            id: AtomicU32::new(0),
            partial: 0,
        }
    }

    /// The symbol or name.
    pub fn name(&self) -> &[u8] {
        // SAFETY: the pointer and length describe text that lives as long as the site.
        unsafe { std::slice::from_raw_parts(self.name, self.name_bytes as usize) }
    }

    /// `file:line`, or nothing.
    pub fn source(&self) -> &[u8] {
        // SAFETY: as for the name.
        unsafe { std::slice::from_raw_parts(self.source, self.source_bytes as usize) }
    }
}

/// The recorder's functions that the Rust interface calls.
#[derive(Debug)]
pub(crate) struct Recorder {
    pub enter_scope: extern "C" fn(&Site, usize),
    pub exit_scope: extern "C" fn(usize),
    pub point: extern "C" fn(&Site, usize),
    pub data: extern "C" fn(&Site, usize, u32),
}

impl Recorder {
    /// The recorder that `sqtt record` put into this process, if any.
    #[inline]
    pub fn loaded() -> Option<&'static Self> {
        static LOADED: OnceLock<Option<Recorder>> = OnceLock::new();
        LOADED.get_or_init(Self::find).as_ref()
    }

    fn find() -> Option<Self> {
        // SAFETY: the fields have the signatures with which the recorder defines these functions.
        unsafe {
            Some(Self {
                enter_scope: function(c"__sqtt_enter_scope")?,
                exit_scope: function(c"__sqtt_exit_scope")?,
                point: function(c"__sqtt_point")?,
                data: function(c"__sqtt_data")?,
            })
        }
    }
}

/// # Safety
/// `F` must be a pointer to a function with the signature that `name` has.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    let address = address_of(name);
    // SAFETY: the caller vouches for the type.
    (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
}

#[cfg(target_os = "linux")]
fn address_of(name: &CStr) -> *mut c_void {
    unsafe extern "C" {
        fn dlsym(handle: *mut c_void, name: *const std::ffi::c_char) -> *mut c_void;
    }
    // SAFETY: a null handle is RTLD_DEFAULT, and the name ends in a zero.
    unsafe { dlsym(std::ptr::null_mut(), name.as_ptr()) }
}

/// The recorder runs only on Linux, but marked programs build anywhere.
#[cfg(not(target_os = "linux"))]
fn address_of(_: &CStr) -> *mut c_void {
    std::ptr::null_mut()
}
