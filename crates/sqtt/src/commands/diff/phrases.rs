//! How a change is put in words.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::{self, Write};

use trace_analysis::diff::{Basis, Pair, TimeChange};
use trace_analysis::explain::{KernelResources, OccupancyLimit};
use trace_analysis::{Class, ShortNames, printable};

use super::NAME_WIDTH;
use crate::table::count;
use crate::terminal::Style;
use crate::wording::{amount, paragraph};

/// `A -> B`, or one of them if they read the same.
pub fn arrow(pair: Pair<impl Display>) -> String {
    let Pair { a, b } = pair.map(|side| side.to_string());
    if a == b { a } else { format!("{a} -> {b}") }
}

pub fn rounded(time: f64) -> String {
    count(time.round() as u64)
}

pub fn signed(time: f64) -> String {
    format!("{}{}", if time <= -0.5 { '-' } else { '+' }, rounded(time.abs()))
}

/// For a time that changed by `difference`.
pub fn style(difference: f64) -> Style {
    if difference > 0.0 { Style::Bad } else { Style::Good }
}

pub fn write_names(out: &mut dyn Write, names: Pair<&str>) -> io::Result<()> {
    let short = ShortNames::new([names.a, names.b], if names.a == names.b { NAME_WIDTH } else { NAME_WIDTH / 2 });
    writeln!(out, "{}", Style::Heading.paint(printable(&arrow(names.map(|name| short.get(name))))))
}

/// The first line of a comparison.
pub fn write_verdict(out: &mut dyn Write, time: &TimeChange) -> io::Result<()> {
    let verdict = match time.percent {
        percent if time.significant => style(percent).paint(format_args!(
            "B is {:.1}% {}",
            percent.abs(),
            if percent > 0.0 { "slower" } else { "faster" }
        )),
        0.0 => "no change".to_owned(),
        percent => format!("no change beyond the noise ({percent:+.1}%)"),
    };
    let what = match time.basis {
        Basis::Dispatch => "a dispatch takes",
        Basis::MatrixWork => "1,000 cycles of matrix work take",
        Basis::Wave => "a SIMD ends a wave every",
        Basis::Program => "the program takes",
    };
    let noise = time.noise.map_or("one sample of each".to_owned(), |noise| format!("noise ±{noise:.1}%"));
    writeln!(out, "  {verdict}: {what} {} {} ({noise})", arrow(time.times.map(rounded)), time.unit)?;
    if matches!(time.basis, Basis::MatrixWork | Basis::Wave) {
        paragraph(
            out,
            2,
            "A trace lacks the start or the end of its dispatch, so this takes the total work to be the same.",
        )?;
    }
    Ok(())
}

pub fn gpus_differ(targets: Pair<&str>) -> String {
    format!("The GPUs differ: A is {} and B is {}.", targets.a, targets.b)
}

/// Each figure of the resources and of the limit on occupancy that changed.
pub fn resource_changes(sides: Pair<(Option<KernelResources>, &OccupancyLimit)>) -> Vec<String> {
    let Pair { a, b } = sides.map(|(resources, occupancy)| {
        let figure = |get: fn(KernelResources) -> Option<u32>| resources.and_then(get).map(f64::from);
        [
            ("VGPRs", figure(|it| Some(it.vgprs))),
            ("AGPRs", figure(|it| it.agprs)),
            ("SGPRs", figure(|it| it.sgprs)),
            ("B LDS", figure(|it| Some(it.lds_bytes))),
            ("B scratch", figure(|it| it.scratch_bytes)),
            ("spilled VGPRs", figure(|it| it.spilled_vgprs)),
            ("spilled SGPRs", figure(|it| it.spilled_sgprs)),
            ("threads", figure(|it| it.workgroup_size)),
            ("waves fit a SIMD", occupancy.limit),
        ]
    });
    let known = a.into_iter().zip(b).filter_map(|((what, a), (_, b))| Some((what, Pair { a: a?, b: b? })));
    let changes = known.filter(|(_, it)| it.a != it.b).map(|(what, it)| format!("{} {what}", arrow(it.map(amount))));
    let limiters = sides.map(|(_, it)| Vec::from_iter(it.limiters.iter().map(|limiter| limiter.name())).join(" and "));
    let is_changed = limiters.a != limiters.b && !limiters.a.is_empty() && !limiters.b.is_empty();
    changes.chain(is_changed.then(|| format!("limited by {}", arrow(limiters)))).collect()
}

/// `scratch` is how many of the instructions access scratch memory.
pub fn mix_changes(mixes: Pair<&BTreeMap<Class, f64>>, scratch: Pair<f64>) -> String {
    let classes = BTreeSet::from_iter(mixes.a.keys().chain(mixes.b.keys()));
    let of_class = |class: &Class| (class.name(), mixes.map(|mix| mix.get(class).copied().unwrap_or(0.0)));
    let counts =
        classes.into_iter().map(of_class).chain([("scratch", scratch)]).map(|(name, pair)| (name, pair.map(amount)));
    let changes =
        Vec::from_iter(counts.filter(|(_, it)| it.a != it.b).map(|(name, it)| format!("{} {name}", arrow(it))));
    if changes.is_empty() { "the same instruction mix".to_owned() } else { changes.join(", ") + " instructions" }
}
