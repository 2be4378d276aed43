//! A compiler's command line, and whether that compiler can load the plugin.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::{child, parts};

pub struct Compiler<'a> {
    /// The compiler, after a compiler cache if there is one.
    program: &'a [OsString],
    arguments: &'a [OsString],
}

impl<'a> Compiler<'a> {
    /// `words` is not empty.
    pub fn new(words: &'a [OsString]) -> Self {
        let is_cache = Path::new(&words[0]).file_name().is_some_and(|name| name == "ccache" || name == "sccache");
        let (program, arguments) = words.split_at(if is_cache { words.len().min(2) } else { 1 });
        Self { program, arguments }
    }

    fn name(&self) -> &OsStr {
        &self.program[self.program.len() - 1]
    }

    fn bare_command(&self) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]);
        command
    }

    /// The user's command with `flags` in front. A step that has no use for them must not warn, or -Werror would fail.
    pub fn command(&self, flags: &[OsString]) -> Command {
        let mut command = self.bare_command();
        command.arg("--start-no-unused-arguments").args(flags).arg("--end-no-unused-arguments").args(self.arguments);
        command
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.arguments.iter().any(|argument| flags.iter().any(|flag| argument == flag))
    }

    fn mentions(&self, text: &str) -> bool {
        self.arguments.iter().any(|argument| argument.to_string_lossy().contains(text))
    }

    pub fn targets_gpu(&self) -> bool {
        Path::new(self.name()).ends_with("hipcc")
            || self.has(&["hip", "-xhip"])
            || ["amdgcn", "--offload-arch", ".hip"].iter().any(|text| self.mentions(text))
    }

    /// How to pass a flag to a linker that optimises GPU code. Such a linker needs the plugin to make IDs small.
    pub fn gpu_linker_flag(&self) -> Option<&'static str> {
        if self.has(&["-fgpu-rdc"]) {
            Some("-Xoffload-linker")
        } else {
            (self.mentions("amdgcn-") && self.mentions("-flto")).then_some("-Xlinker")
        }
    }

    /// The file named with -o.
    pub fn output(&self) -> Option<&Path> {
        let (index, name) = self
            .arguments
            .iter()
            .enumerate()
            .rev()
            .find_map(|(index, argument)| Some((index, argument.as_bytes().strip_prefix(b"-o")?)))?;
        Some(Path::new(if name.is_empty() {
            self.arguments.get(index + 1)?.as_os_str()
        } else {
            OsStr::from_bytes(name)
        }))
    }

    /// Fails unless this is a clang of the LLVM that `plugin` was built for.
    pub fn check_against(&self, plugin: &Path) -> Result<()> {
        // Asking takes as long as compiling a small file, so a match is remembered until either file changes.
        let stamp =
            |path: &Path| fs::metadata(path).and_then(|file| Ok((path.to_owned(), file.len(), file.modified()?))).ok();
        let compiler = which::which(self.name()).ok().and_then(|path| stamp(&path));
        let behind_hipcc = ["HIP_CLANG_PATH", "ROCM_PATH", "HIP_PATH"].map(std::env::var_os);
        let remembered =
            compiler.and_then(|compiler| parts::cache_entry((compiler, stamp(plugin)?, behind_hipcc)).ok());
        if remembered.as_ref().is_some_and(|entry| entry.exists()) {
            return Ok(());
        }

        let bytes = fs::read(plugin).with_context(|| format!("cannot read the plugin {}", plugin.display()))?;
        let needed = version_after("sqtt-plugin-llvm=", &bytes)
            .with_context(|| format!("{} is not sqtt's plugin", plugin.display()))?;
        let mut ask = self.bare_command();
        let answer =
            ask.arg("--version").stdin(Stdio::null()).output().map_err(|error| child::cannot_run(&ask, error))?;
        let name = self.name().display();
        match version_after("clang version ", &answer.stdout) {
            None => bail!("{name} does not call itself clang, and the plugin needs clang {needed}"),
            Some(found) if found != needed => bail!(
                "{name} is LLVM {found} but the plugin was built for LLVM {needed}: use clang {needed}, or build one for \
                 this compiler (docs/compilers.md) and pass it with --plugin"
            ),
            // Without a cache the question is only asked again.
            Some(_) => drop(remembered.map(fs::create_dir_all)),
        }
        Ok(())
    }
}

/// `MAJOR.MINOR`. The minor counts too: ROCm's compilers are snapshots, numbered N.0, whose ABI is not release N.1's.
fn version_after(label: &str, bytes: &[u8]) -> Option<String> {
    String::from_utf8_lossy(bytes).split(label).skip(1).find_map(|rest| {
        let mut numbers = rest.split(|letter: char| !letter.is_ascii_digit()).map(str::parse::<u32>);
        Some(format!("{}.{}", numbers.next()?.ok()?, numbers.next()?.ok()?))
    })
}
