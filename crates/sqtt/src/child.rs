//! Runs another program in the foreground and outlives it, so that its results can be tidied up.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::{io, mem, ptr};

use crate::signals;

static CHILD: AtomicI32 = AtomicI32::new(0);
/// The last signal that came, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);

extern "C" fn pass_on(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    SIGNAL.store(signal, SeqCst);
    match CHILD.load(SeqCst) {
        0 => {}
        // The terminal sends Ctrl-C to the child as well.
        _ if info.si_code == libc::SI_KERNEL && signal != libc::SIGHUP => {}
        child => send(child, signal),
    }
}

fn send(child: i32, signal: c_int) {
    // SAFETY: no memory is involved, and the call is safe in a handler. Signal 0 does nothing.
    unsafe { libc::kill(child, signal) };
}

/// While this lives, the signals that would end us are caught.
pub struct Relay {
    before: Vec<(c_int, libc::sigaction)>,
}

impl Relay {
    pub fn new() -> Self {
        let before = signals::ending();
        SIGNAL.store(0, SeqCst);
        for &(signal, _) in &before {
            // SAFETY: zeros are a valid `sigaction`, and `pass_on` has the signature that SA_SIGINFO asks for.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                action.sa_sigaction = pass_on as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
        Self { before }
    }

    /// Sends the signals to `child` until `wait` returns, and first any that came before it started.
    pub fn to<R>(&self, child: u32, wait: impl FnOnce() -> R) -> R {
        CHILD.store(child.cast_signed(), SeqCst);
        send(child.cast_signed(), SIGNAL.load(SeqCst));
        let result = wait();
        CHILD.store(0, SeqCst);
        result
    }

    pub fn was_signalled(&self) -> bool {
        SIGNAL.load(SeqCst) != 0
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        for (signal, before) in &self.before {
            // SAFETY: restores what the system gave us.
            unsafe { libc::sigaction(*signal, before, ptr::null_mut()) };
        }
    }
}

/// The status as a shell gives it: the program's own, or 128 plus the signal that ended it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Says why `command` did not start.
pub fn cannot_run(command: &Command, error: io::Error) -> anyhow::Error {
    anyhow::Error::new(error).context(format!("cannot run {}", command.get_program().display()))
}
