//! The three operations of a marker that are worth writing for the processor.
#![allow(unsafe_code)]

pub use implementation::*;

#[cfg(target_arch = "x86_64")]
mod implementation {
    use std::arch::{asm, global_asm};
    use std::sync::atomic::AtomicU64;

    use crate::thread::Thread;

    pub const HAS_CYCLE_COUNTER: bool = true;

    #[inline(always)]
    pub fn cycle_counter() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }

    // In a shared library `thread_local!` calls `__tls_get_addr`, which is slower and can reach `malloc`.
    global_asm!(
        ".pushsection .tbss.sqtt_thread,\"awT\",@nobits",
        ".globl sqtt_thread",
        ".hidden sqtt_thread",
        ".balign {align}",
        "sqtt_thread: .zero {size}",
        ".popsection",
        align = const align_of::<Thread>(),
        size = const size_of::<Thread>(),
    );

    #[inline(always)]
    pub fn with_thread<R>(use_it: impl FnOnce(&Thread) -> R) -> R {
        let thread: *const Thread;
        // SAFETY: this is the ABI's initial-exec sequence for the block above, and zeros are a valid `Thread`.
        use_it(unsafe {
            asm!(
                "mov {0}, fs:0",
                "add {0}, [rip + sqtt_thread@GOTTPOFF]",
                out(reg) thread,
                options(nostack, pure, nomem),
            );
            &*thread
        })
    }

    /// Stores `new` if `cell` holds `old`, in a step that a signal cannot split. Other threads must not use `cell`:
    /// leaving out the `lock` prefix is what makes this cheap.
    #[inline(always)]
    pub fn replace_if(cell: &AtomicU64, old: u64, new: u64) -> bool {
        let found: u64;
        // SAFETY: the instruction touches only the cell.
        unsafe {
            asm!("cmpxchg [{}], {}", in(reg) cell.as_ptr(), in(reg) new, inout("rax") old => found, options(nostack))
        };
        found == old
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod implementation {
    use std::sync::atomic::{AtomicU64, Ordering};

    use crate::thread::Thread;

    pub const HAS_CYCLE_COUNTER: bool = false;

    pub fn cycle_counter() -> u64 {
        0
    }

    pub fn with_thread<R>(use_it: impl FnOnce(&Thread) -> R) -> R {
        // SAFETY: zeros are a valid `Thread`.
        thread_local!(static THREAD: Thread = const { unsafe { std::mem::zeroed() } });
        THREAD.with(use_it)
    }

    pub fn replace_if(cell: &AtomicU64, old: u64, new: u64) -> bool {
        cell.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}
