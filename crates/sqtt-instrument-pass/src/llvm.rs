//! What inkwell lacks, as safe functions on inkwell's types. All of the plugin's `unsafe` is here and in `entry`.
//!
//! As in inkwell itself, a handle must not be used after its instruction or function has been erased.

mod build;
mod copy;
mod function;
mod instruction;
pub mod shim;
mod value;

pub use build::{Emitter, Result};
pub use copy::{ModuleCopy, Pipeline};
pub use function::FunctionExt;
use inkwell::{attributes::Attribute, context::ContextRef, module::Module, values::FunctionValue};
pub use instruction::{InstructionExt, Op};
pub use value::Value;

/// The functions of `module` that have a body.
pub fn definitions<'c>(module: &Module<'c>) -> impl Iterator<Item = FunctionValue<'c>> + use<'c> {
    module.get_functions().filter(|function| function.has_body())
}

/// The attribute `name`, which takes no value.
pub fn attribute(context: ContextRef<'_>, name: &str) -> Attribute {
    context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0)
}
