//! Compiling copies of the module, to see what becomes of it before anything in it is changed.

use inkwell::module::{Linkage, Module};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Unit, gpu,
    llvm::{self, Emitter, FunctionExt, ModuleCopy},
    survey::{self, CallGraph},
    user,
};

/// A copy of a unit.
pub struct Trial<'u> {
    copy: ModuleCopy,
    config: &'u crate::Config,
    on_gpu: bool,
    pipeline: llvm::Pipeline<'u>,
    processor: String,
}

impl<'u> Trial<'u> {
    pub fn of(unit: &Unit<'u, '_>) -> Self {
        let &Unit { config, on_gpu, pipeline, .. } = unit;
        let processor = gpu::processor(unit.module).unwrap_or_default();
        Self { copy: ModuleCopy::of(unit.module), config, on_gpu, pipeline, processor }
    }

    pub fn with<R>(&self, work: impl FnOnce(&Unit<'_, '_>) -> R) -> R {
        let &Self { config, on_gpu, pipeline, .. } = self;
        self.copy.with(|module| work(&Unit { module, emit: Emitter::new(module), config, on_gpu, pipeline }))
    }

    pub fn optimise(&mut self) {
        self.copy.optimise(self.pipeline, &self.processor);
    }

    /// `None` unless it is for a GPU that we know, in a pipeline that leads to machine code.
    pub fn into_assembly(self) -> Option<String> {
        gpu_table::Gpu::named(&self.processor)?.generation()?;
        self.copy.into_assembly(self.pipeline, &self.processor)
    }
}

/// The unit as the optimiser leaves it without any marker.
pub struct Plain<'u> {
    pub trial: Trial<'u>,
    /// The size of each function that survives. Of several clones, the smallest counts.
    pub sizes: FxHashMap<String, u32>,
    /// The functions that can still reach themselves by direct calls.
    pub recursive: FxHashSet<String>,
}

impl<'u> Plain<'u> {
    pub fn of(unit: &Unit<'u, '_>) -> Self {
        let mut trial = Trial::of(unit);
        trial.with(|copy| {
            user::erase_markers(copy.module);
            if !copy.on_gpu {
                keep_recursive_functions(copy.module);
            }
        });
        trial.optimise();
        let (sizes, recursive) = trial.with(|copy| {
            let mut sizes = FxHashMap::<String, u32>::default();
            for function in llvm::definitions(copy.module) {
                let size = survey::size(function, copy.config.is_weighted());
                let smallest = sizes.entry(original_name(&function.name())).or_insert(size);
                *smallest = size.min(*smallest);
            }
            let graph = CallGraph::of(copy.module);
            (sizes, graph.cycles().iter().map(|call| original_name(&graph.functions[call.caller].name())).collect())
        });
        Self { trial, sizes, recursive }
    }
}

/// A recursion whose result is unused would vanish, and look like one that became a loop.
fn keep_recursive_functions(module: &Module<'_>) {
    let graph = CallGraph::of(module);
    graph.cycles().iter().for_each(|call| graph.functions[call.caller].set_linkage(Linkage::External));
}

/// The optimiser names its clones `NAME.specialized.N`.
fn original_name(name: &str) -> String {
    name.split_once(".specialized").map_or(name, |(original, _)| original).to_owned()
}
