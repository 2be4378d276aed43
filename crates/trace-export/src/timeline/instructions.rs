//! Chooses the instructions that a timeline shows, and how long their slices are.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_decoder::{Cycles, Row, Slot, WaveSegment};

use super::axis::Mapping;

/// Where a timeline shows single instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Excerpt {
    /// In every traced wave, during a range of the timeline's axis.
    Window(Range<u64>),
    /// In the waves of one SIMD.
    Simd {
        /// Its trace's place in the capture.
        trace: usize,
        /// Any of its slots.
        slot: Slot,
        /// As the trace counts them.
        cycles: Range<Cycles>,
    },
}

impl Excerpt {
    pub(super) fn concerns(&self, trace: usize) -> bool {
        !matches!(self, Excerpt::Simd { trace: chosen, .. } if *chosen != trace)
    }

    fn touches(&self, slot: Slot, time: Range<Cycles>, mapping: Mapping<'_>) -> bool {
        let overlap = |a: Range<u64>, b: Range<u64>| a.start < b.end && (b.start < a.end || b.start <= a.start);
        match self {
            Excerpt::Window(window) => overlap(mapping.apply(time.start.0)..mapping.apply(time.end.0), window.clone()),
            Excerpt::Simd { slot: chosen, cycles, .. } => {
                (slot.cu_number(), slot.simd()) == (chosen.cu_number(), chosen.simd())
                    && overlap(time.start.0..time.end.0, cycles.start.0..cycles.end.0)
            }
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
                if self.excerpt.touches(slot, row.time..end, self.mapping) {
                    slices.push((row, end));
                }
            }
        }
        self.waiting.extend(last.map(|row| (slot, row)));
        slices
    }
}
