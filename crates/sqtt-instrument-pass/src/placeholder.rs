//! What stands for a marker while the optimiser runs.
//!
//! A placeholder is `llvm.annotation(data, null, null, word)`. Unlike the trace intrinsic it clobbers no memory,
//! and unlike a call to an unknown function it costs nothing when inlining or unrolling and does not make a kernel ask
//! for every hidden argument.

use inkwell::{
    AddressSpace,
    attributes::{Attribute, AttributeLoc},
    module::Module,
    values::{BasicValue, FunctionValue, InstructionValue, IntValue},
};
use marker_format::{MarkerId, Word};

use crate::{
    Unit,
    llvm::{self, FunctionExt, InstructionExt, Op, Result, Value},
};

/// The ID in the placeholder of a numeric marker, whose data is the user's whole word.
pub const NUMERIC: MarkerId = MarkerId((1 << MarkerId::BITS) - 1);

/// A placeholder in the code.
#[derive(Clone, Copy)]
pub struct Site<'c> {
    pub call: InstructionValue<'c>,
    /// Its ID is the ledger's. A function's exit has its function's ID, and a user's exit has none.
    pub word: Word,
    /// A data marker's payload or a numeric marker's word, else zero.
    pub data: IntValue<'c>,
}

impl<'c> Site<'c> {
    /// The placeholder that `call` is.
    pub fn read(call: InstructionValue<'c>) -> Option<Self> {
        (call.intrinsic()?.starts_with("annotation.i32") && call.operand(1).is_null_pointer()).then(|| {
            let word = Word::from_bits(call.operand(3).constant().expect("placeholders are never merged"));
            Self { call, word, data: call.operand(0).basic().into_int_value() }
        })
    }
}

fn declaration<'c>(module: &Module<'c>) -> Option<FunctionValue<'c>> {
    module.get_function("llvm.annotation.i32.p0")
}

/// Every placeholder, function by function and in program order.
pub fn sites<'c>(module: &Module<'c>) -> Vec<Site<'c>> {
    if declaration(module).is_none() {
        return Vec::new();
    }
    llvm::definitions(module).flat_map(FunctionExt::instructions).filter_map(Site::read).collect()
}

/// Removes the last trace of placeholders, once they have all been erased.
pub fn erase_declaration(module: &Module<'_>) {
    declaration(module).into_iter().for_each(FunctionExt::erase_if_unused);
}

/// Puts a placeholder in front of `before`.
pub fn insert<'c>(unit: &Unit<'_, 'c>, before: InstructionValue<'c>, word: Word, data: Option<IntValue<'c>>) -> Result {
    let emit = unit.emit.before(before);
    let null = emit.context.ptr_type(AddressSpace::default()).const_null();
    let (data, word) = (data.unwrap_or(emit.int(0)), emit.int(word.to_bits()));
    let types = [word.get_type().into(), null.get_type().into()];
    let call = emit.intrinsic("llvm.annotation", &types, &[data.into(), null.into(), null.into(), word.into()])?;
    emit.pin(call, unit.on_gpu);
    Ok(())
}

fn returns<'c>(function: FunctionValue<'c>) -> Vec<InstructionValue<'c>> {
    let terminators = function.get_basic_block_iter().filter_map(|block| block.get_terminator());
    terminators.filter(|terminator| terminator.opcode() == Op::Return).collect()
}

/// Puts placeholders at the start and the end of `function`.
pub fn surround<'c>(unit: &Unit<'_, 'c>, function: FunctionValue<'c>, id: MarkerId) -> Result {
    // A function that was declared pure no longer is: its calls may not be moved or run ahead of their branch.
    for kind in ["memory", "speculatable"].map(Attribute::get_named_enum_kind_id) {
        function.remove_enum_attribute(AttributeLoc::Function, kind);
        let calls = function.calls().into_iter().filter_map(InstructionExt::call_site);
        calls.for_each(|call| call.remove_enum_attribute(AttributeLoc::Function, kind));
    }
    let mut returns = returns(function);
    if unit.on_gpu && returns.len() > 1 {
        returns = vec![merge_returns(unit, function, &returns)?];
    }
    insert(unit, function.body_start(), Word::enter(id), None)?;
    returns.into_iter().try_for_each(|end| insert(unit, end, Word { id, ..Word::EXIT }, None))
}

/// A wave whose lanes return from different places passes them all, and must still leave the function once.
fn merge_returns<'c>(
    unit: &Unit<'_, 'c>,
    function: FunctionValue<'c>,
    returns: &[InstructionValue<'c>],
) -> Result<InstructionValue<'c>> {
    let builder = &unit.emit.builder;
    let end = unit.emit.context.append_basic_block(function, "sqtt.return");
    unit.emit.before(returns[returns.len() - 1]).builder.position_at_end(end);
    let result = function.get_type().get_return_type().map(|ty| builder.build_phi(ty, "")).transpose()?;
    let value = result.map(|phi| phi.as_basic_value());
    let merged = builder.build_return(value.as_ref().map(|value| value as &dyn BasicValue))?;
    for &old in returns {
        if let (Some(phi), Some(block)) = (result, old.get_parent()) {
            phi.add_incoming(&[(&Value::basic(old.operand(0)), block)]);
        }
        unit.emit.before(old).builder.build_unconditional_branch(end)?;
        old.erase_from_basic_block();
    }
    Ok(merged)
}
