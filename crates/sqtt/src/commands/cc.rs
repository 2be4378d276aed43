//! `sqtt cc`, which runs a compiler with the plugin and the marker header, and `sqtt plugin`, which says where those are.

mod compiler;
mod plugin;
mod settings;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use marker_format::options;

use crate::{child, parts};
use compiler::Compiler;
use plugin::Loader;
use settings::Settings;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sqtt cc --instrument-functions auto -- hipcc -O2 kernel.hip -o program
  sqtt cc --host --instrument-functions 20 -- clang -O2 program.c -o program
  cmake -DCMAKE_HIP_COMPILER_LAUNCHER='sqtt;cc;--instrument-functions;auto;--' ...")]
pub struct Args {
    #[command(flatten)]
    settings: Settings,

    /// A libsqtt.so that `sqtt plugin` made for this compiler elsewhere, as for a machine without LLVM's headers
    #[arg(long, value_name = "FILE", env = "SQTT_PLUGIN")]
    plugin: Option<PathBuf>,

    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER ARGS")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hipcc -fpass-plugin=$(sqtt plugin hipcc) -DSQTT_ENABLED=1 -I $(sqtt plugin --include) kernel.hip")]
pub struct PluginArgs {
    /// Print the folder with sqtt.h and sqtt.inc instead
    #[arg(long, conflicts_with = "compiler")]
    include: bool,

    /// The clang, hipcc or amdclang++ whose LLVM will load the plugin
    #[arg(required_unless_present = "include")]
    compiler: Option<OsString>,
}

pub fn print_path(args: PluginArgs) -> Result<ExitCode> {
    let path = match args.compiler {
        Some(compiler) => plugin::find(&Compiler::new(&[compiler]), None, Loader::Any)?,
        None => parts::include_folder()?,
    };
    std::io::stdout().write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let mut compiler = Compiler::new(&args.command);
    compiler.take_settings().into_iter().for_each(|(option, value)| args.settings.set(option, value));
    let own = args.plugin.map(std::path::absolute).transpose()?;
    let plugin = plugin::find(&compiler, own.as_deref(), Loader::Compiler)?;

    let host = args.settings.is_on(&options::HOST);
    if host && compiler.has(&["-static", "--static", "-static-pie"]) && !compiler.has(&["-c", "-S", "-E"]) {
        bail!("`sqtt record` cannot load its recorder into a statically linked program: leave out -static");
    }

    // These come before the user's arguments, where a -g or -g0 overrides the line tables.
    let include = parts::include_folder()?.into_os_string();
    let mut marked = vec!["-gline-tables-only".into(), "-isystem".into(), include.clone(), "-Xassembler".into()];
    marked.push(OsString::from_iter(["-I".into(), include]));
    let with_plugin = |flag: &str| OsString::from_iter([flag.as_ref(), plugin.as_os_str()]);
    marked.extend([with_plugin("-fpass-plugin="), "-DSQTT_ENABLED=1".into(), "-DAMD_SQTT_MARKER_ENABLE=1".into()]);
    // Clang ignores this flag. It makes ccache, which cannot see the environment, tell the settings apart.
    marked.push(format!("-frandom-seed=sqtt-{}", parts::digest(&args.settings)).into());
    if host {
        marked.push("-DSQTT_HOST=1".into());
    }
    if let Some(to_linker) = compiler.gpu_linker_flag() {
        marked.extend([to_linker.into(), with_plugin("--load-pass-plugin=")]);
    }

    let marks_functions = [options::INSTRUMENT_FUNCTIONS, options::INCLUDE_FUNCTIONS, options::INCLUDE_FILES];
    let borrows_hooks =
        marks_functions.iter().any(|option| args.settings.is_set(option)) && compiler.has_hooks_to_spare();
    marked.extend(borrows_hooks.then(|| "-finstrument-function-entry-bare".into()));

    let mut command = compiler.command(&marked);
    command.envs(args.settings.variables()).env(options::BORROWED_HOOKS, if borrows_hooks { "1" } else { "0" });
    let error = command.exec();
    Err(child::cannot_run(&command, error))
}
