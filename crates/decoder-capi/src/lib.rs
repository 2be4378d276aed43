//! The C interface of AMD's `librocprof-trace-decoder`, on top of `trace-decoder`.
//!
//! C programs include `include/rocprof_trace_decoder/rocprof_trace_decoder.h`; `docs/c-interface.md` is the manual.
//! Rust programs should use `trace-decoder` itself.
//!
//! `exports` checks arguments and stops panics. `callbacks` wraps the caller's function pointers, so that all other
//! modules are safe code. `parse` runs the decoder, `delivery` and `waves` turn its records into those of `abi`.
//! `markers` and `hidden_latency` make the records that a caller must ask for, and `chunks` serves the quick scan.

mod abi;
mod callbacks;
mod chunks;
mod convert;
mod delivery;
mod exports;
mod filter;
mod handle;
mod hidden_latency;
mod markers;
mod parse;
mod strings;
mod waves;
