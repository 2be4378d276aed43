//! A value of any type. inkwell's enums panic on types that they do not know, and users' code may hold any.
#![allow(unsafe_code)]

use std::{borrow::Cow, ffi::c_char, iter, marker::PhantomData};

use inkwell::{
    llvm_sys::{
        LLVMTypeKind,
        core::*,
        prelude::{LLVMUseRef, LLVMValueRef},
    },
    values::{AsValueRef, BasicValueEnum, FunctionValue, InstructionValue},
};

/// A live LLVM value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'c>(LLVMValueRef, PhantomData<&'c ()>);

/// The text that an LLVM getter returns as a pointer and a length.
///
/// # Safety
/// `get` must return null, or as many bytes as it reports, valid for `'c`.
pub(super) unsafe fn text<'c>(get: impl FnOnce(&mut usize) -> *const c_char) -> Cow<'c, str> {
    let mut size = 0;
    let start = get(&mut size);
    if start.is_null() {
        return Cow::Borrowed("");
    }
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), size) })
}

impl<'c> Value<'c> {
    /// Forgets the type of `value`.
    pub fn of(value: impl AsValueRef + 'c) -> Self {
        Self(value.as_value_ref(), PhantomData)
    }

    /// # Safety
    /// `raw` must be a value that lives for `'c`.
    pub(super) unsafe fn from_raw(raw: LLVMValueRef) -> Self {
        Self(raw, PhantomData)
    }

    pub(super) fn raw(self) -> LLVMValueRef {
        self.0
    }

    pub(super) fn is(self, test: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> bool {
        // SAFETY: every `LLVMIsA...` function takes any value.
        !unsafe { test(self.0) }.is_null()
    }

    /// As an operand for inkwell's builder. It must be a number, pointer, vector or aggregate.
    pub fn basic(self) -> BasicValueEnum<'c> {
        // SAFETY: the value is live, and inkwell checks its type.
        unsafe { BasicValueEnum::new(self.0) }
    }

    /// The instruction that this is.
    pub fn instruction(self) -> Option<InstructionValue<'c>> {
        // SAFETY: it has just been found to be an instruction.
        self.is(LLVMIsAInstruction).then(|| unsafe { InstructionValue::new(self.0) })
    }

    /// The function that this is.
    pub fn function(self) -> Option<FunctionValue<'c>> {
        // SAFETY: the value is live, and inkwell checks that it is a function.
        unsafe { FunctionValue::new(self.0) }
    }

    /// The integer constant that this is, cut to 32 bits. It must be no wider than 64.
    pub fn constant(self) -> Option<u32> {
        // SAFETY: it has just been found to be an integer constant.
        self.is(LLVMIsAConstantInt).then(|| unsafe { LLVMConstIntGetZExtValue(self.0) } as u32)
    }

    /// Whether this is a parameter of a function.
    pub fn is_parameter(self) -> bool {
        self.is(LLVMIsAArgument)
    }

    /// Whether this is the null pointer.
    pub fn is_null_pointer(self) -> bool {
        self.is(LLVMIsAConstantPointerNull)
    }

    /// Whether this is of an integer type.
    pub fn is_integer(self) -> bool {
        // SAFETY: the value is live.
        unsafe { LLVMGetTypeKind(LLVMTypeOf(self.0)) == LLVMTypeKind::LLVMIntegerTypeKind }
    }

    /// Whether this and `other` are of one type.
    pub fn has_type_of(self, other: Self) -> bool {
        // SAFETY: both values are live.
        unsafe { LLVMTypeOf(self.0) == LLVMTypeOf(other.0) }
    }

    /// The address space, if this is a pointer.
    pub fn address_space(self) -> Option<u32> {
        // SAFETY: the value is live, and only a pointer type is asked for its address space.
        unsafe {
            let ty = LLVMTypeOf(self.0);
            (LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMPointerTypeKind).then(|| LLVMGetPointerAddressSpace(ty))
        }
    }

    /// The text, if this is inline assembly.
    pub fn assembly(self) -> Option<Cow<'c, str>> {
        // SAFETY: it has just been found to be inline assembly, whose text the context owns.
        self.is(LLVMIsAInlineAsm).then(|| unsafe { text(|size| LLVMGetInlineAsmAsmString(self.0, size)) })
    }

    /// What uses this value, once for each use. No use may be changed until the iterator is done.
    pub fn users(self) -> impl Iterator<Item = Value<'c>> {
        let present = |link: LLVMUseRef| (!link.is_null()).then_some(link);
        // SAFETY: the value is live, and each link of its use list is checked for null before it is followed.
        unsafe {
            iter::successors(present(LLVMGetFirstUse(self.0)), move |&link| present(LLVMGetNextUse(link)))
                .map(|link| Value::from_raw(LLVMGetUser(link)))
        }
    }
}
