//! The environment variables under which a program is recorded.

/// Holds the absolute path of the capture.
pub const CAPTURE_VARIABLE: &str = "SQTT_CAPTURE";

/// A variable whose value is a list with colons, and an entry that the list must have.
pub type ListEntry<'a> = (&'static str, &'a [u8]);

/// What makes the dynamic linker load `library` into a program. Each entry belongs at the end of its list.
pub fn preloading(library: &[u8]) -> impl Iterator<Item = ListEntry<'_>> + Clone {
    // LD_PRELOAD is split at spaces, and the search path is not.
    let slash = library.iter().rposition(|&byte| byte == b'/').filter(|_| library.contains(&b' '));
    let search_path = slash.map(|slash| ("LD_LIBRARY_PATH", &library[..slash]));
    let preload = ("LD_PRELOAD", &library[slash.map_or(0, |slash| slash + 1)..]);
    // The shared ASan runtime ends a program in which another library comes first, for fear that it replaces malloc.
    let sanitizer = ("ASAN_OPTIONS", &b"verify_asan_link_order=0"[..]);
    [preload, sanitizer].into_iter().chain(search_path)
}
