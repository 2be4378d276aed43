//! Finds the libraries and headers that `cc` and `record` hand to other programs.
//!
//! A release build carries them inside and unpacks them into the user's cache. A package keeps them in `lib/sqtt` and
//! `include/sqtt`. A build folder has the libraries beside the command.

use std::env;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// A shared library of this workspace.
pub struct Library {
    package: &'static str,
    /// What cargo calls the file.
    built: &'static str,
    /// What those who load it expect.
    installed: &'static str,
}

pub const PLUGIN: Library = Library { package: "sqtt-instrument-pass", built: "libsqtt.so", installed: "libsqtt.so" };
pub const RECORDER: Library =
    Library { package: "cpu-recorder", built: "libsqtt_recorder.so", installed: "libsqtt_recorder.so" };
pub const DECODER: Library =
    Library { package: "decoder-capi", built: "librocprof_trace_decoder.so", installed: "librocprof-trace-decoder.so" };
pub const ZE_COLLECTOR: Library =
    Library { package: "ze-collector", built: "libsqtt_ze_collector.so", installed: "libsqtt_ze_collector.so" };

/// The libraries that build.rs embedded, by cargo's name for each.
static EMBEDDED: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

const HEADER: (&str, &[u8]) = ("sqtt.h", include_bytes!("../../marker-runtime/include/sqtt.h"));

impl Library {
    /// The absolute path of the library, under its installed name.
    pub fn path(&self) -> Result<PathBuf> {
        if let Some((_, bytes)) = EMBEDDED.iter().find(|(name, _)| *name == self.built) {
            return unpack(self.installed, bytes);
        }
        let command = env::current_exe()?;
        let beside = command.with_file_name(self.built);
        if let Some(packaged) = packaged("lib/sqtt", self.installed) {
            Ok(packaged)
        } else if !beside.exists() {
            bail!("{} is missing: build it with `cargo build -p {}`", beside.display(), self.package)
        } else if self.built == self.installed {
            Ok(beside)
        } else {
            unpack(self.installed, &fs::read(beside)?)
        }
    }
}

/// The folder that holds the marker header.
pub fn include_folder() -> Result<PathBuf> {
    let (name, bytes) = HEADER;
    let mut header = packaged("include/sqtt", name).map_or_else(|| unpack(name, bytes), Ok)?;
    header.pop();
    Ok(header)
}

fn packaged(folder: &str, name: &str) -> Option<PathBuf> {
    let path = env::current_exe().ok()?.parent()?.parent()?.join(folder).join(name);
    path.exists().then_some(path)
}

/// A path in the cache that differs for each `key`, so that several versions of sqtt can share it.
pub fn cache_entry(key: impl Hash) -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|base| base.is_absolute());
    let base = base
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no home folder: set XDG_CACHE_HOME")?;
    Ok(base.join("sqtt").join(digest(key)))
}

/// Sixteen hexadecimal digits that stand for `value`.
pub fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn unpack(name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let folder = cache_entry(bytes)?;
    let path = folder.join(name);
    if !fs::metadata(&path).is_ok_and(|found| found.len() == bytes.len() as u64) {
        write_whole(&folder, &path, bytes)
            .with_context(|| format!("cannot unpack {} (XDG_CACHE_HOME chooses another place)", path.display()))?;
    }
    Ok(path)
}

/// The compilers of a parallel build unpack at once, and none may see half a file.
fn write_whole(folder: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    fs::create_dir_all(folder)?;
    // Readable by all, because a recorded program may change its user before it starts another.
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
