//! Runs the `sqtt` binary as a user would. Every GPU trace here is synthetic.

mod support;

mod cpu;
mod input;
