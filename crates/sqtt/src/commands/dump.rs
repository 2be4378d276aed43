//! `sqtt dump`

mod lines;

use std::fmt;
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use marker_resolver::{Bytes, read_file};
use trace_decoder::{
    Category, ClockSample, CounterSample, Cycles, Decoder, Event, Header, Needs, NoCode, Occupancy, OtherSimd, Problem,
    Program, Row, ShaderData, Sink, Slot, Tokens, WaveSegment,
};

pub(super) use self::lines::Line;
use self::lines::{Lines, Phrases, push_number};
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
    let trace = read_file(&args.file)?;
    let header = Header::parse(&trace).with_context(|| path.to_string())?;
    output::print(|out| {
        let (rows, words) = Default::default();
        let mut printer = Printer { lines: Lines::new(out, args.json), trace: &trace, rows, words };
        printer.lines.header(format_args!("{}, tracing from {}", header.generation, header.traced()));
        if args.records {
            Decoder::new().decode(&trace, &mut NoCode, &mut printer).map_err(io::Error::other)?;
        } else {
            printer.tokens(args.all)?;
        }
        printer.lines.finish()
    })?;
    anyhow::ensure!(!trace.has_lost_pages(), "{path} was shortened or became unreadable while it was being read");
    Ok(ExitCode::SUCCESS)
}

struct Printer<'a> {
    lines: Lines<'a>,
    trace: &'a Bytes,
    rows: Phrases<(Category, u32, u32)>,
    words: Phrases<(u32, Slot, bool)>,
}

impl Printer<'_> {
    fn line(&mut self, time: Cycles, kind: &str, text: fmt::Arguments<'_>) {
        let text = self.lines.escaped(text);
        self.lines.line(time, kind, |line| line.extend_from_slice(text.as_bytes()));
    }

    fn tokens(&mut self, with_filler: bool) -> io::Result<()> {
        let (mut released, mut phrases) = (0, Phrases::default());
        for token in Tokens::new(self.trace).map_err(io::Error::other)? {
            let (byte, nibble) =
                (token.bit_offset as usize / 8, if token.bit_offset % 8 == 0 { b"    " } else { b".5  " });
            if with_filler || !token.is_filler() {
                let phrase = phrases.get((token.kind as u8, token.bits), || {
                    let bits = format!("{:01$x}", token.bits, token.width as usize / 4);
                    self.lines.escaped(format_args!("{bits:>18}  {token}"))
                });
                self.lines.line(token.time, "token", |line| {
                    push_number::<10>(line, byte as u64);
                    line.extend_from_slice(nibble);
                    line.extend_from_slice(phrase);
                });
            }
            if byte >= released + RELEASE_STEP {
                self.trace.release(std::mem::replace(&mut released, byte)..byte);
            }
            if self.lines.has_failed() {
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
        let whose = format!("wave {}, ", wave.number);
        for &Row { time, category, stall, duration, .. } in segment.rows {
            let phrase = self
                .rows
                .get((category, stall, duration), || format!("{category:?}, stall {stall}, duration {duration}"));
            self.lines.line(time, "row", |line| {
                line.extend_from_slice(whose.as_bytes());
                line.extend_from_slice(phrase);
            });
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
        for &ShaderData { time, value, slot, privileged, .. } in words {
            let source = if privileged { ", from the trap handler" } else { "" };
            let phrase = self.words.get((value, slot, privileged), || format!("{value:#x} in {slot}{source}"));
            self.lines.line(time, "data", |line| line.extend_from_slice(phrase));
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
        if self.lines.has_failed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn release(&mut self, bytes: std::ops::Range<usize>) {
        self.trace.release(bytes);
    }
}
