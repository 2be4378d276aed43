//! What the page draws. web/page/data.d.ts is the other side, and explains each field.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use marker_resolver::{Capture, Grade, ScopeKind, Unit};
use serde::{Serialize, Serializer};

use super::activity::LANES;
use super::budget::clipped;
use super::document::Parts;

#[derive(Serialize)]
pub(super) struct Page {
    pub title: String,
    pub unit: Unit,
    pub filter: Option<String>,
    pub notes: Vec<String>,
    pub parts: Option<Parts>,
}

impl Page {
    /// As a server sends it, without parts.
    pub fn new(capture: &Capture, title: &str) -> Page {
        fn numbered(what: &str, numbers: &[impl Display]) -> Option<String> {
            let numbers: Vec<_> = numbers.iter().map(ToString::to_string).collect();
            (!numbers.is_empty()).then(|| format!("{what} {}", numbers.join(", ")))
        }
        let options = capture.options();
        let kernel = options.kernel.as_ref().map(|name| format!("kernels with “{}”", clipped(name)));
        let limits = [kernel, numbered("dispatch", &options.dispatches), numbered("engine", &options.engines)];
        let limits: Vec<_> = limits.into_iter().flatten().collect();
        let filter = (!limits.is_empty()).then(|| format!("Only {}", limits.join("; ")));
        Page { title: clipped(title), unit: capture.unit(), filter, notes: Vec::new(), parts: None }
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct View {
    pub is_preview: bool,
    pub verdict: Verdict,
    pub total: u64,
    pub answers: Vec<Answer>,
    pub scopes: Vec<Scope>,
    pub flame: Vec<(usize, usize, u64, u64)>,
    pub timeline: Timeline,
    pub lines: Vec<Line>,
    pub instructions: Vec<Instruction>,
    pub loops: Vec<Loop>,
    pub waits: Vec<Wait>,
    pub source_files: Vec<String>,
    pub notes: Notes,
}

#[derive(Default, Serialize)]
pub(super) struct Verdict {
    pub grade: Grade,
    pub facts: Vec<(&'static str, u64)>,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Default, Serialize)]
pub(super) struct Notes {
    pub functions: Vec<String>,
    pub timeline: Vec<String>,
    pub code: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Answer {
    pub kernel: String,
    pub bound: Option<Bound>,
    pub lacks_code: bool,
    pub limiter: Option<String>,
    pub findings: Vec<Finding>,
    pub counters: Vec<(String, u64)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Bound {
    pub unit: usize,
    pub message: String,
    pub busy: u64,
    pub cycles: u64,
    pub idle: Vec<(&'static str, u64)>,
    pub main_loop: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct Finding {
    pub kind: &'static str,
    pub share: f64,
    pub gain: String,
    pub message: String,
    pub advice: String,
    pub evidence: Vec<(usize, f64, usize)>,
    pub instructions: Vec<usize>,
}

#[derive(Serialize)]
pub(super) struct Scope {
    pub name: String,
    pub short: String,
    pub kind: ScopeKind,
    pub source: Option<String>,
    pub hue: u16,
    pub line: Option<usize>,
    pub cost: Option<Cost>,
    pub examples: Option<Examples>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cost {
    pub calls: u64,
    pub calls_sign: &'static str,
    pub total: u64,
    pub own: u64,
    pub median: u64,
    pub slowest: u64,
    pub states: Option<[u64; 4]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Occurrence {
    pub trace: u32,
    pub slot: u16,
    pub depth: i8,
    pub begin: u64,
    pub length: u64,
}

impl Serialize for Occurrence {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.trace, self.slot, self.depth, self.begin, self.length).serialize(serializer)
    }
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Examples {
    pub slowest: Occurrence,
    pub median: Occurrence,
}

#[derive(Default, Serialize)]
pub(super) struct Timeline {
    pub length: u64,
    pub dispatches: Vec<Dispatch>,
    pub tracks: Vec<Track>,
    pub traces: Vec<Trace>,
}

#[derive(Serialize)]
pub(super) struct Dispatch {
    pub number: usize,
    pub label: String,
    #[serde(skip)]
    pub kernel: Option<Arc<str>>,
    pub begin: u64,
    pub length: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Track {
    pub engine: String,
    pub unit: String,
    pub simd: Option<u8>,
    pub name: String,
    pub has_instructions: bool,
    pub is_detailed: bool,
    pub depths: Vec<u8>,
    pub main_depth: u8,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Trace {
    pub number: usize,
    pub dispatch: usize,
    pub engine: String,
    pub offset: i64,
    pub cuts: Vec<u64>,
    pub scopes: Vec<usize>,
    pub loops: Vec<Option<usize>>,
    pub column_width: u64,
    pub slots: Vec<Slot>,
    pub units: BTreeMap<u16, String>,
    pub used_units: [bool; LANES],
    pub occupancy: Series,
    pub counters: Vec<Series>,
    pub losses: Vec<(u64, u64, String)>,
}

#[derive(Serialize)]
pub(super) struct Slot {
    pub slot: u16,
    pub track: usize,
    pub states: String,
    pub grain: u64,
    pub rows: BTreeMap<u8, Vec<Slice>>,
}

#[derive(Default, Serialize)]
pub(super) struct Series {
    pub name: String,
    pub width: u64,
    pub values: Vec<f64>,
}

pub(super) type Slice = (u64, u64, u32, u8, u64, u64, u64);

#[derive(Default, Serialize)]
pub(super) struct Line {
    pub number: u32,
    pub text: String,
    pub place: String,
    pub time: u64,
    pub scope: Option<usize>,
}

#[derive(Default, Serialize)]
pub(super) struct Instruction {
    pub object: usize,
    pub address: Option<u64>,
    pub text: String,
    pub time: u64,
    pub hits: u64,
    pub latency: u64,
    pub stall: u64,
    pub idle: u64,
    pub lines: Vec<usize>,
    pub scopes: Vec<usize>,
    pub target: Option<usize>,
    pub examples: Option<Examples>,
}

#[derive(Serialize)]
pub(super) struct Loop {
    pub kernel: String,
    pub time: u64,
    pub trips: f64,
    pub median: u64,
    pub slow: u64,
    pub header: usize,
    pub first: usize,
    pub last: usize,
    pub line: Option<usize>,
    pub examples: Option<Examples>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Wait {
    pub kernel: String,
    pub instruction: usize,
    pub is_barrier: bool,
    pub time: u64,
    pub causes: Vec<(usize, u64)>,
    pub unsure: u64,
}
