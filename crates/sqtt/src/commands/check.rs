//! `sqtt check`

use std::io::{self, Write};
use std::process::ExitCode;

use marker_resolver::{Capture, Grade, Problem, Unit, Verdict};
use trace_analysis::printable;

use crate::capture_args::CaptureArgs;
use crate::output::Format;
use crate::table::{count, counted, percent};

/// `--json` lists the rest.
const SHOWN_PER_KIND: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "The exit status is 1 unless the verdict is ok.")]
pub struct Args {
    #[command(flatten)]
    capture: CaptureArgs,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let capture = args.capture.open()?;
    let verdict = trace_analysis::check(&capture)?;
    match args.format.print(&verdict, |out| write(out, &capture, &verdict)) {
        // The status is the verdict, whether or not anybody read it.
        Err(error) if !crate::is_closed_pipe(&error) => Err(error),
        _ => Ok(if verdict.verdict == Grade::Ok { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

pub fn write(out: &mut dyn Write, capture: &Capture, verdict: &Verdict) -> io::Result<()> {
    let Verdict { verdict: grade, waves, instructions, stitched, markers, .. } = *verdict;
    let (traces, markers) = (capture.traces().len() as u64, counted(markers, "marker"));
    if capture.unit() == Unit::Nanoseconds {
        writeln!(out, "{grade}: {} with {markers}", counted(traces, "thread"))?;
    } else {
        let with_pc = match stitched {
            _ if instructions == 0 => String::new(),
            _ if stitched == instructions => " (all with a PC)".to_owned(),
            _ => format!(" ({} with a PC, {})", count(stitched), percent(stitched, instructions)),
        };
        let (traces, waves, instructions) =
            (counted(traces, "trace"), counted(waves, "traced wave"), counted(instructions, "instruction"));
        writeln!(out, "{grade}: {traces}, {waves}, {instructions}{with_pc}, {markers}")?;
    }
    write_problems(out, "", &verdict.problems)?;
    write_problems(out, "note, ", &verdict.notes)?;
    if verdict.omitted > 0 {
        writeln!(out, "\n{} more are not listed.", count(verdict.omitted))?;
    }
    Ok(())
}

fn write_problems(out: &mut dyn Write, label: &str, problems: &[Problem]) -> io::Result<()> {
    for kind in problems.chunk_by(|a, b| a.kind == b.kind) {
        for problem in kind.iter().take(SHOWN_PER_KIND) {
            let times =
                if problem.count > 1 { format!("{} times, first ", count(problem.count)) } else { String::new() };
            writeln!(out, "\n{label}{}: {}", problem.kind.name(), printable(&problem.message))?;
            writeln!(out, "  {times}in {}", printable(&problem.place()))?;
            writeln!(out, "  {}", problem.advice)?;
        }
        if kind.len() > SHOWN_PER_KIND {
            writeln!(
                out,
                "\n{label}{}: {} more, which --json lists",
                kind[0].kind.name(),
                kind.len() - SHOWN_PER_KIND
            )?;
        }
    }
    Ok(())
}
