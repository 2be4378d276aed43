//! A user's clang, and making a plugin for it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use object::{Object, ObjectSymbol};

use crate::{Llvm, SOURCE, Version, output};

/// The file name of a plugin.
pub const PLUGIN_NAME: &str = "libsqtt.so";
/// A plugin finds the pass under this name, in its own folder.
const PASS_NAME: &str = "libsqtt_pass.so";
const OLDEST_MAJOR: u32 = 19;

/// What a compiler, or a wrapper such as hipcc, says about the clang that it runs.
pub struct Identity {
    /// What the user called it.
    pub name: String,
    /// The version of its LLVM.
    pub version: Version,
    folder: Option<PathBuf>,
}

impl Identity {
    /// Asks `compiler`, which has no arguments yet.
    pub fn of(compiler: &mut Command) -> Result<Self> {
        let name = compiler.get_args().last().unwrap_or(compiler.get_program()).display().to_string();
        let answer = output(compiler.arg("--version"))?;
        let Some(version) = Version::after("clang version ", &answer) else {
            bail!("{name} does not call itself clang, and the plugin needs clang {OLDEST_MAJOR} or later");
        };
        if version.major < OLDEST_MAJOR {
            bail!("{name} is LLVM {version}, and the plugin needs {OLDEST_MAJOR} or later");
        }
        let folder = answer.lines().find_map(|line| line.strip_prefix("InstalledDir: ")).map(PathBuf::from);
        Ok(Self { name, version, folder })
    }

    /// Finds the clang itself.
    pub fn locate(&self) -> Result<Clang> {
        let Self { name, version, folder } = self;
        let find = |file: &String| folder.as_ref()?.join(file).canonicalize().ok();
        let program = [format!("clang-{}", version.major), "clang".to_owned()].iter().find_map(find).with_context(|| {
            format!("{name} is LLVM {version}, but its --version names no InstalledDir with a clang to fit the plugin to")
        })?;
        Ok(Clang { llvm_libraries: llvm_libraries(&program), program, version: *version })
    }
}

/// An installed clang.
#[derive(Clone, Debug)]
pub struct Clang {
    /// The program itself, with all links followed.
    pub program: PathBuf,
    /// The version of its LLVM.
    pub version: Version,
    /// The shared libraries that it takes LLVM from; none if it is linked statically.
    pub llvm_libraries: Vec<PathBuf>,
}

impl Clang {
    /// The LLVM that it was installed with.
    pub fn llvm(&self) -> Llvm {
        Llvm { prefix: self.program.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned() }
    }

    /// Fails, naming the package to install, unless all that [`Self::build_plugin`] needs of LLVM is there.
    pub fn check_installation(&self) -> Result<()> {
        let (llvm, version) = (self.llvm(), self.version);
        let lacking = if llvm.header_version() != Some(version) {
            format!("the headers of LLVM {version} in {}", llvm.prefix.join("include").display())
        } else if self.llvm_libraries.is_empty() && !llvm.core_archive().exists() {
            llvm.core_archive().display().to_string()
        } else {
            return Ok(());
        };
        let major = version.major;
        let package = if llvm.prefix.join("conda-meta").exists() {
            format!("conda's llvmdev={major}")
        } else if llvm.prefix.to_string_lossy().contains("rocm") {
            "rocm-llvm-dev (rocm-llvm-devel on RPM systems, rocm[devel] with pip)".to_owned()
        } else {
            format!("llvm-{major}-dev (llvm-devel on RPM systems)")
        };
        bail!("to fit the plugin to {}, sqtt needs {lacking}: install {package}", self.program.display())
    }

    /// Makes a plugin in `folder`, which exists, from the bytes of `libsqtt_pass.so`, and checks that it loads.
    pub fn build_plugin(&self, pass: &[u8], folder: &Path) -> Result<PathBuf> {
        self.check_installation()?;
        let (llvm, plugin) = (self.llvm(), folder.join(PLUGIN_NAME));
        fs::write(folder.join(PASS_NAME), pass)?;
        fs::write(folder.join("shim.cpp"), SOURCE)?;
        fs::write(folder.join("exports"), version_script(pass)?)?;

        let mut compile = Command::new(&self.program);
        compile.current_dir(folder).args(["--driver-mode=g++", "-w", "shim.cpp"]).args(llvm.compile_flags());
        compile.args(["-shared", "-o", PLUGIN_NAME, "-Wl,--no-as-needed", PASS_NAME]);
        compile.arg("-Wl,--version-script=exports,--gc-sections,-z,now,-rpath,$ORIGIN");
        if self.llvm_libraries.is_empty() {
            compile.arg("-DSQTT_OWN_C_API").arg(llvm.extract_c_api(folder)?);
        }
        // Naming the libraries lets the plugin find LLVM even where a program has loaded it privately, as hiprtc does.
        output(compile.args(&self.llvm_libraries)).context("cannot compile the plugin's C++")?;

        let mut load = Command::new(&self.program);
        load.current_dir(folder).args(["-x", "c", "-S", "-o", "-", "/dev/null", "-fpass-plugin=./libsqtt.so"]);
        // A malformed setting is for the user's own compilation to report.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQTT_")) {
            load.env_remove(name);
        }
        output(&mut load).context("the compiler cannot load the plugin that was made for it")?;
        Ok(plugin)
    }
}

/// Asks the dynamic loader, as `ldd` does.
fn llvm_libraries(program: &Path) -> Vec<PathBuf> {
    let listing =
        output(Command::new(program).arg("--version").env("LD_TRACE_LOADED_OBJECTS", "1")).unwrap_or_default();
    let found = listing.lines().filter_map(|line| line.trim().split_once(" => "));
    let of_llvm = found.filter(|(name, _)| name.starts_with("libLLVM"));
    of_llvm.filter_map(|(_, place)| Some(place.rsplit_once(" (")?.0.into())).collect()
}

/// Exports the entry point and what the pass imports. The linker then drops the rest of LLVM's C API, which refers to
/// more C++ than a statically linked compiler has.
fn version_script(pass: &[u8]) -> Result<String> {
    let pass = object::File::parse(pass).context("the pass is no shared library")?;
    let imports = pass.dynamic_symbols().filter_map(|symbol| symbol.name().ok());
    // As patterns, since lld refuses a plain name that the link does not define.
    let patterns: String = imports.filter_map(|name| Some(format!("[L]LVM{}; ", name.strip_prefix("LLVM")?))).collect();
    Ok(format!("{{ global: llvmGetPassPluginInfo; sqtt_*; {patterns}local: *; }};"))
}
