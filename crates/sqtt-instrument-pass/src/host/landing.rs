//! Closes the scopes that an exception or `longjmp` abandons.
//!
//! The depth is read before each `invoke` and `setjmp`, and restored where control lands. This is done before inlining,
//! because afterwards one landing pad serves calls from many scopes. Every function takes part, marked or not,
//! unless the unit has no marker at all.

use inkwell::{
    attributes::{Attribute, AttributeLoc},
    basic_block::BasicBlock,
    values::{BasicValueEnum, FunctionValue, InstructionValue},
};
use rustc_hash::FxHashMap;

use super::recorder;
use crate::{
    Unit,
    llvm::{self, Emitter, FunctionExt, InstructionExt, Op, Result, attribute},
};

const DEPTH: &str = "sqtt.host.depth";
const UNWIND: &str = "sqtt.host.unwind";

/// `memory(inaccessiblemem: read)`, so that a depth is dropped along with its landing pad.
const READS_INACCESSIBLE_MEMORY: u64 = 0b01 << 2;

/// Whether `instruction` was added by [`prepare`].
pub fn is_checkpoint(instruction: InstructionValue<'_>) -> bool {
    instruction.callee().is_some_and(|callee| matches!(&*callee.name(), DEPTH | UNWIND))
}

/// Adds the checkpoints.
pub fn prepare(unit: &Unit<'_, '_>) -> Result {
    if unit.module.get_function(DEPTH).is_some() {
        return Ok(());
    }
    let emit = &unit.emit;
    let functions: Vec<_> = llvm::definitions(unit.module).collect();
    for function in functions.into_iter().filter(|function| function.has_personality_function()) {
        let mut depths = FxHashMap::default();
        let ends = function.get_basic_block_iter().filter_map(|block| Some((block, block.get_terminator()?)));
        for (block, invoke) in ends.filter(|(_, end)| end.opcode() == Op::Invoke) {
            let pad = invoke.successors().nth(1).expect("an invoke has two successors");
            let depth = match depths.get(&pad) {
                Some(&depth) => depth,
                None => {
                    let Some(landing) = landing_of(pad) else { continue };
                    let depth = emit.before(landing).builder.build_phi(emit.context.i32_type(), "")?;
                    restore_after(emit, landing, depth.as_basic_value())?;
                    *depths.entry(pad).or_insert(depth)
                }
            };
            depth.add_incoming(&[(&save_before(emit, invoke)?, block)]);
        }
    }

    let returns_twice =
        |function: &FunctionValue<'_>| function.has("returns_twice") || function.name() == "llvm.eh.sjlj.setjmp";
    let setjmps: Vec<_> = unit.module.get_functions().filter(returns_twice).flat_map(FunctionExt::calls).collect();
    for setjmp in setjmps.into_iter().filter(|call| call.opcode() == Op::Call && !call.has_musttail()) {
        restore_after(emit, setjmp, save_before(emit, setjmp)?)?;
    }
    Ok(())
}

/// The `landingpad` of `pad`, unless all that it does is end the program, as in a `noexcept` function.
fn landing_of(pad: BasicBlock<'_>) -> Option<InstructionValue<'_>> {
    let terminates =
        |call: InstructionValue<'_>| call.callee().is_some_and(|callee| callee.name() == "__clang_call_terminate");
    let landing = pad.get_instructions().find(|first| first.opcode() != Op::Phi)?;
    (landing.opcode() == Op::LandingPad && !pad.get_instructions().any(terminates)).then_some(landing)
}

fn declare<'c>(emit: &Emitter<'_, 'c>, name: &str) -> FunctionValue<'c> {
    emit.module.get_function(name).unwrap_or_else(|| {
        let int = emit.context.i32_type();
        let ty = if name == DEPTH {
            int.fn_type(&[], false)
        } else {
            emit.context.void_type().fn_type(&[int.into()], false)
        };
        let function = emit.module.add_function(name, ty, None);
        let free_to_inline = emit.context.create_string_attribute("call-inline-cost", "0");
        for attribute in [attribute(emit.context, "nounwind"), attribute(emit.context, "willreturn"), free_to_inline] {
            function.add_attribute(AttributeLoc::Function, attribute);
        }
        function
    })
}

fn save_before<'c>(emit: &Emitter<'_, 'c>, instruction: InstructionValue<'c>) -> Result<BasicValueEnum<'c>> {
    let call = emit.before(instruction).builder.build_call(declare(emit, DEPTH), &[], "")?;
    let memory =
        emit.context.create_enum_attribute(Attribute::get_named_enum_kind_id("memory"), READS_INACCESSIBLE_MEMORY);
    call.add_attribute(AttributeLoc::Function, memory);
    Ok(call.try_as_basic_value().unwrap_basic())
}

fn restore_after<'c>(emit: &Emitter<'_, 'c>, instruction: InstructionValue<'c>, depth: BasicValueEnum<'c>) -> Result {
    let next = instruction.get_next_instruction().expect("it ends no block");
    emit.pin(emit.before(next).builder.build_call(declare(emit, UNWIND), &[depth.into()], "")?, false);
    Ok(())
}

/// Turns the checkpoints that the optimiser kept into calls to the recorder.
pub fn lower(unit: &Unit<'_, '_>) -> Result {
    let declarations: Vec<_> = [DEPTH, UNWIND].into_iter().filter_map(|name| unit.module.get_function(name)).collect();
    if declarations.is_empty() {
        return Ok(());
    }
    let instructions = llvm::definitions(unit.module).flat_map(FunctionExt::instructions);
    let checkpoints: Vec<_> = instructions.filter(|&instruction| is_checkpoint(instruction)).collect();
    for &checkpoint in checkpoints.iter().rev() {
        if checkpoint.callee().is_some_and(|callee| callee.name() == UNWIND) {
            recorder::call(&unit.emit, checkpoint, "unwind", false, || Ok(vec![checkpoint.operand(0).basic().into()]))?;
        } else {
            let depth = recorder::call(&unit.emit, checkpoint, "depth", true, || Ok(Vec::new()))?;
            checkpoint.replace_all_uses_with(&depth.and_then(|depth| depth.as_instruction()).expect("it gives a phi"));
        }
        checkpoint.erase_from_basic_block();
    }
    declarations.into_iter().for_each(FunctionExt::erase_if_unused);
    Ok(())
}
