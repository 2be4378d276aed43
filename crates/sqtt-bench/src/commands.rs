//! Times each command of `sqtt` as a user runs it, and takes its peak memory from GNU time.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// A command is repeated until this has passed, and judged by its best run.
const LEAST_TIME: Duration = Duration::from_millis(500);

/// By column: the name, and the arguments that follow the capture. `OUT` is replaced by a fresh path.
const COMMANDS: [(&str, &str); 13] = [
    ("check", "check"),
    ("report", "report"),
    ("report-1", "report --threads 1"),
    ("stats", "stats"),
    ("timeline", "timeline -o OUT.pftrace"),
    ("flamegraph", "flamegraph -o OUT.svg"),
    ("annotate", "annotate"),
    ("explain", "explain"),
    ("diff", "diff CAPTURE"),
    ("html", "html -o OUT.html"),
    ("parquet", "export --format parquet -o OUT"),
    ("rcv", "export --format rcv -o OUT"),
    ("dump", "dump"),
];

pub fn names() -> [&'static str; 13] {
    COMMANDS.map(|(name, _)| name)
}

/// Seconds and megabytes of one command, or a dash if it has nothing to say about this capture.
pub fn cell(sqtt: &Path, name: &str, capture: &Path, scratch: &Path) -> Result<String> {
    let (_, line) = COMMANDS.into_iter().find(|&(known, _)| known == name).context("no such command")?;
    let first_trace = crate::race::files(capture).into_iter().find(|path| crate::race::is_trace(path));
    let input = if name == "dump" { first_trace.as_deref().unwrap_or(capture) } else { capture };
    let (mut seconds, mut kilobytes, start) = (f64::MAX, 0, Instant::now());
    while start.elapsed() < LEAST_TIME {
        let folder = tempfile::tempdir_in(scratch)?;
        let memory = folder.path().join("memory");
        let mut command = Command::new("time");
        command.args(["--quiet", "--format=%M", "--output"]).arg(&memory).arg(sqtt);
        for word in line.split(' ') {
            match word {
                "CAPTURE" => command.arg(capture),
                _ if word.starts_with("OUT") => command.arg(folder.path().join(word)),
                _ => command.arg(word),
            };
        }
        let begin = Instant::now();
        let status =
            command.arg(input).stdout(Stdio::null()).stderr(Stdio::null()).status().context("cannot run GNU time")?;
        seconds = seconds.min(begin.elapsed().as_secs_f64());
        // The status of `check` is its verdict.
        if !(status.success() || name == "check" && status.code() == Some(1)) {
            return Ok(if status.code() == Some(1) { "-".into() } else { format!("failed: {status}") });
        }
        kilobytes = kilobytes.max(fs::read_to_string(memory)?.trim().parse::<u64>()?);
    }
    let digits = if seconds < 1.0 { 3 } else { 1 };
    Ok(format!("{seconds:.digits$} ({})", kilobytes.div_ceil(1024)))
}
