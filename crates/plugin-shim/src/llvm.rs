//! An installed LLVM: its version, headers and static libraries.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use anyhow::{Result, ensure};

/// The part of a version that decides the ABI. The minor counts too: ROCm's compilers are snapshots, numbered N.0,
/// whose ABI is not that of release N.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// 22 in 22.1.8.
    pub major: u32,
    /// 1 in 22.1.8.
    pub minor: u32,
}

impl Version {
    /// The first version in `text` that follows `label`.
    pub fn after(label: &str, text: &str) -> Option<Self> {
        text.split(label).skip(1).find_map(|rest| {
            let mut numbers = rest.split(|letter: char| !letter.is_ascii_digit()).map(str::parse);
            Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// An LLVM, by the folder above its `bin`, `include` and `lib`.
#[derive(Clone, Debug)]
pub struct Llvm {
    /// Such as `/usr/lib/llvm-22` or `/opt/rocm/llvm`.
    pub prefix: PathBuf,
}

impl Llvm {
    /// The version of its headers; `None` if they are not installed.
    pub fn header_version(&self) -> Option<Version> {
        let config = fs::read_to_string(self.prefix.join("include/llvm/Config/llvm-config.h")).ok()?;
        Version::after("LLVM_VERSION_STRING \"", &config)
    }

    /// What a C++ compiler needs to compile the shim for this LLVM.
    pub fn compile_flags(&self) -> Vec<OsString> {
        let include = self.prefix.join("include");
        // The header moved during LLVM 22, so ROCm 7.2 has the old one. `__has_include` could find another LLVM's.
        let folder = if include.join("llvm/Plugins/PassPlugin.h").exists() { "Plugins" } else { "Passes" };
        let header = format!("-DSQTT_PLUGIN_HEADER=<llvm/{folder}/PassPlugin.h>");
        let flags = ["-std=c++17", "-O1", "-DNDEBUG", "-fPIC", "-fno-rtti", "-fno-exceptions", "-fvisibility=hidden"];
        flags.into_iter().chain([header.as_str(), "-isystem"]).map(OsString::from).chain([include.into()]).collect()
    }

    /// The static library that holds LLVM's C API.
    pub fn core_archive(&self) -> PathBuf {
        self.prefix.join("lib/libLLVMCore.a")
    }

    /// Copies the object file with LLVM's C API into `folder`.
    ///
    /// A statically linked clang or lld never calls that API, and so lacks it. The object only forwards to the
    /// compiler's C++, so a plugin can bring its own copy.
    pub fn extract_c_api(&self, folder: &Path) -> Result<PathBuf> {
        const OBJECT: &str = "Core.cpp.o";
        let archive = self.core_archive();
        ensure!(archive.exists(), "{} is missing", archive.display());
        let own = self.prefix.join("bin/llvm-ar");
        let archiver = if own.exists() { own } else { "ar".into() };
        crate::output(Command::new(archiver).arg("x").arg(archive).arg(OBJECT).current_dir(folder))?;
        Ok(folder.join(OBJECT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_found_as_compilers_print_them() {
        let read = |text| Version::after("clang version ", text).map(|version| version.to_string());
        assert_eq!(read("HIP version: 7.2.0\nAMD clang version 22.0.0git (roc-7.2.0)").as_deref(), Some("22.0"));
        assert_eq!(read("Debian clang version 19.1.7 (3~deb12u1)").as_deref(), Some("19.1"));
        assert_eq!(read("gcc (Debian 12.2.0) 12.2.0"), None);
    }
}
