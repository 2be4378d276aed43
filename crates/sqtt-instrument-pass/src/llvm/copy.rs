//! A copy of a module, which can be optimised and compiled without the real one knowing.
#![allow(unsafe_code)]

use std::{ffi::c_void, marker::PhantomData, mem::ManuallyDrop, ptr::NonNull};

use inkwell::{llvm_sys::prelude::LLVMModuleRef, module::Module};

use super::shim::Text;

/// LLVM's `OptimizationLevel`.
type Level = NonNull<c_void>;

#[expect(improper_ctypes, reason = "the shim only hands `taker` back")]
unsafe extern "C" {
    fn sqtt_copy_module(module: LLVMModuleRef) -> LLVMModuleRef;
    fn sqtt_dispose_copy(copy: LLVMModuleRef);
    fn sqtt_optimise(copy: LLVMModuleRef, level: Level, processor: Text<'_>);
    fn sqtt_assemble(
        copy: LLVMModuleRef,
        level: Level,
        processor: Text<'_>,
        take: extern "C" fn(&mut Option<String>, Text<'_>),
        taker: &mut Option<String>,
    );
}

/// The pipeline that the pass runs in. Only the shim makes one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pipeline<'p> {
    /// `None` if the pass was named by itself, as in `opt -passes=sqtt`.
    level: Option<Level>,
    /// Whether it is above -O0.
    pub optimises: bool,
    /// Known only from LLVM 20 on.
    pub part_of_lto: bool,
    lent: PhantomData<&'p ()>,
}

/// Owns a module and its context.
pub struct ModuleCopy(ManuallyDrop<Module<'static>>);

impl ModuleCopy {
    pub fn of(module: &Module<'_>) -> Self {
        // SAFETY: the module is live. The copy is checked for null, and only `drop` frees it.
        unsafe {
            let copy = sqtt_copy_module(module.as_mut_ptr());
            assert!(!copy.is_null(), "LLVM cannot read back its own bitcode");
            Self(ManuallyDrop::new(Module::new(copy)))
        }
    }

    /// Lends the module. Nothing of it can outlive the call.
    pub fn with<R>(&self, work: impl for<'c> FnOnce(&Module<'c>) -> R) -> R {
        work(&self.0)
    }

    /// Runs LLVM's default pipeline at the level of `pipeline`, if that has one.
    pub fn optimise(&mut self, pipeline: Pipeline<'_>, processor: &str) {
        if let Some(level) = pipeline.level {
            // SAFETY: the module is live and not lent, and the level lives as long as the pipeline.
            unsafe { sqtt_optimise(self.0.as_mut_ptr(), level, processor.into()) }
        }
    }

    /// What the backend makes of it, with its comments; `None` if there is no level or no backend.
    pub fn into_assembly(self, pipeline: Pipeline<'_>, processor: &str) -> Option<String> {
        extern "C" fn take(taker: &mut Option<String>, text: Text<'_>) {
            *taker = text.read();
        }
        let mut assembly = None;
        // SAFETY: as for `optimise`.
        unsafe { sqtt_assemble(self.0.as_mut_ptr(), pipeline.level?, processor.into(), take, &mut assembly) };
        assembly
    }
}

impl Drop for ModuleCopy {
    fn drop(&mut self) {
        // SAFETY: `sqtt_copy_module` made it, and nothing is lent.
        unsafe { sqtt_dispose_copy(self.0.as_mut_ptr()) }
    }
}
