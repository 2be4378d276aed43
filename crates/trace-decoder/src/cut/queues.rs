//! What the waves of gfx10 or later did in one block, linked wave by wave.

use bytemuck::Zeroable;

use super::BLOCK_BYTES;

/// The number of a queue above a code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Zeroable, bytemuck::Pod)]
#[repr(transparent)]
pub(crate) struct Tag(pub(super) u16);

impl Tag {
    pub(super) const CODE_BITS: u32 = 10;
    pub(crate) const CODES: usize = 1 << Tag::CODE_BITS;

    #[inline(always)]
    pub(crate) const fn new(queue: usize, code: usize) -> Tag {
        Tag((queue << Tag::CODE_BITS | code) as u16)
    }

    #[inline(always)]
    pub(crate) fn queue(self) -> usize {
        usize::from(self.0 >> Tag::CODE_BITS)
    }

    #[inline(always)]
    pub(crate) fn code(self) -> usize {
        usize::from(self.0) % Tag::CODES
    }
}

/// There is room for any 16-bit index, and for a write of several entries there, so no access needs a bounds check.
const ROOM: usize = (1 << 16) + 528;

/// The entries of a block in the order of the stream: one for each thing that a wave did.
///
/// Sorting them into one array for each wave would be slower: a write whose address comes from a counter holds back
/// the next read of any counter.
#[derive(Debug, Zeroable)]
pub(crate) struct Queues {
    /// By entry: the sum of the block's deltas.
    pub(crate) deltas: [u32; ROOM],
    pub(crate) tags: [Tag; ROOM],
    /// By entry: the next of its queue. Each step waits for the last, and widening a narrower number would add to that.
    next: [u32; ROOM],
    /// The first entry of each queue that is not yet taken.
    pub(crate) heads: [u32; Queues::COUNT],
    pub(crate) length: u16,
}

// A token of three bytes can be about 16 waves.
const _: () = assert!((BLOCK_BYTES / 3 + 1) * 16 < Queues::END as usize);

impl Queues {
    pub(crate) const COUNT: usize = 1 << (16 - Tag::CODE_BITS);
    /// Ends every queue. It is later than any entry.
    pub(crate) const END: u32 = u16::MAX as u32;

    #[inline(always)]
    pub(super) fn push(&mut self, tag: Tag, deltas: u32) {
        (self.tags[usize::from(self.length)], self.deltas[usize::from(self.length)]) = (tag, deltas);
        self.length += 1;
    }

    pub(crate) fn link(&mut self) {
        let (mut heads, length) = ([Queues::END; Queues::COUNT], usize::from(self.length));
        for (index, (next, tag)) in self.next[..length].iter_mut().zip(&self.tags[..length]).enumerate().rev() {
            *next = std::mem::replace(&mut heads[tag.queue()], index as u32);
        }
        self.heads = heads;
    }

    /// The code of an entry, its sum of deltas, and the next entry of its queue.
    #[inline(always)]
    pub(crate) fn get(&self, entry: u32) -> (usize, u32, u32) {
        let index = entry as usize;
        (self.tags[index].code(), self.deltas[index], self.next[index])
    }
}

/// The entries of [`Queues`], unlinked and without spare room.
#[derive(Default)]
pub(super) struct PackedQueues {
    deltas: Vec<u32>,
    tags: Vec<Tag>,
}

impl PackedQueues {
    pub(super) fn pack(&mut self, queues: &Queues) {
        queues.deltas[..queues.length.into()].clone_into(&mut self.deltas);
        queues.tags[..queues.length.into()].clone_into(&mut self.tags);
    }

    pub(super) fn unpack(&self, queues: &mut Queues) {
        queues.deltas[..self.deltas.len()].copy_from_slice(&self.deltas);
        queues.tags[..self.tags.len()].copy_from_slice(&self.tags);
        queues.length = self.tags.len() as u16;
    }
}
