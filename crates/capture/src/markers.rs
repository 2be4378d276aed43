//! A code object's funcmap, checked against the limits and joined with its symbols and DWARF.

use std::path::Path;

use code_object::{CodeObject, Function, Location, demangle};
use marker_format::{Funcmap, Lookup, Marker, MarkerId, MarkerKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Error, Problem, diagnosis, limits};

/// The markers of one code object.
#[derive(Debug, Default)]
pub struct Markers {
    funcmap: Funcmap,
    /// By symbol, for kernels and for functions whose row lacks it.
    sources: FxHashMap<String, Location>,
    /// The symbols of the functions with markers.
    functions: FxHashSet<String>,
    has_payloads: bool,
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
            let source = kernel.source.as_deref().and_then(|chain| Location::parse_chain(chain).next());
            markers.sources.extend(source.map(|source| (kernel.name.clone(), source)));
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

    /// Where one of this funcmap's markers is written, and then the calls through which it was inlined.
    pub fn source(&self, marker: &Marker) -> Vec<Location> {
        match &marker.source {
            Some(chain) => Location::parse_chain(chain).collect(),
            None if marker.kind == MarkerKind::Function => Vec::from_iter(self.sources.get(&marker.name).cloned()),
            None => Vec::new(),
        }
    }

    /// Where a kernel or function of `code` is defined. `code` is the object that these markers were read from.
    pub fn function_source(&self, code: &CodeObject, function: &Function) -> Option<Location> {
        self.sources.get(&function.name).cloned().or_else(|| dwarf_source(code, function))
    }

    /// The symbols of the functions that have markers.
    pub fn functions(&self) -> &FxHashSet<String> {
        &self.functions
    }

    /// Whether payload words follow any of its markers.
    pub fn has_payloads(&self) -> bool {
        self.has_payloads
    }
}

/// The name of an ID that has no single meaning.
pub fn ambiguous_name(id: MarkerId, lookup: Lookup<'_>) -> String {
    const SHOWN: usize = 4;
    let Lookup::Ambiguous(meanings) = lookup else { return format!("marker {id}") };
    let mut names: Vec<_> = meanings.iter().take(SHOWN).map(|marker| demangle(&marker.name)).collect();
    names.extend((meanings.len() > SHOWN).then_some("others".into()));
    format!("marker {id} ({})", names.join(" or "))
}

pub(crate) fn check_name(path: &Path, name: &str, source: Option<&str>) -> Result<(), Error> {
    let beginning = || name.chars().take(40).collect::<String>();
    Error::check_size(path, || format!("the name `{}…`", beginning()), name.len(), "bytes", limits::NAME_BYTES)?;
    let size = source.map_or(0, str::len);
    Error::check_size(path, || format!("the source of `{}`", beginning()), size, "bytes", limits::NAME_BYTES)
}

/// Where a function is defined or, with line tables only, where its code begins.
pub(crate) fn dwarf_source(code: &CodeObject, function: &Function) -> Option<Location> {
    let frame = code.frames(function.address).pop()?;
    frame.declaration.or(frame.location)?.whole_line()
}
