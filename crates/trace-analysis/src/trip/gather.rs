//! Gathers the rows of one SIMD during a trip, and replays its matrix unit.

use marker_resolver::{Actor, Context, Ending, Needs, Sites, Visitor};
use rustc_hash::FxHashMap;
use trace_decoder::{Cycles, Row, SiteId, Slot, WaveSegment};

use super::{ChosenTrip, Gap, MatrixTime, TripRow};
use crate::pipeline::{Operation, SimdUnit, SimdUnits};
use crate::{Class, Description};

pub(super) const MOST_ROWS: usize = 250_000;
/// Matrix operations queue, so those from this many cycles before the trip may still hold the unit in it.
const LEAD_IN: u64 = 10_000;

pub(super) struct RowVisitor<'a> {
    trip: &'a ChosenTrip,
    /// Each with its wave. They begin before the trip.
    rows: Vec<(u64, Slot, Row)>,
}

impl<'a> RowVisitor<'a> {
    pub fn new(trip: &'a ChosenTrip) -> Self {
        RowVisitor { trip, rows: Vec::new() }
    }
}

impl ChosenTrip {
    /// Whether `slot` of its trace is on its SIMD.
    pub fn shares_simd_with(&self, slot: Slot) -> bool {
        (slot.cu_number(), slot.simd()) == (self.slot.cu_number(), self.simd)
    }

    /// Whether a row of that SIMD's wave with this number is one of its own, or runs beside it.
    pub fn shows(&self, wave: u64, row: &Row) -> bool {
        if wave == self.wave {
            self.tries.contains(&row.time)
        } else {
            row.time.0 < self.time + self.cycles && (row.time.0 >= self.time || row.end().0 > self.time)
        }
    }
}

impl Visitor for RowVisitor<'_> {
    /// `None` for too many rows.
    type Output = Option<(Vec<TripRow>, Option<MatrixTime>)>;

    fn needs(&self) -> Needs {
        Needs { instructions: true, ..Needs::default() }
    }

    fn wave(&mut self, actor: &Actor, segment: &WaveSegment<'_>, _: &Sites<'_>, _: &Context<'_>) {
        let slot = segment.wave.slot;
        if self.trip.shares_simd_with(slot) {
            let (from, to) = (Cycles(self.trip.time.saturating_sub(LEAD_IN)), self.trip.tries.end);
            let near = segment.rows.iter().filter(|row| row.time < to && row.end() >= from);
            self.rows.extend(near.map(|row| (actor.number, slot, *row)));
        }
    }

    fn wants_more(&self) -> bool {
        self.rows.len() <= MOST_ROWS
    }

    fn finish(mut self, ending: &Ending<'_>, cx: &Context<'_>) -> Self::Output {
        if !self.wants_more() {
            return None;
        }
        let mut known = FxHashMap::<SiteId, Option<(Description, Operation)>>::default();
        for (.., row) in &self.rows {
            known.entry(row.site).or_insert_with(|| {
                let description = Description::of(cx.capture(), ending.sites.place(row.site)?);
                let operation = Operation::new(&description.text, cx.architecture()?);
                Some((description, operation))
            });
        }
        let operation = |row: &Row| known[&row.site].as_ref().map_or(Operation::of_category(row.category), |it| it.1);

        // The sort is stable, so each wave's rows stay in their order.
        self.rows.sort_by_key(|&(wave, _, row)| (row.time, wave));
        let matrix_rows = self.rows.iter().map(|(.., row)| row).filter(|row| operation(row).class == Class::Matrix);
        let matrix =
            matrix_time(matrix_rows.map(|row| (row.issued(), operation(row).cycles(row))).collect(), self.trip);

        let rows = self.rows.iter().filter(|(wave, _, row)| self.trip.shows(*wave, row)).map(|&(wave, slot, row)| {
            let description = known[&row.site].as_ref().map(|(description, _)| description);
            TripRow {
                wave,
                simd: slot.simd(),
                slot: slot.wave(),
                address: description.map(|it| it.place.address),
                text: description.map(|it| it.text.clone()).unwrap_or_default(),
                time: row.time.0,
                stall: row.stall,
                duration: row.duration,
                unit: operation(&row).class.name(),
                source: description.and_then(Description::line),
            }
        });
        Some((rows.collect(), matrix))
    }
}

/// Each of `operations` is when it issued, and its length.
fn matrix_time(mut operations: Vec<(Cycles, u32)>, trip: &ChosenTrip) -> Option<MatrixTime> {
    operations.sort_unstable();
    let (mut units, mut gaps) = (SimdUnits::default(), Vec::new());
    let (mut reached, end) = (trip.time, trip.time + trip.cycles);
    let held = operations.into_iter().map(|(issued, cycles)| units.take(SimdUnit::Matrix, issued, cycles));
    for held in held.chain([Cycles(end)..Cycles(end)]) {
        let start = held.start.0.min(end);
        if start > reached {
            gaps.push(Gap { time: reached, cycles: start - reached });
        }
        reached = reached.max(held.end.0);
    }
    let busy = trip.cycles - gaps.iter().map(|gap| gap.cycles).sum::<u64>();
    (busy > 0).then_some(MatrixTime { busy, gaps })
}
