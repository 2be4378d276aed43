//! Which functions `auto` must give up, so that markers hardly change what they measure.

use marker_format::MarkerId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    cost::{Cost, Growth},
    listing::{Listing, Region},
};

/// Markers may add this much to the cycles of any loop, and of any function that a loop might call. That is about a
/// tenth of its time, since the estimate leaves out waiting for memory.
const PERCENT: u64 = 12;
/// A kernel's own code runs once, so it may have this many markers however short it is.
const FREE_MARKERS: u64 = 16;
/// From this round on, all the functions in a place that is over budget go, so that the search ends.
const LAST_ROUND: u32 = 5;

/// The functions to give up; none if `marked` is within the budget, or only the user's own markers break it.
///
/// `ranks` has every marked function, the best lowest. `round` counts the earlier attempts.
pub fn excess(plain: &Listing, marked: &Listing, ranks: &FxHashMap<MarkerId, u32>, round: u32) -> FxHashSet<MarkerId> {
    let mut excess = FxHashSet::default();
    let best_first = |region: &Region| {
        let mut ids: Vec<_> = region.cycles_by_id.keys().copied().filter(|id| ranks.contains_key(id)).collect();
        ids.sort_by_key(|id| ranks[id]);
        ids
    };
    let costs = Cost::of_each(plain, marked);
    for cost in &costs {
        // Inner loops first, since what they give up relieves the outer ones.
        for growth in cost.regions().rev() {
            let allowed = allowance(&growth, cost.marked.is_kernel);
            if growth.added > allowed {
                trim(&growth, allowed, &best_first(growth.marked), round, &mut excess);
            }
        }
    }
    for cost in costs.iter().filter(|cost| cost.lost_occupancy().is_some() || cost.spills_more()) {
        let mut suspects = best_first(&cost.marked.regions[0]);
        if suspects.is_empty() {
            // A kernel's registers are also those of the functions that it calls.
            suspects
                .extend(marked.0.iter().filter(|body| !body.is_kernel).flat_map(|body| best_first(&body.regions[0])));
        }
        if round >= LAST_ROUND {
            excess.extend(suspects);
        } else if !suspects.iter().any(|id| excess.contains(id)) {
            excess.extend(&suspects[suspects.len() / 2..]);
        }
    }
    excess
}

fn allowance(growth: &Growth<'_>, in_kernel: bool) -> u64 {
    let share = growth.base() * PERCENT / 100;
    let Region { markers, marker_cycles, .. } = *growth.marked;
    if in_kernel && !growth.is_loop() && markers > 0 {
        // The loops have been judged by themselves.
        share.max(growth.added - marker_cycles + FREE_MARKERS * marker_cycles / u64::from(markers))
    } else {
        share
    }
}

/// Keeps the best of `functions` that fit `allowed` cycles.
fn trim(growth: &Growth<'_>, allowed: u64, functions: &[MarkerId], round: u32, excess: &mut FxHashSet<MarkerId>) {
    // Most of the harm to the code around them goes with the first excess, so at first only the markers count.
    let harm = if round == 0 { 0 } else { growth.added - growth.marked.marker_cycles };
    let own = |id| growth.marked.cycles_by_id[id];
    let price = |id| own(id) + own(id) * harm / growth.marked.marker_cycles.max(1);
    let others = growth.marked.marker_cycles.saturating_sub(functions.iter().map(own).sum());
    let mut left = if round >= LAST_ROUND { 0 } else { allowed.saturating_sub(others) };
    for id in functions {
        match left.checked_sub(price(id)) {
            _ if excess.contains(id) => {}
            Some(rest) => left = rest,
            None => _ = excess.insert(*id),
        }
    }
    if !functions.iter().any(|id| excess.contains(id)) {
        excess.extend(functions.last());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::listing::Body;

    /// A kernel of one loop, with 1,000 cycles of its own and these for the markers of functions 1, 2 and so on.
    fn kernel(markers: &[u64], occupancy: u32) -> Listing {
        let marker_cycles = markers.iter().sum();
        let region = |parent| Region {
            parent,
            markers: markers.len() as u32,
            cycles: 1000 + marker_cycles,
            marker_cycles,
            cycles_by_id: (1..).map(MarkerId).zip(markers.iter().copied()).collect(),
            ..Region::default()
        };
        let regions = vec![region(None), region(Some(0))];
        Listing(vec![Body { is_kernel: true, regions, occupancy: Some(occupancy), ..Body::default() }])
    }

    fn given_up(markers: &[u64], occupancy: u32, round: u32) -> Vec<u32> {
        let ranks = (1..=markers.len() as u32).map(|id| (MarkerId(id), id)).collect();
        let mut ids: Vec<_> =
            excess(&kernel(&[], 4), &kernel(markers, occupancy), &ranks, round).iter().map(|id| id.0).collect();
        ids.sort_unstable();
        ids
    }

    #[test]
    fn the_best_functions_that_fit_the_budget_stay() {
        assert!(given_up(&[50, 50], 4, 0).is_empty());
        assert_eq!(given_up(&[50, 200, 50, 30], 4, 0), [2, 4]);
        assert_eq!(given_up(&[50, 200], 4, LAST_ROUND), [1, 2]);
    }

    #[test]
    fn lost_occupancy_costs_the_worse_half() {
        assert_eq!(given_up(&[10, 10, 10, 10], 3, 0), [3, 4]);
        assert_eq!(given_up(&[10], 3, 1), [1]);
    }
}
