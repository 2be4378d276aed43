//! Stands in front of libc's ways to start a program, so that the new program is recorded too.
//!
//! Inside libc these functions call each other directly, so each has to be replaced.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};

use cpu_writer::environment::CAPTURE_VARIABLE;
use marker_format::cpu::layout::{ProcessEnd, header};

use crate::environment::{Environment, Strings, environ};
use crate::next::{self, Spawn, missing};
use crate::process::{self, Process};

/// Calls `start` with an environment under which its program is recorded, and counts the program, so that readers can
/// tell if it never joined the capture.
///
/// # Safety
/// `given` must be a valid environment.
unsafe fn start_program<R>(given: Strings, start: impl FnOnce(Strings) -> R, has_failed: fn(&R) -> bool) -> R {
    let Some(process) = Process::joined() else { return start(given) };
    // SAFETY: the caller vouches for it.
    let (environment, capture) = (unsafe { Environment::new(given) }, process.file.path());
    // Another `sqtt record` runs inside this one, or the user has opted out.
    if environment.get(CAPTURE_VARIABLE).is_some_and(|other| other != capture) {
        return start(given);
    }
    let completed =
        process::with_thread(|thread| environment.completed(process.library, capture.to_bytes(), &thread.scratch));
    process.file.count(header::PROGRAMS_STARTED, 1);
    let result = start(completed.flatten().unwrap_or(given));
    if has_failed(&result) {
        process.file.count(header::PROGRAMS_STARTED, -1);
    }
    result
}

/// As [`start_program`], for a call that returns only if it fails.
unsafe fn become_program(given: Strings, exec: impl FnOnce(Strings) -> Option<c_int>) -> c_int {
    process::note_end(ProcessEnd::Own);
    // SAFETY: the caller vouches for the environment.
    let result = unsafe { start_program(given, exec, |_| true) };
    process::note_end(ProcessEnd::Withdrawn);
    result.unwrap_or_else(missing)
}

/// As [`start_program`], for a call that takes the environment of this process.
unsafe fn start_shell<R>(start: impl FnOnce() -> R, has_failed: fn(&R) -> bool) -> R {
    // SAFETY: no other thread may change the environment during such a call, and readers find a whole list.
    unsafe {
        let own = environ;
        let start_with = |completed| {
            if completed == own {
                return start();
            }
            environ = completed;
            let result = start();
            environ = own;
            result
        };
        start_program(own, start_with, has_failed)
    }
}

/// Defines functions of libc whose bodies pass their caller's arguments on.
macro_rules! replace {
    ($(extern $abi:literal fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern $abi fn $name($($argument: $type),*) -> $result {
            // SAFETY: the caller follows the rules of the function in libc.
            unsafe { $body }
        }
    )*};
}

replace! {
    extern "C" fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        become_program(environment, |environment| Some(next::execve()?(path, arguments, environment)))
    }
    extern "C" fn execvpe(name: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        become_program(environment, |environment| Some(next::execvpe()?(name, arguments, environment)))
    }
    extern "C" fn fexecve(file: c_int, arguments: Strings, environment: Strings) -> c_int {
        become_program(environment, |environment| Some(next::fexecve()?(file, arguments, environment)))
    }
    extern "C" fn execveat(folder: c_int, path: *const c_char, arguments: Strings, environment: Strings, flags: c_int) -> c_int {
        become_program(environment, |environment| Some(next::execveat()?(folder, path, arguments, environment, flags)))
    }
    extern "C" fn execv(path: *const c_char, arguments: Strings) -> c_int {
        execve(path, arguments, environ)
    }
    extern "C" fn execvp(name: *const c_char, arguments: Strings) -> c_int {
        execvpe(name, arguments, environ)
    }
    extern "C-unwind" fn system(command: *const c_char) -> c_int {
        start_shell(|| next::system().map_or_else(missing, |system| system(command)), |&status| status == -1)
    }
    extern "C-unwind" fn popen(command: *const c_char, mode: *const c_char) -> *mut c_void {
        let open = || next::popen().map_or(std::ptr::null_mut(), |popen| popen(command, mode));
        start_shell(open, |stream| stream.is_null())
    }
}

macro_rules! replace_spawn {
    ($($name:ident),*) => {$(
        replace! {
            extern "C" fn $name(
                pid: *mut c_int,
                program: *const c_char,
                actions: *const c_void,
                attributes: *const c_void,
                arguments: Strings,
                environment: Strings
            ) -> c_int {
                let Some::<Spawn>(spawn) = next::$name() else { return libc::ENOSYS };
                let start = |environment| spawn(pid, program, actions, attributes, arguments, environment);
                start_program(environment, start, |&errno| errno != 0)
            }
        }
    )*};
}

replace_spawn!(posix_spawn, posix_spawnp);

/// Stable Rust cannot define a function with a variable number of arguments, so these gather theirs in assembly.
#[cfg(target_arch = "x86_64")]
mod listed_arguments {
    use super::{Strings, c_char, c_int, environ, execve, execvpe};
    use crate::environment::length;

    macro_rules! gather {
        ($($name:ident => |$program:ident, $arguments:ident| $body:expr;)*) => {$(
            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            unsafe extern "C" fn $name() {
                unsafe extern "C" fn gathered($program: *const c_char, $arguments: Strings) -> c_int {
                    // SAFETY: the caller follows the rules of the function in libc.
                    unsafe { $body }
                }
                // The five arguments in registers go below those on the stack, in place of the return address.
                std::arch::naked_asm!(
                    "pop r11",
                    "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                    "mov rsi, rsp",
                    "push r11",
                    "call {gathered}",
                    "pop r11",
                    "add rsp, 40",
                    "push r11",
                    "ret",
                    gathered = sym gathered,
                )
            }
        )*};
    }

    gather! {
        execl => |path, arguments| execve(path, arguments, environ);
        execlp => |name, arguments| execvpe(name, arguments, environ);
        execle => |path, arguments| execve(path, arguments, (*arguments.add(length(arguments) + 1)).cast());
    }
}
