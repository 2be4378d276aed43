//! gfx1250's one-byte vector tokens, which name a wave by how recently it issued.

/// The waves that last issued a vector instruction, most recent first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Ranks([Option<u8>; 5]);

impl Ranks {
    /// Opcodes that count as a vector instruction here.
    pub(crate) const OPCODES: std::ops::RangeInclusive<u64> = 10..=14;

    pub(crate) fn rank_of(&self, wave: u8) -> Option<usize> {
        self.0.iter().position(|&entry| entry == Some(wave))
    }

    pub(crate) fn promote(&mut self, wave: u8) {
        let rank = self.rank_of(wave).unwrap_or(self.0.len() - 1);
        self.0[..=rank].rotate_right(1);
        self.0[0] = Some(wave);
    }

    /// The first of the codes that name each rank; the codes after it add a cycle each.
    pub(crate) const FIRST_CODES: [u64; 6] = [0, 4, 8, 12, 14, 16];

    pub(super) fn take(&mut self, code: u64) -> Option<u8> {
        let rank = Ranks::FIRST_CODES[1..].iter().filter(|&&first| code >= first).count();
        self.0[..=rank].rotate_right(1);
        self.0[0]
    }
}
