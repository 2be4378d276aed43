//! Where the time went, function by function.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use marker_resolver::time::StateCycles;
use marker_resolver::{Anchor, Build, Capture, Error, Location, Origin, Run, Scope, ScopeKind, Unit, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use crate::addresses::{AddressRow, AddressVisitor, Addresses};
use crate::profile::{Points, Spans};
use crate::{Profile, ReportVisitor};

/// A pair of markers takes a few tens of cycles on the GPU, and of nanoseconds on the CPU.
const SHORTEST_RELIABLE_SCOPE: u64 = 100;

/// The functions, scopes and points of a capture.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    /// Of every time here.
    pub unit: Unit,
    /// The sum of all self times. On the GPU, that is the lifetimes of the waves with instructions or markers.
    pub time: u64,
    /// Kernels, functions, loops, phases and scopes, by falling self time.
    pub functions: Vec<FunctionRow>,
    /// By falling count.
    pub points: Vec<PointRow>,
    /// Traced memory accesses, by source line. Their markers are not among the points.
    pub addresses: Vec<AddressRow>,
    /// Waves of which the trace holds only the start and the end. They are in `functions` if there are no others.
    pub other_waves: Vec<OtherWaves>,
    /// Of the pass that measured them.
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// A kernel, function, loop, phase or scope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct FunctionRow {
    /// Demangled.
    pub name: Arc<str>,
    /// `file:line` of its definition.
    pub source: Option<Location>,
    /// What it is.
    pub kind: ScopeKind,
    /// For a kernel, loop or phase: a fingerprint of its function's code. Builds that share a name have a row each.
    pub build: Option<Build>,
    /// For a kernel, loop or phase: where it begins in its code object.
    pub address: Option<u64>,
    /// How its spans are known. A function can be both called and inlined.
    pub origins: Vec<Origin>,
    /// For a kernel, its waves; for a loop, its entries. For inlined code and named scopes without markers, an estimate
    /// from the repeats of their instructions.
    pub calls: u64,
    /// There may have been more calls: the compiler made a loop of some, or marked the function in only some units.
    pub calls_partial: bool,
    /// The time in it and in what it calls. Recursive calls count once.
    pub total: u64,
    /// The time in it alone.
    #[serde(rename = "self")]
    pub own: u64,
    /// The median duration of a call. Percentiles are within about 3%.
    pub p50: u64,
    /// The 90th percentile.
    pub p90: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// The longest call.
    pub max: u64,
    /// How many of its spans were not seen to end.
    pub cut_off: u64,
    /// Its median call is so short that its own markers are much of it.
    pub too_short: bool,
    /// The split of `total`, as far as it was spent in waves with instructions.
    pub total_states: Option<StateCycles>,
    /// The same for the self time.
    #[serde(rename = "self_states")]
    pub own_states: Option<StateCycles>,
}

impl FunctionRow {
    /// Whether some of its calls were not counted, but worked out from how often its instructions repeat.
    pub fn has_estimated_calls(&self) -> bool {
        self.origins.iter().any(|origin| matches!(origin, Origin::Inline | Origin::User))
    }

    /// That of its [`Scope`].
    pub fn anchor(&self) -> Option<Anchor> {
        Some(Anchor { build: self.build?, address: self.address? })
    }
}

/// A point marker.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PointRow {
    /// Its name.
    pub name: Arc<str>,
    /// `file:line`.
    pub source: Option<Location>,
    /// How often it was passed.
    pub count: u64,
    /// The words that come with it.
    pub payload_words: usize,
    /// For a payload of one word.
    pub values: Option<Values>,
}

/// The payloads of a data marker, read as unsigned numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Values {
    /// The least.
    pub min: u32,
    /// Their mean.
    pub mean: f64,
    /// The largest.
    pub max: u32,
}

