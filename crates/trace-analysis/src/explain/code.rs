//! What can be said of a kernel from its code alone, before it has run.

use std::collections::BTreeMap;
use std::sync::Arc;

use code_object::{CodeObject, Function, KernelMetadata, Location};
use gpu_table::{Gpu, Kind};
use marker_resolver::FunctionCode;
use schemars::JsonSchema;
use serde::Serialize;

use super::mix::Demand;
use super::operands::Scratch;
use super::{BestMatrixUse, KernelResources, OccupancyLimit};
use crate::execution::Code;
use crate::isa::Class;

/// The kernels of some code objects.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CodeExplanation {
    /// In the order of the objects, and of the addresses in each.
    pub kernels: Vec<CompiledKernel>,
}

/// One kernel, without the functions that it calls.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CompiledKernel {
    /// Demangled.
    pub name: Arc<str>,
    /// The GPU.
    pub target: String,
    /// What it asks for. LDS that a launch adds, as Triton's does, is not known yet.
    pub resources: Option<KernelResources>,
    /// How many of its waves fit a SIMD.
    pub occupancy: OccupancyLimit,
    /// Its instructions, each counted once.
    pub mix: BTreeMap<Class, f64>,
    /// Those of them that access scratch memory.
    pub scratch_accesses: f64,
    /// Its loops: those with the most matrix operations of their own first, then the deepest, then the longest.
    pub loops: Vec<CompiledLoop>,
}

/// A loop as it was compiled. Each instruction counts once, as if no branch skipped any and inner loops made one trip.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CompiledLoop {
    /// The line of the branch that closes it.
    pub source: Option<Location>,
    /// The addresses of its first and its last instruction.
    pub addresses: [u64; 2],
    /// How many loops are around it.
    pub depth: usize,
    /// Its instructions.
    pub mix: BTreeMap<Class, f64>,
    /// Those of them that access scratch memory.
    pub scratch_accesses: f64,
    /// What that mix allows, if it has matrix operations.
    pub best_matrix_use: Option<BestMatrixUse>,
}

/// Explains the AMD kernels of `objects` whose symbol or name contains `wanted`.
pub fn explain_code<'a>(objects: impl IntoIterator<Item = &'a CodeObject>, wanted: &str) -> CodeExplanation {
    let mut kernels = Vec::new();
    for (code, gpu) in objects.into_iter().filter_map(|code| Some((code, code.gpu()?))) {
        let notes = code.kernel_metadata();
        // Assembly need not have a descriptor, and then nothing marks a function as a kernel.
        let has_kernels = code.functions().iter().any(|function| function.is_kernel);
        let all = code.functions().iter().filter(|function| function.is_kernel || !has_kernels);
        let chosen = all.filter(|it| it.name.contains(wanted) || it.demangled().contains(wanted));
        kernels.extend(chosen.map(|function| CompiledKernel::new(code, gpu, function, notes.get(&function.name))));
    }
    CodeExplanation { kernels }
}

impl CodeExplanation {
    /// Keeps the first `most` kernels, and as many loops of each.
    pub fn truncate(&mut self, most: usize) {
        self.kernels.truncate(most);
        self.kernels.iter_mut().for_each(|kernel| kernel.loops.truncate(most));
    }
}

/// The sums over some instructions.
#[derive(Clone, Default)]
struct Body {
    mix: BTreeMap<Class, f64>,
    scratch_accesses: f64,
    demand: Demand,
    /// Those of its matrix operations that are in no inner loop.
    own_matrix: usize,
}

impl CompiledKernel {
    fn new(object: &CodeObject, gpu: &Gpu, function: &Function, metadata: Option<&KernelMetadata>) -> CompiledKernel {
        let resources = KernelResources::new(object.resources(function), metadata, None);
        let code = Code::new(Arc::new(FunctionCode::new(object, function)), gpu.architecture);
        let texts = || code.instructions.iter().map(|instruction| &*instruction.text);
        let scratch = Scratch::new(resources.is_some_and(|it| it.has_scratch()), texts());
        let wave_size = resources.map_or(gpu.architecture.wave_size, |it| it.wave_size);

        let (nest, whole) = (&code.nest, code.nest.loops.len());
        let mut bodies = vec![Body::default(); whole + 1];
        for (at, (text, operation)) in texts().zip(&code.operations).enumerate() {
            // As in a trace, which has no row for them.
            if matches!(code.kinds[at], Kind::Untraced | Kind::Padding) {
                continue;
            }
            for index in nest.around(at).chain([whole]) {
                let body = &mut bodies[index];
                *body.mix.entry(operation.class).or_default() += 1.0;
                body.scratch_accesses += f64::from(u8::from(scratch.is_accessed_by(text)));
                body.own_matrix += usize::from(operation.class == Class::Matrix && nest.innermost[at] == Some(index));
                body.demand.add(text, 1.0, gpu.architecture, wave_size);
            }
        }
        let Body { mix, scratch_accesses, .. } = bodies.pop().unwrap_or_default();

        let describe = |(index, body): (usize, Body)| {
            let shape = &nest.loops[index];
            let found = CompiledLoop {
                source: code.loop_source(object, shape),
                addresses: code.loop_addresses[index],
                depth: nest.around(shape.header).count() - 1,
                best_matrix_use: body.demand.best_matrix_use(),
                scratch_accesses: body.scratch_accesses,
                mix: body.mix,
            };
            (std::cmp::Reverse((body.own_matrix, found.depth, found.mix.values().sum::<f64>() as u64)), found)
        };
        let mut loops: Vec<_> = bodies.into_iter().enumerate().map(describe).collect();
        loops.sort_by_key(|(rank, found)| (*rank, found.addresses));
        CompiledKernel {
            name: code.name.clone(),
            target: object.target().to_owned(),
            occupancy: resources.map(|it| OccupancyLimit::new(gpu, &it, None)).unwrap_or_default(),
            resources,
            mix,
            scratch_accesses,
            loops: loops.into_iter().map(|(_, found)| found).collect(),
        }
    }
}
