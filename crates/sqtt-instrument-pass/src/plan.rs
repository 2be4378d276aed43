//! The decisions, in pure Rust and tested without LLVM.

pub mod budget;
pub mod config;
pub mod cost;
pub mod filter;
pub mod graph;
pub mod growth;
pub mod listing;
pub mod number;
pub mod path;
pub mod rank;
pub mod runs;
pub mod scopes;
pub mod select;
pub mod target;
