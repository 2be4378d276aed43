//! Renumbering at the end of a full LTO link, where all units are in one module at last.
//!
//! The units are already right as they are, with hashed IDs. Small IDs make their markers shorter.

use gpu_table::Gpu;
use inkwell::{module::Module, values::InstructionValue};
use marker_format::{Funcmap, Lookup, Word};
use rustc_hash::FxHashMap;

use super::{
    section,
    text::{self, Dialect, Written},
};
use crate::{
    FINISHED, Unit, ledger,
    llvm::{self, FunctionExt, InstructionExt, shim},
    plan::{
        config::Ids,
        number::{self, Numbering, OUT_OF_IDS},
    },
    user,
};

fn lowered<'c>(module: &Module<'c>) -> impl Iterator<Item = (InstructionValue<'c>, Written)> {
    llvm::definitions(module).flat_map(FunctionExt::instructions).filter_map(|call| {
        // A trace intrinsic is left only in a unit that was compiled without the plugin.
        let of_intrinsic =
            || user::is_marker(call).then(|| call.intrinsic().map(|_| Written::Foreign(call.operand(0).constant())));
        Some((call, call.assembly().and_then(|assembly| text::written(&assembly)).or_else(|| of_intrinsic()?)?))
    })
}

/// Keeps `numbering` clear of the user's words that are instructions already.
pub fn avoid_foreign_words(module: &Module<'_>, numbering: &mut Numbering) {
    for (_, written) in lowered(module) {
        if let Written::Foreign(word) = written {
            numbering.avoid(word);
        }
    }
}

/// Says whether the module may have changed.
pub fn renumber(unit: &Unit<'_, '_>) -> bool {
    let old = Funcmap::parse(ledger::texts(unit.module, FINISHED).join("\0").as_bytes());
    let generation = super::target(unit.module).and_then(Gpu::generation);
    let Some(generation) = generation.filter(|_| unit.config.ids != Ids::Hash && old.markers().next().is_some()) else {
        return false;
    };
    if let Err(message) = rewrite(unit, Dialect { generation, clock: old.clock }, &old) {
        shim::error(unit.module, &message);
    }
    true
}

fn rewrite(unit: &Unit<'_, '_>, dialect: Dialect, old: &Funcmap) -> Result<(), String> {
    if old.mixed_clocks {
        return Err("the units being linked were compiled with different SQTT_SHADER_CLOCK_BITS or _SHIFT".into());
    }
    let listed = |(call, written)| match written {
        Written::Listed(word) if word != Word::EXIT => Some((call, word)),
        _ => None,
    };
    let markers: Vec<_> = lowered(unit.module).filter_map(listed).collect();
    let mut numbering = Numbering::new(dialect.clock, None);
    avoid_foreign_words(unit.module, &mut numbering);

    let mut new = Funcmap::default();
    (new.clock, new.wave_size, new.kernels) = (old.clock, old.wave_size, old.kernels.clone());
    let mut new_ids = FxHashMap::default();
    for old_id in number::busiest_first(markers.iter().map(|(_, word)| word.id)) {
        let marker = match old.lookup(old_id) {
            Lookup::Found(marker) => marker,
            Lookup::Ambiguous([one, other, ..]) => {
                let (one, other) = (&one.name, &other.name);
                return Err(format!(
                    "{one:?} and {other:?} hash to one ID: rename one, or lower SQTT_SHADER_CLOCK_BITS"
                ));
            }
            _ => return Err(format!("marker {old_id} is in no unit's funcmap")),
        };
        let id = numbering.assign(marker, None).ok_or(OUT_OF_IDS)?;
        new.insert(id, marker.clone());
        new.access_bytes.extend(old.access_bytes.get(&old_id).map(|&bytes| (id, bytes)));
        new.partial.extend(old.partial.contains(&old_id).then_some(id));
        new_ids.insert(old_id, id);
    }
    for (call, word) in markers {
        let gated = call.assembly().is_some_and(|assembly| text::is_gated(&assembly));
        let [from, to] = [word, Word { id: new_ids[&word.id], ..word }].map(|word| dialect.listed(word, gated));
        let assembly = call.assembly().filter(|assembly| assembly.contains(&from));
        let assembly = assembly.ok_or("a unit was compiled for another GPU or with another version of the plugin")?;
        call.set_assembly(&assembly.replacen(&from, &to, 1));
    }
    shim::erase_named_metadata(unit.module, FINISHED);
    section::write(unit, &new);
    section::guard(unit.module);
    Ok(())
}
