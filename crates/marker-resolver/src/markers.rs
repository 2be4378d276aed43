//! A code object's funcmap, checked against the limits and joined with its symbols and DWARF.

use std::path::Path;

use code_object::{CodeObject, Function, demangle};
use marker_format::{Funcmap, Marker, MarkerKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Error, Problem, Scope, ScopeKind, diagnosis, limits};

/// The markers of one code object.
#[derive(Debug, Default)]
pub struct Markers {
    funcmap: Funcmap,
    /// `file:line` by symbol, for kernels and for functions whose row lacks it.
    sources: FxHashMap<String, String>,
    /// The symbols of the functions with markers.
    functions: FxHashSet<String>,
    pub(crate) has_payloads: bool,
}

impl Markers {
    /// Reads the funcmap of `code`, which came from `path`. Without one, there are no markers.
    pub fn read(code: &CodeObject, path: &Path) -> Result<Markers, Error> {
        let section = code.section(marker_format::SECTION).map_err(|error| Error::file(path, error))?;
        let section = section.unwrap_or_default();
        Error::check_size(path, || "the funcmap".to_owned(), section.len(), "bytes", limits::FUNCMAP_BYTES)?;
        let funcmap = Funcmap::parse(&section);

        let mut markers = Markers::default();
        let mut without_source = FxHashSet::default();
        for (id, marker) in funcmap.markers() {
            check_name(path, &marker.name, marker.source.as_deref())?;
            let payload = || format!("the payload of marker {id}");
            Error::check_size(path, payload, marker.payload_words as usize, "words", limits::PAYLOAD_WORDS as usize)?;
            markers.has_payloads |= marker.payload_words > 0;
            if marker.kind == MarkerKind::Function {
                markers.functions.insert(marker.name.clone());
                if marker.source.is_none() {
                    without_source.insert(marker.name.as_str());
                }
            }
        }
        for kernel in &funcmap.kernels {
            check_name(path, &kernel.name, kernel.source.as_deref())?;
            markers.sources.extend(kernel.source.clone().map(|source| (kernel.name.clone(), source)));
        }
        if !without_source.is_empty() {
            let functions = code.functions().iter().filter(|function| without_source.contains(function.name.as_str()));
            markers
                .sources
                .extend(functions.filter_map(|found| Some((found.name.clone(), dwarf_source(code, found)?))));
        }
        Ok(Markers { funcmap, ..markers })
    }

    /// The rows as the compiler wrote them.
    pub fn funcmap(&self) -> &Funcmap {
        &self.funcmap
    }

    /// What is wrong with the funcmap, which came from `path`.
    pub fn problems(&self, path: &Path) -> Vec<Problem> {
        diagnosis::funcmap(&self.funcmap, path)
    }

    /// The name and source of one of this funcmap's markers.
    pub fn scope(&self, marker: &Marker) -> Scope {
        let from_dwarf = || self.sources.get(&marker.name).filter(|_| marker.kind == MarkerKind::Function);
        marker_scope(marker.kind, &marker.name, marker.source.as_ref().or_else(from_dwarf).map(String::as_str))
    }

    /// The name and source of a kernel or function of `code`, the object that these markers were read from.
    pub(crate) fn function_scope(&self, code: &CodeObject, function: &Function) -> Scope {
        let source = self.sources.get(&function.name).cloned().or_else(|| dwarf_source(code, function));
        Scope::new(ScopeKind::Function, &function.demangled(), source.as_deref())
    }

    /// The symbols of the functions that have markers.
    pub(crate) fn functions(&self) -> &FxHashSet<String> {
        &self.functions
    }
}

/// Names that the user gave are shown as they are, even if they look mangled.
pub(crate) fn marker_scope(kind: MarkerKind, name: &str, source: Option<&str>) -> Scope {
    match kind {
        MarkerKind::Function => Scope::new(ScopeKind::Function, &demangle(name), source),
        MarkerKind::Scope => Scope::new(ScopeKind::Scope, name, source),
        MarkerKind::Point => Scope::new(ScopeKind::Point, name, source),
    }
}

pub(crate) fn check_name(path: &Path, name: &str, source: Option<&str>) -> Result<(), Error> {
    let beginning = || name.chars().take(40).collect::<String>();
    Error::check_size(path, || format!("the name `{}…`", beginning()), name.len(), "bytes", limits::NAME_BYTES)?;
    let size = source.map_or(0, str::len);
    Error::check_size(path, || format!("the source of `{}`", beginning()), size, "bytes", limits::NAME_BYTES)
}

/// Where a function is defined or, with line tables only, where its code begins.
fn dwarf_source(code: &CodeObject, function: &Function) -> Option<String> {
    let frame = code.frames(function.address).pop()?;
    frame.declaration.or(frame.location).filter(|location| location.line != 0).map(|location| location.to_string())
}
