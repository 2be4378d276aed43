//! Before inlining: placeholders for functions and for the user's markers.

use std::io::Write;

use inkwell::values::{FunctionValue, InstructionValue};
use marker_format::{Marker, MarkerKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Unit, host,
    ledger::{self, Entry, Ledger},
    llvm::{self, FunctionExt, InstructionExt, Result, shim},
    placeholder,
    plan::{
        config::Threshold,
        filter, growth,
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
    let wrappers = scope_wrappers(unit, &functions);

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
            _ if shapes[index].callees.iter().any(|&callee| select::are_variants(&name, &functions[callee].name())) => {
                Placement::Forwards
            }
            _ if wrappers.contains(&function) => Placement::PassesScope,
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

/// The functions that open or close a scope for their callers, and so cannot have markers of their own.
///
/// If no caller up to `main` or the kernel makes up for it, a marker was forgotten, and the user is told. The CPU
/// recorder ends such a scope with the function around it, so there those functions are marked after all.
fn scope_wrappers<'c>(unit: &Unit<'_, 'c>, functions: &[FunctionValue<'c>]) -> FxHashSet<FunctionValue<'c>> {
    let holders = user::holders(unit.module);
    let mut wrappers: FxHashSet<_> = survey::scope_effects(functions, &holders, user::flags).into_keys().collect();
    let is_root = |function: FunctionValue<'c>| {
        if unit.on_gpu { survey::starts_wave(function) } else { function.name() == "main" }
    };

    let mut unbalanced = FxHashSet::default();
    let mut pending: Vec<_> = wrappers.iter().copied().filter(|&function| is_root(function)).collect();
    while let Some(function) = pending.pop() {
        let is_unbalanced =
            |call: InstructionValue<'c>| call.function() == function || unbalanced.contains(&call.function());
        if (is_root(function) || function.calls().into_iter().all(is_unbalanced)) && unbalanced.insert(function) {
            pending.extend(
                function.instructions().filter_map(InstructionExt::callee).filter(|callee| wrappers.contains(callee)),
            );
        }
    }
    for &function in functions.iter().filter(|&f| unbalanced.contains(f) && holders.contains(f) && !is_root(*f)) {
        let place = function.source().map(|source| format!("{source}: ")).unwrap_or_default();
        // Not a diagnostic of the compiler's, which -Werror would make fatal: another unit may hold the other end.
        let name = filter::readable(&function.name());
        _ = writeln!(
            std::io::stderr(),
            "{place}warning: sqtt: {name} opens or closes a scope, and no caller has the other end"
        );
    }
    wrappers.retain(|function| unit.on_gpu || !unbalanced.contains(function));
    wrappers
}
