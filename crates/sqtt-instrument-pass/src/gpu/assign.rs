//! Giving every marker its final ID and its row in the funcmap.

use inkwell::values::InstructionValue;
use marker_format::{Funcmap, Kernel, Marker, MarkerId, MarkerKind};
use rustc_hash::FxHashMap;

use super::{Work, automatic, link, text::Dialect};
use crate::{
    Unit,
    ledger::Ledger,
    llvm::{self, FunctionExt, Value, shim},
    placeholder::NUMERIC,
    plan::{
        config::Ids,
        number::{self, Numbering, OUT_OF_IDS},
    },
    survey,
};

/// The IDs that go into the trace.
#[derive(Default)]
pub struct Assigned<'c> {
    pub by_ledger_id: FxHashMap<MarkerId, MarkerId>,
    pub points: FxHashMap<&'static str, MarkerId>,
    pub accesses: FxHashMap<InstructionValue<'c>, MarkerId>,
    pub funcmap: Funcmap,
}

/// Whether this unit's IDs must stay clear of those of units that it cannot see.
pub fn hashes_ids(unit: &Unit<'_, '_>) -> bool {
    // Nothing in the IR tells of -fgpu-rdc, but clang has HIP's symbols internalised just when it is off.
    let is_relocatable_hip = || {
        let has_unit_id =
            unit.module.get_globals().any(|global| global.get_name().to_bytes().starts_with(b"__hip_cuid_"));
        has_unit_id && !shim::option_was_given("amdgpu-internalize-symbols")
    };
    // Before LLVM 20 the pipeline does not tell of LTO, but clang sets this flag for it.
    let is_for_lto = || unit.pipeline.part_of_lto || unit.module.get_flag("EnableSplitLTOUnit").is_some();
    match unit.config.ids {
        Ids::Auto => is_for_lto() || is_relocatable_hip(),
        Ids::Compact => false,
        Ids::Hash => true,
    }
}

/// Placeholders come first, the busiest in front; then automatic points and address traces, as with AMD's pass.
pub fn assign<'c>(
    unit: &Unit<'_, 'c>,
    dialect: Dialect,
    ledger: &Ledger,
    work: &[Work<'_, 'c>],
) -> Result<Assigned<'c>, &'static str> {
    let mut assigned = Assigned::default();
    let funcmap = &mut assigned.funcmap;
    let kernels = llvm::definitions(unit.module).filter(|&function| survey::is_kernel(function));
    funcmap.kernels =
        kernels.map(|kernel| Kernel { name: kernel.name().into_owned(), source: kernel.source() }).collect();
    if work.is_empty() {
        return Ok(assigned);
    }
    let sites = || work.iter().flat_map(|work| work.sites);
    let accesses = || work.iter().flat_map(|work| &work.accesses);
    funcmap.clock = dialect.clock;
    funcmap.wave_size = accesses().map(|access| access.layout.lanes).max();

    let hashed = hashes_ids(unit);
    let mut numbering = Numbering::new(
        dialect.clock,
        hashed.then(|| unit.module.get_source_file_name().to_string_lossy().into_owned()),
    );
    link::avoid_foreign_words(unit.module, &mut numbering);
    for site in sites().filter(|site| site.word.id == NUMERIC) {
        numbering.avoid(Value::of(site.data).constant());
    }
    let mut add = |marker: Marker, access_bytes: Option<u32>| {
        let id = numbering.assign(&marker, access_bytes).ok_or(OUT_OF_IDS)?;
        funcmap.insert(id, marker);
        funcmap.access_bytes.extend(access_bytes.map(|bytes| (id, bytes)));
        Ok::<_, &str>(id)
    };

    for id in number::busiest_first(sites().filter(|site| !site.word.exit).map(|site| site.word.id)) {
        if let Some(entry) = ledger.get(id) {
            // Other units have the same name on other lines, and must come to the same row.
            let source = entry.marker.source.clone().filter(|_| !hashed || ledger.is_function(id));
            assigned.by_ledger_id.insert(id, add(Marker { source, ..entry.marker.clone() }, None)?);
        }
    }
    let partial = ledger.entries().filter(|(_, entry)| entry.partial);
    let partial: Vec<_> = partial.filter_map(|(id, _)| assigned.by_ledger_id.get(&id).copied()).collect();
    for name in automatic::names(unit.config) {
        let point = Marker { kind: MarkerKind::Point, name: name.into(), source: None, payload_words: 0 };
        assigned.points.insert(name, add(point, None)?);
    }
    for access in accesses() {
        assigned.accesses.insert(access.at, add(access.marker(), access.bytes)?);
    }
    assigned.funcmap.partial.extend(partial);
    Ok(assigned)
}
