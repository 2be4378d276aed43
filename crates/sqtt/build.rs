//! Embeds the workspace's shared libraries in release builds, because `cargo install` keeps nothing but the command.
//!
//! Cargo cannot make one package depend on another's shared library, so a second cargo builds them. Debug builds, and
//! builds without the `embed` feature, skip that and look for the libraries when they run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const PACKAGES: [&str; 5] = ["sqtt-instrument-pass", "sqtt-plugin", "cpu-recorder", "decoder-capi", "ze-collector"];

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(variable("OUT_DIR"));
    let embed = env::var_os("CARGO_FEATURE_EMBED").is_some() && variable("PROFILE") == "release";
    let libraries = if embed { build_libraries(&out.join("libraries"))? } else { Vec::new() };
    let entry = |path: &PathBuf| format!("({:?}, include_bytes!({path:?})),", path.file_name().unwrap_or_default());
    fs::write(out.join("embedded.rs"), format!("[{}]", libraries.iter().map(entry).collect::<String>()))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn build_libraries(target_folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let target = variable("TARGET");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--locked", "--lib", "--target", &target, "--target-dir"])
        .arg(target_folder)
        .args(PACKAGES.map(|package| format!("--package={package}")))
        // Sharing the outer build's folder would mean waiting for its lock for ever.
        .env("CARGO_BUILD_BUILD_DIR", target_folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    assert!(status.success(), "the plugin and the libraries that sqtt embeds did not build; see above");

    let mut libraries = Vec::new();
    for entry in fs::read_dir(target_folder.join(target).join("release"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "so") {
            // Cargo lists each library's sources as a make rule.
            let rule = fs::read_to_string(path.with_extension("d"))?.replace("\\ ", "\0");
            for source in rule.split_whitespace().skip(1) {
                println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
            }
            libraries.push(path);
        }
    }
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    libraries.sort();
    Ok(libraries)
}
