//! Turns one thread's markers into records that nest, however its frames really end.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};

use marker_format::cpu::Record;
use marker_format::cpu::layout::Owner;

use crate::file::CaptureFile;
use crate::process::Process;
use crate::stack::{Open, Stack, TRACKED_DEPTH};
use crate::stream::Stream;
use crate::sys;

/// Set in the `frame` of the first marker of a machine frame.
const FIRST_IN_FRAME: usize = 1;

/// Zeros are a thread that has recorded nothing.
pub struct Thread {
    stream: Stream,
    stack: Stack,
    /// All zeros until the first block.
    owner: Cell<Owner>,
    /// How many scopes were open at `fork`, until the child's first marker has recorded them.
    inherited: Cell<u32>,
    /// Set inside the recorder, in case it reaches a marked function, and for good after a failed write.
    muted: AtomicBool,
}

impl Thread {
    #[inline(always)]
    pub fn enter_function(&self, id: u32, frame: usize) {
        self.open(Open { frame: frame & !FIRST_IN_FRAME, id, is_function: true }, self.live_depth(frame));
    }

    /// A named scope may outlast the function that opens it, so it is tied to the frame of the scope around it.
    pub fn enter_scope(&self, id: u32, frame: usize) {
        let depth = self.live_depth(frame);
        self.open(Open { frame: self.stack.get(depth).frame, id, is_function: false }, depth);
    }

    #[inline(always)]
    pub fn exit_function(&self, id: u32, frame: usize) {
        let own = Open { frame, id, is_function: true };
        let depth = self.stream.depth();
        if self.stack.get(depth) == own && depth != 0 { self.close(depth) } else { self.exit_buried(own) }
    }

    /// Closes a function together with whatever was left open inside it. An exit without an enter is dropped.
    #[cold]
    fn exit_buried(&self, own: Open) {
        let depth = self.depth();
        if depth > TRACKED_DEPTH {
            return self.close(depth);
        }
        if let Some(found) = (1..=depth).rev().find(|&depth| self.stack.get(depth) == own) {
            if found < depth {
                self.unwind(found);
            }
            self.close(found);
        }
    }

    /// Closes the innermost scope, unless that is a function: a surplus exit must not end its caller.
    pub fn exit_scope(&self, frame: usize) {
        let depth = self.live_depth(frame);
        if depth != 0 && !self.stack.get(depth).is_function {
            self.close(depth);
        }
    }

    pub fn point(&self, record: Record, frame: usize) {
        self.append(record, self.live_depth(frame));
    }

    /// How many scopes are open.
    #[inline(always)]
    pub fn depth(&self) -> u32 {
        if self.inherited.get() != 0 {
            self.resume();
        }
        self.stream.depth()
    }

    /// Abandons all scopes but the outer `depth`. It is recorded even if there are none, because a handler that left
    /// by `longjmp` may have kept a marker from writing its exit.
    #[cold]
    pub fn unwind(&self, depth: u32) {
        let open = self.depth();
        if depth <= open {
            (depth + 1..=open.min(TRACKED_DEPTH)).for_each(|depth| self.stack.set(depth, Open::VACANT));
            compiler_fence(Ordering::SeqCst);
            self.append(Record::Unwind(depth), depth);
        }
    }

    /// The depth, once scopes of frames below `frame` are closed.
    #[inline(always)]
    fn live_depth(&self, frame: usize) -> u32 {
        let depth = self.depth();
        if self.stack.get(depth).frame < frame { self.drop_dead(frame) } else { depth }
    }

    #[cold]
    fn drop_dead(&self, frame: usize) -> u32 {
        // A handler's own stack can lie above the frames that it interrupted.
        let signal_stack = sys::signal_stack_in_use();
        let is_dead =
            |open: Open| open.frame < frame && signal_stack.as_ref().is_none_or(|own| own.contains(&open.frame));
        let depth = self.stream.depth();
        let live = (1..=depth).rev().find(|&depth| !is_dead(self.stack.get(depth))).unwrap_or(0);
        if live < depth {
            self.unwind(live);
        }
        live
    }

    #[inline(always)]
    fn open(&self, scope: Open, depth: u32) {
        let deeper = depth.saturating_add(1);
        if self.append(Record::Enter(scope.id), deeper) {
            self.stack.set(deeper, scope);
        }
    }

    #[inline(always)]
    fn close(&self, depth: u32) {
        self.stack.set(depth, Open::VACANT);
        self.append(Record::Exit, depth - 1);
    }

    #[inline(always)]
    fn append(&self, record: Record, depth: u32) -> bool {
        self.stream.append_short(record, depth) || self.append_slowly(record, depth)
    }

    #[inline(never)]
    fn append_slowly(&self, record: Record, depth: u32) -> bool {
        // With signals held back, a fresh block always has room.
        self.stream.append(record, depth) || self.with_process(|process| self.refill(process, record, depth)).is_some()
    }

    fn refill(&self, process: &Process, record: Record, depth: u32) -> io::Result<()> {
        while !self.stream.append(record, depth) {
            self.stack.allocate()?;
            let process_serial = process.adopt_thread();
            if self.owner.get() == Owner::default() {
                let (pid, tid) = sys::ids();
                self.owner.set(Owner { thread: process.file.new_serial(), process: process_serial, pid, tid });
            }
            self.stream.refill(&process.file, self.owner.get())?;
        }
        Ok(())
    }

    /// Runs work that needs the file. Gives nothing if the thread is not being recorded or the work fails.
    pub fn with_file<R>(&self, work: impl FnOnce(&CaptureFile) -> io::Result<R>) -> Option<R> {
        self.with_process(|process| work(&process.file))
    }

    #[cold]
    fn with_process<R>(&self, work: impl FnOnce(&Process) -> io::Result<R>) -> Option<R> {
        if self.muted.load(Ordering::Relaxed) || Process::is_unrecorded() {
            return None;
        }
        sys::unnoticed(|| {
            self.muted.store(true, Ordering::SeqCst);
            let process = Process::get()?;
            // After a gap, later records would nest wrongly, so the thread stays muted.
            let result = work(process).inspect_err(|error| {
                process.file.report(error);
                self.stream.close();
            });
            self.muted.store(result.is_err(), Ordering::SeqCst);
            result.ok()
        })
    }

    /// Vouches for what is recorded so far. Signals must be held back.
    pub fn seal(&self) {
        self.stream.seal();
    }

    /// Frees the buffers. A marker in a later destructor gets new ones.
    pub fn end(&self) {
        if self.stream.depth() != 0 {
            self.unwind(0);
        }
        sys::unnoticed(|| {
            self.inherited.set(0);
            self.stream.close();
            self.stack.free();
        });
    }

    /// Becomes a new thread after `fork`. Most children only call `exec`, so nothing is written until a marker runs.
    pub fn leave_parent(&self) {
        sys::unnoticed(|| {
            self.inherited.set(self.inherited.get().max(self.stream.depth()));
            self.owner.take();
            self.stream.abandon();
        });
    }

    #[cold]
    fn resume(&self) {
        self.with_process(|process| {
            (1..=self.inherited.take())
                .try_for_each(|depth| self.refill(process, Record::Resume(self.stack.get(depth).id), depth))
        });
    }
}
