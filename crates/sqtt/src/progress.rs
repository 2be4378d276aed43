//! A line on standard error that says how far a long pass has come.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Work that ends sooner shows nothing.
const INTERVAL: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Progress {
    /// When the line was last drawn, and whether it is on the screen.
    state: Mutex<(Instant, bool)>,
}

impl Progress {
    pub fn on_terminal() -> Option<Progress> {
        io::stderr().is_terminal().then(|| Progress { state: Mutex::new((Instant::now(), false)) })
    }

    /// Takes the line away when `done` reaches `total`.
    pub fn show(&self, done: u64, total: u64) {
        let Ok(mut state) = self.state.lock() else { return };
        let line = match *state {
            (_, true) if done >= total => CLEAR_LINE.to_owned(),
            (drawn, _) if done < total && drawn.elapsed() >= INTERVAL => {
                format!(
                    "{CLEAR_LINE}sqtt: reading {} of {} MB ({}%)",
                    done / 1_000_000,
                    total / 1_000_000,
                    done * 100 / total
                )
            }
            _ => return,
        };
        *state = (Instant::now(), done < total);
        let _ = io::stderr().write_all(line.as_bytes());
    }
}
