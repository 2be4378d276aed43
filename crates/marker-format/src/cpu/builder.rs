//! Writes synthetic captures, for tests and benchmarks. A tick is a nanosecond.

use alloc::vec::Vec;

use super::layout::{self, Body, HEAD_BYTES, Head, Owner, Reading, THREAD_NAME_BYTES, header};
use super::word::Record;
use crate::MarkerKind;

const BLOCK_BYTES: usize = 256 << 10;

/// A synthetic capture in the making.
#[derive(Clone, Debug)]
pub struct Builder {
    file: Vec<u8>,
    markers: u32,
    threads: u32,
    latest: u64,
}

impl Default for Builder {
    fn default() -> Self {
        let mut builder = Self { file: layout::file_header(0).to_vec(), markers: 0, threads: 0, latest: 0 };
        builder.block(Head::bare(reading(0), Body::Start), &[]);
        builder
    }
}

impl Builder {
    /// Names a marker and returns its ID. `source` is `file:line` or empty.
    pub fn marker(&mut self, kind: MarkerKind, name: &str, source: &str) -> u32 {
        self.markers += 1;
        let head = Head::marker(reading(0), self.markers, kind, false, name.as_bytes(), source.as_bytes());
        self.block(head, [name, source].concat().as_bytes());
        self.markers
    }

    /// Adds a thread with its records, each with its time in nanoseconds.
    pub fn thread(&mut self, pid: u32, tid: u32, name: &str, records: impl IntoIterator<Item = (u64, Record)>) {
        self.threads += 1;
        let owner = Owner { thread: self.threads, process: pid, pid, tid };
        let mut records = records.into_iter().peekable();
        let (mut sequence, mut depth) = (0, 0u32);
        while let Some(&(start, _)) = records.peek() {
            let body = Body::Events { owner, sequence, depth };
            let mut payload = name.as_bytes().to_vec();
            payload.resize(THREAD_NAME_BYTES, 0);
            let mut previous = start;
            while let Some((time, record)) = records.next_if(|_| payload.len() < BLOCK_BYTES) {
                payload.extend(record.encode(time, previous).as_slice().iter().flat_map(|word| word.to_le_bytes()));
                previous = time;
                depth = match record {
                    Record::Enter(_) | Record::Resume(_) => depth + 1,
                    Record::Exit => depth.saturating_sub(1),
                    Record::Unwind(left) => depth.min(left),
                    Record::Point(_) | Record::Data(..) => depth,
                };
            }
            let bytes = (HEAD_BYTES + payload.len().next_multiple_of(HEAD_BYTES)) as u32;
            self.block(Head { bytes, at: reading(start), body, seal: layout::seal(&payload) }, &payload);
            self.latest = self.latest.max(previous);
            sequence += 1;
        }
    }

    /// The file. Scopes that were left open read as cut off.
    pub fn finish(mut self) -> Vec<u8> {
        self.block(Head::bare(reading(self.latest), Body::Finish { signal: 0, left_running: 0 }), &[]);
        let end = self.file.len() as u64;
        self.file[header::END..][..8].copy_from_slice(&end.to_le_bytes());
        self.file
    }

    fn block(&mut self, head: Head, payload: &[u8]) {
        let end = self.file.len() + head.bytes as usize;
        self.file.extend_from_slice(&head.encode());
        self.file.extend_from_slice(payload);
        self.file.resize(end, 0);
    }
}

fn reading(time: u64) -> Reading {
    Reading { ticks: time, nanos: time }
}
