//! LLVM's AMDGPU disassembler, through its C interface.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::Once;

use gpu_table::{Generation, Gpu};

use super::hazards;

/// More than any instruction takes.
const WINDOW: usize = 32;
/// gfx8, the only family in the table without a trace format.
const OLDEST_MAJOR: u8 = 8;

unsafe extern "C" {
    safe fn LLVMInitializeAMDGPUTargetInfo();
    safe fn LLVMInitializeAMDGPUTargetMC();
    safe fn LLVMInitializeAMDGPUDisassembler();
    fn LLVMCreateDisasmCPUFeatures(
        triple: *const c_char,
        cpu: *const c_char,
        features: *const c_char,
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

pub(super) struct Context {
    /// Tried in turn.
    handles: Vec<Handle>,
    major: u32,
}

struct Handle(NonNull<c_void>);

// SAFETY: a context belongs to no thread, and `&mut self` keeps it to one at a time.
unsafe impl Send for Handle {}

impl Context {
    pub(super) fn new(gpu: &Gpu) -> Option<Self> {
        static REGISTER: Once = Once::new();
        // LLVM aborts the process on a name that it does not know.
        let cpu = CString::new(gpu.read_as.unwrap_or(gpu.name)).ok()?;
        REGISTER.call_once(|| {
            LLVMInitializeAMDGPUTargetInfo();
            LLVMInitializeAMDGPUTargetMC();
            LLVMInitializeAMDGPUDisassembler();
        });
        let triple = c"amdgcn-amd-amdhsa";
        let major = gpu.generation().map_or(OLDEST_MAJOR, Generation::major).into();
        // Newer compilers, Triton's among them, use halves of registers on gfx12. LLVM 22 reads those only on request.
        let features: &[&CStr] = if major >= 12 { &[c"", c"+real-true16"] } else { &[c""] };
        let create = |features: &&CStr| {
            let (triple, cpu, features) = (triple.as_ptr(), cpu.as_ptr(), features.as_ptr());
            // SAFETY: the strings are NUL-terminated, and the callbacks are optional.
            NonNull::new(unsafe { LLVMCreateDisasmCPUFeatures(triple, cpu, features, null_mut(), 0, null(), null()) })
                .map(Handle)
        };
        Some(Self { handles: features.iter().map(create).collect::<Option<_>>()?, major })
    }

    /// The text and size of the instruction that `code` starts with.
    pub(super) fn decode(&mut self, code: &[u8]) -> Option<(String, u32)> {
        // LLVM crashes if the bytes end before an instruction's literal, so they are padded.
        let mut window = [0; WINDOW];
        let available = code.len().min(WINDOW);
        window[..available].copy_from_slice(&code[..available]);
        if hazards::crashes_llvm(self.major, std::array::from_fn(|i| u32::from_le_bytes(window.as_chunks().0[i]))) {
            return None;
        }
        let mut text = [0u8; 512];
        let disassemble = |handle: &Handle| {
            let (handle, room) = (handle.0.as_ptr(), text.len());
            // SAFETY: the context is live, and each pointer comes with the length of its buffer.
            unsafe { LLVMDisasmInstruction(handle, window.as_ptr(), WINDOW as u64, 0, text.as_mut_ptr().cast(), room) }
        };
        let size = self.handles.iter().map(disassemble).find(|&size| size != 0)?;
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?.trim();
        (size <= available).then(|| (text.to_owned(), size as u32))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the context is live, and is not used again.
        unsafe { LLVMDisasmDispose(self.0.as_ptr()) }
    }
}
