//! The utilities of shim.cpp.
#![allow(unsafe_code)]

use inkwell::{
    basic_block::BasicBlock,
    builder::Builder,
    llvm_sys::prelude::{LLVMBasicBlockRef, LLVMBuilderRef, LLVMModuleRef, LLVMValueRef},
    module::Module,
    values::{AsValueRef, FunctionValue, InstructionValue},
};

use super::{InstructionExt, Value};

unsafe extern "C" {
    fn sqtt_module_error(module: LLVMModuleRef, text: *const u8, size: usize);
    fn sqtt_instruction_error(at: LLVMValueRef, text: *const u8, size: usize);
    fn sqtt_erase_named_metadata(module: LLVMModuleRef, name: *const u8, size: usize);
    fn sqtt_attach_number(function: LLVMValueRef, kind: u32, number: LLVMValueRef);
    fn sqtt_detach_number(function: LLVMValueRef, kind: u32) -> u32;
    fn sqtt_strip_debug_info(function: LLVMValueRef);
    fn sqtt_split_block(before: LLVMValueRef) -> LLVMBasicBlockRef;
    fn sqtt_inline_call(call: LLVMValueRef) -> bool;
    fn sqtt_constant_string(pointer: LLVMValueRef, size: &mut usize) -> *const u8;
    fn sqtt_store_size(at: LLVMValueRef, value: LLVMValueRef) -> u64;
    fn sqtt_build_workgroup_fence(builder: LLVMBuilderRef) -> LLVMValueRef;
    fn sqtt_common_dominators(
        blocks: *const LLVMBasicBlockRef,
        group_sizes: *const usize,
        groups: usize,
        out: *mut LLVMBasicBlockRef,
    );
    fn sqtt_option_was_given(name: *const u8, size: usize) -> bool;
}

/// Fails the compilation.
pub fn error(module: &Module<'_>, message: &str) {
    let text = format!("sqtt: {message}");
    // SAFETY: the module is live, and the text is passed with its length.
    unsafe { sqtt_module_error(module.as_mut_ptr(), text.as_ptr(), text.len()) }
}

/// Fails the compilation, naming the function of `at` and, given debug info, its line.
pub fn error_at(at: InstructionValue<'_>, message: &str) {
    let text = format!("sqtt: {message}");
    // SAFETY: the instruction is live, and the text is passed with its length.
    unsafe { sqtt_instruction_error(at.as_value_ref(), text.as_ptr(), text.len()) }
}

/// Removes `!name` from the module, if it is there.
pub fn erase_named_metadata(module: &Module<'_>, name: &str) {
    // SAFETY: the module is live, and the name is passed with its length.
    unsafe { sqtt_erase_named_metadata(module.as_mut_ptr(), name.as_ptr(), name.len()) }
}

/// Attaches `!{i32 number}` to `function`, as metadata of this kind.
pub fn attach_number(function: FunctionValue<'_>, kind: u32, number: u32) {
    let number = function.get_type().get_context().i32_type().const_int(number.into(), false);
    // SAFETY: the function is live, and the number is a constant.
    unsafe { sqtt_attach_number(function.as_value_ref(), kind, number.as_value_ref()) }
}

/// Takes back what [`attach_number`] attached, unless that was zero.
pub fn detach_number(function: FunctionValue<'_>, kind: u32) -> Option<u32> {
    // SAFETY: the function is live.
    Some(unsafe { sqtt_detach_number(function.as_value_ref(), kind) }).filter(|&number| number != 0)
}

/// Makes `function` take on the line of each call that it is inlined into.
pub fn strip_debug_info(function: FunctionValue<'_>) {
    // SAFETY: the function is live.
    unsafe { sqtt_strip_debug_info(function.as_value_ref()) }
}

/// Moves `before` and all that follows it to a new block, which is returned. The old block ends in a branch to it.
pub fn split_block(before: InstructionValue<'_>) -> BasicBlock<'_> {
    // SAFETY: the instruction is live, and the shim returns a block.
    unsafe { BasicBlock::new(sqtt_split_block(before.as_value_ref())) }.expect("splitting gives a block")
}

/// Replaces `call` with the body of its callee; false if LLVM cannot.
pub fn inline_call(call: InstructionValue<'_>) -> bool {
    // SAFETY: only a call or invoke has a callee.
    call.callee().is_some() && unsafe { sqtt_inline_call(call.as_value_ref()) }
}

/// The C string that `pointer` points to, if both are constant.
pub fn constant_string(pointer: Value<'_>) -> Option<String> {
    pointer.address_space()?;
    let mut size = 0;
    // SAFETY: the value is a live pointer, and the shim returns null or `size` bytes that the context owns.
    unsafe {
        let text = sqtt_constant_string(pointer.raw(), &mut size);
        (!text.is_null()).then(|| String::from_utf8_lossy(std::slice::from_raw_parts(text, size)).into_owned())
    }
}

/// The bytes that `value` takes in memory, in the module of `at`.
pub fn store_size(at: InstructionValue<'_>, value: Value<'_>) -> Option<u32> {
    // SAFETY: both are live.
    unsafe { sqtt_store_size(at.as_value_ref(), value.raw()) }.try_into().ok().filter(|&bytes| bytes > 0)
}

/// Builds `fence syncscope("workgroup") acq_rel`.
pub fn build_workgroup_fence<'c>(builder: &Builder<'c>) -> InstructionValue<'c> {
    // SAFETY: the builder is live, and the shim returns an instruction.
    unsafe { InstructionValue::new(sqtt_build_workgroup_fence(builder.as_mut_ptr())) }
}

/// For each group of reachable blocks of one function, the nearest block that dominates them all and lies in no loop
/// that one of them is outside of.
pub fn common_dominators<'c>(groups: &[Vec<BasicBlock<'c>>]) -> Vec<BasicBlock<'c>> {
    assert!(!groups.is_empty() && groups.iter().all(|group| !group.is_empty()));
    let blocks: Vec<_> = groups.iter().flatten().map(BasicBlock::as_mut_ptr).collect();
    let sizes: Vec<_> = groups.iter().map(Vec::len).collect();
    let mut out = vec![std::ptr::null_mut(); groups.len()];
    // SAFETY: the sizes add up to the number of blocks, none is zero, and `out` has room for one block a group.
    unsafe {
        sqtt_common_dominators(blocks.as_ptr(), sizes.as_ptr(), groups.len(), out.as_mut_ptr());
        out.into_iter().filter_map(|block| BasicBlock::new(block)).collect()
    }
}

/// Whether the compiler was run with `-mllvm -name`.
pub fn option_was_given(name: &str) -> bool {
    // SAFETY: the name is passed with its length.
    unsafe { sqtt_option_was_given(name.as_ptr(), name.len()) }
}

/// The assembly at the top level of the module.
pub fn module_assembly(module: &Module<'_>) -> String {
    // SAFETY: the module is live, and owns the text.
    unsafe { super::value::text(|size| inkwell::llvm_sys::core::LLVMGetModuleInlineAsm(module.as_mut_ptr(), size)) }
        .into_owned()
}
