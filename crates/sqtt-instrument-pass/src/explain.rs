//! `SQTT_EXPLAIN`: what became of each function, and why.

use std::{fmt::Write as _, io::Write as _};

use marker_format::{MarkerId, MarkerKind};
use rustc_hash::FxHashMap;

use crate::{
    Unit,
    late::Verdict,
    ledger::{Entry, Ledger},
    placeholder::Site,
    plan::{
        config::Threshold,
        filter,
        select::{Placement, Size},
    },
};

pub fn print(unit: &Unit<'_, '_>, ledger: &Ledger, verdicts: &FxHashMap<MarkerId, Verdict>, sites: &[Site<'_>]) {
    let mut copies = FxHashMap::<MarkerId, usize>::default();
    sites.iter().filter(|site| !site.word.exit).for_each(|site| *copies.entry(site.word.id).or_default() += 1);

    let mut rows: Vec<_> = ledger
        .entries()
        .map(|(id, entry)| {
            let copies = copies.get(&id).copied().unwrap_or(0);
            let name = filter::readable(&entry.marker.name).escape_debug().to_string();
            let source = entry.marker.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
            (
                copies == 0,
                format!("{name}{source}: {}", reason(entry, verdicts.get(&id), unit.config.threshold, copies)),
            )
        })
        .collect();
    rows.sort_by_key(|&(pruned, _)| pruned);

    let (file, triple) = (unit.module.get_source_file_name().to_string_lossy(), unit.module.get_triple());
    let pruned = rows.iter().filter(|(pruned, _)| *pruned).count();
    let machine = crate::gpu::processor(unit.module).filter(|_| unit.on_gpu);
    let machine = machine.unwrap_or_else(|| triple.as_str().to_string_lossy().into_owned());
    let mut text = format!("sqtt: {file} for {machine}: {} marked, {pruned} pruned\n", rows.len() - pruned);
    if unit.config.threshold.is_none() {
        text += "  no function is marked unless SQTT_INSTRUMENT_FUNCTIONS is set\n";
    }
    for (pruned, row) in rows {
        _ = writeln!(text, "  {}  {row}", if pruned { "pruned" } else { "marked" });
    }
    // One write, so that the jobs of a parallel build do not interleave.
    _ = std::io::stderr().write_all(text.as_bytes());
}

fn reason(entry: &Entry, verdict: Option<&Verdict>, threshold: Option<Threshold>, copies: usize) -> String {
    let Threshold { limit, weighted } = threshold.unwrap_or(Threshold { limit: 0, weighted: false });
    let judged = |size: Size| {
        let (value, when) = match size {
            Size::BeforeInlining(value) => (value, "before"),
            Size::Optimised(value) => (value, "after"),
        };
        let (measure, not) = (if weighted { "cost" } else { "size" }, if size.exceeds(limit) { "" } else { "not " });
        format!("{measure} {value} {when} optimisation is {not}above {limit}")
    };
    let places = match copies {
        0 => "but its code was removed as unused".to_owned(),
        1 => "in 1 place".to_owned(),
        _ => format!("in {copies} places"),
    };
    match (verdict, entry.placement) {
        _ if entry.marker.kind != MarkerKind::Function => format!("named in the source, {places}"),
        (Some(verdict), _) if verdict.torn => {
            format!("{}, but an inlined copy of it no longer has both ends", judged(verdict.size))
        }
        (Some(verdict), _) if verdict.kept => format!("{}, {places}", judged(verdict.size)),
        (Some(verdict), _) => judged(verdict.size),
        (None, Placement::Filtered) => "left out by an include or exclude pattern".into(),
        (None, Placement::Musttail) => "it has a musttail call, which nothing may follow".into(),
        (None, Placement::FoldsAway) => "it is a thread index or a barrier of the runtime, which folds away".into(),
        (None, Placement::Forwards) => "it calls another variant of the same constructor or destructor".into(),
        (None, Placement::NoFrame) => "it is naked or a coroutine".into(),
        (None, Placement::PassesScope) => "it opens or closes a scope for its caller".into(),
        (None, _) => judged(Size::BeforeInlining(entry.size)),
    }
}
