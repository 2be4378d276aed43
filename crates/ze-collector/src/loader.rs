//! Finds functions in the Level Zero loader that the program has loaded. The collector never loads it.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{NonNull, null_mut, without_provenance_mut};
use std::sync::atomic::{AtomicPtr, Ordering};

pub(crate) const RTLD_NEXT: *mut c_void = without_provenance_mut(usize::MAX);
const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;

pub(crate) type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlvsym(library: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void;
}

/// The C library's `dlsym`, which this library's own hides.
pub(crate) fn real_dlsym() -> Dlsym {
    static FOUND: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    let mut found = FOUND.load(Ordering::Relaxed);
    if found.is_null() {
        // SAFETY: both strings are NUL-terminated.
        found = unsafe { dlvsym(RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
        FOUND.store(found, Ordering::Relaxed);
    }
    // SAFETY: every x86-64 glibc has that version of `dlsym`, with this type.
    unsafe { std::mem::transmute::<*mut c_void, Dlsym>(found) }
}

#[derive(Clone, Copy)]
pub(crate) struct Loader(NonNull<c_void>);

impl Loader {
    /// Finds the loader even if it came with a plugin, outside the global scope. It then stays loaded, as the tracer
    /// lives in it.
    pub(crate) fn find() -> Option<Self> {
        // SAFETY: the name is NUL-terminated, and nothing new is loaded.
        NonNull::new(unsafe { dlopen(c"libze_loader.so.1".as_ptr(), RTLD_LAZY | RTLD_NOLOAD) }).map(Self)
    }

    pub(crate) fn address(self, name: &CStr) -> *mut c_void {
        // SAFETY: the handle is never closed, and the name is NUL-terminated.
        unsafe { real_dlsym()(self.0.as_ptr(), name.as_ptr()) }
    }

    /// # Safety
    /// `F` must be the pointer type of the function called `name`.
    pub(crate) unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the address is not null, and the caller vouches for the type.
        NonNull::new(self.address(name)).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}