/// The waves of one kernel that have neither instructions nor markers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct OtherWaves {
    /// Its name.
    pub kernel: Arc<str>,
    /// A fingerprint of its code.
    pub build: Option<Build>,
    /// How many.
    pub waves: u64,
    /// Their lifetimes together.
    pub total: u64,
}

/// Sums the spans and points of all selected traces.
pub fn report(capture: &Capture) -> Result<Report, Error> {
    let (mut profile, mut addresses) = (Profile::default(), Addresses::default());
    let verdict = capture.run_in_lanes(
        |_| (ReportVisitor::default(), AddressVisitor::default()),
        |_, more| {
            profile.merge(more.0);
            addresses.merge(more.1);
            ControlFlow::Continue(())
        },
    )?;
    Ok(Report { addresses: addresses.into_rows(), ..profile.into_report(capture, verdict) })
}

impl Report {
    /// The builds that have a row whose name another build has too.
    pub fn ambiguous_builds(&self) -> BTreeSet<Build> {
        let mut by_name = BTreeMap::<&str, BTreeSet<Build>>::new();
        self.functions.iter().for_each(|row| by_name.entry(&row.name).or_default().extend(row.build));
        by_name.into_values().filter(|builds| builds.len() > 1).flatten().collect()
    }
}

impl Profile {
    /// Sorts and summarises. Ties are in order of name.
    pub fn into_report(mut self, capture: &Capture, verdict: Verdict) -> Report {
        // Most waves run on units that are not traced. Counted as the kernel's self time, they would drown the rest.
        // A part cannot tell whether there is a rest, and parts must add up.
        if self.spans.is_empty() && capture.options().part.is_none() {
            std::mem::swap(&mut self.spans, &mut self.bare);
        }
        let mut functions: Vec<_> = self.spans.into_iter().map(|(scope, spans)| function_row(scope, &spans)).collect();
        functions.sort_by_key(|row| Reverse(row.own));
        let mut points: Vec<_> = self.points.into_iter().map(|(scope, points)| point_row(scope, &points)).collect();
        points.sort_by_key(|row| Reverse(row.count));
        let other = |(scope, spans): (Scope, Spans)| OtherWaves {
            kernel: scope.name,
            build: scope.anchor.map(|anchor| anchor.build),
            waves: spans.durations.count(),
            total: spans.total(),
        };
        let time = functions.iter().map(|row| row.own).fold(0, u64::wrapping_add);
        Report {
            unit: capture.unit(),
            time,
            functions,
            points,
            addresses: Vec::new(),
            other_waves: self.bare.into_iter().map(other).collect(),
            verdict,
        }
    }
}

fn function_row(scope: Scope, spans: &Spans) -> FunctionRow {
    let origins: Vec<_> = Origin::ALL.into_iter().filter(|&origin| spans.origins & 1 << origin as u8 != 0).collect();
    let [p50, p90, p99] = [0.5, 0.9, 0.99].map(|fraction| spans.durations.percentile(fraction));
    let calls = spans.durations.count();
    FunctionRow {
        name: scope.name,
        source: scope.source,
        kind: scope.kind,
        build: scope.anchor.map(|anchor| anchor.build),
        address: scope.anchor.map(|anchor| anchor.address),
        calls,
        calls_partial: spans.partial,
        total: spans.total(),
        own: spans.own,
        p50,
        p90,
        p99,
        max: spans.durations.max(),
        cut_off: spans.cut_off,
        too_short: origins.contains(&Origin::Marker) && calls > 0 && p50 < SHORTEST_RELIABLE_SCOPE,
        origins,
        total_states: spans.states.map(|states| states.total),
        own_states: spans.states.map(|states| states.own),
    }
}

fn point_row(scope: Scope, points: &Points) -> PointRow {
    let values = points.values.map(|(count, min, max, sum)| Values { min, mean: sum as f64 / count as f64, max });
    PointRow {
        name: scope.name,
        source: scope.source,
        count: points.count,
        payload_words: points.payload_words,
        values,
    }
}
