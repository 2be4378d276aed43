//! Finds the libraries and headers that `cc` and `record` hand to other programs.
//!
//! A release build carries them inside and unpacks them into the user's cache. A package keeps them in `lib/sqtt` and
//! `include/sqtt`. A build folder has the libraries beside the command.

use std::borrow::Cow;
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

/// The pass, from which a plugin is made for each compiler.
pub const PASS: Library =
    Library { package: "sqtt-instrument-pass", built: "libsqtt_pass.so", installed: "libsqtt_pass.so" };
/// A plugin that is ready for one LLVM. A package may leave it out.
pub const PLUGIN: Library = Library { package: "sqtt-plugin", built: "libsqtt.so", installed: "libsqtt.so" };
pub const RECORDER: Library =
    Library { package: "cpu-recorder", built: "libsqtt_recorder.so", installed: "libsqtt_recorder.so" };
pub const DECODER: Library =
    Library { package: "decoder-capi", built: "librocprof_trace_decoder.so", installed: "librocprof-trace-decoder.so" };
pub const ZE_COLLECTOR: Library =
    Library { package: "ze-collector", built: "libsqtt_ze_collector.so", installed: "libsqtt_ze_collector.so" };

/// The libraries that build.rs embedded, by cargo's name for each.
static EMBEDDED: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

const HEADERS: [(&str, &[u8]); 2] = [
    ("sqtt.h", include_bytes!("../../marker-runtime/include/sqtt.h")),
    ("sqtt.inc", include_bytes!("../../marker-runtime/include/sqtt.inc")),
];

impl Library {
    fn embedded(&self) -> Option<&'static [u8]> {
        EMBEDDED.iter().find(|(name, _)| *name == self.built).map(|&(_, bytes)| bytes)
    }

    /// Where a package or a build folder has it.
    pub fn on_disk(&self) -> Option<PathBuf> {
        let beside = || Some(env::current_exe().ok()?.with_file_name(self.built)).filter(|path| path.exists());
        packaged("lib/sqtt", self.installed).or_else(beside)
    }

    pub fn bytes(&self) -> Result<Cow<'static, [u8]>> {
        match (self.embedded(), self.on_disk()) {
            (Some(bytes), _) => Ok(bytes.into()),
            (None, Some(path)) => {
                Ok(fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?.into())
            }
            (None, None) => {
                let beside = env::current_exe()?.with_file_name(self.built);
                bail!("{} is missing: build it with `cargo build -p {}`", beside.display(), self.package)
            }
        }
    }

    /// The absolute path of the library, under its installed name.
    pub fn path(&self) -> Result<PathBuf> {
        match self.on_disk().filter(|path| self.embedded().is_none() && path.ends_with(self.installed)) {
            Some(path) => Ok(path),
            None => Ok(unpack(&[(self.installed, &self.bytes()?)])?.join(self.installed)),
        }
    }
}

/// The folder that holds the marker header and the assembler's macros.
pub fn include_folder() -> Result<PathBuf> {
    let packaged = packaged("include/sqtt", HEADERS[0].0).and_then(|header| Some(header.parent()?.to_owned()));
    packaged.map_or_else(|| unpack(&HEADERS), Ok)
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

/// Gives a folder of the cache that holds these files.
fn unpack(files: &[(&str, &[u8])]) -> Result<PathBuf> {
    let folder = cache_entry(files)?;
    for (name, bytes) in files {
        let path = folder.join(name);
        if !fs::metadata(&path).is_ok_and(|found| found.len() == bytes.len() as u64) {
            write_whole(&path, bytes)
                .with_context(|| format!("cannot unpack {} (XDG_CACHE_HOME chooses another place)", path.display()))?;
        }
    }
    Ok(folder)
}

/// The compilers of a parallel build write at once, and none may see half a file.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().context("it is in no folder")?;
    fs::create_dir_all(folder)?;
    // Readable by all, because a recorded program may change its user before it starts another.
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
