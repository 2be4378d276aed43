//! What the page draws. web/page/data.d.ts is the other side, and explains each field.

use marker_resolver::{Grade, Unit};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Page {
    pub title: String,
    pub unit: Unit,
    pub verdict: Grade,
    pub facts: Vec<(&'static str, u64)>,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    pub views: Vec<PackedView>,
}

#[derive(Serialize)]
pub(super) struct PackedView {
    pub label: String,
    pub packed: String,
}

#[derive(Default, Serialize)]
pub(super) struct View {
    pub total: u64,
    pub scopes: Vec<Scope>,
    pub flame: Vec<(usize, usize, u64, u64)>,
    pub timeline: Timeline,
    pub lines: Vec<Line>,
    pub instructions: Vec<Instruction>,
    pub loops: Vec<Loop>,
    pub waits: Vec<Wait>,
    pub notes: Notes,
}

#[derive(Default, Serialize)]
pub(super) struct Notes {
    pub functions: Vec<String>,
    pub flame: Vec<String>,
    pub timeline: Vec<String>,
    pub code: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Scope {
    pub name: String,
    pub source: Option<String>,
    pub hue: u16,
    pub line: Option<usize>,
    pub cost: Option<Cost>,
}

#[derive(Serialize)]
pub(super) struct Cost {
    pub calls: u64,
    pub total: u64,
    pub own: u64,
    pub median: u64,
    pub states: Option<[u64; 4]>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Timeline {
    pub length: u64,
    pub tracks: Vec<Track>,
    pub state_width: u64,
    pub occupancy: Vec<f64>,
    pub occupancy_width: u64,
    pub losses: Vec<(u64, u64, String)>,
}

#[derive(Serialize)]
pub(super) struct Track {
    pub group: String,
    pub name: String,
    pub detailed: bool,
    pub rows: Vec<Vec<Slice>>,
    pub states: String,
}

pub(super) type Slice = (u64, u64, usize, u32, u8);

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
    pub address: Option<String>,
    pub text: String,
    pub hits: u64,
    pub latency: u64,
    pub stall: u64,
    pub idle: u64,
    pub lines: Vec<usize>,
    pub scopes: Vec<usize>,
    pub target: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct Loop {
    pub time: u64,
    pub trips: f64,
    pub median: u64,
    pub slow: u64,
    pub header: usize,
    pub first: usize,
    pub last: usize,
    pub line: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct Wait {
    pub instruction: usize,
    pub time: u64,
    pub loads: Vec<usize>,
    pub ambiguous: bool,
}
