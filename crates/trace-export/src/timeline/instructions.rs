//! Chooses the instructions that a timeline shows, and how long their slices are.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_analysis::trip::ChosenTrip;
use trace_decoder::{Cycles, Row, Slot, Wave, WaveSegment};

use super::axis::Mapping;

/// Where a timeline shows single instructions.
#[derive(Clone, Debug)]
pub enum Excerpt {
    /// In every traced wave, during a range of the timeline's axis.
    Window(Range<u64>),
    /// Those that `sqtt trip` shows.
    Trip(Box<ChosenTrip>),
}

impl Excerpt {
    pub(super) fn concerns(&self, trace: usize) -> bool {
        !matches!(self, Excerpt::Trip(chosen) if chosen.trace != trace)
    }

    /// The slice of `row` lasts until `end`.
    fn holds(&self, wave: &Wave, row: &Row, end: Cycles, mapping: Mapping<'_>) -> bool {
        match self {
            Excerpt::Window(window) => {
                let [begin, end] = [row.time, end].map(|time| mapping.apply(time.0));
                begin < window.end && (window.start < end || window.start <= begin)
            }
            Excerpt::Trip(chosen) => chosen.shares_simd_with(wave.slot) && chosen.shows(wave.number, row),
        }
    }
}

/// The slices of a track must not overlap, but from gfx10 on instructions do. So a slice ends where the next begins.
pub(super) struct Slicer<'a> {
    excerpt: &'a Excerpt,
    mapping: Mapping<'a>,
    /// The last row of each wave's last segment.
    waiting: FxHashMap<Slot, Row>,
}

impl<'a> Slicer<'a> {
    pub fn new(excerpt: &'a Excerpt, mapping: Mapping<'a>) -> Self {
        Slicer { excerpt, mapping, waiting: FxHashMap::default() }
    }

    /// The chosen rows that `segment` completes, each with the end of its slice.
    pub fn slices(&mut self, segment: &WaveSegment<'_>) -> Vec<(Row, Cycles)> {
        let (slot, mut slices) = (segment.wave.slot, Vec::new());
        let mut last = self.waiting.remove(&slot);
        let next_begins = segment.rows.iter().map(|row| (row.time, Some(*row)));
        for (limit, next) in next_begins.chain(segment.end.map(|end| (end.time, None))) {
            if let Some(row) = std::mem::replace(&mut last, next) {
                let end = row.end().min(limit).max(row.time);
                if self.excerpt.holds(segment.wave, &row, end, self.mapping) {
                    slices.push((row, end));
                }
            }
        }
        self.waiting.extend(last.map(|row| (slot, row)));
        slices
    }
}
