//! The instruction tokens of one block, by wave.

use crate::Cycles;
use crate::token::blocks::BLOCK_BYTES;

pub(super) const WAVES: usize = 32;
/// The queue behind those of the waves, for the instructions of the neighbouring SIMD.
pub(super) const NEIGHBOUR: usize = WAVES;
/// A queued token is its time, above this many bits of code.
const CODE_BITS: u32 = 10;
pub(super) const CODE_COUNT: usize = 1 << CODE_BITS;
/// No token of a wave is shorter than a byte.
const CAPACITY: usize = BLOCK_BYTES.next_power_of_two();
/// The spare entries keep the queues apart in the cache.
const STRIDE: usize = CAPACITY + 8;

/// The code and the time of a queued token.
#[inline(always)]
pub(super) fn unpack(token: u64) -> (usize, Cycles) {
    (token as usize % CODE_COUNT, Cycles(token >> CODE_BITS))
}

#[derive(Debug)]
pub(super) struct Queues {
    lengths: [u16; NEIGHBOUR + 1],
    /// Plain zeros, so that pages which are never used are never touched.
    tokens: Box<[u64; STRIDE * (NEIGHBOUR + 1)]>,
}

impl Queues {
    pub(super) fn new() -> Queues {
        Queues { lengths: [0; _], tokens: bytemuck::zeroed_box() }
    }

    pub(super) fn clear(&mut self) {
        self.lengths = [0; _];
    }

    #[inline(always)]
    pub(super) fn push(&mut self, wave: usize, code: usize, time: Cycles) {
        let length = self.lengths[wave];
        self.lengths[wave] = length + 1;
        self.tokens[wave * STRIDE + usize::from(length) % CAPACITY] = time.0 << CODE_BITS | code as u64;
    }

    #[inline(never)]
    pub(super) fn push_each(&mut self, mut waves: u64, code: usize, time: Cycles) {
        while waves != 0 {
            self.push(waves.trailing_zeros() as usize, code, time);
            waves &= waves - 1;
        }
    }

    #[inline]
    pub(super) fn is_empty(&self, wave: usize) -> bool {
        self.lengths[wave] == 0
    }

    /// Of a queue that is not empty.
    pub(super) fn first_time(&self, wave: usize) -> Cycles {
        unpack(self.tokens[wave * STRIDE]).1
    }

    pub(super) fn take(&mut self, wave: usize) -> &[u64] {
        &self.tokens[wave * STRIDE..][..std::mem::take(&mut self.lengths[wave]).into()]
    }
}
