//! Phrases that `explain` and `diff` share.

use std::collections::BTreeMap;
use std::io::{self, Write};

use code_object::Location;
use trace_analysis::explain::{BestMatrixUse, KernelResources};
use trace_analysis::pipeline::SimdUnit;
pub use trace_analysis::wording::amount;
use trace_analysis::wording::{count, counted, percentage};
use trace_analysis::{Class, printable};

use crate::terminal;

/// Longer lines of prose are hard to read, however wide the terminal is.
const WIDEST_PROSE: usize = 120;

/// How many columns a line of prose may fill.
pub fn prose_width() -> usize {
    terminal::width().map_or(WIDEST_PROSE, |width| width.min(WIDEST_PROSE))
}

/// Writes `text` indented, in as many lines as it needs.
pub fn paragraph(out: &mut dyn Write, indent: usize, text: &str) -> io::Result<()> {
    writeln!(out, "{}", terminal::wrap(&(" ".repeat(indent) + &printable(text)), prose_width()))
}

/// `file:line` without the folders; empty for none.
pub fn short_source(source: Option<&Location>) -> String {
    source.map(Location::short).unwrap_or_default()
}

/// A loop by its source line, or else by an address.
pub fn loop_name(source: Option<&Location>, address: u64) -> String {
    source.map_or_else(|| format!("at {address:#x}"), Location::short)
}

/// Such as `0x1f40-0x25cc  gemm.py:89  (depth 2)`.
pub fn loop_place([first, last]: [u64; 2], source: Option<&Location>, depth: usize) -> String {
    let source = source.map(|source| format!("  {}", source.short())).unwrap_or_default();
    let nested = if depth > 0 { format!("  (depth {})", depth + 1) } else { String::new() };
    format!("{first:#x}-{last:#x}{source}{nested}")
}

/// Such as `32 matrix, 88 VALU, 10 VMEM (2 to scratch)`.
pub fn mix(mix: &BTreeMap<Class, f64>, scratch_accesses: f64) -> String {
    let part = |(&class, each): (&Class, &f64)| {
        let scratch = (class == Class::Vmem && scratch_accesses > 0.0)
            .then(|| format!(" ({} to scratch)", amount(scratch_accesses)));
        format!("{} {}{}", amount(*each), class.name(), scratch.unwrap_or_default())
    };
    Vec::from_iter(mix.iter().map(part)).join(", ")
}

/// What a loop's instructions allow the matrix unit.
pub fn best_matrix_use(best: BestMatrixUse) -> String {
    match best.limited_by {
        SimdUnit::Matrix => "this mix could keep the matrix unit always busy".to_owned(),
        unit => format!("{} work limits this mix to a matrix use of {}", unit.name(), percentage(best.usage)),
    }
}

/// A kernel's registers and memory, each as a few words.
pub fn resource_facts(resources: &KernelResources) -> Vec<String> {
    let some = |figure: Option<u32>| figure.filter(|&figure| figure > 0).map(u64::from);
    let agprs = some(resources.agprs).map(|agprs| format!(" with {}", counted(agprs, "AGPR"))).unwrap_or_default();
    let facts = [
        Some(counted(resources.vgprs.into(), "VGPR") + &agprs),
        some(resources.sgprs).map(|sgprs| counted(sgprs, "SGPR")),
        some(Some(resources.lds_bytes)).map(|bytes| format!("{} B LDS", count(bytes))),
        some(resources.scratch_bytes).map(|bytes| format!("{} B scratch", count(bytes))),
        resources.scratch_bytes.is_none().then(|| "scratch".to_owned()),
        some(resources.spilled_vgprs).map(|vgprs| counted(vgprs, "spilled VGPR")),
        some(resources.spilled_sgprs).map(|sgprs| counted(sgprs, "spilled SGPR")),
        some(resources.workgroup_size).map(|threads| counted(threads, "thread")),
    ];
    facts.into_iter().flatten().collect()
}
