//! A close-up: one stretch of a trace in columns of about a pixel, for a window that has too many instructions to send
//! and that the overview is too coarse for. web/page/timeline/tile.js reads it.
//!
//! It is a sequence of [varints](super::varint):
//!
//! | Part | Each item |
//! |---|---|
//! | A list of states | Slot; four hex digits a column, as in the overview |
//! | A list of units | The SIMD's first slot; four hex digits a column |
//! | A flag | Whether any span was left out |
//! | A list of rows of spans | As in a [tile](super::tile). Of those that begin in one column, only the last |

use std::collections::BTreeMap;
use std::ops::Range;

use capture::{Capture, Error, Reader, Trace};
use rustc_hash::FxHashMap;
use trace_decoder::{Cycles, Slot, WaveEnd};

use super::activity::{Activity, LANES, Sums, simd_index, state_digits, unit_digits};
use super::columns::Columns;
use super::operations::Operations;
use super::samples::Slice;
use super::stretch::RowOrigin;
use super::tile::write_spans;
use super::varint::Writer;

/// More than the widest screen asks for.
const MOST_COLUMNS: u64 = 1 << 15;

/// What a close-up shows.
#[derive(Clone, Debug)]
pub(super) struct Cutout {
    pub time: Range<u64>,
    column_width: u64,
    /// Their indices.
    slots: Range<u64>,
}

impl Cutout {
    /// From the begin and end of the time, the width of a column, the first slot, and the one after the last.
    pub fn parse(parts: &[&str]) -> Option<Cutout> {
        let numbers: Vec<u64> = parts.iter().map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let [begin, end, column_width, first, last] = numbers.try_into().ok()?;
        let is_sound = column_width.is_power_of_two() && begin < end && (end - begin) / column_width <= MOST_COLUMNS;
        is_sound.then_some(Cutout { time: begin..end, column_width, slots: first..last })
    }

    fn place(&self, time: u64) -> u64 {
        time.max(self.time.start).min(self.time.end) - self.time.start
    }

    fn columns(&self) -> Columns<4> {
        Columns::new(self.column_width, usize::MAX)
    }
}

pub(super) struct CloseUp {
    cutout: Cutout,
    states: BTreeMap<u16, Columns<4>>,
    units: BTreeMap<u16, Columns<LANES>>,
    /// By slot, depth and column.
    slices: FxHashMap<(u16, u8, u32), Slice>,
    is_thinned: bool,
}

impl CloseUp {
    pub fn new(cutout: Cutout) -> CloseUp {
        let (states, units, slices) = Default::default();
        CloseUp { cutout, states, units, slices, is_thinned: false }
    }

    /// Takes the spans that touch its time, in any order.
    #[inline]
    pub fn add_slice(&mut self, slice: Slice) {
        let Cutout { time, column_width, slots } = &self.cutout;
        if slots.contains(&slice.slot.into()) {
            let column = slice.begin.checked_sub(time.start).map_or(u32::MAX, |it| (it >> column_width.ilog2()) as u32);
            let keep_later = |kept: &mut Slice| (*kept, self.is_thinned) = (slice.max(*kept), true);
            self.slices.entry((slice.slot, slice.depth, column)).and_modify(keep_later).or_insert(slice);
        }
    }

    /// Decodes the instructions of its time.
    pub fn add_waves(
        &mut self,
        capture: &Capture,
        reader: &mut Reader,
        trace: &Trace,
        origin: &RowOrigin,
    ) -> Result<(), Error> {
        let (mut operations, mut running) = (Operations::default(), BTreeMap::<Slot, (u64, Activity)>::new());
        let time = Cycles(self.cutout.time.start)..Cycles(self.cutout.time.end);
        let goes_on = |time| WaveEnd { time, cut_off: true };
        origin.window(capture, reader, trace, time.clone(), |segment, program, code| {
            let wave = segment.wave;
            if !self.cutout.slots.contains(&(wave.slot.index() as u64)) {
                return;
            }
            let sums = &mut self.sums(wave.slot);
            let mut activity = match running.remove(&wave.slot) {
                Some((number, activity)) if number == wave.number => activity,
                earlier => {
                    earlier.into_iter().for_each(|(_, activity)| activity.finish(goes_on(wave.begin), sums));
                    Activity::new(wave.begin)
                }
            };
            for row in segment.rows {
                operations.look_up(row, capture, || code.locate(program.site(row.site).pc).zip(origin.architecture));
            }
            activity.segment(segment, &operations, sums);
            if let Some(end) = segment.end {
                activity.finish(end, sums);
            } else {
                running.insert(wave.slot, (wave.number, activity));
            }
        })?;
        for (slot, (_, activity)) in running {
            activity.finish(goes_on(time.end), &mut self.sums(slot));
        }
        Ok(())
    }

    fn sums(&mut self, slot: Slot) -> Sums<'_, impl Fn(Cycles) -> u64> {
        let cutout = &self.cutout;
        Sums {
            states: self.states.entry(slot.index() as u16).or_insert_with(|| cutout.columns()),
            units: self.units.entry(simd_index(slot)).or_insert_with(|| cutout.columns()),
            place: |time: Cycles| cutout.place(time.0),
        }
    }

    pub fn encode(self) -> Vec<u8> {
        let mut out = Writer::default();
        for (columns, digits) in [(&self.states, state_digits as fn(&_) -> _), (&self.units, unit_digits)] {
            out.list(columns.iter(), |out, (&slot, columns)| {
                out.number(slot.into());
                out.text(&digits(columns));
            });
        }
        out.number(self.is_thinned.into());
        let mut slices = Vec::from_iter(self.slices.into_values());
        slices.sort_unstable();
        write_spans(&mut out, &slices);
        out.0
    }
}
