//! The life of a recorded process: joining the capture, forks, the ends of threads, and its own end.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use cpu_writer::environment::CAPTURE_VARIABLE;
use cpu_writer::file::CaptureFile;
use cpu_writer::{clock, sys};
use marker_format::cpu::layout::{Body, Owner, ProcessEnd, Reading, header};

use crate::environment::{Environment, environ};
use crate::thread::Thread;
use crate::{arch, next};

static PROCESS: OnceLock<Option<Process>> = OnceLock::new();

/// A process that is being recorded.
pub struct Process {
    pub file: CaptureFile,
    /// The recorder's own path.
    pub library: &'static [u8],
    identity: &'static Identity,
    joined_at: Reading,
    thread_end: libc::pthread_key_t,
}

/// What tells a process from its parent. The kernel gives a child zeros here, however it was forked.
pub struct Identity {
    serial: AtomicU32,
    pid: AtomicU32,
    has_events: AtomicBool,
}

/// Gives `use_it` the state of the calling thread, unless nothing is being recorded yet.
#[inline(always)]
pub fn with_thread<R>(use_it: impl FnOnce(&Thread) -> R) -> Option<R> {
    let identity = match arch::identity() {
        Some(identity) => identity,
        None if arch::is_libc_ready() => join_now()?,
        None => return None,
    };
    Some(arch::with_thread(
        #[inline(always)]
        |thread| {
            let serial = identity.serial.load(Relaxed);
            use_it(if serial != 0 && serial == thread.sole_user_in.get() { thread } else { identify(thread) })
        },
    ))
}

/// Gives `use_it` the state in the caller's thread-local storage, which another task is about to use too.
pub fn with_shared_storage<R>(use_it: impl FnOnce(&Thread) -> R) -> R {
    with_thread(|_| ());
    arch::with_thread(|host| {
        host.sole_user_in.set(0);
        use_it(host)
    })
}

/// Other libraries' constructors can run markers before ours has run.
#[cold]
fn join_now() -> Option<&'static Identity> {
    arch::with_thread(|thread| thread.with_file(|_| Ok(())));
    arch::identity()
}

/// Finds the caller's state in a new thread, after a fork that ran no handlers, and in storage that tasks share.
#[cold]
fn identify(thread: &Thread) -> &Thread {
    let Some(process) = Process::joined() else { return thread };
    if thread.process.get() != process.serial() {
        sys::unnoticed(|| thread.move_to(process.serial(), || process.birth()));
    }
    if thread.guests.is_empty() {
        thread.sole_user_in.set(thread.process.get());
    }
    thread.guests.caller().unwrap_or(thread)
}

impl Process {
    /// Joins the capture at the first call.
    pub fn get() -> Option<&'static Self> {
        let process = PROCESS.get_or_init(Self::join).as_ref()?;
        arch::set_identity(process.identity);
        Some(process)
    }

    pub fn joined() -> Option<&'static Self> {
        PROCESS.get()?.as_ref()
    }

    pub fn is_unrecorded() -> bool {
        matches!(PROCESS.get(), Some(None))
    }

    fn join() -> Option<Self> {
        // SAFETY: libc keeps the list valid, and the path is copied at once.
        let file = CaptureFile::open(unsafe { Environment::new(environ) }.get(CAPTURE_VARIABLE)?).ok()?;
        file.count(header::PROGRAMS_JOINED, 1);
        let prepared = install_handlers().and_then(|key| Ok((key, sys::reserve_per_process(size_of::<Identity>())?)));
        let (thread_end, identity) = prepared.inspect_err(|error| file.report(error)).ok()?;
        // SAFETY: zeros are a valid identity, and the memory is never unmapped.
        let identity = unsafe { &*identity.cast::<Identity>() };
        let process = Self { file, library: own_path(), identity, joined_at: clock::reading(), thread_end };
        process.serial();
        Some(process)
    }

    /// The serial number of this process, which a child takes anew.
    pub fn serial(&self) -> u32 {
        let Identity { serial, pid, .. } = self.identity;
        if serial.load(Relaxed) == 0 {
            pid.store(sys::ids().0, Relaxed);
            serial.compare_exchange(0, self.file.new_serial(), Relaxed, Relaxed).ok();
        }
        serial.load(Relaxed)
    }

    /// Numbers the calling thread. A child of `vfork` counts as the thread that waits for it.
    pub fn new_owner(&self) -> Owner {
        let process = self.serial();
        self.identity.has_events.store(true, Relaxed);
        Owner { thread: self.file.new_serial(), process, pid: self.identity.pid.load(Relaxed), tid: sys::ids().1 }
    }

    /// Arranges for the calling thread's buffers to be freed at its end.
    pub fn adopt_thread(&self) {
        // SAFETY: the key is live. Its destructor runs for any value but null.
        unsafe { libc::pthread_setspecific(self.thread_end, std::ptr::dangling()) };
    }

    /// The ticks at which the kernel says that this process began. That is up to 10 ms early.
    fn birth(&self) -> u64 {
        let (then, now) = (self.joined_at, clock::reading());
        let age = u128::from(sys::process_age_nanos().unwrap_or(0)) * u128::from(now.ticks.wrapping_sub(then.ticks));
        now.ticks.saturating_sub(age.checked_div(now.nanos.wrapping_sub(then.nanos).into()).unwrap_or(0) as u64)
    }
}

