//! Where the shim calls in.
#![allow(unsafe_code)]

use std::{
    mem::ManuallyDrop,
    panic::{self, AssertUnwindSafe},
};

use inkwell::{llvm_sys::prelude::LLVMModuleRef, module::Module};

use crate::{
    Stage,
    llvm::{Pipeline, shim},
};

/// Runs one stage and says whether the module may have changed. A panic becomes a compiler error.
///
/// # Safety
/// `module` must be live, and not in use by another thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn sqtt_run(module: LLVMModuleRef, stage: Stage, pipeline: Pipeline<'_>) -> bool {
    // SAFETY: the caller's promise. The compiler owns the module, so it is never dropped here.
    let module = ManuallyDrop::new(unsafe { Module::new(module) });
    let fault = match panic::catch_unwind(AssertUnwindSafe(|| crate::run(&module, stage, pipeline))) {
        Ok(Ok(changed)) => return changed,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "see the message above".to_owned(),
    };
    shim::error(&module, &format!("internal error in the plugin: {fault}"));
    true
}
