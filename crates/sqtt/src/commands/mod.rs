//! One module for each command.

mod annotate;
mod cc;
mod check;
mod diff;
mod dump;
mod explain;
mod export;
mod flamegraph;
mod funcmap;
mod html;
mod manual;
mod record;
mod report;
mod schema;
mod stats;
mod timeline;
mod trip;
mod view;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compile with markers: run clang, hipcc or amdclang++ with the plugin and the header sqtt.h
    Cc(cc::Args),
    /// Print the path of the plugin for a compiler, to pass with -fpass-plugin
    Plugin(cc::PluginArgs),
    /// Run a program and record its markers: on the CPU, or with --gpu through rocprofv3
    Record(record::Args),
    /// List the markers in a code object, bundle or executable
    Funcmap(funcmap::Args),
    /// Say whether a capture can be trusted, and what to do if not
    Check(check::Args),
    /// Show the time of each function and scope
    Report(report::Args),
    /// Print the cost of each instruction, as rocprofv3's CSV
    Stats(stats::Args),
    /// List source lines with their instructions and costs
    Annotate(annotate::Args),
    /// Say how far a kernel is from peak, why, and what to change
    Explain(explain::Args),
    /// Show one trip of a loop instruction by instruction, with the waves of a SIMD side by side
    Trip(trip::Args),
    /// Compare two captures, two dispatches or two builds
    Diff(diff::Args),
    /// Write a timeline for Perfetto
    Timeline(timeline::Args),
    /// Write a flame graph
    Flamegraph(flamegraph::Args),
    /// Write one web page with functions, timeline, loops, source and instructions
    Html(html::Args),
    /// Serve that page for a capture of any size, down to single instructions
    View(view::Args),
    /// Write folders for AMD's viewer, or Parquet tables
    Export(export::Args),
    /// Print the tokens or records of one trace file
    Dump(dump::Args),
    /// Print the JSON Schema of a command's --json
    Schema(schema::Args),
    /// Print a script that completes sqtt's arguments in a shell
    Completions(manual::Completions),
    /// Write the manual pages
    #[command(hide = true)]
    Man(manual::Man),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Command::Cc(args) => cc::run(args),
            Command::Plugin(args) => cc::print_path(args),
            Command::Record(args) => record::run(args),
            Command::Completions(args) => manual::completions(args),
            Command::Schema(args) => schema::run(args),
            Command::Man(args) => manual::man(args),
            Command::Funcmap(args) => funcmap::run(args),
            Command::Check(args) => check::run(args),
            Command::Report(args) => report::run(args),
            Command::Stats(args) => stats::run(args),
            Command::Annotate(args) => annotate::run(args),
            Command::Explain(args) => explain::run(args),
            Command::Trip(args) => trip::run(args),
            Command::Dump(args) => dump::run(args),
            Command::Diff(args) => diff::run(args),
            Command::Timeline(args) => timeline::run(args),
            Command::Flamegraph(args) => flamegraph::run(args),
            Command::Html(args) => html::run(args),
            Command::View(args) => view::run(args),
            Command::Export(args) => export::run(args),
        }
    }
}
