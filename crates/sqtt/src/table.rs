//! Aligned tables that fit the terminal, and the numbers in them.

use std::io::{self, Write};

use textwrap::core::display_width;
pub use trace_analysis::shorten;
pub use trace_analysis::wording::{count, counted};
use trace_analysis::{ShortNames, printable};

use crate::terminal::{self, Style};

const GAP: &str = "  ";
/// What a name may fill in a file or a pipe.
const NAME_WIDTH: usize = 60;
/// Optional columns go before any text is cut to less than this.
const READABLE_WIDTH: usize = 30;
const NARROWEST_TEXT: usize = 8;

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    content: Content,
    need: Need,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Required,
    Optional,
    AllOrNone,
    Wanted,
    LastToGo,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Number,
    Text,
    Code,
    Name,
}

impl Column {
    /// Text. In a narrow terminal it loses its end or, in the last column, goes on in the next line.
    pub const fn left(title: &'static str) -> Column {
        Column { title, content: Content::Text, need: Need::Required }
    }

    /// Numbers, which are never cut.
    pub const fn right(title: &'static str) -> Column {
        Column { content: Content::Number, ..Column::left(title) }
    }

    /// Text that stays on its line, and loses its end in a narrow terminal.
    pub const fn code(title: &'static str) -> Column {
        Column { content: Content::Code, ..Column::left(title) }
    }

    /// Whole names of functions, which the table shortens to what tells them apart.
    pub const fn name(title: &'static str) -> Column {
        Column { content: Content::Name, ..Column::left(title) }
    }

    /// Lets a narrow terminal leave the column out. The last such column goes first.
    pub const fn optional(self) -> Column {
        Column { need: Need::Optional, ..self }
    }

    /// Lets a narrow terminal leave out all such columns together, once the optional ones are gone.
    pub const fn all_or_none(self) -> Column {
        Column { need: Need::AllOrNone, ..self }
    }

    /// As [`optional`](Column::optional), but only when all those others are gone.
    pub const fn wanted(self) -> Column {
        Column { need: Need::Wanted, ..self }
    }

    /// The same, after the wanted ones.
    pub const fn last_to_go(self) -> Column {
        Column { need: Need::LastToGo, ..self }
    }
}

#[derive(Clone, Default)]
struct Cell {
    text: String,
    /// Follows the text, and is never cut.
    mark: String,
    style: Style,
}

impl Cell {
    fn width(&self) -> usize {
        display_width(&self.text) + display_width(&self.mark)
    }
}

/// A column whose cells are all empty is left out.
pub struct Table {
    columns: Vec<Column>,
    titles: Vec<String>,
    rows: Vec<Vec<Cell>>,
    name_width: usize,
}

impl Table {
    pub fn new(columns: &[Column]) -> Table {
        let titles = columns.iter().map(|column| column.title.to_owned()).collect();
        Table { columns: columns.to_vec(), titles, rows: Vec::new(), name_width: NAME_WIDTH }
    }

    pub fn set_title(&mut self, column: usize, title: String) {
        self.titles[column] = title;
    }

    /// Leaves names whole in a file or a pipe too.
    pub fn keep_names_whole(&mut self) {
        self.name_width = usize::MAX;
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cell = |text: String| Cell { text: printable(&text).into_owned(), ..Cell::default() };
        let mut row: Vec<_> = cells.into_iter().map(cell).collect();
        row.resize(self.columns.len(), Cell::default());
        self.rows.push(row);
    }

    /// Colours a cell of the last row.
    pub fn paint(&mut self, column: usize, style: Style) {
        self.last_row()[column].style = style;
    }

    /// Colours the last row.
    pub fn paint_row(&mut self, style: Style) {
        self.last_row().iter_mut().for_each(|cell| cell.style = style);
    }

    /// Puts `mark` after a cell of the last row, however much of that cell is cut.
    pub fn append(&mut self, column: usize, mark: &str) {
        self.last_row()[column].mark += mark;
    }

    fn last_row(&mut self) -> &mut [Cell] {
        self.rows.last_mut().expect("a row is added before it is changed")
    }

    pub fn write(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        self.write_within(out, terminal::width())
    }

