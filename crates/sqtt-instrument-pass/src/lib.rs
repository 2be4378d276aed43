//! `libsqtt.so`, the LLVM plugin that puts markers into code.
//!
//! ```sh
//! SQTT_INSTRUMENT_FUNCTIONS=10 clang -fpass-plugin=libsqtt.so -O2 -x hip --offload-arch=gfx942 kernel.hip
//! opt -load-pass-plugin=libsqtt.so -passes=sqtt kernel.ll
//! ```
//!
//! It runs at three points of the pipeline:
//!
//! 1. `early`, before inlining, puts a `placeholder` at each function's ends and for each of the user's markers, so
//!    that they travel with inlined code, and lists them in the `ledger`.
//! 2. `late`, after optimisation, removes those of functions that turned out small. `gpu` then numbers the rest and
//!    makes instructions and a funcmap of them; `host` makes calls to the CPU recorder.
//! 3. At the end of a full LTO link, `gpu` trades the hashed IDs of the separate units for small ones.
//!
//! `plan` holds the decisions and needs no LLVM; `llvm` holds what inkwell lacks.

mod early;
mod entry;
mod explain;
mod gpu;
mod host;
mod late;
mod ledger;
mod llvm;
mod placeholder;
mod plan;
mod survey;
mod user;

use inkwell::module::Module;

use crate::{
    llvm::{Emitter, Result, shim},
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
    Link,
}

/// The module being compiled, and what every step needs to know about it.
struct Unit<'m, 'c> {
    module: &'m Module<'c>,
    emit: Emitter<'m, 'c>,
    config: Config,
    on_gpu: bool,
    part_of_lto: bool,
}

impl Unit<'_, '_> {
    /// Keeps the plugin from running on this module again, as ThinLTO would have it do.
    fn finish(&self, funcmap: &str) {
        let node = self.emit.context.metadata_node(&[self.emit.context.metadata_string(funcmap).into()]);
        self.module.add_global_metadata(FINISHED, &node).expect("it is a node");
    }
}

/// Says whether the module may have changed.
fn run(module: &Module<'_>, stage: Stage, part_of_lto: bool) -> Result<bool> {
    let config = match Config::read(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned())) {
        Ok(config) => config,
        Err(message) => {
            // Every pipeline has an early stage, and once is enough.
            if stage == Stage::Early {
                shim::error(module, &message);
            }
            return Ok(false);
        }
    };
    let triple = module.get_triple();
    // Other makers' GPUs count, so that they are refused and not taken for CPUs.
    let on_gpu =
        ["amdg", "r600", "spir", "nvptx"].iter().any(|arch| triple.as_str().to_bytes().starts_with(arch.as_bytes()));
    if !on_gpu && !config.host {
        return Ok(false);
    }
    let unit = Unit { module, emit: Emitter::new(module), config, on_gpu, part_of_lto };
    match (stage, module.get_global_metadata_size(FINISHED) > 0) {
        (Stage::Early, false) => early::run(&unit),
        (Stage::Late | Stage::Link, false) => late::run(&unit).map(|()| true),
        (Stage::Link, true) if on_gpu => Ok(gpu::renumber(&unit)),
        (_, true) => Ok(false),
    }
}
