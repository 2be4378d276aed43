//! `timeline`, `flamegraph`, `html` and `export`, each read back by a tool that is not ours.

mod captures;
mod counters;
mod flame;
mod page;
mod parquet;
mod replacing;
mod schemas;
mod sweep;
mod timeline;
mod viewer;
