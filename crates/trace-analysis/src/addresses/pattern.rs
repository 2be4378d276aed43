//! What the addresses of one wave's access cost the memory that serves it.

use marker_format::address::Access;

const BANK_BYTES: u64 = 4;
/// The widest access that one instruction makes.
const MOST_BYTES: u64 = 16;

/// An active lane and its byte address.
pub(super) type Lane = (u32, u64);

/// The memories of one GPU.
#[derive(Clone, Copy, Debug)]
pub(super) struct Memory {
    pub line_bytes: u64,
    banks: u64,
    /// Which of a half wave's turns serves each four lanes of a 16-byte LDS read, where they do not go in order.
    wide_read_turns: Option<[u64; 8]>,
}

impl Memory {
    pub fn of(target: &str) -> Memory {
        let crossed = Some([0, 1, 2, 3, 1, 0, 3, 2]);
        let (line_bytes, banks, wide_read_turns) = match target {
            _ if target.starts_with("gfx90") => (64, 32, crossed),
            _ if target.starts_with("gfx95") => (128, 64, Some([0, 1, 1, 0, 1, 0, 0, 1])),
            _ if target.starts_with("gfx12") => (128, 32, None),
            _ => (128, 32, crossed),
        };
        Memory { line_bytes, banks, wide_read_turns }
    }

    /// The cache lines that the lanes touch, and the fewest that could hold as many distinct bytes.
    pub fn cache_lines(self, lanes: &[Lane], bytes: u64, sorted: &mut Vec<u64>) -> (u64, u64) {
        sorted.clear();
        sorted.extend(lanes.iter().map(|&(_, address)| address));
        sorted.sort_unstable();
        let (mut lines, mut distinct, mut next_line, mut next_byte) = (0, 0, 0, 0);
        for &address in sorted.iter() {
            let end = address.saturating_add(bytes);
            let end_line = end.div_ceil(self.line_bytes);
            lines += end_line - next_line.max(address / self.line_bytes);
            distinct += end - next_byte.max(address);
            (next_line, next_byte) = (end_line, end);
        }
        (lines, distinct.div_ceil(self.line_bytes))
    }

    /// The passes that LDS needs, and those that it would need without bank conflicts.
    ///
    /// Lanes are served in turns of as many as the banks can feed, and conflict only within a turn. Lanes that want the
    /// same word share a pass, unless they are atomics.
    pub fn lds_passes(
        self,
        lanes: &[Lane],
        bytes: u64,
        access: Access,
        words: &mut Vec<(u64, u64, u64)>,
    ) -> (u64, u64) {
        let bytes = bytes.min(MOST_BYTES);
        let lanes_per_turn = self.banks * BANK_BYTES / bytes.next_power_of_two().max(BANK_BYTES);
        let turn = |lane: u64| match self.wide_read_turns {
            Some(turns) if bytes == MOST_BYTES && access == Access::Load => {
                lane / 32 * 4 + turns[lane as usize / 4 % 8]
            }
            _ => lane / lanes_per_turn,
        };
        words.clear();
        for &(lane, address) in lanes {
            let touched = address / BANK_BYTES..(address + bytes).div_ceil(BANK_BYTES);
            words.extend(touched.map(|word| (turn(lane.into()), word % self.banks, word)));
        }
        words.sort_unstable();
        if access != Access::Atomic {
            words.dedup();
        }
        let busiest = |turn: &[(u64, u64, u64)]| turn.chunk_by(|a, b| a.1 == b.1).map(<[_]>::len).max().unwrap_or(0);
        let turns = words.chunk_by(|a, b| a.0 == b.0);
        turns.fold((0, 0), |(passes, fewest), turn| (passes + busiest(turn) as u64, fewest + 1))
    }
}

/// The bytes from each active lane to the next, per lane between them; `None` where that is no whole number.
pub(super) fn strides(lanes: &[Lane]) -> impl Iterator<Item = Option<i64>> {
    lanes.windows(2).map(|pair| {
        let (apart, distance) = (i64::from(pair[1].0 - pair[0].0), pair[1].1.wrapping_sub(pair[0].1) as i64);
        if apart == 1 { Some(distance) } else { (distance % apart == 0).then_some(distance / apart) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(base: u64, stride: u64) -> Vec<Lane> {
        (0..64).map(|lane| (lane, base + u64::from(lane) * stride)).collect()
    }

    fn passes(target: &str, lanes: &[Lane], bytes: u64, access: Access) -> (u64, u64) {
        Memory::of(target).lds_passes(lanes, bytes, access, &mut Vec::new())
    }

    #[test]
    fn cache_lines_count_misalignment_and_gaps() {
        let lines = |target, lanes: &[Lane], bytes| Memory::of(target).cache_lines(lanes, bytes, &mut Vec::new());
        assert_eq!(lines("gfx942", &strided(0x1000, 4), 4), (2, 2));
        assert_eq!(lines("gfx90a", &strided(0x1000, 4), 4), (4, 4));
        assert_eq!(lines("gfx942", &strided(0x1004, 4), 4), (3, 2));
        assert_eq!(lines("gfx942", &strided(0x1000, 512), 4), (64, 2));
        assert_eq!(lines("gfx942", &strided(0x107c, 0), 8), (2, 1));
        assert_eq!(lines("gfx942", &[], 4), (0, 0));
    }

    #[test]
    fn a_column_of_a_tile_conflicts_until_it_is_padded() {
        assert_eq!(passes("gfx942", &strided(0, 128), 4, Access::Load), (64, 2));
        assert_eq!(passes("gfx942", &strided(0, 132), 4, Access::Load), (2, 2));
        assert_eq!(passes("gfx950", &strided(0, 128), 4, Access::Load), (32, 1));
    }

    #[test]
    fn the_width_decides_whether_a_stride_conflicts() {
        assert_eq!(passes("gfx942", &strided(0, 16), 4, Access::Load), (8, 2));
        for (target, turns) in [("gfx942", 8), ("gfx950", 4), ("gfx1201", 8)] {
            assert_eq!(passes(target, &strided(0, 16), 16, Access::Load), (turns, turns));
        }
    }

    #[test]
    fn wide_reads_pair_distant_lanes() {
        let lanes = [(0, 0), (20, 128)];
        assert_eq!(passes("gfx942", &lanes, 16, Access::Load), (2, 1));
        assert_eq!(passes("gfx942", &lanes, 16, Access::Store), (2, 2));
        assert_eq!(passes("gfx1201", &lanes, 16, Access::Load), (2, 2));
    }

    #[test]
    fn one_word_is_broadcast_but_atomics_queue_for_it() {
        assert_eq!(passes("gfx942", &strided(64, 0), 4, Access::Load), (2, 2));
        assert_eq!(passes("gfx942", &strided(64, 0), 4, Access::Atomic), (64, 2));
    }

    #[test]
    fn inactive_lanes_do_not_change_the_stride() {
        let lanes = [(0, 100), (2, 92), (3, 88), (5, 91)];
        assert_eq!(strides(&lanes).collect::<Vec<_>>(), [Some(-4), Some(-4), None]);
    }
}
