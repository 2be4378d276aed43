//! `libsqtt_recorder.so`, which `sqtt record` preloads into a program to record its markers.
//!
//! Each thread writes into its own block of the capture file through a shared mapping. A marker therefore takes no
//! lock and makes no system call, and the kernel keeps what was written if the program crashes or is killed. Nothing
//! allocates, so markers may run in signal handlers and inside `malloc`.
//!
//! `exports` has the functions that markers call. `process` joins the capture and follows forks. `clone` and `exec`
//! stand in front of the functions of libc that start a process or a program, which they reach through `next`.

mod arch;
mod clone;
mod environment;
mod exec;
mod exports;
mod names;
mod next;
mod process;
mod stack;
mod stream;
mod thread;
