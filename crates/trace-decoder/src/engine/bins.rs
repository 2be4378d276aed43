//! Words that wait for more of their slot.

use crate::cut::Word;
use crate::{Cycles, Slot, SlotWords};

/// A bin holds this many words: enough to pay for handing them over, few enough for the cache. Waves tend to fill
/// their bins in step, and an odd number of cache lines keeps those from competing for the same sets.
/// It must fit a [`Cursor`]'s byte.
const CAPACITY: u32 = 31 * 8;

/// Where a bin's next word goes, above a byte that counts the room left. A slot without a bin has zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Cursor(u32);

impl Cursor {
    const NONE: Cursor = Cursor(0);

    fn empty(start: u32) -> Cursor {
        Cursor(start << 8 | CAPACITY)
    }

    #[inline(always)]
    fn place(self) -> u32 {
        self.0 >> 8
    }

    #[inline(always)]
    fn room(self) -> u32 {
        self.0 & 0xff
    }

    #[inline(always)]
    fn next(self) -> Cursor {
        Cursor(self.0 + (1 << 8) - 1)
    }
}

/// One short list for each slot that has had words.
#[derive(Debug)]
pub(super) struct Bins {
    /// By the slot as data tokens spell it, which saves rearranging its bits for each word.
    cursors: [Cursor; Slot::COUNT],
    /// With their labels, in order.
    slots: Vec<(Slot, u32)>,
    /// They are small, so that the bins of a whole engine stay in the cache.
    words: Vec<Word>,
    /// From when their cycles count. It may change only while all bins are empty.
    pub(super) origin: Cycles,
}

impl Bins {
    pub(super) fn new() -> Bins {
        Bins { cursors: [Cursor::NONE; _], slots: Vec::new(), words: Vec::new(), origin: Cycles(0) }
    }

    pub(super) fn clear(&mut self) {
        self.slots.drain(..).for_each(|(_, label)| self.cursors[label as usize] = Cursor::NONE);
        self.words.clear();
    }

    /// The first slot from the `index`th on whose bin has words. Moves `index` past it.
    pub(super) fn next_filled(&self, index: &mut usize) -> Option<Slot> {
        *index +=
            1 + self.slots[*index..].iter().position(|&(_, label)| self.cursors[label as usize].room() < CAPACITY)?;
        Some(self.slots[*index - 1].0)
    }

    /// Makes sure that `slot` has a bin, and says whether that is full.
    pub(super) fn open(&mut self, slot: Slot, label: u32) -> bool {
        let cursor = &mut self.cursors[label as usize];
        if *cursor == Cursor::NONE {
            *cursor = Cursor::empty(self.words.len() as u32);
            self.words.resize(self.words.len() + CAPACITY as usize, Word::default());
            // So the order in which bins are emptied does not depend on where the engine began.
            self.slots.insert(self.slots.partition_point(|(other, _)| other.index() < slot.index()), (slot, label));
        }
        cursor.room() == 0
    }

    /// Adds `words`, which count from `start`, for as long as each of `labels` names a bin with room. Returns how many.
    #[inline(never)]
    pub(super) fn fill(&mut self, words: &[Word], labels: &[u32], start: Cycles) -> usize {
        const AT_ONCE: usize = 6;
        let (all, later, mut count) = (&mut self.words[..], start.0.wrapping_sub(self.origin.0), 0);
        let mut advance = |label: u32| {
            let cursor = &mut self.cursors[label as usize % Slot::COUNT];
            (cursor.room() > 0).then(|| std::mem::replace(cursor, cursor.next()).place() as usize)
        };
        // After a word is stored, the next read of a cursor waits until its place is known. So several come first.
        let (whole, rest) = labels.as_chunks::<AT_ONCE>();
        for (labels, words) in whole.iter().zip(words.as_chunks::<AT_ONCE>().0) {
            let mut places = [0; AT_ONCE];
            let found =
                places.iter_mut().zip(labels).map_while(|(place, &label)| advance(label).map(|it| *place = it)).count();
            if found < AT_ONCE {
                (0..found).for_each(|index| all[places[index]] = words[index].later(later));
                return count + found;
            }
            (0..AT_ONCE).for_each(|index| all[places[index]] = words[index].later(later));
            count += AT_ONCE;
        }
        let places = rest.iter().zip(&words[count..]).map_while(|(&label, word)| Some((advance(label)?, word)));
        count + places.map(|(place, word)| all[place] = word.later(later)).count()
    }

    /// Empties a bin. Returns its words, if it has any.
    #[inline]
    pub(super) fn take(&mut self, slot: Slot, label: u32) -> Option<SlotWords<'_>> {
        let cursor = &mut self.cursors[label as usize];
        if *cursor == Cursor::NONE || cursor.room() == CAPACITY {
            return None;
        }
        let (start, end) = (cursor.place() + cursor.room() - CAPACITY, cursor.place());
        *cursor = Cursor::empty(start);
        Some(SlotWords { slot, origin: self.origin, words: &self.words[start as usize..end as usize] })
    }
}
