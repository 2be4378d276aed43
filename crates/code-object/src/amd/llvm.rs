//! LLVM's AMDGPU disassembler, through its C interface.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::Once;

use super::Target;

unsafe extern "C" {
    safe fn LLVMInitializeAMDGPUTargetInfo();
    safe fn LLVMInitializeAMDGPUTargetMC();
    safe fn LLVMInitializeAMDGPUDisassembler();
    fn LLVMCreateDisasmCPU(
        triple: *const c_char,
        cpu: *const c_char,
        callback_data: *mut c_void,
        tag_type: c_int,
        operand_callback: *const c_void,
        symbol_callback: *const c_void,
    ) -> *mut c_void;
    fn LLVMDisasmInstruction(
        context: *mut c_void,
        code: *const u8,
        code_size: u64,
        pc: u64,
        text: *mut c_char,
        text_size: usize,
    ) -> usize;
    fn LLVMDisasmDispose(context: *mut c_void);
}

pub(super) struct Context(NonNull<c_void>);

// SAFETY: a context belongs to no thread, and `&mut self` keeps it to one at a time.
unsafe impl Send for Context {}

impl Context {
    pub(super) fn new(target: Target) -> Option<Self> {
        static REGISTER: Once = Once::new();
        let cpu = CString::new(target.llvm_name()?).ok()?;
        REGISTER.call_once(|| {
            LLVMInitializeAMDGPUTargetInfo();
            LLVMInitializeAMDGPUTargetMC();
            LLVMInitializeAMDGPUDisassembler();
        });
        let triple = c"amdgcn-amd-amdhsa";
        // SAFETY: both strings are NUL-terminated, and the callbacks are optional.
        NonNull::new(unsafe { LLVMCreateDisasmCPU(triple.as_ptr(), cpu.as_ptr(), null_mut(), 0, null(), null()) })
            .map(Self)
    }

    /// The text and size of the instruction that `code` starts with.
    pub(super) fn decode(&mut self, code: &[u8]) -> Option<(String, u32)> {
        let mut text = [0u8; 512];
        // SAFETY: the context is live, and each pointer comes with the length of its buffer.
        let size = unsafe {
            let text_size = text.len();
            LLVMDisasmInstruction(
                self.0.as_ptr(),
                code.as_ptr(),
                code.len() as u64,
                0,
                text.as_mut_ptr().cast(),
                text_size,
            )
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?.trim();
        (size != 0).then(|| (text.to_owned(), size as u32))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context is live, and is not used again.
        unsafe { LLVMDisasmDispose(self.0.as_ptr()) }
    }
}
