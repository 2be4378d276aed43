//! A list that loses items at its front, and can take over from an earlier one without moving its own.

use std::ops::{Deref, DerefMut};

use trace_decoder::List;

/// One slot after another may hold most of the rows, so each list gives back its room for many more than this.
const SPARE_ROWS: usize = 4 << 10;

#[derive(Debug, Default)]
pub(in crate::execution) struct Rows<T> {
    list: List<T>,
    /// The items before this one are room for earlier ones.
    first: usize,
}

impl<T: Copy + Default> Rows<T> {
    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.list.push(item);
    }

    /// As [`List::spare`].
    #[inline(always)]
    pub fn spare(&mut self, count: usize) -> &mut [T] {
        self.list.spare(count)
    }

    /// As [`List::commit`].
    #[inline(always)]
    pub fn commit(&mut self, count: usize) {
        self.list.commit(count);
    }

    /// Their memory stays in use until the next [`compact`](Self::compact) or [`append`](Self::append).
    pub(super) fn drop_first(&mut self, count: usize) {
        self.first += count;
    }

    pub(super) fn compact(&mut self) {
        self.list.remove(0..std::mem::take(&mut self.first));
        if self.list.capacity() > 16 * SPARE_ROWS {
            self.list.shrink_to(4 * self.list.len());
        }
    }

    /// Takes the items of `later`, with their memory. Leaves it its own, with room in front for the next time.
    pub(super) fn append(&mut self, later: &mut Rows<T>) {
        let (moved, in_room) = self.split_at(self.len().saturating_sub(later.first));
        later.first -= in_room.len();
        later.list[later.first..][..in_room.len()].copy_from_slice(in_room);
        later.list.prepend(moved);

        let room = (2 * self.len()).min(SPARE_ROWS);
        std::mem::swap(self, later);
        later.list.clear();
        if later.list.capacity() > 8 * SPARE_ROWS {
            later.list.shrink_to(SPARE_ROWS);
        }
        later.list.spare(room);
        later.list.commit(room);
        later.first = room;
    }
}

impl<T> Deref for Rows<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.list[self.first..]
    }
}

impl<T> DerefMut for Rows<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.list[self.first..]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_holds_what_a_vector_does(steps in prop::collection::vec((0..50usize, 0..60usize, any::<bool>()), 0..40)) {
            let (mut rows, mut later, mut expected) = (Rows::default(), Rows::default(), Vec::new());
            let mut numbers = 1..;
            for (added, dropped, compacts) in steps {
                for number in numbers.by_ref().take(added) {
                    later.push(number);
                    expected.push(number);
                }
                rows.append(&mut later);
                rows.drop_first(expected.drain(..dropped.min(expected.len())).len());
                if compacts {
                    rows.compact();
                }
                prop_assert_eq!((&*rows, later.len()), (&*expected, 0));
            }
        }
    }
}
