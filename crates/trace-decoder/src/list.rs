//! A list that can be written ahead of its end.

/// Whether a token adds an item is often unpredictable. It is cheaper to write one regardless and count it or not.
#[derive(Debug, Default)]
pub struct List<T> {
    storage: Vec<T>,
    length: usize,
}

impl<T: Copy + Default> List<T> {
    /// The room that is left behind the last item. Items count once they are [`commit`](List::commit)ted.
    #[inline(always)]
    pub fn room(&mut self) -> &mut [T] {
        &mut self.storage[self.length..]
    }

    /// Adds `item` if that needs no more memory.
    #[inline(always)]
    pub fn push_in_room(&mut self, item: T) -> bool {
        self.add_in_room().map(|place| *place = item).is_some()
    }

    /// Lengthens it by an item of its room, if it has any, which the caller must then write.
    #[inline(always)]
    pub fn add_in_room(&mut self) -> Option<&mut T> {
        let place = self.storage.get_mut(self.length)?;
        self.length += 1;
        Some(place)
    }

    /// As [`room`](List::room), with room for exactly `count` items.
    #[inline(always)]
    pub fn spare(&mut self, count: usize) -> &mut [T] {
        if self.storage.len() < self.length + count {
            self.grow(count);
        }
        &mut self.storage[self.length..self.length + count]
    }

    /// How many items its memory can hold.
    pub fn capacity(&self) -> usize {
        self.storage.capacity()
    }

    /// The memory that it holds.
    pub fn capacity_bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }

    /// Gives back the memory for more than `capacity` items, or than those that it has.
    pub fn shrink_to(&mut self, capacity: usize) {
        self.storage.truncate(capacity.max(self.length));
        self.storage.shrink_to_fit();
    }

    #[cold]
    fn grow(&mut self, count: usize) {
        self.storage.resize((self.length + count).next_multiple_of(256), T::default());
    }

    /// Lengthens it by `count` items of its room.
    #[inline(always)]
    pub fn commit(&mut self, count: usize) {
        self.length += count;
    }

    /// Adds `item`, or only writes it.
    #[inline(always)]
    pub fn push_if(&mut self, condition: bool, item: T) {
        self.spare(1)[0] = item;
        self.commit(condition.into());
    }

    /// Adds `item`.
    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.push_if(true, item);
    }

    /// Keeps its room.
    pub fn clear(&mut self) {
        self.length = 0;
    }

    /// Makes it a copy of `items`, and keeps its room.
    pub fn assign(&mut self, items: &[T]) {
        self.clear();
        self.prepend(items);
    }

    /// Puts `items` before its own.
    pub fn prepend(&mut self, items: &[T]) {
        if items.is_empty() {
            return;
        }
        self.spare(items.len());
        self.storage.copy_within(..self.length, items.len());
        self.storage[..items.len()].copy_from_slice(items);
        self.commit(items.len());
    }

    /// Puts each item before the one at its index. The indices must not fall.
    pub fn insert_all(&mut self, items: impl DoubleEndedIterator<Item = (usize, T)> + ExactSizeIterator) {
        let mut end = self.length;
        self.spare(items.len());
        self.commit(items.len());
        for (earlier, (index, item)) in items.enumerate().rev() {
            self.storage.copy_within(index..end, index + earlier + 1);
            (self.storage[index + earlier], end) = (item, index);
        }
    }

    /// Moves the later items up.
    pub fn remove(&mut self, range: std::ops::Range<usize>) {
        self.storage.copy_within(range.end..self.length, range.start);
        self.length -= range.len();
    }
}

/// A copy has no spare room.
impl<T: Clone> Clone for List<T> {
    fn clone(&self) -> List<T> {
        List { storage: self.to_vec(), length: self.length }
    }
}

impl<T: PartialEq> PartialEq for List<T> {
    fn eq(&self, other: &List<T>) -> bool {
        **self == **other
    }
}

impl<T> std::ops::Deref for List<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[..self.length]
    }
}

impl<T> std::ops::DerefMut for List<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[..self.length]
    }
}
