//! How much of each list `explain` and `diff` show.

use std::num::NonZeroUsize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Usual,
    Top(usize),
    All,
}

impl Extent {
    /// From `--all` and `--top`.
    pub fn new(all: bool, top: Option<NonZeroUsize>) -> Extent {
        if all { Extent::All } else { top.map_or(Extent::Usual, |top| Extent::Top(top.get())) }
    }

    /// For a list that shows `usually` entries unless it is told otherwise.
    pub fn most(self, usually: usize) -> usize {
        match self {
            Extent::Usual => usually,
            Extent::Top(most) => most,
            Extent::All => usize::MAX,
        }
    }
}
