//! The names of one trace, and the tree of its call paths.

use std::sync::Arc;

use capture::{Markers, function_name, limits};
use code_object::{CodeObject, Function, Location, demangle};
use marker_format::{Marker, MarkerKind};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::code::Build;

/// A [`Scope`] within one trace: dense, in order of first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeId(u32);

impl ScopeId {
    /// Fills a table entry that is not resolved yet.
    pub(crate) const UNRESOLVED: ScopeId = ScopeId(u32::MAX);

    /// Its place in [`Context::scopes`](crate::Context::scopes).
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a [`Scope`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ScopeKind {
    /// A kernel.
    Kernel,
    /// Any other function.
    Function,
    /// A region between two markers, or one that the user named when the capture was read.
    Scope,
    /// An instant.
    Point,
    /// A source line.
    Line,
    /// Lost or unknown time.
    Gap,
    /// A loop.
    Loop,
    /// A stretch of a loop between barriers.
    Phase,
}

impl ScopeKind {
    /// One word, the same as in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Function => "function",
            Self::Scope => "scope",
            Self::Point => "point",
            Self::Line => "line",
            Self::Gap => "gap",
            Self::Loop => "loop",
            Self::Phase => "phase",
        }
    }
}

/// Something that spans and points are named after. Equal scopes of different traces are the same thing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope {
    /// Demangled.
    pub name: Arc<str>,
    /// The line of its definition.
    pub source: Option<Location>,
    /// For a point in inlined code, the calls that lead out from `source`.
    pub inlined_at: Vec<Location>,
    /// What it is.
    pub kind: ScopeKind,
    /// The code of a kernel, loop or phase, which keeps those of different builds apart.
    pub anchor: Option<Anchor>,
}

/// Where a kernel, loop or phase begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Anchor {
    /// Of the function that holds it.
    pub build: Build,
    /// The ELF virtual address of its first instruction; for a loop, of its header.
    pub address: u64,
}

impl Scope {
    /// A scope that was not inlined.
    pub fn new(kind: ScopeKind, name: &str, source: Option<Location>) -> Scope {
        Scope { name: name.into(), source, inlined_at: Vec::new(), kind, anchor: None }
    }

    /// The scope of one of the `markers` of a code object.
    pub fn of_marker(markers: &Markers, marker: &Marker) -> Scope {
        Scope::of_marker_parts(marker.kind, &marker.name, markers.source(marker))
    }

    /// `chain` is innermost first. Names that the user gave are shown as they are, even if they look mangled.
    pub(crate) fn of_marker_parts(kind: MarkerKind, name: &str, chain: impl IntoIterator<Item = Location>) -> Scope {
        let mut chain = chain.into_iter();
        let source = chain.next();
        let (kind, name) = match kind {
            MarkerKind::Function => (ScopeKind::Function, function_name(&demangle(name), source.as_ref())),
            MarkerKind::Scope => (ScopeKind::Scope, name.to_owned()),
            MarkerKind::Point => (ScopeKind::Point, name.to_owned()),
        };
        Scope { inlined_at: chain.collect(), ..Scope::new(kind, &name, source) }
    }

    /// The scope of a function of `code`, the object that `markers` were read from.
    pub(crate) fn of_function(markers: &Markers, code: &CodeObject, function: &Function) -> Scope {
        let source = markers.function_source(code, function);
        Scope::new(ScopeKind::Function, &function_name(&function.demangled(), source.as_ref()), source)
    }

    pub(crate) fn lost() -> Scope {
        Scope::new(ScopeKind::Gap, "[lost]", None)
    }

    pub(crate) fn unknown() -> Scope {
        Scope::new(ScopeKind::Gap, "[unknown]", None)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Scopes {
    pub list: Vec<Scope>,
    /// See [`Context::partial_scopes`](crate::Context::partial_scopes).
    pub partial: Vec<ScopeId>,
    ids: FxHashMap<Scope, ScopeId>,
}

impl Scopes {
    pub fn intern(&mut self, scope: Scope) -> ScopeId {
        *self.ids.entry(scope).or_insert_with_key(|scope| {
            self.list.push(scope.clone());
            ScopeId(self.list.len() as u32 - 1)
        })
    }
}

/// A [`PathNode`] within one trace: dense, and larger than its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(u32);

impl PathId {
    /// Outside every span, or paths were not asked for. It has no node.
    pub const NONE: PathId = PathId(u32::MAX);

    /// Its place in [`Context::paths`](crate::Context::paths).
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A scope, as reached through one chain of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathNode {
    /// The path of the enclosing span.
    pub parent: Option<PathId>,
    /// The innermost scope.
    pub scope: ScopeId,
}

#[derive(Debug, Default)]
pub(crate) struct Paths {
    pub list: Vec<PathNode>,
    /// Some paths were cut at [`limits::PATHS`].
    pub overflowed: bool,
    children: FxHashMap<(PathId, ScopeId), PathId>,
    /// By scope: its last parent and path. Most scopes have one caller, and this is quicker than hashing.
    latest: Vec<Option<(PathId, PathId)>>,
}

impl Paths {
    #[inline(always)]
    pub fn child(&mut self, parent: PathId, scope: ScopeId) -> PathId {
        match self.latest.get(scope.index()) {
            Some(&Some((known, path))) if known == parent => path,
            _ => self.find(parent, scope),
        }
    }

    #[inline(never)]
    fn find(&mut self, parent: PathId, scope: ScopeId) -> PathId {
        let path = self.children.get(&(parent, scope)).copied().unwrap_or_else(|| self.add(parent, scope));
        if scope.index() >= self.latest.len() {
            self.latest.resize(scope.index() + 1, None);
        }
        self.latest[scope.index()] = Some((parent, path));
        path
    }

    #[cold]
    fn add(&mut self, parent: PathId, scope: ScopeId) -> PathId {
        if self.list.len() >= limits::PATHS && parent != PathId::NONE {
            self.overflowed = true;
            return parent;
        }
        let path = PathId(self.list.len() as u32);
        self.list.push(PathNode { parent: (parent != PathId::NONE).then_some(parent), scope });
        self.children.insert((parent, scope), path);
        path
    }
}

#[test]
fn a_path_past_the_limit_counts_for_its_caller() {
    let (mut paths, scope) = (Paths::default(), ScopeId(0));
    let deepest = (0..limits::PATHS).fold(PathId::NONE, |parent, _| paths.child(parent, scope));
    assert!(!paths.overflowed);
    assert_eq!([paths.child(deepest, scope), paths.child(deepest, scope)], [deepest; 2]);
    assert!(paths.overflowed);
    assert_eq!([paths.child(PathId(0), scope), paths.child(PathId::NONE, scope)], [PathId(1), PathId(0)]);
}
