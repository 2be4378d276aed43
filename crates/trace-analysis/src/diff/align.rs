//! Pairs the lines of two versions of a source file, knowing only the code that each line compiled to.
//!
//! The older text is usually gone by the time of a comparison. Lines whose code is the same, and like no other line's,
//! are anchors, as in a patience diff. The rest pair up by their distance from the anchor above or below.

use std::collections::BTreeMap;

/// A fingerprint of each line's instructions, by line number.
pub(super) type Lines = BTreeMap<u32, u64>;

/// For each line of `b` that has a counterpart in `a`, that counterpart.
pub(super) fn align(a: &Lines, b: &Lines) -> BTreeMap<u32, u32> {
    let in_b = unique(b);
    let mut same: Vec<_> = unique(a).iter().filter_map(|(code, &line)| Some((line?, (*in_b.get(code)?)?))).collect();
    same.sort_unstable();
    // Line 0 stands for "no line" in both, and ties the tops of the files together.
    let anchors = [vec![(0, 0)], longest_rising(&same)].concat();

    let mut pairs = BTreeMap::new();
    for (index, &above) in anchors.iter().enumerate() {
        let below = anchors.get(index + 1).copied();
        let (a_end, b_end) = below.unwrap_or((u32::MAX, u32::MAX));
        let shifted_like = |(a_anchor, b_anchor): (u32, u32)| -> Vec<(u32, u32)> {
            let counterpart =
                |line: u32| u32::try_from(i64::from(line) + i64::from(a_anchor) - i64::from(b_anchor)).ok();
            let between = b.range(above.1..b_end).skip_while(|(line, _)| **line == above.1);
            let shifted = between.filter_map(|(&line, _)| Some((line, counterpart(line)?)));
            shifted.filter(|(_, line)| above.0 < *line && *line < a_end && a.contains_key(line)).collect()
        };
        let (from_above, from_below) = (shifted_like(above), below.map(shifted_like).unwrap_or_default());
        pairs.insert(above.1, above.0);
        pairs.extend(if from_below.len() > from_above.len() { from_below } else { from_above });
    }
    pairs
}

/// The line of each fingerprint, or `None` if several lines have it.
fn unique(lines: &Lines) -> BTreeMap<u64, Option<u32>> {
    let mut found = BTreeMap::new();
    for (&line, &code) in lines.range(1..) {
        found.entry(code).and_modify(|line| *line = None).or_insert(Some(line));
    }
    found
}

/// The longest run of `pairs`, which are sorted by their first halves, whose second halves rise too.
fn longest_rising(pairs: &[(u32, u32)]) -> Vec<(u32, u32)> {
    let (mut ends, mut before) = (Vec::<usize>::new(), Vec::new());
    for (index, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].1 < pair.1);
        before.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let mut run: Vec<_> = std::iter::successors(ends.last().copied(), |&at| before[at]).map(|at| pairs[at]).collect();
    run.reverse();
    run
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aligned(a: &[(u32, u64)], b: &[(u32, u64)]) -> Vec<(u32, u32)> {
        let pairs = align(&a.iter().copied().collect(), &b.iter().copied().collect());
        pairs.into_iter().skip(1).map(|(b, a)| (a, b)).collect()
    }

    #[test]
    fn without_anchors_lines_keep_their_numbers() {
        assert_eq!(aligned(&[(3, 1), (4, 2)], &[(3, 7), (4, 8), (5, 9)]), [(3, 3), (4, 4)]);
    }

    #[test]
    fn an_insertion_shifts_the_lines_below_it_even_those_that_changed() {
        let a = [(10, 1), (20, 2), (21, 3), (22, 4)];
        let b = [(10, 1), (12, 9), (23, 7), (24, 3), (25, 8)];
        assert_eq!(aligned(&a, &b), [(10, 10), (20, 23), (21, 24), (22, 25)]);
    }

    #[test]
    fn a_chance_likeness_does_not_cross_the_other_anchors() {
        let (a, b) = ([(1, 1), (2, 2), (3, 3), (4, 4)], [(1, 4), (2, 2), (3, 3), (4, 5)]);
        assert_eq!(aligned(&a, &b), [(1, 1), (2, 2), (3, 3), (4, 4)]);
    }
}
