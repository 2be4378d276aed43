//! Walks a capture's blocks to find its markers, its threads and the length of a tick.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use super::layout::{self, Body, HEAD_BYTES, Head, Owner, ProcessEnd, Reading, THREAD_NAME_BYTES, header};
use super::problem::{Error, Problem, note};
use crate::MarkerKind;

/// The bytes of a capture.
pub trait Source {
    /// Copies the bytes at `offset` into `buffer` and returns their number, which falls short only where the rest
    /// is past the end or unreadable.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> usize;
}

impl Source for [u8] {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.get(offset..)).unwrap_or_default();
        let count = rest.len().min(buffer.len());
        buffer[..count].copy_from_slice(&rest[..count]);
        count
    }
}

#[cfg(unix)]
impl Source for std::fs::File {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> usize {
        let mut count = 0;
        while let Ok(more @ 1..) =
            std::os::unix::fs::FileExt::read_at(self, &mut buffer[count..], offset + count as u64)
        {
            count += more;
        }
        count
    }
}

/// A function, scope or point that the program reached.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marker {
    /// What it stands for.
    pub kind: MarkerKind,
    /// The symbol, still mangled, or the name that the program gave.
    pub name: String,
    /// `file:line`, where the compiler knew it.
    pub source: Option<String>,
    /// Some calls of this function may pass no marker, so its count is a lower bound.
    pub partial: bool,
}

/// One thread of one process.
#[derive(Clone, Debug)]
pub struct Thread {
    /// The system's process ID.
    pub pid: u32,
    /// The system's thread ID.
    pub tid: u32,
    /// The last name that the thread was seen with.
    pub name: String,
    /// The size of its blocks, for showing progress.
    pub bytes: u64,
    /// When its process ended, in ticks, and how that is known.
    pub(super) process_end: Option<(u64, ProcessEnd)>,
    pub(super) blocks: Vec<Block>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub offset: u64,
    pub bytes: u32,
    pub ticks: u64,
    pub sequence: u32,
    pub depth: u32,
}

/// What a capture holds, without its events.
#[derive(Clone, Debug)]
pub struct Capture {
    /// Every marker once, however many units, libraries or processes used it. Events index this list.
    pub markers: Vec<Marker>,
    /// The threads that recorded anything, in the order in which they began.
    pub threads: Vec<Thread>,
    /// What is wrong with the file as a whole. [`Capture::replay`] tells what is wrong with a thread.
    pub problems: Vec<Problem>,
    /// Indices into `markers` by ID; `u32::MAX` where there is none.
    pub(super) marker_of_id: Vec<u32>,
    pub(super) origin: u64,
    /// Nanoseconds a tick, with 32 bits of fraction.
    pub(super) tick: u64,
}

impl Capture {
    /// Indexes a capture. Damage past the header is no error: it is left out and listed in `problems`.
    pub fn open(source: &(impl Source + ?Sized)) -> Result<Self, Error> {
        let mut start = [0; HEAD_BYTES];
        if source.read_at(0, &mut start) < HEAD_BYTES || !layout::is_capture(&start) {
            return Err(Error::NotACapture);
        }
        let version = layout::u32_at(&start, header::VERSION);
        if version != layout::VERSION {
            return Err(Error::Version(version));
        }

        let mut index = Index::default();
        let end = index.walk(source);
        match layout::u32_at(&start, header::ERRNO) {
            0 => {
                let claimed = layout::u64_at(&start, header::END);
                let last_block_is_cut = source.read_at(end - 1, &mut [0]) == 0;
                if !index.finished {
                    note(&mut index.problems, Problem::Unfinished);
                }
                if end < claimed || last_block_is_cut {
                    note(&mut index.problems, Problem::Truncated);
                }
            }
            errno => note(&mut index.problems, Problem::WriteFailed(errno)),
        }
        let count = |field| layout::u32_at(&start, field);
        // A program that was stopped, or is still starting, has had no chance to join.
        let unjoined = count(header::PROGRAMS_STARTED).saturating_sub(count(header::PROGRAMS_JOINED));
        if unjoined != 0 && index.problems.is_empty() {
            index.problems.push(Problem::Unrecorded(unjoined));
        }
        match (count(header::EARLY_ENDS), count(header::LATE_ENDS)) {
            (0, 0) => {}
            (0, late) => index.problems.push(Problem::EndedLate(late)),
            (early, _) => index.problems.push(Problem::EndedEarly(early)),
        }
        Ok(index.into_capture(end))
    }
}

#[derive(Default)]
struct Index {
    markers: BTreeMap<Marker, Vec<u32>>,
    threads: BTreeMap<u32, (Owner, String, Vec<Block>)>,
    ends: BTreeMap<u32, (u64, ProcessEnd)>,
    readings: Option<(Reading, Reading)>,
    finished: bool,
    problems: Vec<Problem>,
}

