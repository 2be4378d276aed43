//! The text for CPU programs, and for what markers and the user have named.

use std::io::{self, Write};

use trace_analysis::diff::{Comparison, ScopeChange};

use super::phrases::{arrow, rounded, signed, style, write_verdict};
use crate::extent::Extent;
use crate::table::{Column, Table, counted};
use crate::wording::amount;

/// Differences of less than this part of the longest scope are left out, unless more is asked for.
const NEGLIGIBLE: f64 = 0.002;
const MOST_ROWS: usize = 20;

pub fn write(out: &mut dyn Write, comparison: &Comparison, extent: Extent) -> io::Result<()> {
    comparison.time.as_ref().map_or(Ok(()), |time| write_verdict(out, time))?;
    let scopes = &comparison.scopes;
    let longest =
        scopes.iter().flat_map(|it| [it.runs.a, it.runs.b]).flatten().map(|run| run.total).fold(0.0, f64::max);
    let matters = |it: &&ScopeChange| extent != Extent::Usual || it.difference.abs() > longest * NEGLIGIBLE;
    let shown = Vec::from_iter(scopes.iter().filter(matters).take(extent.most(MOST_ROWS)));
    if !shown.is_empty() {
        let numbers = ["A", "B", "B-A", "change"].map(Column::right);
        let title = if comparison.time.is_some() { "total ns" } else { "total cycles per wave" };
        let rest = [Column::right("self B-A").optional(), Column::right("calls").optional(), Column::name(title)];
        let mut table = Table::new(&[&numbers[..], &rest].concat());
        for ScopeChange { name, runs, difference, percent, .. } in &shown {
            let totals = runs.map(|run| run.map_or("-".to_owned(), |run| rounded(run.total)));
            let change = match (runs.b, percent) {
                (None, _) => "gone".to_owned(),
                (_, None) => "new".to_owned(),
                (_, Some(percent)) => format!("{percent:+.1}%"),
            };
            let both = runs.map(Option::unwrap_or_default);
            let (own, calls) = (signed(both.b.own - both.a.own), arrow(both.map(|run| amount(run.calls))));
            table.row([totals.a, totals.b, signed(*difference), change, own, calls, name.to_string()]);
            if *difference != 0.0 {
                table.paint(3, style(*difference));
            }
        }
        writeln!(out)?;
        table.write(out)?;
    }
    match scopes.len() - shown.len() {
        0 => Ok(()),
        others => writeln!(out, "{} with less change or none (see --all)", counted(others as u64, "scope")),
    }
}
