//! The signals that would end this process.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{mem, ptr};

/// Those that ask a command to end, each with what it does now. One that is ignored, as under nohup, is left out, since
/// it must stay so.
pub fn ending() -> Vec<(c_int, libc::sigaction)> {
    let with_action = |signal| {
        // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads the current one.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            (signal, action)
        }
    };
    let all = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM].map(with_action);
    all.into_iter().filter(|(_, action)| action.sa_sigaction != libc::SIG_IGN).collect()
}
