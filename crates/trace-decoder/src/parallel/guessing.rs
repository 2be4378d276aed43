//! How long a warm-up is, and when guessing does not pay. None of this has any bearing on the result.
//!
//! A guess fails where a wave sleeps through the warm-up, which a longer one mends. It fails again and again where the
//! skim has missed something, such as a wave without a start. A new round then skims from the true state.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::cut::BLOCK_BYTES;

/// A row takes 4 to 10 bytes, and some waves are slower than others.
const WARM_UP_BYTES_PER_ROW: usize = 12;
const LONGEST_WARM_UP: usize = 16 * BLOCK_BYTES;
/// It takes this many right guesses to make up for a wrong one.
const COST_OF_FAILURE: usize = 4;

/// Chunks that go through one pipeline.
pub(super) struct Round {
    pub(super) chunks: Range<usize>,
    /// If not, each is built in its turn.
    pub(super) guesses: bool,
}

#[derive(Default)]
pub(super) struct Guessing(Mutex<Record>);

#[derive(Default)]
struct Record {
    /// How much longer than usual warm-ups are, in steps that a right guess takes back one of.
    lengthening: usize,
    /// The failures of this round that are not yet made up for.
    debt: usize,
    /// The right guesses of this round.
    successes: usize,
    /// How many chunks the last pause in guessing had.
    pause: usize,
}

impl Guessing {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a snapshot of this many rows.
    pub(super) fn warm_up_bytes(&self, rows: usize) -> usize {
        let usual = (rows * WARM_UP_BYTES_PER_ROW).max(BLOCK_BYTES);
        (usual + usual * self.record().lengthening / 32).min(LONGEST_WARM_UP)
    }

    /// Notes whether a guess `was_right`, and says whether the round goes on.
    pub(super) fn goes_on_after(&self, was_right: bool) -> bool {
        let record = &mut *self.record();
        if was_right {
            (record.debt, record.lengthening) = (record.debt.saturating_sub(1), record.lengthening.saturating_sub(1));
            record.successes += 1;
        } else {
            (record.debt, record.lengthening) = (record.debt + COST_OF_FAILURE, (record.lengthening + 32).min(256));
        }
        record.debt <= 2 * COST_OF_FAILURE
    }

    /// The first of the `remaining` chunks. Rounds that fail soon are followed by ever longer pauses.
    pub(super) fn next_round(&self, remaining: Range<usize>) -> Round {
        let record = &mut *self.record();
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
