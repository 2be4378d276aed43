//! How long a warm-up is, and when guessing does not pay. None of this has any bearing on the result.
//!
//! A guess fails where a wave sleeps through the warm-up, so failures lengthen it. It fails again and again where the
//! skim has missed something, such as a wave without a start. A new round then skims from the true state.

use std::ops::Range;
use std::sync::Mutex;

use workers::lock;

use crate::cut::BLOCK_BYTES;

/// A row takes 4 to 10 bytes, and some waves are slower than others.
const WARM_UP_BYTES_PER_ROW: usize = 12;
/// A failure lengthens warm-ups by their usual length, in this many steps.
const STEPS_PER_FAILURE: usize = 32;
const LONGEST_WARM_UP: usize = 32 * BLOCK_BYTES;
/// It takes this many pieces that were built once to make up for one that was built twice.
const COST_OF_FAILURE: usize = 4;

/// Chunks that go through one pipeline.
pub(super) struct Round {
    pub(super) chunks: Range<usize>,
    /// If not, each is built in its turn.
    pub(super) guesses: bool,
}

pub(super) struct Guessing(Mutex<Record>);

impl Default for Guessing {
    /// The first guesses are all made before any is verified, so they are careful.
    fn default() -> Guessing {
        Guessing(Mutex::new(Record { lengthening: 2 * STEPS_PER_FAILURE, ..Record::default() }))
    }
}

#[derive(Default)]
struct Record {
    /// How much longer than usual warm-ups are, in steps that each piece after a right guess takes back one of.
    lengthening: usize,
    /// The failures of this round that are not yet made up for.
    debt: usize,
    /// The pieces of this round that were built once.
    successes: usize,
    /// How many chunks the last pause in guessing had.
    pause: usize,
}

impl Guessing {
    /// For a snapshot of this many rows.
    pub(super) fn warm_up_bytes(&self, rows: usize) -> usize {
        let usual = (rows * WARM_UP_BYTES_PER_ROW).max(BLOCK_BYTES);
        (usual + usual * lock(&self.0).lengthening / STEPS_PER_FAILURE).min(LONGEST_WARM_UP)
    }

    /// Notes that a chunk of so many `pieces` had some `rebuilt` in its turn, and says whether the round goes on.
    pub(super) fn goes_on_after(&self, was_mended: bool, rebuilt: usize, pieces: usize) -> bool {
        let record = &mut *lock(&self.0);
        record.debt = (record.debt + COST_OF_FAILURE * rebuilt).saturating_sub(pieces - rebuilt);
        record.successes += pieces - rebuilt;
        record.lengthening = if rebuilt == 0 && !was_mended {
            record.lengthening.saturating_sub(pieces)
        } else {
            (record.lengthening + STEPS_PER_FAILURE).min(12 * STEPS_PER_FAILURE)
        };
        record.debt <= 2 * COST_OF_FAILURE
    }

    /// The first of the `remaining` chunks. Rounds that fail soon are followed by ever longer pauses.
    pub(super) fn next_round(&self, remaining: Range<usize>) -> Round {
        let record = &mut *lock(&self.0);
        let has_failed = std::mem::take(&mut record.debt) > 0;
        if has_failed {
            record.pause = if record.successes > 2 * COST_OF_FAILURE { 0 } else { 2 * record.pause + 1 };
        }
        record.successes = 0;
        match record.pause {
            pause @ 1.. if has_failed => {
                Round { chunks: remaining.start..remaining.end.min(remaining.start + pause), guesses: false }
            }
            _ => Round { chunks: remaining, guesses: true },
        }
    }
}
