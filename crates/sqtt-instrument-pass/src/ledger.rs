//! What the early stage tells the late one. It travels as metadata, since the module may be written out in between.

use inkwell::{
    module::Module,
    values::{BasicMetadataValueEnum, FunctionValue, MetadataValue},
};
use marker_format::{Marker, MarkerId, MarkerKind};
use rustc_hash::FxHashMap;

use crate::{
    llvm::{Emitter, FunctionExt, Value, shim},
    plan::select::Placement,
};

const ENTRIES: &str = "sqtt.ledger";
/// On a function, and so on its clones too: the ID of its entry.
const FUNCTION_ID: &str = "sqtt.ledger.id";
/// Indexed by discriminant.
const KINDS: [MarkerKind; 3] = [MarkerKind::Function, MarkerKind::Scope, MarkerKind::Point];

/// A function that was considered, or a name that the user gave.
pub struct Entry {
    pub marker: Marker,
    /// A function's size before optimisation.
    pub size: u32,
    pub placement: Placement,
}

/// Entries by provisional ID, counted from 1.
#[derive(Default)]
pub struct Ledger {
    entries: Vec<Entry>,
    /// The user's markers, without their sources.
    names: FxHashMap<Marker, MarkerId>,
}

impl Ledger {
    pub fn add(&mut self, entry: Entry) -> MarkerId {
        let id = MarkerId(self.entries.len() as u32 + 1);
        if entry.marker.kind != MarkerKind::Function {
            self.names.insert(Marker { source: None, ..entry.marker.clone() }, id);
        }
        self.entries.push(entry);
        id
    }

    /// The ID that all of the user's markers with this name share. It has a source only while they are on one line.
    pub fn name(&mut self, marker: Marker) -> MarkerId {
        let Some(&id) = self.names.get(&Marker { source: None, ..marker.clone() }) else {
            return self.add(Entry { marker, size: 0, placement: Placement::Firm });
        };
        self.entries[id.0 as usize - 1].marker.source.take_if(|source| Some(&*source) != marker.source.as_ref());
        id
    }

    /// `None` for the ID of a user's exit or of a numeric marker.
    pub fn get(&self, id: MarkerId) -> Option<&Entry> {
        self.entries.get((id.0 as usize).checked_sub(1)?)
    }

    pub fn is_function(&self, id: MarkerId) -> bool {
        self.get(id).is_some_and(|entry| entry.marker.kind == MarkerKind::Function)
    }

    pub fn has_payload(&self, id: MarkerId) -> bool {
        self.get(id).is_some_and(|entry| entry.marker.payload_words > 0)
    }

    pub fn entries(&self) -> impl Iterator<Item = (MarkerId, &Entry)> {
        (1..).map(MarkerId).zip(&self.entries)
    }

    pub fn is_stored(module: &Module<'_>) -> bool {
        module.get_global_metadata_size(ENTRIES) > 0
    }

    pub fn store(&self, emit: &Emitter<'_, '_>) {
        let text = |text| BasicMetadataValueEnum::from(emit.context.metadata_string(text));
        for (id, Entry { marker, size, placement }) in self.entries() {
            let numbers = [id.0, marker.kind as u32, marker.payload_words, *size, *placement as u32];
            let mut fields: Vec<BasicMetadataValueEnum> = numbers.map(|number| emit.int(number).into()).into();
            fields.extend([text(&marker.name), text(marker.source.as_deref().unwrap_or_default())]);
            emit.module.add_global_metadata(ENTRIES, &emit.context.metadata_node(&fields)).expect("it is a node");
        }
    }

    /// Reads the ledger and erases it. `None` if it is not as [`Self::store`] left it.
    pub fn take(module: &Module<'_>) -> Option<Self> {
        let nodes = module.get_global_metadata(ENTRIES);
        shim::erase_named_metadata(module, ENTRIES);
        let mut ledger = Self::default();
        for node in nodes {
            let [id, kind, payload_words, size, placement, name, source] = node.get_node_values()?[..] else {
                return None;
            };
            let marker = Marker {
                kind: *KINDS.get(number(kind)? as usize)?,
                name: text(name)?,
                source: text(source).filter(|source| !source.is_empty()),
                payload_words: number(payload_words)?,
            };
            let placement = *Placement::ALL.get(number(placement)? as usize)?;
            if ledger.add(Entry { marker, size: number(size)?, placement }).0 != number(id)? {
                return None;
            }
        }
        Some(ledger)
    }
}

fn number(field: BasicMetadataValueEnum<'_>) -> Option<u32> {
    Value::of(field).constant()
}

/// The string that a field of a metadata node holds.
pub fn text(field: BasicMetadataValueEnum<'_>) -> Option<String> {
    let string = MetadataValue::try_from(field).ok()?;
    Some(String::from_utf8_lossy(string.get_string_value()?).into_owned())
}

/// Ties `function` to its entry.
pub fn tag<'c>(emit: &Emitter<'_, 'c>, function: FunctionValue<'c>, id: MarkerId) {
    shim::attach_number(function, emit.context.get_kind_id(FUNCTION_ID), id.0);
}

/// The tagged functions that are left, with their tags, which are erased.
pub fn take_tags<'c>(emit: &Emitter<'_, 'c>) -> Vec<(FunctionValue<'c>, MarkerId)> {
    let kind = emit.context.get_kind_id(FUNCTION_ID);
    let tagged =
        emit.module.get_functions().filter_map(|function| Some((function, shim::detach_number(function, kind)?)));
    tagged.filter(|(function, _)| function.has_body()).map(|(function, id)| (function, MarkerId(id))).collect()
}
