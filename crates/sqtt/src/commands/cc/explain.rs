//! What markers add to each kernel, found by compiling it without them too. The plugin lists the functions itself.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use code_object::{Objects, Resources, Vendor};

use super::compiler::Compiler;
use crate::table::{Column, Table};
use crate::{child, output};

struct Size {
    instructions: usize,
    /// Kernels have these; the functions that they call do not.
    resources: Option<Resources>,
}

/// By GPU and demangled name.
type Sizes = BTreeMap<(String, String), Size>;

/// Runs both commands, and prints the difference between their outputs on standard error.
pub fn compare(compiler: &Compiler, mut plain: Command, mut marked: Command) -> Result<ExitCode> {
    // The plain build goes first, so that side files such as dependency lists end up describing the real one.
    let scratch = tempfile::tempdir()?;
    let plain_output = scratch.path().join("plain");
    plain.arg("-o").arg(&plain_output).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let plain_status = child::run(&mut plain).map_err(|error| child::cannot_run(&plain, error))?;
    if plain_status.code().is_none() {
        return Ok(child::exit_code(plain_status));
    }

    let status = child::run(&mut marked).map_err(|error| child::cannot_run(&marked, error))?;
    if status.success() {
        let compared = || {
            let after = sizes(compiler.output().context("name the output with -o")?)?;
            ensure!(plain_status.success(), "the source does not compile without markers");
            Ok(table(&sizes(&plain_output)?, &after).write(&mut std::io::stderr().lock())?)
        };
        if let Err(error) = compared() {
            output::note(format!("cannot tell what markers add to each kernel: {error:#}"));
        }
    }
    Ok(child::exit_code(status))
}

fn sizes(file: &Path) -> Result<Sizes> {
    const NO_CODE: &str = "this step's output holds no GPU machine code";
    let mut sizes = Sizes::new();
    for object in Objects::open(file).context(NO_CODE)? {
        let object = object.context(NO_CODE)?;
        if object.vendor() == Vendor::Amd {
            object.check_disassembler()?;
            for function in object.functions() {
                let size =
                    Size { instructions: object.disassemble(function).len(), resources: object.resources(function) };
                sizes.insert((object.target().to_owned(), function.demangled().into_owned()), size);
            }
        }
    }
    ensure!(!sizes.is_empty(), NO_CODE);
    Ok(sizes)
}

fn table(before: &Sizes, after: &Sizes) -> Table {
    let mut table = Table::new(&[
        Column::left("GPU"),
        Column::right("instructions"),
        Column::right("VGPRs"),
        Column::right("SGPRs"),
        Column::right("scratch bytes"),
        Column::left("kernel or function"),
    ]);
    for (key, size) in after {
        let change = |of: &dyn Fn(&Size) -> Option<i64>| match (of(size), before.get(key).and_then(of)) {
            (Some(now), Some(was)) => format!("{now} ({:+})", now - was),
            (Some(now), None) => format!("{now} (new)"),
            (None, _) => "-".to_owned(),
        };
        table.row([
            key.0.clone(),
            change(&|size| Some(size.instructions as i64)),
            change(&|size| Some(size.resources.as_ref()?.vgprs.into())),
            change(&|size| Some(size.resources.as_ref()?.sgprs?.into())),
            change(&|size| Some(size.resources.as_ref()?.scratch_bytes.into())),
            key.1.clone(),
        ]);
    }
    table
}
