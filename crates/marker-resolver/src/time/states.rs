//! Gives each cycle of a traced wave's life to one state.

use std::hint::select_unpredictable;
use std::ops::{AddAssign, Range, Sub};

use schemars::JsonSchema;
use serde::Serialize;
use trace_decoder::{Category, Cycles, Row, SiteId, WaveEnd, WaveSegment};

/// What a wave is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// An instruction is issuing or executing.
    Executing,
    /// An instruction is ready, but its unit is busy.
    Stalled,
    /// In a wait or a barrier, or at its end, where it waits for its stores to drain.
    Waiting,
    /// No instruction is ready: before the first, in a gap between two, or while the wave is swapped out.
    Idle,
}

/// Cycles by what the wave was doing. Each cycle is in exactly one part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct StateCycles {
    /// An instruction was issuing or executing.
    pub executing: u64,
    /// An instruction was ready, but its unit was busy.
    pub stalled: u64,
    /// In a wait or a barrier, or at the end of the wave.
    pub waiting: u64,
    /// No instruction was ready.
    pub idle: u64,
}

impl StateCycles {
    /// All four parts.
    #[inline]
    pub fn sum(&self) -> u64 {
        self.executing + self.stalled + self.waiting + self.idle
    }

    /// Adds `cycles` to one part.
    #[inline]
    pub fn add(&mut self, state: State, cycles: u64) {
        *match state {
            State::Executing => &mut self.executing,
            State::Stalled => &mut self.stalled,
            State::Waiting => &mut self.waiting,
            State::Idle => &mut self.idle,
        } += cycles;
    }
}

impl AddAssign for StateCycles {
    #[inline]
    fn add_assign(&mut self, other: StateCycles) {
        self.executing += other.executing;
        self.stalled += other.stalled;
        self.waiting += other.waiting;
        self.idle += other.idle;
    }
}

impl Sub for StateCycles {
    type Output = StateCycles;

    #[inline]
    fn sub(self, part: StateCycles) -> StateCycles {
        StateCycles {
            executing: self.executing - part.executing,
            stalled: self.stalled - part.stalled,
            waiting: self.waiting - part.waiting,
            idle: self.idle - part.idle,
        }
    }
}

/// A wave's time from the issue of one instruction to the issue of the next. No moment is before the one above it.
///
/// An instruction's time is the gap before it, its stall or wait, and its execution up to the next one's first try. So
/// instructions that overlap never count a cycle twice, and a span's time is that of its instructions. The time before
/// a wave's first instruction and after its last belongs to the wave alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The previous instruction issued, and executes from here.
    pub begin: Cycles,
    /// The previous instruction's time ends, and this one's begins. The wave is idle from here.
    pub idle_from: Cycles,
    /// The wave first tried to issue this instruction, and is held from here.
    pub tried: Cycles,
    /// The instruction issued.
    pub issued: Cycles,
    /// Whether the wave was held waiting, rather than stalled.
    pub is_wait: bool,
}

impl Step {
    /// The cycles in which the previous instruction executed.
    #[inline(always)]
    pub fn executing(&self) -> u64 {
        self.idle_from.0 - self.begin.0
    }

    /// The cycles of the gap before the instruction.
    #[inline(always)]
    pub fn idle(&self) -> u64 {
        self.tried.0 - self.idle_from.0
    }

    /// The cycles in which the instruction stalled or waited.
    #[inline(always)]
    pub fn held(&self) -> u64 {
        self.issued.0 - self.tried.0
    }

    /// All its cycles.
    #[inline(always)]
    pub fn cycles(&self) -> StateCycles {
        let waiting = select_unpredictable(self.is_wait, self.held(), 0);
        StateCycles { executing: self.executing(), stalled: self.held() - waiting, waiting, idle: self.idle() }
    }

    /// Its states in order of time. Any may be empty.
    #[inline(always)]
    pub fn stretches(&self) -> [(State, Range<Cycles>); 3] {
        [
            (State::Executing, self.begin..self.idle_from),
            (State::Idle, self.idle_from..self.tried),
            (if self.is_wait { State::Waiting } else { State::Stalled }, self.tried..self.issued),
        ]
    }
}

/// Turns one wave's rows into [`Step`]s, which cover its life without gap or overlap.
///
/// ```
/// # use marker_resolver::time::{StateCycles, WaveStates};
/// # use trace_decoder::{Category, Cycles, Row, Wave, WaveEnd, WaveSegment};
/// # let rows = [Row { time: Cycles(10), stall: 3, duration: 7, category: Category::Valu, ..Row::default() }];
/// # let end = Some(WaveEnd { time: Cycles(20), cut_off: false });
/// # let segment = &WaveSegment { wave: &Wave::default(), is_first: true, rows: &rows, shader_data: &[], end };
/// let (mut states, mut cycles) = (WaveStates::new(segment.wave.begin), StateCycles::default());
/// states.segment(segment, |_row, step| cycles += step.cycles());
/// if let Some(end) = segment.end {
///     cycles += states.finish(end).cycles();
/// }
/// assert_eq!(cycles, StateCycles { idle: 10, stalled: 3, executing: 4, waiting: 3 });
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct WaveStates {
    /// Every cycle before this is in a step.
    reached: Cycles,
    /// When the instructions so far have all ended.
    busy_until: Cycles,
}

impl WaveStates {
    /// For a wave that begins at `begin`.
    pub fn new(begin: Cycles) -> WaveStates {
        WaveStates { reached: begin, busy_until: begin }
    }

