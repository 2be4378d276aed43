//! The life of a recorded process: joining the capture, `fork`, the ends of threads, and `exit`.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use marker_format::cpu::layout::Body;

use crate::arch::with_thread;
use crate::file::CaptureFile;
use crate::thread::Thread;

pub const CAPTURE_VARIABLE: &CStr = c"SQTT_CAPTURE";

static PROCESS: OnceLock<Option<Process>> = OnceLock::new();

/// A process that is being recorded.
pub struct Process {
    pub file: CaptureFile,
    /// 0 until the process records something.
    serial: AtomicU32,
    thread_end: libc::pthread_key_t,
}

impl Process {
    /// Joins the capture at the first call. Other libraries' constructors can run markers before ours has run.
    pub fn get() -> Option<&'static Self> {
        PROCESS.get_or_init(Self::join).as_ref()
    }

    pub fn is_unrecorded() -> bool {
        matches!(PROCESS.get(), Some(None))
    }

    fn join() -> Option<Self> {
        // SAFETY: the name ends in a zero, and so does the value, which is copied at once.
        let path = unsafe { CStr::from_ptr(libc::getenv(CAPTURE_VARIABLE.as_ptr()).as_ref()?) };
        let file = CaptureFile::open(path).ok()?;
        let mut thread_end = 0;
        // SAFETY: the handlers stay loaded for the life of the process.
        let status = unsafe {
            match libc::pthread_key_create(&mut thread_end, Some(at_thread_end)) {
                0 => libc::pthread_atfork(None, None, Some(in_forked_child)),
                errno => errno,
            }
        };
        if status != 0 {
            file.report(&std::io::Error::from_raw_os_error(status));
            return None;
        }
        Some(Self { file, serial: AtomicU32::new(0), thread_end })
    }

    /// Arranges for the calling thread's buffers to be freed at its end, and returns the process's serial number.
    pub fn adopt_thread(&self) -> u32 {
        // SAFETY: the key is live. Its destructor runs for any value but null.
        unsafe { libc::pthread_setspecific(self.thread_end, std::ptr::dangling()) };
        let fresh = self.file.new_serial();
        self.serial.compare_exchange(0, fresh, Relaxed, Relaxed).map_or_else(|serial| serial, |_| fresh)
    }
}

/// Joins early, before the program can clear its environment.
extern "C" fn at_load() {
    with_thread(|thread| thread.with_file(|_| Ok(())));
}

extern "C" fn at_exit() {
    let Some(Some(process)) = PROCESS.get() else { return };
    let serial = process.serial.load(Relaxed);
    if serial != 0 {
        with_thread(|thread| {
            thread.with_file(|file| {
                thread.seal();
                file.note(Body::ProcessExit { process: serial })
            })
        });
    }
}

extern "C" fn at_thread_end(_: *mut c_void) {
    with_thread(Thread::end);
}

extern "C" fn in_forked_child() {
    if let Some(Some(process)) = PROCESS.get() {
        process.serial.store(0, Relaxed);
        with_thread(Thread::leave_parent);
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;
