//! Which waves are resident when, on all compute units: occupancy, and the length of a dispatch.

use std::ops::Range;

use trace_decoder::{Change, Cycles, Occupancy, Slot};

const BUCKETS: u64 = 256;
const SLOTS_PER_SIMD: usize = 32;

/// The length of a dispatch, from the time in which each of its engines is [busy](Residents::busy).
///
/// Each engine counts cycles from a start of its own, thousands of cycles from the next one's, whereas all get their
/// first waves together. So engines are lined up at their first waves, and the longest gives the length.
pub fn dispatch_length(engines: impl IntoIterator<Item = Range<Cycles>>) -> u64 {
    engines.into_iter().map(|busy| busy.end.since(busy.start)).max().unwrap_or(0)
}

/// Follows waves into and out of the slots of one engine. Give it the records of one kernel, or all of them.
#[derive(Clone, Debug)]
pub struct Residents {
    /// By SIMD, one bit for each slot that holds a wave; `None` until the SIMD has had one.
    slots: [Option<u32>; Slot::COUNT / SLOTS_PER_SIMD],
    count: u32,
    /// From the first record to the last.
    recorded: Option<Range<Cycles>>,
    /// Some wave was running before the trace began.
    began_earlier: bool,
    waves: u64,
    peak: u32,
    /// Its time counts from the first record.
    curve: Curve,
}

impl Default for Residents {
    fn default() -> Residents {
        let (slots, curve) = ([None; _], Curve::default());
        Residents { slots, count: 0, recorded: None, began_earlier: false, waves: 0, peak: 0, curve }
    }
}

impl Residents {
    /// Takes the next record.
    pub fn record(&mut self, record: &Occupancy) {
        self.advance(record.time);
        self.began_earlier |= record.change == Change::EndWithoutStart;
        let (simd, bit) = (record.slot.index() / SLOTS_PER_SIMD, 1 << record.slot.wave());
        let before = self.slots[simd].unwrap_or(0);
        let arrives = matches!(record.change, Change::Start | Change::Restored);
        let after = if arrives { before | bit } else { before & !bit };
        if after != before {
            self.slots[simd] = Some(after);
            self.count = self.count + after.count_ones() - before.count_ones();
            self.waves += u64::from(record.change == Change::Start);
            self.peak = self.peak.max(after.count_ones());
        }
    }

    /// How many waves are resident now. One whose start the trace lacks is never counted.
    #[inline]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// From the first wave's start to the last wave's end, in a trace that ends at `end`; `None` without any wave.
    ///
    /// Its start is the moment at which the dispatch began: subtract it from a time to line engines up.
    pub fn busy(&self, end: Cycles) -> Option<Range<Cycles>> {
        let recorded = self.recorded.as_ref()?;
        let begin = if self.began_earlier { Cycles(0) } else { recorded.start };
        Some(begin..if self.count > 0 { recorded.end.max(end) } else { recorded.end })
    }

    /// Sums up a trace that ends at `end`; `None` without any wave.
    pub fn finish(mut self, end: Cycles) -> Option<Residency> {
        let busy = self.busy(end)?;
        self.advance(busy.end);
        Some(Residency {
            waves: self.waves,
            simds: self.slots.iter().flatten().count() as u64,
            peak: self.peak.into(),
            curve: self.curve.delayed(self.recorded?.start.since(busy.start)),
            length: dispatch_length([busy]),
        })
    }

    fn advance(&mut self, time: Cycles) {
        let recorded = self.recorded.get_or_insert(time..time);
        let from = recorded.end.since(recorded.start);
        recorded.end = recorded.end.max(time);
        self.curve.add(from..recorded.end.since(recorded.start), self.count.into());
    }
}

/// The occupancy of one dispatch, on one engine or on several.
#[derive(Clone, Debug, Default)]
pub struct Residency {
    /// The waves that were launched.
    pub waves: u64,
    /// The SIMDs that ran any of them.
    pub simds: u64,
    /// The most waves that one SIMD held.
    pub peak: u64,
    /// The [`dispatch_length`], in cycles.
    pub length: u64,
    curve: Curve,
}

impl Residency {
    /// Adds another engine of the same dispatch.
    pub fn merge(&mut self, other: Residency) {
        self.waves += other.waves;
        self.simds += other.simds;
        self.peak = self.peak.max(other.peak);
        self.length = dispatch_length([self.length, other.length].map(|length| Cycles(0)..Cycles(length)));
        self.curve.merge(other.curve);
    }

