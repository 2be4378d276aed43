//! Judges a file that has no checksum to go by.

use std::fs;
use std::path::Path;

use code_object::{CodeObject, bare_name, demangle};
use rustc_hash::FxHashSet;

use super::text::Text;
use crate::input::{InputFile, has_extension, is_hidden};

/// Of the languages that are compiled for GPUs, or with markers for CPUs.
const EXTENSIONS: &[&str] = &[
    "asm", "c", "c++", "cc", "cl", "comp", "cpp", "cppm", "cu", "cuh", "cxx", "f", "f03", "f08", "f90", "f95", "glsl",
    "h", "h++", "hh", "hip", "hlsl", "hpp", "hxx", "inc", "inl", "ipp", "jl", "ll", "llir", "mlir", "mojo", "py", "rs",
    "s", "tcc", "tpp", "ttgir", "ttir", "zig",
];

pub(crate) fn has_source_name(path: &Path) -> bool {
    has_extension(path, EXTENSIONS) && !is_hidden(path)
}

/// Whether `file`, whose contents are `text`, can be the file that `code` knows as `recorded`. `marked` has the names
/// of the markers that say they are written in it.
pub(super) fn is_source(
    file: &InputFile,
    text: &Text,
    recorded: &str,
    code: Option<&CodeObject>,
    marked: &[&str],
) -> bool {
    // A link counts as what it leads to.
    let real = if file.is_on_disk() { fs::canonicalize(&file.path).unwrap_or_default() } else { file.path.clone() };
    let decoded = text.decoded();
    if !has_source_name(&real) || decoded.contains('\0') {
        return false;
    }
    let mut names: Vec<String> = marked.iter().map(|name| demangle(name).into_owned()).collect();
    if let Some(code) = code {
        let uses = code.lines_of(recorded);
        if uses.last_key_value().is_some_and(|(&last, _)| last as usize > text.lines().len()) {
            return false;
        }
        // Python DSLs may name a helper after the kernel that it is inlined into.
        if has_extension(&real, &["py"]) && decoded.lines().any(is_kernel_decorator) {
            return true;
        }
        names.extend(code.functions().iter().map(|function| function.demangled().into_owned()));
        names.extend(uses.into_values().flat_map(|address| code.frames(address)).map(|frame| frame.name.to_string()));
    }
    let functions: FxHashSet<&str> = names.iter().map(|name| bare_name(name)).collect();
    // A scope that the source names by hand has its name in quotes.
    let scopes: FxHashSet<&str> = marked.iter().copied().filter(|name| !name.is_empty()).collect();
    defined_names(&decoded).any(|name| functions.contains(name))
        || decoded.split('"').any(|quoted| scopes.contains(quoted))
}

fn is_kernel_decorator(line: &str) -> bool {
    let decorator = line.trim_start().strip_prefix('@').and_then(|rest| rest.split(['(', ' ']).next());
    decorator.is_some_and(|name| name.ends_with("jit") || name.ends_with("kernel"))
}

/// The words that stand before `(`, `<` or `:`, as the names of functions and labels do.
fn defined_names(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '$');
    let before = text.match_indices(['(', '<', ':']).map(|(at, _)| text[..at].trim_end_matches(' '));
    before.filter_map(move |before| before.rsplit(|letter| !is_in_name(letter)).next()).filter(|word| !word.is_empty())
}
