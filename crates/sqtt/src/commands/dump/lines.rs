//! The lines of a dump. There are hundreds of millions, so they are put together without `format!`.

use std::fmt::Display;
use std::hash::{BuildHasher, Hash};
use std::io::{self, Write};

use rustc_hash::FxBuildHasher;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use trace_analysis::json::SCHEMA_VERSION;
use trace_decoder::Cycles;

const BLOCK_BYTES: usize = 64 << 10;
const KIND_WIDTH: usize = 10;

/// One line of the output.
#[derive(Serialize, JsonSchema)]
pub struct Line<'a> {
    /// Only in the first line, which is the header.
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_version: Option<u32>,
    /// In cycles from the start of the trace.
    time: u64,
    /// header or token; with --records also wave, row, occupancy, data, clock, counters, other-simd, event or problem.
    kind: &'a str,
    /// The rest, for people to read.
    text: &'a str,
}

/// Writes lines until the first error.
pub struct Lines<'a> {
    out: &'a mut dyn Write,
    is_json: bool,
    block: Vec<u8>,
    result: io::Result<()>,
}

impl<'a> Lines<'a> {
    pub fn new(out: &'a mut dyn Write, is_json: bool) -> Self {
        Lines { out, is_json, block: Vec::new(), result: Ok(()) }
    }

    /// The first line.
    pub fn header(&mut self, text: impl Display) {
        let text = text.to_string();
        if self.is_json {
            let line = json!(Line { schema_version: Some(SCHEMA_VERSION), time: 0, kind: "header", text: &text });
            self.block.extend(format!("{line}\n").bytes());
        } else {
            self.line(Cycles(0), "header", |line| line.extend(text.bytes()));
        }
    }

    /// `text` as it goes into a line.
    pub fn escaped(&self, text: impl Display) -> String {
        if !self.is_json {
            return text.to_string();
        }
        let quoted = json!(text.to_string()).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    }

    /// `text` appends what is [`escaped`](Self::escaped), or needs no escapes.
    #[inline(always)]
    pub fn line(&mut self, time: Cycles, kind: &str, text: impl FnOnce(&mut Vec<u8>)) {
        let block = &mut self.block;
        if self.is_json {
            block.extend_from_slice(b"{\"kind\":\"");
            block.extend_from_slice(kind.as_bytes());
            block.extend_from_slice(b"\",\"text\":\"");
            text(block);
            block.extend_from_slice(b"\",\"time\":");
            push_number::<0>(block, time.0);
            block.push(b'}');
        } else {
            push_number::<12>(block, time.0);
            let mut padded = [b' '; KIND_WIDTH + 4];
            padded[2..][..kind.len()].copy_from_slice(kind.as_bytes());
            block.extend_from_slice(&padded);
            text(block);
        }
        block.push(b'\n');
        if block.len() >= BLOCK_BYTES {
            self.pass_on();
        }
    }

    fn pass_on(&mut self) {
        if self.result.is_ok() {
            self.result = self.out.write_all(&self.block);
        }
        self.block.clear();
    }

    pub fn has_failed(&self) -> bool {
        self.result.is_err()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.pass_on();
        self.result
    }
}

/// Appends `number`, aligned to the right in at least `WIDTH` columns.
#[inline(always)]
pub fn push_number<const WIDTH: usize>(line: &mut Vec<u8>, number: u64) {
    let mut buffer = itoa::Buffer::new();
    let (digits, start) = (buffer.format(number).as_bytes(), line.len());
    line.extend_from_slice(&[b' '; WIDTH]);
    line.truncate(start + WIDTH.saturating_sub(digits.len()));
    line.extend_from_slice(digits);
}

/// The texts of recent keys. A trace says the same few things again and again.
pub struct Phrases<K>(Vec<Option<(K, String)>>);

impl<K> Phrases<K> {
    const COUNT: usize = 1 << 15;
}

impl<K: Clone> Default for Phrases<K> {
    fn default() -> Self {
        Phrases(vec![None; Self::COUNT])
    }
}

impl<K: Hash + Eq> Phrases<K> {
    /// `describe` must give the same text for the same key.
    #[inline(always)]
    pub fn get(&mut self, key: K, describe: impl FnOnce() -> String) -> &[u8] {
        let entry = &mut self.0[FxBuildHasher.hash_one(&key) as usize % Self::COUNT];
        entry.take_if(|(known, _)| *known != key);
        entry.get_or_insert_with(|| (key, describe())).1.as_bytes()
    }
}
