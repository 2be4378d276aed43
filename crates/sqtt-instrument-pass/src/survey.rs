//! Describing IR in the terms of `plan`.

use inkwell::{
    module::{Linkage, Module},
    values::{FunctionValue, InstructionValue},
};
use marker_format::Word;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    llvm::{self, FunctionExt, InstructionExt, Op, Value},
    placeholder::Site,
    plan::{
        graph,
        growth::{Inlining, Shape},
        scopes::{self, Effect, Step},
    },
    user,
};

pub const LDS: u32 = 3;
pub const SCRATCH: u32 = 5;

/// A kernel, under AMD's calling convention or SPIR's.
pub fn is_kernel(function: FunctionValue<'_>) -> bool {
    matches!(function.get_call_conventions(), 91 | 76)
}

/// Whether a wave's own start and end are those of `function`: a kernel, the body that clang splits off an OpenCL
/// kernel, or a graphics shader.
pub fn starts_wave(function: FunctionValue<'_>) -> bool {
    is_kernel(function)
        || function.name().starts_with("__clang_ocl_kern_imp_")
        || matches!(function.get_call_conventions(), 87..=90 | 93 | 95 | 96)
}

/// Whether `function` goes when nothing uses it.
pub fn is_discardable(function: FunctionValue<'_>) -> bool {
    use Linkage::*;
    matches!(function.get_linkage(), Internal | Private | LinkOnceAny | LinkOnceODR | AvailableExternally)
}

/// Whether `function` is `noinline` at the user's wish. At -O0 every function is, together with `optnone`.
pub fn stays_out_of_line(function: FunctionValue<'_>) -> bool {
    function.has("noinline") && !function.has("optnone")
}

/// Whether nothing takes the address of `function`.
pub fn is_only_called(function: FunctionValue<'_>) -> bool {
    Value::of(function).users().all(|user| user.instruction().and_then(|call| call.callee()) == Some(function))
}

/// Whether every call of `function` is sure to be inlined, after which it goes.
pub fn always_vanishes(function: FunctionValue<'_>) -> bool {
    function.has("alwaysinline") && is_discardable(function) && is_only_called(function)
}

/// A direct call or invoke of a function that has a body.
#[derive(Clone, Copy)]
pub struct Call<'c> {
    pub at: InstructionValue<'c>,
    pub caller: usize,
    pub callee: usize,
}

/// The functions that have a body, and calls among them.
pub struct CallGraph<'c> {
    pub functions: Vec<FunctionValue<'c>>,
    calls: Vec<Call<'c>>,
}

impl<'c> CallGraph<'c> {
    pub fn of(module: &Module<'c>) -> Self {
        let functions: Vec<_> = llvm::definitions(module).collect();
        let indices: FxHashMap<_, _> = functions.iter().copied().zip(0..).collect();
        let mut calls = Vec::new();
        for (caller, function) in functions.iter().enumerate() {
            calls.extend(
                function
                    .instructions()
                    .filter_map(|at| Some(Call { at, caller, callee: *indices.get(&at.callee()?)? })),
            );
        }
        Self { functions, calls }
    }

    /// The same functions, with only these calls.
    pub fn with_calls(&self, calls: Vec<Call<'c>>) -> Self {
        Self { functions: self.functions.clone(), calls }
    }

    fn callees(&self) -> Vec<Vec<usize>> {
        let mut callees = vec![Vec::new(); self.functions.len()];
        self.calls.iter().for_each(|call| callees[call.caller].push(call.callee));
        callees
    }

    /// See [`graph::components`].
    pub fn components(&self) -> Vec<usize> {
        graph::components(&self.callees())
    }

    /// The calls that can lead back to their caller.
    pub fn cycles(&self) -> Vec<Call<'c>> {
        let components = self.components();
        self.calls.iter().copied().filter(|call| components[call.caller] == components[call.callee]).collect()
    }
}

/// Whether `instruction` stands for no code of the program's own.
pub fn is_bookkeeping(instruction: InstructionValue<'_>) -> bool {
    instruction.intrinsic().is_some_and(|name| name.starts_with("dbg.") || name == "pseudoprobe")
        || Site::read(instruction).is_some()
        || user::is_marker(instruction)
        || crate::host::is_checkpoint(instruction)
}

/// The weights are those of AMD's pass, so that a threshold means the same with both.
fn weight(instruction: InstructionValue<'_>, weighted: bool) -> u32 {
    let access = |pointer| if instruction.operand(pointer).address_space() == Some(LDS) { 4 } else { 10 };
    match instruction.opcode() {
        Op::Phi | Op::Alloca | Op::Unreachable => 0,
        Op::Call if is_bookkeeping(instruction) => 0,
        _ if !weighted => 1,
        Op::Load => access(0),
        Op::Store => access(1),
        _ => {
            let name = instruction.intrinsic().unwrap_or_default();
            let weights = [("lifetime.", 0), ("amdgcn.mfma.", 16), ("amdgcn.wmma.", 16), ("amdgcn.ds.", 4)];
            weights.into_iter().find(|(prefix, _)| name.starts_with(prefix)).map_or(1, |(_, weight)| weight)
        }
    }
}

