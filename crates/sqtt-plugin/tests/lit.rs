//! Runs tests/lit: on the ready-made plugin, and on plugins that are made for LLVM 19 as `sqtt cc` makes them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugin_shim::{Clang, Identity};

/// Cargo leaves the libraries that a test depends on beside it.
fn built(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(name)
}

/// `for_static` is the plugin to load into a compiler that is linked statically.
fn lit(llvm: &Path, plugin: &Path, for_static: &Path) {
    // Debian has kept lit in two places; elsewhere it comes from PyPI.
    let lit = [llvm.join("bin/lit"), llvm.join("build/utils/lit/lit.py")].into_iter().find(|lit| lit.exists());
    let status = Command::new(lit.unwrap_or("lit".into()))
        .args(["--succinct", "--verbose", "--no-progress-bar"])
        .arg(format!("-Dplugin={}", plugin.display()))
        .arg(format!("-Dstatic_plugin={}", for_static.display()))
        .arg(format!("-Dllvm={}/bin", llvm.display()))
        .arg(format!("-Dscratch={}/lit-{}", env!("CARGO_TARGET_TMPDIR"), llvm.file_name().unwrap().display()))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/lit"))
        .status()
        .expect("lit is missing: install LLVM's tools package, or `pip install lit`");
    assert!(status.success());
}

#[test]
fn llvm_22() {
    let plugin = built("libsqtt.so");
    lit(Path::new(env!("SQTT_LLVM_PREFIX")), &plugin, &plugin);
}

#[test]
fn llvm_19() {
    let clang = Identity::of(&mut Command::new("clang-19")).unwrap().locate().unwrap();
    let as_if_static = Clang { llvm_libraries: Vec::new(), ..clang.clone() };
    let pass = fs::read(built("libsqtt_pass.so")).unwrap();
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let plugin = clang.build_plugin(&pass, folders[0].path()).unwrap();
    lit(&clang.llvm().prefix, &plugin, &as_if_static.build_plugin(&pass, folders[1].path()).unwrap());
}
