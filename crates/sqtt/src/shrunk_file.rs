//! Ends with a clear line if a mapped trace or code object is shortened while it is read.
#![allow(unsafe_code)]

const MESSAGE: &str = "sqtt: error: a file was shortened or became unreadable while it was being read\n";

/// Touching a mapped page past the new end of its file raises SIGBUS.
pub fn report_instead_of_crashing() {
    extern "C" fn report(_signal: libc::c_int) {
        // SAFETY: both calls are safe in a signal handler, and the buffer is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler has the signature that `signal` expects, and never returns.
    unsafe { libc::signal(libc::SIGBUS, report as extern "C" fn(libc::c_int) as libc::sighandler_t) };
}
