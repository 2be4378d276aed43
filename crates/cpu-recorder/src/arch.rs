//! The operations of a marker that have to be written for the processor.
#![allow(unsafe_code)]

pub use implementation::*;

#[cfg(target_arch = "x86_64")]
mod implementation {
    use std::arch::{asm, global_asm};
    use std::sync::atomic::AtomicU64;

    use crate::process::Identity;
    use crate::thread::Thread;

    // An ifunc resolver runs its markers while the loader is still relocating, perhaps before this library's turn.
    // Until then no address in the library is valid, so these two reads use none, even in a debug build.
    global_asm!(
        ".pushsection .bss.sqtt_identity,\"aw\",@nobits",
        ".globl sqtt_identity",
        ".hidden sqtt_identity",
        ".balign 8",
        "sqtt_identity: .zero 8",
        ".popsection",
    );

    /// Nothing until the process has joined a capture.
    #[inline(always)]
    pub fn identity() -> Option<&'static Identity> {
        let identity: *const Identity;
        // SAFETY: the word above holds null or what `set_identity` was given.
        unsafe {
            asm!("mov {}, [rip + sqtt_identity]", out(reg) identity, options(nostack, readonly, preserves_flags));
            if identity as usize == 0 { None } else { Some(&*identity) }
        }
    }

    pub fn set_identity(identity: &'static Identity) {
        // SAFETY: an aligned store is atomic.
        unsafe { asm!("mov [rip + sqtt_identity], {}", in(reg) identity, options(nostack, preserves_flags)) };
    }

    /// Whether this library is relocated and libc has its environment, which it gets after `.preinit_array` has run.
    #[inline(always)]
    pub fn is_libc_ready() -> bool {
        let environ: *const usize;
        // SAFETY: the entry of the offset table is zero until the loader stores the variable's address in it.
        unsafe {
            asm!("mov {}, [rip + environ@GOTPCREL]", out(reg) environ, options(nostack, readonly, preserves_flags));
            environ as usize != 0 && *environ != 0
        }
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
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicU64, Ordering};

    use crate::process::Identity;
    use crate::thread::Thread;

    static IDENTITY: OnceLock<&Identity> = OnceLock::new();

    pub fn identity() -> Option<&'static Identity> {
        IDENTITY.get().copied()
    }

    pub fn set_identity(identity: &'static Identity) {
        IDENTITY.get_or_init(|| identity);
    }

    pub fn is_libc_ready() -> bool {
        // SAFETY: only the pointer is read.
        !unsafe { crate::environment::environ }.is_null()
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
