//! Intel's disassembler, libiga64, loaded on first use. No package carries its header, so it is declared here.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::OnceLock;

use libloading::Library;

use super::target::Platform;
use crate::{Error, Result};

/// Names a particular copy of the library, in place of those on the loader's path.
const LIBRARY_VARIABLE: &str = "SQTT_IGA_LIBRARY";
const LIBRARY_NAMES: [&str; 2] = ["libiga64.so.2", "libiga64.so.1"];
const UNSUPPORTED_PLATFORM: i32 = 10;

type Create = unsafe extern "C" fn(u32, *const u8, usize, *mut i32, *mut c_char, usize, u32) -> *mut c_void;
type Delete = unsafe extern "C" fn(*mut c_void);
type Size = unsafe extern "C" fn(*mut c_void, i32) -> i32;
type Syntax = unsafe extern "C" fn(*mut c_void, i32, *mut c_char, usize, u32, *const c_void, *mut c_void) -> usize;

struct Iga {
    create: Create,
    delete: Delete,
    size: Size,
    syntax: Syntax,
    _library: Library,
}

impl Iga {
    fn get() -> Result<&'static Self> {
        static IGA: OnceLock<Option<Iga>> = OnceLock::new();
        let iga = IGA.get_or_init(|| match std::env::var(LIBRARY_VARIABLE) {
            Ok(path) => Self::load(&path),
            Err(_) => LIBRARY_NAMES.into_iter().find_map(Self::load),
        });
        iga.as_ref().ok_or(Error::IgaMissing)
    }

    fn load(name: &str) -> Option<Self> {
        // SAFETY: the library's initialisers ask nothing of us, the types above are those of its functions, and it
        // stays loaded as long as the pointers live.
        unsafe {
            let library = Library::new(name).ok()?;
            Some(Self {
                create: *library.get("kv_create").ok()?,
                delete: *library.get("kv_delete").ok()?,
                size: *library.get("kv_get_inst_size").ok()?,
                syntax: *library.get("kv_get_inst_syntax").ok()?,
                _library: library,
            })
        }
    }
}

/// A decoded kernel.
pub(super) struct View {
    iga: &'static Iga,
    handle: NonNull<c_void>,
}

impl View {
    pub(super) fn new(platform: &Platform, code: &[u8]) -> Result<Self> {
        let iga = Iga::get()?;
        let mut status = 0;
        let mut message = [0u8; 256];
        // SAFETY: each pointer comes with the length of its buffer.
        let handle = unsafe {
            let capacity = message.len();
            (iga.create)(platform.iga, code.as_ptr(), code.len(), &mut status, message.as_mut_ptr().cast(), capacity, 0)
        };
        // A failure can come with a handle, which must be freed too.
        let view = NonNull::new(handle).map(|handle| Self { iga, handle });
        view.filter(|_| status == 0).ok_or_else(|| {
            let reason = match (status, text(&message).lines().next()) {
                (UNSUPPORTED_PLATFORM, _) => "it does not know the platform".to_owned(),
                (_, Some(message)) => message.to_owned(),
                (_, None) => format!("status {status}"),
            };
            Error::IgaFailed { platform: platform.name, reason }
        })
    }

    /// The offset, size and text of each instruction.
    pub(super) fn instructions(&self) -> impl Iterator<Item = (u32, u32, String)> {
        let mut next = 0i32;
        std::iter::from_fn(move || {
            let offset = next;
            // SAFETY: the handle is live, and an offset past the end gives zero.
            let size = unsafe { (self.iga.size)(self.handle.as_ptr(), offset) };
            next = offset.checked_add(size).filter(|_| size > 0)?;
            let mut buffer = [0u8; 512];
            // SAFETY: an instruction starts at the offset, the buffer comes with its length, and the label callback is
            // optional.
            unsafe {
                let capacity = buffer.len();
                (self.iga.syntax)(
                    self.handle.as_ptr(),
                    offset,
                    buffer.as_mut_ptr().cast(),
                    capacity,
                    0,
                    null(),
                    null_mut(),
                );
            }
            Some((offset.unsigned_abs(), size.unsigned_abs(), text(&buffer)))
        })
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.iga.delete)(self.handle.as_ptr()) }
    }
}

fn text(buffer: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(buffer).map_or(buffer, CStr::to_bytes)).into_owned()
}
