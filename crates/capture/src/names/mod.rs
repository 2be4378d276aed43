//! Better names for the functions that compilers name badly.
//!
//! Triton calls everything that it inlines after the kernel, but records the right file and lines, so the source has
//! the names. A C++ lambda has no name of its own, and is known by where it stands.

mod lambda;
mod python;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use code_object::{CodeObject, Frame, FrameId, Function, Location};
use rustc_hash::FxHashMap;

pub use self::lambda::function_name;
use self::lambda::{CALL_OPERATOR, is_lambda, lambda_at};
use self::python::Definitions;
use crate::markers::dwarf_source;
use crate::source::Sources;

/// Every instruction of an AMD or Intel GPU starts at a multiple of this.
const INSTRUCTION_ALIGNMENT: usize = 4;

/// The name of an inlined call, and the line of its definition.
type Naming = (Arc<str>, Option<Location>);

/// Names the inline frames of one function.
#[derive(Debug, Default)]
pub struct FrameNames(OnceLock<FxHashMap<FrameId, Naming>>);

impl FrameNames {
    /// [`CodeObject::frames`], under the names that every output shows. `code` lies at `path`, and `address` must be in
    /// the same function at each call.
    pub fn frames(&self, code: &CodeObject, path: &Path, sources: &Sources, address: u64) -> Vec<Frame> {
        let mut frames = code.frames(address);
        let Some(function) = code.function_at(address) else { return frames };
        for frame in &mut frames {
            if let Some(source) = frame.declaration.as_ref().filter(|_| is_lambda(&frame.name)) {
                frame.name = lambda_at(source).into();
            } else if lacks_name(frame, function) {
                let names = self.0.get_or_init(|| name_by_lines(code, function, path, sources));
                if let Some(naming) = names.get(&frame.id) {
                    (frame.name, frame.declaration) = naming.clone();
                }
            }
        }
        frames
    }
}

/// The name to show for a function of `code` that is not inlined.
pub fn symbol_name(code: &CodeObject, function: &Function) -> String {
    let name = function.demangled();
    function_name(&name, is_lambda(&name).then(|| dwarf_source(code, function)).flatten().as_ref())
}

fn lacks_name(frame: &Frame, function: &Function) -> bool {
    frame.inlined
        && (has_kernels_name(frame, function)
            || frame.call_site.as_ref().is_some_and(is_python)
            || is_bare_call_operator(frame))
}

fn is_python(location: &Location) -> bool {
    location.file.ends_with(".py")
}

/// A kernel cannot call itself.
fn has_kernels_name(frame: &Frame, function: &Function) -> bool {
    function.is_kernel && *frame.name == function.name
}

/// With `-gline-tables-only`, that is all that is said of any lambda.
fn is_bare_call_operator(frame: &Frame) -> bool {
    frame.declaration.is_none() && frame.name.strip_prefix(CALL_OPERATOR).is_some_and(|rest| !rest.contains('('))
}

/// Some instructions of an inlined call have no line, so the call is named once, by its first instruction that has.
fn name_by_lines(code: &CodeObject, function: &Function, path: &Path, sources: &Sources) -> FxHashMap<FrameId, Naming> {
    let has_line = |frame: &Frame| frame.location.as_ref().is_some_and(|location| location.line != 0);
    let mut calls = FxHashMap::<FrameId, Frame>::default();
    let all = function.range().step_by(INSTRUCTION_ALIGNMENT).flat_map(|address| code.frames(address));
    for frame in all.filter(|frame| lacks_name(frame, function)) {
        if calls.get(&frame.id).is_none_or(|known| !has_line(known)) {
            calls.insert(frame.id, frame);
        }
    }

    let mut files = FxHashMap::<Arc<str>, Definitions>::default();
    let mut from_python = |at: &Location| {
        let parse = || sources.find_for(code, path, &at.file).lines().map(|lines| Definitions::parse(&lines));
        let found =
            files.entry(at.file.clone()).or_insert_with(|| parse().unwrap_or_default()).around(at.line, at.column)?;
        let source = Location { line: found.line, column: 0, file: at.file.clone() };
        Some((found.name.clone().unwrap_or_else(|| lambda_at(&source)), source))
    };
    let mut name = |frame: &Frame| {
        let line = frame.location.as_ref().filter(|_| has_line(frame));
        if is_bare_call_operator(frame) {
            return line.map(|line| (format!("{CALL_OPERATOR} at {}", line.short()), line.clone()));
        }
        let call = frame.call_site.clone().filter(|_| has_kernels_name(frame, function));
        let by_call = || call.map(|call| (format!("[inlined at line {}]", call.line), call));
        line.filter(|line| is_python(line)).and_then(&mut from_python).or_else(by_call)
    };
    calls.iter().filter_map(|(&id, frame)| name(frame).map(|(name, at)| (id, (name.into(), at.whole_line())))).collect()
}
