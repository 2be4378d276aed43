//! Decides which regions go around the scope that a marker opens.
//!
//! A marker's scope is measured, so it is never split, and the regions around it stay open for as long as it does. The
//! others close when it opens, and go on inside it.

use gpu_table::{Kind, split};
use marker_format::Word;

use super::region::Regions;
use crate::code::{FunctionCode, immediate};
use crate::span::Origin;

/// No-ops and hints may stand between the move to `m0` and the instruction that writes it to the trace.
const MOVE_DISTANCE: usize = 4;

/// For each instruction that writes a marker: how many regions of its chain enclose a scope that it opens.
pub(super) fn enclosing(code: &FunctionCode, regions: &Regions) -> Vec<Option<u16>> {
    let writers = || (0..code.kinds.len()).filter(|&at| code.kinds[at] == Kind::TraceData);
    let mut counts = vec![0u32; regions.list.len()];
    writers().flat_map(|at| &regions.chains[at]).for_each(|&region| counts[region as usize] += 1);

    let mut depths = vec![None; code.kinds.len()];
    for at in writers().filter(|&at| !regions.chains[at].is_empty()) {
        let encloses = |&&region: &&u32| match regions.origin(region) {
            // A function with a single marker is a wrapper around it, and the scope outlives that function.
            Origin::Call | Origin::Inline | Origin::Loop | Origin::Trip => counts[region as usize] > 1,
            // These would gain the time of any foreign instruction between the markers.
            Origin::Phase | Origin::User => holds_scope(code, regions, region, at),
            Origin::Line | Origin::Wave | Origin::Marker | Origin::Gap => false,
        };
        depths[at] = Some(regions.chains[at].iter().take_while(encloses).count() as u16);
    }
    depths
}

/// Whether `region` has every instruction from the marker at `enter` to the one that closes its scope.
fn holds_scope(code: &FunctionCode, regions: &Regions, region: u32, enter: usize) -> bool {
    let mut open = 1;
    let within = (enter + 1..code.kinds.len()).take_while(|&at| regions.chains[at].contains(&region));
    for at in within.filter(|&at| code.kinds[at] == Kind::TraceData) {
        let Some(word) = word(code, at) else { return false };
        open -= u32::from(word.exit);
        if open == 0 {
            return true;
        }
        open += u32::from(word.enter);
    }
    false
}

/// What the instruction at `at` writes, if that is a constant.
fn word(code: &FunctionCode, at: usize) -> Option<Word> {
    let operands = |at: usize| split(&code.instructions[at].text).1;
    let moved = || (at.saturating_sub(MOVE_DISTANCE)..at).rev().find_map(|at| operands(at).strip_prefix("m0,"));
    let value = immediate(operands(at)).or_else(|| immediate(moved()?))?;
    Some(Word::from_bits(value as u32))
}
