//! Saves the modules from which a program creates Intel GPU kernels.

use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::Result;

use crate::table::counted;
use crate::{output, parts};

pub fn record(mut program: Command, folder: &Path) -> Result<ExitStatus> {
    super::preload(&mut program, &parts::ZE_COLLECTOR.path()?)?;
    // Absolute, since the program may change its directory.
    program.env("SQTT_LEVEL_ZERO_DIR", std::path::absolute(folder)?).env("ZE_ENABLE_TRACING_LAYER", "1");
    let status = super::run_program(&mut program)?.status;

    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    output::note(match files.filter(|file| file.path().extension() == Some("zebin".as_ref())).count() {
        0 => "nothing was captured: no module was saved. The program must create a kernel through Level Zero; \
              for SYCL, set ONEAPI_DEVICE_SELECTOR=level_zero:gpu"
            .to_owned(),
        modules => format!("saved {}; next: sqtt annotate {}", counted(modules as u64, "module"), folder.display()),
    });
    Ok(status)
}
