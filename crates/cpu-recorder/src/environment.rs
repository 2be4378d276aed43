//! Puts the recorder's variables back into an environment that lacks them, as after `env -i`.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::ptr;

use cpu_writer::environment::{CAPTURE_VARIABLE, ListEntry, preloading};
use cpu_writer::sys;

/// C strings up to a null pointer, as `argv` and `envp` are. Null itself is an empty list.
pub type Strings = *const *const c_char;

unsafe extern "C" {
    /// The environment of this process.
    pub static mut environ: Strings;
}

/// `NAME=value` strings.
#[derive(Clone, Copy)]
pub struct Environment<'a>(&'a [*const c_char]);

impl<'a> Environment<'a> {
    /// # Safety
    /// `strings` must be valid, and stay unchanged for `'a`.
    pub unsafe fn new(strings: Strings) -> Self {
        // SAFETY: the caller vouches for the list up to its null pointer.
        Self(if strings.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(strings, length(strings)) } })
    }

    pub fn get(self, name: &str) -> Option<&'a CStr> {
        self.0.iter().find_map(|&variable| self.value_of(variable, name))
    }

    fn value_of(self, variable: *const c_char, name: &str) -> Option<&'a CStr> {
        // SAFETY: the callers take `variable` from the list.
        let variable = unsafe { CStr::from_ptr(variable) }.to_bytes_with_nul();
        CStr::from_bytes_with_nul(variable.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).ok()
    }

    /// A copy in `scratch` under which a program loads `library` and joins `capture`, unless that is so already.
    pub fn completed(self, library: &[u8], capture: &[u8], scratch: &Scratch) -> Option<Strings> {
        let present = |name| self.get(name).map_or(&[][..], CStr::to_bytes);
        let is_missing = |&(name, entry): &ListEntry<'_>| {
            present(name) != entry && !present(name).split(|&byte| byte == b':').any(|listed| listed == entry)
        };
        let missing = preloading(library).chain([(CAPTURE_VARIABLE, capture)]).filter(is_missing);
        let pieces = |(name, entry)| variable_pieces(name, present(name), entry);
        let text_bytes: usize = missing.clone().flat_map(pieces).map(<[u8]>::len).sum();
        if text_bytes == 0 {
            return None;
        }

        let pointers = self.0.len() + missing.clone().count() + 1;
        let list = scratch.renew(pointers * size_of::<usize>() + text_bytes)?.cast::<*const c_char>();
        let is_kept = |&variable: &_| missing.clone().all(|(name, _)| self.value_of(variable, name).is_none());
        // SAFETY: the memory holds the pointers and then the text. It starts as zeros, which end the list.
        unsafe {
            let mut text = list.add(pointers).cast::<u8>();
            let added = missing.clone().map(|entry| {
                let start = text.cast_const().cast();
                for piece in pieces(entry) {
                    text.copy_from(piece.as_ptr(), piece.len());
                    text = text.add(piece.len());
                }
                start
            });
            for (index, variable) in self.0.iter().copied().filter(is_kept).chain(added).enumerate() {
                list.add(index).write(variable);
            }
        }
        Some(list)
    }
}

fn variable_pieces<'a>(name: &'a str, list: &'a [u8], entry: &'a [u8]) -> [&'a [u8]; 6] {
    [name.as_bytes(), b"=", list, if list.is_empty() { b"" } else { b":" }, entry, b"\0"]
}

/// How many strings come before the null pointer.
///
/// # Safety
/// There must be one.
pub unsafe fn length(strings: Strings) -> usize {
    // SAFETY: nothing past the null pointer is read.
    (0..).take_while(|&index| !unsafe { *strings.add(index) }.is_null()).count()
}

/// Memory that a thread keeps until it next needs some, since a child of `vfork` leaves its mappings to the parent.
/// Zeros are no memory.
pub struct Scratch {
    start: Cell<*mut u8>,
    bytes: Cell<usize>,
}

impl Scratch {
    fn renew(&self, bytes: usize) -> Option<*mut u8> {
        self.free();
        self.bytes.set(bytes);
        self.start.set(sys::reserve(bytes).ok()?);
        Some(self.start.get())
    }

    pub fn free(&self) {
        let start = self.start.replace(ptr::null_mut());
        if !start.is_null() {
            // SAFETY: `renew` mapped this, for a call that is over.
            unsafe { sys::unmap(start, self.bytes.get()) };
        }
    }
}
