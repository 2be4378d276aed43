//! Questions about functions.
#![allow(unsafe_code)]

use std::borrow::Cow;

use inkwell::{
    attributes::{Attribute, AttributeLoc},
    basic_block::BasicBlock,
    llvm_sys::{core::*, debuginfo::*},
    values::{AsValueRef, FunctionValue, InstructionValue},
};

use super::{InstructionExt, Op, Value, instruction::source, value::text};

/// Extends inkwell's functions.
pub trait FunctionExt<'c> {
    /// Its name in the module.
    fn name(self) -> Cow<'c, str>;
    /// Its name without the leading 1 that tells LLVM not to decorate it.
    fn symbol(self) -> Cow<'c, str>;
    /// `file:line` of its definition.
    fn source(self) -> Option<String>;
    /// Whether it has a body.
    fn has_body(self) -> bool;
    /// Whether it has the attribute `name`, such as `noinline`.
    fn has(self, name: &str) -> bool;
    /// The value of a string attribute, such as `target-cpu`.
    fn setting(self, key: &str) -> Option<String>;
    /// Its instructions, block by block.
    fn instructions(self) -> impl Iterator<Item = InstructionValue<'c>>;
    /// Its first instruction past the stack slots, which must stay in front to be of fixed size.
    fn body_start(self) -> InstructionValue<'c>;
    /// The calls and invokes that name it.
    fn calls(self) -> Vec<InstructionValue<'c>>;
    /// Erases it, unless something uses it.
    fn erase_if_unused(self);
}

impl<'c> FunctionExt<'c> for FunctionValue<'c> {
    fn name(self) -> Cow<'c, str> {
        // SAFETY: the function is live and owns its name.
        unsafe { text(|size| LLVMGetValueName2(self.as_value_ref(), size)) }
    }

    fn symbol(self) -> Cow<'c, str> {
        let name = self.name();
        name.strip_prefix('\x01').map(str::to_owned).map_or(name, Cow::Owned)
    }

    fn source(self) -> Option<String> {
        // SAFETY: the subprogram is checked for null, and is a scope.
        unsafe {
            let subprogram = LLVMGetSubprogram(self.as_value_ref());
            if subprogram.is_null() { None } else { source(subprogram, LLVMDISubprogramGetLine(subprogram)) }
        }
    }

    fn has_body(self) -> bool {
        self.get_first_basic_block().is_some()
    }

    fn has(self, name: &str) -> bool {
        self.get_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id(name)).is_some()
    }

    fn setting(self, key: &str) -> Option<String> {
        let attribute = self.get_string_attribute(AttributeLoc::Function, key)?;
        // SAFETY: it is a string attribute, whose text the context owns. An empty one may be null.
        let value = unsafe {
            text(|size| {
                let mut length = 0;
                let value = LLVMGetStringAttributeValue(attribute.as_mut_ptr(), &mut length);
                *size = length as usize;
                value
            })
        };
        Some(value.into_owned())
    }

    fn instructions(self) -> impl Iterator<Item = InstructionValue<'c>> {
        self.get_basic_block_iter().flat_map(BasicBlock::get_instructions)
    }

    fn body_start(self) -> InstructionValue<'c> {
        let mut instructions = self.instructions();
        instructions.find(|instruction| instruction.opcode() != Op::Alloca).expect("it has a body")
    }

    fn calls(self) -> Vec<InstructionValue<'c>> {
        let mut seen = rustc_hash::FxHashSet::default();
        let users = Value::of(self).users().filter_map(Value::instruction);
        users.filter(|&user| user.callee() == Some(self) && seen.insert(user)).collect()
    }

    fn erase_if_unused(self) {
        if Value::of(self).users().next().is_none() {
            // SAFETY: nothing refers to the function.
            unsafe { self.delete() }
        }
    }
}
