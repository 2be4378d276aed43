//! A wave that opens and closes scopes at random, so that no branch predictor can learn their order.

use anyhow::{Context, Result};
use marker_format::{Funcmap, MarkerKind, Word};
use synthetic_capture::Kernel;
use trace_decoder::Pc;
use trace_decoder::encode::{Script, Seeded, Timing, Visit};

const DEEPEST: u32 = 8;

/// The word that opens each scope of the kernel's code object.
pub fn enter_words(kernel: &Kernel) -> Result<Vec<Word>> {
    let section = kernel.object.section(marker_format::SECTION)?.context("the kernel has no markers")?;
    let funcmap = Funcmap::parse(&section);
    Ok(funcmap
        .markers()
        .filter(|(_, marker)| marker.kind == MarkerKind::Scope)
        .map(|(id, _)| Word::enter(id))
        .collect())
}

/// The script of a loop that writes one word on each trip. It stays in the loop until every scope is closed.
pub struct RandomNesting<'a> {
    seeded: Seeded,
    enters: &'a [Word],
    depth: u32,
    is_leaving: bool,
}

impl<'a> RandomNesting<'a> {
    pub fn new(seeded: Seeded, enters: &'a [Word]) -> Self {
        RandomNesting { seeded, enters, depth: 0, is_leaving: false }
    }
}

impl Script for RandomNesting<'_> {
    fn is_taken(&mut self, visit: &Visit<'_>, target: Pc) -> bool {
        let stays_if_taken = target <= visit.pc;
        self.is_leaving = self.is_leaving || self.seeded.is_taken(visit, target) != stays_if_taken;
        let leaves = self.is_leaving && self.depth == 0;
        self.is_leaving &= !leaves;
        leaves != stays_if_taken
    }

    fn timing(&mut self, visit: &Visit<'_>) -> Timing {
        self.seeded.timing(visit)
    }

    fn rewrite(&mut self, visit: &Visit<'_>, _: u32) -> u32 {
        let random = self.seeded.word(visit) as usize;
        let enters = !self.is_leaving && (self.depth == 0 || (self.depth < DEEPEST && random.is_multiple_of(2)));
        self.depth = if enters { self.depth + 1 } else { self.depth - 1 };
        if enters { self.enters[random / 2 % self.enters.len()] } else { Word::EXIT }.to_bits()
    }
}
