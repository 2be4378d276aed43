//! The kernels of a dispatch, numbered before any engine's file refers to them, and their funcmaps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use marker_format::{Funcmap, Lookup, MarkerKind};
use marker_resolver::{Capture, Context, Ending, Needs, ObjectId, ScopeId, Visitor};
use serde_json::{Value, json};
use trace_decoder::{Occupancy, Pc};

/// Finds the kernels that the waves of one trace ran.
#[derive(Default)]
pub(super) struct KernelFinder(BTreeMap<Pc, ScopeId>);

/// A kernel's entry, name and code.
pub(super) type Found = (Pc, Arc<str>, Option<ObjectId>);

impl Visitor for KernelFinder {
    type Output = Vec<Found>;

    fn needs(&self) -> Needs {
        Needs::default()
    }

    fn occupancy(&mut self, record: &Occupancy, kernel: ScopeId, _: &Context<'_>) {
        self.0.insert(record.launch.entry, kernel);
    }

    fn finish(self, ending: &Ending<'_>, cx: &Context<'_>) -> Vec<Found> {
        let object = |entry| ending.sites.locate(entry).map(|place| place.object);
        self.0.into_iter().map(|(entry, kernel)| (entry, cx.scope(kernel).name.clone(), object(entry))).collect()
    }
}

pub(super) struct Kernels {
    /// By number. The first stands for any kernel that no wave ran.
    pub names: Vec<String>,
    numbers: BTreeMap<Pc, usize>,
    by_object: BTreeMap<ObjectId, BTreeSet<usize>>,
}

impl Default for Kernels {
    fn default() -> Kernels {
        Kernels { names: vec!["[unknown]".to_owned()], numbers: BTreeMap::new(), by_object: BTreeMap::new() }
    }
}

impl Kernels {
    pub fn extend(&mut self, found: Vec<Found>) {
        for (entry, name, object) in found {
            let number = *self.numbers.entry(entry).or_insert_with(|| {
                self.names.push(name.to_string());
                self.names.len() - 1
            });
            if let Some(object) = object {
                self.by_object.entry(object).or_default().insert(number);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    pub fn number(&self, entry: Pc) -> usize {
        self.numbers.get(&entry).copied().unwrap_or(0)
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.by_object.keys().copied()
    }

    /// The rows of `sqtt_funcmap`, where `number` gives an object's number in code.json.
    pub fn funcmap_rows(&self, capture: &Capture, number: impl Fn(ObjectId) -> u64) -> Vec<Value> {
        let mut rows = Vec::new();
        for (&object, kernels) in &self.by_object {
            let (markers, number) = (capture.object(object).markers(), number(object));
            let funcmap = markers.funcmap();
            if funcmap.markers().next().is_none() || viewer_misreads(funcmap) {
                continue;
            }
            for (id, marker) in funcmap.markers().filter(|&(id, _)| matches!(funcmap.lookup(id), Lookup::Found(_))) {
                let kind = match marker.kind {
                    MarkerKind::Function => "F",
                    MarkerKind::Scope => "U",
                    MarkerKind::Point => "P",
                };
                let scope = marker_resolver::Scope::of_marker(markers, marker);
                rows.push(json!([number, id.0, kind, *scope.name, scope.source, 0]));
            }
            // The viewer finds an untraced wave's markers through its kernel's name. It files kernels by marker ID too,
            // so they take IDs that no marker can have.
            rows.extend(
                kernels
                    .iter()
                    .map(|&kernel| json!([number, u32::MAX - kernel as u32, "K", self.names[kernel], null, 0])),
            );
        }
        rows
    }
}

/// The viewer takes every word for a marker and all its upper bits for an ID, and would show false scopes.
pub(super) fn viewer_misreads(funcmap: &Funcmap) -> bool {
    funcmap.clock.is_some() || funcmap.markers().any(|(_, marker)| marker.payload_words > 0)
}