    fn write_within(&self, out: &mut (impl Write + ?Sized), room: Option<usize>) -> io::Result<()> {
        let mut widths = self.widths(room);
        let wrapped = widths.last().copied().filter(|&(index, _)| self.columns[index].content == Content::Text);
        if let Some(last) = widths.last_mut().filter(|_| wrapped.is_some()) {
            last.1 = usize::MAX;
        }
        let shown = widths.into_iter().map(|(index, width)| {
            let cells = self.cut_column(index, width);
            (index, cells.iter().map(Cell::width).max().unwrap_or(0), cells)
        });
        let shown: Vec<_> = shown.collect();
        for row in 0..=self.rows.len() {
            let mut line = String::new();
            for (index, width, cells) in &shown {
                let cell = &cells[row];
                let text = match cell.width() {
                    0 => String::new(),
                    _ => cell.style.paint(format_args!("{}{}", cell.text, cell.mark)),
                };
                let padding = || " ".repeat(width - cell.width());
                match wrapped {
                    Some((last, room)) if last == *index && cell.width() > room => {
                        let margin = format!("\n{}", " ".repeat(display_width(&line)));
                        line += &terminal::wrap(&text, room).replace('\n', &margin);
                    }
                    _ if self.columns[*index].content == Content::Number => line.extend([&padding(), &text, GAP]),
                    _ => line.extend([&text, &padding(), GAP]),
                }
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }

    /// The columns to show, each with the most that it may fill.
    fn widths(&self, room: Option<usize>) -> Vec<(usize, usize)> {
        let natural = |index: usize| {
            let widest = self.rows.iter().map(|row| row[index].width()).max().filter(|&width| width > 0)?;
            Some((index, widest.max(display_width(&self.titles[index]))))
        };
        let mut shown: Vec<_> = (0..self.columns.len()).filter_map(natural).collect();
        let capped = |&(index, width): &(usize, usize), cap: usize| match self.columns[index].content {
            Content::Number => width,
            Content::Name if room.is_none() => width.min(self.name_width),
            Content::Text | Content::Code | Content::Name => width.min(cap),
        };
        let mut cap = usize::MAX;
        if let Some(room) = room {
            let fits = |shown: &[(usize, usize)], cap: usize| {
                shown.iter().map(|column| capped(column, cap) + GAP.len()).sum::<usize>() <= room + GAP.len()
            };
            for need in [Need::Optional, Need::AllOrNone, Need::Wanted, Need::LastToGo] {
                let has_need = |&(index, _): &(usize, usize)| self.columns[index].need == need;
                while !fits(&shown, READABLE_WIDTH)
                    && let Some(last) = shown.iter().rposition(has_need)
                {
                    shown.remove(last);
                    shown.retain(|column| need != Need::AllOrNone || !has_need(column));
                }
            }
            cap = (NARROWEST_TEXT..=room).rev().find(|&cap| fits(&shown, cap)).unwrap_or(NARROWEST_TEXT);
        }
        shown.iter().map(|column| (column.0, capped(column, cap))).collect()
    }

    /// A column's title and cells, each in at most `width` columns.
    fn cut_column(&self, index: usize, width: usize) -> Vec<Cell> {
        let (column, cells) = (self.columns[index], self.rows.iter().map(|row| &row[index]));
        let widest_mark = cells.clone().map(|cell| display_width(&cell.mark)).max().unwrap_or(0);
        let names = cells.clone().filter(|_| column.content == Content::Name).map(|cell| &*cell.text);
        let names = ShortNames::new(names, width.saturating_sub(widest_mark).max(NARROWEST_TEXT));
        let title = Cell { text: self.titles[index].clone(), mark: String::new(), style: Style::Heading };
        let cut = |cell: &Cell| match cell.width() <= width {
            true => cell.clone(),
            false => {
                let text = cut_end(names.get(&cell.text), width.saturating_sub(display_width(&cell.mark)));
                Cell { text, ..cell.clone() }
            }
        };
        [cut(&title)].into_iter().chain(cells.map(cut)).collect()
    }
}

/// `text` in at most `width` columns.
pub fn cut_end(text: &str, width: usize) -> String {
    if display_width(text) <= width {
        return text.to_owned();
    }
    let mut filled = 0;
    let fitting = text.chars().take_while(|letter| {
        filled += display_width(letter.encode_utf8(&mut [0; 4]));
        filled < width
    });
    fitting.chain(['…']).collect()
}

/// `12.5%`, or nothing of nothing.
pub fn percent(part: u64, whole: u64) -> String {
    if whole == 0 { String::new() } else { trace_analysis::wording::percentage(part as f64 / whole as f64) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(table: &Table, room: Option<usize>) -> String {
        let mut text = Vec::new();
        table.write_within(&mut text, room).unwrap();
        anstream::adapter::strip_str(&String::from_utf8(text).unwrap()).to_string()
    }

    #[test]
    fn cells_are_aligned_and_escaped_and_empty_columns_dropped() {
        let mut table = Table::new(&[Column::right("n"), Column::left("unused"), Column::left("name")]);
        table.row([count(1_234_567), String::new(), "é\x1b".to_owned()]);
        table.row([count(12)]);
        assert_eq!(text(&table, None), "        n  name\n1,234,567  é\\u{1b}\n       12\n");
    }

    #[test]
    fn a_narrow_terminal_loses_optional_columns_and_then_text() {
        let mut table = Table::new(&[Column::right("n"), Column::right("p99").optional(), Column::name("function")]);
        for tile in [32, 64] {
            table.row([count(1000), count(7), format!("void ck::gemm<ck::Tile<256, 128, {tile}>, float>(int)")]);
        }
        table.append(2, " *");
        assert!(text(&table, Some(80)).ends_with("1,000    7  void ck::gemm<ck::Tile<256, 128, 64>, float>(int) *\n"));
        let narrow = "    n  function\n1,000  gemm<Tile<…32>, float>(…)\n1,000  gemm<Tile<…64>, float>(…) *\n";
        assert_eq!(text(&table, Some(35)), narrow);
    }

    #[test]
    fn the_last_text_goes_on_below() {
        let mut table = Table::new(&[Column::right("n"), Column::left("cause")]);
        table.row([count(1000), "waits for a global load".to_owned()]);
        assert_eq!(text(&table, Some(20)), "    n  cause\n1,000  waits for a\n         global load\n");
    }

    #[test]
    fn wide_letters_count_twice() {
        assert_eq!(cut_end("矩阵乘法", 6), "矩阵…");
    }
}
