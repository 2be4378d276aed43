//! What markers add to a function and its loops: the marked listing beside the plain one.

use rustc_hash::FxHashMap;

use super::listing::{Body, Listing, Region};

/// One function of the marked build.
pub struct Cost<'l> {
    pub marked: &'l Body,
    /// `None` if the plain build inlined it everywhere.
    pub plain: Option<&'l Body>,
}

/// One of its regions.
pub struct Growth<'l> {
    pub marked: &'l Region,
    /// `None` if markers changed which loops the function has, as by keeping one from being unrolled.
    pub plain: Option<&'l Region>,
    /// The markers' own cycles, or more where the code around them has suffered.
    pub added: u64,
}

impl Growth<'_> {
    pub fn is_loop(&self) -> bool {
        self.marked.parent.is_some()
    }

    /// The cycles that are the program's own.
    pub fn base(&self) -> u64 {
        (self.marked.cycles - self.added).max(1)
    }

    pub fn percent(&self) -> u64 {
        (100 * self.added + self.base() / 2) / self.base()
    }
}

impl<'l> Cost<'l> {
    pub fn of_each(plain: &'l Listing, marked: &'l Listing) -> Vec<Self> {
        let plain: FxHashMap<_, _> = plain.0.iter().map(|body| (&body.symbol, body)).collect();
        marked.0.iter().map(|marked| Self { marked, plain: plain.get(&marked.symbol).copied() }).collect()
    }

    /// The whole function, then its loops.
    pub fn regions(&self) -> impl DoubleEndedIterator<Item = Growth<'l>> {
        let nesting = |body: &'l Body| body.regions.iter().map(|region| region.parent);
        let alike = self.plain.filter(|plain| nesting(plain).eq(nesting(self.marked)));
        self.marked.regions.iter().enumerate().map(move |(index, marked)| {
            let plain = alike.map(|plain| &plain.regions[index]);
            let difference = plain.map_or(0, |plain| marked.cycles.saturating_sub(plain.cycles));
            Growth { marked, plain, added: difference.max(marked.marker_cycles) }
        })
    }

    /// The waves per SIMD without markers and with them, if they fall.
    pub fn lost_occupancy(&self) -> Option<(u32, u32)> {
        Some((self.plain?.occupancy?, self.marked.occupancy?)).filter(|(plain, marked)| marked < plain)
    }

    /// Only a kernel's lane spills count, since a function also saves its caller's registers that way.
    pub fn spills_more(&self) -> bool {
        self.plain.is_some_and(|plain| {
            self.marked.scratch_bytes > plain.scratch_bytes
                || (self.marked.is_kernel && self.marked.lane_spills > plain.lane_spills)
        })
    }
}
