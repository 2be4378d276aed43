//! The trips of each wave's loops, as slices. They have rows of their own, and so are there even where loops are no spans.

use marker_resolver::loops::LoopEvent;

use super::samples::Slice;

/// Loops that lie deeper in others get no slices.
pub(super) const LEVELS: usize = 4;

/// When each loop that a wave is in began its current trip, and that trip's number. The outermost is first.
#[derive(Default)]
pub(super) struct OpenTrips(Vec<(u64, u32)>);

impl OpenTrips {
    /// Returns the trip that an event ends. Its `scope` is the loop's number in its table.
    #[inline]
    pub fn follow(&mut self, event: LoopEvent, slot: u16, time: u64) -> Option<Slice> {
        match event {
            LoopEvent::Enter(_) => self.0.push((time, 0)),
            LoopEvent::BeginTrip(_, number) => *self.0.last_mut()? = (time, number),
            LoopEvent::Leave(_) => drop(self.0.pop()),
            LoopEvent::EndTrip(id, is_whole) => {
                let (&(begin, number), level) = (self.0.last()?, self.0.len() - 1);
                let (depth, flags) =
                    (Slice::TRIPS + level.min(LEVELS) as u8, if is_whole { 0 } else { Slice::CUT_OFF });
                let slice =
                    Slice { slot, depth, begin, end: time, scope: id.index() as u32, flags, trip: number.into() };
                return (level < LEVELS && number > 0).then_some(slice);
            }
        }
        None
    }
}
