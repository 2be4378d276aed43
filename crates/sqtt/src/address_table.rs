//! The table of address traces.

use std::io::{self, Write};

use trace_analysis::addresses::{AddressRow, Demand};

use crate::table::{Column, Table, count};
use crate::wording::amount;

/// Writes nothing if there are no rows.
pub fn write(out: &mut dyn Write, rows: &[AddressRow]) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let numbers = ["count", "lanes", "bytes", "stride", "cache lines", "bank conflicts"].map(Column::right);
    let mut table = Table::new(&[&numbers[..], &["access", "source"].map(Column::left)].concat());
    for row in rows {
        let stride = match row.stride {
            Some(stride) if row.stride_share > 0.995 => stride.to_string(),
            Some(stride) => format!("{stride} ({:.0}%)", 100.0 * row.stride_share),
            None if row.active_lanes > 1.0 => "varies".to_owned(),
            None => "-".to_owned(),
        };
        let lines = |lines: Demand| match (amount(lines.mean), amount(lines.ideal)) {
            (mean, ideal) if mean == ideal => mean,
            (mean, ideal) => format!("{mean} (best {ideal})"),
        };
        let conflicts =
            |it: Demand| if it.mean > it.ideal { format!("{}-way", amount(it.mean / it.ideal)) } else { "none".into() };
        table.row([
            count(row.executions),
            format!("{}/{}", amount(row.active_lanes), row.wave_size),
            row.bytes.map_or("?".to_owned(), |bytes| bytes.to_string()),
            stride,
            row.cache_lines.map(lines).unwrap_or_default(),
            row.lds_passes.map(conflicts).unwrap_or_default(),
            row.access.clone(),
            row.source.as_ref().map(|source| source.short()).unwrap_or_default(),
        ]);
    }
    writeln!(out, "\nMemory accesses, per wave and execution")?;
    table.write(out)?;
    if rows.iter().any(|row| row.bytes.is_none()) {
        writeln!(
            out,
            "? The code object does not give the width, so cache lines and conflicts assume 4 bytes a lane."
        )?;
    }
    Ok(())
}
