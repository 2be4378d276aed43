//! Runs `sqtt` and judges how it ended.

use std::ffi::OsStr;
use std::process::Command;

pub const BINARY: &str = env!("CARGO_BIN_EXE_sqtt");

pub fn sqtt(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Call {
    let mut command = Command::new(BINARY);
    command.args(arguments).env_remove("COLUMNS").env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    Call { command }
}

pub struct Call {
    pub command: Command,
}

impl Call {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Call {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Call {
        self.command.env(name, value);
        self
    }

    /// Any status but a panic's or a signal's.
    #[track_caller]
    pub fn run(mut self) -> Run {
        let output = self.command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let Some(status) = output.status.code().filter(|_| !stderr.contains("panicked")) else {
            panic!("{:?} crashed with {}: {stderr}", self.command, output.status);
        };
        Run { status, stdout, stderr }
    }

    #[track_caller]
    pub fn ok(self) -> Run {
        let run = self.run();
        assert_eq!(run.status, 0, "{run:#?}");
        run
    }

    /// Status 1, no result, and one line of error that contains `cause`.
    #[track_caller]
    pub fn fails(self, cause: &str) -> Run {
        let run = self.run();
        let is_clear = run.stdout.is_empty() && run.stderr.lines().count() == 1 && run.stderr.contains(cause);
        assert!(run.status == 1 && is_clear, "expected one line with {cause:?}: {run:#?}");
        run
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
