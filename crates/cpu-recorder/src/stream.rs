//! A thread's current block of the capture.
//!
//! A signal handler may record at any instruction of a marker, and may never return. So a record claims its words and
//! changes the depth in one indivisible step, and starts again if anything was recorded since it read the clock.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use cpu_writer::file::{CaptureFile, LARGEST_BLOCK};
use cpu_writer::{clock, sys};
use marker_format::cpu::Record;
use marker_format::cpu::layout::{self, Body, HEAD_BYTES, Head, Owner, SEAL_OFFSET, THREAD_NAME_BYTES};

use crate::arch;

/// Blocks double from this size, so that short threads stay small.
const FIRST_BLOCK: usize = 1 << 10;
const WORDS_OFFSET: usize = HEAD_BYTES + THREAD_NAME_BYTES;

/// Zeros are a stream without a block.
pub struct Stream {
    /// The depth, above a running count of words.
    state: AtomicU64,
    /// The count at which the block is full.
    limit: AtomicU32,
    /// The end of the block, or null.
    end: AtomicPtr<u32>,
    /// No later than the ticks of the last record.
    previous: AtomicU64,
    block_bytes: Cell<usize>,
    sequence: Cell<u32>,
}

impl Stream {
    /// How many scopes are open.
    #[inline(always)]
    pub fn depth(&self) -> u32 {
        (self.state.load(Relaxed) >> 32) as u32
    }

    /// Writes a record of one word, after which `depth` scopes are open. Returns false if that takes more work.
    #[inline(always)]
    pub fn append_short(&self, record: Record, depth: u32) -> bool {
        let state = self.state.load(Acquire);
        let ticks = clock::ticks();
        record
            .encode_short(ticks, self.previous.load(Relaxed))
            .is_some_and(|word| self.commit(state, ticks, &[word], depth))
    }

    /// The ticks of the last record, or a little earlier.
    pub fn last_ticks(&self) -> u64 {
        self.previous.load(Relaxed)
    }

    /// Writes any record, at the time that `clock` gives. Returns false if the block is full.
    pub fn append(&self, record: Record, depth: u32, clock: impl Fn() -> u64) -> bool {
        loop {
            let state = self.state.load(Acquire);
            let ticks = clock();
            if self.commit(state, ticks, record.encode(ticks, self.previous.load(Relaxed)).as_slice(), depth) {
                return true;
            }
            if self.state.load(Acquire) == state {
                return false;
            }
        }
    }

    #[inline(always)]
    fn commit(&self, state: u64, ticks: u64, words: &[u32], depth: u32) -> bool {
        let room = self.room(state);
        let start = self.end.load(Relaxed).wrapping_sub(room);
        let claimed = u64::from(depth) << 32 | u64::from((state as u32).wrapping_add(words.len() as u32));
        if room < words.len() || !arch::replace_if(&self.state, state, claimed) {
            return false;
        }
        for (index, word) in words.iter().enumerate().rev() {
            // SAFETY: these words of the block are claimed, and a block stays mapped while claimed words are zero.
            unsafe { AtomicU32::from_ptr(start.add(index)) }.store(word.to_le(), Release);
        }
        self.previous.store(ticks, Release);
        true
    }

    #[inline(always)]
    fn room(&self, state: u64) -> usize {
        self.limit.load(Relaxed).wrapping_sub(state as u32) as usize
    }

    /// Moves on to a new block. Signals must be held back, as for all that follows.
    pub fn refill(&self, file: &CaptureFile, owner: Owner) -> io::Result<()> {
        let bytes = (2 * self.block_bytes.get()).clamp(FIRST_BLOCK, LARGEST_BLOCK);
        self.close();
        let body = Body::Events { owner, sequence: self.sequence.get(), depth: self.depth() };
        let head = Head { bytes: bytes as u32, at: clock::reading(), body, seal: 0 };
        let block = file.append_mapped(&head, [&sys::thread_name(), &[]])?;
        self.sequence.set(self.sequence.get().wrapping_add(1));
        self.previous.store(head.at.ticks, Relaxed);
        self.switch_to(block, bytes, self.depth());
        Ok(())
    }

    /// Seals the block and lets it go.
    pub fn close(&self) {
        // A block that cannot be sealed may have an interrupted marker still to write in it.
        if let Some(block) = self.seal() {
            // SAFETY: every claimed word is written, and the stream forgets the block below.
            unsafe { sys::unmap(block, self.block_bytes.get()) };
        }
        self.switch_to(std::ptr::null_mut(), 0, self.depth());
    }

    /// Vouches for the words so far and returns the block, unless there is none or it has a hole.
    pub fn seal(&self) -> Option<*mut u8> {
        let bytes = self.block_bytes.get().checked_sub(WORDS_OFFSET)?;
        let block = self.end.load(Relaxed).cast::<u8>().wrapping_sub(self.block_bytes.get());
        let used = bytes - 4 * self.room(self.state.load(Relaxed));
        // SAFETY: the block is mapped, aligned and this thread's alone, and no handler can run.
        let (seal, payload) = unsafe {
            let payload = std::slice::from_raw_parts_mut(block.add(HEAD_BYTES), THREAD_NAME_BYTES + used);
            (AtomicU64::from_ptr(block.add(SEAL_OFFSET).cast()), payload)
        };
        let (name, words) = payload.split_at_mut(THREAD_NAME_BYTES);
        // Folding, unlike searching, is vectorised.
        if words.as_chunks().0.iter().fold(false, |hole, word| hole | (u32::from_ne_bytes(*word) == 0)) {
            return None;
        }
        seal.swap(0, Acquire);
        // Threads are often named after their first marker.
        name.copy_from_slice(&sys::thread_name());
        seal.store(layout::seal(payload).to_le(), Release);
        Some(block)
    }

    /// Starts afresh without touching the block, which after `fork` is the parent's.
    pub fn abandon(&self) {
        self.sequence.set(0);
        self.switch_to(std::ptr::null_mut(), 0, 0);
    }

    fn switch_to(&self, block: *mut u8, bytes: usize, depth: u32) {
        // The count moves on, so that an interrupted marker sees that its block is gone.
        let count = (self.state.load(Relaxed) as u32).wrapping_add(1);
        self.block_bytes.set(bytes);
        self.end.store(block.wrapping_add(bytes).cast(), Relaxed);
        self.limit.store(count.wrapping_add((bytes.saturating_sub(WORDS_OFFSET) / 4) as u32), Relaxed);
        self.state.store(u64::from(depth) << 32 | u64::from(count), Release);
    }
}
