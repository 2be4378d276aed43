//! From shader cycles, whose rate varies, to real time.

use trace_decoder::ClockSample;

/// Converts the times of one trace to nanoseconds, on a base that all traces of its GPU or CPU share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clock {
    /// At least two readings of (time, nanoseconds). Times rise, and nanoseconds do not fall.
    readings: Vec<(u64, u64)>,
}

impl Clock {
    /// For times that are nanoseconds already.
    pub fn identity() -> Clock {
        Clock { readings: vec![(0, 0), (1, 1)] }
    }

    /// `None` with fewer than two `samples`. `hertz` is the rate of the reference clock, if the trace has it.
    pub fn new(samples: &[ClockSample], hertz: Option<u64>) -> Option<Clock> {
        let hertz = hertz.filter(|&hertz| hertz > 0)?;
        let nanoseconds = |ticks| scale(ticks, 1_000_000_000, hertz);
        let readings: Vec<_> = samples.iter().map(|sample| (sample.time.0, nanoseconds(sample.reference))).collect();
        (readings.len() >= 2).then_some(Clock { readings })
    }

    /// The real time at `time`. It never falls as `time` rises.
    pub fn nanoseconds(&self, time: u64) -> u64 {
        let after = self.readings.partition_point(|&(at, _)| at <= time);
        let (first, last) = (self.readings[0], self.readings[self.readings.len() - 1]);
        // Two neighbouring readings may be a single tick apart, so only the average rate is carried beyond them.
        let (from, to) = match after {
            0 => return first.1.saturating_sub(scale(first.0 - time, last.1 - first.1, last.0 - first.0)),
            _ if after == self.readings.len() => (first, last),
            _ => (self.readings[after - 1], self.readings[after]),
        };
        from.1.saturating_add(scale(time - from.0, to.1 - from.1, to.0 - from.0))
    }
}

#[inline]
fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    match value.checked_mul(numerator) {
        Some(product) => product / denominator,
        None => (u128::from(value) * u128::from(numerator) / u128::from(denominator)).try_into().unwrap_or(u64::MAX),
    }
}

/// Keeps an even selection of a trace's clock samples, with the first and the last, in bounded memory.
#[derive(Debug, Default)]
pub struct Samples {
    kept: Vec<ClockSample>,
    seen: u64,
    /// Every `1 << thinning`th sample is kept for good.
    thinning: u32,
    last_is_provisional: bool,
}

impl Samples {
    const LIMIT: usize = 4096;

    /// Takes the next sample, unless it goes back in time.
    pub fn add(&mut self, sample: ClockSample) {
        if self.kept.last().is_some_and(|last| sample.time <= last.time || sample.reference < last.reference) {
            return;
        }
        if self.last_is_provisional {
            self.kept.pop();
        }
        if self.kept.len() == Self::LIMIT {
            self.kept = self.kept.iter().copied().step_by(2).collect();
            self.thinning += 1;
        }
        self.last_is_provisional = self.seen.trailing_zeros() < self.thinning;
        self.kept.push(sample);
        self.seen += 1;
    }

    /// Those that were kept.
    pub fn as_slice(&self) -> &[ClockSample] {
        &self.kept
    }
}

#[cfg(test)]
mod tests {
    use trace_decoder::Cycles;

    use super::*;

    fn sample(time: u64, reference: u64) -> ClockSample {
        ClockSample { time: Cycles(time), reference }
    }

    #[test]
    fn follows_a_changing_rate_and_extends_the_average() {
        let samples = [sample(1000, 500), sample(3000, 600), sample(4000, 700)];
        let clock = Clock::new(&samples, Some(100_000_000)).unwrap();
        let times = [700, 1000, 2000, 3500, 4000, 4300].map(|time| clock.nanoseconds(time));
        assert_eq!(times, [4800, 5000, 5500, 6500, 7000, 7200]);
    }

    #[test]
    fn needs_two_samples_and_a_rate() {
        let samples = [sample(1, 1), sample(2, 2)];
        let second = |hertz| Some(Clock::new(&samples, hertz)?.nanoseconds(2));
        assert_eq!([None, Some(0), Some(1000)].map(second), [None, None, Some(2_000_000)]);
        assert_eq!(Clock::new(&[sample(1, 1)], Some(1)), None);
    }

    #[test]
    fn thinning_keeps_both_ends() {
        let mut samples = Samples::default();
        (1..=100_003).for_each(|time| samples.add(sample(time, time)));
        let kept = samples.as_slice();
        assert!((Samples::LIMIT / 2..=Samples::LIMIT).contains(&kept.len()));
        assert_eq!((kept[0], kept[kept.len() - 1]), (sample(1, 1), sample(100_003, 100_003)));
        assert!(kept.windows(2).all(|pair| pair[1].time.0 - pair[0].time.0 <= 32));
    }
}
