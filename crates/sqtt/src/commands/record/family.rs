//! Runs a program until it and every process that it started have ended, since any of them may add to the capture.
#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::child::Relay;
use crate::output;

/// How long to wait before saying so, and before a signal that came earlier ends the wait.
const PATIENCE: Duration = Duration::from_millis(500);

/// How a program and its descendants ended.
pub struct Ended {
    /// The program's own.
    pub status: ExitStatus,
    /// How many processes were still running when a signal ended the wait for them.
    pub left_running: u32,
}

struct Process {
    pid: u32,
    name: String,
}

pub fn run(command: &mut Command) -> io::Result<Ended> {
    // A shell may hand us children, such as the reader of `> >(tee log)`, which wait for our end.
    let unrelated = if reap(libc::WNOHANG).is_ok() { children() } else { Vec::new() };
    // SAFETY: no memory is involved. Orphans now become our children, rather than those of process 1.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1usize) };

    let relay = Relay::new();
    let program = command.spawn()?.id();
    let status = relay.to(program, || {
        loop {
            if let Some((_, status)) = reap(0)?.filter(|&(pid, _)| pid == program) {
                return io::Result::Ok(status);
            }
        }
    })?;
    Ok(Ended { status, left_running: wait_for_orphans(&unrelated, &relay) })
}

/// Returns how many are left.
fn wait_for_orphans(unrelated: &[Process], relay: &Relay) -> u32 {
    let orphans =
        || children().into_iter().filter(|child| unrelated.iter().all(|other| other.pid != child.pid)).collect();
    let (started, mut has_said) = (Instant::now(), false);
    let mut running: Vec<Process> = Vec::new();
    while let Ok(reaped) = reap(libc::WNOHANG) {
        if reaped.is_some() {
            running.clear();
            continue;
        }
        let is_time_to_say = !has_said && started.elapsed() > PATIENCE;
        if running.is_empty() || is_time_to_say {
            running = orphans();
        }
        if running.is_empty() || relay.was_signalled() && started.elapsed() > PATIENCE {
            return running.len() as u32;
        }
        if is_time_to_say {
            let others = if running.len() > 1 { format!(" and {} more", running.len() - 1) } else { String::new() };
            let Process { pid, name } = &running[0];
            output::note(format!(
                "waiting for {name} (process {pid}){others}, which the program left running; Ctrl-C stops waiting"
            ));
            has_said = true;
        }
        thread::sleep(Duration::from_millis(5));
    }
    0
}

/// Collects a child that has ended. Fails if there are no children at all.
fn reap(flags: libc::c_int) -> io::Result<Option<(u32, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: the pointer is valid. The flag includes children that `clone` gave no signal to end with.
    match unsafe { libc::waitpid(-1, &mut status, flags | libc::__WALL) } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        pid => Ok(Some((pid.cast_unsigned(), ExitStatus::from_raw(status)))),
    }
}

fn children() -> Vec<Process> {
    let own = std::process::id().to_string();
    let child = |entry: fs::DirEntry| {
        // The line is "PID (NAME) STATE PARENT ...", and the name may hold anything.
        let line = String::from_utf8_lossy(&fs::read(entry.path().join("stat")).ok()?).into_owned();
        let (pid, rest) = line.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        (rest.split(' ').nth(1)? == own)
            .then_some(Process { pid: pid.parse().ok()?, name: name.escape_debug().to_string() })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