/// Returns the key whose destructor ends a thread.
fn install_handlers() -> io::Result<libc::pthread_key_t> {
    unsafe extern "C" {
        fn __cxa_at_quick_exit(handler: extern "C" fn(), library: *mut c_void) -> c_int;
    }
    let checked = |errno| if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) };
    let mut thread_end = 0;
    // SAFETY: the handlers stay loaded for the life of the process.
    unsafe {
        __cxa_at_quick_exit(at_exit, std::ptr::null_mut());
        checked(libc::pthread_key_create(&mut thread_end, Some(at_thread_end)))?;
        checked(libc::pthread_atfork(None, None, Some(in_forked_child)))?;
    }
    Ok(thread_end)
}

fn own_path() -> &'static [u8] {
    // SAFETY: the address lies in this library, so the loader gives its path, which it keeps.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr((&raw const PROCESS).cast(), &mut found);
        found.dli_fname.as_ref().map_or(&[], |path| CStr::from_ptr(path).to_bytes())
    }
}

/// Says that this process is about to end, or that it goes on after all.
pub fn note_end(end: ProcessEnd) {
    let Some(process) = Process::joined() else { return };
    with_thread(|thread| {
        // A child of `vfork` sees its parent's memory, but its end is not the parent's.
        if process.identity.has_events.load(Relaxed) && process.identity.pid.load(Relaxed) == sys::ids().0 {
            thread.with_file(|file| {
                thread.seal();
                file.note(Body::ProcessEnd { process: process.serial(), end })
            });
        }
    });
}

/// Begins the child's record at once, rather than at its first marker.
pub extern "C" fn in_forked_child() {
    let Some(process) = Process::joined() else { return };
    sys::unnoticed(|| {
        // Linux before 4.14 does not clear these for us.
        process.identity.serial.store(0, Relaxed);
        process.identity.has_events.store(false, Relaxed);
        arch::with_thread(|thread| thread.move_to(process.serial(), clock::ticks));
    });
}

/// Joins early, before the program can clear its environment.
extern "C" fn at_load() {
    join_now();
    next::find_all();
}

extern "C" fn at_exit() {
    note_end(ProcessEnd::Own);
}

extern "C" fn at_thread_end(_: *mut c_void) {
    with_thread(Thread::end);
}

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    at_exit();
    // SAFETY: the program asked to end. Any libc has the function.
    unsafe { next::exit().unwrap_unchecked()(status) }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _Fork() -> c_int {
    // SAFETY: the program asked for this call.
    let pid = next::bare_fork().map_or_else(next::missing, |fork| unsafe { fork() });
    if pid == 0 {
        in_forked_child();
    }
    pid
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;
