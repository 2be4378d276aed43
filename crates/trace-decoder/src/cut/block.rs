//! The tokens of one block, sorted for the engine.

use bytemuck::{Pod, Zeroable};

use super::{BLOCK_BYTES, Place};
use crate::token::layout::Layout;
use crate::token::{Kind, Position};

/// A token that is in no queue.
#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C)]
pub(crate) struct KeptToken {
    /// At least its first 60 bits, and whatever follows it.
    pub(crate) word: u64,
    /// The sum of the block's deltas, its own included.
    pub(crate) deltas: u32,
    /// From [`Block::origin`].
    pub(crate) position: u16,
    /// From gfx10 on: how many queued entries come before it.
    pub(crate) queued: u16,
}

impl KeptToken {
    /// Made from two numbers, so that it is stored as two.
    #[inline(always)]
    pub(super) fn new(word: u64, deltas: u32, position: Position, queued: u16) -> KeptToken {
        bytemuck::cast([word, u64::from(deltas) | u64::from(position as u16) << 32 | u64::from(queued) << 48])
    }

    #[inline(always)]
    pub(crate) fn kind(self, layout: &Layout) -> Kind {
        layout.shapes[usize::from(self.word as u8)].kind
    }
}

/// One thing that a wave did.
#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C, align(8))]
pub(crate) struct Entry {
    /// The sum of the block's deltas.
    pub(crate) deltas: u32,
    /// From gfx10 on, its [tag](Entry::tag). On gfx9, the position of its token plus what the SIMD reported, in the two
    /// bits that a position has free.
    pub(crate) content: u16,
    /// The index of the next entry of its queue. Until they are linked, any tag of that queue.
    pub(crate) next: u16,
}

impl Entry {
    const CODE_BITS: u32 = 10;
    pub(crate) const CODES: usize = 1 << Entry::CODE_BITS;

    /// The number of a queue above a code.
    #[inline(always)]
    pub(crate) const fn tag(queue: usize, code: usize) -> u16 {
        (queue << Entry::CODE_BITS | code) as u16
    }

    /// Sets both short fields to `content | above` with one store, since AMD processors are slow to store less than
    /// four bytes.
    #[inline(always)]
    fn set_short_fields(&mut self, content: u16, above: u32) {
        const { assert!(cfg!(target_endian = "little")) };
        bytemuck::cast_mut::<Entry, [u32; 2]>(self)[1] = u32::from(content) | above;
    }

    /// Makes it an entry of gfx10 or later that is not yet linked.
    #[inline(always)]
    pub(crate) fn set(&mut self, tag: u16, deltas: u32) {
        self.deltas = deltas;
        self.set_short_fields(0, u32::from(tag) * 0x1_0001);
    }

    /// From gfx10 on.
    #[inline(always)]
    pub(crate) fn code(&self) -> usize {
        usize::from(self.content) % Entry::CODES
    }

    /// Until it is linked.
    #[inline(always)]
    pub(crate) fn queue(&self) -> usize {
        usize::from(self.next >> Entry::CODE_BITS)
    }
}

/// The entries of a block in the order of the stream, linked wave by wave.
///
/// Sorting them into one array for each wave would be slower: a write whose address comes from a counter holds back
/// the next read of any counter.
#[derive(Debug, Zeroable)]
pub(crate) struct Queues {
    /// There is room for any 16-bit index, and for a write of several entries there, so no access needs a bounds check.
    pub(crate) entries: [Entry; (1 << 16) + 8],
    /// The first entry of each queue that is not yet taken. It is 16 bits wide, but stored as 32.
    heads: [u32; Queues::COUNT],
    pub(crate) length: u16,
}

// A token of three bytes can be about 16 waves.
const _: () = assert!((BLOCK_BYTES / 3 + 1) * 16 < Queues::END as usize);

impl Queues {
    pub(crate) const COUNT: usize = 1 << (16 - Entry::CODE_BITS);
    /// Ends every queue. It is later than any entry, and follows itself.
    pub(crate) const END: u16 = u16::MAX;

    pub(crate) fn link(&mut self) {
        let mut heads = [u32::from(Queues::END) << u16::BITS; Queues::COUNT];
        let mut index_above = u32::from(self.length) << u16::BITS;
        for entry in self.entries[..self.length.into()].iter_mut().rev() {
            index_above -= 1 << u16::BITS;
            entry.set_short_fields(entry.content, std::mem::replace(&mut heads[entry.queue()], index_above));
        }
        self.heads = heads.map(|head| head >> u16::BITS);
    }

    pub(crate) fn empty(&mut self) {
        self.heads.fill(Queues::END.into());
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: u16) -> &Entry {
        &self.entries[usize::from(index)]
    }

    #[inline(always)]
    pub(crate) fn head(&self, queue: usize) -> u16 {
        self.heads[queue] as u16
    }

    #[inline(always)]
    pub(crate) fn set_head(&mut self, queue: usize, index: u16) {
        self.heads[queue] = index.into();
    }
}

/// An instruction token of gfx9.
#[derive(Clone, Copy, Debug, Zeroable, Pod)]
#[repr(C, align(8))]
pub(crate) struct Instruction {
    /// The sum of the block's deltas.
    pub(crate) deltas: u32,
    pub(crate) position: u16,
    pub(crate) word: u16,
}

/// gfx9's instruction tokens. They stay in the order of the stream, since the waves share their phase.
#[derive(Debug, Zeroable)]
pub(crate) struct Instructions {
    tokens: [Instruction; BLOCK_BYTES / 2],
    pub(super) length: usize,
}

impl Instructions {
    #[inline(always)]
    pub(crate) fn all(&self) -> &[Instruction] {
        &self.tokens[..self.length]
    }

    /// Writes the token with this index, in two stores of four bytes.
    #[inline(always)]
    pub(super) fn set(&mut self, index: usize, token: KeptToken) {
        let token = [token.deltas, u32::from(token.position) | (token.word as u32) << u16::BITS];
        *bytemuck::cast_mut(&mut self.tokens[index % (BLOCK_BYTES / 2)]) = token;
    }
}

/// The tokens that start in a few kilobytes of a trace.
#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) start: Place,
    /// Where the next block starts.
    pub(crate) end: Place,
    /// The sum of its deltas.
    pub(crate) deltas: u32,
    /// Where the token starts that the end of the trace cuts short.
    pub(crate) cut_token: Option<Position>,
    pub(crate) others: Vec<KeptToken>,
    pub(crate) queues: Box<Queues>,
    pub(crate) instructions: Box<Instructions>,
}

impl Block {
    pub(crate) fn new() -> Block {
        let (start, instructions) = (Place::default(), bytemuck::zeroed_box());
        let mut queues: Box<Queues> = bytemuck::zeroed_box();
        queues.entries[usize::from(Queues::END)] = Entry { deltas: 0, content: u16::MAX, next: Queues::END };
        Block { start, end: start, deltas: 0, cut_token: None, others: Vec::new(), queues, instructions }
    }

    pub(super) fn clear(&mut self, start: Place) {
        (self.start, self.deltas, self.queues.length, self.instructions.length) = (start, 0, 0, 0);
        self.others.clear();
    }

    /// Where its first byte starts.
    pub(crate) fn origin(&self) -> Position {
        self.start.position / 2 * 2
    }
}
