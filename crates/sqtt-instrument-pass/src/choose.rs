//! Choosing the functions to mark.

use std::path::Path;

use inkwell::{
    module::Linkage,
    values::{FunctionValue, InstructionValue},
};
use marker_format::{Marker, MarkerKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Unit,
    ledger::Entry,
    llvm::{self, FunctionExt, InstructionExt, shim},
    plan::{
        config::Selection,
        filter, growth,
        rank::{self, Role},
        select::{self, Outcome, Size},
    },
    recursion, survey,
    trial::Plain,
    user,
};

/// An entry for each function but the kernels. With `auto` on a GPU, those marked have still to meet the budget.
///
/// `plain` compiles a copy of the module, and so is called only if the outcome depends on it.
pub fn functions<'p, 'u: 'p, 'c>(
    unit: &Unit<'u, 'c>,
    selection: Selection,
    opted_out: &FxHashSet<FunctionValue<'c>>,
    plain: impl Fn() -> &'p Plain<'u>,
) -> Vec<Entry> {
    let functions: Vec<_> = llvm::definitions(unit.module).collect();
    if unit.config.filter.needs_files() && !functions.is_empty() && functions.iter().all(|f| f.source().is_none()) {
        shim::error(unit.module, "SQTT_INCLUDE_FILES and SQTT_EXCLUDE_FILES need line tables: add -gline-tables-only");
        return Vec::new();
    }
    let indices: FxHashMap<_, _> = functions.iter().copied().zip(0..).collect();
    let shapes: Vec<_> =
        functions.iter().map(|&function| survey::shape(function, &indices, unit.config.is_weighted())).collect();
    let wrappers = scope_wrappers(unit, &functions);
    let is_kernel = |function| unit.on_gpu && survey::starts_wave(function);

    let obstacle = |(index, &function): (usize, &FunctionValue<'c>)| {
        let name = function.name();
        let calls_variant = |&callee: &usize| select::are_variants(&name, &functions[callee].name());
        Some(match () {
            () if name.is_empty() || !unit.config.filter.admits(&name, function.source().as_deref()) => {
                Outcome::Filtered
            }
            () if opted_out.contains(&function) => Outcome::OptedOut,
            () if unit.on_gpu && select::folds_away(&name) => Outcome::FoldsAway,
            () if function.has("naked") || function.has("presplitcoroutine") => Outcome::NoFrame,
            () if function.instructions().any(InstructionExt::has_musttail) => Outcome::Musttail,
            () if shapes[index].callees.iter().any(calls_variant) => Outcome::Forwards,
            () if wrappers.contains(&function) => Outcome::PassesScope,
            () if unit.on_gpu && unit.pipeline.optimises && recursion::dispatches(function) => Outcome::Dispatches,
            () => return None,
        })
    };
    let obstacles: Vec<_> = functions.iter().enumerate().map(obstacle).collect();

    let largest = growth::largest_sizes(&shapes);
    let role = |(&function, obstacle): (&FunctionValue<'c>, &Option<Outcome>)| match obstacle {
        _ if is_kernel(function) => Role::Kernel,
        Some(_) => Role::Unmarked,
        None => Role::of_symbol(&function.name()),
    };
    let ranks = (selection == Selection::Auto && unit.on_gpu)
        .then(|| rank::ranks(&shapes, &functions.iter().zip(&obstacles).map(role).collect::<Vec<_>>()));

    let entry = |(index, &function): (usize, &FunctionValue<'c>)| {
        let (shape, shared) = (&shapes[index], is_shared(unit, function));
        let marker = Marker {
            kind: MarkerKind::Function,
            name: function.symbol().into_owned(),
            source: function.source(),
            payload_words: 0,
        };
        let mut entry = Entry { size: Size::BeforeInlining(shape.size), ..Entry::named(marker) };
        match (obstacles[index], selection, &ranks) {
            (Some(obstacle), ..) => entry.outcome = obstacle,
            (None, Selection::Above(threshold), _) => {
                let may_survive = largest[index] > threshold.limit && !survey::always_vanishes(function);
                let optimised = || may_survive.then(|| plain().sizes.get(&*function.name()).copied()).flatten();
                entry.size = Size::judged(shape.size, threshold.limit, shared, optimised);
                entry.outcome = if entry.size.exceeds(threshold.limit) { Outcome::Marked } else { Outcome::TooSmall };
                entry.partial = shared && shape.size <= threshold.limit;
            }
            (None, Selection::Auto, Some(ranks)) => {
                entry.outcome = if ranks[index].is_some() { Outcome::Marked } else { Outcome::TellsLittle };
                (entry.rank, entry.partial) = (ranks[index].unwrap_or_default(), shared);
            }
            (None, Selection::Auto, None) if rank::suits_cpu(shape, Role::of_symbol(&function.name())) => {}
            (None, Selection::Auto, None) => entry.outcome = Outcome::TellsLittle,
        }
        entry
    };
    functions.iter().enumerate().filter(|&(_, &function)| !is_kernel(function)).map(entry).collect()
}

/// Whether other units may have their own copies of `function`, and so decide on it too.
fn is_shared(unit: &Unit<'_, '_>, function: FunctionValue<'_>) -> bool {
    let is_in_header = || {
        let unit_file = unit.module.get_source_file_name().to_string_lossy();
        let source = function.source();
        let file = source.as_ref().and_then(|source| source.rsplit_once(':'));
        file.is_some_and(|(file, _)| Path::new(file).file_name() != Path::new(&*unit_file).file_name())
    };
    match function.get_linkage() {
        // If it is never inlined, every call goes to the one copy that the linker keeps.
        Linkage::LinkOnceODR | Linkage::WeakODR | Linkage::AvailableExternally => !function.has("noinline"),
        // HIP's inline functions and templates have been made internal by now.
        Linkage::Internal | Linkage::Private => is_in_header(),
        // The external definition of a C inline function.
        _ => function.has("inlinehint"),
    }
}

/// The functions that open or close a scope for their callers, and so cannot have markers of their own.
///
/// If no caller up to `main` or the kernel makes up for it, a marker was forgotten, and the user is told. The CPU
/// recorder ends such a scope with the function around it, so there those functions are marked after all.
fn scope_wrappers<'c>(unit: &Unit<'_, 'c>, functions: &[FunctionValue<'c>]) -> FxHashSet<FunctionValue<'c>> {
    let holders = user::holders(unit.module);
    let mut wrappers: FxHashSet<_> = survey::scope_effects(unit.module, &holders, user::flags).into_keys().collect();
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
        // No error, since another unit may hold the other end.
        let message =
            format!("{} opens or closes a scope, and no caller has the other end", filter::readable(&function.name()));
        crate::warn(function.source().as_deref(), &message);
    }
    wrappers.retain(|function| unit.on_gpu || !unbalanced.contains(function));
    wrappers
}
