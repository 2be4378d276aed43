//! Streams one thread's records as balanced events in nanoseconds.

use alloc::vec::Vec;

use super::index::{Capture, Source, Thread};
use super::layout::{self, HEAD_BYTES, ProcessEnd, SEAL_OFFSET, THREAD_NAME_BYTES};
use super::problem::{Problem, note};
use super::word::{self, Record};

/// What a thread did. `marker` indexes [`Capture::markers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Opened a scope.
    Enter {
        /// The function or named scope.
        marker: u32,
    },
    /// Began, after `fork`, inside a scope that the parent opened. It has an exit, but the call is the parent's.
    Resume {
        /// The function or named scope.
        marker: u32,
    },
    /// Closed the innermost scope.
    Exit(Closed),
    /// Passed a point.
    Point {
        /// The point.
        marker: u32,
        /// What the program attached to it.
        value: Option<u32>,
    },
}

/// How a scope ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closed {
    /// At its own exit marker.
    Returned,
    /// By an exception, `longjmp` or the end of its thread.
    Unwound,
    /// It was open when the process called `exit`, `_exit` or `exec`, and is timed up to then.
    ProcessExit,
    /// Its process was killed, or its exit is lost. It is timed up to the end of the process if that was seen, and
    /// otherwise up to the thread's last event.
    CutOff,
}

impl Capture {
    /// Gives `visit` each event of `thread` with its time, in nanoseconds since recording began.
    ///
    /// Whatever the file holds, times never decrease and every opened scope gets exactly one exit.
    pub fn replay(
        &self,
        source: &(impl Source + ?Sized),
        thread: &Thread,
        visit: impl FnMut(u64, Event),
    ) -> Vec<Problem> {
        let mut replay =
            Replay { capture: self, visit, now: 0, depth: 0, hidden: 0, unnamed: Vec::new(), problems: Vec::new() };
        let mut buffer = Vec::new();
        let mut next_sequence = 0;
        let mut whole = true;
        for block in &thread.blocks {
            if block.sequence != next_sequence {
                note(&mut replay.problems, Problem::EventsMissing(thread.tid));
                whole = false;
            }
            if !whole {
                replay.unwind(0, Closed::CutOff);
                (replay.depth, replay.hidden) = (block.depth, block.depth);
            }
            next_sequence = block.sequence.wrapping_add(1);

            buffer.resize(block.bytes as usize, 0);
            let count = source.read_at(block.offset, &mut buffer);
            let words = sound_words(&buffer[..count], count < buffer.len());
            whole = words
                .is_some_and(|words| word::decode(words, block.ticks, |ticks, record| replay.apply(ticks, record)));
            if !whole {
                note(&mut replay.problems, Problem::Damaged(block.offset));
            }
        }
        // The records of a thread whose writes failed stop long before its process does.
        let stopped_early =
            self.problems.iter().any(|problem| matches!(problem, Problem::WriteFailed(_) | Problem::Damaged(_)));
        match thread.process_end.filter(|_| whole && !stopped_early) {
            Some((ticks, end)) => {
                replay.advance(ticks);
                replay.unwind(0, if end == ProcessEnd::Own { Closed::ProcessExit } else { Closed::CutOff });
            }
            None => {
                if replay.depth != 0 && replay.problems.is_empty() && self.problems.is_empty() {
                    replay.problems.push(Problem::EndUnknown(thread.tid));
                }
                replay.unwind(0, Closed::CutOff);
            }
        }
        replay.problems
    }
}

/// The words of an events block, unless its seal shows damage. A block that is `cut` short cannot be checked.
fn sound_words(block: &[u8], cut: bool) -> Option<&[u8]> {
    let (head, payload) = block.split_first_chunk::<HEAD_BYTES>()?;
    let intact = cut || layout::is_intact(payload, layout::u64_at(head, SEAL_OFFSET));
    payload.get(THREAD_NAME_BYTES..).filter(|_| intact)
}

struct Replay<'a, F> {
    capture: &'a Capture,
    visit: F,
    now: u64,
    /// How many scopes the recorder had open.
    depth: u32,
    /// How many of those, from the outermost, were opened in blocks that are lost.
    hidden: u32,
    /// The depths of open scopes whose names are lost. They are left out.
    unnamed: Vec<u32>,
    problems: Vec<Problem>,
}

impl<F: FnMut(u64, Event)> Replay<'_, F> {
    #[inline(always)]
    fn apply(&mut self, ticks: u64, record: Record) {
        self.advance(ticks);
        match record {
            Record::Enter(id) => self.open(id, |marker| Event::Enter { marker }),
            Record::Resume(id) => self.open(id, |marker| Event::Resume { marker }),
            Record::Exit => self.close(Closed::Returned),
            Record::Unwind(depth) => self.unwind(depth, Closed::Unwound),
            Record::Point(id) => self.point(id, None),
            Record::Data(id, value) => self.point(id, Some(value)),
        }
    }

    #[inline(always)]
    fn advance(&mut self, ticks: u64) {
        let elapsed = ticks.saturating_sub(self.capture.origin);
        self.now = self.now.max(((u128::from(elapsed) * u128::from(self.capture.tick)) >> 32) as u64);
    }

    #[inline(always)]
    fn marker(&mut self, id: u32) -> Option<u32> {
        let marker = self.capture.marker_of_id.get(id as usize).copied().filter(|&marker| marker != u32::MAX);
        if marker.is_none() {
            note(&mut self.problems, Problem::UnknownMarker(id));
        }
        marker
    }

    #[inline(always)]
    fn open(&mut self, id: u32, event: impl FnOnce(u32) -> Event) {
        let Some(deeper) = self.depth.checked_add(1) else { return };
        match self.marker(id) {
            Some(marker) => (self.visit)(self.now, event(marker)),
            None => self.unnamed.push(self.depth),
        }
        self.depth = deeper;
    }

    #[inline(always)]
    fn close(&mut self, how: Closed) {
        if self.depth == self.hidden {
            self.depth = self.depth.saturating_sub(1);
            self.hidden = self.depth;
            return;
        }
        self.depth -= 1;
        if self.unnamed.pop_if(|depth| *depth == self.depth).is_none() {
            (self.visit)(self.now, Event::Exit(how));
        }
    }

    fn unwind(&mut self, depth: u32, how: Closed) {
        while self.depth > depth.max(self.hidden) {
            self.close(how);
        }
        self.hidden = self.hidden.min(depth);
        self.depth = self.depth.min(depth);
    }

    fn point(&mut self, id: u32, value: Option<u32>) {
        if let Some(marker) = self.marker(id) {
            (self.visit)(self.now, Event::Point { marker, value });
        }
    }
}
