//! Short forms of numbers and places, for sentences and narrow columns.

use trace_analysis::file_name;

use crate::table::count;

/// A mean: whole if it is large or as good as whole, and otherwise with a decimal or two.
pub fn amount(mean: f64) -> String {
    match mean {
        _ if mean > 0.0 && mean < 0.1 => format!("{mean:.2}"),
        _ if mean >= 100.0 || (mean - mean.round()).abs() < 0.05 => count(mean.round() as u64),
        _ => format!("{mean:.1}"),
    }
}

/// `file:line` without the folders; empty for none.
pub fn short_source(source: Option<&str>) -> &str {
    source.map_or("", file_name)
}
