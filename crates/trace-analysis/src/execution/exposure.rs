//! Tells exposed latency from hidden: a cycle of a wait is exposed if every other wave of the SIMD waits too.
//!
//! Waves arrive in segments, out of step with each other. Their spans are held until all waves have been seen up to
//! some time, and then settled up to it.

use std::ops::Range;

use super::Id;

type Span = Range<u64>;

/// Cycles of the traced SIMDs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SimdCycles {
    /// With at least one wave.
    pub resident: u64,
    /// With at least one wave that was not waiting.
    pub active: u64,
}

impl SimdCycles {
    pub fn merge(&mut self, other: SimdCycles) {
        self.resident += other.resident;
        self.active += other.active;
    }
}

/// One SIMD's spans that are yet to be settled.
#[derive(Debug, Default)]
pub(super) struct Exposure {
    resident: Vec<Span>,
    active: Vec<Span>,
    waits: Vec<(Span, Id)>,
    settled: u64,
    pub cycles: SimdCycles,
}

impl Exposure {
    pub fn held(&self) -> usize {
        self.resident.len() + self.active.len() + self.waits.len()
    }

    pub fn resident(&mut self, span: Span) {
        self.resident.push(span);
    }

    #[inline]
    pub fn active(&mut self, span: Span) {
        if !span.is_empty() {
            self.active.push(span);
        }
    }

    #[inline]
    pub fn wait(&mut self, span: Span, instruction: Id) {
        self.waits.push((span, instruction));
    }

    /// Settles all time before `until`, and calls `charge` with each wait's exposed cycles.
    ///
    /// Returns the cycles of waits that came after their time was settled. They get the SIMD's average exposure.
    pub fn settle(&mut self, until: u64, mut charge: impl FnMut(Id, u64)) -> u64 {
        let window = self.settled..until.max(self.settled);
        let active = Union::take(&mut self.active, &window);
        self.cycles.resident += Union::take(&mut self.resident, &window).total;
        self.cycles.active += active.total;
        let SimdCycles { resident, active: ever_active } = self.cycles;
        let average = resident.saturating_sub(ever_active) as f64 / resident.max(1) as f64;

        let (mut late_cycles, mut cursor) = (0, 0);
        self.waits.retain_mut(|(span, instruction)| {
            if span.start >= window.end {
                return true;
            }
            let late = span.end.min(window.start).saturating_sub(span.start);
            let (start, end) = (span.start.max(window.start), span.end.min(window.end));
            let mut exposed = (late as f64 * average) as u64;
            if start < end {
                let before = active.before(start, &mut cursor);
                exposed += end - start - (active.before(end, &mut cursor) - before);
            }
            late_cycles += late;
            charge(*instruction, exposed);
            span.start = span.start.max(window.end);
            span.start < span.end
        });
        self.settled = window.end;
        late_cycles
    }
}

/// Disjoint spans in order, each with the cycles of those before it.
struct Union {
    spans: Vec<(Span, u64)>,
    total: u64,
}

impl Union {
    /// The union of `spans` within `window`. What lies after the window stays in `spans`.
    fn take(spans: &mut Vec<Span>, window: &Span) -> Union {
        // Each segment's spans are in order already, and the stable sort merges such runs.
        spans.sort_by_key(|span| span.start);
        let mut union = Union { spans: Vec::new(), total: 0 };
        let mut reached = window.start;
        spans.retain(|span| {
            let (start, end) = (span.start.max(reached), span.end.min(window.end));
            if start < end {
                match union.spans.last_mut() {
                    Some((last, _)) if last.end == start => last.end = end,
                    _ => union.spans.push((start..end, union.total)),
                }
                union.total += end - start;
                reached = end;
            }
            span.end > window.end
        });
        union
    }

    /// The cycles covered before `time`. Times mostly rise by little, so the search starts at `cursor`.
    fn before(&self, time: u64, cursor: &mut usize) -> u64 {
        let has_ended = |(span, _): &(Span, u64)| span.end <= time;
        if *cursor > 0 && !has_ended(&self.spans[*cursor - 1]) {
            *cursor = 0;
        }
        let rest = &self.spans[*cursor..];
        *cursor += rest.iter().take(4).position(|it| !has_ended(it)).unwrap_or_else(|| rest.partition_point(has_ended));
        self.spans.get(*cursor).map_or(self.total, |(span, before)| before + time.saturating_sub(span.start))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// Each wave is a list of (active, waiting) lengths. The reference counts cycle by cycle.
        #[test]
        fn equals_a_count_of_cycles_wherever_it_is_cut(
            waves in prop::collection::vec(prop::collection::vec((0..9u64, 1..30u64), 1..20), 1..5),
            mut cuts in prop::collection::vec(0..500u64, 0..6),
        ) {
            let (mut exposure, mut is_active, mut waits) = (Exposure::default(), [false; 800], Vec::new());
            for wave in &waves {
                let mut time = 0;
                for &(active, waiting) in wave {
                    exposure.active(time..time + active);
                    is_active[time as usize..][..active as usize].fill(true);
                    time += active + waiting;
                    exposure.wait(time - waiting..time, Id(waits.len() as u32));
                    waits.push(time - waiting..time);
                }
            }
            let mut exposed = vec![0; waits.len()];
            cuts.sort_unstable();
            for until in cuts.into_iter().chain([u64::MAX]) {
                prop_assert_eq!(exposure.settle(until, |id, cycles| exposed[id.index()] += cycles as usize), 0);
            }
            let count = |wait: Span| wait.filter(|&cycle| !is_active[cycle as usize]).count();
            prop_assert_eq!(exposed, waits.into_iter().map(count).collect::<Vec<_>>());
            prop_assert_eq!(exposure.held(), 0);
        }
    }

    #[test]
    fn a_late_wait_gets_the_average_and_is_counted() {
        let mut exposure = Exposure::default();
        exposure.resident(0..100);
        exposure.active(0..75);
        exposure.settle(100, |_, _| {});
        exposure.wait(20..110, Id(1));
        let mut exposed = 0;
        assert_eq!(exposure.settle(200, |_, cycles| exposed += cycles), 80);
        assert_eq!(exposed, 20 + 10);
    }
}
