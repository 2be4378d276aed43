//! The LLVM pass that puts markers into code. The crate `plugin-shim` makes a plugin of it for any one LLVM.
//!
//! ```sh
//! SQTT_INSTRUMENT_FUNCTIONS=auto clang -fpass-plugin=$(sqtt plugin clang) -O2 -x hip --offload-arch=gfx942 kernel.hip
//! opt -load-pass-plugin=libsqtt.so -passes=sqtt kernel.ll
//! ```
//!
//! It runs at three points of the pipeline:
//!
//! 1. `early`, before inlining, has `choose` pick the functions, for which a `trial` compiles copies of the module. It
//!    puts a `placeholder` at their ends and for each of the user's markers, so that these travel with inlined code,
//!    and lists them in the `ledger`. Functions that are not picked are never touched.
//! 2. `late`, after optimisation, has `gpu` number the placeholders and make instructions and a funcmap of them, or
//!    `host` make calls to the CPU recorder.
//! 3. At the end of a full LTO link, `gpu` trades the hashed IDs of the separate units for small ones.
//!
//! `plan` holds the decisions and needs no LLVM; `llvm` holds what inkwell lacks.

mod choose;
mod early;
mod entry;
mod explain;
mod gpu;
mod hooks;
mod host;
mod late;
mod ledger;
mod llvm;
mod placeholder;
mod plan;
mod recursion;
mod survey;
mod tail;
mod trial;
mod user;

use inkwell::module::Module;

use crate::{
    llvm::{Emitter, Pipeline, Result, shim},
    plan::config::Config,
};

/// Named metadata on a module whose markers are final. It holds the funcmap of each unit, for the link stage.
const FINISHED: &str = "sqtt.finished";

/// A point in the pipeline, as in shim.cpp.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "the shim makes these values")]
enum Stage {
    Early,
    Late,
    LinkEarly,
    LinkLate,
}

/// The module being compiled, and what every step needs to know about it.
struct Unit<'m, 'c> {
    module: &'m Module<'c>,
    emit: Emitter<'m, 'c>,
    config: &'m Config,
    on_gpu: bool,
    pipeline: Pipeline<'m>,
}

impl Unit<'_, '_> {
    /// Keeps the plugin from running on this module again, as ThinLTO would have it do.
    fn finish(&self, funcmap: &str) {
        ledger::store_text(self.module, FINISHED, funcmap);
    }
}

/// Says whether the module may have changed.
fn run(module: &Module<'_>, stage: Stage, pipeline: Pipeline<'_>) -> Result<bool> {
    let variable = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
    let config = match Config::read(shim::flag_value, variable) {
        Ok(config) => config,
        Err(message) => {
            // Every pipeline has an early stage, and once is enough.
            if matches!(stage, Stage::Early | Stage::LinkEarly) {
                shim::error(module, &message);
            }
            return Ok(false);
        }
    };
    let opted_out = if stage == Stage::Early { hooks::opted_out(module) } else { Default::default() };
    let triple = module.get_triple();
    // Other makers' GPUs count, so that they are refused and not taken for CPUs.
    let on_gpu =
        ["amdg", "r600", "spir", "nvptx"].iter().any(|arch| triple.as_str().to_bytes().starts_with(arch.as_bytes()));
    if !on_gpu && !config.host {
        return Ok(false);
    }
    let unit = Unit { module, emit: Emitter::new(module), config: &config, on_gpu, pipeline };
    match (stage, module.get_global_metadata_size(FINISHED) > 0) {
        (Stage::Early | Stage::LinkEarly, false) => early::run(&unit, &opted_out),
        (Stage::Late | Stage::LinkLate, false) => late::run(&unit).map(|()| true),
        (Stage::LinkLate, true) if on_gpu => Ok(gpu::renumber(&unit)),
        (_, true) => Ok(false),
    }
}

/// Not a diagnostic of the compiler's, which -Werror would make fatal. `source` is `file:line`.
fn warn(source: Option<&str>, message: &str) {
    let place = source.map(|source| format!("{source}: ")).unwrap_or_default();
    print(&format!("{place}warning: sqtt: {message}\n"));
}

/// One write to standard error, so that the jobs of a parallel build do not interleave.
fn print(text: &str) {
    _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
}
