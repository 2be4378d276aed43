//! The page as one file, with as many views and tiles as its budget allows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;

use capture::Reader;
use marker_resolver::{Capture, ScopeKind, Unit, Verdict};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_analysis::wording::count;

use super::budget::{self, Budget};
use super::data::{Dispatch, Examples, Occurrence, Page, View};
use super::document::{self, Parts};
use super::tiling::{Load, Tiles};
use super::view::Viewer;
use crate::output::OutputFile;
use crate::{Error, Result};

/// The costliest loops, scopes, findings and waits, of which a file holds the slowest and the median occurrence.
const CHOSEN: usize = 4;
/// The slowest wave is held whole if it touches no more tiles than this.
const WAVE_TILES: usize = 24;
/// Tiles that follow each other are decoded together, up to this many.
const TILES_AT_ONCE: usize = 8;

/// A trace's index, and the tile's within it.
type TileId = (usize, usize);

/// What [`html_page`] did.
#[derive(Debug)]
pub struct PageExport {
    /// Of the whole capture.
    pub verdict: Verdict,
    /// The source files of which the page holds lines.
    pub source_files: BTreeSet<String>,
}

/// Writes the page to `path`. It holds the lines of source around the code that ran.
pub fn html_page(capture: &Capture, path: &Path, title: &str) -> Result<PageExport> {
    OutputFile::write(path, |file| {
        let mut viewer = Viewer::new(capture);
        let (whole, tiles, verdict) = viewer.whole(capture)?;
        let mut page = Page::new(capture, title);
        let mut parts = Parts::default();
        parts.add("views/all".to_owned(), &document::pack(&whole));

        let mut source_files = BTreeSet::from_iter(whole.source_files.iter().cloned());
        let dispatches = &whole.timeline.dispatches;
        let wanted = if dispatches.len() > 1 { by_interest(dispatches) } else { Vec::new() };
        // Where some instructions are left out anyway, the dispatches keep a third of the room.
        let is_shared = !wanted.is_empty() && verdict.instructions > budget::FILE_INSTRUCTIONS;
        let limit = if is_shared { budget::FILE_BYTES / 3 * 2 } else { budget::FILE_BYTES };
        page.notes.extend(add_tiles(capture, &whole, &tiles, limit, &mut parts)?);

        let (budget, mut added) = (Budget::for_one_of(wanted.len().min(budget::DISPATCHES)), 0);
        for &number in wanted.iter().take(budget::DISPATCHES) {
            let view = viewer.dispatch(capture, number, budget)?;
            if !parts.add_within(budget::FILE_BYTES, format!("views/{number}"), &document::pack(&view)) {
                break;
            }
            source_files.extend(view.source_files);
            added += 1;
        }
        if added < wanted.len() {
            let what = if capture.unit() == Unit::Cycles { "dispatches" } else { "processes" };
            page.notes.push(format!(
                "The first view sums up all {} {what}. The {added} longest by kernel have their own; sqtt view has all.",
                count(wanted.len() as u64)
            ));
        }
        file.write_all(document::text(&Page { parts: Some(parts), ..page }).as_bytes())
            .map_err(Error::writing(path))?;
        Ok(PageExport { verdict, source_files })
    })
}

/// The longest dispatch of each kernel, then the second longest of each, and so on.
fn by_interest(dispatches: &[Dispatch]) -> Vec<usize> {
    let mut order: Vec<_> = dispatches.iter().collect();
    order.sort_by_key(|dispatch| Reverse(dispatch.length));
    let mut seen = FxHashMap::<_, usize>::default();
    let rank = |dispatch: &Dispatch| {
        let count = seen.entry(dispatch.kernel.clone()).or_default();
        (std::mem::replace(count, *count + 1), dispatch.number)
    };
    let mut ranked: Vec<_> = order.into_iter().map(rank).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, number)| number).collect()
}

