//! Saves the modules from which a Level Zero program creates kernels, for `sqtt annotate` to list.
//!
//! `sqtt record --level-zero` preloads this library, which by hand is:
//!
//! ```text
//! LD_PRELOAD=libsqtt_ze_collector.so ZE_ENABLE_TRACING_LAYER=1 SQTT_LEVEL_ZERO_DIR=/existing/folder ./program
//! ```
//!
//! It does nothing until the program itself has initialised Level Zero (`hooks`), so the driver starts with the
//! program's flags and environment, and never in a process that does not use it. It then registers with the loader's
//! tracing layer (`tracer`) and writes each module once (`store`). Parsing is left to later, off the program's threads.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod hooks;
mod loader;
mod lock;
mod store;
mod tracer;

/// Tells the user what could not be done. The program goes on, even if standard error is closed.
fn warn(message: std::fmt::Arguments<'_>) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("sqtt: {message}\n").as_bytes());
}

/// Keeps a panic out of the program.
fn guard(body: impl FnOnce()) {
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
}
