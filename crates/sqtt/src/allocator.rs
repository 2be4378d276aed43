//! Tunes the C library's allocator.
#![allow(unsafe_code)]

/// Has freed memory kept for reuse. glibc hands back what one thread frees for another, so each batch of an export
/// would pay for fresh pages.
pub fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (parameter, megabytes) in [(libc::M_MMAP_THRESHOLD, 4), (libc::M_TRIM_THRESHOLD, 32)] {
        // SAFETY: it takes any two numbers, and only changes when memory is mapped and unmapped.
        unsafe { libc::mallopt(parameter, megabytes << 20) };
    }
}
