//! Results go to standard output and all else to standard error. Control characters reach neither.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Context;
use marker_resolver::{Grade, ProblemKind, Verdict};
use serde::Serialize;
use trace_analysis::printable;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `data` as JSON, or else what `text` writes.
    pub fn print(
        &self,
        data: &impl Serialize,
        text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        if !self.json {
            return print(text);
        }
        write_escaped(escape_in_json, |out| {
            serde_json::to_writer_pretty(&mut *out, data)?;
            writeln!(out)
        })
    }
}

pub fn print(text: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    write_escaped(|letter| letter.escape_default().to_string(), text)
}

/// `serde_json` leaves DEL and the C1 controls as they are. They can only be in strings.
fn escape_in_json(letter: char) -> String {
    format!("\\u{:04x}", u32::from(letter))
}

fn write_escaped(
    escape: fn(char) -> String,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = Escaping { out: BufWriter::with_capacity(64 << 10, io::stdout().lock()), escape };
    write(&mut out).and_then(|()| out.flush()).context("cannot write the result")
}

/// Takes whole characters, as formatting gives them.
struct Escaping {
    out: BufWriter<StdoutLock<'static>>,
    escape: fn(char) -> String,
}

impl Write for Escaping {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
            return self.out.write_all(bytes).map(|()| bytes.len());
        }
        for letter in String::from_utf8_lossy(bytes).chars() {
            match letter.is_control() && !matches!(letter, '\n' | '\t') {
                true => self.out.write_all((self.escape)(letter).as_bytes())?,
                false => write!(self.out, "{letter}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// One line on standard error. If that is closed, there is nobody left to tell.
pub fn say(label: &str, text: impl Display) {
    let _ = io::stderr().write_all(format!("sqtt: {label}: {}\n", printable(&text.to_string())).as_bytes());
}

pub fn note(text: impl Display) {
    say("note", text);
}

/// Says, with its first causes, that a result is not to be trusted in full.
pub fn warn_unless_ok(verdict: &Verdict) {
    const SHOWN: usize = 3;
    if verdict.verdict != Grade::Ok {
        let mut kinds: Vec<_> = verdict.problems.iter().collect();
        kinds.dedup_by_key(|problem| problem.kind);
        kinds.iter().take(SHOWN).for_each(|problem| say("warning", problem));
        // Markers that this command has no use for can make the same capture `ok` for `sqtt check`.
        let next = match kinds[..] {
            [only] if only.kind == ProblemKind::NoTracedWaves => format!(" for this command. {}", only.advice),
            _ => "; `sqtt check` lists each problem and what to do".to_owned(),
        };
        say("warning", format_args!("the capture is {}{next}", verdict.verdict));
    }
}
