//! gfx9's performance counters.

use crate::token::layout::gfx9;
use crate::{CounterSample, Cycles, Sink};

/// Units are read one after the other, an issue slot apart.
const CYCLES_PER_UNIT: u64 = 4;

/// When each bank of each compute unit last reported.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Counters([[Option<Cycles>; 4]; 16]);

impl Counters {
    pub(super) fn read(&mut self, word: u64, time: Cycles, interval: Option<u64>, sink: &mut dyn Sink) {
        if gfx9::COUNTER_ARRAY.is_set(word) {
            return;
        }
        let (cu, bank) = (gfx9::COUNTER_CU.get(word) as u8, gfx9::COUNTER_BANK.get(word) as u8);
        let time = Cycles(time.0.saturating_sub(CYCLES_PER_UNIT * u64::from(cu)));
        let last = self.0[usize::from(cu)][usize::from(bank)].replace(time);
        if let Some(due) = last.zip(interval).map(|(last, interval)| last + interval).filter(|&due| due < time) {
            sink.counters(&CounterSample { time: due, counts: [0; 4], cu, bank });
        }
        sink.counters(&CounterSample { time, counts: gfx9::COUNTS.map(|count| count.get(word) as u16), cu, bank });
    }

    pub(super) fn finish(&self, interval: Option<u64>, sink: &mut dyn Sink) {
        for (cu, banks) in (0..).zip(&self.0) {
            for (bank, last) in (0..).zip(banks) {
                if let Some((last, interval)) = last.zip(interval) {
                    sink.counters(&CounterSample { time: last + interval, counts: [0; 4], cu, bank });
                }
            }
        }
    }
}
