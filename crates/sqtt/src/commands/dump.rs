//! `sqtt dump`

use std::fmt;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use marker_resolver::Mapped;
use serde_json::json;
use trace_decoder::{
    ClockSample, CounterSample, Cycles, Decoder, Event, Header, Needs, NoCode, Occupancy, OtherSimd, Problem, Program,
    ShaderData, Sink, Tokens, WaveSegment,
};

use crate::output;

/// The pages of the trace are given back in steps of this many bytes.
const RELEASE_STEP: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// One shader engine's trace (.att)
    file: PathBuf,
    /// Print what the decoder makes of the tokens, instead of the tokens
    #[arg(long)]
    records: bool,
    /// Also print the tokens that only fill space or let time pass
    #[arg(long, conflicts_with = "records")]
    all: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let path = args.file.display();
    anyhow::ensure!(!args.file.is_dir(), "{path} is a folder; name one of its .att files");
    let trace = Mapped::open(&args.file).with_context(|| format!("cannot read {path}"))?;
    let header = Header::parse(&trace).with_context(|| path.to_string())?;
    output::print(|out| {
        let mut printer = Printer { out, trace: &trace, is_json: args.json, result: Ok(()) };
        printer.line(Cycles(0), "header", format_args!("{}, tracing from {}", header.generation, header.traced()));
        if args.records {
            Decoder::new().decode(&trace, &mut NoCode, &mut printer).map_err(io::Error::other)?;
        } else {
            printer.tokens(args.all)?;
        }
        printer.result
    })?;
    Ok(ExitCode::SUCCESS)
}

struct Printer<'a> {
    out: &'a mut dyn Write,
    trace: &'a Mapped,
    is_json: bool,
    result: io::Result<()>,
}

impl Printer<'_> {
    fn line(&mut self, time: Cycles, kind: &str, text: fmt::Arguments<'_>) {
        if self.result.is_ok() {
            self.result = match self.is_json {
                true => writeln!(self.out, "{}", json!({"time": time.0, "kind": kind, "text": text.to_string()})),
                false => writeln!(self.out, "{:>12}  {kind:10}  {text}", time.0),
            };
        }
    }

    fn tokens(&mut self, with_filler: bool) -> io::Result<()> {
        let mut released = 0;
        for token in Tokens::new(self.trace).map_err(io::Error::other)? {
            let (byte, nibble) = (token.bit_offset as usize / 8, if token.bit_offset % 8 == 0 { "  " } else { ".5" });
            if with_filler || !token.is_filler() {
                let bits = format!("{:01$x}", token.bits, token.width as usize / 4);
                self.line(token.time, "token", format_args!("{byte:>10}{nibble}  {bits:>18}  {token}"));
            }
            if byte >= released + RELEASE_STEP {
                self.trace.release(std::mem::replace(&mut released, byte)..byte);
            }
            if self.result.is_err() {
                break;
            }
        }
        Ok(())
    }
}

impl Sink for Printer<'_> {
    fn needs(&self) -> Needs {
        Needs::ALL
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, _: &Program) {
        let wave = segment.wave;
        if segment.is_first {
            self.line(wave.begin, "wave", format_args!("{} begins in {}", wave.number, wave.slot));
        }
        for row in segment.rows {
            let text = format_args!(
                "wave {}, {:?}, stall {}, duration {}",
                wave.number, row.category, row.stall, row.duration
            );
            self.line(row.time, "row", text);
        }
        if let Some(end) = segment.end {
            self.line(
                end.time,
                "wave",
                format_args!("{} {}", wave.number, if end.cut_off { "is cut off" } else { "ends" }),
            );
        }
    }

    fn occupancy(&mut self, record: &Occupancy) {
        let Occupancy { time, change, slot, launch, .. } = record;
        self.line(*time, "occupancy", format_args!("{change:?} in {slot}, kernel at {}", launch.entry));
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        for word in words {
            let source = if word.privileged { ", from the trap handler" } else { "" };
            self.line(word.time, "data", format_args!("{:#x} in {}{source}", word.value, word.slot));
        }
    }

    fn clock(&mut self, sample: ClockSample) {
        self.line(sample.time, "clock", format_args!("{}", sample.reference));
    }

    fn counters(&mut self, sample: &CounterSample) {
        self.line(sample.time, "counters", format_args!("CU {}, bank {}, {:?}", sample.cu, sample.bank, sample.counts));
    }

    fn other_simd(&mut self, records: &[OtherSimd]) {
        for record in records {
            self.line(record.time, "other-simd", format_args!("{:?}, duration {}", record.category, record.cycles));
        }
    }

    fn event(&mut self, event: &Event) {
        self.line(event.time, "event", format_args!("{:?}", event.kind));
    }

    fn problem(&mut self, problem: Problem) {
        // No code is given here, so that it is missing is no news.
        if !matches!(problem.kind, trace_decoder::ProblemKind::MissingCode { .. }) {
            self.line(problem.time, "problem", format_args!("{:?} at byte {}", problem.kind, problem.offset));
        }
    }

    fn progress(&mut self, _: u64) -> ControlFlow<()> {
        if self.result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn release(&mut self, bytes: std::ops::Range<usize>) {
        self.trace.release(bytes);
    }
}
