//! Keeps CPU captures from the commands that need instructions.

use marker_resolver::{Capture, Unit};

pub fn require_gpu(capture: &Capture, command: &str) -> anyhow::Result<()> {
    let is_gpu = capture.unit() == Unit::Cycles;
    anyhow::ensure!(
        is_gpu,
        "a CPU capture has no instructions for `sqtt {command}`; `sqtt report` shows its functions"
    );
    Ok(())
}
