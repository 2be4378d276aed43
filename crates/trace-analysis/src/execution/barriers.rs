//! Finds the waves that met at a barrier, and the one that came last.
//!
//! Not every GPU names a wave's workgroup, and a trace may begin in the middle of one. So waves count as having met
//! if they were all at a barrier at once and left it together.

use trace_decoder::{Cycles, Slot};

use super::Id;

/// Waves leave a barrier within this many cycles of each other, and of the last arrival.
const RELEASE_CYCLES: u64 = 16;

/// One wave's stay at one barrier.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stay {
    pub barrier: Id,
    pub slot: Slot,
    pub workgroup: Option<u8>,
    pub arrived: Cycles,
    pub left: Cycles,
    pub lost: u64,
    /// The instruction that held the wave longest since the barrier before.
    pub delayed_by: Id,
}

#[derive(Debug, Default)]
pub(super) struct Barriers(Vec<Stay>);

impl Barriers {
    pub fn held(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, stay: Stay) {
        self.0.push(stay);
    }

    /// Calls `met` for each meeting that was over before `until`, with its stays and the one that ended it.
    /// Waves that left long after they had all arrived waited for one that is not traced, and are passed over.
    pub fn settle(&mut self, until: u64, mut met: impl FnMut(&[Stay], &Stay)) {
        let mut stays = std::mem::take(&mut self.0);
        stays.sort_by_key(|stay| (stay.workgroup, stay.left));
        let mut rest = &stays[..];
        while let Some(first) = rest.first() {
            let joins = |at: usize| {
                let stay = &rest[at];
                stay.workgroup == first.workgroup
                    && stay.arrived <= first.left
                    && stay.left.since(first.left) <= RELEASE_CYCLES
                    && rest[..at].iter().all(|other| other.slot != stay.slot)
            };
            let meeting;
            (meeting, rest) = rest.split_at((1..rest.len()).find(|&at| !joins(at)).unwrap_or(rest.len()));
            if until.saturating_sub(first.left.0) <= RELEASE_CYCLES {
                self.0.extend_from_slice(meeting);
            } else if let Some(last) = meeting.iter().max_by_key(|stay| (stay.arrived, stay.slot))
                && first.left.since(last.arrived) <= RELEASE_CYCLES
            {
                met(meeting, last);
            }
        }
    }
}
