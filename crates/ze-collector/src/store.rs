//! The folder of modules, which all processes of a run share.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{fs, io};

/// Names the file after its contents, so that equal modules are one file and kernels that only share a name are two.
pub(crate) fn save(folder: &Path, module: &[u8]) -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    hasher.write(module);
    let path = folder.join(format!("module-{:016x}.zebin", hasher.finish()));
    if path.exists() {
        return Ok(());
    }
    if module.len() as u64 > file_size_limit() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    // Renamed into place, so that a killed program or a full disk leaves no half of a module.
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    fs::write(&partial, module).and_then(|()| fs::rename(&partial, &path)).inspect_err(|_| {
        let _ = fs::remove_file(&partial);
    })
}

/// Writing past `ulimit -f` would kill the program with a signal.
fn file_size_limit() -> u64 {
    const RLIMIT_FSIZE: c_int = 1;
    unsafe extern "C" {
        safe fn getrlimit(resource: c_int, soft_and_hard: &mut [u64; 2]) -> c_int;
    }
    let mut limits = [u64::MAX; 2];
    getrlimit(RLIMIT_FSIZE, &mut limits);
    limits[0]
}
