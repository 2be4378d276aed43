//! Before inlining: placeholders for functions and for the user's markers.

use marker_format::{Marker, MarkerKind};
use rustc_hash::FxHashMap;

use crate::{
    Unit, host,
    ledger::{self, Entry, Ledger},
    llvm::{self, FunctionExt, InstructionExt, Result, shim},
    placeholder,
    plan::{
        config::Threshold,
        growth,
        select::{self, Placement},
    },
    survey, user,
};

/// Says whether the module may have changed.
pub fn run(unit: &Unit<'_, '_>) -> Result<bool> {
    if Ledger::is_stored(unit.module) {
        return Ok(false);
    }
    let mut ledger = Ledger::default();
    let has_markers = !user::holders(unit.module).is_empty();
    if has_markers {
        user::inline_header(unit.module);
    }
    if let Some(threshold) = unit.config.threshold {
        mark_functions(unit, threshold, &mut ledger)?;
    }
    user::resolve(unit, &mut ledger)?;
    ledger.store(&unit.emit);
    let has_checkpoints = !unit.on_gpu && host::prepare(unit)?;
    Ok(has_markers || has_checkpoints || ledger.entries().next().is_some())
}

fn mark_functions(unit: &Unit<'_, '_>, threshold: Threshold, ledger: &mut Ledger) -> Result {
    let functions: Vec<_> = llvm::definitions(unit.module).collect();
    if unit.config.filter.needs_files() && !functions.is_empty() && functions.iter().all(|f| f.source().is_none()) {
        shim::error(unit.module, "SQTT_INCLUDE_FILES and SQTT_EXCLUDE_FILES need line tables: add -gline-tables-only");
        return Ok(());
    }
    let indices: FxHashMap<_, _> = functions.iter().copied().zip(0..).collect();
    let shapes: Vec<_> =
        functions.iter().map(|&function| survey::shape(function, &indices, threshold.weighted)).collect();
    let growth = growth::estimate(&shapes);
    let effects = survey::scope_effects(&functions, &user::holders(unit.module), user::flags);

    for (index, &function) in functions.iter().enumerate() {
        if unit.on_gpu && survey::starts_wave(function) {
            continue;
        }
        let (name, source, size) = (function.name(), function.source(), shapes[index].size);
        let placement = match select::place(size, growth[index], survey::fate(function), threshold.limit, unit.on_gpu) {
            Placement::TooSmall => Placement::TooSmall,
            _ if name.is_empty() || !unit.config.filter.admits(&name, source.as_deref()) => Placement::Filtered,
            _ if unit.on_gpu && select::folds_away(&name) => Placement::FoldsAway,
            _ if function.has("naked") || function.has("presplitcoroutine") => Placement::NoFrame,
            _ if function.instructions().any(InstructionExt::has_musttail) => Placement::Musttail,
            _ if effects.contains_key(&function) => Placement::PassesScope,
            placement => placement,
        };
        if !placement.is_candidate() && !unit.config.explain {
            continue;
        }
        // A leading 1 tells LLVM not to decorate the symbol, and is no part of it.
        let name = name.trim_start_matches('\x01').to_owned();
        let id = ledger.add(Entry {
            marker: Marker { kind: MarkerKind::Function, name, source, payload_words: 0 },
            size,
            placement,
        });
        match placement {
            Placement::Firm => placeholder::surround(unit, function, id)?,
            Placement::Tentative => placeholder::surround_tentatively(unit, function, id)?,
            _ => {}
        }
        if placement.is_candidate() {
            ledger::tag(&unit.emit, function, id);
        }
    }
    Ok(())
}