    /// Gives `each` the instructions of the wave's next segment, with their steps. Rows that stand for a trap or a
    /// context switch are left out, so that their time is a gap.
    #[inline(always)]
    pub fn segment<'a>(&mut self, segment: &WaveSegment<'a>, mut each: impl FnMut(&'a Row, Step)) {
        let (rows, ending) = split_end(segment);
        let limit = segment.end.map_or(Cycles(u64::MAX), |end| end.time);
        let mut states = *self;
        for row in rows {
            if is_instruction(row) {
                each(row, states.step(row, limit));
            }
        }
        if let Some(row) = ending {
            each(row, states.ending_step(row, limit));
        }
        *self = states;
    }

    /// The step from the last instruction's issue to the wave's end. A wave that is cut off is idle in it.
    pub fn finish(mut self, end: WaveEnd) -> Step {
        let tried = if end.cut_off { end.time } else { self.busy_until };
        self.advance(tried, end.time, true, end.time)
    }

    /// For any instruction but the one that ends the wave. No step goes past `limit`.
    #[inline(always)]
    pub fn step(&mut self, row: &Row, limit: Cycles) -> Step {
        let step = self.advance(row.time, row.issued(), row.is_wait(), limit);
        self.busy_until = self.busy_until.max(row.end());
        step
    }

    /// For `s_endpgm`, which waits for the wave's stores. gfx9 shows that as a gap before it, later GPUs as its length.
    #[inline(always)]
    pub fn ending_step(&mut self, row: &Row, limit: Cycles) -> Step {
        let step = self.advance(self.busy_until.min(row.time), row.end(), true, limit);
        self.busy_until = self.reached;
        step
    }

    /// The step up to `time`, if no instruction is tried before then. It changes nothing.
    pub(crate) fn pause(mut self, time: Cycles) -> Step {
        self.advance(time, time, false, time)
    }

    /// The end of the last step.
    #[inline(always)]
    pub fn reached(&self) -> Cycles {
        self.reached
    }

    /// Leaves out the cycles before `time`, which the caller has accounted for.
    #[inline(always)]
    pub(crate) fn skip_to(&mut self, time: Cycles) {
        self.reached = self.reached.max(time);
    }

    #[inline(always)]
    fn advance(&mut self, tried: Cycles, issued: Cycles, is_wait: bool, limit: Cycles) -> Step {
        let begin = self.reached;
        let tried = tried.min(limit).max(begin);
        self.reached = issued.min(limit).max(tried);
        Step { begin, idle_from: self.busy_until.min(tried).max(begin), tried, issued: self.reached, is_wait }
    }
}

/// Whether a row is an instruction, rather than time in a trap handler or swapped out.
#[inline(always)]
pub fn is_instruction(row: &Row) -> bool {
    row.category != Category::Context || row.site != SiteId::UNKNOWN
}

/// A segment's rows without the wave's `s_endpgm`, and that row. It is known by its place, so no code is needed.
#[inline]
pub fn split_end<'a>(segment: &WaveSegment<'a>) -> (&'a [Row], Option<&'a Row>) {
    match (segment.rows, segment.end) {
        ([rows @ .., last], Some(WaveEnd { cut_off: false, .. })) if last.category == Category::Message => {
            (rows, Some(last))
        }
        (rows, _) => (rows, None),
    }
}

#[cfg(test)]
mod tests {
    use Category::{Context, Immediate, Message, Valu, Vmem};
    use trace_decoder::Wave;

    use super::*;

    /// Of a wave that begins at 100: executing, stalled, waiting and idle. A row is its time, stall and duration.
    fn account(rows: &[(u64, u32, u32, Category)], end: u64, cut_off: bool) -> [u64; 4] {
        let row = |&(time, stall, duration, category)| Row {
            time: Cycles(time),
            stall,
            duration,
            category,
            site: SiteId::UNKNOWN,
        };
        let (rows, end) = (Vec::from_iter(rows.iter().map(row)), WaveEnd { time: Cycles(end), cut_off });
        let segment =
            WaveSegment { wave: &Wave::default(), is_first: true, rows: &rows, shader_data: &[], end: Some(end) };
        let (mut states, mut cycles) = (WaveStates::new(Cycles(100)), StateCycles::default());
        states.segment(&segment, |_, step| cycles += step.cycles());
        cycles += states.finish(end).cycles();
        [cycles.executing, cycles.stalled, cycles.waiting, cycles.idle]
    }

    #[test]
    fn a_gap_is_idle() {
        let rows = [(110, 0, 4, Valu), (120, 8, 12, Vmem), (132, 50, 50, Immediate)];
        assert_eq!(account(&rows, 182, false), [4 + 4, 8, 50, 10 + 6]);
    }

    #[test]
    fn overlapping_instructions_count_each_cycle_once() {
        assert_eq!(account(&[(100, 0, 16, Valu), (101, 0, 1, Valu), (105, 3, 4, Valu)], 116, false), [13, 3, 0, 0]);
    }

    #[test]
    fn the_end_is_a_wait_however_the_gpu_shows_it() {
        let store = (100, 0, 4, Vmem);
        assert_eq!(account(&[store, (104, 0, 700, Message)], 804, false), [4, 0, 700, 0]);
        assert_eq!(account(&[store, (796, 0, 8, Message)], 804, false), [4, 0, 700, 0]);
        assert_eq!(account(&[store], 804, false), [4, 0, 700, 0]);
    }

    #[test]
    fn a_wave_that_is_cut_off_or_swapped_out_is_idle() {
        assert_eq!(account(&[(100, 0, 4, Message)], 200, true), [4, 0, 0, 96]);
        assert_eq!(account(&[(100, 0, 4, Valu), (104, 0, 50, Context), (154, 0, 4, Valu)], 158, false), [8, 0, 0, 50]);
    }

    #[test]
    fn nothing_counts_past_the_end() {
        assert_eq!(account(&[(100, 0, 32, Valu), (101, 40, 41, Valu)], 110, true), [1, 9, 0, 0]);
    }
}
