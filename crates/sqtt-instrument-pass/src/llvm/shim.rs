//! The utilities of shim.cpp.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use inkwell::{
    basic_block::BasicBlock,
    builder::Builder,
    llvm_sys::prelude::{LLVMBasicBlockRef, LLVMBuilderRef, LLVMModuleRef, LLVMValueRef},
    module::Module,
    values::{AsValueRef, FunctionValue, InstructionValue},
};

use super::{InstructionExt, Op, Value};

/// Text that the pass or the shim lends to the other. It may be null.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Text<'t>(*const u8, usize, PhantomData<&'t str>);

impl<'t> From<&'t str> for Text<'t> {
    fn from(text: &'t str) -> Self {
        Self(text.as_ptr(), text.len(), PhantomData)
    }
}

impl Text<'_> {
    pub(super) fn read(self) -> Option<String> {
        // SAFETY: unless it is null, it points to so many bytes for as long as it is lent.
        (!self.0.is_null())
            .then(|| String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(self.0, self.1) }).into_owned())
    }
}

unsafe extern "C" {
    fn sqtt_module_error(module: LLVMModuleRef, text: Text<'_>);
    fn sqtt_instruction_error(at: LLVMValueRef, text: Text<'_>);
    fn sqtt_erase_named_metadata(module: LLVMModuleRef, name: Text<'_>);
    fn sqtt_strip_debug_info(function: LLVMValueRef);
    fn sqtt_split_block(before: LLVMValueRef) -> LLVMBasicBlockRef;
    fn sqtt_inline_call(call: LLVMValueRef) -> bool;
    fn sqtt_clone_function(function: LLVMValueRef) -> LLVMValueRef;
    fn sqtt_forward_to_clone(original: LLVMValueRef, clone: LLVMValueRef);
    fn sqtt_change_to_call(invoke: LLVMValueRef);
    fn sqtt_path_out(
        first: LLVMValueRef,
        came_from: LLVMBasicBlockRef,
        path: *mut LLVMValueRef,
        room: usize,
        result: &mut LLVMValueRef,
    ) -> usize;
    fn sqtt_branch_into(block: LLVMBasicBlockRef) -> LLVMValueRef;
    fn sqtt_bypass_empty_block(block: LLVMBasicBlockRef);
    fn sqtt_is_pure(at: LLVMValueRef) -> bool;
    fn sqtt_is_accumulation(at: LLVMValueRef) -> bool;
    fn sqtt_constant_string(pointer: LLVMValueRef) -> Text<'static>;
    fn sqtt_store_size(at: LLVMValueRef, value: LLVMValueRef) -> u64;
    fn sqtt_build_workgroup_fence(builder: LLVMBuilderRef) -> LLVMValueRef;
    fn sqtt_common_dominators(
        blocks: *const LLVMBasicBlockRef,
        group_sizes: *const usize,
        groups: usize,
        out: *mut LLVMBasicBlockRef,
    );
    fn sqtt_option_was_given(name: Text<'_>) -> bool;
    fn sqtt_flag_value(name: Text<'_>) -> Text<'static>;
}

/// Fails the compilation.
pub fn error(module: &Module<'_>, message: &str) {
    let text = format!("sqtt: {message}");
    // SAFETY: the module is live, and the text is passed with its length.
    unsafe { sqtt_module_error(module.as_mut_ptr(), text.as_str().into()) }
}

/// Fails the compilation, naming the function of `at` and, given debug info, its line.
pub fn error_at(at: InstructionValue<'_>, message: &str) {
    let text = format!("sqtt: {message}");
    // SAFETY: the instruction is live, and the text is passed with its length.
    unsafe { sqtt_instruction_error(at.as_value_ref(), text.as_str().into()) }
}

/// Removes `!name` from the module, if it is there.
pub fn erase_named_metadata(module: &Module<'_>, name: &str) {
    // SAFETY: the module is live, and the name is passed with its length.
    unsafe { sqtt_erase_named_metadata(module.as_mut_ptr(), name.into()) }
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

/// A copy of `function`, which only this module can call.
pub fn clone_function(function: FunctionValue<'_>) -> FunctionValue<'_> {
    // SAFETY: the function is live, and the shim returns a function.
    unsafe { FunctionValue::new(sqtt_clone_function(function.as_value_ref())) }.expect("the copy is a function")
}

/// Replaces the body of `original` with a call of `clone`, which [`clone_function`] made of it. It takes no `...`.
pub fn forward_to_clone<'c>(original: FunctionValue<'c>, clone: FunctionValue<'c>) {
    assert!(original.get_type() == clone.get_type() && !original.get_type().is_var_arg());
    // SAFETY: both are live, and of one type.
    unsafe { sqtt_forward_to_clone(original.as_value_ref(), clone.as_value_ref()) }
}

/// Replaces `invoke` with a call, whose exceptions pass its function by.
pub fn change_to_call(invoke: InstructionValue<'_>) {
    assert_eq!(invoke.opcode(), Op::Invoke);
    // SAFETY: it has just been found to be an invoke.
    unsafe { sqtt_change_to_call(invoke.as_value_ref()) }
}

/// What runs from `first` to a return or resume, which comes last, and the value that this is given. Phis and branches
/// are left out. `None` if the path depends on the data, or is long. `came_from` is the block that ran just before.
pub fn path_out<'c>(
    first: InstructionValue<'c>,
    came_from: BasicBlock<'c>,
) -> Option<(Vec<InstructionValue<'c>>, Option<Value<'c>>)> {
    let (mut path, mut result) = ([std::ptr::null_mut(); 64], std::ptr::null_mut());
    // SAFETY: both are live. The shim fills as many places as it says with instructions, and gives null or a value.
    unsafe {
        let length =
            sqtt_path_out(first.as_value_ref(), came_from.as_mut_ptr(), path.as_mut_ptr(), path.len(), &mut result);
        let path = path[..length].iter().map(|&at| InstructionValue::new(at)).collect();
        (length > 0).then(|| (path, (!result.is_null()).then(|| Value::from_raw(result))))
    }
}

/// The two-way branch that is the only way into `block`.
pub fn branch_into(block: BasicBlock<'_>) -> Option<InstructionValue<'_>> {
    // SAFETY: the block is live, and the shim returns null or an instruction.
    unsafe {
        Some(sqtt_branch_into(block.as_mut_ptr())).filter(|end| !end.is_null()).map(|end| InstructionValue::new(end))
    }
}

/// Erases `block` if it only jumps to another, and that one's phis allow.
pub fn bypass_if_empty(block: BasicBlock<'_>) {
    let is_jump = |first: InstructionValue<'_>| first.successors().count() == 1 && first.get_num_operands() == 1;
    if block.get_first_instruction().is_some_and(|first| first.opcode() == Op::Other && is_jump(first))
        && branch_into(block).is_some()
    {
        // SAFETY: the block is live, is not the entry, and holds nothing but an unconditional branch.
        unsafe { sqtt_bypass_empty_block(block.as_mut_ptr()) }
    }
}

/// Whether `at` neither touches memory nor has any other effect.
pub fn is_pure(at: InstructionValue<'_>) -> bool {
    // SAFETY: the instruction is live.
    unsafe { sqtt_is_pure(at.as_value_ref()) }
}

/// Whether `at` is associative and commutative, as an integer sum is.
pub fn is_accumulation(at: InstructionValue<'_>) -> bool {
    // SAFETY: the instruction is live.
    unsafe { sqtt_is_accumulation(at.as_value_ref()) }
}

/// The C string that `pointer` points to, if both are constant.
pub fn constant_string(pointer: Value<'_>) -> Option<String> {
    pointer.address_space()?;
    // SAFETY: the value is a live pointer, and the context owns the text.
    unsafe { sqtt_constant_string(pointer.raw()) }.read()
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
    unsafe { sqtt_option_was_given(name.into()) }
}

/// What `-mllvm -name=VALUE` has set one of AMD's flags to.
pub fn flag_value(name: &str) -> Option<String> {
    // SAFETY: the name is passed with its length, and the flag keeps its value.
    unsafe { sqtt_flag_value(name.into()) }.read()
}

/// The assembly at the top level of the module.
pub fn module_assembly(module: &Module<'_>) -> String {
    // SAFETY: the module is live, and owns the text.
    unsafe { super::value::text(|size| inkwell::llvm_sys::core::LLVMGetModuleInlineAsm(module.as_mut_ptr(), size)) }
        .into_owned()
}
