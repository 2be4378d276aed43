//! Turns one thread's markers into records that nest, however its frames really end.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};

use cpu_writer::file::CaptureFile;
use cpu_writer::{clock, sys};
use marker_format::cpu::Record;
use marker_format::cpu::layout::{Owner, header};

use crate::clone::Guests;
use crate::environment::Scratch;
use crate::process::Process;
use crate::stack::{Open, Stack, TRACKED_DEPTH};
use crate::stream::Stream;

/// Set in the `frame` of the first marker of a machine frame.
const FIRST_IN_FRAME: usize = 1;

/// Zeros are a thread that has recorded nothing.
pub struct Thread {
    stream: Stream,
    stack: Stack,
    /// All zeros until the first block.
    owner: Cell<Owner>,
    /// The serial number of the process that all this belongs to.
    pub process: Cell<u32>,
    /// The same while no guest shares the thread's storage, and otherwise 0. Markers check only this.
    pub sole_user_in: Cell<u32>,
    pub guests: Guests,
    pub scratch: Scratch,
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

    /// Closes a function together with whatever was left open inside it. If it has been closed already,
    /// as happens when a program switches stacks, the exit is only counted.
    #[cold]
    fn exit_buried(&self, own: Open) {
        let depth = self.depth();
        if depth > TRACKED_DEPTH {
            return self.close(depth);
        }
        let Some(found) = (1..=depth).rev().find(|&depth| self.stack.get(depth) == own) else {
            return self.count(header::EARLY_ENDS);
        };
        self.close_abandoned(found);
        self.close(found);
    }

    /// Closes all scopes but the outer `live`, whose frames have ended without a marker.
    fn close_abandoned(&self, live: u32) {
        let open = self.depth();
        if (live..open).any(|below| self.stack.get(below + 1).is_function) {
            self.count(header::LATE_ENDS);
        }
        if live < open {
            self.unwind(live);
        }
    }

    fn count(&self, field: usize) {
        if let Some(process) = Process::joined().filter(|_| !self.muted.load(Ordering::Relaxed)) {
            process.file.count(field, 1);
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

    /// Whether its markers are being dropped, so that its depth stands still.
    pub fn is_muted(&self) -> bool {
        self.muted.load(Ordering::Relaxed)
    }

    /// How many scopes are open.
    #[inline(always)]
    pub fn depth(&self) -> u32 {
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
        self.close_abandoned(live);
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
        self.stream.append(record, depth, clock::ticks)
            || self.with_process(|process| self.refill(process, record, depth, clock::ticks)).is_some()
    }

    fn refill(&self, process: &Process, record: Record, depth: u32, clock: impl Fn() -> u64) -> io::Result<()> {
        while !self.stream.append(record, depth, &clock) {
            self.stack.allocate()?;
            process.adopt_thread();
            if self.owner.get() == Owner::default() {
                self.owner.set(process.new_owner());
            }
            self.stream.refill(&process.file, self.owner.get())?;
        }
        Ok(())
    }

    pub fn set_owner(&self, owner: Owner) {
        self.owner.set(owner);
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
        sys::unnoticed(|| self.free());
    }

    fn free(&self) {
        self.stream.close();
        self.stack.free();
        self.scratch.free();
    }

    /// Readies the state of a task that is gone for another.
    pub fn reset(&self) {
        sys::unnoticed(|| self.free());
        self.forget_scopes();
    }

    /// Drops the open scopes without a record, because they are another task's.
    pub fn forget_scopes(&self) {
        self.stream.abandon();
        self.stack.free();
    }

    /// Becomes a thread of the process with this serial number. After a fork that makes it a new thread, which has been
    /// inside its parent's scopes since `birth`. Signals must be held back.
    pub fn move_to(&self, process: u32, birth: impl FnOnce() -> u64) {
        self.process.set(process);
        self.guests.forget();
        self.owner.take();
        let (inherited, last_marker) = (self.depth().min(TRACKED_DEPTH), self.stream.last_ticks());
        self.stream.abandon();
        if inherited != 0 {
            let birth = birth().max(last_marker);
            self.with_process(|process| {
                let resume = |depth| self.refill(process, Record::Resume(self.stack.get(depth).id), depth, || birth);
                (1..=inherited).try_for_each(resume)
            });
        }
    }
}
