//! Finds the waves that met at a barrier, and the one that came last.
//!
//! Not every GPU names a wave's workgroup, and a trace may begin in the middle of one. So waves count as having met
//! if they were all at a barrier at once and left it together.

use trace_decoder::{Cycles, Slot};

/// One wave's stay at one barrier.
#[derive(Clone, Copy, Debug)]
pub struct Stay<T> {
    /// Where the wave ran.
    pub slot: Slot,
    /// Its workgroup, on the GPUs that say.
    pub workgroup: Option<u8>,
    /// When it tried the barrier or, where that is two instructions, its signal.
    pub arrived: Cycles,
    /// When it could go on.
    pub left: Cycles,
    /// Whatever else the caller wants back.
    pub about: T,
}

/// The stays of one compute unit's waves, in any order, until they are sorted into meetings.
#[derive(Debug)]
pub struct Barriers<T>(Vec<Stay<T>>);

impl<T> Default for Barriers<T> {
    fn default() -> Self {
        Barriers(Vec::new())
    }
}

impl<T: Copy> Barriers<T> {
    /// Waves leave a barrier within this many cycles of each other, and of the last arrival.
    pub const RELEASE_CYCLES: u64 = 16;

    /// Adds a stay.
    pub fn push(&mut self, stay: Stay<T>) {
        self.0.push(stay);
    }

    /// Calls `met` for each meeting that was over before `until`, with its stays and the one that ended it.
    /// Waves that left long after they had all arrived waited for one that is not traced, and are passed over.
    pub fn settle(&mut self, until: u64, mut met: impl FnMut(&[Stay<T>], &Stay<T>)) {
        let mut stays = std::mem::take(&mut self.0);
        stays.sort_by_key(|stay| (stay.workgroup, stay.left));
        let mut rest = &stays[..];
        while let Some(first) = rest.first() {
            let joins = |at: usize| {
                let stay = &rest[at];
                stay.workgroup == first.workgroup
                    && stay.arrived <= first.left
                    && stay.left.since(first.left) <= Self::RELEASE_CYCLES
                    && rest[..at].iter().all(|other| other.slot != stay.slot)
            };
            let meeting;
            (meeting, rest) = rest.split_at((1..rest.len()).find(|&at| !joins(at)).unwrap_or(rest.len()));
            if until.saturating_sub(first.left.0) <= Self::RELEASE_CYCLES {
                self.0.extend_from_slice(meeting);
            } else if let Some(last) = meeting.iter().max_by_key(|stay| (stay.arrived, stay.slot))
                && first.left.since(last.arrived) <= Self::RELEASE_CYCLES
            {
                met(meeting, last);
            }
        }
    }
}
