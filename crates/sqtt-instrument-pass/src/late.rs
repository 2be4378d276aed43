//! After optimisation: pruning, and then lowering what is left.

use inkwell::values::FunctionValue;
use marker_format::{MarkerId, MarkerKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Unit, explain, gpu, host,
    ledger::{self, Ledger},
    llvm::{InstructionExt, Result, shim},
    placeholder::{self, Site},
    plan::{
        scopes::{self, Effect},
        select::{Placement, Size},
    },
    survey, user,
};

/// The decision on a function that the early stage left open.
#[derive(Clone, Copy)]
pub struct Verdict {
    pub size: Size,
    /// It is large enough, but the optimiser lost some of its tentative placeholders.
    pub torn: bool,
    pub kept: bool,
}

pub fn run(unit: &Unit<'_, '_>) -> Result {
    let Some(mut ledger) = Ledger::take(unit.module) else {
        shim::error(
            unit.module,
            "!sqtt.ledger is damaged: was the module linked or marked by another pass in between?",
        );
        return Ok(());
    };
    // Unrolling and constant propagation may have made more names constant.
    user::resolve(unit, &mut ledger)?;
    user::reject_unresolved(unit.module);
    let verdicts = prune(unit, &ledger)?;
    let sites = placeholder::sites(unit.module);
    if unit.config.explain {
        explain::print(unit, &ledger, &verdicts, &sites);
    }
    if unit.on_gpu {
        gpu::lower(unit, &ledger, &sites)?;
    } else {
        host::lower(unit, &ledger, &sites)?;
        unit.finish("");
    }
    placeholder::erase_declarations(unit.module);
    Ok(())
}

/// Leaves placeholders for just the functions that are kept, in all of their copies.
fn prune<'c>(unit: &Unit<'_, 'c>, ledger: &Ledger) -> Result<FxHashMap<MarkerId, Verdict>> {
    let candidates = ledger
        .entries()
        .filter(|(_, entry)| entry.marker.kind == MarkerKind::Function && entry.placement.is_candidate());
    let mut verdicts: FxHashMap<_, _> = candidates
        .map(|(id, entry)| (id, Verdict { size: Size::BeforeInlining(entry.size), torn: false, kept: false }))
        .collect();
    if verdicts.is_empty() {
        return Ok(verdicts);
    }
    let survivors = ledger::take_tags(&unit.emit);
    if let Some(threshold) = unit.config.threshold {
        for (function, id) in &survivors {
            verdicts.entry(*id).and_modify(|verdict| {
                verdict.size = verdict.size.with_survivor(survey::size(*function, threshold.weighted))
            });
        }
        verdicts.values_mut().for_each(|verdict| verdict.kept = verdict.size.exceeds(threshold.limit));
    }

    // A function's own body is marked afresh below, so only its inlined copies depend on tentative placeholders.
    let own: FxHashSet<_> = survivors.iter().copied().collect();
    let is_replaced = |site: &Site<'c>| site.is_tentative() && own.contains(&(site.call.function(), site.word.id));
    let sites = placeholder::sites(unit.module);
    let copies = sites.iter().filter(|site| site.is_tentative() && !is_replaced(site));
    for (function, id) in copies.map(|site| (site.call.function(), site.word.id)).collect::<FxHashSet<_>>() {
        if let Some(verdict) = verdicts.get_mut(&id).filter(|verdict| verdict.kept && !is_balanced(function, id)) {
            (verdict.torn, verdict.kept) = (true, false);
        }
    }

    let is_pruned = |id| verdicts.get(&id).is_some_and(|verdict| !verdict.kept);
    for site in sites.iter().filter(|site| is_pruned(site.word.id) || is_replaced(site)) {
        site.call.erase_from_basic_block();
    }
    for (function, id) in survivors {
        if !is_pruned(id) && ledger.get(id).is_some_and(|entry| entry.placement != Placement::Firm) {
            placeholder::surround(unit, function, id)?;
        }
    }
    Ok(verdicts)
}

/// Whether every path through `function` leaves the scope `id` as often as it enters it.
fn is_balanced(function: FunctionValue<'_>, id: MarkerId) -> bool {
    let (blocks, steps) = survey::flow(function, |call| {
        Site::read(call).filter(|site| site.word.id == id).map(|site| survey::effect_of(site.word))
    });
    scopes::pair(&blocks, steps.len()).effect == Some(Effect::default())
}
