//! The text for two builds without traces.

use std::io::{self, Write};

use trace_analysis::diff::{CompiledChange, Pair};
use trace_analysis::explain::CompiledLoop;
use trace_analysis::wording::percentage;

use super::phrases::{arrow, gpus_differ, mix_changes, resource_changes, write_names};
use crate::extent::Extent;
use crate::table::counted;
use crate::wording::{loop_name, mix, paragraph};

const MOST_LOOPS: usize = 4;

pub fn write(out: &mut dyn Write, kernels: &[CompiledChange], extent: Extent) -> io::Result<()> {
    let shown = kernels.iter().take_while(|kernel| kernel.is_changed || extent == Extent::All).count();
    for (index, kernel) in kernels[..shown].iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_kernel(out, kernel, extent)?;
    }
    match kernels.len() - shown {
        0 => Ok(()),
        others => {
            let are_known = kernels[shown..].iter().all(|it| it.kernels.a.resources.is_some());
            let resources = if are_known { "resources and " } else { "" };
            writeln!(out, "{} with the same {resources}instruction mix", counted(others as u64, "kernel"))
        }
    }
}

fn write_kernel(out: &mut dyn Write, change: &CompiledChange, extent: Extent) -> io::Result<()> {
    let kernels = change.kernels.as_ref();
    write_names(out, kernels.map(|kernel| &*kernel.name))?;
    if kernels.a.target != kernels.b.target {
        paragraph(out, 2, &gpus_differ(kernels.map(|kernel| &*kernel.target)))?;
    }
    let resources = resource_changes(kernels.map(|kernel| (kernel.resources, &kernel.occupancy)));
    let resources = match kernels.map(|kernel| kernel.resources.is_some()) {
        Pair { a: true, b: true } if resources.is_empty() => "the same resources".to_owned(),
        Pair { a: true, b: true } => resources.join("; "),
        Pair { .. } => "the resources cannot be compared without a kernel descriptor in both".to_owned(),
    };
    paragraph(out, 2, &resources)?;
    let mixes = mix_changes(kernels.map(|kernel| &kernel.mix), kernels.map(|kernel| kernel.scratch_accesses));
    paragraph(out, 2, &format!("in all: {mixes}"))?;
    change.loops.iter().take(extent.most(MOST_LOOPS)).try_for_each(|loops| paragraph(out, 2, &loop_change(loops)))
}

fn loop_change(loops: &Pair<Option<CompiledLoop>>) -> String {
    let name = |found: &CompiledLoop| loop_name(found.source.as_ref(), found.addresses[0]);
    let alone = |found: &CompiledLoop, side| {
        format!("loop {}, only in {side}: {}", name(found), mix(&found.mix, found.scratch_accesses))
    };
    let both = match loops {
        Pair { a: Some(a), b: Some(b) } => Pair { a, b },
        Pair { a: Some(a), b: None } => return alone(a, 'A'),
        Pair { a: None, b } => return b.as_ref().map(|b| alone(b, 'B')).unwrap_or_default(),
    };
    let mixes = mix_changes(both.map(|found| &found.mix), both.map(|found| found.scratch_accesses));
    let best = both.map(|found| found.best_matrix_use.map(|best| percentage(best.usage)));
    let best = (best.a.is_some() || best.b.is_some())
        .then(|| format!("; best matrix use {}", arrow(best.map(|usage| usage.unwrap_or("none".to_owned())))));
    format!("loop {}: {mixes}{}", arrow(both.map(name)), best.unwrap_or_default())
}
