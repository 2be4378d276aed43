//! A call to the recorder, made only if one is loaded.

use inkwell::{
    attributes::AttributeLoc,
    module::Linkage,
    types::BasicMetadataTypeEnum,
    values::{BasicMetadataValueEnum, BasicValueEnum, InstructionValue, IntValue},
};

use crate::llvm::{Emitter, Result, attribute, shim};

/// Calls `__sqtt_NAME` in front of `before`. `arguments` emits what only the call needs. If the function
/// `gives_depth`, so does this; it is 0 without a recorder.
pub fn call<'c>(
    emit: &Emitter<'_, 'c>,
    before: InstructionValue<'c>,
    name: &str,
    gives_depth: bool,
    arguments: impl FnOnce() -> Result<Vec<BasicMetadataValueEnum<'c>>>,
) -> Result<Option<IntValue<'c>>> {
    let (builder, int) = (&emit.before(before).builder, emit.context.i32_type());
    let head = before.get_parent().expect("a placeholder is in a block");
    let rest = shim::split_block(before);
    let recording = emit.context.insert_basic_block_after(head, "sqtt.record");

    builder.position_at_end(recording);
    let arguments = arguments()?;
    let symbol = format!("__sqtt_{name}");
    let function = emit.module.get_function(&symbol).unwrap_or_else(|| {
        let type_of = |&argument| BasicValueEnum::try_from(argument).expect("it is no metadata").get_type().into();
        let types: Vec<BasicMetadataTypeEnum> = arguments.iter().map(type_of).collect();
        let ty = if gives_depth { int.fn_type(&types, false) } else { emit.context.void_type().fn_type(&types, false) };
        let function = emit.module.add_function(&symbol, ty, Some(Linkage::ExternalWeak));
        // Without `nonlazybind` there is a PLT entry, for which some linkers settle a weak symbol as absent for good.
        for name in ["nonlazybind", "nounwind", "cold"] {
            function.add_attribute(AttributeLoc::Function, attribute(emit.context, name));
        }
        function
    });
    let result = builder.build_call(function, &arguments, "")?.try_as_basic_value().basic();
    builder.build_unconditional_branch(rest)?;

    head.get_terminator().expect("splitting leaves a branch").erase_from_basic_block();
    builder.position_at_end(head);
    let is_loaded = builder.build_is_not_null(function.as_global_value().as_pointer_value(), "")?;
    builder.build_conditional_branch(is_loaded, recording, rest)?;

    let merge = |depth: BasicValueEnum<'c>| {
        let merged = emit.before(before).builder.build_phi(int, "")?;
        merged.add_incoming(&[(&depth, recording), (&emit.int(0), head)]);
        Ok(merged.as_basic_value().into_int_value())
    };
    result.map(merge).transpose()
}