pub fn size(function: FunctionValue<'_>, weighted: bool) -> u32 {
    function.instructions().fold(0, |size, instruction| size.saturating_add(weight(instruction, weighted)))
}

/// `indices` number the functions that have a body.
pub fn shape<'c>(function: FunctionValue<'c>, indices: &FxHashMap<FunctionValue<'c>, usize>, weighted: bool) -> Shape {
    let inlining = if function.has("noinline") {
        Inlining::Never
    } else if function.has("alwaysinline") || (is_discardable(function) && Value::of(function).users().nth(1).is_none())
    {
        Inlining::AtAnySize
    } else {
        Inlining::IfSmall
    };
    let mut shape = Shape { size: size(function, weighted), loops: 0, callees: Vec::new(), inlining };
    for call in function.instructions().filter(|instruction| instruction.call_site().is_some()) {
        match call.callee() {
            Some(callee) => shape.callees.extend(indices.get(&callee)),
            None => shape.loops += u32::from(call.assembly().is_none()),
        }
    }
    // Every loop has an edge that does not lead forward, however its blocks are ordered.
    for (index, block) in edges(function).iter().enumerate() {
        shape.loops += u32::from(block.successors.iter().any(|&next| next <= index));
    }
    shape
}

fn edges(function: FunctionValue<'_>) -> Vec<scopes::Block> {
    let indices: FxHashMap<_, _> = function.get_basic_block_iter().zip(0..).collect();
    let describe = |end: InstructionValue<'_>| scopes::Block {
        steps: Vec::new(),
        successors: end.successors().map(|next| indices[&next]).collect(),
        returns: end.opcode() == Op::Return,
    };
    function.get_basic_block_iter().map(|block| block.get_terminator().map(describe).unwrap_or_default()).collect()
}

/// The control flow of `function`, with the scopes that `effect` says each instruction closes and opens. Also gives the
/// instruction behind each step's number.
pub fn flow<'c>(
    function: FunctionValue<'c>,
    effect: impl Fn(InstructionValue<'c>) -> Option<Effect>,
) -> (Vec<scopes::Block>, Vec<InstructionValue<'c>>) {
    let (mut blocks, mut markers) = (edges(function), Vec::new());
    for (block, original) in blocks.iter_mut().zip(function.get_basic_block_iter()) {
        for instruction in original.get_instructions() {
            let effect = effect(instruction).unwrap_or_default();
            for index in 0..effect.closes + effect.opens {
                block.steps.push(if index < effect.closes {
                    Step::Exit(markers.len())
                } else {
                    Step::Enter(markers.len())
                });
                markers.push(instruction);
            }
        }
    }
    (blocks, markers)
}

/// The functions that open or close scopes for their callers, as a scope guard's constructor does, with their effects.
///
/// `flags` reads the user's markers, which only the `holders` have.
pub fn scope_effects<'c>(
    module: &Module<'c>,
    holders: &FxHashSet<FunctionValue<'c>>,
    flags: impl Fn(InstructionValue<'c>) -> Option<Word>,
) -> FxHashMap<FunctionValue<'c>, Effect> {
    /// Keeps a chain of functions that each open twice the scopes of the next from taking exponential time.
    const DEPTH_LIMIT: usize = 16;
    let mut effects = FxHashMap::default();
    if holders.is_empty() {
        return effects;
    }
    let graph = CallGraph::of(module);
    let (functions, callees) = (&graph.functions, graph.callees());
    for index in graph::callees_first(&callees) {
        let function = functions[index];
        if holders.contains(&function) || callees[index].iter().any(|&callee| effects.contains_key(&functions[callee]))
        {
            let (blocks, steps) =
                flow(function, |call| flags(call).map(effect_of).or_else(|| effects.get(&call.callee()?).copied()));
            let Effect { closes, opens } = scopes::likely_effect(&blocks, steps.len());
            if closes + opens > 0 {
                effects.insert(function, Effect { closes: closes.min(DEPTH_LIMIT), opens: opens.min(DEPTH_LIMIT) });
            }
        }
    }
    effects
}

pub fn effect_of(word: Word) -> Effect {
    Effect { closes: word.exit.into(), opens: word.enter.into() }
}

/// Whether `pointer` plainly points into the function's own stack frame, in whatever address space.
pub fn is_on_stack(mut pointer: Value<'_>) -> bool {
    // Bounded, because an instruction in unreachable code may be its own operand.
    for _ in 0..32 {
        match pointer.instruction().map(|instruction| (instruction, instruction.opcode())) {
            Some((_, Op::Alloca)) => return true,
            Some((derived, Op::AddrSpaceCast | Op::GetElementPtr)) => pointer = derived.operand(0),
            _ => break,
        }
    }
    false
}
