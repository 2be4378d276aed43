//! How many waves of a kernel were resident over time, on all compute units.

use trace_decoder::{Change, Cycles, Occupancy, Slot};

const BUCKETS: usize = 256;
const SLOTS_PER_SIMD: usize = 32;

/// Wave-cycles in buckets of equal length, which doubles whenever time outruns them.
#[derive(Clone, Debug)]
struct Curve {
    shift: u32,
    buckets: Vec<u64>,
}

impl Curve {
    fn widen(&mut self) {
        self.shift += 1;
        self.buckets = self.buckets.chunks(2).map(|pair| pair.iter().sum()).collect();
    }

    fn add(&mut self, mut from: u64, to: u64, waves: u64) {
        while to >> self.shift >= BUCKETS as u64 {
            self.widen();
        }
        self.buckets.resize(self.buckets.len().max((to >> self.shift) as usize + 1), 0);
        while from < to {
            let end = to.min((from | ((1 << self.shift) - 1)).saturating_add(1));
            self.buckets[(from >> self.shift) as usize] += (end - from) * waves;
            from = end;
        }
    }
}

/// One kernel in one dispatch. Each engine's time counts from its first wave.
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub dispatch: usize,
    pub waves: u64,
    /// Those that ran any of the waves.
    pub simds: u64,
    /// The most waves that one SIMD held.
    pub peak: u64,
    pub duration: u64,
    curve: Curve,
}

impl Launch {
    pub(super) fn merge(&mut self, mut other: Launch) {
        self.waves += other.waves;
        self.simds += other.simds;
        self.peak = self.peak.max(other.peak);
        self.duration = self.duration.max(other.duration);
        while self.curve.shift != other.curve.shift {
            if self.curve.shift < other.curve.shift { self.curve.widen() } else { other.curve.widen() }
        }
        self.curve.buckets.resize(self.curve.buckets.len().max(other.curve.buckets.len()), 0);
        self.curve.buckets.iter_mut().zip(other.curve.buckets).for_each(|(sum, area)| *sum += area);
    }

    /// The mean number of waves on a SIMD, in each of `parts` equal parts of the duration.
    pub fn waves_per_simd(&self, parts: usize) -> Vec<f64> {
        let (width, duration) = ((1u64 << self.curve.shift) as f64, self.duration as f64);
        let area_until = |time: f64| -> f64 {
            let covered = |start: f64| ((time - start) / width.min(duration - start).max(1.0)).clamp(0.0, 1.0);
            self.curve.buckets.iter().enumerate().map(|(at, &area)| area as f64 * covered(at as f64 * width)).sum()
        };
        let step = duration / parts as f64;
        let capacity = (step * self.simds as f64).max(f64::MIN_POSITIVE);
        (0..parts)
            .map(|part| (area_until((part + 1) as f64 * step) - area_until(part as f64 * step)) / capacity)
            .collect()
    }
}

/// Follows one kernel's waves through one trace.
#[derive(Debug)]
pub(super) struct Residents {
    launch: Launch,
    begin: Cycles,
    total: u64,
    /// By SIMD, one bit for each slot; `None` until the SIMD has had a wave.
    slots: [Option<u32>; Slot::COUNT / SLOTS_PER_SIMD],
}

impl Residents {
    pub fn new(dispatch: usize, begin: Cycles) -> Residents {
        let curve = Curve { shift: 0, buckets: Vec::new() };
        let launch = Launch { dispatch, waves: 0, simds: 0, peak: 0, duration: 0, curve };
        Residents { launch, begin, total: 0, slots: [None; Slot::COUNT / SLOTS_PER_SIMD] }
    }

    pub fn record(&mut self, record: &Occupancy) {
        let (simd, bit) = (record.slot.index() / SLOTS_PER_SIMD, 1 << record.slot.wave());
        let before = self.slots[simd].unwrap_or(0);
        let after =
            if matches!(record.change, Change::Start | Change::Restored) { before | bit } else { before & !bit };
        if after != before {
            self.advance(record.time);
            self.slots[simd] = Some(after);
            self.total = self.total + u64::from(after.count_ones()) - u64::from(before.count_ones());
            self.launch.waves += u64::from(record.change == Change::Start);
            self.launch.peak = self.launch.peak.max(after.count_ones().into());
        }
    }

    fn advance(&mut self, time: Cycles) {
        let now = time.since(self.begin).max(self.launch.duration);
        self.launch.curve.add(self.launch.duration, now, self.total);
        self.launch.duration = now;
    }

    /// `None` if the trace shows no wave arriving.
    pub fn finish(mut self, end: Cycles) -> Option<Launch> {
        if self.total > 0 {
            self.advance(end);
        }
        self.launch.simds = self.slots.iter().flatten().count() as u64;
        Some(self.launch).filter(|launch| launch.simds > 0)
    }
}
