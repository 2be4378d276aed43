//! inkwell's builder, with shorthands for the calls that markers are made of.
#![allow(unsafe_code)]

use inkwell::{
    attributes::{Attribute, AttributeLoc},
    builder::{Builder, BuilderError},
    context::ContextRef,
    intrinsics::Intrinsic,
    llvm_sys::{LLVMTypeKind, core::*},
    module::Module,
    types::{BasicTypeEnum, FunctionType},
    values::{AsValueRef, BasicMetadataValueEnum, CallSiteValue, FunctionValue, InstructionValue, IntValue},
};

use super::{Value, attribute};

/// Building fails only through a fault of the plugin.
pub type Result<T = ()> = std::result::Result<T, BuilderError>;

/// `memory(inaccessiblemem: readwrite)`: two bits for each kind of memory, of which this is the second.
const INACCESSIBLE_MEMORY_ONLY: u64 = 0b11 << 2;

/// Adds instructions to a module.
pub struct Emitter<'m, 'c> {
    /// The module.
    pub module: &'m Module<'c>,
    /// Its context.
    pub context: ContextRef<'c>,
    /// The builder, for anything that has no shorthand here.
    pub builder: Builder<'c>,
}

impl<'m, 'c> Emitter<'m, 'c> {
    /// An emitter with no position yet.
    pub fn new(module: &'m Module<'c>) -> Self {
        let context = module.get_context();
        Self { module, context, builder: context.create_builder() }
    }

    /// Emits in front of `instruction` from now on, with its source line.
    pub fn before(&self, instruction: InstructionValue<'c>) -> &Self {
        self.builder.position_before(&instruction);
        self
    }

    /// Emits a copy of `instruction`, which is no phi.
    pub fn copy(&self, instruction: InstructionValue<'c>) -> InstructionValue<'c> {
        assert!(self.builder.get_insert_block().is_some());
        // SAFETY: the instruction is live, and the builder has a position.
        unsafe {
            let copy = LLVMInstructionClone(instruction.as_value_ref());
            LLVMInsertIntoBuilder(self.builder.as_mut_ptr(), copy);
            InstructionValue::new(copy)
        }
    }

    /// Emits a return from `function`. Without a `result`, one that it needs is poison.
    pub fn return_from(&self, function: FunctionValue<'c>, result: Option<Value<'c>>) {
        assert!(self.builder.get_insert_block().is_some());
        // SAFETY: the values are live, and the builder has a position.
        unsafe {
            let (builder, ty) =
                (self.builder.as_mut_ptr(), LLVMGetReturnType(LLVMGlobalGetValueType(function.as_value_ref())));
            match result {
                Some(result) => LLVMBuildRet(builder, result.raw()),
                None if LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMVoidTypeKind => LLVMBuildRetVoid(builder),
                None => LLVMBuildRet(builder, LLVMGetPoison(ty)),
            };
        }
    }

    /// A 32-bit constant.
    pub fn int(&self, value: u32) -> IntValue<'c> {
        self.context.i32_type().const_int(value.into(), false)
    }

    /// Calls the intrinsic `name`. `types` select its overload, in those versions of LLVM where it has any.
    pub fn intrinsic(
        &self,
        name: &str,
        types: &[BasicTypeEnum<'c>],
        arguments: &[BasicMetadataValueEnum<'c>],
    ) -> Result<CallSiteValue<'c>> {
        let intrinsic = Intrinsic::find(name).unwrap_or_else(|| panic!("this LLVM has no {name}"));
        let types = if intrinsic.is_overloaded() { types } else { &[] };
        let callee = intrinsic.get_declaration(self.module, types).unwrap_or_else(|| panic!("{name} needs types"));
        self.builder.build_call(callee, arguments, "")
    }

    /// As [`Self::intrinsic`], for one that gives an integer.
    pub fn int_intrinsic(
        &self,
        name: &str,
        types: &[BasicTypeEnum<'c>],
        arguments: &[BasicMetadataValueEnum<'c>],
    ) -> Result<IntValue<'c>> {
        Ok(self.intrinsic(name, types, arguments)?.try_as_basic_value().unwrap_basic().into_int_value())
    }

    /// Calls inline assembly that has side effects.
    pub fn assembly(
        &self,
        ty: FunctionType<'c>,
        text: String,
        constraints: String,
        arguments: &[BasicMetadataValueEnum<'c>],
    ) -> Result<CallSiteValue<'c>> {
        let assembly = self.context.create_inline_asm(ty, text, constraints, true, false, None, false);
        self.builder.build_indirect_call(ty, assembly, arguments, "")
    }

    /// Tells the optimiser that `call` must run just where it stands and touches none of the program's memory.
    ///
    /// On a GPU it is also `convergent`. Without that, jump threading may copy one exit into both arms of a branch, and
    /// a wave whose lanes take both would leave the scope twice.
    pub fn pin(&self, call: CallSiteValue<'c>, on_gpu: bool) {
        let memory = Attribute::get_named_enum_kind_id("memory");
        call.add_attribute(
            AttributeLoc::Function,
            self.context.create_enum_attribute(memory, INACCESSIBLE_MEMORY_ONLY),
        );
        for name in ["nomerge", "nounwind"].into_iter().chain(on_gpu.then_some("convergent")) {
            call.add_attribute(AttributeLoc::Function, attribute(self.context, name));
        }
    }
}
