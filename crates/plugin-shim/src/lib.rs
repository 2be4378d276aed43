//! The only part of the plugin that depends on LLVM's version: `shim.cpp`, and how to compile it.
//!
//! The pass, `libsqtt_pass.so`, calls LLVM's C API and the shim, and is the same for every compiler. A plugin is the
//! shim, compiled against one compiler's own headers and linked to the pass. [`Clang::build_plugin`] makes one.

mod clang;
mod llvm;

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
pub use clang::{Clang, Identity, PLUGIN_NAME};
pub use llvm::{Llvm, Version};

/// The text of `shim.cpp`.
pub const SOURCE: &str = include_str!("shim.cpp");

/// Runs a command that has to succeed, and gives its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed:\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
