//! Links LLVM's AMDGPU disassembler statically: programs then start several times as fast as with libLLVM.so, and run
//! on machines without LLVM.

use std::process::Command;

fn llvm_config(arguments: &[&str]) -> String {
    let program = std::env::var("LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-22".to_owned());
    let output = Command::new(&program).args(arguments).output().unwrap_or_else(|error| {
        panic!("cannot run {program}: {error}. Install LLVM 22 (Debian: llvm-22-dev) or set LLVM_CONFIG")
    });
    assert!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    println!("cargo::rustc-link-search=native={}", llvm_config(&["--libdir"]));
    let libraries =
        llvm_config(&["--link-static", "--libs", "amdgpudisassembler", "amdgpudesc", "amdgpuinfo", "mcdisassembler"]);
    for library in libraries.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")) {
        // Unbundled, or the rlib would hold a copy of every archive.
        println!("cargo::rustc-link-lib=static:-bundle={library}");
    }
    for library in ["z", "zstd", "stdc++"] {
        println!("cargo::rustc-link-lib={library}");
    }
}
