//! The functions of libc that the recorder replaces, as the program would have found them without it.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::environment::Strings;

/// What a task that `clone` starts runs.
pub type TaskFunction = unsafe extern "C" fn(*mut c_void) -> c_int;
/// `posix_spawn` and `posix_spawnp`.
pub type Spawn =
    unsafe extern "C" fn(*mut c_int, *const c_char, *const c_void, *const c_void, Strings, Strings) -> c_int;

macro_rules! next {
    ($($name:ident = $symbol:literal: $type:ty;)*) => {
        $(pub fn $name() -> Option<$type> {
            static FOUND: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            // SAFETY: the type is that of the function in libc, and a null address becomes `None`.
            unsafe {
                if FOUND.load(Relaxed).is_null() {
                    FOUND.store(libc::dlsym(libc::RTLD_NEXT, $symbol.as_ptr()), Relaxed);
                }
                std::mem::transmute::<*mut c_void, Option<$type>>(FOUND.load(Relaxed))
            }
        })*

        /// Looks all of them up, which is not safe later, in a signal handler or after `vfork`.
        pub fn find_all() {
            $($name();)*
            // SAFETY: this only clears the message about a function that an older libc lacks.
            unsafe { libc::dlerror() };
        }
    };
}

next! {
    clone = c"clone": unsafe extern "C" fn(Option<TaskFunction>, *mut c_void, c_int, *mut c_void, ...) -> c_int;
    bare_fork = c"_Fork": unsafe extern "C" fn() -> c_int;
    exit = c"_exit": unsafe extern "C" fn(c_int) -> !;
    execve = c"execve": unsafe extern "C" fn(*const c_char, Strings, Strings) -> c_int;
    execvpe = c"execvpe": unsafe extern "C" fn(*const c_char, Strings, Strings) -> c_int;
    execveat = c"execveat": unsafe extern "C" fn(c_int, *const c_char, Strings, Strings, c_int) -> c_int;
    fexecve = c"fexecve": unsafe extern "C" fn(c_int, Strings, Strings) -> c_int;
    posix_spawn = c"posix_spawn": Spawn;
    posix_spawnp = c"posix_spawnp": Spawn;
    // A thread can be cancelled inside these two.
    system = c"system": unsafe extern "C-unwind" fn(*const c_char) -> c_int;
    popen = c"popen": unsafe extern "C-unwind" fn(*const c_char, *const c_char) -> *mut c_void;
}

/// Fails as a function that libc lacks would.
pub fn missing() -> c_int {
    // SAFETY: the address of `errno` is valid for the life of the thread.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    -1
}
