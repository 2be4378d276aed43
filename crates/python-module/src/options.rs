//! The keyword arguments of `sqtt.open`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use capture::{CodeFile, Frames, Loops, NamedScope, Options, SourcePaths};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use trace_decoder::GpuAddress;

/// A dict with every key, in which what may be repeated is a list.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Keywords {
    paths: Vec<PathBuf>,
    dispatch: Vec<u64>,
    engine: Vec<u32>,
    kernel: Option<String>,
    code_object: Vec<(PathBuf, Option<u64>)>,
    frames: String,
    loops: String,
    scope: Vec<String>,
    scope_file: Vec<PathBuf>,
    no_scope_comments: bool,
    source_dir: Vec<PathBuf>,
    prefix_map: Vec<(PathBuf, PathBuf)>,
    counter_names: Vec<String>,
    /// In MiB.
    unpack_limit: Option<u32>,
    threads: Option<NonZeroUsize>,
    part: Option<(usize, usize)>,
}

impl Keywords {
    pub fn parse(self) -> PyResult<Options> {
        let code_file = |(path, address): (_, Option<_>)| CodeFile { path, address: address.map(GpuAddress) };
        if let Some(absent) = self.source_dir.iter().find(|folder| !folder.is_dir()) {
            return Err(crate::error(format!("{}: there is no such folder", absent.display())));
        }
        let scope =
            |text: &String| text.parse().map_err(|cause| PyValueError::new_err(format!("scope {text:?}: {cause}")));
        let mut scopes: Vec<NamedScope> = self.scope.iter().map(scope).collect::<PyResult<_>>()?;
        for file in &self.scope_file {
            scopes.extend(NamedScope::read_file(file).map_err(crate::error)?);
        }
        Ok(Options {
            paths: self.paths,
            dispatches: self.dispatch,
            engines: self.engine,
            kernel: self.kernel,
            code_objects: self.code_object.into_iter().map(code_file).collect(),
            frames: choice(
                "frames",
                &self.frames,
                [("auto", Frames::Auto), ("all", Frames::All), ("none", Frames::None)],
            )?,
            loops: choice("loops", &self.loops, [("auto", Loops::Auto), ("all", Loops::All), ("none", Loops::None)])?,
            scopes,
            ignore_scope_comments: self.no_scope_comments,
            sources: SourcePaths { directories: self.source_dir, prefixes: self.prefix_map },
            counter_names: self.counter_names,
            unpack_limit: self.unpack_limit.map(|mebibytes| u64::from(mebibytes) << 20),
            threads: self.threads,
            part: self.part.map(|(start, end)| start..end),
            ..Options::default()
        })
    }
}

/// The value that `word` stands for.
pub fn choice<T, const N: usize>(keyword: &str, word: &str, choices: [(&str, T); N]) -> PyResult<T> {
    let words = choices.each_ref().map(|(word, _)| *word);
    let found = choices.into_iter().find(|(known, _)| *known == word).map(|(_, value)| value);
    found.ok_or_else(|| PyValueError::new_err(format!("{keyword} must be one of {words:?}, not {word:?}")))
}