impl Index {
    /// Visits every block and returns the offset after the last.
    fn walk(&mut self, source: &(impl Source + ?Sized)) -> u64 {
        let mut offset = HEAD_BYTES as u64;
        let mut window = [0; 64 * HEAD_BYTES];
        loop {
            let count = source.read_at(offset, &mut window);
            let mut rest = &window[..count];
            if count < HEAD_BYTES {
                return offset;
            }
            while let Some((bytes, after)) = rest.split_first_chunk() {
                let length = match Head::decode(bytes) {
                    Some(head) => {
                        self.add(source, offset, &head, after);
                        head.bytes as usize
                    }
                    None => {
                        if *bytes != [0; HEAD_BYTES] {
                            note(&mut self.problems, Problem::Damaged(offset));
                        }
                        HEAD_BYTES
                    }
                };
                offset += length as u64;
                rest = rest.get(length..).unwrap_or_default();
            }
        }
    }

    /// `after` is as much of what follows the head as has been read already.
    fn add(&mut self, source: &(impl Source + ?Sized), offset: u64, head: &Head, after: &[u8]) {
        let payload = |bytes: usize| {
            after.get(..bytes).map(<[u8]>::to_vec).unwrap_or_else(|| {
                let mut payload = vec![0; bytes];
                source.read_at(offset + HEAD_BYTES as u64, &mut payload);
                payload
            })
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();

        let (first, last) = self.readings.get_or_insert((head.at, head.at));
        *first = core::cmp::min_by_key(*first, head.at, |reading| reading.nanos);
        *last = core::cmp::max_by_key(*last, head.at, |reading| reading.nanos);

        match head.body {
            Body::Start => {}
            Body::Marker { id, kind, name_bytes, source_bytes, partial } => {
                let payload = payload(head.bytes as usize - HEAD_BYTES);
                let both = payload.get(..name_bytes as usize + source_bytes as usize);
                match both.filter(|_| layout::is_intact(&payload, head.seal)) {
                    Some(both) => {
                        let (name, source) = both.split_at(name_bytes as usize);
                        let marker = Marker {
                            kind,
                            name: text(name),
                            source: (source_bytes > 0).then(|| text(source)),
                            partial,
                        };
                        self.markers.entry(marker).or_default().push(id);
                    }
                    None => note(&mut self.problems, Problem::Damaged(offset)),
                }
            }
            Body::Events { owner, sequence, depth } => {
                let (_, name, blocks) = self.threads.entry(owner.thread).or_insert((owner, String::new(), Vec::new()));
                *name = text(payload(THREAD_NAME_BYTES).split(|&byte| byte == 0).next().unwrap_or_default());
                blocks.push(Block { offset, bytes: head.bytes, ticks: head.at.ticks, sequence, depth });
            }
            Body::ProcessEnd { process, end } => match end {
                ProcessEnd::Own => _ = self.ends.insert(process, (head.at.ticks, end)),
                ProcessEnd::Observed => _ = self.ends.entry(process).or_insert((head.at.ticks, end)),
                ProcessEnd::Withdrawn => _ = self.ends.remove(&process),
            },
            Body::Finish { signal, left_running } => {
                self.finished = true;
                if left_running != 0 {
                    note(&mut self.problems, Problem::LeftRunning(left_running));
                }
                if signal != 0 {
                    note(&mut self.problems, Problem::Killed(signal));
                }
            }
        }
    }

    fn into_capture(self, end: u64) -> Capture {
        // Each ID took a block, so the table stays in proportion to the file; the slack is for truncated files.
        let id_limit = end as usize / HEAD_BYTES + (1 << 16);
        let mut marker_of_id = Vec::new();
        for (index, ids) in self.markers.values().enumerate() {
            for id in ids.iter().map(|&id| id as usize).filter(|&id| id < id_limit) {
                marker_of_id.resize(marker_of_id.len().max(id + 1), u32::MAX);
                marker_of_id[id] = index as u32;
            }
        }
        let threads = self.threads.into_values().map(|(owner, name, blocks)| Thread {
            pid: owner.pid,
            tid: owner.tid,
            name,
            bytes: blocks.iter().map(|block| u64::from(block.bytes)).sum(),
            process_end: self.ends.get(&owner.process).copied(),
            blocks,
        });
        let (first, last) = self.readings.unwrap_or_default();
        let tick =
            (u128::from(last.nanos - first.nanos) << 32).checked_div(last.ticks.wrapping_sub(first.ticks).into());
        Capture {
            threads: threads.collect(),
            markers: self.markers.into_keys().collect(),
            problems: self.problems,
            marker_of_id,
            origin: first.ticks,
            tick: tick.map_or(1 << 32, |tick| tick as u64),
        }
    }
}
