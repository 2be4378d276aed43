//! A compiler's command line.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use marker_format::options::{self, PluginOption};

pub struct Compiler<'a> {
    /// The compiler, after a compiler cache if there is one.
    program: &'a [OsString],
    arguments: Vec<&'a OsString>,
}

impl<'a> Compiler<'a> {
    /// `words` is not empty.
    pub fn new(words: &'a [OsString]) -> Self {
        let is_cache = Path::new(&words[0]).file_name().is_some_and(|name| name == "ccache" || name == "sccache");
        let (program, arguments) = words.split_at(if is_cache { words.len().min(2) } else { 1 });
        Self { program, arguments: arguments.iter().collect() }
    }

    pub fn name(&self) -> &OsStr {
        &self.program[self.program.len() - 1]
    }

    pub fn bare_command(&self) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]);
        command
    }

    /// Removes the `-mllvm` flags of AMD's pass, and gives what they set. Older clangs, and every linker, would refuse
    /// them, since they read such flags before they load a plugin.
    pub fn take_settings(&mut self) -> Vec<(&'static PluginOption, String)> {
        let mut settings = Vec::new();
        let mut kept: Vec<&OsString> = Vec::new();
        for argument in std::mem::take(&mut self.arguments) {
            let text = argument.to_string_lossy();
            let (lead, flag) = text.strip_prefix("-mllvm=").map_or((None, &*text), |flag| (Some(&[][..]), flag));
            let follows = |lead: &&[&str]| {
                kept.len() >= lead.len()
                    && kept[kept.len() - lead.len()..].iter().zip(*lead).all(|(word, wanted)| word == wanted)
            };
            let lead = lead.or_else(|| [&["-Xclang", "-mllvm", "-Xclang"][..], &["-mllvm"]].into_iter().find(follows));
            match lead.zip(setting(flag)) {
                Some((lead, setting)) => {
                    kept.truncate(kept.len() - lead.len());
                    // What `-mllvm=...` alone was being passed through.
                    kept.pop_if(|last| {
                        lead.is_empty() && ["-Xclang", "-Xarch_device"].iter().any(|through| last == through)
                    });
                    settings.push(setting);
                }
                None => kept.push(argument),
            }
        }
        self.arguments = kept;
        settings
    }

    /// The user's command with `flags` in front. A step that has no use for them must not warn, or -Werror would fail.
    pub fn command(&self, flags: &[OsString]) -> Command {
        let mut command = self.bare_command();
        command.arg("--start-no-unused-arguments").args(flags).arg("--end-no-unused-arguments").args(&self.arguments);
        command
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.arguments.iter().any(|argument| flags.iter().any(|flag| argument == flag))
    }

    fn mentions(&self, text: &str) -> bool {
        self.arguments.iter().any(|argument| argument.to_string_lossy().contains(text))
    }

    /// Whether entry hooks can be asked for: clang itself makes the IR, and the user wants none of their own.
    pub fn has_hooks_to_spare(&self) -> bool {
        let is_ir =
            |argument: &&OsString| Path::new(argument).extension().is_some_and(|end| end == "ll" || end == "bc");
        let inputs =
            self.arguments.iter().enumerate().filter(|&(index, _)| index == 0 || self.arguments[index - 1] != "-o");
        let reads_ir = self.has(&["ir", "-xir"])
            || inputs.map(|(_, input)| input).filter(|input| !input.as_encoded_bytes().starts_with(b"-")).any(is_ir);
        !reads_ir && !self.has(&["-pg", "-p"]) && !self.mentions("-finstrument-function")
    }

    /// How to pass a flag to a linker that optimises GPU code. Such a linker needs the plugin to make IDs small.
    pub fn gpu_linker_flag(&self) -> Option<&'static str> {
        if self.has(&["-fgpu-rdc"]) {
            Some("-Xoffload-linker")
        } else {
            (self.mentions("amdgcn-") && self.mentions("-flto")).then_some("-Xlinker")
        }
    }
}

/// Reads `-sqtt-marker-NAME=VALUE`.
fn setting(flag: &str) -> Option<(&'static PluginOption, String)> {
    let (name, value) = flag.trim_start_matches('-').strip_prefix(options::LLVM_FLAG_PREFIX)?.split_once('=')?;
    Some((options::ALL.iter().find(|option| option.flag == name)?, value.to_owned()))
}