/// Adds tiles, the most telling first, while the file stays within `limit`. Says which if that is not all of them.
fn add_tiles(capture: &Capture, view: &View, tiles: &Tiles, limit: usize, parts: &mut Parts) -> Result<Option<String>> {
    let highlights = highlights(view, tiles);
    let of_trace = |(trace, count)| (0..count).map(move |tile| (trace, tile));
    let all = || tiles.tilings.iter().map(|tiling| tiling.loads.len()).enumerate().flat_map(of_trace);
    let load = |&(trace, tile): &TileId| tiles.tilings[trace].loads[tile];
    let sum = |ids: &mut dyn Iterator<Item = TileId>| ids.map(|id| load(&id)).fold(Load::default(), Load::plus);

    let (mut seen, mut taken) = (FxHashSet::default(), Load::default());
    let fits = |id: &TileId| {
        taken = taken.plus(load(id));
        taken.instructions <= budget::FILE_INSTRUCTIONS && taken.spans <= budget::FILE_SPANS + 2 * taken.instructions
    };
    let ranked = highlights.iter().flat_map(|(_, ids)| ids.iter().copied()).chain(all());
    let wanted: Vec<_> = ranked.filter(|&id| seen.insert(id)).take_while(fits).collect();
    let made = make_tiles(capture, tiles, &wanted)?;
    let add = |id: &TileId| parts.add_within(limit, format!("tiles/{}/{}", id.0, id.1), &made[id]);
    let held: BTreeSet<_> = wanted.into_iter().take_while(add).collect();
    if held.len() == all().count() {
        return Ok(None);
    }

    let (part, whole) = (sum(&mut held.iter().copied()), sum(&mut all()));
    let amount = match whole.instructions {
        0 => format!("{} of {} slices", count(part.spans), count(whole.spans)),
        all => format!("{} of {} instructions", count(part.instructions), count(all)),
    };
    let is_held = |ids: &[TileId]| ids.iter().all(|id| held.contains(id));
    let mut named: Vec<_> = highlights.iter().filter(|(_, ids)| is_held(ids)).map(|(name, _)| name.as_str()).collect();
    named.extend(held.contains(&(0, 0)).then_some("the start of the capture"));
    Ok(Some(format!(
        "The timeline in this file holds {amount}, where its axis is green: {}. The tables count all, and sqtt view shows all.",
        named.join("; ")
    )))
}

/// What a file that cannot hold everything should hold, in words and in tiles.
fn highlights(view: &View, tiles: &Tiles) -> Vec<(String, Vec<TileId>)> {
    let tiles_of = |it: &Occurrence| {
        let trace = it.trace as usize;
        tiles.tilings[trace].tiles_of(it.begin..it.begin + it.length).map(move |tile| (trace, tile))
    };
    // Of a long occurrence, only the start.
    let both = |it: &Examples| tiles_of(&it.slowest).take(2).chain(tiles_of(&it.median).take(2)).collect();
    let listed = || view.scopes.iter().filter(|scope| scope.cost.is_some());
    let mut highlights = Vec::new();
    for found in view.loops.iter().take(CHOSEN) {
        let address = view.instructions[found.header].address.unwrap_or(0);
        highlights.extend(
            found.examples.map(|it| (format!("the slowest and median trip of the loop at {address:#x}"), both(&it))),
        );
    }
    let mut scopes: Vec<_> =
        listed().filter(|scope| !matches!(scope.kind, ScopeKind::Kernel | ScopeKind::Loop)).collect();
    scopes.sort_by_key(|scope| Reverse(scope.cost.as_ref().map(|cost| cost.total)));
    for scope in scopes.into_iter().take(CHOSEN) {
        highlights.extend(scope.examples.map(|it| (format!("the slowest and median of {}", scope.short), both(&it))));
    }
    if let Some(examples) = listed().find(|scope| scope.kind == ScopeKind::Kernel).and_then(|kernel| kernel.examples) {
        let all: Vec<_> = tiles_of(&examples.slowest).collect();
        let name = if all.len() <= WAVE_TILES { "the slowest wave" } else { "the start of the slowest wave" };
        highlights.push((name.to_owned(), all.into_iter().take(WAVE_TILES).collect()));
    }
    let findings = view.answers.iter().flat_map(|answer| &answer.findings).filter_map(|it| it.instructions.first());
    let waits = view.waits.iter().map(|wait| &wait.instruction).take(CHOSEN);
    let examples =
        findings.take(CHOSEN).chain(waits).filter_map(|&instruction| view.instructions[instruction].examples);
    let ids: Vec<_> = examples.flat_map(|it| both(&it)).collect();
    highlights
        .extend((!ids.is_empty()).then(|| ("the slowest and median of the top findings and waits".to_owned(), ids)));
    highlights
}

fn make_tiles(capture: &Capture, tiles: &Tiles, wanted: &[TileId]) -> Result<BTreeMap<TileId, Vec<u8>>> {
    let mut ids = wanted.to_vec();
    ids.sort_unstable();
    let runs: Vec<_> = ids.chunk_by(|a, b| (a.0, a.1 + 1) == *b).flat_map(|run| run.chunks(TILES_AT_ONCE)).collect();
    let make =
        |reader: &mut Reader, run: &&[TileId]| tiles.make(capture, reader, run[0].0, run[0].1..run[0].1 + run.len());
    let threads = capture.options().threads.map_or(0, NonZeroUsize::get);
    let made: Vec<_> = match rayon::ThreadPoolBuilder::new().num_threads(threads).build() {
        Ok(pool) => pool.install(|| runs.par_iter().map_init(Reader::default, make).collect::<Result<_>>())?,
        Err(_) => runs.iter().map(|run| make(&mut Reader::default(), run)).collect::<Result<_>>()?,
    };
    Ok(ids.iter().copied().zip(made.into_iter().flatten()).collect())
}
