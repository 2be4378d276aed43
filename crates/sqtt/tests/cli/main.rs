//! Runs the `sqtt` binary as a user would. Every GPU trace here is synthetic.

mod support;

mod analysis;
mod cpu;
mod cpu_report;
mod dump;
mod exports;
mod fixture;
mod frames;
mod gpus;
mod input;
mod intel;
mod lanes;
mod limits;
mod markers;
mod stats;
mod terminal;
mod trip;
mod triton;
mod verdict;
