//! Draws the interleaved instructions of each basic block together, region by region.
//!
//! The scheduler mixes the code of inlined functions and of source lines freely, and a slice for each change would be a
//! blur. So an instruction joins the earlier ones of its innermost region that has any in the block. Every region keeps
//! its exact cycles, and code that is not interleaved keeps its order.

use gpu_table::{Class, Kind};
use rustc_hash::FxHashMap;

use super::region::{Chain, Regions};
use crate::code::FunctionCode;
use crate::span::Origin;

/// The chain of each run of each block, and the block and run of each instruction. A run is the instructions that are
/// shown as one stretch of time.
pub(super) fn blocks(code: &FunctionCode, regions: &Regions, is_plain: bool) -> (Vec<Vec<Chain>>, Vec<(u32, u32)>) {
    let starts = if is_plain { Vec::new() } else { block_starts(code, regions) };
    let (mut blocks, mut runs, mut start) = (Vec::new(), Vec::new(), 0);
    for end in starts.into_iter().chain([regions.chains.len()]) {
        let (chains, order) = gather(&regions.chains[start..end]);
        runs.extend(order.into_iter().map(|run| (blocks.len() as u32, run)));
        blocks.push(chains);
        start = end;
    }
    (blocks, runs)
}

/// The instructions, but for the first, at which a wave can turn up, or which are in another loop or phase than the one
/// before them.
fn block_starts(code: &FunctionCode, regions: &Regions) -> Vec<usize> {
    let mut is_target = vec![false; code.kinds.len()];
    for at in 0..code.kinds.len() {
        code.nest.successors(at).filter(|&to| to != at + 1).for_each(|to| is_target[to] = true);
    }
    let phases = |at: usize| regions.chains[at].iter().filter(|&&region| regions.origin(region) == Origin::Phase);
    let starts = |&at: &usize| {
        is_target[at]
            || code.kinds[at - 1].class() == Class::Branch
            || code.kinds[at - 1] == Kind::End
            || code.nest.innermost[at] != code.nest.innermost[at - 1]
            || phases(at).ne(phases(at - 1))
    };
    (1..code.kinds.len()).filter(starts).collect()
}

/// The chains of one block's runs in their order, and the run of each instruction.
fn gather(chains: &[Chain]) -> (Vec<Chain>, Vec<u32>) {
    // A linked list from index 0: each run's chain with the index of the next run.
    let mut list: Vec<(&Chain, Option<usize>)> = Vec::new();
    let (mut last_within, mut tail, mut runs) = (FxHashMap::<u32, usize>::default(), 0, Vec::new());
    for chain in chains {
        let after = chain.iter().rev().find_map(|region| last_within.get(region).copied()).unwrap_or(tail);
        let new = list.len();
        let next = match list.get_mut(after) {
            Some((same, _)) if *same == chain => {
                runs.push(after);
                continue;
            }
            Some((_, next)) => next.replace(new),
            None => None,
        };
        list.push((chain, next));
        runs.push(new);
        tail = if after == tail { new } else { tail };
        for &region in chain {
            let last = last_within.entry(region).or_insert(new);
            *last = if *last == after { new } else { *last };
        }
    }

    let order: Vec<_> = std::iter::successors(list.first().map(|_| 0), |&run| list[run].1).collect();
    let mut places = vec![0; list.len()];
    order.iter().zip(0..).for_each(|(&run, place)| places[run] = place);
    (order.iter().map(|&run| list[run].0.clone()).collect(), runs.into_iter().map(|run| places[run]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(chains: &[&[u32]]) -> Vec<u32> {
        gather(&Vec::from_iter(chains.iter().map(|chain| chain.to_vec()))).1
    }

    #[test]
    fn interleaved_regions_are_drawn_together() {
        assert_eq!(runs(&[&[1], &[2], &[1], &[2], &[1, 3], &[2]]), [0, 2, 0, 2, 1, 2]);
    }

    #[test]
    fn nested_regions_keep_their_order() {
        assert_eq!(runs(&[&[], &[1], &[1, 2], &[1, 2], &[1], &[], &[3]]), [0, 1, 2, 2, 3, 4, 5]);
    }
}
