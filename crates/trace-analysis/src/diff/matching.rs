//! Pairs the kernels and loops of two builds.

use std::collections::BTreeMap;

use super::Pair;
use crate::isa::Class;

/// Loops on different lines are the same loop if they share this much of their instruction mix.
const ALIKE: f64 = 0.7;

/// Pairs the most alike first, and in order among equals. `likeness` is `None` for things that must not be paired.
pub(super) fn match_up<T>(a: Vec<T>, b: Vec<T>, likeness: impl Fn(&T, &T) -> Option<f64>) -> Vec<Pair<Option<T>>> {
    let mut candidates = Vec::new();
    for (in_a, a) in a.iter().enumerate() {
        candidates.extend(b.iter().enumerate().filter_map(|(in_b, b)| Some((likeness(a, b)?, in_a, in_b))));
    }
    largest_first(&mut candidates, |candidate| candidate.0);
    let [mut a, mut b] = [a, b].map(|things| things.into_iter().map(Some).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for (_, in_a, in_b) in candidates {
        if a[in_a].is_some() && b[in_b].is_some() {
            pairs.push(Pair { a: a[in_a].take(), b: b[in_b].take() });
        }
    }
    pairs.extend(a.into_iter().flatten().map(|a| Pair { a: Some(a), b: None }));
    pairs.extend(b.into_iter().flatten().map(|b| Pair { a: None, b: Some(b) }));
    pairs
}

pub(super) fn largest_first<T>(things: &mut [T], size: impl Fn(&T) -> f64) {
    things.sort_by(|one, other| size(other).abs().total_cmp(&size(one).abs()));
}

/// Kernels are alike if their names are, at least without template arguments, or if each is the only one.
pub(super) fn kernel_likeness([a, b]: [&str; 2], are_alone: bool) -> Option<f64> {
    let [a_stem, b_stem] = [a, b].map(|name| name.split(['<', '(']).next());
    (a_stem == b_stem || are_alone).then(|| f64::from(a_stem == b_stem) + 2.0 * f64::from(a == b))
}

/// Each loop is given by its instruction mix and its depth.
pub(super) fn loop_likeness(
    loops: [(&BTreeMap<Class, f64>, usize); 2],
    same_line: bool,
    are_alone: bool,
) -> Option<f64> {
    let [(a, a_depth), (b, b_depth)] = loops;
    let [a_size, b_size] = [a, b].map(|mix| mix.values().sum::<f64>());
    // Shares of the mix are the same after unrolling; the ratio of the sizes only breaks ties.
    let share = |(class, count): (&Class, &f64)| (count / a_size).min(b.get(class).unwrap_or(&0.0) / b_size);
    let shared: f64 = a.iter().map(share).sum();
    let likeness = shared + a_size.min(b_size) / a_size.max(b_size).max(1.0) / 4.0;
    let points = 2.0 * f64::from(same_line) + f64::from(a_depth == b_depth) / 2.0;
    (are_alone || same_line || shared >= ALIKE).then_some(likeness + points)
}
