//! The table that rocprofv3 writes as `stats_*.csv`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use code_object::{Instruction, demangle};
use marker_resolver::{Capture, Error, Place, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Cost, Costs, printable};

/// Every instruction of every function that a wave entered, by code object and address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Stats {
    /// Each function has a label, then its instructions.
    pub rows: Vec<StatsRow>,
    /// Of the pass that counted them.
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// An instruction, or the label before a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct StatsRow {
    /// Where it is in the capture.
    #[serde(skip)]
    pub place: Place,
    /// The load ID; 0 for an object that has none.
    pub code_object: u64,
    /// The ELF virtual address.
    pub address: u64,
    /// Whether it is a label.
    pub is_label: bool,
    /// Its text; for a label, `; ` and the symbol.
    pub instruction: String,
    /// Zero for a label.
    #[serde(flatten)]
    pub cost: Cost,
    /// `inner.h:3 -> kernel.hip:9`; for a label, the demangled name if the symbol is mangled.
    pub source: String,
}

/// Sums the cost of each instruction over all selected traces.
pub fn stats(capture: &Capture) -> Result<Stats, Error> {
    let (costs, verdict) = Costs::of(capture)?;
    Ok(Stats::new(capture, &costs, verdict))
}

impl Stats {
    /// Lists the functions that hold `costs`. No other code is disassembled.
    pub fn new(capture: &Capture, costs: &Costs, verdict: Verdict) -> Stats {
        let mut rows = BTreeMap::new();
        for &place in costs.by_place.keys() {
            let (code, code_object) = (capture.code(place.object), capture.object(place.object).load_id().0);
            let key = |address, is_label: bool| (code_object, Place { address, ..place }, !is_label);
            let add = |address, is_label: bool, instruction, source| {
                let place = Place { address, ..place };
                let cost = costs.by_place.get(&place).filter(|_| !is_label).copied().unwrap_or_default();
                (key(address, is_label), StatsRow { place, code_object, address, is_label, instruction, cost, source })
            };
            if let Some(function) =
                code.function_at(place.address).filter(|found| !rows.contains_key(&key(found.address, true)))
            {
                let name = if let Cow::Owned(name) = demangle(&function.name) { name } else { String::new() };
                rows.extend([add(function.address, true, format!("; {}", function.name), name)]);
                let listed = code.disassemble(function).into_iter();
                rows.extend(
                    listed
                        .map(|Instruction { address, text, .. }| add(address, false, text, code.source_text(address))),
                );
            }
            // Code outside any symbol, or out of step with the listing after data, still has its cost.
            if let (false, Ok(found)) = (rows.contains_key(&key(place.address, false)), code.instruction(place.address))
            {
                rows.extend([add(place.address, false, found.text, code.source_text(place.address))]);
            }
        }
        Stats { rows: rows.into_values().collect(), verdict }
    }

    /// Writes rocprofv3's columns. Unlike there, quotes are escaped and no cell can pass for a formula.
    pub fn write_csv(&self, mut out: impl io::Write) -> io::Result<()> {
        writeln!(out, r#""CodeObj","Vaddr","Instruction","Hitcount","Latency","Stall","Idle","Source""#)?;
        for StatsRow { code_object, address, instruction, cost, source, .. } in &self.rows {
            let Cost { hits, latency, stall, idle, .. } = cost;
            let (instruction, source) = (text_cell(instruction), text_cell(source));
            writeln!(out, "{code_object},{address},{instruction},{hits},{latency},{stall},{idle},{source}")?;
        }
        Ok(())
    }
}

/// Always quoted, as rocprofv3 has it, even where it looks like a number.
fn text_cell(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("\"{guard}{}\"", printable(text).replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_stay_text() {
        assert_eq!(text_cell("operator\"\"_k, 2"), r#""operator""""_k, 2""#);
        assert_eq!(text_cell("=cmd|x.hip:1"), r#""'=cmd|x.hip:1""#);
        assert_eq!(text_cell("a\r\n=1"), r#""a\r\n=1""#);
    }
}
