//! Compiles the C++ shim against the headers of the chosen LLVM. No LLVM library is linked: the compiler that loads
//! the plugin supplies the symbols.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

const MAJORS: [u32; 6] = [18, 19, 20, 21, 22, 23];

fn main() {
    if let Err(message) = build() {
        println!("cargo::error={message}");
    }
}

fn build() -> Result<(), String> {
    let chosen = MAJORS.into_iter().filter(|major| env::var_os(format!("CARGO_FEATURE_LLVM{major}")).is_some());
    let [major] = chosen.collect::<Vec<_>>()[..] else {
        return Err("choose exactly one LLVM, as in `--no-default-features --features llvm19`".into());
    };
    let llvm_config = find_llvm_config(major)?;
    let ask = |flag| output(Command::new(&llvm_config).arg(flag));

    println!("cargo::rerun-if-changed=src/llvm/shim.cpp");
    println!("cargo::rerun-if-changed={}/llvm/Config/llvm-config.h", ask("--includedir")?);
    println!("cargo::rustc-env=SQTT_LLVM_MAJOR={major}");
    println!("cargo::rustc-env=SQTT_LLVM_VERSION={}", ask("--version")?);
    println!("cargo::rustc-env=SQTT_LLVM_BINDIR={}", ask("--bindir")?);
    let mut shim = cc::Build::new();
    shim.cpp(true).file("src/llvm/shim.cpp").flag("-isystem").flag(ask("--includedir")?);
    let header = choose_plugin_api(Path::new(&ask("--includedir")?))?;
    shim.define("SQTT_PLUGIN_HEADER", format!("<{header}>").as_str());
    // The language level and the macros decide the ABI.
    for flag in ask("--cxxflags")?.split_whitespace().filter(|flag| flag.starts_with("-D") || flag.starts_with("-std"))
    {
        shim.flag(flag);
    }
    shim.flags(["-fno-rtti", "-fno-exceptions", "-fvisibility=hidden", "-fvisibility-inlines-hidden"]);
    shim.define("NDEBUG", None).opt_level(1).try_compile("shim").map_err(|error| error.to_string())?;
    link_c_api(Path::new(&ask("--libdir")?))
}

/// Looks where llvm-sys does, so that one variable steers both.
fn find_llvm_config(major: u32) -> Result<PathBuf, String> {
    let variable = format!("LLVM_SYS_{major}1_PREFIX");
    println!("cargo::rerun-if-env-changed={variable}");
    let folder = env::var_os(&variable).map(|prefix| Path::new(&prefix).join("bin")).unwrap_or_default();
    let has_major = |program: &PathBuf| {
        output(Command::new(program).arg("--version")).is_ok_and(|version| version.starts_with(&format!("{major}.")))
    };
    [format!("llvm-config-{major}"), "llvm-config".into()].map(|name| folder.join(name)).into_iter().find(has_major).ok_or(
        format!("found no llvm-config of LLVM {major}: install llvm-{major}-dev, or set {variable} to the folder above its bin/"),
    )
}

/// Goes by the header and not by the major: ROCm 7.2 calls itself LLVM 22 and has the older API.
fn choose_plugin_api(includedir: &Path) -> Result<&'static str, String> {
    let (header, text) = ["llvm/Plugins/PassPlugin.h", "llvm/Passes/PassPlugin.h"]
        .into_iter()
        .find_map(|header| Some((header, fs::read_to_string(includedir.join(header)).ok()?)))
        .ok_or(format!("{} has no PassPlugin.h: install this LLVM's development package", includedir.display()))?;
    println!("cargo::rustc-check-cfg=cfg(plugin_api_2)");
    match text.lines().find_map(|line| line.strip_prefix("#define LLVM_PLUGIN_API_VERSION ")) {
        Some("1") => {}
        Some("2") => println!("cargo::rustc-cfg=plugin_api_2"),
        _ => return Err(format!("{header} declares a plugin API other than 1 and 2")),
    }
    Ok(header)
}

/// A statically linked clang or lld never calls LLVM's C API and so lacks it. The plugin brings its own copy of that
/// one object file, which only forwards to the compiler's C++.
fn link_c_api(libdir: &Path) -> Result<(), String> {
    let archive = libdir.join("libLLVMCore.a");
    if archive.exists() {
        let out_dir = env::var("OUT_DIR").map_err(|error| error.to_string())?;
        output(cc::Build::new().get_archiver().arg("x").arg(archive).arg("Core.cpp.o").current_dir(&out_dir))?;
        println!("cargo::rustc-link-arg-cdylib={out_dir}/Core.cpp.o");
    }
    Ok(())
}

fn output(command: &mut Command) -> Result<String, String> {
    match command.output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        Ok(output) => Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr).trim())),
        Err(error) => Err(format!("{command:?} did not start: {error}")),
    }
}
