#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt::{self, Write};
use std::ptr::null_mut;

/// Substitutions let a short symbol stand for a name of exponential length. Longer names stay mangled.
const MAX_DEMANGLED_BYTES: usize = 1 << 18;

unsafe extern "C" {
    fn __cxa_demangle(symbol: *const c_char, buffer: *mut c_char, size: *mut usize, status: *mut c_int) -> *mut c_char;
}

/// The source name of a C++ or Rust symbol. Any other symbol is returned as it is, borrowed.
///
/// ```
/// assert_eq!(code_object::demangle("_Z5saxpyfPKfPf"), "saxpy(float, float const*, float*)");
/// assert_eq!(code_object::demangle("saxpy"), "saxpy");
/// ```
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    rust(symbol).or_else(|| cpp(symbol)).map_or(Cow::Borrowed(symbol), Cow::Owned)
}

fn rust(symbol: &str) -> Option<String> {
    // Rust's older scheme is valid C++ as well, and is known by the hash that ends it.
    if !(symbol.starts_with("_R") || symbol.starts_with("_ZN") && symbol.contains("17h")) {
        return None;
    }
    let mut name = Bounded::default();
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    Some(name.text)
}

fn cpp(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") {
        return None;
    }
    // The C++ runtime spells names as rocprofv3 does, but cannot be stopped and refuses symbols above 1 KiB.
    // `cpp_demangle` goes first to measure the name, and serves for the long ones.
    let mut name = Bounded::default();
    let parsed = cpp_demangle::Symbol::new(symbol).ok()?;
    parsed.structured_demangle(&mut name, &Default::default()).ok()?;
    Some(cpp_runtime(symbol).unwrap_or(name.text))
}

fn cpp_runtime(symbol: &str) -> Option<String> {
    let symbol = CString::new(symbol).ok()?;
    // SAFETY: the symbol is NUL-terminated, and the other arguments may be null.
    let name = unsafe { __cxa_demangle(symbol.as_ptr(), null_mut(), null_mut(), null_mut()) };
    if name.is_null() {
        return None;
    }
    // SAFETY: the result is a NUL-terminated string from `malloc`, which is ours to free once it is copied.
    unsafe {
        let copy = CStr::from_ptr(name).to_string_lossy().into_owned();
        libc::free(name.cast());
        Some(copy)
    }
}

#[derive(Default)]
struct Bounded {
    text: String,
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.text.len() + text.len() > MAX_DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        self.text.write_str(text)
    }
}

/// `step` for `void ns::Solver<float>::step<2>(int) const`. Line tables alone give a function no more than that.
pub fn bare_name(name: &str) -> &str {
    let (mut depth, mut word, mut found) = (0usize, 0, "");
    for (at, letter) in name.char_indices().chain([(name.len(), ' ')]) {
        match letter {
            '(' | '<' | ':' | ' ' if depth == 0 => {
                found = Some(&name[word..at]).filter(|word| !word.is_empty() && *word != "const").unwrap_or(found);
                depth += usize::from(matches!(letter, '(' | '<'));
                word = at + 1;
            }
            '(' | '<' => depth += 1,
            ')' | '>' if depth > 0 => (depth, word) = (depth - 1, at + 1),
            _ => {}
        }
    }
    found
}

#[test]
fn a_bare_name_has_no_scope_template_or_parameters() {
    for name in [
        "step",
        "step<2>",
        "step(int)",
        "void ns::Solver<float>::step<2>(std::pair<int, int>) const",
        "(anonymous namespace)::step()",
    ] {
        assert_eq!(bare_name(name), "step", "{name}");
    }
}
