//! Gathers rows, one at a time, into batches.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Batch, Cell, Cells, Destination, Table, Texts, Values};

/// Numbers the texts of one column. Each keeps its number from one batch to the next.
#[derive(Default)]
pub(super) struct Dictionary {
    pub texts: Texts,
    keys: FxHashMap<Arc<str>, u64>,
}

impl Dictionary {
    pub fn key(&mut self, text: &str) -> Cell {
        self.keys.get(text).copied().or_else(|| {
            let (text, key) = (Arc::<str>::from(text), self.texts.len() as u64);
            Arc::make_mut(&mut self.texts).push(text.clone());
            self.keys.insert(text, key);
            Some(key)
        })
    }
}

/// The rows that wait to become a [`Batch`].
pub(super) struct Rows {
    table: Table,
    count: usize,
    columns: Vec<OpenColumn>,
}

#[derive(Default)]
struct OpenColumn {
    numbers: Vec<u64>,
    valid: Option<Vec<bool>>,
    dictionary: Dictionary,
}

impl Rows {
    pub fn new(table: Table) -> Rows {
        Rows { table, count: 0, columns: table.columns().iter().map(|_| OpenColumn::default()).collect() }
    }

    /// The cell for `text` in the column `name`.
    pub fn key(&mut self, name: &str, text: &str) -> Cell {
        let column = self.table.columns().iter().position(|column| column.name == name);
        self.columns[column.expect("the table has such a column")].dictionary.key(text)
    }

    /// Adds a row, given as runs of neighbouring cells.
    #[inline(always)]
    pub fn push(&mut self, row: &[&[Cell]]) {
        let mut rest = &mut self.columns[..];
        for cells in row {
            let columns =
                rest.split_off_mut(..cells.len()).expect("a row has no more cells than its table has columns");
            for (column, &cell) in columns.iter_mut().zip(*cells) {
                column.push(cell);
            }
        }
        debug_assert!(rest.is_empty(), "a row has a cell for each column");
        self.count += 1;
    }

    #[inline]
    pub fn pass_on_if_full<D: Destination>(&mut self, destination: &mut D) {
        if self.count == D::BATCH_ROWS {
            self.pass_on(destination);
        }
    }

    #[inline(never)]
    pub fn pass_on(&mut self, destination: &mut impl Destination) {
        self.take().into_iter().for_each(|batch| destination.accept(batch));
    }

    /// The rows so far, if there are any.
    pub fn take(&mut self) -> Option<Batch> {
        let rows = std::mem::take(&mut self.count);
        let columns = self.columns.iter_mut().map(|column| Values {
            cells: Cells::Plain { numbers: take_list(&mut column.numbers), valid: column.valid.take() },
            texts: column.dictionary.texts.clone(),
        });
        (rows > 0).then(|| Batch { table: self.table, rows, columns: columns.collect() })
    }
}

impl OpenColumn {
    #[inline(always)]
    fn push(&mut self, cell: Cell) {
        if cell.is_none() || self.valid.is_some() {
            self.valid.get_or_insert_with(|| vec![true; self.numbers.len()]).push(cell.is_some());
        }
        self.numbers.push(cell.unwrap_or(0));
    }
}

/// Takes a column's list, and leaves room for as many rows again.
pub(super) fn take_list<T>(list: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(list, Vec::with_capacity(list.len()))
}
