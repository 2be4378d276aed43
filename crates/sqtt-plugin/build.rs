//! Compiles the shim against the headers of LLVM 22. No LLVM library is linked: the compiler that loads the plugin
//! supplies the symbols.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use plugin_shim::{Llvm, output};

/// The variable that llvm-sys reads, so that one setting steers both.
const PREFIX: &str = "LLVM_SYS_221_PREFIX";

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed={PREFIX}");
    let folder = env::var_os(PREFIX).map(|prefix| Path::new(&prefix).join("bin")).unwrap_or_default();
    let find = |name| {
        let llvm = Llvm { prefix: output(Command::new(folder.join(name)).arg("--prefix")).ok()?.into() };
        (llvm.header_version()?.major == 22).then_some(llvm)
    };
    let llvm = ["llvm-config-22", "llvm-config"].into_iter().find_map(find).with_context(|| {
        format!("found no headers of LLVM 22: install llvm-22-dev, or set {PREFIX} to the folder above its bin/")
    })?;
    println!("cargo::rerun-if-changed={}/include/llvm/Config/llvm-config.h", llvm.prefix.display());
    println!("cargo::rustc-env=SQTT_LLVM_PREFIX={}", llvm.prefix.display());

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let source = out.join("shim.cpp");
    std::fs::write(&source, plugin_shim::SOURCE)?;
    let mut shim = cc::Build::new();
    shim.cpp(true).file(source).flags(llvm.compile_flags()).define("llvmGetPassPluginInfo", "sqtt_plugin_info");
    if llvm.core_archive().exists() {
        println!("cargo::rustc-link-arg-cdylib={}", llvm.extract_c_api(&out)?.display());
        shim.define("SQTT_OWN_C_API", None);
    }
    Ok(shim.try_compile("shim")?)
}
