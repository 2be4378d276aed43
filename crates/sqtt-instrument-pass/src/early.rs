//! Before inlining: placeholders for the chosen functions and for the user's markers.

use std::cell::OnceCell;

use inkwell::values::FunctionValue;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Unit, choose, gpu, host,
    ledger::{self, Entry, Ledger},
    llvm::{self, FunctionExt, Result},
    placeholder,
    plan::{budget, config::Selection, listing::Listing, select::Outcome},
    recursion,
    survey::CallGraph,
    trial::{Plain, Trial},
    user,
};

/// Says whether the module may have changed.
pub fn run<'c>(unit: &Unit<'_, 'c>, opted_out: &FxHashSet<FunctionValue<'c>>) -> Result<bool> {
    if Ledger::is_stored(unit.module) {
        return Ok(false);
    }
    let has_named_markers = !user::holders(unit.module).is_empty();
    if has_named_markers {
        user::inline_header(unit.module);
    }
    let plain = OnceCell::new();
    let plain_build = || plain.get_or_init(|| Plain::of(unit));
    let mut entries = match unit.config.selection {
        Some(selection) => choose::functions(unit, selection, opted_out, plain_build),
        None => Vec::new(),
    };

    let marks_functions = entries.iter().any(Entry::is_marked);
    let recurses = marks_functions && unit.pipeline.optimises && !CallGraph::of(unit.module).cycles().is_empty();
    let still_recursive = if recurses { plain_build().recursive.clone() } else { FxHashSet::default() };
    if unit.on_gpu && (unit.config.explain.is_some() || (marks_functions && unit.config.watches_cost())) {
        let assembly = plain.into_inner().unwrap_or_else(|| Plain::of(unit)).trial.into_assembly();
        if let Some(assembly) = assembly {
            if unit.config.selection == Some(Selection::Auto) {
                fit_budget(unit, &mut entries, &still_recursive, &assembly)?;
            }
            ledger::store_text(unit.module, ledger::PLAIN_ASSEMBLY, &assembly);
        }
    }

    let has_markers = has_named_markers || entries.iter().any(Entry::is_marked);
    place(unit, &entries, &still_recursive)?.store(&unit.emit);
    if has_markers && !unit.on_gpu {
        host::prepare(unit)?;
    }
    Ok(has_markers)
}

/// Puts in every placeholder. `entries` name their functions, and so serve for a copy of the module too.
fn place(unit: &Unit<'_, '_>, entries: &[Entry], still_recursive: &FxHashSet<String>) -> Result<Ledger> {
    let mut ledger = Ledger::default();
    let mut ids = FxHashMap::default();
    for entry in entries.iter().filter(|entry| entry.is_marked() || unit.config.explain.is_some()) {
        let id = ledger.add(entry.clone());
        ids.extend(entry.is_marked().then_some((entry.marker.name.as_str(), id)));
    }
    let marked =
        || llvm::definitions(unit.module).filter_map(|function| Some((function, *ids.get(&*function.symbol())?)));
    marked().try_for_each(|(function, id)| placeholder::surround(unit, function, id))?;
    let has_markers = !ids.is_empty() || !user::holders(unit.module).is_empty();
    user::resolve(unit, &mut ledger)?;
    if has_markers && unit.pipeline.optimises {
        recursion::preserve(unit, &marked().collect(), still_recursive, &mut ledger)?;
    }
    Ok(ledger)
}

/// Compiles marked copies, and gives up functions until one is within the budget.
fn fit_budget(unit: &Unit<'_, '_>, entries: &mut [Entry], still_recursive: &FxHashSet<String>, plain: &str) -> Result {
    let Some(gpu) = gpu::target(unit.module) else { return Ok(()) };
    let plain = Listing::parse(plain, gpu);
    for round in 0.. {
        if !entries.iter().any(Entry::is_marked) {
            break;
        }
        let mut trial = Trial::of(unit);
        let mut ledger = trial.with(|copy| place(copy, entries, still_recursive))?;
        trial.optimise();
        let funcmap = trial.with(|copy| {
            user::resolve(copy, &mut ledger)?;
            user::erase_markers(copy.module);
            gpu::lower(copy, &ledger, &placeholder::sites(copy.module))
        })?;
        let Some(assembly) = trial.into_assembly() else { break };

        let indices: FxHashMap<_, _> = entries.iter().map(|entry| entry.marker.name.as_str()).zip(0..).collect();
        let functions = funcmap.markers().filter(|(_, marker)| marker.kind == marker_format::MarkerKind::Function);
        let index_of: FxHashMap<_, usize> = functions.map(|(id, marker)| (id, indices[marker.name.as_str()])).collect();
        let ranks = index_of.iter().map(|(&id, &index)| (id, entries[index].rank)).collect();
        let excess = budget::excess(&plain, &Listing::parse(&assembly, gpu), &ranks, round);
        if excess.is_empty() {
            break;
        }
        excess.iter().for_each(|id| entries[index_of[id]].outcome = Outcome::OverBudget);
    }
    Ok(())
}
