//! Gives the library the name that programs linked against AMD's ask for.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librocprof-trace-decoder.so.0.2");
    // rocprofiler opens and closes the library for each decoder, and each unloading would leak the pooled buffers.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
