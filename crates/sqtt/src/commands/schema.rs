//! `sqtt schema`. Each schema is derived from the type that is printed, with its comments as descriptions.

use std::process::ExitCode;

use marker_resolver::Verdict;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use trace_analysis::annotate::ListedFunction;
use trace_analysis::diff::{CodeComparison, Comparison};
use trace_analysis::explain::{CodeExplanation, Explanation};
use trace_analysis::json::Versioned;
use trace_analysis::trip::Trip;
use trace_analysis::{Report, Stats};

use super::{annotate, dump, funcmap};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The command whose --json is to be described
    #[arg(value_enum)]
    command: JsonCommand,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum JsonCommand {
    Annotate,
    Check,
    Diff,
    Dump,
    Explain,
    Funcmap,
    Report,
    Stats,
    Trip,
}

/// The answer depends on what the command is given.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum ByInput<Traced, Compiled> {
    /// For captures.
    Traced(Traced),
    /// For code objects without a trace.
    Compiled(Compiled),
}

impl JsonCommand {
    fn schema(self) -> Schema {
        fn of<T: JsonSchema>() -> Schema {
            SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>()
        }
        let mut schema = match self {
            Self::Annotate => of::<Versioned<annotate::Document<'_, Vec<ListedFunction>>>>(),
            Self::Check => of::<Versioned<Verdict>>(),
            Self::Diff => of::<Versioned<ByInput<Comparison, CodeComparison>>>(),
            Self::Dump => of::<dump::Line<'_>>(),
            Self::Explain => of::<Versioned<ByInput<Explanation, CodeExplanation>>>(),
            Self::Funcmap => of::<Versioned<funcmap::Listing>>(),
            Self::Report => of::<Versioned<Report>>(),
            Self::Stats => of::<Versioned<Stats>>(),
            Self::Trip => of::<Versioned<Trip>>(),
        };
        schema.insert("title".to_owned(), format!("sqtt {self:?} --json").to_lowercase().into());
        schema
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    output::print_json(|out| {
        serde_json::to_writer_pretty(&mut *out, &args.command.schema())?;
        writeln!(out)
    })?;
    Ok(ExitCode::SUCCESS)
}

#[test]
fn every_command_with_json_has_a_schema() {
    use clap::{CommandFactory, ValueEnum};
    let cli = crate::Cli::command();
    let with_json = cli.get_subcommands().filter(|command| command.get_arguments().any(|it| it.get_id() == "json"));
    let missing =
        with_json.map(|command| command.get_name()).filter(|name| JsonCommand::from_str(name, false).is_err());
    assert_eq!(missing.collect::<Vec<_>>(), [""; 0]);
}
