//! Questions about instructions.
#![allow(unsafe_code)]

use std::borrow::Cow;

use inkwell::{
    basic_block::BasicBlock,
    llvm_sys::{
        LLVMInlineAsmDialect, LLVMOpcode, LLVMTailCallKind,
        core::*,
        debuginfo::*,
        prelude::{LLVMMetadataRef, LLVMValueRef},
    },
    values::{AsValueRef, CallSiteValue, FunctionValue, InstructionValue},
};

use super::{FunctionExt, Value, value::text};
use crate::plan::path::whole_path;

/// The opcodes that the pass tells apart. inkwell's enum has those of one LLVM, and later ones add more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Return,
    IndirectBr,
    Invoke,
    Unreachable,
    Shl,
    Or,
    Alloca,
    Load,
    Store,
    GetElementPtr,
    Phi,
    Call,
    AtomicCmpXchg,
    AtomicRMW,
    Resume,
    LandingPad,
    AddrSpaceCast,
    Other,
}

/// The numbers of `LLVMOpcode`, which LLVM keeps stable.
const OPCODES: [(LLVMOpcode, Op); 17] = [
    (LLVMOpcode::LLVMCall, Op::Call),
    (LLVMOpcode::LLVMLoad, Op::Load),
    (LLVMOpcode::LLVMStore, Op::Store),
    (LLVMOpcode::LLVMGetElementPtr, Op::GetElementPtr),
    (LLVMOpcode::LLVMPHI, Op::Phi),
    (LLVMOpcode::LLVMRet, Op::Return),
    (LLVMOpcode::LLVMAlloca, Op::Alloca),
    (LLVMOpcode::LLVMAddrSpaceCast, Op::AddrSpaceCast),
    (LLVMOpcode::LLVMShl, Op::Shl),
    (LLVMOpcode::LLVMOr, Op::Or),
    (LLVMOpcode::LLVMInvoke, Op::Invoke),
    (LLVMOpcode::LLVMLandingPad, Op::LandingPad),
    (LLVMOpcode::LLVMResume, Op::Resume),
    (LLVMOpcode::LLVMUnreachable, Op::Unreachable),
    (LLVMOpcode::LLVMIndirectBr, Op::IndirectBr),
    (LLVMOpcode::LLVMAtomicCmpXchg, Op::AtomicCmpXchg),
    (LLVMOpcode::LLVMAtomicRMW, Op::AtomicRMW),
];

unsafe extern "C" {
    /// Declared to give a number, since an enum must not hold a value that it does not list.
    #[link_name = "LLVMGetInstructionOpcode"]
    fn opcode_number(instruction: LLVMValueRef) -> u32;
}

/// Extends inkwell's instructions.
pub trait InstructionExt<'c> {
    /// Use this, and none of inkwell's methods that ask for the opcode.
    fn opcode(self) -> Op;
    /// Operand `index`, which must exist. The arguments of a call come first.
    fn operand(self, index: u32) -> Value<'c>;
    /// The function that holds this instruction.
    fn function(self) -> FunctionValue<'c>;
    /// The call or invoke that this is.
    fn call_site(self) -> Option<CallSiteValue<'c>>;
    /// The function that this calls or invokes directly.
    fn callee(self) -> Option<FunctionValue<'c>>;
    /// The name of the LLVM intrinsic that this calls, without `llvm.`.
    fn intrinsic(self) -> Option<&'c str>;
    /// The inline assembly that this calls.
    fn assembly(self) -> Option<Cow<'c, str>>;
    /// Changes the text of the inline assembly that this calls, which has side effects.
    fn set_assembly(self, assembly: &str);
    /// Whether this is a `musttail` call.
    fn has_musttail(self) -> bool;
    /// Whether this is a call that does not need its caller's stack frame. An unmarked call counts if it
    /// `is_marked_later`.
    fn may_be_tail_call(self, is_marked_later: bool) -> bool;
    /// Makes this call go to `callee`, which is of the same type.
    fn set_callee(self, callee: FunctionValue<'c>);
    /// Whether this calls something with the type of `function`.
    fn calls_type_of(self, function: FunctionValue<'c>) -> bool;
    /// The blocks that this may branch to.
    fn successors(self) -> impl Iterator<Item = BasicBlock<'c>>;
    /// `file:line` of this instruction, then of each call that it was inlined through.
    fn sources(self) -> impl Iterator<Item = String>;
}

/// `file:line`, unless the line is unknown. The path is whole, since it tells functions of one name apart.
///
/// # Safety
/// `scope` must be a live debug-info scope.
pub(super) unsafe fn source(scope: LLVMMetadataRef, line: u32) -> Option<String> {
    // SAFETY: the caller's promise; the file is checked for null, and the context owns its texts.
    unsafe {
        let file = LLVMDIScopeGetFile(scope);
        (!file.is_null() && line != 0).then(|| {
            let [directory, name] = [LLVMDIFileGetDirectory, LLVMDIFileGetFilename].map(|get| {
                text(|size| {
                    let mut length = 0;
                    let part = get(file, &mut length);
                    *size = length as usize;
                    part
                })
            });
            format!("{}:{line}", whole_path(&directory, &name))
        })
    }
}

fn called<'c>(instruction: InstructionValue<'c>) -> Option<Value<'c>> {
    // SAFETY: a call site always has a called value.
    instruction.call_site().map(|call| unsafe { Value::from_raw(LLVMGetCalledValue(call.as_value_ref())) })
}

