//! Holds the decoder against what rocprofv3 wrote beside real traces. This needs neither code objects nor AMD's library.
//!
//! A `stats_*.csv` has both the listing of the kernels that ran and each instruction's figures. The traces are stitched
//! against the listing, and must give the figures.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gpu_table::Kind;
use trace_decoder::{Code, Cycles, Decoder, LoadId, Needs, Pc, Program, Sink, SiteId, Slot, WaveSegment};

use crate::race::{files, is_trace};

/// The listing does not say how long its last instruction is.
const SHORTEST_INSTRUCTION: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Figures {
    hits: u64,
    latency: u64,
    stall: u64,
    idle: u64,
}

impl Figures {
    /// What all versions of AMD's decoder agree on. They split a barrier's time and an end's drain differently.
    fn comparable(self, kind: Kind) -> Figures {
        match kind {
            Kind::Barrier => Figures { latency: self.latency + self.idle, ..Figures::default() },
            Kind::End => Figures { hits: self.hits, ..Figures::default() },
            _ => self,
        }
    }
}

struct Table(BTreeMap<Pc, (String, Figures)>);

impl Table {
    fn read(path: &Path) -> Result<Table> {
        let mut rows = BTreeMap::new();
        for row in csv::Reader::from_path(path)?.deserialize() {
            let (object, address, text, hits, latency, stall, idle, _source): (_, _, String, _, _, _, _, String) = row?;
            // A function's label has the address of its first instruction, which comes next and replaces it.
            rows.insert(Pc { object: LoadId(object), address }, (text, Figures { hits, latency, stall, idle }));
        }
        Ok(Table(rows))
    }
}

impl Code for &Table {
    fn instruction(&mut self, pc: Pc, text: &mut String) -> Option<u32> {
        text.push_str(&self.0.get(&pc)?.0);
        let next = self.0.range(pc..).nth(1).map(|(next, _)| *next).filter(|next| next.object == pc.object);
        next.map_or(SHORTEST_INSTRUCTION, |next| next.address - pc.address).try_into().ok()
    }
}

/// Sums rows as rocprofv3 does.
#[derive(Default)]
struct Sums {
    by_pc: BTreeMap<Pc, Figures>,
    unstitched: u64,
    /// By slot: when its wave's instructions so far had all ended.
    reached: BTreeMap<Slot, Cycles>,
}

impl Sink for Sums {
    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn wave(&mut self, segment: &WaveSegment<'_>, program: &Program) {
        let reached = self.reached.entry(segment.wave.slot).or_default();
        if segment.is_first {
            *reached = segment.wave.begin;
        }
        for row in segment.rows {
            self.unstitched += u64::from(row.site == SiteId::UNKNOWN);
            let figures = self.by_pc.entry(program.site(row.site).pc).or_default();
            figures.hits += 1;
            figures.latency += u64::from(row.duration);
            figures.stall += u64::from(row.stall);
            figures.idle += row.time.since(*reached);
            *reached = row.end().max(*reached);
        }
    }
}

/// Checks one table against the traces of its dispatch, and says what was compared.
fn check(csv: &Path, traces: &[&PathBuf]) -> Result<String> {
    let (table, mut sums) = (Table::read(csv)?, Sums::default());
    for trace in traces {
        Decoder::new().decode(&fs::read(trace)?, &mut &table, &mut sums)?;
    }
    let rows: u64 = sums.by_pc.values().map(|figures| figures.hits).sum();
    ensure!(rows > 0 && sums.unstitched == 0, "{} of {rows} rows have no PC", sums.unstitched);
    for (pc, (text, theirs)) in &table.0 {
        let (ours, kind) = (sums.by_pc.get(pc).copied().unwrap_or_default(), Kind::of(text));
        ensure!(ours.comparable(kind) == theirs.comparable(kind), "{text} at {pc} has {ours:?}, but AMD {theirs:?}");
    }
    Ok(format!("{rows} rows give the figures of all {} instructions", table.0.len()))
}

/// Checks every `stats_*.csv` below `folder`.
pub fn run(folder: &Path) -> Result<()> {
    let (paths, mut tables) = (files(folder), 0);
    for csv in &paths {
        let name = csv.file_name().unwrap_or_default().to_string_lossy();
        let numbers = name.strip_prefix("stats_ui_output_agent_").and_then(|rest| rest.strip_suffix(".csv"));
        let Some((agent, dispatch)) = numbers.and_then(|numbers| numbers.split_once("_dispatch_")) else { continue };
        let is_of_dispatch = |path: &&PathBuf| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let is_named =
                name.contains(&format!("_{agent}_shader_engine_")) && name.ends_with(&format!("_{dispatch}"));
            is_named && is_trace(path) && csv.parent().is_some_and(|folder| path.starts_with(folder))
        };
        let traces: Vec<_> = paths.iter().filter(is_of_dispatch).collect();
        println!("{}: {}", csv.display(), check(csv, &traces).with_context(|| csv.display().to_string())?);
        tables += 1;
    }
    ensure!(tables > 0, "there is no stats_*.csv below {}", folder.display());
    Ok(())
}
