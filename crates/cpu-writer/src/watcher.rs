//! Notes when each recorded process ends, because one that crashes or is killed cannot say so itself.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use marker_format::cpu::Source;
use marker_format::cpu::layout::{Body, HEAD_BYTES, Head, Owner, ProcessEnd};

use crate::file::CaptureFile;

/// How often to look for new processes. One that lives for less than this can be seen to end that much late.
const INTERVAL_MILLISECONDS: i32 = 2;
/// A block that stays unwritten for this long was claimed by a writer that has died.
const LONGEST_WRITE: Duration = Duration::from_millis(500);

/// Watches on a thread of its own, until it is dropped.
pub struct Watcher {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    /// `reader` and `writer` are the same capture.
    pub fn start(reader: File, writer: Arc<CaptureFile>) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let must_stop = Arc::clone(&stop);
        let mut blocks = NewBlocks { file: reader, offset: HEAD_BYTES as u64, stalled_since: None };
        let mut processes = Processes { writer, seen: HashSet::new(), running: Vec::new() };
        let thread = thread::Builder::new().spawn(move || {
            loop {
                let is_last_round = must_stop.load(SeqCst);
                while let Some(head) = blocks.next() {
                    if let Body::Events { owner, .. } = head.body {
                        processes.watch(owner);
                    }
                }
                processes.note_ends(if is_last_round { 0 } else { INTERVAL_MILLISECONDS });
                if is_last_round {
                    break;
                }
            }
        })?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        self.thread.take().map(JoinHandle::join);
    }
}

/// Follows a capture as it grows.
struct NewBlocks {
    file: File,
    offset: u64,
    stalled_since: Option<Instant>,
}

impl NewBlocks {
    /// The next block, if it has been written yet.
    fn next(&mut self) -> Option<Head> {
        let mut bytes = [0; HEAD_BYTES];
        while self.file.read_at(self.offset, &mut bytes) == HEAD_BYTES {
            if let Some(head) = Head::decode(&bytes) {
                self.offset += u64::from(head.bytes);
                self.stalled_since = None;
                return Some(head);
            }
            if self.stalled_since.get_or_insert_with(Instant::now).elapsed() < LONGEST_WRITE {
                break;
            }
            self.offset += HEAD_BYTES as u64;
        }
        None
    }
}

struct Processes {
    writer: Arc<CaptureFile>,
    /// Serial numbers.
    seen: HashSet<u32>,
    /// Each with a descriptor that becomes readable when it ends.
    running: Vec<(Owner, OwnedFd)>,
}

impl Processes {
    fn watch(&mut self, owner: Owner) {
        if !self.seen.insert(owner.process) {
            return;
        }
        // The same ID under a new serial number means that the process has become another program.
        self.running.retain(|(known, _)| known.pid != owner.pid);
        // SAFETY: no memory is involved.
        match unsafe { libc::syscall(libc::SYS_pidfd_open, owner.pid, 0) } {
            -1 if io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH) => note_end(&self.writer, owner),
            // Linux before 5.3. Readers are told if a scope's end stays unknown.
            -1 => {}
            // SAFETY: the descriptor is new, so nothing else owns it.
            descriptor => self.running.push((owner, unsafe { OwnedFd::from_raw_fd(descriptor as i32) })),
        }
    }

    /// Waits until a process ends, or for this long.
    fn note_ends(&mut self, milliseconds: i32) {
        let request =
            |(_, end): &(Owner, OwnedFd)| libc::pollfd { fd: end.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let mut requests: Vec<_> = self.running.iter().map(request).collect();
        // SAFETY: the pointer and the length are those of the list.
        unsafe { libc::poll(requests.as_mut_ptr(), requests.len() as libc::nfds_t, milliseconds) };
        let mut answers = requests.iter();
        for (owner, _) in self.running.extract_if(.., |_| answers.next().is_some_and(|answer| answer.revents != 0)) {
            note_end(&self.writer, owner);
        }
    }
}

fn note_end(writer: &CaptureFile, owner: Owner) {
    writer.note(Body::ProcessEnd { process: owner.process, end: ProcessEnd::Observed }).ok();
}
