//! A thread's records, as 32-bit words. A typical call takes two: one to enter and one to exit.
//!
//! | Low bits | Word |
//! |---|---|
//! | `01` | exit: 29 bits of time from bit 3 |
//! | `10` | enter: 14 bits of ID, then 16 of time |
//! | `11` | any other record: 3 bits of operation, then 27 of operand; continuations follow |
//! | `100` | continuation: 29 bits. The first is the time; a value takes two more |
//!
//! Times are the low bits of the clock rather than differences, so a lost record shifts no other. No word is zero
//! and a writer stores a record's first word last, so a record whose writer was killed, or left by `longjmp` from a
//! signal handler, is a hole that readers step over.

/// The largest marker ID or depth that a record holds.
pub const MAX_OPERAND: u32 = (1 << 27) - 1;

const SHORT_ID_BITS: u32 = 14;
const SHORT_TIME_BITS: u32 = 16;
const TIME_BITS: u32 = 29;
const CLOCK_BITS: u32 = 56;

/// More zero words than this are no hole, but the end of what was written.
const LONGEST_HOLE: usize = 16;

const ENTER: u32 = 0;
const RESUME: u32 = 1;
const POINT: u32 = 2;
const DATA: u32 = 3;
const UNWIND: u32 = 4;
/// Sets the clock after a gap too long for a record's own time: the operand is bits 29 to 55.
const CLOCK: u32 = 5;

/// What a thread did. Markers are given by ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    /// Opened a scope.
    Enter(u32),
    /// Began life, after `fork`, inside a scope that its parent opened.
    Resume(u32),
    /// Closed the innermost scope.
    Exit,
    /// Abandoned scopes until this many are left.
    Unwind(u32),
    /// Passed a point.
    Point(u32),
    /// Passed a point with a value.
    Data(u32, u32),
}

/// One encoded record.
#[derive(Clone, Copy, Debug)]
pub struct Words {
    words: [u32; 6],
    count: usize,
}

impl Words {
    /// The words, in the order in which they are stored.
    #[inline]
    pub fn as_slice(&self) -> &[u32] {
        &self.words[..self.count]
    }

    fn push(&mut self, word: u32) {
        self.words[self.count] = word;
        self.count += 1;
    }
}

impl Record {
    /// The record as a single word, if it fits. `previous` is no later than the ticks of the thread's last record.
    #[inline(always)]
    pub fn encode_short(self, ticks: u64, previous: u64) -> Option<u32> {
        let gap = ticks.wrapping_sub(previous);
        match self {
            Self::Exit if gap >> TIME_BITS == 0 => Some((ticks as u32) << 3 | 1),
            Self::Enter(id) if id >> SHORT_ID_BITS == 0 && gap >> SHORT_TIME_BITS == 0 => {
                Some((ticks as u32) << 16 | id << 2 | 2)
            }
            _ => None,
        }
    }

    /// The record in as few words as its ID and the time since `previous` allow.
    pub fn encode(self, ticks: u64, mut previous: u64) -> Words {
        let long = |operation: u32, operand: u32| operand << 5 | operation << 2 | 3;
        let continuation = |bits: u32| bits << 3 | 4;
        let mut words = Words { words: [0; 6], count: 0 };
        if ticks.wrapping_sub(previous) >> TIME_BITS != 0 {
            words.push(long(CLOCK, (ticks >> TIME_BITS) as u32));
            words.push(continuation(ticks as u32));
            previous = ticks;
        }
        if let Some(word) = self.encode_short(ticks, previous) {
            words.push(word);
            return words;
        }
        words.push(match self {
            Self::Enter(id) => long(ENTER, id),
            Self::Resume(id) => long(RESUME, id),
            Self::Point(id) => long(POINT, id),
            Self::Data(id, _) => long(DATA, id),
            Self::Unwind(depth) => long(UNWIND, depth),
            Self::Exit => unreachable!("an exit is short once the clock is set"),
        });
        words.push(continuation(ticks as u32));
        if let Self::Data(_, value) = self {
            words.push(continuation(value));
            words.push(continuation(value >> TIME_BITS));
        }
        words
    }
}

/// Gives `visit` each record with its ticks, counting on from `now`. Returns false at a word that no writer makes.
#[inline]
pub(super) fn decode(bytes: &[u8], mut now: u64, mut visit: impl FnMut(u64, Record)) -> bool {
    let advance =
        |now: u64, low: u32, bits: u32| now.wrapping_add(u64::from(low).wrapping_sub(now) & ((1 << bits) - 1));
    let mut words = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    while let Some(word) = words.next() {
        match word & 3 {
            // A running thread may have written more by the time the rest was read, but not what belongs here.
            0 if word == 0 && words.clone().take(LONGEST_HOLE).all(|word| word == 0) => break,
            0 => {}
            1 => {
                now = advance(now, word >> 3, TIME_BITS);
                visit(now, Record::Exit);
            }
            2 => {
                now = advance(now, word >> 16, SHORT_TIME_BITS);
                visit(now, Record::Enter(word >> 2 & ((1 << SHORT_ID_BITS) - 1)));
            }
            _ => {
                let mut continuation = || words.next().filter(|word| word & 7 == 4).map(|word| word >> 3);
                let Some(low) = continuation() else { return false };
                let operand = word >> 5;
                let record = match word >> 2 & 7 {
                    ENTER => Record::Enter(operand),
                    RESUME => Record::Resume(operand),
                    POINT => Record::Point(operand),
                    UNWIND => Record::Unwind(operand),
                    DATA => match (continuation(), continuation()) {
                        (Some(low), Some(high)) => Record::Data(operand, high << TIME_BITS | low),
                        _ => return false,
                    },
                    CLOCK => {
                        // Signed, because a thread that moves between cores can see the clock step back.
                        let step = (u64::from(operand) << TIME_BITS | u64::from(low)).wrapping_sub(now);
                        now = now.wrapping_add_signed((step << (64 - CLOCK_BITS)) as i64 >> (64 - CLOCK_BITS));
                        continue;
                    }
                    _ => return false,
                };
                now = advance(now, low, TIME_BITS);
                visit(now, record);
            }
        }
    }
    true
}
