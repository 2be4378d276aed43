//! Rows of one table, stored by column in the way that Arrow stores them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Column, Destination, Kind, Table};

/// The most rows in a [`Batch`].
pub const BATCH_ROWS: usize = 1 << 16;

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
    /// A value for every row. That of a null is zero.
    pub data: Data,
    /// For every row, whether it has a value; `None` if all have.
    pub valid: Option<Vec<bool>>,
}

/// Values of one [`Kind`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Data {
    Bool(Vec<bool>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    /// Each key is a place in the dictionary, which holds no text twice and may hold some that no row uses.
    Text {
        keys: Vec<i32>,
        dictionary: Vec<Arc<str>>,
    },
}

/// A value of any kind: a number, a flag as 0 or 1, or a key from [`Rows::key`]. `None` is a null.
pub(super) type Cell = Option<u64>;

/// The rows that wait to become a [`Batch`]. Text keeps its key from one batch to the next.
pub(super) struct Rows {
    batch: Batch,
    /// By column.
    keys: Vec<FxHashMap<Arc<str>, u64>>,
}

impl Rows {
    pub fn new(table: Table) -> Rows {
        let columns: Vec<_> = table.columns().iter().map(Values::empty).collect();
        Rows { keys: vec![FxHashMap::default(); columns.len()], batch: Batch { table, rows: 0, columns } }
    }

    /// The cell for `text` in the column `name`.
    pub fn key(&mut self, name: &str, text: &str) -> Cell {
        let column = self.batch.table.columns().iter().position(|column| column.name == name);
        let Some((Data::Text { dictionary, .. }, keys)) =
            column.map(|column| (&mut self.batch.columns[column].data, &mut self.keys[column]))
        else {
            unreachable!("{name} is a column of text");
        };
        keys.get(text).copied().or_else(|| {
            dictionary.push(text.into());
            keys.insert(dictionary[keys.len()].clone(), keys.len() as u64);
            Some(keys.len() as u64 - 1)
        })
    }

    /// How many more rows fit.
    #[inline]
    pub fn room(&self) -> usize {
        BATCH_ROWS - self.batch.rows
    }

    /// Adds a row, given as runs of neighbouring cells.
    #[inline]
    pub fn push(&mut self, row: &[&[Cell]]) {
        let mut columns = self.add(1);
        row.iter().copied().flatten().for_each(|&cell| columns.next().push(cell));
        columns.finish();
    }

    /// Adds `count` rows, for which the caller fills each column in turn.
    #[inline]
    pub fn add(&mut self, count: usize) -> Filling<'_> {
        self.batch.rows += count;
        Filling(self.batch.columns.iter_mut())
    }

    #[inline]
    pub fn pass_on_if_full(&mut self, destination: &mut impl Destination) {
        if self.room() == 0 {
            self.pass_on(destination);
        }
    }

    #[inline(never)]
    pub fn pass_on(&mut self, destination: &mut impl Destination) {
        self.take().into_iter().for_each(|batch| destination.accept(batch));
    }

    /// The rows so far, if there are any.
    pub fn take(&mut self) -> Option<Batch> {
        let Batch { table, rows, columns } = &mut self.batch;
        let capacity = if *rows == BATCH_ROWS { BATCH_ROWS } else { 0 };
        let columns = columns.iter_mut().map(|values| values.take(capacity));
        (*rows > 0).then(|| Batch { table: *table, rows: std::mem::take(rows), columns: columns.collect() })
    }
}

/// The columns that new rows have yet to reach.
pub(super) struct Filling<'a>(std::slice::IterMut<'a, Values>);

impl Filling<'_> {
    #[inline]
    pub fn next(&mut self) -> &mut Values {
        self.0.next().expect("a row has no more cells than its table has columns")
    }

    #[inline]
    pub fn finish(self) {
        debug_assert_eq!(self.0.len(), 0, "a row has a cell for each column");
    }
}

impl Values {
    fn empty(column: &Column) -> Values {
        let data = match column.kind {
            Kind::Bool => Data::Bool(Vec::new()),
            Kind::Int32 => Data::Int32(Vec::new()),
            Kind::Int64 => Data::Int64(Vec::new()),
            Kind::Text => Data::Text { keys: Vec::new(), dictionary: Vec::new() },
        };
        Values { data, valid: None }
    }

    fn take(&mut self, capacity: usize) -> Values {
        let fresh = match &self.data {
            Data::Bool(_) => Data::Bool(Vec::with_capacity(capacity)),
            Data::Int32(_) => Data::Int32(Vec::with_capacity(capacity)),
            Data::Int64(_) => Data::Int64(Vec::with_capacity(capacity)),
            Data::Text { dictionary, .. } => {
                Data::Text { keys: Vec::with_capacity(capacity), dictionary: dictionary.clone() }
            }
        };
        std::mem::replace(self, Values { data: fresh, valid: None })
    }

    #[inline(always)]
    fn push(&mut self, cell: Cell) {
        self.extend(std::iter::once(cell));
    }

    /// Adds the same cell `count` times.
    #[inline]
    pub(super) fn repeat(&mut self, cell: Cell, count: usize) {
        fn append<T: Clone>(list: &mut Vec<T>, value: T, count: usize) -> usize {
            list.resize(list.len() + count, value);
            list.len() - count
        }
        let number = cell.unwrap_or(0);
        let before = match &mut self.data {
            Data::Bool(list) => append(list, number != 0, count),
            Data::Int32(list) | Data::Text { keys: list, .. } => append(list, number as i32, count),
            Data::Int64(list) => append(list, number.cast_signed(), count),
        };
        if cell.is_none() && count > 0 || self.valid.is_some() {
            append(self.valid.get_or_insert_with(|| vec![true; before]), cell.is_some(), count);
        }
    }

    #[inline(always)]
    pub(super) fn extend(&mut self, cells: impl ExactSizeIterator<Item = Cell> + Clone) {
        fn append<T>(list: &mut Vec<T>, values: impl Iterator<Item = T>) -> usize {
            let before = list.len();
            list.extend(values);
            before
        }
        let mut has_null = false;
        let numbers = cells.clone().map(|cell| {
            has_null |= cell.is_none();
            cell.unwrap_or(0)
        });
        let before = match &mut self.data {
            Data::Bool(list) => append(list, numbers.map(|number| number != 0)),
            Data::Int32(list) | Data::Text { keys: list, .. } => append(list, numbers.map(|number| number as i32)),
            Data::Int64(list) => append(list, numbers.map(u64::cast_signed)),
        };
        if has_null || self.valid.is_some() {
            self.valid.get_or_insert_with(|| vec![true; before]).extend(cells.map(|cell| cell.is_some()));
        }
    }
}
