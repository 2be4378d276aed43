//! A list of rows that can be written ahead of its end.

use crate::Row;

/// Whether a token adds a row is often unpredictable. It is cheaper to write one regardless and count it or not.
#[derive(Debug, Default)]
pub(crate) struct Rows {
    storage: Vec<Row>,
    length: usize,
}

impl Rows {
    /// The room that is left behind the last row. Rows count once they are [`commit`](Rows::commit)ted.
    #[inline(always)]
    pub(crate) fn room(&mut self) -> &mut [Row] {
        &mut self.storage[self.length..]
    }

    /// Adds `row` if that needs no more memory.
    #[inline(always)]
    pub(crate) fn push_in_room(&mut self, row: Row) -> bool {
        let Some(place) = self.storage.get_mut(self.length) else { return false };
        (*place, self.length) = (row, self.length + 1);
        true
    }

    #[inline(always)]
    fn spare(&mut self, count: usize) -> &mut [Row] {
        if self.storage.len() < self.length + count {
            self.grow(count);
        }
        &mut self.storage[self.length..self.length + count]
    }

    #[cold]
    fn grow(&mut self, count: usize) {
        self.storage.resize((self.length + count).next_multiple_of(256), Row::default());
    }

    #[inline(always)]
    pub(crate) fn commit(&mut self, count: usize) {
        self.length += count;
    }

    #[inline(always)]
    pub(crate) fn push_if(&mut self, condition: bool, row: Row) {
        self.spare(1)[0] = row;
        self.commit(condition.into());
    }

    /// Puts each row before the one at its index. The indices must not fall.
    pub(crate) fn insert_all(&mut self, rows: impl DoubleEndedIterator<Item = (usize, Row)> + ExactSizeIterator) {
        let mut end = self.length;
        self.spare(rows.len());
        self.commit(rows.len());
        for (earlier, (index, row)) in rows.enumerate().rev() {
            self.storage.copy_within(index..end, index + earlier + 1);
            (self.storage[index + earlier], end) = (row, index);
        }
    }

    pub(crate) fn remove(&mut self, range: std::ops::Range<usize>) {
        self.storage.copy_within(range.end..self.length, range.start);
        self.length -= range.len();
    }
}

/// A copy has no spare room.
impl Clone for Rows {
    fn clone(&self) -> Rows {
        Rows { storage: self.to_vec(), length: self.length }
    }
}

impl std::ops::Deref for Rows {
    type Target = [Row];

    #[inline(always)]
    fn deref(&self) -> &[Row] {
        &self.storage[..self.length]
    }
}

impl std::ops::DerefMut for Rows {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Row] {
        &mut self.storage[..self.length]
    }
}
