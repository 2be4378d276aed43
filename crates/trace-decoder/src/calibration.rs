//! Corrects marker times with the clock bits that gfx12 markers can carry.
//!
//! A word reaches the trace some cycles after its wave wrote it. Its clock field says when that was, but on a clock
//! whose phase is unknown for each SIMD. So the least delay of the whole trace is taken as none, which needs a pass of
//! its own.

use std::ops::Range;

use marker_format::{ClockLayout, Funcmap};
use rustc_hash::FxHashMap;

use crate::{Change, Decoder, Needs, NoCode, Occupancy, Pc, ShaderData, ShaderDataNeed, Sink, Slot};

/// A SIMD, as its first slot, and a layout.
type Domain = (Slot, ClockLayout);

#[derive(Clone, Copy, Debug)]
struct Phase {
    /// Trace time less marker clock, for the domain's first marker.
    origin: u64,
    least: i64,
    most: i64,
}

/// The phase of each SIMD's clock in one trace.
#[derive(Debug, Default)]
pub struct Calibration(FxHashMap<Domain, Phase>);

impl Calibration {
    /// Reads `trace` once. `funcmap_at` gives the funcmap of the kernel with an entry, unless that has payloads, whose
    /// words would pass for clock samples; no compiler packs clocks beside them. `release` is as [`Sink::release`].
    pub fn measure<'a>(
        trace: &[u8],
        funcmap_at: &'a dyn Fn(Pc) -> Option<&'a Funcmap>,
        release: &'a dyn Fn(Range<usize>),
    ) -> Calibration {
        let (calibration, funcmaps) = (Calibration::default(), vec![None; Slot::COUNT]);
        let mut survey = Survey { calibration, funcmaps, funcmap_at, release };
        // The run itself reports what is wrong with the trace.
        let _ = Decoder::new().decode(trace, &mut NoCode, &mut survey);
        survey.calibration
    }

    /// Takes a word from a wave that runs code with this `funcmap`.
    pub fn add(&mut self, word: &ShaderData, funcmap: &Funcmap) {
        if let Some((domain, origin)) = sample(word, funcmap) {
            self.include(domain, Phase { origin, least: 0, most: 0 });
        }
    }

    /// Takes all the words that `other` has taken.
    pub fn merge(&mut self, other: &Calibration) {
        other.0.iter().for_each(|(&domain, &phase)| self.include(domain, phase));
    }

    fn include(&mut self, domain: Domain, other: Phase) {
        let phase = self.0.entry(domain).or_insert(other);
        let shift = delay(domain.1, other.origin, phase.origin);
        (phase.least, phase.most) = (phase.least.min(other.least + shift), phase.most.max(other.most + shift));
    }

    /// When the wave wrote `word`.
    pub fn time(&self, word: &ShaderData, funcmap: &Funcmap) -> u64 {
        let correction = sample(word, funcmap).and_then(|(domain, offset)| {
            let phase = self.0.get(&domain)?;
            // The clock's low bits are not recorded, and may account for this much.
            let blur = (1 << domain.1.shift()) - 1;
            u64::try_from(delay(domain.1, offset, phase.origin) - phase.least - blur).ok()
        });
        word.time.0.saturating_sub(correction.unwrap_or(0))
    }

    /// No word is moved by more than this.
    pub fn largest_correction(&self) -> u64 {
        self.0.values().map(|phase| phase.most.abs_diff(phase.least)).max().unwrap_or(0)
    }
}

/// The domain of a word that carries a clock, and its trace time less that clock.
fn sample(word: &ShaderData, funcmap: &Funcmap) -> Option<(Domain, u64)> {
    let (_, clock) = funcmap.unpack(word.value).filter(|_| !word.immediate && !word.privileged)?;
    let simd = Slot::new(word.slot.array(), word.slot.cu(), word.slot.simd(), 0);
    Some(((simd, funcmap.clock?), word.time.0.wrapping_sub(clock.into())))
}

/// `offset - origin`, as a signed number as wide as the clock's window.
fn delay(layout: ClockLayout, offset: u64, origin: u64) -> i64 {
    let unused = u64::BITS - layout.bits() - layout.shift();
    (offset.wrapping_sub(origin) << unused) as i64 >> unused
}

struct Survey<'a> {
    calibration: Calibration,
    /// By slot.
    funcmaps: Vec<Option<&'a Funcmap>>,
    funcmap_at: &'a dyn Fn(Pc) -> Option<&'a Funcmap>,
    release: &'a dyn Fn(Range<usize>),
}

impl Sink for Survey<'_> {
    fn needs(&self) -> Needs {
        Needs { shader_data: ShaderDataNeed::Batched, ..Needs::default() }
    }

    fn occupancy(&mut self, record: &Occupancy) {
        if record.change == Change::Start {
            self.funcmaps[record.slot.index()] = (self.funcmap_at)(record.launch.entry);
        }
    }

    fn shader_data(&mut self, words: &[ShaderData]) {
        for word in words {
            if let Some(funcmap) = self.funcmaps[word.slot.index()] {
                self.calibration.add(word, funcmap);
            }
        }
    }

    fn release(&mut self, bytes: Range<usize>) {
        (self.release)(bytes);
    }
}
