//! Words that wait for more of their slot.

use crate::token::layout::Layout;
use crate::{ShaderData, Slot};

/// A bin holds this many words: enough to pay for handing them over, few enough for the cache. Waves tend to fill
/// their bins in step, and an odd number of cache lines keeps those from competing for the same sets.
/// It must fit a [`Cursor`]'s byte.
const CAPACITY: u32 = 63 * 4;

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

/// A slot as data tokens spell it, which saves rearranging its bits for each word.
#[derive(Clone, Copy, Debug)]
pub(super) struct Label(usize);

impl Label {
    #[inline(always)]
    pub(super) fn in_token(layout: &Layout, token: u64) -> Label {
        Label(layout.data_label().get(token) as usize)
    }

    #[inline]
    pub(super) fn of(layout: &Layout, slot: Slot) -> Label {
        Label::in_token(layout, layout.data_slot.put(slot))
    }
}

/// One short list for each slot that has had words.
#[derive(Debug)]
pub(super) struct Bins {
    /// By [`Label`].
    cursors: [Cursor; Slot::COUNT],
    /// In the order of their bins.
    slots: Vec<(Slot, Label)>,
    /// Each has its slot from the start.
    words: Vec<ShaderData>,
}

impl Bins {
    pub(super) fn new() -> Bins {
        Bins { cursors: [Cursor::NONE; _], slots: Vec::new(), words: Vec::new() }
    }

    pub(super) fn clear(&mut self) {
        self.slots.drain(..).for_each(|(_, label)| self.cursors[label.0] = Cursor::NONE);
        self.words.clear();
    }

    /// The slot of the bin that was opened as the `index`th.
    pub(super) fn slot(&self, index: usize) -> Option<Slot> {
        self.slots.get(index).map(|&(slot, _)| slot)
    }

    /// Makes sure that `slot` has a bin, and says whether that is full.
    pub(super) fn open(&mut self, slot: Slot, label: Label) -> bool {
        let cursor = &mut self.cursors[label.0];
        if *cursor == Cursor::NONE {
            *cursor = Cursor::empty(self.words.len() as u32);
            self.words.resize(self.words.len() + CAPACITY as usize, ShaderData { slot, ..ShaderData::default() });
            self.slots.push((slot, label));
        }
        cursor.room() == 0
    }

    /// Has `write` add a word for each source while `label` names a bin with room, and returns their number.
    #[inline(always)]
    pub(super) fn fill<T: Copy>(
        &mut self,
        sources: &[T],
        label: impl Fn(T) -> Option<Label>,
        write: impl Fn(T, &mut ShaderData),
    ) -> usize {
        let (words, cursors) = (&mut self.words[..], &mut self.cursors);
        let stop = sources.iter().position(|&source| {
            let Some(cursor) = label(source).map(|label| &mut cursors[label.0]) else { return true };
            let place = *cursor;
            if place.room() > 0 {
                *cursor = place.next();
                write(source, &mut words[place.place() as usize]);
            }
            place.room() == 0
        });
        stop.unwrap_or(sources.len())
    }

    /// Empties a bin, and returns its words.
    #[inline]
    pub(super) fn take(&mut self, label: Label) -> &[ShaderData] {
        let cursor = &mut self.cursors[label.0];
        if *cursor == Cursor::NONE {
            return &[];
        }
        let (start, end) = (cursor.place() + cursor.room() - CAPACITY, cursor.place());
        *cursor = Cursor::empty(start);
        &self.words[start as usize..end as usize]
    }
}
