//! Where the compiler calls in.
#![allow(unsafe_code)]

use std::{
    ffi::{c_char, c_void},
    mem::ManuallyDrop,
    panic::{self, AssertUnwindSafe},
};

use inkwell::{llvm_sys::prelude::LLVMModuleRef, module::Module};

use crate::{Stage, llvm::shim};

/// `sqtt cc` looks for this text in the file, to explain a mismatch without loading the plugin.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " sqtt-plugin-llvm=", env!("SQTT_LLVM_VERSION"), "\0");

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(pass_builder: *mut c_void),
    #[cfg(plugin_api_2)]
    before_codegen: *const c_void,
}

unsafe extern "C" {
    fn sqtt_register(pass_builder: *mut c_void);
}

#[unsafe(no_mangle)]
extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    PluginInfo {
        api_version: if cfg!(plugin_api_2) { 2 } else { 1 },
        name: c"sqtt".as_ptr(),
        version: VERSION.as_ptr().cast(),
        register: sqtt_register,
        #[cfg(plugin_api_2)]
        before_codegen: std::ptr::null(),
    }
}

/// Runs one stage and says whether the module may have changed. A panic becomes a compiler error.
///
/// # Safety
/// `module` must be live, and not in use by another thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn sqtt_run(module: LLVMModuleRef, stage: Stage, part_of_lto: bool) -> bool {
    // SAFETY: the caller's promise. The compiler owns the module, so it is never dropped here.
    let module = ManuallyDrop::new(unsafe { Module::new(module) });
    let fault = match panic::catch_unwind(AssertUnwindSafe(|| crate::run(&module, stage, part_of_lto))) {
        Ok(Ok(changed)) => return changed,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "see the message above".to_owned(),
    };
    shim::error(&module, &format!("internal error in the plugin: {fault}"));
    true
}
