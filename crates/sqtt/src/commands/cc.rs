//! `sqtt cc`: runs a compiler with the plugin and the marker header.

mod compiler;
mod explain;
mod settings;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use marker_format::options;

use crate::{child, parts};
use compiler::Compiler;
use settings::Settings;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sqtt cc --instrument-functions 20 -- hipcc -O2 kernel.hip -o program
  sqtt cc --host --instrument-functions 20 -- clang -O2 program.c -o program
  cmake -DCMAKE_HIP_COMPILER_LAUNCHER='sqtt;cc;--instrument-functions;20;--' ...")]
pub struct Args {
    #[command(flatten)]
    settings: Settings,

    /// A libsqtt.so built for your compiler's LLVM, in place of the one that comes with sqtt
    #[arg(long, value_name = "FILE", env = "SQTT_PLUGIN")]
    plugin: Option<PathBuf>,

    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER ARGS")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let compiler = Compiler::new(&args.command);
    let plugin = args.plugin.map_or_else(|| parts::PLUGIN.path(), |plugin| Ok(std::path::absolute(plugin)?))?;
    compiler.check_against(&plugin)?;

    let host = args.settings.is_on(&options::HOST);
    if host && compiler.has(&["-static", "--static", "-static-pie"]) && !compiler.has(&["-c", "-S", "-E"]) {
        bail!("`sqtt record` cannot load its recorder into a statically linked program: leave out -static");
    }

    // These come before the user's arguments, where a -g or -g0 overrides the line tables.
    let plain = ["-gline-tables-only".into(), "-isystem".into(), parts::include_folder()?.into_os_string()];
    let with_plugin = |flag: &str| OsString::from_iter([flag.as_ref(), plugin.as_os_str()]);
    let mut marked = plain.to_vec();
    marked.extend([with_plugin("-fpass-plugin="), "-DSQTT_ENABLED=1".into(), "-DAMD_SQTT_MARKER_ENABLE=1".into()]);
    // Clang ignores this flag. It makes ccache, which cannot see the environment, tell the settings apart.
    marked.push(format!("-frandom-seed=sqtt-{}", parts::digest(&args.settings)).into());
    if host {
        marked.push("-DSQTT_HOST=1".into());
    }
    if let Some(to_linker) = compiler.gpu_linker_flag() {
        marked.extend([to_linker.into(), with_plugin("--load-pass-plugin=")]);
    }

    let mut command = compiler.command(&marked);
    command.envs(args.settings.variables());
    if args.settings.is_on(&options::EXPLAIN) && compiler.targets_gpu() {
        return explain::compare(&compiler, compiler.command(&plain), command);
    }
    let error = command.exec();
    Err(child::cannot_run(&command, error))
}
