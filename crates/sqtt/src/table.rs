//! Aligned tables, and the numbers and names in them.

use std::borrow::Cow;
use std::io::{self, Write};

use trace_analysis::printable;

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    is_right: bool,
}

impl Column {
    pub const fn left(title: &'static str) -> Column {
        Column { title, is_right: false }
    }

    pub const fn right(title: &'static str) -> Column {
        Column { title, is_right: true }
    }
}

/// A column whose cells are all empty is left out.
pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(columns: &[Column]) -> Table {
        Table { columns: columns.to_vec(), rows: Vec::new() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let mut row: Vec<_> = cells.into_iter().map(|cell| printable(&cell).into_owned()).collect();
        row.resize(self.columns.len(), String::new());
        self.rows.push(row);
    }

    pub fn write(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        let titles: Vec<_> = self.columns.iter().map(|column| column.title.to_owned()).collect();
        let widest =
            |index: usize| self.rows.iter().map(|row| row[index].chars().count()).max().filter(|&width| width > 0);
        let widths: Vec<_> = (0..titles.len()).map(|index| Some(widest(index)?.max(titles[index].len()))).collect();
        for row in [&titles].into_iter().chain(&self.rows) {
            let mut line = String::new();
            for ((cell, column), width) in row.iter().zip(&self.columns).zip(&widths) {
                let Some(width) = width else { continue };
                let padding = " ".repeat(width - cell.chars().count());
                line.extend(if column.is_right { [&padding, cell, "  "] } else { [cell, &*padding, "  "] });
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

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

/// `12.5%`, or nothing of nothing.
pub fn percent(part: u64, whole: u64) -> String {
    if whole == 0 { String::new() } else { format!("{:.1}%", part as f64 * 100.0 / whole as f64) }
}

/// A name in at most `width` characters. The innermost template arguments and parameters go first, then more.
pub fn shorten(name: &str, width: usize) -> Cow<'_, str> {
    const DEEPEST: usize = 3;
    let fits = |text: &str| text.chars().count() <= width;
    if fits(name) {
        return Cow::Borrowed(name);
    }
    if let Some(folded) = (0..DEEPEST).rev().map(|depth| fold(name, depth)).find(|folded| fits(folded)) {
        return Cow::Owned(folded);
    }
    let letters: Vec<char> = fold(name, 0).chars().collect();
    // Namespaces say less than what follows them.
    let tail = width.saturating_sub(1) / if name.contains("::") { 1 } else { 2 };
    let (head, tail) = (&letters[..width.saturating_sub(1) - tail], &letters[letters.len() - tail..]);
    Cow::Owned(head.iter().chain(&['…']).chain(tail).collect())
}

/// Replaces what is in more than `kept` brackets by an ellipsis.
fn fold(name: &str, kept: usize) -> String {
    let (mut folded, mut depth) = (String::new(), 0);
    for letter in name.chars() {
        depth -= usize::from(matches!(letter, '>' | ')') && depth > 0);
        if depth <= kept {
            folded.push(letter);
        } else if !folded.ends_with('…') {
            folded.push('…');
        }
        depth += usize::from(matches!(letter, '<' | '('));
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_are_aligned_and_escaped_and_empty_columns_dropped() {
        let mut table = Table::new(&[Column::right("n"), Column::left("unused"), Column::left("name")]);
        table.row([count(1_234_567), String::new(), "é\x1b".to_owned()]);
        table.row([count(12)]);
        let mut text = Vec::new();
        table.write(&mut text).unwrap();
        assert_eq!(String::from_utf8(text).unwrap(), "        n  name\n1,234,567  é\\u{1b}\n       12\n");
    }

    #[test]
    fn names_lose_their_innermost_parts_first() {
        let name = "ns::run<Tile<float, 16>, 4>(Args<int>)";
        assert_eq!(shorten(name, 40), name);
        assert_eq!(shorten(name, 30), "ns::run<Tile<…>, 4>(Args<…>)");
        assert_eq!(shorten(name, 15), "ns::run<…>(…)");
        assert_eq!(shorten(name, 10), "…run<…>(…)");
        assert_eq!(shorten("abcdefghij", 6), "abc…ij");
    }
}