    /// The mean number of waves on a SIMD, in each of `parts` equal parts of the dispatch.
    pub fn waves_per_simd(&self, parts: usize) -> Vec<f64> {
        let (width, length) = ((1u64 << self.curve.shift) as f64, self.length as f64);
        let area_until = |time: f64| -> f64 {
            let covered = |start: f64| ((time - start) / width.min(length - start).max(1.0)).clamp(0.0, 1.0);
            self.curve.buckets.iter().enumerate().map(|(at, &area)| area as f64 * covered(at as f64 * width)).sum()
        };
        let step = length / parts as f64;
        let capacity = (step * self.simds as f64).max(f64::MIN_POSITIVE);
        (0..parts)
            .map(|part| (area_until((part + 1) as f64 * step) - area_until(part as f64 * step)) / capacity)
            .collect()
    }
}

/// Wave-cycles in buckets of `1 << shift` cycles, which double whenever time outruns them. Sums saturate, since a
/// damaged trace can claim any time.
#[derive(Clone, Debug, Default)]
struct Curve {
    shift: u32,
    buckets: Vec<u64>,
}

impl Curve {
    fn widen(&mut self) {
        self.shift += 1;
        self.buckets = self.buckets.chunks(2).map(|pair| pair.iter().copied().fold(0, u64::saturating_add)).collect();
    }

    fn make_room(&mut self, until: u64) {
        while until >> self.shift >= BUCKETS {
            self.widen();
        }
        self.buckets.resize(self.buckets.len().max((until >> self.shift) as usize + 1), 0);
    }

    fn add_area(&mut self, time: u64, area: u64) {
        self.make_room(time);
        let bucket = &mut self.buckets[(time >> self.shift) as usize];
        *bucket = bucket.saturating_add(area);
    }

    fn add(&mut self, mut time: Range<u64>, waves: u64) {
        self.make_room(time.end);
        while !time.is_empty() {
            let end = time.end.min((time.start | ((1 << self.shift) - 1)).saturating_add(1));
            self.add_area(time.start, (end - time.start).saturating_mul(waves));
            time.start = end;
        }
    }

    fn add_curve(&mut self, other: &Curve, delay: u64) {
        while self.shift < other.shift {
            self.widen();
        }
        for (start, &area) in (0..BUCKETS).map(|bucket| bucket << other.shift).zip(&other.buckets) {
            self.add_area(start.saturating_add(delay), area);
        }
    }

    fn merge(&mut self, other: Curve) {
        self.add_curve(&other, 0);
    }

    fn delayed(&self, delay: u64) -> Curve {
        let mut delayed = Curve::default();
        delayed.add_curve(self, delay);
        delayed
    }
}

#[cfg(test)]
mod tests {
    use Change::{End, EndWithoutStart, Start};

    use super::*;

    /// A record is its time, its slot on one SIMD, and what happened.
    fn engine(records: &[(u64, u8, Change)]) -> Residents {
        let mut residents = Residents::default();
        for &(time, slot, change) in records {
            let (time, slot) = (Cycles(time), Slot::new(0, 0, 0, slot));
            residents.record(&Occupancy { time, slot, change, traced: false, launch: Default::default() });
        }
        residents
    }

    #[test]
    fn engines_line_up_at_their_first_waves() {
        let early = engine(&[(1000, 0, Start), (1000, 1, Start), (3048, 1, End), (5096, 0, End)]);
        let late = engine(&[(9000, 0, Start), (11_048, 0, End)]);
        let end = Cycles(20_000);
        assert_eq!(dispatch_length([&early, &late].into_iter().flat_map(|it| it.busy(end))), 4096);

        let mut both = late.finish(end).unwrap();
        both.merge(early.finish(end).unwrap());
        assert_eq!((both.length, both.waves, both.simds, both.peak), (4096, 3, 2, 2));
        assert_eq!(both.waves_per_simd(2), [1.5, 0.5]);
    }

    #[test]
    fn waves_that_outlast_the_trace_fill_it() {
        let residents = engine(&[(100, 0, Start), (150, 1, EndWithoutStart)]);
        assert_eq!(residents.busy(Cycles(200)), Some(Cycles(0)..Cycles(200)));
        assert_eq!(residents.finish(Cycles(200)).unwrap().waves_per_simd(2), [0.0, 1.0]);
        assert_eq!(engine(&[]).busy(Cycles(200)), None);
    }
}
