//! All that one library made of some traces, in a form that can be compared with another's.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use gpu_table::Kind;
use trace_decoder::{Category, Code, Pc};

use crate::library::{Instruction, Library, Record};

/// By kind: how much there is of each record. Most count 1, and a state counts its cycles.
#[derive(Clone, Default)]
pub struct Reading(BTreeMap<&'static str, BTreeMap<Vec<u64>, u64>>);

impl Reading {
    /// Events and dispatches are left out unless `with_events`, since AMD's 0.1.6 has none.
    pub fn of(library: &Library, traces: &[Vec<u8>], code: &mut dyn Code, with_events: bool) -> Result<Reading> {
        let mut reading = Reading::default();
        for (number, trace) in (0..).zip(traces) {
            let (mut major, mut rows) = (0, Vec::new());
            let mut receive = |record: Record<'_>| match record {
                Record::Gfxip(version) => {
                    major = version;
                    reading.add("gfxip", &[number, version], 1);
                }
                Record::Wave { slot: [cu, simd, wave], begin, instructions, states } => {
                    let wave = [number, u32::from_le_bytes([wave, simd, cu, 0]).into(), begin as u64];
                    reading.add("waves", &wave, 1);
                    // On gfx9, AMD's versions differ in how many rows a barrier has.
                    if major > 9 {
                        reading.add("wave lengths", &[&wave[..], &[instructions.len() as u64]].concat(), 1);
                    }
                    for state in states {
                        reading.add("states", &[&wave[..], &[state.state.into()]].concat(), state.cycles.into());
                    }
                    rows.extend(instructions.iter().map(|&row| (wave, row)));
                }
                Record::Other("events" | "dispatches", _) if !with_events => {}
                Record::Other(kind, words) => reading.add(kind, &[&[number], words].concat(), 1),
            };
            library.parse(trace, code, Some(&mut receive))?;
            for (wave, row) in rows.into_iter().filter(|(_, row)| !has_changed(row, code)) {
                let place = [row.pc.object, row.pc.address];
                let timing = [row.time as u64, row.category_and_stall.into(), row.duration as u64];
                reading.add("PCs", &[&wave[..], &place].concat(), 1);
                reading.add("rows", &[&wave[..], &place, &timing].concat(), 1);
            }
        }
        Ok(reading)
    }

    fn add(&mut self, kind: &'static str, record: &[u64], amount: u64) {
        *self.0.entry(kind).or_default().entry(record.to_vec()).or_default() += amount;
    }

    /// Every kind that either side has.
    pub fn compare(&self, theirs: &Reading) -> Vec<Overlap> {
        let mut kinds = BTreeMap::new();
        for (side, reading) in [self, theirs].into_iter().enumerate() {
            for (&name, records) in &reading.0 {
                let kind = kinds.entry(name).or_insert(Overlap { name, common: 0, totals: [0; 2] });
                kind.totals[side] = records.values().sum();
            }
        }
        for (name, records) in &self.0 {
            let in_both = |(record, &amount): (_, &u64)| Some(amount.min(*theirs.0.get(name)?.get(record)?));
            kinds.entry(name).and_modify(|kind| kind.common = records.iter().filter_map(in_both).sum());
        }
        kinds.into_values().collect()
    }
}

/// Whether the row may be a barrier or an end, which AMD changed after 0.1.6.
fn has_changed(row: &Instruction, code: &mut dyn Code) -> bool {
    let (pc, mut text) = (Pc::from(row.pc), String::new());
    match (pc != Pc::UNKNOWN).then(|| code.instruction(pc, &mut text)).flatten() {
        Some(_) => matches!(Kind::of(&text), Kind::Barrier | Kind::BarrierWait | Kind::End),
        None => [Category::Immediate as u8, Category::Message as u8].contains(&(row.category_and_stall as u8)),
    }
}

/// How much of one kind two readings have in common.
pub struct Overlap {
    pub name: &'static str,
    common: u64,
    /// Ours, then theirs.
    totals: [u64; 2],
}

impl Overlap {
    /// Timing may differ in a hundredth of the rows and cycles, next to barriers and ends. We may warn where AMD's
    /// library is silent. Nothing else may differ.
    pub fn agrees(&self) -> bool {
        let most = self.totals[0].max(self.totals[1]);
        match self.name {
            "rows" | "states" => most - self.common <= most / 100,
            "warnings" => self.common == self.totals[1],
            _ => self.common == most,
        }
    }
}

impl fmt::Display for Overlap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.common)?;
        match self.totals.map(|total| total - self.common) {
            [0, 0] => Ok(()),
            [ours, theirs] => write!(f, " (+{ours} only ours, +{theirs} only AMD's)"),
        }
    }
}

#[test]
fn a_record_or_a_kind_that_either_side_lacks_is_a_difference() {
    let differing = |a: &Reading, b: &Reading| {
        a.compare(b).into_iter().filter(|kind| !kind.agrees()).map(|kind| kind.to_string()).collect::<Vec<_>>()
    };
    let mut few = Reading::default();
    (0..500).for_each(|time| few.add("clock", &[time], 1));
    few.add("states", &[2], 1000);
    let mut more = few.clone();
    more.add("states", &[2], 10);
    assert_eq!(differing(&few, &more), [""; 0]);

    more.add("states", &[3], 1);
    more.add("clock", &[7], 1);
    more.add("counters", &[1], 1);
    let theirs = [
        "clock 500 (+0 only ours, +1 only AMD's)",
        "counters 0 (+0 only ours, +1 only AMD's)",
        "states 1000 (+0 only ours, +11 only AMD's)",
    ];
    assert_eq!(differing(&few, &more), theirs);
    assert_eq!(differing(&more, &few)[1], "counters 0 (+1 only ours, +0 only AMD's)");
}
