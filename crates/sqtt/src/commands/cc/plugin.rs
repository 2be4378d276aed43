//! Finds the plugin that fits a compiler, and makes one the first time.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::Hash;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plugin_shim::{Clang, Identity, PLUGIN_NAME, Version};

use super::compiler::Compiler;
use crate::{output, parts};

/// Who will load the plugin.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Loader {
    /// The compiler, or its linker.
    Compiler,
    /// Perhaps also a library that keeps LLVM's symbols to itself, as hiprtc does. The ready-made plugin cannot find
    /// them there, so it is the last resort.
    Any,
}

/// The plugin for `compiler`: the user's `own` if that fits, else the ready-made one or one made for it.
pub fn find(compiler: &Compiler, own: Option<&Path>, loader: Loader) -> Result<PathBuf> {
    // Asking the compiler takes as long as compiling a small file, so the answer is kept until a file changes.
    let files = [which::which(compiler.name()).ok(), std::env::current_exe().ok(), own.map(Path::to_owned)];
    let ours = [parts::PLUGIN, parts::PASS].map(|library| library.on_disk().as_deref().and_then(stamp));
    let behind_hipcc = ["HIP_CLANG_PATH", "ROCM_PATH", "HIP_PATH"].map(std::env::var_os);
    let key = (files.each_ref().map(|file| file.as_deref().and_then(stamp)), ours, behind_hipcc, loader);
    let is_whole = files[0].is_some() && (own.is_none() || key.0[2].is_some());
    let memo = parts::cache_entry(key).ok().filter(|_| is_whole);
    if let Some(plugin) = memo.as_deref().and_then(recall) {
        return Ok(plugin);
    }

    let identity = Identity::of(&mut compiler.bare_command())?;
    let clang = identity.locate();
    let program = clang.as_ref().map(|clang| clang.program.clone()).unwrap_or_default();
    let plugin = match own {
        Some(own) => {
            let (name, found, needed) = (&identity.name, identity.version, version_of(own)?);
            ensure!(
                found == needed,
                "{name} is LLVM {found} but the plugin was built for LLVM {needed}: leave out --plugin"
            );
            own.to_owned()
        }
        None => {
            let ready =
                parts::PLUGIN.path().ok().filter(|path| version_of(path).is_ok_and(|fits| fits == identity.version));
            match (ready, clang.and_then(|clang| clang.check_installation().map(|()| clang))) {
                (Some(ready), _) if loader == Loader::Compiler => ready,
                // Not remembered, since the headers may yet be installed.
                (Some(ready), Err(_)) => return Ok(ready),
                (_, clang) => made_for(&clang?)?,
            }
        }
    };
    if let Some(memo) = memo {
        let digest = parts::digest(stamp(&program));
        let fields = [plugin.as_os_str().as_bytes(), program.as_os_str().as_bytes(), digest.as_bytes()];
        // Without a cache the question is only asked again.
        _ = parts::write_whole(&memo, &fields.join(&0));
    }
    Ok(plugin)
}

fn stamp(path: &Path) -> Option<impl Hash + use<>> {
    let file = fs::metadata(path).ok()?;
    Some((path.to_owned(), file.len(), file.modified().ok()?))
}

/// The plugin that a memo names, unless it is gone or the clang behind a wrapper has changed.
fn recall(memo: &Path) -> Option<PathBuf> {
    let bytes = fs::read(memo).ok()?;
    let fields: Vec<_> = bytes.split(|&byte| byte == 0).map(|field| Path::new(OsStr::from_bytes(field))).collect();
    let [plugin, clang, digest] = fields[..] else { return None };
    (plugin.exists() && digest.as_os_str() == &*parts::digest(stamp(clang))).then(|| plugin.to_owned())
}

fn version_of(plugin: &Path) -> Result<Version> {
    let bytes = fs::read(plugin).with_context(|| format!("cannot read the plugin {}", plugin.display()))?;
    Version::after("sqtt-shim-llvm=", &String::from_utf8_lossy(&bytes)).with_context(|| {
        format!("{} is not a plugin of this sqtt, which makes its own for any clang", plugin.display())
    })
}

/// The compilers of a parallel build all come here at once. One makes the plugin while the others wait.
fn made_for(clang: &Clang) -> Result<PathBuf> {
    let pass = parts::PASS.bytes()?;
    let folder = parts::cache_entry((stamp(&clang.program), &pass, plugin_shim::SOURCE))?;
    let cache = folder.parent().expect("an entry is in the cache");
    let cannot_write = || format!("cannot write to {} (XDG_CACHE_HOME chooses another place)", cache.display());
    let lock = fs::create_dir_all(cache).and_then(|()| File::create(folder.with_extension("lock")));
    let lock = lock.with_context(cannot_write)?;
    // Where locks do not work, several make it, and the first to finish wins.
    _ = lock.lock();

    let plugin = folder.join(PLUGIN_NAME);
    if !plugin.exists() {
        // A configure script may take any output for a failure.
        if std::io::stderr().is_terminal() {
            output::note(format_args!("fitting the plugin to {}, which is done once", clang.program.display()));
        }
        let readable = fs::Permissions::from_mode(0o755);
        let scratch = tempfile::Builder::new().permissions(readable).tempdir_in(cache).with_context(cannot_write)?;
        clang.build_plugin(&pass, scratch.path())?;
        if !plugin.exists() {
            _ = fs::remove_dir_all(&folder);
            fs::rename(scratch.path(), &folder).or_else(|error| if plugin.exists() { Ok(()) } else { Err(error) })?;
        }
    }
    Ok(plugin)
}
