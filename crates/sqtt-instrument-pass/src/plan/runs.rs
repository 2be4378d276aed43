//! Grouping memory operations under one point marker.

/// The two numbers of `SQTT_INSTRUMENT_MEMORY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunLimits {
    /// The most operations in a run.
    pub length: u32,
    /// The most other instructions between two operations of a run.
    pub gap: u32,
}

/// The last operation of each run. `operations` are those of one block, as position and kind; a run has one kind.
pub fn ends<K: Copy + PartialEq>(operations: &[(usize, K)], limits: RunLimits) -> impl Iterator<Item = (usize, K)> {
    operations
        .chunk_by(move |(before, kind), (after, next_kind)| {
            kind == next_kind && after - before - 1 <= limits.gap as usize
        })
        .flat_map(move |sequence| sequence.chunks(limits.length as usize))
        .filter_map(|run| run.last().copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(block: &str, length: u32, gap: u32) -> Vec<usize> {
        let operations: Vec<_> = block.char_indices().filter(|&(_, kind)| kind != '.').collect();
        ends(&operations, RunLimits { length, gap }).map(|(position, _)| position).collect()
    }

    #[test]
    fn a_run_ends_when_it_is_full_or_the_kind_changes() {
        assert_eq!(marked("LLSLLL", 2, 5), [1, 2, 4, 5]);
    }

    #[test]
    fn a_run_ends_at_a_wide_gap() {
        assert_eq!(marked("L..L...L", 9, 2), [3, 7]);
    }
}
