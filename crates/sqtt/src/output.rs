//! Results go to standard output and all else to standard error. Users' control characters reach neither.

use std::fmt::Display;
use std::io::{self, StdoutLock, Write};

use anyhow::Context;
use marker_resolver::{Grade, ProblemKind, Verdict};
use schemars::JsonSchema;
use serde::Serialize;
use trace_analysis::json::Versioned;
use trace_analysis::printable;

use crate::terminal;

const BLOCK_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Prints `data` as JSON, or else what `text` writes, wrapped to the terminal's width.
    pub fn print(
        &self,
        data: &(impl Serialize + JsonSchema),
        text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        if !self.json {
            return write_escaped(escape_in_text, terminal::width(), text);
        }
        print_json(|out| {
            serde_json::to_writer_pretty(&mut *out, &Versioned::new(data))?;
            writeln!(out)
        })
    }
}

/// Prints lines of any length.
pub fn print(text: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    write_escaped(escape_in_text, None, text)
}

pub fn print_json(json: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    write_escaped(escape_in_json, None, json)
}

/// Takes a control character, and the text from there on.
type Escape = fn(char, &str) -> String;

fn escape_in_text(letter: char, rest: &str) -> String {
    if terminal::starts_with_paint(rest) { letter.into() } else { letter.escape_default().to_string() }
}

/// `serde_json` leaves DEL and the C1 controls as they are. They can only be in strings.
fn escape_in_json(letter: char, _: &str) -> String {
    format!("\\u{:04x}", u32::from(letter))
}

fn write_escaped(
    escape: Escape,
    width: Option<usize>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = Escaping { text: Vec::new(), out: io::stdout().lock(), escape, width };
    write(&mut out).and(out.flush()).context("cannot write the result")
}

/// Formatting gives most characters singly, so they are checked by the block. A block ends with a line.
struct Escaping {
    text: Vec<u8>,
    out: StdoutLock<'static>,
    escape: Escape,
    width: Option<usize>,
}

impl Write for Escaping {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match *bytes {
            [byte] => self.text.push(byte),
            _ => self.text.extend_from_slice(bytes),
        }
        if self.text.len() >= BLOCK_BYTES && bytes.ends_with(b"\n") { self.flush() } else { Ok(()) }
    }

    #[inline(never)]
    fn flush(&mut self) -> io::Result<()> {
        // Without an early exit, this takes many bytes at a time.
        if !self.text.iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~' | b'\n')) {
            let (text, mut escaped) = (String::from_utf8_lossy(&self.text), String::new());
            for (at, letter) in text.char_indices() {
                match letter.is_control() && !matches!(letter, '\n' | '\t') {
                    true => escaped += &(self.escape)(letter, &text[at..]),
                    false => escaped.push(letter),
                }
            }
            self.text = escaped.into_bytes();
        }
        if let Some(width) = self.width {
            self.text = terminal::wrap(&String::from_utf8_lossy(&self.text), width).into_bytes();
        }
        self.out.write_all(self.text.drain(..).as_slice()).and_then(|()| self.out.flush())
    }
}

/// One line on standard error. If that is closed, there is nobody left to tell.
pub fn say(label: &str, text: impl Display) {
    let _ = io::stderr().write_all(format!("sqtt: {label}: {}\n", printable(&text.to_string())).as_bytes());
}

pub fn note(text: impl Display) {
    say("note", text);
}

/// Shows the first of each kind of the verdict's notes that is `wanted`.
pub fn show_notes(verdict: &Verdict, wanted: impl Fn(ProblemKind) -> bool) {
    for (first, more) in verdict.first_notes().filter(|(first, _)| wanted(first.kind)) {
        note(format_args!("{first}{more}. {}", first.advice));
    }
}

/// Says, with its first causes, that a result is not to be trusted in full.
pub fn warn_unless_ok(verdict: &Verdict) {
    const SHOWN: usize = 3;
    show_notes(verdict, ProblemKind::is_caveat);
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
