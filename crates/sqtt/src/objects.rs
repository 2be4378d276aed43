//! Code that is given to a command without any trace.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use code_object::{CodeObject, Objects, Vendor};
use trace_analysis::explain::{CodeExplanation, explain_code};

use crate::output;

/// Whether a capture failed to open only because it has no trace, and may be bare code.
pub fn lacks_traces(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(marker_resolver::Error::NoTraces { may_be_code: true, .. }))
}

/// The GPU code in some files and folders, each object with its file.
pub fn open_objects(paths: &[PathBuf]) -> anyhow::Result<Vec<(PathBuf, CodeObject)>> {
    let mut objects = Vec::new();
    paths.iter().try_for_each(|path| add_objects(path, &mut objects))?;
    Ok(objects)
}

/// Explains the AMD kernels in some files and folders, or those of them whose name contains `wanted`.
pub fn explain_objects(paths: &[PathBuf], wanted: Option<&str>) -> anyhow::Result<CodeExplanation> {
    let explanation = explain_code(open_objects(paths)?.iter().map(|(_, code)| code), wanted.unwrap_or_default());
    match wanted {
        _ if !explanation.kernels.is_empty() => Ok(explanation),
        Some(wanted) => bail!("no AMD kernel's name contains `{wanted}`"),
        None => bail!("{}: the code has no AMD kernel", paths[0].display()),
    }
}

/// Adds the GPU code in a file, or in the files of a folder.
fn add_objects(path: &Path, objects: &mut Vec<(PathBuf, CodeObject)>) -> anyhow::Result<()> {
    let mut add = |file: &Path| {
        let gpu_code =
            Objects::open(file)?.filter(|code| !code.as_ref().is_ok_and(|code| code.vendor() == Vendor::Cpu));
        gpu_code
            .map(|code| code.map(|code| objects.push((file.to_owned(), code))))
            .try_fold(0, |n, added| added.map(|()| n + 1))
    };
    let context = || path.display().to_string();
    if !path.is_dir() {
        anyhow::ensure!(add(path).with_context(context)? > 0, "{}: holds no GPU code", path.display());
        return Ok(());
    }
    let entries = std::fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.with_context(context)?;
    files.sort();
    let mut found = 0;
    for file in files.iter().filter(|file| file.is_file()) {
        match add(file) {
            Ok(added) => found += added,
            Err(code_object::Error::NotElf | code_object::Error::Empty) => {}
            Err(error) => output::say("warning", format_args!("{} is left out: {error}", file.display())),
        }
    }
    anyhow::ensure!(found > 0, "{}: no trace and no GPU code here", path.display());
    Ok(())
}
