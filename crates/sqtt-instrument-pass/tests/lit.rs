//! Runs tests/lit on the plugin that was just built, with the LLVM that it was built for.

use std::{path::Path, process::Command};

#[test]
fn lit() {
    let llvm = Path::new(env!("SQTT_LLVM_BINDIR"));
    let plugin = std::env::current_exe().unwrap().with_file_name("libsqtt.so");
    // Debian has kept lit in two places; elsewhere it comes from PyPI.
    let lit = [llvm.join("lit"), llvm.join("../build/utils/lit/lit.py")].into_iter().find(|lit| lit.exists());
    let status = Command::new(lit.unwrap_or("lit".into()))
        .args(["--succinct", "--verbose", "--no-progress-bar"])
        .arg(format!("-Dplugin={}", plugin.display()))
        .arg(format!("-Dllvm={}", llvm.display()))
        .arg(format!("-Dscratch={}/lit-{}", env!("CARGO_TARGET_TMPDIR"), env!("SQTT_LLVM_MAJOR")))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/lit"))
        .status()
        .expect("lit is missing: install LLVM's tools package, or `pip install lit`");
    assert!(status.success());
}
