//! `libsqtt.so`: the pass and the shim in one file, for the LLVM that sqtt is built with. Users of that LLVM then need
//! none of its headers. For any other, `sqtt cc` compiles the shim itself.
#![allow(unsafe_code)]

use sqtt_pass as _;

unsafe extern "C" {
    /// The shim's `llvmGetPassPluginInfo`, renamed by build.rs. Only C++ knows the type of its result.
    fn sqtt_plugin_info();
}

/// Cargo exports only what Rust defines, so this passes the call on with every register as it was.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn llvmGetPassPluginInfo() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("jmp {}@PLT", sym sqtt_plugin_info);
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("b {}", sym sqtt_plugin_info);
}
