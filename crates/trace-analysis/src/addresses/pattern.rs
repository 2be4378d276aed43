//! What the addresses of one wave's access cost the memory that serves it.

use gpu_table::Architecture;
use marker_format::address::Access;

const BANK_BYTES: u64 = 4;
/// The widest access that one instruction makes.
const MOST_BYTES: u64 = 16;

/// An active lane and its byte address.
pub(super) type Lane = (u32, u64);

/// The memories of one GPU.
#[derive(Clone, Copy, Debug)]
pub(super) struct Memory(pub &'static Architecture);

impl Memory {
    /// The cache lines that the lanes touch, and the fewest that could hold as many distinct bytes.
    pub fn cache_lines(self, lanes: &[Lane], bytes: u64, sorted: &mut Vec<u64>) -> (u64, u64) {
        let line_bytes = u64::from(self.0.cache_line_bytes);
        sorted.clear();
        sorted.extend(lanes.iter().map(|&(_, address)| address));
        sorted.sort_unstable();
        let (mut lines, mut distinct, mut next_line, mut next_byte) = (0, 0, 0, 0);
        for &address in sorted.iter() {
            let end = address.saturating_add(bytes);
            let end_line = end.div_ceil(line_bytes);
            lines += end_line - next_line.max(address / line_bytes);
            distinct += end - next_byte.max(address);
            (next_line, next_byte) = (end_line, end);
        }
        (lines, distinct.div_ceil(line_bytes))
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
        let banks = match (access, bytes) {
            (Access::Load, 16) => self.0.lds.read_128,
            (Access::Load, 12) => self.0.lds.read_96,
            (Access::Load, _) => self.0.lds.read,
            (Access::Store | Access::Atomic, _) => self.0.lds.write,
        };
        let count = u64::from(banks.count);
        let lanes_per_turn = count * BANK_BYTES / bytes.next_power_of_two().max(BANK_BYTES);
        let turn = |lane: u64| match banks.turns {
            Some(turns) => lane / 32 * 4 + u64::from(turns[lane as usize / 4 % 8]),
            None => lane / lanes_per_turn,
        };
        words.clear();
        for &(lane, address) in lanes {
            let touched = address / BANK_BYTES..(address + bytes).div_ceil(BANK_BYTES);
            words.extend(touched.map(|word| (turn(lane.into()), word % count, word)));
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

    fn memory(target: &str) -> Memory {
        Memory(gpu_table::Gpu::named(target).unwrap().architecture)
    }

    fn strided(base: u64, stride: u64) -> Vec<Lane> {
        (0..64).map(|lane| (lane, base + u64::from(lane) * stride)).collect()
    }

    fn passes(target: &str, lanes: &[Lane], bytes: u64, access: Access) -> (u64, u64) {
        memory(target).lds_passes(lanes, bytes, access, &mut Vec::new())
    }

    #[test]
    fn cache_lines_count_misalignment_and_gaps() {
        let lines = |target, lanes: &[Lane], bytes| memory(target).cache_lines(lanes, bytes, &mut Vec::new());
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

    /// As HipKittens measured on an MI355X.
    #[test]
    fn gfx950_keeps_32_banks_for_stores_and_12_byte_reads() {
        let apart = |lane| [(0, 0), (lane, 128)];
        assert_eq!(passes("gfx950", &apart(15), 8, Access::Load), (1, 1));
        assert_eq!(passes("gfx950", &apart(15), 8, Access::Store), (2, 1));
        assert_eq!(passes("gfx950", &apart(16), 8, Access::Store), (2, 2));
        assert_eq!(passes("gfx950", &apart(20), 12, Access::Load), (2, 1));
        assert_eq!(passes("gfx950", &apart(4), 12, Access::Load), (2, 2));
        assert_eq!(passes("gfx1250", &apart(1), 4, Access::Store), (1, 1));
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
