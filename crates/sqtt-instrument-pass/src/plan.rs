//! The decisions, in pure Rust and tested without LLVM.

pub mod config;
pub mod filter;
pub mod growth;
pub mod number;
pub mod path;
pub mod runs;
pub mod scopes;
pub mod select;
pub mod target;
