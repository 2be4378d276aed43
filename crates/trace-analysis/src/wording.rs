//! Numbers and lists as sentences spell them.

/// `1,234,567`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 wave`, `1,024 waves`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A mean: whole if it is large or as good as whole, and otherwise with a decimal or two.
pub fn amount(mean: f64) -> String {
    match mean {
        _ if mean > 0.0 && mean < 0.1 => format!("{mean:.2}"),
        _ if mean >= 100.0 || (mean - mean.round()).abs() < 0.05 => count(mean.round() as u64),
        _ => format!("{mean:.1}"),
    }
}

/// A fraction as `12.5%`.
pub fn percentage(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// A speedup with two or three digits, such as `1.43x` or `27x`.
pub fn times(factor: f64) -> String {
    let decimals = usize::from(factor < 2.0) + usize::from(factor < 10.0);
    format!("{factor:.decimals$}x")
}

/// `a, b and c`.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    match Vec::from_iter(items).split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}
