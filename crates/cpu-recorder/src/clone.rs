//! Stands in front of `clone`, whose child starts on a stack of its own and ends without calling `exit`.
//!
//! A child that shares its parent's memory and has no thread-local storage of its own would write into the parent's
//! block. It becomes a [`Guest`] instead: it and its parent then tell their markers apart by thread ID.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use cpu_writer::sys;
use marker_format::cpu::layout::{Owner, ProcessEnd};

use crate::next::{self, TaskFunction};
use crate::process::{self, Process};
use crate::thread::Thread;

#[derive(Clone, Copy)]
struct Task {
    function: TaskFunction,
    argument: *mut c_void,
    flags: c_int,
}

/// A task that shares its thread-local storage with the thread that started it.
struct Guest {
    thread: Thread,
    task: Cell<Option<Task>>,
    /// The task's thread ID, or one of the constants below.
    tid: AtomicU32,
    older: *const Guest,
}

const VACANT: u32 = 0;
const STARTING: u32 = u32::MAX;

/// The guests of one thread. They are reused and never freed. Zeros are none.
pub struct Guests(AtomicPtr<Guest>);

impl Guests {
    pub fn is_empty(&self) -> bool {
        self.0.load(Relaxed).is_null()
    }

    /// The calling task's own state, if it is a guest.
    pub fn caller(&self) -> Option<&Thread> {
        let tid = (!self.is_empty()).then(|| sys::ids().1)?;
        self.all().find(|guest| guest.tid.load(Relaxed) == tid).map(|guest| &guest.thread)
    }

    /// For the child of a fork, to which the guests do not follow.
    pub fn forget(&self) {
        self.0.store(std::ptr::null_mut(), Relaxed);
    }

    fn all(&self) -> impl Iterator<Item = &Guest> {
        // SAFETY: each pointer is null or to a guest, which stays mapped.
        unsafe { std::iter::successors(self.0.load(Acquire).as_ref(), |guest| guest.older.as_ref()) }
    }

    fn admit(&self, task: Task) -> Option<&Guest> {
        let vacant = self.all().find(|guest| guest.tid.compare_exchange(VACANT, STARTING, Acquire, Relaxed).is_ok());
        let guest = vacant.or_else(|| {
            let new = sys::reserve(size_of::<Guest>()).ok()?.cast::<Guest>();
            // SAFETY: zeros are a valid guest, and nobody else sees this one until the list has it.
            unsafe {
                (*new).tid.store(STARTING, Relaxed);
                let link = |older: *mut Guest| {
                    (*new).older = older;
                    Some(new)
                };
                self.0.fetch_update(Release, Relaxed, link).ok()?;
                new.as_ref()
            }
        })?;
        guest.task.set(Some(task));
        Some(guest)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clone(
    function: Option<TaskFunction>,
    stack: *mut c_void,
    flags: c_int,
    argument: *mut c_void,
    parent_tid: *mut c_int,
    tls: *mut c_void,
    child_tid: *mut c_int,
) -> c_int {
    let Some(clone) = next::clone() else { return next::missing() };
    // SAFETY: the caller vouches for its arguments, and each function below is given the argument that it expects.
    let start = |function, argument| unsafe { clone(function, stack, flags, argument, parent_tid, tls, child_tid) };
    let task = function.map(|function| Task { function, argument, flags });
    let Some(mut task) = task.filter(|_| flags & libc::CLONE_SETTLS == 0 && Process::joined().is_some()) else {
        return start(function, argument);
    };
    if flags & libc::CLONE_VM == 0 {
        return start(Some(run_in_copy), (&raw mut task).cast());
    }
    process::with_shared_storage(|host| {
        let Some(guest) = host.guests.admit(task) else { return start(function, argument) };
        let tid = start(Some(run_as_guest), std::ptr::from_ref(guest).cast_mut().cast());
        // With CLONE_VFORK the child has ended by now, or has become another program.
        if tid == -1 || flags & libc::CLONE_VFORK != 0 {
            guest.thread.reset();
            guest.tid.store(VACANT, Release);
        }
        tid
    })
}

/// Runs a task in a copy of the parent's memory. It never returns to the parent's scopes, so it inherits none.
unsafe extern "C" fn run_in_copy(task: *mut c_void) -> c_int {
    crate::arch::with_thread(Thread::forget_scopes);
    process::in_forked_child();
    // SAFETY: `clone` passed a task, which lies in the copy of its frame.
    let Task { function, argument, .. } = unsafe { *task.cast() };
    // SAFETY: the program asked for this call.
    let status = unsafe { function(argument) };
    process::note_end(ProcessEnd::Own);
    status
}

unsafe extern "C" fn run_as_guest(guest: *mut c_void) -> c_int {
    // SAFETY: `clone` passed a guest, which is this task's alone.
    let guest = unsafe { &*guest.cast::<Guest>() };
    let (Some(task), Some(process)) = (guest.task.get(), Process::joined()) else { return -1 };
    let (pid, tid) = sys::ids();
    let serial = if task.flags & libc::CLONE_THREAD != 0 { process.serial() } else { process.file.new_serial() };
    guest.thread.set_owner(Owner { thread: process.file.new_serial(), process: serial, pid, tid });
    guest.tid.store(tid, Relaxed);
    // SAFETY: the program asked for this call.
    let status = unsafe { (task.function)(task.argument) };
    guest.thread.end();
    if task.flags & libc::CLONE_VFORK == 0 {
        guest.thread.reset();
        guest.tid.store(VACANT, Release);
    }
    status
}
