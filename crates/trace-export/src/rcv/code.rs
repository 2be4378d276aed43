//! code.json, which the waves refer to by row, and the copies of the source files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;

use marker_resolver::{Capture, ObjectId, Place, Source};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use trace_analysis::explain::Explanation;
use trace_analysis::{Cost, Stats, StatsRow, file_name};

use super::VERSION;
use super::kernels::Kernels;
use super::list::write_json;

/// Rows of code.json.
pub(super) struct Code {
    lines: FxHashMap<Place, u32>,
    /// The last row, for instructions whose address is unknown. rocprofv3 charges them to the first function.
    unknown: u32,
    /// For each wait, the accesses that it covered, each with the 0 that the format has after it.
    pub loads: BTreeMap<u32, Vec<(u32, u8)>>,
}

impl Code {
    pub fn new(stats: &Stats, explanation: &Explanation) -> Code {
        let lines: FxHashMap<_, _> =
            stats.rows.iter().zip(0..).filter(|(row, _)| !row.is_label).map(|(row, line)| (row.place, line)).collect();
        let mut loads = BTreeMap::<_, BTreeSet<_>>::new();
        for wait in explanation.kernels.iter().flat_map(|kernel| &kernel.waits) {
            for access in &wait.accesses {
                if let (Some(&wait), Some(&load)) = (lines.get(&wait.site.place), lines.get(&access.site.place)) {
                    loads.entry(wait).or_default().insert(load);
                }
            }
        }
        let loads = loads.into_iter().map(|(wait, loads)| (wait, loads.into_iter().map(|load| (load, 0)).collect()));
        Code { lines, unknown: stats.rows.len() as u32, loads: loads.collect() }
    }

    pub fn line(&self, place: Option<Place>) -> u32 {
        place.and_then(|place| self.lines.get(&place)).map_or(self.unknown, |&line| line)
    }
}

pub(super) fn write_code(folder: &Path, capture: &Capture, stats: &Stats, kernels: &Kernels) -> io::Result<()> {
    // The viewer takes 0 for no object at all, so one without a load ID needs a number.
    let objects: BTreeSet<_> = stats.rows.iter().map(|row| row.place.object).chain(kernels.objects()).collect();
    let load_id = |object| capture.object(object).load_id().0;
    let spare = objects.iter().map(|&object| load_id(object)).max().unwrap_or(0);
    let number = |object: ObjectId| match load_id(object) {
        0 => spare.saturating_add(objects.range(..=object).count() as u64),
        id => id,
    };

    let mut rows = Vec::new();
    for row in &stats.rows {
        let (Cost { hits, latency, stall, idle, .. }, object) = (row.cost, number(row.place.object));
        rows.push((&*row.instruction, 0, rows.len(), &*row.source, object, row.address, hits, latency, stall, idle));
    }
    rows.push(("; unknown address", 0, rows.len(), "", 0, 0, 0, 0, 0, 0));
    let code = json!({
        "version": VERSION,
        "header": ["ISA", "_", "LineNumber", "Source", "Codeobj", "Vaddr", "Hit", "Latency", "Stall", "Idle"],
        "code": rows,
        "sqtt_funcmap": kernels.funcmap_rows(capture, number),
    });
    write_json(&folder.join("code.json"), &code)
}

/// The source files of the listed code, by their recorded paths.
pub(super) fn sources(capture: &Capture, stats: &Stats) -> BTreeMap<Arc<str>, Source> {
    let mut sources = BTreeMap::new();
    for &StatsRow { place, .. } in stats.rows.iter().filter(|row| !row.is_label) {
        let frames = capture.code(place.object).frames(place.address);
        for line in frames.iter().filter_map(|frame| frame.location.as_ref()?.whole_line()) {
            sources.entry(line.file).or_insert_with_key(|file| capture.source_of(place.object, file));
        }
    }
    sources
}

/// Copies the files that are plausibly the source, and lists them in a tree of their recorded paths.
pub(super) fn write_sources(folder: &Path, sources: &BTreeMap<Arc<str>, Source>) -> io::Result<()> {
    let mut tree = json!({});
    for (number, (file, source)) in sources.iter().enumerate() {
        let Some(lines) = source.shareable().map(|file| &file.lines) else { continue };
        let name = format!("source_{number}_{}", file_name(file).chars().take(50).collect::<String>());
        fs::write(folder.join(&name), lines.join("\n") + "\n")?;
        let root = file.starts_with('/').then_some("/");
        let parts = root.into_iter().chain(file.split('/').filter(|part| !part.is_empty()));
        *parts.fold(&mut tree, |node, part| {
            if !node.is_object() {
                *node = json!({});
            }
            &mut node[part]
        }) = Value::from(name);
    }
    write_json(&folder.join("snapshots.json"), &tree)
}
