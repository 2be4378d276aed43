//! What the early stage tells the late one. It travels as metadata, since the module may be written out in between.

use inkwell::{
    module::Module,
    values::{BasicMetadataValueEnum, MetadataValue},
};
use marker_format::{Marker, MarkerId, MarkerKind};
use rustc_hash::FxHashMap;

use crate::{
    llvm::{Emitter, Value, shim},
    plan::select::{Outcome, Size},
};

const ENTRIES: &str = "sqtt.ledger";
/// The assembly of a build without markers, for the late stage to compare with.
pub const PLAIN_ASSEMBLY: &str = "sqtt.ledger.plain";
/// Indexed by discriminant.
const KINDS: [MarkerKind; 3] = [MarkerKind::Function, MarkerKind::Scope, MarkerKind::Point];

/// A function that was considered, or a name that the user gave.
#[derive(Clone)]
pub struct Entry {
    pub marker: Marker,
    pub outcome: Outcome,
    /// What a function was judged by.
    pub size: Size,
    /// Some calls of the function may pass no marker.
    pub partial: bool,
    /// Its place in `auto`'s order of preference, which only the early stage needs.
    pub rank: u32,
}

impl Entry {
    /// One that is marked whatever its size.
    pub fn named(marker: Marker) -> Self {
        Self { marker, outcome: Outcome::Marked, size: Size::BeforeInlining(0), partial: false, rank: 0 }
    }

    pub fn is_marked(&self) -> bool {
        self.outcome == Outcome::Marked
    }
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
            return self.add(Entry::named(marker));
        };
        self.entries[id.0 as usize - 1].marker.source.take_if(|source| Some(&*source) != marker.source.as_ref());
        id
    }

    /// `None` for the ID of a user's exit or of a numeric marker.
    pub fn get(&self, id: MarkerId) -> Option<&Entry> {
        self.entries.get((id.0 as usize).checked_sub(1)?)
    }

    pub fn set_partial(&mut self, id: MarkerId) {
        self.entries[id.0 as usize - 1].partial = true;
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
        for (id, Entry { marker, outcome, size, partial, .. }) in self.entries() {
            let (kind, is_optimised) = (marker.kind as u32, matches!(size, Size::Optimised(_)).into());
            let numbers =
                [id.0, kind, marker.payload_words, *outcome as u32, size.value(), is_optimised, (*partial).into()];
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
            let [id, kind, payload_words, outcome, size, is_optimised, partial, name, source] =
                node.get_node_values()?[..]
            else {
                return None;
            };
            let marker = Marker {
                kind: *KINDS.get(number(kind)? as usize)?,
                name: text(name)?,
                source: text(source).filter(|source| !source.is_empty()),
                payload_words: number(payload_words)?,
            };
            let outcome = *Outcome::ALL.get(number(outcome)? as usize)?;
            let size = if number(is_optimised)? == 1 { Size::Optimised } else { Size::BeforeInlining }(number(size)?);
            if ledger.add(Entry { outcome, size, partial: number(partial)? == 1, ..Entry::named(marker) }).0
                != number(id)?
            {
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
fn text(field: BasicMetadataValueEnum<'_>) -> Option<String> {
    let string = MetadataValue::try_from(field).ok()?;
    Some(String::from_utf8_lossy(string.get_string_value()?).into_owned())
}

/// Adds `text` to the module's named metadata `name`.
pub fn store_text(module: &Module<'_>, name: &str, text: &str) {
    let context = module.get_context();
    module
        .add_global_metadata(name, &context.metadata_node(&[context.metadata_string(text).into()]))
        .expect("it is a node");
}

/// What [`store_text`] has stored, in this module and in those that were linked into it.
pub fn texts(module: &Module<'_>, name: &str) -> Vec<String> {
    module.get_global_metadata(name).iter().filter_map(|node| text(*node.get_node_values()?.first()?)).collect()
}

/// Reads the texts and erases them.
pub fn take_texts(module: &Module<'_>, name: &str) -> Vec<String> {
    let texts = texts(module, name);
    shim::erase_named_metadata(module, name);
    texts
}
