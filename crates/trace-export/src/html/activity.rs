//! Sums up the states of a wave, and its use of its SIMD's units, in columns of time.

use std::hint::select_unpredictable;

use marker_resolver::time::{State, Step, WaveStates, is_instruction};
use trace_analysis::pipeline::SimdUnits;
use trace_decoder::{Cycles, Slot, WaveEnd, WaveSegment};

use super::columns::Columns;
use super::operations::Operations;

/// The units that have a lane are the first so many.
pub(super) const LANES: usize = 4;

/// The index of the first slot of the same SIMD.
pub(super) fn simd_index(slot: Slot) -> u16 {
    slot.index() as u16 - u16::from(slot.wave())
}

/// The columns of one slot and of its SIMD.
pub(super) struct Sums<'a, F> {
    pub states: &'a mut Columns<4>,
    pub units: &'a mut Columns<LANES>,
    /// Turns the trace's time into that of the columns.
    pub place: F,
}

/// Follows one wave.
#[derive(Default)]
pub(super) struct Activity {
    account: WaveStates,
    /// Each wave's own use is added up, since the waves of a SIMD do not come in order of time.
    units: SimdUnits,
}

impl Activity {
    pub fn new(begin: Cycles) -> Activity {
        Activity { account: WaveStates::new(begin), units: SimdUnits::default() }
    }

    pub fn segment(
        &mut self,
        segment: &WaveSegment<'_>,
        operations: &Operations,
        sums: &mut Sums<'_, impl Fn(Cycles) -> u64>,
    ) {
        self.account.segment(
            segment,
            #[inline(always)]
            |_, step| sums.add_step(step),
        );
        for row in segment.rows.iter().filter(|row| is_instruction(row)) {
            let &(ref operation, unit) = operations.of(row);
            let held = self.units.take(unit, row.issued(), operation.cycles(row));
            // Units follow each other at random, so one without a lane adds no time instead of taking a branch.
            let lane = unit.map_or(LANES, |unit| unit as usize);
            let place = |time| select_unpredictable(lane < LANES, (sums.place)(time), 0);
            sums.units.add(lane % LANES, place(held.start)..place(held.end), 1);
        }
    }

    pub fn finish(self, end: WaveEnd, sums: &mut Sums<'_, impl Fn(Cycles) -> u64>) {
        sums.add_step(self.account.finish(end));
    }
}

impl<F: Fn(Cycles) -> u64> Sums<'_, F> {
    #[inline(always)]
    fn add_step(&mut self, step: Step) {
        let [begin, idle_from, tried, issued] =
            [step.begin, step.idle_from, step.tried, step.issued].map(|time| Cycles((self.place)(time)));
        let step = Step { begin, idle_from, tried, issued, ..step };
        if self.states.is_one_column(begin.0..issued.0) {
            let (cycles, sums) = (step.cycles(), self.states.at(begin.0));
            sums[State::Executing as usize] += cycles.executing;
            sums[State::Stalled as usize] += cycles.stalled;
            sums[State::Waiting as usize] += cycles.waiting;
            sums[State::Idle as usize] += cycles.idle;
        } else {
            add_across(self.states, step);
        }
    }
}

#[inline(never)]
fn add_across(states: &mut Columns<4>, step: Step) {
    for (state, time) in step.stretches() {
        states.add(state as usize, time.start.0..time.end.0, 1);
    }
}

fn digit(fifteenths: u32) -> char {
    char::from_digit(fifteenths, 16).unwrap_or('f')
}

/// Four hex digits a column. The running sum is what is rounded, so that a full column is full.
pub(super) fn state_digits(columns: &Columns<4>) -> String {
    let digits = columns.means().flat_map(|shares| {
        let (mut sum, mut rounded) = (0.0, 0);
        shares.map(|share| {
            sum += share;
            let before = std::mem::replace(&mut rounded, (sum.min(1.0) * 15.0 + 0.5) as u32);
            digit(rounded - before)
        })
    });
    digits.collect()
}

pub(super) fn unit_digits(columns: &Columns<LANES>) -> String {
    columns.means().flatten().map(|share| digit((share * 15.0 + 0.5) as u32)).collect()
}
