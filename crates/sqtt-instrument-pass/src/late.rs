//! After optimisation: lowering the placeholders, and saying what they cost.

use crate::{
    Unit, explain, gpu, host,
    ledger::{self, Ledger},
    llvm::{Result, shim},
    placeholder,
    plan::{config::Selection, cost::Cost, listing::Listing},
    trial::Trial,
    user,
};

pub fn run(unit: &Unit<'_, '_>) -> Result {
    let Some(mut ledger) = Ledger::take(unit.module) else {
        shim::error(
            unit.module,
            "!sqtt.ledger is damaged: was the module linked or marked by another pass in between?",
        );
        return Ok(());
    };
    let plain = ledger::take_texts(unit.module, ledger::PLAIN_ASSEMBLY).pop();
    // Unrolling and constant propagation may have made more names constant.
    user::resolve(unit, &mut ledger)?;
    user::reject_unresolved(unit.module);
    let sites = placeholder::sites(unit.module);
    let entered: Vec<_> = sites.iter().filter(|site| !site.word.exit).map(|site| site.word.id).collect();
    let funcmap = if unit.on_gpu {
        gpu::lower(unit, &ledger, &sites)?
    } else {
        host::lower(unit, &ledger, sites)?;
        unit.finish("");
        Default::default()
    };
    placeholder::erase_declaration(unit.module);

    let warns = matches!(unit.config.selection, Some(Selection::Above(_))) && unit.config.watches_cost();
    let listings = plain.filter(|_| warns || unit.config.explain.is_some()).and_then(|plain| {
        let (gpu, marked) = (gpu::target(unit.module)?, Trial::of(unit).into_assembly()?);
        Some((Listing::parse(&plain, gpu), Listing::parse(&marked, gpu)))
    });
    let costs = listings.as_ref().map(|(plain, marked)| Cost::of_each(plain, marked)).unwrap_or_default();
    if let Some(length) = unit.config.explain {
        explain::print(unit, length, &costs, &ledger, &entered);
    }
    if warns {
        explain::warn_of(&costs, &funcmap);
    }
    Ok(())
}
