//! Runs clang for an AMD GPU, with no need for ROCm.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};

use crate::Kernel;

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The plugin of this checkout, built on first use in the profile of the running program.
///
/// # Panics
/// If it does not build.
pub fn plugin() -> &'static Path {
    static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
        let (profile, folder) = if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
        let build =
            ["build", "--quiet", "--package", "sqtt-plugin", "--package", "sqtt-instrument-pass", "--profile", profile];
        succeed(Command::new(env!("CARGO")).args(build).current_dir(WORKSPACE)).expect("the plugin builds");
        let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
        Path::new(WORKSPACE).join(target).join(folder).join("libsqtt.so")
    });
    &PLUGIN
}

fn succeed(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// One compilation, at `-O2 -g` unless [`args`](Compile::args) say otherwise.
#[derive(Clone, Debug)]
pub struct Compile {
    /// The file name that tells clang the language, and the text.
    source: (&'static str, String),
    folder: Option<PathBuf>,
    args: Vec<OsString>,
    env: Vec<(String, String)>,
}

impl Compile {
    fn new(name: &'static str, text: &str) -> Compile {
        Compile { source: (name, text.to_owned()), folder: None, args: Vec::new(), env: Vec::new() }
    }

    /// OpenCL C, as `kernel.cl`. There is no device library, so use `__builtin_amdgcn_workitem_id_x()` and its kin.
    pub fn opencl(source: &str) -> Compile {
        Compile::new("kernel.cl", source)
    }

    /// Instructions and labels, as the one function `kernel` of `kernel.s`.
    pub fn assembly(body: &str) -> Compile {
        let head = ".text; .globl kernel; .p2align 8; .type kernel,@function".replace("; ", "\n");
        Compile::new("kernel.s", &format!("{head}\nkernel:\n{body}\n.size kernel, . - kernel\n"))
    }

    /// Leaves the source in `folder`, where the debug information will point.
    pub fn in_folder(self, folder: &Path) -> Compile {
        Compile { folder: Some(folder.to_owned()), ..self }
    }

    /// More arguments for clang.
    pub fn args(mut self, args: &[&str]) -> Compile {
        self.args.extend(args.iter().map(OsString::from));
        self
    }

    /// Loads the plugin with these `SQTT_*` variables, and turns on the markers of `<sqtt.h>`.
    pub fn with_plugin(mut self, options: &[(&str, &str)]) -> Compile {
        self.env.extend(options.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        let (plugin, include) = (plugin().display(), format!("-I{WORKSPACE}/crates/marker-runtime/include"));
        self.args(&[&format!("-fpass-plugin={plugin}"), &include, "-DSQTT_ENABLED=1"])
    }

    /// Compiles and links for `target`, such as `gfx942`.
    pub fn run(self, target: &str) -> Result<Kernel> {
        let scratch = tempfile::tempdir()?;
        let source = self.folder.as_deref().unwrap_or(scratch.path()).join(self.source.0);
        let object = scratch.path().join("kernel.hsaco");
        fs::write(&source, self.source.1)?;
        let mut clang = Command::new("clang-22");
        clang.args(["-target", "amdgcn-amd-amdhsa", &format!("-mcpu={target}"), "-nogpulib", "-O2", "-g"]);
        succeed(clang.args(self.args).envs(self.env).arg(source).arg("-o").arg(&object))?;
        Kernel::parse(fs::read(object)?)
    }
}