fn tail_call_kind(instruction: InstructionValue<'_>) -> Option<LLVMTailCallKind> {
    // SAFETY: only a call is asked.
    (instruction.opcode() == Op::Call).then(|| unsafe { LLVMGetTailCallKind(instruction.as_value_ref()) })
}

impl<'c> InstructionExt<'c> for InstructionValue<'c> {
    fn opcode(self) -> Op {
        // SAFETY: the instruction is live.
        let number = unsafe { opcode_number(self.as_value_ref()) };
        OPCODES.iter().find(|(known, _)| *known as u32 == number).map_or(Op::Other, |&(_, op)| op)
    }

    fn operand(self, index: u32) -> Value<'c> {
        assert!(index < self.get_num_operands());
        // SAFETY: the index has just been checked.
        unsafe { Value::from_raw(LLVMGetOperand(self.as_value_ref(), index)) }
    }

    fn function(self) -> FunctionValue<'c> {
        self.get_parent().and_then(BasicBlock::get_parent).expect("the instruction is in a function")
    }

    fn call_site(self) -> Option<CallSiteValue<'c>> {
        let value = Value::of(self);
        // SAFETY: it has just been found to be a call or an invoke.
        (value.is(LLVMIsACallInst) || value.is(LLVMIsAInvokeInst)).then(|| unsafe { CallSiteValue::new(value.raw()) })
    }

    fn callee(self) -> Option<FunctionValue<'c>> {
        called(self)?.function()
    }

    fn intrinsic(self) -> Option<&'c str> {
        match self.callee().filter(|callee| callee.get_intrinsic_id() != 0)?.name() {
            Cow::Borrowed(name) => name.strip_prefix("llvm."),
            Cow::Owned(_) => None,
        }
    }

    fn assembly(self) -> Option<Cow<'c, str>> {
        called(self)?.assembly()
    }

    fn set_assembly(self, assembly: &str) {
        let old = called(self).filter(|old| old.assembly().is_some()).expect("a call of inline assembly").raw();
        let mut size = 0;
        // SAFETY: `old` is inline assembly, the new one has its type, and a call's last operand is what it calls.
        unsafe {
            let constraints = LLVMGetInlineAsmConstraintString(old, &mut size);
            let (ty, dialect) = (LLVMGetInlineAsmFunctionType(old), LLVMInlineAsmDialect::LLVMInlineAsmDialectATT);
            let new =
                LLVMGetInlineAsm(ty, assembly.as_ptr().cast(), assembly.len(), constraints, size, 1, 0, dialect, 0);
            LLVMSetOperand(self.as_value_ref(), self.get_num_operands() - 1, new);
        }
    }

    fn has_musttail(self) -> bool {
        tail_call_kind(self) == Some(LLVMTailCallKind::LLVMTailCallKindMustTail)
    }

    fn may_be_tail_call(self, is_marked_later: bool) -> bool {
        let kind = tail_call_kind(self);
        kind == Some(LLVMTailCallKind::LLVMTailCallKindTail)
            || is_marked_later && kind == Some(LLVMTailCallKind::LLVMTailCallKindNone)
    }

    fn set_callee(self, callee: FunctionValue<'c>) {
        assert!(self.call_site().is_some());
        // SAFETY: it is a call or an invoke, whose last operand is what it calls.
        unsafe { LLVMSetOperand(self.as_value_ref(), self.get_num_operands() - 1, callee.as_value_ref()) }
    }

    fn calls_type_of(self, function: FunctionValue<'c>) -> bool {
        // SAFETY: only a call or an invoke is asked, and the function is live.
        self.call_site().is_some()
            && unsafe {
                LLVMGetCalledFunctionType(self.as_value_ref()) == LLVMGlobalGetValueType(function.as_value_ref())
            }
    }

    fn successors(self) -> impl Iterator<Item = BasicBlock<'c>> {
        let raw = self.as_value_ref();
        // SAFETY: only a terminator is asked, and only for as many successors as it has.
        unsafe {
            let count = if Value::of(self).is(LLVMIsATerminatorInst) { LLVMGetNumSuccessors(raw) } else { 0 };
            (0..count).filter_map(move |index| BasicBlock::new(LLVMGetSuccessor(raw, index)))
        }
    }

    fn sources(self) -> impl Iterator<Item = String> {
        let present = |location: LLVMMetadataRef| (!location.is_null()).then_some(location);
        // SAFETY: each location is checked for null, and a location always has a scope.
        unsafe {
            let first = present(LLVMInstructionGetDebugLoc(self.as_value_ref()));
            std::iter::successors(first, move |&location| present(LLVMDILocationGetInlinedAt(location)))
                .filter_map(|location| source(LLVMDILocationGetScope(location), LLVMDILocationGetLine(location)))
        }
    }
}
