//! Rows of one table, stored by column, in whichever form is the smallest.

use std::sync::Arc;

use super::Table;

/// A value of any [`Kind`](super::Kind): a number, a flag as 0 or 1, or a place in its column's [`Texts`]. `None` is a null.
pub type Cell = Option<u64>;

/// The texts of a column. It holds none twice, and may hold some that no row uses. Later batches share it until it grows.
pub type Texts = Arc<Vec<Arc<str>>>;

/// Some rows of one table, all from the same trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    /// Whose rows they are.
    pub table: Table,
    /// How many.
    pub rows: usize,
    /// As [`Table::columns`] lists them.
    pub columns: Vec<Values>,
}

/// One column of a [`Batch`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values {
    /// A cell for every row.
    pub cells: Cells,
    /// Empty unless it is a column of text.
    pub texts: Texts,
}

/// The cells of one column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cells {
    /// One by one.
    Plain {
        /// That of a null is zero.
        numbers: Vec<u64>,
        /// For every row, whether it has a value; `None` if all have.
        valid: Option<Vec<bool>>,
    },
    /// One by one, without nulls.
    Narrow(Vec<u32>),
    /// Each cell with the number of rows that repeat it, which is never zero.
    Runs(Vec<(Cell, usize)>),
    /// They follow from something that each row has, such as its site.
    Lookup {
        /// For each row, a place in `table`. Several columns share them.
        indices: Arc<Vec<u32>>,
        /// It may hold a cell twice, and some that no row uses.
        table: Arc<Vec<Cell>>,
    },
}

impl Batch {
    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        let bytes = |values: &Values| match &values.cells {
            Cells::Plain { numbers, .. } => size_of_val(&numbers[..]),
            Cells::Narrow(numbers) => size_of_val(&numbers[..]),
            Cells::Runs(runs) => size_of_val(&runs[..]),
            Cells::Lookup { indices, table } => indices.len() + size_of_val(&table[..]),
        };
        self.columns.iter().map(bytes).sum()
    }
}

impl From<Cells> for Values {
    fn from(cells: Cells) -> Values {
        Values { cells, texts: Texts::default() }
    }
}

impl Cells {
    /// A number for each of its `rows`. That of a null is zero.
    #[inline]
    pub fn expand<T: Clone>(&self, rows: usize, mut convert: impl FnMut(u64) -> T) -> Vec<T> {
        let mut list = Vec::with_capacity(rows);
        match self {
            Cells::Plain { numbers, .. } => list.extend(numbers.iter().map(|&number| convert(number))),
            Cells::Narrow(numbers) => list.extend(numbers.iter().map(|&number| convert(number.into()))),
            Cells::Runs(runs) => {
                runs.iter().for_each(|&(cell, rows)| list.resize(list.len() + rows, convert(cell.unwrap_or(0))));
            }
            Cells::Lookup { indices, table } => {
                let table = Vec::from_iter(table.iter().map(|cell| convert(cell.unwrap_or(0))));
                list.extend(indices.iter().map(|&index| table[index as usize].clone()));
            }
        }
        list
    }

    /// A bit for each row that has a value, the lowest first, as both Arrow and Parquet store them. `None` means all.
    pub fn validity(&self) -> Option<Vec<u8>> {
        match self {
            Cells::Plain { valid, .. } => valid.as_ref().map(|valid| bits(valid, |&is_valid| is_valid)),
            Cells::Narrow(_) => None,
            Cells::Runs(runs) => runs.iter().any(|(cell, _)| cell.is_none()).then(|| {
                let mut valid = Vec::new();
                runs.iter().for_each(|&(cell, rows)| valid.resize(valid.len() + rows, cell.is_some()));
                bits(&valid, |&is_valid| is_valid)
            }),
            Cells::Lookup { indices, table } => {
                let valid = Vec::from_iter(table.iter().map(Option::is_some));
                valid.contains(&false).then(|| bits(indices, |&index| valid[index as usize]))
            }
        }
    }
}

fn bits<T>(rows: &[T], is_set: impl Fn(&T) -> bool) -> Vec<u8> {
    let byte = |rows: &[T]| rows.iter().rev().fold(0, |byte, row| byte << 1 | u8::from(is_set(row)));
    let (whole, rest) = rows.as_chunks::<8>();
    let mut bytes = Vec::from_iter(whole.iter().map(|eight| byte(eight)));
    bytes.extend((!rest.is_empty()).then(|| byte(rest)));
    bytes
}

#[test]
fn every_form_gives_the_same_numbers_and_nulls() {
    let numbers = [7, 7, 0, 0, 0, 9, 7, 7, 0, 9];
    let forms = [
        Cells::Plain { numbers: numbers.into(), valid: Some(numbers.map(|number| number > 0).into()) },
        Cells::Runs(vec![(Some(7), 2), (None, 3), (Some(9), 1), (Some(7), 2), (None, 1), (Some(9), 1)]),
        Cells::Lookup {
            indices: vec![0, 3, 1, 1, 1, 2, 3, 0, 1, 2].into(),
            table: vec![Some(7), None, Some(9), Some(7)].into(),
        },
    ];
    for cells in forms {
        assert_eq!(
            (cells.expand(10, |number| number), cells.validity()),
            (numbers.into(), Some(vec![0b1110_0011, 0b10]))
        );
    }
}
